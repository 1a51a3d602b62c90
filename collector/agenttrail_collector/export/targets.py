"""The kinds of endpoint that an exporter sends to, and all that differs between them."""

from collections.abc import Sequence
from dataclasses import dataclass

from agenttrail_collector.database.changes import Table
from agenttrail_collector.export.builder import RequestBuilder
from agenttrail_collector.export.loki import LokiBuilder
from agenttrail_collector.export.otlp import CollectorBuilder, OtlpBuilder, SpanBuilder
from agenttrail_collector.export.wire import LOGS, LOKI_PUSH, TRACES


@dataclass(frozen=True, kw_only=True)
class TargetKind:
    builder: type[RequestBuilder]
    tables: Sequence[Table]  # The store's tables whose rows it is sent, in this order.
    probe_path: str  # Where an empty request shows whether it works.
    gather_s: float = 0.05  # The least time between two reads of the store, so that changes gather.
    session_delay_s: float = 0.25  # From a change in a live session to the export of that session as a whole.
    may_be_collector: bool = False  # It is asked, and is treated as COLLECTOR if it is one.
    is_collector: bool = False  # It is also sent heartbeats and shippers' reports, and its store may be replaced.
    is_sent_expired_events: bool = False  # If not, they are read again when the retention is raised.


LOKI = TargetKind(builder=LokiBuilder, tables=("bookmarks", "events", "lines"), probe_path=LOKI_PUSH)
TEMPO = TargetKind(builder=SpanBuilder, tables=("events",), probe_path=TRACES, gather_s=1, session_delay_s=2)
OTLP = TargetKind(
    builder=OtlpBuilder,
    tables=("bookmarks", "events", "lines"),
    probe_path=LOGS,
    session_delay_s=2,
    may_be_collector=True,
)
COLLECTOR = TargetKind(
    builder=CollectorBuilder,
    tables=("bookmarks", "events", "lines", "frames"),
    probe_path=LOGS,
    may_be_collector=True,
    is_collector=True,
    is_sent_expired_events=True,
)
