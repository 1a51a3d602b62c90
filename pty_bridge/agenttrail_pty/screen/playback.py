"""Play a spool through the emulator, and give out its lines and frames, masked.

The result depends only on the spool's entries and their times, and never on when or in what pieces they are read.
The state can be saved between segments, and each segment numbers its records from a start of its own.

A record's number is its id, so a segment that was partly delivered must be played again by the same rules. A `legacy`
segment is played by the rules of 0.1.0, which did not follow scroll regions, refill a window that grew, or fold
repeated lines.
"""

import codecs
import re
from collections.abc import Callable
from copy import copy
from itertools import count

import msgspec

from agenttrail.cleaning import safe_text, safe_texts
from agenttrail.redaction import Span
from agenttrail.terminal import MAX_LINE, TerminalKind, TerminalRecord
from agenttrail_pty.screen.emulator import Row, SavedScreen, Screen, Size, is_wide
from agenttrail_pty.screen.lines import Line, LineTracker, SavedLines, ScreenLine
from agenttrail_pty.screen.masking import Masker, RowWithSecrets, SavedMasker, join_and_mask
from agenttrail_pty.screen.painter import Painter
from agenttrail_pty.screen.questions.retries import RetryTracker, SavedRetry
from agenttrail_pty.screen.questions.tracker import QuestionTracker, SavedQuestion
from agenttrail_pty.screen.questions.view import View
from agenttrail_pty.screen.repeats import EXACT_REPEATS, OutputLoop, RepeatedLine, find_repetition
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.reader import Entry

_FRAME_S = 0.04
_SYNCHRONIZED_FRAME_S = 0.15  # The longest wait for a program that has said that it is still drawing.
_FRAME_CHARACTERS = 2**16
_NUMBERS_PER_SEGMENT = 2**24
# The sequences that reset, clear or switch the screen, or that begin or end synchronized output (mode 2026).
_WHOLE_SCREEN_CONTROL = re.compile(r"(\x1b(?:c|\[(?:[23]J|\?(?:47|1047|1049|2026)[hl]))|\x1b\[(?:1;1)?H\x1b\[0?J)")
_MOVEMENT = re.compile(r"\x1b(?:\[[\d;]*+[A-HJLMPSTXdf]|[78M])")
_OUTPUTS = (layout.TERMINAL, layout.PIPED_OUT, layout.PIPED_ERR)


class SavedPlayback(msgspec.Struct):
    """The state between two segments. Like the spool, it holds text that is not masked."""

    screen: SavedScreen | None = None
    lines: SavedLines | None = None
    masker: SavedMasker | None = None
    questions: SavedQuestion | None = None
    undecoded: list[str] = []  # For each of `_OUTPUTS`, the first bytes of an unfinished character, in hexadecimal.
    # The rows that have scrolled off from a wrapped line whose end is still on the screen.
    line_start: list[RowWithSecrets] = msgspec.field(default_factory=list, name="carried")
    now: float = 0
    exit_status: int | None = msgspec.field(default=None, name="status")
    offset: int = 0  # How many bytes the program has written.
    rows_scrolled: int = msgspec.field(default=0, name="top")
    repainting: bool = False  # The program has moved the cursor about, rather than only printed.
    alternate: bool = False  # The alternate screen is showing.
    main_size: Size | None = None  # The main screen's size when the alternate one covered it.
    repeated: RepeatedLine = msgspec.field(default_factory=RepeatedLine, name="run")
    retries: SavedRetry | None = None
    shown: list[ScreenLine] = []  # The lines of the last frame.
    input_state: str = ""


