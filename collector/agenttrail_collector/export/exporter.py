"""One exporter: pack what is new, post it, and wait out whatever goes wrong. The store is its queue."""

import fcntl
import logging
import math
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

from agenttrail.database import empty_the_wal, failure, private_folder
from agenttrail.errors import Unavailable, retry_after
from agenttrail.ids import digest
from agenttrail.sending.backoff import Backoff
from agenttrail.sending.replies import Reply, Verdict, offer, outage
from agenttrail.settings import Endpoint
from agenttrail_collector.database.changes import QUIET_S
from agenttrail_collector.database.connections import connect
from agenttrail_collector.database.drops import Drop
from agenttrail_collector.export.ledger import Ledger, QueuedRequest
from agenttrail_collector.export.ledger_types import Facts
from agenttrail_collector.export.packing.lanes import Lanes, Order, Terms
from agenttrail_collector.export.reader import StoreReader
from agenttrail_collector.export.targets import COLLECTOR, TargetKind
from agenttrail_collector.export.transport import Transport, unavailable
from agenttrail_collector.export.wire import REPORT, empty_request, halves
from agenttrail_collector.store.retention import deletion_floor
from agenttrail_collector.store.writer import Store

logger = logging.getLogger(__name__)

FOLDER = "exports"
DROP_REASONS = {
    "refused": "refused",
    "future": "dated in the future",
    "expired": "expired before it was sent",
    "too_old": "older than retention",
    "withheld": "held text, and export_text is off",
}
_LIVE_SHARE = 0.05  # Of one core. Steps that cost more are spaced further apart.
_LONGEST_GATHER_S = 1
_LEAST_IDLE_S = 1
_LOCK_RETRY_S = 1
_FIRST_RETRY_S = 0.25
_LONGEST_RETRY_S = 5
_FAILURES_BEFORE_WARNING = 3
_TIDY_EVERY_S = 600
_IDENTIFY_EVERY_S = 5
_HEARTBEATS_EVERY_S = 5
_FAILURES_BEFORE_SUSPECTING = 4
_SUSPECT_WAIT_S = 60
_MAY_BLAME_A_RECORD = (429, 500)  # These usually pass, but an endpoint can also give them to one record every time.


class Backlog(NamedTuple):
    records: int
    lag_s: float


