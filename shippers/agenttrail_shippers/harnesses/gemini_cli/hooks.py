"""Gemini CLI's hooks, as fired by 0.72.0.

They have no ids, so they are matched to the log by text and time. A subagent's hooks name its parent's session. No hook
fires for an answer to a permission prompt, or for Esc.
"""

from collections.abc import Iterator
from typing import NamedTuple

from agenttrail.cleaning import safe_line, safe_text
from agenttrail.copies import copy_of, filler, follows_call
from agenttrail.event_data import EventData
from agenttrail.events import Session, TimelineEvent
from agenttrail.ids import digest
from agenttrail.times import parse_time
from agenttrail_shippers.bodies import headline
from agenttrail_shippers.event_builder import EventBuilder, input_fields, required
from agenttrail_shippers.harnesses.gemini_cli import HARNESS, records
from agenttrail_shippers.parser import recall, remember
from agenttrail_shippers.source import Machine
from agenttrail_shippers.values import Record, mapping, text

_NO_REPLY = "[no response text]"


class _LatestCall(NamedTuple):
    """It is saved as a list."""

    call_id: str
    tool: str
    detail: str


def _tool(builder: EventBuilder, payload: Record, state: Record) -> Iterator[TimelineEvent]:
    tool, arguments = required(payload, "tool_name"), mapping(payload.get("tool_input"))
    key, finished = digest(builder.session.key, tool, arguments), payload["hook_event_name"] == "AfterTool"
    if call_id := recall(state, key, str) if finished else None:
        del state[key]
    else:
        call_id, data = digest(builder.ts, key), copy_of("tool", "detail", subagents=True)
        yield builder.of_call("tool_call", call_id, tool, **input_fields(arguments), data=data)
    if not finished:
        remember(state, key, call_id)
        latest = _LatestCall(call_id, tool, safe_line(safe_text(headline(arguments))))
        remember(state, digest(builder.session.key, "call"), latest)
        return
    response = mapping(payload.get("tool_response"))
    output, code = records.outcome(tool, records.parts_text(response.get("llmContent")))
    status, data = "error" if code or response.get("error") else "ok", follows_call() | EventData(exit_code=code)
    yield builder.of_call("tool_result", call_id, tool, status=status, body=output, data=data)
    if status == "ok" and (edit := records.edit(tool, arguments, mapping(response.get("returnDisplay")), output)):
        fields = edit.fields()
        fields["data"] |= copy_of("tool", "detail", subagents=True)
        yield builder.of_call("diff", call_id, tool, **fields)


def _question(builder: EventBuilder, payload: Record, state: Record) -> TimelineEvent:
    message = text(payload.get("message"))
    if call := recall(state, digest(builder.session.key, "call"), _LatestCall):
        return builder.of_call(
            "permission_request", call.call_id, call.tool, status="pending", detail=call.detail, data=follows_call()
        )
    return builder.event("permission_request", builder.ts, status="pending", detail=message, data={"asks": message})


def read_hook(payload: Record, ts: float, machine: Machine, state: Record) -> Iterator[TimelineEvent]:
    session = Session(
        HARNESS.name,
        required(payload, "session_id"),
        project=text(payload.get("cwd")) or None,
        host=machine.host,
        agent=machine.agent,
        ticket=machine.ticket,
    )
    builder = EventBuilder(session, "hook", parse_time(payload.get("timestamp")) or ts)
    start_key = digest(session.key, "began")
    match payload.get("hook_event_name"):
        case "SessionStart":
            remember(state, start_key, builder.ts)
            yield builder.start()
        case "BeforeAgent":
            yield builder.event("prompt", builder.ts, body=text(payload.get("prompt")), data=copy_of(within_s=30))
        case "BeforeTool" | "AfterTool":
            yield from _tool(builder, payload, state)
        case "Notification" if payload.get("notification_type") == "ToolPermission":
            yield _question(builder, payload, state)
        case "AfterAgent" if (reply := text(payload.get("prompt_response")).strip()) != _NO_REPLY:
            # It fires after a failed request too, with no reply and no sign of the failure.
            yield builder.event("message", builder.ts, body=reply, data=filler(within_s=2))
            yield builder.event("turn_end", builder.ts, detail="Turn finished", data=copy_of(within_s=2))
        case "SessionEnd":  # It fires up to three times.
            yield builder.event("session_end", recall(state, start_key, float), detail="Gemini CLI closed it")
