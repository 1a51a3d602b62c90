"""Each real agent is answered from a paired Chromium, and nobody touches its keyboard."""

import json
import re
import shlex
from typing import NamedTuple

import pytest
from playwright.sync_api import expect

from support.browser.answering import answering, pair, press
from support.harnesses.installed import script
from support.harnesses.model_api import CHOICES
from support.harnesses.real_agents import EACH, NEWEST
from support.terminals.terminal import ISOLATED, RUN
from support.world import PATIENCE_S, eventually

expect.set_options(timeout=PATIENCE_S * 1000)

COMMAND = "./build"
QUESTION = "Which currency should we use?"
IN_A_CONTAINER = "claude-code"
_MOST_PRESSES = 3


class Words(NamedTuple):
    """How the buttons of a command's permission begin."""

    refuse: str
    once: str
    always: tuple[str, ...]  # One after the other.


WORDS = {
    "claude-code": Words("No", "Yes", ("Yes, and don",)),
    "codex": Words("No, and tell Codex", "Yes, proceed", ("Yes, and don't ask again",)),
    "gemini-cli": Words("No, suggest changes", "Allow once", ("Allow for this session",)),
    "opencode": Words("Reject", "Allow once", ("Allow always", "Confirm")),
}


def container_of(place, world, ports):
    """Return the words that run a command in namespaces of its own, with these ports and no sight of our data."""
    script = ["ip link set lo up", f"mount -t tmpfs hidden {world.root}"]
    for port in ports:
        place.spawn(["socat", f"UNIX-LISTEN:../{port},fork", f"TCP:127.0.0.1:{port}"])
        eventually((place.root / str(port)).exists)
        script.append(f"socat TCP-LISTEN:{port},fork UNIX-CONNECT:../{port} &")
    return [*ISOLATED, "sh", "-ec", "\n".join([*script, 'exec "$@"']), "sh"]


class Phone:
    """Acts on the only agent, and keeps what the record should say of that."""

    def __init__(self, page, desk, server):
        self._region, self._desk, self._server, self._done = answering(page), desk, server, []

    def _record(self):
        return [row["detail"] for row in self._server.items("events", kind="command") if row["data"].get("device")]

    def _until(self, check):
        return self._desk.until(check, lambda: (self._region.all_inner_texts(), self._record(), self._states()))

    def _states(self):
        return [row["state"] for row in self._server.items("sessions")]

    def _press(self, label, deed):
        """The bridge refuses a press as the screen changes, and a person would press again."""
        self._done.append(f"phone {deed}")
        alert = self._region.get_by_role("alert")
        for _ in range(_MOST_PRESSES):
            self._until(self._region.get_by_role("button", name=label, exact=True, disabled=False).count)
            press(self._region, label)
            self._until(lambda: alert.count() or self._record() == self._done)
            expect(self._region.get_by_text("Sending…")).to_have_count(0)
            if not (failures := alert.all_inner_texts()):
                return
            assert failures[0].startswith("Nothing was sent."), self._desk.screen()
            self._region.get_by_role("button", name="Close this message").click()
        pytest.fail(failures[0])

    def sees(self, state):
        self._until(lambda: self._states() == [state])

    def replies(self, text):
        box = self._region.get_by_role("textbox", name="Reply")
        self._until(box.count)
        box.fill(text)
        self._press("Send", "replied")

    def answers(self, asked, words):
        question = self._region.get_by_role("group", name="Question").filter(has_text=asked)
        buttons = question.get_by_role("button", name=re.compile(f"^{re.escape(words)}"))
        label = self._until(buttons.all_inner_texts)[0]
        self.sees("waiting")
        self._press(label, f'answered "{label}"')

    def interrupts(self):
        self.sees("working")
        self._press("Interrupt", "interrupted")


@pytest.mark.parametrize("harness", EACH)
def test_it_is_refused_allowed_interrupted_and_replied_to(world, new_world, page, model, start, harness):
    server, words = world.serve(), WORDS[harness]
    pair(page, world)
    place, before, variables = world, [], {}
    if harness == IN_A_CONTAINER:
        place = new_world()
        before = container_of(place, world, (server.port, model.server_port))
        variables = dict(line.split("=", 1) for line in shlex.split(world.run("env", "--control").stdout))
    agent, made = EACH[harness](place, NEWEST, model.url), place.home / "made"
    script(place.home / COMMAND, "touch made")
    desk = start(agent, *before, *RUN, "--control", "--", place=place, **variables)
    phone = Phone(page, desk, server)

    def heard(text):
        return any(json.dumps(text)[1:-1] in request for request in model.requests)

    def ends_with_the_file():
        desk.until(made.exists)
        phone.sees("idle")
        made.unlink()

    several_lines = f"First a line.\n\nThen another?\nRun: {COMMAND}"
    phone.replies(several_lines)
    phone.answers(COMMAND, words.refuse)
    phone.sees("idle")
    assert (heard(several_lines), made.exists()) == (True, False)

    phone.replies(f"Run: {COMMAND}")
    phone.answers(COMMAND, words.once)
    ends_with_the_file()

    phone.replies(f"Run: {COMMAND}")
    for each in words.always:
        phone.answers(COMMAND, each)
    ends_with_the_file()

    with model.thinking():
        phone.replies(f"Once more.\nRun: {COMMAND}")
        desk.until(lambda: heard("Once more."))
        phone.interrupts()
        phone.sees("idle")
    phone.replies(f"Ask: {QUESTION}")
    phone.answers(QUESTION, CHOICES[1])
    phone.sees("idle")
    results = str([row["body"] for row in server.items("events", kind="tool_result")])
    assert ([choice for choice in CHOICES if choice in results], made.exists()) == ([CHOICES[1]], False)

    phone.replies(f"Run: {COMMAND}")  # It asks no more, so only the interrupt kept the file from being made.
    ends_with_the_file()
