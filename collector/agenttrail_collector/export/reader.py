"""What exporters read from the store: the rows that changed after a cursor, and the sessions that they belong to."""

import json
import math
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, islice
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from agenttrail.bookmarks import Bookmark
from agenttrail.events import Kind, Route, Session, TimelineEvent
from agenttrail.ids import digest
from agenttrail.pairing import CALL
from agenttrail.sending.sink import ShipperReport
from agenttrail.terminal import TerminalKind, TerminalRecord
from agenttrail.times import microseconds
from agenttrail_collector.database import withdrawn
from agenttrail_collector.database.changes import changed_after, latest_cursor
from agenttrail_collector.database.compression import unpack_body
from agenttrail_collector.database.event_codec import COLUMNS, TURN_ID
from agenttrail_collector.database.session_codec import unpack_session
from agenttrail_collector.queries.sessions import Queries
from agenttrail_collector.sessions import context_size
from agenttrail_collector.sessions.loops import FailureHasher
from agenttrail_collector.sessions.state import State
from agenttrail_collector.sessions.summary import StoredSession, stored_session
from agenttrail_collector.store import bookmark_store
from agenttrail_collector.store.retention import deletion_floor
from agenttrail_collector.terminals import line_rows
from agenttrail_collector.terminals.line_rows import LinePlace
from agenttrail_collector.terminals.recordings import Clip

_TIME_US = {"bookmarks": "changed_at * 1000000"}  # The other tables have `ts`.
IN_A_TURN: tuple[State, ...] = ("working", "waiting", "looping", "stalled")
_RECORDS_AT_ONCE = 500
_MOST_OVERLAPPING_CALLS = 1000  # This bounds the search for a call that was never reported.


class StoredEvent(NamedTuple):
    number: int
    event: TimelineEvent
    price: int | None
    first_id: str  # It stays when a better route gives the event another id.
    rank_in_time: int  # How many of its session's events have the same time and come before it.

    @property
    def ts(self) -> float:
        return self.event.ts


class StoredRecord(NamedTuple):
    number: int
    record: TerminalRecord
    rank_in_time: int  # How far its seq is past that of the first line with the same time.
    session: Session | None

    @property
    def ts(self) -> float:
        return self.record.ts


class _Content(NamedTuple):
    """A line or a frame, before its recording is looked up."""

    number: int
    recording: int
    seq: int
    ts_us: int
    text: str
    rank_in_time: int


class StoredBookmark(NamedTuple):
    number: int
    bookmark: Bookmark

    @property
    def ts(self) -> float:
        return self.bookmark.ts


StoredRow = StoredEvent | StoredRecord | StoredBookmark


class EventHead(NamedTuple):
    """Enough of an event to pair it with others."""

    ts_us: int
    id: str
    kind: Kind
    turn_id: str | None
    call_id: str | None


class ChangedSession(NamedTuple):
    key: str
    root_key: str
    family_active_at: float


