"""These tests run real agents, so `.ci/check-agents` runs them. Their files' names keep them out of `make test`."""

import socket
from contextlib import ExitStack, closing, suppress

import psutil
import pytest

from support.harnesses.model_api import model_api
from support.stack.slack import Slack
from support.terminals.desk import Desk


@pytest.fixture(autouse=True)
def no_network():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run these with .ci/check-agents."


@pytest.fixture
def model():
    with model_api() as server:
        yield server


@pytest.fixture(autouse=True)
def nothing_left_running(tmp_path):
    """Agents leave servers of their own behind, which would take the processor from later tests."""
    yield
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("HOME", "").startswith(f"{tmp_path}/"):
                process.kill()


@pytest.fixture
def slack():
    with closing(Slack()) as receiver:
        yield receiver


@pytest.fixture
def start(world):
    """Return a function that starts an agent in a terminal, behind the given words of a command."""
    with ExitStack() as desks:

        def started(agent, *before, place=world, **variables):
            desk = Desk(place, [*before, *agent.command], **agent.variables | variables)
            desks.enter_context(closing(desk))
            desk.sees(agent.ready.decode())
            return desk

        yield started
