"""`pair`, and what its link does in a browser."""

import asyncio
import io
import re
import shutil
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx2
import pytest
import segno
import trustme
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from agenttrail.devices.invitations import invite
from agenttrail.devices.registry import VARIABLE, Devices, trusted_device
from agenttrail.events import Session
from agenttrail.sending.credentials import derive
from support.browser.answering import pairing_link
from support.browser.devices import Phone
from support.harnesses.logs import event
from support.world import COMMAND, PATIENCE_S, World

pytestmark = pytest.mark.soak
STORED_KEY = """async () => {
    const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
    const database = await done(indexedDB.open("agenttrail"));
    const [{ privateKey }, ...others] = await done(database.transaction("device").objectStore("device").getAll());
    const exported = await crypto.subtle.exportKey("jwk", privateKey).then(() => "exported", (error) => error.name);
    return [privateKey.algorithm.namedCurve, exported, others.length];
}"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("pairing"))
    yield world, world.serve("collect")
    world.close()


@pytest.fixture
def site(shared):
    """A data folder with no device, and its collector."""
    shutil.rmtree(shared[0].data / "devices", ignore_errors=True)
    return shared


def post_pairing(server, secret, phone):
    body, headers = {"public_key": phone.public_key}, {"agenttrail-token": secret}
    return httpx2.post(f"{server.url}/pair", json=body, headers=headers, timeout=PATIENCE_S, verify=False)


def is_live(page):
    expect(page.locator("header.top").get_by_role("status")).to_have_text("live")


def test_the_link_signs_a_browser_in_once_until_it_is_revoked(site, page, browser):
    (world, server), addresses = site, []
    printed = world.run("pair", "--name", "<b>Zoë's</b> phone").stdout
    link = printed.splitlines()[0]
    segno.make_qr(link).terminal(code := io.StringIO(), compact=True, border=2)
    assert re.fullmatch(rf"{server.url}/#pair=agt_pair_[0-9a-f]{{32}}", link)
    assert code.getvalue() in printed

    page.on("request", lambda request: addresses.append(request.url))
    page.goto(link)
    expect(page.get_by_text("Paired as <b>Zoë's</b> phone")).to_be_visible()
    is_live(page)
    assert (page.url, [each for each in addresses if "agt_" in each]) == (f"{server.url}/", [])
    assert page.evaluate(STORED_KEY) == ["P-256", "InvalidAccessError", 0]
    (device,) = world.json("pair", "--list")
    assert re.fullmatch(rf"{device['id']}  [\d :-]+  <b>Zoë's</b> phone\n", world.run("pair", "--list").stdout)

    with browser.new_context() as context:
        (other := context.new_page()).goto(link)
        expect(other.get_by_role("alert")).to_contain_text("That pairing link has been used")
        expect(other.get_by_role("heading", level=1)).to_have_text("This browser is signed out")

    world.run("pair", "--revoke", device["name"])
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("This device has been revoked")
    assert Devices(world.data).pairings() == []


def test_a_link_pairs_an_open_page_or_is_pasted_and_a_bad_one_leaves_the_pairing(site, page):
    world, server = site
    page.goto(f"http://localhost:{server.port}/timeline")
    page.get_by_label("Or paste that link").fill(f"{server.url}/#pair={invite(world.data, None)}")
    page.keyboard.press("Enter")
    expect(page.get_by_text(re.compile("Paired as Chrome on (Linux|Mac)"))).to_be_visible()

    page.goto(f"{server.link}#pair={invite(world.data, 'with the token')}")
    expect(page.get_by_text("Paired as with the token")).to_be_visible()
    page.goto(f"{server.url}/#pair={invite(world.data, 'again')}")
    expect(page.get_by_text("Paired as again")).to_be_visible()
    page.goto(f"{server.url}/#pair=guess")
    expect(page.get_by_role("alert")).to_contain_text("That link did not pair this browser.")
    with page.expect_response(re.compile("/api/devices/")) as asked:
        page.reload()
    assert asked.value.json() == {"name": "again"}


@contextmanager
def tls_proxy(port):
    """Yield the port of a proxy on loopback that ends TLS and passes on all else."""
    context, loop = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), asyncio.new_event_loop()
    trustme.CA().issue_cert("laptop.test").configure_cert(context)

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65_536):
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    threading.Thread(target=loop.run_forever, daemon=True).start()
    proxy = asyncio.run_coroutine_threadsafe(asyncio.start_server(serve, "127.0.0.1", 0, ssl=context), loop).result()
    yield proxy.sockets[0].getsockname()[1]
    loop.call_soon_threadsafe(proxy.close)


def test_beyond_loopback_plain_http_says_what_to_do_and_https_pairs(site, browser):
    world, server = site
    advice = world.run("pair").stderr
    assert f"`tailscale serve --bg {server.port}`" in advice

    with tls_proxy(server.port) as port, browser.new_context(ignore_https_errors=True) as context:
        link = pairing_link(world, AGENTTRAIL_PUBLIC_URL=f"https://laptop.test:{port}")
        page = context.new_page()
        page.goto(link.replace(f"https://laptop.test:{port}", f"http://laptop.test:{server.port}"))
        expect(page.get_by_role("alert")).to_contain_text("only at an HTTPS address")

        page.goto(link)
        expect(page.get_by_text("Paired as phone")).to_be_visible()
        is_live(page)


def test_no_credential_pairs_and_of_two_collectors_one_takes_a_link(site):
    world, first = site
    servers = [first, world.serve("collect")]
    token = servers[0].token
    for given in ("", token, *(derive(token, purpose) for purpose in ("send", "scrape", "browser"))):
        assert post_pairing(servers[0], given, Phone()).status_code == 401
    assert servers[0].client.post("/pair", json={"public_key": Phone().public_key}).status_code == 401

    with ThreadPoolExecutor(6) as pool:
        for _ in range(10):
            replies = pool.map(post_pairing, servers * 3, [invite(world.data, None)] * 6, [Phone() for _ in range(6)])
            assert sorted(reply.status_code for reply in replies) == [200, 401, 401, 401, 401, 401]
    assert len(Devices(world.data).pairings()) == 10


def test_a_revoked_devices_open_socket_is_told_nothing_more(site):
    world, server = site
    key = post_pairing(server, invite(world.data, "phone"), Phone()).json()["key"]
    with connect(f"ws://127.0.0.1:{server.port}/api/live", subprotocols=["agenttrail", key]) as socket:
        socket.recv(PATIENCE_S)
        Devices(world.data).revoke("phone")
        with world.store() as store:
            store.send([event("prompt", 0, Session("claude-code", "after the revocation"))])
        with suppress(ConnectionClosed):
            while True:
                socket.recv(PATIENCE_S)

    assert socket.close_code == 1008
    assert httpx2.get(f"{server.url}/api/sessions", headers={"agenttrail-key": key}).status_code == 401


def test_env_prints_the_keys_that_a_remote_bridge_trusts(world, monkeypatch):
    assert "No device is paired" in world.run("env", "--control").stderr
    phone = Phone("Zoë's phone").pair(world.data)
    printed = dict(line.split("=", 1) for line in world.run("env", "--control").stdout.splitlines())
    monkeypatch.setenv(VARIABLE, printed[VARIABLE])

    assert list(printed) == ["AGENTTRAIL_URL", "AGENTTRAIL_TOKEN", "AGENTTRAIL_DEVICES"]
    assert trusted_device(world.home, phone.id) == phone.device


@pytest.mark.parametrize("recorder", ["run", "acp"])
def test_no_link_is_printed_in_a_terminal_that_is_recorded(world, recorder):
    result = world.run(recorder, "--", "sh", "-c", '"$@"', "sh", *COMMAND, "pair", status=1)

    assert "Pair from another terminal" in result.stdout + result.stderr
    assert not (world.data / "devices").exists()
