"""GitHub Copilot CLI's session events."""

import pytest

from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.harnesses.copilot_cli import todos
from agenttrail_shippers.harnesses.copilot_cli.logs import CopilotCli
from agenttrail_shippers.harnesses.copilot_cli.records import edits
from agenttrail_shippers.source import Machine
from support.harnesses.logs import SONNET, START, Log, stamp
from support.harnesses.writers.copilot_cli import Copilot, diff_of

TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
ORIGIN = "00000000-0000-4000-8000-000000000001"
FORK = "00000000-0000-4000-8000-000000000002"


@pytest.fixture
def log(world):
    world.now = START + 100
    return Copilot(world.home).start()


def state(world, session="copilot"):
    assert world.skipped() == {}
    return world.session(session, "state")[0]


def test_a_session_gives_its_whole_story(world, log):
    log.user(1, "Fix it", attachments=[{"type": "file", "displayName": "a.py"}]).line("system.message", 1)
    log.usage(2).call(2, "c1", "bash", {"command": "make"}, reasoningText="Try it.")
    log.ask(2, "c1", "make").answer(5, "c1", "approved-for-session")
    log.result(6, "c1", "No rule\n<shellId: 0 completed with exit code 2>", shellExecution={"exitCode": 2})
    log.call(7, "c2", "view", {"path": "/a.py"}).result(8, "c2", "old", diff_of("/a.py", " old"))
    patch = diff_of("/a.py", "-old", "+new", " ") + diff_of("/b.py", "+b", "+")
    log.call(9, "c3", "apply_patch", "*** Update File: a.py").result(10, "c3", "Changed", patch)
    log.line("session.model_change", 11, newModel="gpt-5.5").usage(12, "gpt-5.5").reply(12, "Fixed.")
    log.line("tool.user_requested", 13, toolCallId="u", toolName="local_shell", arguments={"command": "ls"})
    log.result(14, "u", "a.py").line("new.kind", 15).shutdown(16, 260, 10)

    assert world.skipped() == {"unknown record type 'new.kind'": 1}
    assert world.story() == [
        ("session_start", "ok", None, None, "Session started"),
        ("config", "ok", None, None, f"model: {SONNET}"),
        ("prompt", "ok", None, None, "Fix it\n[a.py]"),
        ("usage", "ok", None, 0.5, ""),
        ("thought", "ok", None, None, "Try it."),
        ("tool_call", "ok", "bash", None, "command: make"),
        ("permission_request", "pending", "bash", None, "make"),
        ("permission_decision", "ok", "bash", 3, "Approved"),
        ("tool_result", "error", "bash", 1, "No rule"),
        ("tool_call", "ok", "view", None, "path: /a.py"),
        ("tool_result", "ok", "view", 1, "old"),
        ("tool_call", "ok", "apply_patch", None, "input: *** Update File: a.py"),
        ("tool_result", "ok", "apply_patch", 1, "Changed"),
        ("diff", "ok", "apply_patch", None, "@@ -1,2 +1,2 @@\n-old\n+new"),
        ("diff", "ok", "apply_patch", None, "@@ -1,2 +1,2 @@\n+b"),
        ("config", "ok", None, None, "model: gpt-5.5"),
        ("usage", "ok", None, 0.5, ""),
        ("message", "ok", None, None, "Fixed."),
        ("turn_end", "ok", None, 11, "Turn finished"),
        ("command", "ok", None, None, "!ls\na.py"),
        ("session_end", "ok", None, None, "Session closed"),
    ]
    assert world.session("copilot", *TOKENS, "models") == (20, 10, 200, 40, [SONNET, "gpt-5.5"])
    assert [row["detail"] for row in world.events(kind="diff")] == ["/a.py +1 -1", "/b.py +1 -0"]
    assert world.events(kind="tool_result")[0]["data"] == {"exit_code": 2}


def test_the_state_follows_approvals_questions_and_interruptions(world, log):
    log.user(1, "Go").call(2, "c1", "bash", {"command": "rm a"}).ask(2, "c1", "rm a")
    assert state(world) == "waiting"
    log.answer(3, "c1", "denied-interactively-by-user").result(3, "c1", success=False, error={"code": "denied"})
    assert state(world) == "working"
    log.call(4, "c2", "ask_user", {"question": "Which?"})
    assert state(world) == "waiting"
    log.result(5, "c2", "Red").call(6, "c3", "bash", {"command": "sleep 9"})
    assert state(world) == "working"
    log.line("assistant.turn_end", 7).line("abort", 7, reason="user_abort")
    assert state(world) == "idle"
    assert [row["status"] for row in world.events(kind="tool_result")] == ["denied", "ok", "cancelled"]
    assert world.texts("turn_end") == ["Interrupted by the user"]


