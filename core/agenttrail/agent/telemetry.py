"""Send one session's events through the OpenTelemetry SDK, in the form that `agenttrail.otlp.encoding` gives them.

It has providers of its own, so the program's own telemetry is left as it is. Events wait in memory only.
"""

import logging
import os
import threading
from pathlib import Path
from typing import Any

import requests
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.logs import SeverityNumber
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from agenttrail.cleaning import clean, clean_session
from agenttrail.errors import AgenttrailError, Unavailable
from agenttrail.events import PLACE_FIELDS, Session, TimelineEvent
from agenttrail.otlp.attributes import SCOPE, SESSION_ATTRIBUTES, VERSION
from agenttrail.otlp.encoding import encode_logs, encode_spans
from agenttrail.otlp.native import plain_values
from agenttrail.repositories.locator import Locator
from agenttrail.sending.backoff import Backoff
from agenttrail.sending.destination import read_destination
from agenttrail.sending.otlp_client import OtlpClient, Signal

logger = logging.getLogger(__name__)

_TIMEOUT_S = 5
_RETRY_S = 1
# The SDK's own queue loses most of a burst. Sixteen of the longest texts still fit in one request.
_BATCHING: dict[str, Any] = {"max_queue_size": 100_000, "max_export_batch_size": 16, "schedule_delay_millis": 200}
_MAY_HAVE_MOVED = ("session_start", "prompt", "turn_end", "session_end")


class _GivenIds(IdGenerator):
    """Makes the SDK use the ids that `agenttrail.otlp` derives from an event."""

    trace_id = span_id = b""

    def generate_trace_id(self) -> int:
        return int.from_bytes(self.trace_id)

    def generate_span_id(self) -> int:
        return int.from_bytes(self.span_id)


def _context_of(trace_id: bytes, span_id: bytes) -> Context:
    sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
    span = trace.SpanContext(int.from_bytes(trace_id), int.from_bytes(span_id), False, sampled)
    return trace.set_span_in_context(trace.NonRecordingSpan(span), Context())


def _count_records(signal: Signal, body: bytes) -> int:
    if signal == "logs":
        logs = ExportLogsServiceRequest.FromString(body).resource_logs
        return sum(len(scope.log_records) for group in logs for scope in group.scope_logs)
    spans = ExportTraceServiceRequest.FromString(body).resource_spans
    return sum(len(scope.spans) for group in spans for scope in group.scope_spans)


class _Delivery(requests.Session):
    """Takes the requests of one of the SDK's exporters, and sends them through our own client.

    By itself the exporter drops a request a few seconds into an outage, and does not notice a partial refusal.
    """

    def __init__(self, client: OtlpClient, signal: Signal, closing: threading.Event) -> None:
        super().__init__()
        self.trust_env = False  # Only our own client connects.
        self._client = client
        self._signal = signal
        self._closing = closing

    def _export(self, body: bytes) -> None:
        if self._signal == "traces" and not self._client.wants_spans():
            return
        records = _count_records(self._signal, body)
        reply = self._client.export(self._signal, body, records, tries=2)
        if dropped := records if reply.refuses_request else reply.rejected:
            reason = self._client.count_dropped(self._signal, reply, dropped)
            logger.warning("%d of this session's records are lost: %s%s.", dropped, self._client.address, reason)

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        """Hold the request through an outage, until the session ends."""
        assert isinstance(request.body, bytes)
        response, backoff = requests.Response(), Backoff(_RETRY_S, _RETRY_S)
        while True:
            try:
                self._export(request.body)
            except Unavailable as error:
                if self._closing.is_set():  # The exporter tries again until its timeout.
                    raise requests.ConnectionError(str(error)) from error
                if not backoff.failures:
                    logger.warning("The collector is not taking events. They wait in memory until the session ends.")
                self._closing.wait(backoff.failed(error.retry_after))
            except AgenttrailError as error:  # The exporter logs the reason, and drops the request.
                response.status_code, response.reason = 400, str(error)
                return response
            else:
                response.status_code = 200
                return response


class Telemetry:
    def __init__(self, session: Session, home: Path, url: str | None, token: str | None) -> None:
        self._session = session = clean_session(session)
        self._locator = Locator(session.host or "", Path.home(), os.environ)
        resource = Resource({key: value for at, key in SESSION_ATTRIBUTES.items() if (value := getattr(session, at))})
        self._ids = _GivenIds()
        self._ids_lock = threading.Lock()
        self._closing = threading.Event()
        self._logs = LoggerProvider(resource=resource, shutdown_on_exit=False)
        self._spans = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False, id_generator=self._ids)
        self._logger = self._logs.get_logger(SCOPE, VERSION)
        self._tracer = self._spans.get_tracer(SCOPE, VERSION)
        self._client: OtlpClient | None = None
        try:
            self._client = client = OtlpClient(read_destination(home, url, token), _TIMEOUT_S, home)
        except Unavailable:
            logger.warning("This session is not recorded. Start `agenttrail up` first, or set AGENTTRAIL_URL.")
            return
        options: dict[str, Any] = {"timeout": _TIMEOUT_S, "compression": Compression.NoCompression}
        logs = OTLPLogExporter(client.address, session=_Delivery(client, "logs", self._closing), **options)
        spans = OTLPSpanExporter(client.address, session=_Delivery(client, "traces", self._closing), **options)
        self._logs.add_log_record_processor(BatchLogRecordProcessor(logs, **_BATCHING))
        self._spans.add_span_processor(BatchSpanProcessor(spans, **_BATCHING))

    def _place_at(self, event: TimelineEvent) -> dict[str, str]:
        """Return the attributes for where the session is. They cannot go on the resource, which never changes."""
        if event.kind in _MAY_HAVE_MOVED:
            self._locator.locate([event])
            self._session = event.session
        return {SESSION_ATTRIBUTES[name]: value for name in PLACE_FIELDS if (value := getattr(self._session, name))}

    def send(self, event: TimelineEvent) -> None:
        clean(event)
        place = self._place_at(event)
        record = encode_logs([event]).resource_logs[0].scope_logs[0].log_records[0]
        self._logger.emit(
            timestamp=record.time_unix_nano,
            context=_context_of(record.trace_id, record.span_id),
            severity_number=SeverityNumber(record.severity_number),
            body=event.body,
            attributes=plain_values(record.attributes) | place,
            event_name=record.event_name,
        )
        for group in encode_spans([event]).resource_spans:
            span = group.scope_spans[0].spans[0]
            parent, kind = _context_of(span.trace_id, span.parent_span_id), trace.SpanKind(span.kind - 1)
            with self._ids_lock:
                self._ids.trace_id, self._ids.span_id = span.trace_id, span.span_id
                started = self._tracer.start_span(
                    span.name, parent, kind, plain_values(span.attributes) | place, start_time=span.start_time_unix_nano
                )
            if span.status.code:
                started.set_status(trace.StatusCode.ERROR)
            started.end(span.end_time_unix_nano)

    def close(self) -> None:
        """Send what is left. With a collector that does not answer, the SDK gives up within 30 s."""
        self._closing.set()
        spans = threading.Thread(target=self._spans.shutdown, daemon=True)
        spans.start()
        self._logs.shutdown()
        spans.join()
        if self._client:
            self._client.close()
