"""Fold a long run of one line into a line that gives its count, and keep such a run away from the emulator."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from agenttrail_pty.screen.lines import Line

EXACT_REPEATS = 100  # A run is kept line by line up to this length.
_PAUSE_S = 0.3  # The count is emitted when the run pauses for this long.
_LONGEST_WAIT_S = 10  # The count of a run that never pauses is emitted this often.
_FEWEST_COPIES = 16
_FEWEST_CHARACTERS = 1024
_PLAIN_LINE = re.compile(r"(?:[^\x00-\x1f]|[\t\r]|\x1b\[[\d;]*[mK])*+\n")


class RepeatedLine(msgspec.Struct):
    """The latest run of lines that have the same text. It is stored in checkpoints."""

    text: str = ""
    emitted: int = msgspec.field(default=0, name="exact")  # How many were emitted one by one.
    held: int = 0  # How many wait to be emitted as a count.
    first_held_seq: int = msgspec.field(default=0, name="seq")
    first_held_at: float = msgspec.field(default=0, name="born")
    last_held_at: float = msgspec.field(default=0, name="grew_at")

    def is_counting(self, text: str) -> bool:
        """Say whether another line with this text would be counted rather than emitted."""
        return text == self.text and self.emitted >= EXACT_REPEATS

    def hold(self, line: Line, times: int, now: float) -> None:
        if not self.held:
            self.first_held_seq, self.first_held_at = line.seq, line.appeared_at
        self.held, self.last_held_at = self.held + times, now

    def is_due(self, now: float) -> bool:
        return bool(self.held) and (now >= self.last_held_at + _PAUSE_S or now >= self.first_held_at + _LONGEST_WAIT_S)

    def release(self) -> Line:
        """Return one line that stands for those held. The count comes first, so that it survives if the line is cut."""
        held, self.held = self.held, 0
        text = self.text if held == 1 else f"[{held:,} more times] {self.text}"
        return Line(0, text, self.first_held_seq, self.first_held_at)


class Repetition(NamedTuple):
    """A part of some raw output that prints one line over and over."""

    start: int
    copy: str  # The output that prints the line once.
    copies: int


def find_repetition(text: str) -> Repetition | None:
    """Return the repetition that makes up all of the text after its first line, if there is one."""
    start = text.find("\n") + 1
    copy = text[start : text.find("\n", start) + 1] if len(text) - start >= _FEWEST_CHARACTERS else ""
    if not copy or not text.startswith(copy * _FEWEST_COPIES, start) or not _PLAIN_LINE.fullmatch(copy):
        return None
    copies = (len(text) - start) // len(copy)
    return Repetition(start, copy, copies) if text.startswith(copy * copies, start) else None


class Shortened(NamedTuple):
    text: str
    copies_left_out: int


@dataclass
class OutputLoop:
    """A repetition that is still going on, and whose further copies leave the screen as it is."""

    copy: str
    line: str | None  # The line that each copy adds, or None if it is blank.
    started: str = ""  # The part of the next copy that has already come.

    def shorten(self, text: str) -> Shortened | None:
        """Leave out all but one of the text's copies. Return None if the text does not go on with the loop."""
        whole, size = self.started + text, len(self.copy)
        copies, rest = divmod(len(whole), size)
        if whole != self.copy * copies + self.copy[:rest]:
            return None
        self.started, left_out = self.copy[:rest], max(0, copies - 1)
        return Shortened(text[left_out * size :], left_out)