class Playback:
    def __init__(self, recording: str, saved: SavedPlayback | None, on_frame: Callable[[float, str], None]) -> None:
        """`on_frame` is called with the time and the text of each frame."""
        saved = saved or SavedPlayback()
        self._recording, self._on_frame = recording, on_frame
        self._screen = Screen(saved.screen, saved.main_size)
        self._lines = LineTracker(saved.lines)
        self._masker = Masker(saved.masker)
        self.questions, self.retries = QuestionTracker(saved.questions), RetryTracker(saved.retries)
        rows = Screen(saved.screen, saved.main_size).read(saved.alternate)[1] if saved.shown else []
        self._view = View(saved.shown, rows, saved.rows_scrolled, self._screen.width, self._screen.cursor)
        self._input_state = saved.input_state.encode()
        self.secrets_shown = 0  # It differs between two frames that differ only in a masked secret.
        self._decoders = {kind: codecs.getincrementaldecoder("utf-8")("replace") for kind in _OUTPUTS}
        for decoder, undecoded in zip(self._decoders.values(), saved.undecoded, strict=False):
            decoder.decode(bytes.fromhex(undecoded))
        self._line_start = saved.line_start
        self.now = saved.now
        self.exit_status = saved.exit_status
        self._offset = saved.offset
        self._rows_scrolled = saved.rows_scrolled
        self._repainting = saved.repainting
        self._alternate = saved.alternate
        self._main_size = saved.main_size
        self._repeated = saved.repeated
        self._legacy = False
        self._records: list[TerminalRecord] = []
        self._unpainted = 0  # How many characters have been fed since the last frame.
        self._unpainted_since = self._output_at = 0.0
        self.begin_segment(0)

    def save(self) -> SavedPlayback:
        """Call this after `end_segment`."""
        return SavedPlayback(
            screen=self._screen.save(),
            lines=self._lines.save(),
            masker=self._masker.save(),
            questions=self.questions.save(),
            undecoded=[decoder.getstate()[0].hex() for decoder in self._decoders.values()],
            line_start=self._line_start,
            now=self.now,
            exit_status=self.exit_status,
            offset=self._offset,
            rows_scrolled=self._rows_scrolled,
            repainting=self._repainting,
            alternate=self._alternate,
            main_size=self._main_size,
            repeated=copy(self._repeated),
            retries=self.retries.save(),
            shown=[*self._view.lines],
            input_state=self._input_state.decode(errors="replace"),
        )

    def view(self) -> View:
        """Return the last finished frame."""
        return self._view._replace(input_state=self._input_state)

    @property
    def is_painted(self) -> bool:
        """Say whether the last frame holds all the output, and the program has finished drawing it."""
        return not (self._unpainted or self._synchronized)

    def begin_segment(self, number: int, legacy: bool = False) -> None:
        if self._legacy:
            self._screen.end_legacy()
        self._legacy = self._lines.legacy = legacy
        self._loop: OutputLoop | None = None
        self._numbers, self._painter = count(number * _NUMBERS_PER_SEGMENT), Painter(self._screen)
        self._synchronized = False

    def end_segment(self) -> None:
        self._end_frame()

    def finish(self) -> None:
        self._end_frame()
        self._emit(self._lines.flush())
        self._emit_count()

    def take(self) -> list[TerminalRecord]:
        records, self._records = self._records, []
        return records

    def play(self, entry: Entry) -> None:
        kind, self.now = entry.kind, max(self.now, round(entry.ts, 6))
        if kind in _OUTPUTS:
            self._offset += len(entry.payload)
            text = self._decoders[kind].decode(entry.payload)
            self._input_state = b""
            self.questions.printed(self.now, text)
            self._output(text if kind == layout.TERMINAL else text.replace("\n", "\r\n"))
        elif kind == layout.START:
            start = entry.segment_start()
            if start.offset > self._offset:
                self._record_gap(start.offset - self._offset)
            self._offset = start.offset
            self._resize(start.size)
        elif kind == layout.RESIZE:
            self._resize(entry.new_size())
        elif kind == layout.TYPED:
            self._input_state = b""
            self.questions.typed(self.now, self._view)
        elif kind == layout.INPUT:
            self._input_state = entry.payload
            if entry.payload.startswith(layout.HIDDEN):  # Any line may then be a prompt.
                self.questions.update(self.now, self.view())
        elif kind == layout.EXIT:
            self.exit_status = entry.exit_status()
        limit = _SYNCHRONIZED_FRAME_S if self._synchronized else 0 if kind == layout.TICK else _FRAME_S
        if self._unpainted and (self.now - self._unpainted_since >= limit or self._unpainted >= _FRAME_CHARACTERS):
            self._end_frame()
        if not self._unpainted:
            self._emit(self._lines.settle(self.now))
            if self._repeated.is_due(self.now):
                self._emit_count()
        self.questions.settle(self.now, self._view, self._input_state)
        self.retries.settle(self.now)

    def _record_gap(self, missing: int) -> None:
        if self._repeated.held:  # The count is shown above a screen, so this segment needs a frame first.
            self._mark_unpainted(1)
        self.finish()
        self._record("terminal_gap", next(self._numbers), self.now, f"[{missing:,} bytes of output were not recorded]")

    def _mark_unpainted(self, characters: int) -> None:
        if not self._unpainted:
            self._unpainted_since = self.now
        self._unpainted, self._output_at = self._unpainted + characters, self.now

    def _resize(self, size: Size) -> None:
        self._end_frame()
        before, self._loop = self._screen.size, None
        refilled = self._screen.resize(*size, refill=not (self._alternate or self._legacy))
        self._mark_unpainted(1)
        if self._screen.size != before:
            self.questions.resized(self.now)
        if refilled:
            self._line_start = []
            self._end_frame(refilled=True)
        elif self._alternate and self._screen.size != before and not self._legacy:
            self._line_start = []
            self._emit(self._lines.expect_redraw(self.now, self._screen.height))

    def _output(self, text: str) -> None:
        text = self._screen.prepare(text)
        self._repainting = self._repainting or ("\x1b" in text and bool(_MOVEMENT.search(text)))
        for index, piece in enumerate(_WHOLE_SCREEN_CONTROL.split(text) if "\x1b" in text else [text]):
            if index % 2 and "2026" in piece:
                self._synchronized = piece.endswith("h")
            elif index % 2:
                self._clear_or_switch(piece)
            elif piece:
                self._feed(piece if self._legacy else self._without_repeats(piece))

    def _feed(self, text: str) -> None:
        (self._screen.feed_legacy if self._legacy else self._screen.feed)(text, self._alternate)
        self._mark_unpainted(len(text))

    def _without_repeats(self, text: str) -> str:
        """Count the copies of a line that would only scroll past, and return what is left to feed."""
        if not (self._loop and (shortened := self._loop.shorten(text))):
            text = self._enter_loop(text)
            if not (self._loop and (shortened := self._loop.shorten(text))):
                self._loop = None
                return text
        if (line := self._loop.line) and not self._repeated.is_counting(line):  # Another line has settled meanwhile.
            self._loop = None
            return text
        if line and shortened.copies_left_out:
            self._repeated.hold(Line(0, line, next(self._numbers), self.now), shortened.copies_left_out, self.now)
        return shortened.text

    def _enter_loop(self, text: str) -> str:
        """If the text repeats a line, feed it until further copies change nothing but a count. Return the rest."""
        self._loop = None
        if not (found := find_repetition(text)):
            return text
        end = found.start + min(found.copies - 2, self._screen.height + EXACT_REPEATS) * len(found.copy)
        effects = []
        for piece in (text[:end], found.copy, found.copy):
            self._feed(piece)
            self._end_frame()
            added = [(line.text, line.emitted) for line in self._lines.added]
            effects.append((self._screen.shown, self._screen.cursor, added))
        if effects[-2] == effects[-1]:
            line = self._repeated.text
            if not added:
                self._loop = OutputLoop(found.copy, None)
            elif added == [(line, False)] and self._repeated.is_counting(line):
                self._loop = OutputLoop(found.copy, line)
        return text[end + 2 * len(found.copy) :]

    def _clear_or_switch(self, sequence: str) -> None:
        self._end_frame()
        self._emit(self._lines.before_clear(self.now, scrollback_too=sequence.endswith(("3J", "c"))))
        alternate = sequence.endswith("h") if "?" in sequence else self._alternate and not sequence.endswith("c")
        if not self._legacy and not sequence.endswith("3J"):
            self._line_start = []  # The rest of that line is about to be erased.
        size, self._loop = self._screen.size, None
        # The main screen comes back at the size that it had, and only then takes the present size.
        resized_meanwhile = self._main_size not in (None, size) and not alternate and not self._legacy
        if resized_meanwhile and self._main_size:
            self._screen.resize(*self._main_size, refill=False)
        if not self._alternate and "?" not in sequence:
            self._screen.clear_scrollback()
        if alternate != self._alternate:
            self._lines.switch(alternate)
            self._main_size = size if alternate else None
        self._alternate = alternate
        self._feed(sequence)
        if resized_meanwhile:
            self._resize(size)

    def _record(self, kind: TerminalKind, seq: int, ts: float, text: str) -> None:
        self._records.append(TerminalRecord(self._recording, seq, ts, kind, text))

    def _emit(self, lines: list[Line]) -> None:
        if not lines:
            return
        repeated, recording, record = self._repeated, self._recording, self._records.append
        texts = safe_texts(self._screen.restore_each([line.text for line in lines]))
        for line, text in zip(lines, texts, strict=True):
            if line.text != repeated.text:
                if repeated.held:
                    self._emit_count()
                repeated.text, repeated.emitted = line.text, 0
            if repeated.emitted >= EXACT_REPEATS:
                repeated.hold(line, 1, self.now)
            else:
                repeated.emitted += not self._legacy
                record(TerminalRecord(recording, line.seq, line.appeared_at, "terminal_line", text))

    def _emit_count(self) -> None:
        if self._repeated.held:
            counted, line = self._repeated.held > 1, self._repeated.release()
            self._record(
                "terminal_line", line.seq, line.appeared_at, text := safe_text(self._screen.restore(line.text))
            )
            if counted and (frame := self._painter.add_to_scrollback(text)):
                self._record("terminal_frame", next(self._numbers), self._output_at, frame.encode())

    def _end_frame(self, refilled: bool = False) -> None:
        """Read the screen back, mask it, and record a frame and the lines that are due."""
        if not self._unpainted:
            return
        self._unpainted, (scrolled, shown) = 0, self._screen.read(self._alternate)
        first_shown, cursor = len(scrolled), self._screen.cursor
        # The text that scrolled out goes on below any rows that are pinned at the top, so those are read last.
        pinned = self._screen.pinned if scrolled or self._line_start else 0
        pinned = 0 if pinned and shown[pinned - 1].wraps else pinned

        def rotated(index: int, by: int) -> int:
            """Convert an index to the order of reading with `-pinned`, and back to the screen's with `pinned`."""
            return index if index < first_shown else first_shown + (index - first_shown + by) % len(shown)

        rows, cursor_row = scrolled + shown[pinned:] + shown[:pinned], rotated(first_shown + cursor.row, -pinned)
        spans = self._masker.find(rows, first_shown, cursor_row, cursor.column, self._screen.width)
        skipped = first_shown if refilled else 0  # A viewer has these rows in its scrollback already.
        spans_on_screen = {rotated(index, pinned) - skipped: each for index, each in spans.items()}
        if frame := self._painter.paint(scrolled[skipped:], shown, spans_on_screen):
            self._record("terminal_frame", next(self._numbers), self._output_at, frame.encode())
        first, lines = self._rows_scrolled, self._whole_lines(rows, spans, first_shown, cursor_row)
        if pinned:
            lines = sorted(
                ScreenLine(first + rotated(each.row - first, pinned), each.text, each.at_cursor) for each in lines
            )
        top = self._rows_scrolled - len(self._line_start)
        update = self._lines.reflow if refilled else self._lines.update
        self._emit(update(self._output_at, lines, top, self._repainting, self._numbers))
        self._read_questions(lines, shown)
        self.secrets_shown = (
            hash(tuple(rows[at].text[slice(*span)] for at in spans for span in spans[at])) if spans else 0
        )
        self._on_frame(self._output_at, "".join(line.text for line in lines[-200:]))

    def _read_questions(self, lines: list[ScreenLine], rows: list[Row]) -> None:
        screen, top = self._screen, self._rows_scrolled
        lines = [line for line in lines[-len(rows) :] if line.row >= top or line.at_cursor]
        texts = [line.text for line in lines]
        if (restored := screen.restore_each(texts)) is not texts:
            lines = [ScreenLine(line.row, text, line.at_cursor) for line, text in zip(lines, restored, strict=True)]
        self._view = View(lines, rows, top, screen.width, screen.cursor)
        self.questions.update(self._output_at, self._view)
        self.retries.update(self._output_at, self._view)

    def _whole_lines(
        self, rows: list[Row], spans: dict[int, list[Span]], first_shown: int, cursor_row: int
    ) -> list[ScreenLine]:
        """Join the rows that the terminal wrapped, mask them, and leave out blank lines."""
        lines: list[ScreenLine] = []
        line_start, last_scrolled = self._line_start, first_shown - 1
        parts, length = line_start[:], sum(len(part.text) for part in line_start)
        for index, row in enumerate(rows):
            if not (parts or row.wraps or index in spans or index == last_scrolled):  # Most rows are a whole line.
                if row.text:
                    lines.append(ScreenLine(self._rows_scrolled + index, row.text, index == cursor_row))
                continue
            if parts and row.text and (last := parts[-1].text).endswith(" ") and is_wide(row.text[0]):
                # A wide character that does not fit leaves a blank at the row's end. Between two wide ones, drop it.
                parts[-1] = RowWithSecrets(last[:-1] if is_wide(last[-2:][0]) else last, parts[-1].secrets)
            parts.append(RowWithSecrets(row.text, spans.get(index, [])))
            length += len(row.text)
            if not row.wraps or index == len(rows) - 1 or length > MAX_LINE - 1000:
                text = row.text if len(parts) == 1 and index not in spans else join_and_mask(parts).rstrip()
                if text:
                    first = index - len(parts) + 1
                    lines.append(ScreenLine(self._rows_scrolled + first, text, first <= cursor_row <= index))
                parts, length = [], 0
            if index == last_scrolled:
                line_start = parts[:]
        self._rows_scrolled, self._line_start = self._rows_scrolled + first_shown, line_start
        return lines
