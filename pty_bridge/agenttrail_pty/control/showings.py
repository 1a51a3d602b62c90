"""What the screen offers a device, and for how long that stays the very same offer.

A showing ends when its question, or what the agent is doing, changes, and when anyone types or a device writes.
"""

import os
from dataclasses import dataclass
from typing import NamedTuple

from agenttrail.control.messages import ActionKind, OfferedQuestion
from agenttrail_pty.control.gate_client import GateState
from agenttrail_pty.screen.playback import Playback
from agenttrail_pty.screen.questions.view import Question, Reading
from agenttrail_pty.spool import layout

# With these an offer fits in one message. A person who is shown less than all of a question is told so.
_LONGEST_QUESTION = 8000
_LONGEST_LABEL = 200
_MOST_OPTIONS = 30
_REPAINT_S = 0.25  # A repaint can hide everything for a frame or two.
_AFTER_INPUT_S = 1  # How long a program is given to show what a key did.
_MOST_REMEMBERED = 100

PASSWORD = "A password prompt can be answered only at its terminal."
TYPED = "Someone has typed at its terminal."
CHANGED = "The screen has changed, and no longer shows what this was for."
_USED = "A device has already acted on this."
_NO_KEYS = "This question can be answered only at its terminal."
_DRAFT = "Its input box already holds some text."
_NO_INTERRUPT = "No key is known that interrupts this program."


class Subject(NamedTuple):
    action: ActionKind | None = None
    question: OfferedQuestion | None = None
    why_not: str | None = None
    identity: object = None  # It tells apart two questions that have the same words.


@dataclass
class Showing:
    id: str
    subject: Subject
    inputs: int  # The gate's count when it began.
    # These are uptimes.
    began_at: float
    hidden_at: float | None = None


def offered(question: Question) -> OfferedQuestion:
    labels = [option.label for option in question.options]
    text, shown = question.text[:_LONGEST_QUESTION], [label[:_LONGEST_LABEL] for label in labels[:_MOST_OPTIONS]]
    is_cut = question.is_cut or text != question.text or shown != labels
    return OfferedQuestion(text, shown, question.is_masked, is_cut, question.is_password)


def subject_of(reading: Reading, playback: Playback, state: GateState) -> Subject:
    """A question counts only once it is known to be open. While it is hidden, a look-alike may be in its place."""
    tracked = playback.questions.save()
    if reading.question and tracked.open and not tracked.hidden_at:
        question, identity = offered(reading.question), (tracked.open.ts, playback.secrets_shown)
        if question.is_password or state.mode == layout.HIDDEN.decode():
            return Subject(
                None, OfferedQuestion(question.text, [], question.is_masked, question.is_cut, True), PASSWORD
            )
        return Subject("answer", question, None, identity) if question.options else Subject(None, question, _NO_KEYS)
    if state.mode == layout.HIDDEN.decode() or tracked.open:
        return Subject()
    if reading.activity == "empty_input":
        return Subject("reply")
    if reading.activity == "turn":
        return Subject("interrupt") if reading.interrupt else Subject(why_not=_NO_INTERRUPT)
    return Subject(why_not=_DRAFT if reading.activity == "typed_input" else None)


class Showings:
    def __init__(self) -> None:
        self.current = Showing("", Subject(), 0, 0)
        self._endings: dict[str, str] = {}  # Why each of the latest showings ended, by its id.
        self._written_to: tuple[Subject, int] | None = None  # With the gate's count after that write.

    @property
    def is_on_screen(self) -> bool:
        """It is False while a repaint may be hiding the current one."""
        return self.current.hidden_at is None

    def why_over(self, showing: str) -> str:
        return self._endings.get(showing, CHANGED)

    def note_write(self, subject: Subject, state: GateState, now: float) -> None:
        self._written_to = subject, state.inputs
        self.update(subject, state, now)

    def _while_input_settles(self, subject: Subject, state: GateState, now: float) -> Subject:
        """The screen may still show what a key has already dealt with. A second key would then meet what comes next."""
        if not subject.action or not (state.unread or now < state.input_at + _AFTER_INPUT_S):
            return subject
        written_to, inputs = self._written_to or (None, None)
        if not written_to or inputs != state.inputs:
            return Subject(None, subject.question, TYPED)
        is_same = (written_to.action, written_to.question) == (subject.action, subject.question)
        return Subject(None, subject.question, _USED) if is_same or state.unread else subject

    def update(self, subject: Subject, state: GateState, now: float) -> None:
        current, subject = self.current, self._while_input_settles(subject, state, now)
        if state.inputs != current.inputs:
            is_ours = self._written_to and self._written_to[1] == state.inputs
            self.begin(subject, state.inputs, now, _USED if is_ours else TYPED)
        elif subject == current.subject:
            current.hidden_at = None
        elif subject != Subject() or now >= (current.hidden_at or now) + _REPAINT_S:
            self.begin(subject, state.inputs, now, CHANGED)
        else:
            current.hidden_at = current.hidden_at or now

    def begin(self, subject: Subject, inputs: int, now: float, why: str) -> None:
        """End the current showing for this reason, and begin another."""
        if self.current.id:
            self._endings[self.current.id] = why
            if len(self._endings) > _MOST_REMEMBERED:
                del self._endings[next(iter(self._endings))]
        self.current = Showing(os.urandom(12).hex() if subject.action else "", subject, inputs, now)
