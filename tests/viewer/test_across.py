"""The pages that span sessions, and what all pages share, in real Chromium."""

import re
from datetime import datetime
from urllib.parse import parse_qs, urlsplit
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from agenttrail.events import Session, Tokens
from support.harnesses.logs import DAY, START, event, stamp
from support.terminals.programs import Recording
from support.world import World

pytestmark = pytest.mark.soak

MARKUP = "<img src=x onerror=alert(1)>"
WIDTHS = pytest.mark.parametrize("width", [1440, 400])


def story(session, *steps):
    """Each step is a kind, a time in minutes, and the event's other fields."""
    return [event(kind, minutes * 60, session, seq=seq, **fields) for seq, (kind, minutes, fields) in enumerate(steps)]


def used(model, cost_usd):
    return {"model": model, "tokens": Tokens(1, 1), "cost_usd": cost_usd}


def history():
    call, helper = {"tool": "Bash", "call_id": "c", "detail": "make"}, {"parent_id": "early", "root_id": "early"}
    return [
        *story(
            Session("alpha", "early", agent="builder"),
            ("prompt", 0, {"detail": "Early"}),
            ("usage", 1, used("big", 3)),
            ("tool_call", 5, call),
            ("permission_request", 5, call | {"status": "pending"}),
            ("permission_decision", 15, call),
            ("tool_result", 16, call | {"status": "error"}),
            ("turn_end", 20, {"duration_s": 1200}),
            ("session_end", 25, {}),
        ),
        *story(
            Session("alpha", "helper", agent="builder", relation="subagent", **helper),
            ("message", 2, {"detail": "Helper", "data": {"sender": "parent"}}),
            ("usage", 2, used("small", 1)),
            ("turn_end", 3, {"duration_s": 60}),
        ),
        *story(
            Session("alpha", "late", agent="builder"),
            ("prompt", 90, {"detail": "Late"}),
            ("usage", 91, used("unpriced", None)),
            ("turn_end", 99, {"status": "error", "detail": "Overloaded"}),
        ),
        *story(
            Session("beta", "middle", agent=MARKUP),
            ("prompt", 50, {"detail": "Middle"}),
            ("message", 55, {"detail": "Done"}),
            ("session_end", 60, {}),
        ),
    ]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("across"))
    with world.store() as store:
        store.send(history())
    yield world
    world.close()


@pytest.fixture(scope="module")
def server(world):
    return world.serve("collect", AGENTTRAIL_GRAFANA_URL="http://grafana.example/under")


@pytest.fixture
def visit(server, quiet_page):
    def go(path, width=1440):
        quiet_page.set_viewport_size({"width": width, "height": 900})
        quiet_page.goto(f"{server.url}{path}{'&' if '?' in path else '?'}token={server.token}")
        expect(quiet_page.get_by_role("status").first).to_have_text("live")
        return quiet_page

    return go


@pytest.fixture
def bookmarks(server):
    for session, minutes, label in (("early", 5, "Asked"), ("middle", 55, MARKUP), ("late", 99, "Gave up")):
        server.client.post("/api/bookmarks", json={"session": session, "ts": stamp(minutes * 60), "label": label})
    yield
    for row in server.items("bookmarks"):
        server.client.delete(f"/api/bookmarks/{row['id']}")


def titles(page):
    return page.locator("tr.session .title a")


def bar(page, agent, state):
    return page.get_by_role("link", name=f"{agent}: {state} at")


def minutes_chosen(page):
    query = parse_qs(urlsplit(page.url).query)
    return [(datetime.fromisoformat(query[name][0]).timestamp() - START) / 60 for name in ("since", "until")]


def test_states_and_shares_are_served_for_the_sessions_that_exist(server):
    assert [(row["state"], row["since"]) for row in server.items("states", session=["late", "nobody", "late"])] == [
        ("working", stamp(90 * 60)),
        ("failed", stamp(99 * 60)),
    ]
    assert server.items("models", session="nobody") == []
    assert server.client.get("/api/models", params={"session": ["late"] * 101}).status_code == 422


