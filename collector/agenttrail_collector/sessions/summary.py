"""What the store keeps about each session, so that listing sessions reads no events.

Each event adds its own part to the counts. The rest follows from the events in time order, and is read back from the
store when one comes late. So a summary does not depend on the order or the batches in which events arrived. The stored
names of these types' fields are fixed.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import msgspec

from agenttrail.events import FAILURES, Kind, Route, Session, Status, TimelineEvent, Tokens
from agenttrail.times import microseconds
from agenttrail_collector.database.event_codec import COLUMNS, EventCodec
from agenttrail_collector.database.session_codec import unpack_session
from agenttrail_collector.sessions import context_size, snapshots
from agenttrail_collector.sessions.limits import Limit
from agenttrail_collector.sessions.loops import FailureHasher
from agenttrail_collector.sessions.state import StateMachine

_LABELLING: tuple[Kind, ...] = ("session_start", "session_end", "config", "state")  # The kinds that can set labels.
_OPENING: tuple[Kind, ...] = ("prompt", "command", "message", "thought", "tool_call")
_MOST_OPENING_EVENTS = 50  # This bounds the search for a title.
_LABEL_KEYS = ("title", "outcome", "category", "helper", "repeats", "agent", "ticket", "pane")  # `Labels` reads them.
_MAY_LABEL = " OR ".join(
    ["route = 'record' OR kind = 'session_end'", *(f"""instr(data, '"{word}"')""" for word in (*_LABEL_KEYS, "gone"))]
)

# The stored names in `Summary.counts`. There are also "prompts", "tool_calls", "tool_errors", "errors" and
# "compactions", which rows show as they are.
TOKEN_COUNTS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")  # In the order of `Tokens`.
UNMATCHED = "unmatched"  # Events that may be copies, and have not been matched.
_LOGGED = "logged"  # Events that the harness itself reported: no observations, terminals or other tools' records.
_REPLIES = "replies"  # Events that show that the model answered.
_RESPONSES = "responses"  # Events with token counts.
_UNPRICED = "unpriced"  # Responses with no known price.
_PRICE = "price"  # Billionths of a US dollar.
_LOGGED_MODEL = "model "  # These two are followed by a model's name, and count the events that name it.
_RECORDED_MODEL = "recorded model "
_COUNTED_KINDS = {"prompt": "prompts", "tool_call": "tool_calls", "error": "errors", "compaction": "compactions"}


class Labels(msgspec.Struct, omit_defaults=True):
    """The latest value that the session's events gave for each."""

    title: str | None = None
    outcome: str | None = None
    category: str | None = None
    agent: str | None = None
    ticket: str | None = None  # Empty once it has been removed.
    helper: bool = False
    is_fork: bool = False  # The store found that its log repeats another session's.
    pane: dict[str, str] | None = None  # It is forgotten when the agent leaves it.

    def update(self, event: TimelineEvent) -> None:
        data = event.typed_data
        self.title = _later_label(self.title, data["title"])
        self.outcome = _later_label(self.outcome, data["outcome"])
        self.category = _later_label(self.category, data["category"])
        self.helper = self.helper or bool(data["helper"])
        self.is_fork = self.is_fork or bool(data["repeats"])
        if data["pane"]:
            self.pane = {name: value for name, value in data["pane"].items() if isinstance(value, str)}
        elif _leaves(event):
            self.pane = None
        if event.route == "terminal":
            self.agent = self.agent if data["agent"] is None else data["agent"]
            self.ticket = self.ticket if data["ticket"] is None else data["ticket"]


def _leaves(event: TimelineEvent) -> bool:
    return event.kind == "session_end" or (event.kind == "state" and event.typed_data["process"] == "gone")


def _later_label(old: str | None, new: str | None) -> str | None:
    """Other tools write `unknown` for a label that they have no value for, and that replaces no real one."""
    return new if new and (new != "unknown" or old is None) else old


class Recorded(msgspec.Struct, omit_defaults=True):
    """The totals in the latest summary that another tool made of the session. With no `ts`, there is none."""

    ts: float | None = None
    duration_s: float | None = None
    tokens: Tokens | None = None
    price: int | None = None


class Spending(NamedTuple):
    """None means that it was not recorded."""

    tokens: Tokens | None
    price: int | None


class _Tallied(msgspec.Struct, gc=False):
    """An event that was added or taken away."""

    ts_us: int
    sign: int
    event: TimelineEvent
    price: int | None


