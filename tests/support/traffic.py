"""A small sample of each route's input, with a given text in every field that holds free text."""

import json

from support.harnesses.acp import Exchange
from support.harnesses.logs import SONNET, Claude, Codex, EventsDb, Gptme, Records
from support.harnesses.signals import Hooks, Telemetry
from support.harnesses.writers.cline import write_cline
from support.harnesses.writers.copilot_cli import write_copilot
from support.harnesses.writers.gemini_cli import Gemini, write_old_gemini
from support.harnesses.writers.goose import Goose
from support.harnesses.writers.kimi_code import Kimi
from support.harnesses.writers.mistral_vibe import EarlyVibe, Vibe
from support.harnesses.writers.opencode import Kilo, OpenCode
from support.harnesses.writers.openhands import OpenHands
from support.harnesses.writers.pi import Pi
from support.harnesses.writers.qwen_code import write_qwen

PATCH = "Index: a.py\n--- a.py\n+++ a.py\n@@ -1 +1 @@\n-old\n+new\n"


def write_logs(home, text):
    """One session of each source."""
    run, steps = {"command": text}, {"todos": [{"content": text, "status": "pending"}]}
    claude = Claude(home, "claude").user(0, text).call(1, "c1", "Bash", run).result(2, "c1", text)
    claude.call(3, "c2", "TodoWrite", steps).result(4, "c2", "Saved").reply(5, text).call(6, "open", "Bash", run)
    codex = Codex(home, 100).begin(101, text).script(102, "c1", text).command(102, 103, text, text, 1)
    codex.call(104, "c2", "exec_command", cmd=text).output(105, "c2", text).say(106, text).usage(106)
    gptme = Gptme(home, "gptme").message(0, "user", text).reply(1, f"```shell\n{text}\n```", shell=400)
    gptme.message(2, "system", f"Ran command: `ls`\n\n```stdout\n{text}\n```").reply(3, text)
    gemini = Gemini(home, "gemini").user(1, text).call(2, 3, "run_shell_command", run, text, say=text)
    gemini.call(4, 5, "replace", {}, resultDisplay={"filePath": "a.py", "fileDiff": PATCH}).reply(6, text)
    opencode = OpenCode(home, "opencode").user(1, text).response(2, 5).call(3, 4, "bash", run, text, diff=PATCH)
    opencode.reply(6, text).db.close()
    kilo = Kilo(home, "kilo").user(1, text).response(2, 5).call(3, 4, "bash", run, text).step(5)
    kilo.reply(6, text).as_json(home)
    kilo.db.close()
    goose = Goose(home, "goose").user(1, text).call(2, 3, "shell", run, text, say=text).compact(4, text)
    goose.reply(5, text).db.close()
    openhands = OpenHands(home, "openhands").user(1, text).call(2, "terminal", run).result(3, 2, "terminal", text)
    openhands.reply(4, text).user(9, text).call(10, "terminal", run).save(11, "waiting_for_confirmation")
    vibe = Vibe(home, "vibe").user(1, text).end(2, "failed", error={"message": text}).user(3, text)
    vibe.call(4, "file_system.bash", run).ask(4).answer(5, "approve").result(6, 4, {"stdout": text})
    early = EarlyVibe(home, "early-vibe").add("user", text).call("todo", steps | {"action": "write"}, text)
    early.add("assistant", text).save(5)
    write_cline(home, text)
    write_old_gemini(home, text)
    write_copilot(home, text)
    write_qwen(home, text)
    pi = Pi(home, session="pi").user(1, text).call(2, "c1", "bash", **run).result(3, "c1", "bash", text)
    pi.failure(4, text).entry(4, "context_edit").reply(5, text).entry(6, "compaction", summary=text)
    pi.entry(6, "session_info", name=text).user(7, text).call(8, "open", "write", path="a.py", content=text)
    kimi = Kimi(home).state(title=text, titleKind="custom").prompt(1, text).step(2).request(2, "c1", text)
    kimi.decide(3, 2, "c1", "approved").call(3, "c1", "Bash", **run).result(4, "c1", text).reply(5, text)
    kimi.prompt(6, text).step(7).call(7, "open", "Edit", path="a.py", old_string="", new_string=text)
    Records(home).add("record", 70, harness="codex", outcome="failed", error=text, duration_seconds=5, input_tokens=1)
    events = EventsDb(home).add(0, "session_start", backend="gptme", session_id="events")
    events.add(1, "error", session_id="events", content={"text": text})
    events.add(2, "session_end", session_id="events", backend="gptme", outcome="productive").db.close()


