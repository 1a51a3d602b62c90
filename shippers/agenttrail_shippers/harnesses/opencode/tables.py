"""OpenCode's `session`, `message` and `part` tables, whose rows change in place while a turn runs."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from agenttrail.ids import digest
from agenttrail_shippers.harnesses.opencode.messages import Messages
from agenttrail_shippers.source import Stamp
from agenttrail_shippers.tables import Cursor, Entry, Rows, SessionRow, Tables, named_rows
from agenttrail_shippers.values import Record, json_object, mapping, seconds, text

UNSETTLED = 8  # Only so many of the latest messages still change.
_SESSION = "SELECT id, directory, title, version, time_created FROM session WHERE id = ?"
_MESSAGES = """SELECT time_created, id, data FROM message WHERE session_id = ? AND (time_created, id) > (?, ?)
    ORDER BY time_created, id"""
_PARTS = "SELECT id, time_created, data FROM part WHERE message_id = ? ORDER BY id"
# A part's length tells apart two changes in one millisecond.
_LATEST = f"""SELECT latest.id, latest.time_updated, count(part.id), max(part.time_updated), total(length(part.data))
    FROM (
        SELECT id, time_updated FROM message WHERE session_id = ? ORDER BY time_created DESC, id DESC LIMIT {UNSETTLED}
    ) latest LEFT JOIN part ON message_id = latest.id GROUP BY 1 ORDER BY 1"""


class Message(NamedTuple):
    created_ms: int
    id: str
    data: Record


class Parts(NamedTuple):
    records: list[Record]
    size: int


def entries(messages: Sequence[Message], parts_of: Callable[[str], Parts]) -> Iterator[Entry]:
    """Join each message with its parts. It is over once it is complete, or a later response has begun."""
    last_reply = max((index for index, each in enumerate(messages) if each.data.get("role") == "assistant"), default=-1)
    settled = True
    for index, (created_ms, name, data) in enumerate(messages):
        parts, over = parts_of(name), index < last_reply or "completed" in mapping(data.get("time"))
        settled = settled and over and isinstance(created_ms, int) and isinstance(name, str)
        record = data | {"id": name, "parts": parts.records, "over": over}
        yield Entry(record, parts.size, Cursor(created_ms, name) if settled else None)


def _parts(db: sqlite3.Connection, message: str) -> Parts:
    rows = db.execute(_PARTS, (message,)).fetchall()
    records = [json_object(data) | {"id": part, "created": at} for part, at, data in rows]
    return Parts(records, sum(len(text(data)) for *_, data in rows))


class MessageTables(Tables):
    parser = Messages

    def __init__(self, harness: str) -> None:
        self._harness = harness

    def check(self, db: sqlite3.Connection) -> None:
        for query in (_SESSION, _MESSAGES, _PARTS, _LATEST):
            db.execute(query, [""] * query.count("?"))

    def sessions(self, db: sqlite3.Connection) -> Mapping[str, SessionRow]:
        rows = db.execute("SELECT id, parent_id, time_updated, title FROM session")
        return {name: SessionRow(text(parent), seconds(at) or 0, text(title)) for name, parent, at, title in rows}

    def latest(self, db: sqlite3.Connection, session: str) -> Stamp:
        latest = db.execute(_LATEST, (session,)).fetchall()
        times = (seconds(at) or 0 for _, message_at, _, part_at, _ in latest for at in (message_at, part_at))
        return Stamp(max(times, default=0), digest(latest))

    def rows(self, db: sqlite3.Connection, session: str, after: Cursor) -> Rows | None:
        if not (found := named_rows(db.execute(_SESSION, (session,)))):
            return None
        rows = db.execute(_MESSAGES, (session, after.order, after.id))
        messages = [Message(created, name, json_object(data)) for created, name, data in rows]
        return Rows(found[0] | {"harness": self._harness}, entries(messages, partial(_parts, db)))
