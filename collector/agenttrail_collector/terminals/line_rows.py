"""Read where lines are from the table `lines`, in which one row stands for a run of them.

The lines of a run have one time, and consecutive numbers and seqs. The row has those of the last, so the first row at
or after a line's number or seq is the one that holds it. A run is stored and deleted whole.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

LONGEST_RUN = 64  # It is part of the store's format.
_NUMBERED = """SELECT value, recording, seq - (number - value), ts FROM json_each(?) CROSS JOIN lines
    ON number = (SELECT min(number) FROM lines WHERE number >= value) AND number - count < value"""
_RUNS = "SELECT number, recording, seq, ts, count FROM lines"


class LinePlace(NamedTuple):
    number: int  # Its text has this number in the recording's blocks.
    recording: int
    seq: int
    ts_us: int


def _places(runs: Iterable[tuple[int, int, int, int, int]], backwards: bool = False) -> Iterator[LinePlace]:
    for number, recording, seq, ts_us, count in runs:
        for before_last in range(count) if backwards else reversed(range(count)):
            yield LinePlace(number - before_last, recording, seq - before_last, ts_us)


def numbered(db: sqlite3.Connection, numbers: Iterable[int]) -> Iterator[LinePlace]:
    """Yield those of these lines that are stored, in the order given."""
    return map(LinePlace._make, db.execute(_NUMBERED, [json.dumps([*numbers])]))


def _holding(after: int, last: int) -> str:
    return f"number > {after} AND number < {last + LONGEST_RUN} AND number - count < {last}"


def between(db: sqlite3.Connection, after: int, last: int, of_time: str) -> Iterator[LinePlace]:
    """Yield the lines in a range of numbers whose `ts` meets a condition."""
    runs = db.execute(f"{_RUNS} WHERE {_holding(after, last)} AND {of_time} ORDER BY number")
    return (place for place in _places(runs) if after < place.number <= last)


def count_between(db: sqlite3.Connection, after: int, last: int, of_time: str) -> int:
    inside = f"min(number, {last}) - max(number - count, {after})"
    return int(
        db.execute(f"SELECT total({inside}) FROM lines WHERE {_holding(after, last)} AND {of_time}").fetchone()[0]
    )


def following(
    db: sqlite3.Connection, recording: int, seq: int, since_us: int, until_us: int, backwards: bool = False
) -> Iterator[LinePlace]:
    """Yield a recording's lines between two times that come after that seq, or before it."""
    beyond = f"seq < ?2 + {LONGEST_RUN} ORDER BY seq DESC" if backwards else "seq > ?2 ORDER BY seq"
    select = f"{_RUNS} WHERE recording = ?1 AND +ts >= ?3 AND +ts < ?4 AND {beyond}"
    places = _places(db.execute(select, (recording, seq, since_us, until_us)), backwards)
    return (place for place in places if (place.seq < seq if backwards else place.seq > seq))


def stored_seqs(db: sqlite3.Connection, recording: int, first: int, last: int) -> Iterator[int]:
    """Yield the seqs of the recording's lines in that range, and of some beside it."""
    select = f"SELECT seq, count FROM lines WHERE recording = ? AND seq >= ? AND seq < ? + {LONGEST_RUN}"
    for seq, count in db.execute(select, (recording, first, last)):
        yield from range(seq - count + 1, seq + 1)


def first_seq_at(db: sqlite3.Connection, recording: int, ts_us: int) -> int:
    """Return the seq of the recording's first line with that time. There must be one."""
    select = "SELECT seq - count + 1 FROM lines WHERE ts = ? AND +recording = ? ORDER BY seq LIMIT 1"
    seq: int = db.execute(select, (ts_us, recording)).fetchone()[0]
    return seq
