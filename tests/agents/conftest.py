"""These tests run real agents, so `.ci/check-agents` runs them. Their files' names keep them out of `make test`."""

import socket

import pytest

from support.harnesses.model_api import model_api


@pytest.fixture(autouse=True)
def no_network():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run these with .ci/check-agents."


@pytest.fixture
def model():
    with model_api() as server:
        yield server
