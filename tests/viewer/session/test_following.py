"""The transcript, the terminal and the replay follow a running agent, until the reader leaves."""

import re
import time

import pytest
from playwright.sync_api import expect

from support.harnesses.logs import START, stamp
from support.sessions import Script, record
from support.terminals.programs import Recording
from support.world import eventually

pytestmark = pytest.mark.soak
NEXT_FRAMES = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def by_wheel(page):
    for _ in range(8):
        page.mouse.wheel(0, -3)
        page.evaluate(NEXT_FRAMES)


def by_touch(page):
    devtools = page.context.new_cdp_session(page)
    devtools.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": 400, "y": 600}]})
    for y in range(602, 650, 2):
        devtools.send("Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": [{"x": 400, "y": y}]})
        page.evaluate(NEXT_FRAMES)
    devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    devtools.detach()


def by_key(page):
    page.keyboard.press("ArrowUp")


@pytest.mark.parametrize("scroll_up", [by_wheel, by_touch, by_key])
def test_the_gentlest_scroll_leaves_follow_and_scrolling_to_the_end_returns(reader, studio, scroll_up):
    now, script = round(time.time() - START), Script(f"gentle-{scroll_up.__name__}")
    for number in range(60):
        script.add("prompt", now - 60 + number, f"Line {number}")
    page, follow = reader.open(script.send(studio.store).session.id).page, reader.button("Follow")
    marker = reader.row(f"prompt-{now - 1}")
    followed = reader.top_of(marker)
    page.locator(".transcript").hover()

    scroll_up(page)
    expect(follow).to_have_attribute("aria-pressed", "false")
    top = reader.top_of(marker)
    assert top >= followed + 20
    script.add("prompt", now, "Late").send(studio.store)
    expect(reader.row(f"prompt-{now}")).to_be_attached()
    assert reader.top_of(marker) == top
    reader.scroll(1000)
    expect(follow).to_have_attribute("aria-pressed", "true")


def open_replay(reader, studio, name, at=""):
    reader.page.goto(f"{studio.server.url}/recordings/{name}?token={studio.server.token}&at={at}")
    return reader.page.locator(".xterm-rows")


def test_the_replay_of_a_running_program_follows_it_until_it_is_paused_or_ends(reader, studio):
    now, page = round(time.time() - START) - 10, reader.page
    recording = Recording(studio.store, "ongoing", now).screen(now, "first").screen(now + 0.2, "second")
    screen, live = open_replay(reader, studio, "ongoing"), reader.button("Live")
    expect(screen).to_have_text("second")
    recording.screen(now + 2, "third")
    expect(screen).to_have_text("third")
    expect(live).to_have_attribute("aria-pressed", "true")
    page.reload()
    expect(live).to_have_attribute("aria-pressed", "true")
    recording.screen(now + 3, "fourth")
    expect(page.get_by_label("Position")).to_have_value("3")

    reader.button("Pause").click()
    recording.screen(now + 4, "fifth")
    expect(page.get_by_label("Position")).to_have_attribute("max", "4")
    expect(screen).to_have_text("fourth")
    live.click()
    expect(screen).to_have_text("fifth")
    recording.screen(now + 5, "last").end(now + 5)
    expect(live).to_have_count(0)
    expect(screen).to_have_text("last")
    expect(reader.button("Play")).to_be_visible()


def test_a_replay_plays_on_into_what_was_printed_meanwhile(reader, studio):
    now = round(time.time() - START) - 60
    recording = Recording(studio.store, "meanwhile", now).screen(now, "first").screen(now + 10, "second")
    recording.screen(now + 20, "third")
    screen = open_replay(reader, studio, "meanwhile")
    expect(screen).to_have_text(re.compile("first|second|third"))

    recording.screen(now + 21, "last").end(now + 21)
    expect(screen).to_have_text("last")


def test_a_replay_that_was_left_while_playing_goes_on_from_there(reader, studio):
    Recording(studio.store, "left").screen(0, "first").screen(500, "second").screen(1000, "last").end(1000)
    page, screen = reader.page, open_replay(reader, studio, "left", stamp(0))
    page.get_by_label("Skip idle time").uncheck()
    reader.button("Play").click()
    page.get_by_label("Position").fill("600")
    expect(screen).to_have_text("second")
    page.get_by_role("link", name="Its session").click()
    expect(page.locator(".reader")).to_be_attached()

    page.go_back()
    expect(reader.button("Pause")).to_be_visible()
    expect(screen).to_have_text("second")
    expect(page.get_by_label("Skip idle time")).not_to_be_checked()


def test_a_replay_that_began_by_itself_and_was_scrubbed_plays_on_after_a_reload(reader, studio):
    recording = Recording(studio.store, "scrubbed")
    for at in range(300):
        recording.screen(at, f"frame {at}")
    recording.end(300)
    open_replay(reader, studio, "scrubbed")
    expect(reader.button("Pause")).to_be_visible()
    reader.page.get_by_label("Position").fill("100")
    eventually(lambda: "at" in reader.query())

    reader.page.reload()
    expect(reader.page.locator(".xterm-rows")).to_have_text(re.compile(r"frame 1\d[1-9]"))
    expect(reader.button("Pause")).to_be_visible()


def test_a_sessions_terminal_that_plays_to_the_present_goes_live(reader, studio):
    now = round(time.time() - START) - 10
    script = Script("caught-up").add("prompt", now, "Build")
    recording = record(studio.store, script, {now: "first", now + 0.6: "second"}, "caught-up-terminal")
    screen = reader.open("caught-up").page.locator(".xterm-rows")
    reader.row(f"prompt-{now}").click()
    expect(screen).to_have_text("first")

    reader.button("Play").click()
    expect(reader.button("Live")).to_have_attribute("aria-pressed", "true")
    recording.screen(now + 5, "third")
    expect(screen).to_have_text("third")
