"""Save snapshots of a session's `StateMachine`: at each change of state, wait and long silence, and now and then.

They are its history, and also where the fold starts again when an event arrives late. Which moments are kept depends
on the events, and on the sleeps before them, alone.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence

from agenttrail.events import Session
from agenttrail.times import microseconds
from agenttrail_collector.database.event_codec import COLUMNS, unpack
from agenttrail_collector.sessions.sleeps import Sleeps, sleeps_beside
from agenttrail_collector.sessions.state import REPLY_SETTLES_S, Context, Phase, StateMachine
from agenttrail_collector.terminals.recordings import Clip

_MOST_STEPS = 200
# Of the texts, the fold reads only a failure's.
_COLUMNS = COLUMNS.replace("events.tokens", "NULL").replace(
    "events.body", "CASE WHEN kind = 'tool_result' AND status = 'error' THEN body END"
)
_BETWEEN = f"SELECT {_COLUMNS} FROM events WHERE session = ? AND ts > ? AND ts < ? ORDER BY ts, seq, id"
_BLANK = vars(StateMachine())
_RELATIVES_AT = """SELECT max((SELECT max(ts) FROM events WHERE session = sessions.number AND ts < ?))
    FROM sessions WHERE root_key = ? AND number != ?"""


def _last_before(db: sqlite3.Connection, number: int, ts: int) -> tuple[int, int, StateMachine]:
    select = "SELECT ts, steps, memory FROM moments WHERE session = ? AND ts < ? ORDER BY ts DESC LIMIT 1"
    at, steps, saved = db.execute(select, (number, ts)).fetchone() or (-1, 0, "{}")
    return at, steps, StateMachine(**json.loads(saved))


def refold(db: sqlite3.Connection, number: int, session: Session, changed_from: float) -> StateMachine:
    """Bring the moments up to date with the events from that time on, and return the latest."""
    (at, steps, memory), kept = _last_before(db, number, microseconds(changed_from)), []
    sleeps = sleeps_beside(db)

    def keep(until: int | None) -> None:
        said = {name: value for name, value in vars(memory).items() if value != _BLANK[name]}
        kept.append((number, at, until, steps, json.dumps(said)))

    db.execute("DELETE FROM moments WHERE session = ? AND ts >= ?", (number, at))
    for row in db.execute(_BETWEEN, (number, at, 2**63 - 1)):
        event = unpack(session, row)
        if 0 <= at < row[1] and (memory.since == memory.at or steps >= _MOST_STEPS or _may_change(memory, event.ts)):
            keep(row[1])
            steps = 0
        memory.take(event, sleeps)
        at, steps = row[1], steps + 1
    keep(None)
    db.executemany("INSERT INTO moments VALUES (?, ?, ?, ?, ?)", kept)
    return memory


def _may_change(memory: StateMachine, until: float) -> bool:
    """Say whether the state could change by then with no event of the session's own."""
    is_long = memory.replied_at or until - memory.active_at >= REPLY_SETTLES_S
    return memory.state == "waiting" or (bool(is_long) and len(memory.phases(until, Context())) > 1)


def _root_memory(db: sqlite3.Connection, session: Session, before: int, sleeps: Sleeps) -> StateMachine | None:
    select = "SELECT number, about FROM sessions WHERE key = ? AND key != ?"
    if not (found := db.execute(select, (session.root_key, session.key)).fetchone()):
        return None
    (at, _, memory), root = _last_before(db, found[0], before), Session(**json.loads(found[1]))
    for row in db.execute(_BETWEEN, (found[0], at, before)):
        memory.take(unpack(root, row), sleeps)
    return memory


def phases(
    db: sqlite3.Connection,
    number: int,
    session: Session,
    since: float,
    terminals: Sequence[Clip],
    now: float,
    sleeps: Sleeps,
) -> Iterator[Phase]:
    """Yield the states from about `since` up to the session's last event. One may come several times."""
    select = """SELECT until, memory FROM moments WHERE session = ?1 AND until IS NOT NULL
        AND ts >= coalesce((SELECT max(ts) FROM moments WHERE session = ?1 AND ts <= ?2), 0) ORDER BY ts"""
    for until, saved in db.execute(select, (number, microseconds(since))).fetchall():
        memory, root, context = StateMachine(**json.loads(saved)), None, Context(sleeps=sleeps)
        if _may_change(memory, until / 1e6):
            root = _root_memory(db, session, until, sleeps)
            (relatives_at,) = db.execute(_RELATIVES_AT, (until, session.root_key, number)).fetchone()
            shown = (each.alive_until(now) for each in terminals if each.since <= until / 1e6)
            context = Context((relatives_at or 0) / 1e6, max(shown, default=0), sleeps)
        yield from memory.phases_under(root, until / 1e6, context)


def changes(told: Sequence[Phase], since: float) -> list[Phase]:
    """Return each phase once, with the reason that it began with, or for the last, the reason that it has now."""
    found: list[Phase] = []
    for phase in told:
        while found and found[-1].since >= phase.since and found[-1][::2] != phase[::2]:
            found.pop()  # It lasted no time.
        if not found or found[-1].since < phase.since:
            found.append(phase)
    found[-1] = told[-1]
    first = max((index for index, each in enumerate(found) if each.since <= since), default=0)
    return found[first:]
