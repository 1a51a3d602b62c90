"""The queries of the dashboards and rules that a Grafana holds, as its own pages would send them."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from agenttrail.times import parse_duration
from agenttrail_cli.stack.files import ROOT
from agenttrail_cli.stack.grafana import Query
from agenttrail_cli.stack.probe import ProbeSession

_VARIABLE = re.compile(r"\$\{(\w+)(?::\w+)?\}")
_DEFAULT_RANGE_S = 3600


class QuerySet(NamedTuple):
    """The queries of one panel, annotation or rule."""

    name: str
    queries: list[Query]
    range_s: float

    @property
    def sources(self) -> set[str]:
        return {query["datasource"]["uid"] for query in self.queries}


def dashboard_uids() -> list[str]:
    return [json.loads(path.read_bytes())["uid"] for path in sorted((ROOT / "grafana" / "dashboards").glob("*.json"))]


def rule_uids() -> list[str]:
    rules = (ROOT / "grafana" / "provisioning" / "alerting" / "rules.yaml").read_text("utf-8")
    return re.findall(r"(?m)^ *- uid: (\S+)$", rules)


def _range_s(dashboard: Mapping[str, Any]) -> float:
    try:
        return parse_duration(dashboard["time"]["from"].removeprefix("now-"))
    except (KeyError, ValueError):
        return _DEFAULT_RANGE_S


def of_dashboard(dashboard: Mapping[str, Any], probe: ProbeSession) -> Iterator[QuerySet]:
    """Yield its queries with each menu set to "All", or to the probe if the menu needs one session."""
    values = {"session": probe.id, "recording": probe.id, "trace": probe.trace_id}
    values |= {each["name"]: each["allValue"] for each in dashboard["templating"]["list"] if each.get("allValue")}

    def query(target: Mapping[str, Any], owner: Mapping[str, Any]) -> Query:
        filled = {"datasource": owner.get("datasource"), **target}
        for key in filled.keys() & {"expr", "query"}:
            filled[key] = _VARIABLE.sub(lambda match: values.get(match[1], match[0]), filled[key])
        if filled.get("query") == probe.trace_id:  # Grafana's page, not its server, detects that a query is an id.
            filled["queryType"] = "traceId"
        return filled

    title, range_s = dashboard["title"], _range_s(dashboard)
    for outer in dashboard["panels"]:
        for panel in (outer, *outer.get("panels", ())):
            if targets := panel.get("targets"):
                yield QuerySet(f"{title} / {panel.get('title')}", [query(each, panel) for each in targets], range_s)
    for each in dashboard.get("annotations", {}).get("list", ()):
        if each.get("expr"):
            target = {"refId": "A", "expr": each["expr"], "queryType": "range"}
            yield QuerySet(f"{title} / {each['name']}", [query(target, each)], range_s)


def of_rule(rule: Mapping[str, Any]) -> QuerySet:
    steps = rule["data"]
    queries: list[Query] = [
        {"datasource": {"uid": step["datasourceUid"]}, **step["model"], "refId": step["refId"]} for step in steps
    ]
    return QuerySet(rule["title"], queries, max(step["relativeTimeRange"]["from"] for step in steps))
