"""`/metrics`. Activity is counted as it is committed, and only if it is recent; the rest is read at each scrape."""

import sqlite3
from collections import Counter as Tally
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from fastapi import APIRouter, Response
from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector

from agenttrail.events import TimelineEvent
from agenttrail.times import parse_time
from agenttrail_collector.database.drops import INGEST_CAUSES, drops_by_cause
from agenttrail_collector.export.builder import LIVE_S, spending_of
from agenttrail_collector.export.exporter import DROP_REASONS, Exporter
from agenttrail_collector.export.ledger_types import Spending
from agenttrail_collector.export.wire import selectable
from agenttrail_collector.queries.edits.collisions import collisions
from agenttrail_collector.queries.session_list import SessionFilter, SessionList
from agenttrail_collector.queries.sessions import Status, viewing
from agenttrail_collector.sessions.prices import BILLION
from agenttrail_collector.sessions.state import State
from agenttrail_collector.store.event_writer import Change
from agenttrail_collector.store.writer import Store

_MOST_VALUES = {"harness": 20, "tool": 100, "model": 50, "host": 200, "repository": 200}
_MOST_NAMED_SERIES = 500
_LONGEST_VALUE = 200
_TOKEN_TYPES = ("input", "output", "cache_read", "cache_write")
_DURATIONS = (0.1, 0.5, 2, 10, 30, 120, 600)
_LAGS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


def _family(
    kind: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    meaning: str,
    labels: Sequence[str],
    samples: Iterable[tuple[Sequence[str], float]],
) -> Metric:
    family = kind(f"agenttrail_{name}", meaning, labels=labels)
    for values, amount in samples:
        family.add_metric(values, amount)
    return family


def _gauge(name: str, meaning: str, labels: Sequence[str], samples: Iterable[tuple[Sequence[str], float]]) -> Metric:
    return _family(GaugeMetricFamily, name, meaning, labels, samples)


def _counter(name: str, meaning: str, labels: Sequence[str], samples: Iterable[tuple[Sequence[str], float]]) -> Metric:
    return _family(CounterMetricFamily, name, meaning, labels, samples)


