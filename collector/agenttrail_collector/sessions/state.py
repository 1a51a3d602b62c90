"""A session's state: a pure function of its events, taken in time order, of the machine's sleeps and of the time.

`StateMachine.take` folds in one event, and `phases` adds what the silence after it brings. A state that rests on
silence alone is a guess, and its reason says so. docs/viewer.md has the rules in words.
"""

import signal
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from agenttrail.events import TimelineEvent
from agenttrail.pairing import CALL, QUESTION, TURN, TURN_WORK
from agenttrail_collector.sessions import loops
from agenttrail_collector.sessions.blocked.retries import RETRYING, Retries
from agenttrail_collector.sessions.blocked.waits import NO_CALL, Waits, description, put_bounded
from agenttrail_collector.sessions.sleeps import NO_SLEEPS, Sleeps

State = Literal["waiting", "looping", "stalled", "failed", "lost", "working", "idle", "ended"]
NEEDS_A_PERSON: tuple[State, ...] = ("waiting", "looping", "stalled", "failed", "lost")

REPLY_SETTLES_S = 60
MODEL_STALLS_S = 10 * 60
CALL_STALLS_S = 15 * 60
SILENCE_ENDS_S = 30 * 60
_CHILD_SLACK_S = 2  # A process's start is known only roughly, and a call may be logged just after it.
_PROGRESS = ("message", "thought", CALL.opens, CALL.closes, QUESTION.opens)  # Each ends a run of retries.
_OVER = ("failed", "lost", "ended")
_GUESS = " (a guess from the log)"
_INTERRUPTED = (128 + signal.SIGINT, 128 + signal.SIGPIPE)


class Phase(NamedTuple):
    state: State
    reason: str
    since: float
    idled_out: bool = False  # The session is taken to have ended because it stayed silent after its last turn.


class Context(NamedTuple):
    """What a session's own events do not hold."""

    relatives_at: float = 0  # The latest activity in its family.
    terminal_until: float = 0  # Until when a recorded terminal showed it to be alive.
    sleeps: Sleeps = NO_SLEEPS


class OpenCall(msgspec.Struct, array_like=True):
    """A call that has no result yet. It is stored as a list, so the order of these fields is fixed."""

    description: str
    started_at: float
    is_running: bool  # False once the model has spoken again, and so no longer waits for it.


