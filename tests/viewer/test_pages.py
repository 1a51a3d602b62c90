"""The pages and the report, in real Chromium."""

import os
import re

import pytest
from playwright.sync_api import expect

from support.harnesses.logs import DAY, SONNET, START, Claude, Codex, EventsDb, Gptme, Records, busy_home, stamp

ATTACK = "<script>alert(1)</script><img src=x onerror=alert(2)>\"'"


def titles(page):
    return page.locator("tr.session .title a")


@pytest.mark.smoke
def test_a_line_appended_to_a_log_appears_as_a_row(world, page):
    log = Claude(world.home).turn(0, "First task")
    page.goto(world.serve().link)
    expect(titles(page)).to_have_text(["First task"])
    assert "token" not in page.url
    page.get_by_label("Show events").click()
    expect(page.locator("tr.event")).to_have_count(6)

    log.user(5, "Typed just now")
    expect(page.locator("tr.event").last).to_contain_text("Typed just now")
    Codex(world.home, 10).turn(11, "Another agent")
    expect(titles(page)).to_have_text(["First task", "Another agent"])  # The pointer holds the first where it is.
    page.mouse.move(0, 0)
    expect(titles(page)).to_have_text(["Another agent", "First task"])


def test_each_filter_and_the_sort_order_are_kept_in_the_url(world, page):
    busy_home(world.home)
    page.goto(world.serve().link)
    expect(titles(page)).to_have_count(9)
    choices = {
        "Harness": ("gptme", 1),
        "Agent": ("shop", 4),
        "State": ("failed", 1),
        "Model": (SONNET, 5),
        "Outcome": ("noop", 1),
        "Category": ("code", 1),
    }
    for name, (value, count) in choices.items():
        page.get_by_label(name, exact=True).select_option(value)
        page.reload()
        expect(page.get_by_label(name, exact=True)).to_have_value(value)
        expect(titles(page)).to_have_count(count)
        page.get_by_text("Clear filters").click()

    page.get_by_label("Time range").select_option("1h")
    expect(page.get_by_text("No session matches these filters.")).to_be_visible()
    page.get_by_label("Time range").select_option("custom")
    expect(titles(page)).to_have_count(9)
    page.get_by_label("to", exact=True).fill(stamp(-60)[:16])
    page.reload()
    expect(page.get_by_text("No session matches these filters.")).to_be_visible()
    page.get_by_text("Clear filters").click()

    page.get_by_label("Filter by text").fill("look")
    expect(page).to_have_url(re.compile("q=look"))
    page.get_by_role("button", name="Session").click()
    page.reload()
    expect(titles(page)).to_have_text(["Fix 設定 🚚", "Look", "Look closer"])
    page.get_by_role("button", name="Session").click()
    expect(titles(page)).to_have_text(["Look closer", "Look", "Fix 設定 🚚"])


def test_a_row_opens_a_transcript_with_inner_commands_under_their_script(world, page):
    log = Codex(world.home).begin(1, "Build it").say(2, "Some **bold** text").script(3, "c", "make")
    page.goto(world.serve().link)
    titles(page).click()
    expect(page.locator(".prose strong")).to_have_text("bold")

    log.command(3, 4, "make", "x" * 30_000 + " the end", code=2).output(5, "c", "Script completed\nOutput:\n")
    inner = page.locator("[data-kind=tool_call] .effects .fold")
    expect(inner).to_contain_text("failed")
    inner.locator("summary").click()
    inner.get_by_text("Show all").click()
    expect(inner.locator("pre")).to_contain_text("the end")
    page.go_back()
    expect(titles(page)).to_have_text(["Build it"])


