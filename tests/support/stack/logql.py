"""Answer LogQL over the entries that a test receiver holds, as Loki would with the stack's config.

`logcli --stdin` runs each pipeline, with Loki's own code. It takes no stream selector and no metric query, so the
selector and the `_over_time` functions are computed here, and the operators in operators.py. The lookback, the
alignment of steps and the merging of equal samples follow Loki's source.
"""

import json
import re
import subprocess
from collections import defaultdict
from typing import NamedTuple

from support.stack.configs import loki_config
from support.stack.operators import Parser
from support.stack.receivers import Entry, amount
from support.stack.splitting import refusal
from support.tools import tool

STRING = r'"[^"]*"|`[^`]*`'
_MATCHER = re.compile(rf"(\w+)(=~?)({STRING})(?:, )?")
_SELECTOR = re.compile(rf"\{{((?:\w+=~?(?:{STRING})(?:, )?)+)\}}(.*)", re.DOTALL)
_OVER_TIME = re.compile(
    r"(?P<function>\w+)_over_time\((?:(?P<share>[\d.]+), )?(?P<lines>\{.*?)(?: \| unwrap (?P<field>\w+))?"
    r" \[(?P<window>\w+)\](?: offset (?:-(?P<ahead_ms>\d+)ms|(?P<offset>\w+)))?\)(?: by \((?P<by>[\w, ]+)\))?"
)
_SECOND_NS = 10**9


def _quantile(values, share):
    ordered, rank = sorted(values), float(share) * (len(values) - 1)
    lower, upper = ordered[int(rank)], ordered[min(int(rank) + 1, len(values) - 1)]
    return lower + (upper - lower) * (rank % 1)


_FUNCTIONS = {
    "count": lambda values, share: len(values),
    "sum": lambda values, share: sum(values),
    "max": lambda values, share: max(values),
    "min": lambda values, share: min(values),
    "last": lambda values, share: values[-1],
    "quantile": _quantile,
}


def logcli(*arguments, text):
    done = subprocess.run([tool("logcli"), *arguments], input=text, capture_output=True, encoding="utf-8", env={})
    assert done.returncode == 0, done.stderr
    return done.stdout


def names(query):
    """Return the labels and metadata that a query reads, apart from those that it makes itself."""
    bare = re.sub(STRING, '""', query)
    read = re.findall(r"(\w+)(?:=~|!~|!?=)\"", bare) + re.findall(r"\| (?:unwrap )?(\w+) [>\[]", bare)
    read += [name for group in re.findall(r"by \((.*?)\)", bare) for name in group.split(", ")]
    read += [name for action in re.findall(r"\{\{.*?\}\}", query) for name in re.findall(r" \.(\w+)", action)]
    made = re.findall(r'(?:label_format|json|(?<="",)) (\w+)=""', re.sub(r"\{[^}]*\}", "", bare))
    return set(read) - set(made)


class _Line(NamedTuple):
    """An entry, and what a pipeline made of it."""

    entry: Entry
    labels: dict
    text: str


