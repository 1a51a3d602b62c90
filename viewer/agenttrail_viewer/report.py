"""The report: one HTML file that needs nothing else, and holds no prompt, reply or output."""

import base64
import hashlib
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from html import escape

from agenttrail.event_data import read_data
from agenttrail.events import LANES
from agenttrail.times import iso
from agenttrail_collector.queries.sessions import Queries, SessionFilter
from agenttrail_viewer import STATIC

_FILTERS = ("harness", "status", "model", "kind")


@dataclass(frozen=True)
class ReportRow:
    time: str
    harness: str
    kind: str
    agent: str
    id: str
    model: str
    folder: str | None
    duration: float | None
    status: str
    outcome: str | None
    category: str | None


def report_rows(queries: Queries, since: float) -> dict[str, list[ReportRow]]:
    """Return, by session key, a row for each session open since then and for its lifecycle events since then."""
    rows: dict[str, list[ReportRow]] = {}
    sessions = {session["key"]: session for session in queries.sessions(SessionFilter(since=since))}
    for key, each in sessions.items():
        place = (each["agent"], each["session_id"], ", ".join(each["models"]), each["project"])
        result = (each["duration_s"] or None, each["state"], each["outcome"], each["category"])
        rows[key] = [ReportRow(each["started_at"], each["harness"], "session", *place, *result)]
    for _, event in queries.events(kinds=LANES["lifecycle"]):
        repeats_its_session = event["kind"] == "session_start" and event["route"] != "record"
        if event["session_key"] in rows and event["ts"] >= iso(since) and not repeats_its_session:
            session = rows[event["session_key"]][0]
            place = (session.agent, session.id, event["model"] or session.model, session.folder)
            data = read_data(event["data"])
            outcome, category = data["outcome"] or None, data["category"] or None
            row = ReportRow(
                event["ts"],
                session.harness,
                event["kind"],
                *place,
                event["duration_s"],
                event["status"],
                outcome,
                category,
            )
            rows[event["session_key"]].append(row)
    return rows


def _cell(name: str, value: object) -> str:
    """The script shows times and durations in the reader's own way; without it they read as they are."""
    shown = "" if value is None else escape(str(value))
    return f'<td class="{name}" data-value="{shown}">{shown}</td>'


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def render(rows: Iterable[ReportRow], hours: float, now: float) -> str:
    ordered = sorted(rows, key=lambda row: (row.time, row.kind != "session"), reverse=True)
    names = [field.name for field in fields(ReportRow)]
    script, style = ((STATIC / name).read_text(encoding="utf-8") for name in ("report.js", "report.css"))
    selects = "".join(
        f'<select name="{name}" aria-label="{name.title()}"><option value="">Any {name}</option></select>'
        for name in _FILTERS
    )
    head = "".join(
        f'<th scope="col" class="{name}"><button type="button">{name.title()}</button></th>' for name in names
    )
    body = "\n".join(f'<tr data-kind="{row.kind}">{"".join(map(_cell, names, astuple(row)))}</tr>' for row in ordered)
    policy = f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}"
    sessions = sum(row.kind == "session" for row in ordered)
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>agenttrail report</title>
<style>{style}</style>
<main>
<h1>Agent activity</h1>
<p class="muted">{sessions} session{"" if sessions == 1 else "s"} in the {hours:g} hours up to <time>{iso(now)}</time>.
No prompts, replies or output are included.</p>
<form class="filters"><input type="search" name="text" placeholder="Filter" aria-label="Filter by text">{selects}
<output></output></form>
<div class="table-frame"><table><thead><tr>{head}</tr></thead><tbody>
{body}
</tbody></table></div>
</main>
<script>{script}</script>
</html>
"""
