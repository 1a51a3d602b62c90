"""Read logs in order of urgency and deliver their events.

A checkpoint moves only after the sink has confirmed the events before it, so a crash repeats events and loses
none. Each `step` is short and takes changed logs first, so live lines do not wait behind another log's history.
"""

import heapq
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from agenttrail.cleaning import name
from agenttrail.errors import AgenttrailError
from agenttrail.events import TimelineEvent, merge
from agenttrail.sending.sink import ShipperReport, Sink, Skipped
from agenttrail_shippers.logs.checkpoints import Checkpoint, Checkpoints
from agenttrail_shippers.logs.discovery import Log, Survey, survey
from agenttrail_shippers.source import Reader, Source
from agenttrail_shippers.values import Record

STEP_BYTES = 2**20
_SYNC_STEP_BYTES = 8 * 2**20  # No live line waits for `sync`, and large batches are cheaper to store.
_MOST_FILES = 128  # In one step, or paused. Each is held open.
_INNER_ACTIVE_S = 3600  # A session in a database that has been quiet for longer is left to the sweep.
_LIVE = 0
_HISTORY = 1
_READ = 2
Progress = Callable[[int, int], None]  # It is told the bytes done, and the total.


@dataclass
class _Job:
    log: Log
    priority: tuple[int, float] = (_HISTORY, 0)
    position: int = 0
    # While a pass is under way:
    reader: Reader | None = None
    checkpoint: Checkpoint | None = None
    signature: str = ""

    def close(self) -> None:
        if self.reader:
            self.reader.close()
        self.reader = self.checkpoint = None


