"""What releases and hosts of Claude Code write beyond a plain conversation."""

from types import SimpleNamespace

import pytest

from agenttrail_shippers.harnesses.claude_code.telemetry import ClaudeCodeTelemetry
from support.harnesses.logs import SONNET, START, Claude, Log

OPUS = "claude-opus-4-8"
PLAIN = {"input_tokens": 1000, "output_tokens": 100}
SEARCH = {"type": "tool_use", "name": "WebSearch", "input": {"query": "frost"}}


def respond(log, at, usage, block=None, model=SONNET):
    message = {"id": "r", "model": model, "content": [block or {"type": "text", "text": "Done."}], "usage": usage}
    return log.line("assistant", at, message=message)


@pytest.mark.parametrize(
    ("terms", "cost"),
    [
        ({"speed": "standard", "service_tier": "standard"}, 0.0075),
        ({"speed": "fast"}, 0.015),
        ({"server_tool_use": {"web_search_requests": 3}}, 0.0375),
        ({"iterations": [{"type": "message", **PLAIN}, {"type": "fallback_message", "model": OPUS, **PLAIN}]}, 0.0075),
        ({"iterations": [{"type": "compaction", **PLAIN}, {"type": "message", **PLAIN}]}, 0.015),
    ],
)
def test_a_response_costs_what_its_usage_says_was_billed(world, terms, cost):
    respond(Claude(world.home).user(0, "Go"), 1, PLAIN | terms, model=OPUS)
    world.sync()

    assert world.session("main", "cost_usd") == (cost,)


def test_each_consultation_of_an_advisor_counts_once_under_its_own_model(world):
    advice = {"type": "advisor_message", "model": OPUS, "input_tokens": 10_000, "output_tokens": 200}
    usage = PLAIN | {"iterations": [{"type": "message", **PLAIN}, advice, advice]}
    answer = {"type": "advisor_tool_result", "tool_use_id": "a", "content": {"type": "advisor_result", "text": "Wait."}}
    log = Claude(world.home).user(0, "Go")
    for at, block in enumerate([{"type": "server_tool_use", "id": "a", "name": "advisor"}, answer, None], 1):
        respond(log, at, usage, block)
    world.sync()

    assert world.session("main", "input_tokens", "models", "cost_usd") == (21_000, [OPUS, SONNET], 0.1145)
    assert world.texts("tool_result") == ["Wait."]


def test_searches_by_the_search_tool_are_charged_to_the_response_that_called_it(world):
    log = respond(Claude(world.home).user(0, "Go"), 1, PLAIN, SEARCH | {"id": "new"})
    log.result(2, "new", "Found.", toolUseResult={"searchCount": 2})
    world.sync()
    respond(log, 3, PLAIN, SEARCH | {"id": "old"})
    world.sync()
    log.result(4, "old", "Found.", toolUseResult={"results": [{"content": []}, "Some words."]})
    world.sync()

    assert [(row["data"], row["cost_usd"]) for row in world.events(kind="usage")] == [({"web_searches": 3}, 0.0345)]


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ("/compact", {}),
        ("/compact keep the plan", {}),
        ("<ide_selection>lines 1 to 3</ide_selection>", {}),
        ("<system-reminder>Be brief.</system-reminder>\n<command-name>/model</command-name>", {}),
        ("Stop hook feedback:\nRun the tests.", {}),
        ("This session is being continued from a previous conversation.", {}),
        ("Another Claude session sent a message:\nhello", {}),
        ("<user-memory-input>Use tabs</user-memory-input>", {}),
        ("Go on", {"origin": {"kind": "auto-continuation"}}),
    ],
)
def test_these_records_are_not_prompts(world, content, fields):
    Claude(world.home).turn(0, "/compaction is slow").user(5, content, **fields)
    world.sync()

    assert world.texts("prompt") == ["/compaction is slow"]


