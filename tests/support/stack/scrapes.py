"""Stretch one real scrape into an hour or two of history for Prometheus, with a short incident in it."""

import json
import subprocess

from support.stack.grafana import expressions, variable
from support.tools import tool

SCRAPE_S = 15
SILENT_S = 10  # Before each scrape, the shipper last reported this long ago.
INCIDENT = 500  # For one scrape, `up` is 0, and every other value that a graph shows as it is rises by this.
_HOUR = 3600  # The longest step that a graph has at 30 days.
_REPORTED_AT = "agenttrail_shipper_last_report_timestamp_seconds"
_REPOSITORY_MENU = variable("fleet", "repository")["query"]["query"]  # No panel asks for its metric.


class ScrapeHistory:
    """A counter of which some graph shows the rate rises by its real value at each scrape."""

    def __init__(self, series, now):
        self._queries, self._now = " ".join([*expressions("prometheus"), _REPOSITORY_MENU]), now
        self._series = [(labels, value) for labels, value in series if labels["__name__"] in self._queries]
        self.full_from = now - now % _HOUR  # A step of any length that ends here or later is full of scrapes.
        self.incident_at = self.full_from - 3 * SCRAPE_S

    def totals(self, name, *by):
        """Return a metric's real values, summed under these labels."""
        sums = {}
        for labels, value in self._series:
            if labels["__name__"] == name:
                key = " ".join(labels[each] for each in by)
                sums[key] = sums.get(key, 0) + value
        return sums

    def _value(self, name, value, at):
        trouble = INCIDENT * (at == self.incident_at)
        if f"rate({name}" in self._queries:
            return value * ((at - self.full_from + 2 * _HOUR) // SCRAPE_S)
        if name == _REPORTED_AT:
            return at - SILENT_S - trouble
        return value * (not trouble) if name == "up" else value + trouble

    def write_blocks(self, folder):
        lines, times = [], range(self.full_from - _HOUR - 8 * SCRAPE_S, self._now + 1, SCRAPE_S)
        for labels, value in self._series:
            name = labels["__name__"]
            pairs = ",".join(f"{key}={json.dumps(text)}" for key, text in labels.items() if key != "__name__")
            lines += (f"{name}{{{pairs}}} {self._value(name, value, at)} {at}\n" for at in times)
        (text := folder.with_suffix(".txt")).write_text("".join(lines) + "# EOF\n")
        command = [tool("promtool"), "tsdb", "create-blocks-from", "openmetrics", "--quiet", text, folder]
        subprocess.run(command, check=True, env={"TMPDIR": str(folder.parent)})
