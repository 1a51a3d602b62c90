"""Write one batch of events inside the store's transaction, with their sessions' summaries and their search index."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

from agenttrail.events import Session, TimelineEvent, merge
from agenttrail.settings import Price
from agenttrail_collector.database.event_codec import COLUMNS, insert, pack, unpack
from agenttrail_collector.database.search_index import EVENT_INDEX, indexed, searchable
from agenttrail_collector.database.session_codec import pack_session
from agenttrail_collector.sessions.loops import FailureHasher
from agenttrail_collector.sessions.prices import price
from agenttrail_collector.sessions.summary import LABELLING, StoredSession, Summary, pack_summary, stored_session
from agenttrail_collector.store.deduplication import EventKey, Retired, deduplicate, key_of

CREATE_STAGING_TABLE = "CREATE TEMP TABLE unindexed (number INTEGER PRIMARY KEY, text TEXT NOT NULL)"
_INSERT_FAMILY = """INSERT INTO families SELECT root_key, max(max(sessions.active_at, coalesce(seen_at, 0))), ?
    FROM sessions LEFT JOIN links ON session_key = key LEFT JOIN recordings ON recordings.number = recording
    WHERE root_key = ? GROUP BY 1"""
# The fields of a session that these routes may overwrite. They only fill in the others. Other routes overwrite all.
_MAY_OVERWRITE = {"otlp": ("agent", "ticket"), "hook": ("agent", "ticket"), "record": ()}


class Change(NamedTuple):
    """An event as it is now stored, and what it replaces. Prices are in billionths of a US dollar."""

    event: TimelineEvent
    price: int | None
    old: TimelineEvent | None = None
    old_price: int | None = None


class _Row(NamedTuple):
    """An event as it was stored."""

    number: int
    event: TimelineEvent
    price: int | None
    first_id: str


def _text(event: TimelineEvent) -> str:
    return searchable(event.tool, event.detail, event.body)


def _described(session: Session, events: Sequence[TimelineEvent]) -> Session:
    """Return the session with what the events say about it."""
    for reported, route in dict.fromkeys((event.session, event.route) for event in events):
        may_overwrite = _MAY_OVERWRITE.get(route)
        updates = {
            name: value
            for name, value in asdict(reported).items()
            if value and (may_overwrite is None or name in may_overwrite or not getattr(session, name))
        }
        session = replace(session, **updates)
    return session


@dataclass
class EventWriter:
    db: sqlite3.Connection
    revision: int  # The one that the store will have, if anything changes.
    now: float
    prices: Mapping[str, Price]
    failure_hasher: FailureHasher
    indexing: threading.Event  # Set when the rest of the write is SQLite's work.
    changes: list[Change] = field(default_factory=list)
    _moved: dict[EventKey, _Row] = field(default_factory=dict)  # The retired events, by the event that each became.
    _unindexed: list[tuple[int, str]] = field(default_factory=list)

    def write(self, events: Sequence[TimelineEvent]) -> bool:
        """Return whether anything changed."""
        batch = deduplicate(self.db, events)
        self._retire(batch.retired)
        by_session: dict[str, list[TimelineEvent]] = {}
        for event in batch.events:
            by_session.setdefault(event.session.key, []).append(event)
        changed = [self._write_session(members) for members in by_session.values()]
        self._index()
        return any(changed) or bool(batch.retired)

    def _rows(self, session_number: int, session: Session, ids: Iterable[str]) -> list[_Row]:
        query = f"""SELECT number, price, coalesce(first_id, id), {COLUMNS} FROM events
            WHERE session = ? AND id IN (SELECT value FROM json_each(?))"""
        rows = self.db.execute(query, (session_number, json.dumps([*ids])))
        return [_Row(number, unpack(session, row), cost, first_id) for number, cost, first_id, *row in rows]

    def _remove(self, summary: Summary, row: _Row) -> None:
        summary.tally(row.event, row.price, -1)
        self.db.execute("DELETE FROM events WHERE number = ?", (row.number,))
        if row.event.kind != "usage":
            EVENT_INDEX.remove(self.db, [(row.number, _text(row.event))])

    def _retire(self, retired: Sequence[Retired]) -> None:
        by_session: dict[str, dict[str, EventKey | None]] = {}
        for event, successor in retired:
            by_session.setdefault(event.session.key, {})[event.id] = successor
        for key, successors in by_session.items():
            stored = stored_session(self.db, key)
            assert stored, "a retired event was read from its session"
            summary = stored.summary
            for row in self._rows(stored.number, stored.session, successors):
                self._remove(summary, row)
                if successor := successors[row.event.id]:
                    self._moved[successor] = row
            if self.db.execute("SELECT 1 FROM events WHERE session = ?", (stored.number,)).fetchone():
                summary.refresh(self.db, stored.number, stored.session, self.failure_hasher, relabel=False)
            self.db.execute(
                "UPDATE sessions SET revision = ?, active_at = ?, summary = ? WHERE key = ?",
                (self.revision, summary.active_at, pack_summary(summary), key),
            )

    def _new_session(self, reported: Session) -> StoredSession:
        (number,) = self.db.execute("SELECT coalesce(max(number), 0) + 1 FROM sessions").fetchone()
        return StoredSession(number, reported.identity, Summary())

    def _write_session(self, events: Sequence[TimelineEvent]) -> bool:
        """Write the events of one session, and return whether anything changed."""
        db, reported = self.db, events[0].session
        stored = stored_session(db, reported.key) or self._new_session(reported)
        number, summary = stored.number, stored.summary
        session = summary.named(_described(stored.session, events))
        changed = self._write_events(number, summary, events) or session != stored.session
        if changed:
            relabel = any(event.kind in LABELLING for event in events)
            summary.refresh(db, number, session, self.failure_hasher, relabel)
            session = summary.named(session)
            keys = (number, session.key, session.root_key, session.id)
            contents = (self.revision, summary.active_at, pack_session(session), pack_summary(summary))
            db.execute("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*keys, *contents))
        stand_ins = {key for event in events if (key := event.typed_data["replaces"])} - {session.key}
        db.executemany("INSERT OR IGNORE INTO replaced VALUES (?, ?)", ((key, session.key) for key in stand_ins))
        for root_key in {stored.session.root_key, session.root_key}:
            db.execute("DELETE FROM families WHERE root_key = ?", (root_key,))
            db.execute(_INSERT_FAMILY, (self.now, root_key))
        return changed

    def _write_events(self, session_number: int, summary: Summary, events: Sequence[TimelineEvent]) -> bool:
        """An event that changes is removed and inserted again, so that it gets a new number."""
        arrived: dict[str, TimelineEvent] = {}
        for event in events:
            arrived[event.id] = merge(arrived[event.id], event) if event.id in arrived else event
        moved = self._moved
        replaced = {event.id: moved[key_of(event)] for event in events if key_of(event) in moved} if moved else {}
        for old in self._rows(session_number, events[0].session, arrived) if summary.active_at else ():
            new = arrived[old.event.id] = merge(old.event, arrived[old.event.id])
            if replace(new, session=old.event.session) == old.event and price(new, self.prices) == old.price:
                del arrived[new.id]
            else:
                replaced[new.id] = old
                self._remove(summary, old)
        (last,) = self.db.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'events'").fetchone()
        rows = []
        for number, event in enumerate(arrived.values(), last + 1):
            cost, was = price(event, self.prices), replaced.get(event.id)
            summary.tally(event, cost, 1)
            self.changes.append(Change(event, cost, was.event, was.price) if was else Change(event, cost))
            first_id = was.first_id if was and was.first_id != event.id else None
            rows.append((number, session_number, first_id, cost, *pack(event)))
            if event.kind != "usage":
                self._unindexed.append((number, indexed(_text(event))))
        insert(self.db, rows)
        return bool(rows)

    def _index(self) -> None:
        """Index the batch in one statement: the index writes one segment, and other threads can run meanwhile."""
        if self._unindexed:
            self.db.executemany("INSERT INTO unindexed VALUES (?, ?)", self._unindexed)
            self._unindexed = []
            self.indexing.set()
            self.db.execute(f"INSERT INTO {EVENT_INDEX.name} (rowid, text) SELECT number, text FROM unindexed")
            self.db.execute("DELETE FROM unindexed")
