"""Write one notice each time that a session comes to need a person, or ends a long turn.

Notices are in the store, so a restart repeats none.
"""

import sqlite3
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from agenttrail.errors import Unavailable
from agenttrail_collector.alerts.attention import FINISHED, LINGERS_S, SETTLES_S, News, news, notice_of, slack_s
from agenttrail_collector.queries.sessions import viewing
from agenttrail_collector.sessions.unread import NEWS_FOR_S
from agenttrail_collector.store.writer import Store

_TURN_S = "SELECT turn_s FROM inbox WHERE session = (SELECT number FROM sessions WHERE key = ?)"


class _Sighting(NamedTuple):
    at: float
    since: float  # What the change was dated to then.


class Notifier:
    """Each notice is left for each of `targets` to deliver. With no `long_turn_s`, no turn's end gives one."""

    def __init__(self, store: Store, targets: Sequence[str] = (), long_turn_s: float | None = None) -> None:
        self._store, self._targets, self._long_turn_s = store, targets, long_turn_s
        self._unsettled: dict[tuple[str, str], _Sighting] = {}  # The first of each, by family and subject.
        with store.writing() as db:
            db.execute("UPDATE store SET noticing_from = coalesce(noticing_from, ?)", (store.clock(),))
            (self._history_until,) = db.execute("SELECT noticing_from FROM store").fetchone()

    def _is_due(self, db: sqlite3.Connection, each: News, now: float) -> bool:
        if each.notice or each.since < max(self._history_until, now - NEWS_FOR_S):
            return False
        if each.about != FINISHED:
            return True
        return (
            self._long_turn_s is not None and db.execute(_TURN_S, [each.row["key"]]).fetchone()[0] > self._long_turn_s
        )

    def _first_sighting(self, change: tuple[str, str], each: News, now: float) -> _Sighting:
        """A later change of the same kind has to settle in its turn."""
        first = self._unsettled.get(change)
        return first if first and each.since <= first.since + slack_s(each.about) else _Sighting(now, each.since)

    def poll(self) -> None:
        now = self._store.clock()
        with viewing(self._store.readers, now) as queries:
            due = {
                (each.row["root_key"], each.about): each
                for each in news(queries, now)
                if self._is_due(queries.db, each, now)
            }
        self._unsettled = {change: self._first_sighting(change, each, now) for change, each in due.items()}
        if settled := [each for change, each in due.items() if now >= self._unsettled[change].at + SETTLES_S]:
            with self._store.writing() as db:
                self._write(db, settled, now)

    def _write(self, db: sqlite3.Connection, settled: Sequence[News], now: float) -> None:
        db.execute("UPDATE store SET revision = revision + 1")
        db.execute("DELETE FROM notices WHERE since < ?", (now - 2 * LINGERS_S,))
        for about, since, row, _ in settled:
            if not notice_of(db, about, since, row):  # Another collector may be running on this store.
                values = about, since, row["root_key"], row["recording_id"]
                number = db.execute("INSERT INTO notices VALUES (NULL, ?, ?, ?, ?)", values).lastrowid
                db.executemany("INSERT INTO undelivered VALUES (?, ?)", ((name, number) for name in self._targets))
            # Time alone may have changed its state, and pages fetch only the rows that were written.
            db.execute("UPDATE sessions SET revision = (SELECT revision FROM store) WHERE key = ?", (row["key"],))

    def run(self, stop: threading.Event) -> None:
        for _ in self._store.changes.follow(stop, lambda: self._unsettled):
            with suppress(Unavailable):  # Ingest reports a store that is out of order.
                self.poll()
