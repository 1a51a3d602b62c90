import json
import time

import pytest

from support.harnesses.logs import Codex, Log, stamp, uuid7

COUNTS = ("prompts", "tool_calls", "tool_errors", "input_tokens", "cache_read_tokens", "output_tokens")
DONE = "Script completed\nWall time 0.1 seconds\nOutput:\n"
PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-old\n+new\n*** End Patch\n"


def printed(code, output):
    return json.dumps({"chunk_id": "1", "exit_code": code, "output": output, "wall_time_seconds": 0.5})


def test_a_session_gives_its_whole_story(world):
    log = Codex(world.home).begin(1, "Fix the build.")
    log.response(2, "reasoning", summary=[{"type": "summary_text", "text": "**Looking**"}])
    log.script(3, "c1", "ls", "make").usage(3).count(3, (10, 100, 5), (10, 100, 5))
    log.command(3.25, 3.25, "ls", "a.py").command(3.25, 10.25, "make", "boom", code=2, ran=2)
    log.output(10.5, "c1", DONE, printed(0, "a.py"), printed(2, "boom"))
    source = "await tools.update_plan({plan: [{step: 'Fix', status: \"in_progress\"}]}); await tools.apply_patch(p)"
    log.response(11, "custom_tool_call", call_id="c2", name="exec", input=source).usage(11)
    log.item(
        11, 11.5, "FileChange", id="exec-2", status="completed", changes={"n.txt": {"type": "add", "content": "hi\n"}}
    )
    log.output(12, "c2", DONE, "{}").say(13, "Fixed.").usage(13).event(14, "task_complete")
    log.event(20, "task_started", turn_id="shell").command(20, 21, "git status", "clean", source="user_shell").event(
        21, "task_complete"
    )
    log.begin(30, "Tag it.").script(31, "c3", "git tag v1").command(31, 34, "git tag v1", ran=0, status="declined")
    log.output(34, "c3", "aborted by user after 3s").event(34, "turn_aborted", reason="interrupted")
    log.begin(40, "Again.", model="gpt-6.2-sol").line(41, "compacted", {"message": "Summary."})
    log.event(42, "task_complete", error={"message": json.dumps({"error": {"message": "Bad request"}})})

    assert world.skipped() == {}
    assert world.story() == [
        ("session_start", "ok", None, None, "Session started"),
        ("config", "ok", None, None, "model: gpt-5.5"),
        ("prompt", "ok", None, None, "Fix the build."),
        ("thought", "ok", None, None, "**Looking**"),
        (
            "tool_call",
            "ok",
            "exec",
            None,
            'text(await tools.exec_command({"cmd": "ls"}));\ntext(await tools.exec_command({"cmd": "make"}));',
        ),
        ("usage", "ok", None, 2, ""),
        ("command", "ok", "exec_command", 0.25, "ls\na.py"),
        ("command", "error", "exec_command", 2, "make\nboom"),
        ("tool_result", "error", "exec", 2.5, "Failed: make"),  # Without the 5 s that it waited for approval.
        ("tool_call", "ok", "exec", None, source),
        ("usage", "ok", None, 0.5, ""),
        ("diff", "ok", "apply_patch", None, "+hi"),
        ("tool_result", "ok", "exec", 1, ""),
        ("plan", "ok", "exec", None, "[>] Fix"),
        ("message", "ok", None, None, "Fixed."),
        ("usage", "ok", None, 1, ""),
        ("turn_end", "ok", None, 13, "Turn finished"),
        ("command", "ok", None, 1, "!git status\nclean"),
        ("turn_end", "ok", None, 1, "Turn finished"),
        ("prompt", "ok", None, None, "Tag it."),
        ("tool_call", "ok", "exec", None, 'text(await tools.exec_command({"cmd": "git tag v1"}));'),
        ("command", "denied", "exec_command", None, "git tag v1"),
        ("permission_decision", "denied", "exec", 3, "Denied"),
        ("tool_result", "denied", "exec", None, "aborted by user after 3s"),
        ("turn_end", "cancelled", None, 4, "Turn interrupted"),
        ("config", "ok", None, None, "model: gpt-6.2-sol"),
        ("prompt", "ok", None, None, "Again."),
        ("compaction", "ok", None, None, "Summary."),
        ("error", "error", None, None, "Bad request"),
        ("turn_end", "error", None, 2, "Bad request"),
    ]
    assert [row["call_id"] for row in world.events(kind="command")] == ["c1", "c1", None, "c3"]
    assert world.session(log.id, *COUNTS, "state") == (3, 3, 2, 30, 300, 15, "failed")


