"""OpenHands' conversations."""

import os
import shutil
import time

import pytest

from support.harnesses.logs import SONNET, START, stamp
from support.harnesses.writers.openhands import OpenHands, words

TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


def state_at(world, log, seconds):
    world.now = START + seconds
    world.sync()
    return world.session(log.id, "state")[0]


def steps(home):
    """Write a conversation, and yield it after each step."""
    yield (log := OpenHands(home).user(1, "Fix it"))
    yield log.call(2, "terminal", {"command": "make"}, thought=words("Trying."), reasoning_content="Reproduce it.")
    yield log.result(5, 2, "terminal", "It broke", exit_code=2, is_error=False)
    yield log.call(6, "file_editor", {"command": "str_replace", "path": "a.py"})
    yield log.call(7, "task_tracker", {"command": "plan"}, response="main-r6")
    yield log.result(8, 6, "file_editor", "Edited", path="a.py", old_content="a\n", new_content="b\n")
    yield log.result(9, 7, "task_tracker", "Noted", command="plan", task_list=[{"title": "Fix", "status": "done"}])
    yield log.reply(10, "Fixed.")
    yield log.event(11, "CondensationRequest").event(12, "Condensation", summary="So far.", llm_response_id="c")
    yield log.spend(12, "c", "condenser").user(13, "Again")
    yield log.event(14, "ConversationErrorEvent", detail="Not enabled").save(14, "error")


def test_a_conversation_gives_its_whole_story(world):
    *_, log = steps(world.home)

    assert world.skipped() == {}
    assert [row for row in world.story() if row[0] != "usage"] == [
        ("session_start", "ok", None, None, "Session started"),
        ("prompt", "ok", None, None, "Fix it"),
        ("config", "ok", None, None, f"model: {SONNET}"),
        ("thought", "ok", None, None, "Reproduce it."),
        ("message", "ok", None, None, "Trying."),
        ("tool_call", "ok", "terminal", None, "command: make"),
        ("tool_result", "error", "terminal", 3, "It broke"),
        ("tool_call", "ok", "file_editor", None, "command: str_replace\npath: a.py"),
        ("tool_call", "ok", "task_tracker", None, "command: plan"),
        ("tool_result", "ok", "file_editor", 2, "Edited"),
        ("diff", "ok", "file_editor", None, "@@ -1 +1 @@\n-a\n+b"),
        ("tool_result", "ok", "task_tracker", 2, "Noted"),
        ("plan", "ok", "task_tracker", None, "[x] Fix"),
        ("message", "ok", None, None, "Fixed."),
        ("turn_end", "ok", None, 9, "Turn finished"),
        ("command", "ok", None, None, "/condense"),
        ("compaction", "ok", None, None, "So far."),
        ("prompt", "ok", None, None, "Again"),
        ("error", "error", None, None, "Not enabled"),
        ("turn_end", "error", None, 1, "Not enabled"),
    ]
    assert [row["ts"] for row in world.events(kind="usage")] == [stamp(at) for at in (2, 6, 10, 12)]
    assert world.session(log.id, *TOKENS, "cost_usd", "state") == (40, 20, 400, 80, 1, "failed")


def test_following_gives_what_a_later_reading_does(world, new_world):
    for _ in steps(world.home):
        world.sync()
    later = new_world()
    later.home, later.now = world.home, world.now
    later.sync()

    assert world.contents() == later.contents()


def test_an_event_that_was_caught_half_written_is_read_once_it_is_whole(world):
    log = OpenHands(world.home).user(1, "Hello").reply(2, "Hi.")
    path = max((log.folder / "events").iterdir())
    whole = path.read_bytes()
    path.write_bytes(whole[:20])
    os.utime(path, (START, START))
    assert world.skipped() == {"document that is not whole JSON": 1}

    path.write_bytes(whole)
    log.save(3, "finished")

    assert (world.skipped(), world.texts("message"), len(world.events(kind="usage"))) == ({}, ["Hi."], 1)


def test_an_empty_base_state_costs_only_the_tokens(world):
    log = OpenHands(world.home).user(1, "Hello").reply(2, "Hi.")
    (log.folder / "base_state.json").write_bytes(b"")
    os.utime(log.folder / "base_state.json", (START, START))

    assert world.skipped() == {"empty document": 1}
    assert world.session(log.id, "prompts", "output_tokens") == (1, None)


def test_tokens_that_were_never_saved_are_not_recorded(world):
    log = OpenHands(world.home).user(1, "Go").call(2, "terminal", {"command": "sleep 60"})
    world.sync()

    assert world.session(log.id, "input_tokens", "models") == (None, [SONNET])


@pytest.mark.parametrize("evidence", ["a cost's time", "a file's time"])
def test_local_times_from_another_zone_are_put_right(world, evidence):
    log = OpenHands(world.home, hours_east=5.5).user(1, "Hello")
    if evidence == "a cost's time":
        for path in log.reply(2, "Hi.").folder.rglob("*.json"):
            path.touch()
    world.sync()

    assert [row["ts"] for row in world.events(kind="prompt")] == [stamp(1)]


def test_the_hour_that_comes_twice_keeps_its_order(world, monkeypatch):
    world.settings["retention"] = "forever"
    log = OpenHands(world.home)
    shutil.rmtree(log.folder / "events")
    (log.folder / "events").mkdir()
    for at, clock in enumerate(("02:59", "02:01")):
        log.event(at, "MessageEvent", source="user", llm_message={"content": "Hi"}, timestamp=f"2024-10-27T{clock}:00")
    with monkeypatch.context() as patched:
        patched.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        world.sync()
    time.tzset()

    assert [row["ts"][11:16] for row in world.events(kind="prompt")] == ["00:59", "01:01"]


