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
from typing import NamedTuple

from agenttrail.database import empty_the_wal, failure, private_folder
from agenttrail.errors import Unavailable
from agenttrail.ids import digest
from agenttrail.settings import Endpoint
from agenttrail_collector.database.changes import QUIET_S
from agenttrail_collector.database.connections import connect
from agenttrail_collector.export.batch import Batch
from agenttrail_collector.export.feeds import View
from agenttrail_collector.export.ledger import HISTORY, LIVE, Ledger, Parcel, Queued
from agenttrail_collector.export.loki import LokiBatch
from agenttrail_collector.export.otlp import MirrorBatch, OtlpBatch, TraceBatch
from agenttrail_collector.export.packer import Packer
from agenttrail_collector.export.transport import Reply, Transport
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
_LONGEST_BACKOFF_S = 5
_TIDY_EVERY_S = 600
_SIGNS_EVERY_S = 5
_FAILURES_BEFORE_SUSPECTING = 4
_SUSPECT_WAIT_S = 60
_REFUSALS = (400, 413)
_LOKI_EMPTY = 422  # Loki's answer to a push with no entries.


def drop_reason(exporter: str, reason: str) -> str:
    return f"not exported to {exporter}: {DROP_REASONS[reason]}"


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
        self.wake = store.wakeups.alarm()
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
            yield View(self._db, self._store.clock())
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
        if (reply := self._post_nothing()).status >= 300 and reply.status != 400:
            raise Unavailable(str(reply), reply.retry_after)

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
        if drops := {drop_reason(self.name, reason): count for reason, count in dropped.items() if count}:
            self._store.receive([], drops)

    def _send(self, queued: Queued) -> None:
        ledger, parcel = self.ledger, queued.parcel
        # On a full disk the ledger cannot note that a parcel was taken, and it must not go again for that.
        reply, refused = self._taken.get(queued.id) or self._post(parcel), 0
        if 200 <= reply.status < 300:
            self._taken[queued.id] = reply
        is_refusal = reply.status in _REFUSALS
        # These two can also be its answer to one record, each time.
        suspect = reply.status in (429, 500) and queued.failures + 1 >= _FAILURES_BEFORE_SUSPECTING
        with ledger.changing():
            never = is_refusal and bool(ledger.fact("accepted"))
            split = parcel.records > 1 and (suspect or (is_refusal and not reply.refused))
            if 200 <= reply.status < 300 or (never and reply.refused):  # Loki keeps the good entries of a 400.
                ledger.settle(queued)
                ledger.set_fact("accepted", 1)
                refused = reply.refused
                self.sent += parcel.records - refused if parcel.path != REPORT else 0
            elif split:
                ledger.settle(queued, halves(parcel))
            elif never:
                ledger.settle(queued)
                refused = 1
            elif reply.status in (429, 500) or (is_refusal and not reply.refused):
                ledger.failed(queued, self._store.clock() + _SUSPECT_WAIT_S if suspect or is_refusal else 0)
        self._taken.pop(queued.id, None)
        if refused and not self._failing_since and self._is_due("refusal", _TIDY_EVERY_S):
            logger.warning("%s refused records for good. `agenttrail doctor` counts them.", self._title())
        self._count(Counter(refused=refused))
        if reply.status >= 300 and not never and not (is_refusal and split):
            raise Unavailable(str(reply), reply.retry_after)

    def _post(self, parcel: Parcel) -> Reply:
        """Return a refusal only if it is about this parcel.

        A wrong port or a broken proxy refuses everything, an empty request too, and must not use up the history.
        The second try is for an outage that ended just before the empty request.
        """
        for _ in range(2):
            reply = self._transport.post(parcel)
            if reply.status not in _REFUSALS or reply.refused:
                break
            if (probe := self._post_nothing()).status >= 300 and probe.status != _LOKI_EMPTY:
                raise Unavailable(str(probe), probe.retry_after)
        return reply

    def _title(self) -> str:
        return f"The {self.name} exporter's endpoint, {self._transport.address},"

    def backlog(self) -> Backlog:
        """It may be called from any thread."""
        records, since, cursors = self.ledger.waiting()
        with closing(connect(self._store.path)) as db:
            view = View(db, self._store.clock())
            records += sum(max(0, view.last(feed) - cursors.get(feed, 0)) for feed in self._kind.feeds)
        times = [each for each in (since, records and self._failing_since) if each]
        return Backlog(records, max(0, view.now - min(times, default=view.now)))

    def run(self, stop: threading.Event) -> None:
        """Of several collectors on one data folder, one at a time exports to each endpoint."""
        with self.path.with_suffix(".lock").open("w") as lock:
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
        backoff, warned_at = 0.0, None
        while not stop.is_set():
            began, cpu_before = time.monotonic(), time.thread_time()
            try:
                more = self.step()
            except Exception as error:  # Whatever it is, the collector goes on.
                backoff = max(min(_LONGEST_BACKOFF_S, backoff * 2), 0.25)
                if backoff >= 1 and not warned_at:
                    warned_at = time.monotonic()
                    logger.warning("%s %s Nothing is lost; retrying.", self._title(), self._cause(error))
                stop.wait(max(backoff, getattr(error, "retry_after", 0)))
                continue
            if warned_at:
                logger.warning("%s answers again.", self._title())
            backoff, warned_at = 0, None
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