class Metrics(Collector):
    def __init__(self, store: Store, exporters: Sequence[Exporter] = ()) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._store, self._exporters, self._started_at = store, exporters, store.clock()
        self._values: dict[str, set[str]] = {label: set() for label in _MOST_VALUES}
        self.registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"agenttrail_{name}", meaning, labels, registry=self.registry)

        def histogram(name: str, meaning: str, buckets: Sequence[float], *labels: str) -> Histogram:
            return Histogram(f"agenttrail_{name}", meaning, labels, registry=self.registry, buckets=buckets)

        self._events = counter("events", "Events.", "harness")
        self._started_calls = counter("tool_calls_started", "Tool calls, finished or not.", "harness", "tool")
        self._calls = counter("tool_calls", "Finished tool calls.", "harness", "tool", "status")
        self._errors = counter("errors", "Error events.", "harness")
        self._tokens = counter("tokens", "Tokens.", "harness", "model", "type")
        self._cost = counter("cost_dollars", "US dollars.", "harness", "model")
        self._durations = histogram("tool_duration_seconds", "How long calls took.", _DURATIONS, "harness", "tool")
        self._lag = histogram("ingest_lag_seconds", "The time from an event to its commit.", _LAGS)
        self.registry.register(self)

    def _bounded(self, label: str, value: str | None) -> str:
        """Return a label's value, or `other` once the label has too many, since each value costs a series."""
        seen, value = self._values[label], selectable(value or "unknown")[:_LONGEST_VALUE]
        if len(seen) < _MOST_VALUES[label]:
            seen.add(value)
        return value if value in seen else "other"

    def observe(self, changes: Sequence[Change]) -> None:
        now = self._store.clock()
        earliest = max(self._started_at, now - LIVE_S)
        for event, price, old, old_price in changes:
            if event.kind == "state" or not earliest <= event.ts <= now + LIVE_S:
                continue
            harness = self._bounded("harness", event.harness)
            if not old:
                self._count(event, harness, now)
            if (spending := spending_of(event, price)) is not None:
                more = spending - ((old and spending_of(old, old_price)) or Spending())
                model = self._bounded("model", event.model)
                for name, amount in zip(_TOKEN_TYPES, more.tokens, strict=False):
                    self._tokens.labels(harness, model, name).inc(max(0, amount))
                self._cost.labels(harness, model).inc(max(0, more.price) / BILLION)

    def _count(self, event: TimelineEvent, harness: str, now: float) -> None:
        self._events.labels(harness).inc()
        self._errors.labels(harness).inc(event.kind == "error")
        self._lag.observe(max(0, now - event.ts))
        if event.kind == "tool_call":
            self._started_calls.labels(harness, self._bounded("tool", event.tool)).inc()
        elif event.kind == "tool_result":
            tool = self._bounded("tool", event.tool)
            self._calls.labels(harness, tool, event.status).inc()
            if event.duration_s is not None:
                self._durations.labels(harness, tool).observe(event.duration_s)

    def collect(self) -> Iterator[Metric]:
        with viewing(self._store.readers, self._store.clock()) as queries:
            sessions = list(self._sessions(SessionList(queries, SessionFilter())))
            status, drops = queries.status(), list(self._drops(queries.db))
            colliding = Tally((self._bounded("repository", row["repository"]),) for row in collisions(queries))
        yield from sessions
        yield _gauge("collisions", "Files that several open sessions wrote.", ["repository"], colliding.items())
        yield from self._shippers(status)
        yield from drops
        yield from self._pipeline(status)

    def _sessions(self, sessions: SessionList) -> Iterator[Metric]:
        states: Tally[tuple[str, ...]] = Tally()
        named: Tally[tuple[str, ...]] = Tally()
        for (harness, agent, ticket), count in sessions.agents_by_name(_MOST_NAMED_SERIES).items():
            named[self._bounded("harness", harness), selectable(agent), selectable(ticket or "")] += count
        for (harness, held), count in sessions.agents_by_state().items():
            label = self._bounded("harness", harness)
            states.update({(label, each): count * (each == held) for each in get_args(State)})
        yield _gauge("agents", "Sessions, without subagents.", ("harness", "state"), states.items())
        yield _gauge(
            "sessions", "Sessions by name.", ("harness", "agent", "ticket"), [*named.items()][:_MOST_NAMED_SERIES]
        )
        repositories = [((selectable(name),), count) for name, count in sessions.by_repository(_MOST_NAMED_SERIES)]
        yield _gauge("repository_sessions", "Sessions by repository, with subagents.", ["repository"], repositories)
        oldest = [((), parse_time(start) or 0)] if (start := sessions.first_start()) else []
        yield _gauge("oldest_session_timestamp_seconds", "When the oldest kept session started.", (), oldest)

    def _shippers(self, status: Status) -> Iterator[Metric]:
        reported_at: dict[tuple[str], float] = {}
        unread: Tally[tuple[str]] = Tally()
        skipped: Tally[tuple[str]] = Tally()
        for each in status["shippers"]:
            report = each["report"]
            host = (self._bounded("host", report.host),)
            reported_at[host] = max(reported_at.get(host, 0), parse_time(each["reported_at"]) or 0)
            unread[host] += max(0, report.bytes_total - report.bytes_done)
            skipped[host] += sum(one.count for one in report.skipped)
        yield _gauge(
            "shipper_last_report_timestamp_seconds", "When a shipper last reported.", ["host"], reported_at.items()
        )
        yield _gauge("shipper_backlog_bytes", "Log bytes that it has yet to read.", ["host"], unread.items())
        yield _gauge("shipper_skipped_records", "Records that it skipped or cut.", ["host"], skipped.items())

    def _drops(self, db: sqlite3.Connection) -> Iterator[Metric]:
        lost = drops_by_cause(db)
        samples = [([cause], lost.get(cause, 0)) for cause in INGEST_CAUSES]
        yield _counter("dropped", "Records that were not stored whole.", ["reason"], samples)
        by_exporter = {each.name: drops_by_cause(db, each.name) for each in self._exporters}
        unsent = [([name, cause], lost.get(cause, 0)) for name, lost in by_exporter.items() for cause in DROP_REASONS]
        yield _counter("export_dropped", "Records that will never be exported.", ["exporter", "reason"], unsent)

    def _pipeline(self, status: Status) -> Iterator[Metric]:
        exporters, label = self._exporters, ["exporter"]
        yield _counter("export_sent", "Records accepted.", label, (([e.name], e.sent) for e in exporters))
        yield _counter(
            "export_failures", "Attempts to be repeated.", label, (([e.name], e.failures) for e in exporters)
        )
        backlogs = [([each.name], each.backlog()) for each in exporters]
        yield _gauge("export_backlog_records", "Records waiting.", label, ((at, b.records) for at, b in backlogs))
        yield _gauge(
            "export_lag_seconds", "How long live data has waited.", label, ((at, b.lag_s) for at, b in backlogs)
        )
        size = sum(path.stat().st_size for path in self._store.path.parent.glob(f"{self._store.path.name}*"))
        yield _gauge("store_bytes", "The store's size on disk.", (), [((), size)])
        yield _gauge("retention_seconds", "How long sessions are kept.", (), [((), status["retention_s"])])


def metrics_routes(metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["metrics"])

    @router.get("/metrics", response_class=Response)
    def scrape() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
