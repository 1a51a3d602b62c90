"""Wire the sources to a sink: `sync` and `ship`, and the shipper that the other commands use."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from agenttrail.config import DEFAULT_RETENTION_S
from agenttrail.errors import AgenttrailError, retry_after
from agenttrail.sending.backoff import Backoff
from agenttrail.sending.sink import ShipperReport, Sink, TerminalSink, reach_s
from agenttrail.settings import Settings
from agenttrail.times import FOREVER_S, format_duration
from agenttrail_cli.printing import note, plural, progress_bar, retention_advice, upgrade_progress
from agenttrail_cli.wiring.old_logs import read_old_logs
from agenttrail_cli.wiring.tasks import run_together, stop_on_signals
from agenttrail_collector.queries.sessions import reading
from agenttrail_collector.spending import totals
from agenttrail_collector.store.retention import expire, retire
from agenttrail_collector.store.trusted_time import note_earlier_reading
from agenttrail_collector.store.writer import Store
from agenttrail_pty.spool.layout import HEADER
from agenttrail_pty.spool.reader import finished_spools
from agenttrail_shippers.harnesses import agent_sources, all_sources, volatile_labels
from agenttrail_shippers.hooks.delivery import HookShipper
from agenttrail_shippers.logs.checkpoints import Checkpoints, machine_name
from agenttrail_shippers.logs.portions import prepare_for_batches
from agenttrail_shippers.logs.shipper import Shipper
from agenttrail_shippers.source import Machine
from agenttrail_shippers.workers.cores import usable_cores

if TYPE_CHECKING:
    from agenttrail_shippers.delivery.otlp_sink import OtlpSink

_SPOOLS_EVERY_S = 2
FindMachine = Callable[[Settings], Machine]


def this_machine(settings: Settings) -> Machine:
    return Machine(machine_name(settings.home), Path.home(), Path.cwd(), os.environ)


@contextmanager
def open_shipper(
    machine: Machine, settings: Settings, sink: Sink, folder: Path, target: str = "local"
) -> Iterator[Shipper]:
    """Give a shipper whose checkpoints for `target` are kept in `folder`."""
    with (
        closing(Checkpoints(folder, target)) as checkpoints,
        closing(Shipper(all_sources(machine, settings), sink, checkpoints, cores=usable_cores())) as shipper,
    ):
        yield shipper


@contextmanager
def open_store(settings: Settings) -> Iterator[Store]:
    with upgrade_progress() as upgrading:
        store = Store(settings.home, settings.retention, settings.prices, time.time, volatile_labels(), upgrading)
    with closing(store):
        if spools := finished_spools(settings.home):  # A spool shows what the clock read before this store existed.
            with suppress(FileNotFoundError), store.writing() as db:
                note_earlier_reading(db, (spools[-1] / HEADER).stat().st_mtime)
        if settings.totals_retention:
            store.keep_totals_for(settings.totals_retention)
        retire(store)
        yield store


def read_all(shipper: Shipper) -> ShipperReport:
    """Deliver all that is new, and say what was left out. It is for commands that end afterwards."""
    prepare_for_batches()
    with progress_bar() as progress:
        report = shipper.sync(progress)
    for problem in report.problems:
        note(problem)
    if records := sum(each.count for each in report.skipped if not each.whole_files):
        note(f"{plural(records, 'record')} skipped or cut; `agenttrail doctor` says why.")
    if files := sum(each.count for each in report.skipped if each.whole_files):
        note(f"{plural(files, 'file')} skipped for giving no session; `agenttrail doctor` says why.")
    return report


def deliver_spools(settings: Settings, sink: TerminalSink, stopped: Callable[[], bool] = lambda: False) -> None:
    """Deliver the recordings that their own runs could not."""
    if folders := finished_spools(settings.home):
        from agenttrail_pty.delivery.backlog import deliver_finished

        deliver_finished(folders, sink, this_machine(settings), agent_sources, stopped)


def keep_delivering_spools(settings: Settings, sink: TerminalSink, stop: threading.Event) -> None:
    backoff, delay_s = Backoff(_SPOOLS_EVERY_S, _SPOOLS_EVERY_S), 0.0
    while not stop.wait(delay_s):
        try:
            deliver_spools(settings, sink, stop.is_set)
        except AgenttrailError as error:  # The log shipper in this process reports an outage, and the spools wait.
            delay_s = backoff.failed(retry_after(error))
        else:
            delay_s = _SPOOLS_EVERY_S


def hook_shipper(settings: Settings, sink: Sink) -> HookShipper:
    count = partial(sink.receive, []) if isinstance(sink, Store) else None
    return HookShipper(settings.home, sink, partial(this_machine, settings), count)


def _logs_found(report: ShipperReport, retention_s: float, totals_s: float = 0) -> str:
    """`totals_s` is how far back older logs were read for their totals."""
    files, too_old = sum(each.files for each in report.folders), sum(each.too_old for each in report.folders)
    if not files:
        return "Found no logs; `agenttrail doctor --all` shows where it looked."
    older = f", and left {too_old:,} older than the {format_duration(retention_s)} kept" if too_old else ""
    if too_old and totals_s > retention_s:
        reach = "" if totals_s >= FOREVER_S else f" in the last {format_duration(totals_s)}"
        return (
            f"Checked {plural(files - too_old, 'log')}. Of {too_old:,} older than the {format_duration(retention_s)} "
            f"kept, only what was spent{reach} is counted, for `agenttrail usage`."
        )
    return f"Checked {plural(files - too_old, 'log')}{older}."


def _advise_on_old_logs(report: ShipperReport, is_remote: bool) -> None:
    if needed_s := reach_s(report.folders, time.time()):
        note(retention_advice(format_duration(needed_s), is_remote))


def sync(settings: Settings) -> None:
    with open_store(settings) as store, open_shipper(this_machine(settings), settings, store, settings.home) as shipper:
        expire(store)
        report = read_all(shipper)
        deliver_spools(settings, store)
        hook_shipper(settings, store).step()
        with progress_bar() as progress:
            for problem in read_old_logs(shipper, store, progress):
                note(problem)
        with reading(store.path) as queries:
            print(
                _logs_found(report, queries.retention_s, totals.retention_of(queries.db)),
                f"The store has {plural(queries.status()['sessions'], 'session')}.",
            )
        _advise_on_old_logs(report, is_remote=False)


def collector_sink(settings: Settings) -> "OtlpSink":
    """Return a sink to the URL that the user named, or else to this data folder's own collector."""
    from agenttrail.sending.destination import destination_of
    from agenttrail_shippers.delivery.otlp_sink import OtlpSink

    return OtlpSink(destination_of(settings), settings.retention or DEFAULT_RETENTION_S, settings.home)


def ship(settings: Settings, once: bool) -> None:
    from agenttrail_shippers.delivery.follower import Follower
    from agenttrail_shippers.installer.checks import keep_checking_setup

    machine = replace(this_machine(settings), agent=settings.agent, ticket=settings.ticket)
    with (
        closing(collector_sink(settings)) as sink,
        open_shipper(machine, settings, sink, settings.home, sink.address) as shipper,
    ):
        if once:
            deliver_spools(settings, sink)
            hook_shipper(settings, sink).step()
            report = read_all(shipper)
            print(_logs_found(report, sink.store_info().retention_s), f"{sink.address} is up to date.")
            _advise_on_old_logs(report, is_remote=True)
            return
        stop = stop_on_signals()
        print(f"Shipping to {sink.address}. Press Ctrl-C to stop.", flush=True)
        with progress_bar() as progress:
            tasks = [Follower(shipper, sink, progress).run, hook_shipper(settings, sink).run]
            tasks.append(partial(keep_checking_setup, settings.home))
            run_together([*tasks, partial(keep_delivering_spools, settings, sink)], stop)
