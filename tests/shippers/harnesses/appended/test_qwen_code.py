"""Qwen Code's chats."""

import json

import pytest

from agenttrail_shippers.harnesses.qwen_code.logs import QwenCode
from agenttrail_shippers.source import Machine
from support.harnesses.logs import START, Log
from support.harnesses.writers.qwen_code import MODEL, Qwen

TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens")
SHELL = "run_shell_command"
REPORT = "Command: make\nDirectory: (root)\nOutput: No rule\nError: (none)\nExit Code: 2\nSignal: (none)\nPGID: 9"


@pytest.fixture
def log(world):
    world.now = START + 100
    return Qwen(world.home)


def state(world, session="qwen"):
    assert world.skipped() == {}
    return world.session(session, "state")[0]


def test_a_session_gives_its_whole_story(world, log):
    log.user(1, "Fix it").system("attribution_snapshot", 1).call(2, "c1", SHELL, command="make")
    log.telemetry("tool_call", 5, call_id="c1", function_name=SHELL, decision="accept", duration_ms=2500)
    log.result(5, "c1", SHELL, {"error": REPORT}, status="error").call(6, "c1", "edit", file_path="/a.py")
    log.result(7, "c1", "edit", {"output": "Changed"}, resultDisplay={"fileDiff": "--- a\n@@ -1 +1 @@\n-old\n+new\n"})
    log.call(8, "c3", "todo_write", todos=[{"content": "Fix", "status": "completed"}])
    log.result(9, "c3", "todo_write", {"output": "Saved"})
    log.usage(10).respond(10, {"text": "It works.", "thought": True}, {"text": "Fix"}, {"text": "ed."})
    log.usage(11, prompt_id="compress-1").system("chat_compression", 11, info={"triggerReason": "manual"})
    log.system("slash_command", 12, phase="invocation", rawCommand="/rename Cart")
    log.system("slash_command", 12, phase="result", rawCommand="/rename Cart", outputHistoryItems=[{"text": "Renamed"}])
    log.system("custom_title", 13, customTitle="Cart").system("new_kind", 14)

    assert world.skipped() == {"unknown system record 'new_kind'": 1}
    assert [row for row in world.story() if row[0] != "usage"] == [
        ("session_start", "ok", None, None, "Session started"),
        ("prompt", "ok", None, None, "Fix it"),
        ("config", "ok", None, None, f"model: {MODEL}"),
        ("tool_call", "ok", SHELL, None, "command: make"),
        ("permission_decision", "ok", SHELL, None, "Approved"),
        ("tool_result", "error", SHELL, 2.5, "No rule"),
        ("tool_call", "ok", "edit", None, "file_path: /a.py"),
        ("tool_result", "ok", "edit", 1, "Changed"),
        ("diff", "ok", "edit", None, "@@ -1 +1 @@\n-old\n+new"),
        ("tool_call", "ok", "todo_write", None, 'todos: [{"content": "Fix", "status": "completed"}]'),
        ("tool_result", "ok", "todo_write", 1, "Saved"),
        ("plan", "ok", "todo_write", None, "[x] Fix"),
        ("thought", "ok", None, None, "It works."),
        ("message", "ok", None, None, "Fixed."),
        ("turn_end", "ok", None, 9, "Turn finished"),
        ("compaction", "ok", None, None, "Context compacted (manual)"),
        ("command", "ok", None, None, "/rename Cart\nRenamed"),
        ("config", "ok", None, None, "title: Cart"),
    ]
    assert world.session("qwen", *TOKENS, "models", "title") == (50, 25, 500, [MODEL], "Cart")
    assert world.events(kind="tool_result")[0]["data"] == {"exit_code": 2}


