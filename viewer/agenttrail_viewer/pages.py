"""All that is served without a credential: the pages' one HTML file, its script and styles, signing in and pairing.

A link with `?token=` is redirected at once, so that the browser's history does not list it. The new address has a
handover code, which works once. The page at that address carries the browser's key, and its script stores the key and
takes the code out of the address. So signing in costs no request after the script has loaded.
"""

import re
from html import escape
from urllib.parse import quote, unquote, urlencode

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from typing_extensions import TypedDict

from agenttrail.errors import AgenttrailError
from agenttrail_collector.auth.device_sign_in import DeviceSignIn
from agenttrail_collector.auth.sign_in import SignIn, SignInRefused
from agenttrail_collector.receivers.limits import read_body
from agenttrail_collector.server.guard import PAIR_PATH, SIGN_IN_PATH
from agenttrail_viewer import STATIC

_PAGE_PATHS = re.compile(r"/((timeline|bookmarks|compare|usage|file|recordings/[^/]+)/?|sessions/.*)?")
_TOKEN_HEADER = "agenttrail-token"
_LONGEST_PAIRING_BYTES = 2000
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


class SignInReply(TypedDict):
    """What `POST /sign-in` gives for a valid token."""

    key: str


class PairReply(TypedDict):
    """What `POST /pair` gives for a pairing link's secret: the key that signs the browser in, and the device."""

    key: str
    id: str
    name: str


class _Pairing(msgspec.Struct):
    public_key: str
    name: str = "Browser"  # It is used if `pair` was given none.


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


def pages_app(sign_in: SignIn, devices: DeviceSignIn) -> Starlette:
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

    async def pair(request: Request) -> Response:
        """Trust a public key, in exchange for a link's secret. That comes in the same header as a pasted token."""
        secret = request.headers.get(_TOKEN_HEADER, "")
        if not secret:
            raise HTTPException(401, "Only a link from `agenttrail pair` can pair a device.", _CHALLENGE)
        try:
            asked = msgspec.json.decode(await read_body(request, _LONGEST_PAIRING_BYTES), type=_Pairing)
            device = await run_in_threadpool(devices.pair, secret, asked.public_key, asked.name)
        except (msgspec.DecodeError, UnicodeError):
            raise HTTPException(422, "Send a JSON object with `public_key`, and optionally `name`.") from None
        except AgenttrailError as refusal:
            raise HTTPException(401, str(refusal), _CHALLENGE) from None
        return JSONResponse(PairReply(key=devices.key_of(device.id), id=device.id, name=device.name))

    routes = [
        Mount("/static", StaticFiles(directory=STATIC)),
        Route(SIGN_IN_PATH, exchange_token, methods=["POST"]),
        Route(PAIR_PATH, pair, methods=["POST"]),
        Route("/{path:path}", page),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: _explain})
