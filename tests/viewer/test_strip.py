"""The session page's strip and its bookmarks, in real Chromium with a real mouse."""

import re
import time

import pytest
from playwright.sync_api import expect

from support.browser.reader import Reader, clock
from support.harnesses.logs import DAY, START, stamp
from support.sessions import PROMPT, Script, checkout
from support.world import eventually

pytestmark = pytest.mark.soak

TEAL = "rgb(13, 148, 136)"
AMBER = "rgb(217, 127, 6)"
GREEN = "rgb(22, 146, 63)"
RED = "rgb(220, 38, 38)"
LANES = {
    "Conversation": {"prompt", "message", "thought"},
    "Tools": {"tool-shell", "tool-edit", "tool-agent", "failure", "refused", "unanswered"},
    "Permissions": {"approved", "denied"},
    "Lifecycle": {"error", "completion", "compaction", "phantom"},
    "Metadata": {"plan", "usage", "command", "config", "diff"},
}
GLYPHS = """(paths) => paths.map((path) => {
    const { y, height } = path.getBBox();
    return [Math.floor((y + height / 2) / 22), path.dataset.glyph];
})"""


def test_each_event_is_drawn_in_its_lane_and_the_choices_of_what_to_show_are_kept(reader, studio):
    page, lanes = reader.open("checkout").page, reader.page.locator(".strip-lanes li")
    expect(lanes).to_have_text(list(LANES))
    drawn = page.locator(".glyphs [data-glyph]").evaluate_all(GLYPHS)
    assert [{name for lane, name in drawn if lane == index} for index in range(5)] == list(LANES.values())
    assert [
        reader.style(name, "fill", "opacity") for name in ("prompt", "message", "thought", "approved", "denied")
    ] == [
        (TEAL, "1"),
        (TEAL, "0.7"),
        (TEAL, "0.4"),
        (GREEN, "1"),
        (RED, "1"),
    ]
    bar, (left, _), (right, _) = reader.glyph("tool-agent").bounding_box(), reader.point(420), reader.point(580)
    assert (bar["x"], bar["x"] + bar["width"]) == pytest.approx((left, right), abs=1)
    assert len({reader.style(name, "fill") for name in ("tool-shell", "tool-edit", "tool-agent")}) == 3

    reader.button("Lanes").click()
    page.reload()
    expect(reader.button("Lanes")).to_have_attribute("aria-expanded", "false")
    expect(lanes).to_have_count(0)
    reader.open("checkout-reviewer")
    expect(lanes).to_have_count(5)
    page.set_viewport_size({"width": 479, "height": 900})
    expect(lanes.or_(reader.button("Lanes"))).to_have_count(0)
    page.set_viewport_size({"width": 480, "height": 900})
    expect(lanes).to_have_count(5)
    reader.button("Timeline strip").click()
    expect(reader.plot).to_have_count(0)
    page.keyboard.press("t")
    expect(reader.plot).to_be_visible()


def test_a_press_elsewhere_closes_a_menu_and_does_nothing_just_after_the_strip_has_gone(reader):
    page = reader.open("checkout").page
    menu = page.locator(".strip-menu")
    menu.get_by_text("Key", exact=True).click()
    expect(menu.locator("div").first).to_be_visible()
    page.get_by_role("searchbox", name="Find in session").click()
    expect(menu).not_to_have_attribute("open", "")

    page.evaluate("""() => new MutationObserver((_, observer) => {
        if (document.querySelector(".strip-menu")) return;
        observer.disconnect();
        window.pressed = document.body.dispatchEvent(new PointerEvent("pointerdown", { bubbles: true }));
    }).observe(document.body, { childList: true, subtree: true })""")
    errors = []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.get_by_role("link", name="Bookmarks", exact=True).click()
    eventually(lambda: page.evaluate("window.pressed"))
    assert errors == []


