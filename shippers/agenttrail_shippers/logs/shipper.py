"""Read logs in order of urgency and deliver their events.

A checkpoint moves only after the sink has confirmed the events before it, so a crash repeats events and loses
none. Each `step` is short and takes changed logs first, so live lines do not wait behind another log's history.
A long history is shared with workers. A step delivers what one of them has ready, or else reads on by itself.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from agenttrail.cleaning import name
from agenttrail.errors import AgenttrailError
from agenttrail.sending.sink import ShipperReport, Sink, Skipped
from agenttrail_shippers.logs.backlog import MOST_FILES, Backlog, Job, Urgency
from agenttrail_shippers.logs.checkpoints import Checkpoint, Checkpoints, CheckpointUpdate
from agenttrail_shippers.logs.discovery import Log, Survey, survey
from agenttrail_shippers.logs.portions import Portion, open_reader, read_portion
from agenttrail_shippers.logs.report import folders_searched, left_out
from agenttrail_shippers.source import Source
from agenttrail_shippers.values import Record

if TYPE_CHECKING:  # Most runs have no use for workers, and do not import them.
    from agenttrail_shippers.workers.pool import Pool

STEP_BYTES = 2**20
_SYNC_STEP_BYTES = 4 * 2**20  # No live line waits for `sync`, and large batches are cheaper to store.
# The history that is worth a first worker, and a second. One reads about as quickly as the store writes, and each takes
# about 40 MB of memory.
_BYTES_WORTH_WORKERS = (16 * 2**20, 512 * 2**20)
_WORKERS_DELAY_S = 2  # While logs are followed, the first page has the cores for this long.
_WORKERS_POLL_S = 0.005
_INNER_ACTIVE_S = 3600  # A session in a database that has been quiet for longer is left to the sweep.
Progress = Callable[[int, int], None]  # It takes the bytes done, and the total.


class Shipper:
    def __init__(
        self,
        sources: Sequence[Source],
        sink: Sink,
        checkpoints: Checkpoints,
        clock: Callable[[], float] = time.time,
        accepts: Callable[[Log], bool] | None = None,
        cores: int = 1,
    ) -> None:
        """With several `cores`, workers help to read a long history."""
        self.sources, self._sink, self.checkpoints, self._clock = sources, sink, checkpoints, clock
        self._accepts, self.cores = accepts, cores
        self._identity, self._floor = "", 0.0
        self._backlog = Backlog()
        self._pool: Pool | None = None
        self._workers_due_at = math.inf
        self._projects = {project for each in checkpoints.by_path.values() for project in each.projects}
        self._locator = sources[0].machine.locator(self._projects) if sources else None
        self._unreadable: dict[str, str] = {}
        self._refused: Counter[str] = Counter()
        self._bytes_done = 0
        self.survey = Survey()
        self.needs_sweep = True

    @property
    def busy(self) -> bool:
        return bool(self._backlog.jobs)

    @property
    def pause_s(self) -> float:
        """How long a step would do nothing because it waits for readers or workers. The caller may wait that long."""
        if self._backlog.first() or (self._pool and self._pool.has_parcels):
            return 0
        return _WORKERS_POLL_S if self._pool else self._backlog.pause_s

    def sweep(self) -> None:
        """Ask the collector what it keeps, find all logs, and queue those that changed."""
        store = self._sink.store_info()
        is_new_store = store.identity != self._identity
        if is_new_store:
            self.close()
            self._workers_due_at = time.monotonic() + _WORKERS_DELAY_S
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

    def _needs_reading(self, log: Log, checkpoint: Checkpoint) -> bool:
        is_as_read = (checkpoint.revision, checkpoint.signature) == (self._revision(log), log.signature)
        return not is_as_read and not self.checkpoints.is_forgotten(checkpoint)

    def _queue_if_changed(self, log: Log, live: bool) -> None:
        job, checkpoint = self._backlog.jobs.get(log.path), self.checkpoints.by_path.get(log.path)
        if job:
            job.log = log
            if job.signature == log.signature:
                return
            if self._pool:  # A new line must not wait for the logs that are ahead of this one in a worker.
                self._pool.recall(job)
        elif checkpoint and not self._needs_reading(log, checkpoint):
            return
        else:
            if not self.busy:
                self._bytes_done = 0
            position = (
                min(checkpoint.size, log.size) if checkpoint and checkpoint.revision == self._revision(log) else 0
            )
            job = self._backlog.jobs[log.path] = Job(log, position)
        if not job.reader:
            job.signature = log.signature
        self._backlog.enqueue(job, live)

    def _begin(self, job: Job) -> Record | None:
        """Begin a pass over the log, and return the saved position from which it starts."""
        job.close()
        log, loaded = job.log, self.checkpoints.load(job.log.path)
        job.signature = log.signature
        # A session that was last active before the floor may have expired, and must then be sent whole.
        if loaded and loaded.checkpoint.revision == self._revision(log) and loaded.checkpoint.active_at >= self._floor:
            job.checkpoint = loaded.checkpoint
            return loaded.position
        job.checkpoint, job.position = Checkpoint(self._revision(log)), 0
        return None

    def _read(self, budget: int) -> list[Portion]:
        """Read about that many bytes from the most urgent logs."""
        portions, urgency, cost_of_a_file = [], Urgency.HISTORY, budget // MOST_FILES
        while budget > 0 and (job := self._backlog.first()) and job.priority.urgency <= urgency:
            self._backlog.take(job)
            path = job.log.path
            try:
                if not job.reader:
                    job.reader = open_reader(job.log.source, path, self._begin(job))
                    job.position = job.reader.position
                portion = read_portion(path, job.reader, budget)
            except Exception as error:  # Even a fault of our own in one log must not stop the others.
                self._backlog.jobs.pop(path).close()
                if not isinstance(error, FileNotFoundError):
                    self._unreadable[path] = f"Cannot read {path}: {getattr(error, 'strerror', None) or error}."
                continue
            portions.append(portion)
            budget, urgency = budget - portion.spent - cost_of_a_file, job.priority.urgency
        return portions

    def _advance(self, portion: Portion) -> CheckpointUpdate:
        """Move a job past this portion, and return the checkpoint to save once its events are delivered."""
        job, events = self._backlog.jobs[portion.path], portion.events
        checkpoint, log = job.checkpoint, job.log
        assert checkpoint, "a pass is under way"
        self._unreadable.pop(log.path, None)
        self._bytes_done += max(0, portion.position - job.position)
        job.position = checkpoint.size = portion.position
        checkpoint.signature = job.signature if portion.is_last else None
        checkpoint.active_at = max(checkpoint.active_at, log.family_active_at, *[each.ts for each in events])
        checkpoint.modified_at, checkpoint.skipped = log.modified_at, portion.skipped
        projects = {event.session.project for event in events if event.session.project}
        checkpoint.note_families({event.session.root_key for event in events})
        checkpoint.projects = sorted(projects.union(checkpoint.projects))
        self.needs_sweep |= not projects <= self._projects  # A project's folder can hold a log.
        self._projects |= projects
        # The position can hold text, and no pass starts from that of an expired log.
        has_expired = portion.is_last and checkpoint.active_at < self._floor
        return CheckpointUpdate(log.path, checkpoint, None if has_expired else portion.saved)

    def _deliver(self, portions: Sequence[Portion]) -> None:
        """Have the sink confirm the events, then move the checkpoints, and queue what is left of each log."""
        updates = [self._advance(portion) for portion in portions]
        if events := [event for portion in portions for event in portion.events]:
            if self._locator:
                self._locator.locate(events)
            self._refused.update(self._sink.send(events))
        if updates:
            self.checkpoints.save(updates)
        for portion in portions:
            job = self._backlog.jobs[portion.path]
            if portion.is_last:
                self._backlog.jobs.pop(portion.path).close()
                self._queue_if_changed(job.log, live=True)  # It may have changed during the pass.
            elif portion.resume_at is not None:
                self._backlog.pause(job, portion.resume_at)
            elif job.reader:
                self._backlog.enqueue(job, job.is_live)

    def _start_workers(self, budget: int) -> None:
        sizes, self._workers_due_at = self._backlog.sizes_for_workers(), math.inf
        worthwhile = sum(sum(sizes) >= least for least in _BYTES_WORTH_WORKERS)
        if workers := min(worthwhile, self.cores - 1, len(sizes)):
            from agenttrail_shippers.workers.pool import Pool

            self._pool = Pool(self._backlog, workers, budget)

    def _stop_workers(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool = None

    def _step_with(self, pool: "Pool", budget: int) -> None:
        own = self._backlog.first()
        portions, returned = pool.collect(before=own.priority if own else None)
        pool.lend(self._begin)
        self._deliver(portions or self._read(budget))
        for job in returned:
            job.close()
            self._backlog.enqueue(job, live=False)
        if not pool.is_needed:
            self._stop_workers()

    def step(self, budget: int = STEP_BYTES) -> None:
        """Read about that many bytes from the most urgent logs, deliver them, and move their checkpoints.

        Raises:
            AgenttrailError: Nothing was lost; sweep, then step again.
        """
        self._backlog.resume_due()
        if time.monotonic() >= self._workers_due_at:
            self._start_workers(budget)
        try:
            if self._pool:
                self._step_with(self._pool, budget)
            else:
                self._deliver(self._read(budget))
        except AgenttrailError:
            self.close()
            raise

    def sync(self, progress: Progress = lambda done, total: None) -> ShipperReport:
        """Deliver all that is new, and return the report that the collector also gets."""
        self.needs_sweep = True
        while self.needs_sweep:
            self.sweep()
            self._workers_due_at -= _WORKERS_DELAY_S
            while self.busy:
                progress(*self.progress())
                time.sleep(self.pause_s)
                self.step(_SYNC_STEP_BYTES)
        report = self.report()
        self._sink.report(report)
        return report

    def progress(self) -> tuple[int, int]:
        """Return the bytes read since the queue was last empty, and that plus the bytes waiting."""
        return self._bytes_done, self._bytes_done + sum(job.unread for job in self._backlog.jobs.values())

    def report(self) -> ShipperReport:
        refused = [Skipped("collector", reason, count, "") for reason, count in self._refused.items()]
        done, total = self.progress() if self.busy else (0, 0)
        return ShipperReport(
            host=self.sources[0].machine.host,
            folders=folders_searched(self.survey, self.checkpoints.by_path, self._floor),
            skipped=[*left_out(self.survey, self.checkpoints.by_path, self._clock()), *refused],
            problems=[name(problem) for problem in (*self.survey.problems, *self._unreadable.values())],
            bytes_done=done,
            bytes_total=total,
        )

    def close(self) -> None:
        """Drop the queue, close its files and end the workers. A later sweep starts again from the checkpoints."""
        self._stop_workers()
        self._backlog.clear()
        self._identity, self.needs_sweep = "", True
