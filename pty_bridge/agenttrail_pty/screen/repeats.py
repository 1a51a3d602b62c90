"""Fold a long run of one line into a line that gives its count, and keep such a run away from the emulator."""

import re
from dataclasses import dataclass
from typing import Self

from agenttrail_pty.screen.lines import Line

EXACT_REPEATS = 100  # A run is kept line by line up to this length.
_PAUSE_S = 0.3  # The count is given out when the run pauses for this long,
_LONGEST_WAIT_S = 10  # and at least this often.
_FEWEST_COPIES = 16
_FEWEST_CHARACTERS = 1024
_PLAIN_LINE = re.compile(r"(?:[^\x00-\x1f]|[\t\r]|\x1b\[[\d;]*[mK])*+\n")


@dataclass
class Run:
    """The latest lines that have one text. Its fields are JSON."""

    text: str = ""
    exact: int = 0  # How many were given out as they are.
    held: int = 0  # How many wait to be given out as a count.
    seq: int = 0  # Of the first that is held.
    born: float = 0
    grew_at: float = 0

    def is_long(self, text: str) -> bool:
        return text == self.text and self.exact >= EXACT_REPEATS

    def hold(self, line: Line, times: int, now: float) -> None:
        if not self.held:
            self.seq, self.born = line.seq, line.born
        self.held, self.grew_at = self.held + times, now

    def is_due(self, now: float) -> bool:
        return bool(self.held) and (now >= self.grew_at + _PAUSE_S or now >= self.born + _LONGEST_WAIT_S)

    def release(self) -> Line:
        """Return one line that stands for those held. The count comes first, where no cut can take it off."""
        held, self.held = self.held, 0
        return Line(0, self.text if held == 1 else f"[{held:,} more times] {self.text}", self.seq, self.born)


@dataclass
class Loop:
    """Raw output that prints one line over and over."""

    copy: str
    started: str = ""  # The part of the next copy that has come.
    line: str | None = None  # The line that each copy adds, unless it is blank.

    @classmethod
    def find(cls, text: str) -> tuple[int, int, Self] | None:
        """If the text is such output after its first line, return where the copies start and how many they are."""
        start = text.find("\n") + 1
        copy = text[start : text.find("\n", start) + 1] if len(text) - start >= _FEWEST_CHARACTERS else ""
        if not copy or not text.startswith(copy * _FEWEST_COPIES, start) or not _PLAIN_LINE.fullmatch(copy):
            return None
        copies = (len(text) - start) // len(copy)
        return (start, copies, cls(copy)) if text.startswith(copy * copies, start) else None

    def shorten(self, text: str) -> tuple[str, int] | None:
        """If the text goes on with the loop, return it with all but one copy left out, and how many those were."""
        whole, size = self.started + text, len(self.copy)
        copies, rest = divmod(len(whole), size)
        if whole != self.copy * copies + self.copy[:rest]:
            return None
        self.started, left_out = self.copy[:rest], max(0, copies - 1)
        return text[left_out * size :], left_out
