"""Connections that read the store, and cannot write to it."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

_MOST_SPARE = 8


class _Reader(sqlite3.Connection):
    def __init__(self, path: Path) -> None:
        address = f"{path.absolute().as_uri()}?mode=rw"
        super().__init__(address, uri=True, isolation_level=None, timeout=10, check_same_thread=False)
        self._cursors: WeakSet[sqlite3.Cursor] = WeakSet()
        self.execute("PRAGMA query_only = ON")

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        self._cursors.add(cursor := super().execute(sql, parameters))
        return cursor

    def rollback(self) -> None:
        """Also close the queries that were not read to their end, which would keep the connection on the old view."""
        for cursor in list(self._cursors):
            cursor.close()
        super().rollback()


def connect(path: Path) -> sqlite3.Connection:
    return _Reader(path)


class Readers:
    """Keeps connections between views, since opening one costs more than most queries do."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        self._spare: list[sqlite3.Connection] = []
        self._most_spare = _MOST_SPARE  # None are kept once it is closed.

    @contextmanager
    def view(self) -> Iterator[sqlite3.Connection]:
        """Lend a connection that sees the store as of its first query."""
        with self._lock:
            spare = self._spare.pop() if self._spare else None
        with ExitStack() as unless_kept:
            unless_kept.callback((db := spare or connect(self.path)).close)
            db.execute("BEGIN")
            yield db
            db.set_progress_handler(None, 0)
            db.rollback()
            with self._lock:
                if len(self._spare) < self._most_spare:
                    self._spare.append(db)
                    unless_kept.pop_all()

    def close(self) -> None:
        with self._lock:
            spare, self._spare, self._most_spare = self._spare, [], 0
        for db in spare:
            db.close()
