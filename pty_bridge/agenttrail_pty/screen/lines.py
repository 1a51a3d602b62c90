"""Decide which lines a person saw, given the screen at each frame's end.

A line is known by its place and its text, or else by its text alone, so a repaint or a move is not a new line.
It is emitted once: when it scrolls off, or has stood still for a moment. Lines that are being typed or that tick,
as spinners and timers do, must stand still for longer.

For a program that simply prints, the lines are exact. For one that repaints they are a best effort.
"""

import re
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import NamedTuple

from agenttrail_shippers.values import Record

_SETTLES_S = 0.3
_RESTLESS_SETTLES_S = 3
_READ_S = 0.97  # A line that stood for this long was read, even if it was restless.
_TICKS_READ = 4  # Of one timer's values, only the first few count.
_REPAINT_WITHIN_S = 3
_MOST_REMEMBERED = 3000
_DECORATION = re.compile("[\\s\u2500-\u259f\u2800-\u28ff]*")
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_TIMER = re.compile(r"[(·] ?\d+s(?: [•·]|\))")  # As in "Working (0s • esc to interrupt)".
_BORDER = " │┃║"


class Shown(NamedTuple):
    row: int  # Counted from the first row that the terminal ever had.
    text: str
    at_cursor: bool


@dataclass(slots=True)
class Line:
    row: int
    text: str
    seq: int
    born: float
    ticks: int = 0  # How many look-alikes it replaced in a row.
    ticks_read: int = 0
    at_cursor: bool = False
    emitted: bool = False


def _shape(text: str) -> str:
    return _NOT_LETTERS.sub("", text)


