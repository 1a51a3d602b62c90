"""A tool that asks a person is a wait, in words, and a log's retries are a stall."""

import json

import pytest

from agenttrail.events import Session
from agenttrail_shippers.event_builder import EventBuilder, input_fields
from support.harnesses.logs import START, Claude, Codex, Gptme, stamp
from support.harnesses.signals import deliver_hooks, put
from support.state_events import folded

CURRENCY = "Which currency should we use?"
ASKS = f"Asks: {CURRENCY}"
QUESTIONS = {"questions": [{"question": CURRENCY, "header": "Currency", "options": [{"label": "EUR"}]}]}
PLAN = {"plan": "# Add a cart\n\n1. A table"}


def state_at(world, at):
    world.now = START + at
    world.sync()
    (row,) = world.sessions().values()
    return row["state"], row["state_reason"]


@pytest.mark.parametrize(
    ("harness", "tool", "arguments", "reason"),
    [
        ("claude-code", "AskUserQuestion", {"questions": [{"question": "A?"}, {"question": "B?"}]}, "Asks: A? B?"),
        ("claude-code", "AskUserQuestion", {"questions": '[{"question": "In a string?"}]'}, "Asks: In a string?"),
        ("claude-code", "AskUserQuestion", {"questions": [{"options": []}]}, "It waits for an answer in its terminal"),
        ("claude-code", "AskUserQuestion", {"question": "DB_PASSWORD=hunter2hunter2"}, "Asks: DB_PASSWORD=[masked]"),
        ("claude-code", "ExitPlanMode", PLAN, "Approve its plan: Add a cart"),
        ("cline", "ask_question", {"question": CURRENCY, "options": ["EUR"]}, ASKS),
        ("codex", "request_permissions", {"permissions": {"network": True}, "reason": "Fetch it"}, "Asks: Fetch it"),
        ("copilot-cli", "ask_user", {"message": CURRENCY, "requestedSchema": {"a": 1}}, ASKS),
        ("copilot-cli", "exit_plan_mode", {"summary": "Add a cart"}, "Approve its plan: Add a cart"),
        ("gemini-cli", "ask_user", QUESTIONS, ASKS),
        ("gemini-cli", "exit_plan_mode", {"plan_filename": "cart.md"}, "Approve its plan: cart.md"),
        ("kilo", "question", QUESTIONS, ASKS),
        ("kimi-code", "AskUserQuestion", QUESTIONS, ASKS),
        ("kimi-code", "ExitPlanMode", {}, "Approve its plan"),
        ("mistral-vibe", "ask_user_question", QUESTIONS, ASKS),
        ("mistral-vibe", "exit_plan_mode", {}, "Approve its plan"),
        ("opencode", "question", QUESTIONS, ASKS),
        ("opencode", "plan_exit", {}, "Approve its plan"),
        ("pi", "questionnaire", {"questions": [{"id": "c", "prompt": CURRENCY}]}, ASKS),
        ("qwen-code", "ask_user_question", QUESTIONS, ASKS),
        ("qwen-code", "exit_plan_mode", PLAN, "Approve its plan: Add a cart"),
        ("an-acp-agent", "ask_user", QUESTIONS, ASKS),
        ("codex", "request_user_input_async", QUESTIONS, None),
        ("claude-code", "question", QUESTIONS, None),
        ("claude-code", "EnterPlanMode", {}, None),
    ],
)
def test_each_harnesss_tool_for_asking_waits(harness, tool, arguments, reason):
    builder = EventBuilder(Session(harness, "s"), "log", START + 1)

    state, _, said = folded([builder.of_call("tool_call", "a", tool, **input_fields(arguments))])[-1]

    assert (said if state == "waiting" else None) == reason


def test_claude_codes_question_is_one_wait_by_its_log_and_its_hooks(world):
    log = Claude(world.home).user(0, "Add prices").call(1, "a", "AskUserQuestion", QUESTIONS)
    assert state_at(world, 1200) == ("waiting", ASKS)

    call = {
        "hook_event_name": "PreToolUse",
        "tool_name": "AskUserQuestion",
        "tool_use_id": "a",
        "tool_input": QUESTIONS,
    }
    for at, hook in ((1.1, call), (7.2, {"hook_event_name": "Notification", "notification_type": "permission_prompt"})):
        put(world, "claude-code", json.dumps({"session_id": "main"} | hook).encode(), at)
    deliver_hooks(world)
    assert world.session("main", "state", "state_reason", "state_since") == ("waiting", ASKS, stamp(1))

    log.result(1300, "a", "EUR")
    assert state_at(world, 1301) == ("working", "In a turn")


def test_codexs_question_waits(world):
    log = Codex(world.home)
    log.begin(1, "Add prices")
    log.call(2, "a", "request_user_input", **QUESTIONS)

    assert state_at(world, 1200) == ("waiting", ASKS)


@pytest.mark.parametrize(
    "block", [f"choice\n{CURRENCY}\nEUR\nUSD", f'elicit\n{{"type": "text", "prompt": "{CURRENCY}"}}']
)
def test_gptmes_question_waits(world, block):
    log = Gptme(world.home, tools=["choice", "elicit"])
    log.message(1, "user", "Add prices")
    log.reply(2, f"```{block}\n```")

    assert state_at(world, 100) == ("waiting", ASKS)


def test_claude_codes_log_gives_the_cause_and_the_next_attempt(world):
    log = Claude(world.home).user(0, "Add prices")
    error = {"status": 429, "error": {"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down"}}}
    for attempt, at in enumerate((1, 17, 49), 5):
        log.line("system", at, subtype="api_error", error=error, retryInMs=32_000, retryAttempt=attempt, maxRetries=10)

    reason = f"Retrying after: 429 Slow down. Next attempt (7 of 10) after 32 s, at {stamp(81)[11:19]} UTC"
    assert [state_at(world, at) for at in (60, 61)] == [("working", reason), ("stalled", reason)]


def test_claude_codes_tui_logs_only_the_same_request_again(world):
    log = Claude(world.home).user(0, "Add prices")
    for at in (1, 2, 30, 65):
        log.line("api-request", at, id=f"request-{at}", requestDigest="same")
    assert state_at(world, 66) == ("stalled", "Retrying a request to the model. Attempt 4")

    log.call(70, "a", "Bash", {"command": "make"}).result(71, "a", "Built")
    log.line("api-request", 72, id="next", requestDigest="another")
    assert state_at(world, 200) == ("working", "In a turn")
    assert world.session("main", "errors") == (0,)
