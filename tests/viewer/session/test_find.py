"""Find on the session page lands on its match, in real Chromium."""

import time

import pytest
from playwright.sync_api import expect

from support.browser.marks import marks_in_view
from support.harnesses.logs import START, stamp
from support.sessions import Script
from support.world import eventually

pytestmark = pytest.mark.soak

ROWS = [f"tests/test_cart.py::test_case_{n:04} {'FAILED' if n % 400 == 3 else 'PASSED'}" for n in range(1000)]
OUTPUT = "\n".join(ROWS)
FILLER = "A paragraph that says nothing at all.\n\n" * 300


@pytest.fixture(scope="module", autouse=True)
def haystack(studio):
    main = Script("haystack").add("prompt", 0, FILLER + "The aardvark is late in a prompt.\n" + FILLER)
    main.call(10, "Bash", "pytest -k okapi", 20, OUTPUT + "\nan okapi \x1b[31mfailed\x1b[0m\n" + OUTPUT)
    main.add("message", 30, FILLER * 2 + "It returns Vec<Badger> here.\n\n" + FILLER)
    main.add("thought", 40, FILLER + "```\n" + OUTPUT[:9000].lower().replace("case", "x") + "\ncapybara()\n```\n\nEnd")
    main.call(50, "Edit", "cart.py", 60, "Saved")
    patch = "@@ -1 +1 @@\n" + "+filler line of a patch\n" * 1200 + "+dingo = 1\n" + " context\n" * 99
    main.add("diff", 60, patch, detail="src/" + "deeply/" * 22 + "lemur.py +1201", call_id="call-50")
    main.add("message", 70, FILLER + "See [the manual](https://example.com/echidna).")
    main.add("error", 80, "Body names a ferret", detail="Overloaded", status="error", data={"retried": True})
    main.add("message", 90, FILLER + "Die Straße zum Cafe\u0301.")
    main.call(100, "Task", "Look", 400, "Done").add("message", 500, FILLER).add("turn_end", 1000).send(studio.store)
    child = main.subagent("haystack-child", 101, "Child", "call-100").call(110, "Task", "Look more", 390)
    grandchild = child.send(studio.store).subagent("haystack-grandchild", 111, "Grandchild", "call-110")
    grandchild.call(120, "Bash", "make ibex", 300, "building\n" * 3000 + "gecko missing\n" + "building\n" * 99)
    grandchild.add("message", 380, "The ibex is built.").send(studio.store)


def find(reader, text):
    (field := reader.page.get_by_label("Find in session")).fill(text)
    return field


def expect_landed(reader, *texts, line=""):
    def landed():
        marks = marks_in_view(reader.page)
        return [mark["text"] for mark in marks if line in mark["line"]][: len(texts)] == [*texts]

    eventually(landed)


def tally(reader):
    return reader.page.locator(".find output")


def test_find_scrolls_to_the_match_in_every_kind_of_entry(reader, width):
    reader.open("haystack")
    for text in ("aardvark", "test_case_0900", "Vec<Badger>", "capybara", "dingo", "lemur", "gecko"):
        find(reader, text)
        expect_landed(reader, text)
        expect(tally(reader)).to_have_text("1 of 1")
    assert reader.page.evaluate("[scrollX, scrollY]") == [0, 0]


def test_several_terms_land_on_the_line_that_has_them_all(reader):
    find(reader.open("haystack"), "FAILED test_case_0803")
    expect_landed(reader, "test_case_0803", "FAILED", line="0803")


def test_case_and_accents_match_as_they_do_in_the_collector(reader):
    find(reader.open("haystack"), "STRASSE café")
    expect_landed(reader, "Straße", "Cafe\u0301")


@pytest.mark.parametrize("text", ["echidna", "ferret"])
def test_a_match_in_text_that_is_not_drawn_is_quoted(reader, text, axe):
    find(reader.open("haystack"), text)
    expect_landed(reader, text)
    assert axe(reader.page) == []


def test_each_match_within_an_entry_can_be_reached(reader):
    field = find(reader.open("haystack"), "okapi")
    expect_landed(reader, "okapi", line="pytest -k")
    reader.button("1/2 here").click()
    expect_landed(reader, "okapi", line="an okapi failed")
    field.press("Alt+Enter")
    expect(reader.button("1/2 here")).to_be_visible()
    expect_landed(reader, "okapi", line="pytest -k")


def test_enter_returns_to_a_match_that_was_closed_and_scrolled_away(reader):
    field = find(reader.open("haystack"), "test_case_0900")
    expect_landed(reader, "test_case_0900")
    reader.focused.locator("summary").click()
    expect(reader.focused.locator("pre")).to_have_count(0)
    field.press("Enter")
    expect_landed(reader, "test_case_0900")

    reader.page.locator(".transcript").evaluate("(element) => element.scrollTo(0, 0)")
    expect(reader.focused).to_have_count(0)
    field.press("Enter")
    expect_landed(reader, "test_case_0900")


