"""An upgrade of the store goes in steps, says how far it is, and can be killed at any of them."""

import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from agenttrail.database import open_database
from agenttrail_cli.listing import store_path
from agenttrail_collector.database import schema
from agenttrail_collector.database.migrations import moving_texts
from agenttrail_collector.store import upkeep
from support.harnesses.logs import DAY, START, event
from upgrade.test_upgrade import assert_holds, noted

pytestmark = pytest.mark.soak

__all__ = ["noted"]
KILLED_IN_ITS_THIRD_STEP = """
import itertools, os, sys
from pathlib import Path
from agenttrail.database import open_database
from agenttrail_collector.database import schema
from agenttrail_collector.database.migrations import moving_texts

moving_texts._ROWS_A_STEP, steps = int(sys.argv[2]), itertools.count(1)

def step(db):
    left = moving_texts.move_some(db)
    return os.kill(os.getpid(), 9) if next(steps) == 3 else left

open_database(Path(sys.argv[1]), [step if each is moving_texts.move_some else each for each in schema.MIGRATIONS])
"""


@pytest.fixture
def path(world, noted):
    for name in ("spool", "hooks"):
        (world.data / name).rename(world.root / name)
    return world.data / schema.FILE_NAME


def test_an_upgrade_that_is_killed_again_and_again_goes_on_and_loses_nothing(world, noted, path):
    events, left = len(noted["stored"]["events"]), []
    for rows_a_step in (events // 4 + 1, events // 4 + 1, 1):
        command = [sys.executable, "-c", KILLED_IN_ITS_THIRD_STEP, path, str(rows_a_step)]
        assert subprocess.run(command, env={}, check=False).returncode == -signal.SIGKILL
        with closing(sqlite3.connect(path)) as db:
            left += db.execute("SELECT (SELECT count(*) FROM old_events), (SELECT count(*) FROM old_lines)")

    assert left[0][0] > left[1][0] == 0
    assert left[1][1] > left[2][1] > 0
    assert_holds(world.serve("collect"), noted["stored"])


def test_an_upgrade_says_how_far_it_is_and_happens_once(path, monkeypatch, capsys):
    monkeypatch.setattr(moving_texts, "_ROWS_A_STEP", 5)
    for _ in range(2):
        store_path(SimpleNamespace(home=path.parent))
    first, *shares, last = capsys.readouterr().err.splitlines()

    assert (first.startswith("Upgrading the store"), last) == (True, "The store is upgraded.")
    assert len(shares) > 3
    assert shares == sorted(set(shares))


def test_several_commands_can_start_the_upgrade_together(world, noted, path, monkeypatch):
    monkeypatch.setattr(moving_texts, "_ROWS_A_STEP", 5)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: open_database(path, schema.MIGRATIONS).close(), range(3)))

    assert_holds(world.serve("collect"), noted["stored"])


def test_a_command_that_has_to_wait_for_another_ones_upgrade_says_so_first(path, monkeypatch, capsys):
    said_before_waiting = []
    monkeypatch.setattr("fcntl.flock", lambda *_: said_before_waiting.append(capsys.readouterr().err))

    store_path(SimpleNamespace(home=path.parent))

    assert said_before_waiting[0].startswith("Upgrading the store")


def test_neither_a_new_store_nor_a_fleet_that_has_gone_quiet_is_called_an_upgrade(world, monkeypatch, capsys):
    monkeypatch.setattr(upkeep, "ROWS_A_STEP", 5)
    store_path(SimpleNamespace(home=world.data))
    world.now = START + 20
    with world.store() as store:
        store.send([event("prompt", at, f"agent-{at}") for at in range(20)])
    monkeypatch.setattr("time.time", lambda: START + DAY)

    with closing(sqlite3.connect(store_path(SimpleNamespace(home=world.data)))) as db:
        assert db.execute("SELECT state, count(*) FROM listing GROUP BY 1").fetchall() == [("ended", 20)]
    assert capsys.readouterr().err == ""
