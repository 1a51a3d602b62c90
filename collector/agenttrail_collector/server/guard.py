"""Close every HTTP and WebSocket route but `/healthz` to those without a credential.

No cookie counts, because browsers send a cookie to every port of a host. Our pages keep a key in their origin's
storage and add it to each request. A browser cannot do that when it follows a link, so the pages themselves are open.
They come from an application of their own, which has no store.
"""

from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from agenttrail_collector.auth.access import Access, Role, may
from agenttrail_collector.auth.device_sign_in import DeviceSignIn
from agenttrail_collector.receivers.http import refusal

SIGN_IN_PATH = "/sign-in"
PAIR_PATH = "/pair"
_POLICY_VIOLATION = 1008
_KEY_HEADER = "agenttrail-key"  # A proxy in front of us may need `Authorization` for its own password.
_SUBPROTOCOL = "agenttrail"  # A page can add no header to a WebSocket, so it offers this and then its key.
_NOT_PAGES = ("/api/", "/v1/", "/mcp", "/metrics", "/openapi.json")
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "  # xterm.js writes styles.
        b"base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    ),
    (b"x-frame-options", b"DENY"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]
_REASONS: dict[Role | None, str] = {
    None: "Send `Authorization: Bearer TOKEN`.",
    "sender": "This token can only send.",
    "scraper": "This token can only scrape.",
    "browser": "A browser's key can only read the API, bookmark, mark or forget sessions, and pass on signed answers.",
}


def _opens_pages(connection: HTTPConnection) -> bool:
    """A program that asks for a page without the token is still refused, as on any other route."""
    return (
        "text/html" in connection.headers.get("accept", "")
        or connection.scope["path"].startswith("/static/")
        or not {"token", "handover"}.isdisjoint(connection.query_params)
    )


def _browser_keys(connection: HTTPConnection) -> list[str]:
    return [connection.headers.get(_KEY_HEADER, ""), *connection.scope.get("subprotocols", ())]


class Guard:
    def __init__(self, app: ASGIApp, pages: ASGIApp, access: Access, devices: DeviceSignIn) -> None:
        self._app, self._pages, self._access, self._devices = app, pages, access, devices

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        connection = HTTPConnection(scope)
        if scope["type"] == "websocket":
            send = self._until_revoked(connection, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS, *self._old_cookie_removal(connection)]
            elif message["type"] == "websocket.accept" and _SUBPROTOCOL in scope.get("subprotocols", ()):
                message["subprotocol"] = _SUBPROTOCOL
            await send(message)

        answer = self._answer(connection)
        # No browser can ask for an OTLP reply, and terminals get hundreds a second.
        is_otlp = answer is self._app and scope.get("method") == "POST" and scope["path"].startswith("/v1/")
        await answer(scope, receive, send if is_otlp else send_with_headers)

    def _until_revoked(self, connection: HTTPConnection, send: Send) -> Send:
        """A device's socket gets no message after its revocation, and is closed instead."""
        if not (key := next(filter(self._devices.is_key, _browser_keys(connection)), None)):
            return send
        is_closed = False

        async def send_while_trusted(message: Message) -> None:
            nonlocal is_closed
            if is_closed:
                return
            is_closed = not self._devices.is_key(key)
            await send({"type": "websocket.close", "code": _POLICY_VIOLATION} if is_closed else message)

        return send_while_trusted

    def _answer(self, connection: HTTPConnection) -> ASGIApp:
        """Return what answers this request: the application, the pages or a refusal."""
        method, path = connection.scope.get("method"), connection.scope["path"]
        if path == "/healthz":
            return self._app
        if method == "POST" and path in (SIGN_IN_PATH, PAIR_PATH):
            return self._pages
        role = self._role(connection)
        if method in ("GET", "HEAD") and not path.startswith(_NOT_PAGES):
            return self._pages if role == "owner" or _opens_pages(connection) else _refuse(connection, role)
        return self._app if role and may(role, method or "GET", path) else _refuse(connection, role)

    def _role(self, connection: HTTPConnection) -> Role | None:
        if role := self._access.bearer_role(connection.headers.get("authorization", "")):
            return role
        keys = _browser_keys(connection)
        return "browser" if any(self._access.is_browser_key(key) or self._devices.is_key(key) for key in keys) else None

    def _old_cookie_removal(self, connection: HTTPConnection) -> list[tuple[bytes, bytes]]:
        name = self._access.old_cookie_name
        return [(b"set-cookie", f"{name}=; Max-Age=0; Path=/".encode())] if name in connection.cookies else []


def _refuse(connection: HTTPConnection, role: Role | None) -> ASGIApp:
    if connection.scope["type"] == "websocket":
        return WebSocketClose(_POLICY_VIOLATION)
    status = 403 if role else 401
    if connection.scope["path"].startswith("/v1/"):
        response = refusal(Request(connection.scope), status, _REASONS[role])
    else:
        response = JSONResponse({"detail": _REASONS[role]}, status)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response
