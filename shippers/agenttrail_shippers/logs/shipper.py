"""Read logs in order of urgency and deliver their events.

A checkpoint moves only after the sink has confirmed the events before it, so a crash repeats events and loses
none. Each `step` is short and takes changed logs first, so live lines do not wait behind another log's history.
"""

import heapq
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import NamedTuple

import msgspec

from agenttrail.cleaning import name
from agenttrail.errors import AgenttrailError
from agenttrail.events import TimelineEvent, merge
from agenttrail.sending.sink import ShipperReport, Sink, Skipped
from agenttrail_shippers.logs.checkpoints import Checkpoint, Checkpoints, CheckpointUpdate
from agenttrail_shippers.logs.discovery import Log, Survey, UnreadFile, survey
from agenttrail_shippers.logs.unread import JUST_CREATED_S, why_no_session
from agenttrail_shippers.source import Reader, Source

STEP_BYTES = 2**20
_SYNC_STEP_BYTES = 8 * 2**20  # No live line waits for `sync`, and large batches are cheaper to store.
_MOST_FILES = 128  # In one step, or paused. Each is held open.
_INNER_ACTIVE_S = 3600  # A session in a database that has been quiet for longer is left to the sweep.
Progress = Callable[[int, int], None]  # It takes the bytes done, and the total.


class _Urgency(IntEnum):
    LIVE = 0
    HISTORY = 1
    FINISHED = 2  # It has been read, and waits for the sink to confirm that.


class _Priority(NamedTuple):
    """The lowest is read first."""

    urgency: _Urgency
    rank: float = 0


@dataclass
class _Job:
    """A log that has something new to read."""

    log: Log
    priority: _Priority = _Priority(_Urgency.HISTORY)  # noqa: RUF009 (it is immutable)
    position: int = 0
    # While a pass is under way:
    reader: Reader | None = None
    checkpoint: Checkpoint | None = None
    signature: str = ""

    @property
    def is_live(self) -> bool:
        return self.priority.urgency == _Urgency.LIVE

    def close(self) -> None:
        if self.reader:
            self.reader.close()
        self.reader = self.checkpoint = None


class _PendingDelivery(NamedTuple):
    """A batch of events, and what to record once the sink has confirmed them."""

    events: list[TimelineEvent]
    updates: list[CheckpointUpdate]
    finished: list[Log]  # Those that were read to their ends.


