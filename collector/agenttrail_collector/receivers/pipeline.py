"""What the OTLP receivers share: the three signals, their capacity, and acknowledging only after the commit."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, cast

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as trace

from agenttrail.cleaning import MAX_BODY
from agenttrail.errors import Unavailable
from agenttrail.otlp.decoding import Decoded, decode_logs, decode_spans
from agenttrail.otlp.native import Translator
from agenttrail_collector.receivers.bodies import Room
from agenttrail_collector.receivers.limits import Warnings
from agenttrail_collector.receivers.pacing import Pace
from agenttrail_collector.store.writer import Store

_TOO_LARGE = "a record or its resource is too large to decode"


@dataclass(frozen=True)
class Signal:
    service: str
    request: type[Message]
    response: Callable[..., Message]
    rejected_field: str
    decode: Callable[[Any], Decoded]
    part_weight: int = 2 * 2**20  # What is decoded at one time: see parts.py.
    is_dense: bool = True  # Whether a few bytes of one record can become many objects, as a span's events do.
    is_stored: bool = True

    @property
    def descriptor(self) -> Descriptor:
        return cast(Descriptor, self.request.DESCRIPTOR)

    def reply(self, refused: Mapping[str, int]) -> Message:
        if not refused:
            return self.response()
        reasons = "; ".join(f"{count}: {reason}" for reason, count in refused.items())
        return self.response(partial_success={self.rejected_field: sum(refused.values()), "error_message": reasons})


class Capacity:
    """What the requests over HTTP and gRPC compete for: see intake.py."""

    def __init__(self) -> None:
        self.room = Room()
        # One thread for each, since the allocator also keeps each thread's freed memory apart.
        self.dividing = ThreadPoolExecutor(1, "otlp-dividing")
        self.storing = ThreadPoolExecutor(1, "otlp-storing")


@dataclass(frozen=True)
class Receiver:
    store: Store
    translators: Sequence[Translator] = ()
    pace: Pace = field(default_factory=Pace)
    capacity: Capacity = field(default_factory=Capacity)
    _translating: threading.Lock = field(default_factory=threading.Lock)  # A translator may remember things.
    _warnings: Warnings = field(default_factory=Warnings)

    def store_part(self, signal: Signal, request: Message, cut: int = 0, left_out: int = 0) -> dict[str, int]:
        """Store what can be stored, and return what was refused. The counts are of what was lost before decoding.

        Raises:
            Unavailable: Nothing was stored, and the client should send it again.
        """
        decoded = signal.decode(request)
        if decoded.native:
            with self._translating:
                decoded.translate(self.translators)
        self.pace.note(decoded.terminal)
        refused = decoded.refused | ({_TOO_LARGE: left_out} if left_out and signal.is_stored else {})
        cuts = {f"text cut to {MAX_BODY:,} characters": cut} if (cut := cut + decoded.cut) else {}
        if decoded.events or decoded.terminal or decoded.bookmarks or refused:
            try:
                self.store.receive(decoded.events, refused | cuts, decoded.terminal, decoded.bookmarks)
            except Unavailable as error:
                self._warnings.tell(f"{error} Senders are told to try again.")
                raise
        return refused

    def export(self, signal: Signal, request: Message) -> Message:
        """Store a whole request, and return the reply."""
        return signal.reply(self.store_part(signal, request))


_PACKAGE = "opentelemetry.proto.collector"
SIGNALS = {
    "logs": Signal(
        f"{_PACKAGE}.logs.v1.LogsService",
        logs.ExportLogsServiceRequest,
        logs.ExportLogsServiceResponse,
        "rejected_log_records",
        decode_logs,
        is_dense=False,
    ),
    "traces": Signal(
        f"{_PACKAGE}.trace.v1.TraceService",
        trace.ExportTraceServiceRequest,
        trace.ExportTraceServiceResponse,
        "rejected_spans",
        decode_spans,
        part_weight=8 * 2**20,  # A span is understood best beside the others of its trace.
    ),
    "metrics": Signal(
        f"{_PACKAGE}.metrics.v1.MetricsService",
        metrics.ExportMetricsServiceRequest,
        metrics.ExportMetricsServiceResponse,
        "rejected_data_points",
        lambda request: Decoded(),  # Metrics only sum up what logs and spans tell, so nothing is lost.
        is_stored=False,
    ),
}
