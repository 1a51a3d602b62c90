"""Back, Forward and a reload return to the reader's place in a list."""

import pytest
from playwright.sync_api import expect

from support.harnesses.logs import stamp
from support.world import eventually

pytestmark = pytest.mark.soak


def scroll_to(page, top):
    page.evaluate("(top) => new Promise((done) => { onscroll = done; scrollTo(0, top) })", top)


def expect_scroll(page, top):
    eventually(lambda: page.evaluate("scrollY") == top)


def test_the_timeline_comes_back_as_it_was_left(fleet, visit):
    (key,) = fleet.world.session("broken", "key")
    page = visit(f"/timeline?open={key}&view=all")
    for name in ("more agents", "Sources ·", "Show earlier events", "Show more ("):
        page.get_by_text(name).click()
    page.locator(".events").get_by_role("button", name="Kind").click()
    last = page.locator("tr.session .title a").last
    scroll_to(page, top := 9000)

    def expect_place():
        expect(page.locator("tr.session")).to_have_count(len(fleet.world.sessions()))
        expect(page.locator("tr.event")).to_have_count(224)
        expect(page.locator(".events th.col-kind")).to_have_attribute("aria-sort", "ascending")
        expect(page.locator(".sources")).to_have_attribute("open", "")
        expect(page.get_by_text("Show fewer agents")).to_be_attached()
        expect_scroll(page, top)

    last.dispatch_event("click")
    expect(page.locator(".transcript")).to_be_visible()
    page.go_back()
    expect_place()
    page.reload()
    expect_place()

    page.locator("nav").get_by_text("Timeline").dispatch_event("click")  # A real click would scroll up to it.
    expect(page.locator("tr.session")).to_have_count(150)
    expect_scroll(page, 0)
    page.go_back()
    expect_place()


def test_the_comparison_comes_back_to_its_scroll_position_and_lets_go_of_it(visit):
    page = visit("/compare")
    page.set_viewport_size({"width": 390, "height": 600})
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    scroll_to(page, 900)

    page.get_by_role("link", name="Bookmarks").dispatch_event("click")
    expect(page.locator(".bookmark-list")).to_be_visible()
    page.go_back()
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    expect_scroll(page, 900)

    scroll_to(page, 700)
    page.reload()
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    expect_scroll(page, 700)


def test_the_timeline_and_the_comparison_take_the_filters_along(visit):
    filters = f"q=error&harness=codex&since={stamp(0).replace(':', '%3A')}"
    page = visit(f"/?{filters}&sort=title")
    for name in ("Compare", "Timeline"):
        page.get_by_role("link", name=name).click()
        expect(page.get_by_label("Filter by text")).to_have_value("error")
        assert page.url.endswith(f"/{name.lower()}?{filters}")
