"""What the OTLP receivers share: the three signals, their capacity, and acknowledging only after the commit."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, cast

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as trace

from agenttrail.errors import Unavailable
from agenttrail.otlp.decoding import Decoded, decode_logs, decode_spans
from agenttrail.otlp.native import Translator
from agenttrail_collector.receivers.batching import Batcher
from agenttrail_collector.receivers.bodies import MemoryBudget
from agenttrail_collector.receivers.limits import ThrottledLog
from agenttrail_collector.receivers.pacing import Pace
from agenttrail_collector.store.writer import Store

_TOO_LARGE = "a record or its resource is too large to decode"


@dataclass(frozen=True)
class Signal:
    """One of OTLP's three kinds of data: logs, traces or metrics."""

    service: str
    request: type[Message]
    response: Callable[..., Message]
    rejected_field: str
    decode: Callable[[Any], Decoded]
    part_weight: int = 2 * 2**20  # How much is decoded at one time. splitting.py defines weight.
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
    """The memory and the threads that large requests share, over HTTP and gRPC alike. intake.py uses them."""

    def __init__(self) -> None:
        self.memory = MemoryBudget()
        # Each has one thread, because the allocator keeps each thread's freed memory apart, and that adds up.
        self.splitting = ThreadPoolExecutor(1, "otlp-splitting")
        self.storing = ThreadPoolExecutor(1, "otlp-storing")


class Receiver:
    def __init__(self, store: Store, translators: Sequence[Translator] = ()) -> None:
        self.store, self._translators = store, translators
        self.pace, self.capacity = Pace(), Capacity()
        self.batcher = Batcher(self._commit, self.pace.commit_gap_s)
        self._translating = threading.Lock()  # Translators keep state between requests.
        self._log = ThrottledLog()

    def decode(self, signal: Signal, request: Message) -> Decoded:
        decoded = signal.decode(request)
        if decoded.native:
            with self._translating:
                decoded.translate(self._translators)
        return decoded

    def _commit(self, batch: Sequence[Decoded]) -> None:
        events = [event for each in batch for event in each.events]
        terminal = [record for each in batch for record in each.terminal]
        bookmarks = [bookmark for each in batch for bookmark in each.bookmarks]
        refused = sum((Counter(each.refused) for each in batch if each.refused), Counter[str]())
        self.pace.note(terminal)
        if events or terminal or bookmarks or refused:
            try:
                self.store.receive(events, refused, terminal, bookmarks, sum(each.cut for each in batch))
            except Unavailable as error:
                self._log.warn(f"{error} Senders are told to try again.")
                raise

    def store_part(self, signal: Signal, request: Message, cut: int = 0, left_out: int = 0) -> dict[str, int]:
        """Store what can be stored, and return how many records were refused, by reason.

        `cut` counts the strings that splitting shortened, and `left_out` the records that it dropped.

        Raises:
            Unavailable: Nothing was stored, and the client should send it again.
        """
        decoded = self.decode(signal, request)
        decoded.cut += cut
        if left_out and signal.is_stored:
            decoded.refused[_TOO_LARGE] = left_out
        self._commit([decoded])
        return decoded.refused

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
        lambda request: Decoded(),  # Metrics only sum up logs and spans, so ignoring them loses nothing.
        is_stored=False,
    ),
}
