"""The panels of Pipeline: whether all that agents do is getting here, and how much is kept."""

from agenttrail_dashboards import panels, queries
from agenttrail_dashboards.panels import Panel, loki_range, prometheus_now, prometheus_range

SILENCE_S = "time() - max by (host) (agenttrail_shipper_last_report_timestamp_seconds)"
EXPORT_LAG_S = "max by (exporter) (agenttrail_export_lag_seconds)"
_UNSCRAPED = "Prometheus has nothing from the collector."
_NO_SHIPPER = "No shipper has reported. Run agenttrail ship on each machine."


def pipeline() -> list[Panel]:
    return [*_kept(), *_flow(), *_losses(), *_contents()]


def _graph(title: str, description: str, unit: str, series: dict[str, str], empty: str = _UNSCRAPED) -> Panel:
    return panels.graph(
        title, description, [prometheus_range(expr, legend) for legend, expr in series.items()], unit, empty, 8
    )


def _rate(counter: str, by: str) -> str:
    return f"sum by ({by}) (rate({counter}[$__rate_interval]))"


def _worst(gauge: str, function: str = "max") -> str:
    """Look at every scrape in a step. At 30 days a step is an hour, and a plain query sees only its last moment."""
    return f"{function}_over_time(({gauge})[$__interval:15s])"


def _kept() -> list[Panel]:
    chosen = ", ".join(f"{name}=~{queries.pattern_of(name)}" for name in ("harness", "agent", "ticket"))
    oldest = "time() - min(agenttrail_oldest_session_timestamp_seconds > 0)"
    numbers = [
        ("Retention", "How long the store keeps a session.", "max(agenttrail_retention_seconds)", "s"),
        ("Oldest session", "How long ago it started. A session is kept whole while it is active.", oldest, "s"),
        ("Sessions kept", "By the Harness, Agent and Ticket menus.", f"sum(agenttrail_sessions{{{chosen}}})", "short"),
        ("Store size", "The collector's own store, without Loki and Tempo.", "sum(agenttrail_store_bytes)", "bytes"),
    ]
    return [
        panels.single_number(title, description, prometheus_now(expr), unit, 6).no_value("-")
        for title, description, expr, unit in numbers
    ]


def _flow() -> list[Panel]:
    lags = _rate("agenttrail_ingest_lag_seconds_bucket", "le")
    return [
        _graph(
            "Events received",
            "Live ones only: loading history does not show.",
            "cps",
            {"{{harness}}": _rate("agenttrail_events_total", "harness")},
            "No live event has arrived.",
        ),
        _graph(
            "Ingest lag",
            "From an event to its commit in the store.",
            "s",
            {"median": f"histogram_quantile(0.5, {lags})", "99th percentile": f"histogram_quantile(0.99, {lags})"},
        ),
        _graph(
            "Export lag", "How long live data has waited to be sent on.", "s", {"{{exporter}}": _worst(EXPORT_LAG_S)}
        ),
        _graph(
            "Export backlog",
            "Records that wait to be sent, history included.",
            "short",
            {"{{exporter}}": _worst("sum by (exporter) (agenttrail_export_backlog_records)")},
        ),
        _graph(
            "Exports",
            "Records accepted, and attempts that failed and will be repeated.",
            "cps",
            {
                "{{exporter}} sent": _rate("agenttrail_export_sent_total", "exporter"),
                "{{exporter}} failed": _rate("agenttrail_export_failures_total", "exporter"),
            },
        ),
        _graph("Services", "1 if Prometheus reaches it.", "none", {"{{job}}": _worst("min by (job) (up)", "min")}),
        _graph(
            "Shipper silence", "A running one reports every 30 s.", "s", {"{{host}}": _worst(SILENCE_S)}, _NO_SHIPPER
        ),
        _graph(
            "Shipper backlog",
            "Log bytes that it has yet to read.",
            "bytes",
            {"{{host}}": _worst("sum by (host) (agenttrail_shipper_backlog_bytes)")},
            _NO_SHIPPER,
        ),
        _graph(
            "Skipped by shippers",
            "Records that were unreadable or cut. `agenttrail doctor` on that machine says which.",
            "short",
            {"{{host}}": _worst("sum by (host) (agenttrail_shipper_skipped_records)")},
            _NO_SHIPPER,
        ),
    ]


def _losses() -> list[Panel]:
    """Show totals, since a rate would miss a counter's first value, which is often its only one."""
    counters = {
        "Dropped by agenttrail": {
            "{{reason}}": "sum by (reason) (agenttrail_dropped_total)",
            "{{exporter}} {{reason}}": "sum by (exporter, reason) (agenttrail_export_dropped_total)",
        },
        "Discarded by Loki": {"{{reason}}": "sum by (reason) (loki_discarded_samples_total)"},
        "Discarded by Tempo": {"{{reason}}": "sum by (reason) (tempo_discarded_spans_total)"},
    }
    return [
        _graph(title, "Since it started.", "short", {name: _worst(each) for name, each in series.items()}, "Nothing.")
        for title, series in counters.items()
    ]


def _contents() -> list[Panel]:
    held = [
        loki_range(queries.count(queries.of_chosen_sessions("event"), "kind", queries.STEP), "events"),
        loki_range(queries.count(queries.of_all_sessions("terminal"), "kind", queries.STEP), "terminal lines"),
    ]
    return [
        panels.bars(
            "Held by Loki",
            "The events that the menus allow, and all terminal lines, over the last week.",
            held,
            "short",
            "Loki holds nothing yet.",
        ).time_from("7d"),
        panels.graph(
            "Sessions in the store",
            "By state, without subagents.",
            [
                prometheus_range(
                    f"sum by (state) (agenttrail_agents{{harness=~{queries.pattern_of('harness')}}})", "{{state}}"
                )
            ],
            "short",
            "The store is empty.",
        ),
        panels.log_lines(
            "agenttrail's own log",
            "What the collector reports, such as an exporter that cannot connect.",
            queries.of_all_sessions("log") + ' | json message="message" | line_format `{{ .host }} | {{ .message }}`',
            height=10,
            most=500,
        ),
    ]
