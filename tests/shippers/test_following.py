"""The order in which logs are read, and how changes are noticed. Polls are made by hand, on a clock of our own."""

import errno
import itertools
import os
import shutil
from contextlib import closing, contextmanager

import pytest
from watchdog.observers.api import BaseObserver

from agenttrail.errors import Unavailable
from agenttrail_shippers.delivery.follower import Follower
from agenttrail_shippers.logs.shipper import STEP_BYTES
from support.harnesses.logs import Claude, Codex, EventsDb
from support.world import eventually


@contextmanager
def following(world, clock):
    with (
        world.store() as store,
        world.shipper(store) as shipper,
        closing(Follower(shipper, store, clock=clock)) as follower,
    ):
        follower.poll()
        yield follower


def long_log(home, name, steps, age):
    log = Claude(home, name).user(0, "Go")
    for _ in range(steps):
        log.write(type="api-request-blob", text="x" * STEP_BYTES)
    modified = log.path.stat().st_mtime - age
    os.utime(log.path, (modified, modified))
    return log


def test_the_newest_logs_load_first_and_progress_reaches_the_end(world):
    logs = [long_log(world.home, name, 1, age) for name, age in (("middle", 200), ("newest", 100), ("oldest", 300))]
    total, order = sum(log.path.stat().st_size for log in logs), []
    with world.store() as store, world.shipper(store) as shipper:
        shipper.sweep()
        assert shipper.progress() == (0, total)
        while shipper.busy:
            shipper.step()
            order += world.sessions().keys() - order
        assert shipper.progress() == (total, total)

    assert order == ["newest", "middle", "oldest"]


def test_a_live_line_is_in_the_very_next_step_whatever_else_waits(world):
    long_log(world.home, "history", 5, age=10)
    huge_and_live, live = long_log(world.home, "huge", 5, age=20), long_log(world.home, "live", 0, age=30)
    with world.store() as store, world.shipper(store) as shipper:
        shipper.sweep()
        shipper.step()
        for log in (huge_and_live, live):
            shipper.look(str(log.user(5, "Just typed").path))
        shipper.step()

        assert (world.texts("prompt", "live"), shipper.busy) == (["Go", "Just typed"], True)


def test_a_checkpoint_does_not_move_when_delivery_fails(world, monkeypatch):
    def refuse(events):
        raise Unavailable("The disk is full.")

    Claude(world.home).turn(0, "Go")
    with world.store() as store, world.shipper(store) as shipper:
        with monkeypatch.context() as patch:
            patch.setattr(store, "send", refuse)
            with pytest.raises(Unavailable):
                shipper.sync()
        shipper.sync()

    assert world.texts("prompt") == ["Go"]


def test_a_deleted_store_is_filled_again(world):
    Claude(world.home).turn(0, "Go")
    world.sync()
    (world.data / "store.db").unlink()
    world.sync()

    assert world.texts("prompt") == ["Go"]


def test_a_file_event_alone_wakes_the_shipper(world):
    Claude(world.home).turn(0, "Go")
    with following(world, clock=lambda: 0) as follower:  # No tick and no sweep will ever be due.
        Claude(world.home, "new", folder=".claude/projects/new-project").turn(5, "Hello")

        eventually(lambda: follower.poll(0.05) or "new" in world.sessions())


def test_a_harness_folder_that_appears_or_is_made_anew_after_the_start_is_read(world):
    with following(world, clock=itertools.count(step=0.3).__next__) as follower:
        first = Codex(world.home).turn(1, "First")
        eventually(lambda: follower.poll() or first.id in world.sessions())
        shutil.rmtree(world.home / ".codex")
        second = Codex(world.home, 10).turn(11, "Second")
        eventually(lambda: follower.poll() or second.id in world.sessions())


def test_a_quiet_projects_first_database_is_found_within_five_seconds(world, monkeypatch):
    monkeypatch.setattr("agenttrail_shippers.delivery.follower.survey_pause", lambda *_, least_s=0, most_s=30: most_s)
    monkeypatch.setattr("agenttrail_shippers.delivery.follower._MOST_ACTIVE", 0)
    project, now = world.root / "project", [0.0]
    Claude(world.home).user(0, "Go", cwd=str(project))
    with following(world, clock=lambda: now[0]) as follower:
        now[0] += 1
        follower.poll()
        EventsDb(project).add(9, "session_start", backend="gptme").db.close()
        now[0] += 5
        follower.poll()

    assert {row["harness"] for row in world.sessions().values()} == {"claude-code", "gptme"}


def test_an_idle_shipper_reports_every_half_minute_however_seldom_it_sweeps(world, monkeypatch):
    monkeypatch.setattr("agenttrail_shippers.delivery.follower.survey_pause", lambda *costs, **limits: 300)
    with following(world, lambda: world.now) as follower:
        world.now += 30
        follower.poll()

    with world.queries() as queries:
        assert [at for at, _ in queries.shipper_reports()] == [world.now]


def test_at_the_inotify_limit_logs_are_polled_and_the_report_says_so(world, monkeypatch):
    def exhausted(*arguments, **options):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(BaseObserver, "schedule", exhausted)
    log, now = Claude(world.home).turn(0, "Go"), [0.0]
    with following(world, clock=lambda: now[0]) as follower:
        log.user(5, "Appended")
        now[0] += 0.25
        follower.poll()
        assert world.texts("prompt") == ["Go", "Appended"]

        Claude(world.home, "new").user(9, "New file")
        now[0] += 1
        follower.poll()
        assert world.texts("prompt", "new") == ["New file"]

    with world.queries() as queries:
        (problem,) = queries.status()["shippers"][0]["report"].problems
    assert "inotify watch limit reached. It is polled instead" in problem


def test_new_lines_are_left_to_gather_only_while_they_cost_more_than_their_share(world):
    times = [0]
    with following(world, lambda: times[-1]) as follower:

        def waits(cost_s, apart_s):
            found = []
            for _ in range(100):
                found.append(follower.gather_s(cost_s))
                times.append(times[-1] + max(apart_s, found[-1]))
            return [round(each, 3) for each in found]

        seldom, often, costly = waits(0.004, 0.1), waits(0.004, 0.01), waits(1, 0.01)

    assert ({*seldom}, often[0], often[-1], {*costly}) == ({0}, 0, 0.08, {0.15})