class Lines:
    def __init__(self, saved: Record | None = None) -> None:
        saved = saved or {"shown": [], "hidden": [], "history": [], "erased": []}
        self._shown = [Line(*each) for each in saved["shown"]]
        self._hidden = [Line(*each) for each in saved["hidden"]]  # The main screen's, behind the alternate one.
        self._history: list[str] = saved["history"][:]
        self._erased: list[tuple[str, float]] = [tuple(each) for each in saved["erased"]]  # With the time.
        self.added: list[Line] = []  # By the last `update`.
        self.legacy = False  # Go by the rules of 0.1.0, which took a redrawn scroll for a line that ticks.

    def save(self) -> Record:
        shown, hidden = ([astuple(line) for line in lines] for lines in (self._shown, self._hidden))
        return {"shown": shown, "hidden": hidden, "history": self._history[:], "erased": self._erased}

    def update(self, now: float, shown: list[Shown], top: int, repainting: bool, numbers: Iterator[int]) -> list[Line]:
        """Take the lines now shown, after those that scrolled above row `top`, and return the ones to emit."""
        if repainting:
            shown = [
                each._replace(text=each.text.rstrip(_BORDER)) if each.text[-1] in _BORDER else each
                for each in shown
                if not _DECORATION.fullmatch(each.text)
            ]
        old = {(line.row, line.text): line for line in self._shown}
        matched = [old.pop(each[:2], None) for each in shown]
        loose: dict[str, list[Line]] = {}
        for line in old.values():
            loose.setdefault(line.text, []).append(line)
        moved_up = []
        for index, each in enumerate(shown if loose else ()):
            if matched[index] is None and loose.get(each.text):
                matched[index] = line = loose[each.text].pop(0)
                del old[line.row, line.text]
                moved_up += [line.row] if each.row < line.row else []
        vanished = list(old.values())
        erased = [each for each in self._erased if each[1] > now - _REPAINT_WITHIN_S]
        self._erased = erased + [(line.text, now) for line in vanished if line.emitted]
        new = [each for each, line in zip(shown, matched, strict=True) if line is None]
        first_moved_up = min(moved_up, default=0)
        out = [line for line in vanished if self._was_read(line, now, new, first_moved_up)]
        replaced = {_shape(line.text): line for line in vanished}
        lines = self._place(now, shown, matched, replaced, 0 if self.legacy else first_moved_up, repainting, numbers)
        self._shown = [line for line in lines if line.row >= top]
        gone = lines[: len(lines) - len(self._shown)]
        self._history += [line.text for line in gone[-_MOST_REMEMBERED:]]
        del self._history[:-_MOST_REMEMBERED]
        return out + self._emit(gone) + self.settle(now)

    def reflow(self, now: float, shown: list[Shown], top: int, repainting: bool, numbers: Iterator[int]) -> list[Line]:
        """Like `update`, when the screen and its scrollback have only been laid out anew. No line is new or lost."""
        before, history = self._shown, self._history
        waiting = {id(line) for line in before if not line.emitted}
        self._history = []
        out = [line for line in self.update(now, shown, top, repainting, numbers) if id(line) in waiting]
        for line in self.added + out:
            line.emitted = True
        kept = set(map(id, self._shown))
        self._erased, self._history = [], history
        return out + self._emit([line for line in before if id(line) not in kept])

    def expect_redraw(self, now: float, rows: int) -> list[Line]:
        """Like `wipe`, at a resize. A program with its own scrollback, as tmux has, may then show old lines again."""
        self._erased += [(text, now) for text in self._history[-2 * rows :]]
        self._history += [line.text for line in self._shown]
        return self.wipe(now, scrollback_too=False)

    def _was_read(self, line: Line, now: float, new: list[Shown], first_moved_up: int) -> bool:
        """Say whether a line that vanished before it settled counts all the same."""
        if line.emitted:
            return False
        grew = any(each.row == line.row and each.text.startswith(line.text) for each in new)
        if now - line.born >= _READ_S and line.ticks_read < _TICKS_READ and not grew:
            line.ticks_read += 1
            return True
        return line.row < first_moved_up and not line.ticks and not line.at_cursor and not grew  # It left by the top.

    def _place(
        self,
        now: float,
        shown: list[Shown],
        matched: list[Line | None],
        replaced: dict[str, Line],
        first_moved_up: int,
        repainting: bool,
        numbers: Iterator[int],
    ) -> list[Line]:
        """A program may scroll by redrawing, as tmux does in a pane beside another.

        So a line that comes below those that moved up does not replace one that left above them, however alike.
        """
        lines, self.added = [], []
        erased: dict[str, list[float]] = {}
        for text, when in self._erased:
            erased.setdefault(text, []).append(when)
        for each, line in zip(shown, matched, strict=True):
            if line is None:
                line = Line(each.row, each.text, next(numbers), now)
                self.added.append(line)
                if erased.get(each.text):
                    line.emitted = True
                    erased[each.text].pop()
                elif (
                    replaced
                    and (before := replaced.get(_shape(each.text)))
                    and not before.row < first_moved_up <= each.row
                ):
                    line.ticks, line.ticks_read = before.ticks + 1, before.ticks_read
                elif repainting and _TIMER.search(each.text):
                    line.ticks = 1
            line.row, line.at_cursor = each.row, each.at_cursor
            lines.append(line)
        self._erased = [(text, when) for text, times in erased.items() for when in times][-_MOST_REMEMBERED:]
        return lines

    def _emit(self, lines: list[Line]) -> list[Line]:
        due = [line for line in lines if not line.emitted]
        for line in due:
            line.emitted = True
        return due

    def settle(self, now: float) -> list[Line]:
        """Return the lines that have now stood still for long enough."""
        return self._emit(
            [
                line
                for line in self._shown
                if not line.emitted
                and now - line.born >= (_RESTLESS_SETTLES_S if line.ticks or line.at_cursor else _SETTLES_S)
            ]
        )

    def wipe(self, now: float, scrollback_too: bool) -> list[Line]:
        """The screen is about to be cleared or switched. Return the lines that should not go unseen."""
        if scrollback_too:  # The program may be about to print its whole history again.
            self._erased += [(text, now) for text in self._history]
            self._history = []
        return self._emit([line for line in self._shown if not line.ticks])

    def switch(self, alternate: bool) -> None:
        """Keep the main screen's lines while the alternate one is up, so that they are not new when it returns."""
        self._shown, self._hidden = ([], self._shown) if alternate else (self._hidden + self._shown, [])

    def flush(self) -> list[Line]:
        return self._emit(self._hidden + self._shown)