class StateMachine(Waits, omit_defaults=True):
    """All that the events so far leave to decide the state. The stored names and the defaults are fixed."""

    last_event_at: float = msgspec.field(default=0, name="at")
    active_at: float = 0  # The time of the last event that was not merely an observation.
    observed_until: float = msgspec.field(default=0, name="seen_at")  # Until when an observation is known to hold.
    turn_state: State = msgspec.field(default="idle", name="turn")  # The state apart from questions, loops and silence.
    turn_reason: str = msgspec.field(default="No turn has been seen", name="why")
    turn_cause: str = msgspec.field(default="", name="cause")  # The kind of the event that set `turn_state`.
    state: State = "idle"
    since: float = 0
    turn_id: str = ""
    may_stall: bool = False  # A turn has been seen. A program with no log has none, and never stalls.
    replied_at: float = 0  # Set if the last word was a reply, in a log that marks no ends of turns.
    calls: dict[str, OpenCall] = msgspec.field(default_factory=dict)  # By call id.
    failures: loops.Failures = msgspec.field(default_factory=dict)
    alive: bool = False  # Its process was alive when it was last observed.
    busy_at: float = 0  # Until when a child of its process was seen at work on a call.
    retries: Retries | None = None

    @property
    def is_over(self) -> bool:
        """Whether only an event of the session's own could change its state."""
        return self.turn_state in _OVER

    def take(self, event: TimelineEvent, sleeps: Sleeps, hasher: loops.FailureHasher) -> None:
        may_have_guessed = self.replied_at or self.retries or event.ts - self.active_at >= MODEL_STALLS_S
        guessed = self._guess_before(event, sleeps) if self.last_event_at and may_have_guessed else None
        self.last_event_at, opens_turn = event.ts, event.kind == TURN.opens and self._opens_turn(event)
        if opens_turn:
            self.calls, self.asks, self.requests, self.questions, self.retries = {}, {}, {}, {}, None
        if event.kind == "state":
            self._observe(event)
        else:
            self.active_at = event.ts
            if not (event.data and event.typed_data["note"]):
                self._follow(event, hasher)
        if self.retries or (event.kind in ("error", "state") and self.turn_state == "working"):
            self._follow_retries(event, guessed, sleeps)
        state = self.turn_state
        if state not in _OVER and (self.asks or self.requests or self.questions):
            state = "waiting"
        elif self.waiting_since:
            self.witnesses, self.waiting_since = [], 0
        if state == "working" and self.failures and loops.reason(self.failures):
            state = "looping"
        if state != self.state or not self.since or opens_turn or self.waiting_since == event.ts:
            self.state, self.since = state, event.ts
        elif guessed and self.phases(event.ts, Context(sleeps=sleeps))[-1].state != guessed.state:
            self.since = event.ts  # The event ends what was guessed, so the same state begins anew.

    def _guess_before(self, event: TimelineEvent, sleeps: Sleeps) -> Phase | None:
        """Return the phase that the time before this event had led to, if it had led to any."""
        _, *guesses = self.phases(event.ts, Context(sleeps=sleeps))
        return guesses[-1] if guesses else None

    def _follow_retries(self, event: TimelineEvent, guessed: Phase | None, sleeps: Sleeps) -> None:
        data = event.typed_data
        if data["note"] or data["sender"]:
            return
        if event.kind == "error" or (event.kind == "state" and data["retrying"]):
            if not self.retries:  # A request that hung until it timed out has stalled the session already.
                stalls_at = guessed.since if guessed and guessed.state == "stalled" and not self.calls else 0
                self.retries = Retries(event.ts, stalls_at=stalls_at)
            self.retries.take(event, sleeps)
            self.replied_at = 0
        elif self.retries and event.kind == "state" and data["retrying"] is False:
            self.retries.leave_screen(event.ts, sleeps)
            self.retries = self.retries if self.retries.is_reported else None
        elif event.kind in _PROGRESS or (event.tokens and event.tokens.output and not event.detail):
            self.retries = None

    def _opens_turn(self, prompt: TimelineEvent) -> bool:
        """A prompt that is typed during a turn joins that turn, and leaves its calls running."""
        is_queued = self._mid_turn() and prompt.turn_id and prompt.turn_id == self.turn_id
        return not prompt.typed_data["note"] and not is_queued

    def _set_turn(self, state: State, reason: str, cause: str) -> None:
        self.turn_state, self.turn_reason, self.turn_cause, self.replied_at = state, reason, cause, 0
        if state != "working":
            self.calls, self.asks, self.requests, self.failures, self.retries = {}, {}, {}, {}, None
        if state in _OVER:
            self.questions = {}

    def _follow(self, event: TimelineEvent, hasher: loops.FailureHasher) -> None:
        kind = event.kind
        if kind in TURN_WORK:
            self._work(event)
        elif kind == CALL.closes:
            self.close_call(event)
            if call := self.calls.pop(event.call_id or NO_CALL, None):
                loops.note(self.failures, call.description, hasher.digest(event))
        elif kind == QUESTION.closes:
            self.close_request(event)
        elif kind == "error" and (event.typed_data["retried"] or event.status != "error"):
            self._set_turn("working", "In a turn", kind)
        elif kind in ("error", TURN.closes) and event.status == "error":
            self._set_turn("failed", event.detail, kind)
        elif kind == TURN.closes:
            self._set_turn("ended" if event.session.relation == "subagent" else "idle", event.detail, kind)
            if event.status == "cancelled":
                self.questions = {}
        elif kind == "session_start" and event.route in ("record", "terminal"):
            self._set_turn("working", "In a turn", kind)
        elif kind == "session_start" and (self.turn_state != "working" or event.route == "log"):
            self._set_turn("idle", event.detail, kind)
        elif kind == "session_end":
            self._end(event)

    def _work(self, event: TimelineEvent) -> None:
        self._set_turn("working", "In a turn", event.kind)
        self.may_stall, self.turn_id = True, event.turn_id or self.turn_id
        if event.kind == TURN.opens:
            self.failures = {}
        elif event.kind == CALL.opens:
            put_bounded(self.calls, event.call_id or NO_CALL, OpenCall(description(event), event.ts, True))
            if event.data and event.typed_data["waiting"]:
                self.open_question(event)
        elif event.kind == QUESTION.opens:
            self.open_question(event)
        else:
            if self.asks or self.requests:
                self.note_reply(event)
            self.replied_at = event.ts if event.data and event.typed_data["may_end_turn"] else 0
            for call in self.calls.values():
                call.is_running = False

    def _end(self, event: TimelineEvent) -> None:
        code, is_error = event.typed_data["exit_code"], event.status == "error"
        by_force = event.route == "terminal" and (is_error if code is None else code > 128)
        # A program with no log has no turns, so for it a request to stop is an ordinary end.
        cut_short = (self._mid_turn() or self.turn_state == "lost") and (self.may_stall or is_error)
        self.alive = False
        if by_force and cut_short and code not in _INTERRUPTED:
            self._set_turn("lost", event.detail, event.kind)
        elif self.turn_state == "failed" and (self.turn_cause != "error" or is_error):
            # It stays failed. Only a lone error, as another tool's summary may list, is outweighed by a good end.
            self.turn_cause = event.kind
        else:
            self._set_turn("failed" if is_error and not by_force else "ended", event.detail, event.kind)

    def _mid_turn(self) -> bool:
        return self.turn_state == "working" and not self.replied_at

    def _observe(self, event: TimelineEvent) -> None:
        data = event.typed_data
        process, observer = data["process"], event.route if data["by"] is None else data["by"]
        self.observed_until = max(self.observed_until, event.ts, _plausible_time(data["until"]))
        if process == "alive":
            self.alive, calls = True, self._running_calls()
            if calls and _plausible_time(data["child_at"]) >= calls[0].started_at - _CHILD_SLACK_S:
                self.busy_at = self.observed_until
            if self.turn_state in ("lost", "ended") and _plausible_time(data["started_at"]) > self.since:
                self._set_turn("idle", "It was opened again", event.kind)
        elif process in ("gone", "left"):
            self.alive = False
            if process == "gone" and self._mid_turn():
                during = f", at {calls[-1].description}" if (calls := self._running_calls()) else ""
                self._set_turn("lost", f"Its process ended in the middle of a turn{during}", event.kind)
            elif self.turn_state not in _OVER and not self._mid_turn():
                self._set_turn("ended", event.detail, event.kind)
        elif data["idle"]:
            # A log may have nothing of an interrupt that comes before the model's first word.
            if self.turn_state == "working" and self.turn_cause in (TURN.opens, "error"):
                self._set_turn("idle", "Interrupted by the user", event.kind)
        elif data["waiting"] and self.turn_state not in _OVER:
            self.see_question(observer, event)
        elif data["waiting"] is False and self.see_it_go(observer, event.ts):
            self.busy_at = event.ts

    def _running_calls(self) -> list[OpenCall]:
        return [call for call in self.calls.values() if call.is_running]

    def phases_under(self, root: "StateMachine | None", now: float, context: Context) -> list[Phase]:
        """Like `phases`, for a session that may be a subagent of `root`."""
        informed = self._under(root) if root else self
        before = self.phases(informed.since, context) if informed.since > self.since else []
        return before + informed.phases(now, context)

    def _under(self, root: "StateMachine") -> "StateMachine":
        """A subagent shares its root session's process and screen, so what was observed of those holds for it too."""
        if self.turn_state in _OVER:
            return self
        if (end := root.turn_state) in ("lost", "ended") and root.since > self.active_at:
            reason = f"Its parent {'was lost' if end == 'lost' else 'ended'}"
            return replace(self, turn_state=end, state=end, turn_reason=reason, since=root.since, calls={})
        informed = replace(self, alive=root.alive, observed_until=root.observed_until, busy_at=root.busy_at)
        is_answered = self.state == "waiting" and not self.asks and root.answered_at > self.active_at
        return replace(informed, state=self.turn_state, since=root.answered_at) if is_answered else informed

    def _reason(self) -> str:
        calls = [call.description for call in self._running_calls()]
        if self.state == "waiting":
            return self.waiting_reason(calls)
        if self.state == "looping":
            return loops.reason(self.failures)
        if self.retries:
            return self.retries.reason()
        return calls[-1] if calls and self.turn_cause != "error" else self.turn_reason

    def phases(self, now: float, context: Context) -> list[Phase]:
        """Return the state after the last event, then each change that time brings by `now`, dated at its deadline."""
        if self.state == "ended" and context.terminal_until >= now:  # As after `/clear`, until the next prompt.
            return [Phase("idle", "Its terminal is open, between sessions", self.since)]
        current = Phase(self.state, self._reason(), self.since)
        if self.state in _OVER:
            return [current]
        active_at = max(self.active_at, self.since, context.relatives_at if self.turn_state == "working" else 0)
        sleeps, guesses = context.sleeps, []
        if self.retries:
            active_at = max(active_at, self.retries.latest_at, self.retries.next_at)
        if self.state == "working" and self.retries and (stalls_at := self.retries.deadline(sleeps)):
            guesses.append(Phase("stalled", current.reason, max(self.since, stalls_at)))
        elif self.replied_at and self.state != "waiting":
            reason = "Its last word was a reply (a guess: this log marks no turn ends)"
            guesses.append(Phase("idle", reason, max(self.since, sleeps.after(self.replied_at, REPLY_SETTLES_S))))
        elif self.state in ("working", "looping") and self.may_stall:
            guesses.append(self._stall(active_at, sleeps))
        ends_at = sleeps.after(max(active_at, self.observed_until, context.terminal_until), SILENCE_ENDS_S)
        guesses.append(_ended_by_silence(ends_at, was_idle=(guesses[-1] if guesses else current).state == "idle"))
        return [current, *(each for each in guesses if each.since <= now)]

    def _stall(self, active_at: float, sleeps: Sleeps) -> Phase:
        calls, active_at = self._running_calls(), max(active_at, self.busy_at)
        limit = CALL_STALLS_S if calls else MODEL_STALLS_S
        reason = f"No {'result' if calls else 'answer from the model'} for {limit // 60} minutes"
        if not (self.alive and self.observed_until >= sleeps.after(active_at, limit / 2)):
            reason += _GUESS
        elif calls:
            reason += ", and no child process at work"
        if calls:
            reason += f": {calls[-1].description}"
        return Phase("stalled", reason, sleeps.after(active_at, limit))


