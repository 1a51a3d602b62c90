"""The base of every parser: records go in one at a time, and clean events come out.

All that a parser remembers is in its `State`, which is saved with the file position. So the events do not
depend on how a file was split into reads, or on restarts between them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import EllipsisType
from typing import Any, Generic, TypedDict, TypeVar, cast

import msgspec

from agenttrail.cleaning import MAX_BODY, clean_data, clean_fields, one_line, safe_text, safe_texts, set_times
from agenttrail.event_data import EventData
from agenttrail.events import Kind, Relation, Route, Session, Status, TimelineEvent, Tokens
from agenttrail.ids import digest, digest_number
from agenttrail.times import EARLIEST, LATEST
from agenttrail_shippers.asking import MAY_ASK, mark_question
from agenttrail_shippers.reused_ids import ReusedIds
from agenttrail_shippers.source import Machine
from agenttrail_shippers.values import Record

LEFT_OUT = "left_out"  # In a context: why a companion file was not used.
_MAX_REASONS = 20
_MAX_REMEMBERED = 256
_SHAPE_ERRORS = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
_UNEXPECTED_SHAPE = "record of an unexpected shape"
_NEVER_COPIED: tuple[Kind, ...] = ("session_start", "session_end", "config")


class SessionFields(TypedDict, total=False):
    """What is known of the `Session` so far."""

    harness: str
    id: str
    scope: str
    agent: str | None
    ticket: str | None
    project: str | None
    host: str | None
    relation: Relation | None
    parent_id: str | None
    root_id: str | None
    spawn_call_id: str | None
    family_scope: str | None
    repository: str | None
    branch: str | None


@dataclass
class State:
    """msgspec saves it, and checks it against these types when it is loaded.

    The names of its fields and of a `TypedDict`'s keys are stored, and so is the order of a `NamedTuple`'s fields.
    """

    about: SessionFields = field(default_factory=SessionFields)
    skipped: dict[str, int] = field(default_factory=dict)
    settings: Record = field(default_factory=dict)
    seq: int = 0
    ts: int | float = 0  # Of the record in hand. It enters ids, so a whole number must not come back as a float.
    latest: float = 0  # Of the newest event.
    turn: str | None = None
    turn_started: float = 0
    turn_open: bool = False
    answered: bool = False  # The turn's latest event is a reply.
    call_ids: ReusedIds = field(default_factory=ReusedIds)
    copied: bool = False  # The log shows that the record in hand was copied from another session's.
    window_said: str = ""  # A digest of the context's window as it was last reported.


S = TypeVar("S", bound=State)
T = TypeVar("T")


def remember(recent: dict[str, T], key: str, value: T) -> None:
    """Keep the value, and forget the oldest one if there are too many, so that state stays small."""
    recent[key] = value
    if len(recent) > _MAX_REMEMBERED:
        del recent[next(iter(recent))]


def recall(recent: Record, key: str, kind: type[T]) -> T | None:
    """Return what `remember` kept in a JSON object, or None if it is missing or of another type."""
    try:
        return msgspec.convert(recent.get(key), kind)
    except msgspec.ValidationError:
        return None


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Return a copy of a JSON value with each of its texts changed, keys too."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, (list, tuple)):
        return [item if type(item) is int else _with_texts(item, change) for item in value]
    if isinstance(value, dict):
        return {change(str(key)): _with_texts(item, change) for key, item in value.items()}
    return value


def masked(value: Any) -> Any:
    """Return a copy of a JSON value that is safe to save. Its texts are searched together, which is far quicker."""
    found: dict[str, str] = {}
    copy = _with_texts(value, lambda text: found.setdefault(text, text))
    texts = [*found]
    safe = safe_texts(texts)
    return copy if safe == texts else _with_texts(copy, dict(zip(texts, safe, strict=True)).__getitem__)


class Parser(ABC, Generic[S]):
    state_type: type[S]
    # Set it if another log can repeat this one's records, as a fork's does. The store then keeps each event once.
    shares_history = False

    def __init__(self, machine: Machine, context: Record, saved: Record | None) -> None:
        """`context` is what the source learnt from the log's path and companions."""
        self.machine, self.context = machine, context
        # msgspec leaves a default on the class, where it would not be saved. `replace` sets every field.
        self.state = replace(msgspec.convert(saved or {}, self.state_type))
        self._uncleaned: list[TimelineEvent] = []
        self._events: list[TimelineEvent] = []
        if not saved and context.get(LEFT_OUT):
            self.skip(context[LEFT_OUT])
        self._session = Session(**self.state.about) if self.state.about else None

    @abstractmethod
    def handle(self, record: Record) -> None: ...

    def feed(self, record: Record) -> None:
        try:
            self.handle(record)
        except _SHAPE_ERRORS:
            self.skip(_UNEXPECTED_SHAPE)

    def _clean(self) -> None:
        """Clean many events in a row, which suits the processor's caches better than one between records does."""
        events, self._uncleaned = self._uncleaned, []
        for event in events:
            try:
                if clean_fields(event):
                    self.skip(f"text cut to {MAX_BODY:,} characters")
            except _SHAPE_ERRORS:
                self.skip(_UNEXPECTED_SHAPE)
            else:
                self._events.append(event)

    def take(self) -> list[TimelineEvent]:
        self._clean()
        events, self._events = self._events, []
        return events

    def save(self) -> Record:
        self._clean()
        saved: Record = masked(msgspec.to_builtins(self.state))
        return saved

    def skipped(self) -> dict[str, int]:
        self._clean()
        return dict(self.state.skipped)

    def skip(self, reason: str) -> None:
        skipped, reason = self.state.skipped, one_line(safe_text(reason), 100)
        if reason not in skipped and len(skipped) >= _MAX_REASONS:
            reason = "other reasons"
        skipped[reason] = skipped.get(reason, 0) + 1

    def unknown(self, what: str, name: object) -> None:
        self.skip(f"unknown {what} {name!r}" if isinstance(name, str) else f"no {what}")

    def describe(self, **about: str | None) -> None:
        """Set what the following events say about their session."""
        machine: Record = {"host": self.machine.host, "agent": self.machine.agent, "ticket": self.machine.ticket}
        given = {key: value for key, value in about.items() if value}
        described = cast(SessionFields, {**machine, **self.state.about, **given})
        self._session = Session(**described)  # This raises without a harness and an id, and nothing is saved then.
        self.state.about = described

    def set_branch(self, branch: object) -> None:
        """Take the branch that the log names. Some write `HEAD` where there is none."""
        if branch != self.state.about.get("branch") and isinstance(branch, str) and branch not in ("", "HEAD"):
            self.describe(branch=branch)

    @contextmanager
    def as_session(self, state: S) -> Iterator[None]:
        """Within this block, report for another session of the same log, such as a subagent.

        `state` is that session's own. Keep it inside the log's state, so that it is saved.
        """
        outer, outer_session = self.state, self._session
        self.state, self._session = state, Session(**state.about) if state.about else None
        state.skipped = outer.skipped  # What is left out is counted for the log as a whole.
        try:
            yield
        finally:
            state.skipped = {}
            self.state, self._session = outer, outer_session

    def emit(
        self,
        kind: Kind,
        key: object,
        *,
        ts: float | None = None,
        named_as: str = "",
        data: EventData | None = None,
        status: Status = "ok",
        route: Route = "log",
        tool: str | None = None,
        duration_s: float | None = None,
        detail: str = "",
        body: str | None = None,
        turn_id: str | EllipsisType | None = ...,
        call_id: str | None = None,
        model: str | None = None,
        tokens: Tokens | None = None,
        cost_usd: float | None = None,
    ) -> None:
        """Report an event. `key` names the fact within its session and kind; the same key again updates it.

        `named_as` is the kind that another route mistakes it for, so that the two share an id. Its time and its turn
        are by default those of the record in hand.
        """
        state, session, named_as = self.state, self._session, named_as or kind
        ts = ts or state.ts
        if session is None or not EARLIEST <= ts < LATEST:
            self.skip("record with no session or no time")
            return
        state.seq += 1
        if ts > state.latest:
            state.latest = ts
        event = TimelineEvent(
            session,
            digest(named_as, key),
            ts,
            kind,
            status,
            route,
            state.seq,
            tool,
            duration_s,
            detail,
            body,
            state.turn if turn_id is ... else turn_id,
            call_id,
            model,
            tokens,
            cost_usd,
            data or {},
        )
        if self.shares_history and kind not in _NEVER_COPIED and (fact := self.fact(event, key)) is not None:
            event.fact = digest_number(session.harness, named_as, fact)
            if alias := self.alias(event, key):
                event.alias = digest_number(session.harness, named_as, alias)
            if state.copied:
                event.data = {**event.data, **EventData(copied=True)}
        if kind in MAY_ASK:
            mark_question(event)
        clean_data(event)  # This makes a copy, so the parser may go on to change what it gave.
        self._uncleaned.append(event)

    def emit_again(self, event: TimelineEvent, duration_s: float | None) -> None:
        """Do as `emit` would if the record in hand repeated this event, which is no newer and has not been taken."""
        state = self.state
        state.seq += 1
        state.latest, event.seq = max(state.latest, state.ts), state.seq
        set_times(event, state.ts, duration_s)

    def fact(self, event: TimelineEvent, key: object) -> object:
        """Return what names the event in every log that repeats it, and no other event of its kind in any session.

        For any kind but `usage`, a rare coincidence is harmless. None stands for an event that is never repeated.
        """
        return key, event.ts

    def alias(self, event: TimelineEvent, key: object) -> object:
        """Return a second name for the event, if some copies change what its fact is made from and keep this."""
        return None

    def begin_turn(self, turn: str, *, busy: bool = True) -> None:
        """Start a turn, and close one that the log left open. One that is not `busy` may never reach a model."""
        state = self.state
        if turn != state.turn:
            if state.answered:
                self.end_turn(ts=state.latest)
            else:
                self.end_turn("cancelled", "The turn was left unfinished", ts=state.latest)
            state.turn, state.turn_started, state.answered = turn, state.ts, False
        state.turn_open = state.turn_open or busy

    def end_turn(self, status: Status = "ok", detail: str = "Turn finished", ts: float | None = None) -> None:
        state = self.state
        if state.turn_open and state.turn:
            duration = (ts or state.ts) - state.turn_started
            self.emit("turn_end", state.turn, ts=ts, status=status, detail=detail, duration_s=duration)
        state.turn_open = False

    def window_data(self, window: int | None, model: str | None) -> EventData:
        """Return the `data` that gives the context's window, once for each turn and model, which saves room."""
        state = self.state
        if not window or (said := digest(state.turn, state.copied, model, window, size=4)) == state.window_said:
            return {}
        state.window_said = said
        return {"context_window": window}

    def set_settings(self, settings: Record, key: object = None, **fields: Any) -> None:
        """Report the settings that differ from the last ones seen."""
        current = self.state.settings
        changed = {name: value for name, value in settings.items() if value and current.get(name) != value}
        if changed:
            current.update(changed)
            detail = ", ".join(f"{name.replace('_', ' ')}: {value}" for name, value in changed.items())
            data = cast(EventData, changed)  # A harness's settings may have any keys.
            self.emit("config", (key or self.state.ts, detail), detail=detail, data=data, **fields)
