"""Codex's own OpenTelemetry, as sent by 0.144.6 and 0.177.4.

Calls and turns have the rollout's ids. Responses have none, and are matched by their token counts. Of the spans only a
turn's is read: the others are internal, and those of 0.77.0 hold a command's whole environment.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from agenttrail.copies import copy_of, filler
from agenttrail.event_data import EventData
from agenttrail.events import TEXT_NOT_SENT, Session, Status, TimelineEvent
from agenttrail.otlp.native import NativeRecord, NativeRequest, Translator
from agenttrail.times import parse_time
from agenttrail_shippers.event_builder import (
    EventBuilder,
    from_ms,
    input_fields,
    is_true,
    may_be_retried,
    required,
    text_fields,
    whole_number,
)
from agenttrail_shippers.harnesses.codex import HARNESS, records, scripts
from agenttrail_shippers.parser import remember
from agenttrail_shippers.values import Record, json_object, text

_COUNTS = {
    "input_tokens": "input_token_count",
    "output_tokens": "output_token_count",
    "cached_input_tokens": "cached_token_count",
    "cache_write_input_tokens": "cache_write_token_count",
}
_WITHHELD = "[REDACTED]"
_INNER = "exec-"  # How the id of a tool that a script ran begins.
_IN_A_TERMINAL = "codex-tui"
_TITLE_THREAD = {"originator": _IN_A_TERMINAL, "approval_policy": "never", "sandbox_policy": "read-only"}
_TITLE_FOLLOWS_S = 1
Events = Iterator[TimelineEvent]


def _failure(builder: EventBuilder, values: Record) -> Events:
    if message := text(values.get("error.message")):
        code = whole_number(values.get("http.response.status_code"))
        # The last attempt's failure is also the rollout's, which then says that it was fatal.
        data = EventData(http_status=code or None, retried=may_be_retried(code) or None) | copy_of(within_s=0.5)
        yield builder.event("error", builder.ts, status="error", body=message, data=data)


def _usage(builder: EventBuilder, values: Record, detail: str = "") -> Events:
    """A `detail` names a request on the side, which no rollout has."""
    if "input_token_count" in values:
        used = records.tokens({ours: whole_number(values.get(theirs)) for ours, theirs in _COUNTS.items()})
        data = EventData(ttft_s=from_ms(values.get("ttft_ms"))) | ({} if detail else copy_of("tokens", within_s=600))
        data["service_tier"] = records.service_tier(values.get("service_tier"))
        model = text(values.get("model"))
        yield builder.event("usage", (builder.ts, *used), detail=detail, model=model, tokens=used, data=data)


def _decision(builder: EventBuilder, values: Record) -> Events:
    source, decision = text(values.get("source")).lower(), text(values.get("decision"))
    call, data = (required(values, "call_id"), text(values.get("tool_name"))), EventData(source=source)
    if decision.startswith("approved"):
        detail = "Approved" if source == "user" else f"Allowed by {source}"
        approval = builder.of_call("permission_decision", *call, detail=detail, data=data)
        if source == "user" and call[0].startswith(_INNER):  # The hook's request for it names no call either.
            approval.call_id = None
        yield approval
    else:  # Inside a script, the rollout has it under the script's id.
        data |= copy_of("status", within_s=5)
        yield builder.of_call("permission_decision", *call, status="denied", detail="Denied", data=data)


def _result(builder: EventBuilder, values: Record) -> Events:
    call_id, tool, source = required(values, "call_id"), text(values.get("tool_name")), text(values.get("arguments"))
    output, took = records.read_output(text(values.get("output"))), from_ms(values.get("duration_ms"))
    # `success` is true for a command that failed, so the output decides.
    status: Status = "error" if output.status == "ok" and not is_true(values.get("success")) else output.status
    arguments, data = json_object(source), EventData(exit_code=output.exit_code)
    if isinstance(arguments.get("command"), list):
        arguments["command"] = records.command_text(arguments["command"])
    call_fields = input_fields(arguments) if arguments else {"detail": scripts.summary(source), "body": source}
    if not call_id.startswith(_INNER):
        yield builder.of_call("tool_call", call_id, tool, ts=builder.ts - (took or 0), **call_fields)
        yield builder.of_call("tool_result", call_id, tool, status=status, body=output.text, duration_s=took, data=data)
    elif tool == "exec_command":
        body = f"{call_fields['detail']}\n{output.text}".strip()
        yield builder.of_call(
            "command", call_id, tool, status=status, detail=call_fields["detail"], body=body, data=filler()
        )


def _between_agents(record: NativeRecord, ts: float) -> Events:
    values = record.values
    if values.get("state") != "send":
        return
    sender, receiver = required(values, "sender_thread_id"), required(values, "receiver_thread_id")
    if values.get("kind") == "spawn":
        child = Session(HARNESS.name, receiver, relation="subagent", parent_id=sender, root_id=sender)
        builder = EventBuilder(child, "otlp", ts)
        yield builder.start()
        yield builder.event(
            "message", ts, **text_fields(values.get("content"), _WITHHELD), data=filler() | {"sender": "parent"}
        )
    elif values.get("kind") == "result":
        builder = EventBuilder(Session(HARNESS.name, sender), "otlp", ts)
        yield builder.event("turn_end", ts, detail="Turn finished", data=filler())


class CodexTelemetry:
    def __init__(self) -> None:
        self._last_prompted: Record = {}  # By host: the thread that was last prompted, and when.
        self._titled: Record = {}  # By a thread that only makes a title: the thread that it names.
        self._replying: Record = {}  # By thread: whether the response's latest item is text.
        self._opened: Record = {}  # By a thread in a terminal: when it was opened, and by which release.

    def __call__(self, record: NativeRecord, request: NativeRequest) -> Iterable[TimelineEvent] | None:
        values = record.values
        if not record.service.startswith(("codex_", "codex-")) and not record.name.startswith("codex."):
            return None
        ts = parse_time(values.get("event.timestamp")) or record.ts
        if record.name == "codex.agent_communication":
            return _between_agents(record, ts)
        thread = text(values.get("thread.id" if record.name == "session_task.turn" else "conversation.id"))
        if not thread:
            return ()
        host = text(values.get("host.name"))
        if record.name == "codex.conversation_starts" and _TITLE_THREAD.items() <= values.items():
            prompted, at = self._last_prompted.get(host, (thread, 0))
            if prompted != thread and 0 <= ts - at < _TITLE_FOLLOWS_S:
                remember(self._titled, thread, prompted)
        builder = EventBuilder(Session(HARNESS.name, self._titled.get(thread, thread), host=host or None), "otlp", ts)
        if thread in self._titled:
            return _usage(builder, values, "Title request")
        return self._events(builder, record)

    def _events(self, builder: EventBuilder, record: NativeRecord) -> Events:
        values, thread = record.values, builder.session.id
        match record.name:
            case "codex.conversation_starts" if values.get("originator") == _IN_A_TERMINAL:
                # It begins with its first prompt, as its rollout does. Until then nothing tells which terminal shows
                # it, so under `run` it would be a second card.
                remember(self._opened, thread, (builder.ts, values.get("app.version")))
            case "codex.conversation_starts":
                yield builder.start(version=values.get("app.version"), output_in_context=True)
            case "codex.user_prompt":
                if opened := self._opened.get(thread):  # It is kept, in case this request has to be sent again.
                    yield builder.start(opened[0], version=opened[1], output_in_context=True)
                remember(self._last_prompted, builder.session.host or "", (thread, builder.ts))
                fields = text_fields(values.get("prompt"), _WITHHELD)
                if request := records.request(text(values.get("prompt"))):
                    fields["detail"] = request
                yield builder.event("prompt", builder.ts, **fields, data=filler())
            case "codex.api_request":
                yield from _failure(builder, values)
            case "codex.sse_event" | "codex.websocket_event":
                yield from self._streamed(builder, values)
            case "codex.tool_decision":
                yield from _decision(builder, values)
            case "codex.tool_result":
                yield from _result(builder, values)
            case "session_task.turn" if record.start:
                turn, took = required(values, "turn.id"), record.ts - record.start
                yield builder.event(
                    "turn_end", turn, turn_id=turn, detail="Turn finished", duration_s=took, data=filler()
                )

    def _streamed(self, builder: EventBuilder, values: Record) -> Events:
        kind, thread = values.get("event.kind"), builder.session.id
        if kind in ("response.output_item.added", "response.output_text.delta"):
            remember(self._replying, thread, kind.endswith("delta"))
        yield from _failure(builder, values)
        yield from _usage(builder, values)
        if "input_token_count" in values and self._replying.pop(thread, False):
            yield builder.event("message", builder.ts, detail=TEXT_NOT_SENT, data=filler() | {"may_end_turn": True})


def translator(home: Path) -> Translator:
    return CodexTelemetry()
