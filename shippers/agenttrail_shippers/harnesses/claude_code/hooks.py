"""Claude Code's hooks, as fired by 2.1.358.

Calls and turns have the log's ids. A prompt has none of its own, and is matched by its turn. A permission prompt's
`Notification` names no call or subagent, so it is paired with the newest call that is still open. No hook fires for an
answer to it, or for Esc. `PermissionRequest` is read but never installed: a silent one is reported to deny calls under
remote control.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from agenttrail.cleaning import safe_line, safe_text
from agenttrail.copies import copy_of, filler, follows_call
from agenttrail.event_data import EventData
from agenttrail.events import Session, Status, TimelineEvent
from agenttrail.ids import digest
from agenttrail_shippers.bodies import arguments_text, content_text, headline
from agenttrail_shippers.event_builder import EventBuilder, input_fields, required
from agenttrail_shippers.harnesses.claude_code import inputs, records
from agenttrail_shippers.parser import recall, remember
from agenttrail_shippers.source import Machine
from agenttrail_shippers.values import Record, count, mapping, seconds, text

_NOTIFIED_AFTER_S = 5  # A prompt has been open for at least this long when its `Notification` fires.
_MOST_OPEN_CALLS = 16
_GIVE_WINDOW = ("tool_call", "tool_result", "turn_end")
_COMMAND = re.compile(r"/[\w:-]+(?:\s|$)")


class _OpenCall(NamedTuple):
    """It is saved as a list."""

    call_id: str
    agent_id: str
    tool: str
    detail: str
    began: float


def _open_calls(payload: Record, state: Record) -> list[_OpenCall]:
    """Return the calls of a session and its subagents that have no result yet, oldest first."""
    return recall(state, digest(payload["session_id"], "open"), list[_OpenCall]) or []


def _track_calls(payload: Record, ts: float, state: Record) -> None:
    calls, call_id = _open_calls(payload, state), text(payload.get("tool_use_id"))
    agent_id = text(payload.get("agent_id"))
    match payload.get("hook_event_name"):
        case "PreToolUse" if call_id:
            detail = safe_line(safe_text(headline(mapping(payload.get("tool_input")))))
            calls.append(_OpenCall(call_id, agent_id, text(payload.get("tool_name")), detail, ts))
        case "PostToolUse" | "PostToolUseFailure":
            calls = [call for call in calls if call.call_id != call_id]
        case "UserPromptSubmit" | "Stop" | "SubagentStop" | "StopFailure":  # A denied call has no hook of its own.
            calls = [call for call in calls if call.agent_id != agent_id]
        case "SessionEnd":
            calls = []
    state.pop(key := digest(payload["session_id"], "open"), None)
    if calls:
        remember(state, key, calls[-_MOST_OPEN_CALLS:])


def _asks_permission(payload: Record) -> bool:
    if kind := payload.get("notification_type"):
        return bool(kind == "permission_prompt")
    return text(payload.get("message")).startswith("Claude needs your permission")  # Release 1.0 gives no type.


def _question(builder: EventBuilder, payload: Record, state: Record) -> TimelineEvent:
    """It is dated back to when it was surely open, so that an answer that came just now still follows it."""
    asked_at = builder.ts - _NOTIFIED_AFTER_S
    if not (calls := _open_calls(payload, state)):
        message = text(payload.get("message"))
        data = EventData(asks=message or None)
        return builder.event("permission_request", builder.ts, ts=asked_at, status="pending", detail=message, data=data)
    # A call that began after the prompt opened is not the one that waits.
    call = next((call for call in reversed(calls) if call.began <= asked_at), calls[-1])
    builder = replace(
        builder, session=replace(builder.session, **records.identity(payload["session_id"], call.agent_id))
    )
    fields: Record = {"status": "pending", "detail": call.detail, "data": follows_call()}
    return builder.of_call("permission_request", call.call_id, call.tool, ts=max(asked_at, call.began), **fields)


def _output(response: object) -> str:
    if not isinstance(response, dict):
        return content_text(response)
    if "stdout" in response:
        return "\n".join(filter(None, (text(response["stdout"]), text(response.get("stderr")))))
    if "file" in response:  # A picture has its bytes here, and no content.
        return text(mapping(response["file"]).get("content"))
    if "filePath" in response:  # An edit repeats the whole file.
        return text(response["filePath"])
    return content_text(response.get("content")) or arguments_text(response)


def _prompt(builder: EventBuilder, prompt: str) -> TimelineEvent:
    key = (builder.turn_id or builder.ts, prompt)
    if _COMMAND.match(prompt):
        return builder.event("command", key, body=prompt, data=filler())
    content: Record = {"body": prompt, "detail": inputs.request(prompt)}
    if inputs.user_row({"content": prompt}) == "notification":
        return builder.event("message", key, **content, data=filler() | {"sender": inputs.sender({}, prompt)})
    return builder.event("prompt", key, **content, data=copy_of("turn_id", within_s=None if builder.turn_id else 30))


def _tool(builder: EventBuilder, hook: str, payload: Record, state: Record) -> TimelineEvent:
    tool, arguments = required(payload, "tool_name"), mapping(payload.get("tool_input"))
    # A request for permission may name no call. It is found by its input, unless another hook has changed that.
    by_input, by_tool = digest(builder.session.key, tool, arguments), digest(builder.session.key, tool)
    if hook == "PermissionRequest":
        call_id = text(payload.get("tool_use_id")) or recall(state, by_input, str) or recall(state, by_tool, str)
        fields: Record = {"tool": tool, "call_id": call_id, "data": follows_call(), **input_fields(arguments)}
        return builder.event("permission_request", call_id or builder.ts, status="pending", **fields)
    call_id = required(payload, "tool_use_id")
    if hook == "PreToolUse":
        for key in (by_input, by_tool):
            remember(state, key, call_id)
        return builder.of_call("tool_call", call_id, tool, **input_fields(arguments))
    status: Status = "ok" if hook == "PostToolUse" else "cancelled" if payload.get("is_interrupt") else "error"
    body = text(payload.get("error")) or _output(payload.get("tool_response"))
    took = seconds(payload.get("duration_ms"))
    return builder.of_call("tool_result", call_id, tool, status=status, body=body, duration_s=took)


def _stop(builder: EventBuilder, failed: bool, reply: str) -> Iterator[TimelineEvent]:
    turn = builder.turn_id or builder.ts
    if failed:
        reply = reply or "The request to the model failed"
        yield builder.event("error", turn, status="error", body=reply, data=copy_of("turn_id", "retried"))
        yield builder.event("turn_end", turn, status="error", detail=reply, data=copy_of("turn_id", within_s=2))
        return
    if reply:
        yield builder.event("message", (turn, reply), body=reply, data=filler(within_s=2))
    yield builder.event("turn_end", turn, detail="Turn finished", data=copy_of("turn_id", within_s=2))


def _with_window(event: TimelineEvent, payload: Record, state: Record) -> TimelineEvent:
    """Add the context's window, which the log lacks. Once for each turn, model and kind of event saves room."""
    window = count(mapping(payload.get("context_window")).get("context_window_size"))
    key, said = digest(event.session.key, event.kind, "window"), digest(event.turn_id, payload.get("model"), window)
    if window and event.kind in _GIVE_WINDOW and (not event.turn_id or recall(state, key, str) != said):
        remember(state, key, said)
        event.data = {**event.data, **EventData(context_window=window)}
    return event


