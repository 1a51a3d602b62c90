import pytest

from agenttrail.events import Session
from support.harnesses.logs import SONNET, START, Claude, Log, event, stamp

COUNTS = ("prompts", "tool_calls", "tool_errors", "output_tokens", "errors", "compactions")
REFUSED = "The user doesn't want to proceed with this tool use."


def test_a_session_gives_its_whole_story(world):
    log = Claude(world.home).write(type="permission-mode", permissionMode="default", sessionId="main")
    log.user(0, "Fix the total.", promptId="p1", permissionMode="default").line("api-request", 1)
    log.reply(2, {"type": "thinking", "thinking": "Read first."}, "r1", "tool_use")
    log.call(3, "edit", "Edit", {"file_path": "cart.py", "new_string": "a\nb"}, response="r1")
    log.line("call-started", 10, toolUseId="edit").write(type="ai-title", aiTitle="Cart total")
    patch = [{"oldStart": 4, "oldLines": 1, "newStart": 4, "newLines": 2, "lines": ["-x", "+a", "+b"]}]
    approved = {"decision": "accept", "source": "user_temporary"}
    log.result(
        10.5,
        "edit",
        "Updated.",
        toolUseResult={"filePath": "cart.py", "structuredPatch": patch},
        permissionDecision=approved,
    )
    log.call(11, "task", "TaskCreate", {"subject": "Test it"}).result(
        11.25, "task", "Created.", toolUseResult={"task": {"id": "1"}}
    )
    log.call(12, "test", "Bash", {"command": "pytest"})
    log.line("attachment", 13, attachment={"type": "queued_command", "prompt": "Be brief.", "commandMode": "prompt"})
    log.result(16, "test", "Exit code 1\nboom", is_error=True)
    log.line("system", 17, subtype="api_error", error={"status": 529, "formatted": "529 Overloaded"})
    log.reply(18, "One test fails.").line("system", 19, subtype="turn_duration", durationMs=1)
    log.user(20, "<bash-input>git status</bash-input>", promptId="p2").user(
        21, "<bash-stdout>clean</bash-stdout><bash-stderr></bash-stderr>"
    )
    log.line("system", 23, subtype="compact_boundary", compactMetadata={"trigger": "manual", "durationMs": 1500})
    log.user(22, "Summary so far.", isCompactSummary=True).user(22.5, "<local-command-caveat>…", isMeta=True)
    log.user(30, "Delete it.", promptId="p3").call(31, "rm", "Bash", {"command": "rm x"})
    log.result(34, "rm", REFUSED, is_error=True, toolDenialBeforeRun=True).user(
        34.5, "[Request interrupted by user for tool use]"
    )
    log.write(type="cost-state", totalCostUSD=9).write(type="cost-state", totalCostUSD=9)

    assert world.skipped() == {}
    assert world.story() == [
        ("session_start", "ok", None, None, "Session started"),
        ("config", "ok", None, None, "permission mode: default"),
        ("prompt", "ok", None, None, "Fix the total."),
        ("config", "ok", None, None, f"model: {SONNET}"),
        ("thought", "ok", None, None, "Read first."),
        ("tool_call", "ok", "Edit", None, "file_path: cart.py\nnew_string:\na\nb"),
        ("usage", "ok", None, 2, ""),
        ("config", "ok", None, None, "title: Cart total"),
        ("permission_decision", "ok", "Edit", 7, "Approved"),
        ("tool_result", "ok", "Edit", 0.5, "Updated."),
        ("diff", "ok", "Edit", None, "@@ -4,1 +4,2 @@\n-x\n+a\n+b"),
        ("tool_call", "ok", "TaskCreate", None, "subject: Test it"),
        ("usage", "ok", None, None, ""),
        ("tool_result", "ok", "TaskCreate", 0.25, "Created."),
        ("plan", "ok", "TaskCreate", None, "[ ] Test it"),
        ("tool_call", "ok", "Bash", None, "command: pytest"),
        ("usage", "ok", None, None, ""),
        ("prompt", "ok", None, None, "Be brief."),
        ("tool_result", "error", "Bash", 4, "Exit code 1\nboom"),
        ("error", "error", None, None, "529 Overloaded"),
        ("message", "ok", None, None, "One test fails."),
        ("usage", "ok", None, None, ""),
        ("turn_end", "ok", None, 18, "Turn finished"),
        ("command", "ok", None, None, "!git status\nclean"),
        ("compaction", "ok", None, 1.5, "Summary so far."),
        ("prompt", "ok", None, None, "Delete it."),
        ("tool_call", "ok", "Bash", None, "command: rm x"),
        ("usage", "ok", None, None, ""),
        ("permission_decision", "denied", "Bash", 3, "Denied"),
        ("tool_result", "denied", "Bash", None, REFUSED),
        ("turn_end", "cancelled", None, 4.5, "Interrupted by the user"),
        ("session_end", "ok", None, None, "Claude Code closed it"),
    ]
    assert world.session("main", *COUNTS) == (3, 4, 2, 25, 1, 1)
    assert world.session("main", "title", "agent", "models", "state") == ("Cart total", "shop", [SONNET], "ended")


