"""All that is served without a credential: the pages' one HTML file, its script and styles, and signing in.

A link with `?token=` is redirected at once, so that the browser's history does not list it. The new address has a
handover code, which works once. The page at that address carries the browser's key, and its script stores the key and
takes the code out of the address. So signing in costs no request after the script has loaded.
"""

import re
from html import escape
from urllib.parse import quote, unquote, urlencode

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from typing_extensions import TypedDict

from agenttrail_collector.auth.sign_in import SignIn, SignInRefused
from agenttrail_collector.server.guard import SIGN_IN_PATH
from agenttrail_viewer import STATIC

_PAGE_PATHS = re.compile(r"/((timeline|bookmarks|compare|usage|file|recordings/[^/]+)/?|sessions/.*)?")
_TOKEN_HEADER = "agenttrail-token"
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


class SignInReply(TypedDict):
    """What `POST /sign-in` gives for a valid token."""

    key: str


def _html(status: int = 200, **for_script: str) -> Response:
    """Return the page, with a `meta` tag for each value that its script needs."""
    tags = "".join(f'<meta name="agenttrail-{name}" content="{escape(text)}" />' for name, text in for_script.items())
    text = (STATIC / "index.html").read_text(encoding="utf-8").replace("</head>", f"{tags}</head>")
    return HTMLResponse(text, status, _CHALLENGE if status == 401 else None)


def _redirect(request: Request, code: str) -> Response:
    """Redirect to one of our own pages. The address is relative, so that it also works on a forwarded port."""
    path = request.scope["path"] if _PAGE_PATHS.fullmatch(request.scope["path"]) else "/"
    query = [(name, value) for name, value in request.query_params.multi_items() if name not in ("token", "handover")]
    return RedirectResponse(f"{quote(path)}?{urlencode([*query, ('handover', code)])}", 303)


def _explain(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse({"detail": error.detail}, error.status_code, error.headers)


def pages_app(sign_in: SignIn) -> Starlette:
    def page(request: Request) -> Response:
        query = request.query_params
        try:
            if "token" in query:
                return _redirect(request, sign_in.start_handover(query["token"]))
            if not _PAGE_PATHS.fullmatch(request.scope["path"]):
                raise HTTPException(404)
            return _html(key=sign_in.finish_handover(query["handover"])) if "handover" in query else _html()
        except SignInRefused as refusal:
            return _html(401, refusal=str(refusal))

    def exchange_token(request: Request) -> Response:
        """Give the browser's key for a pasted token. It comes in a header, which no other origin's page can send."""
        try:
            return JSONResponse(SignInReply(key=sign_in.key_for(unquote(request.headers.get(_TOKEN_HEADER, "")))))
        except SignInRefused as refusal:
            raise HTTPException(401, str(refusal), _CHALLENGE) from None

    routes = [
        Mount("/static", StaticFiles(directory=STATIC)),
        Route(SIGN_IN_PATH, exchange_token, methods=["POST"]),
        Route("/{path:path}", page),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: _explain})
