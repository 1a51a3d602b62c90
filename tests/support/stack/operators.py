"""LogQL's aggregations and binary operators.

A vector is a dictionary from a time and a frozen set of labels to a value, so one pass computes every step.
"""

import operator
import re
from collections import defaultdict

_TOKEN = re.compile(r"[a-z_]\w*|[\d.]+|[=><]=|\S")
_LOOSEST_FIRST = (("or",), ("and", "unless"), ("==", ">", ">=", "<", "<="), ("+", "-"), ("*", "/"))
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_COMPARISONS = {"==": operator.eq, ">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_AGGREGATIONS = {"sum": sum, "count": len, "max": max, "min": min}


def _only(key, names):
    """Return a vector's key with only these labels, or with all if `names` is None."""
    at, labels = key
    return key if names is None else (at, frozenset(each for each in labels if each[0] in names))


def _aggregate(name, by, most, vector):
    groups = defaultdict(dict)
    for key, value in vector.items():
        groups[_only(key, by)][key] = value
    if name == "topk":
        return {key: group[key] for group in groups.values() for key in sorted(group, key=group.get)[-most:]}
    return {key: _AGGREGATIONS[name](group.values()) for key, group in groups.items()}


def _set_operation(name, left, right, on):
    if name == "or":
        return left | _set_operation("unless", right, left, on)
    matched = {_only(key, on) for key in right}
    return {key: value for key, value in left.items() if (_only(key, on) in matched) == (name == "and")}


def _binary_operation(name, left, right, on, included):
    """`included` holds the labels that `group_left` takes from the right side, and is None without it."""
    if isinstance(left, float):
        return {key: _ARITHMETIC[name](left, value) for key, value in right.items()}
    if isinstance(right, float):
        right = dict.fromkeys(left, right)
    partners = {_only(key, on): key for key in right}
    assert len(partners) == len(right), "Loki refuses many-to-many matching."
    assert on is None or included is not None, "One-to-one matching on some labels is not implemented."
    result = {}
    for (at, labels), value in left.items():
        if (partner := partners.get(_only((at, labels), on))) is None:
            continue
        if included:
            labels = frozenset(each for each in labels if each[0] not in included) | _only(partner, included)[1]
        if name in _ARITHMETIC:
            result[at, labels] = _ARITHMETIC[name](value, right[partner])
        elif _COMPARISONS[name](value, right[partner]):
            result[at, labels] = value
    return result


class Parser:
    """Evaluates a query in which `@` stands for each range function. `over_time` gives their vectors in turn."""

    def __init__(self, query, over_time):
        self._tokens, self._over_time = [*_TOKEN.findall(query), "end"], over_time

    def result(self):
        vector = self._expression()
        self._expect("end")
        return vector

    def _take(self, *wanted):
        return self._tokens.pop(0) if self._tokens[0] in wanted else None

    def _expect(self, token):
        assert self._take(token), (token, self._tokens)

    def _labels_after(self, keyword):
        if not self._take(keyword):
            return None
        self._expect("(")
        names = []
        while not self._take(")"):
            names.append(self._tokens.pop(0))
            self._take(",")
        return names

    def _expression(self, level=0):
        if level == len(_LOOSEST_FIRST):
            return self._operand()
        left = self._expression(level + 1)
        while name := self._take(*_LOOSEST_FIRST[level]):
            on, included = self._labels_after("on"), self._labels_after("group_left")
            right = self._expression(level + 1)
            if name in ("or", "and", "unless"):
                left = _set_operation(name, left, right, on)
            else:
                left = _binary_operation(name, left, right, on, included)
        return left

    def _operand(self):
        if self._take("@"):
            return self._over_time(None)
        if self._take("("):
            inner = self._expression()
            self._expect(")")
            return inner
        if not (name := self._take("topk", *_AGGREGATIONS)):
            return float(self._tokens.pop(0))
        by, most = self._labels_after("by") or [], None
        self._expect("(")
        if name == "topk":
            most = int(self._tokens.pop(0))
            self._expect(",")
        inner = self._over_time(by) if name == "sum" and self._take("@") else self._expression()
        self._expect(")")
        return _aggregate(name, by, most, inner)
