"""A session's log, telemetry and hooks tell one story, whichever of them arrive and in whatever order."""

from collections import Counter
from types import SimpleNamespace

import pytest

from agenttrail_cli.wiring.receiving import receiver_for
from agenttrail_collector.receivers.pipeline import SIGNALS
from support.exports import export, spent_by, spent_in
from support.harnesses.gemini_cli import MODEL, Gemini
from support.harnesses.logs import SONNET, START, Claude, Codex, Log, codex_usage, stamp, uuid7
from support.harnesses.signals import Hooks, Telemetry, in_every_order
from support.stack.receivers import Loki, Tempo

COUNTS = ("prompts", "tool_calls", "tool_errors", "errors", "input_tokens", "output_tokens")
REMOVE = {"command": "rm notes.txt"}


def brief(world, *kinds, session=None):
    rows = world.events(session)
    return [(row["kind"], row["status"], row["duration_s"], row["detail"]) for row in rows if row["kind"] in kinds]


@pytest.fixture
def claude():
    """A retry, a title request, a command that is approved after 5 s, and a prompt typed meanwhile."""

    def log(home):
        queued = {"type": "queued_command", "prompt": "Be brief", "source_uuid": "queued"}
        session = Claude(home).user(0, "Tidy up", promptId="turn", uuid="first")
        session.line("system", 0.3, subtype="api_error", error={"status": 529, "message": "Overloaded"})
        session.call(2, "call", "Bash", REMOVE, requestId="one").line("attachment", 4, attachment=queued)
        session.result(8, "call", "removed").reply(9, "Gone.", requestId="two")

    turn, call = {"prompt.id": "turn"}, {"tool_name": "Bash", "tool_use_id": "call"}
    used = {"model": SONNET, "input_tokens": "10", "output_tokens": 5, "cache_read_tokens": 100} | turn
    attempts = [(at, "gen_ai.request.attempt") for at in (0.1, 1)]
    approval = call | {"decision": "accept", "source": "user_temporary"}
    telemetry = (
        Telemetry("claude-code", **{"session.id": "main"})
        .log(0, "user_prompt", turn | {"message.uuid": "first"}, prompt="<REDACTED>")
        .log(1, "api_request", used, request_id="title", query_source="generate_session_title")
        .log(2, "api_request", used, request_id="one", ttft_ms=250)
        .log(7, "tool_decision", approval | turn)
        .log(8, "tool_result", call | turn, success="true", duration_ms="1000")
        .log(8.1, "user_prompt", turn | {"message.uuid": "queued"}, prompt="<REDACTED>")
        .log(9, "api_request", used, request_id="two")
        .log(9, "assistant_response", turn, response="<REDACTED>")
        .log(9, "plugin_loaded")
        .span(0.1, 2, "claude_code.llm_request", {"span.type": "llm_request"}, events=attempts)
        .span(2.1, 7.1, "claude_code.tool.blocked_on_user", approval)
        .span(2.05, 8, "claude_code.tool", call)
        .span(0, 9.1, "claude_code.interaction")
    )
    hooks = (
        Hooks("claude-code", "main")
        .fire(-1, "SessionStart")
        .fire(0.05, "UserPromptSubmit", prompt_id="turn", prompt="Tidy up")
        .fire(2.05, "PreToolUse", prompt_id="turn", tool_input=REMOVE, **call)
        .fire(2.1, "PermissionRequest", prompt_id="turn", tool_name="Bash", tool_input=REMOVE)
        .fire(4, "UserPromptSubmit", prompt_id="turn", prompt="Be brief")
        .fire(8, "PostToolUse", prompt_id="turn", tool_input=REMOVE, tool_response={"stdout": "removed"}, **call)
        .fire(9.05, "Stop", prompt_id="turn", last_assistant_message="Gone.")
    )
    return SimpleNamespace(log=log, telemetry=telemetry, hooks=hooks)


