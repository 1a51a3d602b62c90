"""What the timeline and the comparison count, and that no page cuts a figure."""

import re

import pytest
from playwright.sync_api import expect

from support.harnesses.logs import START, stamp
from support.sessions import Script

pytestmark = pytest.mark.soak
WIDTHS = (390, 960, 1280, 1440)
# Each figure, and each heading of ours, that reaches sideways out of the window or of a box that hides or scrolls it.
CLIPPED = """async () => {
  await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  const clipped = [];
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    const parent = node.parentElement;
    if (!parent.checkVisibility({ visibilityProperty: true }) || parent.closest(".xterm, .resume, option")) continue;
    const isHeading = parent.closest("th, dt, :is(h1, h2, h3):not([title])");
    for (const match of node.data.matchAll(isHeading ? /\\S+/g : /\\S*\\d\\S*/g)) {
      const range = new Range();
      range.setStart(node, match.index);
      range.setEnd(node, match.index + match[0].length);
      const { left, right } = range.getBoundingClientRect();
      const boxes = [{ left: 0, right: document.documentElement.clientWidth }];
      for (let each = parent; each; each = each.parentElement) {
        const style = getComputedStyle(each);
        const box = each.getBoundingClientRect();
        const padding = style.textOverflow === "ellipsis" ? parseFloat(style.paddingRight) : 0;
        if (style.overflowX !== "visible") boxes.push({ left: box.left, right: box.right - padding });
      }
      if (right > left && boxes.some((box) => left < box.left - 1 || right > box.right + 1))
        clipped.push(`${match[0]} in ${parent.closest("[class]").className}`);
    }
  }
  return [...new Set(clipped)].slice(0, 8);
}"""


def titles(page):
    return page.locator("tr.session .title a")


def facts(page):
    return page.locator("main > .heading p")


def test_no_page_clips_a_figure_or_a_heading(fleet, visit, page):
    clipped = {}

    def check(name, content):
        for width in WIDTHS:
            page.set_viewport_size({"width": width, "height": 900})
            expect(page.locator(content).first, name).to_be_attached()
            clipped[name, width] = page.evaluate(CLIPPED)

    (dear,) = fleet.world.session("dear", "key")
    pages = {
        "/": ".card .xterm",
        f"/timeline?open={dear}&since={stamp(0)}&view=all": "main:has(.gantt a) tr.event",
        "/compare": "[aria-busy=false] td",
        "/bookmarks": ".bookmark-list",
        "/recordings/terminal": ".xterm",
        "/sessions/parent": ".subagent",
        "/sessions/dear": "[data-glyph]",
    }
    for path, content in pages.items():
        visit(path)
        check(path, content)
    for name, button, content in (("dear", "Where the time went", ".turns"), ("waiting", "Terminal", ".xterm")):
        page.set_viewport_size({"width": WIDTHS[0], "height": 900})  # In a narrow window both start hidden.
        visit(f"/sessions/{name}").get_by_role("button", name=button, exact=True).click()
        check(button, content)
    fleet.world.run("report", "--hours", 72, "--output", "report.html")
    page.goto((fleet.world.home / "report.html").as_uri())
    check("report", "td.duration")

    assert {where: texts for where, texts in clipped.items() if texts} == {}


def test_the_table_leaves_out_no_more_columns_than_it_must_and_never_the_one_it_is_sorted_by(visit):
    page = visit("/timeline?harness=codex&sort=-duration")
    headings = page.locator(".sessions th")
    expect(headings).to_have_count(11)
    page.set_viewport_size({"width": 390, "height": 900})
    expect(headings).to_have_text(["State", "Session", "Duration"])
    page.set_viewport_size({"width": 1440, "height": 900})
    expect(headings).to_have_count(11)


def test_a_total_says_what_it_covers(visit):
    page = visit("/timeline?agent=lead")
    expect(facts(page)).to_contain_text(re.compile(r"\$30\.00 for these sessions$"))

    visit(f"/timeline?agent=lead&since={stamp(1200)}&until={stamp(1800)}")
    expect(facts(page)).to_contain_text("$30.00 for these sessions from start to end, not only in this range")
    page.get_by_role("link", name="Compare").click()
    expect(facts(page)).to_have_text("1 session and 2 subagents, counted from start to end, not only in this range")


def test_a_lower_bound_under_a_cent_keeps_a_digit(visit):
    page = visit("/timeline?harness=thrifty")
    expect(facts(page)).to_contain_text("≥ $0.003 for")
    expect(page.locator("td.col-cost")).to_have_text("≥ $0.003")
    expect(visit("/compare?harness=thrifty").locator("td.col-cost").first).to_have_text("≥ $0.003")
    expect(visit("/sessions/cheap").locator(".facts")).to_contain_text("≥ $0.003")


@pytest.mark.parametrize(
    ("query", "name", "sessions", "listed"),
    [
        ("", "claude-code", 2, ["Work alone", "Delegate", "first", "second"]),
        ("", "small", 2, ["Cost little", "Delegate", "first", "second"]),
        ("", "mute", 1, ["Work alone"]),
        ("q=quokka", "claude-code", 1, ["Delegate", "first", "second"]),
        ("model=small", "big-model-with-a-long-name", 1, ["Delegate", "first", "second"]),
    ],
)
def test_a_row_of_the_comparison_opens_the_sessions_that_it_counts(visit, query, name, sessions, listed):
    page = visit(f"/compare?{query}")
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    link = page.get_by_role("link", name=name, exact=True)
    expect(page.get_by_role("row").filter(has=link).locator(".col-sessions")).to_have_text(str(sessions))

    link.click()

    expect(facts(page)).to_contain_text(re.compile(rf"^{sessions} of \d+ sessions"))
    assert sorted(titles(page).all_inner_texts()) == sorted(listed)


@pytest.mark.parametrize("sort", ["duration", "-duration"])
def test_a_duration_that_was_not_recorded_sorts_last(visit, sort):
    expect(titles(visit(f"/timeline?harness=codex&sort={sort}")).last).to_have_text("No duration")


@pytest.mark.parametrize("path", ["/timeline", "/compare"])
def test_a_range_that_cannot_be_meant_gets_a_message_and_a_backward_one_lists_nothing(visit, path):
    page = visit(f"{path}?since={stamp(200)}&until={stamp(100)}")
    expect(page.get_by_role("alert")).to_contain_text("The range ends before it starts")
    expect(page.locator("tbody tr, .bracket")).to_have_count(0)

    page.get_by_label("to", exact=True).fill(stamp(600)[:16])
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(visit(f"{path}?since=yesterday").get_by_role("alert")).to_contain_text("“yesterday” is neither a time")


def test_the_chart_opens_with_room_for_the_agents_that_are_at_work(world, page):
    now = world.now - START
    with world.store() as store:
        Script("past", agent="earlier").add("prompt", now - 70_000).add("session_end", now - 69_000).send(store)
        Script("live", agent="busy").add("prompt", now - 60).send(store)
    server = world.serve("collect")
    page.goto(f"{server.url}/timeline?token={server.token}")

    assert page.get_by_role("link", name="busy: working").bounding_box()["width"] > 500
    page.get_by_text("Show 1 earlier session").click()
    expect(page.locator(".gantt .agent")).to_have_text(["busy", "earlier"])
