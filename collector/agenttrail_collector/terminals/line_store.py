"""Add and remove a recording's lines: each a row and a text in a block, which count towards the recording's size."""

import json
import sqlite3
from collections.abc import Sequence

import msgspec

from agenttrail.terminal import TerminalRecord, runs
from agenttrail.times import microseconds
from agenttrail_collector.database.text_blocks import LINE_BLOCKS, Texts

ROW_BYTES = 56  # What a line takes on disk besides its text, with its indexes. It is part of the store's format.
_INSERT = "INSERT INTO lines VALUES (?, ?, ?, ?, ?)"
# SQLite counts through a run three times as fast as it is handed rows, and Python's other threads go on meanwhile.
_INSERT_RUN = "INSERT INTO lines SELECT ? + key, ?, ? + key, ?, value FROM json_each(?)"


def _resize(db: sqlite3.Connection, recording: int, lengths: Sequence[int], sign: int) -> None:
    change = sign * (sum(lengths) + ROW_BYTES * len(lengths))
    db.execute("UPDATE recordings SET size = size + ? WHERE number = ?", (change, recording))


def append(db: sqlite3.Connection, recording: int, lines: Sequence[TerminalRecord]) -> None:
    (last,) = db.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'lines'").fetchone()
    encoded = [line.text.encode() for line in lines]
    lengths, rows = list(map(len, encoded)), []
    times_us: list[int] = []
    for run in runs(lines):
        start, ts_us = len(times_us), microseconds(run[0].ts)
        its_lengths = msgspec.json.encode(lengths[start : start + len(run)]).decode()
        rows.append((last + 1 + start, recording, run[0].seq, ts_us, its_lengths))
        times_us += [ts_us] * len(run)
    db.executemany(_INSERT_RUN, rows)
    Texts(db, LINE_BLOCKS).append(recording, range(last + 1, last + 1 + len(lines)), times_us, encoded)
    _resize(db, recording, lengths, 1)


def insert(db: sqlite3.Connection, recording: int, number: int | None, seq: int, ts_us: int, text: str) -> None:
    """Store one line under the number of one that was removed, or else under a new one."""
    encoded = text.encode()
    number = db.execute(_INSERT, (number, recording, seq, ts_us, len(encoded))).lastrowid
    assert number is not None
    Texts(db, LINE_BLOCKS).insert(recording, number, ts_us, encoded)
    _resize(db, recording, [len(encoded)], 1)


def remove(db: sqlite3.Connection, recording: int, numbers: Sequence[int]) -> None:
    these, parameters = "FROM lines WHERE number IN (SELECT value FROM json_each(?))", [json.dumps(numbers)]
    _resize(db, recording, [length for (length,) in db.execute(f"SELECT length {these}", parameters)], -1)
    db.execute(f"DELETE {these}", parameters)
    Texts(db, LINE_BLOCKS).remove(recording, numbers)
