"""The table `withdrawn`: events that were stored and have been taken out, without their bodies.

One with a fact repeats another session's event, and may come back. One without was an earlier parser's mistake.
Exporters read the table to take back the spending that they have sent.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from agenttrail.events import Session, TimelineEvent
from agenttrail_collector.database.event_codec import FIELDS, pack_fields, unpack_fields

_COLUMNS = ", ".join(["turn_id", "detail", *FIELDS])
_AMONG = "session = ? AND id IN (SELECT value FROM json_each(?))"


class Withdrawn(NamedTuple):
    number: int  # It rises with each withdrawal.
    event: TimelineEvent
    price: int | None
    first_id: str


def add(db: sqlite3.Connection, session_number: int, event: TimelineEvent, price: int | None, first_id: str) -> None:
    insert = f"INSERT INTO withdrawn (session, price, first_id, {_COLUMNS}) VALUES (?, ?, ?, ?, ?{', ?' * len(FIELDS)})"
    db.execute(insert, (session_number, price, first_id, event.turn_id, event.detail, *pack_fields(event)))


def _select(db: sqlite3.Connection, session: Session, condition: str, *values: object) -> Iterator[Withdrawn]:
    rows = db.execute(f"SELECT number, price, first_id, {_COLUMNS} FROM withdrawn WHERE {condition}", values)
    for number, price, first_id, turn_id, detail, *row in rows:
        yield Withdrawn(number, replace(unpack_fields(session, row), turn_id=turn_id, detail=detail), price, first_id)


def with_ids(db: sqlite3.Connection, session_number: int, session: Session, ids: Iterable[str]) -> list[Withdrawn]:
    if not db.execute("SELECT 1 FROM withdrawn WHERE session = ?", (session_number,)).fetchone():
        return []
    return list(_select(db, session, _AMONG, session_number, json.dumps([*ids])))


def responses_after(db: sqlite3.Connection, session_number: int, session: Session, number: int) -> list[Withdrawn]:
    return list(_select(db, session, "session = ? AND number > ? AND kind = 'usage'", session_number, number))


def holders(db: sqlite3.Connection, fact: int) -> list[tuple[str, str]]:
    """Return the key of each session that has a withdrawn event with this fact, and that event's first id."""
    select = "SELECT key, first_id FROM withdrawn JOIN sessions ON sessions.number = session WHERE fact = ?"
    return db.execute(select, (fact,)).fetchall()


def remove(db: sqlite3.Connection, row: Withdrawn) -> None:
    db.execute("DELETE FROM withdrawn WHERE number = ?", (row.number,))
