"""Follow a question from frame to frame: when it appears, when it is answered, and when another takes its place.

Words do not identify a question, since the same can be asked twice. A prompt is also known by its row, and any question
is new if it is drawn again, unchanged, after a key. One that stays on the screen has been answered once a person has
typed and the program has stopped listening.
"""

import re
from copy import copy
from typing import NamedTuple

import msgspec

from agenttrail.redaction import MASK
from agenttrail_pty.screen.countdowns import without_durations
from agenttrail_pty.screen.questions.dialogs import dialog_on
from agenttrail_pty.screen.questions.input_box import activity_in, input_box_on
from agenttrail_pty.screen.questions.prompts import Prompt, prompt_on, question_of
from agenttrail_pty.screen.questions.view import View
from agenttrail_pty.spool import layout

_GONE_AFTER_S = 0.2  # A repaint can hide a question for a frame.
_DRAWN_AFTER_S = 0.09  # A frame can show half of a dialog.
_ASKED_AGAIN_AFTER_S = 0.3  # A program may draw an answered dialog once more as it closes it.
_FILLED_IN_S = 1
_WITHOUT_EVIDENCE_S = 0.5  # A prompt waits this long for the relay's look at the terminal. In a pipe there is none.
_STOPPED_LISTENING_S = 0.5  # A program that is only slow to handle a key listens again by then.
_ECHO_S = 1
_REDRAWN_AFTER_RESIZE_S = 1
_BOX_LOOKED_FOR_EVERY_S = 0.5
_MOST_ROWS_MOVED = 2  # A dialog that moves further after a key has been printed again.
_BETWEEN_CHANGES_S = 0.001
_WORD = re.compile(r"\w+")


class QuestionChange(NamedTuple):
    """A question appeared on the screen, or left it."""

    ts: float
    subject: str | None  # What is to be approved: empty if the screen does not say, or None if the question left.
    asks: str = ""


class Sighting(msgspec.Struct):
    """A question on the screen, and what has happened since it appeared."""

    seen_at: float
    subject: str
    asks: str
    identity: str
    row: int
    prompt: Prompt | None  # None for a dialog.
    pose: int  # It changes when the pointer moves or an answer is typed.
    first_pose: int
    is_cut: bool = False
    listening: bytes = b""  # The input state in which the program waited for the answer.
    has_keys: bool = False
    has_unused_key: bool = False  # A key has come that did not change the pose.
    redrawn_at: float | None = None  # When its words were printed again after such a key.
    stopped_at: float | None = None  # Since when the program has not been listening.

    def reads_like(self, other: "Sighting") -> bool:
        return not self.prompt and (self.asks, self.subject) == (other.asks, other.subject)


class SavedQuestion(NamedTuple):
    open: QuestionChange | None = None
    hidden_at: float | None = None  # Since when the open question has not been showing.
    # 0.1.0 wrote none of the fields below.
    shown: Sighting | None = None  # The open question, or one that is answered and still on the screen.
    coming: Sighting | None = None  # It has yet to stand still, or to be confirmed by the input state.
    typed_at: float = 0
    typed_row: int | None = None  # The row on which a person last typed while nothing was asked.
    resized_at: float = 0
    box_looked_for_at: float = 0
    is_agent: bool = False  # An agent's input box has been used, so its menus at start-up are over.
    changed_at: float = 0
    typed_text: str = ""  # That row, as the screen showed it.


def _has_stopped_listening(before: bytes, now: bytes) -> bool:
    if not before:
        return now[1:] == layout.BUSY
    return now[:1] != before[:1] or (now != before and (before[1:] == layout.BLOCKED or now[1:] == layout.BUSY))


