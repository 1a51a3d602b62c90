"""Back, a reload and scrolling away all return the reader to the same place on a session's page."""

import re
import time

import pytest
from playwright.sync_api import expect

from support.browser.reader import clock
from support.harnesses.logs import START, stamp
from support.sessions import Script, checkout, record
from support.world import eventually

pytestmark = pytest.mark.soak
SCREENS = {0: "starting", 160: "the failure", 700: "deploying", 1000: "bye"}


@pytest.fixture(scope="module")
def long(studio):
    """A session of 1,000 s in 50 turns, with a subagent at 400 s and a long reply at 605 s."""
    script = Script("place-long")
    for at in range(0, 1000, 20):
        script.add("prompt", at, f"Ask {at}").call(at + 2, "Bash", f"make {at}", at + 4, f"made {at}")
        script.add("message", at + 6, f"Reply {at}" + "\n\nmore" * (at % 3)).add("turn_end", at + 8)
    script.add("message", 605, "\n\n".join(f"Part {number} " + "word " * 20 for number in range(300)))
    script.call(810, "Bash", "pytest", 812, "\n".join(f"test_{number} PASSED" for number in range(2000)))
    script.add("session_end", 1000).send(studio.store)
    child = script.subagent("place-child", 403, "Scout", "call-402")
    for number in range(40):
        child.add("message", 403 + number / 100, f"Scouted {number}")
    child.send(studio.store)
    return script.session.id


@pytest.fixture(params=["back", "reload"])
def come_back(request, reader):
    def leave_and_return():
        if request.param == "reload":
            reader.page.reload()
        else:
            reader.page.get_by_role("link", name="Bookmarks", exact=True).click()
            expect(reader.page.locator(".reader")).to_have_count(0)
            reader.page.go_back()

    return leave_and_return


def test_the_scroll_position_and_all_that_is_open_are_kept(reader, long, come_back):
    page = reader.open(long, event="tool_call-402").page
    reader.expect_focus("tool_call-402")
    reader.row("tool_call-402").locator("summary").click()  # It opened by itself.
    page.locator(".subagent button").click()
    expect(page.get_by_text("Scouted 1", exact=True)).to_be_visible()
    reader.row("tool_call-382").locator("summary").click()
    reader.button("Zoom in").click()
    reader.scroll(700)
    marker = page.get_by_text("Scouted 20")
    top, bar = reader.top_of(marker), reader.glyph("prompt").bounding_box()

    come_back()
    reader.expect_top(marker, top)
    eventually(lambda: reader.glyph("prompt").bounding_box() == bar)
    reader.scroll(-700)
    expect(reader.focused.locator("pre").last).to_have_text("made 380")
    expect(reader.row("tool_call-402").locator("details")).not_to_have_attribute("open", "")


def test_a_text_that_was_shown_whole_stays_so_and_is_returned_to_far_down(reader, long, come_back):
    page = reader.open(long, event="message-605").page
    page.get_by_role("button", name=re.compile("^Show all")).click()
    marker = page.get_by_text("Part 280 ")
    expect(marker).to_be_attached()
    reader.scroll(-(10**6))
    expect(marker).to_have_count(0)
    page.mouse.click(*reader.point(600, lane=0))
    marker.scroll_into_view_if_needed()
    top = reader.top_of(marker)

    come_back()
    reader.expect_top(marker, top)


def test_find_keeps_its_count_and_does_not_go_to_its_match_again(reader, long, come_back):
    page = reader.open(long, q="test_1900").page
    output = reader.row("tool_call-810").locator("pre").last
    eventually(lambda: output.evaluate("(box) => box.scrollTop") > 10_000)
    reader.top_of(output)
    output.evaluate("(box) => box.scrollTo(0, 25_000)")
    reader.scroll(300)
    top = reader.top_of(output)

    come_back()
    expect(page.locator(".find output")).to_have_text("1 of 1")
    eventually(lambda: output.evaluate("(box) => box.scrollTop") == 25_000)
    reader.expect_top(output, top)


def test_the_match_that_find_is_at_stays_marked_and_can_be_stepped_from(reader, long, come_back):
    page = reader.open(long, q="word").page
    page.get_by_role("button", name="1/6,000 here").click()
    expect(reader.button("2/6,000 here")).to_be_visible()

    come_back()
    eventually(lambda: page.evaluate("CSS.highlights.get('landed')?.size") == 1)
    reader.button("2/6,000 here").click()
    expect(reader.button("3/6,000 here")).to_be_visible()


def test_the_list_of_turns_keeps_its_place_too(reader, long, come_back):
    page = reader.open(long).page
    turn = page.get_by_role("button", name="Turn 40 ")
    page.locator(".turns").evaluate("(frame) => frame.scrollTo(0, 700)")
    turn.click()
    top = reader.top_of(turn)

    come_back()
    expect(turn).to_have_attribute("aria-expanded", "true")
    reader.expect_top(turn, top)


