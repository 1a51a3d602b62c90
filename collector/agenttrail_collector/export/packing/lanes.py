"""Fill the free lanes of a ledger with requests, which is nearly all of an exporter's work.

While that is much, a worker does it. In the collector's own process it would make every commit several times as slow,
because each call of SQLite hands Python's interpreter lock to any other busy thread and then waits to get it back.

A filling is one transaction of the ledger, so a worker can be killed at any moment, and costs only time if it dies.
"""

import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from agenttrail.concurrency.worker_process import WorkerProcess
from agenttrail_collector.database.connections import connect
from agenttrail_collector.export.ledger import HISTORY, LIVE, Ledger
from agenttrail_collector.export.packing.packer import Packer
from agenttrail_collector.export.reader import StoreReader
from agenttrail_collector.export.targets import TargetKind
from agenttrail_collector.export.wire import within_limit
from agenttrail_collector.sessions.loops import FailureHasher

# A worker starts once fillings have used this much CPU time beyond their share, and ends when that is made up for.
_OWN_SHARE = 0.05  # Of one core.
_EXCESS_WORTH_A_WORKER_S = 0.3
_MOST_EXCESS_S = 2


class Terms(NamedTuple):
    """What stays the same for as long as an exporter runs."""

    store: Path
    ledger: Path
    failure_hasher: FailureHasher
    with_text: bool
    target_ids: tuple[str, ...]


class Order(NamedTuple):
    kind: TargetKind
    now: float
    forwarded_at: dict[str, float] | None  # Given if heartbeats are due: see `RequestBuilder.add_heartbeats`.


class Filled(NamedTuple):
    dropped: Counter[str]
    unfinished: bool  # More is ready now.
    forwarded_at: dict[str, float] | None  # The order's, brought up to date.
    cpu_s: float


class Lanes:
    def __init__(self, terms: Terms, ledger: Ledger) -> None:
        self._terms, self._ledger = terms, ledger
        self._db: sqlite3.Connection | None = None
        self._worker: WorkerProcess | None = None
        self._is_worker_ready = False
        self._excess_s, self._counted_at = 0.0, time.monotonic()
        self._may_use_worker = False

    @contextmanager
    def using_a_worker(self) -> Iterator[None]:
        """Allow one meanwhile. It is started only if it is worth it."""
        self._may_use_worker = True
        try:
            yield
        finally:
            self._may_use_worker = False
            self._end_worker()

    @contextmanager
    def changing(self, now: float) -> Iterator[StoreReader]:
        """Change the ledger, with a view of the store that is no older than anything in it."""
        self._db = self._db or connect(self._terms.store)
        with self._ledger.changing():
            self._db.execute("BEGIN")
            try:
                yield StoreReader(self._db, now, self._terms.failure_hasher)
            finally:
                self._db.rollback()

    def fill(self, order: Order) -> Filled:
        filled = self._fill_in_worker(order) or self._fill_here(order)
        if self._may_use_worker:
            self._start_or_end_worker(filled.cpu_s)
        return filled

    def _fill_here(self, order: Order) -> Filled:
        ledger, terms, cpu_before = self._ledger, self._terms, time.thread_time()
        dropped, unfinished = Counter[str](), False
        with self.changing(order.now) as reader:
            for lane in filter(ledger.is_free, (LIVE, HISTORY)):
                builder = order.kind.builder(reader, ledger, terms.with_text, terms.target_ids)
                packer = Packer(order.kind, builder)
                if lane == HISTORY:
                    packer.pack_history()
                else:
                    packer.pack_live()
                    if order.forwarded_at is not None:
                        builder.add_heartbeats(order.forwarded_at)
                requests = [part for request in builder.requests() for part in within_limit(request)]
                ledger.queue(lane, requests, reader.now, terms.with_text)
                dropped += builder.dropped
                unfinished |= packer.unfinished
        return Filled(dropped, unfinished, order.forwarded_at, time.thread_time() - cpu_before)

    def _fill_in_worker(self, order: Order) -> Filled | None:
        """Return None if no worker is ready, or it failed. A filling here then meets any error that it met."""
        if not self._worker:
            return None
        connection = self._worker.connection
        try:
            self._is_worker_ready = self._is_worker_ready or (connection.poll() and connection.recv())
            if not self._is_worker_ready:
                return None
            with self._ledger.lock:
                connection.send(order)
                filled: Filled = connection.recv()
        except (EOFError, OSError):
            self._end_worker()
            self._excess_s = -_MOST_EXCESS_S  # So that one which always fails is not started at every turn.
            return None
        return filled

    def _start_or_end_worker(self, cpu_s: float) -> None:
        now = time.monotonic()
        excess_s = self._excess_s + cpu_s - (now - self._counted_at) * _OWN_SHARE
        self._excess_s, self._counted_at = min(max(excess_s, min(0, self._excess_s)), _MOST_EXCESS_S), now
        if self._excess_s <= 0:
            self._end_worker()
        elif self._excess_s >= _EXCESS_WORTH_A_WORKER_S and not self._worker:
            with suppress(OSError):
                self._worker = WorkerProcess("agenttrail_collector.export.packing.worker")
                self._worker.connection.send(self._terms)

    def _end_worker(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker, self._is_worker_ready = None, False

    def close(self) -> None:
        if self._db:
            self._db.close()
