"""Hold recordings to their share of the disk, inside the transaction that writes to them.

A recording over its budget keeps its beginning and its end, and loses its middle. When all together are over theirs,
the largest gives way. So each has at most one gap, which grows, and a line there says how much is missing.
Bookmarked recordings are neither trimmed nor counted, and nor are those stored before there was a budget.
"""

import heapq
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

import msgspec

from agenttrail.terminal import Frame, TerminalRecord
from agenttrail_collector.database.compression import pack_body, unpack_body
from agenttrail_collector.database.drops import Drop, count_drops
from agenttrail_collector.database.schema import FRAME_BYTES
from agenttrail_collector.terminals import line_store
from agenttrail_collector.terminals.frames import folded
from agenttrail_collector.terminals.recordings import BOOKMARKED_RECORDINGS

ONE_RECORDING_BYTES = 256 * 2**20
ALL_RECORDINGS_BYTES = 2 * 2**30
LAST_LINES_KEPT = 100
TRIMMED = "terminal lines over the recordings' disk budget"
_STEP_BYTES = 2**16  # The least that is trimmed at once, and how much a recording grows between looks at the total.
_MOST_BYTES_AT_ONCE = 2**22  # Beyond what the write itself added, so that no write takes long.
_NO_SEQ = 2**62
_BUDGETED = f"""SELECT number, size FROM recordings
    WHERE size IS NOT NULL AND number NOT IN ({BOOKMARKED_RECORDINGS}) ORDER BY size DESC"""


class _Gap(msgspec.Struct):
    """The part of a recording that was trimmed. The stored names are fixed."""

    first_seq: int = msgspec.field(name="first")  # Until something is trimmed, it says where that will begin.
    last_line_seq: int = msgspec.field(default=-1, name="last_line")
    last_frame_seq: int = msgspec.field(default=-1, name="last_frame")
    lines: int = 0  # How many were removed.
    # The line that marks the gap takes the seq and the time of the first record that was removed.
    mark_seq: int | None = msgspec.field(default=None, name="seq")
    mark_us: int = msgspec.field(default=0, name="ts")

    @property
    def text(self) -> str:
        lines = f"{self.lines:,} line{'' if self.lines == 1 else 's'}"
        return f"[{lines} and part of the replay were removed here, to keep recordings within their disk budget]"


class _Row(NamedTuple):
    """A frame, or a run of lines."""

    seq: int
    last_seq: int
    ts: int
    size: int
    number: int
    lines: int


def _gap_of(db: sqlite3.Connection, recording: int) -> _Gap | None:
    (saved,) = db.execute("SELECT gap FROM recordings WHERE number = ?", (recording,)).fetchone()
    return msgspec.json.decode(saved, type=_Gap) if saved else None


def _save(db: sqlite3.Connection, recording: int, gap: _Gap) -> None:
    db.execute("UPDATE recordings SET gap = ? WHERE number = ?", (msgspec.json.encode(gap).decode(), recording))


def untrimmed(db: sqlite3.Connection, recording: int, records: list[TerminalRecord]) -> list[TerminalRecord]:
    """Leave out what was stored once and has been trimmed, which a sender may repeat after a crash."""
    gap = _gap_of(db, recording)
    if not gap:
        return records
    last = {"terminal_line": gap.last_line_seq, "terminal_gap": gap.last_line_seq, "terminal_frame": gap.last_frame_seq}
    return [each for each in records if not gap.first_seq <= each.seq <= last.get(each.kind, -1)]


def _first_kept_run(db: sqlite3.Connection, recording: int) -> int:
    """Return the seq of the row with the first of the last lines, which are never trimmed."""
    select, lines = f"SELECT seq, count FROM lines WHERE recording = ? ORDER BY seq DESC LIMIT {LAST_LINES_KEPT}", 0
    for seq, count in db.execute(select, (recording,)).fetchall():
        if (lines := lines + count) >= LAST_LINES_KEPT:
            return int(seq)
    return -1


def _rows(db: sqlite3.Connection, recording: int, after: int, before: int, size: int, backwards: bool) -> list[_Row]:
    """Return lines and frames between two seqs, up to about that size. The last lines and the last frame stay."""

    def of(table: str, columns: str, kept_from: int) -> Iterator[_Row]:
        select = f"""SELECT {columns} FROM {table} WHERE recording = ? AND seq > ? AND seq < ?
            ORDER BY seq {"DESC" if backwards else ""}"""
        with closing(db.execute(select, (recording, after, min(before, kept_from)))) as rows:
            yield from map(_Row._make, rows)

    (last_frame,) = db.execute("SELECT coalesce(max(seq), -1) FROM frames WHERE recording = ?", (recording,)).fetchone()
    of_a_run = f"seq - count + 1, seq, ts, {line_store.ROW_BYTES} * count + length, number, count"
    lines = of("lines", of_a_run, _first_kept_run(db, recording))
    frames = of("frames", f"seq, seq, ts, {FRAME_BYTES}, number, 0", last_frame)
    found = []
    for row in heapq.merge(lines, frames, key=lambda row: row.seq, reverse=backwards):
        found.append(row)
        if (size := size - row.size) <= 0:
            break
    return found


