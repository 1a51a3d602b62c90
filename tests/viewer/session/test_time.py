"""The split of the time of sessions that are read from logs, in real Chromium."""

import pytest
from playwright.sync_api import expect

from support.harnesses.logs import Claude, Codex, uuid7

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
