"""Keep the tables `writes` and `runs` in step with the events, in the transaction that stores those."""

import sqlite3
from collections.abc import Iterable

from agenttrail.events import Session, TimelineEvent
from agenttrail_collector.changes import runs, work, writes
from agenttrail_collector.database.event_codec import COLUMNS, EventCodec, without_text
from agenttrail_collector.database.session_codec import unpack_session

_KINDS = frozenset((*runs.KINDS, "diff"))
_EVENTS_A_STEP = 20_000


def update(
    db: sqlite3.Connection, codec: EventCodec, session: int, tallied: Iterable[tuple[TimelineEvent, int]]
) -> bool:
    """Take the events that were added, with 1, or removed, with -1. Return whether what the session changed has."""
    if not (relevant := [each for each in tallied if each[0].kind in _KINDS]):
        return False
    last = {event.id: (event, sign) for event, sign in relevant}
    added = [event for event, sign in last.values() if sign > 0]
    removed = [event for event, sign in relevant if sign < 0]
    return writes.update(db, session, added, removed) | runs.Runs(db, codec, session).update(added, removed)


def outdate_ancestors(db: sqlite3.Connection, session: Session, revision: int) -> None:
    """Count a change to a subagent as one to the sessions above it, whose rows include its work."""

    def stored(key: str) -> Session | None:
        found = db.execute("SELECT about FROM sessions WHERE key = ?", (key,)).fetchone()
        return unpack_session(*found) if found else None

    for key in work.credited(session, stored) - {session.key}:
        db.execute("UPDATE sessions SET revision = ?, summary = summary WHERE key = ?", (revision, key))


def count_unexamined(db: sqlite3.Connection) -> int:
    """Count the sessions that were stored before these tables were there."""
    return int(db.execute("SELECT count(*) FROM unexamined").fetchone()[0])


def examine_some(db: sqlite3.Connection) -> None:
    codec, room = EventCodec(db), _EVENTS_A_STEP
    while room > 0 and (found := db.execute("SELECT session FROM unexamined LIMIT 1").fetchone()):
        rows = db.execute(f"SELECT {COLUMNS} FROM events WHERE session = ? AND kind = 'diff'", found)
        writes.update(db, found[0], [without_text(Session("", ""), row) for row in rows], [])
        runs.Runs(db, codec, found[0]).fill()
        db.execute("DELETE FROM unexamined WHERE session = ?", found)
        db.execute("UPDATE listing SET holds_until = 0 WHERE number = ?", found)
        room -= 10 + db.execute("SELECT count(*) FROM events WHERE session = ?", found).fetchone()[0]
