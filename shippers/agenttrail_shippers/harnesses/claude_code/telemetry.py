"""Claude Code's own OpenTelemetry, as sent by 2.1.358.

Prompts, responses and calls have the log's ids. They come as log records. Spans repeat those, and are read only for
what they add: the ends of turns, retries, waits for a person, and tools' output.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from agenttrail.copies import copy_of, filler
from agenttrail.event_data import EventData
from agenttrail.events import Kind, Session, Status, TimelineEvent, Tokens
from agenttrail.ids import digest
from agenttrail.otlp.native import NativeRecord, NativeRequest, Translator
from agenttrail_shippers.bodies import headline
from agenttrail_shippers.event_builder import (
    EventBuilder,
    any_number,
    from_ms,
    input_fields,
    is_true,
    required,
    text_fields,
    whole_number,
)
from agenttrail_shippers.harnesses.claude_code import HARNESS, inputs, records, responses
from agenttrail_shippers.harnesses.claude_code.subagents import helper_job
from agenttrail_shippers.parser import remember
from agenttrail_shippers.values import Record, json_object, text

_TOKENS = ("input", "output", "cache_read", "cache_creation", "cache_creation_1h")
_CONVERSATION = ("repl_main_thread", "sdk", "agent:")  # How the `query_source` of a turn's own request begins.
_PURPOSES = {"generate_session_title": "Title request", "compact": "Compaction request"}
_WITHHELD = "<REDACTED>"
_SHORTEST_WAIT_S = 0.2  # A saved answer is reported as the user's too.
_LONGEST_COMMAND_S = 1
Events = Iterator[TimelineEvent]


def _purpose(values: Record) -> str:
    """Return what a request was for, unless it was for the conversation."""
    source = text(values.get("query_source") or values.get("query_source_safe"))
    if not source or source.startswith((*_CONVERSATION, "agent.")):
        return ""
    return _PURPOSES.get(source, f"Side request: {source}")


def _call(builder: EventBuilder, kind: Kind, values: Record, **fields: Any) -> TimelineEvent:
    return builder.of_call(kind, required(values, "tool_use_id"), text(values.get("tool_name")), **fields)


def _decision(builder: EventBuilder, values: Record, **fields: Any) -> TimelineEvent:
    source, accepted = text(values.get("source")), values.get("decision") == "accept"
    status: Status = "ok" if accepted else "cancelled" if source == "user_abort" else "denied"
    detail = "Denied" if not accepted else "Approved" if source.startswith("user") else f"Allowed by {source}"
    return _call(
        builder, "permission_decision", values, status=status, detail=detail, data=EventData(source=source), **fields
    )


def _user_prompt(builder: EventBuilder, values: Record) -> Events:
    yield builder.start(version=values.get("service.version"))
    content, key = text_fields(values.get("prompt"), _WITHHELD), text(values.get("message.uuid"))
    written = content.get("body", "")
    content.setdefault("detail", inputs.request(written))
    if command := text(values.get("command_name")):
        yield builder.event("command", builder.ts, body=content.get("body", f"/{command}"), data=filler(within_s=2))
    elif inputs.user_row({"content": written}) == "notification":
        data = filler(within_s=2) | EventData(sender=inputs.sender({}, written))
        yield builder.event("message", builder.ts, **content, data=data)
    else:
        yield builder.event("prompt", key or builder.ts, **content, data={} if key else copy_of("turn_id", within_s=30))


def _api_request(builder: EventBuilder, values: Record) -> Events:
    took, request = from_ms(values.get("duration_ms")), text(values.get("request_id"))
    # With no request id, as behind some gateways, the log uses the message's id. It lacks most side requests.
    is_copy = not request and _purpose(values) in ("", _PURPOSES["compact"])
    if builder.session.relation == "subagent":
        yield builder.start(builder.ts - (took or 0), helper=bool(helper_job(builder.session.id, {})) or None)
    data = responses.service(values) | EventData(ttft_s=from_ms(values.get("ttft_ms")))
    yield builder.event(
        "usage",
        request or builder.ts,
        detail=_purpose(values),
        model=text(values.get("model")),
        tokens=Tokens(*(whole_number(values.get(f"{name}_tokens")) for name in _TOKENS)),
        cost_usd=any_number(values.get("cost_usd")) or None,
        duration_s=took,
        data=data | (copy_of("tokens", within_s=60) if is_copy else {}),
    )


def _assistant_response(builder: EventBuilder, values: Record) -> Events:
    if not _purpose(values):
        data = filler(within_s=2) | EventData(may_end_turn=True)
        yield builder.event("message", builder.ts, **text_fields(values.get("response"), _WITHHELD), data=data)


def _api_error(builder: EventBuilder, values: Record) -> Events:
    """It fires for a request's last attempt. The turn goes on if the request was one on the side."""
    data = EventData(
        http_status=whole_number(values.get("status_code")) or None, retried=bool(_purpose(values)) or None
    )
    data |= copy_of("retried", within_s=2)
    yield builder.event("error", builder.ts, status="error", body=text(values.get("error")), data=data)


def _tool_decision(builder: EventBuilder, values: Record) -> Events:
    command = text(json_object(text(values.get("tool_parameters"))).get("full_command"))
    yield _call(builder, "tool_call", values, detail=command)
    yield (decision := _decision(builder, values))
    if decision.status != "ok":  # No result follows.
        yield _call(builder, "tool_result", values, status=decision.status)


