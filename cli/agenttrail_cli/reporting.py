"""`report`: read the logs into a throw-away store, so that the real one and its retention stay as they are."""

import os
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

from agenttrail.config import DEFAULT_RETENTION_S
from agenttrail.errors import AgenttrailError
from agenttrail.events import TimelineEvent
from agenttrail.pairing import CALL
from agenttrail.sending.sink import ShipperReport, reach_s
from agenttrail.settings import Settings
from agenttrail.times import format_duration
from agenttrail_cli.listing import store_path
from agenttrail_cli.printing import note, plural, retention_advice
from agenttrail_cli.wiring.shipping import open_shipper, read_all, this_machine
from agenttrail_collector.database import schema
from agenttrail_collector.export.withholding import without_text
from agenttrail_collector.queries.facets import Labels
from agenttrail_collector.queries.sessions import reading
from agenttrail_collector.sessions.loops import FailureHasher
from agenttrail_collector.store.writer import Store
from agenttrail_shippers.harnesses import volatile_labels
from agenttrail_viewer.report import Findings, findings_of, joined, render, total_spent

_MOST_HOURS = 100 * 365 * 24


def _textless(event: TimelineEvent, hasher: FailureHasher) -> TimelineEvent:
    """Keep no text, but a mark for each call and each failure, which is what tells a loop from progress."""
    return without_text(event, "", hasher) if event.kind in CALL else replace(event, body=None, detail="")


class _TextlessStore(Store):
    def send(self, events: Sequence[TimelineEvent]) -> dict[str, int]:
        return super().send([_textless(event, self.failure_hasher) for event in events])


def _count(keys: set[str], subagents: set[str]) -> str:
    sessions = plural(len(keys - subagents), "session")
    return f"{sessions} and {plural(len(keys & subagents), 'subagent')}" if keys & subagents else sessions


def _advise_on_old_logs(logs: ShipperReport, retention_s: float, now: float) -> None:
    if not (needed_s := reach_s(logs.folders, now)):
        return
    older = plural(sum(each.too_old for each in logs.folders), "older log")
    note(f"Left out {older}, which `--hours {needed_s // 3600:.0f}` would reach.")
    if any(each.oldest_too_old and each.oldest_too_old < now - retention_s for each in logs.folders):
        note(retention_advice(format_duration(needed_s)))


def write_report(settings: Settings, hours: float, output: Path, with_helpers: bool, places: Labels) -> None:
    if not 0 < hours <= _MOST_HOURS:
        raise AgenttrailError(f"--hours must be above 0 and at most {_MOST_HOURS:,}.")
    if os.path.isdir(output) or not os.path.isdir(output.parent):
        raise AgenttrailError(f"Cannot write {output}: give --output a file's name in a folder that exists.")
    now, saved = time.time(), settings.home / schema.FILE_NAME
    since = max(0, now - hours * 3600)
    stored, retention_s = Findings({}, {}, set(), {}), DEFAULT_RETENTION_S
    if saved.exists():  # It may hold other machines' sessions, and ones whose logs are gone.
        with reading(store_path(settings), now) as queries:
            stored, retention_s = findings_of(queries, since, with_helpers, places), queries.retention_s
    with (
        tempfile.TemporaryDirectory(prefix="agenttrail-") as folder,
        closing(
            _TextlessStore(Path(folder), hours * 3600, settings.prices, volatile_labels=volatile_labels())
        ) as store,
    ):
        with open_shipper(this_machine(settings), settings, store, Path(folder)) as shipper:
            logs = read_all(shipper)
        with reading(store.path, now) as queries:
            logged = findings_of(queries, since, with_helpers, places)
    rows = joined(stored, logged)
    count = _count(set(rows), stored.subagents | logged.subagents)
    page = render(chain(*rows.values()), count, total_spent(stored, logged), hours, now)
    try:
        output.write_text(page, encoding="utf-8")
    except OSError as error:
        raise AgenttrailError(f"Cannot write {output}: {error.strerror}.") from error
    print(f"Wrote {output}: {count} in the last {hours:g} hours.")
    _advise_on_old_logs(logs, settings.retention or retention_s, now)
