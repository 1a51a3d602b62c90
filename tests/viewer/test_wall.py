"""The wall, in real Chromium, with real programs under the bridge."""

import json
import re
import time

import pytest
from playwright.sync_api import expect

from support.harnesses.logs import START, Claude, event
from support.terminals.programs import Program
from support.world import eventually

pytestmark = pytest.mark.soak

ATTACK = "<script>alert(1)</script><img src=x onerror=alert(2)>"
SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture
def traffic(quiet_page):
    """Every message on the page's terminal socket."""
    messages = {"sent": [], "received": []}

    def listen(socket):
        if socket.url.endswith("/terminals/live"):
            socket.on("framesent", lambda text: messages["sent"].append(json.loads(text)))
            socket.on("framereceived", lambda text: messages["received"].append(json.loads(text)))

    quiet_page.on("websocket", listen)
    return messages


def drawn(traffic):
    return "".join(frame["body"] for news in traffic["received"] for frames in news.values() for frame in frames)


def screen(page):
    return page.locator(".card .xterm-rows")


def test_a_card_appears_with_its_labels_and_follows_the_terminal(live, quiet_page):
    page = quiet_page
    page.goto(live.server.link)
    live.program.show("first line\n")

    expect(page.locator(".card header > *")).to_have_text(["builder", "terminal", "T-1", re.compile(r"working \d")])
    expect(screen(page)).to_contain_text("first line")
    live.program.show("second 設定 🚚\n")
    expect(screen(page)).to_contain_text("second 設定 🚚")

    live.server.client.put(f"/api/sessions/{live.program.row(live.server)['key']}/ticket", json={"ticket": "T-2"})
    expect(page.locator(".card header .badge")).to_have_text("T-2")
    live.program.exit()
    expect(page.locator(".card .state")).to_have_text("ended")
    expect(screen(page)).to_contain_text("second")


def test_each_card_shows_its_own_terminal(world, live, quiet_page):
    live.program.show("from the builder\n").row(live.server)
    other = Program(world, "reviewer").show("from the reviewer\n")
    quiet_page.goto(live.server.link)

    expect(quiet_page.locator(".card h2")).to_have_text(["builder", "reviewer"])
    expect(screen(quiet_page)).to_have_text(["from the builder", "from the reviewer"])
    other.exit()


def test_a_late_viewer_gets_the_current_screen_and_nothing_older(live, quiet_page, traffic):
    live.program.show("long gone\n").wait_for(live.server, "long gone")
    live.program.show("\x1b[2J\x1b[Hon screen now\n").wait_for(live.server, "on screen now")
    recording = live.program.row(live.server)["recording_id"]
    eventually(lambda: "on screen now" in str(live.server.items(f"recordings/{recording}/frames")))
    quiet_page.goto(live.server.link)

    expect(screen(quiet_page)).to_have_text("on screen now")
    assert "long gone" not in drawn(traffic)


def test_a_click_enlarges_the_terminal_and_typing_goes_nowhere(live, quiet_page, traffic):
    page = quiet_page
    live.program.show("ready\n")
    page.goto(live.server.link)
    expect(screen(page)).to_have_text("ready")
    small = screen(page).bounding_box()["width"]

    page.locator(".card > .terminal").click()
    large = page.locator(".enlarged .xterm-rows")
    eventually(lambda: large.bounding_box()["width"] > 1.5 * small)
    page.locator(".enlarged .xterm").click()
    page.keyboard.type("typed\n")
    live.program.show("still live\n")
    expect(large).to_have_text("readystill live")
    assert {name for message in traffic["sent"] for name in message} == {"watch"}
    assert "typed" not in str(traffic)

    page.keyboard.press("Escape")
    expect(page.locator(".enlarged")).to_have_count(0)
    expect(screen(page)).to_have_text("readystill live")


def test_clipboard_writes_links_and_queries_never_reach_the_browser(live, quiet_page, traffic):
    quiet_page.goto(live.server.link)
    live.program.show("before\n")
    expect(screen(quiet_page)).to_have_text("before")

    clipboard, link = "\x1b]52;c;Y29waWVk\x07", "\x1b]8;;http://127.0.0.1:1/\x1b\\link\x1b]8;;\x1b\\"
    queries = "\x1b[6n\x1b[c\x1b[>q\x1b]11;?\x07\x1bP$qm\x1b\\\x1b[21t\x1b[?1000h"
    live.program.show(f"{clipboard}{queries}{link} \x1b[31mafter\x1b[0m\n")

    expect(screen(quiet_page)).to_have_text("beforelink after")
    text = re.sub(r"\x1b\[([\d;]*[mHJK]|\?(7l|25[hl]))|\n", "", drawn(traffic))
    assert text.isprintable()
    assert "Y29waWVk" not in text


def test_a_secret_is_masked_though_coloured_and_written_in_pieces(live, quiet_page, traffic):
    quiet_page.goto(live.server.link)
    live.program.show(f"token \x1b[32m{SECRET[:3]}")
    expect(screen(quiet_page)).to_contain_text("token")
    live.program.show(f"{SECRET[3:20]}\x1b[1m{SECRET[20:]}\x1b[0m\ndone\n")

    expect(screen(quiet_page)).to_contain_text(re.compile(r"token \[masked\].*done"))
    recording = live.program.wait_for(live.server, "done")["recording_id"]
    cast = live.server.client.get(f"/api/recordings/{recording}/cast").text
    assert SECRET[4:16] not in drawn(traffic) + cast


def test_markup_in_output_and_in_a_ticket_stays_text(world, quiet_page):
    server, program = world.serve(), Program(world, ticket=ATTACK).show(f"{ATTACK}\n")
    quiet_page.goto(server.link)

    expect(screen(quiet_page)).to_have_text(ATTACK)
    expect(quiet_page.locator(".card header .badge")).to_have_text(ATTACK)
    assert quiet_page.locator("#app script, #app img").count() == 0
    program.exit()


def test_an_agent_with_no_terminal_shows_its_latest_events_and_so_does_the_feed(world, quiet_page):
    page, now = quiet_page, time.time() - START
    log = Claude(world.home).user(now - 300, "Fix the cart").call(now - 2, "t", "Bash", {"command": "make test"})
    page.goto(world.serve().link)

    expect(page.locator(".card .latest a")).to_have_text([re.compile("Fix the cart"), "Bash make test"])
    expect(page.locator(".card .doing")).to_have_text("Bash: make test")
    expect(page.locator(".card .since")).to_have_text(re.compile(r"working [5-9]m"))
    expect(screen(page)).to_have_count(0)

    log.result(now - 1, "t", "3 passed")
    expect(page.locator(".card .doing")).to_have_text("In a turn")
    expect(page.locator(".feed li")).to_contain_text(["3 passed", "Bash make test", "Fix the cart"])
    page.locator(".feed a").last.click()
    expect(page.locator("h1")).to_have_text("Fix the cart")


def test_a_failure_that_ends_the_turn_and_the_session_is_listed_once(world, quiet_page):
    now = time.time() - START
    details = {"error": "Out of credit", "turn_end": "The turn failed", "session_end": "It stopped"}
    with world.store() as store:
        store.send([event("prompt", now - 1, detail="Go")])
        store.send(
            [event(kind, now, seq=seq, status="error", detail=details[kind]) for seq, kind in enumerate(details)]
        )
    quiet_page.goto(world.serve().link)

    expect(quiet_page.locator(".feed a > span:last-child")).to_have_text(["Out of credit", re.compile("Go")])
    expect(quiet_page.locator(".card .state")).to_have_text("failed")