def test_output_tokens_that_grow_between_polls_count_once_at_their_highest(world):
    log, seen = Claude(world.home).user(0, "Go"), []
    for at, output in ((1, 9), (2, 9), (3, 159)):
        log.reply(at, f"Part {at}", response="same", stop=None, output=output)
        world.sync()
        seen.append(world.session("main", "input_tokens", "output_tokens"))

    assert seen == [(10, 9), (10, 9), (10, 159)]
    assert world.session("main", "cost_usd") == (pytest.approx((10 * 3 + 159 * 15 + 100 * 0.3 + 20 * 3.75) / 1e6),)


def test_a_fatal_api_error_fails_the_session_and_is_no_model_call(world):
    log = (
        Claude(world.home)
        .user(0, "Go")
        .reply(1, "Credit balance is too low", model="<synthetic>", isApiErrorMessage=True)
    )
    log.write(type="cost-state")
    world.sync()

    assert world.session("main", "state", "state_reason", "errors", "models", "output_tokens") == (
        "failed",
        "Credit balance is too low",
        1,
        [],
        0,
    )


def test_a_resume_after_a_kill_closes_the_call_with_no_duration(world):
    log = Claude(world.home).user(0, "Go").call(1, "t", "Bash", {"command": "sleep 99"})
    log.result(900, "t", "[Tool call interrupted]", is_error=True, toolCallEnded="end_unknown")
    log.reply(900, "No response requested.", model="<synthetic>").turn(901, "What happened?")
    world.sync()

    assert world.story()[5:8] == [
        ("tool_result", "cancelled", "Bash", None, "[Tool call interrupted]"),
        ("turn_end", "cancelled", None, 900, "The turn was left unfinished"),
        ("prompt", "ok", None, None, "What happened?"),
    ]


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ("<command-name>/model</command-name>", {}),
        ("<command-message>review</command-message>\n<command-name>/review</command-name>", {}),
        ("<task-notification>done</task-notification>", {}),
        ("The skill's text", {"isMeta": True}),
        ("Wake up", {"promptSource": "system"}),
    ],
)
def test_user_records_that_nobody_typed_are_not_prompts(world, content, fields):
    Claude(world.home).turn(0, "/etc/hosts looks odd").user(5, content, **fields)
    world.sync()

    assert world.texts("prompt") == ["/etc/hosts looks odd"]


def test_plans_follow_both_task_tools(world):
    log = Claude(world.home).user(0, "Go")
    for at, (tool, arguments) in enumerate(
        [
            ("TaskCreate", {"subject": "One"}),
            ("TaskCreate", {"subject": "Two"}),
            ("TaskUpdate", {"taskId": "2", "status": "in_progress"}),
            ("TaskUpdate", {"taskId": "1", "status": "deleted"}),
            ("TodoWrite", {"todos": [{"content": "Old style", "status": "completed"}]}),
        ],
        1,
    ):
        log.call(at, f"t{at}", tool, arguments).result(at + 0.5, f"t{at}", "ok")
    world.sync()

    assert world.texts("plan") == ["[ ] One", "[ ] One\n[ ] Two", "[ ] One\n[>] Two", "[>] Two", "[x] Old style"]


def test_subagents_at_any_depth_name_their_own_parent(world):
    Claude(world.home).turn(0, "Go")
    Claude(world.home, agent="outer").meta(toolUseId="t1", description="Survey").turn(2, "Look around")
    Claude(world.home, agent="inner").meta(toolUseId="t2", parentAgentId="outer").turn(4, "Look closer")
    world.sync()

    names = ("parent_session_id", "spawn_call_id", "title", "prompts", "output_tokens", "state")
    assert world.session("outer", *names) == ("main", "t1", "Survey", 0, 5, "ended")
    assert world.session("inner", *names) == ("outer", "t2", "Look closer", 0, 5, "ended")


def test_an_old_style_subagent_takes_its_parent_from_its_reply(world):
    log = Claude(world.home, "agent-a1b2c3d")
    log.user(0, "Warmup", sessionId="thrown-away", agentId="a1b2c3d")
    Log(log.path.with_name("thrown-away.jsonl")).raw(b"")
    world.sync()
    log.reply(1, "Ready.", sessionId="main", agentId="a1b2c3d")
    world.sync()

    assert {name: row["parent_session_id"] for name, row in world.sessions().items()} == {"a1b2c3d": "main"}
    assert world.texts("message") == ["Warmup", "Ready."]


