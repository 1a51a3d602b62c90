"""Fill in the configs in deploy/, so that every limit that depends on the retention follows the one setting."""

from math import ceil
from string import Template

from agenttrail_cli.stack.files import ROOT

# Tempo subtracts the oldest age that it accepts from an unsigned Unix time, so that age must not reach back past 1970.
_LONGEST_H = 20 * 365 * 24


def render(name: str, retention_s: float) -> str:
    hours = min(ceil(retention_s / 3600), _LONGEST_H)
    oldest_accepted = hours + 24  # History goes on ageing while it waits to be sent.
    values = {
        "retention": hours,
        "whole_day_retention": max(hours, 24),  # The least that Loki supports.
        "oldest_accepted": oldest_accepted,
        "chunk_age": 2 * oldest_accepted + 16,
    }
    template = Template((ROOT / "deploy" / name).read_text(encoding="utf-8"))
    return template.substitute({key: f"{value}h" for key, value in values.items()})
