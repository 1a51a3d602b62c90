"""The queries of the dashboards and rules that a Grafana holds, as its own pages would send them."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from agenttrail.times import parse_duration
from agenttrail_cli.stack.files import ROOT
from agenttrail_cli.stack.grafana import Query
from agenttrail_cli.stack.probe import Marked

_VARIABLE = re.compile(r"\$\{(\w+)(?::\w+)?\}")
_USUAL_RANGE_S = 3600


class Asked(NamedTuple):
    """What one panel, annotation or rule asks."""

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
        return _USUAL_RANGE_S


def of_dashboard(dashboard: Mapping[str, Any], marked: Marked) -> Iterator[Asked]:
    """Set each menu to "All", and those that need one session to the marked one."""
    values = {"session": marked.id, "recording": marked.id, "trace": marked.trace_id}
    values |= {each["name"]: each["allValue"] for each in dashboard["templating"]["list"] if each.get("allValue")}

    def query(target: Mapping[str, Any], owner: Mapping[str, Any]) -> Query:
        filled = {"datasource": owner.get("datasource"), **target}
        for key in filled.keys() & {"expr", "query"}:
            filled[key] = _VARIABLE.sub(lambda match: values.get(match[1], match[0]), filled[key])
        if filled.get("query") == marked.trace_id:  # The page, and not the server, tells an id from TraceQL.
            filled["queryType"] = "traceId"
        return filled

    title, range_s = dashboard["title"], _range_s(dashboard)
    for outer in dashboard["panels"]:
        for panel in (outer, *outer.get("panels", ())):
            if targets := panel.get("targets"):
                yield Asked(f"{title} / {panel.get('title')}", [query(each, panel) for each in targets], range_s)
    for each in dashboard.get("annotations", {}).get("list", ()):
        if each.get("expr"):
            target = {"refId": "A", "expr": each["expr"], "queryType": "range"}
            yield Asked(f"{title} / {each['name']}", [query(target, each)], range_s)


def of_rule(rule: Mapping[str, Any]) -> Asked:
    steps = rule["data"]
    queries: list[Query] = [
        {"datasource": {"uid": step["datasourceUid"]}, **step["model"], "refId": step["refId"]} for step in steps
    ]
    return Asked(rule["title"], queries, max(step["relativeTimeRange"]["from"] for step in steps))