def _tool_result(builder: EventBuilder, values: Record) -> Events:
    took, arguments = from_ms(values.get("duration_ms")), json_object(text(values.get("tool_input")))
    yield _call(builder, "tool_call", values, ts=builder.ts - (took or 0), **input_fields(arguments))
    status, why = "ok" if is_true(values.get("success")) else "error", values.get("error") or values.get("error_type")
    yield _call(builder, "tool_result", values, status=status, detail=text(why), duration_s=took)


def _compaction(builder: EventBuilder, values: Record) -> Events:
    if is_true(values.get("success")):
        sizes = EventData(
            tokens_before=whole_number(values.get("pre_tokens")), tokens_after=whole_number(values.get("post_tokens"))
        )
        yield builder.event(
            "compaction",
            builder.ts,
            detail=records.compacted(values.get("trigger")),
            duration_s=from_ms(values.get("duration_ms")),
            data=sizes | copy_of(within_s=30),
        )


def _subagent_completed(builder: EventBuilder, values: Record) -> Events:
    if builder.session.relation == "subagent":
        took, key = from_ms(values.get("duration_ms")), builder.turn_id or builder.ts
        yield builder.event("turn_end", key, detail="Turn finished", duration_s=took, data=copy_of(within_s=2))


_LOGS = {
    "user_prompt": _user_prompt,
    "api_request": _api_request,
    "assistant_response": _assistant_response,
    "api_error": _api_error,
    "tool_decision": _tool_decision,
    "tool_result": _tool_result,
    "compaction": _compaction,
    "subagent_completed": _subagent_completed,
}


def _retries(builder: EventBuilder, span: NativeRecord, request: NativeRequest) -> Events:
    """The span notes when each attempt began, and not why it failed."""
    attempts = [event for event in span.events if event.name == "gen_ai.request.attempt"]
    for number, (failed, following) in enumerate(pairwise(attempts), 1):
        data = EventData(retried=True) | copy_of("retried", within_s=following.ts - failed.ts)
        detail = f"Attempt {number} of a request to the model failed"
        yield builder.event(
            "error", digest(span.span_id, number), ts=failed.ts, status="error", detail=detail, data=data
        )


def _turn_end(builder: EventBuilder, span: NativeRecord, request: NativeRequest) -> Events:
    took, inside = span.ts - (span.start or 0), [each.values for each in request.trace_of(span)]
    requests = [each for each in inside if each.get("span.type") == "llm_request"]
    if all(map(_purpose, requests)) and (requests or took < _LONGEST_COMMAND_S):
        return  # A slash command, such as `/compact` or `/exit`.
    status: Status = "ok"
    detail = "Turn finished"
    if any(
        each.get("error_class") == "aborted" or each.get("source") in ("user_reject", "user_abort") for each in inside
    ):
        status, detail = "cancelled", "Interrupted by the user"
    elif "error.type" in span.values:
        status, detail = "error", span.error or "The request to the model failed"
    data = copy_of(within_s=2)
    yield builder.event("turn_end", span.span_id, status=status, detail=detail, duration_s=took, data=data)


class ClaudeCodeTelemetry:
    def __init__(self) -> None:
        # By call. A wait's span does not say whose it is; its tool's span, which ends later, does.
        self._waits: Record = {}

    def __call__(self, record: NativeRecord, request: NativeRequest) -> Iterable[TimelineEvent] | None:
        if record.service != HARNESS.name and "claude_code." not in record.name + record.body[:12]:
            return None
        name, values = record.name.removeprefix("claude_code."), record.values
        if record.start is None:
            return _LOGS[name](self._builder(record), values) if name in _LOGS else ()
        if name == "tool.blocked_on_user" and text(values.get("source")).startswith("user"):
            answer = {key: values.get(key) for key in ("decision", "source", "tool_use_id", "tool_name")}
            if record.ts - record.start >= _SHORTEST_WAIT_S:
                remember(self._waits, required(values, "tool_use_id"), (record.start, record.ts, answer))
        read = {"llm_request": _retries, "interaction": _turn_end, "tool": self._tool}.get(name)
        return read(self._builder(record), record, request) if read else ()

    def _builder(self, record: NativeRecord) -> EventBuilder:
        values = record.values
        identity = records.identity(required(values, "session.id"), text(values.get("agent_id")))
        session = Session(**identity, host=text(values.get("host.name")) or None)
        return EventBuilder(session, "otlp", record.ts, text(values.get("prompt.id")) or None)

    def _tool(self, builder: EventBuilder, span: NativeRecord, request: NativeRequest) -> Events:
        values = span.values
        if "tool_use_id" not in values:  # Releases before 2.1.
            return
        detail = text(values.get("full_command")) or headline(values)
        yield _call(builder, "tool_call", values, ts=span.start, detail=detail)
        if wait := self._waits.get(values["tool_use_id"]):
            asked_at, answered_at, answer = wait
            yield _call(builder, "permission_request", values, ts=asked_at, status="pending", detail=detail)
            yield _decision(builder, answer, ts=answered_at, duration_s=answered_at - asked_at)
        for event in span.events:
            if event.name == "tool.output" and (
                output := text(event.values.get("output", event.values.get("content")))
            ):
                # Dated early, so that the log record, which knows the status, prevails.
                yield _call(builder, "tool_result", values, ts=span.start, body=output)


def translator(home: Path) -> Translator:
    return ClaudeCodeTelemetry()