def test_claude_code_is_counted_once_with_the_title_and_the_wait_that_its_log_lacks(new_world, claude):
    world = in_every_order(new_world, claude.log, claude.telemetry, claude.hooks)

    assert world.session("main", *COUNTS, "state") == (2, 1, 0, 1, 30, 15, "idle")
    assert brief(world, "prompt", "message", "permission_request", "permission_decision", "turn_end") == [
        ("prompt", "ok", None, "Tidy up"),
        ("permission_request", "pending", None, "rm notes.txt"),
        ("prompt", "ok", None, "Be brief"),
        ("permission_decision", "ok", 5, "Approved"),
        ("message", "ok", None, "Gone."),
        ("turn_end", "ok", 9, "Turn finished"),
    ]
    assert [(row["detail"], row["data"].get("ttft_s")) for row in world.events(kind="usage")] == [
        ("Title request", None),
        ("", 0.25),
        ("", None),
    ]


def test_without_a_log_hooks_supply_the_text_that_telemetry_withholds(new_world, claude):
    alone, both = (in_every_order(new_world, None, claude.telemetry, *more) for more in ([], [claude.hooks]))

    assert [world.session("main", *COUNTS, "state") for world in (alone, both)] == [(2, 1, 0, 1, 30, 15, "idle")] * 2
    assert alone.texts("prompt") == ["(text not sent)"] * 2
    assert both.texts("prompt") + both.texts("message") == ["Tidy up", "Be brief", "Gone."]


def test_a_permission_hook_makes_the_session_wait_for_its_call(world, claude):
    del claude.hooks.fired[4:]
    claude.hooks.send(world)
    world.now = START + 3

    assert world.session("main", "state", "state_reason") == ("waiting", "Approve Bash: rm notes.txt")
    assert [row["call_id"] for row in world.events(kind="permission_request")] == ["call"]


ASKS = {"notification_type": "permission_prompt", "message": "Claude needs your permission"}


@pytest.mark.parametrize("notification", [ASKS, {"message": "Claude needs your permission to use Bash"}])
def test_a_notification_makes_the_session_wait_for_the_call_that_is_still_open(world, notification):
    read = {"tool_name": "Read", "tool_use_id": "read"}
    hooks = Hooks("claude-code", "main").fire(0, "PreToolUse", tool_name="Bash", tool_use_id="call", tool_input=REMOVE)
    hooks.fire(0.1, "PreToolUse", **read).fire(0.2, "PostToolUse", **read).fire(6, "Notification", **notification)
    hooks.send(world)
    world.now = START + 7

    assert world.session("main", "state", "state_reason") == ("waiting", "Approve Bash: rm notes.txt")
    assert [(row["call_id"], row["ts"]) for row in world.events(kind="permission_request")] == [("call", stamp(1))]
    Hooks("claude-code", "main").fire(6.5, "PostToolUse", tool_name="Bash", tool_use_id="call").send(world)
    assert world.session("main", "state") == ("working",)


def test_a_notification_and_telemetry_report_one_wait(new_world, claude):
    claude.hooks.fired[3] = (7, claude.hooks.common | {"hook_event_name": "Notification"} | ASKS)

    world = in_every_order(new_world, None, claude.telemetry, claude.hooks)

    assert brief(world, "permission_request") == [("permission_request", "pending", None, "rm notes.txt")]
    assert world.session("main", "state") == ("idle",)


def test_a_notification_goes_to_the_subagent_that_asks_and_not_to_a_call_that_began_since(world):
    child = {"agent_id": "child", "agent_type": "general-purpose"}
    hooks = Hooks("claude-code", "main").fire(0, "PreToolUse", tool_name="Agent", tool_use_id="spawn")
    hooks.fire(1, "PreToolUse", tool_name="Bash", tool_use_id="call", tool_input=REMOVE, **child)
    hooks.fire(6, "PreToolUse", tool_name="Read", tool_use_id="later").fire(7, "Notification", **ASKS).send(world)
    world.now = START + 8

    assert world.session("child", "state", "state_reason") == ("waiting", "Approve Bash: rm notes.txt")


