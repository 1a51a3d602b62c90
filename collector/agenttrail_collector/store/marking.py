"""Mark a session as read, or dismiss it."""

import sqlite3
from datetime import datetime
from typing import NamedTuple

from agenttrail.errors import NotFound
from agenttrail_collector.sessions import unread
from agenttrail_collector.sessions.rows import row_sources, session_row
from agenttrail_collector.sessions.sleeps import sleeps_beside
from agenttrail_collector.sessions.unread import DISMISSIBLE, Entry
from agenttrail_collector.store.writer import Store


class Seen(NamedTuple):
    """These fields of the row that a person saw. A turn or a failure that came later is not marked."""

    turn_ended_at: str | None
    state_since: str | None


def _is_covered(latest: str | None, seen: str | None) -> bool:
    return bool(latest and seen and datetime.fromisoformat(latest) <= datetime.fromisoformat(seen))


def mark(store: Store, key: str, seen: Seen | None = None, dismiss: bool = False) -> None:
    """With no `seen`, mark whatever the session shows at present."""
    with store.writing() as db:
        mark_in(db, store.clock(), key, seen, dismiss)


def mark_in(db: sqlite3.Connection, now: float, key: str, seen: Seen | None, dismiss: bool) -> None:
    """Like `mark`, in a transaction that the caller has opened."""
    if not (found := db.execute("SELECT number FROM sessions WHERE key = ?", [key]).fetchone()):
        raise NotFound(f"No session has the key {key!r}. It may have expired.")
    (number,) = found
    row = session_row(row_sources(db, [number])[number], None, now, sleeps_beside(db))
    seen = seen or Seen(row["turn_ended_at"], row["state_since"])
    old = new = unread.entry_of(db, number) or Entry()
    if _is_covered(row["turn_ended_at"], seen.turn_ended_at):
        new = new._replace(unread=False)
    if dismiss and row["state"] in DISMISSIBLE and _is_covered(row["state_since"], seen.state_since):
        failed_at = datetime.fromisoformat(row["state_since"]).timestamp() + 0.001  # A row's times are cut short.
        new = new if new.unread else new._replace(dismissed_at=max(failed_at, new.ended_at or 0))
    if new != old:
        unread.save(db, number, new)
        db.execute("UPDATE store SET revision = revision + 1")
        db.execute("UPDATE sessions SET revision = (SELECT revision FROM store) WHERE number = ?", [number])
        db.execute("UPDATE listing SET holds_until = 0 WHERE number = ?", [number])
