"""Save snapshots of a session's `StateMachine`: at each change of state, wait and long silence, and now and then.

They are the session's history, and also where the fold starts again when an event arrives late. Which snapshots are
kept depends only on the events, and on the sleeps before them. Their table is named `moments`.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from agenttrail.events import Session, TimelineEvent
from agenttrail.times import microseconds
from agenttrail_collector.database.event_codec import COLUMNS, unpack
from agenttrail_collector.database.session_codec import unpack_session
from agenttrail_collector.sessions.loops import FailureHasher
from agenttrail_collector.sessions.sleeps import Sleeps, sleeps_beside
from agenttrail_collector.sessions.state import REPLY_SETTLES_S, Context, Phase, StateMachine
from agenttrail_collector.terminals.recordings import Clip

_MOST_EVENTS_BETWEEN = 200
_END_OF_TIME_US = 2**63 - 1
# The fold needs no token counts, and of the bodies only those of failed calls.
_COLUMNS = COLUMNS.replace("events.tokens", "NULL").replace(
    "events.body", "CASE WHEN kind = 'tool_result' AND status = 'error' THEN body END"
)
_RELATIVES_AT = """SELECT max((SELECT max(ts) FROM events WHERE session = sessions.number AND ts < ?))
    FROM sessions WHERE root_key = ? AND number != ?"""

unpack_machine = msgspec.json.Decoder(StateMachine).decode


class _Snapshot(NamedTuple):
    ts_us: int  # The time of the last event that the machine has taken, or -1 if it has taken none.
    steps: int  # How many events it has taken since the snapshot before.
    machine: StateMachine


def _last_before(db: sqlite3.Connection, number: int, before_us: int) -> _Snapshot:
    select = "SELECT ts, steps, memory FROM moments WHERE session = ? AND ts < ? ORDER BY ts DESC LIMIT 1"
    ts_us, steps, stored = db.execute(select, (number, before_us)).fetchone() or (-1, 0, "{}")
    return _Snapshot(ts_us, steps, unpack_machine(stored))


def _events_between(
    db: sqlite3.Connection, number: int, session: Session, after_us: int, before_us: int
) -> Iterator[tuple[int, TimelineEvent]]:
    """Yield each event after its time in microseconds."""
    select = f"SELECT ts, {_COLUMNS} FROM events WHERE session = ? AND ts > ? AND ts < ? ORDER BY ts, seq, id"
    return ((ts_us, unpack(session, row)) for ts_us, *row in db.execute(select, (number, after_us, before_us)))


def refold(
    db: sqlite3.Connection, number: int, session: Session, changed_from: float, hasher: FailureHasher
) -> StateMachine:
    """Bring the snapshots up to date with the events from that time on, and return the machine after the last."""
    last_us, steps, machine = _last_before(db, number, microseconds(changed_from))
    sleeps, rows = sleeps_beside(db), []

    def save(next_event_us: int | None) -> None:
        rows.append((number, last_us, next_event_us, steps, msgspec.json.encode(machine).decode()))

    db.execute("DELETE FROM moments WHERE session = ? AND ts >= ?", (number, last_us))
    for ts_us, event in _events_between(db, number, session, last_us, _END_OF_TIME_US):
        # Events of the same time are taken together, so that a snapshot's time says which of them it covers.
        if 0 <= last_us < ts_us and (steps >= _MOST_EVENTS_BETWEEN or _is_history(machine, event.ts)):
            save(ts_us)
            steps = 0
        machine.take(event, sleeps, hasher)
        last_us, steps = ts_us, steps + 1
    save(None)
    db.executemany("INSERT INTO moments VALUES (?, ?, ?, ?, ?)", rows)
    return machine


def _is_history(machine: StateMachine, next_event_at: float) -> bool:
    """Say whether the last event changed the state, or the state could change before the next."""
    return machine.since == machine.last_event_at or _may_change(machine, next_event_at)


def _may_change(machine: StateMachine, until: float) -> bool:
    """Say whether the state could change by then with no event of the session's own."""
    is_long = machine.replied_at or until - machine.active_at >= REPLY_SETTLES_S
    return machine.state == "waiting" or (bool(is_long) and len(machine.phases(until, Context())) > 1)


def _root_machine(db: sqlite3.Connection, session: Session, before_us: int, sleeps: Sleeps) -> StateMachine | None:
    """For a subagent, return its root session's machine as it was just before that time."""
    select = "SELECT number, about FROM sessions WHERE key = ? AND key != ?"
    if not (row := db.execute(select, (session.root_key, session.key)).fetchone()):
        return None
    number, description = row
    snapshot = _last_before(db, number, before_us)
    hasher = FailureHasher()  # Any will do, because a subagent's state does not depend on whether its root loops.
    for _, event in _events_between(db, number, unpack_session(description), snapshot.ts_us, before_us):
        snapshot.machine.take(event, sleeps, hasher)
    return snapshot.machine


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
    for until_us, stored in db.execute(select, (number, microseconds(since))).fetchall():
        machine, until = unpack_machine(stored), until_us / 1e6
        root, context = None, Context(sleeps=sleeps)
        if _may_change(machine, until):
            root = _root_machine(db, session, until_us, sleeps)
            (relatives_us,) = db.execute(_RELATIVES_AT, (until_us, session.root_key, number)).fetchone()
            terminal_until = max((each.alive_until(now) for each in terminals if each.since <= until), default=0)
            context = Context((relatives_us or 0) / 1e6, terminal_until, sleeps)
        yield from machine.phases_under(root, until, context)


def without_repeats(repeated: Sequence[Phase], since: float) -> list[Phase]:
    """Return each phase once, from the one that held at `since`.

    A phase has the reason that it began with, and the last one has the reason that it has now.
    """
    found: list[Phase] = []
    for phase in repeated:
        while found and _is_overtaken(found[-1], phase):
            found.pop()
        if not found or found[-1].since < phase.since:
            found.append(phase)
    found[-1] = repeated[-1]
    first = max((index for index, each in enumerate(found) if each.since <= since), default=0)
    return found[first:]


def _is_overtaken(earlier: Phase, later: Phase) -> bool:
    """Say whether the earlier phase lasted no time, because another began no later than it did."""
    return earlier.since >= later.since and (earlier.state, earlier.since) != (later.state, later.since)
