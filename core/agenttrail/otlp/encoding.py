"""Events, terminal records and bookmarks as OTLP requests."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, TypeVar

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_ERROR, SEVERITY_NUMBER_INFO, SEVERITY_NUMBER_WARN
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from agenttrail.bookmarks import Bookmark
from agenttrail.events import FAILURES, TimelineEvent
from agenttrail.otlp.attributes import (
    BOOKMARK_ATTRIBUTES,
    CONTEXT_ATTRIBUTES,
    DATA_ATTRIBUTE,
    EVENT_ATTRIBUTES,
    RECORDING_ATTRIBUTE,
    REPOSITORY_NAME,
    SCOPE,
    SESSION_ATTRIBUTES,
    TOKEN_ATTRIBUTES,
    VERSION,
)
from agenttrail.otlp.span_tree import OPERATIONS, PlacedSpan, placed, span_of, trace_id
from agenttrail.repositories.names import short_name
from agenttrail.terminal import HARNESS, LINE_RUN, TerminalRecord, runs
from agenttrail.times import microseconds

T = TypeVar("T", TimelineEvent, Bookmark, PlacedSpan)
_PROVIDERS = {"claude": "anthropic", "gpt": "openai", "gemini": "gcp.gemini"}


def _put(add: Callable[..., KeyValue], values: Iterable[tuple[str, object]]) -> None:
    for key, value in values:
        if isinstance(value, str) and value:
            add(key=key).value.string_value = value
        elif isinstance(value, int):
            add(key=key).value.int_value = value
        elif isinstance(value, float):
            add(key=key).value.double_value = value


def _attributes(event: TimelineEvent) -> Iterator[tuple[str, object]]:
    yield SESSION_ATTRIBUTES["id"], event.session.id
    for field_name, (key, _) in EVENT_ATTRIBUTES.items():
        yield key, getattr(event, field_name)
    if used := event.tokens:  # The conventions count cached tokens as input.
        yield from zip(TOKEN_ATTRIBUTES, (used.input + used.cache_read + used.cache_write, *used[1:]), strict=True)
    if event.data:
        yield from (
            (key, value) for name, key in CONTEXT_ATTRIBUTES.items() if type(value := event.data.get(name)) is int
        )
        yield DATA_ATTRIBUTE, json.dumps(event.data, ensure_ascii=False, separators=(",", ":"))


def _by_session(batch: Iterable[T], add: Callable[[], Any]) -> Iterator[tuple[Any, Iterable[T]]]:
    for session, members in groupby(batch, lambda event: event.session):
        group = add()
        fields = ((key, getattr(session, field_name)) for field_name, key in SESSION_ATTRIBUTES.items())
        _put(group.resource.attributes.add, fields)
        _put(group.resource.attributes.add, [(REPOSITORY_NAME, short_name(session.repository or ""))])
        yield group, members


def encode_logs(batch: Sequence[TimelineEvent]) -> ExportLogsServiceRequest:
    request = ExportLogsServiceRequest()
    for group, members in _by_session(batch, request.resource_logs.add):
        records = group.scope_logs.add(scope={"name": SCOPE, "version": VERSION}).log_records
        for event in members:
            record = records.add(
                time_unix_nano=microseconds(event.ts) * 1000,
                event_name=f"agenttrail.{event.kind}",
                trace_id=trace_id(event.session),
                span_id=span_of(event),
            )
            if event.status == "error":
                record.severity_number, record.severity_text = SEVERITY_NUMBER_ERROR, "ERROR"
            elif event.status in FAILURES:
                record.severity_number, record.severity_text = SEVERITY_NUMBER_WARN, "WARN"
            else:
                record.severity_number, record.severity_text = SEVERITY_NUMBER_INFO, "INFO"
            if event.body:
                record.body.string_value = event.body
            _put(record.attributes.add, _attributes(event))
    return request


def encode_terminal(batch: Sequence[TerminalRecord], in_runs: bool = False) -> ExportLogsServiceRequest:
    """`in_runs` is only for a collector that has said that it accepts `LINE_RUN`."""
    request = ExportLogsServiceRequest()
    for (recording, kind), members in groupby(batch, attrgetter("recording", "kind")):
        records = list(members)
        if in_runs and kind == "terminal_line" and "\n" not in "".join([each.text for each in records]):
            kind, bodies = LINE_RUN, ((run[0], "\n".join([each.text for each in run])) for run in runs(records))
        else:
            bodies = ((each, each.text) for each in records)
        group = request.resource_logs.add()  # What they share goes on the resource, since lines are many and short.
        shared = {"service.name": HARNESS, RECORDING_ATTRIBUTE: recording, "agenttrail.kind": kind}
        _put(group.resource.attributes.add, shared.items())
        add = group.scope_logs.add(scope={"name": SCOPE, "version": VERSION}).log_records.add
        for each, body in bodies:
            record = add(time_unix_nano=microseconds(each.ts) * 1000)
            record.body.string_value = body
            record.attributes.add(key="agenttrail.seq").value.int_value = each.seq
    return request


def encode_bookmarks(batch: Sequence[Bookmark]) -> ExportLogsServiceRequest:
    request = ExportLogsServiceRequest()
    for group, members in _by_session(batch, request.resource_logs.add):
        add = group.scope_logs.add(scope={"name": SCOPE, "version": VERSION}).log_records.add
        for each in members:
            record = add(time_unix_nano=microseconds(each.ts) * 1000, trace_id=trace_id(each.session))
            record.event_name, record.body.string_value = "agenttrail.bookmark", each.label
            fields = ((key, getattr(each, field_name) or None) for field_name, key in BOOKMARK_ATTRIBUTES.items())
            _put(record.attributes.add, [("agenttrail.kind", "bookmark"), *fields])
    return request


def encode_spans(batch: Sequence[TimelineEvent]) -> ExportTraceServiceRequest:
    return encode_placed([span for event in batch if (span := placed(event))])


def encode_placed(batch: Sequence[PlacedSpan]) -> ExportTraceServiceRequest:
    request = ExportTraceServiceRequest()
    for group, members in _by_session(batch, request.resource_spans.add):
        spans = group.scope_spans.add(scope={"name": SCOPE, "version": VERSION}).spans
        for event, name, span_id, parent_id, tool_input in members:
            end = microseconds(event.ts)
            span = spans.add(
                trace_id=trace_id(event.session),
                span_id=span_id,
                parent_span_id=parent_id,
                name=name,
                kind=Span.SPAN_KIND_CLIENT if event.kind == "usage" else Span.SPAN_KIND_INTERNAL,
                start_time_unix_nano=(end - microseconds(event.duration_s or 0)) * 1000,
                end_time_unix_nano=end * 1000,
            )
            provider = _PROVIDERS.get((event.model or "").partition("-")[0])
            extras = [
                ("gen_ai.operation.name", OPERATIONS.get(event.kind)),
                ("gen_ai.provider.name", provider),
                ("gen_ai.tool.call.arguments", tool_input),
            ]
            if event.status in FAILURES:
                span.status.code = Status.STATUS_CODE_ERROR
                extras.append(("error.type", event.status))
            _put(span.attributes.add, [*_attributes(event), *extras])
    return request
