"""Which sessions need a person, and one notice each time that a session comes to need one.

The wall, the browser's notifications and the webhook all start from here.
"""

import sqlite3
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from agenttrail.errors import Unavailable
from agenttrail.times import iso
from agenttrail_collector.queries.sessions import Queries, viewing
from agenttrail_collector.sessions.rows import SessionRow
from agenttrail_collector.sessions.state import NEEDS_A_PERSON, SILENCE_ENDS_S
from agenttrail_collector.store.writer import Store

NEWS_FOR_S = 5 * 60  # An older change is history.
SETTLES_S = 1  # Routes arrive a moment apart, and the first can give a state that the next corrects.
_LINGERS_S = 30 * 60  # How long a failed or lost session goes on needing a person.
_SAME_CHANGE = "state = ? AND since >= ? AND (family = ? OR recording = ?)"


class Need(SessionRow):
    notice: int | None  # Rises with each change that the person should be told of.


class _StateChange(NamedTuple):
    """The parameters of `_SAME_CHANGE`."""

    state: str
    earliest: float
    family: str
    recording: str | None


def _since(row: SessionRow) -> float:
    return datetime.fromisoformat(row["state_since"]).timestamp()


def _change(row: SessionRow) -> _StateChange:
    """Another route may date the same change a little differently, or first give it to the terminal's stand-in."""
    return _StateChange(row["state"], _since(row) - SETTLES_S, row["root_key"], row["recording_id"])


def _needs_a_person(row: SessionRow, now: float) -> bool:
    if row["helper"]:
        return False
    if row["relation"] == "subagent":  # Its parent deals with its failure, and stalls with it.
        return row["state"] in ("waiting", "looping")
    if row["state"] in ("failed", "lost"):
        return row["terminal_live"] or row["state_since"] >= iso(now - _LINGERS_S)
    return row["state"] in NEEDS_A_PERSON


def needs(queries: Queries, now: float) -> list[Need]:
    """Return one session of each family that needs a person, the longest wait first."""
    recent = queries.sessions(seen_since=queries.sleeps.before(now, SILENCE_ENDS_S))
    rows = [row for row in recent if _needs_a_person(row, now)]
    # The last row of a family is the one chosen: its root before a subagent, and then the longest wait.
    rows.sort(key=lambda row: (row["relation"] != "subagent", -_since(row)))
    chosen = sorted({row["root_key"]: row for row in rows}.values(), key=lambda row: (row["state_since"], row["key"]))
    # A subagent's hook and its parent's screen see one prompt, and the first to do so gives the notice.
    first = {(row["root_key"], row["state"]): row for row in sorted(rows, key=_since, reverse=True)}
    select = f"SELECT max(number) FROM notices WHERE {_SAME_CHANGE}"
    return [
        {**row, "notice": queries.db.execute(select, _change(first[row["root_key"], row["state"]])).fetchone()[0]}
        for row in chosen
    ]


class Notifier:
    """Writes the notices. They are in the store, so a restart repeats none. `posting` says if there is a webhook."""

    def __init__(self, store: Store, posting: bool) -> None:
        self._store, self._posting = store, posting
        self._unsettled: dict[tuple[str, str], float] = {}  # When each was first seen, by family and state.
        with store.writing() as db:
            db.execute("UPDATE store SET noticing_from = coalesce(noticing_from, ?)", (store.clock(),))
            (self._history_until,) = db.execute("SELECT noticing_from FROM store").fetchone()

    def poll(self) -> None:
        now = self._store.clock()
        with viewing(self._store.readers, now) as queries:
            news_from = max(self._history_until, now - NEWS_FOR_S)
            news = [need for need in needs(queries, now) if not need["notice"] and _since(need) >= news_from]
        changes = [(need["root_key"], need["state"]) for need in news]
        self._unsettled = {change: self._unsettled.get(change, now) for change in changes}
        settled = [need for need, each in zip(news, changes, strict=True) if now >= self._unsettled[each] + SETTLES_S]
        if settled:
            with self._store.writing() as db:
                self._write(db, settled, now)

    def _write(self, db: sqlite3.Connection, settled: Sequence[Need], now: float) -> None:
        db.execute("UPDATE store SET revision = revision + 1")
        db.execute("DELETE FROM notices WHERE since < ?", (now - 2 * _LINGERS_S,))
        for need in settled:
            # Another collector may be running on this store.
            if not db.execute(f"SELECT 1 FROM notices WHERE {_SAME_CHANGE}", _change(need)).fetchone():
                row = (need["state"], _since(need), need["root_key"], need["recording_id"], self._posting)
                db.execute("INSERT INTO notices VALUES (NULL, ?, ?, ?, ?, ?)", row)
            # Time alone may have changed its state, and pages fetch only the rows that were written.
            db.execute("UPDATE sessions SET revision = (SELECT revision FROM store) WHERE key = ?", (need["key"],))

    def run(self, stop: threading.Event) -> None:
        for _ in self._store.changes.follow(stop, lambda: self._unsettled):
            with suppress(Unavailable):  # Ingest reports a store that is out of order.
                self.poll()
