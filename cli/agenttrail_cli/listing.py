"""Read the store and print it: `sessions`, `events`, `search` and `tail`."""

import json
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar, get_args

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from agenttrail.cleaning import one_line, repair
from agenttrail.database import explained, open_database
from agenttrail.errors import AgenttrailError
from agenttrail.repositories.names import short_name
from agenttrail.settings import Settings
from agenttrail.times import iso, parse_moment, parse_until
from agenttrail_cli.printing import note, retention_advice, upgrade_progress
from agenttrail_collector.alerts.inbox import MOST_UNREAD
from agenttrail_collector.database import schema
from agenttrail_collector.database.changes import ChangeFeed, latest_cursor
from agenttrail_collector.queries.facets import Labels
from agenttrail_collector.queries.helpers import fold_helpers, folded_away
from agenttrail_collector.queries.rows import EventRow
from agenttrail_collector.queries.search_filter import SearchFilter
from agenttrail_collector.queries.session_list import FACETS, SessionFilter, SessionList
from agenttrail_collector.queries.sessions import Queries, reading
from agenttrail_collector.queries.usage.text import format_cost
from agenttrail_collector.sessions.loops import FailureHasher
from agenttrail_collector.sessions.rows import SessionRow
from agenttrail_collector.sessions.state import NEEDS_A_PERSON, State
from agenttrail_collector.store import upkeep
from agenttrail_shippers.harnesses import volatile_labels

T = TypeVar("T")
STATE_COLOURS: dict[str, str] = {
    "waiting": "bold yellow",
    "looping": "magenta",
    "stalled": "dark_orange",
    "failed": "red",
    "lost": "deep_pink3",
    "working": "green",
    "idle": "blue",
    "ended": "dim",
}
_EMPTY = "`agenttrail sync` or `agenttrail up` reads the logs, and `agenttrail doctor` shows where they are looked for."
_SESSIONS_SHOWN = 30
_HITS_SHOWN = 50
_REASON_CHARACTERS = 500
_ROOM_FOR_PLACES = 120  # In columns, as is the next.
_WIDE = 160
_TAIL_POLL_S = 0.2


def store_path(settings: Settings) -> Path:
    """Return the store's path, once it is there, at the current format and up to date with its events."""
    path = settings.home / schema.FILE_NAME
    with upgrade_progress() as upgrading, closing(open_database(path, schema.MIGRATIONS, upgrading)) as db:
        with explained(db):
            if upkeep.is_behind(db):  # The labels are slow to gather.
                upkeep.resume(db, time.time(), settings.prices, FailureHasher(volatile_labels()))
        upkeep.fill_listing(db, time.time(), upgrading)
    return path


def _scope(queries: Queries, session: str | None, subagents: bool = True) -> list[int]:
    return queries.scope(session and repair(session), subagents)


def print_rows(rows: Iterable[T], as_json: bool, line: Callable[[T], str], if_empty: str) -> None:
    """Print row by row, so that a large store needs no more memory than a small one."""
    count = 0
    for count, row in enumerate(rows, 1):
        sys.stdout.write(("[" if count == 1 else ",\n") + json.dumps(row) if as_json else line(row) + "\n")
    if as_json:
        print("]" if count else "[]")
    elif not count:
        note(if_empty)


def local_time(moment: str, pattern: str) -> str:
    return datetime.fromisoformat(moment).astimezone().strftime(pattern)


def _place(row: EventRow | SessionRow, limit: int, with_host: bool = False) -> str:
    parts = short_name(row["repository"] or ""), row["branch"], with_host and row["host"]
    return one_line(" · ".join(part for part in parts if part), limit)


@cache
def _is_wide_terminal() -> bool:
    return sys.stdout.isatty() and shutil.get_terminal_size().columns >= _WIDE


def _event_line(row: EventRow, text: str | None = None) -> str:
    facts = [
        row["tool"],
        row["status"] != "ok" and row["status"].upper(),
        row["duration_s"] is not None and f"{row['duration_s']:.2f}s",
    ]
    if row["kind"] == "usage":
        facts += [row["model"], f"{row['input_tokens']} in, {row['output_tokens']} out"]
    summary = " ".join(fact for fact in facts if fact)
    prefix = f"[{summary}] " if summary else ""
    what = one_line(prefix + (text or (row["kind"] == "tool_result" and row["reason"]) or row["detail"]), 300)
    where = f"{one_line(row['agent'], 14):14} {one_line(row['harness'], 11):11} {row['session_key'][:8]}"
    if _is_wide_terminal():
        where += f" {_place(row, 28):28}"
    return f"{local_time(row['ts'], '%m-%d %H:%M:%S')} {where} {row['kind']:13} {what}"