def test_each_response_counts_once_whichever_records_it_has(world, log):
    log.user(1, "Go").respond(2, {"text": "No telemetry."})
    log.user(3, "Again").usage(4, thoughts_token_count=3, total_token_count=115)  # Empty, and so tried again.
    log.usage(5, thoughts_token_count=3, total_token_count=118).respond(5, {"text": "Thoughts are counted apart."})
    log.usage(6, prompt_id="qwen#explore-x1#0", subagent_name="explore")  # An older release's subagent.

    assert (world.skipped(), list(world.sessions())) == ({}, ["qwen"])
    assert world.session("qwen", *TOKENS) == (40, 23, 400)


def test_a_provider_that_reports_no_tokens_gives_none(world, log):
    log.user(1, "Go").usage(2, input_token_count=0, output_token_count=0)
    log.line("assistant", 2, message={"parts": [{"text": "Hi."}]})

    assert (state(world), world.session("qwen", "input_tokens")) == ("idle", (None,))
    assert world.texts("turn_end") == ["Turn finished"]


def test_the_state_follows_questions_refusals_and_interruptions(world, log):
    log.user(1, "Go").call(2, "c1", "ask_user_question", questions=[{"question": "Which?"}])
    assert state(world) == "waiting"
    log.result(3, "c1", "ask_user_question", {"output": "Red"}).call(4, "c2", SHELL, command="rm a")
    assert state(world) == "working"
    log.result(5, "c2", SHELL, {"error": "[Operation Cancelled] Reason: User did not allow it"}, status="cancelled")
    assert state(world) == "idle"
    log.user(6, "Wait").call(7, "c3", SHELL).result(8, "c3", SHELL, {"error": "Stopped"}, status="cancelled")
    log.user(9, "Talk").line("assistant", 10, message={"parts": [{"text": "Half a rep"}]})
    assert state(world) == "idle"
    assert [row["status"] for row in world.events(kind="tool_result")] == ["ok", "denied", "cancelled"]
    assert world.texts("turn_end") == ["Interrupted by the user"] * 3


@pytest.mark.parametrize(
    ("status", "attempts", "expected"), [(400, 1, "failed"), (500, 6, "working"), (500, 7, "failed")]
)
def test_a_request_fails_the_turn_once_it_will_not_be_tried_again(world, log, status, attempts, expected):
    log.user(1, "Go")
    for at in range(attempts):
        log.telemetry("api_error", 2 + at, status_code=status, error_message="No")

    assert (state(world), world.session("qwen", "errors", "models")) == (expected, (attempts, [MODEL]))


def test_only_what_a_person_typed_is_a_prompt(world, log):
    log.system("slash_command", 1, phase="invocation", rawCommand="/review", sentToModel=True).user(1, "Review this")
    log.user(2, "Quickly", subtype="mid_turn_user_message").reply(3, "Waiting.")
    log.user(4, "<task-notification>", subtype="notification", provenance="system").reply(5, "Done.")

    assert (state(world), world.texts("prompt"), world.session("qwen", "title")) == ("idle", ["Quickly"], ("/review",))
    assert [row["duration_s"] for row in world.events(kind="turn_end")] == [2, 1]


def test_a_subagent_takes_its_tokens_and_model_from_the_top_file_and_its_end_from_its_meta(world, log):
    log.user(1, "Go").call(2, "c1", "agent").usage(4, "a-c1", model="gpt-5.5")
    log.telemetry("api_error", 6, "a-c2", status_code=400, error_message="No")
    outer = log.subagent("a-c1").meta("running", 3, description="Look").user(3, "Look around").call(4, "c2", "agent")
    log.subagent("a-c2").meta("failed", 6, parentAgentId="a-c1").user(5, "Look closer")

    assert world.skipped() == {}
    names = ("parent_session_id", "title", "state", "prompts", "errors", "output_tokens", "models")
    assert {name: world.session(name, *names) for name in world.sessions()} == {
        "qwen": (None, "Go", "working", 1, 0, 5, [MODEL]),
        "a-c1": ("qwen", "Look", "working", 0, 0, 5, ["gpt-5.5"]),
        "a-c2": ("a-c1", "Look closer", "failed", 0, 1, 0, [MODEL]),
    }
    outer.result(7, "c2", "agent", {"error": "It failed"})
    outer.call(8, "c3", "edit", file_path="a.py", old_string="old", new_string="new").result(8, "c3", "edit", {})
    outer.reply(9, "Seen.").meta("completed", 9)
    assert (state(world, "a-c1"), world.session("a-c1", "tool_errors")) == ("ended", (1,))
    assert world.texts("diff") == ["@@\n-old\n+new"]
    outer.turn(20, "Look again").meta("completed", 22)
    assert (world.skipped(), [row["duration_s"] for row in world.events("a-c1", "turn_end")]) == ({}, [6, 2])


