"""The viewer's main paths, in Firefox and in WebKit."""

import time
from urllib.parse import unquote

from selenium.webdriver import ActionChains, Keys

from support.harnesses.logs import START, stamp
from support.sessions import Script, record
from support.terminals.programs import Program, Recording
from support.world import eventually

SIGNED_OUT = "This browser is signed out"
TOKEN_FIELD = "Or paste that link, or the token"


def test_the_link_signs_in_for_good_and_leaves_the_address(tab, site):
    tab.open(site.server.link)
    tab.find("status", "live")
    assert tab.driver.current_url == f"{site.server.url}/"

    tab.reload()
    tab.find("status", "live")
    tab.see("Fix the checkout total")


def test_a_pasted_token_signs_in_at_the_page_that_was_asked_for(tab, site):
    tab.open(f"{site.server.url}/sessions/checkout")
    tab.find("heading", SIGNED_OUT)
    tab.click("textbox", TOKEN_FIELD)
    tab.type(site.server.token, Keys.ENTER)

    tab.see("Coupons first.", "Transcript")
    tab.find("status", "live")


def test_the_wall_follows_an_agent_and_leads_to_its_session(tab, site, visit):
    visit("/")
    agent = "an-agent-whose-name-is-wider-than-the-feed"
    script = Script("walled", agent=agent).add("prompt", now := time.time() - START, "Tidy the basket")
    script.call(now, "Bash", "make neat", time.time() - START, "No such target", "error").send(site.store)
    tab.find("heading", agent)
    tab.see("failed", "Recent activity")
    script.ask(asked := time.time() - START, "make tidy").send(site.store)
    tab.see("Approve Bash: make tidy")
    eventually(lambda: tab.driver.title.startswith("(1) "))

    tab.click("link", agent)
    tab.see("needs approval", "Transcript")
    script.decide(asked, now := time.time() - START, "ok").add("message", now, "It is tidy.").send(site.store)
    tab.see("It is tidy.", "Transcript")


def test_a_terminal_is_shown_live_enlarged_and_replayed(tab, site, visit):
    program = Program(site.world, "builder").show("first line\n")
    visit("/")
    tab.see("first line")
    program.show("\x1b[2J\x1b[H\x1b[32msecond\x1b[0m 設定\n")
    tab.see("second 設定")
    tab.see_no("first line")

    def width():
        return tab.driver.execute_script("return arguments[0].getBoundingClientRect().width", tab.see("second"))

    small = width()
    tab.click("button", "Enlarge")
    eventually(lambda: width() > 1.5 * small)
    program.show("still live\n")
    tab.see("still live")
    tab.type(Keys.ESCAPE)
    tab.find("button", "Enlarge")

    program.wait_for(site.server, "still live")
    assert program.exit() == 0
    tab.click("link", "Replay")
    tab.click("slider", "Position")
    tab.type(Keys.END)
    tab.see("still live")


def test_a_search_leads_to_its_match_and_back(tab, site, visit):
    output = "\n".join(f"case {n} " + ("raised ReferenceError" if n == 250 else "passed") for n in range(300))
    script = Script("searched").add("prompt", 0, "Run every case").call(1, "Bash", "npm test", 2, output)
    script.add("message", 3, "All ran.").add("turn_end", 4).send(site.store)
    visit("/")
    tab.click("link", "Timeline")
    tab.see("Fix the checkout total")

    tab.click("searchbox", "Filter by text")
    tab.type("ReferenceError")
    eventually(lambda: "q=ReferenceError" in tab.driver.current_url)
    tab.see_no("Fix the checkout total")
    tab.click("button", "Show events")
    tab.click_text("raised ReferenceError")
    tab.see("Run every case")
    tab.see("raised ReferenceError", "Transcript")

    tab.driver.back()
    assert tab.find("searchbox", "Filter by text").get_property("value") == "ReferenceError"


def test_a_session_opens_its_calls_and_finds_text_in_a_subagent(tab, visit):
    visit("/sessions/checkout")
    tab.see("Where the time went")
    tab.see("AssertionError: 90 != 81", "Transcript")
    tab.see_no("1 passed", "Transcript")
    tab.click_text("pytest -x", "Transcript")
    tab.see("1 passed", "Transcript")

    tab.type("/", "zanzibar")
    tab.see("1 of 1")
    tab.see("zanzibar case rounds well", "Transcript")


def test_a_drag_on_the_strip_chooses_a_range(tab, visit):
    visit("/sessions/checkout")
    tab.see("Coupons first.", "Transcript")
    strip = tab.find("region", "Timeline")
    ActionChains(tab.driver).click_and_hold(strip).move_by_offset(200, 0).move_by_offset(200, 0).release().perform()

    tab.see("entries from")
    tab.see("Now deploy", "Transcript")
    tab.see_no("Coupons first.", "Transcript")
    eventually(lambda: "from=" in tab.driver.current_url)
    tab.reload()
    tab.see("entries from")
    tab.click("button", "Show all")
    tab.see_no("entries from")


def test_the_terminal_beside_a_session_shows_the_chosen_moment(tab, site, visit):
    script = Script("recorded").add("prompt", 0, "Build it").add("message", 20, "Halfway.").add("message", 40, "Built.")
    record(site.store, script.add("turn_end", 50), {0: "starting", 19: "compiling", 39: "linking"}, end=60)
    visit("/sessions/recorded")

    tab.click_text("Halfway.", "Transcript")
    tab.see("compiling", "Terminal")
    tab.click_text("Built.", "Transcript")
    tab.see("linking", "Terminal")


def test_a_held_key_stays_within_the_limit_on_changes_of_address(tab, site, visit):
    Recording(site.store, "held").screen(0, "starting").screen(12, "compiling").screen(60, "linking").end(60)
    visit("/recordings/held", at=stamp(0))
    tab.click("slider", "Position")
    tab.type(Keys.HOME, Keys.RIGHT * 130)  # WebKit allows 100 changes in 10 s.

    tab.see("compiling")
    eventually(lambda: stamp(13) in unquote(tab.driver.current_url))
    tab.click("link", "Bookmarks")
    tab.find("heading", "Bookmarks")


def test_errors_and_blocked_content_are_noticed(tab, visit):
    visit("/bookmarks")
    tab.driver.execute_script("""
        setTimeout(() => { throw Error("thrown") });
        setTimeout(() => Promise.reject(Error("rejected")));
        document.body.append(Object.assign(document.createElement("script"), { text: "0" }));
    """)

    eventually(lambda: len(tab.collect_troubles()) == 3)
    assert [word for word in ("thrown", "rejected", "blocked") if word not in str(tab.troubles)] == []
    tab.troubles.clear()
