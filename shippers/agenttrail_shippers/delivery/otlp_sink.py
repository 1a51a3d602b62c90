"""Deliver events to a collector over OTLP/HTTP, telling "later" from "never".

The specification makes a 400 final, but a wrong port or a broken proxy answers 400 to everything. So a record is given
up only when the endpoint has accepted others, and refuses this one twice while it still takes an empty request.
"""

import gzip
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2
from google.protobuf.message import DecodeError, Message
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from agenttrail.cleaning import safe_line, safe_text
from agenttrail.errors import AgenttrailError, Unavailable
from agenttrail.events import TimelineEvent
from agenttrail.otlp.encoding import encode_logs, encode_spans, encode_terminal
from agenttrail.sending.address import is_loopback
from agenttrail.sending.own_collector import OwnCollector
from agenttrail.sending.sink import Destination, ShipperReport
from agenttrail.terminal import PAUSE_HEADER, TerminalRecord
from agenttrail_shippers.values import json_object, number, text

TO_EVERYTHING = "to everything"  # In the message about an endpoint that refuses whatever it is sent.
_BATCH_BYTES = 2**20
_EVENT_OVERHEAD = 600
_LINE_OVERHEAD = 50
T = TypeVar("T")
_PROTOBUF = {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"}
_REFUSALS = (400, 413)
_MOST_REFUSED_FIRST = 16  # An endpoint that refuses this many records, and has accepted none, is not asked further.
_LONGEST_PAUSE_S = 0.5


def _batches(items: Sequence[T], size_of: Callable[[T], int]) -> Iterator[Sequence[T]]:
    start = size = 0
    for end, item in enumerate(items, 1):
        size += size_of(item)
        if size >= _BATCH_BYTES or end == len(items):
            yield items[start:end]
            start, size = end, 0


def _reason(response: httpx2.Response) -> str:
    """Return why an OTLP endpoint says that it cannot take a request."""
    with suppress(DecodeError):
        if response.headers.get("Content-Type") == _PROTOBUF["Content-Type"]:
            return safe_line(safe_text(Status.FromString(response.content).message), 500)
    return ""


class OtlpSink:
    """Sends to an agenttrail collector or to any other OTLP endpoint, for which `retention_s` applies."""

    def __init__(self, url: str, token: str | None, retention_s: float, own: OwnCollector | None = None) -> None:
        """With `own`, which is for when the user named no URL, each request goes where that says."""
        address = urlsplit(url)
        self.address = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()
        self._retention_s, self._ours, self._own = retention_s, False, own
        self._accepted_signal: str | None = None  # Of the last records that the endpoint accepted.
        self.pause_s = 0.0  # For how long the collector last asked terminals to gather their output.
        self._client = httpx2.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx2.Timeout(60, connect=5),
            trust_env=not own and not is_loopback(url),  # A proxy's loopback is not ours.
        )

    def _request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        if self._own and (url := self._own.url()) != self.address:
            self._client.base_url = self.address = url
        try:
            response = self._client.request(method, path, **options)
        except httpx2.HTTPError as error:
            raise Unavailable(f"Cannot reach the collector at {self.address}: {str(error).rstrip('.')}.") from error
        if response.status_code in (401, 403):
            raise AgenttrailError(
                f"The collector at {self.address} refused the token. "
                "Run `agenttrail env` on its machine, and set here what that prints."
            )
        if response.status_code in (408, 429, 500, 502, 503, 504):
            wait = response.headers.get("Retry-After", "")
            message = f"The collector at {self.address} answered {response.status_code} {response.reason_phrase}."
            raise Unavailable(f"{message} {_reason(response)}".rstrip(), min(300, int(wait)) if wait.isdecimal() else 0)
        return response

    def destination(self) -> Destination:
        response = self._request("GET", "/api/ingest")
        if response.status_code in _REFUSALS:  # A collector behind a broken proxy must not pass for another endpoint.
            self.check()
        answer = json_object(response.content)
        identity, retention_s = text(answer.get("identity")), number(answer.get("retention_s"))
        self._ours = bool(identity and retention_s)
        if identity and retention_s:
            return Destination(identity, retention_s)
        return Destination(f"otlp {self._retention_s}", self._retention_s)

    def send(self, events: Sequence[TimelineEvent]) -> dict[str, int]:
        refused: Counter[str] = Counter()
        for batch in _batches(events, lambda event: len(event.body or "") + _EVENT_OVERHEAD):
            self._export("logs", encode_logs, batch, refused)
            self._export("traces", encode_spans, batch, refused)
        return refused

    def send_terminal(self, records: Sequence[TerminalRecord]) -> None:
        for batch in _batches(records, lambda record: len(record.text) + _LINE_OVERHEAD):
            self._export("logs", encode_terminal, batch, Counter())  # The collector counts what it refuses.

    def check(self) -> None:
        """Raise `Unavailable` if the endpoint refuses even an empty request, and so whatever it is sent."""
        response = self._post(self._accepted_signal or "logs", b"")
        if response.status_code in (*_REFUSALS, 404, 405):
            raise self._refuses_everything(response)

    def _refuses_everything(self, response: httpx2.Response) -> Unavailable:
        answer = f"{response.status_code} {response.reason_phrase}"
        advice = "Check the URL, which may need https." if self.address.startswith("http:") else "Check the URL."
        message = f"The collector at {self.address} answers {answer} {TO_EVERYTHING}. {advice} {_reason(response)}"
        return Unavailable(message.rstrip())

    def _post(self, signal: str, body: bytes) -> httpx2.Response:
        return self._request("POST", f"/v1/{signal}", content=gzip.compress(body, 1), headers=_PROTOBUF)

    def _export(
        self, signal: str, encode: Callable[[Sequence[T]], Message], records: Sequence[T], refused: Counter[str]
    ) -> None:
        """Halve a batch that is refused, so that one bad record costs only itself."""
        parts, suspects = deque([records]), list[tuple[bytes, httpx2.Response]]()
        while parts and (self._accepted_signal or len(suspects) < _MOST_REFUSED_FIRST):
            # An endpoint may refuse only what is too old for it, so the newest records get their turn too.
            from_end = not self._accepted_signal and len(suspects) >= _MOST_REFUSED_FIRST // 2
            body = encode(part := parts.pop() if from_end else parts.popleft()).SerializeToString()
            if not body or not (refusal := self._offer(signal, body, refused)):
                continue
            self.check()
            if len(part) > 1:
                halves = part[: len(part) // 2], part[len(part) // 2 :]
                parts = deque([*parts, *halves] if from_end else [*halves, *parts])
            else:
                suspects.append((body, refusal))
        for body, first_refusal in suspects:
            if not self._accepted_signal:
                raise self._refuses_everything(first_refusal)
            if refusal := self._offer(signal, body, refused):
                self.check()
                refused[f"/v1/{signal} answered {refusal.status_code}"] += 1

    def _offer(self, signal: str, body: bytes, refused: Counter[str]) -> httpx2.Response | None:
        """Post records, and return the response if it refuses them."""
        response = self._post(signal, body)
        if response.status_code in _REFUSALS:
            return response
        if not response.is_success or "html" in response.headers.get("Content-Type", ""):
            raise AgenttrailError(
                f"{self.address}/v1/{signal} answered {response.status_code}, but not as an OTLP endpoint. "
                "Set AGENTTRAIL_URL to the collector's HTTP address, such as http://127.0.0.1:4318."
            )
        self._accepted_signal = signal
        with suppress(ValueError):
            self.pause_s = min(_LONGEST_PAUSE_S, max(0, float(response.headers.get(PAUSE_HEADER, 0))))
        with suppress(DecodeError):  # Both signals' replies have the same layout.
            partial = ExportLogsServiceResponse.FromString(response.content).partial_success
            if partial.rejected_log_records:
                refused[f"/v1/{signal} accepted only part of a batch"] += partial.rejected_log_records
        return None

    def report(self, report: ShipperReport) -> None:
        if self._ours:
            self._request("POST", "/api/ingest/report", json=asdict(report))

    def close(self) -> None:
        self._client.close()
