"""The report: one HTML file that needs nothing else, and holds no prompt, reply or output."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields, replace
from html import escape
from typing import NamedTuple

from agenttrail.event_data import read_data
from agenttrail.events import LANES
from agenttrail.times import iso
from agenttrail_collector.queries.facets import Labels
from agenttrail_collector.queries.helpers import fold_helpers
from agenttrail_collector.queries.rows import EventRow
from agenttrail_collector.queries.session_list import SessionFilter
from agenttrail_collector.queries.sessions import Queries
from agenttrail_collector.queries.usage.text import format_cost
from agenttrail_collector.sessions.rows import SessionRow
from agenttrail_viewer import STATIC

_FILTERS = ("harness", "status", "model", "kind", "repository", "branch", "host")
_TOKEN_KINDS = ("in", "out", "cache read", "cache write")


class Figure(NamedTuple):
    """A cell that is sorted by its value, and shows a text."""

    value: float | None
    text: str
    detail: str = ""


class Spent(NamedTuple):
    """What a session spent from start to end, without its subagents."""

    tokens: list[int] | None  # In the order of `_TOKEN_KINDS`.
    cost_usd: float | None
    unpriced_responses: int


@dataclass(frozen=True)
class ReportRow:
    time: str
    harness: str
    kind: str
    agent: str
    id: str
    model: str
    repository: str | None
    branch: str | None
    host: str | None
    folder: str | None
    duration: float | None
    tokens: Figure | None
    cost: Figure | None
    status: str
    outcome: str | None
    category: str | None


class Findings(NamedTuple):
    """What one store knows, by session key."""

    rows: dict[str, list[ReportRow]]  # A session's own row comes first.
    known_until: dict[str, str]  # The latest activity in each session's family, also for those that have no rows.
    subagents: set[str]  # One whose parent is unknown counts as a session, as on the timeline.
    spent: dict[str, Spent]  # Also by the helpers that have no rows.


def _spent(row: SessionRow) -> Spent:
    counts = row["input_tokens"], row["output_tokens"], row["cache_read_tokens"], row["cache_write_tokens"]
    tokens = None if row["input_tokens"] is None else [count or 0 for count in counts]
    return Spent(tokens, row["cost_usd"], row["unpriced_responses"])


def _tokens(counts: Sequence[int]) -> Figure:
    kinds = ", ".join(f"{count:,} {kind}" for count, kind in zip(counts, _TOKEN_KINDS, strict=True))
    return Figure(sum(counts), f"{sum(counts):,}", kinds)


def _session_row(session: SessionRow) -> ReportRow:
    tokens, cost, unpriced = _spent(session)
    return ReportRow(
        time=session["started_at"],
        harness=session["harness"],
        kind="session",
        agent=session["agent"],
        id=session["session_id"],
        model=", ".join(session["models"]),
        repository=session["repository"],
        branch=session["branch"],
        host=session["host"],
        folder=session["project"],
        duration=session["duration_s"] or None,
        tokens=_tokens(tokens) if tokens else None,
        cost=Figure(cost, format_cost(cost, unpriced)) if cost is not None or unpriced else None,
        status=session["state"],
        outcome=session["outcome"],
        category=session["category"],
    )


def _event_row(event: EventRow, session: ReportRow) -> ReportRow:
    data = read_data(event["data"])
    return replace(
        session,
        time=event["ts"],
        kind=event["kind"],
        model=event["model"] or session.model,
        duration=event["duration_s"],
        tokens=None,
        cost=None,
        status=event["status"],
        outcome=data["outcome"] or None,
        category=data["category"] or None,
    )


def _known_until(sessions: list[SessionRow]) -> dict[str, str]:
    latest = {
        each["root_key"]: each["last_activity_at"]
        for each in sorted(sessions, key=lambda each: each["last_activity_at"])
    }
    return {each["key"]: latest[each["root_key"]] for each in sessions}


def findings_of(queries: Queries, since: float, with_helpers: bool, places: Labels | None = None) -> Findings:
    """Find a row for each session open since then, and for its lifecycle events since then."""
    wanted = SessionFilter(places or {}, since=since)
    listed = queries.sessions(fold_helpers(wanted, with_helpers))
    sessions = {session["key"]: _session_row(session) for session in listed}
    rows = {key: [row] for key, row in sessions.items()}
    for _, event in queries.events(kinds=LANES["lifecycle"]):
        key = event["session_key"]
        repeats_its_session = event["kind"] == "session_start" and event["route"] != "record"
        if key in sessions and event["ts"] >= iso(since) and not repeats_its_session:
            rows[key].append(_event_row(event, sessions[key]))
    every = queries.sessions()
    known_until = _known_until(every)
    subagents = {each["key"] for each in every if each["relation"] == "subagent" and each["parent_key"] in known_until}
    spent = {each["key"]: _spent(each) for each in queries.sessions(wanted)}
    return Findings(rows, known_until, subagents, spent)


def _is_current(stored: Findings, logged: Findings, key: str) -> bool:
    return stored.known_until.get(key, "") >= logged.known_until[key]


def joined(stored: Findings, logged: Findings) -> dict[str, list[ReportRow]]:
    """Join what the store holds with what the logs say when they are read afresh.

    The store has also heard hooks and seen processes and terminals, so its state holds unless the logs have gone on.
    So do its tokens and cost, which leave out what a fork repeats from before the report's time.
    """
    rows = dict(stored.rows)
    for key, fresh in logged.rows.items():
        kept = stored.rows.get(key, [])
        judged_by = kept if _is_current(stored, logged, key) else fresh
        if judged_by:  # Otherwise the store knows that the session was over before the report's time.
            # Where a log is gone and only another tool's record of it remains, the store has more events.
            session, *events = max(fresh, kept, key=len)
            judge = judged_by[0]
            session = replace(session, status=judge.status, tokens=judge.tokens, cost=judge.cost)
            placed = kept[0] if kept and kept[0].repository else judge  # The store may know of a deleted worktree.
            branch = judge.branch or placed.branch
            rows[key] = [replace(row, repository=placed.repository, branch=branch) for row in (session, *events)]
    return rows


def total_spent(stored: Findings, logged: Findings) -> str:
    """Say what the sessions spent together, each as `joined` judges it. It is empty if nothing is recorded."""
    newer = {key: spent for key, spent in logged.spent.items() if not _is_current(stored, logged, key)}
    spent = (stored.spent | newer).values()
    counts = [each.tokens for each in spent if each.tokens]
    costs = [each.cost_usd for each in spent if each.cost_usd is not None]
    facts = []
    if counts:
        tokens = _tokens([*map(sum, zip(*counts, strict=True))])
        facts.append(f"used {tokens.text} tokens ({tokens.detail})")
    if costs:
        unknown = sum(each.unpriced_responses or each.cost_usd is None for each in spent)
        facts.append(f"cost {format_cost(sum(costs), unknown)} at list prices")
    return f"From start to end, and with any helpers, they {' and '.join(facts)}." if facts else ""


def _cell(name: str, value: object) -> str:
    """The page's script formats times and durations for the reader's locale. Without scripts, the raw values show."""
    if isinstance(value, Figure):
        number = "" if value.value is None else value.value
        return f'<td class="{name}" data-value="{number}" title="{value.detail}">{escape(value.text)}</td>'
    shown = "" if value is None else escape(str(value))
    return f'<td class="{name}" data-value="{shown}">{shown}</td>'


def source_hash(source: str) -> str:
    """Return what allows this script or style in a page's policy."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def render(rows: Iterable[ReportRow], count: str, spent: str, hours: float, now: float) -> str:
    """`count` says how many sessions the rows are of, and `spent` what they spent."""
    ordered = sorted(rows, key=lambda row: (row.time, row.kind != "session"), reverse=True)
    names = [field.name for field in fields(ReportRow)]
    script = (STATIC / "report.js").read_text(encoding="utf-8")
    style = (STATIC / "report.css").read_text(encoding="utf-8")
    selects = "".join(
        f'<select name="{name}" aria-label="{name.title()}"><option value="">Any {name}</option></select>'
        for name in _FILTERS
    )
    head = "".join(
        f'<th scope="col" class="{name}"><button type="button">{name.title()}</button></th>' for name in names
    )
    body = "\n".join(f'<tr data-kind="{row.kind}">{"".join(map(_cell, names, astuple(row)))}</tr>' for row in ordered)
    policy = f"default-src 'none'; script-src {source_hash(script)}; style-src {source_hash(style)}"
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>agenttrail report</title>
<style>{style}</style>
<main>
<h1>Agent activity</h1>
<p class="muted">{count} in the {hours:g} hours up to <time>{iso(now)}</time>.
No prompts, replies or output are included. <strong>{escape(spent)}</strong></p>
<form class="filters"><input type="search" name="text" placeholder="Filter" aria-label="Filter by text">{selects}
<output></output></form>
<div class="table-frame"><table><thead><tr>{head}</tr></thead><tbody>
{body}
</tbody></table></div>
</main>
<script>{script}</script>
</html>
"""
