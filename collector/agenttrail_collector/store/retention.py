"""Delete the sessions that are past retention, and give their space back. What they spent stays in the totals.

Queries hide a session as soon as it expires, so deleting can wait. It does wait for one that was written to just
now: the old beginning of a long session looks expired until its end has arrived. It also waits for a jump of the clock
to be believed.

A family first gives up its keys, in one quick transaction, so that it can be sent anew at once. Its rows then go in
short transactions with pauses between them, in which this process and others can write.
"""

import json
import logging
import sqlite3
import threading
from collections.abc import Collection, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

from agenttrail.database import empty_the_wal, free_pages
from agenttrail.errors import Unavailable
from agenttrail.times import DAY_S, LATEST, microseconds
from agenttrail_collector.database.text_blocks import EVENT_BLOCKS, Texts
from agenttrail_collector.spending import bookkeeping
from agenttrail_collector.store.trusted_time import note_reading, trusted_time
from agenttrail_collector.store.writer import Store
from agenttrail_collector.terminals import line_store
from agenttrail_collector.terminals.recordings import Clip, Recordings, key_frame_by

logger = logging.getLogger(__name__)

GRACE_S = 600
_VACUUM_PAGES = 500
_ROWS_AT_A_TIME = 2000
_BLOCKS_AT_A_TIME = 32
_EXPIRED = """SELECT number FROM sessions WHERE root_key IN
    (SELECT root_key FROM families WHERE active_at < ? AND written_at <= ? AND root_key NOT IN bookmarked)"""
_RETIRED = "SELECT number FROM sessions WHERE root_key = ''"


class _ExpiredPart(NamedTuple):
    """A span of a recording that is past the floor, and shows no bookmarked session."""

    recording: int
    since: float
    until: float


def deletion_floor(db: sqlite3.Connection, now: float) -> float:
    """Return the time before which data may be deleted."""
    retention_s: float = db.execute("SELECT retention_s FROM store").fetchone()[0]
    return trusted_time(db, now) - retention_s


def would_expire(db: sqlite3.Connection, floor: float) -> tuple[int, int]:
    """Return how many sessions would go at this floor, and how many recordings would lose output."""
    sessions = """SELECT count(*) FROM sessions JOIN families USING (root_key)
        WHERE families.active_at < ? AND root_key NOT IN bookmarked AND key NOT IN (SELECT key FROM replaced)"""
    recordings = {part.recording for part in _expired_parts(db, floor)}
    return db.execute(sessions, (floor,)).fetchone()[0], len(recordings)


def retire_sessions(db: sqlite3.Connection, numbers: str, *values: object) -> int:
    """Take out of use the sessions whose numbers this query gives, and return how many they were."""
    bookkeeping.keep_as_past(db, numbers, *values)
    update = (
        f"UPDATE sessions SET key = 'retired ' || number, root_key = '', session_id = '' WHERE number IN ({numbers})"
    )
    retired = db.execute(update, values).rowcount
    db.execute("DELETE FROM families WHERE root_key NOT IN (SELECT root_key FROM sessions)")
    db.execute("DELETE FROM replaced WHERE NOT EXISTS (SELECT 1 FROM sessions WHERE key IN (replaced.key, by_key))")
    if retired:
        db.execute(
            "DELETE FROM aliases WHERE session_key NOT IN (SELECT key FROM sessions) AND fact NOT IN forgotten_facts"
        )
    return retired


def retire(store: Store) -> int:
    """Take the expired sessions out of use, and return how many they were."""
    now = store.clock()
    written_by = now - (0 if store.retention_lowered else GRACE_S)
    with store.writing() as db:
        # Lowering the retention is an order to delete. A night with the machine off looks like a jump of the clock,
        # and should not delay that.
        note_reading(db, now, believed_jump_s=DAY_S if store.retention_lowered else 0)
        floor = deletion_floor(db, now)
        retired = retire_sessions(db, _EXPIRED, floor, written_by)
        db.execute(
            "DELETE FROM bookmarks WHERE changed_at < ? AND session_key NOT IN (SELECT key FROM sessions)", (floor,)
        )
        db.execute("DELETE FROM shippers WHERE reported_at < ?", (floor,))
    store.retention_lowered = False
    return retired


def purge(store: Store) -> Iterator[float]:
    """Delete what is retired or too old, and free its space. After each transaction, yield how long it took."""
    with store.writing() as db:
        floor = deletion_floor(db, store.clock())
        (longer_s,) = db.execute("SELECT max(0, totals_s - retention_s) FROM store").fetchone()
    trimming = partial(_trim_recordings, floor), partial(bookkeeping.expire_some, floor - longer_s)
    for step in (_delete_some, *trimming, partial(free_pages, most=_VACUUM_PAGES)):
        yield from store.in_steps(step)
    empty_the_wal(store.path)


