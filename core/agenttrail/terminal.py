"""What a recorded terminal sends: lines to read and search, and frames to watch.

A recording is not a session. Its records carry the recording's id, and events link clips of it to sessions.
"""

import re
from contextlib import suppress
from typing import Literal, NamedTuple, Self

import msgspec

from agenttrail.cleaning import safe_text

HARNESS = "terminal"  # The harness of the session that stands for a program with no log.
MAX_COLUMNS = 1000
MAX_ROWS = 500
MAX_LINE = 64_000
PAUSE_HEADER = "Agenttrail-Pause"  # In a collector's answer: the seconds for which a terminal should gather output.
HEARTBEAT_S = 20
TerminalKind = Literal["terminal_line", "terminal_gap", "terminal_frame", "terminal_alive"]

# Every control but the colour codes.
_CONTROLS = re.compile(r"\x1b(?!\[[\d;]{0,60}m)|[\x00-\x1a\x1c-\x1f\x7f-\x9f]")


class TerminalRecord(NamedTuple):
    recording: str
    seq: int  # It orders a recording's records, and is each one's id within the recording.
    ts: float
    kind: TerminalKind
    text: str  # A line, or a frame's JSON.


class _StoredFrame(msgspec.Struct, forbid_unknown_fields=True):
    """Repeats the fields of `Frame`, so that renaming one there cannot change what is sent and stored."""

    size: tuple[int, int]
    key: bool
    scrolled: list[str | None]
    rows: list[tuple[int, str]]
    cursor: tuple[int, int] | None


_decode_frame = msgspec.json.Decoder(_StoredFrame, strict=False).decode


class Frame(NamedTuple):
    """A change to the screen. Rows hold text and colour codes, and nothing else."""

    size: tuple[int, int]  # Columns and rows.
    key: bool  # A key frame starts from a blank screen.
    scrolled: list[str | None]  # The rows that scroll off before `rows` are drawn. None stands for an unchanged one.
    rows: list[tuple[int, str]]
    cursor: tuple[int, int] | None  # Its row and column, or None if it is hidden.

    def encode(self) -> str:
        return msgspec.json.encode(_StoredFrame(*self)).decode()

    @staticmethod
    def is_key(encoded: str) -> bool:
        return '"key":true' in encoded[:40]

    @classmethod
    def decode(cls, text: str) -> Self:
        return cls(*msgspec.structs.astuple(_decode_frame(text)))


def _safe_row(text: str) -> str:
    plain = _CONTROLS.sub("", text)
    if "\x1b" not in plain:
        return safe_text(plain)
    masked = safe_text(plain)  # It drops the colours, so it is used only if it also masked something.
    return plain if masked == re.sub(r"\x1b\[[\d;]*m", "", plain) else masked


def checked_frame(text: str) -> str:
    """Return a frame from outside with all but text and colours removed, or raise ValueError."""
    with suppress(ValueError, msgspec.DecodeError):
        frame = Frame.decode(text)
        columns, rows = frame.size
        if 0 < columns <= MAX_COLUMNS and 0 < rows <= MAX_ROWS and all(0 <= index < rows for index, _ in frame.rows):
            if frame.cursor:
                row, column = frame.cursor
                frame = frame._replace(cursor=(row % rows, column % columns))
            changed = [(index, _safe_row(row)) for index, row in frame.rows]
            scrolled = [None if row is None else _safe_row(row) for row in frame.scrolled]
            return frame._replace(scrolled=scrolled, rows=changed).encode()
    raise ValueError("a terminal frame is malformed")
