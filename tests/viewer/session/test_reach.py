"""A session can be reached and read without the strip, without colour and on a phone."""

import time

import pytest
from playwright.sync_api import expect

from support.harnesses.logs import START
from support.sessions import Script, checkout, record
from support.terminals.programs import Recording

pytestmark = pytest.mark.soak
TOOLS = {"shell": "Bash", "edit": "Edit", "read": "Read", "web": "WebFetch", "agent": "Task", "plan": "TodoWrite"}
TOOLS["other"] = "Frobnicate"
PAINTED = """(path) => {
    const x = path.getBBox().x + 1;
    return Array.from({length: 22}, (_, y) => +path.isPointInFill(new DOMPoint(x, 22.2 + y))).join("");
}"""


def test_the_brackets_choose_a_range_with_the_strip_hidden(reader):
    page = reader.open("checkout").page
    page.keyboard.press("t")
    expect(reader.plot).to_have_count(0)
    for key in "jj[":
        page.keyboard.press(key)
    expect(page.locator(".range-note")).to_be_visible()
    started = reader.range()
    assert started == [20, 1000]
    for key in "jj]":
        page.keyboard.press(key)
    assert reader.range(other_than=started) == [20, 160]


def test_even_the_shortest_calls_differ_in_shape_by_their_kind_of_tool(reader, studio):
    script = Script("kinds").add("prompt", 0, "Go")
    for number, tool in enumerate(TOOLS.values(), 1):
        script.call(100 * number, tool, "x", 100 * number + 0.01)
    script.add("turn_end", 1000).send(studio.store)
    reader.open("kinds")

    assert len({reader.glyph(f"tool-{family}").evaluate(PAINTED) for family in TOOLS}) == len(TOOLS)


@pytest.mark.parametrize("height", [664, 844])
def test_a_phone_with_the_terminal_on_leaves_the_transcript_room(reader, studio, height):
    script = checkout(studio.store, f"phone-{height}")
    record(studio.store, script, {0: "starting"}, f"phone-terminal-{height}", end=1000)
    reader.page.set_viewport_size({"width": 390, "height": height})
    page = reader.open(script.session.id).page
    reader.button("Terminal").click()
    expect(page.locator(".xterm-rows")).to_have_text("starting")

    expect(page.locator(".transcript")).to_be_in_viewport(ratio=1)
    assert page.locator(".transcript").bounding_box()["height"] >= height * 0.3
    assert page.locator(".screen").bounding_box()["height"] >= 120
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_phone_shows_all_of_a_running_replays_controls(reader, studio):
    now = round(time.time() - START)
    Recording(studio.store, "pocket", now).screen(now, "hello")
    reader.page.set_viewport_size({"width": 390, "height": 664})
    reader.page.goto(f"{studio.server.url}/recordings/pocket?token={studio.server.token}")

    expect(reader.button("Live")).to_be_in_viewport(ratio=1)
    assert reader.page.locator(".screen").bounding_box()["height"] >= 300


def test_a_cards_title_leads_to_its_session(reader, studio):
    now, page = round(time.time() - START), reader.page
    Script("carded").add("session_start", now, data={"title": "Mend the roof"}).add("prompt", now, "Go").send(
        studio.store
    )
    page.goto(f"{studio.server.link}&view=cards")  # Other tests may have crowded this wall.

    page.locator(".card").get_by_role("link", name="Mend the roof", exact=True).first.click()
    expect(page.locator(".reader h1")).to_have_text("Mend the roof")