def expire(store: Store, stop: threading.Event | None = None) -> int:
    """Return how many sessions were deleted. What is left at a `stop` is deleted the next time."""
    retired = retire(store)
    purge_with_pauses(store, stop or threading.Event())
    return retired


def expire_complete(store: Store, root_keys: Collection[str], stop: threading.Event | None = None) -> None:
    """Delete those of these families that have expired. Their ends are known to have arrived, so they get no grace."""
    among = f"{_EXPIRED} AND root_key IN (SELECT value FROM json_each(?))"
    with store.writing() as db:
        retired = retire_sessions(db, among, deletion_floor(db, store.clock()), LATEST, json.dumps([*root_keys]))
    if retired:
        purge_with_pauses(store, stop or threading.Event())


def purge_with_pauses(store: Store, stop: threading.Event) -> None:
    for took_s in purge(store):
        if stop.wait(took_s):
            break


def _delete_some(db: sqlite3.Connection) -> bool:
    """Delete some of a retired session's events, then its texts, and then itself. Return whether there was one."""
    if not (session := db.execute(_RETIRED).fetchone()):
        return False
    (number,) = session
    some = f"SELECT number FROM events WHERE session = ? LIMIT {_ROWS_AT_A_TIME}"
    if db.execute(f"DELETE FROM events WHERE number IN ({some})", session).rowcount == _ROWS_AT_A_TIME:
        return True
    if Texts(db, EVENT_BLOCKS).remove_last_blocks(number, _BLOCKS_AT_A_TIME) < _BLOCKS_AT_A_TIME:
        db.execute("DELETE FROM sessions WHERE number = ?", session)
    return True


def _expired_parts(db: sqlite3.Connection, floor: float) -> Iterator[_ExpiredPart]:
    kept: dict[int, list[Clip]] = {}
    for clip in Recordings(db, LATEST, LATEST).bookmarked():
        kept.setdefault(clip.number, []).append(clip)
    old = db.execute("SELECT number, started_at, seen_at FROM recordings WHERE started_at < ?", (floor,)).fetchall()
    for recording, started_at, seen_at in old:
        since, end = 0.0, LATEST if seen_at < floor else floor
        for clip in kept.get(recording, ()):
            if max(since, started_at) < min(clip.since, end):
                yield _ExpiredPart(recording, since, min(clip.since, end))
            since = clip.until or LATEST
        if since < end:
            yield _ExpiredPart(recording, since, end)


def _first_runs(db: sqlite3.Connection, part: _ExpiredPart, most: int) -> dict[int, int]:
    """Return the rows of about that many of the part's first lines, each with its count. It stops at the part's end."""
    select = "SELECT number, ts, count FROM lines WHERE recording = ? AND ts >= ? ORDER BY seq"
    runs, until_us = {}, microseconds(part.until)
    with closing(db.execute(select, (part.recording, microseconds(part.since)))) as rows:
        for number, ts_us, count in rows:
            if ts_us >= until_us or most <= 0:
                break
            runs[number], most = count, most - count
    return runs


def _trim_recordings(floor: float, db: sqlite3.Connection) -> bool:
    """Recordings expire by age. Delete some of what is past the floor, and return whether there was any."""
    room = _ROWS_AT_A_TIME
    for part in _expired_parts(db, floor):
        recording, since, until = part
        runs = _first_runs(db, part, room)
        line_store.remove(db, recording, list(runs))
        # The frames after the part build on a key frame inside it, so that one and the rest stay.
        kept_from = 2**62 if until == LATEST else key_frame_by(db, recording, microseconds(until)) or 0
        frames = "SELECT number FROM frames WHERE recording = ? AND ts >= ? AND seq < ? LIMIT ?"
        parameters = (recording, microseconds(since), kept_from, room)
        gone = db.execute(f"DELETE FROM frames WHERE number IN ({frames})", parameters).rowcount
        if (room := room - max(sum(runs.values()), gone)) <= 0:
            return True
        if (since, until) == (0, LATEST):
            db.execute("DELETE FROM links WHERE recording = ?", (recording,))
            db.execute("DELETE FROM recordings WHERE number = ?", (recording,))
    return room < _ROWS_AT_A_TIME


def keep_expiring(store: Store, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            expire(store, stop)
        except Unavailable as error:
            logger.warning("%s Expired sessions will be deleted later.", error)
        stop.wait(GRACE_S)
