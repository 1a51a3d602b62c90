"""Each real agent, under `run`, has the right state when it needs a person, and that person is told once."""

import pytest

from support.harnesses.model_api import REPLY
from support.harnesses.real_agents import EACH, NEWEST
from support.terminals.terminal import RUN


@pytest.mark.parametrize("harness", EACH)
def test_a_permission_gives_one_notice(world, model, slack, start, harness):
    server, agent = world.serve(AGENTTRAIL_WEBHOOK_URL=slack.url), EACH[harness](world, NEWEST, model.url)
    desk = start(agent, *RUN, "--")

    def states():
        return [row["state"] for row in server.items("sessions")]

    desk.enter("Run: touch approved")
    desk.until(lambda: states() == ["waiting"] and slack.messages)
    desk.type(agent.approve)
    desk.sees(REPLY)
    desk.until(lambda: states() == ["idle"])

    assert (world.home / "approved").exists()
    assert ["is waiting: Approve" in message for message in slack.messages] == [True]