@pytest.mark.parametrize(
    ("opening", "title"),
    [
        (["<ide_opened_file>a.py</ide_opened_file>\n<ide_selection>x</ide_selection>Fix the pump"], "Fix the pump"),
        (["<ide_opened_file>a.py</ide_opened_file>", "Fix the pump"], "Fix the pump"),
        (["<b>Bold</b> is broken"], "<b>Bold</b> is broken"),
        (["<ide_selection> is never closed"], "<ide_selection> is never closed"),
        (["<command-name>/clear</command-name>", "Fix the pump"], "Fix the pump"),
        (["<command-name>/clear</command-name>", "<task-notification>done</task-notification>"], "Later"),
        (
            [
                "<command-name>/model</command-name>",
                "<command-name>prune</command-name><command-args>figs</command-args>",
            ],
            "/prune figs",
        ),
        (['<teammate-message teammate_id="lead">\nGraft them\n</teammate-message>'], "Graft them"),
        (['<teammate-message summary="a > b">\nGraft them\n</teammate-message>'], "Graft them"),
        (["Fix the pump\n<ide_opened_file>a.py</ide_opened_file>"], "Fix the pump"),
    ],
)
def test_the_title_is_what_first_set_the_model_to_work(world, opening, title):
    log = Claude(world.home)
    for at, content in enumerate(opening):
        log.user(at, content)
    log.reply(5, "Done.").turn(9, "Later")
    world.sync()

    assert world.session("main", "title") == (title,)


@pytest.mark.parametrize(
    ("output", "fields", "status"),
    [
        ("Exit code 137\n[Request interrupted by user for tool use]\nhalf of the output", {}, "cancelled"),
        ("half of the output", {"toolUseResult": {"interrupted": True}}, "cancelled"),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", {}, "cancelled"),
        ("Not allowed here", {"toolDenialKind": "permission-rule"}, "denied"),
        ("Permission to use Bash with command rm x has been denied.", {}, "denied"),
        ("Exit code 1\nlog.txt: [Request interrupted by user] was found", {}, "error"),
    ],
)
def test_an_interrupted_or_refused_call_did_not_fail(world, output, fields, status):
    Claude(world.home).user(0, "Go").call(1, "t", "Bash", {}).result(2, "t", output, is_error=True, **fields)
    world.sync()

    assert [row["status"] for row in world.events(kind="tool_result")] == [status]


def test_known_bookkeeping_is_not_counted_as_skipped(world):
    log = Claude(world.home).write(type="worktree-state").turn(0, "Go").write(type="relocated")
    log.line("system", 2, subtype="bridge_status").line("system", 3, content="Running a hook").write(type="novel")

    assert world.skipped() == {"unknown record type 'novel'": 1}


def test_an_early_release_marks_a_compaction_by_its_summary_alone(world):
    Claude(world.home).turn(0, "Go").user(5, "So far.", isCompactSummary=True, version="1.0.30")
    world.sync()

    assert world.texts("compaction") == ["So far."]


def test_subagents_in_their_parents_file_are_sessions_of_their_own(world):
    log, side = Claude(world.home).user(0, "Go"), {"isSidechain": True}
    log.call(1, "t1", "Task", {"description": "North", "prompt": "Walk north"})
    log.call(2, "t2", "Task", {"description": "South", "prompt": "Walk south"})
    log.user(3, "Walk south", **side).user(4, "Walk north", **side)
    world.sync()
    log.reply(5, "Sand.", stop=None, output=7, parentUuid="user-3", **side)
    log.reply(6, "Snow.", stop=None, output=9, parentUuid="user-4", **side)
    log.result(7, "t1", "Snow.").result(8, "t2", "Sand.").reply(9, "Done.")
    world.sync()

    names = ("parent_session_id", "spawn_call_id", "title", "prompts", "output_tokens")
    assert {name: world.session(name, *names) for name in world.sessions()} == {
        "main": (None, None, "Go", 1, 15),
        "user-3": ("main", "t2", "South", 0, 7),
        "user-4": ("main", "t1", "North", 0, 9),
    }
    assert [row["data"] for row in world.events("main", "tool_result")] == [
        {"child_session_id": "user-4"},
        {"child_session_id": "user-3"},
    ]
    assert [row["status"] for row in world.events(kind="turn_end")] == ["ok"] * 3


