"""The session page's header, transcript, terminal and waterfall, in real Chromium."""

import re
import subprocess
import time

import pytest
from playwright.sync_api import expect

from agenttrail.copies import copy_of
from support.browser.reader import Reader, clock
from support.harnesses.logs import DAY, SONNET, START, stamp
from support.sessions import Script, checkout, record
from support.terminals.programs import Recording
from support.world import eventually

pytestmark = pytest.mark.soak

KEEP_TEXTS = """(element) => {
    window.texts = [];
    const changes = { childList: true, characterData: true, subtree: true };
    new MutationObserver(() => texts.push(element.textContent)).observe(element, changes);
}"""


def test_the_transcript_shows_trouble_unopened_and_nests_subagents_with_their_cost(reader, width, axe):
    page, keys = reader.open("checkout").page, reader.page.keyboard
    expect(page.locator(".facts dd")).to_have_text(
        [SONNET, "16m 40s", "1.2K", "$1.00", "$1.75", "6 · 1 failed · 1 denied"]
    )
    expect(page.get_by_role("link", name="Open in Grafana")).to_have_attribute(
        "href",
        "http://127.0.0.1:3000/d/agenttrail-session"
        f"?var-session=checkout&from={(START - 60) * 1000}&to={(START + 1060) * 1000}",
    )
    expect(reader.row("tool_call-60")).to_contain_text(re.compile("failed.*AssertionError: 90 != 81"))
    expect(reader.row("tool_call-340")).to_contain_text("denied")
    expect(page.locator(".diff .removed, .diff .added")).to_have_text(["-twice", "+once"])

    for key in "jjjjjk":
        keys.press(key)
    reader.expect_focus("tool_call-60")
    keys.press("Enter")
    expect(reader.focused.locator("pre")).to_contain_text(["pytest -x", "1 passed"])
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert axe(page) == []
    keys.press("o")
    expect(reader.focused.locator("pre")).to_have_count(0)

    page.mouse.click(*reader.point(500, lane=1))
    expect(page.locator(".subagent")).to_contain_text("$0.75 with 1 subagent")
    page.get_by_role("button", name="subagent Reviewer").first.click()
    expect(page.locator(".nested").last).to_contain_text("No faults.")
    expect(page.locator(".subagent").last).to_contain_text(re.compile(r"Checker.*\$0.25"))
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_find_steps_through_the_hits_and_opens_what_hides_them(reader, width):
    page, keys = reader.open("checkout").page, reader.page.keyboard
    tally = page.locator(".find output")
    keys.press("/")
    keys.type("right")
    reader.expect_focus("tool_call-420")
    expect(reader.focused.locator("pre").last).to_have_text("Looks right")
    keys.press("Enter")
    reader.expect_focus("message-590")
    expect(tally).to_have_text("2 of 2")
    keys.press("Shift+Enter")
    expect(tally).to_have_text("1 of 2")

    page.get_by_label("Find in session").fill("ZANZIBAR")
    reader.expect_focus("message-490")
    marked = "[...CSS.highlights.get('found')].map((at) => at.startContainer.data.slice(at.startOffset, at.endOffset))"
    eventually(lambda: page.evaluate(marked) == ["zanzibar"])
    expect(page).to_have_url(re.compile("event=message-490&in="))
    reader.open("checkout", **reader.query()).expect_focus("message-490")
    page.get_by_label("Find in session").fill("(absent")
    expect(tally).to_have_text("No match")


def test_a_long_live_session_is_followed_until_the_reader_scrolls_away(reader, studio, width):
    now, script = round(time.time() - START), Script(f"long-{width}")
    script.add("prompt", now - 600, "Count")
    for number in range(1, 500):
        script.add("message", now - 600 + number, f"Line {number}" + "\n\nmore" * (number % 3))
    page, follow = reader.open(script.send(studio.store).session.id).page, reader.button("Follow")

    def add(at):
        script.add("message", now + at, f"Late {at}").send(studio.store)
        expect(reader.rows.first).to_have_attribute("aria-setsize", str(500 + at))
        return page.get_by_text(f"Late {at}")

    expect(page.get_by_text("Line 499")).to_be_in_viewport()
    expect(add(1)).to_be_in_viewport()
    assert reader.rows.count() < 80

    page.locator(".transcript").hover()
    page.mouse.wheel(0, -(10**6))
    expect(reader.row(f"prompt-{now - 600}")).to_be_in_viewport()
    expect(follow).to_have_attribute("aria-pressed", "false")
    expect(add(2)).to_have_count(0)
    follow.click() if width == 400 else page.keyboard.press("f")
    expect(page.get_by_text("Late 2")).to_be_in_viewport()
    script.add("message", now + 2, "Reworded").send(studio.store)
    expect(reader.rows.last).to_contain_text("Reworded")

    reader.open(script.session.id, at=stamp(now - 350.5))
    reader.expect_focus(f"message-{now - 350}")


