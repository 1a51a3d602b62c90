"""Send one session's events through the OpenTelemetry SDK, in the form that `agenttrail.otlp.encoding` gives them.

It has providers of its own, so the program's own telemetry is left as it is. Events wait in memory only.
"""

import logging
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import requests
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.logs import SeverityNumber
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from agenttrail.cleaning import clean, clean_session
from agenttrail.config import text_setting
from agenttrail.errors import Unavailable
from agenttrail.events import Session, TimelineEvent
from agenttrail.otlp.attributes import SCOPE, SESSION_ATTRIBUTES, VERSION
from agenttrail.otlp.encoding import encode_logs, encode_spans
from agenttrail.otlp.native import plain_values
from agenttrail.sending.address import is_loopback, running_collector
from agenttrail.sending.credentials import token_for_sending
from agenttrail.sending.own_collector import OwnCollector

logger = logging.getLogger(__name__)

_TIMEOUT_S = 5
_RETRY_S = 1
_PASSING = (429, 502, 503, 504)
# The SDK's own queue loses most of a burst. Sixteen of the longest texts still fit in one request.
_BATCHING: dict[str, Any] = {"max_queue_size": 100_000, "max_export_batch_size": 16, "schedule_delay_millis": 200}


class _GivenIds(IdGenerator):
    trace_id = span_id = b""

    def generate_trace_id(self) -> int:
        return int.from_bytes(self.trace_id)

    def generate_span_id(self) -> int:
        return int.from_bytes(self.span_id)


def _inside(trace_id: bytes, span_id: bytes) -> Context:
    sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
    span = trace.SpanContext(int.from_bytes(trace_id), int.from_bytes(span_id), False, sampled)
    return trace.set_span_in_context(trace.NonRecordingSpan(span), Context())


class _PatientClient(requests.Session):
    """Holds a request through an outage until the session ends. The exporter alone drops it after a few seconds."""

    def __init__(self, url: str, own: OwnCollector | None, closing: threading.Event) -> None:
        super().__init__()
        self.trust_env = not own and not is_loopback(url)  # A proxy's loopback is not ours.
        self._own, self._closing = own, closing

    def _send_once(self, request: requests.PreparedRequest, options: dict[str, Any]) -> requests.Response:
        try:
            request.url = self._own.url() + request.path_url if self._own else request.url
        except Unavailable as error:
            raise requests.ConnectionError(str(error)) from error
        return super().send(request, **options)

    def _refuses_everything(self, request: requests.PreparedRequest, options: dict[str, Any]) -> bool:
        empty = request.copy()
        empty.body, empty.headers["Content-Length"] = b"", "0"
        return self._send_once(empty, options).status_code in (400, *_PASSING)

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        warned = False
        while not self._closing.is_set():
            with suppress(requests.ConnectionError, requests.Timeout):
                response = self._send_once(request, options)
                if response.status_code == 400 and not self._refuses_everything(request, options):
                    return self._send_once(request, options)  # An outage may have ended just now.
                if response.status_code not in (400, *_PASSING):
                    return response
            if not warned:
                logger.warning("The collector is not taking events. They wait in memory until the session ends.")
            warned = True
            self._closing.wait(_RETRY_S)
        return self._send_once(request, options)


class Telemetry:
    def __init__(self, session: Session, home: Path, url: str | None, token: str | None) -> None:
        session, self._ids, self._lock = clean_session(session), _GivenIds(), threading.Lock()
        self._closing = threading.Event()
        resource = Resource({key: value for at, key in SESSION_ATTRIBUTES.items() if (value := getattr(session, at))})
        self._logs = LoggerProvider(resource=resource, shutdown_on_exit=False)
        self._spans = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False, id_generator=self._ids)
        self._logger, self._tracer = self._logs.get_logger(SCOPE, VERSION), self._spans.get_tracer(SCOPE, VERSION)
        named = url or text_setting(home, "url")
        running = None if named else running_collector(home)
        if not (url := (running.url if running else named or "").rstrip("/")):
            logger.warning("This session is not recorded. Start `agenttrail up` first, or set AGENTTRAIL_URL.")
            return
        token = token_for_sending(home, token or text_setting(home, "token"), named)
        headers = {"authorization": f"Bearer {token}"} if token else {}
        client = partial(_PatientClient, url, None if named else OwnCollector(home), self._closing)
        logs = OTLPLogExporter(f"{url}/v1/logs", headers=headers, timeout=_TIMEOUT_S, session=client())
        spans = OTLPSpanExporter(f"{url}/v1/traces", headers=headers, timeout=_TIMEOUT_S, session=client())
        self._logs.add_log_record_processor(BatchLogRecordProcessor(logs, **_BATCHING))
        self._spans.add_span_processor(BatchSpanProcessor(spans, **_BATCHING))

    def send(self, event: TimelineEvent) -> None:
        clean(event)
        record = encode_logs([event]).resource_logs[0].scope_logs[0].log_records[0]
        self._logger.emit(
            timestamp=record.time_unix_nano,
            context=_inside(record.trace_id, record.span_id),
            severity_number=SeverityNumber(record.severity_number),
            body=event.body,
            attributes=plain_values(record.attributes),
            event_name=record.event_name,
        )
        for group in encode_spans([event]).resource_spans:
            span = group.scope_spans[0].spans[0]
            parent, kind = _inside(span.trace_id, span.parent_span_id), trace.SpanKind(span.kind - 1)
            with self._lock:
                self._ids.trace_id, self._ids.span_id = span.trace_id, span.span_id
                started = self._tracer.start_span(
                    span.name, parent, kind, plain_values(span.attributes), start_time=span.start_time_unix_nano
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
