"""`doctor`: read the logs afresh, keep nothing, and say what was found and what was left out."""

import os
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from itertools import groupby
from pathlib import Path

from agenttrail.cleaning import printable
from agenttrail.config import DEFAULT_RETENTION_S
from agenttrail.database import check_whole
from agenttrail.errors import AgenttrailError
from agenttrail.events import TimelineEvent
from agenttrail.sending.address import is_loopback
from agenttrail.sending.destination import Remote, destination_of, own_collector_of
from agenttrail.sending.drops import read_drops
from agenttrail.sending.sink import FolderReport, ShipperReport, Skipped, StoreInfo, reach_s
from agenttrail.settings import Settings
from agenttrail.times import format_duration
from agenttrail_cli.listing import store_path
from agenttrail_cli.printing import plural, progress_bar, retention_advice
from agenttrail_cli.wiring.notifying import link_base, notice_targets
from agenttrail_cli.wiring.shipping import collector_sink, open_shipper, this_machine
from agenttrail_collector.alerts.delivery import Failure, Target
from agenttrail_collector.alerts.messages import trial
from agenttrail_collector.database import schema
from agenttrail_collector.queries.sessions import reading
from agenttrail_pty.spool.layout import FOLDER
from agenttrail_pty.spool.notes import read_problem
from agenttrail_pty.spool.reader import finished_spools, spooled_bytes
from agenttrail_shippers.harnesses import all_harnesses
from agenttrail_shippers.hooks.delivery import troubles
from agenttrail_shippers.installer.checks import hook_lines, setup_problems
from agenttrail_shippers.logs.absent import XDG_DEFAULTS
from agenttrail_shippers.source import Machine


class _DiscardingSink:
    """Lets `doctor` read every log without storing anything."""

    def __init__(self, retention_s: float) -> None:
        self._store_info = StoreInfo("doctor", retention_s)

    def store_info(self) -> StoreInfo:
        return self._store_info

    def send(self, events: Sequence[TimelineEvent]) -> dict[str, int]:
        return {}

    def report(self, report: ShipperReport) -> None:
        """The caller prints it."""


def _folder_line(folder: FolderReport) -> str:
    found = plural(folder.files, "log") if folder.exists else "not there"
    if folder.newest_too_old:
        newest = datetime.fromtimestamp(folder.newest_too_old)
        found += f", {folder.too_old:,} too old to show (the newest of those is from {newest:%Y-%m-%d %H:%M})"
    return f"  {folder.path}: {found}"


def _skipped_line(skipped: Skipped) -> str:
    amount = plural(skipped.count, "file") if skipped.whole_files else f"{skipped.count:,}"
    return f"skipped {amount}: {skipped.reason}"


def _named_folders(machine: Machine, settings: Settings) -> set[Path]:
    """Return the places that the user named and that are not there, since each may be a slip."""
    named = []
    for harness in filter(lambda each: each.logs, all_harnesses()):
        variables = [each for each in harness.variables if machine.environ.get(each) and each not in XDG_DEFAULTS]
        named += [machine.folder(variable, machine.home) for variable in variables]
        named += [settings.home / machine.expand(str(path)) for path in getattr(settings.folders, harness.key)]
    return {path for path in named if not os.path.exists(path)}


def _print_sources(report: ShipperReport, named: set[Path] | None) -> None:
    """Sum up the folders that are not there, except those in a `named` place. With None, list them all."""

    def is_listed(folder: FolderReport) -> bool:
        return folder.exists or named is None or any(map(Path(folder.path).is_relative_to, named))

    for source, folders in groupby(filter(is_listed, report.folders), lambda folder: folder.source):
        print(f"\n{source}", *map(_folder_line, folders), sep="\n")
        for each in report.skipped:
            if each.source == source:
                print(f"  {_skipped_line(each)}\n    for one, {'' if each.whole_files else 'in '}{each.example}")
    if others := sum(not is_listed(folder) for folder in report.folders):
        print(f"\nNot there: {plural(others, 'place')} where logs can be. `agenttrail doctor --all` lists them.")


def _examine_store(settings: Settings, host: str, problems: list[str]) -> float | None:
    """Describe the local store, and return its retention."""
    path = settings.home / schema.FILE_NAME
    if not path.exists():
        print("Store: none yet; `agenttrail up` or `agenttrail sync` makes it")
        return None
    with reading(store_path(settings)) as queries:
        check_whole(queries.db)
        status = queries.status()
    print(f"Store: {plural(status['sessions'], 'session')}, {path.stat().st_size / 1e6:.1f} MB")
    for reason, count in status["drops"].items():
        print(f"  left out or cut {count:,}: {reason}")
    for shipper in status["shippers"]:
        report = shipper["report"]
        if report.host != host:
            print(printable(f"  {report.host} ships here; last heard from at {shipper['reported_at']}"))
            for each in report.skipped:
                print(printable(f"    {each.source} {_skipped_line(each)}"))
            problems += [f"On {report.host}: {problem}" for problem in report.problems]
        elif own_collector_of(settings).is_running:  # Only a running shipper knows that it cannot watch a folder.
            problems += report.problems
    return status["retention_s"]