def test_a_notification_of_idleness_is_no_wait_and_a_denied_call_is_forgotten(world):
    hooks = Hooks("claude-code", "main").fire(0, "PreToolUse", tool_name="Bash", tool_use_id="denied")
    hooks.fire(60, "Notification", notification_type="idle_prompt", message="Claude is waiting for your input")
    hooks.fire(70, "UserPromptSubmit", prompt="Go on").fire(80, "Notification", **ASKS).send(world)

    assert [(row["call_id"], row["ts"]) for row in world.events(kind="permission_request")] == [(None, stamp(75))]


def test_hooks_that_run_after_the_turn_leave_no_prompt_open(new_world, claude):
    claude.hooks.fired = [(at + 500, payload) for at, payload in claude.hooks.fired]

    world = in_every_order(new_world, claude.log, claude.hooks)

    assert world.session("main", "state", "duration_s") == ("idle", 9)
    assert [row["ts"] for row in world.events(kind="permission_request")] == [stamp(2)]


def test_a_response_that_was_cut_off_counts_what_telemetry_saw_of_it(new_world):
    telemetry = Telemetry("claude-code", **{"session.id": "main"})
    telemetry.log(1, "api_request", request_id="one", input_tokens=99, output_tokens=22)

    world = in_every_order(new_world, lambda home: Claude(home).user(0, "Go").reply(1, "I", requestId="one"), telemetry)

    assert world.session("main", "input_tokens", "output_tokens") == (10, 22)


def test_without_request_ids_a_title_request_is_not_taken_for_a_response_of_its_size(new_world):
    used = {"input_tokens": 10, "output_tokens": 5, "cache_read_tokens": 100, "cache_creation_tokens": 20}
    telemetry = Telemetry("claude-code", **{"session.id": "main"}).log(1.5, "api_request", used)
    telemetry.log(1.1, "api_request", used, query_source="generate_session_title")

    world = in_every_order(new_world, lambda home: Claude(home).user(0, "Go").reply(1, "Done"), telemetry)

    assert [(row["route"], row["detail"]) for row in world.events(kind="usage")] == [
        ("log", ""),
        ("otlp", "Title request"),
    ]


def test_what_no_person_typed_is_no_prompt_and_helpers_are_no_subagents(new_world):
    notice = "<task-notification>done</task-notification>"
    telemetry = Telemetry("claude-code", **{"session.id": "main"})
    telemetry.log(5, "user_prompt", {"message.uuid": "user-5"}, prompt="<REDACTED>")
    telemetry.log(7, "user_prompt", prompt="<REDACTED>", command_name="exit").span(7, 7.01, "claude_code.interaction")
    hooks = Hooks("claude-code", "main").fire(5, "UserPromptSubmit", prompt=notice)
    hooks.fire(6, "SubagentStop", agent_id="compactor", agent_type="").fire(7, "UserPromptSubmit", prompt="/review it")

    world = in_every_order(new_world, lambda home: Claude(home).turn(0, "Go").turn(5, notice), telemetry, hooks)

    assert [(name, row["prompts"]) for name, row in world.sessions().items()] == [("main", 1)]
    assert len(world.events(kind="turn_end")) == 2


def test_a_subagents_telemetry_and_its_wait_go_to_the_subagent(world):
    call = {"tool_name": "Bash", "tool_use_id": "call"}
    denial = call | {"decision": "reject", "source": "user_reject"}
    telemetry = Telemetry("claude-code", **{"session.id": "main"}).log(3, "tool_decision", denial, agent_id="child")
    telemetry.span(1, 3, "claude_code.tool.blocked_on_user", denial).span(
        0.9, 3, "claude_code.tool", call, agent_id="child"
    )
    telemetry.send(world)

    assert {name: row["parent_session_id"] for name, row in world.sessions().items()} == {"child": "main"}
    assert [row[:2] for row in world.story()] == [
        ("tool_call", "ok"),
        ("permission_request", "pending"),
        ("permission_decision", "denied"),
        ("tool_result", "denied"),
    ]


