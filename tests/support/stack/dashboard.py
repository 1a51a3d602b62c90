"""Show a panel as Grafana would, short of drawing it.

The requests and frames follow the source of the Loki and Prometheus plugins. Grafana's own library chooses the step,
and applies the transformations, overrides, mappings and links.
"""

import json
import math
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from support.harnesses.logs import DAY
from support.stack.grafana import SOURCES, filled, variable
from support.stack.receivers import amount
from support.tools import npm_package, tool

_SCREEN_PIXELS = 1800  # A panel that sets no number of points asks for one in each pixel.
_GRID_COLUMNS = 24


class Library:
    """@grafana/data, in one process."""

    def __init__(self):
        command = [tool("node"), npm_package(Path(__file__).with_name("grafana_data")) / "show.cjs"]
        self._node = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8", env={})

    def ask(self, request, **parameters):
        print(json.dumps({"request": request, **parameters}), file=self._node.stdin, flush=True)
        reply = json.loads(self._node.stdout.readline())
        assert "error" not in reply, reply["error"]
        return reply["answer"]

    def close(self):
        self._node.communicate()


class View(NamedTuple):
    """A time range in seconds, and the values of the menus that are not set to All."""

    start: int
    end: int
    chosen: dict


class Shown(NamedTuple):
    view: View  # A panel may have a time range of its own.
    step: int
    frames: list  # Each is a list of fields, with their `name`, `hidden`, `values`, `texts`, `colours` and `links`.
    numbers: list  # The `value` and `text` of each number in a stat panel.


def _field(name, kind, values, **more):
    return {"name": name, "type": kind, "values": values, "config": {}, **more}


def _frame(target, fields):
    return {"refId": target["refId"], "fields": fields, "length": len(fields[0]["values"])}


def _series_frames(target, points):
    """Both plugins return a frame for each series of a graph, with the legend as its display name."""
    series = defaultdict(dict)
    for (at, labels), value in sorted(points.items(), key=lambda point: point[0][0]):
        series[labels][at * 1000] = None if math.isnan(value) else value
    for pairs, values in series.items():
        labels = dict(pairs)
        name = re.sub(r"\{\{(\w+)\}\}", r"{\1}", target.get("legendFormat", "")).format_map(defaultdict(str, labels))
        number = _field("Value", "number", [*values.values()], labels=labels, config={"displayNameFromDS": name})
        yield _frame(target, [_field("Time", "time", [*values]), number])


def _table_frames(target, series, at):
    """The Loki plugin makes one table of an instant query, with a column for each label that some series has."""
    if series:
        names = sorted({name for labels, _ in series for name in labels})
        columns = [_field(name, "string", [labels.get(name, "") for labels, _ in series]) for name in names]
        values = _field(f"Value #{target['refId']}", "number", [value for _, value in series])
        yield _frame(target, [_field("Time", "time", [at * 1000] * len(series)), *columns, values])


def _log_frames(target, lines):
    """The Loki plugin adds a field for each of the data source's derived fields."""
    fields = [
        _field("Time", "time", [ts * 1000 for ts, _, _ in lines]),
        _field("Line", "string", [text for _, _, text in lines]),
    ]
    for derived in SOURCES["loki"]["jsonData"]["derivedFields"]:
        pattern = re.compile(derived["matcherRegex"])
        values = [next((labels[name] for name in labels if pattern.search(name)), None) for _, labels, _ in lines]
        link = {"title": derived["urlDisplayLabel"], "url": derived["url"].replace("$$", "$")}
        fields.append(_field(derived["name"], "string", values, config={"links": [link]}))
    yield _frame(target, fields)


class Grafana:
    """`prometheus` answers a range query with its values by time and labels."""

    def __init__(self, library, logql, prometheus):
        self._library, self._logql, self._prometheus = library, logql, prometheus

    def options(self, board, name, view):
        """Return the text of each of a menu's values, in the menu's order."""
        menu = variable(board, name)
        if "stream" in (query := menu["query"]):
            found = self._logql.label_values(filled(query["stream"], **view.chosen), query["label"], *view[:2])
        else:
            metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", query["query"]).groups()
            found = {dict(labels).get(label) for _, labels in self._prometheus(metric, view.end, view.end, 1)} - {None}
        options = {}
        for option in filter(None, self._library.ask("match", pattern=menu["regex"], texts=sorted(found))):
            options.setdefault(option["value"], option["text"])
        return dict(sorted(options.items(), key=lambda option: option[1].lower())) if menu["sort"] else options

    def show(self, panel, view):
        if "timeFrom" in panel:
            view = view._replace(start=view.end - amount(panel["timeFrom"]))
        source = SOURCES[panel["datasource"]["uid"]]
        step_ms = self._library.ask(
            "step",
            start=view.start * 1000,
            end=view.end * 1000,
            points=panel.get("maxDataPoints", _SCREEN_PIXELS * panel["gridPos"]["w"] // _GRID_COLUMNS),
            shortest=panel.get("interval", source["jsonData"].get("timeInterval")),
        )
        step, run = max(1, step_ms // 1000), self._from_loki if source["type"] == "loki" else self._from_prometheus
        assert step_ms >= 1000 or panel["type"] in ("stat", "table", "logs"), "A graph's step must be whole seconds."
        frames = [frame for target in panel["targets"] for frame in run(target, view, step)]
        return Shown(view, step, **self._library.ask("show", panel=panel, frames=frames))

    def _from_loki(self, target, view, step):
        start, end, chosen = view
        if target["queryType"] == "instant":
            series = self._logql.series(filled(target["expr"], f"{end - start}s", **chosen), end)
            return _table_frames(target, series, end)
        query = filled(target["expr"], f"{step}s", **chosen)
        if query.startswith("{"):
            lines = [line for line in self._logql.lines(query) if start <= line[0] < end]
            return _log_frames(target, lines[-target["maxLines"] :])
        # The plugin asks for a day at a time, and adds up the values of any point that it gets twice.
        points, piece = defaultdict(float), DAY - DAY % step
        for first in range(start - start % step, end, piece):
            for key, value in self._logql.points(query, first, min(first + piece - step, end), step).items():
                points[key] += value
        return _series_frames(target, points)

    def _from_prometheus(self, target, view, step):
        start, end, chosen = view
        scrape_s = amount(SOURCES["prometheus"]["jsonData"]["timeInterval"])
        query = target["expr"].replace("$__rate_interval", f"{max(step + scrape_s, 4 * scrape_s)}s")
        query = filled(query, f"{step}s", **chosen)
        times = (end, end, 1) if target.get("instant") else (start - start % step, end - end % step, step)
        return _series_frames(target, self._prometheus(query, *times))
