"""Find what an earlier parser reported and a newer one, reading the same log, does not.

The table `rereadings` has a row for a session from when a newer edition replaces its start until that edition has
passed the last of the older events. One that is withdrawn too early, because a log is not quite in time order, comes
back when it is reported.
"""

import sqlite3

from agenttrail.events import TimelineEvent
from agenttrail.times import microseconds

_OLDER = "FROM events WHERE session = ? AND route = 'log' AND coalesce(edition, 0) < ?"


def is_newer(event: TimelineEvent, stored: TimelineEvent) -> bool:
    return event.route == stored.route == "log" and (event.edition or 0) > (stored.edition or 0)


def begin(db: sqlite3.Connection, session_number: int, start: TimelineEvent, older_start: TimelineEvent) -> None:
    """If the log begins later than it did at the older reading, a part of it may be gone."""
    since_us = microseconds(start.typed_data["logged_at"] or start.ts)
    if since_us == microseconds(older_start.ts):
        since_us = 0  # A fork's copies can be older than its start.
    db.execute("INSERT OR REPLACE INTO rereadings VALUES (?, ?, ?)", (session_number, start.edition, since_us))


def left_behind(db: sqlite3.Connection, session_number: int, read_until: float) -> list[str]:
    """Return the ids of the older events that the newer edition has passed over by that time."""
    if not (row := db.execute("SELECT edition, since FROM rereadings WHERE session = ?", (session_number,)).fetchone()):
        return []
    (edition, since_us), until_us = row, microseconds(read_until)
    passed = db.execute(f"SELECT id {_OLDER} AND ts BETWEEN ? AND ?", (session_number, edition, since_us, until_us))
    ids = [event_id for (event_id,) in passed]
    if not db.execute(f"SELECT 1 {_OLDER} AND ts > ?", (session_number, edition, until_us)).fetchone():
        db.execute("DELETE FROM rereadings WHERE session = ?", (session_number,))
    return ids
