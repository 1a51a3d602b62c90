"""The logs that have something new to read, and the order in which they are taken."""

import heapq
import time
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from agenttrail_shippers.logs.checkpoints import Checkpoint
from agenttrail_shippers.logs.discovery import Log
from agenttrail_shippers.source import Reader

MOST_FILES = 128  # In one step, or paused. Each is held open.


class Urgency(IntEnum):
    LIVE = 0
    HISTORY = 1


class Priority(NamedTuple):
    """The lowest is read first."""

    urgency: Urgency
    rank: float = 0


@dataclass
class Job:
    """A log that has something new to read."""

    log: Log
    position: int = 0
    priority: Priority = Priority(Urgency.HISTORY)  # noqa: RUF009 (it is immutable)
    is_queued: bool = False
    was_lent: bool = False  # A worker gets each log once at most.
    # While a pass is under way:
    reader: Reader | None = None  # None if a worker makes the pass.
    checkpoint: Checkpoint | None = None
    signature: str = ""

    @property
    def is_live(self) -> bool:
        return self.priority.urgency == Urgency.LIVE

    @property
    def unread(self) -> int:
        return max(0, self.log.size - self.position)

    def close(self) -> None:
        if self.reader:
            self.reader.close()
        self.reader = self.checkpoint = None


class Backlog:
    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        # An entry of these heaps is void once its job has been taken or has another priority.
        self._queue: list[tuple[Priority, str]] = []
        self._for_workers: list[tuple[Priority, str]] = []  # Those of the queue that another process may read.
        self._paused: dict[str, float] = {}  # By path: when its reader asked to be read again.

    def enqueue(self, job: Job, live: bool) -> None:
        """Live logs go by least left to read, so that a huge one starves no other; history goes newest first."""
        job.priority = Priority(Urgency.LIVE, job.unread) if live else Priority(Urgency.HISTORY, -job.log.modified_at)
        job.is_queued = True
        heapq.heappush(self._queue, (job.priority, job.log.path))
        if not live and not job.was_lent and job.log.source.can_be_copied:
            heapq.heappush(self._for_workers, (job.priority, job.log.path))

    def _first(self, heap: list[tuple[Priority, str]]) -> Job | None:
        while heap:
            priority, path = heap[0]
            if (job := self.jobs.get(path)) and job.is_queued and job.priority == priority:
                return job
            heapq.heappop(heap)
        return None

    def first(self) -> Job | None:
        """Return the most urgent job that can be read now."""
        self._first(self._for_workers)  # It would otherwise keep every void entry where there are no workers.
        return self._first(self._queue) if len(self._paused) < MOST_FILES else None

    def first_for_workers(self) -> Job | None:
        return self._first(self._for_workers)

    def sizes_for_workers(self) -> list[int]:
        """Return the unread bytes of each log that a worker could take."""
        jobs = filter(None, map(self.jobs.get, {path for _, path in self._for_workers}))
        return [job.unread for job in jobs if job.is_queued and not job.is_live]

    def take(self, job: Job) -> None:
        job.is_queued = False
        self._paused.pop(job.log.path, None)

    def pause(self, job: Job, resume_at: float) -> None:
        self._paused[job.log.path] = resume_at

    @property
    def pause_s(self) -> float:
        """How long it is until a paused job is due, or 0 if there is none."""
        return max(0, min(self._paused.values(), default=0) - time.monotonic())

    def resume_due(self) -> None:
        now = time.monotonic()
        for path in [path for path, resume_at in self._paused.items() if resume_at <= now]:
            del self._paused[path]
            self.enqueue(self.jobs[path], self.jobs[path].is_live)

    def clear(self) -> None:
        for job in self.jobs.values():
            job.close()
        self.jobs, self._queue, self._for_workers, self._paused = {}, [], [], {}
