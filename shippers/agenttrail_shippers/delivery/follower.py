"""Keep a shipper running. File events wake it, a periodic sweep finds what they missed, and outages are waited out.

macOS reports a write only when the file is closed, and some harnesses keep their logs open. So a log is also polled
if it is recent, has had a file event, or is held open by a process.
"""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable

from agenttrail.concurrency.turns import in_turn
from agenttrail.errors import Unavailable
from agenttrail.sending.backoff import Backoff
from agenttrail.sending.sink import ShipperReport, Sink
from agenttrail_shippers.logs.absent import MissingPaths
from agenttrail_shippers.logs.discovery import survey_pause
from agenttrail_shippers.logs.shipper import Shipper
from agenttrail_shippers.logs.watcher import Watcher
from agenttrail_shippers.processes.holders import OpenLogs
from agenttrail_shippers.processes.monitor import ProcessWatcher

logger = logging.getLogger(__name__)

TICK_S = 0.25
_QUIET_TICK_S = 0.6
_LONGEST_RETRY_S = 5
_ACTIVE_S = 3600  # A log that was written this recently is polled at every tick.
_MOST_ACTIVE = 100
# Each share is the part of one core that a periodic search may use.
_SWEEP_SHARE = 0.001
_UNWATCHED_SWEEP_SHARE = 0.03
_OPEN_LOGS_SHARE = 0.001
_LIVE_SHARE = 0.05  # For new lines. Past it they are left to gather, since a step costs more than a line does.
_LIVE_BURST_S = 1  # The share that went unused in this time can be used at once.
_LONGEST_GATHER_S = 0.15
_LONGEST_SWEEP_PAUSE_S = 300
_LEAST_SWEEP_PAUSE_WHILE_BUSY_S = 1
_HEARTBEAT_S = 30
_QUIET_PROJECTS_S = 5
_OPEN_LOGS_EVERY_S = 2


