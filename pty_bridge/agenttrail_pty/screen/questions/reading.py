"""Read what a screen offers to a person: a question to answer, a box to type in, or a turn to interrupt."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from agenttrail_pty.screen.questions.dialects import CONTROLS
from agenttrail_pty.screen.questions.dialogs import dialog_on
from agenttrail_pty.screen.questions.input_box import activity_in, draft_in, input_box_on
from agenttrail_pty.screen.questions.prompts import prompt_on, question_of
from agenttrail_pty.screen.questions.view import Reading, View
from agenttrail_shippers.harnesses import all_harnesses

_VERSION_OR_SUFFIX = re.compile(r"(?<=.)@.*|\.(?:[cm]?js|exe|py|sh)$")


def harness_of(command: Sequence[str]) -> str | None:
    """Return the first harness that a word of the command names, as in `acme` or `npx @maker/acme@latest`."""
    names = {word: each.name for each in all_harnesses() if each.command for word in (each.command, each.name)}
    programs = (_VERSION_OR_SUFFIX.sub("", PurePath(word).name) for word in command)
    return next((names[program] for program in programs if program in names), None)


def read_screen(view: View, harness: str | None) -> Reading:
    """A question on one line has its options in any program. All else needs the controls of a harness."""
    controls = CONTROLS.get(harness or "")
    if dialog := dialog_on(view, controls):
        return Reading(dialog.question, None, "")
    if (prompt := prompt_on(view)) and prompt.is_asked(view.input_state):
        return Reading(question_of(prompt, view), None, "")
    if not (controls and (box := input_box_on(view, controls))):
        return Reading(None, None, "")
    activity = activity_in(box, view)
    interrupt = controls.interrupt if activity == "turn" else ""
    return Reading(None, activity, interrupt, draft_in(box, view), controls.clear if activity == "typed_input" else "")
