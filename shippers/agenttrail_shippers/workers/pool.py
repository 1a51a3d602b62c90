"""Start workers, lend them logs, and collect what they have read.

A worker only reads. The shipper delivers the events and then moves the checkpoints, and reads for itself any log that
a worker does not finish. So a worker that dies, or cannot be started, costs only time.
"""

import pickle
import sys
from collections.abc import Callable
from contextlib import suppress

from agenttrail.concurrency.worker_process import WorkerProcess
from agenttrail_shippers.logs.backlog import MOST_FILES, Backlog, Job, Priority, Urgency
from agenttrail_shippers.logs.portions import Portion
from agenttrail_shippers.values import Record
from agenttrail_shippers.workers.messages import Loan, Orders, Parcel

# A worker is lent this many steps' bytes, so that it has work while the shipper reads and stores a step of its own.
_STEPS_AHEAD = 3


class _Worker(WorkerProcess):
    def __init__(self, budget: int) -> None:
        super().__init__("agenttrail_shippers.workers", str(budget))
        self.is_ready = False
        self.jobs: dict[str, Job] = {}  # In the order in which it reads them.
        self._sources_sent: set[str] = set()

    @property
    def priority(self) -> Priority:
        """That of its next parcel."""
        return next((job.priority for job in self.jobs.values()), Priority(Urgency.LIVE))

    def lend(self, loans: list[Loan]) -> None:
        sources = {loan.source: self.jobs[loan.path].log.source for loan in loans}
        self._send(Orders([source for name, source in sources.items() if name not in self._sources_sent], loans, []))
        self._sources_sent.update(sources)

    def recall(self, path: str) -> None:
        del self.jobs[path]
        self._send(Orders([], [], [path]))

    def _send(self, orders: Orders) -> None:
        try:
            self.connection.send(orders)
        except (OSError, pickle.PicklingError, AttributeError, TypeError):  # The last three: a source cannot be copied.
            self.kill()  # Its logs are then taken back.


class Pool:
    def __init__(self, backlog: Backlog, workers: int, budget: int) -> None:
        self._backlog, self._budget = backlog, budget
        self._workers: list[_Worker] = []
        with suppress(OSError):
            while len(self._workers) < workers and sys.executable:
                self._workers.append(_Worker(budget))

    @property
    def is_needed(self) -> bool:
        """Whether a worker has a log, or could still be given one."""
        return any(worker.jobs or self._backlog.first_for_workers() for worker in self._workers)

    @property
    def has_parcels(self) -> bool:
        return any(worker.connection.poll() for worker in self._workers)

    def lend(self, begin: Callable[[Job], Record | None]) -> None:
        """Give each worker the newest history that it has room for. `begin` returns where a job's pass starts."""
        for worker in filter(lambda worker: worker.is_ready, self._workers):
            loans, room = [], _STEPS_AHEAD * self._budget - sum(map(self._cost, worker.jobs.values()))
            while room > 0 and (job := self._backlog.first_for_workers()):
                self._backlog.take(job)
                worker.jobs[job.log.path], job.was_lent = job, True
                loans.append(Loan(job.log.source.name, job.log.path, begin(job)))
                room -= self._cost(job)
            if loans:
                worker.lend(loans)

    def _cost(self, job: Job) -> int:
        return job.unread + self._budget // MOST_FILES

    def recall(self, job: Job) -> None:
        """Take a log back if a worker has it. What that worker still sends of it is dropped."""
        for worker in self._workers:
            if job.log.path in worker.jobs:
                worker.recall(job.log.path)
                job.close()

    def collect(self, before: Priority | None) -> tuple[list[Portion], list[Job]]:
        """Return the most urgent parcel that has arrived, unless it can wait, and the jobs that were given back."""
        for worker in sorted(self._workers, key=lambda worker: worker.priority):
            if (before is None or worker.priority <= before) and worker.connection.poll():
                return self._receive(worker)
        return [], []

    def _receive(self, worker: _Worker) -> tuple[list[Portion], list[Job]]:
        try:
            parcel: Parcel = worker.connection.recv()
        except (EOFError, OSError):
            worker.close()
            self._workers.remove(worker)
            return [], [*worker.jobs.values()]
        worker.is_ready = True
        portions = [each for each in parcel.portions if each.path in worker.jobs]
        for portion in filter(lambda portion: portion.is_last, portions):
            del worker.jobs[portion.path]
        return portions, [worker.jobs.pop(path) for path in parcel.returned if path in worker.jobs]

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
        self._workers = []
