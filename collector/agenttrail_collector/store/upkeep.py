"""Work that follows from a write and may be too much for it, and so is noted in the store and done in short steps.

A late event can change every later state of a long session, and which of two sessions shows a long history. The write
takes the first step, which is nearly always the last. The rows of `listing` are made anew in the same way, and also
when time alone has changed them.
"""

import sqlite3
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from agenttrail.database import Database, Progress, explained, transaction
from agenttrail.errors import Unavailable
from agenttrail.settings import Price
from agenttrail_collector.changes import tracking
from agenttrail_collector.database.changes import latest_cursor
from agenttrail_collector.database.session_codec import unpack_session
from agenttrail_collector.sessions import listing, snapshots
from agenttrail_collector.sessions.loops import FailureHasher
from agenttrail_collector.sessions.summary import pack_summary, unpack_summary
from agenttrail_collector.store.copies import repeated_history
from agenttrail_collector.store.event_writer import EventWriter

EVENTS_A_STEP = 1000
ROWS_A_STEP = 200
_SESSIONS_A_STEP = 20


def _lagging(db: sqlite3.Connection, from_revision: int = 0) -> list[int]:
    """Return some of the sessions whose states have yet to take in a late event."""
    select = "SELECT DISTINCT session FROM unfolded CROSS JOIN sessions ON number = session WHERE revision >= ? LIMIT ?"
    return [number for (number,) in db.execute(select, (from_revision, _SESSIONS_A_STEP))]


def _refold(writer: EventWriter, numbers: Sequence[int]) -> None:
    db = writer.db
    for number in numbers:
        description, stored = db.execute("SELECT about, summary FROM sessions WHERE number = ?", (number,)).fetchone()
        summary, share = unpack_summary(stored), EVENTS_A_STEP // len(numbers) + 1
        if machine := snapshots.refold(db, number, unpack_session(description), writer.failure_hasher, share):
            summary.machine = machine
        update = "UPDATE sessions SET summary = ?, revision = ? WHERE number = ?"
        db.execute(update, (pack_summary(summary), writer.revision, number))


def after_write(writer: EventWriter) -> None:
    """Take a step for the sessions that the writer has changed."""
    _refold(writer, _lagging(writer.db, writer.revision))
    listing.renew(writer.db, writer.now, revision=writer.revision)


def is_behind(db: sqlite3.Connection) -> bool:
    """Say whether a session's state or totals have yet to follow from its events."""
    return bool(_lagging(db)) or repeated_history.is_undecided(db)


def is_due(db: sqlite3.Connection, now: float) -> bool:
    return is_behind(db) or listing.count_due(db, now, most=1) > 0


def step(writer: EventWriter) -> bool:
    """Return whether more is due."""
    db = writer.db
    if is_behind(db):
        if repeated_history.is_undecided(db):
            writer.decide_more()
        _refold(writer, _lagging(db))
        db.execute("UPDATE store SET revision = ?", (writer.revision,))
    listing.renew(db, writer.now, most=ROWS_A_STEP)
    return is_due(db, writer.now)


def resume(db: Database, now: float, prices: Mapping[str, Price], hasher: FailureHasher) -> None:
    """Finish what a crash has left, in a store that has just been opened, if it can be written to."""
    with suppress(Unavailable), explained(db):
        while is_behind(db):
            with transaction(db):
                began = time.monotonic()
                step(EventWriter(db, next_revision(db), now, prices, hasher))
            time.sleep(time.monotonic() - began)  # A collector may be running.


def fill_listing(db: Database, now: float, progress: Progress) -> None:
    """Make the rows that are due, if they are many, as they are after a migration."""
    with suppress(Unavailable), explained(db):
        unexamined = tracking.count_unexamined(db)
        while left := tracking.count_unexamined(db):
            if unexamined > ROWS_A_STEP:
                progress(unexamined - left, unexamined)
            with transaction(db):
                tracking.examine_some(db)
        if (total := listing.count_due(db, now)) > ROWS_A_STEP:  # Readers work out a few rows for themselves.
            most = 10 * ROWS_A_STEP
            for done in range(0, total, most):
                if total > most:  # Fewer take a moment, and fall due without an upgrade when a fleet goes quiet.
                    progress(done, total)
                with transaction(db):
                    listing.renew(db, now, most=most)


def next_revision(db: sqlite3.Connection) -> int:
    return latest_cursor(db, "sessions") + 1
