"""Each real agent, under `run`, has the right state when it needs a person, and that person is told once."""

import re

import pytest

from support.harnesses.model_api import LIMITED, REPLY
from support.harnesses.real_agents import EACH, NEWEST, set_up
from support.terminals.terminal import RUN

# The minute of retries is no setting, so the collector's process is changed as it starts.
SOON_STALLED = "from agenttrail_collector.sessions.blocked import retries; retries.STALLS_AFTER_S = 2"
CLOSING_WORDS = "Shall I open a pull request?"
QUESTION = "Which currency should we use?"
_SUBJECT = re.compile(r"\) (?:is|has) (\w+)")  # Of a notice: a state, or `finished`.


class Person:
    """Watches one agent's row, and keeps count of the notices that are due."""

    def __init__(self, desk, server, slack):
        self._desk, self._server, self._slack, self._due = desk, server, slack, []

    def _seen(self):
        names = ("state", "state_reason", "unread", "last_reply")
        return [[row[name] for name in names] for row in self._server.items("sessions")], self._slack.messages

    def _is_told(self, subject):
        """Each notice settles for as long as any other, so one too many comes before the next that is due."""
        self._due.append(subject)
        self._desk.until(lambda: len(self._slack.messages) >= len(self._due), self._seen)
        assert [_SUBJECT.search(message)[1] for message in self._slack.messages] == self._due, self._seen()

    def sees(self, state, reason=".*", **fields):
        def is_so():
            rows = self._server.items("sessions")
            is_alone = [row["state"] for row in rows] == [state]
            return is_alone and re.fullmatch(reason, rows[0]["state_reason"]) and fields.items() <= rows[0].items()

        self._desk.until(is_so, self._seen)

    def is_needed(self, state, reason):
        self.sees(state, reason)
        self._is_told(state)

    def is_told_of_the_finish(self, reply=REPLY):
        self.sees("idle", unread=True, last_reply=reply)
        self._is_told("finished")


@pytest.mark.parametrize("after_setup", [False, True], ids=["plain", "set-up"])
@pytest.mark.parametrize("harness", EACH)
def test_a_finish_a_429_a_permission_and_a_question_each_give_one_notice(
    world, model, slack, start, harness, after_setup
):
    (world.root / "sitecustomize.py").write_text(SOON_STALLED)
    server = world.serve(AGENTTRAIL_WEBHOOK_URL=slack.url, AGENTTRAIL_LONG_TURN_S="0", PYTHONPATH=str(world.root))
    agent = EACH[harness](world, NEWEST, model.url)
    if after_setup:
        set_up(world, harness, NEWEST)
    reviews_hooks = after_setup and harness == "codex"
    desk = start(agent._replace(ready=b"Hooks need review") if reviews_hooks else agent, *RUN, "--")
    person = Person(desk, server, slack)
    if reviews_hooks:
        person.is_needed("waiting", ".*Hooks need review.*")
        desk.type(b"2")
        desk.sees("› 2. Trust all")  # noqa: RUF001
        desk.type(b"\r")
        desk.sees(agent.ready.decode())

    with model.thinking():
        desk.enter(f"Say: {CLOSING_WORDS}")
        person.sees("working", "In a turn")
    person.is_told_of_the_finish(CLOSING_WORDS)

    with model.rate_limited():
        desk.enter("Say: I am back.")
        if harness == "codex":  # It gives up at once.
            person.is_needed("failed", ".*429 Too Many Requests.*")
        else:
            cause = "(?i:.*limit.*)" if harness == "gemini-cli" else f".*{LIMITED}"  # It has its own words.
            person.is_needed("stalled", f"Retrying after: {cause} Next attempt .*")
            refusals = model.refusals
            desk.until(lambda: model.refusals > refusals)  # One more attempt is no news.
    if harness != "codex":
        person.is_told_of_the_finish("I am back.")

    (world.home / "next").write_text("Run: touch second")  # The model follows a command's output too.
    desk.enter("Run: touch first; cat next")
    person.is_needed("waiting", "Approve .*touch first; cat next")
    desk.type(agent.approve)
    person.is_needed("waiting", "Approve .*touch second")
    with model.thinking():
        desk.type(agent.approve)
        person.sees("working", unread=False)
    person.is_told_of_the_finish()

    desk.enter(f"Ask: {QUESTION}")
    person.is_needed("waiting", re.escape(f"Asks: {QUESTION}"))
    desk.type(b"\r")
    person.is_told_of_the_finish()
