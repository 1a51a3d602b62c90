"""Who can reach each route. The routes are taken from the application, so a new one is covered without being listed."""

import re
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue
from types import SimpleNamespace

import grpc
import httpx2
import pytest
from starlette.routing import Mount, WebSocketRoute
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from agenttrail.control.messages import SignedAction
from agenttrail.devices.invitations import invite
from agenttrail.devices.registry import Devices
from agenttrail.sending.credentials import derive
from agenttrail.settings import Settings
from agenttrail_cli.wiring.application import create_app
from agenttrail_cli.wiring.receiving import receiver_for
from agenttrail_collector.auth.access import Access
from agenttrail_collector.receivers.pipeline import SIGNALS
from agenttrail_collector.server.health import health_routes
from agenttrail_collector.server.metrics import Metrics, metrics_routes
from agenttrail_collector.store.writer import Store
from support.browser.answering import pair
from support.browser.devices import Phone
from support.world import PATIENCE_S, World

SENDING = {
    *(f"POST /v1/{name}" for name in ("logs", "traces", "metrics")),
    *(f"GRPC /{signal.service}/Export" for signal in SIGNALS.values()),
    *("GET /api/ingest", "POST /api/ingest/report", "WEBSOCKET /v1/control"),
}
PAGES = ("/", "/timeline", "/bookmarks", "/compare", "/usage", "/sessions/x", "/recordings/x")
OPEN = {"GET /healthz", "GET /static/app.js"}
HOLDERS = ["nobody", "a signed-out browser", "a guesser", "a sender", "a scraper", "a browser", "the owner"]
HOLDERS += ["a sender posing as a browser", "an old cookie", "an old cookie's value", "the key in a cookie"]
HOLDERS += ["a paired device", "a revoked device", "a device's id", "a pairing link"]
# What a page can send without asking first, and then what it could send if it had a key and the collector agreed.
FROM_ANOTHER_PAGE = """async ([url, routes, key]) => {
    const reached = [];
    for (const route of routes) {
        const [method, path] = route.split(" ");
        const attempt = (options) => fetch(url + path, { method, credentials: "include", ...options });
        if (method === "WEBSOCKET") {
            const socket = new WebSocket(url.replace("http", "ws") + path, ["agenttrail"]);
            await new Promise((done) => {
                socket.onopen = () => done(reached.push(route));
                socket.onerror = done;
            });
        } else {
            if (method === "GET" || method === "POST") await attempt({ mode: "no-cors" }).catch(() => {});
            await attempt({ headers: { "Agenttrail-Key": key } }).then(() => reached.push(route), () => {});
        }
    }
    return reached;
}"""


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
def own_world(tmp_path_factory):
    yield (world := World(tmp_path_factory.mktemp("routes")))
    world.close()


@pytest.fixture(scope="module")
def server(own_world):
    return own_world.serve("collect")


@pytest.fixture(scope="module")
def pairings(own_world, server):
    """What the collector replied to two devices, of which one has been revoked, and a link that is still unused."""

    def pair(name):
        headers, body = {"agenttrail-token": invite(own_world.data, name)}, {"public_key": Phone().public_key}
        return server.client.post("/pair", headers=headers, json=body).raise_for_status().json()

    pairings = SimpleNamespace(paired=pair("paired"), revoked=pair("revoked"), link=invite(own_world.data, None))
    Devices(own_world.data).revoke("revoked")
    return pairings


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
    assert {"WEBSOCKET /api/control/live", "WEBSOCKET /v1/control", "POST /api/control/x"} < found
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
def test_each_credential_opens_exactly_its_own_routes(server, routes, pairings, holder):
    send, scrape, key, old = (derive(server.token, purpose) for purpose in ("send", "scrape", "browser", "cookie"))
    cookie_name = f"agenttrail_{derive(server.token, 'cookie', 'name')[-8:]}"
    reading = {route for route in routes - SENDING if route.startswith(("GET /api/", "WEBSOCKET /api/"))}
    changing = {"POST /api/bookmarks", "PATCH /api/bookmarks/x", "DELETE /api/bookmarks/x", "POST /api/forget"}
    changing |= {"POST /api/sessions/x/read", "POST /api/sessions/x/dismiss", "POST /api/control/x"}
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
        "a paired device": (everywhere(pairings.paired["key"]), reading | changing),
        "a revoked device": (everywhere(pairings.revoked["key"]), set()),
        "a device's id": (everywhere(f"agt_device_{pairings.paired['id']}_{pairings.revoked['key'][-48:]}"), set()),
        "a pairing link": (everywhere(pairings.link), set()),
    }[holder]
    with httpx2.Client(base_url=server.url, timeout=PATIENCE_S) as client:
        assert {route for route in routes if admits(server, client, route, headers)} == expected | OPEN
        if holder != "a pairing link":  # Being let through to the route is not enough to pair or to answer.
            stranger, given = Phone(), next(iter(headers.values()), "").removeprefix("Bearer ")
            asked = {"headers": headers | {"agenttrail-token": given}, "json": {"public_key": stranger.public_key}}
            assert client.post("/pair", **asked).status_code == 401
            forged = SignedAction(pairings.paired["id"], "{}", "")
            body = vars(forged) | {"signature": stranger.sign(forged.signed_bytes())}
            assert client.post("/api/control/x", headers=headers, json=body).status_code in (401, 403)


@pytest.mark.soak
def test_a_page_from_another_port_gets_nothing_from_a_paired_browser(own_world, server, routes, pairings, page):
    pair(page, own_world, "laptop")
    with ThreadingHTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as other:
        threading.Thread(target=other.serve_forever, args=[0.01], daemon=True).start()
        (visit := page.context.new_page()).goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    # The page is not told what the collector answered, but the browser's own tools are.
    tools, statuses = page.context.new_cdp_session(visit), []
    tools.send("Network.enable")
    tools.on("Network.responseReceivedExtraInfo", lambda response: statuses.append(response["statusCode"]))
    tried = sorted({route for route in routes - OPEN if not route.startswith("GRPC")} | {"POST /pair", "POST /sign-in"})

    assert visit.evaluate(FROM_ANOTHER_PAGE, [server.url, tried, pairings.paired["key"]]) == []
    assert (set(statuses), len(statuses) > len(tried) / 2) == ({401}, True)
    assert visit.evaluate("async () => [localStorage.length, await indexedDB.databases()]") == [0, []]
    with visit.expect_console_message(lambda message: "frame-ancestors" in message.text):
        visit.set_content(f'<iframe src="{server.url}/"></iframe>')
    assert visit.frames[1].locator("#app").count() == 0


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