def test_a_fatal_error_is_one_error_by_every_route(new_world):
    def log(home):
        Claude(home).user(0, "Go", promptId="turn").reply(
            4, "API Error: 500", model="<synthetic>", isApiErrorMessage=True
        )

    telemetry = Telemetry("claude-code", **{"session.id": "main"})
    telemetry.log(3.99, "api_error", {"prompt.id": "turn"}, error="Internal", status_code="500")
    hooks = Hooks("claude-code", "main").fire(4.1, "StopFailure", prompt_id="turn", last_assistant_message="Failed")

    assert in_every_order(new_world, log, telemetry, hooks).session("main", "errors", "state") == (1, "failed")


@pytest.fixture
def codex():
    """Two responses of the same size, a retry, a failing command, and a title made in a thread of its own."""
    output, thread = "Process exited with code 1\nOutput:\nno such file", {"conversation.id": uuid7(0)}

    def log(home):
        rollout = Codex(home).begin(1, "Tidy up")
        rollout.response(3, "function_call", name="exec_command", call_id="call", arguments='{"cmd": "rm notes.txt"}')
        rollout.line(3, "token_usage_record", {"response_id": "one", "usage": codex_usage(10, 100, 5)})
        rollout.response(4, "function_call_output", call_id="call", output=output).say(5, "It is not there.")
        rollout.line(5, "token_usage_record", {"response_id": "two", "usage": codex_usage(10, 100, 5)})
        rollout.event(5, "task_complete")

    used = {"model": "gpt-5.5", "input_token_count": "110", "cached_token_count": 100, "output_token_count": "5"}
    call, title = thread | {"call_id": "call", "tool_name": "exec_command"}, {"conversation.id": "title"}
    telemetry = (
        Telemetry("codex_cli_rs")
        .log(0, "codex.conversation_starts", thread)
        .log(1, "codex.user_prompt", thread, prompt="[REDACTED]")
        .log(
            1.1,
            "codex.conversation_starts",
            title,
            originator="codex-tui",
            approval_policy="never",
            sandbox_policy="read-only",
        )
        .log(1.1, "codex.user_prompt", title, prompt="[REDACTED]")
        .log(1.5, "codex.sse_event", title | used)
        .log(2, "codex.api_request", thread | {"error.message": "http 500", "http.response.status_code": 500})
        .log(3, "codex.sse_event", thread | {"event.kind": "response.completed"})
        .log(3, "codex.sse_event", thread | used)
        .log(3.5, "codex.tool_decision", call, decision="approved", source="User")
        .log(4, "codex.tool_result", call, success="true", duration_ms="990", output=output, arguments='{"cmd": "rm"}')
        .log(4.5, "codex.sse_event", thread | {"event.kind": "response.output_text.delta"})
        .log(5, "codex.sse_event", thread | used)
        .span(3, 4, "exec_command", thread, env="HOUSE_SETTING=unmapped-value")
    )
    return SimpleNamespace(log=log, telemetry=telemetry)


@pytest.mark.parametrize("with_log", [True, False])
def test_codex_responses_are_matched_by_their_counts_and_unmapped_attributes_are_not_kept(new_world, codex, with_log):
    world = in_every_order(new_world, with_log and codex.log, codex.telemetry)

    assert list(world.sessions()) == [uuid7(0)]
    assert world.session(uuid7(0), *COUNTS, "state") == (1, 1, 1, 1, 30, 15, "idle")
    assert world.texts("message") == ["It is not there." if with_log else "(text not sent)"]
    assert [row["detail"] for row in world.events(kind="usage")] == ["Title request", "", ""]
    assert world.texts("permission_decision") == ["Approved"]
    assert b"unmapped-value" not in world.stored_bytes()


