"""The report's states are the store's, and the empty page's advice reaches the old logs. In real Chromium."""

import time

import pytest
from playwright.sync_api import expect

from agenttrail.events import Session
from support.harnesses.logs import DAY, START, Claude, event
from support.harnesses.signals import Hooks

pytestmark = pytest.mark.soak


def failing(world, name, at, runs):
    log = Claude(world.home, name).user(at, "Mend it")
    for number, (command, output) in enumerate(runs, 1):
        call = f"{name}-{number}"
        log.call(at + number, call, "Bash", {"command": command}).result(at + number + 0.5, call, output, True)
    return log


def asking(world, name, at):
    log = Claude(world.home, name).user(at, "Tidy up").call(at + 1, name, "Bash", {"command": "rm notes"})
    Hooks("claude-code", name).fire(at + 2, "PermissionRequest", tool_name="Bash").send(world)
    return log


def test_each_session_has_its_true_state(world, page):
    at = round(time.time() - START) - 60
    asking(world, "asking", at)
    answered = asking(world, "answered", at)
    Claude(world.home, "killed").user(at, "Go")
    with world.store() as store:
        store.send(
            [event("state", at + 5, Session("claude-code", "killed"), route="process", data={"process": "gone"})]
        )
    failing(world, "stored-commands", at, [(f"make {number}", "Failed") for number in range(4)])
    world.sync()
    answered.result(at + 10, "answered", "Removed")
    failing(world, "commands", at, [(f"make {number}", "Failed") for number in range(4)])
    failing(world, "outputs", at, [("make", f"Failed at line {number}") for number in range(4)])
    failing(world, "loop", at, [("make", f"Failed after {number}s") for number in range(4)])
    world.run("report")
    page.goto((world.home / "timeline.html").as_uri())
    ids, states = (page.locator(f"tr[data-kind=session] td.{name}").all_inner_texts() for name in ("id", "status"))

    assert dict(zip(ids, states, strict=True)) == {
        "asking": "waiting",
        "answered": "working",
        "killed": "lost",
        "stored-commands": "working",
        "commands": "working",
        "outputs": "working",
        "loop": "looping",
    }
    world.now = time.time()
    world.sync()
    assert {name: row["state"] for name, row in world.sessions().items()} == dict(zip(ids, states, strict=True))


def test_the_report_counts_and_matches_as_the_timeline_does_and_is_a_table_in_half_a_screen(world, page):
    Claude(world.home).turn(0, "Delegate")
    Claude(world.home, agent="scout").turn(1, "Look")
    assert "1 session and 1 subagent in" in world.run("report", "--hours", 72).stdout
    page.set_viewport_size({"width": 960, "height": 900})
    page.goto((world.home / "timeline.html").as_uri())

    expect(page.locator("main > p")).to_contain_text("1 session and 1 subagent in")
    assert len({cell.bounding_box()["x"] for cell in page.locator(".status").all()}) == 1
    expect(page.locator("th:visible").last).to_have_text("Status")
    page.get_by_label("Filter by text").fill('"claude-code session"')
    expect(page.locator("tbody tr:visible")).to_have_count(2)


def test_the_page_names_a_retention_that_reaches_old_records_in_a_new_file(world, page):
    Claude(world.home, "copied").turn(-400 * DAY, "Old")
    page.goto(world.serve().link)
    expect(page.locator(".empty")).to_contain_text("agenttrail up --retention 420d")

    Claude(world.home).turn(0, "New")
    page.locator(".sources summary").first.click()
    expect(page.locator(".sources")).to_contain_text("agenttrail up --retention 420d")
