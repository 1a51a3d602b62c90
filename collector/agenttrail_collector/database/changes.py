"""Wake the tasks that follow the store when it is written to, so that an idle collector seldom stirs."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

from agenttrail_collector.database.connections import connect

QUIET_S = 5  # A task then looks all the same, for what time alone has changed.
_GAP_S = 0.5
_POLL_S = 0.8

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


class Wakeups:
    def __init__(self) -> None:
        self._alarms: list[threading.Event] = []

    def alarm(self) -> threading.Event:
        """Return an event that each `ring` sets."""
        self._alarms.append(alarm := threading.Event())
        return alarm

    def ring(self) -> None:
        for alarm in self._alarms:
            alarm.set()

    def watch(self, store: Path, stop: threading.Event) -> None:
        """Ring for each write, so as to catch those of other processes, and once more at the end."""
        seen = None
        try:
            with closing(connect(store)) as db:
                while not stop.wait(_POLL_S):
                    with suppress(sqlite3.Error):  # Ingest reports a store that is out of order.
                        if (version := db.execute("PRAGMA data_version").fetchall()) != seen:
                            seen = version
                            self.ring()
        finally:
            self.ring()

    def looks(self, stop: threading.Event, is_unfinished: Callable[[], object]) -> Iterator[None]:
        """Yield each time that a task should look at the store, twice a second at most."""
        written = self.alarm()
        while not stop.is_set():
            yield
            if not stop.wait(_GAP_S) and not is_unfinished():
                written.wait(QUIET_S - _GAP_S)
            written.clear()