def _ended_by_silence(since: float, was_idle: bool) -> Phase:
    when = "after its last turn" if was_idle else "in the middle of a turn"
    return Phase("ended", f"Silent for {SILENCE_ENDS_S // 60} minutes {when}{_GUESS}", since, idled_out=was_idle)


def open_until(last: Phase, active_at: float, sleeps: Sleeps) -> float | None:
    """Return when a session was last open, if it is over. The idle silence that showed this is left out."""
    if last.state not in _OVER:
        return None
    return max(active_at, sleeps.before(last.since, SILENCE_ENDS_S) if last.idled_out else last.since)


def running_program(phases: list[Phase], output_at: float, now: float, sleeps: Sleeps) -> list[Phase]:
    """Return the phases of a live program that keeps no log, from those that its events give."""
    phase = phases[0]
    if phase.state != "working" or phase.reason.startswith(RETRYING):
        return [phase, *(each for each in phases[1:] if each.state == "stalled")]
    quiet_at = sleeps.after(max(output_at, phase.since), REPLY_SETTLES_S)
    quiet = [Phase("idle", "Running, with no output", quiet_at)] if now >= quiet_at else []
    return [phase._replace(reason="Running"), *quiet]


def _plausible_time(value: float | None) -> float:
    return value if value and 0 < value < 2**33 else 0