def test_compaction_tokens_go_to_the_agent_that_was_compacted(world):
    main = Claude(world.home).turn(0, "Go")
    Claude(world.home, agent="helper").turn(2, "Look")
    calls = Log(main.path.with_suffix("") / "subagents/model-calls/calls.jsonl.record")
    for at, runs, output in ((10, [{}], 700), (20, [{"agentId": "helper"}], 30)):
        common = {"type": "attachment", "agentId": "model-calls", "sessionId": "main"}
        sent = {"model": SONNET, "from": {"runs": [*runs, {"agentId": "model-calls"}]}}
        calls.write(**common, timestamp=stamp(at), attachment={"type": "model_call", "source": "compact", "sent": sent})
        came = {"requestId": f"req-{at}", "usage": {"output_tokens": output}}
        calls.write(
            **common, timestamp=stamp(at + 2), attachment={"type": "model_call", "source": "compact", "came": came}
        )
    world.sync()

    assert {name: row["output_tokens"] for name, row in world.sessions().items()} == {"main": 705, "helper": 35}
    assert world.session("helper", "parent_session_id") == ("main",)


def _origin(home, compacted, prompt_ids=True):
    def ids(name):
        return {"promptId": name, "turnPromptId": name} if prompt_ids else {}

    log = Claude(home)
    if compacted:  # Only what follows the boundary is copied.
        log.line("system", 0.5, subtype="compact_boundary").user(0.6, "Summary.", isCompactSummary=True)
    log.user(0.7, "<bash-input>ls</bash-input>").user(1, "First", **ids("p1"))
    log.call(2, "t", "Bash", {"command": "false"}).result(3, "t", "Exit code 1", is_error=True).reply(4, "It fails.")
    return log.user(5, "<command-name>/cost</command-name>")


def _mark_replies(record):
    return {"requestSessionId": "main"} if record["type"] == "assistant" else {"promptId": "own"}


@pytest.mark.parametrize("compacted", [False, True])
@pytest.mark.parametrize("way", ["print mode", "tui", "tui, from an older release", "branch", "background"])
def test_a_fork_shows_what_it_copied_until_its_origin_is_found(world, way, compacted):
    origin, fork = _origin(world.home, compacted, way in ("tui", "branch")), Claude(world.home, "fork")
    if way == "print mode":
        fork.write(type="queue-operation", timestamp=stamp(49)).copy_of(origin, lambda record: {})
    elif way == "branch":
        fork.copy_of(origin, lambda record: {"forkedFrom": {"sessionId": "main"}, "uuid": f"new-{record['uuid']}"})
    elif way == "background":
        fork.copy_of(origin, lambda record: {"sessionKind": "bg"})
    else:
        fork.write(type="file-history-snapshot", messageId="user-50", snapshot={"timestamp": stamp(50.01)})
        fork.copy_of(origin, _mark_replies)
    fork.user(50, "Own", promptId="own", turnPromptId="own").line("api-request", 50.5).reply(51, "Own reply.")
    origin.turn(90, "The origin goes on later").path.rename(away := world.root / "away")
    world.sync()
    assert world.texts("prompt") == ["First", "Own"]

    away.rename(origin.path)
    world.sync()

    assert [(kind, text) for kind, *_, text in world.story("fork") if kind not in ("usage", "config")] == [
        ("session_start", "Session forked"),
        ("prompt", "Own"),
        ("message", "Own reply."),
        ("turn_end", "Turn finished"),
    ]
    assert world.session("fork", "parent_session_id", "relation", *COUNTS) == (None, "fork", 1, 0, 0, 5, 0, 0)
    assert world.session("main", "relation", "prompts", "tool_errors", "compactions") == (None, 2, 1, compacted)


def test_a_resume_that_gives_its_copies_new_times_and_no_request_ids_counts_once(world):
    origin = Claude(world.home).user(0, "First").reply(1, "One.", response="msg_01AbCdEfGhIjKl", requestId="req_1")
    origin.user(2, "First")
    Claude(world.home, "resumed").copy_of(origin, lambda _: {"timestamp": stamp(9), "requestId": None}).turn(
        10, "Second"
    )
    world.sync()

    assert [world.texts(kind) for kind in ("prompt", "message")] == [["First", "First", "Second"], ["One.", "Done."]]
    assert {name: row["output_tokens"] for name, row in world.sessions().items()} == {"main": 5, "resumed": 5}


