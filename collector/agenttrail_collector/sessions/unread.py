"""The table `inbox`: whether a person has seen how a session's last turn ended, and the end of its last reply.

Unlike a state, this depends on when the events arrived, because history is never unread. `store/turn_ends.py` and
`store/marking.py` write it.
"""

import json
import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from agenttrail_collector.sessions.state import Phase, State

NEWS_FOR_S = 5 * 60  # What is older when it arrives is history.
REDATED_S = 2  # Two routes may date one thing this far apart.
DISMISSIBLE: tuple[State, ...] = ("failed", "lost")
UNREAD_SESSIONS = "SELECT session FROM inbox WHERE unread"
_BETWEEN_TURNS: tuple[State, ...] = ("idle", "ended", "failed")


class Entry(NamedTuple):
    """A row of the table. A session that has none has these defaults."""

    watched_at: float | None = None
    ended_at: float | None = None
    turn_s: float | None = None
    unread: bool = False
    dismissed_at: float | None = None
    reply_number: int | None = None
    reply: str | None = None

    def turn_ended_at(self, phase: Phase) -> float | None:
        """In a log that marks no turn ends, any reply may be the last, and only the state says that one was."""
        return self.ended_at if phase.state in _BETWEEN_TURNS else None

    def is_dismissed(self, phase: Phase) -> bool:
        is_same = self.dismissed_at is not None and phase.since <= self.dismissed_at + REDATED_S
        return is_same and phase.state in DISMISSIBLE


_COLUMNS = ", ".join(Entry._fields)


def entries(db: sqlite3.Connection, numbers: Iterable[int]) -> dict[int, Entry]:
    select = f"SELECT session, {_COLUMNS} FROM inbox WHERE session IN (SELECT value FROM json_each(?))"
    return {number: Entry(*values) for number, *values in db.execute(select, [json.dumps([*numbers])])}


def entry_of(db: sqlite3.Connection, number: int) -> Entry | None:
    row = db.execute(f"SELECT {_COLUMNS} FROM inbox WHERE session = ?", [number]).fetchone()
    return Entry(*row) if row else None


def save(db: sqlite3.Connection, number: int, entry: Entry) -> None:
    db.execute(f"REPLACE INTO inbox (session, {_COLUMNS}) VALUES (?{', ?' * len(entry)})", (number, *entry))
