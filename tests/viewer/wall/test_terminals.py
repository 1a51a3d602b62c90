"""A terminal on the wall is large enough to read, also enlarged and on a phone. The feed has plain programs."""

import time

import pytest
from playwright.sync_api import expect

from support.harnesses.logs import START, event
from support.terminals.programs import Recording
from support.world import eventually

pytestmark = pytest.mark.soak

WIDE = (220, 60)
FONT_PX = """row => parseFloat(getComputedStyle(row).fontSize) * row.getBoundingClientRect().width / row.offsetWidth"""
# Whether the start of a row lies inside the box that shows its terminal.
IS_IN_VIEW = """row => {
    const [own, box] = [row, row.closest(".screen")].map((each) => each.getBoundingClientRect());
    return own.height > 0 && own.top >= box.top - 1 && own.bottom <= box.bottom + 1;
}"""


def now():
    return time.time() - START


def row_with(page, text, within=".card"):
    return page.locator(f"{within} .xterm-rows > div", has_text=text)


@pytest.fixture
def wide(fleet, quiet_page):
    recording = Recording(fleet.store, at=now(), agent="builder")
    recording.fill(now(), {0: "the first row", 1: "word " * 43 + "END", 58: "─" * 220, 59: "the last row"}, WIDE)
    quiet_page.goto(fleet.server.link)
    expect(row_with(quiet_page, "the last row")).to_be_visible()
    return recording


def test_a_card_crops_a_large_terminal_to_the_part_in_use(wide, quiet_page):
    first, last = row_with(quiet_page, "the first row"), row_with(quiet_page, "the last row")
    eventually(lambda: first.evaluate(IS_IN_VIEW) and last.evaluate(IS_IN_VIEW))
    assert last.evaluate(FONT_PX) == pytest.approx(11, abs=0.1)

    wide.fill(now(), {row: f"line {row}." for row in range(45)}, WIDE)
    eventually(lambda: row_with(quiet_page, "line 44.").evaluate(IS_IN_VIEW))
    assert not row_with(quiet_page, "line 0.").evaluate(IS_IN_VIEW)

    wide.fill(now(), {30: " " * 100 + "centred"}, WIDE)
    centred, box = row_with(quiet_page, "centred"), quiet_page.locator(".card .screen").bounding_box()
    eventually(lambda: centred.evaluate(IS_IN_VIEW))
    assert box["x"] - 100 * 6.7 < centred.bounding_box()["x"] < box["x"] - 100


def test_the_enlarged_view_keeps_the_focus_and_closes_only_when_told(wide, fleet, quiet_page):
    page, dialog = quiet_page, quiet_page.get_by_role("dialog", name="The terminal of builder")
    page.get_by_role("button", name="Enlarge").click()
    for key in ["Tab"] * 5 + ["Shift+Tab"] * 5:
        page.keyboard.press(key)
        expect(dialog.locator(":focus")).to_have_count(1)
    page.mouse.move(700, 400)
    page.mouse.wheel(300, 0)
    eventually(lambda: page.locator("dialog .screen").evaluate("box => box.scrollLeft") > 0)
    page.go_back()
    expect(dialog).to_have_count(0)
    expect(page.get_by_role("button", name="Enlarge")).to_be_focused()

    page.keyboard.press("Enter")
    expect(row_with(page, "the last row", "dialog")).to_be_visible()
    page.reload()
    expect(row_with(page, "the last row", "dialog")).to_be_visible()
    wide.end(now())
    expect(dialog).to_contain_text("It is not running")
    page.clock.set_fixed_time(time.time() + 3600)
    expect(page.locator(".card")).to_have_count(0)
    expect(row_with(page, "the last row", "dialog")).to_be_visible()

    dialog.get_by_role("button", name="Close").click()
    expect(page).to_have_url(f"{fleet.server.url}/")


def test_a_phone_pans_and_zooms(wide, quiet_page):
    page, session = quiet_page, quiet_page.context.new_cdp_session(quiet_page)
    page.set_viewport_size({"width": 390, "height": 700})
    session.send("Emulation.setTouchEmulationEnabled", {"enabled": True, "maxTouchPoints": 2})
    page.get_by_role("button", name="Enlarge").click()
    last, box = row_with(page, "the last row", "dialog"), page.locator("dialog .screen")
    eventually(lambda: last.evaluate(IS_IN_VIEW))
    assert last.evaluate(FONT_PX) == pytest.approx(11, abs=0.1)

    def touch(*steps):
        for index, places in enumerate(steps):
            points = [{"x": x, "y": 400, "id": finger} for finger, x in enumerate(places)]
            session.send(
                "Input.dispatchTouchEvent", {"type": "touchMove" if index else "touchStart", "touchPoints": points}
            )
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    touch((150, 250), (130, 270), (100, 300))
    eventually(lambda: last.evaluate(FONT_PX) == pytest.approx(22, abs=0.2))
    page.get_by_role("button", name="Zoom out").click()
    assert last.evaluate(FONT_PX) == pytest.approx(22 / 1.25, abs=0.2)
    before = box.evaluate("box => box.scrollLeft")
    touch((350,), (250,), (150,), (50,))
    eventually(lambda: box.evaluate("box => box.scrollLeft") > before + 100)


def test_the_feed_has_a_plain_programs_start_and_question(wide, fleet, quiet_page):
    asked = {"waiting": True, "by": "screen", "asks": "<b>Overwrite</b> it? [y/N]"}
    fleet.store.send([event("state", now(), wide.session, route="terminal", data=asked)])
    fleet.store.send([event("state", now(), wide.session, route="process", data={"process": "alive"})])

    expect(quiet_page.locator(".feed a > span:last-child")).to_have_text([f"Asks: {asked['asks']}", "session start"])


def test_the_feed_says_why_it_is_empty(fleet, quiet_page):
    fleet.store.send([event("session_start", now())])
    quiet_page.goto(fleet.server.link)

    expect(quiet_page.locator(".feed")).to_contain_text("Nothing lately")
