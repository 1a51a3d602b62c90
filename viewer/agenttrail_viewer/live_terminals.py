"""Live terminals, over one WebSocket for each viewer.

The viewer sends `{"watch": [ids]}`, and again after it has drawn each message. Nothing is queued for it: each
message holds what it lacks at that moment, as the latest screen if that is shorter than the frames missed. So a
late viewer is current at once, and a slow one skips forward and delays nobody.
"""

import asyncio
import sqlite3
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from msgspec.json import Decoder, encode
from pydantic import BaseModel, Field, ValidationError

from agenttrail.terminal import Frame
from agenttrail_collector.database.changes import ChangeFeed
from agenttrail_collector.database.compression import unpack_body
from agenttrail_collector.database.connections import connect
from agenttrail_collector.store.writer import Store
from agenttrail_collector.terminals.recordings import Recordings, StoredFrame
from agenttrail_viewer.terminals import FrameRow, frame_row

BYTES_PER_SECOND = 512 * 1024  # For each viewer, after a burst of one second's worth.
_MOST_WATCHED = 200
# A viewer that is further behind than either of these is sent the latest screen instead of the frames.
_MOST_FRAMES_BEHIND = 24
_MOST_CHARACTERS_BEHIND = 24_000
_GAP_S = 0.015  # The least time between two reads of the store that find nothing to send.
# The pause between messages grows with the number of terminals, so that a full wall gets fewer and larger ones.
_PAUSE_S_PER_TERMINAL = 0.002
_LONGEST_PAUSE_S = 0.15
_MOST_CACHED_FRAMES = 500
_UNSENT = f"""SELECT json_group_array(json_array(recordings.id, recordings.number, json((
        SELECT json_group_array(json_array(seq, number)) FROM (
            SELECT seq, frames.number FROM frames WHERE recording = recordings.number AND seq > coalesce(sent.value, -1)
            ORDER BY seq LIMIT {_MOST_FRAMES_BEHIND + 1}
    ))))) FROM json_each(?) AS sent JOIN recordings ON recordings.id = sent.key"""
_FRAMES = "SELECT number, seq, ts, body FROM frames WHERE number IN (SELECT value FROM json_each(?))"
T = TypeVar("T")


def _put(cache: dict[int, T], key: int, value: T, most: int) -> None:
    """Add an entry, and drop the oldest if there are then too many."""
    cache[key] = value
    if len(cache) > most:
        del cache[next(iter(cache))]


class _FrameKey(NamedTuple):
    seq: int
    number: int


class _Unsent(NamedTuple):
    """The first frames of a recording that a viewer has not been sent."""

    recording_id: str
    recording_number: int
    frames: list[_FrameKey]


_decode_unsent = Decoder(list[_Unsent]).decode
TerminalsMessage = dict[str, list[FrameRow]]  # New frames, by recording id.


class _WatchRequest(BaseModel):
    watch: list[str] = Field(max_length=_MOST_WATCHED)


@dataclass
class Traffic:
    """`bytes_sent` and `skips` count from the collector's start."""

    viewers: int = 0
    bytes_sent: int = 0
    skips: int = 0
    cap_bytes_a_second: int = BYTES_PER_SECOND


@dataclass
class FrameCache:
    """What was lately read from the store for one viewer, so that it need not be read again for the others."""

    screens: dict[int, StoredFrame] = field(default_factory=dict)
    frames: dict[int, FrameRow] = field(default_factory=dict)  # By their numbers in the store.


