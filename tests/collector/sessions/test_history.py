"""Each state, with its reason and its time, through a session's whole history."""

import random
from dataclasses import replace

import pytest

from agenttrail.events import Session
from agenttrail_collector.sessions import snapshots
from agenttrail_collector.store.retention import expire
from support.harnesses.logs import DAY, START, event, stamp
from support.state_events import attempts, call, exited, request, result, seen

PROMPT = event("prompt", 0)
ALIVE = seen(0.5, process="alive")
ASKED = seen(2, waiting=True, by="screen")
ANSWERED = seen(5, waiting=False, by="screen")
CHILD = Session("test", "child", relation="subagent", parent_id="s", root_id="s")
GUESS = " (a guess from the log)"


def history(world, batches, now, session="s", since=-START):
    world.now = START + now
    with world.store() as store:
        for batch in batches:
            store.send(batch)
    with world.queries() as queries:
        phases = queries.history(queries.find(session)[0], START + since)
    last = phases[-1]
    row = world.session(session, "state", "state_reason", "state_since")
    assert row == (last.state, last.reason, stamp(last.since - START))
    return [(phase.state, phase.since - START, phase.reason) for phase in phases]


# Each case has the events that follow a prompt, the time of reading, the later states, and the last reason.
STORIES = {
    "a hook's request": ([call(1), request(2)], 9, {2: "waiting"}, "Approve Bash: rm reviews.txt"),
    "a decision": (
        [call(1), request(2, called_at=1), event("permission_decision", 4, call_id="call-1")],
        9,
        {2: "waiting", 4: "working"},
        "Bash: make",
    ),
    "another call's result or decision answers nothing": (
        [call(0.5), call(1), request(2, called_at=1), result(3, 0.5), event("permission_decision", 4, call_id="x")],
        9,
        {2: "waiting"},
        "Approve Bash: rm reviews.txt",
    ),
    "a screen alone": ([call(1), ASKED], 9, {2: "waiting"}, "Approve Bash: make"),
    "one prompt by three routes, and an approval that no hook reports": (
        [call(1), ASKED, request(2.5), seen(3, waiting=True), ANSWERED, seen(6, waiting=False)],
        9,
        {2: "waiting", 6: "working"},
        "Bash: make",
    ),
    "Esc": (
        [call(1), request(2), event("turn_end", 4, status="cancelled", detail="Interrupted")],
        9,
        {2: "waiting", 4: "idle"},
        "Interrupted",
    ),
    "a wait lasts while its process does": (
        [call(1), ASKED, seen(3, process="alive", until=9000)],
        9001,
        {2: "waiting"},
        "Approve Bash: make",
    ),
    "a loop, whose times differ": (
        attempts([f"12:00:0{n} No table 'carts'\n1 failed in 0.{n}3s (pid {n}41)" for n in range(5)]),
        60,
        {32: "looping"},
        "The same command failed 5 times: Bash: make",
    ),
    "a loop, whose outputs differ in what the harnesses declare to be volatile": (
        attempts([f'Chunk ID: a{n}\n"wall_time_seconds": {n}\nNo table\nProcess Group PGID: {n}7' for n in range(4)]),
        60,
        {32: "looping"},
        "The same command failed 4 times: Bash: make",
    ),
    "a loop that is broken": (
        [*attempts(["No table"] * 4), call(40), result(41, 40)],
        60,
        {32: "looping", 41: "working"},
        "In a turn",
    ),
    "a loop that is left behind": (
        [*attempts(["No table"] * 4), *(each for t in range(40, 46) for each in (call(t, "ls"), result(t + 0.5, t)))],
        60,
        {32: "looping", 45.5: "working"},
        "In a turn",
    ),
    "failing differently each time": (attempts([f"{9 - n} failed, {n} passed" for n in range(9)]), 99, {}, "In a turn"),
    "failures whose output is withheld": (attempts([None] * 9, route="otlp"), 99, {}, "In a turn"),
    "a silent model": ([], 700, {600: "stalled"}, f"No answer from the model for 10 minutes{GUESS}"),
    "a silent call": ([call(1)], 999, {901: "stalled"}, f"No result for 15 minutes{GUESS}: Bash: make"),
    "a stall that passes": ([call(1), result(1000, 1)], 1001, {901: "stalled", 1000: "working"}, "In a turn"),
    "a long build": ([call(1), seen(2, process="alive", child_at=1, until=7000)], 7200, {}, "Bash: make"),
    "a long build, with a prompt typed meanwhile": (
        [
            replace(call(1), turn_id="one"),
            seen(2, process="alive", child_at=1, until=7000),
            event("prompt", 60, turn_id="one"),
        ],
        7200,
        {},
        "Bash: make",
    ),
    "a new turn, which leaves a call and its request behind": (
        [replace(call(1), turn_id="one"), request(2, called_at=1), event("prompt", 5, turn_id="two")],
        9,
        {2: "waiting", 5: "working"},
        "In a turn",
    ),
    "a child that is older than the call": (
        [call(10), seen(11, process="alive", child_at=0, until=7000)],
        7200,
        {910: "stalled"},
        "No result for 15 minutes, and no child process at work: Bash: make",
    ),
    "a silent shipper": (
        [ALIVE, call(1)],
        9000,
        {901: "stalled", 1801: "ended"},
        f"Silent for 30 minutes in the middle of a turn{GUESS}",
    ),
    "gone mid-turn": (
        [ALIVE, call(1), ASKED, seen(3, process="gone")],
        9000,
        {2: "waiting", 3: "lost"},
        "Its process ended in the middle of a turn, at Bash: make",
    ),
    "gone after its turn": ([event("turn_end", 1), seen(3, process="gone")], 9, {1: "idle", 3: "ended"}, "Observed"),
    "lost, and opened again": (
        [seen(3, process="gone"), seen(8, process="alive", started_at=7)],
        9,
        {3: "lost", 8: "idle"},
        "It was opened again",
    ),
    "killed under the bridge": ([call(1), exited(2, 137), seen(3, process="gone")], 9, {2: "lost"}, "Exit 137"),
    "Ctrl-C under the bridge": ([call(1), exited(2, 130), seen(3, process="gone")], 9, {2: "ended"}, "Exit 130"),
    "a bad exit": ([call(1), exited(2, 1), seen(3, process="gone")], 9, {2: "failed"}, "Exit 1"),
    "a fatal error": (
        [event("error", 1, status="error", detail="No credit"), exited(2, 1)],
        9,
        {1: "failed"},
        "No credit",
    ),
    "an observation that makes no sense": ([seen(1, process=[1], waiting="yes", by={})], 9, {}, "In a turn"),
}