class LogQL:
    """Times are in whole seconds, and `now` is Loki's clock."""

    def __init__(self, entries, now):
        self.entries, self._now, self._config = sorted(entries, key=lambda each: each.ts_ns), now, loki_config()
        self.oldest = now - amount(self._config["limits_config"]["max_query_lookback"])
        self._streams, self._pipelines = {}, {}

    def _selected(self, selector):
        """Return the places of the entries that the selector matches, and that are within the lookback."""
        if (matchers := _SELECTOR.match(selector)[1]) not in self._streams:
            found = _MATCHER.findall(matchers)
            patterns = {name: text[1:-1] if test == "=~" else re.escape(text[1:-1]) for name, test, text in found}
            self._streams[matchers] = [
                place
                for place, each in enumerate(self.entries)
                if each.ts_ns >= self.oldest * _SECOND_NS
                and all(re.fullmatch(pattern, each.labels.get(name, "")) for name, pattern in patterns.items())
            ]
        return self._streams[matchers]

    def label_values(self, selector, label, start, end):
        entries = (self.entries[place] for place in self._selected(selector))
        in_range = (each for each in entries if start <= each.ts_ns / _SECOND_NS <= end)
        return {each.labels[label] for each in in_range if label in each.labels}

    def _run(self, stages, places):
        packed = (
            each.fields | {"_entry": each.line, "place": str(place), "ts_ns": str(each.ts_ns)}
            for place in places
            for each in [self.entries[place]]
        )
        output = logcli(
            *("--stdin", "--quiet", "--output=jsonl", "query", "--include-common-labels", "--limit=0"),
            '{source="logcli"} | unpack' + stages.replace("__timestamp__", "(unixToTime .ts_ns)"),
            text="".join(json.dumps(each) + "\n" for each in packed),
        )
        lines = {}
        for row in map(json.loads, output.split("\n")[:-1]):
            labels, place = row["labels"], int(row["labels"]["place"])
            assert "__error__" not in labels, labels
            for name in ("place", "ts_ns", "source"):
                labels.pop(name, None)
            lines[place] = _Line(self.entries[place], labels, row["line"])
        return lines

    def _lines(self, query):
        """logcli is slow to start, so each pipeline is run once, over every entry of its kind."""
        kind, stages = re.search(r'kind="\w+"', query)[0], _SELECTOR.match(query)[2]
        if (kind, stages) not in self._pipelines:
            self._pipelines[kind, stages] = self._run(stages, self._selected(f"{{{kind}}}"))
        lines = self._pipelines[kind, stages]
        return [lines[place] for place in self._selected(query) if place in lines]

    def lines(self, query):
        """Return each line that a log query lets through, oldest first, as its time, labels and text."""
        return [(each.entry.ts_ns / _SECOND_NS, each.labels, each.text) for each in self._lines(query)]

    def texts(self, query):
        return [each.text for each in self._lines(query)]

    def series(self, query, at):
        """Return a metric query's labels and values at one moment."""
        assert not refusal(self._config, query, at, at, self._now), query
        return [(dict(labels), value) for (_, labels), value in self._evaluate(query, range(at, at + 1)).items()]

    def points(self, query, start, end, step):
        """Return a range query's values by time and labels."""
        if end < self.oldest:
            return {}
        assert not refusal(self._config, query, start, end, self._now, step), query
        start = max(start, self.oldest)
        if amount(self._config["limits_config"]["split_queries_by_interval"]):  # Only the splitter aligns steps.
            start, end = start - start % step, end + -end % step
        return self._evaluate(query, range(start, end + 1, step))

    def _evaluate(self, query, times):
        calls = list(_OVER_TIME.finditer(query))
        parser = Parser(_OVER_TIME.sub("@", query), lambda by: self._over_time(calls.pop(0), by, times))
        return parser.result()

    def _over_time(self, call, summed_by, times):
        """`summed_by` is the grouping of a sum around the call, which Loki applies as it reads the samples."""
        window, offset = amount(call["window"]), amount(call["offset"] or "") - int(call["ahead_ms"] or 0) // 1000
        assert times[-1] - offset >= self.oldest, "Loki refuses a window that is wholly past the lookback."
        kept = call["by"].split(", ") if call["by"] else summed_by
        groups, seen = defaultdict(list), set()
        for entry, labels, _ in self._lines(call["lines"]):
            # The first moment at which a window could end and hold this entry.
            earliest = -(-entry.ts_ns // _SECOND_NS) + offset
            value = labels.get(call["field"]) if call["field"] else 1
            if not value or not times[0] - window < earliest <= times[-1]:
                continue
            group = frozenset((name, labels[name]) for name in (labels if kept is None else kept) if labels.get(name))
            # Samples with the same stream, time, labels and line are one, whatever their values.
            if (sample := (frozenset(entry.labels.items()), entry.ts_ns, group, entry.line)) not in seen:
                seen.add(sample)
                first = max(times[0], earliest + (times[0] - earliest) % times.step)
                for at in range(first, min(earliest + window, times.stop), times.step):
                    groups[at, group].append(float(value))
        return {key: _FUNCTIONS[call["function"]](values, call["share"]) for key, values in groups.items()}
