"""Describe each frame as the rows that changed.

Viewers never get the program's own bytes, only text and colours read back from the emulated screen. So nothing
that was not visible can leak, and no recorded sequence can act on a viewer's terminal.
"""

from agenttrail.terminal import Frame
from agenttrail_pty.screen.emulator import Row, Screen
from agenttrail_pty.screen.masking import Span, padded

_MOST_COLOURED_SCROLLED = 100  # Nobody reads the colours of a flood, and they are slow to read back.

Painted = tuple[Row | None, str, str]  # The row, its masked text, and that in colour.
_BLANK: Painted = (None, "", "")


class Painter:
    """Its first frame is a key frame, which stands alone."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._rows: list[Painted] = []
        self._size = (0, 0)
        self._cursor: tuple[int, int] | None = None

    def note(self, text: str) -> Frame | None:
        """Return a frame that puts a line of ours into the viewer's scrollback, and leaves the screen as it was."""
        rows = [(index, each[2]) for index, each in enumerate(self._rows) if each[2]]
        return Frame(self._size, True, [text], rows, self._cursor) if self._rows else None

    def paint(self, scrolled: list[Row], shown: list[Row], spans: dict[int, list[Span]]) -> Frame | None:
        """Return the frame, or None if nothing changed. `spans` are the secrets, by place in `scrolled + shown`."""
        screen, gone = self._screen, len(scrolled)
        key = screen.size != self._size
        before = [] if key else self._rows
        painted: list[Painted] = []
        known = {each[1]: each for each in before}  # A row that has only moved keeps its colours.
        for index, row in enumerate(scrolled + shown):
            text = padded(row.text, spans[index]) if index in spans else row.text
            if index < len(before) and before[index][0] is row and before[index][1] == text:
                painted.append(before[index])
            elif index < gone - _MOST_COLOURED_SCROLLED:
                painted.append((None, text, screen.restore(text)))
            elif text in known and known[text][0] == row:
                painted.append(known[text])
            else:
                painted.append((row, text, screen.styled(row, text)))
        before += [_BLANK] * (len(painted) - len(before))
        changes = [None if new[2] == old[2] else new[2] for new, old in zip(painted, before, strict=True)]
        line, column, visible = screen.cursor
        cursor = (line, min(column, screen.size[0] - 1)) if visible else None
        rows = [(index, text) for index, text in enumerate(changes[gone:]) if text is not None]
        unchanged = not (key or gone or rows) and cursor == self._cursor
        self._rows, self._size, self._cursor = painted[gone:], screen.size, cursor
        return None if unchanged else Frame(screen.size, key, changes[:gone], rows, cursor)