class Summary(msgspec.Struct, dict=True):
    counts: dict[str, int] = {}
    started_at: float = 0
    active_at: float = 0
    machine: StateMachine = msgspec.field(default_factory=StateMachine, name="memory")  # After the last event.
    first_prompt: str | None = msgspec.field(default=None, name="opening")  # For a subagent, its brief.
    labels: Labels = msgspec.field(default_factory=Labels)
    recorded: Recorded = msgspec.field(default_factory=Recorded)
    placed_by: tuple[float, int] = (0, 0)  # The time and `seq` of the event that decided: see places.py.
    reports: context_size.Reports | None = None

    @cached_property
    def _tallied(self) -> list[_Tallied]:
        """What has changed since the last refresh. It is not stored."""
        return []

    @property
    def title(self) -> str | None:
        return self.labels.title or self.first_prompt

    @property
    def has_log(self) -> bool:
        """Whether the harness itself reported anything, by any route. If not, the counts say nothing."""
        return bool(self.counts.get(_LOGGED))

    @property
    def unpriced_responses(self) -> int:
        return self.counts.get(_UNPRICED, 0)

    @property
    def limits(self) -> Sequence[Limit]:
        return self.reports.limits if self.reports else ()

    def fill(self, db: sqlite3.Connection, number: int) -> context_size.Fill:
        return context_size.fill(db, number, self.reports, has_responses=bool(self.counts.get(_RESPONSES)))

    def models(self) -> list[str]:
        prefix = _LOGGED_MODEL if self.has_log else _RECORDED_MODEL
        return sorted(
            name.removeprefix(prefix) for name, count in self.counts.items() if count and name.startswith(prefix)
        )

    def spending(self) -> Spending:
        if not self.has_log:
            return Spending(self.recorded.tokens, self.recorded.price)
        responses = self.counts.get(_RESPONSES, 0)
        if self.counts.get(_REPLIES) and not responses:  # The model answered, and the log does not say at what cost.
            return Spending(None, None)
        price = None if 0 < responses == self.unpriced_responses else self.counts.get(_PRICE, 0)
        return Spending(Tokens(*(self.counts.get(name, 0) for name in TOKEN_COUNTS)), price)

    def tally(self, event: TimelineEvent, price: int | None, sign: int) -> None:
        """Add the event's part of the counts, or with a `sign` of -1 take it away."""
        self._tallied.append(_Tallied(microseconds(event.ts), sign, event, price))
        counts = self.counts
        for name in _counted_under(event.kind, event.route, event.status, event.model):
            counts[name] = counts.get(name, 0) + sign
        for name, amount in _further_counts(event, price) if event.tokens or event.data else ():
            counts[name] = counts.get(name, 0) + sign * amount

    def tallied(self) -> Iterator[tuple[TimelineEvent, int]]:
        """Yield the events that were tallied since the last refresh, each with its sign."""
        return ((each.event, each.sign) for each in self._tallied)

    def named(self, session: Session) -> Session:
        """Return the session under the agent's name and the ticket that its latest events gave it."""
        ticket = session.ticket if self.labels.ticket is None else self.labels.ticket
        return replace(session, agent=self.labels.agent or session.agent, ticket=ticket or None)

    def refresh(self, db: sqlite3.Connection, number: int, session: Session, hasher: FailureHasher) -> None:
        """Bring all but the counts up to date. For the state, a late event is only noted: see `snapshots.refold`."""
        changes, self._tallied[:] = self._tallied[:], []
        fold = snapshots.Fold(db, number, hasher)
        if fold.last_us < 0:  # It is new, or it had lost all its events.
            self.first_prompt, self.labels, self.recorded = None, Labels(), Recorded()
            self.reports = None
        self.reports = context_size.updated(db, number, self.reports, (each.event for each in changes))
        late = [each for each in changes if each.ts_us <= fold.last_us]
        appended = _remaining(each for each in changes if each.ts_us > fold.last_us)
        snapshots.note_changes(db, number, {each.ts_us for each in late})
        if is_regrouped := _changes_relation(db, number, session):  # A subagent ends with each turn.
            select = "SELECT ts FROM events WHERE session = ? AND kind = 'turn_end'"
            snapshots.note_changes(db, number, [ts_us for (ts_us,) in db.execute(select, (number,))])
        if appended:
            fold.append((each.ts_us, _as_stored(each, session)) for each in appended)
            self.machine = fold.machine
        self.started_at, self.active_at = _edge(db, number, "ASC"), _edge(db, number, "DESC")
        may_open = changes if self.first_prompt is None else late
        if is_regrouped or any(each.event.kind in _OPENING for each in may_open):
            self.first_prompt = _first_prompt(db, number, session)
        if any(_may_label(each.event) or (self.labels.pane and _leaves(each.event)) for each in late):
            self.labels, self.recorded = Labels(), Recorded()
            self._label(_stored_events(db, number, session, _LABELLING, _MAY_LABEL))
        else:
            self._label((each.event, each.price) for each in appended if each.event.kind in _LABELLING)

    def _label(self, events: Iterable[tuple[TimelineEvent, int | None]]) -> None:
        for event, price in events:
            self.labels.update(event)
            if event.kind == "session_end" and event.route == "record":
                self.recorded = Recorded(microseconds(event.ts) / 1e6, event.duration_s, event.tokens, price)


def _remaining(changes: Iterable[_Tallied]) -> list[_Tallied]:
    """Return the events that were added and not taken away again, in order."""
    last_changes = {each.event.id: each for each in changes}.values()
    return sorted((each for each in last_changes if each.sign > 0), key=attrgetter("ts_us", "event.seq", "event.id"))