@pytest.mark.parametrize(
    ("output", "status", "body"),
    [
        (
            "Chunk ID: 1\nWall time: 0 seconds\nProcess exited with code 0\nOutput:\nerror: just a word",
            "ok",
            "error: just a word",
        ),
        ("Chunk ID: 1\nProcess exited with code 0\nOutput:\nExit code: 3\n", "ok", "Exit code: 3"),
        ("Chunk ID: 1\nProcess exited with code 127\nOutput:\nnot found", "error", "not found"),
        ("Exit code: 124\nWall time: 0.2 seconds\nOutput:\ntimed out", "error", "timed out"),
        (json.dumps({"output": "no", "metadata": {"exit_code": 1}}), "error", "no"),
        ("Command: sh -c 'make'\nChunk ID: 1\nProcess exited with code 2\nOutput:\nno rule", "error", "no rule"),
        ("Command: cat <<E\nExit code: 1\nOutput:\nE\nWall time: 0 seconds\nExit code: 0\nOutput:\nfine", "ok", "fine"),
        ("Chunk ID: 1\nSandbox: none\nProcess exited with code 2\nOutput:\nOutput:\nx", "error", "Output:\nx"),
        ("Command: make\nExit code: 2\nWall time: 0 seconds\nOutput:\nno rule", "error", "no rule"),
        ("Command: is how this text begins", "ok", None),
        ("Script failed\nWall time 0.0 seconds\nOutput:\nReferenceError", "error", "ReferenceError"),
        ("apply_patch verification failed: no such line", "error", None),
        ("failed to parse function arguments: missing field", "error", None),
        ("unsupported call: nope", "error", None),
        ("approval policy is Never; reject command", "denied", None),
        ("aborted by user after 3.0s", "cancelled", None),
        ("Wall time: 1.5 seconds\naborted by user", "cancelled", None),
        ("Wall time: 1.5 seconds\nOutput:\naborted by user", "ok", "aborted by user"),
        ("Plan updated", "ok", None),
    ],
)
def test_an_outputs_status_comes_from_its_header_and_never_from_the_commands_own_words(world, output, status, body):
    Codex(world.home).begin(1, "Go").call(2, "c", "exec_command", cmd="x").output(3, "c", output)
    world.sync()

    assert [(row["status"], row["body"]) for row in world.events(kind="tool_result")] == [(status, body or output)]


@pytest.mark.parametrize("is_script", [False, True], ids=["direct", "script"])
@pytest.mark.parametrize("place", range(3), ids=["before the output", "after the output", "after the turn"])
def test_a_refusal_is_reported_once_wherever_its_items_are_written(world, is_script, place):
    log = Codex(world.home).begin(1, "Go")
    if is_script:
        log.script(2, "c", "make", "make")
    else:
        log.call(2, "c", "exec_command", cmd="make")

    def refuse():
        for item_id in ["exec-1", "exec-2"] if is_script else ["c"]:
            log.command(2, 5, "make", ran=0, id=item_id, status="declined")

    aborted = "aborted by user after 3s" if is_script else "Wall time: 3.0 seconds\naborted by user"
    steps = [lambda: log.output(5, "c", aborted), lambda: log.event(5, "turn_aborted", reason="interrupted")]
    steps.insert(place, refuse)
    for step in steps:
        step()
        world.sync()

    decisions = world.events(kind="permission_decision")
    assert [(row["status"], row["call_id"], row["duration_s"]) for row in decisions] == [("denied", "c", 3)]
    assert [row["status"] for row in world.events(kind="tool_result")] == ["cancelled" if place else "denied"]
    assert [row["status"] for row in world.events(kind="turn_end")] == ["cancelled"]


