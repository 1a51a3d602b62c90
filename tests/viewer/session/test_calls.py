"""What a call's line says of why it failed and of who allowed it, in real Chromium."""

import time

import pytest
from playwright.sync_api import expect

from support.harnesses.logs import START, Claude
from support.harnesses.signals import Hooks, Telemetry
from support.sessions import Script

pytestmark = pytest.mark.soak

REASON = "AssertionError: 90 != 81"
OUTPUT = "".join(f"test_errors.py::test_case_{number} PASSED\n" for number in range(800)) + REASON


def test_a_long_failed_call_shows_the_reason_at_its_end(reader, studio):
    script = Script("long-failure").add("prompt", 0, "Test").call(100, "Bash", "pytest", 500, OUTPUT, "error")
    script.add("command", 600, f"!pytest\n{OUTPUT}", status="error").add("turn_end", 1000).send(studio.store)
    page = reader.open("long-failure").page

    expect(page.locator(".complaint")).to_have_text([REASON, REASON])
    page.mouse.move(*reader.point(300, lane=1))
    expect(reader.card).to_contain_text(f"pytest → {REASON}")


def test_the_command_line_shows_the_same_reason(world):
    with world.store() as store:
        Script("failing").call(0, "Bash", "pytest", 5, OUTPUT, "error").send(store)

    assert world.run("events").stdout.endswith(f"[Bash ERROR 5.00s] {REASON}\n")


def test_the_wall_and_the_timeline_show_the_same_reason(reader, studio):
    now = round(time.time() - START)
    script = Script("failing-now").add("prompt", now - 9, "Failing now")
    script.call(now - 8, "Bash", "pytest", now - 1, OUTPUT, "error").send(studio.store)
    page = reader.open("failing-now").page

    page.goto(f"{studio.server.url}/?view=cards")  # Other tests may have crowded this wall.
    (card := page.locator(".card[data-session=failing-now]")).scroll_into_view_if_needed()
    expect(card.locator("[data-kind=tool_result]")).to_contain_text(REASON)
    page.locator("tr.session", has_text="Failing now").get_by_label("Show events").click()
    expect(page.locator("tr.event[data-kind=tool_result]")).to_contain_text(REASON)


def test_only_a_persons_approval_is_marked(world, page):
    log, telemetry = Claude(world.home).user(0, "Tidy up"), Telemetry("claude-code", **{"session.id": "main"})
    sources = {"ls": "config", "pwd": "user_permanent", "rm notes": "user_temporary", "git push": "user_permanent"}
    for at, (command, source) in zip(range(10, 50, 10), sources.items(), strict=True):
        log.call(at, f"call-{at}", "Bash", {"command": command}).result(at + 6, f"call-{at}", "Done")
        call = {"tool_name": "Bash", "tool_use_id": f"call-{at}"}
        telemetry.log(at + 5, "tool_decision", call, decision="accept", source=source)
    world.sync()
    Hooks("claude-code", "main").fire(40, "PreToolUse", tool_input={"command": "git push"}, **call).fire(
        40.1, "PermissionRequest", tool_name="Bash", tool_input={"command": "git push"}
    ).send(world)
    telemetry.send(world)
    server = world.serve("collect")
    page.goto(f"{server.url}/sessions/main?token={server.token}")
    calls = page.locator(".transcript summary")

    expect(calls.locator(".detail")).to_have_text(list(sources))
    expect(calls.filter(has_text="approved").locator(".detail")).to_have_text(["rm notes", "git push"])
    assert page.locator(".glyphs [data-glyph=approved] + .ink").get_attribute("d").count("M") == 2  # One tick each.
    calls.first.click()
    expect(page.locator(".transcript .inside")).to_contain_text("Allowed automatically.")
