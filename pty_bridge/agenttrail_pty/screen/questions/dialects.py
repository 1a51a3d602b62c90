"""What the harnesses declare about their screens. A screen does not tell who drew it, so all of it applies."""

import re
from collections.abc import Iterable

from agenttrail_shippers.descriptor import Buttons, Menu
from agenttrail_shippers.harnesses import all_harnesses

_PROMPTS = [prompt for harness in all_harnesses() for prompt in harness.prompts]
_MENUS = [prompt for prompt in _PROMPTS if isinstance(prompt, Menu)]
_COMMON_POINTERS = "\u276f\u203a>▶▸»→➤●"


def _any_of(patterns: Iterable[str]) -> str:
    return "|".join(f"(?:{pattern})" for pattern in dict.fromkeys(patterns) if pattern)


POINTER = f"[{re.escape(_COMMON_POINTERS + ''.join(menu.pointers for menu in _MENUS))}]"
CONSENT = re.compile(_any_of(menu.consent for menu in _MENUS))
CANCEL_HINT = _any_of(menu.cancel_hint for menu in _MENUS)
HEADING = re.compile(_any_of(menu.heading for menu in _MENUS))
FREE_TEXT = re.compile(_any_of(menu.free_text for menu in _MENUS))
CUT_MARK = re.compile(_any_of(menu.cut_mark for menu in _MENUS))
SUBJECTS = [re.compile(prompt.subject, re.MULTILINE | re.DOTALL) for prompt in _PROMPTS if prompt.subject]
BUTTONS = [(re.compile(prompt.line), prompt) for prompt in _PROMPTS if isinstance(prompt, Buttons)]
ANY_BUTTONS = re.compile(re.sub(r"\(\?P<\w+>", "(?:", _any_of(buttons.line for _, buttons in BUTTONS)))
CONTROLS = {harness.name: harness.controls for harness in all_harnesses() if harness.controls}
RETRY_MARK = re.compile(_any_of(each.mark for controls in CONTROLS.values() for each in controls.retry_banners))
SIDEBAR = re.compile(_any_of(controls.sidebar for controls in CONTROLS.values()))
