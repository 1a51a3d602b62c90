"""What a recorded terminal sends: lines to read and search, and frames to watch.

A recording is not a session. Its records carry the recording's id, and events link clips of it to sessions.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple, Self

import msgspec

from agenttrail.cleaning import has_controls, safe_texts

HARNESS = "terminal"  # The harness of the session that stands for a program with no log.
MAX_COLUMNS = 1000
MAX_ROWS = 500
MAX_LINE = 64_000
PAUSE_HEADER = "Agenttrail-Pause"  # In a collector's answer: the seconds for which a terminal should gather output.
ACCEPTS_HEADER = "Agenttrail-Accepts"  # In a collector's answer: the kinds that it takes beyond those of 0.1.0.
LINE_RUN = "terminal_lines"  # The kind of an OTLP record that stands for several lines.
HEARTBEAT_S = 20
TerminalKind = Literal["terminal_line", "terminal_gap", "terminal_frame", "terminal_alive"]

# Every control but the colour codes.
_CONTROLS = re.compile(r"\x1b(?!\[[0-9;]{0,60}m)|[\x00-\x1a\x1c-\x1f\x7f-\x9f]")
_COLOURS = re.compile(r"\x1b\[[0-9;]{0,60}m")


class TerminalRecord(msgspec.Struct, frozen=True, gc=False):
    recording: str
    seq: int  # It orders a recording's records, and is each one's id within the recording.
    ts: float
    kind: TerminalKind
    text: str  # A line, or a frame's JSON.


def runs(records: Iterable[TerminalRecord]) -> list[list[TerminalRecord]]:
    """Divide one recording's records into runs that have one time and consecutive numbers, as a frame's lines do."""
    found: list[list[TerminalRecord]] = []
    next_seq, ts = None, None
    for record in records:
        if record.seq != next_seq or record.ts != ts:
            found.append(run := [])
            ts = record.ts
        run.append(record)
        next_seq = record.seq + 1
    return found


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


def _safe_rows(rows: list[str]) -> list[str]:
    """A row keeps its colours unless it holds a secret."""
    plain = [_COLOURS.sub("", row) if "\x1b" in row else row for row in rows]
    if has_controls("".join(plain)):
        rows = [_CONTROLS.sub("", row) for row in rows]
        plain = [_COLOURS.sub("", row) for row in rows]
    masked = safe_texts(plain)
    if masked == plain:
        return rows
    return [row if safe == text else safe for row, text, safe in zip(rows, plain, masked, strict=True)]


def checked_frame(text: str) -> str:
    """Return a frame from outside with all but text and colours removed, or raise ValueError."""
    with suppress(ValueError, msgspec.DecodeError):
        frame = Frame.decode(text)
        columns, rows = frame.size
        if 0 < columns <= MAX_COLUMNS and 0 < rows <= MAX_ROWS and all(0 <= index < rows for index, _ in frame.rows):
            if frame.cursor:
                row, column = frame.cursor
                frame = frame._replace(cursor=(row % rows, column % columns))
            shown = [row for _, row in frame.rows] + [row for row in frame.scrolled if row]
            if (safe := _safe_rows(shown)) == shown:
                return frame.encode()
            each = iter(safe)
            changed = [(index, next(each)) for index, _ in frame.rows]
            return frame._replace(scrolled=[row and next(each) for row in frame.scrolled], rows=changed).encode()
    raise ValueError("a terminal frame is malformed")
