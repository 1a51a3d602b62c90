"""Gemini CLI's own OpenTelemetry, as sent by 0.72.0.

Its log records share no id with the chat's log: a response is matched by its token counts, and a call by its tool,
arguments and time. Its spans repeat the log records, and are not read.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from agenttrail.copies import copy_of, filler, follows_call
from agenttrail.event_data import EventData
from agenttrail.events import Session, Status, TimelineEvent
from agenttrail.ids import digest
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
from agenttrail_shippers.harnesses.gemini_cli import HARNESS, records
from agenttrail_shippers.values import Record, json_object, mapping, mappings, text

_COUNTS = {"input": "input", "output": "output", "cached": "cached_content", "thoughts": "thoughts", "tool": "tool"}
Events = Iterator[TimelineEvent]


def _user_prompt(builder: EventBuilder, values: Record) -> Events:
    yield builder.start()
    yield builder.event("prompt", builder.ts, **text_fields(values.get("prompt")), data=copy_of(within_s=30))


def _parts(response_text: str) -> list[Record]:
    chunks: object = None
    with suppress(ValueError):  # A long response is cut.
        chunks = json.loads(response_text)
    candidates = (each for chunk in mappings(chunks) or [mapping(chunks)] for each in mappings(chunk.get("candidates")))
    return [part for each in candidates for part in mappings(mapping(each.get("content")).get("parts"))]


def _api_response(builder: EventBuilder, values: Record) -> Events:
    role = text(values.get("role")) or "main"
    aside = role.startswith("utility")  # Routing, summaries and the like, which the log leaves out.
    used = records.tokens({ours: whole_number(values.get(f"{theirs}_token_count")) for ours, theirs in _COUNTS.items()})
    yield builder.event(
        "usage",
        (builder.ts, *used),
        detail=f"Side request: {role}" if aside else "",
        model=text(values.get("model")),
        tokens=used,
        duration_s=from_ms(values.get("duration_ms")),
        data={} if aside else copy_of("tokens", subagents=True),
    )
    parts = _parts(text(values.get("response_text")))
    reply = "".join(text(part.get("text")) for part in parts if not part.get("thought"))
    if role == "main" and (reply or not parts):
        last = not any("functionCall" in part for part in parts)
        data = filler(within_s=2) | EventData(may_end_turn=last or None)
        yield builder.event("message", builder.ts, **text_fields(reply), data=data)


def _api_error(builder: EventBuilder, values: Record) -> Events:
    code, error = whole_number(values.get("status_code")), text(values.get("error"))
    if "abort" in (text(values.get("error.type")) + error[:40]).lower():  # Esc.
        return
    goes_on = may_be_retried(code) or values.get("role", "main") != "main"
    data = EventData(http_status=code or None, retried=goes_on or None) | copy_of(within_s=2, subagents=True)
    message = text(mapping(json_object(error).get("error")).get("message")) or error
    yield builder.event("error", builder.ts, status="error", body=message, data=data)


def _tool_call(builder: EventBuilder, values: Record) -> Events:
    tool, took = required(values, "function_name"), from_ms(values.get("duration_ms"))
    arguments, decision = json_object(text(values.get("function_args"))), text(values.get("decision"))
    call, began = (digest(builder.ts, tool, took, arguments), tool), builder.ts - (took or 0)
    yield builder.of_call(
        "tool_call", *call, ts=began, **input_fields(arguments), data=copy_of("tool", "detail", subagents=True)
    )
    status: Status = "denied" if decision == "reject" else "ok" if is_true(values.get("success")) else "error"
    if status == "denied":
        yield builder.of_call("permission_decision", *call, status=status, detail="Denied", data=follows_call())
    elif decision:
        yield builder.of_call("permission_decision", *call, detail="Allowed", data=follows_call())
    ran, why = None if status == "denied" else took, text(values.get("error"))
    yield builder.of_call("tool_result", *call, status=status, body=why, duration_s=ran, data=follows_call())


_LOGS = {
    "gemini_cli.user_prompt": _user_prompt,
    "gemini_cli.api_response": _api_response,
    "gemini_cli.api_error": _api_error,
    "gemini_cli.tool_call": _tool_call,
}


def _translate(record: NativeRecord, request: NativeRequest) -> Iterable[TimelineEvent] | None:
    if record.service != HARNESS.name and not record.name.startswith("gemini_cli."):
        return None
    if record.name not in _LOGS:
        return ()
    values = record.values
    session = Session(HARNESS.name, required(values, "session.id"), host=text(values.get("host.name")) or None)
    return _LOGS[record.name](
        EventBuilder(session, "otlp", parse_time(values.get("event.timestamp")) or record.ts), values
    )


def translator(home: Path) -> Translator:
    return _translate
