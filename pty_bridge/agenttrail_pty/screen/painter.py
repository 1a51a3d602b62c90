"""Describe each frame as the rows that changed.

Viewers never get the program's own bytes, only text and colours read back from the emulated screen. So nothing
that was not visible can leak, and no recorded sequence can act on a viewer's terminal.
"""

from itertools import chain, repeat

import msgspec

from agenttrail.redaction import Span
from agenttrail.terminal import Frame
from agenttrail_pty.screen.emulator import Row, Screen
from agenttrail_pty.screen.masking import mask_in_place

_MOST_COLOURED_SCROLLED = 100  # Nobody reads the colours of a flood, and they are slow to read back.


class _PaintedRow(msgspec.Struct, gc=False):
    row: Row | None
    masked: str
    coloured: str  # The masked text with its colour codes.


_BLANK = _PaintedRow(None, "", "")


class Painter:
    """Turns screens into frames. Its first frame is a key frame, which needs no earlier one."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._rows: list[_PaintedRow] = []
        self._size = (0, 0)
        self._cursor: tuple[int, int] | None = None

    def add_to_scrollback(self, text: str) -> Frame | None:
        """Return a frame that puts a line of ours into the viewer's scrollback, and leaves the screen as it was."""
        rows = [(index, each.coloured) for index, each in enumerate(self._rows) if each.coloured]
        return Frame(self._size, True, [text], rows, self._cursor) if self._rows else None

    def paint(self, scrolled: list[Row], shown: list[Row], spans: dict[int, list[Span]]) -> Frame | None:
        """Return the frame, or None if nothing changed. `spans` are the secrets, by index in `scrolled + shown`."""
        screen, first_shown = self._screen, len(scrolled)
        key = screen.size != self._size
        before = [] if key else self._rows
        all_rows, painted = scrolled + shown, []
        texts = [row.text for row in all_rows]
        for index, found in spans.items():
            if index >= 0:
                texts[index] = mask_in_place(texts[index], found)
        # Rows that came and went within this frame, too long before its end to be coloured, need only their text.
        passed = slice(len(before), max(len(before), first_shown - _MOST_COLOURED_SCROLLED))
        by_text = {each.masked: each for each in before}  # A row that has only moved need not be coloured again.
        for index in chain(range(min(passed.start, len(texts))), range(passed.stop, len(texts))):
            row, text = all_rows[index], texts[index]
            if index < len(before) and before[index].row is row and before[index].masked == text:
                painted.append(before[index])
            elif index < first_shown - _MOST_COLOURED_SCROLLED:
                painted.append(_PaintedRow(None, text, screen.restore(text)))
            elif text in by_text and by_text[text].row == row:
                painted.append(by_text[text])
            else:
                painted.append(_PaintedRow(row, text, screen.styled(row, text)))
        pairs = zip(painted, chain(before, repeat(_BLANK)), strict=False)
        changes = [None if new.coloured == old.coloured else new.coloured for new, old in pairs]
        changes[passed.start : passed.start] = [text or None for text in screen.restore_each(texts[passed])]
        line, column, visible = screen.cursor
        cursor = (line, min(column, screen.width - 1)) if visible else None
        rows = [(index, text) for index, text in enumerate(changes[first_shown:]) if text is not None]
        unchanged = not (key or scrolled or rows) and cursor == self._cursor
        self._rows, self._size, self._cursor = painted[-len(shown) :], screen.size, cursor
        return None if unchanged else Frame(screen.size, key, changes[:first_shown], rows, cursor)
