"""Play a spool through the emulator, and give out its lines and frames, masked.

The result depends on the spool's entries alone, their times included, and never on when or in what pieces they
are read. At a segment's start the state can be saved, and the numbering begins anew from the segment's number.
"""

import codecs
import json
import re
from collections.abc import Callable
from itertools import count

from agenttrail.cleaning import safe_text
from agenttrail.terminal import MAX_LINE, TerminalKind, TerminalRecord
from agenttrail_pty import spool
from agenttrail_pty.lines import Line, Lines, Shown
from agenttrail_pty.masking import Masker, Span, joined
from agenttrail_pty.painter import Painter
from agenttrail_pty.questions import Questions
from agenttrail_pty.screen import Row, Screen, is_wide
from agenttrail_pty.spool_reader import Entry
from agenttrail_shippers.values import Record

_FRAME_S, _SYNCHRONIZED_FRAME_S = 0.04, 0.15
_FRAME_CHARACTERS = 2**16
_NUMBERS_A_SEGMENT = 2**24
_TURNING_POINTS = re.compile(r"(\x1b(?:c|\[(?:[23]J|\?(?:47|1047|1049|2026)[hl]))|\x1b\[(?:1;1)?H\x1b\[0?J)")
_MOVEMENT = re.compile(r"\x1b(?:\[[\d;]*[A-HJLMPSTXdf]|[78M])")
_OUTPUTS = (spool.TERMINAL, spool.PIPED_OUT, spool.PIPED_ERR)


