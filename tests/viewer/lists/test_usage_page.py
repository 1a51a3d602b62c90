"""The usage page, in real Chromium."""

import re
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from agenttrail.events import Session, TimelineEvent, Tokens
from agenttrail_collector.store.totals_sink import TotalsSink
from support.world import PATIENCE_S

pytestmark = pytest.mark.soak

MARKUP = "=<img src=x onerror=alert(1)>" + "w" * 150
ZONE = "Asia/Kathmandu"
SHOP = Session("codex", "shop", repository="example.com/acme/shop", ticket=MARKUP)


def response(session, at, dollars, model="big"):
    return TimelineEvent(session, str(at), at, "usage", model=model, tokens=Tokens(1000, 20), cost_usd=dollars)


@pytest.fixture
def page(browser):
    with browser.new_context(timezone_id=ZONE, locale="en-US") as context:
        context.set_default_timeout(PATIENCE_S * 1000)
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        yield page
    assert errors == []


@pytest.fixture
def midnight():
    """The start of a day in the zone, three days ago."""
    return datetime.now(ZoneInfo(ZONE)).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=3)


@pytest.fixture
def server(world, page, midnight):
    at = midnight.timestamp()
    with world.store() as store:
        store.send([TimelineEvent(SHOP, "p", at - 9, "prompt", detail="Fix the cart")])
        store.send([response(SHOP, at - 1, 1.0), response(SHOP, at, 2.0), response(SHOP, at + 1, None, MARKUP)])
        TotalsSink(store).send([response(Session("pi", "gone"), at - 20 * 86_400, 4.0, "small")])
    server = world.serve("collect")
    page.goto(f"{server.url}/usage?token={server.token}")
    return server


def costs(page, by):
    return page.get_by_role("table", name=f"Usage by {by}").locator("td.col-cost")


@pytest.mark.parametrize(("width", "scheme"), [(1440, "light"), (390, "dark")])
def test_it_sums_in_the_browsers_zone_and_leads_to_stored_sessions_only(page, server, axe, width, scheme):
    page.set_viewport_size({"width": width, "height": 900})
    page.emulate_media(color_scheme=scheme)
    expect(costs(page, "model")).to_have_text(["$4.00", "$3.00", "no price", "≥ $7.00"])
    expect(page.locator(".warning")).to_contain_text(MARKUP)
    assert axe(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == width

    page.get_by_role("radio", name="day").check()
    page.reload()
    expect(costs(page, "day")).to_have_text(["≥ $2.00", "$1.00", "$4.00", "≥ $7.00"])
    costliest = page.get_by_role("table", name="Costliest sessions")
    expect(costliest).to_contain_text("only its totals are kept")
    costliest.get_by_role("link").click()
    expect(page.get_by_role("heading", name="Fix the cart")).to_be_visible()


def test_the_keyboard_reads_a_bar_and_opens_its_day(page, server, midnight):
    page.locator(".bar").last.focus()
    page.keyboard.press("ArrowLeft")
    expect(page.locator("figcaption strong")).to_have_text("$1.00")
    page.keyboard.press("Enter")

    expect(costs(page, "model")).to_have_text(["$1.00", "$1.00"])
    expect(page.locator(".bar")).to_have_attribute("aria-label", re.compile(r"^23:00.*\$1\.00$"))
    expect(page.get_by_label("From")).to_have_value(f"{midnight - timedelta(days=1):%F}")
    page.go_back()
    expect(costs(page, "model")).to_have_count(4)


def test_it_follows_the_store_and_downloads_what_it_shows(world, page, server):
    page.get_by_label("Repository", exact=True).and_(page.locator("select")).select_option(SHOP.repository)
    page.get_by_role("radio", name="ticket").check()
    page.get_by_role("button", name="Today").click()
    expect(page.get_by_text("Nothing was spent in this range")).to_be_visible()
    with world.store() as store:
        store.send([response(SHOP, world.now, 8.0), response(replace(SHOP, id="x", repository="y"), world.now, 16.0)])
    expect(page.get_by_role("button", name="Today")).to_contain_text("$8.00")
    expect(costs(page, "ticket")).to_have_text(["$8.00", "$8.00"])
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()

    assert Path(download.value.path()).read_text().splitlines()[1:] == [f"'{MARKUP},1000,20,0,0,8,1,0"]


def test_an_empty_store_and_a_wrong_address_are_explained(world, page):
    server = world.serve("collect")
    page.goto(f"{server.url}/usage?token={server.token}")
    expect(page.get_by_text("No usage is stored yet")).to_be_visible()
    page.goto(f"{server.url}/usage?since=soon&by=constructor")
    expect(page.get_by_role("alert")).to_contain_text("'soon' is neither a time")
