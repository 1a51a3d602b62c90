import os

import pytest

from support.harnesses.every_route import claude, codex, gemini, gptme  # noqa: F401 (fixtures)
from support.harnesses.installed import NEWEST, install


@pytest.fixture
def programs(world, monkeypatch):
    """A folder at the front of PATH, which starts with stand-ins for the newest agents."""
    for harness, version in NEWEST.items():
        install(world.root / "bin", harness, version)
    monkeypatch.setenv("PATH", str(world.root / "bin"), prepend=os.pathsep)
    return world.root / "bin"


@pytest.fixture
def home(world, monkeypatch, programs):
    monkeypatch.setenv("HOME", str(world.home))
    monkeypatch.setenv("AGENTTRAIL_HOME", str(world.data))
    return world.home
