"""Plain HTTP to an endpoint on this machine, at a small part of a general client's cost.

A terminal makes several requests a second, and shares the processors with the collector and the agents. The replies
and errors are httpx's, so that one classifier reads them all.
"""

import select
import socket
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

import httptools
import httpx2

from agenttrail.sending.address import is_loopback

_READ_BYTES = 2**16
_MOST_REPLY_BYTES = 2**24
_FRAMING_HEADERS = (b"content-length", b"transfer-encoding")


def is_plain_loopback(url: str) -> bool:
    """Say whether the URL is only `http`, a name of this machine and a port."""
    with suppress(ValueError):
        parts = urlsplit(url)
        return is_loopback(url) and bool(parts.port) and url == f"http://{parts.netloc}" and "@" not in url
    return False


class _Reply:
    """Collects what its parser finds."""

    def __init__(self) -> None:
        self.parser = httptools.HttpResponseParser(self)
        self.headers: list[tuple[bytes, bytes]] = []
        self.body = bytearray()
        self.is_begun = self.is_complete = self.keeps_alive = False

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name, value))

    def on_headers_complete(self) -> None:
        self.is_begun = self.parser.get_status_code() >= 200  # Any before it are only about progress.
        self.keeps_alive = self.parser.should_keep_alive()

    def on_body(self, piece: bytes) -> None:
        self.body += piece

    def on_message_complete(self) -> None:
        self.is_complete = self.is_begun

    def ends_with_its_connection(self) -> bool:
        return self.is_begun and not any(name.lower() in _FRAMING_HEADERS for name, _ in self.headers)


class LocalClient:
    """Keeps one connection open, for one thread at a time. It never opens another within a request."""

    def __init__(self, timeout_s: float, token: str | None) -> None:
        self._timeout_s = timeout_s
        self._authorization = f"Authorization: Bearer {token}\r\n" if token else ""
        self._socket: socket.socket | None = None

    def is_connected(self) -> bool:
        """Say whether the last request's connection is still open. Ask before each request, which otherwise fails."""
        if self._socket:
            (poll := select.poll()).register(self._socket, select.POLLIN)
            if poll.poll(0):  # The other end has closed it.
                self.close()
        return self._socket is not None

    def request(
        self, method: str, url: str, *, content: bytes = b"", headers: Mapping[str, str] | None = None
    ) -> httpx2.Response:
        address = urlsplit(url)
        head = f"{method} {address.path} HTTP/1.1\r\nHost: {address.netloc}\r\nContent-Length: {len(content)}\r\n"
        others = "".join([f"{name}: {value}\r\n" for name, value in (headers or {}).items()])
        try:
            if not self._socket:
                self._socket = socket.create_connection((address.hostname, address.port or 0), self._timeout_s)
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with suppress(BrokenPipeError, ConnectionResetError):  # It may have answered before it had read all.
                self._socket.sendall(f"{head}{self._authorization}{others}\r\n".encode() + content)
            return self._response(self._socket)
        except BaseException as error:
            self.close()  # The rest of this reply must not be taken for the next one.
            if isinstance(error, OSError | httptools.HttpParserError | httptools.HttpParserUpgrade):
                raise httpx2.TransportError(str(error)) from error
            raise

    def _response(self, connection: socket.socket) -> httpx2.Response:
        reply, size = _Reply(), 0
        while not reply.is_complete and (data := connection.recv(_READ_BYTES)):
            if (size := size + len(data)) > _MOST_REPLY_BYTES:
                raise ConnectionError("Its reply is too long")
            reply.parser.feed_data(data)
        if not (reply.is_complete or reply.ends_with_its_connection()):
            raise ConnectionError("It closed the connection before the end of a reply")
        if not reply.keeps_alive:
            self.close()
        return httpx2.Response(reply.parser.get_status_code(), headers=reply.headers, content=bytes(reply.body))

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None
