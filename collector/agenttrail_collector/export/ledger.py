"""What one exporter has sent and has yet to send, in a file of its own.

A request is saved here, in the same transaction that moves the cursors, before it is posted. After a crash it is
posted again byte for byte, which is the only kind of repeat that Loki and Tempo can recognise.

In the schema a `feed` is one of the store's tables, and `visits` holds each session's `SessionProgress`.
"""

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from agenttrail.database import explained, free_pages, open_database, transaction
from agenttrail.errors import Unavailable
from agenttrail.times import microseconds
from agenttrail_collector.export.ledger_types import Facts, SessionProgress, Spending
from agenttrail_collector.export.wire import Request

MIGRATIONS = [
    [
        "CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID",
        # How far the live lane has come in each of the store's tables.
        "CREATE TABLE cursors (feed TEXT PRIMARY KEY, number INTEGER NOT NULL) WITHOUT ROWID",
        # The rows that the live lane passed over: those in the range that are dated before `before`.
        """CREATE TABLE backlog (
            id INTEGER PRIMARY KEY, feed TEXT NOT NULL, after INTEGER NOT NULL, last INTEGER NOT NULL,
            before INTEGER NOT NULL, remaining INTEGER NOT NULL
        )""",
        # Rows that wait for a better copy, or for their own time.
        "CREATE TABLE held (due REAL, feed TEXT, number INTEGER, PRIMARY KEY (due, feed, number)) WITHOUT ROWID",
        """CREATE TABLE sent (
            session TEXT NOT NULL, id TEXT NOT NULL,
            spent TEXT,                 -- tokens and price as exported so far, with spaces between
            PRIMARY KEY (session, id)
        ) WITHOUT ROWID""",
        """CREATE TABLE visits (
            session TEXT PRIMARY KEY, due REAL, live INTEGER NOT NULL, changed_at REAL NOT NULL,
            memory TEXT NOT NULL DEFAULT '{}'
        ) WITHOUT ROWID""",
        "CREATE INDEX visits_by_time ON visits (live, due) WHERE due NOT NULL",
        """CREATE TABLE outbox (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            lane INTEGER NOT NULL, packed_at REAL NOT NULL, has_text INTEGER NOT NULL,
            failures INTEGER NOT NULL DEFAULT 0,
            due REAL NOT NULL DEFAULT 0, -- set for a record that keeps failing, so that others pass it
            path TEXT NOT NULL, records INTEGER NOT NULL, body BLOB NOT NULL
        )""",
    ],
    # Grafana's Session menu lists a session once one of its state entries has the label `session_menu`.
    ["UPDATE visits SET due = 0, live = 0 WHERE due IS NULL"],
    [
        # The last nanosecond that was given to each line in each microsecond: see `Ledger.claim_time`.
        """CREATE TABLE claimed_times (
            ts_us INTEGER NOT NULL, line BLOB NOT NULL, last_ns INTEGER NOT NULL, PRIMARY KEY (ts_us, line)
        ) WITHOUT ROWID"""
    ],
]
# The lanes, in the order in which they are served.
OWN_LOG = 0
LIVE = 1
HISTORY = 2
_WITH_DUE_TIMES = ("held", "outbox", *(f"visits WHERE live = {live} AND due NOT NULL" for live in (0, 1)))
_MOST_LOG_LINES = 10_000
_MOST_FREED_PAGES = 20_000


class QueuedRequest(NamedTuple):
    id: int
    failures: int
    request: Request


class BacklogRange(NamedTuple):
    """The rows that the live lane left for the history lane: those in a range of numbers that are older than a time."""

    id: int
    table: str
    after: int
    last: int
    before_us: int


class HeldRow(NamedTuple):
    table: str
    number: int


class Waiting(NamedTuple):
    records: int  # They have been read from the store, and not sent.
    live_since: float | None  # When the oldest live request that waits was built.
    cursors: dict[str, int]


