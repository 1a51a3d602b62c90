"""Save snapshots of a session's `StateMachine`: at each change of state, wait and long silence, and now and then.

They are the session's history, and also where the fold starts again when an event arrives late. Which snapshots are
kept depends only on the events, and on the sleeps before them. Their table is named `moments`.

Each snapshot follows from the one before it, unless the table `unfolded` has a time between the two. A late event adds
its time there. Folding it in ends at the first snapshot that comes out as it was, and can be done in steps.
"""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from agenttrail.events import Session, TimelineEvent
from agenttrail.times import microseconds
from agenttrail_collector.database.event_codec import COLUMNS, EventCodec
from agenttrail_collector.database.session_codec import unpack_session
from agenttrail_collector.sessions.loops import FailureHasher
from agenttrail_collector.sessions.sleeps import Sleeps, sleeps_beside
from agenttrail_collector.sessions.state import REPLY_SETTLES_S, Context, Phase, StateMachine
from agenttrail_collector.terminals.recordings import Clip

_USUAL_EVENTS_BETWEEN = 200
_END_OF_TIME_US = 2**63 - 1
_RELATIVES_AT = """SELECT max((SELECT max(ts) FROM events WHERE session = sessions.number AND ts < ?))
    FROM sessions WHERE root_key = ? AND number != ?"""

unpack_machine = msgspec.json.Decoder(StateMachine).decode


class _Snapshot(NamedTuple):
    ts_us: int  # The time of the last event that the machine has taken, or -1 if it has taken none.
    machine: StateMachine


def _pack(machine: StateMachine) -> str:
    """Most snapshots are of a change of state. Their three times are then that of their row, and are left out."""
    if machine.last_event_at == machine.active_at == machine.since:
        machine = replace(machine, last_event_at=0, active_at=0, since=0)
    return msgspec.json.encode(machine).decode()


def _unpack(ts_us: int, stored: str) -> StateMachine:
    machine = unpack_machine(stored)
    if not machine.last_event_at and ts_us > 0:
        machine.last_event_at = machine.active_at = machine.since = ts_us / 1_000_000
    return machine


def _last_before(db: sqlite3.Connection, number: int, before_us: int) -> _Snapshot:
    select = "SELECT ts, memory FROM moments WHERE session = ? AND ts < ? ORDER BY ts DESC LIMIT 1"
    ts_us, stored = db.execute(select, (number, before_us)).fetchone() or (-1, "{}")
    return _Snapshot(ts_us, _unpack(ts_us, stored))


def _events_between(
    db: sqlite3.Connection, number: int, session: Session, after_us: int, before_us: int
) -> Iterator[tuple[int, TimelineEvent]]:
    """Yield each event after its time in microseconds."""
    select = f"SELECT ts, {COLUMNS} FROM events WHERE session = ? AND ts > ? AND ts < ? ORDER BY ts, seq, id"
    unpack = EventCodec(db).unpack
    return ((ts_us, unpack(session, row)) for ts_us, *row in db.execute(select, (number, after_us, before_us)))