def test_it_waits_at_an_approval_and_works_once_that_is_granted(world):
    log = OpenHands(world.home).user(1, "Go").call(2, "terminal", {"command": "make"})
    assert (state_at(world, log, 3), world.events(kind="permission_decision")) == ("working", [])

    assert state_at(world, log.save(3, "waiting_for_confirmation"), 4) == "waiting"
    assert state_at(world, log.save(9, "running"), 10) == "working"
    assert world.story()[-1] == ("permission_decision", "ok", "terminal", 7, "make")


def test_opening_a_killed_conversation_is_no_grant(world):
    log = OpenHands(world.home).user(1, "Go").call(2, "terminal", {"command": "make"})
    log.opened_at = 50
    log.save(51, "running")
    world.sync()

    assert world.events(kind="permission_decision") == []


def test_a_refusal_an_invalid_call_and_a_pause(world):
    log = OpenHands(world.home).user(1, "Go").call(2, "terminal", {"command": "rm a"})
    log.answer(6, 2, "terminal", "UserRejectObservation", rejection_reason="No")
    log.call(7, "nosuch", {}).event(8, "AgentErrorEvent", tool_name="nosuch", tool_call_id="call_0", error="Unknown")
    log.event(9, "PauseEvent").event(10, "NewEvent")

    assert world.skipped() == {"unknown kind of event 'NewEvent'": 1}
    assert [row for row in world.story() if row[0] not in ("usage", "tool_call")][3:] == [
        ("permission_request", "pending", "terminal", None, "rm a"),
        ("permission_decision", "denied", "terminal", 4, "No"),
        ("tool_result", "denied", "terminal", None, "No"),
        ("tool_result", "error", "nosuch", 1, "Unknown"),
        ("turn_end", "cancelled", None, 8, "Paused"),
    ]


def test_only_what_a_person_typed_is_a_prompt_and_a_queued_one_joins_its_turn(world):
    log = OpenHands(world.home).user(1, "Go").reply(2, "")
    log.user(3, "Your last response did not include a function call or a message. Please use a tool.")
    log.call(4, "terminal", {"command": "ls"}).result(5, 4, "terminal", "a").user(6, "And this")
    log.call(7, "finish", {"message": "Done."}).result(8, 7, "finish", "Done.")
    world.sync()

    assert (world.texts("prompt"), world.texts("message")[-1]) == (["Go", "And this"], "Done.")
    assert [row[1:4] for row in world.story() if row[0] == "turn_end"] == [("ok", None, 7)]


def test_a_subagent_has_its_own_tokens_though_its_parent_repeats_them(world):
    log = OpenHands(world.home).user(1, "Go").call(2, "task", {"prompt": "Look", "description": "A look"})
    child = OpenHands(world.home, "child", parent=log).user(3, "Look").reply(4, "Seen.")
    log.spend(4, "child-r4", "task:task_00000001").result(5, 2, "task", "Seen.").reply(6, "Done.")
    world.sync()

    assert world.session(log.id, "output_tokens") == (10,)
    fields = ("output_tokens", "prompts", "parent_session_id", "spawn_call_id", "title", "state")
    assert world.session(child.id, *fields) == (5, 0, log.id, "main-2", "A look", "ended")


def test_a_reused_response_id_counts_each_time_and_a_repeated_list_once(world):
    log = OpenHands(world.home).user(1, "One").reply(2, "A", "same").user(9, "Two").reply(10, "B", "same")
    log.metrics["ask-agent-llm"] = log.metrics["agent"]
    log.save(11, "finished")
    world.sync()

    assert [row["ts"] for row in world.events(kind="usage")] == [stamp(2), stamp(10)]


def test_a_resume_with_another_model_is_seen_though_the_lists_name_the_first(world):
    log = OpenHands(world.home).user(1, "One").reply(2, "A")
    for log.opened_at, log.model in ((10, "openai/gpt-5.5"), (20, "openai/gpt-5.4")):
        log.user(log.opened_at + 1, "More").reply(log.opened_at + 2, "B")
        world.sync()

    assert [row["model"] for row in world.events(kind="usage")] == [SONNET, "gpt-5.5", "gpt-5.4"]


@pytest.mark.parametrize(("variable", "folder"), [("PERSISTENCE", "moved"), ("CONVERSATIONS", "moved/conversations")])
def test_a_variable_moves_the_conversations(world, variable, folder):
    log = OpenHands(world.home).user(1, "Hello")
    (world.home / ".openhands").rename(world.home / "moved")
    world.environ[f"OPENHANDS_{variable}_DIR"] = f"~/{folder}"
    world.sync()

    assert list(world.sessions()) == [log.id]


def test_a_fork_counts_only_its_own_work(world):
    origin = OpenHands(world.home).user(1, "One").reply(2, "A")
    fork = OpenHands(world.home, "fork")
    shutil.rmtree(fork.folder / "events")
    shutil.copytree(origin.folder / "events", fork.folder / "events")
    fork.count = origin.count
    fork.user(10, "Two").reply(11, "B")
    world.sync()

    assert [world.session(each.id, "prompts", "output_tokens") for each in (origin, fork)] == [(1, 5), (1, 5)]
