"""What follows for a session from the history that its log repeats.

A fork's start and first settings are dated to when its own work began. A subagent that a fork copied whole is hidden.
"""

import sqlite3
from collections.abc import Iterator
from dataclasses import replace

from agenttrail.event_data import EventData
from agenttrail.events import Session, TimelineEvent
from agenttrail.times import microseconds
from agenttrail_collector.database.event_codec import COLUMNS, EventCodec, without_text

_FIRST_OWN = "SELECT ts FROM events WHERE session = ? AND +fact NOT NULL ORDER BY ts LIMIT 1"
_LAST_REPEATED = "SELECT ts FROM withdrawn WHERE session = ? AND +fact NOT NULL ORDER BY ts DESC LIMIT 1"
_ORIGIN = """SELECT session_id, key FROM withdrawn CROSS JOIN events ON events.fact = withdrawn.fact
    CROSS JOIN sessions ON sessions.number = events.session AND root_key != ''
    WHERE withdrawn.session = ?1 AND events.session != ?1 ORDER BY withdrawn.ts DESC, withdrawn.seq DESC, key
    LIMIT 1"""
_OPENING = f"""SELECT {COLUMNS} FROM events
    WHERE session = ? AND ts <= ? AND kind IN ('session_start', 'config', 'session_end') AND route = 'log'"""
_START = f"SELECT {COLUMNS} FROM events WHERE session = ? AND kind = 'session_start' AND route = 'log'"
_STARTED = "Session started"
_FORKED = "Session forked"


def _dated(event: TimelineEvent, begins: float, origin_id: str | None) -> TimelineEvent:
    logged_at = event.typed_data["logged_at"] or event.ts
    added, detail = EventData(logged_at=logged_at if logged_at < begins else None), event.detail
    if event.kind == "session_start" and event.session.relation != "subagent":
        added["repeats"] = (origin_id or event.typed_data["repeats"]) if begins else None
        if detail in (_STARTED, _FORKED):
            detail = _FORKED if added["repeats"] or event.session.relation == "fork" else _STARTED
    data = {name: value for name, value in {**event.data, **added}.items() if value is not None}
    return replace(event, ts=max(logged_at, begins), detail=detail, data=data)


def as_dated_before(arrived: TimelineEvent, stored: TimelineEvent) -> TimelineEvent:
    """Return a report that has been made again with what the store did to it, so that it is seen to be no change."""
    data = stored.typed_data
    if data["logged_at"] != arrived.ts or arrived.route != "log":
        return arrived
    kept = {name: value for name in ("logged_at", "repeats") if (value := stored.data.get(name))}
    detail = stored.detail if arrived.detail == _STARTED else arrived.detail
    return replace(arrived, ts=stored.ts, detail=detail, data={**arrived.data, **kept})


def _starts_after(db: sqlite3.Connection, number: int, session: Session, ts_us: int) -> bool:
    """A log that dates its own start after the history that it repeats needs no help."""
    stored = db.execute(_START, (number,)).fetchone()
    start = without_text(session, stored) if stored else None
    return start is not None and microseconds(start.typed_data["logged_at"] or start.ts) > ts_us


def redated(db: sqlite3.Connection, number: int, session: Session) -> Iterator[TimelineEvent]:
    """Yield the events that must change. A session that repeats nothing gets their logged times back."""
    if not (row := db.execute("SELECT dated_to FROM kin WHERE session = ?", (number,)).fetchone()):
        return
    repeated = db.execute(_LAST_REPEATED, (number,)).fetchone()
    if repeated and _starts_after(db, number, session, *repeated):
        repeated = None
    (begins_us,) = (db.execute(_FIRST_OWN, (number,)).fetchone() or repeated) if repeated else (0,)
    db.execute("UPDATE kin SET dated_to = ?1 WHERE session = ?2 AND dated_to != ?1", (begins_us, number))
    origin_id, _ = (repeated and db.execute(_ORIGIN, (number,)).fetchone()) or (None, None)
    codec = EventCodec(db)
    for stored in db.execute(_OPENING, (number, max(begins_us, *row))).fetchall():
        event = codec.unpack(session, stored)
        if (dated := _dated(event, begins_us / 1_000_000, origin_id)) != event:
            yield dated


def hide_if_copied_whole(db: sqlite3.Connection, number: int, session: Session) -> None:
    """Only a subagent whose id is scoped to its family can be there twice, below an origin and below its fork."""
    if not session.family_scope:
        return
    if db.execute(_FIRST_OWN, (number,)).fetchone():
        db.execute("DELETE FROM replaced WHERE key = ?", (session.key,))
    elif origin := db.execute(_ORIGIN, (number,)).fetchone():
        origin_id, origin_key = origin
        if origin_id == session.id:
            db.execute("INSERT OR REPLACE INTO replaced VALUES (?, ?)", (session.key, origin_key))