class Exporter:
    def __init__(
        self,
        name: str,
        kind: TargetKind,
        endpoint: Endpoint,
        store: Store,
        with_text: bool = True,
        target_ids: tuple[str, ...] = (),
    ) -> None:
        """`name` labels the ledger's file, the metrics and the log."""
        self.name = name
        self._kind = kind
        self._store = store
        self._with_text = with_text
        self._transport = Transport(name, endpoint, store.path.parent)
        private_folder(folder := store.path.parent / FOLDER)
        self.path = folder / f"{name}-{digest(self._transport.address, endpoint.tenant, endpoint.username)}.db"
        self.ledger = Ledger(self.path)
        self.wake = threading.Event()
        self.sent = 0
        self.failures = 0
        self._lanes = Lanes(Terms(store.path, self.path, store.failure_hasher, with_text, target_ids), self.ledger)
        self._packing_s = 0.0  # The CPU time of the steps that it has taken to catch up.
        self._last_step_worked = False
        self._failing_since: float | None = None
        self._due_at = math.inf  # When the ledger next has something to do, even if the store does not change.
        self._accepted: dict[int, Reply] = {}  # By request, until the ledger has noted it.
        self._forwarded_at: dict[str, float] = {}  # The time of the last heartbeat of each recording and shipper.
        self._chore_done_at: dict[str, float] = {}

    def _is_due(self, chore: str, every_s: float) -> bool:
        now = self._store.clock()
        if due := not 0 <= now - self._chore_done_at.get(chore, 0) < every_s:
            self._chore_done_at[chore] = now
        return due

    def step(self) -> bool:
        """Send one request if anything is waiting, and return whether more may be.

        Raises:
            Unavailable: Nothing is lost, and the step should be taken again later.
        """
        try:
            if self._kind.may_be_collector and not self._last_step_worked:
                self._check_takes_otlp()
                self._identify()
            elif self._kind.is_collector and self._is_due("identify", _IDENTIFY_EVERY_S):
                self._identify()
            queued, unfinished = self._pack()
            if queued:
                self._send(queued)
        except Unavailable:
            self._last_step_worked = False
            self.failures += 1
            self._failing_since = self._failing_since or self._store.clock()
            raise
        self._last_step_worked, self._failing_since = True, None
        return unfinished

    def _post_nothing(self) -> Reply:
        return self._transport.post(empty_request(self._kind.probe_path))

    def _check_takes_otlp(self) -> None:
        """Until it takes OTLP, a collector that is starting or refuses our token looks like any other endpoint."""
        if (reply := outage(self._post_nothing)) and reply.status != 400:
            raise unavailable(reply)

    def _identify(self) -> None:
        """Find out whether the endpoint is a collector, and start over if it has another store than before."""
        identity = self._transport.collector_identity()
        if identity and identity.partition(".")[0] == self._store.store_info().identity.partition(".")[0]:
            raise Unavailable("is this collector itself. Check its URL.")
        with self.ledger.changing():
            if identity and identity != self.ledger.facts().collector_identity:
                self.ledger.start_over(remember_sent=False)
                self.ledger.update_facts(Facts(collector_identity=identity))
                self._forwarded_at.clear()
            if self.ledger.facts().collector_identity:
                self._kind = COLLECTOR

    def _pack(self) -> tuple[QueuedRequest | None, bool]:
        """Fill the lanes that are free. Return the next request, and whether there is more to do after it."""
        ledger, now = self.ledger, self._store.clock()
        if self._is_due("tidy", _TIDY_EVERY_S):
            with self._lanes.changing(now) as reader:
                dropped = self._tidy(reader)
            empty_the_wal(self.path)
            self._count(dropped)
        with_heartbeats = self._kind.is_collector and self._is_due("heartbeats", _HEARTBEATS_EVERY_S)
        filled = self._lanes.fill(Order(self._kind, now, self._forwarded_at if with_heartbeats else None))
        if filled.forwarded_at is not None:
            self._forwarded_at = filled.forwarded_at
        self._packing_s += filled.cpu_s
        self._count(filled.dropped)
        with ledger.changing():
            queued = ledger.next_request(now)
            if not queued and not filled.unfinished and self._is_due("caught up", _TIDY_EVERY_S):
                ledger.update_facts(Facts(caught_up_at=now))
            self._due_at = ledger.next_due()
            return queued, filled.unfinished or ledger.holds_more_than(queued, now)

    def _tidy(self, reader: StoreReader) -> Counter[str]:
        """Follow a change of store or of retention, and discard what may no longer be sent. Return the drops."""
        ledger, facts, retention_s = self.ledger, self.ledger.facts(), reader.queries.retention_s
        if facts.store_id != reader.store_id:  # The rows of a new store have other numbers, but the same ids.
            ledger.start_over(remember_sent=True)
            ledger.update_facts(Facts(store_id=reader.store_id, caught_up_at=reader.now))
        elif facts.retention_s < retention_s and not self._kind.is_sent_expired_events:
            ledger.move_cursor("events", 0)
        ledger.update_facts(Facts(retention_s=retention_s))
        ledger.forget_all_but(reader.session_keys(), reader.expired_before)
        return Counter(
            expired=ledger.discard(reader.expired_before), withheld=ledger.discard(with_text=not self._with_text)
        )

    def _count(self, dropped: Counter[str]) -> None:
        drops = {
            Drop(f"not exported to {self.name}: {DROP_REASONS[cause]}", cause, self.name): count
            for cause, count in dropped.items()
            if count
        }
        if drops:
            self._store.count_drops(drops)

    def _send(self, queued: QueuedRequest) -> None:
        request = queued.request
        # On a full disk the ledger cannot note that a request was accepted, and it must not go again for that.
        reply = self._accepted.get(queued.id) or offer(partial(self._transport.post, request), self._post_nothing)
        if reply.verdict is Verdict.ACCEPTED or (reply.verdict is Verdict.PARTLY_REFUSED and self._may_drop(reply)):
            self._accepted[queued.id] = reply
            with self.ledger.changing():
                self.ledger.dequeue(queued)
                self.ledger.update_facts(Facts(has_accepted=1))
            del self._accepted[queued.id]
            self.sent += request.records - reply.rejected if request.path != REPORT else 0
            self._count_refused(reply.rejected)
        elif reply.refuses_request and request.records > 1:
            with self.ledger.changing():
                self.ledger.dequeue(queued, halves(request))
        elif reply.refuses_request and self._may_drop(reply):
            with self.ledger.changing():
                self.ledger.dequeue(queued)
            self._count_refused(1)
        else:
            if reply.refuses_request or reply.status in _MAY_BLAME_A_RECORD:
                self._note_failure(queued, reply)
            raise unavailable(reply)

    def _may_drop(self, reply: Reply) -> bool:
        """An error status costs no record until the endpoint has accepted one, because its limits may be wrong."""
        if reply.response and reply.response.is_success:
            return True
        with self.ledger.changing():
            return bool(self.ledger.facts().has_accepted)

    def _note_failure(self, queued: QueuedRequest, reply: Reply) -> None:
        """Halve a request that keeps failing, and set a single record aside, so that it holds up no others."""
        is_suspect = reply.refuses_request or queued.failures + 1 >= _FAILURES_BEFORE_SUSPECTING
        with self.ledger.changing():
            if is_suspect and queued.request.records > 1:
                self.ledger.dequeue(queued, halves(queued.request))
            else:
                self.ledger.count_failure(queued, self._store.clock() + _SUSPECT_WAIT_S if is_suspect else 0)

    def _count_refused(self, count: int) -> None:
        if count and not self._failing_since and self._is_due("refusal", _TIDY_EVERY_S):
            logger.warning("%s refused records for good. `agenttrail doctor` counts them.", self._title())
        self._count(Counter(refused=count))

    def _title(self) -> str:
        return f"The {self.name} exporter's endpoint, {self._transport.address},"

    def backlog(self) -> Backlog:
        """Return what has yet to be sent. It may be called from any thread."""
        waiting = self.ledger.waiting()
        with closing(connect(self._store.path)) as db:
            reader = StoreReader(db, self._store.clock(), self._store.failure_hasher)
            unread = (reader.latest_cursor(table) - waiting.cursors.get(table, 0) for table in self._kind.tables)
            records = waiting.records + sum(max(0, count) for count in unread)
        times = [each for each in (waiting.live_since, records and self._failing_since) if each]
        return Backlog(records, max(0, reader.now - min(times, default=reader.now)))

    def run(self, stop: threading.Event) -> None:
        """Of several collectors on one data folder, one at a time exports to each endpoint."""
        with self.path.with_suffix(".lock").open("w") as lock, self._store.changes.waking_thread(self.wake, stop):
            while not stop.is_set():
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    stop.wait(_LOCK_RETRY_S)
                else:
                    with self._lanes.using_a_worker():
                        self._keep_stepping(stop)
                    with suppress(Unavailable, sqlite3.Error):
                        self.step()  # This sends the line of our own log that says that we stopped.

    def _keep_stepping(self, stop: threading.Event) -> None:
        backoff = Backoff(_FIRST_RETRY_S, _LONGEST_RETRY_S)
        more, began = False, 0.0
        while not stop.is_set():
            if not more:  # The steps that it takes to catch up count as one.
                began, self._packing_s = time.monotonic(), 0
            try:
                more = self.step()
            except Exception as error:  # No failure of an exporter may stop the collector.
                delay_s = backoff.failed(retry_after(error))
                if backoff.failures == _FAILURES_BEFORE_WARNING:
                    logger.warning("%s %s Nothing is lost; retrying.", self._title(), self._cause(error))
                stop.wait(delay_s)
                continue
            if backoff.failures >= _FAILURES_BEFORE_WARNING:
                logger.warning("%s answers again.", self._title())
            backoff.succeeded()
            if not more and self.wake.wait(min(QUIET_S, max(_LEAST_IDLE_S, self._due_at - self._store.clock()))):
                affordable_s = min(_LONGEST_GATHER_S, self._packing_s / _LIVE_SHARE)
                stop.wait(max(0, began + max(self._kind.gather_s, affordable_s) - time.monotonic()))
            self.wake.clear()

    def _cause(self, error: Exception) -> str:
        if isinstance(error, sqlite3.DatabaseError):
            return f"has to wait. {failure(self._store.path, error, 'read')}"
        if isinstance(error, Unavailable):
            return f"has to wait. {error}" if isinstance(error.__cause__, sqlite3.Error) else str(error)
        return f"could not be served: {error!r}."

    def close(self) -> None:
        self._transport.close()
        self._lanes.close()
        self.ledger.close()


def delete_unused_ledgers(store: Store, exporters: Sequence[Exporter]) -> None:
    """A ledger whose endpoint is no longer set may still hold a request, which must not outlive retention."""
    with store.writing() as db:
        floor = deletion_floor(db, store.clock())
    for path in {*(store.path.parent / FOLDER).glob("*.db")} - {each.path for each in exporters}:
        files = [*path.parent.glob(f"{path.stem}.*")]
        if all(each.stat().st_mtime < floor for each in files):
            for each in files:
                each.unlink(missing_ok=True)
