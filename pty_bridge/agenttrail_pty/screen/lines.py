"""Decide which lines a person saw, given the screen at the end of each frame.

A line is recognised by its row and its text, or failing that by its text alone, so a repaint or a move does not make a
new line. Each line is emitted once: when it scrolls off, or when it has settled, which is to stand still for a moment.
A line must stand still for longer if it is being typed, or if it ticks: it replaced a line with the same letters, as
the lines of spinners and timers do. A countdown to a retry is one line, however often it ticks.

For a program that simply prints, the lines are exact. For one that repaints they are a best effort.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from copy import copy
from operator import attrgetter
from typing import NamedTuple

import msgspec

from agenttrail_pty.screen.countdowns import countdown_key

_SETTLES_S = 0.3
_CHANGING_SETTLES_S = 3  # For a line that ticks or is being typed.
_READABLE_S = 0.97  # A line that stood for this long could be read, so it is emitted even if it never settled.
_MOST_TICKS_EMITTED = 4  # Only the first few values of one timer are emitted.
_REPAINT_WITHIN_S = 3  # An erased line that comes back this soon was repainted, and is not new.
_COUNTDOWN_LINES = 8  # A countdown is looked for among this many of the lines that changed, from the bottom.
_MOST_REMEMBERED = 3000
_DECORATION = re.compile("[\\s\u2500-\u259f\u2800-\u28ff]*")
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_TIMER = re.compile(r"[(·] ?\d+s(?: [•·]|\))")  # As in "Working (0s • esc to interrupt)".
_BORDER = " │┃║"
_ROW = attrgetter("row")


class ScreenLine(msgspec.Struct, order=True, gc=False):
    """A line as one frame shows it."""

    row: int  # Counted from the first row that the terminal ever had.
    text: str
    at_cursor: bool


class Line(msgspec.Struct, array_like=True, gc=False):
    """A line as it is followed from frame to frame. It is stored as a list, so the fields' order is fixed."""

    row: int
    text: str
    seq: int
    appeared_at: float
    ticks: int = 0  # How many lines with the same letters came before it, each replaced by the next.
    ticks_emitted: int = 0  # How many of those were emitted.
    at_cursor: bool = False
    emitted: bool = False


class ErasedLine(NamedTuple):
    text: str
    erased_at: float


class SavedLines(msgspec.Struct):
    shown: list[Line]
    hidden: list[Line]  # The main screen's lines, while the alternate screen covers them.
    history: list[str]  # The latest lines that scrolled off.
    erased: list[ErasedLine]  # Emitted lines that a repaint may bring back.


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text)


def _countdowns(vanished: list[Line], new: list[ScreenLine]) -> dict[int, Line]:
    """Return the countdowns that have ticked, each by the row of the line that has taken its place."""
    before = {key: line for line in vanished[-_COUNTDOWN_LINES:] if (key := countdown_key(line.text))}
    after = {countdown_key(each.text): each.row for each in new[-_COUNTDOWN_LINES:]} if before else {}
    return {after[key]: line for key, line in before.items() if key in after}


def _count_ticks(added: list[Line], vanished: list[Line], first_moved_up: int, repainting: bool) -> None:
    """Note which of the new lines tick.

    A program may scroll by redrawing, as tmux does in a pane beside another. So a line that appears below those that
    moved up does not count as replacing one that vanished above them, however alike the two are.
    """
    replaced = {_letters(line.text): line for line in vanished}
    for line in added:
        if line.emitted:
            continue
        if replaced and (before := replaced.get(_letters(line.text))) and not before.row < first_moved_up <= line.row:
            line.ticks, line.ticks_emitted = before.ticks + 1, before.ticks_emitted
        elif repainting and _TIMER.search(line.text):
            line.ticks = 1