def _as_stored(tallied: _Tallied, session: Session) -> TimelineEvent:
    """Return the event as the state machine would find it in the store."""
    event, ts = tallied.event, tallied.ts_us / 1_000_000
    is_same = event.ts == ts and event.session.relation == session.relation
    return event if is_same else replace(event, ts=ts, session=session)


def _changes_relation(db: sqlite3.Connection, number: int, session: Session) -> bool:
    stored = db.execute("SELECT about FROM sessions WHERE number = ?", (number,)).fetchone()
    return bool(stored) and unpack_session(*stored).relation != session.relation


def _may_label(event: TimelineEvent) -> bool:
    return event.kind in _LABELLING and (event.route == "record" or any(key in event.data for key in _LABEL_KEYS))


def _stored_events(
    db: sqlite3.Connection, number: int, session: Session, kinds: Sequence[Kind], condition: str = "1"
) -> Iterator[tuple[TimelineEvent, int | None]]:
    """Yield the session's events of these kinds in order, each with its price."""
    select = f"""SELECT price, {COLUMNS} FROM events
        WHERE session = ? AND kind IN ({", ".join("?" * len(kinds))}) AND ({condition}) ORDER BY ts, seq, id"""
    unpack = EventCodec(db).unpack
    return ((unpack(session, row), price) for price, *row in db.execute(select, (number, *kinds)))


def _edge(db: sqlite3.Connection, number: int, order: str) -> float:
    """Return the time of the first or last activity. Being observed counts only if there is none."""
    select = f"SELECT ts FROM events WHERE session = ?1 AND kind != ?2 ORDER BY ts {order} LIMIT 1"
    (ts_us,) = db.execute(select, (number, "state")).fetchone() or db.execute(select, (number, "")).fetchone()
    return float(ts_us) / 1_000_000


def _first_prompt(db: sqlite3.Connection, number: int, session: Session) -> str | None:
    def events(kinds: Sequence[Kind]) -> Iterator[TimelineEvent]:
        return (event for event, _ in _stored_events(db, number, session, kinds))

    if session.relation == "subagent":
        first = next(events(["message"]), None)
    else:
        first = _first_request(events(_OPENING)) or next(events(["prompt"]), None)
    return first.detail if first else None


def _first_request(events: Iterator[TimelineEvent]) -> TimelineEvent | None:
    """Return what first set the model to work: a prompt, another agent's brief, or a slash command that it answered."""
    command = None
    for event in islice(events, _MOST_OPENING_EVENTS):
        sender = event.typed_data["sender"]
        if event.kind == "prompt" or sender in ("parent", "agent"):
            return event
        if event.kind == "command" or sender:
            command = event if not sender and event.detail.startswith("/") else None
        elif not event.typed_data["note"]:
            return command
    return None


def _is_logged(kind: Kind, route: Route) -> bool:
    return route not in ("record", "terminal") and kind != "state"


def counted_tokens(event: TimelineEvent) -> Tokens | None:
    """Return the event's tokens if they count towards its session's totals."""
    return event.tokens if event.kind == "usage" and _is_logged(event.kind, event.route) else None


@lru_cache(maxsize=512)
def _counted_under(kind: Kind, route: Route, status: Status, model: str | None) -> Sequence[str]:
    """Return the counts to which such an event adds one."""
    logged = _is_logged(kind, route)
    names = (
        logged and _LOGGED,
        model and (_LOGGED_MODEL if logged else _RECORDED_MODEL) + model,
        _COUNTED_KINDS.get(kind),
        kind == "tool_result" and status in FAILURES and "tool_errors",
        kind in ("tool_call", "message") and _REPLIES,
    )
    return [name for name in names if name]


def _further_counts(event: TimelineEvent, price: int | None) -> Sequence[tuple[str, int]]:
    """Return what its tokens and its data add to those."""
    counts = [(UNMATCHED, 1)] if event.is_copy else []
    if tokens := counted_tokens(event):
        counts += zip(TOKEN_COUNTS, tokens, strict=True)
        counts += (_RESPONSES, 1), (_UNPRICED, 1) if price is None else (_PRICE, price)
    elif event.kind == "message" and event.typed_data["sender"] is not None:
        counts.append((_REPLIES, -1))  # It is not the model's.
    return counts


unpack_summary = msgspec.json.Decoder(Summary).decode


def pack_summary(summary: Summary) -> str:
    return msgspec.json.encode(summary).decode()


class StoredSession(NamedTuple):
    number: int
    session: Session
    summary: Summary
    replaced: bool = False  # It only stood in for another session, and is no longer shown.


def stored_session(db: sqlite3.Connection, key: str) -> StoredSession | None:
    select = "SELECT number, about, summary, key IN (SELECT key FROM replaced) FROM sessions WHERE key = ?"
    if not (row := db.execute(select, (key,)).fetchone()):
        return None
    number, description, summary, replaced = row
    return StoredSession(number, unpack_session(description), unpack_summary(summary), bool(replaced))
