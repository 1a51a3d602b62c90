"""Read the store, on a connection that cannot write. Expired sessions are never returned."""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from agenttrail.bookmarks import Bookmark
from agenttrail.database import failure
from agenttrail.errors import AgenttrailError, NotFound, Unavailable
from agenttrail.sending.sink import ShipperReport, reach_s
from agenttrail.times import LATEST, check_range, format_duration, iso
from agenttrail_collector.database import changes
from agenttrail_collector.database.connections import Readers
from agenttrail_collector.database.session_codec import unpack_session
from agenttrail_collector.queries.events import KEPT, EventQueries, Position, among
from agenttrail_collector.queries.rows import (
    Family,
    HitRow,
    SessionRow,
    latest_phases,
    session_row,
)
from agenttrail_collector.queries.search import Search
from agenttrail_collector.queries.search_filter import ANY_HIT, SearchFilter
from agenttrail_collector.sessions import snapshots
from agenttrail_collector.sessions.sleeps import Sleeps
from agenttrail_collector.sessions.state import SILENCE_ENDS_S, Phase
from agenttrail_collector.sessions.summary import unpack_summary
from agenttrail_collector.store import bookmark_store
from agenttrail_collector.terminals.recordings import Clip

REPORTS = TypeAdapter(ShipperReport)
FACETS = ("harness", "agent", "ticket", "state", "model", "outcome", "category")
_FINAL_ROWS_KEPT = 5000
_ROW_SOURCE = """about, summary, (SELECT max(active_at) FROM sessions AS kin WHERE kin.root_key = sessions.root_key),
    (SELECT json_extract(summary, '$.memory') FROM sessions AS root
        WHERE root.key = sessions.root_key AND root.key != sessions.key)"""
# Families with activity, a live terminal or an observed process since that time.
_SEEN_SINCE = """ AND root_key IN (SELECT root_key FROM families WHERE active_at >= {0}
    UNION ALL SELECT root_key FROM sessions WHERE json_extract(summary, '$.memory.seen_at') >= {0})"""


@dataclass(frozen=True)
class SessionFilter:
    """A session passes if it has one of the listed values of each of `FACETS`, and was open in the time range."""

    values: Mapping[str, Sequence[str]] = field(default_factory=dict)
    since: float | None = None
    until: float | None = None

    def __post_init__(self) -> None:
        check_range(self.since, self.until)

    def passes(self, row: SessionRow, now: str) -> bool:
        for name, wanted in self.values.items():
            if wanted and not any(value in wanted for value in (row["models"] if name == "model" else [row.get(name)])):
                return False
        began_in_time = self.until is None or row["started_at"] <= iso(self.until)
        open_until = row["open_until"] or max(row["last_activity_at"], now)
        return began_in_time and (self.since is None or open_until >= iso(self.since))


class ShipperStatus(TypedDict):
    reported_at: str
    report: ShipperReport


class Status(TypedDict):
    revision: int
    retention_s: float
    retention_for_old_logs: str | None
    sessions: int
    drops: dict[str, int]
    shippers: list[ShipperStatus]


@contextmanager
def viewing(readers: Readers, now: float | None = None, time_limit_s: float | None = None) -> Iterator["Queries"]:
    """Open one consistent view of the store."""
    try:
        with readers.view() as db:
            if time_limit_s:
                deadline = time.monotonic() + time_limit_s
                db.set_progress_handler(lambda: time.monotonic() > deadline, 5000)
            yield Queries(db, now or time.time())
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
            raise Unavailable(f"The query took over {time_limit_s:g} s. Narrow it down.") from error
        raise failure(readers.path, error, "read") from error


@contextmanager
def reading(path: Path, now: float | None = None, time_limit_s: float | None = None) -> Iterator["Queries"]:
    """Like `viewing`, for a caller that has no store open."""
    with closing(Readers(path)) as readers, viewing(readers, now, time_limit_s) as queries:
        yield queries


