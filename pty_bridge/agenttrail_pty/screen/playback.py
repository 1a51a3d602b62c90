"""Play a spool through the emulator, and give out its lines and frames, masked.

The result depends on the spool's entries alone, their times included, and never on when or in what pieces they
are read. At a segment's start the state can be saved, and the numbering begins anew from the segment's number.

A record's number is its id, so a segment that was partly delivered must be played again by the same rules. A `legacy`
segment is played by those of 0.1.0, which followed no scroll region, refilled no window and folded no run.
"""

import codecs
import json
import re
from collections.abc import Callable
from dataclasses import asdict
from itertools import count

from agenttrail.cleaning import safe_text
from agenttrail.terminal import MAX_LINE, TerminalKind, TerminalRecord
from agenttrail_pty.screen.emulator import Row, Screen, is_wide
from agenttrail_pty.screen.lines import Line, Lines, Shown
from agenttrail_pty.screen.masking import Masker, Span, joined
from agenttrail_pty.screen.painter import Painter
from agenttrail_pty.screen.questions import Questions
from agenttrail_pty.screen.repeats import EXACT_REPEATS, Loop, Run
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.reader import Entry
from agenttrail_shippers.values import Record

_FRAME_S = 0.04
_SYNCHRONIZED_FRAME_S = 0.15
_FRAME_CHARACTERS = 2**16
_NUMBERS_A_SEGMENT = 2**24
_TURNING_POINTS = re.compile(r"(\x1b(?:c|\[(?:[23]J|\?(?:47|1047|1049|2026)[hl]))|\x1b\[(?:1;1)?H\x1b\[0?J)")
_MOVEMENT = re.compile(r"\x1b(?:\[[\d;]*[A-HJLMPSTXdf]|[78M])")
_OUTPUTS = (layout.TERMINAL, layout.PIPED_OUT, layout.PIPED_ERR)