@WIDTHS
def test_the_chart_has_a_row_per_agent_and_dragging_on_it_filters(visit, width):
    page = visit("/timeline", width)
    expect(page.locator(".gantt .agent")).to_have_text(["builder", MARKUP])
    bars = page.get_by_role("group", name="builder").get_by_role("link")
    expect(bars).to_have_class(
        [f"bar {each}" for each in ("working", "waiting", "working", "idle", "ended", "working", "failed")]
    )
    bar(page, "builder", "waiting").hover()
    expect(page.locator(".gantt footer")).to_contain_text("for 10m · Approve Bash: make · Early")

    box = bar(page, MARKUP, "working").bounding_box()
    y, minute = box["y"] + 7, box["width"] / 10
    page.mouse.move(box["x"] + 5 * minute, y)
    page.mouse.down()
    page.mouse.move(box["x"] - 10 * minute, y, steps=3)
    page.mouse.up()
    expect(titles(page)).to_have_text(["Middle"])
    assert minutes_chosen(page) == pytest.approx([40, 55], abs=0.5)
    expect(page.locator(".gantt .range")).to_contain_text(re.compile(r"\d\d:\d\d:\d\d → .*\d\d:\d\d:\d\d"))
    expect(page.locator(".gantt .bracket")).to_be_visible()

    page.mouse.click(box["x"] + 45 * minute, y)
    expect(titles(page)).to_have_text(["Late"])
    assert minutes_chosen(page) == pytest.approx([93, 97], abs=0.5)
    page.mouse.dblclick(box["x"] + 20 * minute, y)
    expect(titles(page)).to_have_count(4)

    expect(bar(page, "builder", "waiting")).to_have_attribute("href", re.compile(rf"\?at={stamp(300)}$"))
    bar(page, "builder", "waiting").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Early")


def test_the_chart_is_used_from_the_keyboard_and_zooms(visit):
    page = visit("/timeline")
    expect(bar(page, MARKUP, "working")).to_be_visible()
    page.get_by_role("button", name="all", exact=True).focus()
    for key in ("Tab", "ArrowRight", "Space"):
        page.keyboard.press(key)
    expect(titles(page)).to_have_text(["Early"])
    assert minutes_chosen(page) == [5, 15]

    for key in ("ArrowDown", "Shift+Space"):
        page.keyboard.press(key)
    expect(titles(page)).to_have_text(["Middle", "Early"])
    expect(page.get_by_label("to", exact=True)).to_have_value(re.compile(stamp(3600)[:16]))
    page.get_by_text("Zoom to range").click()
    page.reload()
    bar(page, MARKUP, "working").press("Escape")
    expect(titles(page)).to_have_count(4)
    expect(bar(page, "builder", "failed")).to_have_count(0)
    page.get_by_role("button", name="15m").click()
    expect(page.locator(".gantt .agent")).to_have_text(["builder"])


def test_the_chart_and_the_comparison_follow_a_running_agent(new_world, quiet_page):
    world, page = new_world(), quiet_page
    server, now = world.serve("collect"), (world.now - START) / 60
    session = Session("alpha", "running", agent="runner")
    with world.store() as store:
        store.send(story(session, ("prompt", now - 2, {})))
        page.goto(f"{server.url}/timeline?token={server.token}")
        expect(bar(page, "runner", "working")).to_have_accessible_name(re.compile("so far"))
        expect(bar(page, "runner", "working")).not_to_have_attribute(  # Time alone moves it on.
            "aria-label", bar(page, "runner", "working").get_attribute("aria-label")
        )
        store.send(story(session, ("permission_request", now - 1, {"status": "pending"})))
        expect(bar(page, "runner", "waiting")).to_be_visible()
        store.send(
            story(Session("alpha", "run", agent="cron"), ("session_end", now, {"route": "record", "duration_s": 90}))
        )
        expect(bar(page, "cron", "working")).to_have_accessible_name(re.compile("for 1m 30s"))

        page.get_by_role("link", name="Compare").click()
        expect(page.locator("td.col-cost").first).to_have_text("≥ $0.00")
        store.send(story(session, ("usage", now, used("big", 2))))
        expect(page.locator("td.col-cost")).to_have_text(["≥ $2.00", "$2.00", "not recorded"])
    expect(page.get_by_role("link", name="Grafana")).to_have_count(0)


