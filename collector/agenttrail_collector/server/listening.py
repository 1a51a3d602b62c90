"""Open a listening socket, and serve the HTTP application on it."""

import asyncio
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import uvicorn
from starlette.types import ASGIApp

from agenttrail_collector.receivers.limits import MAX_SOCKET_MESSAGE_BYTES
from agenttrail_collector.server.connection import LimitedConnection

# OpenTelemetry's exporters send every 5 s, which is also uvicorn's default here.
# Some of them do not send a request again if its connection has just been closed.
_KEEP_ALIVE_S = 600
_SHUTDOWN_GRACE_S = 3


class _QuietServer(uvicorn.Server):
    """Is told when to stop. Uvicorn's own wakes ten times a second to look."""

    _wake: Callable[[], object] | None = None

    def stop(self) -> None:
        self.should_exit = True
        if self._wake:
            with suppress(RuntimeError):  # The loop has closed.
                self._wake()

    async def main_loop(self) -> None:
        stopping = (loop := asyncio.get_running_loop()).create_future()
        self._wake = partial(loop.call_soon_threadsafe, stopping.set_result, None)
        while not await self.on_tick(0):  # A tick sets the `Date` header.
            await asyncio.wait([stopping], timeout=1)


def listen(host: str, port: int, dual_stack: bool = False) -> socket.socket:
    """With `dual_stack`, the address `::` takes IPv4 connections too.

    Raises:
        OSError: The address cannot be bound.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, dualstack_ipv6=dual_stack and host == "::")
    # asyncio sets this only on sockets that it made. Without it, a short answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve_http(app: ASGIApp, listener: socket.socket, stop: threading.Event) -> None:
    """Serve until `stop` is set. The listener is left open, so the port stays ours for as long as it is announced."""
    config = uvicorn.Config(
        app,
        http=LimitedConnection,
        loop="uvloop",
        ws_max_size=MAX_SOCKET_MESSAGE_BYTES,
        ws_per_message_deflate=False,  # Compression would run on the one thread that serves every request.
        log_config=None,
        access_log=False,
        server_header=False,
        lifespan="off",
        timeout_graceful_shutdown=_SHUTDOWN_GRACE_S,
        timeout_keep_alive=_KEEP_ALIVE_S,
    )
    server = _QuietServer(config)
    with ThreadPoolExecutor(1, "http") as pool:
        serving = pool.submit(server.run, [listener.dup()])
        serving.add_done_callback(lambda _: stop.set())
        stop.wait()
        server.stop()
    serving.result()
