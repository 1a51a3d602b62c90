"""Add and remove a recording's lines: each a row and a text in a block, which count towards the recording's size."""

import json
import sqlite3
from collections.abc import Mapping, Sequence

import msgspec

from agenttrail.terminal import TerminalRecord, runs
from agenttrail.times import microseconds
from agenttrail_collector.database.text_blocks import LINE_BLOCKS, Texts

ROW_BYTES = 56  # What a line takes on disk besides its text, with its indexes. It is part of the store's format.
_INSERT = "INSERT INTO lines VALUES (?, ?, ?, ?, ?)"
# SQLite counts through a run three times as fast as it is handed rows, and Python's other threads go on meanwhile.
_INSERT_RUN = "INSERT INTO lines SELECT ? + key, ?, ? + key, ?, value FROM json_each(?)"
_RESIZE = "UPDATE recordings SET size = size + ? WHERE number = ?"


def _size(lengths: Sequence[int]) -> int:
    return sum(lengths) + ROW_BYTES * len(lengths)


def append(db: sqlite3.Connection, by_recording: Mapping[int, Sequence[TerminalRecord]]) -> None:
    if not by_recording:
        return
    (first,) = db.execute("SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence WHERE name = 'lines'").fetchone()
    texts, rows, growth = Texts(db, LINE_BLOCKS), [], []
    for recording, lines in by_recording.items():
        encoded = [line.text.encode() for line in lines]
        lengths = list(map(len, encoded))
        times_us: list[int] = []
        for run in runs(lines):
            start, ts_us = len(times_us), microseconds(run[0].ts)
            its_lengths = msgspec.json.encode(lengths[start : start + len(run)]).decode()
            rows.append((first + start, recording, run[0].seq, ts_us, its_lengths))
            times_us += [ts_us] * len(run)
        texts.append(recording, range(first, first + len(lines)), times_us, encoded)
        growth.append((_size(lengths), recording))
        first += len(lines)
    db.executemany(_INSERT_RUN, rows)
    db.executemany(_RESIZE, growth)


def insert(db: sqlite3.Connection, recording: int, number: int | None, seq: int, ts_us: int, text: str) -> None:
    """Store one line under the number of one that was removed, or else under a new one."""
    encoded = text.encode()
    number = db.execute(_INSERT, (number, recording, seq, ts_us, len(encoded))).lastrowid
    assert number is not None
    Texts(db, LINE_BLOCKS).insert(recording, number, ts_us, encoded)
    db.execute(_RESIZE, (_size([len(encoded)]), recording))


def remove(db: sqlite3.Connection, recording: int, numbers: Sequence[int]) -> None:
    these, parameters = "FROM lines WHERE number IN (SELECT value FROM json_each(?))", [json.dumps(numbers)]
    lengths = [length for (length,) in db.execute(f"SELECT length {these}", parameters)]
    db.execute(_RESIZE, (-_size(lengths), recording))
    db.execute(f"DELETE {these}", parameters)
    Texts(db, LINE_BLOCKS).remove(recording, numbers)
