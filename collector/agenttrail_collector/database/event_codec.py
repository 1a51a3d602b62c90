"""Events to rows of the `events` table and texts in blocks, and back."""

import json
import math
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from agenttrail.events import Session, TimelineEvent, Tokens
from agenttrail.times import microseconds
from agenttrail_collector.database.matching import searchable
from agenttrail_collector.database.text_blocks import EVENT_BLOCKS, Texts

# In the order of `pack_fields` and `unpack_fields`.
FIELDS = "id ts kind status route seq tool duration_s call_id model cost_usd tokens data fact edition".split()  # noqa: SIM905
TURN_ID = "(SELECT turns.id FROM turns WHERE turns.number = events.turn)"
COLUMNS = ", ".join([*(f"events.{name}" for name in (*FIELDS, "session", "number", "detail_length")), TURN_ID])
_INSERT = f"""INSERT INTO events (number, session, first_id, price, turn, detail_length, {", ".join(FIELDS)})
    VALUES (?, ?, ?, ?, ?, ?{", ?" * len(FIELDS)})"""
_NULL = math.nan  # SQLite stores this as NULL, and Python binds it several times as quickly as None.
_decode_data = msgspec.json.Decoder(dict[str, object]).decode


class NewRow(NamedTuple):
    number: int
    event: TimelineEvent
    price: int | None
    first_id: str | None


def has_text(event: TimelineEvent) -> bool:
    return bool(event.detail or event.body or event.tool)


def pack_fields(event: TimelineEvent) -> tuple[Any, ...]:
    """Return all but the event's turn, detail and body."""
    return (
        event.id,
        microseconds(event.ts),
        event.kind,
        event.status,
        event.route,
        event.seq,
        event.tool or _NULL,
        _NULL if event.duration_s is None else event.duration_s,
        event.call_id or _NULL,
        event.model or _NULL,
        _NULL if event.cost_usd is None else event.cost_usd,
        " ".join(map(str, event.tokens)) if event.tokens else _NULL,
        msgspec.json.encode(event.data).decode() if event.data else _NULL,
        _NULL if event.fact is None else event.fact,
        _NULL if event.edition is None else event.edition,
    )


def unpack_fields(session: Session, row: Sequence[Any]) -> TimelineEvent:
    id_, ts_us, kind, status, route, seq, tool, duration_s, call, model, cost, tokens, data, fact, edition = row
    event = TimelineEvent(session, id_, ts_us / 1_000_000, kind, status, route, seq, tool, duration_s)
    event.call_id, event.model, event.cost_usd, event.fact, event.edition = call, model, cost, fact, edition
    if tokens:
        event.tokens = Tokens(*map(int, tokens.split()))
    if data:
        event.data = _decode_data(data)
    return event


def without_text(session: Session, row: Sequence[Any]) -> TimelineEvent:
    """Unpack a row of `COLUMNS` without reading its block. The event has no detail and no body."""
    event = unpack_fields(session, row[: len(FIELDS)])
    event.turn_id = row[-1]
    return event


class EventCodec:
    """Reads and writes events within one transaction or view. Keep it for many rows, since they share blocks."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self.texts = db, Texts(db, EVENT_BLOCKS)

    def unpack(self, session: Session, row: Sequence[Any]) -> TimelineEvent:
        """Unpack a row of `COLUMNS`."""
        event = without_text(session, row)
        session_number, number, detail_length, _ = row[len(FIELDS) :]
        if detail_length is not None:
            text = self.texts.get(session_number, number)
            detail_end = len(text) - len(event.tool or "") - 1
            detail_start = detail_end - detail_length
            event.body, event.detail = text[: detail_start - 1] or None, text[detail_start:detail_end]
        return event

    def insert(self, session_number: int, rows: Sequence[NewRow]) -> None:
        """Store events of one session, whose numbers rise and are above all others."""
        turns = turn_numbers(self._db, session_number, (row.event.turn_id for row in rows))
        packed, numbers, times_us, texts = [], [], [], []
        for number, event, price, first_id in rows:
            detail_length = _NULL
            if has_text(event):
                detail_length = len(event.detail)
                numbers.append(number)
                times_us.append(microseconds(event.ts))
                texts.append(searchable(event.tool, event.detail, event.body).encode())
            known = first_id or _NULL, _NULL if price is None else price, turns.get(event.turn_id, _NULL)
            packed.append((number, session_number, *known, detail_length, *pack_fields(event)))
        self._db.executemany(_INSERT, packed)
        self.texts.append(session_number, numbers, times_us, texts)
        self.texts.remember(numbers, texts)


def turn_numbers(db: sqlite3.Connection, session_number: int, ids: Iterable[str | None]) -> dict[str | None, int]:
    """Return the numbers that stand for these turns' ids in rows, and give one to each that has none."""
    if not (wanted := [each for each in dict.fromkeys(ids) if each is not None]):
        return {}
    db.executemany("INSERT OR IGNORE INTO turns VALUES (NULL, ?, ?)", ((session_number, each) for each in wanted))
    select = "SELECT id, number FROM turns WHERE session = ? AND id IN (SELECT value FROM json_each(?))"
    return dict(db.execute(select, (session_number, json.dumps(wanted))))