@dataclass
class Viewer:
    db: sqlite3.Connection
    traffic: Traffic
    cache: FrameCache = field(default_factory=FrameCache)
    last_sent: dict[str, int | None] = field(default_factory=dict)  # The `seq` of a frame, by recording id.
    allowance: float = BYTES_PER_SECOND  # How many bytes could be sent at once, at the time `allowed_at`.
    allowed_at: float = 0

    def watch(self, recordings: list[str]) -> None:
        self.last_sent = {name: self.last_sent.get(name) for name in recordings}

    def next_message(self) -> TerminalsMessage:
        """Return what the viewer lacks, and take it to be sent."""
        # The query gives one JSON value, since under load each row of a result is a wait for the interpreter's lock.
        (encoded,) = self.db.execute(_UNSENT, [encode(self.last_sent).decode()]).fetchone()
        behind = [unsent for unsent in _decode_unsent(encoded) if unsent.frames]
        to_catch_up = {
            name: sorted(keys)
            for name, _, keys in behind
            if self.last_sent[name] is not None and len(keys) <= _MOST_FRAMES_BEHIND
        }
        rows = self._rows([key.number for keys in to_catch_up.values() for key in keys])
        message = {}
        for name, recording_number, keys in behind:
            frames = [rows[key.number] for key in to_catch_up.get(name, ()) if key.number in rows]
            if len(frames) == len(keys) and sum(len(frame["body"]) for frame in frames) <= _MOST_CHARACTERS_BEHIND:
                self.last_sent[name] = max(keys).seq
                message[name] = frames
            else:
                self.traffic.skips += self.last_sent[name] is not None
                message[name] = self._screen(name, recording_number)
        return message

    def _rows(self, numbers: list[int]) -> dict[int, FrameRow]:
        cached = self.cache.frames
        rows = {number: cached[number] for number in numbers if number in cached}
        if missing := [number for number in numbers if number not in rows]:
            for number, seq, ts, body in self.db.execute(_FRAMES, [encode(missing).decode()]):
                rows[number] = frame_row(StoredFrame(seq, ts / 1e6, Frame.decode(unpack_body(body) or "")))
                if len(rows[number]["body"]) <= _MOST_CHARACTERS_BEHIND:
                    _put(cached, number, rows[number], _MOST_CACHED_FRAMES)
        return rows

    def _screen(self, name: str, number: int) -> list[FrameRow]:
        screens = self.cache.screens
        if screen := Recordings(self.db, 0, 0).screen(number, earlier=screens.pop(number, None)):
            _put(screens, number, screen, _MOST_WATCHED)
        self.last_sent[name] = screen.seq if screen else None
        return [frame_row(screen)] if screen else []

    def spend(self, size: int, now: float) -> float:
        """Count a message, and return how long to wait before the next."""
        self.traffic.bytes_sent += size
        self.allowance = min(BYTES_PER_SECOND, self.allowance + (now - self.allowed_at) * BYTES_PER_SECOND) - size
        self.allowed_at = now
        pause_s = min(_LONGEST_PAUSE_S, _PAUSE_S_PER_TERMINAL * len(self.last_sent))
        return max(pause_s, -self.allowance / BYTES_PER_SECOND)


async def _serve(socket: WebSocket, viewer: Viewer, changes: ChangeFeed) -> None:
    woken = asyncio.Event()  # Set by a request from the viewer, and by a write to the store.

    def receive() -> asyncio.Future[str]:
        request = asyncio.ensure_future(socket.receive_text())
        request.add_done_callback(lambda _: woken.set())
        return request

    receiving, ready = receive(), False
    following = ExitStack()  # A page that shows no terminal does not follow the store, and so costs nothing.
    try:
        while True:
            await woken.wait()
            woken.clear()
            if receiving.done():
                was_watching = bool(viewer.last_sent)
                viewer.watch(_WatchRequest.model_validate_json(receiving.result()).watch)
                receiving, ready = receive(), True
                if not viewer.last_sent:
                    following.close()
                elif not was_watching:
                    following.enter_context(changes.waking_task(woken, poll_s=_GAP_S))
            if ready and (frames := viewer.next_message()):
                message, ready = encode(frames), False
                await socket.send_text(message.decode())
                await asyncio.sleep(viewer.spend(len(message), asyncio.get_running_loop().time()))
            else:
                await asyncio.wait([receiving], timeout=_GAP_S)
    finally:
        following.close()
        receiving.cancel()


def live_terminal_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api/terminals", tags=["terminals"])
    traffic = Traffic()
    cache = FrameCache()

    @router.get("/traffic")
    def current_traffic() -> Traffic:
        """What live terminals have cost in bandwidth."""
        return traffic

    @router.websocket("/live")
    async def live(socket: WebSocket) -> None:
        await socket.accept()
        traffic.viewers += 1
        with closing(connect(store.path)) as db, suppress(WebSocketDisconnect):
            try:
                await _serve(socket, Viewer(db, traffic, cache), store.changes)
            except (ValidationError, KeyError):
                await socket.close(1003, f'Send {{"watch": [ids]}}, with {_MOST_WATCHED} at most.')
            finally:
                traffic.viewers -= 1
                cache.screens.clear()  # A reloaded page then also shows frames that arrived out of order.

    return router