def test_the_whole_page_keeps_up_when_an_idle_session_gets_another_turn(reader, studio):
    now, script = round(time.time() - START), Script("woken")
    script.add("prompt", now - 60, "Talk").add("message", now - 50, "Said\n\n" * 60).add("turn_end", now - 40)
    page = reader.open(script.send(studio.store).session.id).page
    expect(page.locator(".about")).to_contain_text("idle")

    script.add("prompt", now - 9, "More").usage(now - 8, 2.5).call(now - 7, "Bash", "make").send(studio.store)
    expect(reader.row(f"tool_call-{now - 7}")).to_be_in_viewport()
    expect(page.locator(".about")).to_contain_text("working")
    expect(page.locator(".facts")).to_contain_text("$2.50")
    expect(page.locator(".waterfall")).to_contain_text("Turn 2")
    running = reader.glyph("running")
    before = running.bounding_box()["width"]
    eventually(lambda: running.bounding_box()["width"] > before + 5)  # With no event, as time passes.


def test_a_long_text_can_be_read_whole_and_deep_nesting_is_shown_as_it_is(reader, studio):
    script = Script("lengthy").add("prompt", 0, "Go").add("message", 1, ">" * 300 + " deep")
    script.add("message", 2, "🚚" * 100 + "long " * 3990 + "end").send(studio.store)
    page = reader.open("lengthy").page
    expect(reader.row("message-1").locator("pre")).to_have_text(">" * 300 + " deep")

    page.get_by_role("button", name="Show all 20,053 characters").click()
    expect(reader.row("message-2")).to_contain_text("long end")
    script.add("message", 2, "Reworded").send(studio.store)
    expect(reader.row("message-2")).to_contain_text("Reworded")


def test_a_copy_from_a_hook_gives_way_to_the_event_from_the_log(reader, studio):
    script = Script("copied").add("prompt", 0, "Hooked", route="hook", data=copy_of()).send(studio.store)
    prompts = reader.open("copied").page.locator(".prompt")
    expect(prompts).to_have_text(["Hooked"])
    script.add("prompt", 1, "Exported", route="otlp", data=copy_of()).send(studio.store)
    expect(prompts).to_have_text(["Exported"])
    script.add("prompt", 2, "Logged").send(studio.store)
    expect(prompts).to_have_text(["Logged"])
    reader.open("copied", event="prompt-0").expect_focus("prompt-2")


def test_the_terminal_and_the_transcript_move_each_other(reader, studio, width, axe):
    script = checkout(studio.store, f"watched-{width}")
    screens = {0: "starting", 160: "the failure", 170: "cleared", 700: "deploying", 1000: "bye"}
    record(studio.store, script, screens, f"terminal-{width}", end=1000)
    page = reader.open(script.session.id).page
    screen, position = page.locator(".xterm-rows"), page.get_by_label("Position")
    if width == 400:
        reader.button("Terminal").click()
    expect(screen).to_have_text("bye")

    reader.row("tool_call-60").locator("summary").click()
    expect(screen).to_have_text("the failure")
    expect(page.locator(".controls time")).to_have_text(clock(160))
    assert axe(page) == []
    box = position.bounding_box()
    position.click(position={"x": 8 + (box["width"] - 16) * 0.85, "y": box["height"] / 2})
    expect(screen).to_have_text("deploying")
    reader.expect_focus("turn_end-800")
    page.keyboard.press("Home")
    expect(reader.row("prompt-0")).to_be_in_viewport()
    page.get_by_label("Speed").select_option("16")
    reader.button("Play").click()
    reader.expect_focus("turn_end-1000")
    expect(screen).to_have_text("bye")


def test_a_running_terminal_is_live_until_a_moment_is_chosen(reader, studio):
    now = round(time.time() - START)
    script = Script("running").add("prompt", now - 20, "Build").call(now - 15, "Bash", "make", now - 10)
    recording = record(studio.store, script, {now - 20: "earlier"}, "running-terminal")
    screen = reader.open("running").page.locator(".xterm-rows")
    expect(screen).to_have_text("earlier")
    recording.screen(now, "latest")
    expect(screen).to_have_text("latest")
    reader.row(f"tool_call-{now - 15}").click()
    expect(screen).to_have_text("earlier")
    reader.button("Live").click()
    expect(screen).to_have_text("latest")
    recording.screen(now + 1, "newer still")
    expect(screen).to_have_text("newer still")


