"""Deliver events to a collector, or to any other endpoint, over OTLP/HTTP.

A batch that is refused is halved, so that one bad record costs only itself. A record is dropped only when the endpoint
has accepted others, and refuses this one twice while it still accepts an empty request.
"""

import json
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, TypeVar

from google.protobuf.message import Message

from agenttrail.events import TimelineEvent
from agenttrail.otlp.encoding import encode_logs, encode_placed, encode_terminal
from agenttrail.otlp.span_tree import placed
from agenttrail.sending.destination import Destination
from agenttrail.sending.otlp_client import OtlpClient, Signal
from agenttrail.sending.replies import Reply
from agenttrail.sending.sink import ShipperReport, StoreInfo
from agenttrail.terminal import TerminalRecord
from agenttrail_shippers.values import json_object, number, text

T = TypeVar("T")

_TIMEOUT_S = 60
_BATCH_BYTES = 2**20
_EVENT_OVERHEAD_BYTES = 600
_LINE_OVERHEAD_BYTES = 50
_RUNS_BATCH_BYTES = 2**21
_LINE_IN_A_RUN_BYTES = 100  # This keeps a batch within the number of lines that a request can hold in runs.
_MOST_REFUSED_FIRST = 16  # An endpoint that refuses this many records, and has accepted none, is offered no more.


class _Suspect(NamedTuple):
    """A request of one record that has been refused once."""

    body: bytes
    refusal: Reply


def _batches(items: Sequence[T], sizes: Iterable[int], most: int = _BATCH_BYTES) -> Iterator[Sequence[T]]:
    """A batch ends with the item that fills it."""
    starts, start = [0, *accumulate(sizes)], 0
    while start < len(items):
        end = bisect_left(starts, starts[start] + most)
        yield items[start:end]
        start = end


class OtlpSink:
    def __init__(self, destination: Destination, retention_s: float, home: Path | None = None) -> None:
        """`retention_s` applies to an endpoint that does not state its own. Drops are counted in `home`."""
        self._client = OtlpClient(destination, _TIMEOUT_S, home)
        self._retention_s = retention_s
        self._takes_reports = False

    @property
    def address(self) -> str:
        return self._client.address

    @property
    def pause_s(self) -> float:
        return self._client.pause_s

    def check(self) -> None:
        """Raise unless the endpoint accepts an empty request."""
        self._client.check()

    def store_info(self) -> StoreInfo:
        reply = self._client.request("GET", "/api/ingest")
        if reply.refuses_request:  # A collector behind a broken proxy must not be taken for another kind of endpoint.
            self.check()
        answer = json_object(reply.response.content if reply.response else b"")
        identity, retention_s = text(answer.get("identity")), number(answer.get("retention_s"))
        self._takes_reports = bool(identity and retention_s)
        if identity and retention_s:
            return StoreInfo(identity, retention_s)
        return StoreInfo(f"otlp {self._retention_s}", self._retention_s)

    def send(self, events: Sequence[TimelineEvent]) -> dict[str, int]:
        dropped: Counter[str] = Counter()
        for batch in _batches(events, [len(event.body or "") + _EVENT_OVERHEAD_BYTES for event in events]):
            dropped += self._export("logs", encode_logs, batch)
            if self._client.wants_spans():
                dropped += self._export("traces", encode_placed, [span for each in batch if (span := placed(each))])
        return dropped

    def send_terminal(self, records: Sequence[TerminalRecord]) -> None:
        for batch in _batches(records, [len(each.text) + _LINE_IN_A_RUN_BYTES for each in records], _RUNS_BATCH_BYTES):
            if not (self._client.accepts_line_runs and self._export_runs(batch)):
                for part in _batches(batch, [len(each.text) + _LINE_OVERHEAD_BYTES for each in batch]):
                    self._export("logs", encode_terminal, part)

    def _export_runs(self, records: Sequence[TerminalRecord]) -> bool:
        """Send lines in the dense form, and return whether all were stored.

        If not, the plain form finds out which record is at fault. An older collector may also have taken over.
        """
        body = encode_terminal(records, in_runs=True).SerializeToString()
        reply = self._client.export("logs", body, len(records), tries=1)
        return self._client.accepts_line_runs and not reply.rejected

    def _export(self, signal: Signal, encode: Callable[[Sequence[T]], Message], records: Sequence[T]) -> Counter[str]:
        """Send the records, and return how many were dropped, by reason."""
        client = self._client
        parts = deque([records] if records else [])
        suspects: list[_Suspect] = []
        dropped: Counter[str] = Counter()
        while parts and (client.accepted_signal or len(suspects) < _MOST_REFUSED_FIRST):
            # An endpoint may refuse only what is too old for it, so the newest records get their turn too.
            from_end = not client.accepted_signal and len(suspects) >= _MOST_REFUSED_FIRST // 2
            part = parts.pop() if from_end else parts.popleft()
            body = encode(part).SerializeToString()
            reply = client.export(signal, body, len(part), tries=1)
            if reply.rejected:
                dropped[client.count_dropped(signal, reply, reply.rejected)] += reply.rejected
            elif reply.refuses_request and len(part) > 1:
                halves = part[: len(part) // 2], part[len(part) // 2 :]
                parts = deque([*parts, *halves] if from_end else [*halves, *parts])
            elif reply.refuses_request:
                suspects.append(_Suspect(body, reply))
        for suspect in suspects:
            if not client.accepted_signal:
                raise client.refuses_everything(suspect.refusal)
            reply = client.export(signal, suspect.body, 1, tries=1)
            if reply.refuses_request or reply.rejected:
                dropped[client.count_dropped(signal, reply, 1)] += 1
        return dropped

    def report(self, report: ShipperReport) -> None:
        if self._takes_reports:
            content, headers = json.dumps(asdict(report)).encode(), {"Content-Type": "application/json"}
            self._client.request("POST", "/api/ingest/report", content=content, headers=headers)

    def close(self) -> None:
        self._client.close()