def test_only_what_claude_code_starts_for_itself_is_a_helper(world):
    Claude(world.home).turn(0, "Warmup").user(2, "Warmup", isSidechain=True)
    Claude(world.home, agent="a1").turn(4, "Warmup")
    for at, agent in enumerate(["aprompt_suggestion-0a", "acompact-0b", "aside_question-0c", "areviewer-0d"]):
        Claude(world.home, agent=agent).turn(10 + 2 * at, "Say something")
    world.sync()

    assert {name: row["title"] for name, row in world.sessions().items() if row["helper"]} == {
        "user-2": "Warmup",
        "a1": "Warmup",
        "aprompt_suggestion-0a": "Prompt suggestion",
        "acompact-0b": "Compaction",
    }


@pytest.mark.parametrize(
    "home",
    [
        ".config/claude",
        "xdg/claude",
        "xdg/Claude/local-agent-mode-sessions/org/me/local_1/.claude",
        "Library/Application Support/Claude/local-agent-mode-sessions/org/me/agent/local_1/.claude",
    ],
)
def test_every_home_gives_its_sessions_and_their_processes(world, monkeypatch, home):
    for module in ("harnesses.claude_code.homes", "logs.absent") if home.startswith("Library") else ():
        monkeypatch.setattr(f"agenttrail_shippers.{module}.sys", SimpleNamespace(platform="darwin"))
    world.environ["XDG_CONFIG_HOME"] = str(world.home / "xdg")
    log = Claude(world.home, folder=f"{home}/projects/-shop").turn(0, "Go")
    Claude(world.home, agent="a1", folder=f"{home}/projects/-shop").turn(2, "Look")
    Log(world.home / home / "sessions/77.json").write(sessionId="main")
    with world.store() as store, world.shipper(store) as shipper:
        shipper.sync()
        [source] = (each for each in shipper.sources if each.name == "claude-code")

    assert world.sessions().keys() == {"main", "a1"}
    assert [(note.pid, note.log_name) for note in source.notes()] == [(77, "main.jsonl")]
    assert source.logs_of(77, 0, []) == [str(log.path.resolve())]


def test_of_a_desktop_session_only_the_transcript_is_read_and_a_lone_audit_log_is_reported(world):
    account = ".config/Claude/local-agent-mode-sessions/org/me"
    Claude(world.home, folder=f"{account}/local_1/.claude/projects/-shop").turn(0, "Go")
    for folder, name in (("local_1", "audit"), ("local_1/outputs/subagents", "agent-x"), ("local_2", "audit")):
        Claude(world.home, name, folder=f"{account}/{folder}").turn(5, "Not this")
    with world.store() as store, world.shipper(store) as shipper:
        shipper.sync()

    assert world.texts("prompt") == ["Go"]
    assert [each.path for each in shipper.survey.unread] == [
        str(world.home.resolve() / account / "local_2/audit.jsonl")
    ]


def test_an_advisor_is_charged_once_when_telemetry_reports_the_whole_cost(world):
    advice = {"type": "advisor_message", "model": OPUS, "input_tokens": 10_000}
    message = {"id": "m", "model": SONNET, "content": "Done.", "usage": PLAIN | {"iterations": [advice]}}
    Claude(world.home).user(0, "Go").line("assistant", 1, message=message, requestId="req")
    values = PLAIN | {"session.id": "main", "request_id": "req", "model": SONNET, "cost_usd": 0.0545, "speed": "normal"}
    record = SimpleNamespace(
        service="claude-code", name="api_request", body="", start=None, ts=START + 1, values=values
    )
    with world.store() as store:
        store.send(list(ClaudeCodeTelemetry()(record, None)))
    alone = world.session("main", "cost_usd", "input_tokens")
    world.sync()

    assert (alone, world.session("main", "cost_usd", "input_tokens")) == ((0.0545, 1000), (0.0545, 11_000))