def test_find_in_a_program_with_no_log_goes_to_the_screen(reader, studio):
    Recording(studio.store, "bare").screen(0, "first").screen(10, "a needle").screen(20, "last").end(20)
    page = reader.open("bare").page
    expect(page.locator(".xterm-rows")).to_have_text("last")
    page.get_by_label("Find in session").fill("needle")
    expect(page.locator(".xterm-rows")).to_have_text("a needle")


def test_the_time_is_split_between_the_model_tools_and_people(reader, width):
    page = reader.open("checkout").page
    shares, steps = page.locator(".waterfall .split dd"), page.locator(".waterfall .step")
    if width == 400:
        reader.button("Where the time went").click()
    expect(shares).to_have_text(["6m 40s 40%", "5m 30%", "5m 30%"])
    expect(steps).to_contain_text(["Model 1m", "✕ Bash pytest -x1m 40s", "Waiting Bash1m", "Subagent Reviewer2m 29s"])
    steps.filter(has_text="git push").click()
    reader.expect_focus("tool_call-240")

    reader.open("checkout", **{"from": stamp(150), "to": stamp(250)})
    if width == 400:
        reader.button("Where the time went").click()
    expect(shares).to_have_text(["1m 60%", "30s 30%", "10s 10%"])


def test_calls_side_by_side_count_once_and_a_long_absence_is_left_out(reader, studio):
    script = Script("parallel").add("prompt", -DAY, "Look")
    script.call(10 - DAY, "Read", "a", 40 - DAY).call(20 - DAY, "Grep", "b", 50 - DAY)
    script.add("message", 60 - DAY, "Seen").add("turn_end", 60 - DAY)
    script.add("prompt", 60, "Again").add("message", 80, "Yes").add("turn_end", 80)
    script.add("command", 90, "!git status").add("turn_end", 91).send(studio.store)
    page = reader.open("parallel").page

    expect(page.locator(".waterfall .split dd")).to_have_text(["40s 44%", "41s 45%", "10s 11%"])
    expect(page.locator(".waterfall > .aside")).to_have_text("1d of idle time is left out.")
    expect(reader.glyph("phantom")).to_have_count(0)


def test_a_harnesss_own_tools_get_their_family_and_its_questions_take_the_persons_time(reader, studio):
    script = Script("asking").add("prompt", 0, "Plan it").call(10, "TaskCreate", "a", 30)
    script.call(30, "AskUserQuestion", "b", 100).add("turn_end", 100).send(studio.store)
    page = reader.open("asking").page

    expect(page.locator(".waterfall .split dd")).to_have_text(["10s 10%", "20s 20%", "1m 10s 70%"])
    expect(reader.glyph("tool-plan")).to_have_count(1)


def test_the_command_to_resume_passes_hostile_names_as_plain_words(reader, studio, tmp_path):
    hostile = "it's $(touch x) `touch x` \\' ; \"a\" *"
    (folder := tmp_path / hostile).mkdir()
    script = Script(hostile, project=str(folder)).add("prompt", 0, "Hello").send(studio.store)
    page = reader.open(script.session.key).page
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.locator(".resume [role=status]").evaluate(KEEP_TEXTS)  # It shows only for a moment.
    reader.button("Copy the command to resume").click()
    eventually(lambda: "Copied" in page.evaluate("texts"))

    shell = 'claude() { printf "%s\\n" "$PWD" "$@"; }; ' + page.evaluate("navigator.clipboard.readText()")
    ran = subprocess.run(["sh", "-c", shell], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert ran.stdout.splitlines() == [str(folder), "--resume", hostile]
    for name in ("--dangerously-skip-permissions", "two\nlines"):
        reader.open(Script(name).add("prompt", 0, "Hello").send(studio.store).session.key)
        expect(page.locator(".resume")).to_have_count(0)


def test_times_are_in_the_zone_of_the_browser(browser, studio):
    with browser.new_context(timezone_id="Asia/Kolkata", locale="en-US") as context:
        reader = Reader(context.new_page(), studio.server).open("checkout")

        expect(reader.row("prompt-0").locator("time")).to_have_text(clock(5.5 * 3600))
