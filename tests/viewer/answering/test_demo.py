"""The demo's crowd, and answering it from a browser."""

import re
import signal

import pytest
from playwright.sync_api import expect

from support.browser.answering import answering, press
from support.world import Server, eventually

pytestmark = pytest.mark.soak


class Demo(Server):
    def __init__(self, world, agents):
        (scratch := world.root / "tmp").mkdir()
        # Its agents must not take these for their collector and their devices.
        elsewhere = {"AGENTTRAIL_URL": f"http://127.0.0.1:{world.environment()['AGENTTRAIL_PORT']}"}
        process = world.start("demo", "--agents", agents, TMPDIR=str(scratch), AGENTTRAIL_DEVICES="", **elsewhere)
        super().__init__(process)
        self.scratch = scratch
        self.pairing_link = next(line.strip() for line in process.stdout if "#pair=" in line)

    def agents(self):
        return self.items("inbox", rest=True)

    def row(self, agent, is_it):
        return eventually(lambda: next((row for row in self.agents() if row["agent"] == agent and is_it(row)), None))


def test_a_crowd_has_every_state_in_several_places(world):
    demo = Demo(world, 17)
    wanted = {("waiting", "waiting"), ("unread", "idle"), ("unread", "ended"), ("rest", "idle"), ("rest", "working")}
    wanted |= {("trouble", state) for state in ("looping", "stalled", "failed", "lost")}

    eventually(lambda: {(row["group"], row["state"]) for row in demo.agents()} == wanted)

    rows = eventually(lambda: len(rows := demo.agents()) == 17 and all(row["repository"] for row in rows) and rows)
    assert [len({row[name] for row in rows}) for name in ("host", "repository", "branch")] == [3, 9, 17]
    assert demo.client.get("/api/status").json()["shippers"][0]["report"]["skipped"] == []
    demo.process.send_signal(signal.SIGINT)
    assert (demo.process.wait(), list(demo.scratch.iterdir())) == (0, [])


def test_its_agents_react_to_an_answer_a_reply_and_an_interrupt(world, page):
    demo = Demo(world, 2)
    page.goto(demo.pairing_link)
    billing, pricing = answering(page, "billing"), answering(page, "pricing")

    press(pricing, "US dollars")
    press(pricing, "Interrupt")
    press(billing, "No")
    demo.row("pricing", lambda row: row["state_reason"] == "Interrupted by the user")
    demo.row("billing", lambda row: row["unread"] and row["last_reply"].startswith("I did not run `git push"))
    billing.get_by_role("textbox", name="Reply").fill("Push it tomorrow")
    press(billing, "Send")

    expect(billing.get_by_role("status")).to_have_text(re.compile("^Sent"))
    row = demo.row("billing", lambda row: row["prompts"] == 2)
    assert demo.items("events", session=row["key"], kind="prompt")[-1]["body"] == "Push it tomorrow"
    records = eventually(lambda: len(found := demo.items("events", kind="command")) == 4 and found)
    assert [each["detail"].partition(" ")[2] for each in records] == [
        'answered "US dollars"',
        "interrupted",
        'answered "No"',
        "replied",
    ]
