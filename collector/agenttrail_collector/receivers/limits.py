"""How much a client may ask of a collector, and the refusals. docs/performance.md states them."""

import logging
import resource
import time
from collections.abc import AsyncIterator

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agenttrail_collector.auth.access import INGEST_PATHS

logger = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 64 * 2**20  # Of OTLP, after decompression.
MAX_RECORDS = 100_000
MAX_FIELDS = 2_000_000
MAX_SHARED_BYTES = 2**30  # Of a request's resources and scopes, counted once for each record.
MAX_RESOURCE_BYTES = 2**20  # One resource and its scope together.
MAX_RECORD_BYTES = 8 * 2**20
MAX_RECORD_FIELDS = 250_000
MAX_NESTING = 100  # Protobuf's own limit.
MAX_REPORT_BYTES = 4 * 2**20
MAX_API_BYTES = 2**20
MAX_HEAD_BYTES = 2**16
MAX_SOCKET_MESSAGE_BYTES = 2**16
MAX_CONNECTIONS = 500  # For HTTP and WebSocket together. gRPC may have as many again.
FIRST_REQUEST_S = 30
_DESCRIPTORS = 8 * MAX_CONNECTIONS
_WARN_EVERY_S = 60


class ThrottledLog:
    """Logs why clients are being refused. A message that repeats is logged once a minute at most."""

    def __init__(self) -> None:
        self._last, self._quiet_until = "", 0.0

    def warn(self, message: str) -> None:
        if message != self._last or time.monotonic() >= self._quiet_until:
            self._last, self._quiet_until = message, time.monotonic() + _WARN_EVERY_S
            logger.warning("%s", message)


def size_limit_message(limit: int) -> str:
    return f"This request can be {limit // 2**20} MiB at most, also after decompression."


def check_declared_size(request: Request, limit: int) -> None:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise HTTPException(413, size_limit_message(limit))


async def chunks_of(request: Request, limit: int) -> AsyncIterator[bytes]:
    check_declared_size(request, limit)
    size = 0
    try:
        async for chunk in request.stream():
            if (size := size + len(chunk)) > limit:
                raise HTTPException(413, size_limit_message(limit))
            yield chunk
    except ClientDisconnect:
        raise HTTPException(400, "The request was cut short.") from None


async def read_body(request: Request, limit: int) -> bytes:
    body = bytearray()
    async for chunk in chunks_of(request, limit):
        body += chunk
    return bytes(body)


class SmallBodies:
    """Limits each request's body to `MAX_API_BYTES`. The ingest routes have limits of their own."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"].startswith(INGEST_PATHS):
            return await self._app(scope, receive, send)
        try:
            unread = [{"type": "http.request", "body": await read_body(Request(scope, receive), MAX_API_BYTES)}]
        except HTTPException as error:
            return await JSONResponse({"detail": error.detail}, error.status_code)(scope, receive, send)

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)


def allow_descriptors() -> None:
    """Raise the limit on open files, since a shell's usual one (256 on macOS) is below `MAX_CONNECTIONS`."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