@pytest.fixture
def gemini():
    """A subagent runs a command that needs approval. Hooks and telemetry put both under the parent."""
    failure = "Output: no such file\nExit Code: 1"

    def log(home):
        Gemini(home, "main").user(0, "Tidy up").call(1, 8, "invoke_agent", {"prompt": "Do it"}).reply(9, "Not there.")
        Gemini(home, "child", "main", at=2).user(2, "Do it").call(3, 7, "run_shell_command", REMOVE, failure)

    used = {"model": MODEL, "input_token_count": 110, "cached_content_token_count": 100, "output_token_count": 7}
    telemetry = (
        Telemetry("gemini-cli", **{"session.id": "main", "process.command_args": "-p unmapped-value"})
        .log(0, "gemini_cli.user_prompt")
        .log(0.5, "gemini_cli.api_response", used, role="utility_router", output_token_count=1)
        .log(1, "gemini_cli.api_response", used)
        .log(3, "gemini_cli.api_response", used, role="subagent")
        .log(7, "gemini_cli.tool_call", function_name="run_shell_command", duration_ms=3950, success=True)
        .log(8, "gemini_cli.tool_call", function_name="invoke_agent", duration_ms=6950, success=True)
        .log(9, "gemini_cli.api_response", used)
        .log(9, "gen_ai.client.inference.operation.details", {"gen_ai.usage.input_tokens": 110})
    )
    shell = {"tool_name": "run_shell_command", "tool_input": REMOVE}
    hooks = (
        Hooks("gemini-cli", "main")
        .fire(0, "BeforeAgent", prompt="Tidy up")
        .fire(0.1, "PreCompress", trigger="auto")
        .fire(1.1, "BeforeTool", tool_name="invoke_agent", tool_input={"prompt": "Do it"})
        .fire(3.1, "BeforeTool", **shell)
        .fire(3.2, "Notification", notification_type="ToolPermission")
        .fire(7, "AfterTool", tool_response={"llmContent": failure}, **shell)
        .fire(8, "AfterTool", tool_name="invoke_agent", tool_input={"prompt": "Do it"})
        .fire(9.1, "AfterAgent", prompt_response="Not there.")
    )
    for at in (20, 20.1, 20.2):
        hooks.fire(at, "SessionEnd")
    return SimpleNamespace(log=log, telemetry=telemetry, hooks=hooks)


def test_gemini_cli_shares_no_ids_and_a_subagents_work_moves_to_its_own_session(new_world, gemini):
    world = in_every_order(new_world, gemini.log, gemini.telemetry, gemini.hooks)

    assert world.session("main", *COUNTS, "state") == (1, 1, 0, 0, 30, 15, "ended")
    assert world.session("child", *COUNTS) == (0, 1, 1, 0, 10, 7)
    assert [(row["kind"], row["call_id"]) for row in world.events("child") if row["call_id"]] == [
        ("tool_call", "call-3"),
        ("permission_request", "call-3"),
        ("tool_result", "call-3"),
    ]
    assert [len(world.events("main", kind)) for kind in ("message", "turn_end", "session_end")] == [1, 1, 1]
    assert b"unmapped-value" not in world.stored_bytes()


def test_gemini_cli_without_a_log_is_one_session(new_world, gemini):
    world = in_every_order(new_world, None, gemini.telemetry, gemini.hooks)

    assert world.session("main", "prompts", "tool_calls", "input_tokens", "output_tokens") == (1, 2, 40, 22)
    assert len(world.events(kind="tool_result")) == 2


