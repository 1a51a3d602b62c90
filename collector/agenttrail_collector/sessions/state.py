"""A session's state: a pure function of its events, taken in time order, of the machine's sleeps and of the time.

`StateMachine.take` folds in one event, and `phases` adds what the silence after it brings. A state that rests on
silence alone is a guess, and its reason says so. docs/states.md has the rules in words.
"""

import signal
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from agenttrail.events import TimelineEvent
from agenttrail_collector.sessions import loops
from agenttrail_collector.sessions.sleeps import NO_SLEEPS, Sleeps

State = Literal["waiting", "looping", "stalled", "failed", "lost", "working", "idle", "ended"]
NEEDS_A_PERSON: tuple[State, ...] = ("waiting", "looping", "stalled", "failed", "lost")

REPLY_SETTLES_S = 60
MODEL_STALLS_S = 10 * 60
CALL_STALLS_S = 15 * 60
SILENCE_ENDS_S = 30 * 60
_CHILD_SLACK_S = 2  # A process's start is known only roughly, and a call may be logged just after it.
_MOST_OPEN = 16  # Calls, and questions. It bounds the memory.
_OVER = ("failed", "lost", "ended")
_GUESS = " (a guess from the log)"
_SILENT = f"Silent for {SILENCE_ENDS_S // 60} minutes"
_LEFT_IDLE = f"{_SILENT} after its last turn{_GUESS}"
_LEFT_AT_WORK = f"{_SILENT} in the middle of a turn{_GUESS}"
_INTERRUPTED = (128 + signal.SIGINT, 128 + signal.SIGPIPE)


class Phase(NamedTuple):
    state: State
    reason: str
    since: float


class Context(NamedTuple):
    """What a session's own events do not hold."""

    relatives_at: float = 0  # The latest activity in its family.
    terminal_until: float = 0  # Until when a recorded terminal showed it to be alive.
    sleeps: Sleeps = NO_SLEEPS