class Shipper:
    def __init__(
        self,
        sources: Sequence[Source],
        sink: Sink,
        checkpoints: Checkpoints,
        clock: Callable[[], float] = time.time,
        accepts: Callable[[Log], bool] | None = None,
    ) -> None:
        self.sources, self._sink, self.checkpoints, self._clock = sources, sink, checkpoints, clock
        self._accepts = accepts
        self._identity, self._floor = "", 0.0
        self._jobs: dict[str, _Job] = {}
        self._queue: list[tuple[_Priority, str]] = []
        self._paused: dict[str, float] = {}  # By path: when its reader asked to be read again.
        self._projects = {project for each in checkpoints.by_path.values() for project in each.projects}
        self._unreadable: dict[str, str] = {}
        self._refused: Counter[str] = Counter()
        self._bytes_done = 0
        self.survey = Survey()
        self.needs_sweep = True

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    @property
    def pause_s(self) -> float:
        """How long a step would do nothing because it has only paused readers. The caller may wait that long."""
        if not self._paused or self._can_read():
            return 0
        return max(0, min(self._paused.values()) - time.monotonic())

    def _can_read(self) -> bool:
        return bool(self._queue) and len(self._paused) < _MOST_FILES

    def sweep(self) -> None:
        """Ask the collector what it keeps, find all logs, and queue those that changed."""
        store = self._sink.store_info()
        is_new_store = store.identity != self._identity
        if is_new_store:
            self.close()
        self._identity, self._floor = store.identity, self._clock() - store.retention_s
        self.checkpoints.forget_before(self._floor)
        self.needs_sweep = False
        self.sources = [source.installed() for source in self.sources]
        self.survey = survey(self.sources, sorted(self._projects), self._floor)
        if self._accepts:
            self.survey.logs = {path: log for path, log in self.survey.logs.items() if self._accepts(log)}
        self._unreadable = {path: why for path, why in self._unreadable.items() if path in self.survey.logs}
        for log in self.survey.logs.values():
            self._queue_if_changed(log, live=not is_new_store)

    def look(self, path: str) -> bool:
        """Queue the log at this path ahead of history if it changed, and return whether there is a log to follow."""
        log = self.survey.logs.get(path) or self.survey.match(path)
        if log and log.refresh() and max(log.modified_at, log.family_active_at) >= self._floor:
            self.survey.logs[path] = log
            self._queue_if_changed(log, live=True)
            for inner, modified_at in log.source.inner_logs(path).items():
                self.survey.databases.add(path)
                if modified_at > self._clock() - _INNER_ACTIVE_S:
                    self.look(inner)
            return True
        return False

    def _revision(self, log: Log) -> str:
        return f"{self._identity} {log.source.revision}"

    def _queue_if_changed(self, log: Log, live: bool) -> None:
        job, checkpoint = self._jobs.get(log.path), self.checkpoints.by_path.get(log.path)
        if job:
            job.log = log
            if job.signature == log.signature:
                return
        elif checkpoint and (checkpoint.revision, checkpoint.signature) == (self._revision(log), log.signature):
            return
        else:
            if not self._jobs:
                self._bytes_done = 0
            position = (
                min(checkpoint.size, log.size) if checkpoint and checkpoint.revision == self._revision(log) else 0
            )
            job = self._jobs[log.path] = _Job(log, position=position)
        if not job.reader:
            job.signature = log.signature
        self._enqueue(job, live)

    def _enqueue(self, job: _Job, live: bool) -> None:
        """Live logs go by least left to read, so that a huge one starves no other; history goes newest first."""
        if live:
            job.priority = _Priority(_Urgency.LIVE, job.log.size - job.position)
        else:
            job.priority = _Priority(_Urgency.HISTORY, -job.log.modified_at)
        heapq.heappush(self._queue, (job.priority, job.log.path))

    def _open(self, job: _Job) -> tuple[Reader, Checkpoint]:
        log, loaded = job.log, self.checkpoints.load(job.log.path)
        # A session that was last active before the floor may have expired, and must then be sent whole.
        if loaded and loaded.checkpoint.revision == self._revision(log) and loaded.checkpoint.active_at >= self._floor:
            checkpoint, position = loaded.checkpoint, loaded.position
        else:
            checkpoint, position = Checkpoint(self._revision(log)), None
        job.signature = log.signature
        try:
            reader = log.source.open(log.path, position)
        except msgspec.ValidationError:  # The saved position is damaged, and reading a log again is always safe.
            reader = log.source.open(log.path, None)
        job.position = reader.position
        return reader, checkpoint

    def _read(self, job: _Job, budget: int) -> tuple[list[TimelineEvent], int, CheckpointUpdate]:
        if not job.reader or not job.checkpoint:
            job.reader, job.checkpoint = self._open(job)
        reader, checkpoint, log = job.reader, job.checkpoint, job.log
        events, spent = reader.read(budget)
        self._bytes_done += max(0, reader.position - job.position)
        job.position = checkpoint.size = reader.position
        checkpoint.signature = job.signature if reader.done and reader.resume_at is None else None
        checkpoint.active_at = max(checkpoint.active_at, log.family_active_at, *(each.ts for each in events))
        checkpoint.modified_at, checkpoint.skipped = log.modified_at, reader.skipped()
        projects = {event.session.project for event in events if event.session.project}
        checkpoint.projects = sorted(projects.union(checkpoint.projects))
        self.needs_sweep |= not projects <= self._projects  # A project's folder can hold a log.
        self._projects |= projects
        return events, spent, CheckpointUpdate(log.path, copy(checkpoint), reader.save())

    def _next_urgency(self) -> _Urgency:
        priority, _ = self._queue[0]
        return priority.urgency

    def _resume_readers(self) -> None:
        now = time.monotonic()
        for path in [path for path, resume_at in self._paused.items() if resume_at <= now]:
            del self._paused[path]
            self._enqueue(self._jobs[path], self._jobs[path].is_live)

    def _gather(self, budget: int) -> _PendingDelivery:
        """Read about that many bytes from the most urgent logs."""
        events: dict[tuple[str, str], TimelineEvent] = {}
        taken: dict[str, _Job] = {}
        updates, urgency, cost_of_a_file = [], _Urgency.HISTORY, budget // _MOST_FILES
        self._resume_readers()
        while self._can_read() and budget > 0 and self._next_urgency() <= urgency:
            priority, path = heapq.heappop(self._queue)
            job = self._jobs.get(path)
            if not job or job.priority != priority or path in taken:
                continue
            self._paused.pop(path, None)
            try:
                read, spent, update = self._read(job, budget)
            except Exception as error:  # Even a fault of our own in one log must not stop the others.
                self._jobs.pop(path).close()
                if not isinstance(error, FileNotFoundError):
                    self._unreadable[path] = f"Cannot read {path}: {getattr(error, 'strerror', None) or error}."
                continue
            self._unreadable.pop(path, None)
            taken[path], budget, urgency = job, budget - spent - cost_of_a_file, priority.urgency
            updates.append(update)
            for event in read:
                key = event.session.key, event.id
                events[key] = merge(events[key], event) if key in events else event
        finished = []
        for path, job in taken.items():
            if job.reader and job.reader.resume_at is not None:
                self._paused[path] = job.reader.resume_at
            elif job.reader and not job.reader.done:
                self._enqueue(job, job.is_live)
            else:
                job.close()
                job.priority = _Priority(_Urgency.FINISHED)
                finished.append(job.log)
        return _PendingDelivery(list(events.values()), updates, finished)

    def _send(self, batch: _PendingDelivery) -> Mapping[str, int]:
        return self._sink.send(batch.events) if batch.events else {}

    def _commit(self, batch: _PendingDelivery, confirmation: Callable[[], Mapping[str, int]]) -> None:
        """Wait for the sink to confirm the batch, and move its checkpoints."""
        try:
            self._refused.update(confirmation())
            self.checkpoints.save(batch.updates)
        except AgenttrailError:
            self.close()
            raise
        for log in batch.finished:
            del self._jobs[log.path]
            self._queue_if_changed(log, live=True)  # It may have changed during the pass.

    def step(self, budget: int = STEP_BYTES) -> None:
        """Read about that many bytes from the most urgent logs, deliver them, and move their checkpoints.

        Raises:
            AgenttrailError: Nothing was lost; sweep, then step again.
        """
        batch = self._gather(budget)
        self._commit(batch, partial(self._send, batch))

    def _read_ahead(self, progress: Progress, sink_is_waiting: threading.Event) -> None:
        """Empty the queue, and read each batch while the sink finishes the one before."""

        def send(batch: _PendingDelivery) -> Mapping[str, int]:
            try:
                return self._send(batch)
            finally:
                sink_is_waiting.set()

        batch = self._gather(_SYNC_STEP_BYTES)
        with ThreadPoolExecutor(1) as sender:
            while self.busy:
                progress(*self.progress())
                sink_is_waiting.clear()
                sending = sender.submit(send, batch)
                sink_is_waiting.wait()
                time.sleep(self.pause_s)
                sent, batch = batch, self._gather(_SYNC_STEP_BYTES)
                self._commit(sent, sending.result)

    def sync(
        self, progress: Progress = lambda done, total: None, sink_is_waiting: threading.Event | None = None
    ) -> ShipperReport:
        """Deliver all that is new, and return the report that the collector also gets.

        Give `sink_is_waiting` if the sink sets it once a batch's remaining work runs outside Python. The next batch is
        then read meanwhile.
        """
        self.needs_sweep = True
        while self.needs_sweep:
            self.sweep()
            if sink_is_waiting:
                self._read_ahead(progress, sink_is_waiting)
            while self.busy:
                progress(*self.progress())
                time.sleep(self.pause_s)
                self.step(_SYNC_STEP_BYTES)
        report = self.report()
        self._sink.report(report)
        return report

    def progress(self) -> tuple[int, int]:
        """Return the bytes read since the queue was last empty, and that plus the bytes waiting."""
        waiting = sum(max(0, job.log.size - job.position) for job in self._jobs.values())
        return self._bytes_done, self._bytes_done + waiting

    def _logs_with_no_session(self) -> Iterator[UnreadFile]:
        settled_before = self._clock() - JUST_CREATED_S
        for path, log in self.survey.logs.items():
            checkpoint = self.checkpoints.by_path.get(path)
            is_silent = checkpoint and not checkpoint.active_at and checkpoint.signature == log.signature
            if checkpoint and is_silent and log.modified_at < settled_before and self.survey.should_give_a_session(log):
                yield UnreadFile(log.source.name, why_no_session(log.size, bool(checkpoint.skipped)), path)

    def report(self) -> ShipperReport:
        skipped: dict[tuple[str, str], Skipped] = {}
        active_at: dict[str, float] = {}
        for path, log in self.survey.logs.items():
            checkpoint = self.checkpoints.by_path.get(path)
            if checkpoint and checkpoint.signature and checkpoint.active_at:  # It has been read to its end.
                active_at[path] = checkpoint.active_at
            for reason, count in checkpoint.skipped.items() if checkpoint and checkpoint.skipped else ():
                source = log.source.name
                skipped.setdefault((source, reason), Skipped(source, reason, 0, name(path))).count += count
        for source, reason, path in (*self.survey.unread, *self._logs_with_no_session()):
            skipped.setdefault((source, reason), Skipped(source, reason, 0, name(path), whole_files=True)).count += 1
        refused = [Skipped("collector", reason, count, "") for reason, count in self._refused.items()]
        done, total = self.progress() if self.busy else (0, 0)
        return ShipperReport(
            host=self.sources[0].machine.host,
            folders=self.survey.folders_given(active_at, self._floor),
            skipped=[*(skipped[key] for key in sorted(skipped)), *refused],
            problems=[name(problem) for problem in (*self.survey.problems, *self._unreadable.values())],
            bytes_done=done,
            bytes_total=total,
        )

    def close(self) -> None:
        """Drop the queue and close its files. A later sweep starts again from the checkpoints."""
        for job in self._jobs.values():
            job.close()
        self._jobs, self._queue, self._paused = {}, [], {}
        self._identity, self.needs_sweep = "", True
