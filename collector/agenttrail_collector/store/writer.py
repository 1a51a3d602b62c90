"""The one writer of the store. A batch is on disk, whole, before `send` returns.

It keeps nothing in memory between batches, so several processes can write to one store.
"""

import json
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from agenttrail.bookmarks import Bookmark
from agenttrail.cleaning import MAX_BODY, clean
from agenttrail.database import explained, open_database, transaction
from agenttrail.events import Session, TimelineEvent, merge
from agenttrail.ids import digest
from agenttrail.sending.sink import Destination, ShipperReport
from agenttrail.settings import Price
from agenttrail.terminal import TerminalRecord
from agenttrail_collector.database import schema
from agenttrail_collector.database.changes import ChangeFeed
from agenttrail_collector.database.connections import Readers
from agenttrail_collector.database.drops import Drop, count_drops
from agenttrail_collector.database.event_codec import COLUMNS, insert, pack, unpack
from agenttrail_collector.database.search_index import EVENT_INDEX, indexed, searchable
from agenttrail_collector.database.session_codec import pack_session
from agenttrail_collector.sessions.loops import FailureHasher
from agenttrail_collector.sessions.prices import price
from agenttrail_collector.sessions.summary import LABELLING, Summary, pack_summary, stored_session
from agenttrail_collector.store import bookmark_store
from agenttrail_collector.store.deduplication import Key, Matched, key_of, match
from agenttrail_collector.store.group_commit import GroupCommit
from agenttrail_collector.terminals import recording_store

_COUNT_FAMILY = """INSERT INTO families SELECT root_key, max(max(sessions.active_at, coalesce(seen_at, 0))), ?
    FROM sessions LEFT JOIN links ON session_key = key LEFT JOIN recordings ON recordings.number = recording
    WHERE root_key = ? GROUP BY 1"""
_CUT = Drop(f"text cut to {MAX_BODY:,} characters", "cut")
_OVERRIDES = {"otlp": ("agent", "ticket"), "hook": ("agent", "ticket"), "record": ()}


class _Row(NamedTuple):
    """An event as it was stored."""

    event: TimelineEvent
    price: int | None
    first_id: str


class Change(NamedTuple):
    """An event as it is now stored, and what it replaces. Prices are in billionths of a US dollar."""

    event: TimelineEvent
    price: int | None
    old: TimelineEvent | None = None
    old_price: int | None = None


def _text(event: TimelineEvent) -> str:
    return searchable(event.tool, event.detail, event.body)


def _described(known: Session, events: Sequence[TimelineEvent]) -> Session:
    """Return the session with what the events add. A lesser route only fills gaps, though a live one can rename."""
    for said, route in dict.fromkeys((event.session, event.route) for event in events):
        overrides = _OVERRIDES.get(route)
        news = {
            name: value
            for name, value in asdict(said).items()
            if value and (overrides is None or name in overrides or not getattr(known, name))
        }
        known = replace(known, **news)
    return known


def _stored(db: sqlite3.Connection, number: int, session: Session, ids: Iterable[str]) -> list[tuple[int, _Row]]:
    query = f"""SELECT number, price, coalesce(first_id, id), {COLUMNS} FROM events
        WHERE session = ? AND id IN (SELECT value FROM json_each(?))"""
    rows = db.execute(query, (number, json.dumps([*ids])))
    return [(at, _Row(unpack(session, row), cost, first_id)) for at, cost, first_id, *row in rows]


