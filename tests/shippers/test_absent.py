"""A harness that is not installed costs next to nothing, and is read as soon as it is."""

import os
import subprocess
import sys
from collections import Counter
from contextlib import closing

import pytest

from agenttrail_shippers import harnesses
from agenttrail_shippers.delivery.follower import Follower
from agenttrail_shippers.descriptor import Harness
from agenttrail_shippers.harnesses import agent_sources, all_harnesses
from agenttrail_shippers.logs.absent import MissingPaths, usual_places
from agenttrail_shippers.source import Machine
from support.harnesses.logs import Claude, Codex

WITH_PLACES = [harness for harness in all_harnesses() if harness.places]
MORE = tuple(Harness(f"more-{n}", "More", "more", places=(f"~/.more{n}/logs",), logs="logs:More") for n in range(20))


@pytest.fixture
def coarse_clock_has_ticked(monkeypatch):
    monkeypatch.setattr("agenttrail_shippers.logs.absent._COARSEST_TIMESTAMP_S", 0)


class _Asked(dict):
    """An environment that notes each variable that is asked for."""

    def __init__(self):
        self.names = set()

    def get(self, name, default=None):
        self.names.add(name)
        return default


def file_system_calls(monkeypatch, action):
    calls = Counter()
    with monkeypatch.context() as patch:
        for name in ("stat", "lstat", "access", "scandir", "listdir"):
            real = getattr(os, name)
            patch.setattr(os, name, lambda *a, name=name, real=real, **k: calls.update([name]) or real(*a, **k))
        action()
    return calls


def test_only_the_code_of_an_installed_harness_is_loaded(world, monkeypatch):
    loaded, load = set(), Harness.load
    monkeypatch.setattr(Harness, "load", lambda self, name: loaded.add(self.name) or load(self, name))
    world.environ |= {"XDG_DATA_HOME": str(world.root / "xdg")}
    Codex(world.home).turn(1, "Go")
    world.sync()
    agent_sources(Machine("laptop", world.home, world.home))

    assert loaded - {"agent-events"} == {"codex"}  # That one's database can be in any project.


def test_an_absent_harness_costs_one_call_for_each_search_and_none_between(world, monkeypatch, coarse_clock_has_ticked):
    def costs():
        with (
            world.store() as store,
            world.shipper(store) as shipper,
            closing(Follower(shipper, store, clock=lambda: 0)) as follower,
        ):
            follower.poll()
            follower._has_a_folder_appeared()
            search = file_system_calls(monkeypatch, shipper.sweep)
            return search, file_system_calls(monkeypatch, follower._has_a_folder_appeared)

    costs()  # The first run makes the store and loads the settings.
    search, tick = costs()
    monkeypatch.setattr(harnesses, "all_harnesses", lambda: all_harnesses() + MORE)
    monkeypatch.setattr(type(world._loaded_settings().folders), "__getattr__", lambda *_: [])

    assert costs() == (search + Counter(access=len(MORE)), tick)
    assert tick == {"stat": 1}


@pytest.mark.parametrize("platform", ["linux", "darwin"])
@pytest.mark.parametrize("harness", WITH_PLACES, ids=lambda harness: harness.name)
def test_a_descriptor_covers_every_place_that_its_source_would_search(world, monkeypatch, harness, platform):
    def roots(machine):
        source = harness.load(harness.logs).configured(machine, world._loaded_settings())
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", platform)
            return source.roots(()), usual_places(harness, machine)

    roots(Machine("laptop", world.home, world.home, asked := _Asked()))
    assert asked.names <= set(harness.variables)
    for environ in ({}, *({variable: "/moved"} for variable in harness.variables)):
        searched, places = roots(Machine("laptop", world.home, world.home, environ))
        assert [root for root in searched if places and not any(map(root.is_relative_to, places))] == []


def test_a_harness_that_is_installed_later_is_read_by_the_next_search(world):
    with world.store() as store, world.shipper(store) as shipper:
        shipper.sync()
        Claude(world.home).turn(0, "Go")
        shipper.sync()

    assert world.texts("prompt") == ["Go"]


@pytest.mark.parametrize("through_a_link", [False, True])
def test_a_missing_folder_is_noticed_however_its_parents_come_to_be(tmp_path, through_a_link):
    if through_a_link:
        (tmp_path / "home").mkdir()
        (tmp_path / "home/.acme").symlink_to(tmp_path / "disk")
    missing, seen = MissingPaths([f"{tmp_path}/home/.acme/logs"]), []
    for step in ("disk", "disk/logs") if through_a_link else ("home/.acme", "home/.acme/logs"):
        seen.append(missing.has_one_appeared())
        (tmp_path / step).mkdir(parents=True)

    assert [*seen, missing.has_one_appeared()] == [False, False, True]


def test_a_missing_folder_is_noticed_long_after_its_parent_last_changed(tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(tmp_path / "elsewhere/disk")
    monkeypatch.setattr("agenttrail_shippers.logs.absent.time.time", lambda: 2**32)
    missing = MissingPaths([f"{tmp_path}/link/logs"])
    assert not missing.has_one_appeared()

    (tmp_path / "elsewhere/disk/logs").mkdir(parents=True)
    assert missing.has_one_appeared()


def test_hook_and_run_start_without_reading_any_descriptor():
    script = "import sys, agenttrail_cli.running, agenttrail_shippers.hooks.spool; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert [name for name in modules if name.startswith("agenttrail_shippers.harnesses")] == []
