"""Fill in the configs in deploy/, so that every limit that depends on the retention follows the one setting."""

from math import ceil
from string import Template

from agenttrail_cli.stack.files import ROOT

# Tempo subtracts the oldest age that it accepts from an unsigned Unix time, so that age must not reach back past 1970.
_LONGEST_H = 20 * 365 * 24
_TEMPO_WINDOWS = 672  # A week in quarters of an hour. A lookup by id consults each window's block.
# Grafana preinstalls these along with Logs and Traces Drilldown, and some of them go on calling its makers' servers.
_UNWANTED_APPS = (
    "grafana-advisor-app",
    "grafana-assistant-app",
    "grafana-metricsdrilldown-app",
    "grafana-pathfinder-app",
    "grafana-pyroscope-app",
)


def _following_retention(retention_s: float) -> dict[str, str]:
    hours = min(ceil(retention_s / 3600), _LONGEST_H)
    oldest_accepted = hours + 24  # History goes on ageing while it waits to be sent.
    return {
        "retention": f"{hours}h",
        "whole_day_retention": f"{max(hours, 24)}h",  # The least that Loki supports.
        "oldest_accepted": f"{oldest_accepted}h",
        "chunk_age": f"{2 * oldest_accepted + 16}h",
        "compaction_window": f"{min(ceil(hours * 60 / _TEMPO_WINDOWS), 60)}m",
    }


def _following_drilldown(drilldown: bool) -> dict[str, str]:
    return {
        "drilldown": str(drilldown).lower(),
        "no_drilldown": str(not drilldown).lower(),
        "unwanted_apps": ",".join(_UNWANTED_APPS) if drilldown else "",
        "span_processors": "[local-blocks]" if drilldown else "[]",
    }


def render(name: str, retention_s: float, drilldown: bool = False) -> str:
    template = Template((ROOT / "deploy" / name).read_text(encoding="utf-8"))
    return template.substitute(_following_retention(retention_s) | _following_drilldown(drilldown))
