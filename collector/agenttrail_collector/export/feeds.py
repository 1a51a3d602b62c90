"""Read the store's tables as logs of changes: a row that is new or changed has a higher number than all before it."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from agenttrail.bookmarks import Bookmark
from agenttrail.events import Session, TimelineEvent
from agenttrail.sending.sink import ShipperReport
from agenttrail.terminal import TerminalRecord
from agenttrail_collector.database.event_codec import COLUMNS, unpack, unpack_body
from agenttrail_collector.queries.sessions import REPORTS, Queries
from agenttrail_collector.sessions.summary import Summary
from agenttrail_collector.store import bookmark_store
from agenttrail_collector.store.retention import deletion_floor

Feed = Literal["events", "lines", "frames", "bookmarks"]
_TIMES = {"bookmarks": "changed_at * 1000000"}


class StoredEvent(NamedTuple):
    number: int
    event: TimelineEvent
    price: int | None
    first_id: str  # It stays when a better route gives the event another id.
    tie: int  # How many of its session's events have the same time and come before it.


class StoredRecord(NamedTuple):
    number: int
    record: TerminalRecord
    tie: int
    session: Session | None


class StoredBookmark(NamedTuple):
    number: int
    bookmark: Bookmark


Stored = StoredEvent | StoredRecord | StoredBookmark


class Known(NamedTuple):
    number: int
    session: Session
    summary: Summary
    replaced: bool


class View:
    """One consistent view of the store."""

    def __init__(self, db: sqlite3.Connection, now: float) -> None:
        self.floor = deletion_floor(db, now)  # What an exporter passes over as expired is never sent.
        self._db, self.now, self.queries = db, now, Queries(db, now, self.floor)
        self.store_id: str = db.execute("SELECT id FROM store").fetchone()[0]
        self._known: dict[str, Known | None] = {}

    def last(self, feed: str) -> int:
        number: int = self._db.execute(f"SELECT coalesce(max(number), 0) FROM {feed}").fetchone()[0]
        return number

    def count(self, feed: str, after: int, last: int, before: int) -> int:
        select = f"SELECT count(*) FROM {feed} WHERE {_between(feed, after, last, '<', before)}"
        count: int = self._db.execute(select).fetchone()[0]
        return count

    def between(self, feed: str, after: int, last: int, side: Literal["<", ">="], moment: int) -> Iterator[Stored]:
        """Yield the rows in a range of numbers that are dated on one side of a microsecond."""
        return self._rows(feed, _between(feed, after, last, side, moment))

    def numbered(self, feed: str, numbers: Iterable[int]) -> Iterator[Stored]:
        return self._rows(feed, f"number IN ({', '.join(map(str, numbers))})")

    def _rows(self, feed: str, condition: str) -> Iterator[Stored]:
        if feed == "events":
            return self.events(f"{condition} ORDER BY number")
        return self._bookmarks(condition) if feed == "bookmarks" else self._records(feed, condition)

    def events(self, condition: str, *parameters: Any) -> Iterator[StoredEvent]:
        tie = """SELECT count(*) FROM (SELECT 1 FROM events AS other
            WHERE other.session = events.session AND other.ts = events.ts AND other.seq < events.seq LIMIT 999)"""
        select = f"SELECT number, session, price, first_id, ({tie}), {COLUMNS} FROM events WHERE {condition}"
        for number, session, price, first_id, place, *row in self._db.execute(select, parameters):
            event = unpack(self.queries.session(session), row)
            yield StoredEvent(number, event, price, first_id or event.id, place)

    def _records(self, feed: str, condition: str) -> Iterator[StoredRecord]:
        first_of_its_time = """SELECT seq FROM lines AS other
            WHERE other.ts = lines.ts AND +other.recording = lines.recording ORDER BY seq LIMIT 1"""
        content = f"text, seq - ({first_of_its_time})" if feed == "lines" else "body, 0"
        select = f"""SELECT number, (SELECT id FROM recordings WHERE recordings.number = recording), seq, ts, {content}
            FROM {feed} WHERE {condition} ORDER BY number"""
        clips = {}
        for number, recording, seq, ts, text, tie in self._db.execute(select):
            if recording not in clips:
                clips[recording] = self.queries.recordings.clips("id = ?", [recording])
            showing = next((each for each in clips[recording] if each.holds(ts / 1e6)), None)
            known = self.known(showing.session_key) if showing else None
            record = TerminalRecord(
                recording,
                seq,
                ts / 1e6,
                "terminal_line" if feed == "lines" else "terminal_frame",
                unpack_body(text) or "",
            )
            yield StoredRecord(number, record, tie, known.session if known else None)

    def _bookmarks(self, condition: str) -> Iterator[StoredBookmark]:
        select = f"SELECT number, {bookmark_store.COLUMNS} FROM bookmarks WHERE {condition} ORDER BY number"
        return (StoredBookmark(number, bookmark_store.unpack(row)) for number, *row in self._db.execute(select))

    def known(self, key: str) -> Known | None:
        if key not in self._known:
            select = "SELECT number, about, summary, key IN (SELECT key FROM replaced) FROM sessions WHERE key = ?"
            row = self._db.execute(select, (key,)).fetchone()
            self._known[key] = row and Known(
                row[0], Session(**json.loads(row[1])), Summary(**json.loads(row[2])), bool(row[3])
            )
        return self._known[key]

    def changed_sessions(self, after_revision: int) -> list[tuple[str, str, float]]:
        """Return each one's key, its root's key, and when its family was last active."""
        select = (
            "SELECT key, root_key, families.active_at FROM sessions JOIN families USING (root_key) WHERE revision > ?"
        )
        return self._db.execute(select, (after_revision,)).fetchall()

    def session_keys(self) -> set[str]:
        return {key for (key,) in self._db.execute("SELECT key FROM sessions")}

    def outline(self, session: int, since: int) -> Sequence[tuple[int, str, str, str | None, str | None]]:
        """Return the time, id, kind, turn and call of a session's events from a microsecond on."""
        select = "SELECT ts, id, kind, turn_id, call_id FROM events WHERE session = ? AND ts >= ? ORDER BY ts, seq"
        return self._db.execute(select, (session, since)).fetchall()

    def has_call(self, key: str, call_id: str | None) -> bool:
        select = """SELECT 1 FROM events JOIN sessions ON sessions.number = session
            WHERE key = ? AND kind IN ('tool_call', 'tool_result') AND call_id = ?"""
        return bool(call_id and self._db.execute(select, (key, call_id)).fetchone())

    def heartbeats(self) -> list[TerminalRecord]:
        """Return the last sign of life of each recording that has not ended."""
        select = "SELECT id, seen_at FROM recordings WHERE ended_at IS NULL AND seen_at >= ?"
        return [TerminalRecord(own, 0, ts, "terminal_alive", "") for own, ts in self._db.execute(select, [self.floor])]

    def reports(self) -> list[tuple[float, ShipperReport]]:
        return [
            (at, REPORTS.validate_json(text))
            for at, text in self._db.execute("SELECT reported_at, report FROM shippers")
        ]


def _between(feed: str, after: int, last: int, side: str, moment: int) -> str:
    """The `+` keeps SQLite on the numbers."""
    return f"number > {after} AND number <= {last} AND +{_TIMES.get(feed, 'ts')} {side} {moment}"
