"""One exporter: pack what is new, post it, and wait out whatever goes wrong. The store is its queue."""

import fcntl
import logging
import math
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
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
from agenttrail_collector.export.builder import Batch
from agenttrail_collector.export.ledger import HISTORY, LIVE, Ledger, Queued
from agenttrail_collector.export.loki import LokiBatch
from agenttrail_collector.export.otlp import MirrorBatch, OtlpBatch, TraceBatch
from agenttrail_collector.export.packer import Packer
from agenttrail_collector.export.reader import View
from agenttrail_collector.export.transport import Transport, unavailable
from agenttrail_collector.export.wire import REPORT, empty_parcel, halves, within_limit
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
_KINDS: dict[str, type[Batch]] = {"loki": LokiBatch, "tempo": TraceBatch}
_LIVE_SHARE = 0.05  # Of one core. Looks that cost more are spaced further apart.
_LOOK_EVERY_S = 1
_FIRST_RETRY_S = 0.25
_LONGEST_RETRY_S = 5
_FAILURES_BEFORE_WARNING = 3
_TIDY_EVERY_S = 600
_SIGNS_EVERY_S = 5
_FAILURES_BEFORE_SUSPECTING = 4
_SUSPECT_WAIT_S = 60
_MAY_BLAME_A_RECORD = (429, 500)  # These usually pass, but an endpoint can also give them to one record every time.


class Backlog(NamedTuple):
    records: int
    lag_s: float


