"""The search field, and where a search on the timeline leads."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from support.sessions import Script

pytestmark = pytest.mark.soak
# Press each key as soon as the address has the text so far: before the next paint, as on a slow machine.
TYPE_ON_EACH_CHANGE = """(text) => {
  const keys = [...text];
  const press = () => keys.length && document.execCommand("insertText", false, keys.shift());
  addEventListener("popstate", () => setTimeout(press));
  press();
}"""
# Return how often the address changed meanwhile.
TYPE_AT_ONCE = """(text) => {
  let changes = 0;
  addEventListener("popstate", () => changes++);
  for (const key of text) document.execCommand("insertText", false, key);
  return changes;
}"""


def titles(page):
    return page.locator("tr.session .title a")


def query_of(link):
    return {name: value for name, (value,) in parse_qs(urlsplit(link.get_attribute("href")).query).items()}


def test_the_field_keeps_every_key_that_is_pressed_just_after_the_pause_on_a_slow_processor(visit):
    page = visit("/timeline?harness=codex")
    field = page.get_by_label("Filter by text")
    field.focus()
    page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": 4})

    field.press_sequentially("Reference", delay=160)
    expect(page).to_have_url(re.compile("q=Reference$"))
    page.evaluate(TYPE_ON_EACH_CHANGE, "Error")

    expect(page).to_have_url(re.compile("q=ReferenceError$"))
    expect(field).to_have_value("ReferenceError")
    expect(titles(page)).to_have_text(["Mend the build"])


def test_the_bookmarks_field_does_not_change_the_address_for_each_key_which_browsers_limit(visit):
    page = visit("/bookmarks")
    page.get_by_label("Filter bookmarks").focus()

    assert page.evaluate(TYPE_AT_ONCE, "ReferenceError") == 0

    expect(page).to_have_url(re.compile("q=ReferenceError$"))
    expect(page.get_by_label("Filter bookmarks")).to_have_value("ReferenceError")


def test_the_bookmarks_field_takes_a_phrase_in_quotes(visit):
    page = visit('/bookmarks?q="mend THE build"')
    expect(page.locator(".bookmark-list li")).to_have_count(1)
    page.get_by_label("Filter bookmarks").fill('"build the"')
    expect(page.get_by_text("No bookmark matches.")).to_be_visible()


def test_the_field_follows_an_address_that_something_else_changed(visit):
    page = visit("/bookmarks?q=reference")
    page.get_by_role("link", name="Bookmarks").click()
    expect(page.get_by_label("Filter bookmarks")).to_have_value("")
    page.go_back()
    expect(page.get_by_label("Filter bookmarks")).to_have_value("reference")

    visit("/timeline?q=quokka").get_by_text("Clear filters").click()
    expect(page.get_by_label("Filter by text")).to_have_value("")


@pytest.mark.parametrize(
    ("text", "term", "detail"),
    [
        ("codex ReferenceError", "ReferenceError", "ReferenceError: total is not defined"),
        ("mend ReferenceError", "ReferenceError", "ReferenceError: total is not defined"),
        ("codex TypeError", "TypeError", "Explain this TypeError"),
    ],
)
def test_terms_that_a_label_holds_are_left_out_of_the_hits_and_the_links(visit, text, term, detail):
    page = visit(f"/timeline?q={text}")
    expect(titles(page)).to_have_count(1)
    page.get_by_label("Show events").click()

    hit = page.locator("tr.event .col-detail a")
    expect(hit).to_have_text([detail])
    expect(hit.locator("mark")).to_have_text([term])
    links = titles(page), hit, page.get_by_text("Read the transcript")
    assert [query_of(link).get("q") for link in links] == [term] * 3
    assert "event" in query_of(hit)


def test_hits_stay_marked_among_all_events_and_a_match_of_labels_alone_says_so(visit):
    page = visit("/timeline?q=Type+TypeError")
    expect(titles(page)).to_have_count(1)
    page.get_by_label("Show events").click()
    page.get_by_text("Showing 1 hit. Show all").click()
    expect(page.locator("tr.event")).to_have_count(3)
    expect(page.locator("tr.event:has(mark) .col-detail")).to_have_text(["Explain this TypeError"])

    page.get_by_label("Filter by text").fill("codex titled")
    expect(page.locator(".events")).to_contain_text("Only its labels match")


def test_a_search_that_is_never_answered_lists_nothing(visit):
    page = visit("/timeline?harness=codex")
    expect(titles(page)).to_have_count(3)
    page.route(re.compile(r"/api/sessions\?.*q="), lambda route: None)

    page.get_by_label("Filter by text").fill("TypeError")

    expect(page.locator(".nothing")).to_have_text("Searching…")
    expect(page.locator(".heading")).not_to_contain_text("session")


def test_a_search_lists_nothing_while_the_collector_is_down_and_runs_when_it_is_back(world, page):
    with world.store() as store:
        for name in ("Apples", "Pears"):
            Script(name).add("prompt", 0, name).send(store)
    server = world.serve("collect")
    page.goto(server.link)
    expect(titles(page)).to_have_count(2)
    server.process.terminate()
    server.process.wait()

    page.get_by_label("Filter by text").fill("Pears")
    expect(page.locator(".nothing")).to_contain_text("The collector is not answering")
    expect(titles(page)).to_have_count(0)

    world.serve("collect", port=server.port)
    expect(titles(page)).to_have_text(["Pears"])
