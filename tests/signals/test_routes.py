"""A session's log, telemetry and hooks tell one story, whichever of them arrive and in whatever order."""

import pytest

from agenttrail_cli.wiring.receiving import receiver_for
from agenttrail_collector.receivers.pipeline import SIGNALS
from support.harnesses.every_route import REMOVE
from support.harnesses.logs import START, Claude, stamp, uuid7
from support.harnesses.signals import Hooks, Telemetry, in_every_order

COUNTS = ("prompts", "tool_calls", "tool_errors", "errors", "input_tokens", "output_tokens")


def brief(world, *kinds, session=None):
    rows = world.events(session)
    return [(row["kind"], row["status"], row["duration_s"], row["detail"]) for row in rows if row["kind"] in kinds]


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


@pytest.mark.parametrize("with_log", [True, False])
def test_codex_responses_are_matched_by_their_counts_and_unmapped_attributes_are_not_kept(new_world, codex, with_log):
    world = in_every_order(new_world, with_log and codex.log, codex.telemetry)

    assert list(world.sessions()) == [uuid7(0)]
    assert world.session(uuid7(0), *COUNTS, "state") == (1, 1, 1, 1, 30, 15, "idle")
    assert world.texts("message") == ["It is not there." if with_log else "(text not sent)"]
    assert [row["detail"] for row in world.events(kind="usage")] == ["Title request", "", ""]
    assert world.texts("permission_decision") == ["Approved"]
    assert b"unmapped-value" not in world.stored_text()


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
    assert b"unmapped-value" not in world.stored_text()


def test_gemini_cli_without_a_log_is_one_session(new_world, gemini):
    world = in_every_order(new_world, None, gemini.telemetry, gemini.hooks)

    assert world.session("main", "prompts", "tool_calls", "input_tokens", "output_tokens") == (1, 2, 40, 22)
    assert len(world.events(kind="tool_result")) == 2


@pytest.mark.parametrize("with_log", [True, False])
def test_gptme_spans_find_their_conversation_and_its_title_request_counts(new_world, gptme, with_log):
    world = in_every_order(new_world, with_log and gptme.log, gptme.telemetry)

    assert [tuple(row[name] for name in COUNTS) for row in world.sessions().values()] == [(1, 1, 0, 0, 20, 7)]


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