def read_hook(payload: Record, ts: float, machine: Machine, state: Record) -> Iterator[TimelineEvent]:
    hook, agent_id = payload.get("hook_event_name"), text(payload.get("agent_id"))
    if agent_id and not payload.get("agent_type"):  # Claude Code's own helpers, such as the one that compacts.
        return
    session = Session(
        **records.identity(required(payload, "session_id"), agent_id),
        project=text(payload.get("cwd")) or None,
        host=machine.host,
        agent=machine.agent,
        ticket=machine.ticket,
    )
    builder = EventBuilder(session, "hook", ts, text(payload.get("prompt_id")) or None)
    _track_calls(payload, ts, state)
    match hook:
        case "SessionStart" | "SubagentStart":
            yield builder.start()
        case "UserPromptSubmit":
            yield _prompt(builder, text(payload.get("prompt")))
        case "PreToolUse" | "PermissionRequest" | "PostToolUse" | "PostToolUseFailure":
            yield (event := _with_window(_tool(builder, hook, payload, state), payload, state))
            if hook == "PostToolUse" and (edit := records.applied(mapping(payload.get("tool_response")))):
                yield builder.of_call("diff", event.call_id or "", event.tool or "", **edit.fields())
        case "Notification" if _asks_permission(payload):
            yield _question(builder, payload, state)
        case "PostCompact":
            summary, detail = text(payload.get("compact_summary")), records.compacted(payload.get("trigger"))
            yield builder.event("compaction", (builder.turn_id, summary), detail=detail, body=summary, data=copy_of())
        case "Stop" | "SubagentStop" | "StopFailure":
            for event in _stop(builder, hook == "StopFailure", text(payload.get("last_assistant_message"))):
                yield _with_window(event, payload, state)
        case "SessionEnd":
            yield builder.event("session_end", builder.turn_id or ts, detail=records.CLOSED, data=copy_of())