class Ledger:
    """Every method but `waiting` and `log` is called inside `changing`."""

    def __init__(self, path: Path) -> None:
        self._db = open_database(path, MIGRATIONS)
        self.lock = threading.RLock()  # It is also held while a worker changes the file.
        self._db.execute("PRAGMA synchronous = NORMAL")

    @contextmanager
    def changing(self) -> Iterator[None]:
        with self.lock, transaction(self._db):
            yield

    def close(self) -> None:
        with self.lock:
            self._db.close()

    def _one(self, select: str, *parameters: object) -> Any:
        row = self._db.execute(select, parameters).fetchone()
        return row and row[0]

    def facts(self) -> Facts:
        return msgspec.convert(dict(self._db.execute("SELECT name, value FROM facts")), Facts)

    def update_facts(self, changed: Facts) -> None:
        """Save the fields that are set, and leave the others as they are."""
        self._db.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", msgspec.to_builtins(changed).items())

    def start_over(self, remember_sent: bool) -> None:
        """Read the store from its start again."""
        for table in ("cursors", "backlog", "held", *(() if remember_sent else ("sent", "visits", "outbox"))):
            self._db.execute(f"DELETE FROM {table}")

    # What is left to read.

    def cursor(self, table: str) -> int:
        return self._one("SELECT number FROM cursors WHERE feed = ?", table) or 0

    def move_cursor(self, table: str, number: int) -> None:
        self._db.execute("INSERT OR REPLACE INTO cursors VALUES (?, ?)", (table, number))

    def add_backlog(self, table: str, after: int, last: int, before_us: int, count: int) -> None:
        self._db.execute("INSERT INTO backlog VALUES (NULL, ?, ?, ?, ?, ?)", (table, after, last, before_us, count))

    def first_backlog(self) -> BacklogRange | None:
        row = self._db.execute("SELECT id, feed, after, last, before FROM backlog ORDER BY id LIMIT 1").fetchone()
        return BacklogRange(*row) if row else None

    def shorten_backlog(self, backlog: BacklogRange, through: int, count: int) -> None:
        self._db.execute(
            "UPDATE backlog SET after = ?, remaining = remaining - ? WHERE id = ?", (through, count, backlog.id)
        )
        self._db.execute("DELETE FROM backlog WHERE id = ? AND after >= last", (backlog.id,))

    def hold(self, table: str, number: int, due: float) -> None:
        self._db.execute("INSERT OR IGNORE INTO held VALUES (?, ?, ?)", (due, table, number))

    def release(self, now: float, most: int) -> list[HeldRow]:
        rows = self._db.execute("SELECT due, feed, number FROM held WHERE due <= ? LIMIT ?", (now, most)).fetchall()
        self._db.executemany("DELETE FROM held WHERE (due, feed, number) = (?, ?, ?)", rows)
        return [HeldRow(table, number) for _, table, number in rows]

    # What was sent. An item is an event, a span, a link or a bookmark, and its id is unique in its session.

    def mark_sent(self, session: str, item: str) -> bool:
        """Note that the item is being sent, and return whether this is the first time."""
        return self._db.execute("INSERT OR IGNORE INTO sent VALUES (?, ?, NULL)", (session, item)).rowcount > 0

    def was_sent(self, session: str, item: str) -> bool:
        return bool(self._one("SELECT 1 FROM sent WHERE session = ? AND id = ?", session, item))

    def has_sent_any(self, session: str) -> bool:
        return bool(self._one("SELECT 1 FROM sent WHERE session = ?", session))

    def update_spending(self, session: str, item: str, spending: Spending) -> Spending:
        """Note the item's spending, and return by how much it differs from what was noted before."""
        before = self._one("SELECT spent FROM sent WHERE session = ? AND id = ?", session, item)
        self._db.execute("INSERT OR REPLACE INTO sent VALUES (?, ?, ?)", (session, item, spending.encode()))
        return spending - Spending.decode(before) if before else spending

    def items_with_spending(self, session: str) -> list[str]:
        select = "SELECT id FROM sent WHERE session = ? AND spent NOT NULL"
        return [item for (item,) in self._db.execute(select, [session])]

    def claim_time(self, line: bytes, earliest_ns: int) -> int:
        """Return a nanosecond from that one on that has not been given to this line before. `line` is a digest."""
        claim = """INSERT INTO claimed_times VALUES (?1, ?2, ?3) ON CONFLICT (ts_us, line) DO UPDATE
            SET last_ns = max(last_ns + 1, ?3) WHERE last_ns < 999"""
        ts_us, wanted_ns = divmod(earliest_ns, 1000)
        while not self._db.execute(claim, (ts_us, line, wanted_ns)).rowcount:  # That microsecond is full.
            ts_us, wanted_ns = ts_us + 1, 0
        claimed_ns = self._one("SELECT last_ns FROM claimed_times WHERE ts_us = ? AND line = ?", ts_us, line)
        return ts_us * 1000 + int(claimed_ns)

    def claim_times(self, line: bytes, times_us: Sequence[int]) -> list[int]:
        """Like `claim_time` for each, but in two statements if none of these microseconds has the line yet."""
        listed, each = msgspec.json.encode(times_us).decode(), "SELECT value FROM json_each(?2)"
        taken = f"SELECT 1 FROM claimed_times WHERE line = ?1 AND ts_us IN ({each})"
        if len(times_us) == 1 or len({*times_us}) < len(times_us) or self._one(taken, line, listed):
            return [self.claim_time(line, ts_us * 1000) for ts_us in times_us]
        self._db.execute(f"INSERT INTO claimed_times SELECT value, ?1, 0 FROM ({each})", (line, listed))
        return [ts_us * 1000 for ts_us in times_us]

    def forget_all_but(self, stored: set[str], expired_before: float) -> None:
        """Forget the sessions that have left the store, once what was sent of them is past retention too."""
        old = self._db.execute("SELECT session FROM visits WHERE changed_at < ?", (expired_before,))
        gone = [(session,) for (session,) in old if session not in stored]
        for table in ("sent", "visits"):
            self._db.executemany(f"DELETE FROM {table} WHERE session = ?", gone)
        self._db.execute("DELETE FROM claimed_times WHERE ts_us < ?", (microseconds(expired_before),))
        free_pages(self._db, _MOST_FREED_PAGES)

    # When each session is next exported as a whole.

    def schedule_session(self, session: str, due: float, live: bool) -> None:
        """A live session keeps its earliest date. One from history is put off for as long as it changes."""
        self._db.execute(
            """INSERT INTO visits (session, due, live, changed_at) VALUES (?1, ?2, ?3, ?2)
                ON CONFLICT (session) DO UPDATE SET changed_at = ?2, live = ?3,
                due = CASE WHEN ?3 AND live THEN min(coalesce(due, ?2), ?2) ELSE ?2 END""",
            (session, due, live),
        )

    def due_sessions(self, now: float, live: bool, most: int) -> dict[str, SessionProgress]:
        select = "SELECT session, memory FROM visits WHERE live = ? AND due <= ? ORDER BY due LIMIT ?"
        rows = self._db.execute(select, (live, now, most))
        return {key: msgspec.json.decode(progress, type=SessionProgress) for key, progress in rows}

    def save_session(self, session: str, progress: SessionProgress, due_again: float | None) -> None:
        update = "UPDATE visits SET due = ?, live = 1, memory = ? WHERE session = ?"
        self._db.execute(update, (due_again, msgspec.json.encode(progress).decode(), session))

    # The outbox.

    def queue(self, lane: int, requests: Iterable[Request], now: float, has_text: bool) -> None:
        self._db.executemany(
            "INSERT INTO outbox (lane, packed_at, has_text, path, records, body) VALUES (?, ?, ?, ?, ?, ?)",
            ((lane, now, has_text, *each) for each in requests),
        )

    def log(self, request: Request, now: float) -> bool:
        """Queue a line of our own log, from any thread. Return whether there was room."""
        try:
            with self.lock, explained(self._db):
                room: bool = self._one("SELECT count(*) FROM outbox WHERE lane = ?", OWN_LOG) < _MOST_LOG_LINES
                self.queue(OWN_LOG, [request] * room, now, False)
        except Unavailable:
            return False
        return room

    def is_free(self, lane: int) -> bool:
        """Return whether the lane has no request to send, other than records that were set aside."""
        return not self._one("SELECT 1 FROM outbox WHERE lane = ? AND NOT due", lane)

    def next_request(self, now: float) -> QueuedRequest | None:
        first = "SELECT id FROM outbox WHERE due <= ? ORDER BY due > 0, lane, id LIMIT 1"
        select = f"SELECT id, failures, path, records, body FROM outbox WHERE id = ({first})"
        row = self._db.execute(select, (now,)).fetchone()
        if not row:
            return None
        number, failures, path, records, body = row
        return QueuedRequest(number, failures, Request(path, records, body))

    def all_queued(self) -> list[QueuedRequest]:
        rows = self._db.execute("SELECT id, failures, path, records, body FROM outbox ORDER BY id")
        return [QueuedRequest(number, failures, Request(*request)) for number, failures, *request in rows]

    def holds_more_than(self, queued: QueuedRequest | None, now: float) -> bool:
        """Return whether anything is ready besides this request."""
        others = self._one("SELECT 1 FROM outbox WHERE due <= ? AND id != ?", now, queued.id if queued else 0)
        return bool(others or self.first_backlog())

    def next_due(self) -> float:
        """Return when the first held row, session or request is due."""
        times = (self._one(f"SELECT min(due) FROM {each}") for each in _WITH_DUE_TIMES)
        return min((each for each in times if each is not None), default=math.inf)

    def dequeue(self, queued: QueuedRequest, successors: Sequence[Request] = ()) -> None:
        """Take a request out, and put any others in its place."""
        self._db.executemany(
            """INSERT INTO outbox (lane, packed_at, has_text, path, records, body)
                SELECT lane, packed_at, has_text, ?, ?, ? FROM outbox WHERE id = ?""",
            ((*each, queued.id) for each in successors),
        )
        self._db.execute("DELETE FROM outbox WHERE id = ?", (queued.id,))

    def count_failure(self, queued: QueuedRequest, due: float) -> None:
        self._db.execute("UPDATE outbox SET failures = failures + 1, due = ? WHERE id = ?", (due, queued.id))

    def discard(self, packed_before: float = 0, with_text: bool = False) -> int:
        """Return how many records the discarded requests held."""
        which = "FROM outbox WHERE packed_at < ? OR (? AND has_text)"
        records: int = self._one(f"SELECT total(records) {which}", packed_before, with_text)
        self._db.execute(f"DELETE {which}", (packed_before, with_text))
        return int(records)

    def waiting(self) -> Waiting:
        with self.lock, explained(self._db):
            count = self._one(
                """SELECT (SELECT total(records) FROM outbox) + (SELECT total(remaining) FROM backlog)
                    + (SELECT count(*) FROM held)"""
            )
            since = self._one("SELECT min(packed_at) FROM outbox WHERE lane != ? AND NOT due", HISTORY)
            return Waiting(int(count), since, dict(self._db.execute("SELECT feed, number FROM cursors")))
