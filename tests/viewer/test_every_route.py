"""Who can reach each route. The routes are taken from the application, so a new one is covered without being listed."""

import re
from contextlib import closing
from queue import SimpleQueue

import grpc
import httpx2
import pytest
from starlette.routing import Mount, WebSocketRoute
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from agenttrail.sending.credentials import derive
from agenttrail.settings import Settings
from agenttrail_cli.wiring.application import create_app
from agenttrail_cli.wiring.receiving import receiver_for
from agenttrail_collector.auth.access import Access
from agenttrail_collector.receivers.pipeline import SIGNALS
from agenttrail_collector.server.health import health_routes
from agenttrail_collector.server.metrics import Metrics, metrics_routes
from agenttrail_collector.store.writer import Store
from support.world import PATIENCE_S, World

SENDING = {
    *(f"POST /v1/{name}" for name in ("logs", "traces", "metrics")),
    *(f"GRPC /{signal.service}/Export" for signal in SIGNALS.values()),
    *("GET /api/ingest", "POST /api/ingest/report"),
}
PAGES = ("/", "/timeline", "/bookmarks", "/compare", "/usage", "/sessions/x", "/recordings/x")
OPEN = {"GET /healthz", "GET /static/app.js"}
HOLDERS = ["nobody", "a signed-out browser", "a guesser", "a sender", "a scraper", "a browser", "the owner"]
HOLDERS += ["a sender posing as a browser", "an old cookie", "an old cookie's value", "the key in a cookie"]


def walk(routes):
    for route in routes:
        if isinstance(route, Mount):
            yield f"GET {route.path}/app.js"
        elif isinstance(route, WebSocketRoute):
            yield f"WEBSOCKET {route.path}"
        elif hasattr(route, "methods"):
            yield from (f"{method} {re.sub('{.*?}', 'x', route.path)}" for method in route.methods)
        else:
            yield from walk(route.original_router.routes)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("routes"))
    yield world.serve("collect")
    world.close()


@pytest.fixture(scope="module")
def routes(server, tmp_path_factory):
    with closing(Store(home := tmp_path_factory.mktemp("app"))) as store:
        app = create_app(
            receiver_for(store), Access("t"), Settings(home=home), [health_routes("s"), metrics_routes(Metrics(store))]
        )
    pages = app._pages
    while not hasattr(app, "routes"):
        app = app._app
    assert {*walk(pages.routes)} == {"GET /static/app.js", "POST /sign-in", "POST /pair", "GET /x", "HEAD /x"}
    found = {*walk(app.routes), *(f"GRPC /{signal.service}/Export" for signal in SIGNALS.values())}
    found |= {"GET /static/app.js", *(f"GET {path}" for path in PAGES)}
    served = server.client.get("/openapi.json").json()["paths"]
    assert {f"{method.upper()} {re.sub('{.*?}', 'x', path)}" for path in served for method in served[path]} < found
    assert {"WEBSOCKET /api/live", "WEBSOCKET /api/terminals/live", "POST /mcp", "GET /openapi.json"} < found
    return found


def admits(server, client, route, headers):
    method, path = route.split()
    if method == "GRPC":
        with grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}") as channel:
            return channel.unary_unary(path).future(b"", PATIENCE_S, [*headers.items()]).code() == grpc.StatusCode.OK
    if method == "WEBSOCKET":
        try:
            with connect(f"ws://127.0.0.1:{server.port}{path}", additional_headers=headers, open_timeout=PATIENCE_S):
                return True
        except InvalidStatus:
            return False
    return client.request(method, path, headers=headers).status_code not in (401, 403)


def everywhere(value):
    """Offer a value in each header that can hold a credential."""
    return {"authorization": f"Bearer {value}", "agenttrail-key": value, "sec-websocket-protocol": value}


@pytest.mark.parametrize("holder", HOLDERS)
def test_each_credential_opens_exactly_its_own_routes(server, routes, holder):
    send, scrape, key, old = (derive(server.token, purpose) for purpose in ("send", "scrape", "browser", "cookie"))
    cookie_name = f"agenttrail_{derive(server.token, 'cookie', 'name')[-8:]}"
    reading = {route for route in routes - SENDING if route.startswith(("GET /api/", "WEBSOCKET /api/"))}
    changing = {"POST /api/bookmarks", "PATCH /api/bookmarks/x", "DELETE /api/bookmarks/x", "POST /api/forget"}
    changing |= {"POST /api/sessions/x/read", "POST /api/sessions/x/dismiss"}
    headers, expected = {
        "nobody": ({}, set()),
        "a signed-out browser": ({"accept": "text/html"}, {f"GET {path}" for path in PAGES}),
        "a guesser": ({"authorization": f"Bearer {server.token[:-1]}", "agenttrail-key": key[:-1]}, set()),
        "a sender": ({"authorization": f"Bearer {send}"}, SENDING),
        "a scraper": ({"authorization": f"Bearer {scrape}"}, {"GET /metrics"}),
        "a browser": ({"agenttrail-key": key, "authorization": "Basic YTpi"}, reading | changing),
        "the owner": ({"authorization": f"Bearer {server.token}"}, routes),
        "a sender posing as a browser": ({"agenttrail-key": send}, set()),
        "an old cookie": ({"cookie": f"{cookie_name}={old}", "origin": server.url}, set()),
        "an old cookie's value": (everywhere(old), set()),
        "the key in a cookie": ({"cookie": f"{cookie_name}={key}", "origin": server.url}, set()),
    }[holder]
    with httpx2.Client(base_url=server.url, timeout=PATIENCE_S) as client:
        assert {route for route in routes if admits(server, client, route, headers)} == expected | OPEN


def test_the_send_only_token_neither_signs_in_nor_reads_through_a_path_that_begins_as_its_own(server):
    send = derive(server.token, "send")
    with httpx2.Client(base_url=server.url, timeout=PATIENCE_S) as client:
        assert client.get("/", params={"token": send}).status_code == 401
        for path in ("/v1/%2e%2e/api/sessions", "/api/ingest/%2e%2e/sessions", "/v1/%2e%2e/static/app.js"):
            assert client.get(path, headers={"Authorization": f"Bearer {send}"}).status_code == 404


def test_grpc_refuses_a_stranger_without_waiting_for_its_message(server):
    silence = SimpleQueue()
    with grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}") as channel:
        call = channel.stream_unary(f"/{SIGNALS['logs'].service}/Export").future(iter(silence.get, None), PATIENCE_S)
        assert call.code() == grpc.StatusCode.UNAUTHENTICATED
    silence.put(None)
