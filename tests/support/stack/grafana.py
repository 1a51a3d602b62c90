"""Read what is committed under grafana/, and fill in variables as Grafana does."""

import json
import re
from pathlib import Path

import yaml

from support.stack.receivers import amount

ROOT = Path(__file__).parents[3]
FOLDER = ROOT / "grafana"
BOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("dashboards/*.json"))}
PANELS = {
    f"{name}: {panel['title']}": panel
    for name, board in BOARDS.items()
    for panel in board["panels"]
    if "targets" in panel
}


def provisioned(name):
    return yaml.safe_load((FOLDER / "provisioning" / name).read_text())


SOURCES = {each["uid"]: each for each in provisioned("datasources/agenttrail.yaml")["datasources"]}
RULES = {
    rule["uid"].removeprefix("agenttrail-"): rule
    for group in provisioned("alerting/rules.yaml")["groups"]
    for rule in group["rules"]
}


def parts(document):
    """Yield every mapping in it, at any depth."""
    if isinstance(document, dict):
        yield document
    if isinstance(document, dict | list):
        for each in document.values() if isinstance(document, dict) else document:
            yield from parts(each)


def expressions(source):
    """Return every query for this data source that a panel, annotation or rule makes."""
    found = [each for each in parts([BOARDS, RULES]) if "expr" in each]
    return sorted({each["expr"] for each in found if each["datasource"]["uid"] == source})


def documented(language):
    """Return the queries in the manual, without their comments."""
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/grafana.md").read_text(), re.DOTALL)
    return [re.sub(r"(?m)^(#|//).*\n", "", each).strip() for block in blocks for each in block.split("\n\n")]


def variable(board, name):
    return next(each for each in BOARDS[board]["templating"]["list"] if each["name"] == name)


def filled(query, period="1d", **chosen):
    """Give each variable its chosen values, or else All, in Grafana's `regex` format."""

    def pattern(match):
        values = [re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", each) for each in chosen.get(match[1], ())]
        return ".*" if match[1] not in chosen else values[0] if len(values) == 1 else f"({'|'.join(values)})"

    query = query.replace("${__interval_ms}", str(amount(period) * 1000))
    return re.sub(r"\$\{(\w+):regex\}", pattern, re.sub(r"\$__(range|auto|interval|rate_interval)\b", period, query))


def rule_parts(name):
    """Return a rule's data source, its query, and the limit above which a series fires."""
    query, reduced, threshold = (each["model"] for each in RULES[name]["data"])
    assert (reduced["expression"], threshold["expression"]) == (query["refId"], reduced["refId"])
    assert RULES[name]["condition"] == threshold["refId"]
    ((test, (limit,)),) = ((each["evaluator"]["type"], each["evaluator"]["params"]) for each in threshold["conditions"])
    assert test == "gt"
    return query["datasource"]["uid"], query["expr"], limit
