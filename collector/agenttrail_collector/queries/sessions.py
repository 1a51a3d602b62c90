"""Read the store, on a connection that cannot write. Expired sessions are never returned."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from weakref import WeakKeyDictionary

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from agenttrail.bookmarks import Bookmark
from agenttrail.database import failure
from agenttrail.errors import AgenttrailError, NotFound, Unavailable
from agenttrail.sending.sink import ShipperReport, reach_s
from agenttrail.times import format_duration, iso
from agenttrail_collector.database import changes
from agenttrail_collector.database.connections import Readers
from agenttrail_collector.queries.events import KEPT, EventQueries, Position, among
from agenttrail_collector.queries.rows import HitRow
from agenttrail_collector.queries.search import Search
from agenttrail_collector.queries.search_filter import ANY_HIT, SearchFilter
from agenttrail_collector.queries.session_list import Listed, Place, SessionFilter, SessionList, count_kept
from agenttrail_collector.sessions import snapshots
from agenttrail_collector.sessions.known_sources import KnownSources
from agenttrail_collector.sessions.rows import SessionRow, latest_phases, row_sources
from agenttrail_collector.sessions.state import Phase
from agenttrail_collector.sessions.unread import UNREAD_SESSIONS
from agenttrail_collector.store import bookmark_store
from agenttrail_collector.terminals.recordings import Clip

REPORTS = TypeAdapter(ShipperReport)
_ROWS_A_SEARCH = 1000
# Families with activity, a live terminal or an observed process since that time.
_SEEN_SINCE = """SELECT number FROM sessions WHERE root_key IN (SELECT root_key FROM families WHERE active_at >= {0}
    UNION ALL SELECT root_key FROM sessions WHERE json_extract(summary, '$.memory.seen_at') >= {0})"""
_CHANGED = "SELECT number FROM sessions WHERE {}"
_STARTING_WITH = "SELECT number FROM sessions WHERE {0} >= ?2 AND {0} < ?2 || x'ff'"  # No text has that byte.
_SUCCESSOR = """SELECT by_key FROM replaced
    WHERE key IN (SELECT ?2 UNION ALL SELECT key FROM sessions WHERE session_id = ?2)"""
_known_sources: WeakKeyDictionary[Readers, KnownSources] = WeakKeyDictionary()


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
            queries = Queries(db, now or time.time())
            queries.sources = _known_sources.setdefault(readers, queries.sources)
            yield queries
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
        for test in (
            "key = ?2",
            "session_id = ?2",
            f"number IN ({_STARTING_WITH.format('key')} UNION ALL {_STARTING_WITH.format('session_id')})",
            f"key IN ({_SUCCESSOR})",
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

    def listed(
        self,
        wanted: SessionFilter | None = None,
        text: str = "",
        changed_after: int = 0,
        only: Sequence[int] = (),
        seen_since: float = 0,
        before: Place | None = None,
        expected: int = _ROWS_A_SEARCH,
        only_unread: bool = False,
    ) -> Iterator[tuple[Place, SessionRow]]:
        """Yield the sessions past a place, the latest to start first. `expected` is how many are likely to be taken.

        `text` is looked for in their labels and their events.
        """
        narrowed = [
            *([", ".join(map(str, only))] if only else []),
            *([_CHANGED.format(changes.changed_after("sessions", changed_after))] if changed_after else []),
            *([_SEEN_SINCE.format(float(seen_since))] if seen_since else []),
            *([UNREAD_SESSIONS] if only_unread else []),
        ]
        rows = SessionList(self, wanted or SessionFilter(), narrowed).rows(before, expected)
        if only_unread:
            rows = (each for each in rows if each.row["unread"])
        if text.strip():
            rows = _holding(Search(self, text), rows, min(expected, _ROWS_A_SEARCH))
        return ((place, row) for place, _, row in rows)

    def sessions(
        self, wanted: SessionFilter | None = None, text: str = "", only: Sequence[int] = (), seen_since: float = 0
    ) -> list[SessionRow]:
        return [row for _, row in self.listed(wanted, text, only=only, seen_since=seen_since)]

    def history(self, number: int, since: float = 0) -> list[Phase]:
        """Return the session's states, oldest first, from the one that held at `since`. The last is its row's.

        An event that arrives late can change what came after it.
        """
        session = self.session(number)
        terminals = self.recordings.of_session(session.key)
        earlier = snapshots.phases(self.db, number, session, since, terminals, self.now, self.sleeps)
        terminal = terminals[-1] if terminals else None
        latest = latest_phases(row_sources(self.db, [number])[number], terminal, self.now, self.sleeps)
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
        needed_s = reach_s((folder for _, report in reports for folder in report.folders), self.now)
        return {
            "revision": self.revision,
            "retention_s": self.retention_s,
            "retention_for_old_logs": format_duration(needed_s) if needed_s and needed_s > self.retention_s else None,
            "sessions": count_kept(self),
            "drops": dict(self.db.execute("SELECT reason, count FROM drops")),
            "shippers": [{"reported_at": iso(at), "report": report} for at, report in reports],
        }


def _holding(search: Search, rows: Iterator[Listed], at_a_time: int) -> Iterator[Listed]:
    while some := list(islice(rows, at_a_time)):
        hits = search.sessions({each.number: each.row for each in some})
        yield from (each._replace(row=hits[each.number]) for each in some if each.number in hits)
