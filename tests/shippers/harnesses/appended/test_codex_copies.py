"""What a Codex fork or subagent repeats of another thread counts once, and still shows if that thread is missing."""

import json
from itertools import permutations

import pytest

from support.harnesses.logs import Codex, stamp, uuid7

COUNTS = ("prompts", "tool_calls", "output_tokens")
EXIT_0 = "Exit code: 0\nOutput:\nok"


def work(log, at, prompt, total, turn_id=None):
    """Write a turn with one call and two responses of one output token each. `total` responses came before."""
    log.event(at, "task_started", turn_id=turn_id or uuid7(at)).line(at, "turn_context", {"model": "gpt-5.5"})
    log.event(at, "user_message", message=prompt).call(at + 1, "shell:0", "shell", cmd=prompt)
    log.output(at + 2, "shell:0", EXIT_0).count(at + 2, (10 * (total + 1), 0, total + 1), (10, 0, 1)).say(
        at + 3, "Done."
    )
    return log.count(at + 3, (10 * (total + 2), 0, total + 2), (10, 0, 1)).event(at + 3, "task_complete")


def replay(log, origin, at, without=()):
    """Copy the origin's records, but for some types. With no time, they keep their own."""
    for record in map(json.loads, origin.path.read_text().splitlines()):
        if not {record["type"], record["payload"].get("type")} & set(without):
            log.line(at or 0, record["type"], record["payload"]) if at else log.write(**record)
    return log


def spawned_by(parent, depth=1):
    return {"source": {"subagent": {"thread_spawn": {"parent_thread_id": parent.id, "depth": depth}}}}


def sync_without(world, *logs):
    for log in logs:
        log.path.rename(log.path.with_suffix(".away"))
    world.sync()
    for log in logs:
        log.path.with_suffix(".away").rename(log.path)


def counts(world, *logs):
    return [world.session(log.id, *COUNTS) for log in logs]


@pytest.mark.parametrize("order", [*permutations(range(3))][::2])
def test_a_fork_of_a_fork_counts_its_own_work_in_any_order_of_arrival(world, order):
    origin = work(Codex(world.home), 1, "Go", 0)
    fork = work(Codex(world.home, 10, forked_from_id=origin.id).copy_of(origin, 10), 12, "Go", 2)
    again = work(Codex(world.home, 20, forked_from_id=fork.id).copy_of(fork, 20), 22, "Go", 4)
    logs = (work(origin, 30, "Go", 2), fork, again)
    for log in logs:
        log.path.rename(log.path.with_suffix(".away"))
    for index in order:
        logs[index].path.with_suffix(".away").rename(logs[index].path)
        world.sync()

    assert counts(world, *logs) == [(2, 2, 4), (1, 1, 2), (1, 1, 2)]
    assert [each[0] for each in world.story(again.id)] == [
        *("session_start", "config", "prompt", "tool_call", "usage", "tool_result", "message", "usage", "turn_end")
    ]


def test_history_whose_origin_is_missing_counts_once_at_its_true_time_and_with_no_false_durations(world):
    origin = work(Codex(world.home), 1, "First", 0)
    forks = [
        work(Codex(world.home, at, forked_from_id=origin.id).copy_of(origin, at), at + 2, "Own", 2) for at in (10, 20)
    ]
    origin.path.unlink()
    world.sync()

    assert counts(world, *forks) == [(2, 2, 4), (1, 1, 2)]
    assert [(row["ts"], row["duration_s"]) for row in world.events(forks[0].id, "usage")] == [
        (stamp(1), None),
        (stamp(1), None),
        (stamp(13), 1),
        (stamp(15), 1),
    ]


@pytest.mark.parametrize("restamped", [True, False])
@pytest.mark.parametrize("without", [(), ("session_meta",)])
def test_turn_ids_that_hold_no_time_neither_hide_a_copy_nor_join_strangers(world, restamped, without):
    origin, stranger = (work(Codex(world.home, at), 1, "Go", 0, turn_id="0") for at in (0, 0.5))
    fork = replay(Codex(world.home, 10, forked_from_id=origin.id), origin, restamped and 10, without)
    work(fork, 12, "Go", 2, turn_id="0")
    world.sync()

    assert counts(world, origin, stranger, fork) == [(1, 1, 2)] * 3