def test_the_page_and_the_api_agree_on_when_a_session_was_open(new_world, quiet_page):
    world, page = new_world(), quiet_page
    server, now = world.serve("collect"), (world.now - START) / 60
    with world.store() as store:
        for name, start in (("first", 0), ("second", 10), ("open", now - 10)):
            steps = ("prompt", start, {"detail": name}), ("turn_end", start + 5, {})
            store.send(story(Session("alpha", name, agent="live" if name == "open" else "past"), *steps))
    assert [row["open_until"] for row in server.items("sessions")] == [None, stamp(15 * 60), stamp(5 * 60)]

    for since, found in {stamp(6 * 60): ["open", "second"], "2m": ["open"]}.items():
        page.goto(f"{server.url}/timeline?token={server.token}&since={since}")
        expect(titles(page)).to_have_text(found)
        assert [row["title"] for row in server.items("sessions", since=since)] == found
    past = page.get_by_role("group", name="past")
    expect(past.get_by_role("link")).to_have_class(["bar working", "bar ended"] * 2)
    expect(past.locator(".track")).to_have_count(1)


def test_a_date_is_its_whole_day_on_the_page_in_the_api_and_to_the_command(new_world, quiet_page):
    world, noon = new_world(), START // DAY * DAY - 1.5 * DAY
    server, day = world.serve("collect"), stamp(noon - START)[:10]
    with world.store() as store:
        for name, days in {"before": -1, "within": 0, "after": 1}.items():
            minute = (noon + days * DAY - START) / 60
            steps = ("prompt", minute, {"detail": name}), ("turn_end", minute + 5, {})
            store.send(story(Session("alpha", name), *steps))

    quiet_page.goto(f"{server.url}/timeline?token={server.token}&since={day}&until={day}")
    expect(titles(quiet_page)).to_have_text(["within"])
    assert [row["title"] for row in server.items("sessions", since=day, until=day)] == ["within"]
    assert [row["title"] for row in world.json("sessions", "--since", day, "--until", day)] == ["within"]


def test_the_comparison_never_takes_what_was_not_recorded_for_zero(visit):
    page, unknown = visit("/compare"), "not recorded"

    def row(name):
        return page.get_by_role("row").filter(has_text=re.compile(f"^{name}")).get_by_role("cell")

    expect(row("alpha")).to_have_text(
        ["alpha", "2", "≥ $4.00", "1 known $4.00", "10m 30s", "17m", "1 of 2 50%", "1 of 3 33%", "1 of 1 100%"]
    )
    expect(row("beta")).to_have_text(["beta", "1", unknown, unknown, unknown, "10m", "0 of 1 0%", unknown, unknown])
    models = page.get_by_role("table", name="By model")
    expect(models.locator("td.col-name")).to_have_text(["big", "small", "unpriced", f"model {unknown}"])
    expect(models.locator("td.col-cost")).to_have_text(["$3.00", "$1.00", unknown, unknown])

    models.get_by_role("button", name="Cost", exact=True).click()
    page.get_by_label("State", exact=True).select_option("ended")
    page.reload()
    expect(models.locator("td.col-name")).to_have_text(["small", "big", f"model {unknown}"])
    page.get_by_role("link", name="beta").click()
    expect(titles(page)).to_have_text(["Middle"])


@WIDTHS
@pytest.mark.usefixtures("bookmarks")
def test_bookmarks_are_listed_across_sessions_renamed_and_deleted(visit, server, width):
    page = visit("/bookmarks", width)
    labels = page.locator(".bookmark-list a")
    expect(labels).to_have_text(["Gave up", MARKUP, "Asked"])

    for text, key in (("Dropped", "Escape"), ("Kept j k /", "Enter")):
        page.get_by_label("Rename Asked").click()
        page.keyboard.type(text)
        page.keyboard.press(key)
    expect(labels.last).to_have_text("Kept j k /")
    expect(labels.last).to_be_focused()

    page.get_by_label("Delete Gave up").click()
    page.keyboard.press("Enter")  # The focus is on Cancel.
    page.get_by_label(f"Delete {MARKUP}").click()
    page.get_by_text("Delete for good").click()
    expect(labels).to_have_text(["Gave up", "Kept j k /"])
    assert [row["label"] for row in server.items("bookmarks")] == ["Kept j k /", "Gave up"]

    page.keyboard.press("/")
    page.keyboard.type("builder early")
    expect(labels).to_have_text(["Kept j k /"])
    expect(labels).to_have_attribute("href", re.compile(rf"\?at={stamp(300)}$"))
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Early")