@dataclass
class StateMachine:
    """All that the events so far leave to decide the state. Its fields are JSON."""

    at: float = 0  # The last event.
    active_at: float = 0  # The last that was not merely an observation.
    seen_at: float = 0  # Until when an observation is known to hold.
    turn: State = "idle"  # The state, apart from questions, loops and silence.
    why: str = "No turn has been seen"
    cause: str = ""  # The kind of event that set `turn`.
    state: State = "idle"
    since: float = 0
    turn_id: str = ""
    may_stall: bool = False
    replied_at: float = 0  # Set if the last word was a reply, in a log that marks no ends of turns.
    calls: dict[str, list[Any]] = field(default_factory=dict)  # By id: its words, its time, whether it is current.
    requests: dict[str, str] = field(default_factory=dict)  # By call id.
    questions: dict[str, str] = field(default_factory=dict)  # By who saw it.
    failures: loops.Failures = field(default_factory=dict)
    alive: bool = False
    busy_at: float = 0  # Until when a child of its process was seen at work on a call.
    answered_at: float = 0  # When a question was last seen to go.

    def take(self, event: TimelineEvent, sleeps: Sleeps) -> None:
        may_have_lapsed = self.at and (self.replied_at or event.ts - self.active_at >= MODEL_STALLS_S)
        lapsed = self.phases(event.ts, Context(sleeps=sleeps))[1:] if may_have_lapsed else None
        self.at, opens_turn = event.ts, self._opens_turn(event)
        if opens_turn:
            self.calls, self.requests, self.questions = {}, {}, {}
        if event.kind == "state":
            self._observe(event)
        else:
            self.active_at = event.ts
            if not event.typed_data["note"]:
                self._follow(event)
        state = self.turn
        if state not in _OVER and (self.requests or self.questions):
            state = "waiting"
        elif state == "working" and self.failures and loops.reason(self.failures):
            state = "looping"
        if state != self.state or not self.since or opens_turn:
            self.state, self.since = state, event.ts
        elif lapsed and self.phases(event.ts, Context(sleeps=sleeps))[-1].state != lapsed[-1].state:
            self.since = event.ts

    def _opens_turn(self, event: TimelineEvent) -> bool:
        """A prompt that is typed during a turn leaves its calls running."""
        is_queued = self._mid_turn() and event.turn_id and event.turn_id == self.turn_id
        return event.kind == "prompt" and not event.typed_data["note"] and not is_queued

    def _set(self, turn: State, why: str, cause: str) -> None:
        self.turn, self.why, self.cause, self.replied_at = turn, why, cause, 0
        if turn != "working":
            self.calls, self.requests, self.failures = {}, {}, {}
        if turn in _OVER:
            self.questions = {}

    def _follow(self, event: TimelineEvent) -> None:
        kind = event.kind
        if kind in ("prompt", "message", "thought", "tool_call", "permission_request"):
            self._work(event)
        elif kind == "tool_result":
            self.requests.pop("", None)
            self.requests.pop(event.call_id or "", None)
            if call := self.calls.pop(event.call_id or "", None):
                loops.note(self.failures, call[0], event)
        elif kind == "permission_decision":
            if self.requests.pop(event.call_id or "", None) is None and event.duration_s is not None:
                self.requests.pop("" if event.call_id else next(iter(self.requests), ""), None)
        elif kind == "error" and (event.typed_data["retried"] or event.status != "error"):
            self._set("working", f"Retrying after: {event.detail}", kind)
        elif kind in ("error", "turn_end") and event.status == "error":
            self._set("failed", event.detail, kind)
        elif kind == "turn_end":
            self._set("ended" if event.session.relation == "subagent" else "idle", event.detail, kind)
            if event.status == "cancelled":
                self.questions = {}
        elif kind == "session_start" and event.route in ("record", "terminal"):
            self._set("working", "In a turn", kind)
        elif kind == "session_start" and (self.turn != "working" or event.route == "log"):
            self._set("idle", event.detail, kind)
        elif kind == "session_end":
            self._end(event)

    def _work(self, event: TimelineEvent) -> None:
        self._set("working", "In a turn", event.kind)
        self.may_stall, self.turn_id = True, event.turn_id or self.turn_id
        if event.kind == "prompt":
            self.failures = {}
        elif event.kind == "tool_call":
            _keep(self.calls, event.call_id or "", [_words(event), event.ts, True])
        elif event.kind == "permission_request":
            _keep(self.requests, event.call_id or "", _words(event))
        else:
            self.requests.pop("", None)
            self.replied_at = event.ts if event.typed_data["may_end_turn"] else 0
            for call in self.calls.values():
                call[2] = False

    def _end(self, event: TimelineEvent) -> None:
        code = event.typed_data["exit_code"]
        by_force = event.route == "terminal" and (event.status == "error" if code is None else code > 128)
        # A program with no log has no turns, so for it a request to stop is an ordinary end.
        cut_short = (self._mid_turn() or self.turn == "lost") and (self.may_stall or event.status == "error")
        self.alive = False
        if by_force and cut_short and code not in _INTERRUPTED:
            self._set("lost", event.detail, event.kind)
        elif self.turn == "failed" and (self.cause != "error" or event.status == "error"):
            self.cause = event.kind  # An error that a summary lists does not undo a good end. A failed turn does.
        else:
            self._set("failed" if event.status == "error" and not by_force else "ended", event.detail, event.kind)

    def _mid_turn(self) -> bool:
        return self.turn == "working" and not self.replied_at

    def _observe(self, event: TimelineEvent) -> None:
        data = event.typed_data
        process, by = data["process"], event.route if data["by"] is None else data["by"]
        self.seen_at = max(self.seen_at, event.ts, _time(data["until"]))
        if process == "alive":
            self.alive, calls = True, self._running()
            if calls and _time(data["child_at"]) >= calls[0][1] - _CHILD_SLACK_S:
                self.busy_at = self.seen_at
            if self.turn in ("lost", "ended") and _time(data["started_at"]) > self.since:
                self._set("idle", "It was opened again", event.kind)
        elif process in ("gone", "left"):
            self.alive = False
            if process == "gone" and self._mid_turn():
                during = f", at {calls[-1][0]}" if (calls := self._running()) else ""
                self._set("lost", f"Its process ended in the middle of a turn{during}", event.kind)
            elif self.turn not in _OVER and not self._mid_turn():
                self._set("ended", event.detail, event.kind)
        elif data["waiting"] is True and self.turn not in _OVER:
            _keep(self.questions, by, data["about"] or "")
        elif data["waiting"] is False and self.questions.pop(by, None) is not None:
            # No harness reports every answer, so whoever sees the question go speaks for them all.
            self.requests, self.answered_at, self.busy_at = {}, event.ts, event.ts

    def _running(self) -> list[list[Any]]:
        return [call for call in self.calls.values() if call[2]]

    def phases_under(self, root: "StateMachine | None", now: float, context: Context) -> list[Phase]:
        """Like `phases`, with what a subagent's root session knows by `now`: the process and the screen are that's."""
        told = self._under(root) if root else self
        return (self.phases(told.since, context) if told.since > self.since else []) + told.phases(now, context)

    def _under(self, root: "StateMachine") -> "StateMachine":
        if self.turn in _OVER:
            return self
        if root.turn in ("lost", "ended") and root.since > self.active_at:
            why = f"Its parent {'was lost' if root.turn == 'lost' else 'ended'}"
            return replace(self, turn=root.turn, state=root.turn, why=why, since=root.since, calls={})
        seen = replace(self, alive=root.alive, seen_at=root.seen_at, busy_at=root.busy_at)
        is_answered = self.state == "waiting" and root.answered_at > self.active_at
        return replace(seen, state=self.turn, since=root.answered_at) if is_answered else seen

    def _reason(self) -> str:
        if self.state == "waiting":
            calls = (call[0] for call in self._running())
            about = next(filter(None, (*self.requests.values(), *self.questions.values(), *calls)), None)
            return f"Approve {about}" if about else "It has a question for you"
        if self.state == "looping":
            return loops.reason(self.failures)
        return running[-1][0] if self.cause != "error" and (running := self._running()) else self.why

    def phases(self, now: float, context: Context) -> list[Phase]:
        """Return the state after the last event, then each change that time brings by `now`, dated at its deadline."""
        found = [Phase(self.state, self._reason(), self.since)]
        if self.state == "ended" and context.terminal_until >= now:  # As after `/clear`, until the next prompt.
            return [Phase("idle", "Its terminal is open, between sessions", self.since)]
        if self.state in _OVER:
            return found
        active_at = max(self.active_at, self.since, context.relatives_at if self.turn == "working" else 0)
        after = context.sleeps.after
        if self.replied_at and self.state != "waiting":
            reason = "Its last word was a reply (a guess: this log marks no turn ends)"
            found.append(Phase("idle", reason, max(self.since, after(self.replied_at, REPLY_SETTLES_S))))
        elif self.state in ("working", "looping") and self.may_stall:
            found.append(self._stall(active_at, context.sleeps))
        ends_at = after(max(active_at, self.seen_at, context.terminal_until), SILENCE_ENDS_S)
        found.append(Phase("ended", _LEFT_IDLE if found[-1].state == "idle" else _LEFT_AT_WORK, ends_at))
        return found[:1] + [each for each in found[1:] if each.since <= now]

    def _stall(self, active_at: float, sleeps: Sleeps) -> Phase:
        calls, active_at = self._running(), max(active_at, self.busy_at)
        limit = CALL_STALLS_S if calls else MODEL_STALLS_S
        is_seen = self.alive and self.seen_at >= sleeps.after(active_at, limit / 2)
        reason = f"No {'result' if calls else 'answer from the model'} for {limit // 60} minutes"
        reason += f"{', and no child process at work' if calls else ''}" if is_seen else _GUESS
        return Phase("stalled", f"{reason}: {calls[-1][0]}" if calls else reason, sleeps.after(active_at, limit))


def open_until(last: Phase, active_at: float, sleeps: Sleeps) -> float | None:
    """Return when a session was last open, if it is over. The idle silence that showed this is left out."""
    if last.state not in _OVER:
        return None
    return max(active_at, sleeps.before(last.since, SILENCE_ENDS_S) if last.reason == _LEFT_IDLE else last.since)


def running_program(phase: Phase, output_at: float, now: float, sleeps: Sleeps) -> list[Phase]:
    """Return the phases of a live program that keeps no log, from the one that its events give."""
    if phase.state != "working":
        return [phase]
    quiet_at = sleeps.after(max(output_at, phase.since), REPLY_SETTLES_S)
    quiet = [Phase("idle", "Running, with no output", quiet_at)] if now >= quiet_at else []
    return [phase._replace(reason="Running"), *quiet]


def _words(event: TimelineEvent) -> str:
    return ": ".join(filter(None, (event.tool, event.detail)))


def _time(value: float | None) -> float:
    return value if value and 0 < value < 2**33 else 0


def _keep(open_ones: dict[str, Any], key: str, value: Any) -> None:
    open_ones[key] = value
    if len(open_ones) > _MOST_OPEN:
        del open_ones[next(iter(open_ones))]
