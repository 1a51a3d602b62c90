"""Read a spool while it is being written."""

import fcntl
import os
import shutil
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, NamedTuple, Self

import msgspec

from agenttrail.locks import is_locked
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.notes import Header, SpooledAction, UnreadableSpool, read_header

_READER_LOCK = "reader.lock"
ALL_SPOOLS_BYTES = 2**30
_FLOOD_S = 0.2  # Output is a flood if it fills a whole segment within this time.


class SegmentStart(msgspec.Struct):
    offset: int  # How many bytes the program wrote before this segment, whether or not they were kept.
    size: tuple[int, int]  # Columns and rows.


class Entry(NamedTuple):
    """One entry of a segment. Each method reads the payload of one kind, and raises an error if it is damaged."""

    kind: bytes
    ts: float
    payload: bytes

    def segment_start(self) -> SegmentStart:
        return msgspec.json.decode(self.payload, type=SegmentStart)

    def new_size(self) -> tuple[int, int]:
        return msgspec.json.decode(self.payload, type=tuple[int, int])

    def exit_status(self) -> int:
        return int(self.payload)

    def action(self) -> SpooledAction:
        return msgspec.json.decode(self.payload, type=SpooledAction)


def _is_locked(path: Path) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:
            return is_locked(file)
    except OSError:
        return False


def _segments(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"*{layout.SEGMENT_SUFFIX}"))


def entries_in(segment: IO[bytes], position: int) -> Iterator[Entry]:
    """Yield the whole entries from this position on."""
    segment.seek(position)
    while len(head := segment.read(layout.HEAD.size)) == layout.HEAD.size:
        kind, ts, length = layout.HEAD.unpack(head)
        if length > layout.SEGMENT_BYTES or not ts or len(payload := segment.read(length)) < length:
            return
        yield Entry(kind, ts, payload)


def _entries(segment: Path, position: int) -> Iterator[Entry]:
    try:
        with open(segment, "rb") as file:
            yield from entries_in(file, position)
    except FileNotFoundError:  # It was deleted to keep the spool under its cap.
        return


def _delete(folder: Path) -> None:
    (folder / layout.HEADER).unlink(missing_ok=True)  # This goes first, so that nobody claims what is left.
    shutil.rmtree(folder, ignore_errors=True)


def finished_spools(home: Path) -> list[Path]:
    """Return the spools whose relay has ended, oldest first."""
    headers = sorted((home / layout.FOLDER).glob(f"*/{layout.HEADER}"))
    return [header.parent for header in headers if not _is_locked(header.with_name(layout.WRITER_LOCK))]


def live_spools(home: Path) -> list[Path]:
    return [lock.parent for lock in (home / layout.FOLDER).glob(f"*/{layout.WRITER_LOCK}") if _is_locked(lock)]


def latest_output(folder: Path) -> bytes:
    """Return what the program printed to its terminal in the last two segments."""
    entries = (entry for segment in _segments(folder)[-2:] for entry in _entries(segment, 0))
    return b"".join(entry.payload for entry in entries if entry.kind == layout.TERMINAL)


def spooled_bytes(folder: Path) -> int:
    with suppress(FileNotFoundError):
        return sum(segment.stat().st_size for segment in _segments(folder))
    return 0


def trim_spools(home: Path, cap: int = ALL_SPOOLS_BYTES) -> None:
    """Delete the oldest segments of finished spools until they fit `cap` together.

    Each spool keeps its last segment, which holds the exit status and shows how much output is missing.
    """
    folders = finished_spools(home)
    excess = sum(map(spooled_bytes, folders)) - cap
    for segment in (segment for folder in folders for segment in _segments(folder)[:-1]):
        if excess <= 0:
            return
        with suppress(FileNotFoundError):
            excess -= segment.stat().st_size
            segment.unlink()


class SpoolReader:
    """Reads one spool, a segment at a time. Only one process at a time can claim it."""

    def __init__(self, folder: Path, header: Header, lock: int) -> None:
        self.folder, self._lock = folder, lock
        self._writer_lock: IO[bytes] | None = None  # It stays open while the relay lives, since each step asks.
        with suppress(OSError):
            self._writer_lock = (folder / layout.WRITER_LOCK).open("rb", buffering=0)
        self.header = header
        self.segment = self._position = 0  # The current segment, and how much of it has been read.
        self.first_kept = 0  # The segments before this one are delivered.
        self._first_seen: dict[int, float] = {}  # When `flooding` first saw each of the last two segments.

    @classmethod
    def claim(cls, folder: Path) -> Self | None:
        """Return the reader, unless another process has it or the spool is gone."""
        try:
            lock = os.open(folder / _READER_LOCK, os.O_RDONLY | os.O_CREAT, 0o600)
        except FileNotFoundError:
            return None
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            return None
        with ExitStack() as unless_returned:
            unless_returned.callback(os.close, lock)
            if header := read_header(folder):
                unless_returned.pop_all()
                return cls(folder, header, lock)
            if (folder / layout.HEADER).exists() and _segments(folder):
                raise UnreadableSpool(
                    f"{folder / layout.HEADER} is damaged. The raw output is in the files beside it; "
                    "delete the folder when you no longer need them."
                )
            _delete(folder)  # It was just delivered, or the disk was too full for it ever to begin.
        return None

    @property
    def relay_alive(self) -> bool:
        if self._writer_lock and not is_locked(self._writer_lock):
            self._writer_lock.close()
            self._writer_lock = None
        return self._writer_lock is not None

    def _numbers(self) -> list[int]:
        return sorted(int(name[:10]) for name in os.listdir(self.folder) if name.endswith(layout.SEGMENT_SUFFIX))

    def flooding(self, now: float) -> bool:
        """Say whether output is coming much faster than it can be played, while the spool still has ample room.

        `now` is on the monotonic clock.
        """
        with suppress(FileNotFoundError):
            numbers = self._numbers()
            self._first_seen = {number: self._first_seen.get(number, now) for number in numbers[-2:]}
            if 3 <= len(numbers) <= layout.CAP_BYTES // layout.SEGMENT_BYTES // 2:
                return now - self._first_seen[numbers[-2]] < _FLOOD_S
        return False

    def entries(self, budget: int) -> Iterator[Entry]:
        """Yield about `budget` bytes of whole entries, all from the current segment."""
        for entry in _entries(self.folder / layout.segment_name(self.segment), self._position):
            size = layout.HEAD.size + len(entry.payload)
            self._position, budget = self._position + size, budget - size
            yield entry
            if budget <= 0:
                return

    def ending(self) -> tuple[float, int | None]:
        """Once the relay has ended, return the time of its last entry, and the exit status if it recorded one."""
        for path in reversed(_segments(self.folder)):
            for last in deque(_entries(path, 0), 1):
                return last.ts, last.exit_status() if last.kind == layout.EXIT else None
        return 0, None

    def next_segment(self) -> int | None:
        """Return the next segment's number. Once there is one, the current segment no longer grows."""
        return next((number for number in self._numbers() if number > self.segment), None)

    def move_to(self, segment: int) -> None:
        """Go to the start of a segment, and delete those before it."""
        self.read_from(segment)
        self.delete_before(segment)

    def read_from(self, segment: int) -> None:
        self.segment, self._position = segment, 0

    def delete_before(self, segment: int) -> None:
        self.first_kept = segment
        for path in _segments(self.folder):
            if path.name < layout.segment_name(segment):
                path.unlink(missing_ok=True)

    def delete(self) -> None:
        _delete(self.folder)

    def close(self) -> None:
        if self._writer_lock:
            self._writer_lock.close()
        os.close(self._lock)