def make_next_frame_whole(db: sqlite3.Connection, recording: int, seq: int, scrolled: Sequence[str] = ()) -> None:
    """Call before the frames up to that one go, so that the replay goes on from a whole screen."""
    following = "SELECT number, seq FROM frames WHERE recording = ? AND seq > ? ORDER BY seq LIMIT 1"
    if not (found := db.execute(following, (recording, seq)).fetchone()):
        return
    key = "SELECT coalesce(max(seq), 0) FROM frames WHERE recording = ?1 AND is_key AND seq <= ?2"
    number, next_seq = found
    select = f"SELECT body FROM frames WHERE recording = ?1 AND seq BETWEEN ({key}) AND ?2 ORDER BY seq"
    screen = folded(Frame.decode(unpack_body(body) or "") for (body,) in db.execute(select, (recording, next_seq)))
    if screen:
        body = pack_body(screen._replace(scrolled=[*scrolled]).encode())
        db.execute("UPDATE frames SET is_key = 1, body = ? WHERE number = ?", (body, number))


def _mark(db: sqlite3.Connection, recording: int, gap: _Gap, number: int | None) -> None:
    """The mark keeps the number of the line that it replaces, so an exporter that has sent that line sends no more."""
    assert gap.mark_seq is not None
    select = "SELECT number FROM lines WHERE recording = ? AND seq = ?"
    if old := db.execute(select, (recording, gap.mark_seq)).fetchone():
        line_store.remove(db, recording, old)
        (number,) = old
    line_store.insert(db, recording, number, gap.mark_seq, gap.mark_us, gap.text)


def _trim(db: sqlite3.Connection, recording: int, size: int) -> int:
    """Widen the gap by about that size, towards the end and then towards the beginning. Return the size removed."""
    gap, size = _gap_of(db, recording) or _Gap(0), max(size, _STEP_BYTES)
    after, before = (gap.first_seq - 1, gap.first_seq) if gap.mark_seq is None else (gap.mark_seq, gap.mark_seq)
    rows = _rows(db, recording, after, _NO_SEQ, size, backwards=False)
    rows = rows or _rows(db, recording, -1, before, size, backwards=True)
    if not rows:
        return 0
    runs, frames = [row for row in rows if row.lines], [row for row in rows if not row.lines]
    lines, replaced = sum(row.lines for row in runs), None
    if gap.mark_seq is None:
        first = rows[0]
        gap.mark_seq, gap.mark_us = first.seq, first.ts
        replaced = first.number - first.lines + 1 if first.lines else None
    gap.first_seq, gap.lines = min(gap.first_seq, rows[0].seq, rows[-1].seq), gap.lines + lines
    gap.last_line_seq = max([gap.last_line_seq, *(row.last_seq for row in runs)])
    gap.last_frame_seq = max([gap.last_frame_seq, *(row.seq for row in frames)])
    make_next_frame_whole(db, recording, max(gap.mark_seq, gap.last_frame_seq), scrolled=[gap.text])
    db.executemany("DELETE FROM frames WHERE number = ?", ((row.number,) for row in frames))
    line_store.remove(db, recording, [row.number for row in runs])
    _mark(db, recording, gap, replaced)
    _save(db, recording, gap)
    if lines:
        count_drops(db, {Drop(TRIMMED, "gap"): lines})
    return sum(row.size for row in rows)


def due(db: sqlite3.Connection, sizes_before: Mapping[int, int]) -> list[int]:
    """Call after writing to these recordings. Return those that have grown enough for `enforce` to look at."""
    select = f"""SELECT number FROM json_each(?) AS before CROSS JOIN recordings ON number = CAST(before.key AS INTEGER)
        WHERE size > before.value AND (before.value = 0 OR size / {_STEP_BYTES} != before.value / {_STEP_BYTES})"""
    return [number for (number,) in db.execute(select, [msgspec.json.encode(sizes_before).decode()])]


def enforce(db: sqlite3.Connection, recording: int, size_before: int, last_seq: int) -> bool:
    """Return whether anything was trimmed."""
    (size,) = db.execute("SELECT size FROM recordings WHERE number = ?", (recording,)).fetchone()
    if size > ONE_RECORDING_BYTES // 2 and not _gap_of(db, recording):
        _save(db, recording, _Gap(last_seq + 1))
    sizes: dict[int, int] = dict(db.execute(_BUDGETED))
    most, removed = max(0, size - size_before) + _MOST_BYTES_AT_ONCE, 0
    if recording in sizes and size > ONE_RECORDING_BYTES:
        removed = _trim(db, recording, min(most, size - ONE_RECORDING_BYTES))
    wanted = min(most, sum(sizes.values()) - ALL_RECORDINGS_BYTES)
    for number in sizes:
        while removed < wanted and (some := _trim(db, number, wanted - removed)):
            removed += some
    return removed > 0