class Playback:
    def __init__(self, recording: str, saved: Record | None, watch: Callable[[float, str], None]) -> None:
        """`watch` is shown the time and the text of each frame."""
        saved = saved or {}
        self._recording, self._watch = recording, watch
        self._screen, self._lines, self._masker = (
            Screen(saved.get("screen")),
            Lines(saved.get("lines")),
            Masker(saved.get("masker")),
        )
        self.questions = Questions(saved.get("questions", ()))
        self._decoders = {kind: codecs.getincrementaldecoder("utf-8")("replace") for kind in _OUTPUTS}
        for decoder, held in zip(self._decoders.values(), saved.get("undecoded", ()), strict=False):
            decoder.decode(bytes.fromhex(held))
        self.now: float = saved.get("now", 0)
        self.status: int | None = saved.get("status")
        self._offset: int = saved.get("offset", 0)
        self._top: int = saved.get("top", 0)  # How many rows have scrolled off.
        self._repainting: bool = saved.get("repainting", False)
        self._alternate: bool = saved.get("alternate", False)
        # The rows that scrolled off from a line that goes on, with their secrets.
        self._carried: list[tuple[Row, list[Span]]] = [
            (Row(text, True), spans) for text, spans in saved.get("carried", ())
        ]
        self._records: list[TerminalRecord] = []
        self._unpainted, self._output_at, self._dirty_since = 0, 0.0, 0.0
        self.begin_segment(0)

    def save(self) -> Record:
        """Call after `end_segment`. The result is raw, like the spool."""
        return {
            "screen": self._screen.save(),
            "lines": self._lines.save(),
            "masker": self._masker.save(),
            "questions": self.questions.save(),
            "undecoded": [decoder.getstate()[0].hex() for decoder in self._decoders.values()],
            "carried": [(row.text, spans) for row, spans in self._carried],
            "now": self.now,
            "status": self.status,
            "offset": self._offset,
            "top": self._top,
            "repainting": self._repainting,
            "alternate": self._alternate,
        }

    def begin_segment(self, number: int) -> None:
        self._numbers, self._painter = count(number * _NUMBERS_A_SEGMENT), Painter(self._screen)
        self._synchronized = False

    def end_segment(self) -> None:
        self._end_frame()

    def finish(self) -> None:
        self._end_frame()
        self._emit(self._lines.flush())

    def take(self) -> list[TerminalRecord]:
        records, self._records = self._records, []
        return records

    def play(self, entry: Entry) -> None:
        kind, self.now = entry.kind, max(self.now, round(entry.ts, 6))
        if kind in _OUTPUTS:
            self._offset += len(entry.payload)
            text = self._decoders[kind].decode(entry.payload)
            self._output(text if kind == spool.TERMINAL else text.replace("\n", "\r\n"))
        elif kind == spool.START:
            start = json.loads(entry.payload)
            if (missing := start["offset"] - self._offset) > 0:
                self._emit(self._lines.flush())
                self._record(
                    "terminal_gap", next(self._numbers), self.now, f"[{missing:,} bytes of output were not recorded]"
                )
            self._offset = start["offset"]
            self._resize(start["size"])
        elif kind == spool.RESIZE:
            self._resize(json.loads(entry.payload))
        elif kind == spool.EXIT:
            self.status = int(entry.payload)
        limit = _SYNCHRONIZED_FRAME_S if self._synchronized else 0 if kind == spool.TICK else _FRAME_S
        if self._unpainted and (self.now - self._dirty_since >= limit or self._unpainted >= _FRAME_CHARACTERS):
            self._end_frame()
        if not self._unpainted:
            self._emit(self._lines.settle(self.now))
        self.questions.settle(self.now)

    def _touch(self, characters: int) -> None:
        if not self._unpainted:
            self._dirty_since = self.now
        self._unpainted, self._output_at = self._unpainted + characters, self.now

    def _resize(self, size: list[int]) -> None:
        self._end_frame()
        self._screen.resize(*size)
        self._touch(1)

    def _output(self, text: str) -> None:
        text = self._screen.prepare(text)
        self._repainting = self._repainting or ("\x1b" in text and bool(_MOVEMENT.search(text)))
        for index, piece in enumerate(_TURNING_POINTS.split(text) if "\x1b" in text else [text]):
            if index % 2 and "2026" in piece:
                self._synchronized = piece.endswith("h")
            elif index % 2:
                self._wipe(piece)
            elif piece:
                (self._screen.feed_alternate if self._alternate else self._screen.feed)(piece)
                self._touch(len(piece))

    def _wipe(self, sequence: str) -> None:
        self._end_frame()
        self._emit(self._lines.wipe(self.now, scrollback_too=sequence.endswith(("3J", "c"))))
        alternate = sequence.endswith("h") if "?" in sequence else self._alternate and not sequence.endswith("c")
        if alternate != self._alternate:
            self._lines.switch(alternate)
        self._alternate = alternate
        self._screen.feed(sequence)
        self._touch(len(sequence))

    def _record(self, kind: TerminalKind, seq: int, ts: float, text: str) -> None:
        self._records.append(TerminalRecord(self._recording, seq, ts, kind, text))

    def _emit(self, lines: list[Line]) -> None:
        for line in lines:
            self._record("terminal_line", line.seq, line.born, safe_text(self._screen.restore(line.text)))

    def _end_frame(self) -> None:
        if not self._unpainted:
            return
        self._unpainted, (scrolled, shown) = 0, self._screen.read()
        rows, (cursor_row, cursor_column, _) = scrolled + shown, self._screen.cursor
        spans = self._masker.find(
            rows, len(scrolled), (len(scrolled) + cursor_row, cursor_column), self._screen.size[0]
        )
        if frame := self._painter.paint(scrolled, shown, spans):
            self._record("terminal_frame", next(self._numbers), self._output_at, frame.encode())
        lines = self._whole_lines(rows, spans, len(scrolled), len(scrolled) + cursor_row)
        top = self._top - len(self._carried)
        self._emit(self._lines.update(self._output_at, lines, top, self._repainting, self._numbers))
        self.questions.look(self._output_at, lines)
        self._watch(self._output_at, "".join(line.text for line in lines[-200:]))

    def _whole_lines(self, rows: list[Row], spans: dict[int, list[Span]], gone: int, cursor: int) -> list[Shown]:
        """Join the rows that the terminal wrapped, and leave out blank lines."""
        lines: list[Shown] = []
        parts, carried, length = self._carried[:], self._carried, sum(len(row.text) for row, _ in self._carried)
        for index, row in enumerate(rows):
            if not (parts or row.wraps or index in spans or index == gone - 1):  # Most rows are a line by themselves.
                if row.text:
                    lines.append(Shown(self._top + index, row.text, index == cursor))
                continue
            if parts and row.text and parts[-1][0].text.endswith(" ") and is_wide(row.text[0]):
                last = parts[-1][0].text  # A wide character that did not fit left a blank between it and its like.
                parts[-1] = (Row(last[:-1] if is_wide(last[-2:][0]) else last, True), parts[-1][1])
            parts.append((row, spans.get(index, [])))
            length += len(row.text)
            if not row.wraps or index == len(rows) - 1 or length > MAX_LINE - 1000:
                alone = len(parts) == 1 and index not in spans
                text = row.text if alone else joined(*map(list, zip(*parts, strict=True))).rstrip()
                if text:
                    lines.append(Shown(self._top + index - len(parts) + 1, text, index - len(parts) < cursor <= index))
                parts, length = [], 0
            if index == gone - 1:
                carried = parts[:]
        self._top, self._carried = self._top + gone, carried
        return lines
