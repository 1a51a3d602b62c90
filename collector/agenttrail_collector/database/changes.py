"""The store's feed of changes: wake its followers after a write, and tell them which rows that write changed.

A follower is woken, reads what changed after its cursor, and waits again. A write in this process wakes it at once.
Writes by other processes are found by one thread that polls, and only for as long as there are followers.
"""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from agenttrail_collector.database.connections import connect

QUIET_S = 5  # With no write for this long, a follower looks all the same, for what time alone has changed.
_GAP_S = 0.5
_LONGEST_GAP_S = 1
_FOLLOWER_SHARE = 0.01  # Of one core.
_POLL_S = 0.8  # Seldom, so that an idle collector is quiet. A follower that a person is watching asks for less.

# A row of these that is new or changed has a higher cursor than all before it: its number, or a session's revision.
Table = Literal["events", "lines", "frames", "bookmarks", "sessions"]


def latest_cursor(db: sqlite3.Connection, table: str) -> int:
    """Return the cursor after which nothing has changed in this view of the store."""
    select = "SELECT revision FROM store" if table == "sessions" else f"SELECT coalesce(max(number), 0) FROM {table}"
    cursor: int = db.execute(select).fetchone()[0]
    return cursor


def changed_after(table: str, cursor: int, through: int | None = None) -> str:
    """Return the SQL condition for the rows that were stored or changed after a cursor, perhaps up to another."""
    column = f"{table}.{'revision' if table == 'sessions' else 'number'}"
    return f"{column} > {cursor:d}" + ("" if through is None else f" AND {column} <= {through:d}")


class _Follower(NamedTuple):
    wake: Callable[[], None]
    poll_s: float  # How soon it has to learn of another process's write.


class _Poller:
    """A thread that reports each commit that has not been noted yet. It also reports once at its start."""

    def __init__(self, path: Path, interval_s: float, report: Callable[[], None]) -> None:
        self.interval_s, self._stop, self._lock = interval_s, threading.Event(), threading.Lock()
        self._db: sqlite3.Connection | None = None
        self._version: object = None
        self._thread = threading.Thread(target=self._run, args=[path, report], name="store poller", daemon=True)
        self._thread.start()

    def note_commits(self) -> bool:
        """Return whether there has been a commit since the last call. The caller then has to wake the followers."""
        with self._lock, suppress(sqlite3.Error):  # The followers meet the same fault, and report it.
            if self._db and (version := self._db.execute("PRAGMA data_version").fetchall()) != self._version:
                self._version = version
                return True
        return False

    def _run(self, path: Path, report: Callable[[], None]) -> None:
        while not self._stop.is_set():
            with suppress(sqlite3.Error):
                self._db = self._db or connect(path)
            if self.note_commits():
                report()
            self._stop.wait(self.interval_s)

    def close(self) -> None:
        """Wait for its connection to close, because the last one to close tidies up the store's files."""
        self._stop.set()
        self._thread.join()
        with self._lock:
            if self._db:
                self._db.close()
            self._db = None


class ChangeFeed:
    """A follower clears its event before it reads the store, and so misses no write. It may be woken for nothing."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._followers: tuple[_Follower, ...] = ()  # It is replaced whole, so `publish` needs no lock.
        self._poller: _Poller | None = None

    def publish(self) -> None:
        """Wake every follower. Call it after a commit."""
        if poller := self._poller:
            poller.note_commits()  # Or it would report this one again.
        for follower in self._followers:
            follower.wake()

    @contextmanager
    def _following(self, follower: _Follower) -> Iterator[None]:
        try:
            with self._lock:
                self._followers += (follower,)
                self._adjust_poller()
            yield
        finally:
            with self._lock:
                self._followers = tuple(each for each in self._followers if each is not follower)
                self._adjust_poller()

    def _adjust_poller(self) -> None:
        """Poll as often as the most eager follower asks for, and not at all without one."""
        interval_s = min((each.poll_s for each in self._followers), default=None)
        if self._poller and self._poller.interval_s != interval_s:
            self._poller.close()
            self._poller = None
        if interval_s and not self._poller:
            self._poller = _Poller(self._path, interval_s, self.publish)

    @contextmanager
    def waking_task(self, changed: asyncio.Event, poll_s: float) -> Iterator[None]:
        """Set an event of the running loop after each write."""
        loop = asyncio.get_running_loop()

        def wake() -> None:
            if not changed.is_set():  # Waking the loop is a system call, which a burst of writes need make only once.
                with suppress(RuntimeError):  # The loop has just closed.
                    loop.call_soon_threadsafe(changed.set)

        with self._following(_Follower(wake, poll_s)):
            yield

    @contextmanager
    def waking_thread(
        self, changed: threading.Event, stop: threading.Event, poll_s: float | None = None
    ) -> Iterator[None]:
        """Set an event after each write, and once `stop` is set."""

        def pass_on_the_stop() -> None:  # A thread can wait for only one event, so another waits for this one.
            stop.wait()
            changed.set()

        threading.Thread(target=pass_on_the_stop, daemon=True).start()
        with self._following(_Follower(changed.set, poll_s or _POLL_S)):
            yield

    def follow(
        self,
        stop: threading.Event,
        is_unfinished: Callable[[], object] = lambda: False,
        *,
        gap_s: float | None = None,
        quiet_s: float | None = None,
        poll_s: float | None = None,
    ) -> Iterator[None]:
        """Yield whenever a thread should read the store, until `stop` is set.

        That is at once, after each write, after `quiet_s` without one, and again and again while the thread says that
        it `is_unfinished`. Two turns are at least `gap_s` apart, so that writes gather, and further if they
        take much CPU time.
        """
        changed, gap_s = threading.Event(), _GAP_S if gap_s is None else gap_s
        with self.waking_thread(changed, stop, poll_s):
            while not stop.is_set():
                cpu_before = time.thread_time()
                yield
                affordable_s = min(_LONGEST_GAP_S, (time.thread_time() - cpu_before) / _FOLLOWER_SHARE)
                if not stop.wait(max(gap_s, affordable_s)) and not is_unfinished():
                    changed.wait((quiet_s or QUIET_S) - gap_s)
                changed.clear()