def hooks(text):
    """All the sessions end waiting for a person."""
    call = {"prompt_id": "turn", "tool_name": "Bash", "tool_use_id": "call", "tool_input": {"command": text}}
    shell = {"tool_name": "run_shell_command", "tool_input": {"command": text}}
    return [
        Hooks("claude-code", "claude-hooks")
        .fire(0, "SessionStart")
        .fire(1, "UserPromptSubmit", prompt_id="turn", prompt=text)
        .fire(2, "PostToolUse", tool_response={"stdout": text}, **call | {"tool_use_id": "first"})
        .fire(3, "Stop", prompt_id="turn", last_assistant_message=text)
        .fire(4, "UserPromptSubmit", prompt_id="next", prompt=text)
        .fire(5, "PreToolUse", **call)
        .fire(6, "PermissionRequest", **call),
        Hooks("gemini-cli", "gemini-hooks")
        .fire(0, "BeforeAgent", prompt=text)
        .fire(1, "AfterTool", tool_response={"llmContent": text}, **shell)
        .fire(2, "AfterAgent", prompt_response=text)
        .fire(3, "BeforeAgent", prompt=text)
        .fire(4, "BeforeTool", **shell)
        .fire(5, "Notification", notification_type="ToolPermission", message=text),
        Hooks("codex", "codex-hooks").fire(0, "PermissionRequest", tool_name="Bash", tool_input={"command": text}),
        Hooks("opencode", "opencode-hooks")
        .fire(0, "busy")
        .fire(1, "retry", attempt=1, message=text)
        .fire(2, "idle", error="APIError", message=text)
        .fire(3, "busy")
        .fire(4, "question.asked", id="question", questions=[text])
        .fire(5, "question.replied", id="question")
        .fire(6, "permission.asked", id="request", call_id="call", permission="bash", subject=text),
    ]


def exchange(text):
    talk = Exchange(session="acp").prompt(1, text).say(2, *text.partition("_"), kind="agent_thought_chunk")
    talk.update(2, "plan", entries=[{"content": text, "status": "in_progress"}])
    talk.call(3, "c1", text).ask(3, "c1").allow(4).result(5, "c1", text)
    change = {"type": "diff", "path": "a.py", "oldText": "old\n", "newText": text}
    return talk.call(6, "c2", "edit").result(7, "c2", "", content=[change]).say(8, text).end(9)


def telemetry(text):
    """Each harness's own, and that of a program which follows the GenAI conventions."""
    arguments = json.dumps({"command": text})
    call = {"prompt.id": "turn", "tool_name": "Bash", "tool_use_id": "call", "call_id": "call"}
    approval = call | {"decision": "accept", "source": "user_temporary"}
    used = {"model": SONNET, "input_tokens": 10, "output_tokens": 5, "input_token_count": 10, "output_token_count": 5}
    asked = {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": text}
    asked |= {"gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.content": text}
    said = json.dumps([{"role": "user", "parts": [{"type": "text", "content": text}]}])
    chat = {"gen_ai.operation.name": "chat", "gen_ai.request.model": SONNET, "gen_ai.usage.input_tokens": 10}
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "grep", "gen_ai.tool.call.result": text}
    return [
        Telemetry("claude-code", **{"session.id": "claude-otlp"})
        .log(0, "user_prompt", {"prompt.id": "turn", "message.uuid": "first"}, prompt=text)
        .log(1, "api_request", used, request_id="one", cost_usd=0.1)
        .log(2, "tool_decision", approval)
        .log(3, "tool_result", call, success="false", duration_ms="900", tool_input=arguments, error=text)
        .log(4, "api_error", error=text, status_code="500")
        .span(0, 1, "claude_code.llm_request", {"span.type": "llm_request"}, events=[(0, "gen_ai.request.attempt")])
        .span(1, 2, "claude_code.tool.blocked_on_user", approval)
        .span(1, 3, "claude_code.tool", call)
        .span(0, 5, "claude_code.interaction"),
        Telemetry("codex_cli_rs", **{"conversation.id": "codex-otlp"})
        .log(0, "codex.conversation_starts")
        .log(1, "codex.user_prompt", prompt=text)
        .log(2, "codex.sse_event", used)
        .log(3, "codex.tool_decision", call, decision="approved", source="User")
        .log(4, "codex.tool_result", call, success="true", duration_ms="900", output=text, arguments=arguments),
        Telemetry("gemini-cli", **{"session.id": "gemini-otlp"})
        .log(0, "gemini_cli.user_prompt", prompt=text)
        .log(1, "gemini_cli.api_response", used, response_text=text)
        .log(2, "gemini_cli.tool_call", function_name="ls", function_args=arguments, duration_ms=900, success=True),
        Telemetry("gptme-cli", **{"conversation.id": "gptme-otlp"})
        .span(1, 1, "llm_request", {"llm.model": SONNET, "llm.tokens.input": 10}, parent="BBBB")
        .span(0, 1, "anthropic.chat", asked, parent="BBBB")
        .span(2, 2, "tool.shell", {"tool.name": "shell", "tool.success": False, "tool.error.message": text}),
        Telemetry("helpdesk", **{"gen_ai.conversation.id": "genai"})
        .span(0, 9, "agent", {"gen_ai.operation.name": "invoke_agent", "gen_ai.input.messages": said})
        .span(1, 2, "chat", chat | {"gen_ai.input.messages": said, "gen_ai.output.messages": said}, parent="0000")
        .span(3, 4, "grep", tool | {"gen_ai.tool.call.arguments": arguments}, parent="0000"),
    ]


def requests(sent):
    """Return a `Telemetry` as OTLP's JSON, by signal. Its ids are in base64, as protobuf reads them."""
    return {
        "logs": {"resourceLogs": [{"resource": sent.resource, "scopeLogs": [{"logRecords": sent.logs}]}]},
        "traces": {"resourceSpans": [{"resource": sent.resource, "scopeSpans": [{"spans": sent.spans}]}]},
    }
