"""What Kimi Code's wire logs tell."""

import shutil

import pytest

from support.harnesses.acp import Exchange
from support.harnesses.logs import START, Log
from support.harnesses.writers.kimi_code import USAGE, Kimi, milliseconds

COUNTS = ("prompts", "tool_calls", "input_tokens")


def told(world, *kinds):
    return [row for row in world.story() if row[0] in kinds]


def state_at(world, at):
    world.now = START + at
    world.sync()
    return world.session("kimi", "state", "state_reason")


def test_a_session_gives_its_whole_story(world):
    log = Kimi(world.home).line(0, "permission.set_mode", mode="auto").prompt(1, "Fix it").step(2)
    log.loop(2, "content.part", part={"type": "think", "think": "Hm."}).call(2, "a", "Bash", command="make")
    log.result(4, "a", "Command failed with exit code: 2.", isError=True, durationMs=1500)
    log.call(4, "b", "Edit", path="a.py", old_string="a", new_string="b").result(5, "b", "Replaced")
    log.line(5, "tools.update_store", key="todo", value=[{"title": "Fix", "status": "done"}]).reply(7, "Fixed.")
    for phase, content in (("input", "<bash-input>\nls\n</bash-input>"), ("output", "<bash-stdout>a.py</bash-stdout>")):
        message = {"role": "user", "content": content, "origin": {"kind": "shell_command", "phase": phase}}
        log.line(8, "context.append_message", message=message)
    log.line(9, "context.undo", count=1).usage(10).line(10, "context.apply_compaction", summary="So far")
    log.line(11, "token_counting.measured").line(11, "hologram")

    assert world.skipped() == {"unknown record type 'hologram'": 1}
    assert world.story() == [
        ("session_start", "ok", None, None, "Session started"),
        ("config", "ok", None, None, "permission mode: auto"),
        ("prompt", "ok", None, None, "Fix it"),
        ("config", "ok", None, None, "model: kimi-k2.5"),
        ("usage", "ok", None, 0.5, ""),
        ("thought", "ok", None, None, "Hm."),
        ("tool_call", "ok", "Bash", None, "command: make"),
        ("tool_result", "error", "Bash", 1.5, "Command failed with exit code: 2."),
        ("tool_call", "ok", "Edit", None, "path: a.py\nold_string: a\nnew_string: b"),
        ("tool_result", "ok", "Edit", 1, "Replaced"),
        ("diff", "ok", "Edit", None, "@@\n-a\n+b"),
        ("plan", "ok", None, None, "[x] Fix"),
        ("usage", "ok", None, 0.5, ""),
        ("message", "ok", None, None, "Fixed."),
        ("turn_end", "ok", None, 6, "Turn finished"),
        ("command", "ok", None, None, "!ls\na.py"),
        ("command", "ok", None, None, "/undo 1"),
        ("usage", "ok", None, None, ""),
        ("compaction", "ok", None, None, "So far"),
    ]
    assert world.events(kind="tool_result")[0]["data"] == {"exit_code": 2}
    names = ("project", "models", "input_tokens", "cache_read_tokens", "cache_write_tokens")
    assert world.session("kimi", *names) == ("/work/shop", ["kimi-k2.5"], 30, 300, 60)


def test_it_waits_at_an_approval_and_each_answer_goes_to_its_own_call(world):
    log = Kimi(world.home).prompt(1, "Go").step(2).request(2, "Bash:0", "make")
    assert state_at(world, 3) == ("waiting", "Approve Bash: make")

    log.decide(5, 2, "Bash:0", "approved").call(5, "Bash:0", "Bash", command="make")
    assert state_at(world, 6) == ("working", "Bash: make")

    log.result(7, "Bash:0", "Built").step(8).request(8, "Bash:0", "rm x").decide(9, 8, "Bash:0", "rejected")
    log.call(9, "Bash:0", "Bash", command="rm x").result(9, "Bash:0", "Not run", isError=True, durationMs=0)
    world.now = START + 10
    world.sync()
    assert told(world, "tool_call", "permission_request", "permission_decision", "tool_result") == [
        ("permission_request", "pending", "Bash", None, "make"),
        ("tool_call", "ok", "Bash", None, "command: make"),
        ("permission_decision", "ok", "Bash", 3, "Approved"),
        ("tool_result", "ok", "Bash", 2, "Built"),
        ("permission_request", "pending", "Bash", None, "rm x"),
        ("tool_call", "ok", "Bash", None, "command: rm x"),
        ("permission_decision", "denied", "Bash", 1, "Denied"),
        ("tool_result", "denied", "Bash", None, "Not run"),
    ]


