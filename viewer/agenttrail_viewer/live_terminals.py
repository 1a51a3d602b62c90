"""Live terminals, over one WebSocket for each viewer.

The viewer sends `{"watch": [ids]}`, and again after it has drawn each message. Nothing is queued for it: each
message holds what it lacks at that moment, as the latest screen if that is shorter than the frames missed. So a
late viewer is current at once, and a slow one skips forward and delays nobody.
"""

import asyncio
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import TypeVar

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from msgspec.json import decode, encode
from pydantic import BaseModel, Field, ValidationError

from agenttrail.terminal import Frame
from agenttrail_collector.database.connections import connect
from agenttrail_collector.database.event_codec import unpack_body
from agenttrail_collector.store.writer import Store
from agenttrail_collector.terminals.recordings import Recordings, StoredFrame
from agenttrail_viewer.terminals import FrameRow, frame_row

BYTES_A_SECOND = 512 * 1024  # For each viewer, after a burst of one second's worth.
_MOST_WATCHED = 200
_BEHIND_FRAMES = 24
_BEHIND_CHARACTERS = 24_000
_POLL_S = 0.015
# Between messages, so that a full wall gets fewer and larger.
_GATHER_S_A_TERMINAL = 0.002
_LONGEST_GATHER_S = 0.15
_MOST_SHARED_FRAMES = 500
_UNSEEN = f"""SELECT json_group_array(json_array(recordings.id, recordings.number, json((
        SELECT json_group_array(json_array(seq, number)) FROM (
            SELECT seq, frames.number FROM frames WHERE recording = recordings.number AND seq > coalesce(seen.value, -1)
            ORDER BY seq LIMIT {_BEHIND_FRAMES + 1}
    ))))) FROM json_each(?) AS seen JOIN recordings ON recordings.id = seen.key"""
_FRAMES = "SELECT number, seq, ts, body FROM frames WHERE number IN (SELECT value FROM json_each(?))"
T = TypeVar("T")


def _keep(latest: dict[int, T], key: int, value: T, most: int) -> None:
    latest[key] = value
    if len(latest) > most:
        del latest[next(iter(latest))]


class _Ready(BaseModel):
    watch: list[str] = Field(max_length=_MOST_WATCHED)


@dataclass
class Traffic:
    """Since the collector started."""

    viewers: int = 0
    bytes_sent: int = 0
    skips: int = 0
    cap_bytes_a_second: int = BYTES_A_SECOND


@dataclass
class Shared:
    """What one viewer has read lately, which the others then need not."""

    screens: dict[int, StoredFrame] = field(default_factory=dict)
    frames: dict[int, FrameRow] = field(default_factory=dict)  # By their numbers in the store.


@dataclass
class Viewer:
    db: sqlite3.Connection
    traffic: Traffic
    shared: Shared = field(default_factory=Shared)
    seen: dict[str, int | None] = field(default_factory=dict)  # By recording, the last frame sent.
    allowance: float = BYTES_A_SECOND
    allowed_at: float = 0

    def watch(self, recordings: list[str]) -> None:
        self.seen = {name: self.seen.get(name) for name in recordings}

    def news(self) -> dict[str, list[FrameRow]]:
        """It asks for single values, since each row of an answer is a wait for the interpreter under load."""
        (listed,) = self.db.execute(_UNSEEN, [encode(self.seen).decode()]).fetchone()
        unseen = {name: (number, sorted(frames)) for name, number, frames in decode(listed) if frames}
        near = {
            name: frames
            for name, (_, frames) in unseen.items()
            if self.seen[name] is not None and len(frames) <= _BEHIND_FRAMES
        }
        rows = self._rows([number for frames in near.values() for _, number in frames])
        news = {}
        for name, (recording, frames) in unseen.items():
            news[name] = [rows[number] for _, number in near.get(name, ()) if number in rows]
            if len(news[name]) == len(frames) and sum(len(row["body"]) for row in news[name]) <= _BEHIND_CHARACTERS:
                self.seen[name] = frames[-1][0]
            else:
                self.traffic.skips += self.seen[name] is not None
                news[name] = self._screen(name, recording)
        return news

    def _rows(self, numbers: list[int]) -> dict[int, FrameRow]:
        known = self.shared.frames
        rows = {number: known[number] for number in numbers if number in known}
        if lacking := [number for number in numbers if number not in rows]:
            for number, seq, ts, body in self.db.execute(_FRAMES, [encode(lacking).decode()]):
                rows[number] = frame_row(StoredFrame(seq, ts / 1e6, Frame.decode(unpack_body(body) or "")))
                if len(rows[number]["body"]) <= _BEHIND_CHARACTERS:
                    _keep(known, number, rows[number], _MOST_SHARED_FRAMES)
        return rows

    def _screen(self, name: str, number: int) -> list[FrameRow]:
        screens = self.shared.screens
        if screen := Recordings(self.db, 0, 0).screen(number, earlier=screens.pop(number, None)):
            _keep(screens, number, screen, _MOST_WATCHED)
        self.seen[name] = screen.seq if screen else None
        return [frame_row(screen)] if screen else []

    def spend(self, size: int, now: float) -> float:
        """Count a message, and return how long to wait before the next."""
        self.traffic.bytes_sent += size
        self.allowance = min(BYTES_A_SECOND, self.allowance + (now - self.allowed_at) * BYTES_A_SECOND) - size
        self.allowed_at = now
        return max(min(_LONGEST_GATHER_S, _GATHER_S_A_TERMINAL * len(self.seen)), -self.allowance / BYTES_A_SECOND)


async def _serve(socket: WebSocket, viewer: Viewer) -> None:
    receiving, ready = asyncio.ensure_future(socket.receive_text()), False
    try:
        while True:
            await asyncio.wait([receiving], timeout=_POLL_S if ready and viewer.seen else None)
            if receiving.done():
                viewer.watch(_Ready.model_validate_json(receiving.result()).watch)
                receiving, ready = asyncio.ensure_future(socket.receive_text()), True
            if ready and (news := viewer.news()):
                message, ready = encode(news), False
                await socket.send_text(message.decode())
                await asyncio.sleep(viewer.spend(len(message), asyncio.get_running_loop().time()))
    finally:
        receiving.cancel()


def live_terminal_routes(store: Store) -> APIRouter:
    router, traffic = APIRouter(prefix="/api/terminals", tags=["terminals"]), Traffic()
    shared = Shared()

    @router.get("/traffic")
    def measured() -> Traffic:
        """What live terminals have cost in bandwidth."""
        return traffic

    @router.websocket("/live")
    async def live(socket: WebSocket) -> None:
        await socket.accept()
        traffic.viewers += 1
        with closing(connect(store.path)) as db, suppress(WebSocketDisconnect):
            try:
                await _serve(socket, Viewer(db, traffic, shared))
            except (ValidationError, KeyError):
                await socket.close(1003, f'Send {{"watch": [ids]}}, with {_MOST_WATCHED} at most.')
            finally:
                traffic.viewers -= 1
                shared.screens.clear()  # So a reload takes in frames that arrived out of order.

    return router
