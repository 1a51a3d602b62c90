"""Answer LogQL over the entries that a test receiver holds.

`logcli --stdin` runs each pipeline, with Loki's own code. It takes no stream selector and no metric query, so the
selector and the `_over_time` functions are computed here, and Prometheus does the operators, which LogQL shares.
"""

import json
import re
import subprocess
from collections import defaultdict

from support.stack.receivers import amount
from support.tools import tool

STRING = r'"[^"]*"|`[^`]*`'
_MATCHER = re.compile(rf"(\w+)(=~?)({STRING})(?:, )?")
_SELECTOR = re.compile(rf"\{{((?:\w+=~?(?:{STRING})(?:, )?)+)\}}(.*)", re.DOTALL)
_OVER_TIME = re.compile(
    r"(?P<function>\w+)_over_time\((?:(?P<share>[\d.]+), )?(?P<lines>\{.*?)(?: \| unwrap (?P<field>\w+))?"
    r" \[(?P<window>\w+)\](?: offset (?P<offset>\w+))?\)(?: by \((?P<by>[\w, ]+)\))?"
)
_FUNCTIONS = {
    "count": lambda values, share: len(values),
    "sum": lambda values, share: sum(values),
    "max": lambda values, share: max(values),
    "last": lambda values, share: values[-1],
    "quantile": lambda values, share: sorted(values)[round(float(share) * (len(values) - 1))],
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


class LogQL:
    def __init__(self, entries, promql):
        self.entries, self._promql, self._answers = sorted(entries, key=lambda each: each.ts_ns), promql, {}

    def streams(self, selector):
        matchers = _MATCHER.findall(_SELECTOR.match(selector)[1])
        patterns = {name: text[1:-1] if test == "=~" else re.escape(text[1:-1]) for name, test, text in matchers}
        return [
            each
            for each in self.entries
            if all(re.fullmatch(pattern, each.labels.get(name, "")) for name, pattern in patterns.items())
        ]

    def label_values(self, selector, label):
        return sorted({each.labels[label] for each in self.streams(selector) if label in each.labels})

    def lines(self, query):
        """Return each line that a log query lets through, oldest first, as its time, labels and text."""
        if query not in self._answers:
            entries, stages = self.streams(query), _SELECTOR.match(query)[2]
            packed = (
                each.fields | {"_entry": each.line, "place": str(place), "ts_ns": str(each.ts_ns)}
                for place, each in enumerate(entries)
            )
            output = logcli(
                *("--stdin", "--quiet", "--output=jsonl", "query", "--include-common-labels", "--limit=0"),
                '{source="logcli"} | unpack' + stages.replace("__timestamp__", "(unixToTime .ts_ns)"),
                text="".join(json.dumps(each) + "\n" for each in packed),
            )
            rows = sorted(map(json.loads, output.splitlines()), key=lambda row: int(row["labels"].pop("place")))
            assert [row for row in rows if "__error__" in row["labels"]] == []
            self._answers[query] = [(int(row["labels"].pop("ts_ns")) / 1e9, row["labels"], row["line"]) for row in rows]
        return self._answers[query]

    def texts(self, query):
        return [text for _, _, text in self.lines(query)]

    def series(self, query, at):
        """Return a metric query's labels and values at one moment."""
        return self._promql(_OVER_TIME.sub(lambda call: self._vector(call, at), query))

    def _vector(self, call, at):
        end, groups = at - amount(call["offset"] or ""), defaultdict(list)
        # Without a grouping of its own, a function keeps the labels that the operators around it group by.
        kept = (
            call["by"].split(", ")
            if call["by"]
            else re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", call.string)))
        )
        for ts, labels, _ in self.lines(call["lines"]):
            value = labels.get(call["field"]) if call["field"] else 1
            if value and end - amount(call["window"]) < ts <= end:
                groups[frozenset((name, labels[name]) for name in kept if name in labels)].append(float(value))
        vectors = []
        for labels, values in groups.items():
            vector = f"vector({_FUNCTIONS[call['function']](values, call['share'])})"
            for name, text in labels:
                vector = f'label_replace({vector}, "{name}", {json.dumps(text.replace("$", "$$"))}, "", "")'
            vectors.append(vector)
        return f"({' or '.join(vectors) or 'vector(0) > 0'})"