def test_an_interrupted_patch_changes_no_file(world):
    log = (
        Codex(world.home).begin(1, "Go").call(2, "done", "shell", command=["apply_patch", PATCH]).output(3, "done", "")
    )
    log.call(4, "c", "shell", command=["apply_patch", PATCH]).output(5, "c", "Wall time: 1.0 seconds\naborted by user")
    world.sync()

    assert [row["call_id"] for row in world.events(kind="diff")] == ["done"]


def test_inner_commands_find_their_script_among_several_and_after_its_turn(world):
    log = Codex(world.home).begin(1, "Go").script(2, "first", "slow").script(2.1, "second", "quick")
    log.command(3, 4, "quick", code=1).output(4, "second", DONE, "").output(5, "first", "aborted by user after 3s")
    log.event(5, "turn_aborted").begin(10, "Next").script(11, "third", "slow").command(2.05, 12, "slow", code=-1)
    log.output(13, "third", DONE, "")
    world.sync()

    assert [(row["detail"], row["call_id"]) for row in world.events(kind="command")] == [
        ("quick", "second"),
        ("slow", "first"),
    ]
    assert {row["call_id"]: row["status"] for row in world.events(kind="tool_result")} == {
        "first": "cancelled",
        "second": "error",
        "third": "ok",
    }


def test_without_items_inner_commands_and_diffs_come_from_the_calls(world):
    log = (
        Codex(world.home)
        .begin(1, "Go")
        .script(2, "s", "ls", "make")
        .output(3, "s", DONE, printed(0, "a"), printed(2, "b"))
    )
    log.response(4, "custom_tool_call", call_id="p", name="apply_patch", input=PATCH).output(
        5, "p", "Exit code: 0\nOutput:\nM a.py"
    )
    world.sync()

    assert [each for each in world.story() if each[0] in ("command", "diff")] == [
        ("command", "ok", "exec_command", 0.5, "ls\na"),
        ("command", "error", "exec_command", 0.5, "make\nb"),
        ("diff", "ok", "apply_patch", None, "@@\n-old\n+new"),
    ]


def test_token_counts_add_up_across_repeats_and_a_restart_at_zero(world):
    log = Codex(world.home).event(1, "user_message", message="One").line(1, "turn_context", {"model": "gpt-5.5"})
    log.say(2, "A").count(3, (10, 0, 1), (10, 0, 1)).count(4, (10, 0, 1), (10, 0, 1)).say(5, "B").count(
        6, (30, 50, 3), (20, 50, 2)
    )
    log.event(10, "user_message", message="Two").event(10, "token_count", info=None).say(11, "C").count(
        12, (10, 0, 1), (10, 0, 1)
    )
    world.sync()

    assert world.session(log.id, *COUNTS) == (2, 0, 0, 40, 50, 4)
    assert [row["duration_s"] for row in world.events(kind="turn_end")] == [4]


def test_a_fork_counts_only_its_own_turns(world):
    origin = Codex(world.home).begin(1, "First").say(2, "A").count(2, (10, 0, 1), (10, 0, 1)).event(3, "task_complete")
    copying = Codex(world.home, 10, forked_from_id=origin.id).copy_of(origin, 10)
    pointing = Codex(world.home, 20, forked_from_id=origin.id, history_base={})
    for fork, at in ((copying, 10.01), (pointing, 20.01)):
        fork.begin(at, "Own").count(at, (10, 0, 1), (10, 0, 1)).say(at + 1, "B").count(at + 1, (17, 0, 3), (7, 0, 2))
    world.sync()

    for fork in (copying, pointing):
        assert world.session(fork.id, "parent_session_id", "relation", *COUNTS) == (origin.id, "fork", 1, 0, 0, 7, 0, 2)


