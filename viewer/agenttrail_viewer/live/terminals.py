"""Live terminals, over one WebSocket for each viewer.

The viewer sends `{"watch": [ids]}`, and again after it has drawn each message. Nothing is queued for it: each
message holds what it lacks at that moment, as the latest screen if it has missed many frames. So a late viewer is
current at once, and a slow one skips forward and delays nobody.
"""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from msgspec import Raw
from msgspec.json import encode
from pydantic import BaseModel, Field, ValidationError

from agenttrail_collector.receivers.pacing import Pace
from agenttrail_collector.store.writer import Store
from agenttrail_viewer.live.frame_feed import FrameFeed, Tails
from agenttrail_viewer.routes.terminals import FrameRow

BYTES_PER_SECOND = 512 * 1024  # For each viewer, after a burst of one second's worth.
_BYTES_PER_SECOND_PER_TERMINAL = 8 * 1024  # It is the cap instead for a viewer of more than 64 terminals.
_FULL_MESSAGE_BYTES = 2**19  # Many clients take no message over 1 MiB.
_MOST_WATCHED = 200
# The pause between messages grows with the number of terminals, so that a full wall gets fewer and larger ones.
_PAUSE_S_PER_TERMINAL = 0.0005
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


class Viewer:
    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self._last_sent: dict[str, int | None] = {}  # The version of each watched recording's tail, by its id.
        self._allowance: float = BYTES_PER_SECOND  # How many bytes could be sent at once, at the time `_allowed_at`.
        self._allowed_at = 0.0
        self._has_asked = False  # Since its last message.
        self._may_lack = False
        self.is_due = asyncio.Event()  # It is set while both of those hold.

    @property
    def watched(self) -> Collection[str]:
        return self._last_sent

    def watch(self, recordings: list[str]) -> None:
        self._last_sent = {name: self._last_sent.get(name) for name in recordings}

    def wake(self) -> None:
        self._may_lack = True
        if self._has_asked:
            self.is_due.set()

    def ask(self) -> None:
        self._has_asked = True
        if self._may_lack:
            self.is_due.set()

    def next_message(self, tails: Tails) -> dict[str, Sequence[Raw]]:
        """Return what the viewer lacks, and take it to be sent."""
        message, size = {}, 0
        for name, version in list(self._last_sent.items()):
            if size < _FULL_MESSAGE_BYTES and (tail := tails.get(name)) and tail.version != version:
                frames = None if version is None else tail.frames_since(version)
                self._traffic.skips += version is not None and not frames
                message[name] = frames or [tail.encoded_screen]
                size += sum(map(len, message[name]))
                del self._last_sent[name]  # It goes to the back, behind any that this message has no room for.
                self._last_sent[name] = tail.version
        self._has_asked, self._may_lack = self._has_asked and not message, size >= _FULL_MESSAGE_BYTES
        self.is_due.clear()
        return message

    def spend(self, size: int, now: float) -> float:
        """Count a message, and return how long to wait before the next."""
        self._traffic.bytes_sent += size
        cap = max(BYTES_PER_SECOND, _BYTES_PER_SECOND_PER_TERMINAL * len(self._last_sent))
        self._allowance = min(cap, self._allowance + (now - self._allowed_at) * cap) - size
        self._allowed_at = now
        return max(_PAUSE_S_PER_TERMINAL * len(self._last_sent), -self._allowance / cap)


async def _take_requests(socket: WebSocket, viewer: Viewer, feed: FrameFeed) -> None:
    previous = None
    while True:
        if (request := await socket.receive_text()) != previous:
            viewer.watch(_WatchRequest.model_validate_json(previous := request).watch)
            feed.update(viewer)
        viewer.ask()


async def _send_messages(socket: WebSocket, viewer: Viewer, feed: FrameFeed) -> None:
    while await viewer.is_due.wait():
        if frames := viewer.next_message(feed.tails):
            message = encode(frames)
            await socket.send_text(message.decode())
            await asyncio.sleep(viewer.spend(len(message), asyncio.get_running_loop().time()))


def live_terminal_routes(store: Store, pace: Pace) -> APIRouter:
    router, traffic, feed = APIRouter(prefix="/api/terminals", tags=["terminals"]), Traffic(), FrameFeed(store, pace)

    @router.get("/traffic")
    def current_traffic() -> Traffic:
        """What live terminals have cost in bandwidth."""
        return traffic

    @router.websocket("/live")
    async def live(socket: WebSocket) -> None:
        await socket.accept()
        viewer = Viewer(traffic)
        traffic.viewers += 1
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(_send_messages(socket, viewer, feed))
                await _take_requests(socket, viewer, feed)
        except* WebSocketDisconnect:
            pass
        except* (ValidationError, KeyError):
            with suppress(WebSocketDisconnect):
                await socket.close(1003, f'Send {{"watch": [ids]}}, with {_MOST_WATCHED} at most.')
        finally:
            traffic.viewers -= 1
            viewer.watch([])
            feed.update(viewer)

    return router