def _sends_elsewhere(settings: Settings) -> bool:
    return isinstance(destination_of(settings), Remote)


def _examine_port(settings: Settings, problems: list[str]) -> None:
    collector, state = own_collector_of(settings), "not running here"
    try:
        url = collector.verified_url(must_run=False)
        if collector.is_running:
            state = f"running at {url}"
    except AgenttrailError as error:
        if not _sends_elsewhere(settings):  # Otherwise nothing is sent to our port.
            problems.append(str(error))
    print(f"Collector: {state}")


def _examine_collector(settings: Settings) -> float:
    with closing(collector_sink(settings)) as sink:
        sink.check()
        retention_s = sink.store_info().retention_s
        print(f"`ship` sends to {sink.address}, which answers and keeps {format_duration(retention_s)}")
    return retention_s


def _examine_spools(settings: Settings, problems: list[str]) -> None:
    if waiting := finished_spools(settings.home):
        size = sum(map(spooled_bytes, waiting)) / 1e6
        print(f"Spool: {plural(len(waiting), 'recording')} ({size:.1f} MB, raw) for the next `up`, `ship` or `sync`")
    for folder in sorted((settings.home / FOLDER).glob("*")):
        if problem := read_problem(folder):
            print(printable(f"  {folder.name} is held up: {problem.message}"))
            if problem.refuses_everything:  # That run may have had a URL of its own, which we have not checked.
                problems.append(problem.message)
    for line in troubles(settings.home):
        print(printable(line))
    for reason, count in read_drops(settings.home).items():
        print(printable(f"Refused for good: {plural(count, 'record')}, because {reason}"))


def _examine_notices(settings: Settings, problems: list[str]) -> None:
    try:
        targets = notice_targets(settings)
    except AgenttrailError as error:
        problems.append(str(error))
        return
    for target in targets:
        target.close()
    if targets:
        print(f"Notices: {plural(len(targets), 'target')}; `agenttrail doctor --notify` sends a test")


def send_trial(settings: Settings) -> bool:
    """Send a test to each target of notices, say how it went, and return whether all confirmed it."""
    if not (targets := notice_targets(settings)):
        raise AgenttrailError(
            f'Notices go nowhere yet. Put a line such as notify = "ntfys://ntfy.sh/TOPIC" in {settings.config_file}, '
            "or set AGENTTRAIL_NOTIFY or AGENTTRAIL_WEBHOOK_URL."
        )
    base_url = link_base(settings)

    def send(target: Target) -> Failure | None:
        with closing(target):
            return target.send(trial(base_url))

    with ThreadPoolExecutor(len(targets)) as pool:
        failures = list(pool.map(send, targets))
    for target, failure in zip(targets, failures, strict=True):
        outcome = f"did not confirm the test ({failure.cause}). Check {target.setting}" if failure else "took the test"
        print(f"{target.title} {outcome}.")
    if is_loopback(base_url):
        print(f"Links lead to {base_url}, which a phone cannot open. Set public_url to an address that it can.")
    return not any(failures)


def examine(settings: Settings, every_folder: bool) -> bool:
    """Print the findings, and return whether there was no problem. A skipped record is not one."""
    problems: list[str] = []
    machine, retention_s, is_remote = this_machine(settings), None, False
    print(f"Data folder: {settings.home}")
    print(f"Config: {settings.config_file}{'' if settings.config_file.exists() else ' (not there; none is needed)'}")
    _examine_port(settings, problems)
    try:
        stored_retention_s = _examine_store(settings, machine.host, problems)
        if is_remote := _sends_elsewhere(settings):
            retention_s = _examine_collector(settings)
        else:
            retention_s = settings.retention or stored_retention_s
    except AgenttrailError as error:
        problems.append(str(error))
    _examine_spools(settings, problems)
    _examine_notices(settings, problems)
    for line in hook_lines(settings.home):
        print(printable(line))
    problems += setup_problems(settings.home)
    sink = _DiscardingSink(retention_s or settings.retention or DEFAULT_RETENTION_S)
    print(f"Retention: {format_duration(sink.store_info().retention_s)}")
    with (
        tempfile.TemporaryDirectory(prefix="agenttrail-") as folder,
        open_shipper(machine, settings, sink, Path(folder)) as shipper,
        progress_bar() as progress,
    ):
        report = shipper.sync(progress)
    _print_sources(report, None if every_folder else _named_folders(machine, settings))
    if needed_s := reach_s(report.folders, time.time()):
        print(f"\n{retention_advice(format_duration(needed_s), is_remote)}")
    if not any(folder.files for folder in report.folders):
        print(f"\nNo logs were found. Start an agent, or name its folder under [folders] in {settings.config_file}.")
    problems = list(dict.fromkeys([*problems, *report.problems]))
    print(
        "\nProblems:" if problems else "\nNo problems found.", *(f"  {printable(each)}" for each in problems), sep="\n"
    )
    return not problems
