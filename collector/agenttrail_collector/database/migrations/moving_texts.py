"""The migration that moves the texts of events and lines out of their rows and into blocks.

Each step moves the first rows that are left, and deletes them, so the file hardly grows and any step can be the last
before a crash.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import Any

from agenttrail_collector.database.compression import unpack_body
from agenttrail_collector.database.event_codec import turn_numbers
from agenttrail_collector.database.matching import searchable
from agenttrail_collector.database.text_blocks import EVENT_BLOCKS, LINE_BLOCKS, Texts

_ROWS_A_STEP = 20_000
_BYTES_A_STEP = 2**23
_KEPT_COLUMNS = """number, session, first_id, price, id, ts, kind, status, route, seq, tool, duration_s, call_id, model,
    cost_usd, tokens, data, fact, edition"""
_COPY_EVENT = f"""INSERT INTO events ({_KEPT_COLUMNS}, turn, detail_length)
    SELECT {_KEPT_COLUMNS}, ?, ? FROM old_events WHERE number = ?"""
_COPY_LINES = """INSERT INTO lines SELECT number, recording, seq, ts, length(CAST(text AS BLOB)), 1 FROM old_lines
    WHERE number <= ?"""


def _first_rows(db: sqlite3.Connection, table: str, columns: str) -> Iterator[Any]:
    """Yield a step's worth of rows. Their last column is the text."""
    size = 0
    with closing(db.execute(f"SELECT {columns} FROM {table} ORDER BY number LIMIT {_ROWS_A_STEP}")) as rows:
        for *row, stored in rows:
            yield *row, (text := unpack_body(stored) or "")
            if (size := size + len(text)) >= _BYTES_A_STEP:
                return


def _move_events(db: sqlite3.Connection) -> bool:
    if not (rows := sorted(_first_rows(db, "old_events", "session, number, ts, turn_id, tool, detail, body"))):
        return False
    for session, group in groupby(rows, itemgetter(0)):
        members = list(group)
        turns, copies, entries = turn_numbers(db, session, (row[3] for row in members)), [], []
        for _, number, ts_us, turn_id, tool, detail, body in members:
            has_text = bool(detail or body or tool)
            copies.append((turns.get(turn_id), len(detail) if has_text else None, number))
            if has_text:
                entries.append((number, ts_us, searchable(tool, detail, body).encode()))
        db.executemany(_COPY_EVENT, copies)
        if entries:
            Texts(db, EVENT_BLOCKS).append(session, *zip(*entries, strict=True))
    db.execute("DELETE FROM old_events WHERE number <= ?", (max(row[1] for row in rows),))
    return True


def _move_lines(db: sqlite3.Connection) -> bool:
    if not (rows := sorted(_first_rows(db, "old_lines", "recording, number, ts, text"))):
        return False
    for recording, group in groupby(rows, itemgetter(0)):
        _, numbers, times_us, texts = zip(*group, strict=True)
        Texts(db, LINE_BLOCKS).append(recording, numbers, times_us, [text.encode() for text in texts])
    last = max(row[1] for row in rows)
    db.execute(_COPY_LINES, (last,))
    db.execute("DELETE FROM old_lines WHERE number <= ?", (last,))
    return True


def move_some(db: sqlite3.Connection) -> int:
    """Take a step, and return about how many rows are left."""
    _move_events(db) or _move_lines(db)
    left = "SELECT coalesce((SELECT max(number) FROM {0}) - (SELECT min(number) FROM {0}) + 1, 0)"
    return sum(db.execute(left.format(table)).fetchone()[0] for table in ("old_events", "old_lines"))
