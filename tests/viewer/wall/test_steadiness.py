"""What must stay where it is, and what must be told at once, in real Chromium."""

import signal

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.soak

BOXES = "(all) => all.map((each) => [each.dataset.session, JSON.stringify(each.getBoundingClientRect())])"


@pytest.mark.parametrize(("view", "agents", "hand"), [("list", ".tile", "pointer"), ("cards", ".card", "keyboard")])
def test_a_new_wait_shows_in_place_and_moves_up_only_once_the_hand_has_gone(fleet, quiet_page, view, agents, hand):
    page, shown = quiet_page, quiet_page.locator(agents)
    fleet.start("a", "b", repository="shop").start("c", repository="blog")
    page.goto(fleet.link(view=view))
    expect(shown).to_have_count(3)
    shown.nth(1).hover() if hand == "pointer" else page.keyboard.press("j")
    before = shown.evaluate_all(BOXES)

    fleet.ask("c", "echo " * 40).finish("b").add("a", "session_end").start("d", repository="shop")
    expect(shown.locator(".state")).to_have_text(["ended", "idle", "waiting", "working"])
    expect(page.locator("header.top")).to_contain_text("1 needs you")
    assert shown.evaluate_all(BOXES)[:3] == before

    page.mouse.move(0, 0) if hand == "pointer" else page.get_by_role("link", name="Wall", exact=True).focus()
    expect(shown.locator(".state")).to_have_text(["waiting", "idle", "working"])


def test_the_page_does_not_change_the_chosen_agent_under_the_pointer(fleet, quiet_page):
    page, card = quiet_page, quiet_page.locator(".card")
    page.goto(fleet.start("a", "b").link(view="list"))
    card.hover()

    fleet.ask("b")
    expect(page.locator(".tile .name")).to_have_text(["b", "a"])
    expect(card).to_have_attribute("data-session", "a")
    page.mouse.move(0, 0)
    expect(card).to_have_attribute("data-session", "b")


def test_nothing_in_a_card_moves_as_its_timer_grows(fleet, quiet_page):
    page = quiet_page
    fleet.start("a", agent="payments-reconciliation", ticket="PAY-12345")
    page.goto(fleet.link())
    tops = """(card, text) => {
        card.querySelector(".since .muted").textContent = text;
        return [card, ...card.children].map((each) => each.offsetHeight);
    }"""
    for width in range(340, 640, 20):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.locator(".card").evaluate(tops, "1s") == page.locator(".card").evaluate(tops, "23h 59m")


def test_the_header_stays_in_view_and_tells_of_a_collector_that_hangs(fleet, quiet_page):
    page, status = quiet_page, quiet_page.locator("header.top").get_by_role("status")
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(fleet.start("a", "b", "c").ask("a").link())
    expect(status).to_have_text("live")
    page.locator("tr.session").last.scroll_into_view_if_needed()

    fleet.server.process.send_signal(signal.SIGSTOP)
    try:
        expect(status).to_contain_text("not answering")
        expect(status).to_be_in_viewport(ratio=1)
        expect(page.get_by_role("link", name="1 needs you")).to_be_in_viewport(ratio=1)
    finally:
        fleet.server.process.send_signal(signal.SIGCONT)
    expect(status).to_have_text("live")


def test_the_count_of_those_that_need_you_stays_where_it_is_as_a_turn_ends(fleet, quiet_page):
    quiet_page.goto(fleet.start("asks", "ends").ask("asks").link())
    needed = quiet_page.get_by_role("link", name="1 needs you")
    expect(quiet_page.locator("header.top [role=status]")).to_have_text("live")
    before = needed.bounding_box()

    fleet.finish("ends")
    expect(quiet_page.get_by_role("link", name="1 unread")).to_be_visible()
    assert needed.bounding_box() == pytest.approx(before, abs=0.1)


def test_an_event_stays_under_the_pointer_as_its_card_gains_a_reply(fleet, quiet_page):
    quiet_page.goto(fleet.start("one").add("one", "compaction").add("one", "prompt", detail="Go on").link())
    link = quiet_page.locator(".latest a", has_text="Go on")
    link.hover()
    before = link.bounding_box()

    fleet.finish("one")
    expect(quiet_page.locator(".last-reply")).to_be_visible()
    assert link.bounding_box() == pytest.approx(before, abs=1)