def test_the_panes_and_the_terminals_moment_are_kept(reader, studio, come_back, request):
    script = checkout(studio.store, f"kept-{request.node.callspec.id}")
    record(studio.store, script, SCREENS, f"{script.session.id}-terminal", end=1000)
    page = reader.open(script.session.id).page
    reader.button("Where the time went").click()
    page.get_by_label("Position").fill("750")
    page.get_by_label("Speed").select_option("4")

    come_back()
    expect(page.locator(".waterfall")).to_be_visible()
    expect(page.locator(".xterm-rows")).to_have_text("deploying")
    expect(page.locator(".controls time")).to_have_text(clock(750))
    expect(page.get_by_label("Speed")).to_have_value("4")
    reader.expect_focus("message-720")


def test_the_place_is_kept_when_the_address_changes_during_a_reload(reader):
    """A terminal that plays changes it three times a second."""
    page = reader.open("checkout").page
    reader.button("Where the money went").click()
    page.evaluate("""() => addEventListener("beforeunload", () =>
        setTimeout(() => history.replaceState(history.state, "", "?event=prompt-0")))""")
    page.route("**/sessions/*", lambda route: (time.sleep(0.3), route.continue_()), times=1)

    page.reload()
    expect(reader.button("Where the money went")).to_have_attribute("aria-pressed", "true")


def test_a_live_session_that_was_scrolled_away_from_is_not_followed_again(reader, studio, come_back, request):
    now, script = round(time.time() - START), Script(f"left-{request.node.callspec.id}")
    for number in range(100):
        script.add("prompt", now - 100 + number, f"Line {number}")
    reader.open(script.send(studio.store).session.id)
    expect(reader.row(f"prompt-{now - 1}")).to_be_in_viewport()
    reader.scroll(-1000)
    marker = reader.row(f"prompt-{now - 25}")
    top = reader.top_of(marker)

    come_back()
    reader.expect_top(marker, top)
    expect(reader.button("Follow")).to_have_attribute("aria-pressed", "false")


def test_a_link_starts_afresh(reader, long):
    reader.open(long, event="tool_call-402").expect_focus("tool_call-402")

    reader.open(long, event="prompt-400").expect_focus("prompt-400")
    expect(reader.row("tool_call-402").locator("details")).not_to_have_attribute("open", "")


def test_a_call_stays_closed_until_its_glyph_is_clicked_again(reader):
    page = reader.open("checkout").page
    output = reader.row("tool_call-60").locator("pre").last
    for _ in range(2):
        page.mouse.click(*reader.point(100, lane=1))
        expect(output).to_contain_text("1 passed")
        reader.row("tool_call-60").locator("summary").click()
        expect(output).to_have_count(0)


def test_a_call_that_was_closed_does_not_open_on_scrolling_back_to_it(reader, long):
    reader.open(long, event="tool_call-2").row("tool_call-2").locator("summary").click()
    reader.scroll(10**6)
    expect(reader.row("tool_call-2")).to_have_count(0)
    reader.scroll(-(10**6))

    expect(reader.row("tool_call-2")).to_contain_text("make 0")
    expect(reader.row("tool_call-2").locator("details")).not_to_have_attribute("open", "")


@pytest.mark.parametrize("how", ["ruler", "slowly", "glyph", "escape"])
def test_clearing_a_range_leaves_the_transcript_where_it_is(reader, long, how):
    page = reader.open(long, **{"from": stamp(100), "to": stamp(300)}).page
    reader.scroll(600)
    marker = reader.row("prompt-200")
    top = reader.top_of(marker)

    if how == "escape":
        page.keyboard.press("Escape")
    elif how == "slowly":
        page.mouse.click(*reader.point(800))
        expect(marker).to_have_count(0)
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
    else:
        page.mouse.dblclick(*reader.point(800, lane=0 if how == "glyph" else None))
    expect(page.locator(".strip-bracket, .range-note").or_(reader.focused)).to_have_count(0)
    reader.expect_top(marker, top)


def test_a_range_that_ends_before_it_starts_is_explained(reader):
    page = reader.open("checkout", **{"from": stamp(300), "to": stamp(100)}).page

    expect(page.get_by_role("alert")).to_contain_text("The range ends before it starts")
    reader.drag(100, 300)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_terminal_comes_back_at_the_moment_that_the_transcript_is_at(reader, studio):
    script = checkout(studio.store, "hidden")
    record(studio.store, script, SCREENS, "hidden-terminal", end=1000)
    page = reader.open("hidden").page
    screen, toggle = page.locator(".xterm-rows"), reader.button("Terminal")
    reader.row("prompt-0").click()
    page.get_by_label("Position").fill("750")
    reader.expect_focus("message-720")

    toggle.click()
    toggle.click()
    expect(screen).to_have_text("deploying")
    expect(page.locator(".controls time")).to_have_text(clock(750))
    toggle.click()
    page.mouse.click(*reader.point(100, lane=1))
    toggle.click()
    expect(screen).to_have_text("the failure")
