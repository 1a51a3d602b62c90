"""Answer once what several pages ask for at the same moment, while many terminals keep the collector busy.

This is no cache. A request shares only an answer whose making begins after it has arrived, so it misses no write.
"""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agenttrail_collector.receivers.pacing import Pace

# Pages fetch these after each change.
_PATHS = ("/api/sessions", "/api/events", "/api/attention", "/api/inbox", "/api/status")
_GATHERS_A_PAUSE = 3
_LONGEST_GATHER_S = 0.05


class SharedAnswers:
    """Put it behind the guard. These answers depend on the path and the query alone, and not on who asks."""

    def __init__(self, app: ASGIApp, pace: Pace) -> None:
        self._app, self._pace = app, pace
        self._gathering: dict[tuple[str, bytes], asyncio.Task[list[Message]]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or scope["path"] not in _PATHS or not self._pace.pause_s:
            await self._app(scope, receive, send)
            return
        key = scope["path"], scope["query_string"]
        if key not in self._gathering:
            self._gathering[key] = asyncio.create_task(self._answer(key, scope, receive))
        for message in await asyncio.shield(self._gathering[key]):
            await send({**message})  # The guard adds to its headers.

    async def _answer(self, key: tuple[str, bytes], scope: Scope, receive: Receive) -> list[Message]:
        messages: list[Message] = []

        async def keep(message: Message) -> None:
            messages.append(message)

        await asyncio.sleep(min(_LONGEST_GATHER_S, self._pace.pause_s / _GATHERS_A_PAUSE))
        del self._gathering[key]
        await self._app(scope, receive, keep)
        return messages