def test_the_card_comes_after_80_ms_of_hover_and_says_how_long_ago(studio, quiet_page):
    page = quiet_page
    page.clock.install(time=START)
    reader = Reader(page, studio.server).open("checkout")
    card = reader.card
    expect(reader.row("tool_call-60")).to_contain_text("pytest")
    page.clock.pause_at(START + 280)
    page.mouse.move(*reader.point(100, lane=1))
    expect(page.locator(".strip-halo")).to_be_visible()
    page.clock.run_for(79)
    expect(card).to_have_count(0)
    page.clock.run_for(1)
    expect(card.locator("p")).to_have_text(
        [f"tool call {clock(60)}", "Bash · failed", "pytest -x → AssertionError: 90 != 81", "1m 40s 3m 40s ago"]
    )


def test_a_glyph_is_described_on_hover_and_leads_to_its_event(reader, width):
    page, card = reader.open("checkout").page, reader.card
    page.mouse.move(*reader.point(0, lane=0))
    expect(card.locator("p")).to_have_text(
        [f"prompt {clock(0)}", "From a person · turn 1", PROMPT[:119] + "…", re.compile(r"^ ?3h.* ago$")]
    )
    assert (card.bounding_box()["width"], card.bounding_box()["x"] >= 0) == (240, True)
    for at, why in {800: "a tool call was left unanswered", 1000: "the agent gave no reply"}.items():
        page.mouse.move(*reader.point(at, lane=3))
        expect(card).to_contain_text(f"Phantom completion: {why}")

    page.mouse.click(*reader.point(900, lane=0))
    reader.expect_focus("prompt-900")
    expect(page).to_have_url(re.compile(r"\?event=prompt-900$"))
    reader.open("checkout", **reader.query()).expect_focus("prompt-900")


def test_dragging_clicking_and_double_clicking_set_and_clear_the_range(reader, width):
    page, mouse = reader.open("checkout").page, reader.page.mouse
    reader.drag(390, 190)
    dragged = reader.range()
    assert dragged == pytest.approx([190, 390], abs=3)
    reader.open("checkout", **reader.query())
    expect(reader.rows.locator("summary .detail")).to_have_text(["cart.py", "cart.py +1 -1", "git push", "rm -r build"])
    readout = " → ".join(rf"(\w+ \d+, )?{clock(at)}" for at in dragged)  # It has dates if it spans midnight.
    expect(page.locator(".strip-range button").first).to_have_text(re.compile(f"^{readout}$"))
    bracket = page.locator(".strip-bracket").bounding_box()
    assert (bracket["x"], bracket["x"] + bracket["width"]) == pytest.approx(
        [reader.point(at)[0] for at in dragged], abs=1
    )

    reader.drag(390, 500)  # From the bracket's edge.
    widened = reader.range(other_than=dragged)
    assert widened == pytest.approx([190, 500], abs=3)
    mouse.click(*reader.point(830))
    start, end = reader.range(other_than=widened)
    assert (start, end - start) == (pytest.approx(710, abs=3), pytest.approx(240))
    expect(reader.rows.first).to_contain_text("Deploying.")

    mouse.dblclick(*reader.point(300))
    expect(reader.rows.first).to_have_attribute("aria-setsize", "22")
    expect(page.locator(".strip-bracket")).to_have_count(0)
    eventually(lambda: reader.query() == {})

    page.mouse.click(*reader.point(0, lane=0))
    for key in "j[jj]":
        page.keyboard.press(key)
    eventually(lambda: reader.range() == [20, 160])
    page.keyboard.press("Escape")
    expect(page.locator(".strip-bracket")).to_have_count(0)


def test_the_wheel_zooms_around_the_pointer_and_pans(reader, width):
    page = reader.open("checkout").page

    def bar():
        box = reader.glyph("tool-agent").bounding_box()
        return round(box["x"] + box["width"] / 2), round(box["width"])

    middle, length = bar()
    page.mouse.move(*reader.point(500))
    page.mouse.wheel(0, -240)
    eventually(lambda: bar() == pytest.approx((middle, 2 * length), abs=2))
    page.mouse.wheel(40, 0)
    eventually(lambda: bar() == pytest.approx((middle - 40, 2 * length), abs=2))
    page.keyboard.down("Shift")
    reader.drag(500, 600)
    page.keyboard.up("Shift")
    moved = reader.point(600)[0] - reader.point(500)[0]
    eventually(lambda: bar() == pytest.approx((middle - 40 + moved, 2 * length), abs=2))
    page.keyboard.press("0")
    eventually(lambda: bar() == (middle, length))
    centre = reader.point(500)[0]
    quarter = reader.plot.bounding_box()["width"] / 4
    for key, (shift, scale) in {"+": (0, 2), "l": (-quarter, 2), "h": (0, 2), "-": (0, 1)}.items():
        page.keyboard.press(key)
        eventually(lambda wanted=(centre + shift, scale * length): bar() == pytest.approx(wanted, abs=2))
    assert "from" not in reader.query()