class LineTracker:
    def __init__(self, saved: SavedLines | None = None) -> None:
        saved = saved or SavedLines([], [], [], [])
        self._shown, self._hidden, self._history, self._erased = saved.shown, saved.hidden, saved.history, saved.erased
        self.added: list[Line] = []  # The lines that were new in the last `update`.
        self.legacy = False  # Go by the rules of 0.1.0, which mistook a scroll by redrawing for a line that ticks.

    def save(self) -> SavedLines:
        return SavedLines([*map(copy, self._shown)], [*map(copy, self._hidden)], self._history[:], self._erased[:])

    def update(
        self, now: float, shown: list[ScreenLine], top: int, repainting: bool, numbers: Iterator[int]
    ) -> list[Line]:
        """Take the lines of a frame, and return those to emit. The lines above row `top` have just scrolled off."""
        if repainting:
            shown = [
                ScreenLine(each.row, each.text.rstrip(_BORDER), each.at_cursor) if each.text[-1] in _BORDER else each
                for each in shown
                if not _DECORATION.fullmatch(each.text)
            ]
        matched, vanished, first_moved_up = self._match(shown)
        erased = [each for each in self._erased if each.erased_at > now - _REPAINT_WITHIN_S]
        self._erased = erased + [ErasedLine(line.text, now) for line in vanished if line.emitted]
        new = [each for each, line in zip(shown, matched, strict=True) if line is None] if vanished else []
        counting = _countdowns(vanished, new) if new and not self.legacy else {}
        vanished = [line for line in vanished if line not in counting.values()] if counting else vanished
        due = [line for line in vanished if self._was_readable(line, now, new, first_moved_up)]
        lines = self._follow(now, shown, matched, numbers)
        for line in self.added if counting else ():
            if before := counting.get(line.row):
                line.seq, line.appeared_at, line.emitted = before.seq, before.appeared_at, before.emitted
        first_kept = bisect_left(lines, top, key=_ROW)
        scrolled_off, self._shown = lines[:first_kept], lines[first_kept:]
        staying = self.added[bisect_left(self.added, top, key=_ROW) :]
        _count_ticks(staying, vanished, 0 if self.legacy else first_moved_up, repainting)
        self._history += [line.text for line in scrolled_off[-_MOST_REMEMBERED:]]
        del self._history[:-_MOST_REMEMBERED]
        return due + self._emit(scrolled_off) + self.settle(now)

    def _match(self, shown: list[ScreenLine]) -> tuple[list[Line | None], list[Line], int]:
        """Pair each line shown with one from the last frame: by row and text, or else by text alone.

        Return each one's partner, the lines that vanished, and the first row from which a line moved up.
        """
        unmatched = {(line.row, line.text): line for line in self._shown}
        comparable = bisect_right(shown, max(map(_ROW, self._shown), default=0), key=_ROW)
        matched = [unmatched.pop((each.row, each.text), None) for each in shown[:comparable]]
        matched += [None] * (len(shown) - comparable)
        by_text: dict[str, list[Line]] = {}
        for line in unmatched.values():
            by_text.setdefault(line.text, []).append(line)
        moved_up = []
        for index, each in enumerate(shown if by_text else ()):
            if each.text in by_text and by_text[each.text] and matched[index] is None:
                matched[index] = line = by_text[each.text].pop(0)
                del unmatched[line.row, line.text]
                moved_up += [line.row] if each.row < line.row else []
        return matched, list(unmatched.values()), min(moved_up, default=0)

    def reflow(
        self, now: float, shown: list[ScreenLine], top: int, repainting: bool, numbers: Iterator[int]
    ) -> list[Line]:
        """Do as `update` does for a screen and scrollback that were only laid out again: no line is new or lost."""
        before, history = self._shown, self._history
        waiting = {id(line) for line in before if not line.emitted}
        self._history = []
        due = [line for line in self.update(now, shown, top, repainting, numbers) if id(line) in waiting]
        for line in self.added + due:
            line.emitted = True
        kept = set(map(id, self._shown))
        self._erased, self._history = [], history
        return due + self._emit([line for line in before if id(line) not in kept])

    def expect_redraw(self, now: float, rows: int) -> list[Line]:
        """Prepare for a resize, after which a program with its own scrollback, like tmux, may show old lines again."""
        self._erased += [ErasedLine(text, now) for text in self._history[-2 * rows :]]
        self._history += [line.text for line in self._shown]
        return self.before_clear(now, scrollback_too=False)

    def _was_readable(self, line: Line, now: float, new: list[ScreenLine], first_moved_up: int) -> bool:
        """Say whether a line that vanished before it settled should be emitted all the same."""
        if line.emitted:
            return False
        grew = any(each.row == line.row and each.text.startswith(line.text) for each in new)
        if now - line.appeared_at >= _READABLE_S and line.ticks_emitted < _MOST_TICKS_EMITTED and not grew:
            line.ticks_emitted += 1
            return True
        left_by_the_top = line.row < first_moved_up
        return left_by_the_top and not line.ticks and not line.at_cursor and not grew

    def _follow(
        self, now: float, shown: list[ScreenLine], matched: list[Line | None], numbers: Iterator[int]
    ) -> list[Line]:
        """Return a `Line` for each line shown: the one that it matched, moved to its row, or else a new one."""
        lines, added = [], []
        for each, line in zip(shown, matched, strict=True):
            if line is None:
                line = Line(each.row, each.text, next(numbers), now, 0, 0, each.at_cursor)
                added.append(line)
            else:
                line.row, line.at_cursor = each.row, each.at_cursor
            lines.append(line)
        self.added = added
        erased: dict[str, list[float]] = {}
        for text, when in self._erased:
            erased.setdefault(text, []).append(when)
        for line in added if erased else ():
            if erased.get(line.text):
                line.emitted = True
                erased[line.text].pop()
        self._erased = [ErasedLine(text, when) for text, times in erased.items() for when in times][-_MOST_REMEMBERED:]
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
                and now - line.appeared_at >= (_CHANGING_SETTLES_S if line.ticks or line.at_cursor else _SETTLES_S)
            ]
        )

    def before_clear(self, now: float, scrollback_too: bool) -> list[Line]:
        """Return the lines to emit because the screen is about to be cleared or switched."""
        if scrollback_too:  # The program may be about to print its whole history again.
            self._erased += [ErasedLine(text, now) for text in self._history]
            self._history = []
        return self._emit([line for line in self._shown if not line.ticks])

    def switch(self, alternate: bool) -> None:
        """Keep the main screen's lines while the alternate one covers them, so that they are not new on its return."""
        self._shown, self._hidden = ([], self._shown) if alternate else (self._hidden + self._shown, [])

    def flush(self) -> list[Line]:
        return self._emit(self._hidden + self._shown)