def test_the_empty_page_says_where_we_looked_what_was_too_old_and_what_to_do(world, page):
    old = Claude(world.home).turn(-20 * DAY, "Old")
    os.utime(old.path, (START - 20 * DAY,) * 2)
    page.goto(world.serve().link)

    for text in (
        "No sessions in the last 7d",
        "Start Claude Code, ",
        f"{world.home}/.codex/sessions",
        "1 log, 1 too old",
        "--retention",
        "agenttrail demo",
    ):
        expect(page.locator(".empty")).to_contain_text(text)
    expect(page.locator(".empty tr:visible")).to_have_count(1)
    page.get_by_text("Not there:").click()
    expect(page.get_by_text(f"{world.home}/.codex/sessions")).to_be_visible()


def _hostile_home(world):
    markdown = f"{ATTACK}\n\n[link](javascript:alert(3)) ![image](http://127.0.0.1:1/x.png)"
    log = (
        Claude(world.home)
        .user(0, ATTACK, cwd=f"/{ATTACK}".replace("</", "<"))
        .write(type="ai-title", aiTitle=ATTACK)
        .write(type=ATTACK)
    )
    log.call(1, "t", ATTACK, {ATTACK: ATTACK}, model=ATTACK)
    log.result(2, "t", ATTACK, toolUseResult={"type": "create", "filePath": ATTACK, "content": ATTACK}).reply(
        3, markdown
    )
    Records(world.home).add(
        ATTACK, -5, **dict.fromkeys(("harness", "model", "outcome", "category", "project", "error"), ATTACK)
    )


def test_markup_in_any_field_stays_text_on_every_page(world, page):
    _hostile_home(world)
    page.goto(world.serve().link)
    expect(titles(page)).to_have_text([ATTACK, ATTACK])
    page.get_by_label("Show events").first.click()
    expect(page.locator("tr.event").nth(1)).to_contain_text(ATTACK)
    expect(page.locator(".sources")).to_contain_text("<script>")
    assert page.locator("#app script, #app img").count() == 0

    titles(page).first.click()
    page.locator("[data-kind=tool_call] summary").first.click()
    expect(page.locator(".prose")).to_contain_text(ATTACK)
    expect(page.locator(".diff")).to_contain_text(ATTACK)
    assert page.locator("#app script, #app img, .prose a").count() == 0

    world.run("report", "--output", "report.html")
    page.goto((world.home / "report.html").as_uri())
    expect(page.locator("td.outcome").last).to_have_text(ATTACK)
    assert page.locator("main script, main img").count() == 0


@pytest.mark.smoke
def test_the_report_sorts_and_filters_with_no_network_and_holds_no_bodies(world, page):
    Claude(world.home).user(0, "Private prompt").reply(100, "Private reply")
    Gptme(world.home).message(200, "user", "Private").message(209, "system", "Private error", metadata={"error": True})
    EventsDb(world.home).add(300, "error", backend="codex", model="gpt-5.5", message="Private row").db.close()
    world.run("report", "--hours", 24, "--output", "out.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((world.home / "out.html").as_uri())

    def column(name):
        return page.locator(f"tbody tr:not([hidden]) td.{name}")

    expect(page.locator("th")).to_have_text(
        [
            *("Time", "Harness", "Kind", "Agent", "Id", "Model", "Repository", "Branch", "Host", "Folder"),
            *("Duration", "Tokens", "Cost", "Status", "Outcome", "Category"),
        ]
    )
    page.get_by_label("Kind").select_option("session")
    expect(column("harness")).to_have_text(["codex", "gptme", "claude-code"])
    page.get_by_role("button", name="Duration").click()
    expect(column("duration")).to_have_text(["9.0s", "1m 40s", ""])
    page.get_by_label("Status").select_option("failed")
    expect(column("harness")).to_have_text(["gptme", "codex"])
    page.get_by_label("Model").select_option(SONNET)
    expect(column("id")).to_have_text(["red-fox"])
    page.reload()
    page.get_by_label("Harness").select_option("gptme")
    page.get_by_label("Filter by text").fill("turn end")
    expect(column("status")).to_have_text(["error"])
    assert ("Private" in page.content(), set(requests)) == (False, {page.url})
