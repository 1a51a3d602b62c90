"""Every alert rule, firing and quiet, and what the contact point posts for it."""

import json
import subprocess
from typing import get_args
from urllib.parse import quote_plus

import httpx2
import pytest
import yaml

from agenttrail_collector.sessions.state import NEEDS_A_PERSON, State
from support.harnesses.logs import DAY
from support.stack.contact_point import payload
from support.stack.fleet import ODD_ID, STATES
from support.stack.grafana import RULES, provisioned, rule_parts
from support.stack.slack import Slack
from support.tools import tool

GRAFANA = "https://grafana.example.com/"
HOSTILE_AGENT = '<!channel> @here R&D &lt; <http://x|*y*> "a\\b" `c` {{ .Status }} $HOME é\r\nResolved:'
GRAFANAS_FIELDS = """receiver status alerts groupLabels commonLabels commonAnnotations externalURL version groupKey
    truncatedAlerts orgId title state message"""
SESSION_NEWS = [
    ("error", 1, "hit an error."),
    ("tool-failures", 0.75, "failed 75% of its tool calls in 15 minutes."),
    ("waiting", 360, "has waited 6m 0s for a person."),
    ("looping", 5, "is repeating itself."),
    ("stalled", 4, "has stalled."),
    ("lost", 6, "went away in the middle of a turn."),
    ("session-spend", 21.5, "spent 21.50 USD in the last hour."),
]
FLEET_SPEND = {
    "summary": "All agents together spent 120.00 USD in the last hour.",
    "dashboard": f"{GRAFANA}d/agenttrail-cost",
}
COLLISION = {
    "summary": "Open sessions have written the same files in example.com/shop: 2.",
    "dashboard": f"{GRAFANA}d/agenttrail-fleet",
}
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
    assert RULES.keys() == FIRING.keys() | {"collision"} | {name for name, *_ in PIPELINE}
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


def test_the_collision_in_the_store_fires(stack):
    assert firing(stack, "collision", stack.now) == [{"repository": "unknown"}]


def test_a_collision_fires_while_it_lasts(tmp_path):
    (_, query, limit), series = rule_parts("collision"), 'agenttrail_collisions{repository="example.com/shop"}'
    alert = {"exp_labels": {"repository": "example.com/shop"}, "exp_annotations": COLLISION}
    cases = [(series, "_x25 2x5", [alert]), (series, "2x25 stale", [])]

    promtool(tmp_path, as_prometheus_rule("collision", f"({query}) > {limit}"), cases)


def session_annotations(news, session_key, start):
    return {
        "summary": f"{HOSTILE_AGENT} (codex) {news}",
        "dashboard": f"{GRAFANA}d/agenttrail-session?var-session={quote_plus(ODD_ID)}&from={start}&to=now",
        "viewer": f"http://127.0.0.1:14318/sessions/{session_key}",
    }


def check_annotations(folder, name, value, *cases):
    """Check that the rule gives each case's labels that case's annotations."""
    tests = [
        (
            "alerting{" + ", ".join(f"{label}={json.dumps(text)}" for label, text in labels.items()) + "}",
            f"{value}x30",
            [{"exp_labels": labels, "exp_annotations": annotations}],
        )
        for labels, annotations in cases
    ]
    promtool(folder, as_prometheus_rule(name, "alerting"), tests)


@pytest.mark.parametrize(("name", "value", "news"), SESSION_NEWS)
def test_an_alert_says_who_and_what_and_links_to_the_session_from_its_start(stack, tmp_path, name, value, news):
    found = firing(stack, name, stack.now)[0]
    started_ns = min(each.ts_ns for each in stack.logql.entries if each.labels.get("session_id") == found["session_id"])
    labels, key = found | {"session_id": ODD_ID, "agent": HOSTILE_AGENT}, found["session_key"]
    without_start = {label: text for label, text in labels.items() if label != "link_from_ms"}

    check_annotations(
        tmp_path,
        name,
        value,
        (labels, session_annotations(news, key, started_ns // 10**6 - 60_000)),
        (without_start, session_annotations(news, key, "now-24h")),
    )


def test_an_alert_about_all_spending_gives_the_sum(tmp_path):
    check_annotations(tmp_path, "fleet-spend", 120, ({}, FLEET_SPEND))


def test_a_rule_fires_even_if_loki_has_no_state_of_the_session(stack):
    _, query, limit = rule_parts("session-spend")
    found = stack.logql.series(query.replace('kind="state"', 'kind="absent"'), stack.now)

    assert [(each["session_id"], "link_from_ms" in each) for each, value in found if value > limit] == [
        ("spender", False)
    ]


def test_grafana_posts_nothing_about_a_state_since_a_collector_does(tmp_path):
    mute_times = provisioned("alerting/contact-points.yaml")["muteTimes"]
    muted = {name: rule["notification_settings"].get("mute_time_intervals") for name, rule in RULES.items()}
    about_states = {name for name, sessions in FIRING.items() if set(map(STATES.get, sessions)) & set(NEEDS_A_PERSON)}

    assert muted == {name: [mute_times[0]["name"]] if name in about_states else None for name in RULES}
    assert mute_times[0]["time_intervals"] == [{"weekdays": ["sunday:saturday"]}]
    config = {"route": {"receiver": "all"}, "receivers": [{"name": "all"}], "mute_time_intervals": mute_times}
    (tmp_path / "alertmanager.yaml").write_text(yaml.safe_dump(config))
    subprocess.run([tool("amtool"), "check-config", tmp_path / "alertmanager.yaml"], check=True, capture_output=True)


@pytest.fixture(scope="module")
def slack():
    with Slack() as slack, httpx2.Client(trust_env=False) as client:
        slack.post = lambda body: client.post(slack.url, json=body).text
        yield slack


def annotations_of(name):
    """Return the annotations that the tests above find for the rule."""
    pipeline = f"{GRAFANA}d/agenttrail-pipeline"
    known = {each: session_annotations(news, "0a1b", 1) for each, _, news in SESSION_NEWS}
    known |= {each: {"summary": summary, "dashboard": pipeline} for each, *_, (_, summary) in PIPELINE}
    return (known | {"fleet-spend": FLEET_SPEND, "collision": COLLISION})[name]


@pytest.mark.parametrize("name", RULES)
def test_slack_takes_each_rules_alert_and_shows_names_as_text_on_one_line(slack, tmp_path, name):
    alert = {"labels": {"alertname": RULES[name]["title"]}, "annotations": annotations_of(name)}
    shown = "\n".join(text.replace("\r\n", " ") for text in alert["annotations"].values())

    assert [slack.post(payload(tmp_path, status, [alert])) for status in ("firing", "resolved")] == ["ok", "ok"]
    assert slack.messages[-2:] == [shown, f"Resolved: {shown}"]


def test_a_group_is_one_message_that_keeps_grafanas_own_fields_and_explains_a_failed_query(slack, tmp_path):
    alerts = [
        {
            "labels": {"alertname": "DatasourceError", "rulename": "Export backlog"},
            "annotations": {"summary": "Live data has waited [no value]"},
        },
        {"labels": {"alertname": "A user's own rule"}, "annotations": {}},
    ]
    body = payload(tmp_path, "firing", alerts)

    assert slack.post(body) == "ok"
    assert slack.messages[-1] == "Grafana cannot evaluate the rule Export backlog.\nA user's own rule"
    assert (body["state"], [each["labels"] for each in body["alerts"]]) == ("alerting", [a["labels"] for a in alerts])
    assert slack.post({name: value for name, value in body.items() if name != "text"}) == "no_text"
    assert body.keys() >= set(GRAFANAS_FIELDS.split())
