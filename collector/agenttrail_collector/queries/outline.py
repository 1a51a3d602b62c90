"""A session's events without their text, a column at a time: enough to draw it whole and to page through it.

SQLite writes the JSON, so a long session costs no Python object per event.
"""

import sqlite3

from agenttrail.event_data import KEYS
from agenttrail_collector.database.changes import changed_after, latest_cursor
from agenttrail_collector.database.event_codec import TURN_ID

COLUMNS = {
    **{name: name for name in ("id", "first_id", "number", "seq", "kind", "status", "route", "tool", "duration_s")},
    "turn_id": TURN_ID,
    "call_id": "call_id",
    "ts_us": "ts",
    "cost_usd": "price / 1e9",
    **{name: f"json_extract(data, '$.{name}')" for name, key in KEYS.items() if key.in_outline},
}
_ARRAYS = ", ".join(f"'{name}', json_group_array({value})" for name, value in COLUMNS.items())


def outline(db: sqlite3.Connection, session: int, after: int) -> bytes:
    """Return, as JSON, the session's events that were stored after the event with that number."""
    # A follower asks for little, which the newest rows hold. The first call is better served by the session's index.
    scope = f"+session = :session AND {changed_after('events', after)}" if after else "session = :session"
    select = f"""SELECT CAST(json_object(
            'key', (SELECT key FROM sessions WHERE number = :session),
            'count', (SELECT count(*) FROM events WHERE session = :session),
            'last', :last,
            'columns', json_object({_ARRAYS})
        ) AS BLOB) FROM events WHERE {scope}"""
    encoded: bytes = db.execute(select, {"session": session, "last": latest_cursor(db, "events")}).fetchone()[0]
    return encoded