@pytest.fixture
def gptme():
    def log(home):
        metadata = {"model": SONNET, "usage": {"input_tokens": 10, "output_tokens": 5}}
        conversation = Log(home / ".local/share/gptme/logs/calm-otter/conversation.jsonl")
        conversation.write(role="user", content="Look", timestamp=stamp(0))
        conversation.write(role="assistant", content="```shell\nls\n```", timestamp=stamp(1), metadata=metadata)
        conversation.write(role="system", content="Ran command: `ls`", timestamp=stamp(2))

    named, used = {"conversation.id": "calm-otter"}, {"llm.model": SONNET, "llm.tokens.input": 10}
    telemetry = (
        Telemetry("gptme-cli", **{"host.name": "laptop"})
        .span(1, 1, "llm_request", named | used | {"llm.tokens.output": 5}, parent="BBBB")
        .span(
            0.1, 1, "anthropic.chat", {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Look"}, parent="BBBB"
        )
        .span(1, 1, "tool.shell", named, tool_name="shell")
        .span(2, 2, "tool.shell", named | {"tool.name": "shell", "tool.success": True, "tool.duration_seconds": 0.9})
        .span(3, 3, "llm_request", used | {"llm.tokens.output": 2}, parent="CCCC")
        .span(
            2, 3, "anthropic.chat", {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Name"}, parent="CCCC"
        )
    )
    return SimpleNamespace(log=log, telemetry=telemetry)


@pytest.mark.parametrize("with_log", [True, False])
def test_gptme_spans_find_their_conversation_and_its_title_request_counts(new_world, gptme, with_log):
    world = in_every_order(new_world, with_log and gptme.log, gptme.telemetry)

    assert [tuple(row[name] for name in COUNTS) for row in world.sessions().values()] == [(1, 1, 0, 0, 20, 7)]


@pytest.mark.parametrize("harness", ["claude", "codex", "gemini", "gptme"])
@pytest.mark.parametrize(("has_shipper", "late_s"), [(True, 40), (True, 3600), (False, 40)])
def test_loki_and_tempo_get_each_event_once_however_late_the_log_is(request, world, harness, has_shipper, late_s):
    routes = vars(request.getfixturevalue(harness))
    write_log = routes.pop("log")
    world.now = START - 10
    if has_shipper:
        world.sync()
    with Loki(clock=lambda: world.now) as loki, Tempo(clock=lambda: world.now) as tempo:

        def export_at(at):
            for name, receiver in (("loki", loki), ("tempo", tempo)):
                world.now = START + at
                export(world, name, receiver.url)

        world.now = START + 21
        for route in routes.values():
            route.send(world)
        export_at(21)
        export_at(late_s)
        assert loki.of("state")
        write_log(world.home)
        world.sync()
        export_at(late_s + 3600)

    stored = [row for row in world.events() if row["kind"] != "usage"]
    sent = [each.metadata for each in loki.of("event") if each.metadata["event"] != "usage"]
    assert Counter(each["event"] for each in sent) == Counter(row["kind"] for row in stored)
    assert (loki.problems, tempo.problems, spent_in(loki)) == ([], [], spent_by(world.sessions().values()))
    spans = Counter(each.name.split()[0] for each in tempo.spans)
    assert (spans["chat"], spans["execute_tool"]) == tuple(len(world.events(kind=k)) for k in ("usage", "tool_result"))
    if has_shipper and late_s < 60:  # Only a question to a person went without its log.
        waited = [each for each in sent if each["event"] != "permission_request"]
        assert {(each["session_key"], each["event_id"]) for each in waited} <= {
            (row["session_key"], row["id"]) for row in stored
        }
        assert {each["span_id"] for each in waited} <= {each.span_id for each in tempo.spans}


def test_opencodes_telemetry_is_taken_and_adds_nothing(world):
    telemetry = Telemetry("opencode").log(0, "bootstrapping")
    telemetry.span(1, 2, "Tool.execute", {"session.id": "main", "gen_ai.operation.name": "execute_tool"})

    assert (telemetry.send(world), world.sessions()) == ("", {})


def test_a_bad_record_costs_only_itself_and_secrets_are_masked(world):
    telemetry = Telemetry("claude-code").log(0, "tool_result", {"session.id": "main"}).log(1, "user_prompt")
    telemetry.log(2, "user_prompt", {"session.id": "main"}, prompt="Use DB_PASSWORD=hunter2hunter2")

    assert telemetry.send(world) == "2: telemetry of an unexpected shape"
    assert world.texts("prompt") == ["Use DB_PASSWORD=[masked]"]


def test_metrics_and_records_that_are_known_but_not_mapped_are_no_loss(world, claude):
    request = SIGNALS["metrics"].request()
    request.resource_metrics.add().scope_metrics.add().metrics.add().sum.data_points.add(as_int=1)
    with world.store() as store:
        reply = receiver_for(store).export(SIGNALS["metrics"], request)
    claude.telemetry.send(world)

    with world.queries() as queries:
        assert (reply.HasField("partial_success"), queries.status()["drops"]) == (False, {})
