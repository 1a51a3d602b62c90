"""Open a listening socket, and serve the HTTP application on it."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import uvicorn
from starlette.types import ASGIApp

from agenttrail_collector.receivers.limits import MAX_SOCKET_MESSAGE_BYTES, LimitedConnection

# OpenTelemetry's exporters send every 5 s, which is also uvicorn's default here.
# Some of them do not send a request again if its connection has just been closed.
_KEEP_ALIVE_S = 600
_SHUTDOWN_GRACE_S = 3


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
        ws_max_size=MAX_SOCKET_MESSAGE_BYTES,
        ws_per_message_deflate=False,  # Compression would run on the one thread that serves every request.
        log_config=None,
        access_log=False,
        server_header=False,
        lifespan="off",
        timeout_graceful_shutdown=_SHUTDOWN_GRACE_S,
        timeout_keep_alive=_KEEP_ALIVE_S,
    )
    server = uvicorn.Server(config)
    with ThreadPoolExecutor(1, "http") as pool:
        serving = pool.submit(server.run, [listener.dup()])
        serving.add_done_callback(lambda _: stop.set())
        stop.wait()
        server.should_exit = True
    serving.result()
