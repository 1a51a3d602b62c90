"""Find the lines of a flood whose rows we can tell without the emulator.

They are printable ASCII, and come between two screenfuls of their like. So each is printed on a blank last row and has
scrolled off by the end, and leaving it out changes nothing on the screen.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import avt

FEWEST_SKIPPED = 32  # Fewer take less time to emulate than the checks do.
_PLAIN_LINES = re.compile(r"\n(?:[ -~]*+\r++\n)++")


class Stretch(NamedTuple):
    start: int
    end: int
    lines: list[str]


def skippable(text: str, height: int) -> Iterator[Stretch]:
    """Yield each stretch of plain lines, without the `height` lines at each of its ends."""
    fewest = 2 * height + FEWEST_SKIPPED
    for found in _PLAIN_LINES.finditer(text) if text.count("\n") > fewest else ():
        if found[0].count("\n") > fewest:
            without_head = found[0].split("\n", height + 1)[-1]
            middle = without_head.rsplit("\n", height + 1)[0]
            start = found.end() - len(without_head)
            yield Stretch(start, start + len(middle) + 1, middle.replace("\r", "").split("\n"))


def prints_plainly(terminal: avt.Vt) -> bool:
    """Say whether a copy of the terminal prints and wraps a line as a new one does, with no pen or mode in the way."""
    columns, rows = terminal.size
    copy, new = avt.Vt(columns, rows), avt.Vt(columns, rows)
    copy.feed_str(terminal.dump())
    new.feed_str("\n" * (rows - 1))
    for each in (copy, new):
        each.feed_str("q" * (columns + 1) + "\r\n")
    return copy.lines()[-3:] == new.lines()[-3:]
