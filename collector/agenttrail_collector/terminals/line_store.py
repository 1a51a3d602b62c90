"""Add and remove a recording's lines, as rows and as texts in blocks, and count them towards its size."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from itertools import chain

from agenttrail.terminal import TerminalRecord, runs
from agenttrail.times import microseconds
from agenttrail_collector.database.text_blocks import LINE_BLOCKS, Texts
from agenttrail_collector.terminals.line_rows import LONGEST_RUN

ROW_BYTES = 56  # The most that a line takes on disk besides its text. It is part of the store's format.
_RUN_BYTES = 2**13  # About how much text a row may stand for, since a recording is trimmed by whole rows.
_INSERT = "INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?)"
_RESIZE = "UPDATE recordings SET size = size + ? WHERE number = ?"


def _size(length: int, count: int) -> int:
    return length + ROW_BYTES * count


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
            length = sum(lengths[start : start + len(run)])
            most = max(1, min(LONGEST_RUN, _RUN_BYTES * len(run) // (length + 1)))
            for at in range(0, len(run), most):
                end = min(at + most, len(run))
                length = sum(lengths[start + at : start + end])
                rows.append((first + start + end - 1, recording, run[end - 1].seq, ts_us, length, end - at))
            times_us += [ts_us] * len(run)
        texts.append(recording, range(first, first + len(lines)), times_us, encoded)
        growth.append((_size(sum(lengths), len(lines)), recording))
        first += len(lines)
    db.executemany(_INSERT, rows)
    db.executemany(_RESIZE, growth)


def insert(db: sqlite3.Connection, recording: int, number: int | None, seq: int, ts_us: int, text: str) -> None:
    """Store one line under the number of one that was removed, or else under a new one."""
    encoded = text.encode()
    number = db.execute(_INSERT, (number, recording, seq, ts_us, len(encoded), 1)).lastrowid
    assert number is not None
    Texts(db, LINE_BLOCKS).insert(recording, number, ts_us, encoded)
    db.execute(_RESIZE, (_size(len(encoded), 1), recording))


def remove(db: sqlite3.Connection, recording: int, rows: Sequence[int]) -> None:
    """Remove the runs that these rows stand for."""
    these, parameters = "FROM lines WHERE number IN (SELECT value FROM json_each(?))", [json.dumps(rows)]
    found = db.execute(f"SELECT number, length, count {these}", parameters).fetchall()
    db.execute(_RESIZE, (-sum(_size(length, count) for _, length, count in found), recording))
    db.execute(f"DELETE {these}", parameters)
    numbers = chain.from_iterable(range(last - count + 1, last + 1) for last, _, count in found)
    Texts(db, LINE_BLOCKS).remove(recording, numbers)
