"""Requests as bytes: making them, and halving one that is too large or holds a bad record."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any, NamedTuple

import msgspec
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

LOKI_PUSH = "/loki/api/v1/push"
LOGS = "/v1/logs"
TRACES = "/v1/traces"
REPORT = "/api/ingest/report"
MAX_BYTES = 2**20
_EPOCH = date(1970, 1, 1)
OtlpMessage = ExportLogsServiceRequest | ExportTraceServiceRequest


class Request(NamedTuple):
    path: str
    records: int
    body: bytes


def cut(text: str, most_bytes: int) -> str:
    if len(text) * 4 <= most_bytes or len(encoded := text.encode()) <= most_bytes:
        return text
    return encoded[: most_bytes - 3].decode(errors="ignore") + "…"


def selectable(name: str) -> str:
    """Return the name as a label and a dashboard's menu can hold it.

    Dashboards put a chosen name between backticks, and Grafana has no way to escape one there. Loki parses labels
    with Prometheus's parser, which refuses the character that stands for a damaged one.
    """
    return name.replace("`", "'").replace("\N{REPLACEMENT CHARACTER}", "?")


def day_label(ts: float) -> tuple[str, str]:
    """Return the label that keeps a stream to one day. Loki keeps a chunk of a stream until its newest line expires."""
    return "day", (_EPOCH + timedelta(seconds=int(ts))).isoformat()


def loki_request(streams: list[dict[str, Any]]) -> Request:
    body = msgspec.json.encode({"streams": streams})
    return Request(LOKI_PUSH, sum(len(each["values"]) for each in streams), body)


def empty_request(path: str) -> Request:
    return loki_request([]) if path == LOKI_PUSH else Request(path, 0, b"")


def _groups(message: OtlpMessage) -> tuple[Any, list[Any]]:
    """Return the message's resources, and the records of each. We write one scope for each resource."""
    if isinstance(message, ExportLogsServiceRequest):
        return message.resource_logs, [each.scope_logs[0].log_records for each in message.resource_logs]
    return message.resource_spans, [each.scope_spans[0].spans for each in message.resource_spans]


def otlp_request(message: OtlpMessage) -> Request:
    path = LOGS if isinstance(message, ExportLogsServiceRequest) else TRACES
    _, members = _groups(message)
    return Request(path, sum(map(len, members)), message.SerializeToString())


def _keep(groups: Any, members: list[Any], start: int, end: int) -> None:
    """Delete all but the records from `start` up to `end`, counted across the groups."""
    offset = sum(map(len, members))
    for index, records in reversed([*enumerate(members)]):
        offset -= len(records)
        del records[max(0, end - offset) :]
        del records[: max(0, start - offset)]
        if not records:
            del groups[index]


def _part(request: Request, start: int, end: int) -> Request:
    if request.path == LOKI_PUSH:
        streams = msgspec.json.decode(request.body)["streams"]
        _keep(streams, [each["values"] for each in streams], start, end)
        return loki_request(streams)
    message = (ExportLogsServiceRequest if request.path == LOGS else ExportTraceServiceRequest).FromString(request.body)
    _keep(*_groups(message), start, end)
    return otlp_request(message)


def halves(request: Request) -> list[Request]:
    return [_part(request, 0, request.records // 2), _part(request, request.records // 2, request.records)]


def within_limit(request: Request) -> Iterator[Request]:
    if len(request.body) > MAX_BYTES and request.records > 1:
        for half in halves(request):
            yield from within_limit(half)
    elif request.records:
        yield request