@pytest.mark.parametrize("log_first", [True, False])
def test_an_approval_in_an_editor_counts_once_and_ends_the_wait(world, log_first):
    session = "session_3b550260-0646-4bc0-8aa0-30a56396d7c6"
    log = Kimi(world.home, session).prompt(1, "Go").step(2).request(2, "a", "make").decide(4, 2, "a", "approved")
    log.call(4, "a", "Bash", command="make")
    world.now = START + 5
    if log_first:
        world.sync()
    Exchange("Kimi Code CLI", session).prompt(1, "Go").call(2, "0:a", "make").ask(2.1, "0:a").allow(3.9).deliver(world)
    world.sync()

    assert (world.session(session, "state", "tool_calls"), world.texts("permission_request")) == (
        ("working", 1),
        ["make"],
    )


def test_it_waits_at_a_question(world):
    log = Kimi(world.home).prompt(1, "Go").step(2).call(2, "a", "AskUserQuestion")
    log.line(
        2, "interaction.request", id="q", kind="question", toolCallId="a", request={"questions": [{"question": "Red?"}]}
    )
    assert state_at(world, 3)[0] == "waiting"

    log.line(4, "interaction.resolved", id="q", response={"answers": {"Red?": "Yes"}})
    assert (state_at(world, 5)[0], world.texts("permission_request")) == ("working", ["Red?"])


def test_each_failed_request_is_one_error(world):
    log = Kimi(world.home).prompt(1, "Go").ask(1).loop(2, "step.end", finishReason="error")
    log.line(2, "turn.step.retrying", errorMessage="529 Overloaded", statusCode=529)
    assert state_at(world, 3) == ("working", "Retrying after: 529 Overloaded")

    log.ask(4).loop(5, "step.end", finishReason="error").line(5, "turn.step.interrupted", reason="error", message="No")
    log.line(5, "turn.ended", reason="failed", error={"message": "401 No", "details": {"statusCode": 401}})
    assert state_at(world, 6) == ("failed", "401 No")
    assert [row["data"] for row in world.events(kind="error")] == [
        {"retried": True, "http_status": 529},
        {"http_status": 401},
    ]


def test_only_what_a_person_typed_is_a_prompt_and_steering_joins_its_turn(world):
    log = Kimi(world.home).prompt(1, "One").step(2).call(2, "a", "Bash").prompt(3, "Also", "turn.steer")
    log.line(4, "turn.cancel", target="active").result(4, "a", "Stopped", isError=True)
    log.line(4, "turn.ended", reason="cancelled").prompt(5, "The job ended", kind="task").reply(6)
    log.prompt(7, "A long text", kind="skill_activation", trigger="user-slash", skillName="review", skillArgs="all")
    world.sync()

    assert (world.texts("prompt"), world.texts("command")) == (["One", "Also"], ["/review all"])
    assert [row[1] for row in told(world, "tool_result", "turn_end")] == ["cancelled", "cancelled", "ok"]


def test_a_title_that_was_given_follows_the_session_and_outlasts_a_damaged_file(world):
    log = Kimi(world.home).turn(1, "Fix the cart").state(title="Fix the", titleKind="replaceable")
    world.sync()
    assert world.session("kimi", "title") == ("Fix the cart",)

    log.state(title="Cart", titleKind="custom")
    world.sync()
    (log.folder / "state.json").write_text('{"id": "ki')
    log.turn(3, "More")
    world.sync()
    assert world.session("kimi", "title", "project", "prompts") == ("Cart", "/work/shop", 2)


def delegating(home, session, at):
    log = Kimi(home, session, at=at).prompt(at + 1, "Delegate").step(at + 2).call(at + 2, "a", "Agent")
    log.line(at + 2, "subagent.spawned", subagentId="agent-0", parentToolCallId="a", description=f"Help {session}")
    Kimi(home, session, "agent-0", at + 2).brief(at + 2, "Look").reply(at + 3)
    log.line(at + 4, "subagent.completed", subagentId="agent-0", usage=USAGE)
    return log.result(at + 4, "a", "agent_id: agent-0\nstatus: completed").reply(at + 5)


def rows(world, *names):
    with world.queries() as queries:
        found = [tuple(row[name] for name in ("session_id", "parent_session_id", *names)) for row in queries.sessions()]
    return sorted(found, key=str)


def test_subagents_with_one_id_stay_under_their_own_parents(world):
    delegating(world.home, "one", 0), delegating(world.home, "two", 10)
    world.sync()

    assert rows(world, "title", *COUNTS) == [
        ("agent-0", "one", "Help one", 0, 0, 10),
        ("agent-0", "two", "Help two", 0, 0, 10),
        ("one", None, "Delegate", 1, 1, 20),
        ("two", None, "Delegate", 1, 1, 20),
    ]
    assert {row["data"]["child_session_id"] for row in world.events(kind="tool_result")} == {"agent-0"}


