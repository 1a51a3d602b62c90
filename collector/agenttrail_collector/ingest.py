"""What the OTLP receivers share: the three signals, their limits, and acknowledging only after the commit."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as trace

from agenttrail.cleaning import MAX_BODY
from agenttrail.errors import AgenttrailError, Unavailable
from agenttrail.otlp.decoding import Decoded, decode_logs, decode_spans
from agenttrail.otlp.native import Translator
from agenttrail_collector.fields import protobuf_exceeds
from agenttrail_collector.limits import MAX_FIELDS, MAX_NESTING, MAX_RECORDS, Warnings
from agenttrail_collector.pacing import Pace
from agenttrail_collector.store import Store

TOO_MANY_FIELDS = f"A request can hold {MAX_FIELDS:,} fields at most."


class TooMany(AgenttrailError):
    """The request would be taken in parts."""


@dataclass(frozen=True)
class Signal:
    service: str
    request: type[Message]
    response: Callable[..., Message]
    rejected_field: str
    decode: Callable[[Any], Decoded]
    count: Callable[[Any], int] = lambda request: 0

    def parse(self, body: bytes) -> Message:
        """Raises TooMany or DecodeError."""
        if protobuf_exceeds(MAX_FIELDS, body, self.request):
            raise TooMany(TOO_MANY_FIELDS)
        return self.request.FromString(body)


def undecodable(signal: Signal, error: Exception) -> str:
    """Say so without the error's own words, which can quote the request."""
    cause = type(error).__name__
    return f"The body is not an OTLP {signal.request.__name__}, or is nested over {MAX_NESTING} deep ({cause})."


@dataclass(frozen=True)
class Receiver:
    store: Store
    translators: Sequence[Translator] = ()
    pace: Pace = field(default_factory=Pace)
    _translating: threading.Lock = field(default_factory=threading.Lock)  # A translator may remember things.
    _warnings: Warnings = field(default_factory=Warnings)

    def export(self, signal: Signal, request: Message) -> Message:
        """Store what can be stored, and return the reply.

        Raises:
            Unavailable: Nothing was stored, and the client should send it again.
            TooMany: Nothing was stored.
        """
        if signal.count(request) > MAX_RECORDS:
            raise TooMany(f"A request can hold {MAX_RECORDS:,} records at most.")
        decoded = signal.decode(request)
        with self._translating:
            decoded.translate(self.translators)
        self.pace.note(decoded.terminal)
        cut = {f"text cut to {MAX_BODY:,} characters": decoded.cut} if decoded.cut else {}
        if decoded.events or decoded.terminal or decoded.bookmarks or decoded.refused:
            try:
                self.store.receive(decoded.events, decoded.refused | cut, decoded.terminal, decoded.bookmarks)
            except Unavailable as error:
                self._warnings.tell(f"{error} Senders are told to try again.")
                raise
        if not decoded.refused:
            return signal.response()
        reasons = "; ".join(f"{count}: {reason}" for reason, count in decoded.refused.items())
        return signal.response(
            partial_success={signal.rejected_field: sum(decoded.refused.values()), "error_message": reasons}
        )


_PACKAGE = "opentelemetry.proto.collector"
SIGNALS = {
    "logs": Signal(
        f"{_PACKAGE}.logs.v1.LogsService",
        logs.ExportLogsServiceRequest,
        logs.ExportLogsServiceResponse,
        "rejected_log_records",
        decode_logs,
        lambda request: sum(len(scope.log_records) for each in request.resource_logs for scope in each.scope_logs),
    ),
    "traces": Signal(
        f"{_PACKAGE}.trace.v1.TraceService",
        trace.ExportTraceServiceRequest,
        trace.ExportTraceServiceResponse,
        "rejected_spans",
        decode_spans,
        lambda request: sum(len(scope.spans) for each in request.resource_spans for scope in each.scope_spans),
    ),
    "metrics": Signal(
        f"{_PACKAGE}.metrics.v1.MetricsService",
        metrics.ExportMetricsServiceRequest,
        metrics.ExportMetricsServiceResponse,
        "rejected_data_points",
        lambda request: Decoded(),  # Metrics only sum up what logs and spans tell, so nothing is lost.
    ),
}
