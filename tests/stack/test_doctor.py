"""`doctor --stack` passes a healthy stack, and names each fault that is planted in one, and nothing else."""

import re
import socket
import time
from contextlib import closing
from dataclasses import replace

import pytest

from agenttrail_cli.stack.doctor import examine_stack
from support.stack.configs import loki_config
from support.stack.mock_stack import Backend


@pytest.fixture
def failures(capsys):
    def examine(stack):
        passed = examine_stack(stack)
        found = re.findall(r"(?m)^FAIL  (.*)", capsys.readouterr().out)
        assert passed == (not found)
        return found

    return examine


@pytest.fixture
def nowhere():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"


def test_a_sound_stack_passes_and_every_query_is_run(backend, grafana, capsys):
    assert examine_stack(replace(backend.stack(grafana), password="glsa_ok"))

    output = capsys.readouterr().out
    assert re.findall(r"(?m)^ok    (.*?):", output) == [
        *("Collector", "Grafana", "Loki", "Tempo", "Prometheus", "Events", "Old events"),
        *("Long totals", "Long graphs", "Line to query"),
        *(
            "Trace",
            "Old trace",
            "States",
            "Metrics",
            *(f"Dashboard {uid}" for uid in sorted(grafana.dashboards)),
            "Alert rules",
        ),
    ]
    panels = [panel for board in grafana.dashboards.values() for panel in board["panels"]]
    written = [target["expr"] for panel in panels for target in panel.get("targets", ()) if "expr" in target]
    written += [rule["data"][0]["model"]["expr"] for rule in grafana.rules]
    patterns = {".+".join(map(re.escape, re.split(r"\$\{.*?\}", each))) for each in written}
    assert [each for each in patterns if not any(re.fullmatch(each, asked) for asked in grafana.asked)] == []
    marked = backend.collector.items("sessions", harness="agenttrail-doctor")
    assert {(row["state"], row["errors"], row["cost_usd"]) for row in marked} == {("ended", 0, None)}
    assert backend.loki.problems + backend.tempo.problems == []


def is_old(ts_ns):
    return ts_ns / 1e9 < time.time() - 86_400


def splitting_by_day():
    config = loki_config()
    config["limits_config"] |= {"split_queries_by_interval": "24h", "split_instant_metric_queries_by_interval": "24h"}
    return config


def just_before_midnight():
    return (time.time() // 86_400 + 1) * 86_400 - 0.5


# Faults that do not depend on each other share a run, since each run waits for real exporters.
FAULTS = {
    "services": (
        {"unhealthy": ["loki", "prometheus"], "hides_span": lambda each: each.name.startswith("invoke_agent")},
        ["Loki: .*connection refused", "Prometheus: .*connection refused", "Trace: Tempo has no span .*invoke_agent"],
    ),
    "live data": (
        {
            "unhealthy": ["tempo"],
            "hides_entry": lambda each: each.fields.get("event") == "tool_result",
            "unscraped": ["agenttrail"],
        },
        ["Tempo: .*refused", "Events: Loki has no .*tool_result", "Metrics: Prometheus cannot scrape agenttrail:"],
    ),
    "all but live events": (
        {
            "hides_entry": lambda each: is_old(each.ts_ns) or each.labels["kind"] != "event",
            "hides_span": lambda each: is_old(each.end_ns),
            "has_metrics": False,
        },
        [
            "Old events: Loki has no prompt, ",
            "Line to query: Loki has no terminal line",
            "Old trace: trace with id .* not found",
            "States: Loki has no state ",
            "Metrics: Prometheus has none",
        ],
    ),
    "speed and splitting": (
        {"slow": True, "loki_config": splitting_by_day(), "loki_clock": just_before_midnight},
        [
            "Long totals: .*split_instant_metric_queries_by_interval to 0s.*no longer available",
            "Long graphs: .*split_queries_by_interval to 876000h.*no longer available",
            "Line to query: Slower than",
        ],
    ),
}


@pytest.mark.parametrize("where", FAULTS)
def test_each_planted_fault_is_named(backend, grafana, failures, where):
    planted, named = FAULTS[where]
    vars(grafana).update(planted)

    found = failures(backend.stack(grafana))
    assert len(found) == len(named), found
    assert all(map(re.match, named, found)), found


def test_what_is_wrong_with_dashboards_and_rules_is_named(backend, grafana, failures):
    session, (missing, paused, broken, *_) = grafana.dashboards["agenttrail-session"], grafana.rules
    transcript = next(panel for panel in session["panels"] if panel.get("title") == "Transcript")
    bookmarks = next(each for each in session["annotations"]["list"] if each.get("expr"))
    grafana.bad_query = transcript["targets"][0]["expr"] = bookmarks["expr"] = "{broken"
    broken["data"][0]["model"]["expr"], paused["isPaused"] = grafana.bad_query, True
    grafana.rules.remove(missing)
    del grafana.dashboards["agenttrail-cost"], grafana.dashboards["agenttrail-fleet"]["panels"]

    assert failures(backend.stack(grafana)) == [
        "Dashboard agenttrail-cost: Grafana answered 404: Not found",
        "Dashboard agenttrail-fleet: Grafana's answer has an unknown shape (KeyError('panels')).",
        f"Panel {session['title']} / Transcript: parse error at line 1",
        f"Panel {session['title']} / {bookmarks['name']}: parse error at line 1",
        f"Rule {broken['title']}: parse error at line 1",
        f"Alert rules: Missing or paused: {missing['uid']}, {paused['uid']}. Grafana's log may say why.",
    ]


def test_a_wrong_address_or_credential_is_named(backend, grafana, failures, nowhere):
    stack = backend.stack(grafana)

    for change, named in [
        ({"collector_url": nowhere}, "Collector: Cannot reach the collector"),
        ({"send_token": "wrong"}, "Collector: .* refused the token"),
        ({"grafana_url": nowhere}, "Grafana: Cannot reach Grafana"),
        ({"grafana_url": backend.loki.url}, "Grafana: .* not as Grafana does"),
        ({"password": "wrong"}, "Grafana: Grafana refused the login"),
    ]:
        [found] = failures(replace(stack, **change))
        assert re.match(named, found)
    assert grafana.refused_logins == 1  # Five would lock the account.


def test_a_stack_that_exports_no_text_passes(world, grafana, failures):
    with closing(Backend(world, AGENTTRAIL_EXPORT_TEXT="false")) as backend:
        grafana.loki, grafana.tempo = backend.loki, backend.tempo

        assert failures(backend.stack(grafana)) == []
