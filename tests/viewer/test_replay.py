"""History and replay, in real Chromium. The page's clock is driven by hand wherever time matters."""

import json
import re
import time

import pytest
from playwright.sync_api import expect

from support.harnesses.logs import START, stamp
from support.terminals.programs import Recording
from support.world import eventually

pytestmark = pytest.mark.soak


@pytest.fixture
def server(world):
    with world.store() as store:
        long = Recording(store, "long", 0, "builder", "T-1")
        long.screen(0, "opening").screen(100, "middle zanzibar").screen(200, "closing").end(200)
        recent = time.time() - START - 1200
        Recording(store, "recent", recent, "builder", "T-2").screen(recent, "hello").end(recent + 1)
        Recording(store, "other", 300, "reviewer", "T-2").screen(300, "hello").end(301)
    return world.serve()


def screen(page):
    return page.locator(".replay .xterm-rows")


def open_paused(page, server):
    page.clock.install()
    page.goto(f"{server.url}/recordings/long?token={server.token}&at={stamp(0)}")
    expect(screen(page)).to_have_text("opening")
    page.clock.pause_at(time.time() + 600)


def play_for(page, seconds):
    """Return the positions at the start and the end. The time counts from when the frames have been fetched."""

    def position_after(milliseconds):
        page.clock.run_for(milliseconds)
        return float(page.get_by_label("Position").input_value())

    page.get_by_role("button", name="Play").dispatch_event("click")
    return eventually(lambda: position_after(100)), position_after(seconds * 1000)


def test_history_is_filtered_by_agent_ticket_and_time(server, quiet_page):
    page, titles = quiet_page, quiet_page.locator("tr.session .title a")
    page.goto(f"{server.url}/timeline?token={server.token}")
    expect(titles).to_have_count(3)

    page.get_by_label("Agent", exact=True).select_option("builder")
    expect(titles).to_have_text(["program recent", "program long"])
    page.get_by_text("Clear filters").click()
    page.get_by_label("Ticket", exact=True).select_option("T-2")
    expect(titles).to_have_text(["program recent", "program other"])
    page.get_by_label("Time range").select_option("1h")
    expect(titles).to_have_text(["program recent"])


def test_seeking_shows_the_screen_of_that_moment_and_survives_a_reload(server, quiet_page):
    page = quiet_page
    page.goto(f"{server.url}/recordings/long?token={server.token}&at={stamp(0)}")
    for position, text in {"200": "closing", "99": "opening", "150": "middle zanzibar"}.items():
        page.get_by_label("Position").fill(position)
        expect(screen(page)).to_have_text(text)

    page.reload()
    expect(screen(page)).to_have_text("middle zanzibar")
    expect(page.get_by_label("Position")).to_have_value("150")


@pytest.mark.parametrize("speed", [1, 8])
def test_speed_sets_how_fast_recorded_time_passes(server, quiet_page, speed):
    open_paused(quiet_page, server)
    quiet_page.get_by_label("Skip idle time").uncheck()
    quiet_page.get_by_label("Speed").select_option(str(speed))

    start, end = play_for(quiet_page, 3)
    assert end - start == pytest.approx(3 * speed, rel=0.1)
    expect(screen(quiet_page)).to_have_text("opening")


def test_idle_time_is_skipped_and_playing_stops_at_the_end(server, quiet_page):
    open_paused(quiet_page, server)

    assert play_for(quiet_page, 3)[1] == 200
    expect(screen(quiet_page)).to_have_text("closing")
    expect(quiet_page.get_by_role("button", name="Play")).to_be_visible()


def test_a_search_hit_opens_the_replay_at_that_moment(server, quiet_page):
    page = quiet_page
    page.goto(f"{server.url}/timeline?token={server.token}&q=zanzibar")
    expect(page.locator("tr.session")).to_have_count(1)
    page.get_by_label("Show events").click()
    page.get_by_role("link", name="middle zanzibar").click()

    expect(screen(page)).to_have_text("middle zanzibar")
    expect(page.get_by_label("Position")).to_have_value("100")


def test_a_hit_that_scrolled_off_at_once_is_brought_into_view(live, quiet_page):
    page = quiet_page
    rows = [f"row {n}" if n != 50 else "the zanzibar line" for n in range(200)]
    live.program.show("\n".join(rows) + "\n").wait_for(live.server, "row 199")
    page.goto(f"{live.server.url}/timeline?token={live.server.token}&q=zanzibar")
    page.get_by_label("Show events").click()
    page.get_by_role("link", name="the zanzibar line").click()

    expect(screen(page)).to_contain_text("the zanzibar line")


def test_a_hit_in_a_real_run_opens_on_a_screen_that_was_later_erased(live, quiet_page):
    page = quiet_page
    live.program.show("the zanzibar line\n").wait_for(live.server, "the zanzibar line")
    live.program.show("\x1b[2J\x1b[Hsomething else\n").wait_for(live.server, "something else")
    page.goto(f"{live.server.url}/timeline?token={live.server.token}&q=zanzibar")
    page.get_by_label("Show events").click()
    page.get_by_role("link", name="the zanzibar line").click()

    expect(screen(page)).to_have_text("the zanzibar line")
    page.get_by_role("button", name="Play").click()
    expect(screen(page)).to_have_text("something else")


def test_a_real_run_downloads_as_asciicast_version_2(live, quiet_page):
    page = quiet_page
    live.program.show("one\n").wait_for(live.server, "one")
    live.program.show("\x1b[32mtwo 🚚\x1b[0m\n")
    page.goto(live.server.link)
    page.locator(".card").get_by_role("link", name="Replay").click()
    live.program.wait_for(live.server, "two 🚚")
    page.reload()
    expect(screen(page)).to_contain_text("two")
    with page.expect_download() as download:
        page.get_by_text("Download as asciicast").click()

    header, *entries = map(json.loads, download.value.path().read_text().splitlines())
    times, codes, texts = zip(*entries, strict=True)
    assert download.value.suggested_filename.endswith(".cast")
    assert (header["version"], {type(header[name]) for name in ("width", "height", "timestamp")}) == (2, {int})
    assert (times[0], list(times), set(codes)) == (0, sorted(times), {"o"})
    assert re.search("one.*two 🚚", "".join(texts), re.DOTALL)