class Fold:
    """A session's machine on its way through the events, from its last snapshot before a time."""

    def __init__(
        self, db: sqlite3.Connection, number: int, hasher: FailureHasher, before_us: int = _END_OF_TIME_US
    ) -> None:
        self._db, self._number, self._hasher = db, number, hasher
        self.last_us, self.machine = _last_before(db, number, before_us)
        self.taken = 0  # How many events.
        self.is_at_end = False
        self._first_us = self.last_us
        self._snapshots: list[tuple[int, int, int | None, str]] = []

    def _snap(self, next_event_us: int | None) -> None:
        self._snapshots.append((self._number, self.last_us, next_event_us, _pack(self.machine)))

    def _take(self, ts_us: int, event: TimelineEvent, sleeps: Sleeps) -> None:
        # Events of the same time are taken together, so that a snapshot's time says which of them it covers.
        if 0 <= self.last_us < ts_us and (_is_landmark(self.last_us) or _is_history(self.machine, event.ts)):
            self._snap(ts_us)
        self.machine.take(event, sleeps, self._hasher)
        self.last_us = ts_us

    def _save(self, next_event_us: int | None, through_us: int) -> None:
        """Put the new snapshots in the place of the stored ones up to that time."""
        self._snap(next_event_us)
        self.is_at_end = next_event_us is None
        span = (self._number, self._first_us, through_us)
        self._db.execute("DELETE FROM moments WHERE session = ? AND ts BETWEEN ? AND ?", span)
        self._db.execute("DELETE FROM unfolded WHERE session = ? AND ts > ? AND ts <= ?", span)
        self._db.executemany("INSERT INTO moments VALUES (?, ?, ?, ?)", self._snapshots)

    def append(self, events: Iterable[tuple[int, TimelineEvent]]) -> None:
        """Take all the events after the session's last snapshot, in order, each after its time in microseconds."""
        sleeps = sleeps_beside(self._db)
        for ts_us, event in events:
            self._take(ts_us, event, sleeps)
        self._save(None, _END_OF_TIME_US)

    def redo(self, session: Session, changed_us: int, most_events: int) -> None:
        """Take the stored events until a change no longer tells. After about that many, leave the rest for later."""
        db, number, sleeps = self._db, self._number, sleeps_beside(self._db)
        select = "SELECT ts, memory FROM moments WHERE session = ? AND ts >= ? ORDER BY ts"
        with closing(db.execute(select, (number, changed_us))) as earlier:
            earlier_us, stored = -1, ""
            for ts_us, event in _events_between(db, number, session, self.last_us, _END_OF_TIME_US):
                if changed_us <= self.last_us < ts_us:
                    while earlier_us < self.last_us:
                        earlier_us, stored = next(earlier, (_END_OF_TIME_US, ""))
                    if earlier_us == self.last_us and _are_alike(self.machine, _unpack(earlier_us, stored)):
                        return self._save(ts_us, self.last_us)
                    if self.taken >= most_events:
                        self._save(ts_us, ts_us - 1)
                        return note_changes(db, number, [ts_us])
                self._take(ts_us, event, sleeps)
                self.taken += 1
        return self._save(None, _END_OF_TIME_US)


def note_changes(db: sqlite3.Connection, number: int, times_us: Iterable[int]) -> None:
    """Note that the session's events of these times have to be folded in again."""
    db.executemany("INSERT OR IGNORE INTO unfolded VALUES (?, ?)", ((number, ts_us) for ts_us in times_us))


def forget(db: sqlite3.Connection, number: int) -> None:
    """Drop what was folded, for a session that has lost all its events."""
    for table in ("moments", "unfolded"):
        db.execute(f"DELETE FROM {table} WHERE session = ?", (number,))


def refold(
    db: sqlite3.Connection, number: int, session: Session, hasher: FailureHasher, most_events: int
) -> StateMachine | None:
    """Fold in the noted changes, as far as about that many events go. Return the last machine, if it was reached."""
    select, machine = "SELECT min(ts) FROM unfolded WHERE session = ?", None
    while most_events > 0 and (changed_us := db.execute(select, (number,)).fetchone()[0]) is not None:
        fold = Fold(db, number, hasher, changed_us)
        fold.redo(session, changed_us, most_events)
        most_events -= fold.taken
        machine = fold.machine if fold.is_at_end and fold.last_us >= 0 else None
    return machine


def _are_alike(one: StateMachine, other: StateMachine) -> bool:
    """The order of what is open matters too, and two dictionaries can be equal in any order."""
    orders = ([*each.calls, *each.asks, *each.requests, *each.questions, *each.failures] for each in (one, other))
    return one == other and next(orders) == next(orders)


def _is_landmark(ts_us: int) -> bool:
    """Choose the occasional snapshots by their times. Were they counted off, a late event would move all after it."""
    return zlib.crc32(ts_us.to_bytes(8)) % _USUAL_EVENTS_BETWEEN == 0


def _is_history(machine: StateMachine, next_event_at: float) -> bool:
    """Say whether the last event changed the state, or the state could change before the next."""
    return machine.since == machine.last_event_at or _may_change(machine, next_event_at)


def _may_change(machine: StateMachine, until: float) -> bool:
    """Say whether the state could change by then with no event of the session's own."""
    is_long = machine.replied_at or machine.retries or until - machine.active_at >= REPLY_SETTLES_S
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
    first_us, first = _last_before(db, number, microseconds(since) + 1)
    # The snapshot with which the first state began has the reason that it began with.
    past = "SELECT ts, until, memory FROM moments WHERE session = ?1 AND until IS NOT NULL"
    select = f"{past} AND ts = ?2 UNION {past} AND ts >= ?3 ORDER BY ts"
    for ts_us, until_us, stored in db.execute(select, (number, microseconds(first.since), first_us)).fetchall():
        machine, until = _unpack(ts_us, stored), until_us / 1e6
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
