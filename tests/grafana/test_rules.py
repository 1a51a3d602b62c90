"""Every alert rule, firing and quiet."""

import subprocess
from typing import get_args
from urllib.parse import quote_plus

import pytest
import yaml

from agenttrail_collector.sessions.state import NEEDS_A_PERSON, State
from support.harnesses.logs import DAY
from support.stack.fleet import ODD_AGENT, ODD_ID, STATES
from support.stack.grafana import RULES, rule_parts
from support.tools import tool

GRAFANA = "https://grafana.example.com/"
# No other session may fire a rule: neither the close calls, nor the failures, spending and waits of hours ago.
FIRING = {
    "error": {"failed", "recovered"},
    "tool-failures": {"flaky"},
    "waiting": {"waiting"},
    "looping": {"looping"},
    "stalled": {"stalled"},
    "lost": {"lost"},
    "session-spend": {"spender"},
    "fleet-spend": {None},
}
# A series with a value each minute. The rule is asked at 30 minutes, and must fire only for the first values.
PIPELINE = [
    (
        "silent-shipper",
        'agenttrail_shipper_last_report_timestamp_seconds{host="laptop"}',
        ["0+60x20 1200x10", "0+60x30", f"-{DAY}x30"],
        ({"host": "laptop"}, "The shipper on laptop last reported 10m 0s ago."),
    ),
    (
        "export-backlog",
        'agenttrail_export_lag_seconds{exporter="loki"}',
        ["0+20x30", "2x30", "0+60x25 0x5"],
        ({"exporter": "loki"}, "Live data has waited 10m 0s for the loki exporter."),
    ),
    (
        "agenttrail-discards",
        'agenttrail_dropped_total{reason="gap"}',
        ["0x25 1x5", "0x30", "0x5 1x25"],
        ({"reason": "gap"}, "agenttrail discarded data: gap."),
    ),
    (
        "agenttrail-discards",
        'agenttrail_export_dropped_total{exporter="loki", reason="expired"}',
        ["3x25 4x5", "3x30", "3x25 0x5"],
        ({"exporter": "loki", "reason": "expired"}, "agenttrail discarded data: expired."),
    ),
    (
        "loki-discards",
        'loki_discarded_samples_total{reason="rate_limited"}',
        ["_x25 1x5", "1x5 _x20 1x5"],  # A new counter at 1, and one that is unchanged after a gap in scrapes.
        ({"reason": "rate_limited"}, "Loki discarded data: rate_limited."),
    ),
    (
        "tempo-discards",
        'tempo_discarded_spans_total{reason="rate_limited"}',
        ["9x25 2x5", "9x30"],  # Counting again after a restart.
        ({"reason": "rate_limited"}, "Tempo discarded data: rate_limited."),
    ),
    (
        "service-down",
        'up{job="loki"}',
        ["1x25 0x5", "1x30", "1x29 0"],
        ({"job": "loki"}, "Prometheus cannot reach loki."),
    ),
]


def firing(stack, name, at):
    source, query, limit = rule_parts(name)
    found = stack.logql.series(query, at) if source == "loki" else stack.promql(query)
    return [labels for labels, value in found if value > limit]


def as_prometheus_rule(name, query):
    """Grafana expands annotations with Prometheus's templates. Only the ways to the value and its address differ."""
    annotations = {
        key: text.replace(".Values.B.Value", "$value").replace("externalURL", "$externalURL")
        for key, text in RULES[name]["annotations"].items()
    }
    return {"alert": "rule", "expr": query, "for": RULES[name]["for"], "annotations": annotations}


def promtool(folder, rule, cases):
    """Check each case: a series, its values, and the alerts that it must give at 30 minutes."""
    tests = [
        {
            "interval": "1m",
            "external_url": GRAFANA,
            "input_series": [{"series": series, "values": values}],
            "alert_rule_test": [{"eval_time": "30m", "alertname": "rule", "exp_alerts": alerts}],
        }
        for series, values, alerts in cases
    ]
    (folder / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "all", "rules": [rule]}]}))
    (folder / "tests.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": tests}))
    done = subprocess.run([tool("promtool"), "test", "rules", "tests.yaml"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_rule_and_every_state_that_needs_a_person_is_tried():
    assert RULES.keys() == FIRING.keys() | {name for name, *_ in PIPELINE}
    assert set(STATES.values()) == set(get_args(State))
    assert {STATES.get(each) for sessions in FIRING.values() for each in sessions} >= set(NEEDS_A_PERSON)


@pytest.mark.parametrize("name", FIRING)
def test_a_rule_about_agents_fires_for_its_sessions_only_and_not_once_they_are_history(stack, name):
    assert {labels.get("session_id") for labels in firing(stack, name, stack.now)} == FIRING[name]
    assert firing(stack, name, stack.now - 3600) == []


def test_the_old_sessions_would_have_fired_in_their_own_time(stack):
    def sessions(name, minutes):
        return [labels["session_id"] for labels in firing(stack, name, stack.now - 3 * 3600 + minutes * 60)]

    assert [sessions(name, 2) for name in ("error", "tool-failures", "session-spend")] == [["old-failure"]] * 3
    assert sessions("waiting", 8) == ["old-wait"]


def test_loading_history_fires_no_rule_about_the_pipeline(stack):
    names = {name for name, *_ in PIPELINE}

    assert {name for name in names if firing(stack, name, stack.now)} == {"loki-discards", "tempo-discards"}  # Planted.


@pytest.mark.parametrize(("name", "series", "values", "alert"), PIPELINE)
def test_a_rule_about_the_pipeline_fires_only_on_trouble(tmp_path, name, series, values, alert):
    (_, query, limit), (labels, summary) = rule_parts(name), alert
    annotations = {"summary": summary, "dashboard": f"{GRAFANA}d/agenttrail-pipeline"}
    cases = [(series, values[0], [{"exp_labels": labels, "exp_annotations": annotations}])]
    cases += [(series, each, []) for each in values[1:]]
    harmless = ('agenttrail_dropped_total{reason="cut"}', 'agenttrail_export_dropped_total{reason="too_old"}')

    promtool(tmp_path, as_prometheus_rule(name, f"({query}) > {limit}"), cases + [(x, "0+1x30", []) for x in harmless])


@pytest.mark.parametrize(
    ("name", "value", "news"),
    [
        ("error", 1, "hit an error."),
        ("tool-failures", 0.75, "failed 75% of its tool calls in 15 minutes."),
        ("waiting", 360, "has waited 6m 0s for a person."),
        ("looping", 5, "is repeating itself."),
        ("stalled", 4, "has stalled."),
        ("lost", 6, "went away in the middle of a turn."),
        ("session-spend", 21.5, "spent 21.50 USD in the last hour."),
    ],
)
def test_an_alert_says_who_and_what_and_links_to_the_session(stack, tmp_path, name, value, news):
    labels = firing(stack, name, stack.now)[0] | {"session_id": ODD_ID, "agent": ODD_AGENT}
    series = "alerting{" + ", ".join(f"{label}=`{text}`" for label, text in labels.items()) + "}"
    annotations = {
        "summary": f"{ODD_AGENT} (codex) {news}",
        "dashboard": f"{GRAFANA}d/agenttrail-session?var-session={quote_plus(ODD_ID)}",
        "viewer": f"http://127.0.0.1:14318/sessions/{labels['session_key']}",
    }
    alerts = [{"exp_labels": labels, "exp_annotations": annotations}]

    promtool(tmp_path, as_prometheus_rule(name, "alerting"), [(series, f"{value}x30", alerts)])
