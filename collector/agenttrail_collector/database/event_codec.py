"""Events to rows of the `events` table, and back."""

import sqlite3
import threading
from collections.abc import Sequence
from typing import Any

import msgspec
import zstandard

from agenttrail.events import Session, TimelineEvent, Tokens
from agenttrail.times import microseconds

# In the order of `pack` and `unpack`.
NAMES = """id ts kind status route seq tool duration_s turn_id call_id model cost_usd tokens data detail body fact
    edition""".split()  # noqa: SIM905
COLUMNS = ", ".join(f"events.{name}" for name in NAMES)
_INSERT = f"INSERT INTO events VALUES (?, ?, ?, ?{', ?' * len(NAMES)})"
_WORTH_COMPRESSING = 300  # Characters.
_decode_data = msgspec.json.Decoder(dict[str, object]).decode


class _Codecs(threading.local):
    """zstandard's objects are not safe to share between threads."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codecs = _Codecs()


def pack_body(body: str | None) -> str | bytes | None:
    return _codecs.compress(body.encode()) if body and len(body) > _WORTH_COMPRESSING else body


def unpack_body(stored: str | bytes | None) -> str | None:
    try:
        return _codecs.decompress(stored).decode() if isinstance(stored, bytes) else stored
    except (zstandard.ZstdError, UnicodeDecodeError) as error:
        raise sqlite3.DatabaseError("a stored text cannot be decompressed") from error


def pack(event: TimelineEvent) -> tuple[Any, ...]:
    return (
        event.id,
        microseconds(event.ts),
        event.kind,
        event.status,
        event.route,
        event.seq,
        event.tool,
        event.duration_s,
        event.turn_id,
        event.call_id,
        event.model,
        event.cost_usd,
        " ".join(map(str, event.tokens)) if event.tokens else None,
        msgspec.json.encode(event.data).decode() if event.data else None,
        event.detail,
        pack_body(event.body),
        event.fact,
        event.edition,
    )


def insert(db: sqlite3.Connection, rows: Sequence[Sequence[Any]]) -> None:
    """Store rows: each a number, session, first id and price, and then a packed event."""
    db.executemany(_INSERT, rows)


def unpack(session: Session, row: Sequence[Any]) -> TimelineEvent:
    id_, ts_us, kind, status, route, seq, tool, duration_s, turn, call, model, cost, tokens, data, detail = row[:-3]
    event = TimelineEvent(session, id_, ts_us / 1_000_000, kind, status, route, seq, tool, duration_s, detail)
    event.turn_id, event.call_id, event.model, event.cost_usd = turn, call, model, cost
    body, event.fact, event.edition = row[-3:]
    if body is not None:
        event.body = unpack_body(body)
    if tokens:
        event.tokens = Tokens(*map(int, tokens.split()))
    if data:
        event.data = _decode_data(data)
    return event
