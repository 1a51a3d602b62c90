"""The wall's list, its address and its inbox, in real Chromium."""

import re
import time

import pytest
from playwright.sync_api import expect

from support.browser.fleet import QUESTION, Fleet
from support.harnesses.logs import START
from support.terminals.programs import Recording

pytestmark = pytest.mark.soak

OUT_OF_VIEW = """(all) => all.filter((each) => {
    const box = each.getBoundingClientRect();
    const there = document.elementFromPoint(box.right - 2, box.bottom - 2);
    return each.scrollWidth > each.clientWidth || !each.contains(there);
}).map((each) => each.textContent)"""


def names(page):
    return page.locator(".tile .name")


def tile(page, name):
    return page.locator(f".tile[data-session={name}]")


def chosen(page):
    return page.get_by_role("region", name="The chosen agent")


def test_fifty_agents_of_thirteen_repositories_are_in_view_and_namesakes_are_told_apart(fleet, quiet_page, axe):
    page = quiet_page
    for number in range(50):
        place = {"repository": f"github.com/acme/service-{number % 13}", "host": f"host-{number % 2}"}
        fleet.start(f"s{number}", agent=f"service-{number % 13}", branch=f"feature/a-long-name-{number}", **place)
    fleet.finish("s7").fail("s21").ask("s48")
    page.goto(fleet.link())

    expect(names(page)).to_have_count(50)
    assert page.locator(".tile :is(.name, .state, .tag)").evaluate_all(OUT_OF_VIEW) == []
    assert len(set(page.locator(".tile .tag").all_inner_texts())) == 50
    assert sorted(page.locator(".tile .host").all_inner_texts()) == ["host-0"] * 25 + ["host-1"] * 25
    expect(page.locator(".roster h2")).to_contain_text(["service-9", "service-8", "service-7", "service-0"])
    expect(page.locator(".tile").first).to_have_attribute("data-session", "s48")
    expect(chosen(page)).to_contain_text("service-9 · feature/a-long-name-48 · host-0")
    expect(chosen(page).locator(".latest")).to_contain_text("Work on s48")
    assert chosen(page).bounding_box()["width"] > 600
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert axe(page) == []


def test_few_agents_open_on_cards_in_the_inboxs_order_and_the_other_view_is_remembered(fleet, quiet_page):
    page = quiet_page
    fleet.start("busy", "done", "broken", "asking").finish("done").fail("broken").ask("asking")
    page.goto(fleet.link())
    expect(page.locator(".card h2")).to_have_text(["asking", "broken", "done", "busy"])

    page.get_by_role("button", name="List").click()
    page.goto(fleet.server.url)
    expect(names(page)).to_have_text(["asking", "broken", "done", "busy"])
    page.keyboard.press("v")
    fleet.start(*(f"more{number}" for number in range(6)))
    page.goto(fleet.server.url)
    expect(page.locator(".cards .card")).to_have_count(10)


def test_only_a_person_marks_an_agent_as_read(fleet, quiet_page):
    page, marks = quiet_page, []
    page.on("request", lambda request: request.method == "POST" and marks.append(request.url.split("/")[-2]))
    fleet.start("one", "two", "three").finish("three").finish("two").finish("one")
    page.goto(fleet.link(view="list"))
    expect(chosen(page).locator(".last-reply")).to_contain_text(QUESTION)
    expect(tile(page, "one")).to_have_attribute("aria-current", "true")
    expect(tile(page, "two").locator(".doing")).to_have_text(QUESTION)

    tile(page, "two").click()
    expect(page).to_have_url(re.compile(f"session={fleet.sessions['two'].key}"))
    expect(page.locator("header.top")).to_contain_text("2 unread")
    expect(chosen(page).locator(".last-reply")).to_contain_text(QUESTION)
    fleet.add("two", "prompt").finish("two", "Opened it.")
    expect(chosen(page).locator(".last-reply")).to_have_text("Opened it.")
    expect(page.locator("header.top")).to_contain_text("3 unread")
    assert marks == [fleet.sessions["two"].key]

    page.goto(f"{fleet.server.url}/sessions/three")
    fleet.wait_until_read("three")
    assert [fleet.row(name)["unread"] for name in ("one", "two")] == [True, True]


def test_a_finished_run_and_failed_ones_stay_until_they_are_dismissed(fleet, quiet_page):
    page = quiet_page
    fleet.start("busy", "printed", "a", "b", "c").finish("printed", "Long. " * 200 + f"<img src=x> {QUESTION}")
    fleet.add("printed", "session_end").fail("a").fail("b").fail("c")
    page.goto(fleet.link())
    expect(page.locator(".card h2")).to_have_text(["a", "b", "c", "printed", "busy"])
    expect(page.locator("[data-session=printed] .last-reply")).to_contain_text(f"<img src=x> {QUESTION}")
    second = page.locator(".card[data-session=b]").bounding_box()

    page.locator(".card[data-session=a]").get_by_role("button", name="Dismiss").click()
    expect(page.locator(".card[data-session=a]")).to_have_count(0)
    assert page.locator(".card[data-session=b]").bounding_box() == second
    page.get_by_role("button", name="Clear 2 failed runs").click()
    expect(page.locator(".card h2")).to_have_text(["printed", "busy"])
    expect(page).to_have_title("agenttrail")
    page.get_by_role("button", name="Dismiss").click()
    expect(page.locator(".card h2")).to_have_text(["busy"])