def test_a_subagent_skips_inherited_history_and_has_no_prompts(world):
    parent = Codex(world.home).begin(1, "Delegate").call(2, "spawn", "spawn_agent", message="Test")
    meta = {
        "parent_thread_id": parent.id,
        "session_id": parent.id,
        "subagent_history_start_ordinal": parent.ordinal + 2,
    }
    child = Codex(world.home, 3, **meta).copy_of(parent, 3).event(3, "turn_aborted").turn(4, "Test", "Passes.")
    parent.item(3, 3, "SubAgentActivity", id="spawn", agent_thread_id=child.id).output(3, "spawn", "{}")
    world.sync()

    assert world.session(child.id, "parent_session_id", "relation", *COUNTS) == (
        parent.id,
        "subagent",
        0,
        0,
        0,
        10,
        100,
        5,
    )
    assert world.texts("message", child.id) == ["Test", "Passes."]
    assert world.events(parent.id, "tool_result")[0]["data"] == {"child_session_id": child.id}


def test_a_migrated_rollout_adds_nothing(world):
    log = Codex(world.home).event(1, "user_message", message="Go").say(2, "Done.").count(3, (10, 0, 1), (10, 0, 1))
    world.sync()
    before = world.story()
    log.path.unlink()
    log = Codex(world.home).item(1, 1, "UserMessage", id="item-1", content=[{"type": "text", "text": "Go"}])
    log.say(2, "Done.").count(3, (10, 0, 1), (10, 0, 1))
    world.sync()

    assert world.story() == before


def test_bare_records_have_local_time_and_no_usage(world, monkeypatch):
    monkeypatch.setenv("TZ", "Etc/GMT-2")
    time.tzset()
    log = (
        Log(world.home / f".codex/sessions/rollout-x-{uuid7(0)}.jsonl")
        .write(id="bare", timestamp=stamp(7200))
        .write(record_type="state")
    )
    for content in ("<environment_context><cwd>/work/old</cwd></environment_context>", "Again", "Again"):
        log.write(type="message", role="user", content=[{"type": "input_text", "text": content}])
    log.write(
        type="function_call", name="shell", call_id="c", arguments=json.dumps({"command": ["bash", "-c", "make"]})
    )
    log.write(
        type="function_call_output",
        call_id="c",
        output=json.dumps({"output": "no", "metadata": {"exit_code": 2, "duration_seconds": 0.2}}),
    )
    world.sync()

    assert world.session("bare", "started_at", "agent", *COUNTS, "cost_usd") == (
        stamp(0),
        "old",
        2,
        1,
        1,
        None,
        None,
        None,
        None,
    )
    assert world.story()[-2:] == [
        ("tool_call", "ok", "shell", None, "command: make"),
        ("tool_result", "error", "shell", 0.2, "no"),
    ]


@pytest.mark.parametrize("damaged", [0, 1, -8], ids=["its own meta", "the copied meta", "its turn's start"])
def test_one_damaged_line_in_a_fork_neither_doubles_nor_loses_history(world, damaged):
    origin = Codex(world.home).turn(1, "First")
    fork = Codex(world.home, 10, forked_from_id=origin.id).copy_of(origin, 10).event(10, "thread_settings_applied")
    fork.event(11, "task_started", turn_id=uuid7(11)).line(11, "turn_context", {"turn_id": uuid7(11)})
    fork.event(11, "user_message", message="Own").say(12, "A").usage(12).count(12, (1, 1, 1), (1, 1, 1))
    lines = fork.event(13, "task_complete").path.read_bytes().splitlines(True)
    lines[damaged] = lines[damaged][:40] + b"\n"
    fork.path.write_bytes(b"".join(lines))
    world.sync()

    assert world.session(fork.id, "parent_session_id", "prompts", "output_tokens") == (origin.id, 1, 5)


def test_a_folder_that_is_named_before_any_session_does_not_block_later_reads(world):
    log = Log(world.home / ".codex/sessions/rollout-old.jsonl")
    log.write(id="old", timestamp=None)
    log.write(type="message", role="user", content="<environment_context><cwd>/work</cwd>")
    world.sync()
    log.write(id="old", timestamp=stamp(0))
    log.write(type="message", role="user", content="Go")

    assert (world.sync().problems, world.texts("prompt")) == ([], ["Go"])