class Follower:
    def __init__(
        self,
        shipper: Shipper,
        sink: Sink,
        progress: Callable[[int, int], None] = lambda done, total: None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._shipper, self._sink, self._progress, self._clock = shipper, sink, progress, clock
        self._watcher, self._processes = Watcher(), ProcessWatcher(shipper, sink)
        self._logs_changed = True  # Since the processes were last checked.
        self._watch_problems: list[str] = []
        self._active: set[str] = set()
        self._with_events: dict[str, None] = {}  # The logs with a file event since the last sweep, the latest last.
        self._open_logs = OpenLogs() if sys.platform == "darwin" else None
        self._open: set[str] = set()
        self._open_at = float("-inf")
        self._missing = MissingPaths()  # Log folders that do not exist yet.
        self._missing_in_projects: set[str] = set()
        self._reported: ShipperReport | None = None
        self._sweep_at = self._swept_at = self._tick_at = self._heartbeat_at = self._projects_at = float("-inf")
        self._earned_at = float("-inf")  # When the CPU time used so far comes within `_LIVE_SHARE`.

    def _sweep(self) -> None:
        shipper, started = self._shipper, time.thread_time()
        shipper.sweep()
        cost, survey = time.thread_time() - started, shipper.survey
        self._watch_problems = self._watcher.watch(root for _, root in survey.roots)
        missing = {folder.path for folder in survey.folders if not folder.exists}
        usual = missing & {str(root) for source in shipper.sources for root in source.roots(())}
        if usual != self._missing.paths:
            self._missing = MissingPaths(usual)
        self._missing_in_projects = missing - usual
        newest = sorted(survey.logs.values(), key=lambda log: -log.modified_at)
        self._active = {log.path for log in newest[:_MOST_ACTIVE] if log.modified_at > time.time() - _ACTIVE_S}
        self._with_events = {}
        watched = tuple(f"{root}/" for _, root in survey.roots)
        self._active |= {path for path in survey.logs if not path.startswith(watched) and survey.match(path) is None}
        share = _UNWATCHED_SWEEP_SHARE if self._watch_problems else _SWEEP_SHARE
        self._swept_at = self._clock()
        self._sweep_at = self._swept_at + survey_pause(cost, share, most_s=_LONGEST_SWEEP_PAUSE_S)

    def _has_a_folder_appeared(self) -> bool:
        """There can be many projects, so their folders are checked less often while no agent is active."""
        paths: set[str] = set()
        if self._active or self._clock() >= self._projects_at:
            paths, self._projects_at = self._missing_in_projects, self._clock() + _QUIET_PROJECTS_S
        return self._missing.has_one_appeared() or any(os.access(path, os.F_OK) for path in paths)

    def _logs_to_poll(self) -> set[str]:
        """A session that is resumed on macOS gives no file event, so its log is found through its process."""
        if self._open_logs and self._clock() >= self._open_at:
            started = time.thread_time()
            self._open = self._open_logs.find(self._shipper.sources)
            pause = survey_pause(time.thread_time() - started, _OPEN_LOGS_SHARE, least_s=_OPEN_LOGS_EVERY_S)
            self._open_at = self._clock() + pause
        return self._active | self._with_events.keys() | self._open | self._processes.held_logs()

    def _handle_file_event(self, path: str) -> None:
        self._with_events.pop(path, None)
        if self._shipper.look(path):
            self._with_events[path] = None
            if len(self._with_events) > _MOST_ACTIVE:
                del self._with_events[next(iter(self._with_events))]

    def _report(self) -> None:
        report = self._shipper.report()
        report.problems += self._watch_problems
        self._progress(report.bytes_done, report.bytes_total)
        if report != self._reported or self._clock() >= self._heartbeat_at:
            for problem in report.problems:
                if not self._reported or problem not in self._reported.problems:
                    logger.warning(problem)
            self._sink.report(report)
            self._reported, self._heartbeat_at = report, self._clock() + _HEARTBEAT_S

    def poll(self, timeout: float = 0) -> None:
        """Check what may have changed, waiting up to `timeout` if nothing has, and take one step."""
        shipper = self._shipper
        wait_s = min(timeout, shipper.pause_s) if shipper.busy else timeout
        changed_paths = self._watcher.wait(0 if shipper.needs_sweep else wait_s)
        ticked = self._clock() >= self._tick_at
        if ticked:
            self._tick_at = self._clock() + TICK_S
            shipper.needs_sweep |= self._has_a_folder_appeared() or any(each.read_index() for each in shipper.sources)
        swept = self._clock() >= self._sweep_at or (
            shipper.needs_sweep
            and (not shipper.busy or self._clock() >= self._swept_at + _LEAST_SWEEP_PAUSE_WHILE_BUSY_S)
        )
        if swept:
            self._sweep()
        changed_paths |= shipper.survey.woken_by(changed_paths)
        for path in changed_paths:
            self._handle_file_event(path)
        for path in self._logs_to_poll() - changed_paths if ticked else ():
            shipper.look(path)
        worked = shipper.busy
        if worked:
            with in_turn():
                shipper.step()
        self._logs_changed |= worked
        if ticked:
            changed, self._logs_changed = self._logs_changed, False
            self._processes.poll(changed)
        if swept or (worked and (ticked or not shipper.busy)) or self._clock() >= self._heartbeat_at:
            self._report()

    def gather_s(self, cost_s: float) -> float:
        """Count the CPU time of a poll, and return how long to wait before the next. History waits for nothing."""
        now = self._clock()
        earned_at = max(self._earned_at, now - _LIVE_BURST_S) + cost_s / _LIVE_SHARE
        self._earned_at = min(earned_at, now + _LONGEST_GATHER_S)
        return 0 if self._shipper.busy else max(0, self._earned_at - now)

    def run(self, stop: threading.Event) -> None:
        backoff, delay_s = Backoff(TICK_S, _LONGEST_RETRY_S), 0.0
        try:
            while not stop.wait(delay_s):
                cpu_before = time.thread_time()
                try:
                    self.poll(TICK_S if self._active or self._with_events else _QUIET_TICK_S)
                except Unavailable as error:
                    if not backoff.failures:
                        logger.warning("%s Nothing is lost; retrying.", error)
                    delay_s = backoff.failed(error.retry_after)
                    self._shipper.close()
                else:
                    if backoff.failures:
                        logger.warning("Delivery has resumed.")
                    backoff.succeeded()
                    delay_s = self.gather_s(time.thread_time() - cpu_before)
        finally:
            self.close()

    def close(self) -> None:
        self._watcher.close()
        self._shipper.close()
