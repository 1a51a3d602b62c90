"""`report`: read the logs into a throw-away store, so that the real one and its retention stay as they are."""

import os
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from agenttrail.errors import AgenttrailError
from agenttrail.events import TimelineEvent
from agenttrail.settings import Settings
from agenttrail_cli.listing import store_path
from agenttrail_cli.printing import plural
from agenttrail_cli.wiring.shipping import open_shipper, read_all, this_machine
from agenttrail_collector.database import schema
from agenttrail_collector.queries.sessions import reading
from agenttrail_collector.store.writer import Store
from agenttrail_viewer.report import ReportRow, render, report_rows

_MOST_HOURS = 100 * 365 * 24


class _TextlessStore(Store):
    def send(self, events: Sequence[TimelineEvent]) -> dict[str, int]:
        return super().send([replace(event, body=None, detail="", tokens=None) for event in events])


def write_report(settings: Settings, hours: float, output: Path, with_helpers: bool) -> None:
    if not 0 < hours <= _MOST_HOURS:
        raise AgenttrailError(f"--hours must be above 0 and at most {_MOST_HOURS:,}.")
    if os.path.isdir(output) or not os.path.isdir(output.parent):
        raise AgenttrailError(f"Cannot write {output}: give --output a file's name in a folder that exists.")
    now, saved = time.time(), settings.home / schema.FILE_NAME
    since = max(0, now - hours * 3600)
    rows: dict[str, list[ReportRow]] = {}
    if saved.exists():  # It may hold other machines' sessions, and ones whose logs are gone.
        with reading(store_path(settings), now) as queries:
            rows = report_rows(queries, since, with_helpers)
    with (
        tempfile.TemporaryDirectory(prefix="agenttrail-") as folder,
        closing(_TextlessStore(Path(folder), hours * 3600)) as store,
    ):
        with open_shipper(this_machine(settings), settings, store, Path(folder)) as shipper:
            read_all(shipper, store.indexing)
        with reading(store.path, now) as queries:
            fresh = report_rows(queries, since, with_helpers)
    # Where a log is gone and only another tool's record of it remains, the store knows more.
    rows |= {key: each for key, each in fresh.items() if len(each) >= len(rows.get(key, ()))}
    try:
        output.write_text(render((row for each in rows.values() for row in each), hours, now), encoding="utf-8")
    except OSError as error:
        raise AgenttrailError(f"Cannot write {output}: {error.strerror}.") from error
    print(f"Wrote {output}: {plural(len(rows), 'session')} in the last {hours:g} hours.")
