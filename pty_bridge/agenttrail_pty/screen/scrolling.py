"""Catch every row that scrolls out of the emulator.

pyavt returns only the rows that leave the main screen by its first row. On the alternate screen, or in a scroll region
such as tmux sets beside its status bar, we feed it piece by piece and copy each row before the piece that removes it.
"""

import re

import avt

from agenttrail_pty.screen.plain_lines import prints_plainly

_MARGINS = re.compile(r"\x9b(\d+);(\d+)r")  # As the emulator's dump gives them.
_LEAVES_PLAIN_SCROLLING = re.compile(r"\x1b\[[\d;]*+[rM]")
# Every control that may move the cursor down or scroll. Colours and erasing in a line stay with the text.
_CONTROL = re.compile(r"(\x1b(?:\[[0-?]*[ -/]*[@-JL-ln-~]|[ -/]+[0-~]|[0-Z\\-~])|[\t\n\v\f])")
_NOT_TEXT = re.compile(r"(\x1b\[[0-?]*[ -/]*[mK]|[\r\b])")
_COUNTED = re.compile(r"\x1b\[(\d{0,5})(?:;(\d{0,5}))?[\d;]*([rSM])")
_LINE_FEEDS = ("\n", "\v", "\f", "\x1bD", "\x1bE")
_SHIFT_OUT = "\x0e"  # This and the next switch between character sets.
_SHIFT_IN = "\x0f"
_RESETS = ("\x1bc", "\x1b[!p")


class Scroller:
    """Feeds a terminal and follows its scroll region. Make a new one after any other change to the terminal."""

    def __init__(self, terminal: avt.Vt, pinned: int = 0) -> None:
        self._terminal, (self._columns, self._rows) = terminal, terminal.size
        margins = _MARGINS.search(terminal.dump())
        self._top, self._bottom = (int(margins[1]) - 1, int(margins[2]) - 1) if margins else (0, self._rows - 1)
        self.pinned = pinned  # How many rows at the top stood still in the last scroll.
        self._known_plain = False

    @property
    def in_region(self) -> bool:
        return (self._top, self._bottom) != (0, self._rows - 1)

    def scrolls_plainly(self) -> bool:
        """Say whether plain lines, from the start of the last row, would scroll the screen as they do a new one."""
        self._known_plain = self._known_plain or (not self.in_region and prints_plainly(self._terminal))
        return self._known_plain

    def feed(self, text: str, alternate: bool) -> list[avt.Line]:
        """Return the rows that this text scrolls out."""
        if "\x1b" in text or _SHIFT_OUT in text or _SHIFT_IN in text:
            self._known_plain = False
        if not (alternate or self.in_region or ("\x1b" in text and _LEAVES_PLAIN_SCROLLING.search(text))):
            return self._feed(text)
        scrolled: list[avt.Line] = []
        for index, piece in enumerate(_CONTROL.split(text)):
            if piece:
                scrolled += self._feed_control(piece) if index % 2 else self._feed_text(piece)
        return scrolled

    def _feed(self, text: str, leaving: range = range(0)) -> list[avt.Line]:
        copies = [self._terminal[row] for row in leaving]
        scrolled: list[avt.Line] = self._terminal.feed_str(text)[1] or copies
        if scrolled:
            self.pinned = leaving.start
        return scrolled

    def _feed_control(self, control: str) -> list[avt.Line]:
        leaving = range(0)
        if control in _LINE_FEEDS and self._terminal.cursor.row == self._bottom:
            leaving = range(self._top, self._top + 1)
        elif control in _RESETS:
            self._top, self._bottom = 0, self._rows - 1
        elif counted := _COUNTED.fullmatch(control):
            first, second = int(counted[1] or 0) or 1, int(counted[2] or 0) or self._rows
            if counted[3] == "S":
                leaving = range(self._top, min(self._top + first, self._bottom + 1))
            elif counted[3] == "M":
                leaving = self._deleted(first)
            elif first < second <= self._rows:
                self._top, self._bottom = first - 1, second - 1
        return self._feed(control, leaving)

    def _deleted(self, count: int) -> range:
        """Return the rows that scroll out when lines are deleted at the cursor.

        Deleting counts as scrolling at the top of the region, or where it pulls text up. Elsewhere it only erases.
        """
        row = self._terminal.cursor.row
        rows = range(row, min(row + count, self._bottom + 1))
        pulls_up = row > self._top and rows.stop <= self._bottom and self._terminal[rows.stop].text.strip()
        return rows if row == self._top or pulls_up else range(0)

    def _feed_text(self, text: str) -> list[avt.Line]:
        """Feed text with no controls, which scrolls only when it wraps on the region's last row."""
        cursor = self._terminal.cursor
        if cursor.row > self._bottom or cursor.row + (cursor.col + 2 * len(text)) // self._columns <= self._bottom:
            return self._feed(text)
        scrolled: list[avt.Line] = []
        for index, piece in enumerate(_NOT_TEXT.split(text)):
            position, width = 0, 1 if piece.isascii() else 2
            while position < len(piece):
                fitting = len(piece) if index % 2 else (self._columns - self._terminal.cursor.col) // width
                scrolled += self._feed(piece[position : position + fitting]) if fitting else self._wrap(piece[position])
                position += fitting or 1
        return scrolled

    def _wrap(self, character: str) -> list[avt.Line]:
        """Print a character that may not fit on its row."""
        terminal, before = self._terminal, self._terminal.cursor
        row, column, top = before.row, before.col, terminal[self._top]
        scrolled = self._feed(character)
        if row != self._bottom or self._terminal.cursor.col >= min(column, 3):
            return scrolled
        self.pinned = self._top
        if self._top < self._bottom < self._rows - 1:  # The emulator forgot that the row wraps, so wrap it again.
            line = terminal[row - 1]
            last = self._columns - (1 if line[self._columns - 1].width else 2)
            terminal.feed_str(f"\x1b[A\x1b[{last + 1}G{line[last].char}{character}")
        return scrolled or [top]
