"""The latest frames and the screen of each recording that someone watches, kept once for all viewers.

After a commit, by any process, one thread reads the new frames and encodes them. So viewers get only what is stored,
and they cost the event loop no query. Memory grows with the recordings that are watched, and not with time.
"""

import asyncio
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple, Protocol

from msgspec import DecodeError, Raw
from msgspec.json import Decoder, encode

from agenttrail.concurrency.turns import in_turn
from agenttrail.database import failure
from agenttrail.terminal import Frame
from agenttrail_collector.database.compression import unpack_body
from agenttrail_collector.receivers.limits import ThrottledLog
from agenttrail_collector.receivers.pacing import Pace
from agenttrail_collector.store.writer import Store
from agenttrail_collector.terminals.frames import folded
from agenttrail_collector.terminals.recordings import Recordings, StoredFrame
from agenttrail_viewer.routes.terminals import frame_row

# A viewer that is further behind than either of these is sent the screen instead of the frames.
_MOST_FRAMES_BEHIND = 24
_MOST_BYTES_BEHIND = 48_000
_MOST_FRAMES_READ = 5000  # After more new ones than a full wall could be sent, only the screens are read.
_POLL_S = 0.05
_RETRY_S = 1
_FIRST_VERSIONS = count(step=2**40)
# It gives one row, since under load each row of a result is a wait for the interpreter's lock.
_NEW_FRAMES = f"""SELECT (SELECT coalesce(max(number), 0) FROM frames), json_group_array(json_array(id, seq, ts,
        CASE WHEN typeof(body) = 'text' THEN body END,
        CASE WHEN typeof(body) = 'blob' AND length(body) < ?3 THEN hex(body) END))
    FROM (SELECT id, seq, ts, body FROM frames CROSS JOIN recordings ON recordings.number = recording
        WHERE frames.number > ?1 AND +id IN (SELECT value FROM json_each(?2)) LIMIT {_MOST_FRAMES_READ + 1})"""


class _NewFrame(NamedTuple):
    recording_id: str
    seq: int
    ts_us: int
    text: str | None
    compressed: str | None  # In hexadecimal. A frame that is too long to pass on has neither.

    def decoded(self) -> StoredFrame:
        text = self.text or unpack_body(bytes.fromhex(self.compressed or ""))
        return StoredFrame(self.seq, self.ts_us / 1e6, Frame.decode(text or ""))


_decode_new_frames = Decoder(list[_NewFrame]).decode


@dataclass(frozen=True)
class Tail:
    """The end of a recording. Its frames are encoded as `FrameRow`s."""

    version: int  # It rises by one with each frame, and leaps whenever the screen is read anew.
    screen: StoredFrame
    frames: Sequence[Raw] = ()  # Those that led to this version from the ones just before it.

    @cached_property
    def encoded_screen(self) -> Raw:
        return Raw(encode(frame_row(self.screen)))

    def frames_since(self, version: int) -> Sequence[Raw] | None:
        """Return the frames that lead here from that version, or None if they are not all kept."""
        first = len(self.frames) - (self.version - version)
        return self.frames[first:] if first >= 0 else None

    def after(self, new: Sequence[StoredFrame]) -> "Tail":
        frames = [*self.frames, *(Raw(encode(frame_row(each))) for each in new)][-_MOST_FRAMES_BEHIND:]
        while sum(map(len, frames)) > _MOST_BYTES_BEHIND:
            del frames[0]
        screen = folded([self.screen.frame, *(each.frame for each in new)])
        assert screen
        return Tail(self.version + len(new), new[-1]._replace(frame=screen), frames)


Tails = Mapping[str, Tail | None]  # By recording id. A recording with no frames has None.


def _read_screen(db: sqlite3.Connection, recording_id: str, before: Tail | None = None) -> Tail | None:
    found = db.execute("SELECT number FROM recordings WHERE id = ?", (recording_id,)).fetchone()
    earlier = before.screen if before else None  # Only the frames since then have to be read.
    if not (screen := Recordings(db, 0, 0).screen(found[0], earlier=earlier) if found else None):
        return None
    return before if before and before.screen == screen else Tail(next(_FIRST_VERSIONS), screen)


def _extended(db: sqlite3.Connection, tail: Tail | None, new: Sequence[_NewFrame]) -> Tail | None:
    if tail and new[0].seq > tail.screen.seq and all(each.text or each.compressed for each in new):
        return tail.after([each.decoded() for each in new])
    return _read_screen(db, new[0].recording_id)  # They are its first, or one came out of order or is very long.


def read_tails(db: sqlite3.Connection, cursor: int, tails: Tails, watched: Collection[str]) -> tuple[int, Tails]:
    """Return the present cursor of the frames, and the watched tails. `tails` are as they were at `cursor`."""
    cursor, encoded = db.execute(_NEW_FRAMES, (cursor, encode([*tails]).decode(), _MOST_BYTES_BEHIND)).fetchone()
    rows, new = _decode_new_frames(encoded), defaultdict(list)
    for row in sorted(rows):
        new[row.recording_id].append(row)
    updated: dict[str, Tail | None] = {}
    for name in watched:
        try:
            if name not in tails or len(rows) > _MOST_FRAMES_READ:
                updated[name] = _read_screen(db, name, tails.get(name))
            else:
                updated[name] = _extended(db, tails[name], new[name]) if name in new else tails[name]
        except sqlite3.OperationalError:
            raise
        except (sqlite3.DatabaseError, DecodeError):  # A damaged frame costs only its own recording.
            updated[name] = None
    return cursor, updated


class Watcher(Protocol):
    @property
    def watched(self) -> Collection[str]: ...

    def wake(self) -> None:
        """Take note that the tails have changed."""


class FrameFeed:
    """Use it on the event loop. It follows the store only while a recording is watched."""

    def __init__(self, store: Store, pace: Pace) -> None:
        self._store, self._pace, self._thread = store, pace, ThreadPoolExecutor(1, "live-frames")
        self._watchers: set[Watcher] = set()
        self._watched: set[str] = set()
        self._following: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()
        self._log = ThrottledLog()
        self.tails: Tails = {}

    def update(self, watcher: Watcher) -> None:
        """Take note of what it watches now. One that watches nothing is forgotten."""
        self._watchers = self._watchers | {watcher} if watcher.watched else self._watchers - {watcher}
        self._pace.watched = self._watched = {name for each in self._watchers for name in each.watched}
        if self._watched and not self._following:
            self._changed = asyncio.Event()
            self._following = asyncio.create_task(self._follow())
        self._changed.set()

    def _read(self, cursor: int, tails: Tails, watched: Collection[str]) -> tuple[int, Tails]:
        with in_turn(), self._store.readers.view() as db:
            return read_tails(db, cursor, tails, watched)

    async def _follow(self) -> None:
        loop, cursor = asyncio.get_running_loop(), 2**62
        try:
            with self._store.changes.waking_task(self._changed, _POLL_S):
                while watched := self._watched:
                    self._changed.clear()
                    self.tails = {name: self.tails[name] for name in watched if name in self.tails}
                    try:
                        cursor, self.tails = await loop.run_in_executor(
                            self._thread, self._read, cursor, self.tails, watched
                        )
                    except sqlite3.Error as error:
                        self._log.warn(f"Live terminals have to wait. {failure(self._store.path, error, 'read')}")
                        await asyncio.sleep(_RETRY_S)
                        continue
                    for each in self._watchers:
                        each.wake()
                    await self._changed.wait()
        finally:
            self._following, self.tails = None, {}