def check_states(states: Sequence[str]) -> None:
    if unknown := set(states) - set(get_args(State)):
        raise AgenttrailError(f"There is no state {min(unknown)!r}. The states are {', '.join(get_args(State))}.")


def session_filter(values: Mapping[str, Sequence[str] | None], since: str | None, until: str | None) -> SessionFilter:
    chosen = {name: values[name] or [] for name in FACETS}
    check_states(chosen["state"])
    return SessionFilter(chosen, parse_moment(since, time.time()), parse_until(until, time.time()))


def _session_table(rows: Sequence[SessionRow], width: int) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0))
    with_host = len({row["host"] for row in rows} - {None}) > 1
    with_places = width >= _ROOM_FOR_PLACES and (with_host or any(row["repository"] for row in rows))
    cells = [
        {
            "Key": row["key"][:8],
            "Started": local_time(row["started_at"], "%m-%d %H:%M"),
            "Harness": row["harness"],
            "Agent": one_line(row["agent"], 16),
            **({"Where": _place(row, width // 5, with_host) or "-"} if with_places else {}),
            "State": row["state"],
            "Tools": "-" if row["tool_calls"] is None else str(row["tool_calls"]),
            "Cost": format_cost(row["cost_usd"]),
            **(
                {"Model": one_line(", ".join(row["models"]), 26), "Id": one_line(row["session_id"])}
                if width >= _WIDE + with_places * width // 5
                else {}
            ),
            "Title": ("↳ " if row["relation"] == "subagent" else "") + one_line(row["title"] or row["session_id"], 80),
        }
        for row in rows
    ]
    table.columns += [
        Column(name, justify="right" if name in ("Tools", "Cost") else "left", no_wrap=True, _index=at)
        for at, name in enumerate(cells[0])
    ]
    used = sum(max(len(name), *(len(each[name]) for each in cells)) + 1 for name in cells[0] if name != "Title")
    table.columns[-1].max_width = max(10, width - used - 1)
    for each in cells:
        table.add_row(*(Text(value, STATE_COLOURS[value] if name == "State" else "") for name, value in each.items()))
    return table


def _grouped(rows: Iterable[SessionRow], facet: str) -> dict[str, list[SessionRow]]:
    """Each group comes where its first row was. Branches of two repositories are apart, though both be called main."""
    groups: dict[str, list[SessionRow]] = {}
    for row in rows:
        parts = (facet == "branch" and row["repository"], row.get(facet))
        name = " · ".join(str(part) for part in parts if part) if row.get(facet) else f"No {facet}"
        groups.setdefault(name, []).append(row)
    return groups


def _urgency(row: SessionRow) -> tuple[bool, bool, bool, str]:
    needs_a_person = row["state"] in NEEDS_A_PERSON and not row["dismissed"]
    return row["state"] == "waiting", needs_a_person, row["unread"], row["state_since"]


def _explain_states(console: Console, rows: Sequence[SessionRow]) -> None:
    """Give each unread reply, and the reason for each state but idle and ended. The most urgent comes last."""
    notable = [row for row in rows if row["state"] not in ("idle", "ended") or row["unread"]]
    if notable:
        console.print()
    for row in sorted(notable, key=_urgency):
        state: tuple[str, str] = row["state"], STATE_COLOURS[row["state"]]
        since, text = row["state_since"], row["state_reason"]
        if row["turn_ended_at"] and row["state"] not in NEEDS_A_PERSON:
            state, since, text = ("unread", "bold"), row["turn_ended_at"], row["last_reply"] or text
        line = Text.assemble(
            f"{row['key'][:8]} {one_line(row['agent'], 16)} ",
            state,
            f" since {local_time(since, '%m-%d %H:%M')}: {one_line(text, _REASON_CHARACTERS)}",
        )
        console.print(line, soft_wrap=True)


def _active_and_latest(queries: Queries, chosen: SessionFilter, limit: int) -> list[SessionRow]:
    latest = islice(queries.listed(chosen, expected=limit), limit)
    by_place = dict(latest) | dict(queries.listed(replace(chosen, only_active=True)))
    by_place |= islice(queries.listed(chosen, only_unread=True), MOST_UNREAD)
    return [by_place[place] for place in sorted(by_place, reverse=True)]


def _why_none(queries: Queries) -> str:
    status = queries.status()
    advice = retention_advice(needed) if (needed := status["retention_for_old_logs"]) else _EMPTY
    return "No session matches." if status["sessions"] else f"No sessions are stored. {advice}"


def sessions(
    settings: Settings,
    chosen: SessionFilter,
    as_json: bool,
    with_helpers: bool,
    limit: int | None = None,
    group: str | None = None,
) -> None:
    with reading(store_path(settings)) as queries:
        if as_json:
            rows = _active_and_latest(queries, chosen, limit) if limit else (row for _, row in queries.listed(chosen))
            print_rows(chain(*_grouped(rows, group).values()) if group else rows, as_json, str, "")
            return
        chosen = fold_helpers(chosen, with_helpers)
        shown = _active_and_latest(queries, chosen, limit or _SESSIONS_SHOWN)
        total = SessionList(queries, chosen).costs().sessions
        if not (helpers_line := folded_away(queries, chosen)) and not shown:
            note(_why_none(queries))
    if shown:
        console = Console(width=None if sys.stdout.isatty() else 240)
        for at, (name, members) in enumerate(_grouped(shown, group).items() if group else [("", shown)]):
            if name:
                console.print(Text("\n" * bool(at) + one_line(name), "bold underline"))
            console.print(_session_table(members, console.width))
        _explain_states(console, shown)
    if more := total - len(shown):
        subject = "1 more session is" if more == 1 else f"{more:,} more sessions are"
        note(f"{subject} not shown. Add --limit {total} or --json to list all, or narrow the list, as with --since 1d.")
    if helpers_line:
        note(f"{helpers_line} Add --helpers to list them.")


def events(settings: Settings, session: str | None, subagents: bool, as_json: bool, places: Labels) -> None:
    with reading(store_path(settings)) as queries:
        rows = (row for _, row in queries.events(_scope(queries, session, subagents), labels=places))
        print_rows(
            rows,
            as_json,
            _event_line,
            "No event matches." if any(places.values()) else f"No events are stored. {_EMPTY}",
        )


def search_filter(
    kinds: Sequence[str], harnesses: Sequence[str], since: str | None, until: str | None, places: Labels
) -> SearchFilter:
    return SearchFilter.parse(kinds, [*map(repair, harnesses)], since, until, time.time(), places)


def search(
    settings: Settings, text: str, session: str | None, wanted: SearchFilter, limit: int | None, as_json: bool
) -> None:
    with reading(store_path(settings)) as queries:
        hits = (row for _, row in queries.search(repair(text), _scope(queries, session), wanted=wanted))
        shown = islice(hits, limit or (None if as_json else _HITS_SHOWN))
        print_rows(shown, as_json, lambda row: _event_line(row, row["excerpt"]), "Nothing matches.")
        if not as_json and next(hits, None):
            note("There are more. Raise --limit to see them.")


def tail(settings: Settings, session: str | None, lines: int, as_json: bool, places: Labels) -> None:
    def show(rows: Iterable[EventRow]) -> None:
        for row in rows:
            print(json.dumps(row) if as_json else _event_line(row), flush=True)

    path = store_path(settings)
    with reading(path) as queries:
        latest = islice(queries.events(_scope(queries, session), newest_first=True, labels=places), lines)
        show(reversed([row for _, row in latest]))
        cursor = latest_cursor(queries.db, "events")
    since = iso(time.time() - 300)  # Old events that are only being imported are not printed.
    for _ in ChangeFeed(path).follow(threading.Event(), gap_s=_TAIL_POLL_S, poll_s=_TAIL_POLL_S):
        with reading(path) as queries:
            show(row for row in queries.changes(cursor, _scope(queries, session), places) if row["ts"] >= since)
            cursor = max(cursor, latest_cursor(queries.db, "events"))
