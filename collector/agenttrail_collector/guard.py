"""Close every HTTP and WebSocket route but `/healthz` to those without a token.

A browser signs in with `?token=` and then holds a cookie. Browsers send that cookie from any page on the same
host, whatever its port, so it counts only on requests that our own pages make, and on following a link to one.
"""

from urllib.parse import quote, urlencode, urlsplit

from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from agenttrail_collector.access import Access
from agenttrail_collector.limits import INGEST_PATHS
from agenttrail_collector.otlp_http import refusal

_COOKIE_LIFE_S = 90 * 86_400
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "  # xterm.js writes styles.
        b"base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


def _is_page(connection: HTTPConnection) -> bool:
    return connection.scope.get("method") == "GET" and not connection.scope["path"].startswith(
        ("/api/", "/v1/", "/static/", "/mcp", "/metrics")
    )


class Guard:
    def __init__(self, app: ASGIApp, access: Access, public_url: str | None = None) -> None:
        self._app, self._access, self._public_host = app, access, urlsplit(public_url or "").netloc

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        answer = (
            None if scope["type"] == "lifespan" or scope["path"] == "/healthz" else self._answer(HTTPConnection(scope))
        )
        # No browser can ask for an OTLP reply, and terminals get a hundred a second.
        is_otlp = not answer and scope.get("method") == "POST" and scope["path"].startswith("/v1/")
        await (answer or self._app)(scope, receive, send if is_otlp else send_with_headers)

    def _answer(self, connection: HTTPConnection) -> ASGIApp | None:
        """Return the answer to give in the application's place, if there is one."""
        role = self._access.bearer_role(connection.headers.get("authorization", ""))
        ingest = connection.scope["path"].startswith(INGEST_PATHS)
        has_cookie = not ingest and self._cookie_counts(connection)
        if _is_page(connection) and (given := connection.query_params.get("token")) is not None:
            return self._sign_in(connection) if self._access.signs_in(given) or has_cookie else _refuse(connection, 401)
        allowed = {"owner": True, "sender": ingest, "scraper": connection.scope["path"] == "/metrics"}
        if has_cookie or (role and allowed[role]):
            return None
        return _refuse(connection, 403 if role else 401)

    def _cookie_counts(self, connection: HTTPConnection) -> bool:
        headers = connection.headers
        if not self._access.is_cookie(connection.cookies.get(self._access.cookie_name, "")):
            return False
        if "origin" in headers:
            return headers["origin"].partition("://")[2] in {headers.get("host"), self._public_host} - {""}
        if connection.scope.get("method", "GET") not in ("GET", "HEAD"):  # Browsers name the origin of every write.
            return False
        followed_link = _is_page(connection) and headers.get("sec-fetch-dest") == "document"
        return followed_link or headers.get("sec-fetch-site", "none") in ("same-origin", "none")

    def _sign_in(self, connection: HTTPConnection) -> Response:
        query = urlencode([pair for pair in connection.query_params.multi_items() if pair[0] != "token"])
        # Relative, so that it holds on any forwarded port; one slash, so that it cannot name another site.
        response = RedirectResponse(f"/{quote(connection.scope['path'].lstrip('/'))}{'?' if query else ''}{query}", 303)
        secure = connection.headers.get("x-forwarded-proto") == "https"
        response.set_cookie(self._access.cookie_name, self._access.cookie, _COOKIE_LIFE_S, httponly=True, secure=secure)
        return response


def _refuse(connection: HTTPConnection, status: int) -> ASGIApp:
    if connection.scope["type"] == "websocket":
        return WebSocketClose(1008)
    reason = "This token can only send, or only scrape." if status == 403 else "Send `Authorization: Bearer TOKEN`."
    if connection.scope["path"].startswith("/v1/"):
        response = refusal(Request(connection.scope), status, reason)
    elif _is_page(connection) and status == 401:
        advice = (
            "This browser is not signed in.\n\nRun `agenttrail open` where the collector runs, and follow its link.\n"
        )
        response = PlainTextResponse(advice, status)
    else:
        response = JSONResponse({"detail": reason}, status)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response