class _Batch(NamedTuple):
    events: list[TimelineEvent]
    reached: list[tuple[str, Checkpoint, Record]]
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
        self._queue: list[tuple[tuple[int, float], str]] = []
        self._paused: dict[str, float] = {}  # By path: when its reader asked to be read again.
        self._projects = {project for each in checkpoints.known.values() for project in each.projects}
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
        destination = self._sink.destination()
        afresh = destination.identity != self._identity
        if afresh:
            self.close()
        self._identity, self._floor = destination.identity, self._clock() - destination.retention_s
        self.checkpoints.forget_before(self._floor)
        self.needs_sweep = False
        self.survey = survey(self.sources, sorted(self._projects), self._floor)
        if self._accepts:
            self.survey.logs = {path: log for path, log in self.survey.logs.items() if self._accepts(log)}
        self._unreadable = {path: why for path, why in self._unreadable.items() if path in self.survey.logs}
        for log in self.survey.logs.values():
            self._consider(log, live=not afresh)

    def look(self, path: str) -> bool:
        """Queue the log at this path ahead of history if it changed, and return whether there is a log to follow."""
        log = self.survey.logs.get(path) or self.survey.match(path)
        if log and log.refresh() and max(log.modified_at, log.family_active_at) >= self._floor:
            self.survey.logs[path] = log
            self._consider(log, live=True)
            for inner, modified_at in log.source.inner_logs(path).items():
                if modified_at > self._clock() - _INNER_ACTIVE_S:
                    self.look(inner)
            return True
        return False

    def _holds_for(self, log: Log) -> str:
        return f"{self._identity} {log.source.revision}"

    def _consider(self, log: Log, live: bool) -> None:
        job, known = self._jobs.get(log.path), self.checkpoints.known.get(log.path)
        if job:
            job.log = log
            if job.signature == log.signature:
                return
        elif known and (known.holds_for, known.signature) == (self._holds_for(log), log.signature):
            return
        else:
            if not self._jobs:
                self._bytes_done = 0
            position = min(known.size, log.size) if known and known.holds_for == self._holds_for(log) else 0
            job = self._jobs[log.path] = _Job(log, position=position)
        if not job.reader:
            job.signature = log.signature
        self._enqueue(job, live)

    def _enqueue(self, job: _Job, live: bool) -> None:
        """Live logs go by least left to read, so that a huge one starves no other; history goes newest first."""
        job.priority = (_LIVE, job.log.size - job.position) if live else (_HISTORY, -job.log.modified_at)
        heapq.heappush(self._queue, (job.priority, job.log.path))

    def _open(self, job: _Job) -> tuple[Reader, Checkpoint]:
        log, loaded = job.log, self.checkpoints.load(job.log.path)
        # A session that was last active before the floor may have expired, and must then be sent whole.
        if loaded and loaded[0].holds_for == self._holds_for(log) and loaded[0].active_at >= self._floor:
            checkpoint, position = loaded
        else:
            checkpoint, position = Checkpoint(self._holds_for(log)), None
        job.signature = log.signature
        reader = log.source.open(log.path, position)
        job.position = reader.position
        return reader, checkpoint

    def _read(self, job: _Job, budget: int) -> tuple[list[TimelineEvent], int, Checkpoint, Record]:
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
        return events, spent, replace(checkpoint), reader.save()

    def _resume_readers(self) -> None:
        now = time.monotonic()
        for path in [path for path, resume_at in self._paused.items() if resume_at <= now]:
            del self._paused[path]
            self._enqueue(self._jobs[path], self._jobs[path].priority[0] == _LIVE)

    def _gather(self, budget: int) -> _Batch:
        """Read about that many bytes from the most urgent logs."""
        events: dict[tuple[str, str], TimelineEvent] = {}
        taken: dict[str, _Job] = {}
        reached, urgency, cost_of_a_file = [], _HISTORY, budget // _MOST_FILES
        self._resume_readers()
        while self._can_read() and budget > 0 and self._queue[0][0][0] <= urgency:
            priority, path = heapq.heappop(self._queue)
            job = self._jobs.get(path)
            if not job or job.priority != priority or path in taken:
                continue
            self._paused.pop(path, None)
            try:
                read, spent, checkpoint, position = self._read(job, budget)
            except Exception as error:  # Even a fault of our own in one log must not stop the others.
                self._jobs.pop(path).close()
                if not isinstance(error, FileNotFoundError):
                    self._unreadable[path] = f"Cannot read {path}: {getattr(error, 'strerror', None) or error}."
                continue
            self._unreadable.pop(path, None)
            taken[path], budget, urgency = job, budget - spent - cost_of_a_file, priority[0]
            reached.append((path, checkpoint, position))
            for event in read:
                key = event.session.key, event.id
                events[key] = merge(events[key], event) if key in events else event
        finished = []
        for path, job in taken.items():
            if job.reader and job.reader.resume_at is not None:
                self._paused[path] = job.reader.resume_at
            elif job.reader and not job.reader.done:
                self._enqueue(job, job.priority[0] == _LIVE)
            else:
                job.close()
                job.priority = (_READ, 0)
                finished.append(job.log)
        return _Batch(list(events.values()), reached, finished)

    def _send(self, batch: _Batch) -> Mapping[str, int]:
        return self._sink.send(batch.events) if batch.events else {}

    def _settle(self, batch: _Batch, confirmation: Callable[[], Mapping[str, int]]) -> None:
        """Wait for the sink to confirm the batch, and move its checkpoints."""
        try:
            self._refused.update(confirmation())
            self.checkpoints.save(batch.reached)
        except AgenttrailError:
            self.close()
            raise
        for log in batch.finished:
            del self._jobs[log.path]
            self._consider(log, live=True)  # It may have changed during the pass.

    def step(self, budget: int = STEP_BYTES) -> None:
        """Read about that many bytes from the most urgent logs, deliver them, and move their checkpoints.

        Raises:
            AgenttrailError: Nothing was lost; sweep, then step again.
        """
        batch = self._gather(budget)
        self._settle(batch, partial(self._send, batch))

    def _read_ahead(self, progress: Progress, lull: threading.Event) -> None:
        """Empty the queue, and read each batch while the sink finishes the one before."""

        def send(batch: _Batch) -> Mapping[str, int]:
            try:
                return self._send(batch)
            finally:
                lull.set()

        batch = self._gather(_SYNC_STEP_BYTES)
        with ThreadPoolExecutor(1) as sender:
            while self.busy:
                progress(*self.progress())
                lull.clear()
                sending = sender.submit(send, batch)
                lull.wait()
                time.sleep(self.pause_s)
                sent, batch = batch, self._gather(_SYNC_STEP_BYTES)
                self._settle(sent, sending.result)

    def sync(self, progress: Progress = lambda done, total: None, lull: threading.Event | None = None) -> ShipperReport:
        """Deliver all that is new, and return the report that the collector also gets.

        Give a `lull` if the sink sets it once the rest of a batch needs no interpreter.
        """
        self.needs_sweep = True
        while self.needs_sweep:
            self.sweep()
            if lull:
                self._read_ahead(progress, lull)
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

    def report(self) -> ShipperReport:
        skipped: dict[tuple[str, str], Skipped] = {}
        for path, log in self.survey.logs.items():
            known = self.checkpoints.known.get(path)
            for reason, count in known.skipped.items() if known and known.skipped else ():
                source = log.source.name
                skipped.setdefault((source, reason), Skipped(source, reason, 0, name(path))).count += count
        refused = [Skipped("collector", reason, count, "") for reason, count in self._refused.items()]
        done, total = self.progress() if self.busy else (0, 0)
        return ShipperReport(
            host=self.sources[0].machine.host,
            folders=self.survey.folders,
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
