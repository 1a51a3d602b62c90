"""The split of the time of sessions that are read from logs, in real Chromium."""

import pytest
from playwright.sync_api import expect

from agenttrail.events import Tokens
from support.harnesses.logs import SONNET, Claude, Codex, uuid7
from support.sessions import Script

pytestmark = pytest.mark.soak

NOTIFICATION = "<task-notification><task-id>counter</task-id><status>completed</status></task-notification>"


@pytest.fixture
def show(world, reader, studio):
    """Send the logs to the collector, open a session, and return the shares of its time."""

    def open_session(session):
        with world.shipper(studio.store) as shipper:
            shipper.sync()
        return reader.open(session).page.locator(".waterfall .split dd")

    return open_session


def expect_turns(page, lengths):
    expect(page.locator(".transcript .divider .took")).to_have_text(lengths)
    expect(page.locator(".waterfall .turn .took")).to_have_text(lengths)


def test_a_manual_compaction_is_the_models_time(world, show):
    log = Claude(world.home, "compacted").user(0, "Read it").reply(10, "Read.")
    log.user(20, "<command-name>/compact</command-name>")
    log.line("system", 80, subtype="compact_boundary", compactMetadata={"trigger": "manual", "durationMs": 60_000})
    log.user(90, "Go on").reply(100, "Done.")

    expect(show("compacted")).to_have_text(["1m 20s 80%", "0s 0%", "20s 20%"])


def test_a_background_subagent_is_at_work_and_its_notification_opens_a_turn(world, show, reader):
    log = Claude(world.home, "delegated").user(0, "Count it").call(5, "spawn", "Agent", {"description": "Count"})
    log.result(6, "spawn", "Launched").reply(10, "It is running.").user(80, NOTIFICATION).reply(100, "16 lines.")
    Claude(world.home, "delegated", "counter").user(6, "Count").reply(80, "16")

    expect(show("delegated")).to_have_text(["29s 29%", "1m 11s 71%", "0s 0%"])
    expect_turns(reader.page, ["10s", "20s"])
    expect(reader.page.locator(".waterfall .turn").last).to_contain_text("task-notification")
    expect(reader.page.get_by_text("of idle time")).to_have_count(0)


def test_a_persons_command_opens_a_turn_and_the_shares_add_up(world, show, reader):
    log = Claude(world.home, "banged").user(0, "Look").call(5, "look", "Read", {}).result(25, "look", "Text")
    log.reply(25, "Seen.").user(45, "<bash-input>git log</bash-input>")
    log.user(45, "<bash-stdout>one</bash-stdout>").reply(60, "One commit.")

    expect(show("banged")).to_have_text(["20s 34%", "20s 33%", "20s 33%"])
    expect_turns(reader.page, ["25s", "15s"])


def test_a_turn_that_begins_before_its_prompt_is_logged_has_its_whole_length(world, show, reader):
    log = Codex(world.home, 7).event(10, "task_started", turn_id=uuid7(10))
    log.item(25, 25, "UserMessage", content=[{"type": "text", "text": "Anything else?"}])
    log.say(40, "No.").event(40, "task_complete")

    expect(show(log.id)).to_have_text(["30s 100%", "0s 0%", "0s 0%"])
    expect_turns(reader.page, ["30s"])


def test_a_question_that_also_asks_permission_is_one_wait(reader, studio):
    fields = {"tool": "AskUserQuestion", "call_id": "call-10"}
    script = Script("questioned").add("prompt", 0, "Choose").call(10, "AskUserQuestion", "Which?", 40, "The first")
    script.add("permission_request", 11, status="pending", **fields).add("permission_decision", 39, **fields)
    script.add("message", 50, "Chosen.").add("turn_end", 50).send(studio.store)

    waits = reader.open("questioned").page.locator(".waterfall .step", has_text="Waiting")
    expect(waits.locator(".took")).to_have_text(["30s"])


def test_the_silence_before_a_persons_refusal_is_a_wait_even_if_it_was_not_timed(reader, studio):
    script = Script("refused").add("prompt", 0, "Tidy").call(10, "Bash", "ls", 30).call(11, "Bash", "rm -r build")
    script.add("permission_decision", 90, status="denied", tool="Bash", call_id="call-11", data={"source": "user"})
    script.add("message", 100, "Left alone.").add("turn_end", 100).send(studio.store)

    shares = reader.open("refused").page.locator(".waterfall .split dd")
    expect(shares).to_have_text(["20s 20%", "20s 20%", "1m 60%"])


@pytest.mark.parametrize("total", [{"at": 39}, {"at": 50, "turn_id": "second"}])
def test_a_sessions_total_is_not_its_last_turns_cost(reader, studio, total):
    summed = {"model": SONNET, "tokens": Tokens(1000, 200), "data": {"summed": True}}
    script = Script(f"summed-{total['at']}").add("prompt", 0, "One", turn_id="first").add("message", 5, "Delegated.")
    script.add("usage", 6, cost_usd=0.25, turn_id="first", **summed).add("turn_end", 10)  # A tool's own requests.
    script.add("prompt", 30, "Two", turn_id="second").add("message", 38, "Done.").add("turn_end", 40)
    script.add("usage", cost_usd=3, **summed, **total).send(studio.store)

    expect(reader.open(script.session.id).page.locator(".turn-axis > :first-child")).to_have_text(["$0.25", ""])


def test_a_turn_whose_log_has_no_times_has_no_length(reader, studio):
    Script("timeless").add("prompt", 0, "Go").add("message", 0, "Done.").add("turn_end", 0).send(studio.store)

    expect(reader.open("timeless").page.locator(".waterfall .turn .took").get_by_title("not recorded")).to_be_visible()


@pytest.mark.parametrize("window", [960, 1100, 1440])
def test_a_turns_two_times_never_touch(reader, window):
    times = reader.open("checkout").page.locator(".turn-axis").first.locator("time")
    reader.page.set_viewport_size({"width": window, "height": 900})

    start, end = times.evaluate_all("(all) => all.map((each) => each.getBoundingClientRect().toJSON())")
    assert end["left"] - start["right"] >= 7 or end["top"] >= start["bottom"]
