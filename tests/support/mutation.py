"""Change valid input a little, as a `Chooser` decides. Hypothesis and the fuzzer each supply one."""

import ast
import json
from functools import cache
from pathlib import Path
from typing import Protocol

import agenttrail.otlp
import agenttrail_shippers.acp
import agenttrail_shippers.harnesses

KEY = "ghp_" + "x1Y2z3W4" * 5
SECRET = f" {KEY} "  # It needs the spaces: joined to a word, it would not count as a secret.
ODD = [
    *(None, True, False, 0, -1, 0.5, 2**31, 2**63 - 1, -(2**63), 2**70, 1e308, float("inf"), float("nan")),
    *("", " ", "0", "-1", "1e999", "9" * 30, "\0", "\ud83d", "設定 🚚", "\x1b[31m", "a\nb", "../x", "x" * 3000, SECRET),
    *("0001-01-01T00:00:00+23:00", "2099-12-31T23:59:59Z", "2000-01-01T00:00:00Z", "[" * 2000),
    *([], [None], [[]], [SECRET], [{}], {}, {"a": {}}, {SECRET: SECRET}),
]


class Chooser(Protocol):
    def below(self, limit: int) -> int: ...

    def bytes(self) -> bytes: ...


def pick(choose, options):
    return options[choose.below(len(options))]


@cache
def vocabulary():
    """The short strings in the parsers' own source, so that a mutation can use a key that no sample has."""
    packages = (agenttrail_shippers.harnesses, agenttrail_shippers.acp, agenttrail.otlp)
    folders = (Path(package.__file__).parent for package in packages)
    nodes = (node for each in folders for path in each.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes())))
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return sorted(text for text in texts if 0 < len(text) < 50)


def _places(value):
    """Return each container within a value, with each of its keys."""
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [place for key in keys for place in [(value, key), *_places(value[key])]]


def _copy(value):
    return json.loads(json.dumps(value))


def _replacement(choose, places):
    match choose.below(6):
        case 0:
            return pick(choose, vocabulary())
        case 1:
            return choose.bytes().decode(errors="replace")
        case 2:
            container, key = pick(choose, places)
            return _copy(container[key])
    return _copy(pick(choose, ODD))


def mutated(choose, value):
    """Return a copy of a list or an object in which a few values, at any depth, were replaced, added or removed."""
    value = _copy(value)
    for _ in range(1 + choose.below(5)):
        if not (places := _places(value)):
            break
        container, key = pick(choose, places)
        match choose.below(6):
            case 0:
                del container[key]
            case 1 if isinstance(container, dict):
                container[pick(choose, vocabulary())] = _replacement(choose, places)
            case 1:
                container.insert(choose.below(len(container)), _copy(container[key]))
            case 2 | 3 if isinstance(container[key], str) and container[key].startswith(('{"', "[{", '["')):
                container[key] = json.dumps(mutated(choose, _parsed(container[key])))
            case _:
                container[key] = _replacement(choose, places)
    return value


def _parsed(text):
    try:
        return json.loads(text)
    except ValueError:
        return []


def garbled(choose, data):
    """One time in four, replace a range of the bytes. Data that holds the secret is left whole."""
    if choose.below(4) < 3 or KEY.encode() in data:
        return data
    at = choose.below(len(data) + 1)
    return data[:at] + choose.bytes() + data[at + choose.below(8) :]


def json_lines(choose, records):
    return garbled(choose, b"".join(json.dumps(record).encode() + b"\n" for record in mutated(choose, records)))