def test_a_link_with_a_query_lands_on_the_match_and_survives_a_reload(reader):
    page = reader.open("haystack", q="gecko").page
    expect(page.get_by_label("Find in session")).to_have_value("gecko")
    expect_landed(reader, "gecko")

    reader.open("haystack", q="okapi", event="tool_result-20")
    expect_landed(reader, "okapi", line="an okapi failed")
    expect(tally(reader)).to_have_text("1 of 1")

    find(reader, "dingo")
    eventually(lambda: reader.query() == {"q": "dingo", "event": "tool_call-50"})
    expect_landed(reader, "dingo")
    page.reload()
    expect_landed(reader, "dingo")


def test_a_hit_on_the_timeline_and_the_sessions_title_both_land_on_the_match(reader, studio):
    page = reader.page
    page.goto(f"{studio.server.url}/timeline?token={studio.server.token}&q=haystack+test_case_0900")
    expect(page.locator("tr.session")).to_have_count(1)
    page.get_by_label("Show events").click()
    page.get_by_role("link", name="test_case_0900").click()
    expect_landed(reader, "test_case_0900")

    page.go_back()
    page.locator("tr.session .title a").click()
    expect(page.get_by_label("Find in session")).to_have_value("test_case_0900")
    expect_landed(reader, "test_case_0900")


def test_a_link_to_an_entry_without_the_query_stays_there(reader):
    reader.open("haystack", q="aardvark", at=stamp(80))
    expect(tally(reader)).to_have_text("1 found")
    reader.expect_focus("error-80")


def test_find_in_a_range_finds_all_the_text_of_the_calls_that_it_shows(reader):
    between = {"from": stamp(12), "to": stamp(15)}
    reader.open("haystack", **between)
    for text in ("-k", "test_case_0900"):  # The call began before the range, and its result came after.
        find(reader, text)
        expect_landed(reader, text)
        expect(tally(reader)).to_have_text("1 of 1")
    find(reader, "aardvark")
    expect(tally(reader)).to_have_text("No match")
    assert reader.range() == [12, 15]

    reader.open("haystack", **{"from": stamp(200), "to": stamp(210)})
    find(reader, "ibex")
    expect_landed(reader, "ibex", line="make ibex")
    expect(tally(reader)).to_have_text("1 of 1")
    reader.button("Show all").click()
    expect(tally(reader)).to_have_text("1 of 2")


def test_the_count_follows_a_live_session_and_the_reader_stays_put(reader, studio):
    now, script = round(time.time() - START), Script("growing")
    script.add("prompt", now - 60, "Go").add("message", now - 50, FILLER + "First heron").send(studio.store)
    field = find(reader.open("growing"), "heron")
    expect(tally(reader)).to_have_text("1 of 1")

    script.call(now - 40, "Task", "Ask").add("message", now - 30, FILLER + "Second heron").send(studio.store)
    expect(tally(reader)).to_have_text("1 of 2")
    script.subagent("growing-child", now - 39, "Child").add("message", now - 20, "Third heron").send(studio.store)
    expect(tally(reader)).to_have_text("1 of 3")
    expect_landed(reader, "heron", line="First")
    field.press("Shift+Enter")
    expect_landed(reader, "heron", line="Third")

    find(reader, "stork")
    expect(tally(reader)).to_have_text("No match")
    script.add("message", now - 10, "A stork").send(studio.store)
    expect(tally(reader)).to_have_text("1 found")


def test_a_text_stays_whole_when_it_scrolls_away(reader, studio):
    script = Script("wordy").add("prompt", 0, FILLER * 2)
    for at in range(1, 100):
        script.add("message", at, "More")
    page = reader.open(script.send(studio.store).session.id, event="prompt-0").page
    reader.row("prompt-0").get_by_role("button", name="Show all").click()
    expect(reader.row("prompt-0").get_by_role("button", name="Show all")).to_have_count(0)
    page.locator(".transcript").evaluate("(element) => element.scrollTo(0, element.scrollHeight)")
    expect(reader.row("prompt-0")).to_have_count(0)
    page.locator(".transcript").evaluate("(element) => element.scrollTo(0, 0)")
    assert reader.row("prompt-0").locator(".prompt").text_content().count("nothing at all") == 600


def test_a_reply_too_long_to_lay_out_as_markdown_is_landed_in_as_plain_text(reader, studio):
    Script("vast").add("message", 0, FILLER * 20 + "A **quokka** at last.").send(studio.store)
    find(reader.open("vast"), "quokka")

    expect_landed(reader, "quokka", line="A **quokka** at last.")
