"""Gemini CLI's hooks, as fired by 0.72.0.

They have no ids, so they are matched to the log by text and time. A subagent's hooks name its parent's session. No hook
fires for an answer to a permission prompt, or for Esc.
"""

from collections.abc import Iterator

from agenttrail.cleaning import safe_line, safe_text
from agenttrail.copies import copy_of, filler, follows_call
from agenttrail.events import Session, TimelineEvent
from agenttrail.ids import digest
from agenttrail.times import parse_time
from agenttrail_shippers.bodies import headline
from agenttrail_shippers.event_builder import Report, input_fields, required
from agenttrail_shippers.harnesses.gemini_cli import HARNESS, records
from agenttrail_shippers.parser import remember
from agenttrail_shippers.source import Machine
from agenttrail_shippers.values import Record, mapping, text

_NO_REPLY = "[no response text]"


def _tool(report: Report, payload: Record, state: Record) -> Iterator[TimelineEvent]:
    tool, arguments = required(payload, "tool_name"), mapping(payload.get("tool_input"))
    key, finished = digest(report.session.key, tool, arguments), payload["hook_event_name"] == "AfterTool"
    if not (call_id := finished and state.pop(key, None)):
        call_id, data = digest(report.ts, key), copy_of("tool", "detail", subagents=True)
        yield report.of_call("tool_call", call_id, tool, **input_fields(arguments), data=data)
    if not finished:
        remember(state, key, call_id)
        remember(state, digest(report.session.key, "call"), [call_id, tool, safe_line(safe_text(headline(arguments)))])
        return
    response = mapping(payload.get("tool_response"))
    output, code = records.outcome(tool, records.parts_text(response.get("llmContent")))
    status, data = "error" if code or response.get("error") else "ok", follows_call() | {"exit_code": code}
    yield report.of_call("tool_result", call_id, tool, status=status, body=output, data=data)


def _question(report: Report, payload: Record, state: Record) -> TimelineEvent:
    message = text(payload.get("message"))
    if call := state.get(digest(report.session.key, "call")):
        call_id, tool, detail = call
        return report.of_call("permission_request", call_id, tool, status="pending", detail=detail, data=follows_call())
    return report.event("permission_request", report.ts, status="pending", detail=message)


def read_hook(payload: Record, ts: float, machine: Machine, state: Record) -> Iterator[TimelineEvent]:
    session = Session(
        HARNESS.name,
        required(payload, "session_id"),
        project=text(payload.get("cwd")) or None,
        host=machine.host,
        agent=machine.agent,
        ticket=machine.ticket,
    )
    report, began = Report(session, "hook", parse_time(payload.get("timestamp")) or ts), digest(session.key, "began")
    match payload.get("hook_event_name"):
        case "SessionStart":
            remember(state, began, report.ts)
            yield report.start()
        case "BeforeAgent":
            yield report.event("prompt", report.ts, body=text(payload.get("prompt")), data=copy_of(within_s=30))
        case "BeforeTool" | "AfterTool":
            yield from _tool(report, payload, state)
        case "Notification" if payload.get("notification_type") == "ToolPermission":
            yield _question(report, payload, state)
        case "AfterAgent" if (reply := text(payload.get("prompt_response")).strip()) != _NO_REPLY:
            # It fires after a failed request too, with no reply and no sign of the failure.
            yield report.event("message", report.ts, body=reply, data=filler(within_s=2))
            yield report.event("turn_end", report.ts, detail="Turn finished", data=copy_of(within_s=2))
        case "SessionEnd":  # It fires up to three times.
            yield report.event("session_end", state.get(began), detail="Gemini CLI closed it")
