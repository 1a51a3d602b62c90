"""Work that follows from a write and may be too much for it, and so is noted in the store and done in short steps.

A late event can change every later state of a long session. The write takes the first step, which is nearly always the
last.
"""

import sqlite3
from collections.abc import Sequence

from agenttrail_collector.database.session_codec import unpack_session
from agenttrail_collector.sessions import snapshots
from agenttrail_collector.sessions.loops import FailureHasher
from agenttrail_collector.sessions.summary import pack_summary, unpack_summary

EVENTS_A_STEP = 2000
_SESSIONS_A_STEP = 20


def _lagging(db: sqlite3.Connection, from_revision: int = 0) -> list[int]:
    """Return some of the sessions whose states have yet to take in a late event."""
    select = "SELECT DISTINCT session FROM unfolded CROSS JOIN sessions ON number = session WHERE revision >= ? LIMIT ?"
    return [number for (number,) in db.execute(select, (from_revision, _SESSIONS_A_STEP))]


def _refold(db: sqlite3.Connection, hasher: FailureHasher, revision: int, numbers: Sequence[int]) -> None:
    for number in numbers:
        description, stored = db.execute("SELECT about, summary FROM sessions WHERE number = ?", (number,)).fetchone()
        summary, share = unpack_summary(stored), EVENTS_A_STEP // len(numbers) + 1
        if machine := snapshots.refold(db, number, unpack_session(description), hasher, share):
            summary.machine = machine
        update = "UPDATE sessions SET summary = ?, revision = ? WHERE number = ?"
        db.execute(update, (pack_summary(summary), revision, number))


def after_write(db: sqlite3.Connection, hasher: FailureHasher, revision: int) -> None:
    """Take a step for the sessions that the write of this revision changed."""
    _refold(db, hasher, revision, _lagging(db, revision))


def is_due(db: sqlite3.Connection) -> bool:
    return bool(_lagging(db))


def step(db: sqlite3.Connection, hasher: FailureHasher) -> bool:
    """Return whether more is due."""
    if lagging := _lagging(db):
        [(revision,)] = db.execute("UPDATE store SET revision = revision + 1 RETURNING revision")
        _refold(db, hasher, revision, lagging)
    return is_due(db)