@pytest.mark.parametrize("order", [("one", "two", "three"), ("three", "two", "one"), ("two", "three", "one")])
def test_forks_of_forks_count_only_their_own_work_and_their_own_subagents(world, tmp_path, order):
    origin = delegating(tmp_path / "made", "one", 0)
    origin.fork(10, "two").turn(11, "Two").fork(20, "three").turn(21, "Three")
    Kimi(origin.home, "three", "agent-0").brief(23, "Look again").reply(24)
    for name in order:
        shutil.copytree(origin.folder.with_name(name), world.home / ".kimi-code/sessions/wd_shop_1" / name)
        world.sync()

    assert rows(world, "relation", *COUNTS) == [
        ("agent-0", "one", "subagent", 0, 0, 10),
        ("agent-0", "three", "subagent", 0, 0, 10),
        ("one", None, None, 1, 1, 20),
        ("three", None, "fork", 1, 0, 10),
        ("two", None, "fork", 1, 0, 10),
    ]


def test_a_fork_whose_origin_is_gone_shows_what_it_copied(world):
    origin = delegating(world.home, "one", 0)
    origin.fork(10, "two").turn(11, "Two")
    shutil.rmtree(origin.folder)
    world.sync()

    assert rows(world, *COUNTS) == [("agent-0", "two", 0, 0, 10), ("two", None, 2, 1, 30)]


def test_an_early_release_has_its_turn_ends_project_and_model_inferred(world):
    log = Kimi(world.home).state(cwd=None)
    Log(world.home / ".kimi-code/session_index.jsonl").write(sessionId="kimi", workDir="/work/old")
    log.line(1, "turn.prompt", input="Go").loop(1, "step.begin")
    log.line(2, "permission.record_approval_result", toolCallId="a", toolName="Bash", result={"decision": "approved"})
    log.call(2, "a", "Bash").result(5, "a", "").loop(5, "step.end", finishReason="tool_use")
    log.line(5, "usage.record", model="kimi-code/k2", usage=USAGE)
    log.loop(5, "step.begin").say(6, "Done.").loop(6, "step.end", finishReason="end_turn")
    assert state_at(world, 7) == ("idle", "Turn finished")

    log.line(8, "turn.prompt", input="Go").loop(8, "step.begin").line(9, "turn.cancel").say(9.5, "Half")
    assert state_at(world, 10) == ("idle", "Interrupted by the user")
    assert world.session("kimi", "project", "models", *COUNTS) == ("/work/old", ["k2"], 2, 1, 10)
    assert told(world, "permission_decision") == [("permission_decision", "ok", "Bash", None, "Approved")]


def test_an_imported_session_is_read_from_its_messages(world):
    log = Kimi(world.home)
    call = {"id": "a", "function": {"name": "Shell", "arguments": '{"command": "ls"}'}}
    for _ in range(2):
        log.write(type="turn.prompt", input="Again", origin={"kind": "user"}, time=milliseconds(0))
        log.write(type="context.append_message", message={"role": "assistant", "toolCalls": [call]})
        log.write(type="context.append_message", message={"role": "tool", "toolCallId": "a", "content": "a.py"})
        log.line(0, "turn.ended", reason="completed")

    assert (world.skipped(), world.session("kimi", *COUNTS)) == ({}, (2, 2, None))
    assert told(world, "tool_result") == [("tool_result", "ok", "Shell", None, "a.py")] * 2


def test_logs_are_found_in_a_moved_home(world):
    world.environ = {"KIMI_CODE_HOME": "~/other"}
    Kimi(world.home, folder="other/sessions/wd_shop_1").turn(1, "Go")

    assert (world.skipped(), world.texts("prompt")) == ({}, ["Go"])


def test_a_plan_belongs_to_the_call_that_set_it(world):
    log = Kimi(world.home).prompt(1, "Go").step(2).call(2, "a", "Bash", command="ls").call(2, "b", "TodoList")
    log.line(3, "tools.update_store", key="todo", value=[{"title": "Fix", "status": "done"}])
    world.sync()

    assert [(row["call_id"], row["tool"]) for row in world.events(kind="plan")] == [("b", "TodoList")]


def test_a_long_pause_before_the_next_attempt_is_a_stall(world):
    log = Kimi(world.home).prompt(1, "Go").ask(1).loop(2, "step.end", finishReason="error")
    log.line(2, "turn.step.retrying", errorMessage="Busy", statusCode=429, delayMs=90_000, nextAttempt=2, maxAttempts=9)

    state, reason = state_at(world, 62)

    assert (state, reason[:-17]) == ("stalled", "Retrying after: 429 Busy. Next attempt (2 of 9) after 90 s")
