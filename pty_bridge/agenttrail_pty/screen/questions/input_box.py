"""Find an agent's input box, and read from what is around it whether a turn is under way or is being retried."""

import re
from typing import NamedTuple

from agenttrail_pty.screen.questions.dialects import CONTROLS
from agenttrail_pty.screen.questions.panels import without_sidebar
from agenttrail_pty.screen.questions.view import BORDERS, Activity, View
from agenttrail_pty.spool import layout
from agenttrail_shippers.descriptor import Controls

_FOOT_ROWS = 60
_STATUS_LINES = 14  # How far above the box an agent says what it is doing. A list of tasks may lie between the two.


class InputBox(NamedTuple):
    controls: Controls
    draft: str
    rows: range  # Those of the draft.
    surroundings: str  # The lines just above the box, and those below it.

    @property
    def is_in_turn(self) -> bool:
        return bool(re.search(self.controls.turn, self.surroundings, re.MULTILINE))


def input_box_on(view: View, controls: Controls | None = None) -> InputBox | None:
    """Return the box of this harness, or of any if none is given."""
    by_row = {line.row: line.text for line in without_sidebar(view)[-_FOOT_ROWS:]}
    if not by_row:
        return None
    first = max(min(by_row), max(by_row) - _FOOT_ROWS)
    text = "\n".join(by_row.get(row, "") for row in range(first, max(by_row) + 1))
    for each in [controls] if controls else CONTROLS.values():
        if found := re.search(each.input_box, text, re.MULTILINE):
            start, end = found.span("draft")
            row = first + text.count("\n", 0, start)
            above = [*filter(None, text[:start].split("\n")[:-1])][-_STATUS_LINES:]
            rows = range(row, row + found["draft"].count("\n") + 1)
            return InputBox(each, found["draft"], rows, "\n".join(above) + "\n" + text[end:])
    return None


def _is_empty(box: InputBox, view: View) -> bool:
    """A hint in an empty box is one that the harness declares, or is faint but for the letter under the caret."""
    words = box.draft.strip(f" \xa0\n{BORDERS}")
    if not words or re.fullmatch(box.controls.placeholder, words):
        return True
    line = next((line for line in view.lines if line.row in box.rows and words in line.text), None)
    looks = view.looks(line.row)[line.text.rindex(words) :][: len(words)] if line else []
    drawn = [look for look, character in zip(looks, words, strict=False) if character != " "]
    return len(drawn) > 1 and all(look.is_faint for look in drawn[drawn[0].is_inverse :])


def draft_in(box: InputBox, view: View) -> str:
    return "" if _is_empty(box, view) else box.draft


def activity_in(box: InputBox, view: View) -> Activity | None:
    """Return None if keys would not go to the box, as when a panel covers it or its program has ended."""
    has_caret = view.cursor_row in box.rows or any(look.is_inverse for row in box.rows for look in view.looks(row))
    if not has_caret or view.mode in (layout.LINES, layout.HIDDEN):
        return None
    if box.is_in_turn:
        return "turn"
    return "empty_input" if _is_empty(box, view) else "typed_input"
