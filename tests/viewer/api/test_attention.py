"""Telling the person, in real Chromium."""

import time

from playwright.sync_api import expect

from agenttrail.events import Session
from support.harnesses.logs import START, event
from support.state_events import request
from support.world import eventually

# Headless Chromium has nowhere to show a notification, so this stands in for the desktop.
DESKTOP = """
window.shown = [];
window.Notification = class {
  static permission = localStorage.allowed ?? "default";
  static requestPermission = async () => (Notification.permission = localStorage.allowed = "granted");
  constructor(title, { body }) { shown.push([title, body]); }
};"""
AGENTS = {name: Session("test", name, agent=name) for name in ("busy", "asking", "broken", "<b>new</b>")}


def send(world, *events):
    with world.store() as store:
        store.send(events)


def test_a_card_shows_a_long_name_and_ticket_whole_at_any_width(world, quiet_page):
    about, now = (
        Session("claude-code", "s", agent="payments-reconciliation", ticket="PAYMENTS-12345"),
        time.time() - START,
    )
    server = world.serve("collect")
    send(world, event("tool_result", now, about), request(now + 0.1, session=about))
    send(world, *(event("prompt", now, each) for each in AGENTS.values()))
    quiet_page.goto(server.link)
    card = quiet_page.locator(".card.waiting")
    expect(card.locator(".latest a")).to_have_text(["↳ no output"])

    for width in (1440, 400):
        quiet_page.set_viewport_size({"width": width, "height": 900})
        cut = card.locator("h2, header .badge").evaluate_all("all => all.map((e) => e.scrollWidth > e.clientWidth)")
        assert (len(cut) >= 2, any(cut)) == (True, False)


def test_the_wall_puts_those_that_wait_first_and_notifies_of_each_change(world, quiet_page, axe):
    page, server = quiet_page, world.serve("collect")
    now = time.time() - START
    busy, asking, broken, new = AGENTS.values()
    send(world, *(event("prompt", now - 90 + at, each) for at, each in enumerate(AGENTS.values())))
    send(world, request(now, session=asking), event("error", now - 50, broken, status="error", detail="No credit"))
    eventually(lambda: server.items("attention")[0]["notice"])
    page.context.add_init_script(DESKTOP)
    page.goto(server.link)

    expect(page.locator(".card h2")).to_have_text(["asking", "broken", "busy", "<b>new</b>"])
    expect(page.locator(".card .doing")).to_contain_text(["Approve Bash: rm reviews.txt", "No credit"])
    expect(page).to_have_title("(2) agenttrail")
    page.get_by_role("button", name="Notify me").click()
    expect(page.get_by_role("button", name="Notify me")).to_have_attribute("aria-pressed", "true")
    assert axe(page) == []
    page.get_by_role("link", name="Timeline", exact=True).click()

    send(world, request(time.time() - START, "echo <i>", session=new))
    expect(page).to_have_title("(3) Timeline · agenttrail")
    assert eventually(lambda: page.evaluate("shown")) == [["<b>new</b>: waiting", "Approve Bash: echo <i>"]]

    page.reload()
    expect(page).to_have_title("(3) Timeline · agenttrail")
    now = time.time() - START
    send(world, event("message", now, asking, body="Shall I push?"), event("turn_end", now + 0.01, asking))
    send(world, event("error", now, busy, status="error", detail="Overloaded"))
    eventually(lambda: page.evaluate("shown.length") >= 2)
    assert sorted(page.evaluate("shown")) == [["asking: finished", "Shall I push?"], ["busy: failed", "Overloaded"]]
    page.get_by_role("link", name="Wall", exact=True).click()
    expect(page.locator(".card h2")).to_have_text(["<b>new</b>", "broken", "busy", "asking"])
