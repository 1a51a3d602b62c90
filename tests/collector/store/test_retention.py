import os
import random

from agenttrail_collector.store.retention import GRACE_S, expire
from support.harnesses.logs import DAY, START, Claude, Codex, event


def dated(log, at):
    os.utime(log.path, (START + at, START + at))
    return log


def test_raising_retention_after_a_first_run_reads_what_was_too_old_and_is_remembered(world):
    dated(Claude(world.home, "old").turn(-20 * DAY, "Old"), -20 * DAY)
    Claude(world.home, "copied").turn(-20 * DAY, "Old, in a file with a new date")
    Claude(world.home, "new").turn(0, "New")
    assert [folder.too_old for folder in world.sync().folders if folder.files] == [2]
    world.now += GRACE_S
    world.sync()
    assert set(world.sessions()) == {"new"}

    world.settings = {"retention": "30d"}
    world.sync()
    world.settings = {}
    world.sync()
    assert set(world.sessions()) == {"new", "old", "copied"}


def test_a_session_stays_whole_with_its_old_subagents_while_any_of_them_is_active(world):
    Claude(world.home).turn(-20 * DAY, "Long ago").turn(0, "Today")
    dated(Claude(world.home, agent="early").turn(-19 * DAY, "Help"), -19 * DAY)
    parent = dated(Codex(world.home, -20 * DAY).turn(-20 * DAY + 1, "Long ago"), -20 * DAY)
    lineage = {"parent_thread_id": parent.id, "session_id": parent.id}
    early = dated(Codex(world.home, -19 * DAY, **lineage).turn(-19 * DAY + 1, "Help"), -19 * DAY)
    late = Codex(world.home, 0, **lineage).turn(1, "Help")
    dated(Codex(world.home, -18 * DAY).turn(-18 * DAY + 1, "Unrelated"), -18 * DAY)
    world.sync()
    world.now += GRACE_S
    world.sync()

    assert set(world.sessions()) == {"main", "early", parent.id, early.id, late.id}
    assert world.texts("prompt", "main") == ["Long ago", "Today"]


def test_a_session_that_expired_comes_back_whole_when_it_is_resumed(world):
    log = Claude(world.home).turn(0, "First")
    Claude(world.home, agent="helper").turn(2, "Help")
    world.sync()
    world.let_pass(10 * DAY)
    world.sync()
    assert (world.sessions(), log.path.exists()) == ({}, True)

    dated(log.turn(10 * DAY, "Second"), 10 * DAY)
    world.sync()
    assert (world.texts("prompt"), set(world.sessions())) == (["First", "Second"], {"main", "helper"})


def test_the_old_beginning_of_a_session_is_not_deleted_while_its_end_is_on_the_way(world):
    with world.store() as store:
        store.send([event("prompt", -20 * DAY, body="Beginning")])
        assert (expire(store), world.sessions()) == (0, {})
        store.send([event("prompt", 0, body="End")])

    assert world.texts("prompt") == ["Beginning", "End"]


def test_lowering_retention_frees_the_disk_at_once(world):
    rng = random.Random(1)
    with world.store() as store:
        for at in range(40):
            store.send(
                [event("tool_result", at - 3 * DAY, "old", body="zanzibar 設定 " + rng.randbytes(40_000).hex(" ", 4))]
            )
        store.send([event("prompt", 0, "new", body="kept 設定")])
    before = len(world.stored_bytes())

    world.settings = {"retention": "1d"}
    world.sync()

    assert (world.search("設定"), world.search("zanzibar")) == (["kept 設定"], [])
    assert len(world.stored_bytes()) < before / 5
    assert b"zanzibar" not in world.stored_text()