def test_subagents_with_one_id_below_two_parents_stay_apart(world):
    for at, session in enumerate(("one", "two")):
        log = Qwen(world.home, session).user(at, "Go").usage(at + 1, "a-call_0")
        log.subagent("a-call_0").meta("completed", at + 2).turn(at, "Look")

    assert world.skipped() == {}
    with world.queries() as queries:
        rows = [(row["parent_session_id"], row["output_tokens"]) for row in queries.sessions() if row["relation"]]
    assert sorted(rows) == [("one", 5), ("two", 5)]


def test_the_memory_extractor_is_a_helper_whose_tokens_count(world, log):
    kind = "managed-auto-memory-extractor"
    log.turn(1, "Go").usage(4, f"{kind}-1", subagent_type=kind, subagent_task_name=None)

    assert state(world) == "idle"
    assert world.session(f"{kind}-1", "helper", "parent_session_id", "output_tokens") == (True, "qwen", 5)


def test_a_fork_of_a_fork_counts_only_its_own_work(world, log):
    log.user(1, "Go").call(2, "c1", "agent").usage(4, "a-c1").result(5, "c1", "agent", {}).reply(6, "Done.")
    log.subagent("a-c1").meta("completed", 4).turn(3, "Look")
    log.fork("fork").turn(10, "Again").fork("third").turn(20, "Once more")

    assert world.skipped() == {}
    with world.queries() as queries:
        rows = [
            (row["session_id"], row["relation"], row["prompts"], row["output_tokens"]) for row in queries.sessions()
        ]
    assert sorted(rows) == [
        ("a-c1", "subagent", 0, 5),
        ("fork", "fork", 1, 5),
        ("qwen", None, 1, 10),
        ("third", "fork", 1, 5),
    ]
    assert world.events("third", "session_start")[0]["data"]["forked_from"] == "fork"


@pytest.mark.parametrize("variable", ["QWEN_HOME", "QWEN_RUNTIME_DIR"])
def test_an_archived_chat_in_a_moved_folder_is_read(world, variable):
    world.environ |= {"QWEN_HOME": "~/other", variable: "~/moved"}
    path = Qwen(world.home, folder="moved/projects").turn(1, "Go").path
    path.with_name("archive").mkdir()
    path.rename(path.with_name("archive") / path.name)

    assert (world.skipped(), world.session("qwen", "prompts")) == ({}, (1,))


def test_a_registered_process_has_the_chat_whose_runtime_file_names_it(world, log):
    source, runtime = QwenCode(Machine("laptop", world.home, world.home)), log.path.with_suffix(".runtime.json")
    runtime.write_text(json.dumps({"pid": 7, "started_at": START}))
    assert source.notes() == []

    Log(world.home / ".qwen/sessions/7.json").raw(b"")
    assert [(note.pid, note.log_name) for note in source.notes()] == [(7, "qwen.jsonl")]
    assert (source.logs_of(7, START - 5, []), source.logs_of(7, START + 60, [])) == ([str(log.path)], [])
    runtime.rename(runtime.with_name("cleared.runtime.json"))
    assert [note.log_name for note in source.notes()] == ["cleared.jsonl"]
