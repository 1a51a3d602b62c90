"""See on a screen that a program is asking for permission, and see the question go.

It knows the prompts that the harnesses declare, and any program's `[y/N]`. A question counts only at the foot of the
screen, so one that has scrolled up, or is quoted above an agent's input box, does not.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from agenttrail_pty.screen.lines import Shown
from agenttrail_shippers.descriptor import Buttons, Menu
from agenttrail_shippers.harnesses import all_harnesses

_GONE_AFTER_S = 0.2  # A repaint can hide it for a frame.
_MENU_LINES = 24
_FOOT_LINES = 4
_LONGEST_LINE = 1000
_BORDER = " │┃║"

# The screen does not tell which harness drew it, so what any of them declares counts.
_PROMPTS = [prompt for harness in all_harnesses() for prompt in harness.prompts]
_MENUS = [prompt for prompt in _PROMPTS if isinstance(prompt, Menu)]
_POINTER = f"[{re.escape(''.join(menu.pointers for menu in _MENUS))}]"
_OPTION = re.compile(rf"({_POINTER} )?(\d)\. (.+)")
_CONSENT = re.compile("|".join(menu.consent for menu in _MENUS))
_CANCEL_HINT = re.compile("|".join(menu.cancel_hint for menu in _MENUS), re.IGNORECASE)
_COMMAND_PREFIXES = [menu.command_prefix for menu in _MENUS if menu.command_prefix]
_INPUT_BOX = re.compile(rf"{_POINTER}(?: |$)")
_BUTTONS = re.compile("|".join(prompt.line for prompt in _PROMPTS if isinstance(prompt, Buttons)))
_YES_OR_NO = re.compile(r"[\[(]y(?:es)?/no?(?:/[^\s\])]{1,20})?[\])][ ?:>]{0,3}(?:y|n|yes|no)?$", re.IGNORECASE)


class Sighting(NamedTuple):
    ts: float
    about: str | None  # None once the question has gone, and empty if the screen does not say.


def _menu(texts: Sequence[str]) -> str | None:
    options = [(at, found) for at, text in enumerate(texts) if (found := _OPTION.fullmatch(text))]
    first = next((at for at, found in reversed(options) if found[2] == "1"), None)
    options = [(at, found) for at, found in options if first is not None and at >= first]
    if len(options) < 2 or not _CONSENT.match(options[0][1][3]) or not any(found[1] for _, found in options):
        return None
    last = options[-1][0]
    foot = texts[last + 1 :]
    if len(foot) > _FOOT_LINES or any(map(_INPUT_BOX.match, foot)) or not _CANCEL_HINT.search(" ".join(texts[last:])):
        return None
    above = texts[options[0][0] - 1] if options[0][0] else ""
    return next((above.removeprefix(prefix) for prefix in _COMMAND_PREFIXES if above.startswith(prefix)), "")


def question_on(lines: Sequence[Shown]) -> str | None:
    """Return what the screen asks to be approved, which may be empty, or None if it asks nothing."""
    texts = [line.text[:_LONGEST_LINE].strip(_BORDER) for line in lines[-_MENU_LINES:]]
    if texts and lines[-1].at_cursor and _YES_OR_NO.search(texts[-1]):
        return ""
    if any(map(_BUTTONS.match, texts[-_FOOT_LINES:])):
        return ""
    return _menu(texts) if any("1. " in text for text in texts) else None


class Questions:
    def __init__(self, saved: Sequence[Any] = ()) -> None:
        asked, hidden_at = saved or (None, None)
        self._hidden_at: float | None = hidden_at
        self.asked = Sighting(*asked) if asked else None  # The question that is open.
        self._sightings: list[Sighting] = []

    def save(self) -> list[Any]:
        return [self.asked, self._hidden_at]

    def take(self) -> list[Sighting]:
        sightings, self._sightings = self._sightings, []
        return sightings

    def look(self, ts: float, lines: Sequence[Shown]) -> None:
        about = question_on(lines)
        if about is None:
            self._hidden_at = (self._hidden_at or ts) if self.asked else None
            return
        if not self.asked or about not in ("", self.asked.about):
            self.asked = Sighting(ts, about)
            self._sightings.append(self.asked)
        self._hidden_at = None

    def settle(self, now: float) -> None:
        if self._hidden_at and now >= self._hidden_at + _GONE_AFTER_S:
            self._sightings.append(Sighting(self._hidden_at, None))
            self.asked = self._hidden_at = None
