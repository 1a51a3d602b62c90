"""Fixtures with one session of each harness, as each of its routes reports it: its log, telemetry and hooks."""

from types import SimpleNamespace

import pytest

from support.harnesses.logs import SONNET, Claude, Codex, Log, codex_usage, stamp, uuid7
from support.harnesses.signals import Hooks, Telemetry
from support.harnesses.writers.gemini_cli import MODEL, Gemini

REMOVE = {"command": "rm notes.txt"}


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