def test_a_link_opens_its_agent_on_a_phone_and_back_leads_to_the_list(fleet, quiet_page, axe):
    page = quiet_page
    page.set_viewport_size({"width": 390, "height": 800})
    fleet.start(*(f"agent{number}" for number in range(20))).finish("agent5").add("agent5", "session_end")
    page.goto(fleet.link(session=fleet.sessions["agent5"].key))

    expect(chosen(page).get_by_text(QUESTION).first).to_be_in_viewport()
    fleet.wait_until_read("agent5")
    expect(page.locator(".roster")).to_be_hidden()
    assert (page.evaluate("document.documentElement.scrollWidth"), axe(page)) == (390, [])
    page.get_by_role("link", name="All agents").click()
    tile(page, "agent19").scroll_into_view_if_needed()
    page.evaluate("new Promise((done) => requestAnimationFrame(done))")  # A scroll is reported with the next frame.
    tile(page, "agent19").click()
    expect(chosen(page).get_by_role("heading", name="agent19")).to_be_in_viewport()
    page.go_back()
    expect(tile(page, "agent19")).to_be_in_viewport()


def test_a_subagents_wait_shows_on_its_parent_which_its_link_opens(fleet, quiet_page):
    fleet.start("other", "parent").start("child", relation="subagent", parent_id="parent", root_id="parent")
    quiet_page.goto(fleet.ask("child").link(session=fleet.sessions["child"].key))

    expect(names(quiet_page)).to_have_text(["parent", "other"])
    expect(chosen(quiet_page).locator(".doing")).to_have_text("Subagent: Approve Bash: make deploy")


def test_an_address_of_no_stored_session_says_so(world, page):
    with world.store() as store:
        page.goto(Fleet(world, store, world.serve("collect")).start("one").link(session="gone"))

    expect(page.get_by_role("alert")).to_contain_text("gone")
    expect(names(page)).to_have_text(["one"])


def test_the_chosen_terminal_stays_chosen_as_it_goes_on_to_other_sessions(world, fleet, quiet_page):
    with world.store() as store:
        terminal = Recording(store, at=time.time() - START).screen(time.time() - START, "Starting")
        quiet_page.goto(fleet.start("other").ask("other").link(session=terminal.session.key))
        expect(chosen(quiet_page).locator(".xterm-rows")).to_contain_text("Starting")

        for name in ("first", "second"):
            terminal.link(time.time() - START, fleet.start(name).sessions[name])
            terminal.screen(time.time() - START, f"Doing the {name}")
            expect(chosen(quiet_page).locator(".card")).to_have_attribute("data-session", name)
            expect(chosen(quiet_page).locator(".xterm-rows")).to_contain_text(f"Doing the {name}")


def test_one_key_goes_through_all_the_news(fleet, quiet_page):
    fleet.start("busy", "older", "newer", "asking").finish("older").finish("newer").ask("asking")
    quiet_page.goto(fleet.link())
    expect(quiet_page.locator(".card")).to_have_count(4)

    for name in ("asking", "newer", "older", "asking"):
        quiet_page.keyboard.press("n")
        expect(chosen(quiet_page).locator(".card:not([data-group=unread])")).to_have_attribute("data-session", name)


def test_a_link_to_the_agent_that_is_already_chosen_marks_its_new_turn(fleet, quiet_page):
    quiet_page.goto(fleet.start("one").finish("one").link(session=fleet.sessions["one"].key))
    fleet.wait_until_read("one")
    fleet.add("one", "prompt").finish("one", "Opened it.")
    expect(chosen(quiet_page).locator(".card[data-group=unread] .last-reply")).to_have_text("Opened it.")

    quiet_page.get_by_role("link", name="1 unread").click()
    fleet.wait_until_read("one")


def test_a_command_cannot_be_made_to_read_as_another(fleet, quiet_page):
    fleet.start("one").add("one", "tool_call", tool="Bash", detail="cat \u202etxt.exe").ask("one", "rm \u202etxt.exe")
    quiet_page.goto(fleet.link())

    expect(quiet_page.locator(".card .doing")).to_have_text("Approve Bash: rm ⟨U+202E⟩txt.exe")
    for events in (".latest", ".feed"):
        expect(quiet_page.locator(events)).to_contain_text("cat ⟨U+202E⟩txt.exe")