class StoreReader:
    """Reads one consistent state of the store."""

    def __init__(self, db: sqlite3.Connection, now: float, failure_hasher: FailureHasher) -> None:
        self.failure_hasher = failure_hasher
        # An exporter never returns to what it has passed over as expired, so this trusts the clock no further than
        # deletion does.
        self.expired_before = deletion_floor(db, now)
        self._db, self.now, self.queries = db, now, Queries(db, now, self.expired_before)
        self.store_id: str = db.execute("SELECT id FROM store").fetchone()[0]
        self._sessions: dict[str, StoredSession | None] = {}
        self._windows: dict[int, tuple[str | None, int | None]] = {}
        self._logged_until: dict[str, float] = {}

    def latest_cursor(self, table: str) -> int:
        return latest_cursor(self._db, table)

    def count_before(self, table: str, after: int, last: int, before_us: int) -> int:
        if table == "lines":
            return line_rows.count_between(self._db, after, last, f"+ts < {before_us}")
        select = f"SELECT count(*) FROM {table} WHERE {_between(table, after, last, '<', before_us)}"
        count: int = self._db.execute(select).fetchone()[0]
        return count

    def rows_between(
        self, table: str, after: int, last: int, side: Literal["<", ">="], ts_us: int
    ) -> Iterator[StoredRow]:
        """Yield the rows in a range of numbers that are dated on one side of `ts_us`."""
        if table == "lines":
            return self._lines(line_rows.between(self._db, after, last, f"+ts {side} {ts_us}"))
        return self._rows(table, _between(table, after, last, side, ts_us))

    def rows_numbered(self, table: str, numbers: Iterable[int]) -> Iterator[StoredRow]:
        if table == "lines":
            return self._lines(line_rows.numbered(self._db, sorted(numbers)))
        return self._rows(table, f"number IN ({', '.join(map(str, numbers))})")

    def _rows(self, table: str, condition: str) -> Iterator[StoredRow]:
        if table == "events":
            return self.events(f"{condition} ORDER BY number")
        return self._bookmarks(condition) if table == "bookmarks" else self._frames(condition)

    def events(self, condition: str, *parameters: Any) -> Iterator[StoredEvent]:
        rank = """SELECT count(*) FROM (SELECT 1 FROM events AS other
            WHERE other.session = events.session AND other.ts = events.ts AND other.seq < events.seq LIMIT 999)"""
        select = f"SELECT number, session, price, first_id, ({rank}), {COLUMNS} FROM events WHERE {condition}"
        for number, session, price, first_id, rank_in_time, *row in self._db.execute(select, parameters):
            event = self.queries.codec.unpack(self.queries.session(session), row)
            yield StoredEvent(number, event, price, first_id or event.id, rank_in_time)

    def _lines(self, places: Iterable[LinePlace]) -> Iterator[StoredRecord]:
        def contents() -> Iterator[_Content]:
            texts = self.queries.recordings.texts
            for (recording, ts_us), members in groupby(places, attrgetter("recording", "ts_us")):
                first_seq = line_rows.first_seq_at(self._db, recording, ts_us)
                for number, _, seq, _ in members:
                    yield _Content(number, recording, seq, ts_us, texts.get(recording, number), seq - first_seq)

        return self._records("terminal_line", contents())

    def _frames(self, condition: str) -> Iterator[StoredRecord]:
        rows = self._db.execute(
            f"SELECT number, recording, seq, ts, body FROM frames WHERE {condition} ORDER BY number"
        )
        contents = (
            _Content(number, recording, seq, ts_us, unpack_body(body) or "", 0)
            for number, recording, seq, ts_us, body in rows
        )
        return self._records("terminal_frame", contents)

    def _records(self, kind: TerminalKind, contents: Iterator[_Content]) -> Iterator[StoredRecord]:
        while rows := list(islice(contents, _RECORDS_AT_ONCE)):
            select = "SELECT number, id FROM recordings WHERE number IN (SELECT value FROM json_each(?))"
            names = dict(self._db.execute(select, [json.dumps([*{each.recording for each in rows}])]))
            showings = self._showings(names.values())
            for number, recording, seq, ts_us, text, rank_in_time in rows:
                name, ts = names[recording], ts_us / 1e6
                shown = next((session for clip, session in showings[name] if clip.holds(ts)), None)
                yield StoredRecord(number, TerminalRecord(name, seq, ts, kind, text), rank_in_time, shown)

    def _showings(self, recordings: Collection[str]) -> dict[str, list[tuple[Clip, Session | None]]]:
        """Return the clips of each of these recordings, each with the session that it shows."""
        among = "IN (SELECT value FROM json_each(?))"
        clips = self.queries.recordings.clips(f"id {among}", [json.dumps([*recordings])])
        keys = json.dumps([each.session_key for each in clips])
        described = self._db.execute(f"SELECT key, about FROM sessions WHERE key {among}", [keys])
        sessions = {key: unpack_session(description) for key, description in described}
        showings: dict[str, list[tuple[Clip, Session | None]]] = {each: [] for each in recordings}
        for each in clips:
            showings[each.recording].append((each, sessions.get(each.session_key)))
        return showings

    def _bookmarks(self, condition: str) -> Iterator[StoredBookmark]:
        select = f"SELECT number, {bookmark_store.COLUMNS} FROM bookmarks WHERE {condition} ORDER BY number"
        return (StoredBookmark(number, bookmark_store.unpack(row)) for number, *row in self._db.execute(select))

    def session(self, key: str) -> StoredSession | None:
        if key not in self._sessions:
            self._sessions[key] = stored_session(self._db, key)
        return self._sessions[key]

    def window(self, stored: StoredSession, model: str | None) -> int | None:
        """Return the window of the session's context, if it holds for a response of this model."""
        number, reports = stored.number, stored.summary.reports
        if not (reports and reports.window):
            return None
        if number not in self._windows:
            latest = next((each.model for each in context_size.sizes(self._db, number) if each.model), None)
            self._windows[number] = latest, stored.summary.fill(self._db, number).window
        latest, window = self._windows[number]
        return window if model == latest else None

    def changed_sessions(self, after_revision: int) -> list[ChangedSession]:
        select = f"""SELECT key, root_key, families.active_at FROM sessions JOIN families USING (root_key)
            WHERE {changed_after("sessions", after_revision)}"""
        return [ChangedSession(*row) for row in self._db.execute(select)]

    def session_keys(self) -> set[str]:
        return {key for (key,) in self._db.execute("SELECT key FROM sessions")}

    def event_heads(self, session: int, since_us: int) -> list[EventHead]:
        """Return a session's events from that time on, in order."""
        select = f"SELECT ts, id, kind, {TURN_ID}, call_id FROM events WHERE session = ? AND ts >= ? ORDER BY ts, seq"
        return [EventHead(*row) for row in self._db.execute(select, (session, since_us))]

    def has_call(self, key: str, call_id: str | None) -> bool:
        select = """SELECT 1 FROM events JOIN sessions ON sessions.number = session
            WHERE key = ? AND kind IN (?, ?) AND call_id = ?"""
        return bool(call_id and self._db.execute(select, (key, *CALL, call_id)).fetchone())

    def event(self, key: str, event_id: str) -> TimelineEvent | None:
        stored = self.session(key)
        rows = self.events("session = ? AND id = ?", stored.number, event_id) if stored else ()
        return next((row.event for row in rows), None)

    def has_event_first_stored_as(self, stored: StoredSession, first_id: str) -> bool:
        """A copy that has been withdrawn counts too, because it has not moved."""
        select = """SELECT 1 FROM events WHERE session = ?1 AND coalesce(first_id, id) = ?2
            UNION ALL SELECT 1 FROM withdrawn WHERE session = ?1 AND first_id = ?2 AND fact NOT NULL"""
        return bool(self._db.execute(select, (stored.number, first_id)).fetchone())

    def withdrawn_responses(self, stored: StoredSession, after_number: int) -> list[withdrawn.Withdrawn]:
        return withdrawn.responses_after(self._db, stored.number, stored.session, after_number)

    def withdrawn_copies(self, event: TimelineEvent) -> list[tuple[str, str]]:
        """Return the session's key and the first id of each copy of the event that the store has taken out."""
        return withdrawn.holders(self._db, event.fact) if event.fact else []

    def latest_event(self, stored: StoredSession, routes: Sequence[Route]) -> TimelineEvent | None:
        """Return the session's last event by one of these routes, other than an observation."""
        condition = f"session = ? AND kind != 'state' AND route IN ({', '.join('?' * len(routes))})"
        rows = self.events(f"{condition} ORDER BY ts DESC, seq DESC LIMIT 1", stored.number, *routes)
        return next((row.event for row in rows), None)

    def logged_until(self, key: str) -> float:
        """Return the time of the last event from the session's log. It is minus infinity if no log has begun."""
        if key not in self._logged_until:
            stored, start = self.session(key), self.event(key, digest("session_start", ""))
            latest = self.latest_event(stored, ["log"]) if stored and start and start.route == "log" else None
            self._logged_until[key] = latest.ts if latest else -math.inf
        return self._logged_until[key]

    def state(self, key: str) -> State | None:
        """Return the session's state, or None if it is not shown."""
        stored = self.session(key)
        return next((row["state"] for row in self.queries.sessions(only=[stored.number])), None) if stored else None

    def call_of(self, result: TimelineEvent) -> TimelineEvent | None:
        """Return the call that a result closes. Most calls have an id that comes from their `call_id`."""
        key, stored = result.session.key, self.session(result.session.key)
        if (call := self.event(key, digest(CALL.opens, result.call_id))) or not stored:
            return call
        select = f"""SELECT id FROM (SELECT id, call_id FROM events WHERE session = ? AND kind = ? AND ts <= ?
            ORDER BY ts DESC LIMIT {_MOST_OVERLAPPING_CALLS}) WHERE call_id = ?"""
        row = self._db.execute(select, (stored.number, CALL.opens, microseconds(result.ts), result.call_id)).fetchone()
        return self.event(key, *row) if row else None

    def heartbeats(self) -> list[TerminalRecord]:
        """Return the last sign of life of each recording that has not ended."""
        select = "SELECT id, seen_at FROM recordings WHERE ended_at IS NULL AND seen_at >= ?"
        return [
            TerminalRecord(name, 0, ts, "terminal_alive", "")
            for name, ts in self._db.execute(select, [self.expired_before])
        ]

    @cached_property
    def reports(self) -> list[tuple[float, ShipperReport]]:
        """Each shipper's latest report, after the time at which it came."""
        return self.queries.shipper_reports()


def _between(table: str, after: int, last: int, side: str, ts_us: int) -> str:
    """The `+` keeps SQLite from using the index of times, where the range of numbers is the narrower."""
    return f"{changed_after(table, after, last)} AND +{_TIME_US.get(table, 'ts')} {side} {ts_us}"
