"""Requests as bytes: making them, and halving one that is too large or holds a bad record."""

import json
from collections.abc import Iterator
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from agenttrail_collector.export.ledger import Parcel

LOKI_PUSH = "/loki/api/v1/push"
LOGS = "/v1/logs"
TRACES = "/v1/traces"
REPORT = "/api/ingest/report"
MAX_BYTES = 2**20
Request = ExportLogsServiceRequest | ExportTraceServiceRequest


def cut(text: str, most_bytes: int) -> str:
    if len(text) * 4 <= most_bytes or len(encoded := text.encode()) <= most_bytes:
        return text
    return encoded[: most_bytes - 3].decode(errors="ignore") + "…"


def selectable(name: str) -> str:
    """Dashboards put a chosen name between backticks, and Grafana has no way to escape one there."""
    return name.replace("`", "'")


def loki_parcel(streams: list[dict[str, Any]]) -> Parcel:
    body = json.dumps({"streams": streams}, ensure_ascii=False, separators=(",", ":"))
    return Parcel(LOKI_PUSH, sum(len(each["values"]) for each in streams), body.encode())


def empty_parcel(path: str) -> Parcel:
    return loki_parcel([]) if path == LOKI_PUSH else Parcel(path, 0, b"")


def _groups(request: Request) -> tuple[Any, list[Any]]:
    """Return the request's resources, and the records of each. We write one scope to a resource."""
    if isinstance(request, ExportLogsServiceRequest):
        return request.resource_logs, [each.scope_logs[0].log_records for each in request.resource_logs]
    return request.resource_spans, [each.scope_spans[0].spans for each in request.resource_spans]


def otlp_parcel(request: Request) -> Parcel:
    path = LOGS if isinstance(request, ExportLogsServiceRequest) else TRACES
    return Parcel(path, sum(map(len, _groups(request)[1])), request.SerializeToString())


def _keep(groups: Any, members: list[Any], start: int, end: int) -> None:
    """Delete all but the records from `start` up to `end`, counted across the groups."""
    offset = sum(map(len, members))
    for index, records in reversed([*enumerate(members)]):
        offset -= len(records)
        del records[max(0, end - offset) :]
        del records[: max(0, start - offset)]
        if not records:
            del groups[index]


def _part(parcel: Parcel, start: int, end: int) -> Parcel:
    if parcel.path == LOKI_PUSH:
        streams = json.loads(parcel.body)["streams"]
        _keep(streams, [each["values"] for each in streams], start, end)
        return loki_parcel(streams)
    request = (ExportLogsServiceRequest if parcel.path == LOGS else ExportTraceServiceRequest).FromString(parcel.body)
    _keep(*_groups(request), start, end)
    return otlp_parcel(request)


def halves(parcel: Parcel) -> list[Parcel]:
    return [_part(parcel, 0, parcel.records // 2), _part(parcel, parcel.records // 2, parcel.records)]


def within_limit(parcel: Parcel) -> Iterator[Parcel]:
    if len(parcel.body) > MAX_BYTES and parcel.records > 1:
        for half in halves(parcel):
            yield from within_limit(half)
    elif parcel.records:
        yield parcel
