"""Take the foot of a screen apart into lines without their frames, and find where a dialog begins."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from textwrap import dedent
from typing import NamedTuple

from agenttrail.redaction import MASK
from agenttrail_pty.screen.emulator import is_wide
from agenttrail_pty.screen.lines import ScreenLine
from agenttrail_pty.screen.questions.dialects import HEADING, SIDEBAR
from agenttrail_pty.screen.questions.view import BORDERS, View

_LEFT_BORDER = re.compile(f" {{0,2}}[{BORDERS}]")
_INNER_BOX = re.compile(r" *│ (.*?) *│$")
_RULE = re.compile(r" *[╭╰┌└]?[─━╌═]{3,}[╮╯┐┘]?")
TOP_RULE = re.compile(r"[─━]{20}")
ASKING_MARK = re.compile(r" *(?:[?◆]|\[\?\]) ")  # How the common libraries for prompts begin a question.
_FLUSH_LINES = 12  # How far above its options the top of a dialog with no margin is looked for.
_RIGHT_MARGIN = 6


class Text(NamedTuple):
    """A line with blanks in place of its dialog's borders."""

    row: int
    text: str
    border: int | None  # The column of its left border.

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip())


class Header(NamedTuple):
    """What a dialog shows above its options."""

    lines: list[Text]
    first_row: int
    is_cut: bool  # It goes on above the screen.


def _left_of(column: int, text: str) -> str:
    """A mask moves what follows it, so a masked line stays whole."""
    widths = accumulate(1 + is_wide(character) for character in text)
    index = next((index for index, width in enumerate(widths) if width > column), len(text))
    return text[:index].rstrip() if text[:index].endswith("  ") and MASK not in text else text


def without_sidebar(view: View) -> Sequence[ScreenLine]:
    for line in view.lines[-2:]:
        if (found := SIDEBAR.search(line.text)) and found.start() > view.width // 2:
            cut = (ScreenLine(each.row, _left_of(found.start(), each.text), each.at_cursor) for each in view.lines)
            return [each for each in cut if each.text]
    return view.lines


def unframed(view: View) -> list[Text]:
    """A line that has only borders is kept, with no text."""
    texts = []
    for line in without_sidebar(view):
        if found := _LEFT_BORDER.match(line.text):
            inside = line.text[found.end() :].removesuffix(found[0][-1]).rstrip()
            texts.append(Text(line.row, inside and " " * found.end() + inside, found.end() - 1))
        else:
            texts.append(Text(line.row, line.text, None))
    return texts


def is_rule(line: Text) -> bool:
    return bool(_RULE.fullmatch(line.text))


def runs_on(line: Text, following: Text, width: int) -> bool:
    """Say whether the program wrapped a line, as the next word would not have fitted."""
    word = following.text.split()[0]
    return following.row == line.row + 1 and len(line.text) + 1 + len(word) > width - _RIGHT_MARGIN


def _start_in_frame(above: list[Text], first: Text) -> int:
    start, below = len(above), first
    while start and above[start - 1].border == first.border and above[start - 1].row == below.row - 1:
        start, below = start - 1, above[start - 1]
    return start - bool(start and ASKING_MARK.match(above[start - 1].text))


def _start_of_flush(above: list[Text]) -> int:
    near = range(max(0, len(above) - _FLUSH_LINES), len(above))
    rules = [index + 1 for index in near if TOP_RULE.match(above[index].text)]
    gaps = [index for before, index in pairwise(near) if above[index].row > above[before].row + 1]
    return (rules or gaps or [near.start])[-1]


def header_above(texts: list[Text], index: int, view: View) -> Header:
    """Return the part of a dialog that lies above this line.

    What is to be approved can hold any text, so only what it cannot draw may mark the top: a frame, or a line that
    begins left of the dialog's margin. Of several headings the highest counts.
    """
    above, first = texts[:index], texts[index]
    if first.border is not None:
        start = _start_in_frame(above, first)
    elif above and not above[-1].indent and ASKING_MARK.match(above[-1].text):
        start = index - 1
    elif above and not above[-1].indent and not is_rule(above[-1]):
        start = _start_of_flush(above)
    else:
        flush = (at + 1 for at, line in enumerate(above) if not line.text.startswith((" ", "╌")) and line.text)
        start = max(flush, default=0)
    heading = next((at for at in range(start, index) if HEADING.match(above[at].text.strip())), None)
    is_cut = not start and heading is None and bool(above) and above[0].row <= view.top and bool(above[0].indent)
    start = start if heading is None or first.border is not None else heading
    # Outside a frame, a bar is the gutter of a quoted command.
    lines = [line for line in above[start:] if line.text or line.border != first.border]
    return Header(lines, texts[start].row, is_cut)


def plain_text(lines: Sequence[Text], with_rules: bool = False) -> str:
    """Return the lines without any inner frame, and without the margin that they share."""
    texts = []
    for line in lines:
        if not is_rule(line):
            boxed = _INNER_BOX.match(line.text) if line.border is not None else None
            texts.append(" " * (line.indent + 2) + boxed[1] if boxed else line.text)
        elif with_rules:
            texts.append(" " * max(1, line.indent) + "─")
    return dedent("\n".join(texts)).strip("\n")
