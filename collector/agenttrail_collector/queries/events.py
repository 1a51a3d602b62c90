"""Read events from one view of the store. Those of expired sessions are never returned."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

from agenttrail.events import Session
from agenttrail.times import microseconds
from agenttrail_collector.database.changes import changed_after
from agenttrail_collector.database.event_codec import COLUMNS, EventCodec
from agenttrail_collector.database.session_codec import unpack_session
from agenttrail_collector.queries.facets import Labels, sessions_with
from agenttrail_collector.queries.rows import EventRow, event_row
from agenttrail_collector.sessions.known_sources import KnownSources
from agenttrail_collector.sessions.sleeps import sleeps_beside
from agenttrail_collector.terminals.recordings import SILENT_AFTER_S, Recordings

Position = tuple[int, int, str, int]  # An event's place in time order: ts, seq, id and its session's number.
# The sessions that have not expired, given the floor.
KEPT = """sessions JOIN families USING (root_key) WHERE (families.active_at >= ? OR root_key IN bookmarked)
    AND key NOT IN (SELECT key FROM replaced)"""


def among(column: str, numbers: Sequence[int]) -> str:
    """Return a further SQL condition that the column is one of these. With no numbers, any will do."""
    return f"AND {column} IN ({', '.join(map(str, numbers))})" if numbers else ""


def _labelled(labels: Labels | None) -> tuple[list[str], list[Any]]:
    """Return the conditions, and their parameters, for the events of sessions with these labels."""
    if not (passing := sessions_with(labels or {})):
        return [], []
    select, parameters = passing
    return [f"EXISTS ({select} AND labelled.number = session)"], parameters


class EventQueries:
    def __init__(self, db: sqlite3.Connection, now: float, floor: float | None = None) -> None:
        """`floor` is the time before which all has expired. By default it is the retention before `now`."""
        self.db, self.now, self.codec = db, now, EventCodec(db)
        self.retention_s, self.revision = db.execute("SELECT retention_s, revision FROM store").fetchone()
        self.floor = now - self.retention_s if floor is None else floor
        self._sessions: dict[int, Session] = {}
        self.sources = KnownSources()
        self.sleeps = sleeps_beside(db)
        # A recording is live until it has missed three heartbeats, and it misses none while the machine sleeps.
        self.recordings = Recordings(db, self.sleeps.before(now, SILENT_AFTER_S), self.floor)

    def session(self, number: int) -> Session:
        if number not in self._sessions:
            (description,) = self.db.execute("SELECT about FROM sessions WHERE number = ?", (number,)).fetchone()
            self._sessions[number] = unpack_session(description)
        return self._sessions[number]

    def _events(
        self, sessions: Sequence[int], conditions: Sequence[str], parameters: Sequence[Any], order: str
    ) -> Iterator[tuple[Position, EventRow]]:
        scope = among("session", sessions) or f"AND EXISTS (SELECT 1 FROM {KEPT} AND sessions.number = session)"
        select = f"""SELECT session, number, price, {COLUMNS} FROM events
            WHERE {" AND ".join(conditions) or 1} {scope} ORDER BY {order}"""
        for session, number, price, *row in self.db.execute(select, (*parameters, *([] if sessions else [self.floor]))):
            event = self.codec.unpack(self.session(session), row)
            yield (microseconds(event.ts), event.seq, event.id, session), event_row(event, number, price)

    def events(
        self,
        sessions: Sequence[int] = (),
        after: Position | None = None,
        kinds: Sequence[str] = (),
        event_id: str | None = None,
        newest_first: bool = False,
        labels: Labels | None = None,
    ) -> Iterator[tuple[Position, EventRow]]:
        """Yield the events of these sessions, or of all, in time order."""
        conditions, parameters = _labelled(labels)
        if kinds:
            conditions.append(f"kind IN ({', '.join('?' * len(kinds))})")
            parameters += kinds
        if event_id:
            conditions.append("id = ?")
            parameters.append(event_id)
        return self.in_time_order(sessions, conditions, parameters, after, newest_first)

    def in_time_order(
        self,
        sessions: Sequence[int],
        conditions: list[str],
        parameters: list[Any],
        after: Position | None,
        newest_first: bool,
    ) -> Iterator[tuple[Position, EventRow]]:
        past, direction = ("<", "DESC") if newest_first else (">", "")
        if after:
            conditions.append(f"ts {past}= ? AND (ts, seq, id, session) {past} (?, ?, ?, ?)")
            ts_us, *_ = after
            parameters += [ts_us, *after]
        return self._events(
            sessions,
            conditions,
            parameters,
            ", ".join(f"{name} {direction}" for name in ("ts", "seq", "id", "session")),
        )

    def numbered(self, session: int, number: int) -> EventRow:
        _, row = next(self._events([session], ["number = ?"], [number], "number"))
        return row

    def changes(
        self, after_number: int, sessions: Sequence[int] = (), labels: Labels | None = None
    ) -> Iterator[EventRow]:
        """Yield the events stored or changed since the one with this number, in the order that happened."""
        conditions, parameters = _labelled(labels)
        conditions.append(changed_after("events", after_number))
        return (row for _, row in self._events(sessions, conditions, parameters, "number"))
