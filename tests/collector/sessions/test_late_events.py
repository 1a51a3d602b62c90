"""A late event costs a bounded step, and a session ends up the same as if the event had come in its turn."""

import json
import random
import threading
from dataclasses import replace

import pytest

from agenttrail.events import Session
from agenttrail.settings import Settings
from agenttrail_cli.listing import store_path
from agenttrail_collector.sessions.state import StateMachine
from agenttrail_collector.store import upkeep
from agenttrail_collector.store.copies import deduplication
from support.harnesses.logs import START, event
from support.state_events import call, request, result, seen

CHILD = Session("test", "s", relation="subagent", parent_id="p", root_id="p")


def folded(world):
    with world.queries() as queries:
        snapshots = queries.db.execute("SELECT ts, until, memory FROM moments ORDER BY ts").fetchall()
        assert queries.db.execute("SELECT count(*) FROM unfolded").fetchone() == (0,)
    return [(ts, until, json.loads(machine)) for ts, until, machine in snapshots], world.sessions()


def stored(world, batches, start=START):
    world.now = start + 1100
    with world.store() as store:
        for batch in batches:
            store.send(batch)
    return folded(world)


def one_long_turn(calls):
    return [event("prompt", 1), *(each for at in range(2, 2 + calls) for each in (call(at), result(at + 0.5, at)))]


@pytest.fixture
def taken(monkeypatch):
    """The events that any state machine takes."""
    events, take = [], StateMachine.take
    monkeypatch.setattr(StateMachine, "take", lambda *given: (events.append(given[1]), take(*given)))
    return events


def any_event(chance, index):
    at = chance.randrange(300) * chance.choice([1, 1, 10])
    made = chance.choice(
        [
            event("prompt", at, detail=f"Task {index}"),
            event("turn_end", at),
            event("message", at, data={"may_end_turn": index % 2 == 0}),
            event("config", at, data={"title": f"Title {index}"}),
            call(at),
            result(at, at - chance.randrange(3), "error", "No"),
            request(at),
            seen(at, process=chance.choice(["alive", "gone"]), until=at + 5),
        ]
    )
    return replace(made, id=str(index), route="log")


@pytest.mark.parametrize("seed", range(6))
def test_any_order_in_the_smallest_steps_gives_the_same_snapshots(new_world, monkeypatch, seed):
    chance = random.Random(seed)
    events = [any_event(chance, index) for index in range(150)]
    expected = stored(new_world(), [events])
    moved = [replace(each, ts=each.ts + chance.randrange(-50, 4000)) for each in events[:40]]
    monkeypatch.setattr(upkeep, "EVENTS_A_STEP", 5)
    world = new_world()

    with monkeypatch.context() as no_time:  # Each write meets what the earlier ones left undone.
        no_time.setattr(upkeep, "is_due", lambda db, now: False)
        with world.store() as store:
            for batch in (moved, *(events[at : at + 10] for at in range(0, 150, 10))):
                store.send(batch)

    assert stored(world, []) == expected


def test_events_in_order_are_taken_once_and_a_late_one_only_as_far_as_it_tells(world, taken):
    start = 1_790_000_000  # Snapshots are chosen by their times, so the gaps between them differ with the date.
    *events, late = [
        replace(each, ts=each.ts - START + start) for each in (*one_long_turn(1500), event("usage", 100.2))
    ]
    stored(world, [events[:1000], events[1000:]], start)
    assert len(taken) == len(events)

    stored(world, [[late]], start)

    assert 0 < len(taken) - len(events) < 600


def test_a_change_to_every_later_state_is_left_to_the_collector_and_outlasts_its_death(new_world, monkeypatch, taken):
    world, events, late = new_world(), one_long_turn(1000), event("prompt", 50.7)
    expected, stopped = stored(new_world(), [[*events, late]]), threading.Event()
    stored(world, [events])
    monkeypatch.setattr(upkeep, "EVENTS_A_STEP", 300)
    stopped.set()
    taken.clear()

    with world.store() as store:
        store.keep_up(stopped)
        store.send([late])

    assert len(taken) < 400
    assert world.sessions() != expected[1]
    monkeypatch.setattr("time.time", lambda: world.now)
    store_path(Settings(home=world.data))  # As any command that reads does first.
    assert folded(world) == expected


def test_a_copy_is_looked_for_only_among_the_nearest_events(world, monkeypatch):
    stored(world, [[event("prompt", at, detail=f"Task {at}") for at in range(300)]])
    monkeypatch.setattr(deduplication, "_MOST_READ", 10)
    compared, candidates = [], deduplication._candidates
    monkeypatch.setattr(deduplication, "_candidates", lambda events: compared.extend(events) or candidates(events))

    stored(world, [[event("prompt", 50.5, route="hook", detail="Task 50", data={"match": {"on": ["detail"]}})]])

    assert (world.session("s", "prompts"), len(compared)) == ((300,), 21)


def test_a_session_that_turns_out_to_be_a_subagent_ended_with_each_turn(new_world):
    events = [event("prompt", 0), event("turn_end", 1), event("message", 2, detail="Brief"), event("turn_end", 3)]
    known = [replace(each, session=CHILD) for each in events]

    assert stored(new_world(), [events, known[:1]]) == stored(new_world(), [known])