@pytest.mark.parametrize(
    ("meta", "without"),
    [
        ({"forked": True}, ("function_call", "function_call_output")),
        ({}, ("session_meta",)),
        ({"forked": True, "subagent_history_start_ordinal": 999}, ("session_meta",)),
        ({"forked": True}, ("token_count", "user_message")),
    ],
    ids=["without calls", "unannounced", "migrated", "without usage"],
)
@pytest.mark.parametrize("parent_is_late", [False, True])
def test_subagents_that_replay_their_parent_count_their_own_work(world, meta, without, parent_is_late):
    parent = work(Codex(world.home), 1, "First", 0).begin(5, "Delegate").say(6, "Delegating.")
    meta = meta | spawned_by(parent) | ({"forked_from_id": parent.id} if meta.get("forked") else {})
    children = [replay(Codex(world.home, at, **meta), parent, at, without) for at in (7, 7.1)]
    for child, at in zip(children, (7.2, 7.3), strict=True):
        work(child.event(at, "turn_aborted"), at, "Test", 2)
    if parent_is_late:
        sync_without(world, parent)
        assert [len(world.texts("message", child.id)) for child in children] == [4, 2]
    world.sync()

    assert counts(world, parent, *children) == [(2, 1, 2), (0, 1, 2), (0, 1, 2)]
    assert world.texts("message", children[0].id) == ["Test", "Done."]
    assert [row["status"] for row in world.events(children[0].id, "turn_end")] == ["ok"]


def test_a_replay_is_not_even_sent_while_the_parents_log_is_there(world, monkeypatch):
    parent, sent = work(Codex(world.home), 1, "Go", 0), []
    child = Codex(world.home, 10, forked_from_id=parent.id, **spawned_by(parent)).copy_of(parent, 10).turn(11, "Task")
    parent.turn(12, "Go on")
    with world.store() as store, world.shipper(store) as shipper:
        monkeypatch.setattr(store, "send", lambda events: sent.extend(events) or {})
        shipper.sync()

    kinds = [event.kind for event in sent if event.session.id == child.id]
    assert kinds == ["session_start", "config", "message", "message", "usage", "turn_end"]


def test_a_subagents_task_is_no_prompt_in_the_history_of_its_own_subagent(world):
    top = work(Codex(world.home), 1, "First", 0)
    child = work(Codex(world.home, 10, forked_from_id=top.id, **spawned_by(top)).copy_of(top, 10), 11, "Task", 2)
    meta = {"forked_from_id": child.id, "session_id": top.id, **spawned_by(child, 2)}
    grandchild = work(Codex(world.home, 20, **meta).copy_of(child, 20), 21, "Part", 4)
    sync_without(world, child)
    world.sync()

    assert counts(world, top, child, grandchild) == [(1, 1, 2), (0, 1, 2), (0, 1, 2)]
    assert world.texts("message", grandchild.id) == ["Part", "Done."]


def test_a_replay_of_token_counts_matches_its_origins_usage_records(world):
    parent = Codex(world.home).begin(1, "Go").say(2, "A").usage(2).count(2, (10, 100, 5), (10, 100, 5))
    child = replay(
        Codex(world.home, 5, forked_from_id=parent.id, **spawned_by(parent)), parent, 5, ["token_usage_record"]
    )
    child.turn(6, "Task")
    sync_without(world, parent)
    world.sync()

    assert counts(world, parent, child) == [(1, 0, 5), (0, 0, 5)]


def test_a_thread_that_is_both_live_and_archived_counts_once(world):
    archived, live = Codex(world.home, folder=".codex/archived_sessions"), Codex(world.home)
    work(archived, 1, "Go", 0)
    work(work(live, 1, "Go", 0), 10, "More", 2)
    world.sync()

    assert counts(world, live) == [(2, 2, 4)]


def test_turns_that_were_imported_from_another_harness_are_shown_and_are_no_prompts(world):
    log = Codex(world.home).event(0, "task_started", turn_id="external-import-turn-1")
    log.event(0, "user_message", message="Typed elsewhere").say(0, "Answered elsewhere").count(0, (0, 0, 0), (0, 0, 0))
    work(log.event(0, "task_complete"), 5, "Own", 0)
    world.sync()

    assert counts(world, log) == [(1, 1, 2)]
    assert world.texts("message") == ["Typed elsewhere", "Answered elsewhere", "Done."]


def test_events_that_say_the_same_far_apart_in_a_long_turn_are_no_copies_of_each_other(world):
    origin = Codex(world.home).begin(1, "Go")
    for at in range(2, 82):
        origin.say(at, f"Step {at % 40}").usage(at, fresh=at % 40, output=1)
    fork = Codex(world.home, 100, forked_from_id=origin.id).copy_of(origin, 100)
    world.sync()

    assert counts(world, origin, fork) == [(1, 0, 80), (0, 0, 0)]
    assert len(world.texts("message")) == 80


@pytest.mark.parametrize("lost", ["end", "everything"])
def test_a_replay_shows_what_its_parents_truncated_log_has_lost(world, lost):
    parent = work(Codex(world.home), 1, "First", 0)
    kept = parent.path.read_bytes() if lost == "end" else b""
    work(parent, 5, "Second", 2)
    child = work(
        Codex(world.home, 10, forked_from_id=parent.id, **spawned_by(parent)).copy_of(parent, 10), 11, "Task", 4
    )
    parent.path.write_bytes(kept)
    world.sync()

    assert sum(row["tool_calls"] for row in world.sessions().values()) == 3
    assert world.session(child.id, "tool_calls") == (2 if kept else 3,)