def test_keys_walk_a_list_and_open_the_help(visit):
    page = visit("/timeline")
    expect(titles(page)).to_have_text(["Late", "Middle", "Early", "Helper"])
    for key in "jjjk":
        page.keyboard.press(key)
    expect(titles(page).nth(1)).to_be_focused()

    for closing in ("?", "Escape"):
        page.keyboard.press("?")
        expect(page.get_by_role("dialog")).to_contain_text("Bookmark the entry")
        page.keyboard.press("j")
        page.keyboard.press(closing)
        expect(page.get_by_role("dialog")).to_be_hidden()
        expect(titles(page).nth(1)).to_be_focused()
    page.keyboard.type("/jk?")
    expect(page.get_by_label("Filter by text")).to_have_value("jk?")
    expect(page.get_by_role("link", name="Grafana")).to_have_attribute(
        "href", "http://grafana.example/under/d/agenttrail-fleet"
    )


def test_the_theme_follows_the_system_until_the_other_is_chosen_and_motion_can_be_reduced(visit):
    page = visit("/bookmarks")
    body, light, dark = page.locator("body"), "rgb(247, 247, 245)", "rgb(18, 21, 20)"
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    page.get_by_label("Use the light theme").click()
    page.reload()
    expect(body).to_have_css("background-color", light)
    page.get_by_label("Use the dark theme").click()
    page.emulate_media(color_scheme="light", reduced_motion="reduce")
    expect(body).to_have_css("background-color", light)

    body.evaluate("(element) => (element.style.animation = 'any 1s infinite')")
    expect(body).to_have_css("animation-name", "none")


@pytest.mark.usefixtures("bookmarks")
def test_times_are_in_the_readers_zone(browser, server):
    zone = "Asia/Kathmandu"  # 5 h 45 min ahead.
    with browser.new_context(timezone_id=zone, locale="en-US") as context:
        page, local = context.new_page(), datetime.fromtimestamp(START + 300, ZoneInfo(zone)).strftime("%H:%M:%S")
        page.goto(f"{server.url}/bookmarks?token={server.token}")
        expect(page.locator("time").last).to_contain_text(local)
        page.goto(f"{server.url}/timeline?view={stamp(-4 * 3600)}_{stamp(5 * 3600)}")
        expect(bar(page, "builder", "waiting")).to_have_accessible_name(re.compile(local))
        expect(page.locator(".gantt .ruler span").first).to_have_text(re.compile(r":00$|^[A-Z]"))


@pytest.mark.parametrize(("width", "scheme"), [(1440, "light"), (400, "dark")])
@pytest.mark.usefixtures("bookmarks")
def test_every_page_fits_and_axe_finds_nothing_serious(visit, world, axe, width, scheme):
    (key,) = world.session("early", "key")
    pages = {
        f"/?open={key}": "tr.event",
        f"/timeline?since={stamp(0)}&until={stamp(6000)}": ".gantt a",
        "/compare": "[aria-busy=false] td",
        "/bookmarks": ".bookmark-list",
    }
    for path, content in pages.items():
        page = visit(path, width)
        page.emulate_media(color_scheme=scheme)
        expect(page.locator(content).first).to_be_visible()
        assert (path, page.evaluate("document.documentElement.scrollWidth"), axe(page)) == (path, width, [])
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()
    assert axe(page) == []


def test_the_empty_page_the_wall_and_a_replay_fit_and_axe_finds_nothing_serious(new_world, quiet_page, axe):
    world, page = new_world(), quiet_page

    def check(content):
        for width, scheme in ((400, "light"), (1440, "dark")):
            page.set_viewport_size({"width": width, "height": 900})
            page.emulate_media(color_scheme=scheme)
            expect(page.locator(content).first).to_be_visible()
            assert (page.evaluate("document.documentElement.scrollWidth"), axe(page)) == (width, [])

    page.goto(world.serve("collect").link)
    check(".empty")
    with world.store() as store:
        now = world.now - START
        Recording(store, agent="builder", at=now).screen(now, "Building")
        store.send([event("permission_request", now, status="pending", tool="Bash", detail="make")])
    expect(page.locator(".card")).to_have_count(2)
    check(".card .xterm")
    page.keyboard.press("j")
    expect(page.locator(".card.waiting h2 a")).to_be_focused()
    page.get_by_role("link", name="Replay").click()
    check(".replay .xterm")