def test_the_strip_grows_live_and_folds_two_idle_days(reader, studio, width):
    now = round(time.time() - START)
    script, then = Script(f"resumed-{width}"), now - 2 * DAY - 400
    script.add("prompt", then, "Begin").call(then + 10, "Read", "a.py", then + 200).add("turn_end", then + 201)
    script.add("prompt", now - 190, "Go on").call(now - 180, "Task", "explore").send(studio.store)
    page = reader.open(script.session.id).page
    expect(page.locator(".strip-fold")).to_have_text("2d")
    expect(page.locator(".pause", has_text="later")).to_contain_text("2d later")
    assert reader.glyph("tool-read").bounding_box()["width"] > reader.plot.bounding_box()["width"] / 4
    assert reader.style("running", "fillOpacity", "strokeDasharray") == ("0.3", "3px, 2px")

    script.ask(now - 20, "git push").send(studio.store)
    expect(reader.row(f"tool_call-{now - 20}")).to_contain_text("needs approval")
    assert reader.style("pending", "fill", "animationName") == (AMBER, "glyph-pulse")
    page.emulate_media(reduced_motion="reduce")
    assert reader.style("pending", "animationName") == ("none",)
    script.decide(now - 20, now - 5, "ok").send(studio.store)
    expect(reader.glyph("approved")).to_be_visible()
    expect(reader.glyph("pending")).to_have_count(0)


def test_bookmarks_are_made_on_a_card_and_lead_back_to_it(reader, studio, width, axe):
    name = checkout(studio.store, f"marked-{width}").session.id
    page, keys = reader.open(name).page, reader.page.keyboard
    label, markers = page.get_by_label("Label"), page.locator(".strip-marks button")

    def saved():
        return [(each["label"], each["ts"]) for each in studio.server.items("bookmarks", session=name)]

    for dismiss in (lambda: keys.press("Escape"), lambda: page.locator("h1").click()):
        reader.row("prompt-0").click(button="right")
        expect(label).to_be_focused()
        expect(label).to_have_value(PROMPT[:40])
        dismiss()
        expect(label).to_have_count(0)
    reader.row("tool_call-60").click(button="right")
    expect(label).to_have_value("pytest -x")
    keys.type("Red <b>")
    keys.press("Enter")
    expect(markers).to_have_text(["▼"])
    expect(markers).to_have_css("color", AMBER)
    assert saved() == [("Red <b>", stamp(60))]

    for at, text in {62: "Between cards", 890: "Late"}.items():
        studio.server.client.post("/api/bookmarks", json={"session": name, "ts": stamp(at), "label": text})
    expect(markers).to_have_text(["▼·2", "▼"])
    reader.drag(400, 600)
    expect(reader.row("prompt-900")).to_have_count(0)
    markers.last.click()
    reader.expect_focus("prompt-900")
    markers.first.click()
    reader.expect_focus("tool_call-60")

    reader.button("Red <b>").click()
    expect(label).to_be_focused()
    assert axe(page) == []
    keys.type("Renamed")
    reader.button("Save").click()
    expect(reader.focused).to_contain_text("Renamed")
    markers.last.click(button="right")
    reader.button("Delete").click()
    expect(markers).to_have_text(["▼·2"])
    keys.press("k")
    reader.expect_focus("message-40")
    keys.press("b")
    expect(label).to_have_value("I will run the **tests**.")
    keys.press("Enter")
    expect(page.get_by_text("Bookmarks (3)")).to_be_attached()
    assert saved() == [("I will run the **tests**.", stamp(40)), ("Renamed", stamp(60)), ("Between cards", stamp(62))]
