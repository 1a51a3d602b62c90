"""Native telemetry: the OpenTelemetry records that a harness sends by itself, before they are translated to events."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from agenttrail.events import TimelineEvent

if TYPE_CHECKING:  # Every source imports this module, and reading logs needs no protobuf.
    from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
    from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
    from opentelemetry.proto.trace.v1.trace_pb2 import Span


def _plain(value: "AnyValue") -> Any:
    match which := value.WhichOneof("value"):
        case "array_value":
            return [_plain(item) for item in value.array_value.values]
        case "kvlist_value":
            return plain_values(value.kvlist_value.values)
    return getattr(value, which) if which else None


def plain_values(attributes: Iterable["KeyValue"]) -> dict[str, Any]:
    return {each.key: value for each in attributes if (value := _plain(each.value)) is not None}


def seconds_of(unix_nano: int) -> float:
    return unix_nano // 1000 / 1_000_000


@dataclass
class NativeRecord:
    """A log record, a span, or an event inside a span. Ids are in hex, and empty where there is none."""

    name: str
    ts: float  # For a span, this is its end.
    values: dict[str, Any]  # Its resource's attributes and its own, which win.
    start: float | None = None  # Only a span has one.
    trace_id: str = ""
    span_id: str = ""
    parent_id: str = ""
    error: str | None = None  # The message of a span that failed, which may be empty.
    events: list["NativeRecord"] = field(default_factory=list)
    body: str = ""

    @property
    def service(self) -> str:
        return str(self.values.get("service.name", ""))

    @classmethod
    def of_log(cls, record: "LogRecord", values: dict[str, Any]) -> "NativeRecord":
        ts = seconds_of(record.time_unix_nano or record.observed_time_unix_nano)
        name = str(values.get("event.name") or record.event_name)
        return cls(name, ts, values, None, record.trace_id.hex(), record.span_id.hex(), body=record.body.string_value)

    @classmethod
    def of_span(cls, span: "Span", values: dict[str, Any]) -> "NativeRecord":
        return cls(
            span.name,
            seconds_of(span.end_time_unix_nano),
            values,
            seconds_of(span.start_time_unix_nano),
            span.trace_id.hex(),
            span.span_id.hex(),
            span.parent_span_id.hex(),
            span.status.message if span.status.code == span.status.STATUS_CODE_ERROR else None,
            [cls(each.name, seconds_of(each.time_unix_nano), plain_values(each.attributes)) for each in span.events],
        )


@dataclass
class NativeRequest:
    """The native records of one request. A trace is often spread over several requests."""

    records: Sequence[NativeRecord]

    @cached_property
    def _traces(self) -> dict[str, list[NativeRecord]]:
        traces: dict[str, list[NativeRecord]] = {}
        for record in self.records:
            traces.setdefault(record.trace_id, []).append(record)
        return traces

    def trace_of(self, record: NativeRecord) -> list[NativeRecord]:
        return self._traces[record.trace_id]


# A translator returns a record's events, which the caller cleans. It returns no events for a record that it knows but
# does not map, and None for another harness's record. If it raises, only that record is counted as refused.
Translator = Callable[[NativeRecord, NativeRequest], Iterable[TimelineEvent] | None]
