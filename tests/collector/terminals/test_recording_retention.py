import sqlite3
import struct
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from agenttrail.bookmarks import Bookmark
from agenttrail.events import Session
from agenttrail_collector.database.text_blocks import LINE_BLOCKS, Texts
from agenttrail_collector.store.retention import GRACE_S, expire
from agenttrail_collector.store.trusted_time import HOLD_S
from agenttrail_collector.terminals import line_rows
from support.harnesses.logs import DAY, START
from support.terminals.programs import Recording
from support.terminals.terminal import RUN, piped, spools, stored_lines
from support.world import eventually


def stored(world, query):
    with closing(sqlite3.connect(world.data / "store.db")) as db:
        return [value for (value,) in db.execute(query)]


def stored_texts(world):
    with closing(sqlite3.connect(world.data / "store.db")) as db:
        places = line_rows.between(db, 0, 2**40, "1")
        return [Texts(db, LINE_BLOCKS).get(each.recording, each.number) for each in places]


def test_an_expired_recording_leaves_no_lines_frames_or_texts(world):
    with world.store() as store:
        Recording(store).screen(0, "zanzibar").lines(1, *(f"zanzibar {at}" for at in range(6000))).end(2)
        world.let_pass(8 * DAY)
        assert world.search("zanzibar") == []
        expire(store)

    for table in ("lines", "frames", "links", "recordings", "sessions", "line_blocks"):
        assert stored(world, f"SELECT count(*) FROM {table}") == [0], table
    assert b"zanzibar" not in world.stored_text()


def test_a_recording_that_goes_on_loses_its_old_part_and_can_still_be_replayed(world):
    with world.store() as store:
        recording = Recording(store, at=-20 * DAY).screen(-20 * DAY, "zanzibar")
        recording.draw(-10 * DAY, "heading", key=True).draw(0, "today", row=1).lines(0, "today")
        world.now += GRACE_S
        expire(store)

    assert (stored_texts(world), world.search("today")) == (["today"], ["today"])
    with world.queries() as queries:
        stored_frames = queries.recordings.replay(queries.terminal_of("rec")[0].number, 0)
        assert [(stored.ts - START, stored.frame.rows) for stored in stored_frames] == [
            (-10 * DAY, [(0, "heading")]),
            (0, [(1, "today")]),
        ]
    assert b"zanzibar" not in world.stored_text()


@pytest.mark.parametrize("readings", [[0], [0, 600, 1200, 3600, 11 * 3600], [0, 30 * DAY]])
@pytest.mark.parametrize("retention", ["7d", "4h"])
def test_a_clock_that_is_briefly_eight_days_fast_deletes_nothing(world, readings, retention):
    world.settings, true_time = {"retention": retention}, world.now
    with world.store() as store:
        Recording(store).screen(0, "zanzibar").end(1)
    for _ in range(3):  # The clock is put right in between, so the wrong periods do not add up.
        for later in readings:
            world.now = true_time + 8 * DAY + later
            world.sync()
        world.now = true_time
        world.sync()

    assert (world.search("zanzibar"), stored(world, "SELECT count(*) FROM frames")) == (["zanzibar"], [1])


def test_a_running_collector_deletes_half_a_day_after_a_long_sleep(world):
    with world.store() as store:
        Recording(store).screen(0, "zanzibar").end(1)
        expire(store)
        world.now += 8 * DAY
        counts = []
        for _ in range(HOLD_S // GRACE_S + 1):
            expire(store)
            counts += stored(world, "SELECT count(*) FROM lines")
            world.now += GRACE_S

    assert counts == [1] * 72 + [0]


@pytest.mark.parametrize(("ahead_s", "left"), [(10 * 3600, []), (8 * DAY, ["zanzibar"])])
def test_lowering_the_retention_deletes_at_once_after_a_night_off_but_not_after_a_leap(world, ahead_s, left):
    with world.store() as store:
        Recording(store).screen(0, "zanzibar").end(1)
    world.sync()
    world.now, world.settings = world.now + ahead_s, {"retention": "5h"}
    world.sync()

    assert stored_texts(world) == left


def replayed(world, at=0):
    with world.queries() as queries:
        stored_frames = queries.recordings.replay(queries.recordings.named("rec")[0].number, at)
        return [stored.frame.rows[0][1] for stored in stored_frames]


def test_a_bookmark_keeps_a_recording_until_it_is_deleted(world):
    with world.store() as store:
        recording = Recording(store).screen(0, "zanzibar").draw(1, "later").end(2)
        Recording(store, "other").screen(0, "timbuktu").end(2)
        mark = Bookmark(recording.session, "b", START, "Here", START)
        store.receive([], {}, bookmarks=[mark])
        world.let_pass(30 * DAY)
        expire(store)

        assert (stored_lines(world), world.search("zanzibar"), replayed(world)) == (
            ["zanzibar"],
            ["zanzibar"],
            ["zanzibar", "later"],
        )
        assert (world.session("rec", "recording_id"), b"timbuktu" in world.stored_text()) == (("rec",), False)
        store.receive([], {}, bookmarks=[replace(mark, deleted=True, changed_at=world.now)])
        expire(store)

    assert (stored(world, "SELECT id FROM recordings"), b"zanzibar" in world.stored_text()) == ([], False)


@pytest.mark.parametrize("goes_on", [False, True])
def test_of_a_terminal_that_showed_several_sessions_a_bookmark_keeps_only_its_own_part(world, goes_on):
    names, later = ["before", "marked", "after"], ["today"] * goes_on
    with world.store() as store:
        recording = Recording(store)
        for at, name in enumerate(names):
            recording.link(at * 10, Session("test", name)).screen(at * 10, f"shown {name}")
        store.receive([], {}, bookmarks=[Bookmark(Session("test", "marked"), "b", START + 10, "Here", START)])
        world.let_pass(30 * DAY)
        for text in later:
            recording.screen(20 * DAY, "blank").screen(30 * DAY, text)
        assert (stored_lines(world), world.search("shown")) == (["shown marked", *later], ["shown marked"])
        expire(store)

    assert stored_texts(world) == ["shown marked", *later]
    assert replayed(world) == ["shown marked", *["blank", "today"] * goes_on]
    assert [name for name in names if f"shown {name}".encode() in world.stored_text()] == ["marked"]


def test_a_store_that_is_made_while_the_clock_is_fast_keeps_the_recording_that_waited_for_it(world):
    piped(world, [*RUN, "echo", "zanzibar"])
    eventually(lambda: [*world.data.glob("spool/*/problem.json")])
    (clock := world.root / "clock").write_bytes(struct.pack("dd", 8 * DAY, 0))
    fast = {"PYTHONPATH": str(Path(__file__).parents[2] / "faults" / "site"), "FAULTS_CLOCK": str(clock)}
    eventually(lambda: world.run("sync", **fast) and not spools(world))
    world.run("sync", **fast)

    assert stored_lines(world) == ["zanzibar"]
