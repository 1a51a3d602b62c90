"""What the store keeps about each session, so that listing sessions reads no events.

Each event adds its own part to the counts, and the rest is read back from the stored events. So a summary does not
depend on the order or the batches in which events arrived. The stored names of these types' fields are fixed.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import msgspec

from agenttrail.events import FAILURES, Kind, Session, TimelineEvent, Tokens
from agenttrail_collector.database.event_codec import COLUMNS, unpack
from agenttrail_collector.database.session_codec import unpack_session
from agenttrail_collector.sessions import snapshots
from agenttrail_collector.sessions.loops import FailureHasher
from agenttrail_collector.sessions.state import StateMachine

LABELLING: tuple[Kind, ...] = ("session_start", "session_end", "config")  # The kinds that can set labels.
_OPENING: tuple[Kind, ...] = ("prompt", "command", "message", "thought", "tool_call")
_MOST_OPENING_EVENTS = 50  # This bounds the search for a title, which each write repeats.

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

    def update(self, event: TimelineEvent) -> None:
        data = event.typed_data
        self.title = _later_label(self.title, data["title"])
        self.outcome = _later_label(self.outcome, data["outcome"])
        self.category = _later_label(self.category, data["category"])
        self.helper = self.helper or bool(data["helper"])
        self.is_fork = self.is_fork or bool(data["repeats"])
        if event.route == "terminal":
            self.agent = self.agent if data["agent"] is None else data["agent"]
            self.ticket = self.ticket if data["ticket"] is None else data["ticket"]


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


class Summary(msgspec.Struct):
    counts: dict[str, int] = {}
    started_at: float = 0
    active_at: float = 0
    machine: StateMachine = msgspec.field(default_factory=StateMachine, name="memory")  # After the last event.
    changed_from: float | None = None  # The time of the earliest event that was tallied since the last refresh.
    first_prompt: str | None = msgspec.field(default=None, name="opening")  # For a subagent, its brief.
    labels: Labels = msgspec.field(default_factory=Labels)
    recorded: Recorded = msgspec.field(default_factory=Recorded)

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
        counts = self.counts
        if self.changed_from is None or event.ts < self.changed_from:
            self.changed_from = event.ts
        for name, amount in _counts_of(event, price):
            counts[name] = counts.get(name, 0) + sign * amount

    def named(self, session: Session) -> Session:
        """Return the session under the agent's name and the ticket that its latest events gave it."""
        ticket = session.ticket if self.labels.ticket is None else self.labels.ticket
        return replace(session, agent=self.labels.agent or session.agent, ticket=ticket or None)

    def refresh(
        self, db: sqlite3.Connection, number: int, session: Session, hasher: FailureHasher, relabel: bool
    ) -> None:
        """Read all but the counts back from the session's stored events."""

        def events(kinds: Sequence[Kind]) -> Iterator[TimelineEvent]:
            query = f"""SELECT {COLUMNS} FROM events WHERE session = ? AND kind IN ({", ".join("?" * len(kinds))})
                ORDER BY ts, seq, id"""
            return (unpack(session, row) for row in db.execute(query, (number, *kinds)))

        def edge(order: str) -> float:
            """Return the time of the first or last activity. Being observed counts only if there is none."""
            select = f"SELECT ts FROM events WHERE session = ?1 AND kind != ?2 ORDER BY ts {order} LIMIT 1"
            (ts_us,) = db.execute(select, (number, "state")).fetchone() or db.execute(select, (number, "")).fetchone()
            return float(ts_us) / 1_000_000

        self.started_at, self.active_at = edge("ASC"), edge("DESC")
        # With no changed event, it is the session's description that changed, and that may bear on every state.
        self.machine = snapshots.refold(db, number, session, self.changed_from or 0, hasher)
        self.changed_from = None
        if session.relation == "subagent":
            first = next(events(["message"]), None)
        else:
            first = _first_request(events(_OPENING)) or next(events(["prompt"]), None)
        self.first_prompt = first.detail if first else None
        if relabel:
            self.labels, self.recorded = Labels(), Recorded()
            for event in events(LABELLING):
                self.labels.update(event)
                if event.kind == "session_end" and event.route == "record":
                    select = "SELECT price FROM events WHERE session = ? AND id = ?"
                    (price,) = db.execute(select, (number, event.id)).fetchone()
                    self.recorded = Recorded(event.ts, event.duration_s, event.tokens, price)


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


def _is_logged(event: TimelineEvent) -> bool:
    return event.route not in ("record", "terminal") and event.kind != "state"


def counted_tokens(event: TimelineEvent) -> Tokens | None:
    """Return the event's tokens if they count towards its session's totals."""
    return event.tokens if event.kind == "usage" and _is_logged(event) else None


def _counts_of(event: TimelineEvent, price: int | None) -> Iterator[tuple[str, int]]:
    kind, logged = event.kind, _is_logged(event)
    if logged:
        yield _LOGGED, 1
    if event.model:
        yield (_LOGGED_MODEL if logged else _RECORDED_MODEL) + event.model, 1
    if kind in _COUNTED_KINDS:
        yield _COUNTED_KINDS[kind], 1
    if kind == "tool_result" and event.status in FAILURES:
        yield "tool_errors", 1
    elif kind == "tool_call" or (kind == "message" and event.typed_data["sender"] is None):
        yield _REPLIES, 1
    elif tokens := counted_tokens(event):
        yield from zip(TOKEN_COUNTS, tokens, strict=True)
        yield _RESPONSES, 1
        yield (_UNPRICED, 1) if price is None else (_PRICE, price)
    if event.is_copy:
        yield UNMATCHED, 1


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
