import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from agenttrail_cli.stack import doctor, lifecycle
from support.stack.mock_stack import Backend, MockGrafana
from support.world import World


@pytest.fixture(scope="package")
def backend(tmp_path_factory):
    with closing(World(tmp_path_factory.mktemp("stack"))) as world, closing(Backend(world)) as backend:
        yield backend


@pytest.fixture
def grafana(backend, monkeypatch):
    """With a clock that jumps when a planted fault is served, so that no test waits for one or depends on speed."""
    with closing(MockGrafana(backend.loki, backend.tempo)) as mock:
        clock = SimpleNamespace(time=time.time, sleep=time.sleep, monotonic=lambda: time.monotonic() + mock.waited)
        for module in (doctor, lifecycle):
            monkeypatch.setattr(module, "time", clock)
        monkeypatch.setattr(doctor, "TARGET_S", 500)
        yield mock