class Exporter:
    """`name` is `loki`, `tempo`, or any other for an OTLP endpoint."""

    def __init__(self, name: str, endpoint: Endpoint, store: Store, with_text: bool = True) -> None:
        self.name, self._store, self._with_text = name, store, with_text
        self._transport = Transport(name, endpoint, store.path.parent)
        private_folder(folder := store.path.parent / FOLDER)
        self.path = folder / f"{name}-{digest(self._transport.address, endpoint.tenant, endpoint.username)}.db"
        self.ledger = Ledger(self.path)
        self.wake = threading.Event()
        self.sent = self.failures = 0
        self._kind = _KINDS.get(name, OtlpBatch)
        self._db: sqlite3.Connection | None = None
        self._is_reached = False
        self._due_at = math.inf  # When the ledger next has something to do of itself.
        self._taken: dict[int, Reply] = {}  # By parcel, until the ledger has noted it.
        self._failing_since: float | None = None
        self._passed_on: dict[str, float] = {}
        self._done_at: dict[str, float] = {}

    def _is_due(self, chore: str, every_s: float) -> bool:
        now = self._store.clock()
        if due := not 0 <= now - self._done_at.get(chore, 0) < every_s:
            self._done_at[chore] = now
        return due

    @contextmanager
    def _view(self) -> Iterator[View]:
        self._db = self._db or connect(self._store.path)
        self._db.execute("BEGIN")
        try:
            yield View(self._db, self._store.clock(), self._store.failure_hasher)
        finally:
            self._db.rollback()

    def step(self) -> bool:
        """Send one request if anything is waiting, and return whether more may be.

        Raises:
            Unavailable: Nothing is lost, and the step should be taken again later.
        """
        try:
            if self.name not in _KINDS and not self._is_reached:
                self._reach()
                self._identify()
            elif self._kind is MirrorBatch and self._is_due("identify", _SIGNS_EVERY_S):
                self._identify()
            queued, unfinished = self._pack()
            if queued:
                self._send(queued)
        except Unavailable:
            self._is_reached = False
            self.failures += 1
            self._failing_since = self._failing_since or self._store.clock()
            raise
        self._is_reached, self._failing_since = True, None
        return unfinished

    def _post_nothing(self) -> Reply:
        return self._transport.post(empty_parcel(self._kind.path))

    def _reach(self) -> None:
        """Until it takes OTLP, a collector that is starting or refuses our token looks like any other endpoint."""
        if (reply := outage(self._post_nothing)) and reply.status != 400:
            raise unavailable(reply)

    def _identify(self) -> None:
        """Find out whether the endpoint is a collector, and start over if it has another store than before."""
        identity = self._transport.collector_identity()
        if identity and identity.partition(".")[0] == self._store.destination().identity.partition(".")[0]:
            raise Unavailable("is this collector itself. Check its URL.")
        with self.ledger.changing():
            if identity and identity != self.ledger.fact("collector"):
                self.ledger.start_over(remember_sent=False)
                self.ledger.set_fact("collector", identity)
                self._passed_on.clear()
            self._kind = MirrorBatch if self.ledger.fact("collector") else OtlpBatch

    def _pack(self) -> tuple[Queued | None, bool]:
        """Fill the lanes that are free. Return the next parcel, and whether there is more to do after it."""
        ledger, dropped, unfinished = self.ledger, Counter[str](), False
        with self._view() as view, ledger.changing():
            if tidying := self._is_due("tidy", _TIDY_EVERY_S):
                dropped += self._tidy(view)
            for lane in filter(ledger.is_free, (LIVE, HISTORY)):
                packer = Packer(batch := self._kind(view, ledger, self._with_text))
                if lane == HISTORY:
                    packer.history()
                else:
                    packer.live()
                    if isinstance(batch, MirrorBatch) and self._is_due("signs", _SIGNS_EVERY_S):
                        batch.add_signs_of_life(self._passed_on)
                parcels = [part for parcel in batch.parcels() for part in within_limit(parcel)]
                ledger.queue(lane, parcels, view.now, self._with_text)
                dropped, unfinished = dropped + batch.dropped, unfinished or packer.unfinished
            queued = ledger.next_parcel(view.now)
            if not queued and not unfinished and self._is_due("caught up", _TIDY_EVERY_S):
                ledger.set_fact("caught_up_at", view.now)
            unfinished = unfinished or ledger.holds_more_than(queued, view.now)
            self._due_at = ledger.next_due()
        if tidying:
            empty_the_wal(self.path)
        self._count(dropped)
        return queued, unfinished

    def _tidy(self, view: View) -> Counter[str]:
        ledger = self.ledger
        if ledger.fact("store") != view.store_id:  # Its rows have other numbers, but the same ids.
            ledger.start_over(remember_sent=True)
            ledger.set_fact("store", view.store_id)
            ledger.set_fact("caught_up_at", view.now)
        elif ledger.fact("retention_s") < view.queries.retention_s and self._kind is not MirrorBatch:
            ledger.move("events", 0)  # Those that were too old no longer are.
        ledger.set_fact("retention_s", view.queries.retention_s)
        ledger.forget_all_but(view.session_keys(), view.floor)
        return Counter(expired=ledger.discard(view.floor), withheld=ledger.discard(with_text=not self._with_text))

    def _count(self, dropped: Counter[str]) -> None:
        drops = {
            Drop(f"not exported to {self.name}: {DROP_REASONS[cause]}", cause, self.name): count
            for cause, count in dropped.items()
            if count
        }
        if drops:
            self._store.count_drops(drops)

    def _send(self, queued: Queued) -> None:
        parcel = queued.parcel
        # On a full disk the ledger cannot note that a request was accepted, and it must not go again for that.
        reply = self._taken.get(queued.id) or offer(partial(self._transport.post, parcel), self._post_nothing)
        if reply.verdict is Verdict.ACCEPTED or (reply.verdict is Verdict.PARTLY_REFUSED and self._may_drop(reply)):
            self._taken[queued.id] = reply
            with self.ledger.changing():
                self.ledger.settle(queued)
                self.ledger.set_fact("accepted", 1)
            del self._taken[queued.id]
            self.sent += parcel.records - reply.rejected if parcel.path != REPORT else 0
            self._count_refused(reply.rejected)
        elif reply.refuses_request and parcel.records > 1:
            with self.ledger.changing():
                self.ledger.settle(queued, halves(parcel))
        elif reply.refuses_request and self._may_drop(reply):
            with self.ledger.changing():
                self.ledger.settle(queued)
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
            return bool(self.ledger.fact("accepted"))

    def _note_failure(self, queued: Queued, reply: Reply) -> None:
        """Halve a request that keeps failing, and set a single record aside, so that it holds up no others."""
        is_suspect = reply.refuses_request or queued.failures + 1 >= _FAILURES_BEFORE_SUSPECTING
        with self.ledger.changing():
            if is_suspect and queued.parcel.records > 1:
                self.ledger.settle(queued, halves(queued.parcel))
            else:
                self.ledger.failed(queued, self._store.clock() + _SUSPECT_WAIT_S if is_suspect else 0)

    def _count_refused(self, count: int) -> None:
        if count and not self._failing_since and self._is_due("refusal", _TIDY_EVERY_S):
            logger.warning("%s refused records for good. `agenttrail doctor` counts them.", self._title())
        self._count(Counter(refused=count))

    def _title(self) -> str:
        return f"The {self.name} exporter's endpoint, {self._transport.address},"

    def backlog(self) -> Backlog:
        """It may be called from any thread."""
        records, since, cursors = self.ledger.waiting()
        with closing(connect(self._store.path)) as db:
            view = View(db, self._store.clock(), self._store.failure_hasher)
            records += sum(max(0, view.last(feed) - cursors.get(feed, 0)) for feed in self._kind.feeds)
        times = [each for each in (since, records and self._failing_since) if each]
        return Backlog(records, max(0, view.now - min(times, default=view.now)))

    def run(self, stop: threading.Event) -> None:
        """Of several collectors on one data folder, one at a time exports to each endpoint."""
        with self.path.with_suffix(".lock").open("w") as lock, self._store.changes.waking_thread(self.wake, stop):
            while not stop.is_set():
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    stop.wait(_LOOK_EVERY_S)
                else:
                    self._keep_stepping(stop)
                    with suppress(Unavailable, sqlite3.Error):
                        self.step()  # Our last words.

    def _keep_stepping(self, stop: threading.Event) -> None:
        backoff = Backoff(_FIRST_RETRY_S, _LONGEST_RETRY_S)
        while not stop.is_set():
            began, cpu_before = time.monotonic(), time.thread_time()
            try:
                more = self.step()
            except Exception as error:  # Whatever it is, the collector goes on.
                delay_s = backoff.failed(retry_after(error))
                if backoff.failures == _FAILURES_BEFORE_WARNING:
                    logger.warning("%s %s Nothing is lost; retrying.", self._title(), self._cause(error))
                stop.wait(delay_s)
                continue
            if backoff.failures >= _FAILURES_BEFORE_WARNING:
                logger.warning("%s answers again.", self._title())
            backoff.succeeded()
            if not more and self.wake.wait(min(QUIET_S, max(_LOOK_EVERY_S, self._due_at - self._store.clock()))):
                affordable_s = min(_LOOK_EVERY_S, (time.thread_time() - cpu_before) / _LIVE_SHARE)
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
        self.ledger.close()
        if self._db:
            self._db.close()


def delete_unused_ledgers(store: Store, exporters: Sequence[Exporter]) -> None:
    """A ledger whose endpoint is no longer set may still hold a request, which must not outlive retention."""
    with store.writing() as db:
        floor = deletion_floor(db, store.clock())
    for path in {*(store.path.parent / FOLDER).glob("*.db")} - {each.path for each in exporters}:
        files = [*path.parent.glob(f"{path.stem}.*")]
        if all(each.stat().st_mtime < floor for each in files):
            for each in files:
                each.unlink(missing_ok=True)