class Playback:
    def __init__(self, recording: str, saved: Record | None, watch: Callable[[float, str], None]) -> None:
        """`watch` is shown the time and the text of each frame."""
        saved = saved or {}
        self._recording, self._watch = recording, watch
        self._screen, self._lines, self._masker = (
            Screen(saved.get("screen"), saved.get("main_size")),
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
        self._main_size: list[int] | None = saved.get("main_size")  # When the alternate screen came up.
        self._run, self._legacy = Run(**saved.get("run", {})), False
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
            "main_size": self._main_size,
            "run": asdict(self._run),
        }

    def begin_segment(self, number: int, legacy: bool = False) -> None:
        if self._legacy:
            self._screen.end_legacy()
        self._legacy = self._lines.legacy = legacy
        self._loop: Loop | None = None  # Set while more copies of its line would leave the screen as it is.
        self._numbers, self._painter = count(number * _NUMBERS_A_SEGMENT), Painter(self._screen)
        self._synchronized = False

    def end_segment(self) -> None:
        self._end_frame()

    def finish(self) -> None:
        self._end_frame()
        self._emit(self._lines.flush())
        self._release_run()

    def take(self) -> list[TerminalRecord]:
        records, self._records = self._records, []
        return records

    def play(self, entry: Entry) -> None:
        kind, self.now = entry.kind, max(self.now, round(entry.ts, 6))
        if kind in _OUTPUTS:
            self._offset += len(entry.payload)
            text = self._decoders[kind].decode(entry.payload)
            self._output(text if kind == layout.TERMINAL else text.replace("\n", "\r\n"))
        elif kind == layout.START:
            start = json.loads(entry.payload)
            if (missing := start["offset"] - self._offset) > 0:
                if self._run.held:  # Its count needs a screen to be shown above.
                    self._touch(1)
                self.finish()
                self._record(
                    "terminal_gap", next(self._numbers), self.now, f"[{missing:,} bytes of output were not recorded]"
                )
            self._offset = start["offset"]
            self._resize(start["size"])
        elif kind == layout.RESIZE:
            self._resize(json.loads(entry.payload))
        elif kind == layout.EXIT:
            self.status = int(entry.payload)
        limit = _SYNCHRONIZED_FRAME_S if self._synchronized else 0 if kind == layout.TICK else _FRAME_S
        if self._unpainted and (self.now - self._dirty_since >= limit or self._unpainted >= _FRAME_CHARACTERS):
            self._end_frame()
        if not self._unpainted:
            self._emit(self._lines.settle(self.now))
            if self._run.is_due(self.now):
                self._release_run()
        self.questions.settle(self.now)

    def _touch(self, characters: int) -> None:
        if not self._unpainted:
            self._dirty_since = self.now
        self._unpainted, self._output_at = self._unpainted + characters, self.now

    def _resize(self, size: list[int]) -> None:
        self._end_frame()
        before, self._loop = self._screen.size, None
        refilled = self._screen.resize(size[0], size[1], refill=not (self._alternate or self._legacy))
        self._touch(1)
        if refilled:
            self._carried = []
            self._end_frame(refilled=True)
        elif self._alternate and self._screen.size != before and not self._legacy:
            self._carried = []
            self._emit(self._lines.expect_redraw(self.now, self._screen.size[1]))

    def _output(self, text: str) -> None:
        text = self._screen.prepare(text)
        self._repainting = self._repainting or ("\x1b" in text and bool(_MOVEMENT.search(text)))
        for index, piece in enumerate(_TURNING_POINTS.split(text) if "\x1b" in text else [text]):
            if index % 2 and "2026" in piece:
                self._synchronized = piece.endswith("h")
            elif index % 2:
                self._wipe(piece)
            elif piece:
                self._feed(piece if self._legacy else self._without_repeats(piece))

    def _feed(self, text: str) -> None:
        (self._screen.feed_legacy if self._legacy else self._screen.feed)(text, self._alternate)
        self._touch(len(text))

    def _without_repeats(self, text: str) -> str:
        """Count the copies of a line that would only scroll past, and return what is left to feed."""
        if not (self._loop and (shortened := self._loop.shorten(text))):
            text = self._enter_loop(text)
            if not (self._loop and (shortened := self._loop.shorten(text))):
                self._loop = None
                return text
        if (line := self._loop.line) and not self._run.is_long(line):  # Another line has settled in the meantime.
            self._loop = None
            return text
        if line and shortened[1]:
            self._run.hold(Line(0, line, next(self._numbers), self.now), shortened[1], self.now)
        return shortened[0]

    def _enter_loop(self, text: str) -> str:
        """If the text repeats a line, feed it until further copies change nothing but a count. Return the rest."""
        self._loop = None
        if not (found := Loop.find(text)):
            return text
        start, copies, loop = found
        end = start + min(copies - 2, self._screen.size[1] + EXACT_REPEATS) * len(loop.copy)
        effects = []
        for piece in (text[:end], loop.copy, loop.copy):
            self._feed(piece)
            self._end_frame()
            added = [(line.text, line.emitted) for line in self._lines.added]
            effects.append((self._screen.shown, self._screen.cursor, added))
        if effects[1] == effects[2] and (not added or added == [(self._run.text, False)]):
            loop.line = self._run.text if added else None
            self._loop = loop if not added or self._run.is_long(self._run.text) else None
        return text[end + 2 * len(loop.copy) :]

    def _wipe(self, sequence: str) -> None:
        self._end_frame()
        self._emit(self._lines.wipe(self.now, scrollback_too=sequence.endswith(("3J", "c"))))
        alternate = sequence.endswith("h") if "?" in sequence else self._alternate and not sequence.endswith("c")
        if not self._legacy and not sequence.endswith("3J"):
            self._carried = []  # The rest of that line is about to go.
        size, self._loop = list(self._screen.size), None
        # The main screen comes back at the size that it had, and then grows.
        regrown = self._main_size not in (None, size) and not alternate and not self._legacy
        if regrown and self._main_size:
            self._screen.resize(self._main_size[0], self._main_size[1], refill=False)
        if not self._alternate and "?" not in sequence:
            self._screen.clear_scrollback()
        if alternate != self._alternate:
            self._lines.switch(alternate)
            self._main_size = size if alternate else None
        self._alternate = alternate
        self._feed(sequence)
        if regrown:
            self._resize(size)

    def _record(self, kind: TerminalKind, seq: int, ts: float, text: str) -> None:
        self._records.append(TerminalRecord(self._recording, seq, ts, kind, text))

    def _emit(self, lines: list[Line]) -> None:
        run = self._run
        for line in lines:
            if line.text != run.text:
                self._release_run()
                run.text, run.exact = line.text, 0
            if run.exact >= EXACT_REPEATS:
                run.hold(line, 1, self.now)
            else:
                run.exact += not self._legacy
                self._record("terminal_line", line.seq, line.born, safe_text(self._screen.restore(line.text)))

    def _release_run(self) -> None:
        if self._run.held:
            counted, line = self._run.held > 1, self._run.release()
            self._record("terminal_line", line.seq, line.born, text := safe_text(self._screen.restore(line.text)))
            if counted and (frame := self._painter.note(text)):
                self._record("terminal_frame", next(self._numbers), self._output_at, frame.encode())

    def _end_frame(self, refilled: bool = False) -> None:
        if not self._unpainted:
            return
        self._unpainted, (scrolled, shown) = 0, self._screen.read(self._alternate)
        gone, (cursor_row, cursor_column, _) = len(scrolled), self._screen.cursor
        # Rows that scrolled out go on below any that are pinned at the top, so those are read last.
        pinned = self._screen.pinned if scrolled or self._carried else 0
        pinned = 0 if pinned and shown[pinned - 1].wraps else pinned

        def moved(index: int, by: int) -> int:
            return index if index < gone else gone + (index - gone + by) % len(shown)

        rows, cursor = scrolled + shown[pinned:] + shown[:pinned], moved(gone + cursor_row, -pinned)
        spans = self._masker.find(rows, gone, (cursor, cursor_column), self._screen.size[0])
        known = gone if refilled else 0  # A viewer has these in its scrollback already.
        placed = {moved(index, pinned) - known: each for index, each in spans.items()}
        if frame := self._painter.paint(scrolled[known:], shown, placed):
            self._record("terminal_frame", next(self._numbers), self._output_at, frame.encode())
        first, lines = self._top, self._whole_lines(rows, spans, gone, cursor)
        if pinned:
            lines = sorted(line._replace(row=first + moved(line.row - first, pinned)) for line in lines)
        top, update = self._top - len(self._carried), self._lines.reflow if refilled else self._lines.update
        self._emit(update(self._output_at, lines, top, self._repainting, self._numbers))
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