RANDOM_ID = "msg_01XFDUDYJgAACzvnptvVoYEL"


def count(log, at, message_id, used, stop=None, call=None, **fields):
    block = {"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": call}} if call else None
    usage = dict(zip(PLAIN, used, strict=True))
    message = {"id": message_id, "model": SONNET, "content": [block or {"type": "text", "text": "Done."}]}
    log.line("assistant", at, message=message | {"usage": usage, "stop_reason": stop}, **fields)
    return log.result(at + 1, "c", "") if call else log


def counted(world):
    world.sync()
    return [(row["input_tokens"], row["output_tokens"]) for row in world.events(kind="usage")]


@pytest.mark.parametrize(
    ("message_id", "stop", "fields"), [("relay", None, {}), ("msg_1", "tool_use", {"requestId": "req_1"})]
)
def test_a_relays_responses_each_count_with_no_stop_reason_or_with_one_request_id(world, message_id, stop, fields):
    log = Claude(world.home).user(0, "Go")
    for at in (1, 3, 5):
        count(log, at, message_id, (at, 7), stop, "ls", **fields)

    assert counted(world) == [(1, 7), (3, 7), (5, 7)]


def test_a_relays_response_to_a_hidden_input_is_another_one(world):
    log = count(Claude(world.home).user(0, "Go"), 1, "relay", (10, 7), "end_turn").user(2, "Go on", isMeta=True)
    count(log, 3, "relay", (20, 7), "end_turn")

    assert counted(world) == [(10, 7), (20, 7)]


def test_a_gateways_response_that_a_notification_interrupts_is_one(world):
    log = count(Claude(world.home).user(0, "Go"), 1, RANDOM_ID, (10, 7), call="ls").user(3, "<task-notification>")
    count(log, 4, RANDOM_ID, (10, 9), "end_turn")

    assert counted(world) == [(10, 9)]


def test_a_gateways_estimate_of_the_output_gives_way_to_a_lower_count(world):
    count(count(Claude(world.home).user(0, "Go"), 1, "g", (9000, 500)), 2, "g", (200, 20), "end_turn")

    assert counted(world) == [(200, 20)]


def test_a_helpers_copy_counts_once_whatever_its_new_request_id_looks_like(world):
    count(Claude(world.home).user(0, "Go"), 1, "msg_1", (10, 7), requestId="req_1")
    count(Claude(world.home, agent="acompact-0a1b"), 5, "msg_1", (10, 7), requestId="replay")

    assert counted(world) == [(10, 7)]


def test_the_first_calls_of_a_relays_sessions_are_not_copies_of_each_other(world):
    for at, session in ((1, "one"), (11, "two")):
        count(Claude(world.home, session).user(at - 1, "Go"), at, RANDOM_ID, (at, 7), call=session)
    world.sync()

    assert [row["tool_calls"] for row in world.sessions().values()] == [1, 1]


@pytest.mark.parametrize(
    ("content", "fields"), [("Warmup", {"isSidechain": True}), ("<ide_opened_file>a.py</ide_opened_file>", {})]
)
def test_a_session_starts_with_what_came_before_its_prompt_so_that_all_of_it_can_be_mended(world, content, fields):
    Claude(world.home).user(0, content, **fields).turn(5, "Go")
    world.sync()

    assert world.events("main", "session_start")[0]["ts"] == min(row["ts"] for row in world.events())
    assert world.events("main", "session_start")[0]["ts"] < world.events("main", "prompt")[0]["ts"]


def test_a_relays_sessions_that_open_with_equal_counts_are_not_copies(world):
    for at, session in ((1, "one"), (11, "two")):
        count(Claude(world.home, session).user(at - 1, "Go"), at, "msg_relay", (10, 7), requestId=f"req_{at}")

    assert counted(world) == [(10, 7), (10, 7)]
