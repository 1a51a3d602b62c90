"""Read the logs that are older than the retention, for their totals alone. That comes after all other reading."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from agenttrail.errors import Unavailable
from agenttrail_collector.store.retention import expire_complete
from agenttrail_collector.store.totals_sink import TotalsSink
from agenttrail_collector.store.writer import Store
from agenttrail_shippers.logs.checkpoints import Checkpoints
from agenttrail_shippers.logs.discovery import Log
from agenttrail_shippers.logs.shipper import Progress, Shipper

_LOOK_EVERY_S = 1
_RETRY_S = 60


def _floor(store: Store) -> float:
    return store.clock() - store.store_info().retention_s


def _has_old_logs(recent: Shipper) -> bool:
    return bool(recent.survey.old_files) or any(folder.too_old for folder in recent.survey.folders)


def _delete_copies(recent: Shipper, store: Store, stop: threading.Event | None = None) -> None:
    """An old log with a recent date, as a copy has, is stored like any other. Only its totals are to stay."""
    floor, checkpoints = _floor(store), [*recent.checkpoints.by_path.values()]
    old = {each.family for each in checkpoints if each.family and each.active_at < floor}
    if complete := old - {each.family for each in checkpoints if each.active_at >= floor or not each.signature}:
        expire_complete(store, complete, stop)


@contextmanager
def _shipper(recent: Shipper, store: Store) -> Iterator[Shipper]:
    floor = _floor(store)

    def is_old(log: Log) -> bool:
        return log.modified_at < floor

    # A parser's state can hold text, so no position is saved, and an old log is read whole or not at all.
    with (
        closing(Checkpoints(store.path.parent, "totals", keeps_positions=False)) as checkpoints,
        closing(Shipper(recent.sources, TotalsSink(store), checkpoints, store.clock, is_old, recent.cores)) as shipper,
    ):
        yield shipper


def read_old_logs(recent: Shipper, store: Store, progress: Progress = lambda done, total: None) -> list[str]:
    """Return why any could not be read. `recent` has read the others."""
    _delete_copies(recent, store)
    if not _has_old_logs(recent):
        return []
    with _shipper(recent, store) as shipper:
        known = recent.survey.problems
        return [problem for problem in shipper.sync(progress).problems if problem not in known]


def _read_gently(recent: Shipper, store: Store, stop: threading.Event) -> None:
    """Each step is followed by a pause as long as it took, which leaves time for what is live."""
    with _shipper(recent, store) as shipper:
        shipper.sweep()
        while shipper.busy:
            began = time.monotonic()
            shipper.step()
            if stop.wait(max(shipper.pause_s, time.monotonic() - began)):
                return


def read_old_logs_once(recent: Shipper, store: Store, stop: threading.Event) -> None:
    """Wait until `recent` has read its history on another thread. A log that grows old later has been counted."""
    delay_s: float = _LOOK_EVERY_S
    while not stop.wait(delay_s):
        if recent.survey.folders and not recent.busy:
            with suppress(Unavailable):  # The other shipper reports the outage.
                _delete_copies(recent, store, stop)
                if _has_old_logs(recent):
                    _read_gently(recent, store, stop)
                stop.wait()  # A task that ends stops all the others.
            delay_s = _RETRY_S
