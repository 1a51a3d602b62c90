"""List and count the sessions that pass a filter.

The rows that hold in the table `listing` are filtered, sorted and paged in SQL. The few others, mostly of the sessions
that are at work, are worked out and merged in.
"""

import heapq
import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from agenttrail.cleaning import repair
from agenttrail.concurrency.turns import in_turn
from agenttrail.times import check_range, iso
from agenttrail_collector.queries.events import EventQueries
from agenttrail_collector.queries.facets import PLACES, condition, has_value
from agenttrail_collector.sessions import listing
from agenttrail_collector.sessions.rows import SessionRow, session_row

FACETS = ("harness", "agent", "ticket", "state", "model", "outcome", "category", *PLACES)
_MOST_ROWS_A_READ = 2000
_ROWS_WORTH_A_TURN = 20
_EXPIRED = """SELECT number FROM families CROSS JOIN sessions USING (root_key)
    WHERE families.active_at < ? AND root_key NOT IN bookmarked"""
_NUMBER_AND_ROW = "'[' || number || ',' || row || ']'"
_IS_NAMED = """harness = json_extract(named.value, '$[0]') AND agent = json_extract(named.value, '$[1]')
    AND ticket IS json_extract(named.value, '$[2]')"""
_LISTED = "IN (SELECT value FROM json_each(?))"

Place = tuple[str, str]  # A session's place in a list: its start and its key. The highest comes first.


class Listed(NamedTuple):
    place: Place
    number: int
    row: SessionRow


class Name(NamedTuple):
    harness: str
    agent: str
    ticket: str | None


class Costs(NamedTuple):
    sessions: int
    dollars: float
    is_partial: bool  # Some of it has no known price.


@dataclass(frozen=True)
class SessionFilter:
    """A session passes if it has one of the listed values of each of `FACETS`, and was open in the time range."""

    values: Mapping[str, Sequence[str]] = field(default_factory=dict)
    since: float | None = None
    until: float | None = None
    helper: bool | None = None  # Only the harnesses' own helpers, or none of them.
    only_active: bool = False

    def __post_init__(self) -> None:
        check_range(self.since, self.until)

    def passes(self, row: SessionRow, now: str) -> bool:
        for name, wanted in self.values.items():
            values = row["models"] if name == "model" else [row.get(name)]
            if wanted and not any(has_value(name, value, wanted) for value in values):
                return False
        if self.helper == (not row["helper"]) or (self.only_active and row["open_until"] and not row["terminal_live"]):
            return False
        began_in_time = self.until is None or row["started_at"] <= iso(self.until)
        open_until = row["open_until"] or max(row["last_activity_at"], now)
        return began_in_time and (self.since is None or open_until >= iso(self.since))

    def conditions(self, now: str) -> Iterator[tuple[str, Sequence[object]]]:
        """Yield the same tests for the table `listing`, each with its parameters. No terminal is live there."""
        for name in FACETS:
            if wanted := self.values.get(name):
                if name == "model":
                    yield (
                        f"({' OR '.join(['instr(models, ?)'] * len(wanted))})",
                        [listing.pack_models([repair(each)]) for each in wanted],
                    )
                else:
                    yield condition(name, wanted)
        if self.helper is not None:
            yield "helper = ?", [self.helper]
        if self.only_active:
            yield "open_until IS NULL", []
        if self.until is not None:
            yield "started_at <= ?", [iso(self.until)]
        if self.since is not None:
            yield "coalesce(open_until, max(last_activity_at, ?)) >= ?", [now, iso(self.since)]


def _numbers(db: sqlite3.Connection, select: str, parameters: Sequence[object] = ()) -> set[int]:
    """Fetch them as one value. At each row Python lets other threads run, and under load it then waits its turn."""
    return set(json.loads(db.execute(f"SELECT json_group_array(number) FROM ({select})", parameters).fetchone()[0]))


def _listed(number: int, row: SessionRow) -> Listed:
    return Listed((row["started_at"], row["key"]), number, row)


def _name(row: SessionRow) -> Name:
    return Name(row["harness"], row["agent"], row["ticket"])


def count_kept(view: EventQueries) -> int:
    select = f"SELECT (SELECT count(*) FROM listing) - (SELECT count(*) FROM listing WHERE number IN ({_EXPIRED}))"
    return int(view.db.execute(select, [view.floor]).fetchone()[0])


def worked_out(view: EventQueries, numbers: Sequence[int]) -> list[Listed]:
    """Make these sessions' rows from their summaries, the latest to start first."""
    sources = view.sources.of(view.db, numbers)
    clips = view.recordings.of_sessions(each.session.key for each in sources.values())
    terminals = {clip.session_key: clip for clip in clips}
    rows = (
        _listed(number, session_row(source, terminals.get(source.session.key), view.now, view.sleeps))
        for number, source in sources.items()
    )
    return sorted(rows, reverse=True)


