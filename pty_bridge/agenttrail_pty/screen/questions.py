"""Detect on a screen when a program asks for permission, and when the question leaves.

It knows the prompts that the harnesses declare, and any program's `[y/N]`. A question counts only at the foot of the
screen, so one that has scrolled up, or is quoted above an agent's input box, does not.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agenttrail_pty.screen.lines import ScreenLine
from agenttrail_shippers.descriptor import Buttons, Menu
from agenttrail_shippers.harnesses import all_harnesses

_GONE_AFTER_S = 0.2  # A repaint can hide a question for a frame.
_MENU_LINES = 24
_FOOT_LINES = 4
_LONGEST_LINE = 1000
_BORDER = " │┃║"

# The screen does not tell which harness drew it, so what any of them declares counts.
_PROMPTS = [prompt for harness in all_harnesses() for prompt in harness.prompts]
_MENUS = [prompt for prompt in _PROMPTS if isinstance(prompt, Menu)]
_POINTER = f"[{re.escape(''.join(menu.pointers for menu in _MENUS))}]"
_OPTION = re.compile(rf"(?P<pointer>{_POINTER} )?(?P<number>\d)\. (?P<label>.+)")
_CONSENT = re.compile("|".join(menu.consent for menu in _MENUS))
_CANCEL_HINT = re.compile("|".join(menu.cancel_hint for menu in _MENUS), re.IGNORECASE)
_COMMAND_PREFIXES = [menu.command_prefix for menu in _MENUS if menu.command_prefix]
_INPUT_BOX = re.compile(rf"{_POINTER}(?: |$)")
_BUTTONS = [(re.compile(prompt.line), prompt.lines_below) for prompt in _PROMPTS if isinstance(prompt, Buttons)]
_YES_OR_NO = re.compile(r"[\[(]y(?:es)?/no?(?:/[^\s\])]{1,20})?[\])][ ?:>]{0,3}(?:y|n|yes|no)?$", re.IGNORECASE)


class QuestionChange(NamedTuple):
    """A question appeared on the screen, or left it."""

    ts: float
    subject: str | None  # What is to be approved: empty if the screen does not say, or None if the question left.


class SavedQuestion(NamedTuple):
    open: QuestionChange | None = None
    hidden_at: float | None = None  # Since when the open question has not been showing.


class _Option(NamedTuple):
    line: int
    selected: bool
    number: str
    label: str


def _last_menu(texts: Sequence[str]) -> list[_Option]:
    """Return the numbered options from the last one with the number 1."""
    options: list[_Option] = []
    for line, text in enumerate(texts):
        if found := _OPTION.fullmatch(text):
            option = _Option(line, bool(found["pointer"]), found["number"], found["label"])
            if option.number == "1":
                options = [option]
            elif options:
                options.append(option)
    return options


def _menu_question(texts: Sequence[str]) -> str | None:
    options = _last_menu(texts)
    if len(options) < 2 or not _CONSENT.match(options[0].label) or not any(each.selected for each in options):
        return None
    first, last = options[0].line, options[-1].line
    foot = texts[last + 1 :]
    if len(foot) > _FOOT_LINES or any(map(_INPUT_BOX.match, foot)) or not _CANCEL_HINT.search(" ".join(texts[last:])):
        return None
    above = texts[first - 1] if first else ""
    return next((above.removeprefix(prefix) for prefix in _COMMAND_PREFIXES if above.startswith(prefix)), "")


def question_on(lines: Sequence[ScreenLine]) -> str | None:
    """Return what the screen asks to be approved, which may be empty, or None if it asks nothing."""
    texts = [line.text[:_LONGEST_LINE].strip(_BORDER) for line in lines[-_MENU_LINES:]]
    if texts and lines[-1].at_cursor and _YES_OR_NO.search(texts[-1]):
        return ""
    if any(line.match(text) for line, lines_below in _BUTTONS for text in texts[-1 - lines_below :]):
        return ""
    return _menu_question(texts) if any("1. " in text for text in texts) else None


class QuestionTracker:
    def __init__(self, saved: SavedQuestion | None = None) -> None:
        self.open, self._hidden_at = saved or SavedQuestion()
        self._changes: list[QuestionChange] = []

    def save(self) -> SavedQuestion:
        return SavedQuestion(self.open, self._hidden_at)

    def take(self) -> list[QuestionChange]:
        changes, self._changes = self._changes, []
        return changes

    def update(self, ts: float, lines: Sequence[ScreenLine]) -> None:
        """Take the lines of a frame."""
        subject = question_on(lines)
        if subject is None:
            self._hidden_at = (self._hidden_at or ts) if self.open else None
            return
        if not self.open or subject not in ("", self.open.subject):
            self.open = QuestionChange(ts, subject)
            self._changes.append(self.open)
        self._hidden_at = None

    def settle(self, now: float) -> None:
        """Close the open question if it has been hidden for long enough."""
        if self._hidden_at and now >= self._hidden_at + _GONE_AFTER_S:
            self._changes.append(QuestionChange(self._hidden_at, None))
            self.open = self._hidden_at = None
