"""Totals outlast their sessions, hold no text, and count each response once."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agenttrail.events import Session, Tokens
from agenttrail.settings import Price
from agenttrail_collector.store.retention import expire
from agenttrail_collector.store.totals_sink import TotalsSink
from support.harnesses.logs import DAY, SONNET, START, Claude, event
from support.harnesses.writers.families import Families
from support.spending import spent
from support.world import World, eventually


def dated(log, at):
    os.utime(log.path, (START + at, START + at))
    return log


def usage(at, output, session="s", **fields):
    return event("usage", at, session, model=SONNET, tokens=Tokens(10, output), **fields)


def expire_after(world, days):
    world.let_pass(days * DAY)
    with world.store() as store:
        expire(store)


def test_an_expired_session_leaves_its_totals_and_no_text(world):
    dated(Claude(world.home).turn(0, "Visit zanzibar").turn(10, "Again"), 11)
    world.sync()
    before = spent(world, "price")
    world.let_pass(8 * DAY)
    world.sync()

    assert (world.sessions(), spent(world), spent(world, "price")) == ({}, {"main": 10}, before)
    assert (before["main"] > 0, b"zanzibar" in world.stored_text()) == (True, False)


def test_an_old_log_gives_totals_alone_and_gives_them_once_however_the_retention_changes(world):
    dated(Claude(world.home).turn(-30 * DAY, "Visit zanzibar"), -30 * DAY)
    dated(Claude(world.home, "ancient").turn(-401 * DAY, "Go"), -401 * DAY)
    seen = []
    for retention in ("7d", "7d", "60d", "7d", "8d"):
        world.settings = {"retention": retention}
        world.sync()
        seen.append((spent(world), [*world.sessions()], b"zanzibar" in world.stored_text()))

    alone = ({"main": 5}, [], False)
    assert seen == [alone, alone, ({"main": 5}, ["main"], True), alone, alone]


def test_a_session_that_is_resumed_after_it_expired_counts_once(world):
    log = dated(Claude(world.home).turn(0, "Go"), 1)
    world.sync()
    expire_after(world, 8)
    dated(log.turn(8 * DAY, "Again"), 8 * DAY)
    world.sync()

    assert (spent(world), world.session("main", "output_tokens")) == ({"main": 10}, (10,))


@pytest.mark.parametrize("origin_was_stored", [True, False])
def test_a_fork_of_an_expired_session_does_not_spend_its_history_again(world, origin_was_stored):
    origin = dated(Claude(world.home).turn(0, "Go"), 1)
    if origin_was_stored:
        world.sync()
    expire_after(world, 8)
    fork = Claude(world.home, "fork").copy_of(origin, lambda record: {"forkedFrom": {"sessionId": "main"}})
    dated(fork.turn(8 * DAY, "On"), 8 * DAY)
    world.sync()
    while_stored = spent(world)
    world.let_pass(8 * DAY)
    world.sync()

    assert while_stored == spent(world) == {"main": 5, "fork": 5}


def test_a_response_that_only_its_copy_counted_is_not_lost_when_the_copy_is_stored_and_withdrawn(world):
    origin, copy = usage(0, 5, "origin", fact=1), usage(0, 5, "twin", fact=1)
    with world.store() as store:
        TotalsSink(store).send([copy])
        store.send([origin])
        store.send([copy])

    assert spent(world) == {name: 5 for name, row in world.sessions().items() if row["output_tokens"]}


@pytest.mark.parametrize(("days", "left"), [(29, {"s": 5, "long": 3}), (30.5, {"long": 2})])
def test_totals_go_after_their_own_time_with_their_labels(world, days, left):
    world.settings = {"totals_retention": "30d"}
    with world.store() as store:
        store.send([usage(0, 5, Session("test", "s", ticket="zanzibar")), usage(0, 1, "long"), usage(DAY, 2, "long")])
    world.settings = {}  # The store remembers it.
    expire_after(world, days)

    assert (spent(world), b"zanzibar" in world.stored_text()) == (left, "s" in left)


@pytest.mark.parametrize("days", [0, 8])
def test_a_range_of_time_is_exact_to_the_response(world, days):
    with world.store() as store:
        store.send([usage(at, 2**index) for index, at in enumerate([0, 1, 2, 2000, 4000, 4001])])
    expire_after(world, days)

    assert [spent(world, since=since, before=before) for since, before in [(1, 2), (1, 4001), (2, 2)]] == [
        {"s": 2},
        {"s": 2 + 4 + 8 + 16},
        {},
    ]


def test_a_response_that_is_read_in_two_parts_has_its_final_count_and_price(world):
    world.settings = {"prices": {SONNET: Price(input=0, output=1)}}
    with world.store() as store:
        for at, output in ((0, 1), (1, 70), (0, 1)):
            TotalsSink(store).send([usage(at, output, key="r", edition=1)])

    assert (spent(world), spent(world, "price"), spent(world, "responses")) == ({"s": 70}, {"s": 70_000}, {"s": 1})


@pytest.mark.parametrize(("outputs", "is_before"), [((9, 9, 9), True), ((1, 9, 9), False), ((1, 1, 9), False)])
@pytest.mark.parametrize("is_read_apart", [False, True])
def test_a_response_whose_lines_span_midnight_counts_at_its_first_final_count(world, outputs, is_before, is_read_apart):
    midnight, log = 900 - START % 900, Claude(world.home).user(-60, "Go")
    for at, output in zip((-1, 1, 2), outputs, strict=True):
        log.reply(midnight + at, f"Part {at}", response="msg_01AbCdEfGhIjKlMn", output=output, requestId="req_1")
        if is_read_apart:
            world.sync()
    world.sync()
    halves = [(midnight - 900, midnight), (midnight - 5, midnight), (midnight, midnight + 5)]

    assert [bool(spent(world, since=since, before=before)) for since, before in halves] == [
        *[is_before] * 2,
        not is_before,
    ]
    assert spent(world) == {"main": 9}


def test_a_newer_parser_mends_the_totals_of_an_expired_session(world):
    with world.store() as store:
        store.send([usage(0, 1, key="right"), usage(1, 2, key="wrong"), usage(2, 4, key="last")])
    expire_after(world, 8)
    with world.store() as store:
        TotalsSink(store).send([usage(0, 1, key="right", edition=2), usage(2, 4, key="last", edition=2)])

    assert spent(world) == {"s": 5}


def test_a_log_takes_the_place_of_telemetry_that_has_expired(world):
    with world.store() as store:
        store.send([usage(0, 5, key="theirs", route="otlp", data={"match": {"on": ["tokens"]}})])
    expire_after(world, 8)
    with world.store() as store:
        TotalsSink(store).send([usage(0, 5, key="ours")])

    assert spent(world) == {"s": 5}


def test_another_tools_summary_counts_until_the_log_arrives(world):
    with world.store() as store:
        store.send([event("session_end", 5, route="record", tokens=Tokens(1, 100), cost_usd=2.0)])
        recorded = spent(world), spent(world, "price")
        store.send([usage(0, 5)])

    assert (recorded, spent(world)) == (({"s": 100}, {"s": 2 * 10**9}), {"s": 5})


def test_up_reads_old_logs_too(world):
    dated(Claude(world.home).turn(-30 * DAY, "Go"), -30 * DAY)
    world.serve("up")

    assert eventually(lambda: spent(world)) == {"main": 5}


def check(chance, steps):
    """Logs of one family appear in any order, some already old, while others expire and the retention changes."""
    families = Families(chance, steps)
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder))
        for each in chance.sample(families.transcripts, len(families.transcripts)):
            path = world.home / ".claude/projects/-work-shop" / each.path
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(each.text())
            os.utime(path, (modified_at := world.now - chance.choice([0, 20 * DAY]), modified_at))
            if chance.random() < 0.3:
                world.let_pass(8 * DAY)
            if chance.random() < 0.3:
                world.settings = {"retention": chance.choice(["7d", "12d", "300d"])}
            if chance.random() < 0.6:
                world.sync()
        world.sync()

        for name in ("input", "output"):
            expected = sum(counts[f"{name}_tokens"] for counts in families.expected().values())
            assert sum(spent(world, name).values()) == expected


@settings(max_examples=3)
@given(st.randoms(use_true_random=True))
def test_small_families_spend_their_generators_totals(chance):
    check(chance, steps=6)


@pytest.mark.soak
@settings(max_examples=40)
@given(st.randoms(use_true_random=True))
def test_large_families_spend_their_generators_totals(chance):
    check(chance, steps=12)
