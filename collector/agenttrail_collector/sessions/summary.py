"""What the store keeps about each session, so that listing sessions reads no events.

Counts move by each event's own share, and the rest is read back from the stored events. So a summary does not
depend on the order or the batches in which events arrived.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from agenttrail.events import FAILURES, Kind, Session, TimelineEvent, Tokens
from agenttrail_collector.database.event_codec import COLUMNS, unpack
from agenttrail_collector.sessions import snapshots

_COUNTED = {"prompt": "prompts", "tool_call": "tool_calls", "error": "errors", "compaction": "compactions"}
LABELLING: tuple[Kind, ...] = ("session_start", "session_end", "config")


@dataclass
class Summary:
    counts: dict[str, int] = field(default_factory=dict)
    started_at: float = 0
    active_at: float = 0
    memory: dict[str, Any] = field(default_factory=dict)  # Of sessions.state.StateMachine.
    changed_from: float | None = None  # The earliest event that was tallied since the last refresh.
    opening: str | None = None  # The first prompt.
    labels: dict[str, str] = field(default_factory=dict)
    recorded: dict[str, Any] = field(default_factory=dict)  # By the latest summary that another tool made.

    def tally(self, event: TimelineEvent, price: int | None, sign: int) -> None:
        """Add the event's share of the counts, or with a `sign` of -1 take it away."""
        counts = self.counts
        if self.changed_from is None or event.ts < self.changed_from:
            self.changed_from = event.ts
        for name, amount in _share(event, price):
            counts[name] = counts.get(name, 0) + sign * amount

    def models(self) -> list[str]:
        prefix = "model " if self.counts.get("logged") else "recorded model "
        return sorted(
            name.removeprefix(prefix) for name, count in self.counts.items() if count and name.startswith(prefix)
        )

    def named(self, session: Session) -> Session:
        """Return the session under the agent's name and the ticket that its latest events gave it."""
        ticket = self.labels.get("ticket", session.ticket) or None
        return replace(session, agent=self.labels.get("agent") or session.agent, ticket=ticket)

    def refresh(self, db: sqlite3.Connection, number: int, session: Session, relabel: bool) -> None:
        def events(kinds: Sequence[Kind]) -> Iterator[TimelineEvent]:
            query = f"""SELECT {COLUMNS} FROM events WHERE session = ? AND kind IN ({", ".join("?" * len(kinds))})
                ORDER BY ts, seq, id"""
            return (unpack(session, row) for row in db.execute(query, (number, *kinds)))

        def edge(order: str) -> float:
            """Return the time of the first or last activity. Being observed counts only if there is none."""
            select = f"SELECT ts FROM events WHERE session = ?1 AND kind != ?2 ORDER BY ts {order} LIMIT 1"
            found = db.execute(select, (number, "state")).fetchone() or db.execute(select, (number, "")).fetchone()
            return float(found[0]) / 1_000_000

        self.started_at, self.active_at = edge("ASC"), edge("DESC")
        # With no changed event, it is the session's description that changed, and that may bear on every state.
        self.memory = vars(snapshots.refold(db, number, session, self.changed_from or 0))
        self.changed_from = None
        first = next(events(["message" if session.relation == "subagent" else "prompt"]), None)
        self.opening = first.detail if first else None
        if relabel:
            self.labels, self.recorded = {}, {}
            for event in events(LABELLING):
                self._label(db, number, event)

    def _label(self, db: sqlite3.Connection, number: int, event: TimelineEvent) -> None:
        data = event.typed_data
        for name in ("title", "outcome", "category"):
            if (label := data[name]) and (label != "unknown" or name not in self.labels):
                self.labels[name] = label
        if event.route == "terminal":
            for naming in ("agent", "ticket"):
                if (label := data[naming]) is not None:
                    self.labels[naming] = label
        if event.kind == "session_end" and event.route == "record":
            (price,) = db.execute(
                "SELECT price FROM events WHERE session = ? AND id = ?", (number, event.id)
            ).fetchone()
            self.recorded = {"ts": event.ts, "duration_s": event.duration_s, "tokens": event.tokens, "price": price}


def _share(event: TimelineEvent, price: int | None) -> Iterator[tuple[str, int]]:
    kind, logged = event.kind, event.route not in ("record", "terminal") and event.kind != "state"
    if logged:
        yield "logged", 1
    if event.model:
        yield f"model {event.model}" if logged else f"recorded model {event.model}", 1
    if kind in _COUNTED:
        yield _COUNTED[kind], 1
    if kind == "tool_result" and event.status in FAILURES:
        yield "tool_errors", 1
    elif kind == "tool_call" or (kind == "message" and event.typed_data["sender"] is None):
        yield "replies", 1
    elif kind == "usage" and logged and event.tokens:
        yield from zip(Tokens._fields, event.tokens, strict=True)
        yield "responses", 1
        yield ("unpriced", 1) if price is None else ("price", price)