class SessionList:
    def __init__(self, view: EventQueries, wanted: SessionFilter, among: Sequence[str] = ()) -> None:
        """Each of `among` is a query for numbers of sessions. Only those that all of them give are listed."""
        self._view, self._wanted, db = view, wanted, view.db
        narrowed = [f"number IN ({each})" for each in among]
        self._is_narrowed = bool(among)
        expired = _numbers(db, _EXPIRED, [view.floor])
        not_holding = listing.not_holding(db, view.now, view.floor, view.sleeps)
        outdated = _numbers(db, f"SELECT number FROM ({not_holding}) WHERE {' AND '.join(narrowed) or 1}")
        self._outdated = sorted(outdated - expired)
        conditions = [*wanted.conditions(iso(view.now))]
        if left_out := outdated | expired:
            conditions.append((f"number NOT {_LISTED}", [json.dumps([*left_out])]))
        self._where = " AND ".join([*(test for test, _ in conditions), *narrowed]) or "1"
        self._parameters = [value for _, values in conditions for value in values]

    @cached_property
    def _fresh(self) -> list[Listed]:
        now = iso(self._view.now)
        with in_turn() if len(self._outdated) >= _ROWS_WORTH_A_TURN else nullcontext():
            return [each for each in worked_out(self._view, self._outdated) if self._wanted.passes(each.row, now)]

    def _select(self, columns: str, index: str, more: str, parameters: Sequence[object], as_json: str) -> list[Any]:
        """Return each row `as_json`, all fetched as one like `_numbers`. The index has every column that is tested."""
        source = "NOT INDEXED" if self._is_narrowed else f"INDEXED BY {index}"
        select = f"""SELECT '[' || coalesce(group_concat({as_json}), '') || ']'
            FROM (SELECT {columns} FROM listing {source} WHERE {self._where} {more})"""
        (found,) = self._view.db.execute(select, [*self._parameters, *parameters]).fetchone()
        return list(msgspec.json.decode(found))

    def _values(self, columns: Sequence[str], index: str, more: str = "") -> list[Any]:
        """Return each row as a list."""
        names = [f"column{at}" for at, _ in enumerate(columns)]
        named = ", ".join(map(" AS ".join, zip(columns, names, strict=True)))
        return self._select(named, index, more, (), f"json_array({', '.join(names)})")

    def _stored(self, before: Place | None, rows_a_read: int) -> Iterator[Listed]:
        while True:
            past = "AND (started_at, key) < (?, ?)" if before else ""
            page = f"{past} ORDER BY started_at DESC, key DESC LIMIT {rows_a_read:d}"
            found = self._select("number, row", "listing_by_start", page, before or (), _NUMBER_AND_ROW)
            rows = sorted((_listed(number, listing.unpack_row(values)) for number, values in found), reverse=True)
            yield from rows
            if len(rows) < rows_a_read:
                return
            before = rows[-1].place

    def rows(self, before: Place | None = None, expected: int = _MOST_ROWS_A_READ) -> Iterator[Listed]:
        """Yield the rows past that place, the latest to start first. `expected` is how many are likely to be taken."""
        fresh = [each for each in self._fresh if not before or each.place < before]
        return heapq.merge(fresh, self._stored(before, min(expected, _MOST_ROWS_A_READ)), reverse=True)

    def costs(self) -> Costs:
        columns = "count(*)", "total(cost_usd)", "total(is_unpriced)"
        ((count, dollars, unpriced),) = self._values(columns, "listing_by_start")
        rows = [each.row for each in self._fresh]
        is_partial = bool(unpriced) or any(row["cost_usd"] is None or row["unpriced_responses"] for row in rows)
        return Costs(count + len(rows), dollars + sum(row["cost_usd"] or 0 for row in rows), is_partial)

    def first_start(self) -> str | None:
        stored = [start for (start,) in self._values(["started_at"], "listing_by_start", "ORDER BY started_at LIMIT 1")]
        return min([*stored, *(each.row["started_at"] for each in self._fresh)], default=None)

    def _fresh_agents(self) -> Iterator[SessionRow]:
        return (each.row for each in self._fresh if each.row["relation"] != "subagent")

    def by_repository(self, most: int) -> list[tuple[str, int]]:
        """Count the sessions of the repositories that have the most."""
        grouping = "AND repository NOT NULL GROUP BY repository"
        columns, as_json = "repository, count(*) AS sessions", "json_array(repository, sessions)"
        counts = Counter(dict(self._select(columns, "listing_by_repository", grouping, (), as_json)))
        counts.update(each.row["repository"] for each in self._fresh if each.row["repository"])
        return counts.most_common(most)

    def agents_by_state(self) -> Counter[tuple[str, str]]:
        """Count the sessions that are not subagents, by harness and state."""
        grouping = "AND is_subagent = 0 GROUP BY harness, state"
        stored = self._values(["harness", "state", "count(*)"], "listing_by_state", grouping)
        fresh = Counter[tuple[str, str]]((row["harness"], row["state"]) for row in self._fresh_agents())
        return fresh + Counter({(harness, state): count for harness, state, count in stored})

    def agents_by_name(self, most: int) -> dict[Name, int]:
        """Count the same by name, the latest to be active first. The names past the first `most` may be left out."""
        db, fresh = self._view.db, list(self._fresh_agents())
        latest = f"""SELECT json_group_array(json_array(harness, agent, ticket)) FROM (
            SELECT DISTINCT harness, agent, ticket FROM listing INDEXED BY listing_by_activity
            WHERE {self._where} AND is_subagent = 0 ORDER BY last_activity_at DESC LIMIT ?)"""
        stored_names = json.loads(db.execute(latest, [*self._parameters, most]).fetchone()[0])
        names = [*dict.fromkeys([*map(Name._make, stored_names), *map(_name, fresh)])]
        select = f"""SELECT json_group_array(json((
            SELECT json_array(named.key, count(*), coalesce(max(last_activity_at), ''))
            FROM listing INDEXED BY listing_by_name WHERE {self._where} AND is_subagent = 0 AND {_IS_NAMED}
        ))) FROM json_each(?) AS named"""
        stored = json.loads(db.execute(select, [*self._parameters, json.dumps(names)]).fetchone()[0])
        counts = {names[index]: count for index, count, _ in stored}
        active_at = {names[index]: at for index, _, at in stored}
        for row in fresh:
            counts[name := _name(row)] += 1
            active_at[name] = max(active_at[name], row["last_activity_at"])
        return {name: counts[name] for name in sorted(names, key=active_at.__getitem__, reverse=True)}