def test_only_an_error_of_a_request_fails_the_session(world, log):
    log.line("session.error", 1, errorType="model", message="That model is gone. Using another.")
    assert (state(world), world.session("copilot", "errors")) == ("idle", (0,))
    log.user(2, "Go").line("assistant.turn_end", 3).line("session.error", 3, message="400 No", statusCode=400)
    log.shutdown(4)
    assert (state(world), world.session("copilot", "errors", "models")) == ("failed", (1, [SONNET]))


def test_a_call_that_a_kill_cut_off_gets_its_result_at_the_resume_and_no_duration(world, log):
    log.user(1, "Go").call(2, "c1", "bash", {"command": "sleep 99"}).line("session.resume", 50)
    log.result(51, "c1", success=False, error={"message": "Cut off", "code": "interrupted"})

    assert state(world) == "idle"
    assert world.story()[-2:] == [
        ("turn_end", "cancelled", None, 1, "The turn was left unfinished"),
        ("tool_result", "cancelled", "bash", None, "Cut off"),
    ]


def test_what_the_harness_says_and_calls_by_itself_is_no_prompt_and_no_call(world, log):
    log.user(1, "Go").user(2, "The skill's text", source="skill-pdf").user(3, "Faster", delivery="steering")
    log.reply(4, "Waiting.").line("system.notification", 5, content="<system_notification>Idle</system_notification>")
    log.call(5, "own", "read_agent", {}).result(5, "own", "It found one.").line("assistant.turn_start", 5)
    log.reply(6, "Found.").user(7, "Carry on", isAutopilotContinuation=True).line("session.task_complete", 8)

    assert (state(world), world.session("copilot", "prompts", "tool_calls")) == ("idle", (2, 0))
    assert [row["duration_s"] for row in world.events(kind="turn_end")] == [3, 1, 1]


def test_a_compaction_counts_its_own_tokens_in_either_form(world, log):
    used = {"inputTokens": 50, "outputTokens": 7, "cacheReadTokens": 30}
    log.line("session.compaction_complete", 1, success=True, summaryContent="So far", compactionTokensUsed=used)
    used = {"input": 50, "output": 7, "cachedInput": 30}
    log.line("session.compaction_complete", 2, success=False, compactionTokensUsed=used)

    assert (world.skipped(), world.texts("compaction")) == ({}, ["So far"])
    assert world.session("copilot", *TOKENS) == (40, 14, 60, 0)


def test_subagents_that_run_at_once_each_get_their_own_records(world, log):
    log.user(1, "Go").usage(2).call(2, "c1", "task", {"description": "Left"}).call(3, "c2", "task", {})
    left, right = log.subagent(3, "left", "c1").user(4, "Look left"), log.subagent(3, "right", "c2").user(4, "Look")
    left.usage(5, "gpt-5.5").call(5, "c1", "task", {"description": "Deeper"})
    deep = Copilot(world.home, agent="deep").line("subagent.started", 6, toolCallId="c1", parentId="left")
    deep.user(6, "Look closer").call(7, "c1", "bash", {"command": "ls"}).ask(7, "c1", "ls")
    right.line("session.error", 8, message="No", statusCode=400).line("subagent.failed", 8, error="No")

    assert world.skipped() == {}
    names = ("parent_session_id", "title", "state", "prompts", "tool_calls", "output_tokens")
    assert {name: world.session(name, *names) for name in world.sessions()} == {
        "copilot": (None, "Go", "working", 1, 2, 5),
        "left": ("copilot", "Left", "working", 0, 1, 5),
        "right": ("copilot", "Look", "failed", 0, 0, 0),
        "deep": ("left", "Deeper", "waiting", 0, 1, None),
    }
    deep.line("subagent.completed", 9, cancelled=True)
    assert (state(world, "deep"), world.session("deep", "tool_errors")) == ("ended", (1,))


def test_an_older_release_names_a_subagent_by_its_call_whose_id_may_come_again(world, log):
    log.user(1, "Go")
    for at in (2, 5):
        log.call(at, "call_0", "task", {}).line("subagent.started", at, toolCallId="call_0")
        log.line("assistant.message", at + 1, content=f"At {at}", parentToolCallId="call_0")
        log.line("subagent.completed", at + 2, toolCallId="call_0").result(at + 2, "call_0")

    assert world.skipped() == {}
    children = [row["data"]["child_session_id"] for row in world.events(kind="tool_result")]
    said = {row["session_id"]: row["body"] for row in world.events(kind="message")}
    assert [said[child] for child in children] == ["At 2", "At 5"]


@pytest.mark.parametrize("second", [(3000, 30), (4000, 40)], ids=["started afresh", "carried on"])
def test_an_older_release_gives_its_tokens_when_it_exits(world, log, second):
    log.user(1, "Go").reply(2, "One.", outputTokens=10)
    assert (world.skipped(), world.session("copilot", "input_tokens")) == ({}, (None,))
    log.shutdown(3, 1000, 10).line("session.resume", 4).user(5, "More").reply(6, "Two.", outputTokens=30)
    log.shutdown(7, *second)
    assert (world.skipped(), world.session("copilot", "input_tokens", "output_tokens")) == ({}, (4000, 40))
    log.line("session.resume", 8).turn(9, "After an upgrade").shutdown(11, second[0] + 130, second[1] + 5)
    assert (world.skipped(), world.session("copilot", "input_tokens", "output_tokens")) == ({}, (4010, 45))