class QuestionTracker:
    def __init__(self, saved: SavedQuestion | None = None) -> None:
        saved = saved or SavedQuestion()
        self.open, self._hidden_at = saved.open, saved.hidden_at
        self._shown, self._coming = copy(saved.shown), copy(saved.coming)
        self._typed_at, self._typed_row, self._resized_at = saved.typed_at, saved.typed_row, saved.resized_at
        self._box_looked_for_at, self._is_agent = saved.box_looked_for_at, saved.is_agent
        self._changed_at, self._typed_text = saved.changed_at, saved.typed_text
        self._changes: list[QuestionChange] = []

    def save(self) -> SavedQuestion:
        return SavedQuestion(
            self.open,
            self._hidden_at,
            copy(self._shown),
            copy(self._coming),
            self._typed_at,
            self._typed_row,
            self._resized_at,
            self._box_looked_for_at,
            self._is_agent,
            self._changed_at,
            self._typed_text,
        )

    def take(self) -> list[QuestionChange]:
        changes, self._changes = self._changes, []
        return changes

    def typed(self, ts: float, view: View) -> None:
        self._typed_at, self._is_agent = ts, self._is_agent or bool(input_box_on(view))
        for each in filter(None, (self._shown, self._coming)):
            each.has_keys = each.has_unused_key = True
        if not self._shown:
            self._typed_text = view.cursor_line
            self._typed_row = next((line.row for line in view.lines if line.at_cursor), view.cursor_row)

    def printed(self, ts: float, output: str) -> None:
        """Take output before it is drawn. A prompt for a password may be printed again for each key."""
        shown = self._shown
        if shown and shown.has_unused_key and not (shown.prompt and shown.prompt.is_password):
            word = max(_WORD.findall(shown.asks), key=len, default=None)
            shown.redrawn_at = shown.redrawn_at or (ts if word and word in output else None)

    def resized(self, ts: float) -> None:
        self._resized_at = ts
        if self._shown:
            self._shown.has_unused_key, self._shown.redrawn_at = False, None

    def _sight(self, ts: float, view: View) -> Sighting | None:
        if (dialog := dialog_on(view)) and (dialog.is_surely_asked or not self._is_agent):
            identity, pose = "".join(without_durations(dialog.identity).split()), view.appearance(dialog.row)
            asks, is_cut = dialog.question.summary, dialog.question.is_cut
            return Sighting(ts, dialog.subject, asks, identity, dialog.row, None, pose, pose, is_cut)
        if prompt := prompt_on(view):
            return Sighting(ts, "", "", prompt.before_answer or prompt.words, prompt.row, prompt, 0, 0)
        return None

    def _follow_prompt(self, known: Sighting, prompt: Prompt, found: Sighting | None, view: View) -> bool:
        """Say whether the cursor is still where the answer goes, with nothing after the prompt but what was typed."""
        line = next((line for line in view.lines if line.at_cursor), None)
        text, row = (line.text, line.row) if line else ("", view.cursor_row)
        if row != known.row or not text.startswith(prompt.before_answer):
            return False
        if not any(prompt.words in each.text for each in view.lines[-2:]):
            return False
        rest = text.removeprefix(prompt.before_answer)
        if rest and found and found.prompt and known.listening[:1] == layout.HIDDEN:
            # Not even Enter is echoed, so the next prompt shares the line. It may have been masked as a password.
            found.prompt = found.prompt._replace(words=prompt.words if MASK in rest else rest.strip())
            return False
        if rest and found and found.prompt and found.prompt.likeness == "sure":
            return False
        if rest and not known.has_keys:
            return False
        if (pose := len(rest) + view.cursor.column) != known.pose:
            known.pose, known.has_unused_key, known.redrawn_at = pose, False, None
        return True

    def _follow(self, known: Sighting, found: Sighting | None, ts: float, view: View) -> bool:
        """Say whether a known question is still the one on the screen."""
        was_resized = ts < self._resized_at + _REDRAWN_AFTER_RESIZE_S
        if found and was_resized and (found.identity == known.identity or found.reads_like(known)):
            known.identity, known.row, known.pose = found.identity, found.row, found.pose
            return True
        if known.prompt:
            return self._follow_prompt(known, known.prompt, found, view)
        # A dialog may be filled in after it has appeared, and one that does not fit is laid out several times.
        may_change = not known.has_keys and found and (ts < known.seen_at + _FILLED_IN_S or found.is_cut & known.is_cut)
        if may_change and found and found.reads_like(known):
            known.identity = found.identity
        if not found or found.identity != known.identity:
            return False
        if found.pose != known.pose:
            is_reset = found.pose == known.first_pose and (self._hidden_at or found.row > known.row + _MOST_ROWS_MOVED)
            if not is_reset:
                known.has_unused_key, known.redrawn_at = False, None
        known.pose, known.row = found.pose, found.row
        return True

    def _is_typed_text(self, ts: float, view: View) -> bool:
        """A line that a person has typed, as at an interpreter's prompt, asks nothing of that person."""
        line = view.lines[-1]
        if line.row == self._typed_row and line.at_cursor and ts < self._typed_at + _ECHO_S:
            self._typed_text = line.text
        return (line.row, line.text) == (self._typed_row, self._typed_text)

    def _take_up(self, found: Sighting | None, ts: float, view: View) -> Sighting | None:
        if not (found and found.prompt):
            return found
        found.pose, before = view.cursor.column, self._shown
        is_on_its_row = before and before.prompt and before.prompt.before_answer and view.lines[-1].row == before.row
        if is_on_its_row and not found.prompt.before_answer:  # A bare Enter has left the last prompt above the cursor.
            found.prompt = found.prompt._replace(likeness="possible")
        return None if self._is_typed_text(ts, view) else found

    def update(self, ts: float, view: View) -> None:
        """Take a frame."""
        if view.lines and not self._is_agent and ts >= self._box_looked_for_at + _BOX_LOOKED_FOR_EVERY_S:
            box, self._box_looked_for_at = input_box_on(view), ts
            self._is_agent = bool(box and activity_in(box, view) in ("turn", "typed_input"))
        found = self._sight(ts, view)
        if found and self.open and not self._shown:  # 0.1.0 opened it, and saved nothing by which to know it.
            self._shown = found
        if self._shown and self._follow(self._shown, found, ts, view):
            self._hidden_at = self._coming = None
            return
        self._hidden_at = (self._hidden_at or ts) if self._shown or self.open else None
        if not (self._coming and self._follow(self._coming, found, ts, view)):
            self._coming = self._take_up(found, ts, view)

    def _announce(self, ts: float, subject: str | None, asks: str = "") -> QuestionChange:
        """Each change has a time of its own, which orders it and gives its event an id."""
        self._changed_at = max(ts, round(self._changed_at + _BETWEEN_CHANGES_S, 6))
        self._changes.append(QuestionChange(self._changed_at, subject, asks))
        return self._changes[-1]

    def _close(self, ts: float) -> None:
        if self.open:
            self._announce(ts, None)
            self.open = None

    def _open(self, sighting: Sighting, ts: float) -> None:
        self._close(self._hidden_at or ts)
        self.open = self._announce(ts, sighting.subject, sighting.asks)
        sighting.redrawn_at = sighting.stopped_at = None
        self._shown, self._coming, self._hidden_at = sighting, None, None

    def _is_due(self, coming: Sighting, now: float, state: bytes) -> bool:
        if not coming.prompt:
            is_again = self._shown and coming.reads_like(self._shown)
            return now >= coming.seen_at + (_ASKED_AGAIN_AFTER_S if is_again else _DRAWN_AFTER_S)
        if coming.has_keys and state[1:] == layout.BUSY:  # It was answered at once.
            return False
        return bool(state or now >= coming.seen_at + _WITHOUT_EVIDENCE_S) and coming.prompt.is_asked(state)

    def _watch_input(self, shown: Sighting, now: float, state: bytes) -> None:
        if not self.open:
            if state == shown.listening or state[1:] == layout.BLOCKED:  # It did not take the key as an answer.
                shown.has_keys, shown.listening = False, state
                self._open(shown, now)
        elif shown.has_keys and _has_stopped_listening(shown.listening, state):
            shown.stopped_at = shown.stopped_at or now
            if state[:1] != shown.listening[:1] or now >= shown.stopped_at + _STOPPED_LISTENING_S:
                self._close(self._typed_at)
        else:
            shown.stopped_at, shown.listening = None, state
            if shown.prompt and state[:1] == layout.HIDDEN:
                shown.prompt = shown.prompt._replace(is_password=True)

    def settle(self, now: float, view: View, state: bytes) -> None:
        """Let time pass, with the program in this input state. It is empty if that is not known."""
        if self._coming and self._is_due(self._coming, now, state):
            if self._coming.prompt:
                self._coming.asks = question_of(self._coming.prompt, view).summary
            self._open(self._coming, self._coming.seen_at)
        if self._hidden_at and now >= self._hidden_at + _GONE_AFTER_S:
            self._close(self._hidden_at)
            self._shown = self._hidden_at = None
        if (shown := self._shown) and not self._hidden_at:
            if shown.redrawn_at and now >= shown.redrawn_at + _ASKED_AGAIN_AFTER_S:
                shown.has_keys, shown.has_unused_key, shown.listening = False, False, b""
                self._open(shown, shown.redrawn_at)
            if state:
                self._watch_input(shown, now, state)