@pytest.mark.parametrize("story", STORIES)
def test_history_follows_from_the_events_in_any_order(new_world, story):
    later, now, changes, reason = STORIES[story]
    events = [PROMPT, *later]

    states = history(new_world(), [events], now)

    assert [(since, state) for state, since, _ in states] == [(0, "working"), *changes.items()]
    assert states[-1][2] == reason
    assert history(new_world(), [[each] for each in reversed(events)], now) == states


def test_a_long_history_is_the_same_in_any_batches_and_can_be_read_from_a_time(new_world, monkeypatch):
    monkeypatch.setattr(snapshots, "_USUAL_EVENTS_BETWEEN", 10)
    events = []
    for at in (0, 3000, 6000):
        work = [each for t in range(at + 50, at + 350, 2) for each in (call(t, f"ls {t}"), result(t + 1, t))]
        events += [event("prompt", at), *attempts(["No"] * 4, at=at + 1), *work, event("turn_end", at + 400)]
    turn = [("working", 0), ("looping", 32), ("working", 61), ("idle", 400), ("ended", 2200)]
    shuffled = random.Random(1).sample(events, len(events))

    states = history(new_world(), [events], 9000)

    assert [each[:2] for each in states] == [(state, at + since) for at in (0, 3000, 6000) for state, since in turn]
    for order in (events, shuffled):
        assert history(new_world(), [order[at : at + 70] for at in range(0, len(order), 70)], 9000) == states
    assert history(new_world(), [events], 9000, since=6300) == states[-3:]


def test_an_event_that_moves_takes_its_state_with_it(world):
    by_hook, by_log = event("turn_end", 5, key="end", route="hook"), event("turn_end", 8, key="end")

    assert [each[:2] for each in history(world, [[PROMPT, by_hook], [by_log]], 9)] == [("working", 0), ("idle", 8)]


def test_a_busy_subagent_keeps_its_parent_working(world):
    helper = [event("message", at, CHILD) for at in range(2, 4000, 500)]

    assert {each[0] for each in history(world, [[PROMPT, call(1), *helper, result(4000, 1)]], 4001)} == {"working"}


def test_a_subagent_shares_its_parents_screen_and_process(world):
    asking = [PROMPT, call(1), call(1.5, session=CHILD), request(2, session=CHILD), ASKED]
    assert history(world, [asking], 3, "child")[-1][:2] == ("waiting", 2)
    assert history(world, [[ANSWERED]], 6, "child")[-1] == ("working", 5, "Bash: make")
    assert history(world, [[seen(7, process="gone")]], 8, "child")[-1] == ("lost", 7, "Its parent was lost")


def test_a_subagents_history_keeps_what_its_parent_saw(world):
    parent = [PROMPT, call(1), ASKED, ANSWERED, seen(6, process="alive", child_at=5, until=4000)]
    child = [call(1.5, session=CHILD), request(2, called_at=1.5, session=CHILD), event("usage", 3, CHILD)]
    child += [result(2000, 1.5, session=CHILD), call(2001, session=CHILD), event("turn_end", 4000, CHILD)]

    assert [each[:2] for each in history(world, [parent, child], 4001, "child")] == [
        ("working", 1.5),
        ("waiting", 2),
        ("working", 5),
        ("working", 2000),
        ("ended", 4000),
    ]


def test_an_expired_session_leaves_no_history_to_the_next(world):
    history(world, [[PROMPT, event("turn_end", 1)]], 2)
    world.let_pass(9 * DAY)
    with world.store() as store:
        assert expire(store) == 1

    assert history(world, [[event("prompt", 9 * DAY, "next")]], 9 * DAY, "next") == [("working", 9 * DAY, "In a turn")]
