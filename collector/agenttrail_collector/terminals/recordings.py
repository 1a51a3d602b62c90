"""Read recorded terminals: which session each clip belongs to, its lines, and its frames."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from typing_extensions import TypedDict

from agenttrail.errors import NotFound
from agenttrail.terminal import HEARTBEAT_S, Frame
from agenttrail.times import LATEST, iso, microseconds
from agenttrail_collector.database.compression import unpack_body
from agenttrail_collector.database.text_blocks import LINE_BLOCKS, Texts
from agenttrail_collector.terminals import line_rows
from agenttrail_collector.terminals.frames import folded

SILENT_AFTER_S = 3 * HEARTBEAT_S
_BOOKMARKED_SESSIONS = "SELECT key FROM sessions WHERE root_key IN bookmarked"
BOOKMARKED_RECORDINGS = f"SELECT recording FROM links WHERE session_key IN ({_BOOKMARKED_SESSIONS})"


class Clip(NamedTuple):
    """The part of a recording that shows one session."""

    number: int  # The recording's, in the store.
    recording: str  # Its id.
    session_key: str
    since: float
    until: float | None  # When the terminal moved on to another session.
    command: str
    active_at: float  # The recording's last output.
    ended_at: float | None
    exit_code: int | None
    live: bool
    seen_at: float  # The recording's last sign of life.
    floor: float  # What it showed before this time has expired. It is 0 if its session is bookmarked.

    def alive_until(self, now: float) -> float:
        return now if self.live else self.until or self.ended_at or self.seen_at

    def holds(self, ts: float) -> bool:
        return microseconds(self.since) <= microseconds(ts) < microseconds(self.until or LATEST)


class RecordingRow(TypedDict):
    recording_id: str
    session_key: str
    command: str
    started_at: str
    last_output_at: str
    ended_at: str | None
    exit_code: int | None
    live: bool


class LineRow(TypedDict):
    recording_id: str
    seq: int
    ts: str
    text: str


class StoredFrame(NamedTuple):
    seq: int
    ts: float
    frame: Frame


def recording_row(clip: Clip) -> RecordingRow:
    ended_at = clip.until or clip.ended_at
    return {
        "recording_id": clip.recording,
        "session_key": clip.session_key,
        "command": clip.command,
        "started_at": iso(clip.since),
        "last_output_at": iso(min(clip.active_at, clip.until or LATEST)),
        "ended_at": iso(ended_at) if ended_at else None,
        "exit_code": clip.exit_code,
        "live": clip.live,
    }


def key_frame_by(db: sqlite3.Connection, recording: int, microsecond: int) -> int | None:
    """Return the seq of the key frame on which the screen at that moment builds."""
    select = "SELECT max(seq) FROM frames WHERE recording = ? AND is_key AND ts <= ?"
    seq: int | None = db.execute(select, (recording, microsecond)).fetchone()[0]
    return seq


class Recordings:
    def __init__(self, db: sqlite3.Connection, seen_since: float, floor: float) -> None:
        """A recording is live only if it has given a sign of life after `seen_since`."""
        self._db, self._seen_since, self._floor = db, seen_since, floor
        self.texts = Texts(db, LINE_BLOCKS)

    def clips(self, condition: str = "1", parameters: Sequence[Any] = ()) -> list[Clip]:
        """Return the clips of the recordings that meet the condition, oldest first, unless they have expired."""
        select = f"""SELECT number, id, session_key, since, lead(since) OVER (PARTITION BY number ORDER BY since),
                command, active_at, ended_at, exit_code, seen_at, session_key IN ({_BOOKMARKED_SESSIONS}),
                session_key IN forgotten
            FROM recordings JOIN links ON recording = number
            WHERE {condition} AND (seen_at >= ? OR number IN ({BOOKMARKED_RECORDINGS}))
            AND (NOT own OR NOT EXISTS (SELECT 1 FROM links WHERE recording = number AND NOT own)) ORDER BY since"""
        rows, clips = self._db.execute(select, (*parameters, self._floor)), []
        for number, name, key, since, until, command, active_at, ended_at, exit_code, seen_at, *marks in rows:
            is_bookmarked, is_forgotten = marks
            if (seen_at >= self._floor or is_bookmarked) and not is_forgotten:
                clip = Clip(
                    number=number,
                    recording=name,
                    session_key=key,
                    since=since,
                    until=until,
                    command=command,
                    active_at=active_at,
                    ended_at=ended_at,
                    exit_code=None if until else exit_code,
                    live=not until and not ended_at and seen_at > self._seen_since,
                    seen_at=seen_at,
                    floor=0 if is_bookmarked else self._floor,
                )
                clips.append(clip)
        return clips

    def bookmarked(self, condition: str = "1", parameters: Sequence[Any] = ()) -> list[Clip]:
        found = self.clips(f"{condition} AND number IN ({BOOKMARKED_RECORDINGS})", parameters)
        return [each for each in found if not each.floor]

    def of_sessions(self, keys: Iterable[str]) -> list[Clip]:
        showing = "number IN (SELECT recording FROM links WHERE session_key IN (SELECT value FROM json_each(?)))"
        wanted = set(keys)
        return [each for each in self.clips(showing, [json.dumps([*wanted])]) if each.session_key in wanted]

    def of_session(self, key: str) -> list[Clip]:
        return self.of_sessions([key])

    def named(self, recording: str) -> list[Clip]:
        if not (found := self.clips("id = ?", [recording])):
            raise NotFound(f"No recording has the id {recording!r}. It may have expired.")
        return found

    def lines(
        self,
        clips: Sequence[Clip],
        after: tuple[int, int] | None = None,
        backwards: bool = False,
        first_seq: int | None = None,
    ) -> Iterator[tuple[tuple[int, int], LineRow]]:
        """Yield the lines of these clips in the order in which they appeared, each after its position.

        A position is the index of the line's clip, and the line's seq. Each clip is read from `first_seq` on.
        """
        sign = -1 if backwards else 1
        before_all = -sign * 2**62
        before_first = before_all if first_seq is None else first_seq - sign
        after_index, after_seq = after or (before_all, before_all)
        for index, clip in list(enumerate(clips))[::sign]:
            if sign * index >= sign * after_index:
                start = after_seq if index == after_index else before_first
                times = microseconds(max(clip.since, clip.floor)), microseconds(clip.until or LATEST)
                for number, _, seq, ts in line_rows.following(self._db, clip.number, start, *times, backwards):
                    text = self.texts.get(clip.number, number)
                    yield (
                        (index, seq),
                        {"recording_id": clip.recording, "seq": seq, "ts": iso(ts / 1e6), "text": text},
                    )

    def frames(self, number: int, after: int = -1) -> Iterator[StoredFrame]:
        select = "SELECT seq, ts, body FROM frames WHERE recording = ? AND seq > ? ORDER BY seq"
        for seq, ts, body in self._db.execute(select, (number, after)):
            yield StoredFrame(seq, ts / 1e6, Frame.decode(unpack_body(body) or ""))

    def _first_kept(self, number: int, at: float) -> float:
        """Return the first time from `at` on that has not expired."""
        if at >= self._floor:
            return at
        kept = (each for each in self.bookmarked("number = ?", [number]) if at < (each.until or LATEST))
        return min([self._floor, *(max(at, each.since) for each in kept)])

    def screen(self, number: int, at: float = LATEST, earlier: StoredFrame | None = None) -> StoredFrame | None:
        """Return the screen at that time as one key frame, or the first screen if there was none by then.

        Given an `earlier` answer, it reads only the frames since.
        """
        moment = microseconds(self._first_kept(number, at)) + 999  # Times are given out in milliseconds.
        key = key_frame_by(self._db, number, moment)
        if earlier and key is not None and key <= earlier.seq:
            stored_frames: Iterator[StoredFrame] = chain([earlier], self.frames(number, earlier.seq))
        else:
            stored_frames = self.frames(number, -1 if key is None else key - 1)
        if not (last := next(stored_frames, None)):
            return None

        def until_then() -> Iterator[Frame]:
            nonlocal last
            for stored in stored_frames:
                if microseconds(stored.ts) > moment:
                    return
                last = stored
                yield stored.frame

        if not (screen := folded(chain([last.frame], until_then()))):
            return None
        # A line that only flashed past in that very frame is then still there to scroll back to.
        scrolled: list[str | None] = [each for each in last.frame.scrolled if each and at < LATEST]
        return last._replace(frame=screen._replace(scrolled=scrolled))

    def replay(self, number: int, at: float) -> Iterator[StoredFrame]:
        """Yield the screen at that time, and then every frame after it."""
        if first := self.screen(number, at):
            yield first
            yield from self.frames(number, first.seq)