def test_a_log_that_opens_with_a_compaction_is_a_session(world):
    Claude(world.home).line("system", 0, subtype="compact_boundary").user(1, "So far.", isCompactSummary=True).turn(
        2, "Go"
    )
    world.sync()

    assert world.session("main", "relation", "prompts", "compactions", "output_tokens") == (None, 1, 1, 5)


def test_a_helpers_copy_of_a_response_that_is_still_being_written_counts_once(world):
    ids = {"response": "msg_1", "requestId": "req_1"}
    Claude(world.home).user(0, "Go").reply(1, "Well,", stop=None, output=1, **ids).reply(2, "done.", output=9, **ids)
    helper = Claude(world.home, agent="aside_question-0a1b2c")
    helper.reply(1, "Well,", stop=None, output=1, **ids | {"requestId": "req_2"}).turn(3, "By the way", "Yes.")
    world.sync()

    assert {name: row["output_tokens"] for name, row in world.sessions().items()} == {
        "main": 9,
        "aside_question-0a1b2c": 5,
    }
    assert world.texts("message", "aside_question-0a1b2c") == ["By the way", "Yes."]


@pytest.mark.parametrize("request_ids", [False, True])
def test_responses_to_which_a_relay_gave_one_id_each_count(world, request_ids):
    for session in ("main", "other"):
        log, start = Claude(world.home, session), len(session) * 100
        for at in (start, start + 10):
            call, reply = ({"requestId": f"r{at + step}"} if request_ids else {} for step in (1, 3))
            log.user(at, "Go").call(at + 1, "Bash:0", "Bash", {}, response="relay", **call)
            log.result(at + 2, "Bash:0", f"Output {at}").reply(at + 3, "Done.", response="relay", **reply)
    world.sync()

    assert [(row["output_tokens"], row["tool_calls"]) for row in world.sessions().values()] == [(20, 2), (20, 2)]
    assert world.texts("tool_result") == ["Output 400", "Output 410", "Output 500", "Output 510"]


def test_a_gateways_final_count_beats_its_estimate_even_after_a_result(world):
    log = Claude(world.home).user(0, "Go")
    for at, stop, used in (
        (1, None, {"input_tokens": 9000}),
        (3, "tool_use", {"input_tokens": 200, "output_tokens": 20}),
    ):
        content = [{"type": "tool_use", "id": f"t{at}", "name": "Bash", "input": {}}]
        log.line(
            "assistant",
            at,
            message={"id": "g", "model": SONNET, "content": content, "stop_reason": stop, "usage": used},
        )
        log.result(at + 1, f"t{at}", "")
        world.sync()

    assert world.session("main", "input_tokens", "output_tokens") == (200, 20)


def test_lines_that_a_log_repeats_count_once(world):
    log = (
        Claude(world.home).user(0, "Go").call(1, "t", "Bash", {}).result(2, "t", "No", is_error=True).reply(3, "Done.")
    )
    world.sync()
    once = world.session("main", *COUNTS)
    log.raw(log.path.read_bytes())
    world.sync()

    assert world.session("main", *COUNTS) == once


def test_a_hooks_question_about_a_reused_call_id_is_closed_by_that_calls_result(world):
    log = Claude(world.home).user(0, "Go").call(1, "Bash:0", "Bash", {}).result(2, "Bash:0", "")
    log.call(3, "Bash:0", "Bash", {}).result(9, "Bash:0", "")
    world.now = START + 10
    with world.store() as store:
        store.send([event("permission_request", 4, Session("claude-code", "main"), route="hook", call_id="Bash:0")])
    world.sync()

    assert world.session("main", "state") == ("working",)


def test_history_that_an_old_resume_copied_stays_with_its_own_session(world):
    origin = Claude(world.home).turn(0, "First")
    Claude(world.home, "resumed").raw(origin.path.read_bytes()).turn(10, "Second")
    world.sync()

    assert {name: row["prompts"] for name, row in world.sessions().items()} == {"main": 1, "resumed": 1}


def test_a_file_with_only_bookkeeping_and_commands_is_no_session(world):
    Claude(world.home).write(type="mode", sessionId="main").user(0, "<command-name>/clear</command-name>").write(
        type="cost-state"
    )

    assert (world.skipped(), world.sessions()) == ({}, {})


def test_oversized_output_is_searchable_past_its_preview(world):
    kept = {"stdout": "start … needle", "persistedOutputPath": "/x/out.txt"}
    Claude(world.home).user(0, "Go").call(1, "t", "Bash", {}).result(
        2, "t", "<persisted-output>start", toolUseResult=kept
    )
    world.sync()

    assert world.search("needle") == ["start … needle\n[The whole output is in /x/out.txt]"]