def test_a_fork_of_a_fork_counts_only_its_own_work(world):
    origin = Copilot(world.home, ORIGIN).start().user(1, "Go").usage(2).call(2, "c1", "task", {})
    origin.subagent(3, "child", "c1").turn(3, "Look")
    fork = origin.result(5, "c1").usage(6).reply(6, "Done.").shutdown(7).fork(10, FORK).turn(11, "Again")
    fork.fork(20, "third").turn(21, "Once more")

    assert world.skipped() == {}
    with world.queries() as queries:
        rows = [
            (row["session_id"], row["relation"], row["prompts"], row["output_tokens"]) for row in queries.sessions()
        ]
    assert sorted(rows) == [
        (ORIGIN, None, 1, 10),
        (FORK, "fork", 1, 5),
        ("child", "subagent", 0, 5),
        ("third", "fork", 1, 5),
    ]
    assert world.events("third", "session_start")[0]["data"]["forked_from"] == FORK
    assert [row["session_id"] for row in world.events(kind="session_end")] == [ORIGIN]


def test_the_title_follows_the_workspace_file(world, log):
    log.turn(1, "Go").named("no")
    assert (world.skipped(), world.session("copilot", "title")) == ({}, ("no",))
    log.path.with_name("workspace.yaml").write_text("name: |-\n  Cart: fix\n")
    assert (world.skipped(), world.session("copilot", "title")) == ({}, ("Cart: fix",))
    log.path.with_name("workspace.yaml").write_text("name: [")
    assert world.skipped() == {"a session's workspace.yaml is not a YAML mapping": 1}


def test_a_moved_home_and_a_log_with_no_folder_or_start_are_read(world):
    world.environ["COPILOT_HOME"] = "~/moved"
    log = Log(world.home / "moved/session-state/early.jsonl")
    log.write(type="user.message", id="a", timestamp=stamp(1), data={"content": "Go"})

    assert (world.skipped(), world.session("early", "prompts")) == ({}, (1,))


@pytest.mark.parametrize("name", ["inuse.7.hold", "session.db"])
def test_a_process_has_the_log_beside_its_lock_and_an_open_file(world, log, name):
    log.path.with_name("inuse.7.lock").touch()
    source = CopilotCli(Machine("laptop", world.home, world.home))
    held = [str(log.path.with_name(name)), f"{world.home}/.cache/copilot/inuse.7.hold"]

    assert (source.logs_of(7, 0, held), source.logs_of(8, 0, held)) == ([str(log.path)], [])


def test_the_to_do_list_follows_the_sql_that_succeeded(world, log):
    queries = [
        "INSERT INTO todos (id, title, created_at) VALUES ('a', 'Read; it''s (short)', datetime('now')), (2, 'Fix', 0)",
        "-- it's done\nUPDATE todos SET status='done' WHERE id='a'; "
        "update todos set status = 'in_progress' where id in (2);",
        "INSERT OR IGNORE INTO todos (id, title) VALUES ('a', 'Other'); DELETE FROM todos WHERE status = 'in_progress'",
        "SELECT * FROM todos",
    ]
    for at, query in enumerate(queries, 1):
        log.call(at, f"c{at}", "sql", {"query": query}).result(at, f"c{at}")
    log.call(9, "bad", "sql", {"query": "DELETE FROM todos"}).result(9, "bad", success=False)

    assert world.skipped() == {}
    assert world.texts("plan") == [
        "[ ] Read; it's (short)\n[ ] Fix",
        "[x] Read; it's (short)\n[>] Fix",
        "[x] Read; it's (short)",
    ]


@pytest.mark.parametrize(
    "query",
    [
        "UPDATE todos SET status = 'done' WHERE id LIKE 'a%'",
        "UPDATE todos SET title = 'New: ' || title",
        "INSERT INTO todos (id, title) SELECT id, name FROM files",
    ],
)
def test_sql_that_is_not_understood_is_not_guessed_at(query):
    with pytest.raises(todos.Unreadable):
        todos.follow(query, {"a": {"id": "a", "title": "Read", "status": "pending"}})


def test_a_patch_can_move_and_delete_files():
    shown = "diff --git a/w/gone b/dev/null\n@@ -1,2 +0,0 @@\n-1\n-\n\n"
    shown += "diff --git a/w/old b/w/new\n@@ -1 +1 @@\n-a\n+b\n"

    assert list(edits({"result": {"detailedContent": shown}})) == [
        Edit("/w/gone", "@@ -1,2 +0,0 @@\n-1", "deleted"),
        Edit("/w/new", "@@ -1 +1 @@\n-a\n+b", renamed_from="/w/old"),
    ]
