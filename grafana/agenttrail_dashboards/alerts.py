"""The alert rules, in the form of Grafana's provisioning files, which the SDK does not write.

Rules about agents ask Loki. Its entries carry the time of the event, so history fires nothing when it is loaded.
A collector posts a notice when a session comes to need a person, so the rules about states post nothing.
"""

from dataclasses import dataclass

from agenttrail_collector.sessions.state import State
from agenttrail_dashboards import links, pipeline, queries

WAITING_S = 300
FAILING_SHARE = 0.5  # The share is high because an agent learns from a few failed calls.
FEWEST_CALLS = 10
SESSION_DOLLARS_AN_HOUR = 20
FLEET_DOLLARS_AN_HOUR = 100
SILENT_S = 300  # A shipper that is silent for this long has missed ten reports.
RETIRED_S = 86_400  # After this long, its machine is taken to be gone for good.
EXPORT_LAG_S = 300

_BY = "service_name, agent, session_id, session_key"
_AGENT_NAME = "{{ .Labels.agent }} ({{ .Labels.service_name }})"
_EVENTS = queries.of_all_sessions("event")
_STATES = queries.of_all_sessions("state")
_LONGEST_WINDOW = "65m"  # It is a little longer than any rule looks back.
_ALWAYS = "agenttrail-collector-notifies"  # The mute timing in contact-points.yaml.


@dataclass(frozen=True)
class Rule:
    """Fires for each series of `expr` whose value is above the limit."""

    name: str
    title: str
    expr: str
    summary: str
    limit: float = 0
    board: str = "session"
    pending: str = "0s"
    is_about_a_state: bool = False


def _value(form: str) -> str:
    return f'{{{{ printf "{form}" .Values.B.Value }}}}'


def _agent_rules() -> list[Rule]:
    errors = queries.count(_EVENTS + queries.FAILED + ' | event="error" | retried!="true"', _BY, "5m")
    calls = queries.count(_EVENTS + queries.RESULTS, _BY, "15m")
    failures = queries.count(_EVENTS + queries.RESULTS + queries.FAILED, _BY, "15m")
    stuck: dict[State, str] = {
        "looping": "is repeating itself",
        "stalled": "has stalled",
        "lost": "went away in the middle of a turn",
    }
    return [
        Rule(
            "error",
            "Agent error",
            f"{errors} or {queries.in_state(_STATES, 'failed', _BY)}",
            f"{_AGENT_NAME} hit an error.",
            is_about_a_state=True,  # An error that is not retried makes the session `failed`.
        ),
        Rule(
            "tool-failures",
            "Tool failure rate",
            f"({failures} / {calls}) and ({calls} >= {FEWEST_CALLS})",
            f"{_AGENT_NAME} failed {{{{ humanizePercentage .Values.B.Value }}}} of its tool calls in 15 minutes.",
            FAILING_SHARE,
        ),
        Rule(
            "waiting",
            "Waiting for a person",
            f"{queries.last(_STATES, 'state_s', _BY)} and {queries.in_state(_STATES, 'waiting', _BY)}",
            f"{_AGENT_NAME} has waited {{{{ humanizeDuration .Values.B.Value }}}} for a person.",
            WAITING_S,
            is_about_a_state=True,
        ),
        *(
            Rule(
                state,
                f"Agent {state}",
                queries.in_state(_STATES, state, _BY),
                f"{_AGENT_NAME} {words}.",
                is_about_a_state=True,
            )
            for state, words in stuck.items()
        ),
        Rule(
            "session-spend",
            "Session spend per hour",
            queries.total(_EVENTS, "cost_usd", _BY, "1h"),
            f"{_AGENT_NAME} spent {_value('%.2f')} USD in the last hour.",
            SESSION_DOLLARS_AN_HOUR,
        ),
        Rule(
            "fleet-spend",
            "Fleet spend per hour",
            queries.total(_EVENTS, "cost_usd", "", "1h"),
            f"All agents together spent {_value('%.2f')} USD in the last hour.",
            FLEET_DOLLARS_AN_HOUR,
            board="cost",
        ),
    ]


def _increased(counter: str, by: str) -> str:
    """Return the counters that moved in ten minutes. `increase()` would miss one that first appeared in that time."""
    return f"sum by ({by}) (({counter} > 0) unless ({counter} == last_over_time({counter}[1d] offset 10m)))"


def _repository_rules() -> list[Rule]:
    """Only the store knows which sessions are open and what they wrote, so this asks Prometheus."""
    summary = (
        f'Open sessions have written the same files in {{{{ or .Labels.repository "a folder" }}}}: {_value("%.0f")}.'
    )
    return [Rule("collision", "Collision", "sum by (repository) (agenttrail_collisions)", summary, board="fleet")]


