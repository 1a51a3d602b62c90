"""Find a list of options at the foot of a screen, with or without numbers.

A list that has scrolled up, or is quoted above an agent's input box, is not open.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agenttrail_pty.screen.questions.dialects import CANCEL_HINT, POINTER
from agenttrail_pty.screen.questions.panels import ASKING_MARK, TOP_RULE, Text, is_rule, runs_on

_FOOT_LINES = 4  # The most lines below the hint on keys.
_LINES_BEFORE_HINT = 5
_MENU_LINES = 40
_NUMBERED = re.compile(rf" *(?:(?P<pointer>{POINTER}) +|[↑↓] +)?(?P<number>\d\d?)(?P<dot>[.)]) +(?P<label>\S.*)")
_POINTED = re.compile(rf" *(?P<pointer>{POINTER})(?: |(?=[◯◉]))(?P<label>\S.*)")
_INPUT_LINE = re.compile(rf"{POINTER}(?:\s|$)")
_TWO_COLUMNS = re.compile(r"(?<=\S) {2,}(?=\S)")
HINT = re.compile(
    r"(?:\b(?:enter|return|esc|space)\b|[↵⏎]):? (?:to )?"
    r"(?:confirm|select|continue|submit|cancel|choose|accept|dismiss|skip|toggle|go back)\b(?!,)"
    rf"|\buse arrow[ -]keys|↑/?↓|(?:{CANCEL_HINT})(?!,)",
    re.IGNORECASE,
)


class Entry(NamedTuple):
    line: int  # The index of its first line.
    column: int  # At which its label begins.
    number: str
    label: str
    is_selected: bool
    description: str = ""


class OpenMenu(NamedTuple):
    entries: list[Entry]
    foot: list[Text]


def _numbered(texts: Sequence[Text]) -> list[Entry]:
    """Return the last run of rising numbers. A label that wraps may begin with a number too, but in another column."""
    entries: list[Entry] = []
    dot = None
    for index in reversed(range(max(0, len(texts) - _MENU_LINES), len(texts))):
        if (found := _NUMBERED.fullmatch(texts[index].text)) and dot in (None, found.start("dot")):
            if entries and int(found["number"]) != int(entries[0].number) - 1:
                break
            dot = found.start("dot")
            entries.insert(
                0, Entry(index, found.start("label"), found["number"], found["label"], bool(found["pointer"]))
            )
            if found["number"] == "1":
                break
    return entries


def _pointed(texts: Sequence[Text], width: int) -> list[Entry]:
    """Return the last line with a pointer, and the lines next to it that begin in the column of its label."""
    near = reversed(range(max(0, len(texts) - _MENU_LINES), len(texts)))
    at, found = next(((at, found) for at in near if (found := _POINTED.fullmatch(texts[at].text))), (0, None))
    if not found:
        return []
    column = found.start("label")
    entries = [Entry(at, column, "", found["label"], True)]
    for step in (-1, 1):
        index = at + step
        while 0 <= index < len(texts) and texts[index].row == texts[index - step].row + step:
            text = texts[index].text
            if text[:column].strip() not in ("", "○") or not text[column : column + 1].strip() or HINT.search(text):
                break
            entries.append(Entry(index, column, "", text[column:], False))
            index += step
    entries.sort()
    # If a label wraps, its second line looks like an option, and the pointer's steps cannot be counted.
    wraps = any(runs_on(texts[each.line], texts[each.line + 1], width) for each in entries[:-1])
    return [each._replace(is_selected=False) for each in entries] if wraps else entries


def _whole(entry: Entry, texts: Sequence[Text], width: int, has_columns: bool) -> tuple[Entry, int]:
    """Add the lines below an option to its label or its description, and return the index after them."""
    label, description = [*_TWO_COLUMNS.split(entry.label, 1), ""][:2] if has_columns else (entry.label, "")
    end = entry.line + 1
    while entry.number and end < len(texts) and texts[end].text and texts[end].indent >= entry.column:
        line = texts[end]
        if line.row > texts[end - 1].row + 1 or HINT.match(line.text.lstrip(" (")):
            break
        if not description and runs_on(texts[end - 1], line, width):
            label += " " + line.text.strip()
        else:
            description = f"{description} {line.text.strip()}".lstrip()
        end += 1
    return entry._replace(label=label, description=description), end


def _is_open(menu: OpenMenu, texts: Sequence[Text]) -> bool:
    first, foot = menu.entries[0], menu.foot
    is_a_draft = first.line and TOP_RULE.match(texts[first.line - 1].text) and _INPUT_LINE.match(texts[first.line].text)
    if is_a_draft or any(_INPUT_LINE.match(line.text) for line in foot):
        return False
    is_framed, selected = texts[first.line].border is not None, sum(each.is_selected for each in menu.entries)
    words = [menu.entries[-1].label, *(line.text for line in foot if not is_rule(line))]
    hints = [index for index, text in enumerate(words) if HINT.search(text)]
    if hints and hints[0] <= _LINES_BEFORE_HINT and len(words) - 1 - hints[-1] <= _FOOT_LINES:
        if selected or not first.number:
            return selected <= 1
        return is_framed and hints[-1] == len(words) - 1 > 0  # Only a colour marks the chosen option.
    if selected != 1 or len(words) > 1 + is_framed:
        return False
    closes_the_screen = is_framed and bool(first.number) and bool(foot) and is_rule(foot[-1])
    return closes_the_screen or bool(first.line and ASKING_MARK.match(texts[first.line - 1].text))


def menu_on(texts: Sequence[Text], width: int) -> OpenMenu | None:
    numbered, pointed = _numbered(texts), _pointed(texts, width)
    is_lower = numbered and pointed and pointed[0].line > numbered[-1].line
    for entries in (pointed, numbered) if is_lower or not numbered else (numbered,):
        if len(entries) < 2:
            continue
        gaps = [gap.end() for each in entries if (gap := _TWO_COLUMNS.search(each.label))]
        has_columns = len(gaps) > len(set(gaps))
        whole = [_whole(each, texts, width, has_columns) for each in entries]
        menu = OpenMenu([entry for entry, _ in whole], [line for line in texts[whole[-1][1] :] if line.text])
        if _is_open(menu, texts):
            return menu
    return None