class Store:
    """A `TerminalSink`. Naming a `retention_s` saves it; otherwise the saved one holds."""

    def __init__(
        self,
        home: Path,
        retention_s: float | None = None,
        prices: Mapping[str, Price] | None = None,
        clock: Callable[[], float] = time.time,
        volatile_labels: Iterable[str] = (),
    ) -> None:
        self.failure_hasher = FailureHasher(volatile_labels)
        self.path, self.clock, self._prices = home / schema.FILE_NAME, clock, prices or {}
        self.observer: Callable[[Sequence[Change]], None] = lambda changes: None  # Called after each commit.
        self.indexing = threading.Event()  # Set when the rest of a write is SQLite's work.
        self.changes = ChangeFeed(self.path)
        self._written: list[Change] = []
        self._terminals = GroupCommit(self._commit_terminal)
        self._texts: list[tuple[int, str]] = []
        self._db, self._lock = open_database(self.path, schema.MIGRATIONS), threading.Lock()
        self.readers = Readers(self.path)
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute("PRAGMA cache_size = -16000")
        self._db.execute("PRAGMA temp_store = MEMORY")
        with self.writing() as db:
            db.execute("CREATE TEMP TABLE unindexed (number INTEGER PRIMARY KEY, text TEXT NOT NULL)")
            saved = db.execute("SELECT retention_s, prices FROM store").fetchone()
            wanted = (retention_s or saved[0], digest(sorted(self._prices.items())) if self._prices else "")
            self.retention_lowered = wanted[0] < saved[0]
            if wanted != saved:
                db.execute(
                    "UPDATE store SET retention_s = ?, prices = ?, epoch = epoch + 1, revision = revision + 1", wanted
                )

    @contextmanager
    def writing(self, wait: bool = True) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                with transaction(self._db, wait):
                    yield self._db
                self.observer(self._written)
            finally:
                self._written, self._texts = [], []
        self.changes.publish()

    def in_steps(self, step: Callable[[sqlite3.Connection], bool], wait: bool = True) -> Iterator[float]:
        """Repeat `step`, a transaction each, while it says that there may be more to do. Yield how long each took."""
        more = True
        while more:
            with self.writing(wait) as db:
                began, more = time.monotonic(), step(db)
            yield time.monotonic() - began

    def destination(self) -> Destination:
        with self._lock, explained(self._db):
            return Destination(*self._db.execute("SELECT id || '.' || epoch, retention_s FROM store").fetchone())

    def send(self, events: Sequence[TimelineEvent]) -> dict[str, int]:
        self.receive(events, {})
        return {}

    def send_terminal(self, records: Sequence[TerminalRecord]) -> None:
        self.receive([], {}, records)

    def _commit_terminal(self, records: Sequence[TerminalRecord]) -> None:
        with self.writing() as db:
            self._write(db, [], {}, records)

    def receive(
        self,
        events: Sequence[TimelineEvent],
        refused: Mapping[str, int],
        terminal: Sequence[TerminalRecord] = (),
        bookmarks: Sequence[Bookmark] = (),
        cut: int = 0,
    ) -> None:
        """Store clean events, terminal records and bookmarks.

        Also count the records that were `refused` on their way here, by reason, and the texts that were `cut`.
        """
        drops = {Drop(reason, "refused"): count for reason, count in refused.items()} | ({_CUT: cut} if cut else {})
        if terminal and not (events or drops or bookmarks):  # Many terminals each send a little at a time.
            self._terminals.write(terminal)
            return
        with self.writing() as db:
            self._write(db, events, drops, terminal)
            if bookmark_store.write(db, bookmarks):
                db.execute("UPDATE store SET revision = revision + 1")

    def count_drops(self, drops: Mapping[Drop, int]) -> None:
        with self.writing() as db:
            self._write(db, [], drops, ())

    def set_ticket(self, session: Session, ticket: str) -> None:
        event = recording_store.ticket_event(Session(session.harness, session.id, session.scope), ticket, self.clock())
        clean(event)
        with self.writing() as db:
            recording_store.note_ticket(db, session, event.typed_data["ticket"] or "", event.ts)
            self._write(db, [event], {}, ())

    def _write(
        self,
        db: sqlite3.Connection,
        events: Sequence[TimelineEvent],
        drops: Mapping[Drop, int],
        terminal: Sequence[TerminalRecord],
    ) -> None:
        revision = db.execute("SELECT revision + 1 FROM store").fetchone()[0]
        by_session: dict[str, list[TimelineEvent]] = {}
        matched = match(db, (*events, *recording_store.write_links(db, events)))
        for event in matched.events:
            by_session.setdefault(event.session.key, []).append(event)
        moved = self._retire(db, matched, revision)
        changed = [self._write_session(db, members, revision, moved) for members in by_session.values()]
        self._index(db)
        shown, gaps = recording_store.write_records(db, terminal, revision)
        count_drops(db, {**drops, **({recording_store.GAP: gaps} if gaps else {})})
        if any(changed) or matched.retired or shown or drops:
            db.execute("UPDATE store SET revision = ?", (revision,))

    def _index(self, db: sqlite3.Connection) -> None:
        """Add the batch's words in one statement: the index writes one segment, and the interpreter is left free."""
        if self._texts:
            db.executemany("INSERT INTO unindexed VALUES (?, ?)", self._texts)
            self._texts = []
            self.indexing.set()
            db.execute(f"INSERT INTO {EVENT_INDEX.name} (rowid, text) SELECT number, text FROM unindexed")
            db.execute("DELETE FROM unindexed")

    def _remove(self, db: sqlite3.Connection, summary: Summary, number: int, row: _Row) -> None:
        summary.tally(row.event, row.price, -1)
        db.execute("DELETE FROM events WHERE number = ?", (number,))
        if row.event.kind != "usage":
            EVENT_INDEX.remove(db, [(number, _text(row.event))])

    def _retire(self, db: sqlite3.Connection, matched: Matched, revision: int) -> dict[Key, _Row]:
        """Take out the copies that were matched, and return them by the event that each became."""
        by_session: dict[str, dict[str, Key | None]] = {}
        for event, heir in matched.retired:
            by_session.setdefault(event.session.key, {})[event.id] = heir
        moved = {}
        for key, heirs in by_session.items():
            stored = stored_session(db, key)
            assert stored, "a retired event was read from its session"
            summary = stored.summary
            for number, row in _stored(db, stored.number, stored.session, heirs):
                self._remove(db, summary, number, row)
                if heir := heirs[row.event.id]:
                    moved[heir] = row
            if db.execute("SELECT 1 FROM events WHERE session = ?", (stored.number,)).fetchone():
                summary.refresh(db, stored.number, stored.session, self.failure_hasher, relabel=False)
            db.execute(
                "UPDATE sessions SET revision = ?, active_at = ?, summary = ? WHERE key = ?",
                (revision, summary.active_at, pack_summary(summary), key),
            )
        return moved

    def _write_session(
        self, db: sqlite3.Connection, events: Sequence[TimelineEvent], revision: int, moved: Mapping[Key, _Row]
    ) -> bool:
        first = events[0].session
        if stored := stored_session(db, first.key):
            number, known, summary = stored.number, stored.session, stored.summary
        else:
            number = db.execute("SELECT coalesce(max(number), 0) + 1 FROM sessions").fetchone()[0]
            known, summary = Session(first.harness, first.id, first.scope), Summary()
        session = summary.named(_described(known, events))
        written = self._write_events(db, number, summary, events, moved)
        if written or session != known:
            relabel = any(event.kind in LABELLING for event in events)
            summary.refresh(db, number, session, self.failure_hasher, relabel)
            session = summary.named(session)
            about, totals = pack_session(session), pack_summary(summary)
            db.execute(
                "INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (number, session.key, session.root_key, session.id, revision, summary.active_at, about, totals),
            )
        stand_ins = {key for event in events if (key := event.typed_data["replaces"])} - {session.key}
        db.executemany("INSERT OR IGNORE INTO replaced VALUES (?, ?)", ((key, session.key) for key in stand_ins))
        for root_key in {known.root_key, session.root_key}:
            db.execute("DELETE FROM families WHERE root_key = ?", (root_key,))
            db.execute(_COUNT_FAMILY, (self.clock(), root_key))
        return written or session != known

    def _write_events(
        self,
        db: sqlite3.Connection,
        session: int,
        summary: Summary,
        events: Sequence[TimelineEvent],
        moved: Mapping[Key, _Row],
    ) -> bool:
        arrived: dict[str, TimelineEvent] = {}
        for event in events:
            arrived[event.id] = merge(arrived[event.id], event) if event.id in arrived else event
        replaced = {event.id: moved[key_of(event)] for event in events if key_of(event) in moved} if moved else {}
        for number, old in _stored(db, session, events[0].session, arrived) if summary.active_at else ():
            new = arrived[old.event.id] = merge(old.event, arrived[old.event.id])
            if replace(new, session=old.event.session) == old.event and price(new, self._prices) == old.price:
                del arrived[new.id]
            else:
                replaced[new.id] = old
                self._remove(db, summary, number, old)
        last = db.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'events'").fetchone()[0]
        rows = []
        for number, event in enumerate(arrived.values(), last + 1):
            cost, was = price(event, self._prices), replaced.get(event.id)
            summary.tally(event, cost, 1)
            self._written.append(Change(event, cost, was.event, was.price) if was else Change(event, cost))
            first_id = was.first_id if was and was.first_id != event.id else None
            rows.append((number, session, first_id, cost, *pack(event)))
            if event.kind != "usage":
                self._texts.append((number, indexed(_text(event))))
        insert(db, rows)
        return bool(rows)

    def report(self, report: ShipperReport) -> None:
        encoded = json.dumps(asdict(report))
        with self.writing() as db:
            if db.execute("SELECT report FROM shippers WHERE host = ?", (report.host,)).fetchone() != (encoded,):
                db.execute("UPDATE store SET revision = revision + 1")
            db.execute("INSERT OR REPLACE INTO shippers VALUES (?, ?, ?)", (report.host, self.clock(), encoded))

    def close(self) -> None:
        self.readers.close()
        with self._lock:
            self._db.close()