def _pipeline_rules() -> list[Rule]:
    received = _increased('agenttrail_dropped_total{reason!="cut"}', "reason")
    # Events that were already too old when they were read are only the start of a long session, and are not a loss.
    unsent = _increased('agenttrail_export_dropped_total{reason!="too_old"}', "exporter, reason")
    losses = {
        "agenttrail": f"{received} or {unsent}",
        "Loki": _increased("loki_discarded_samples_total", "reason"),
        "Tempo": _increased("tempo_discarded_spans_total", "reason"),
    }
    return [
        Rule(
            "silent-shipper",
            "Silent shipper",
            f"({pipeline.SILENCE_S}) < {RETIRED_S}",
            "The shipper on {{ .Labels.host }} last reported {{ humanizeDuration .Values.B.Value }} ago.",
            SILENT_S,
            board="pipeline",
        ),
        Rule(
            "export-backlog",
            "Export backlog",
            pipeline.EXPORT_LAG_S,
            "Live data has waited {{ humanizeDuration .Values.B.Value }} for the {{ .Labels.exporter }} exporter.",
            EXPORT_LAG_S,
            board="pipeline",
        ),
        *(
            Rule(
                f"{who.lower()}-discards",
                f"Data discarded by {who}",
                expr,
                f"{who} discarded data: {{{{ .Labels.reason }}}}.",
                board="pipeline",
            )
            for who, expr in losses.items()
        ),
        # Without the collector, every other rule would fall quiet.
        Rule(
            "service-down",
            "Service down",
            "1 - min by (job) (up)",
            "Prometheus cannot reach {{ .Labels.job }}.",
            board="pipeline",
            pending="2m",
        ),
    ]


def _with_link_start(expr: str) -> str:
    """Give each session's series the label `link_from_ms`. A series is kept even if Loki has no such value for it."""
    starts = queries.newest_per_session(_STATES, "link_from_ms", _LONGEST_WINDOW)
    return f"(({expr}) * on (session_key) group_left (link_from_ms) ({starts} * 0 + 1)) or on (session_key) ({expr})"


def _annotations(rule: Rule) -> dict[str, str]:
    dashboard = f"{{{{ externalURL }}}}d/{links.uid(rule.board)}"
    if rule.board != "session":
        return {"summary": rule.summary, "dashboard": dashboard}
    start = '{{ or (index .Labels "link_from_ms") "now-24h" }}'
    return {
        "summary": rule.summary,
        "dashboard": f"{dashboard}?var-session={{{{ urlquery .Labels.session_id }}}}&from={start}&to=now",
        "viewer": f"{links.VIEWER}/sessions/{{{{ .Labels.session_key }}}}",
    }


def _provisioned(rule: Rule, source: str) -> dict[str, object]:
    expr = _with_link_start(rule.expr) if rule.board == "session" else rule.expr
    instant = {"queryType": "instant"} if source == "loki" else {"instant": True, "range": False}
    above = {"evaluator": {"type": "gt", "params": [rule.limit]}}
    steps: dict[str, tuple[str, dict[str, object]]] = {
        "A": (source, {"expr": expr, **instant}),
        "B": ("__expr__", {"type": "reduce", "expression": "A", "reducer": "last"}),
        "C": ("__expr__", {"type": "threshold", "expression": "B", "conditions": [above]}),
    }
    return {
        "uid": f"agenttrail-{rule.name}",
        "title": rule.title,
        "condition": "C",
        "for": rule.pending,
        "noDataState": "OK",  # With nothing wrong there is often no series.
        "execErrState": "Error",
        "annotations": _annotations(rule),
        "notification_settings": {
            "receiver": "agenttrail",
            "group_by": ["grafana_folder", "alertname", "session_key"],
            "group_wait": "10s",
            **({"mute_time_intervals": [_ALWAYS]} if rule.is_about_a_state else {}),
        },
        "data": [
            {
                "refId": name,
                "datasourceUid": uid,
                "relativeTimeRange": {"from": 600, "to": 0},
                "model": {"refId": name, "datasource": {"type": uid, "uid": uid}, **model},
            }
            for name, (uid, model) in steps.items()
        ],
    }


def build() -> dict[str, object]:
    groups = [
        ("Agents", "loki", _agent_rules()),
        ("Repositories", "prometheus", _repository_rules()),
        ("Pipeline", "prometheus", _pipeline_rules()),
    ]
    return {
        "apiVersion": 1,
        "groups": [
            {
                "name": name,
                "folder": "agenttrail",
                "interval": "30s",
                "rules": [_provisioned(rule, source) for rule in rules],
            }
            for name, source, rules in groups
        ],
    }