class Queries(EventQueries):
    def find(self, reference: str, subagents: bool = False) -> list[int]:
        """Return the number of the session with this key or id, or the start of one, then its subagents' if asked."""
        successor = "SELECT by_key FROM replaced LEFT JOIN sessions USING (key) WHERE ?2 IN (key, session_id)"
        for test in (
            "key = ?2",
            "session_id = ?2",
            "?2 IN (substr(key, 1, length(?2)), substr(session_id, 1, length(?2)))",
            f"key IN ({successor})",
        ):
            found = [
                number
                for (number,) in self.db.execute(f"SELECT number FROM {KEPT} AND {test}", (self.floor, reference))
            ]
            if found:
                break
        else:
            raise NotFound(
                f"No session has the id {reference!r}. It may have expired; `agenttrail sessions` lists them."
            )
        if len(found) > 1:
            choices = (f"{each.key} ({each.harness} {each.id} on {each.host})" for each in map(self.session, found[:5]))
            raise AgenttrailError(f"{len(found)} sessions match {reference!r}. Use one's key: {', '.join(choices)}.")
        if subagents:
            relatives = self.db.execute(
                "SELECT number FROM sessions WHERE root_key = ?", (self.session(found[0]).root_key,)
            )
            children: dict[str | None, list[int]] = {}
            for (number,) in relatives.fetchall():
                if self.session(number).relation == "subagent" and number != found[0]:
                    children.setdefault(self.session(number).parent_id, []).append(number)
            for number in found:  # The list grows during the loop, which so reaches the subagents' own subagents.
                found += children.pop(self.session(number).id, [])
        return found

    def scope(self, reference: str | None, subagents: bool = True) -> list[int]:
        """Like `find`, but no reference gives the empty list, which other methods take to mean every session."""
        return self.find(reference, subagents) if reference else []

    def terminal_of(self, reference: str) -> list[Clip]:
        return self.recordings.of_session(self.session(self.find(reference)[0]).key)

    def sessions(
        self,
        wanted: SessionFilter | None = None,
        text: str = "",
        changed_after: int = 0,
        only: Sequence[int] = (),
        seen_since: float = 0,
    ) -> list[SessionRow]:
        """Return sessions, the latest to start first. `text` is looked for in their labels and their events."""
        conditions = among("number", only)
        if changed_after:
            conditions += (
                f" AND number IN (SELECT number FROM sessions WHERE {changes.changed_after('sessions', changed_after)})"
            )
        if seen_since:
            conditions += _SEEN_SINCE.format(float(seen_since))
        select = f"SELECT number, key, {_ROW_SOURCE} FROM {KEPT} {conditions}"
        found = [(number, key, _RowSource(*source)) for number, key, *source in self.db.execute(select, (self.floor,))]
        terminals = {clip.session_key: clip for clip in self.recordings.of_sessions(key for _, key, _ in found)}
        rows, silent_from, present = {}, self.sleeps.before(self._now, SILENCE_ENDS_S), iso(self._now)
        for number, key, source in found:
            is_old = source.family_active_at < silent_from and key not in terminals
            if is_old and (final := _final_row(source, self.sleeps))["state_since"] < present:
                rows[number] = final.copy()
            else:
                rows[number] = source.row(terminals.get(key), self._now, self.sleeps)
        rows = {number: row for number, row in rows.items() if not wanted or wanted.passes(row, present)}
        if text.strip():
            rows = Search(self, text).sessions(rows)
        return sorted(rows.values(), key=lambda row: (row["started_at"], row["key"]), reverse=True)

    def history(self, number: int, since: float = 0) -> list[Phase]:
        """Return the session's states, oldest first, from the one that held at `since`. The last is its row's.

        An event that arrives late can change what came after it.
        """
        session = self.session(number)
        source = _RowSource(
            *self.db.execute(f"SELECT {_ROW_SOURCE} FROM sessions WHERE number = ?", (number,)).fetchone()
        )
        terminals = self.recordings.of_session(session.key)
        earlier = snapshots.phases(self.db, number, session, since, terminals, self._now, self.sleeps)
        terminal = terminals[-1] if terminals else None
        latest = latest_phases(
            session, unpack_summary(source.summary), source.family(), terminal, self._now, self.sleeps
        )
        return snapshots.without_repeats([*earlier, *latest], since)

    def search(
        self, text: str, sessions: Sequence[int] = (), before: Position | None = None, wanted: SearchFilter = ANY_HIT
    ) -> Iterator[tuple[Position, HitRow]]:
        """Yield the events and terminal lines that hold every term, newest first."""
        return Search(self, text).hits(sessions, before, wanted)

    def bookmarks(self, sessions: Sequence[int] = ()) -> list[tuple[int, Bookmark]]:
        """Return the bookmarks of these sessions, or of all, in time order, each after its session's number."""
        return list(bookmark_store.read(self.db, f"1 {among('sessions.number', sessions)}", ()))

    def shipper_reports(self) -> list[tuple[float, ShipperReport]]:
        """Return each shipper's latest report, after the time at which it came."""
        rows = self.db.execute("SELECT reported_at, report FROM shippers ORDER BY host")
        return [(reported_at, REPORTS.validate_json(report)) for reported_at, report in rows]

    def status(self) -> Status:
        reports = self.shipper_reports()
        needed_s = reach_s((folder for _, report in reports for folder in report.folders), self._now)
        return {
            "revision": self.revision,
            "retention_s": self.retention_s,
            "retention_for_old_logs": format_duration(needed_s) if needed_s and needed_s > self.retention_s else None,
            "sessions": self.db.execute(f"SELECT count(*) FROM {KEPT}", (self.floor,)).fetchone()[0],
            "drops": dict(self.db.execute("SELECT reason, count FROM drops")),
            "shippers": [{"reported_at": iso(at), "report": report} for at, report in reports],
        }


class _RowSource(NamedTuple):
    """All that a session's row is made from, but for its terminal and the time, as it is stored."""

    description: str
    summary: str
    family_active_at: float
    root_machine: str | None

    def family(self) -> Family:
        return Family(self.family_active_at, snapshots.unpack_machine(self.root_machine) if self.root_machine else None)

    def row(self, terminal: Clip | None, now: float, sleeps: Sleeps) -> SessionRow:
        session, summary = unpack_session(self.description), unpack_summary(self.summary)
        return session_row(session, summary, self.family(), terminal, now, sleeps)


@lru_cache(maxsize=_FINAL_ROWS_KEPT)
def _final_row(source: _RowSource, sleeps: Sleeps) -> SessionRow:
    """Return the row that silence leaves in the end. Most of a list is such rows, which time no longer changes."""
    return source.row(None, LATEST, sleeps)
