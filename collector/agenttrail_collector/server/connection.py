"""One HTTP connection, within the limits that uvicorn's fast parser does not keep by itself."""

import asyncio

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from agenttrail_collector.receivers.limits import FIRST_REQUEST_S, MAX_CONNECTIONS, MAX_HEAD_BYTES, ThrottledLog

_LINGER_S = 1
_TOO_MANY = f"The collector has {MAX_CONNECTIONS} connections, which is the most that it takes. Try again shortly."
_TOO_MANY_REPLY = (
    "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\nContent-Type: text/plain\r\n"
    f"Content-Length: {len(_TOO_MANY)}\r\n\r\n{_TOO_MANY}"
).encode()
_NOT_HTTP = "This is not a valid HTTP request."
_LONG_HEAD = f"A request's URL and headers can be {MAX_HEAD_BYTES // 1024} KiB at most."


class LimitedConnection(HttpToolsProtocol):
    """Limits open connections and the size of headers. Uvicorn limits only requests."""

    _log = ThrottledLog()
    _head_bytes = 0  # How much has arrived since the last whole head, piece of a body or whole request.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        if len(self.connections) < MAX_CONNECTIONS:
            super().connection_made(transport)
            self.loop.call_later(FIRST_REQUEST_S, self._close_if_silent)
            return
        self._log.warn(_TOO_MANY)
        transport.set_protocol(asyncio.Protocol())
        transport.write(_TOO_MANY_REPLY)
        self.loop.call_later(_LINGER_S, transport.abort)  # Closing on an unread request would destroy the reply.

    def _close_if_silent(self) -> None:
        if self in self.connections and not self.cycle:  # A WebSocket has left this protocol.
            self.transport.close()

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._take_upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError:
            self.send_400_response(_NOT_HTTP)
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(_LONG_HEAD)

    def _take_upgrade(self, unparsed: bytes) -> None:
        if self._should_upgrade():
            self.handle_websocket_upgrade()
        elif self.parser.get_method() == b"CONNECT":
            self.send_400_response(_NOT_HTTP)
        else:
            head, self.parser = self._head_without_upgrade(), httptools.HttpRequestParser(self)
            self.data_received(head + unparsed)

    def _head_without_upgrade(self) -> bytes:
        """The parser skips the body of a request that offers another protocol, as Java's and `curl --http2`'s do."""
        first = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        return b"\r\n".join([first, *(b"%s: %s" % each for each in self.headers if each[0] != b"upgrade"), b"\r\n"])

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        if not self.parser.should_upgrade() or self._should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if not self.parser.should_upgrade():
            super().on_message_complete()
