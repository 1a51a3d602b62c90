"""Ship the logs of the sessions that a recording shows, with their subagents', and no others."""

import time
from collections.abc import Sequence
from pathlib import Path

from agenttrail_pty.delivery.linking import Link
from agenttrail_shippers.delivery.otlp_sink import OtlpSink
from agenttrail_shippers.logs.checkpoints import Checkpoints
from agenttrail_shippers.logs.discovery import survey_pause
from agenttrail_shippers.logs.shipper import Shipper
from agenttrail_shippers.processes.monitor import ProcessWatcher

_POLL_LOGS_S = 0.1
_POLL_PROCESSES_S = 0.25


class OwnLogs:
    def __init__(self, home: Path, sink: OtlpSink) -> None:
        self._sink, self._checkpoints = sink, Checkpoints(home, sink.address)
        self._shipper: Shipper | None = None
        self._processes: ProcessWatcher | None = None
        self._links_followed = 0
        self._sweep_at = self._poll_logs_at = self._poll_processes_at = 0.0
        self._swept_after_end = False

    def _follow(self, links: Sequence[Link]) -> Shipper:
        if self._shipper:
            self._shipper.close()
        sources = {link.source: None for link in links if link.source}
        families = {link.source.family(link.path) for link in links if link.source}
        self._shipper = Shipper(
            list(sources), self._sink, self._checkpoints, accepts=lambda log: log.source.family(log.path) in families
        )
        self._links_followed, self._sweep_at, self._processes = len(links), 0, ProcessWatcher(self._shipper, self._sink)
        return self._shipper

    def step(self, links: Sequence[Link], ended: bool) -> bool:
        """Ship a little, and return whether more is waiting. `ended` says that the program has ended."""
        if not (links := [link for link in links if link.path]):
            return False
        shipper = self._shipper if self._shipper and self._links_followed == len(links) else self._follow(links)
        now = time.monotonic()
        if now >= self._sweep_at or (ended and not self._swept_after_end):
            began = time.thread_time()
            shipper.sweep()
            self._sweep_at, self._swept_after_end = now + survey_pause(time.thread_time() - began), ended
        elif now >= self._poll_logs_at:
            self._poll_logs_at = now + _POLL_LOGS_S
            for path in list(shipper.survey.logs):
                shipper.look(path)
        if ended:  # No live output is left to hold up.
            time.sleep(shipper.pause_s)
        if shipper.busy:
            shipper.step()
        elif self._processes and now >= self._poll_processes_at and not ended:
            self._poll_processes_at = now + _POLL_PROCESSES_S
            self._processes.poll(logs_changed=True)
        return shipper.busy and (ended or not shipper.pause_s)

    def close(self) -> None:
        if self._shipper:
            self._shipper.close()
        self._checkpoints.close()
