import socket
import socketserver
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

import httpx2
import pytest
from playwright.sync_api import expect

from agenttrail.sending.credentials import derive
from support.harnesses.logs import Claude
from support.world import PATIENCE_S, eventually

pytestmark = pytest.mark.soak


@contextmanager
def serving(handler):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def status(page):
    return page.locator("header.top").get_by_role("status")


def _copy(source, target):
    with suppress(OSError):
        while data := source.recv(65_536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def test_the_link_works_through_any_forwarded_port(world, page):
    server = world.serve()

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", server.port)) as far:
                threading.Thread(target=_copy, args=[self.request, far], daemon=True).start()
                _copy(far, self.request)

    with serving(Forward) as port:
        page.goto(f"http://localhost:{port}/?token={server.token}&state=ended")
        expect(page.get_by_role("status")).to_have_text("live")
        Claude(world.home).turn(0, "Through the tunnel")
        expect(page.get_by_text("Through the tunnel")).to_be_visible()

    assert page.url == f"http://localhost:{port}/?state=ended"
    assert f"ssh -L {server.port}:127.0.0.1:{server.port} " in server.output


def test_a_server_on_another_port_is_sent_nothing_that_opens_the_store(studio, page):
    server, received = studio.server, []

    class DevServer(BaseHTTPRequestHandler):
        def do_GET(self):
            received.append(dict(self.headers))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f'<a href="{server.url}/sessions/checkout">Link</a>'.encode())

    page.goto(server.link)
    expect(status(page)).to_have_text("live")
    with serving(DevServer) as port:
        page.goto(f"http://127.0.0.1:{port}/")
        outcomes = page.evaluate(
            """async url => [
                await fetch(url + "/api/sessions", {credentials: "include"}).then(() => "read", () => "refused"),
                await new Promise(done => Object.assign(new WebSocket(url.replace("http", "ws") + "/api/live"),
                    {onmessage: () => done("read"), onerror: () => done("refused")})),
                localStorage.length,
            ]""",
            server.url,
        )
        page.get_by_text("Link").click()
    posing = {"Host": f"127.0.0.1:{server.port}", "Origin": server.url, "Sec-Fetch-Site": "same-origin"}
    replies = [httpx2.get(f"{server.url}/api/sessions", headers=each | posing, timeout=PATIENCE_S) for each in received]

    assert {reply.status_code for reply in replies} == {401}
    assert (outcomes, page.context.cookies()) == (["refused", "refused", 0], [])
    expect(page.locator("[data-glyph]").first).to_be_attached()


def test_a_link_signs_in_every_tab_and_leaves_no_credential_in_any_address(studio, page):
    server, asked, addresses = studio.server, f"{studio.server.url}/timeline?state=ended#end", []
    old_cookie = {"name": f"agenttrail_{derive(server.token, 'cookie', 'name')[-8:]}", "url": server.url}
    page.context.add_cookies([old_cookie | {"value": derive(server.token, "cookie"), "httpOnly": True}])
    page.goto(asked)
    expect(page.get_by_role("heading", level=1)).to_have_text("This browser is signed out")
    assert page.context.cookies() == []

    other = page.context.new_page()
    for each in (page, other):
        each.on("request", lambda request: addresses.append(request.url))
        each.on("websocket", lambda socket: addresses.append(socket.url))
    other.goto(server.link)
    for each in (page, other):
        expect(status(each)).to_have_text("live")
        assert each.url == asked

    history = page.context.new_cdp_session(other).send("Page.getNavigationHistory")["entries"]
    assert [entry["url"] for entry in history] == ["about:blank", asked]
    assert [address for address in addresses if "agt_" in address] == [server.link]
    other.goto(server.link)
    assert other.url == f"{server.url}/"


def test_the_field_signs_in_at_the_address_that_was_asked_for(studio, page, axe):
    asked = f"http://localhost:{studio.server.port}/sessions/checkout"
    page.goto(f"{asked}?token=stale")
    expect(page.get_by_role("alert")).to_contain_text("not this collector's token")
    assert (page.url, axe(page)) == (asked, [])

    field = page.get_by_label("Or paste that link")
    with page.expect_response("**/sign-in") as answer:
        field.fill(derive(studio.server.token, "send"))
        field.press("Enter")
    assert answer.value.status == 401
    field.fill(f"  {studio.server.link} ")
    field.press("Enter")

    expect(page.locator("[data-glyph]").first).to_be_attached()
    assert page.url.partition("?")[0] == asked


def test_an_open_page_signs_out_when_the_token_is_replaced_and_keeps_a_key_for_each_collector(world, page):
    Claude(world.home).turn(0, "A private prompt")
    first = world.serve(AGENTTRAIL_TOKEN="first+token&#")
    page.goto(first.link.replace("/?", "/timeline?"))
    expect(page.get_by_text("A private prompt")).to_be_visible()

    def restart(server, token):
        server.process.terminate()
        server.process.wait(PATIENCE_S)
        expect(status(page)).to_contain_text("not answering")
        return world.serve("collect", port=first.port, AGENTTRAIL_TOKEN=token)

    second = restart(first, "second%41+token")
    expect(status(page)).to_have_text("signed out")
    expect(page.get_by_role("alert")).to_contain_text("no longer accepts")
    expect(page.get_by_text("A private prompt")).to_have_count(0)

    page.get_by_label("Or paste that link").fill("second%41+token")
    page.get_by_role("button", name="Sign in").click()
    expect(status(page)).to_have_text("live")

    restart(second, "first+token&#")
    expect(status(page)).to_have_text("live")
    expect(page.get_by_text("A private prompt")).to_be_visible()
    assert page.url == f"{first.url}/timeline"


def test_the_browser_is_opened_with_a_link_that_works_once(world):
    opened, browser = world.root / "opened", world.root / "browser"
    browser.write_text(f"#!{sys.executable}\nimport sys\nprint(sys.argv[1], file=open({str(opened)!r}, 'w'))\n")
    browser.chmod(0o700)
    server = world.serve(BROWSER=str(browser), DISPLAY=":99")
    link = eventually(lambda: opened.exists() and opened.read_text().strip())

    assert [httpx2.get(link, timeout=PATIENCE_S).status_code for _ in range(2)] == [303, 401]
    assert (server.token in link, "ssh -L" in server.output) == (False, False)
