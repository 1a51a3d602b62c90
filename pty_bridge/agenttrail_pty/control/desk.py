"""Read what the screen offers, and have the gate write an action while the screen still shows what it was signed for.

The gate writes only if this has seen all the output that there is. So when output arrives, the screen is read again and
the write is tried again, until the action's time is up.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from agenttrail.control.messages import LIFE_S, Action, Offer, Outcome
from agenttrail.errors import AgenttrailError
from agenttrail_pty.control import replies
from agenttrail_pty.control.channel import LATE
from agenttrail_pty.control.gate_client import GateClient, GateSilent, GateState, RunEnded
from agenttrail_pty.control.live_screen import LiveScreen
from agenttrail_pty.control.records import record_of
from agenttrail_pty.control.showings import CHANGED, PASSWORD, TYPED, Showing, Showings, Subject, offered, subject_of
from agenttrail_pty.screen.questions.reading import read_screen
from agenttrail_pty.screen.questions.view import Reading
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.clock import uptime
from agenttrail_pty.spool.notes import ActionRecord

_ENTER = "\r"
_GATE_S = 1  # How long the relay may take to reply.
_RETRY_S = 0.003
_LONGEST_RETRY_S = 0.02
_SETTLE_S = 0.4  # An agent ignores keys for a moment after a question appears.
_BEFORE_ENTER_S = 0.3  # An agent takes an Enter as part of a paste until some time after it has drawn that.
_ECHO_S = 1  # How long a program is given to show the keys that come before an Enter.

_NOTHING = Reading(None, None, "")
_ENDED = "The program has ended."
_BEHIND = "It is printing too fast for its screen to be read."
_SILENT = "The run is suspended, or its terminal is not taking output."
_NOT_READ = f"The program did not read its input within {LIFE_S} s, so it was given nothing."
_STILL_THERE = "The reply and its Enter were written, but its input box still holds text."
_UNKNOWN = "The run stopped responding just then. Look at its terminal before you try again."
# The gate's objections. It is asked again after the first two.
_OBJECTIONS = {
    "busy": f"Its screen did not stand still within {LIFE_S} s, so nothing was written.",
    "unread": _NOT_READ,
    "typed": TYPED,
    "hidden": PASSWORD,
    "late": LATE,
    "lost": "Its screen is not known, because its output cannot be spooled. The disk may be full.",
    "blind": "Its terminal cannot be inspected on this system.",
}


class Identity(NamedTuple):
    session: str  # Its key.
    harness: str | None


class _Stopped(Exception):
    """No more of the action is written, for this reason."""


class _Unsure(Exception):
    """All of the action was written, but the program does not seem to have taken it."""


class _Attempt:
    """An action on its way."""

    def __init__(self, action: Action, showing: Showing, record: ActionRecord, deadline: float) -> None:
        self.action, self.showing, self.record, self.deadline = action, showing, record, deadline
        self.inputs = showing.inputs
        self.written: ActionRecord | None = None  # What the gate will record as things stand.
        self.written_at = 0.0
        self.is_writing = False


def _partial(record: ActionRecord, withheld: str = "its Enter") -> ActionRecord:
    return replace(record, detail=f"{record.detail}, but {withheld} was withheld", is_partial=True)


class ScreenDesk:
    def __init__(self, run: str, screen: LiveScreen, gate: GateClient, identify: Callable[[], Identity]) -> None:
        self._run, self._screen, self._gate, self._identify = run, screen, gate, identify
        self._showings = Showings()
        self._reading = _NOTHING
        self._state = GateState(0, "", 0, 0, "", False, False)
        self._is_current = False  # The reading is of all the output that was in the spool.
        self._looked_after = -1  # How many entries had been played at the last look.
        self._box_ours_at: int | None = None  # The gate's count after a device last wrote to an empty input box.

    def _look(self, even_if_quiet: bool = True) -> None:
        """The gate is asked after the screen is read, so any later change of the terminal makes a write fail."""
        screen, has_caught_up = self._screen, self._screen.catch_up()
        if even_if_quiet or self._state.unread or screen.entries_played != self._looked_after:
            self._reading = read_screen(screen.playback.view(), self._identify().harness) if has_caught_up else _NOTHING
            self._looked_after, self._state = -1, self._gate.ask("look", _GATE_S)
            self._looked_after = screen.entries_played if has_caught_up else -1
        self._is_current = has_caught_up and screen.playback.is_painted
        reading = self._reading
        if reading.clear and self._state.inputs == self._box_ours_at:  # Nobody typed this text, so it may be replaced.
            reading = reading._replace(activity="empty_input")
        subject = subject_of(reading, screen.playback, self._state)
        self._showings.update(subject if has_caught_up else Subject(why_not=_BEHIND), self._state, uptime())

    def _close(self, why: str) -> None:
        self._showings.begin(Subject(why_not=why), self._state.inputs, uptime(), why)

    def offer(self) -> Offer:
        try:
            self._look(even_if_quiet=False)
        except (GateSilent, RunEnded) as error:
            self._close(_ENDED if isinstance(error, RunEnded) else _SILENT)
        showing, pastes = self._showings.current, self._state.pastes
        action, question, why_not, _ = showing.subject
        session, most = self._identify().session, replies.most_bytes(pastes)
        return Offer(self._run, session, showing.id, action, why_not, question, pastes, most)

    def perform(self, action: Action, device: str, deadline: float) -> Outcome:
        attempt, why, doubt = None, None, None
        try:
            self._look()
            showing = self._showing_of(action)
            record = record_of(action, device, self._showings.current.subject.question, self._state.pastes)
            attempt = _Attempt(action, showing, record, deadline)
            {"answer": self._answer, "reply": self._reply, "interrupt": self._interrupt}[action.action](attempt)
        except _Unsure as error:
            doubt = str(error)
        except (_Stopped, AgenttrailError) as error:
            why = str(error)
        except (GateSilent, RunEnded) as error:
            if attempt and attempt.is_writing:
                return Outcome("unknown", _UNKNOWN)
            why = _ENDED if isinstance(error, RunEnded) else _SILENT
        if not (attempt and attempt.written):
            return Outcome("refused", why)
        with suppress(GateSilent, RunEnded):  # The gate then records it when it closes, or before its next action.
            self._gate.ask("record", _GATE_S)
        if doubt:
            return Outcome("unknown", f"{doubt} Look at its terminal.")
        if attempt.written.is_partial:
            return Outcome("partial", f"{why} The keys before the Enter were written, and the Enter was withheld.")
        return Outcome("written", None)

    def _showing_of(self, action: Action) -> Showing:
        showing = self._showings.current
        if not action.showing or action.showing != showing.id:
            raise _Stopped(self._showings.why_over(action.showing))
        if action.action != showing.subject.action:
            raise _Stopped(CHANGED)
        return showing

    def _pause(self, since: float) -> None:
        time.sleep(min(_LONGEST_RETRY_S, _RETRY_S + (uptime() - since) / 50))
        self._look()

    def _write(self, attempt: _Attempt, step: Callable[[], tuple[str, ActionRecord] | None]) -> None:
        """Write the keys that `step` gives for the screen as it is. It gives None to wait, and raises to stop."""
        began, objection = uptime(), "late"
        while uptime() < attempt.deadline:
            if self._state.inputs != attempt.inputs:
                raise _Stopped(self._showings.why_over(attempt.showing.id) if not attempt.written else TYPED)
            if (planned := step()) and not self._is_current:
                objection = "busy"
            elif planned:
                keys, record = planned
                attempt.is_writing = True
                state = self._gate.write(keys, self._screen.place, attempt.inputs, attempt.deadline, record, _GATE_S)
                attempt.is_writing, objection = False, state.result
                if objection == "written":
                    before, attempt.written = attempt.written, record
                    attempt.inputs, attempt.written_at, self._state = state.inputs, state.input_at, state
                    self._showings.note_write(attempt.showing.subject, state, uptime())
                    return self._see_it_read(attempt, before)
                if objection not in ("busy", "unread"):
                    break
            self._pause(began)
        raise _Stopped(_OBJECTIONS[objection])

    def _see_it_read(self, attempt: _Attempt, before: ActionRecord | None) -> None:
        """Keys that the program leaves unread would meet whatever it asks next, so they are taken back."""
        while self._state.unread:
            question = self._reading.question
            is_replaced = question and question.options and offered(question) != attempt.showing.subject.question
            if is_replaced or uptime() >= attempt.deadline:
                self._state = self._gate.ask("take_back", _GATE_S, record=before)
                if self._state.result == "taken":
                    attempt.written = before
                    raise _Stopped(CHANGED if is_replaced else _NOT_READ)
                if self._state.unread and uptime() >= attempt.deadline:
                    raise _Unsure("It was written, but the program has yet to read all of it.")
            self._pause(attempt.written_at)

    def _is_shown(self, attempt: _Attempt) -> bool:
        self._showing_of(attempt.action)
        return self._showings.is_on_screen

    def _interrupt(self, attempt: _Attempt) -> None:
        """An agent that is interrupted early may put the prompt back in its box."""
        was_empty = False

        def interrupt() -> tuple[str, ActionRecord] | None:
            nonlocal was_empty
            was_empty = not self._reading.draft
            return (self._reading.interrupt, attempt.record) if self._is_shown(attempt) else None

        self._write(attempt, interrupt)
        self._box_ours_at = attempt.inputs if was_empty else None

    def _check_no_turn(self) -> None:
        if self._reading.question or self._reading.activity == "turn":
            raise _Stopped("Its screen changed before the reply could be sent.")

    def _paste(self, attempt: _Attempt, text: str) -> None:
        def clear() -> tuple[str, ActionRecord] | None:
            is_due = self._is_shown(attempt) and self._reading.clear
            return (self._reading.clear, _partial(attempt.record, "its text")) if is_due else None

        def paste() -> tuple[str, ActionRecord] | None:
            if attempt.written:
                self._check_no_turn()
            is_due = (attempt.written or self._is_shown(attempt)) and self._reading.activity == "empty_input"
            keys = replies.keys_for(replies.checked_reply(text, self._state.pastes), self._state.pastes)
            return (keys, _partial(attempt.record)) if is_due else None

        if self._reading.clear:
            self._write(attempt, clear)
        self._write(attempt, paste)

    def _submit(self, attempt: _Attempt, text: str) -> bool:
        """Press Enter once the box shows the reply. Return False if the agent took it for a line break."""
        draft, drawn_at = "", math.inf

        def enter() -> tuple[str, ActionRecord] | None:
            nonlocal draft, drawn_at
            self._check_no_turn()
            activity, line = self._reading.activity, self._screen.playback.view().cursor_line
            # A reply can look like the hint in an empty box.
            if activity != "typed_input" and not (activity and line.split()[1:] == text.split()):
                return None
            draft, drawn_at = self._reading.draft, min(drawn_at, uptime())
            return (_ENTER, attempt.record) if uptime() >= drawn_at + _BEFORE_ENTER_S else None

        self._write(attempt, enter)
        while (self._reading.draft or not self._is_current) and self._state.inputs == attempt.inputs:
            if self._reading.draft == f"{draft}\n":
                return False
            if uptime() >= attempt.deadline:
                raise _Unsure(_STILL_THERE)
            self._pause(attempt.written_at)
        return True

    def _reply(self, attempt: _Attempt) -> None:
        text, is_sent = attempt.action.text or "", False
        try:
            self._paste(attempt, text)
            while not is_sent:
                is_sent = self._submit(attempt, text)
        except _Stopped as error:
            if attempt.written == attempt.record:
                raise _Unsure(_STILL_THERE) from error
            raise
        finally:
            if attempt.written:  # If the reply is left in the box, the next may take its place.
                self._box_ours_at = attempt.inputs

    def _answer(self, attempt: _Attempt) -> None:
        """A line is written whole. Where a program takes single keys, the screen is read again before an Enter."""
        index, held_back, line = attempt.action.option or 0, "", ""

        def choose() -> tuple[str, ActionRecord] | None:
            nonlocal held_back, line
            question = self._reading.question
            if not (self._is_shown(attempt) and question) or uptime() < attempt.showing.began_at + _SETTLE_S:
                return None
            keys, line = question.options[index].keys, self._screen.playback.view().cursor_line
            is_split = keys.endswith(_ENTER) and keys != _ENTER and self._state.mode == layout.KEYS.decode()
            held_back = keys.removesuffix(_ENTER) if is_split else ""
            return held_back or keys, _partial(attempt.record) if "\x1b" in held_back else attempt.record

        def confirm_pointer() -> tuple[str, ActionRecord] | None:
            if not (question := self._reading.question):
                return None
            if offered(question) != attempt.showing.subject.question:
                raise _Stopped(CHANGED)
            return (_ENTER, attempt.record) if question.options[index].keys == _ENTER else None

        def confirm_echo() -> tuple[str, ActionRecord] | None:
            """A program that acts on the letter alone needs no Enter, which would answer its next question."""
            now_shown = self._screen.playback.view().cursor_line
            if self._state.mode == layout.KEYS.decode():
                if now_shown.startswith(line) and now_shown.removeprefix(line).strip() == held_back:
                    return (_ENTER, attempt.record) if uptime() >= attempt.written_at + _BEFORE_ENTER_S else None
                if now_shown == line and uptime() < attempt.written_at + _ECHO_S:
                    return None
            raise _Stopped

        self._write(attempt, choose)
        if held_back:
            self._write(attempt, confirm_pointer if "\x1b" in held_back else confirm_echo)
