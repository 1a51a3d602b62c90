"""Tell open pages that the store has changed. All are told together, so that they then ask for the same things."""

import asyncio
import sqlite3
from contextlib import suppress

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from typing_extensions import TypedDict

from agenttrail_collector.receivers.pacing import Pace
from agenttrail_collector.store.writer import Store

_POLL_S = 0.05
# Each message makes a page fetch what has changed, so the gap between two grows with the terminals' pause.
_LEAST_GAP_S = 0.05
_LONGEST_GAP_S = 0.25
_PAUSES_A_GAP = 4
_MESSAGE = "SELECT revision, (SELECT count(*) FROM replaced) FROM store"


class LiveMessage(TypedDict):
    """What the WebSocket `/api/live` sends. `replaced` counts the sessions that another has taken the place of."""

    revision: int
    replaced: int


class _RevisionFeed:
    """Use it on the event loop. It follows the store only while a page is open."""

    def __init__(self, store: Store, pace: Pace) -> None:
        self._store, self._pace = store, pace
        self._pages: set[asyncio.Event] = set()
        self._following: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()
        self._message: LiveMessage | None = None

    def _read(self) -> LiveMessage:
        with self._store.readers.view() as db:
            revision, replaced = db.execute(_MESSAGE).fetchone()
        return LiveMessage(revision=revision, replaced=replaced)

    async def _follow(self) -> None:
        try:
            with self._store.changes.waking_task(self._changed, _POLL_S):
                while self._pages:
                    self._changed.clear()
                    with suppress(sqlite3.Error):  # The pages' own requests meet the same fault, and report it.
                        self._message = await asyncio.to_thread(self._read)
                    for woken in self._pages:
                        woken.set()
                    await asyncio.sleep(min(_LONGEST_GAP_S, _LEAST_GAP_S + _PAUSES_A_GAP * self._pace.pause_s))
                    await self._changed.wait()
        finally:
            self._following = None

    async def serve(self, socket: WebSocket) -> None:
        """Send the revision, and again whenever it moves. A page that is slow to read skips those in between."""
        self._pages.add(woken := asyncio.Event())
        if not self._following:
            self._changed = asyncio.Event()
            self._following = asyncio.create_task(self._follow())
        self._changed.set()
        closed, sent = asyncio.ensure_future(socket.receive()), None
        closed.add_done_callback(lambda _: woken.set())
        try:
            while await woken.wait() and not closed.done():
                woken.clear()
                if self._message != sent:
                    await socket.send_json(sent := self._message)
        finally:
            closed.cancel()
            self._pages.remove(woken)
            self._changed.set()


def revision_routes(store: Store, pace: Pace) -> APIRouter:
    router, feed = APIRouter(prefix="/api"), _RevisionFeed(store, pace)

    @router.websocket("/live")
    async def live(socket: WebSocket) -> None:
        await socket.accept()
        with suppress(WebSocketDisconnect):
            await feed.serve(socket)

    return router
