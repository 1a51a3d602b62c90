"""Describe each frame as the rows that changed.

Viewers never get the program's own bytes, only text and colours read back from the emulated screen. So nothing
that was not visible can leak, and no recorded sequence can act on a viewer's terminal.
"""

from typing import NamedTuple

from agenttrail.redaction import Span
from agenttrail.terminal import Frame
from agenttrail_pty.screen.emulator import Row, Screen
from agenttrail_pty.screen.masking import mask_in_place

_MOST_COLOURED_SCROLLED = 100  # Nobody reads the colours of a flood, and they are slow to read back.


class _PaintedRow(NamedTuple):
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
        painted: list[_PaintedRow] = []
        by_text = {each.masked: each for each in before}  # A row that has only moved need not be coloured again.
        for index, row in enumerate(scrolled + shown):
            text = mask_in_place(row.text, spans[index]) if index in spans else row.text
            if index < len(before) and before[index].row is row and before[index].masked == text:
                painted.append(before[index])
            elif index < first_shown - _MOST_COLOURED_SCROLLED:
                painted.append(_PaintedRow(None, text, screen.restore(text)))
            elif text in by_text and by_text[text].row == row:
                painted.append(by_text[text])
            else:
                painted.append(_PaintedRow(row, text, screen.styled(row, text)))
        before += [_BLANK] * (len(painted) - len(before))
        pairs = zip(painted, before, strict=True)
        changes = [None if new.coloured == old.coloured else new.coloured for new, old in pairs]
        line, column, visible = screen.cursor
        cursor = (line, min(column, screen.width - 1)) if visible else None
        rows = [(index, text) for index, text in enumerate(changes[first_shown:]) if text is not None]
        unchanged = not (key or scrolled or rows) and cursor == self._cursor
        self._rows, self._size, self._cursor = painted[first_shown:], screen.size, cursor
        return None if unchanged else Frame(screen.size, key, changes[:first_shown], rows, cursor)
