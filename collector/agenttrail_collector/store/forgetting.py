"""Delete a session with its subagents, recordings and bookmarks. What it spent stays in the totals."""

import json
import sqlite3
import threading
from collections.abc import Sequence

from agenttrail.database import rebuild
from agenttrail_collector.store import forgotten
from agenttrail_collector.store.retention import purge_with_pauses, retire_sessions
from agenttrail_collector.store.writer import Store
from agenttrail_collector.terminals import line_store
from agenttrail_collector.terminals.recording_budget import make_next_frame_whole

_KEYS = "(SELECT value FROM json_each(:keys))"
_SESSIONS = f"SELECT number FROM sessions WHERE key IN {_KEYS}"
_STATEMENTS = (
    f"INSERT OR IGNORE INTO forgotten SELECT * FROM {_KEYS}",
    # A response holds no text, and a relay can give the same fact to unrelated ones.
    f"""INSERT OR IGNORE INTO forgotten_facts
        SELECT fact FROM events WHERE session IN ({_SESSIONS}) AND +fact NOT NULL AND kind != 'usage'""",
    "UPDATE withdrawn SET detail = '', data = NULL WHERE kind != 'usage' AND fact IN forgotten_facts",
    f"DELETE FROM bookmarks WHERE session_key IN {_KEYS}",
    f"""UPDATE recordings SET command = '', ticket = NULL, ticket_at = NULL
        WHERE number IN (SELECT recording FROM links WHERE own AND session_key IN {_KEYS})""",
    "UPDATE store SET revision = revision + 1",
)


def family_keys(db: sqlite3.Connection, root_key: str) -> list[str]:
    """Return the keys of a root session, of its subagents, and of the sessions that stood in for any of them."""
    family = "SELECT key FROM sessions WHERE root_key = ?1"
    select = f"{family} UNION SELECT key FROM replaced WHERE by_key IN ({family})"
    return [key for (key,) in db.execute(select, (root_key,))]


def recordings_of(db: sqlite3.Connection, keys: Sequence[str]) -> list[str]:
    select = f"SELECT DISTINCT id FROM links JOIN recordings ON number = recording WHERE session_key IN {_KEYS}"
    return [name for (name,) in db.execute(select, {"keys": json.dumps(keys)})]


def _erase(db: sqlite3.Connection, span: forgotten.Span) -> None:
    inside, parameters = "WHERE recording = ? AND +ts >= ? AND +ts < ?", (span.number, span.since, span.before)
    line_store.remove(db, span.number, [row for (row,) in db.execute(f"SELECT number FROM lines {inside}", parameters)])
    (last_seq,) = db.execute(f"SELECT max(seq) FROM frames {inside}", parameters).fetchone()
    if last_seq is not None:
        make_next_frame_whole(db, span.number, last_seq)
        db.execute(f"DELETE FROM frames {inside}", parameters)


def forget(store: Store, root_key: str) -> None:
    """Take the session out of use. Its rows go with `wipe`, or else with the next expired ones."""
    with store.writing() as db:
        keys = family_keys(db, root_key)
        parameters = {"keys": json.dumps(keys)}
        for statement in _STATEMENTS:
            db.execute(statement, parameters)
        for span in forgotten.spans(db, recordings_of(db, keys)):
            _erase(db, span)
        retire_sessions(db, _SESSIONS.replace(":keys", "?"), parameters["keys"])


def wipe(store: Store) -> None:
    purge_with_pauses(store, threading.Event())
    rebuild(store.path)
