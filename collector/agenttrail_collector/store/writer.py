"""The one writer of the store. A batch is on disk, whole, before `send` returns.

It keeps nothing in memory between batches, so several processes can write to one store.
"""

import json
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from agenttrail.bookmarks import Bookmark
from agenttrail.cleaning import MAX_BODY, clean
from agenttrail.database import Progress, explained, no_progress, open_database, transaction
from agenttrail.errors import Unavailable
from agenttrail.events import Session, TimelineEvent
from agenttrail.ids import digest
from agenttrail.sending.sink import ShipperReport, StoreInfo
from agenttrail.settings import Price
from agenttrail.terminal import TerminalRecord
from agenttrail_collector.database import schema
from agenttrail_collector.database.changes import ChangeFeed
from agenttrail_collector.database.connections import Readers
from agenttrail_collector.database.drops import Drop, count_drops
from agenttrail_collector.sessions import listing
from agenttrail_collector.sessions.loops import FailureHasher
from agenttrail_collector.store import bookmark_store, forgotten, upkeep
from agenttrail_collector.store.event_writer import Change, EventWriter
from agenttrail_collector.terminals import recording_store

_CUT = Drop(f"text cut to {MAX_BODY:,} characters", "cut")
_UPKEEP_GAP_S = 0.5


class _Settings(NamedTuple):
    """When one of these changes, shippers read their logs again."""

    retention_s: float
    prices_digest: str


class Store:
    """A `TerminalSink`. Naming a `retention_s` saves it; otherwise the saved one holds."""

    def __init__(
        self,
        home: Path,
        retention_s: float | None = None,
        prices: Mapping[str, Price] | None = None,
        clock: Callable[[], float] = time.time,
        volatile_labels: Iterable[str] = (),
        upgrading: Progress = no_progress,
    ) -> None:
        self.failure_hasher = FailureHasher(volatile_labels)
        self.path, self.clock, self.prices = home / schema.FILE_NAME, clock, prices or {}
        self.observer: Callable[[Sequence[Change]], None] = lambda changes: None  # Called after each commit.
        self.changes = ChangeFeed(self.path)
        self._written: list[Change] = []  # By the open transaction.
        self._is_kept_up = False  # A thread runs `keep_up`.
        self._db, self._lock = open_database(self.path, schema.MIGRATIONS, upgrading), threading.Lock()
        self.readers = Readers(self.path)
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute("PRAGMA cache_size = -16000")
        self._db.execute("PRAGMA temp_store = MEMORY")
        with self.writing() as db:
            saved = _Settings(*db.execute("SELECT retention_s, prices FROM store").fetchone())
            prices_digest = digest(sorted(self.prices.items())) if self.prices else ""
            wanted = _Settings(retention_s or saved.retention_s, prices_digest)
            self.retention_lowered = wanted.retention_s < saved.retention_s
            if wanted != saved:
                db.execute(
                    "UPDATE store SET retention_s = ?, prices = ?, epoch = epoch + 1, revision = revision + 1", wanted
                )
        upkeep.resume(self._db, clock(), self.prices, self.failure_hasher)
        upkeep.fill_listing(self._db, clock(), upgrading)

    def keep_totals_for(self, seconds: float) -> None:
        """Like the retention, this holds until another is named."""
        with self.writing() as db:
            db.execute("UPDATE store SET totals_s = ?", (seconds,))

    @contextmanager
    def writing(self, wait: bool = True) -> Iterator[sqlite3.Connection]:
        """Open a transaction, and after its commit tell the observer and the followers."""
        with self._lock:
            try:
                with transaction(self._db, wait):
                    yield self._db
                self.observer(self._written)
            finally:
                self._written = []
        self.changes.publish()

    def in_steps(self, step: Callable[[sqlite3.Connection], bool], wait: bool = True) -> Iterator[float]:
        """Repeat `step`, a transaction each, while it says that there may be more to do. Yield how long each took."""
        more = True
        while more:
            with self.writing(wait) as db:
                began, more = time.monotonic(), step(db)
            yield time.monotonic() - began

    def _event_writer(self, db: sqlite3.Connection) -> EventWriter:
        return EventWriter(db, upkeep.next_revision(db), self.clock(), self.prices, self.failure_hasher)

    def _catch_up(self, stop: threading.Event) -> None:
        """Do the work that writes have left for later. Other writers get at least half of the time."""
        with suppress(Unavailable):  # The work stays noted, and ingest reports a store that is out of order.
            with self._lock, explained(self._db):
                has_slept, is_due = listing.has_missed_a_sleep(self._db), upkeep.is_due(self._db, self.clock())
            if has_slept:
                with self.writing() as db:
                    listing.note_sleeps(db)
            for took_s in self.in_steps(lambda db: upkeep.step(self._event_writer(db))) if has_slept or is_due else ():
                if stop.wait(took_s):
                    return

    def catch_up(self) -> None:
        """Return once no work is left for later, unless `keep_up` sees to that."""
        if not self._is_kept_up:
            self._catch_up(threading.Event())

    def keep_up(self, stop: threading.Event) -> None:
        """Do that work on this thread, so that no sender waits for it."""
        self._is_kept_up = True
        for _ in self.changes.follow(stop, gap_s=_UPKEEP_GAP_S):
            self._catch_up(stop)

    def store_info(self) -> StoreInfo:
        with self._lock, explained(self._db):
            return StoreInfo(*self._db.execute("SELECT id || '.' || epoch, retention_s FROM store").fetchone())

    def send(self, events: Sequence[TimelineEvent]) -> dict[str, int]:
        self.receive(events, {})
        return {}

    def send_terminal(self, records: Sequence[TerminalRecord]) -> None:
        self.receive([], {}, records)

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
        with self.writing() as db:
            self._write(db, events, drops, terminal)
            gone = forgotten.among(db, {each.session.root_key for each in bookmarks}) if bookmarks else ()
            if bookmark_store.write(db, [each for each in bookmarks if each.session.root_key not in gone]):
                db.execute("UPDATE store SET revision = revision + 1")
        self.catch_up()

    def count_drops(self, drops: Mapping[Drop, int]) -> None:
        with self.writing() as db:
            self._write(db, [], drops, ())

    def set_ticket(self, session: Session, ticket: str) -> None:
        event = recording_store.ticket_event(session.identity, ticket, self.clock())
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
        writer = self._event_writer(db)
        revision = writer.revision
        if has_forgotten := forgotten.is_any(db):
            events = forgotten.other_events(db, events, self.prices)
        events_changed = writer.write([*events, *recording_store.write_links(db, events)])
        self._written += writer.changes
        if events_changed:
            upkeep.after_write(writer)
        terminal = forgotten.other_records(db, terminal) if has_forgotten else terminal
        terminals_changed, gaps = recording_store.write_records(db, terminal, revision)
        count_drops(db, {**drops, recording_store.GAP: gaps} if gaps else drops)
        if events_changed or terminals_changed or drops:
            db.execute("UPDATE store SET revision = ?", (revision,))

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
