"""Replace secrets in text with `[masked]`.

A secret is known by its own shape (`issuers`), by its name (`assignments`) or by its place in a format or a command
(`places`, `kubernetes`). A secret with none of these is not found. Each rule has a hint, and one pass of RE2 over all
the hints tells which rules can apply. Most text costs only that pass. `qr_codes` has no hint, since hints are ASCII.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import re2

from agenttrail.redaction import assignments, issuers, kubernetes, places
from agenttrail.redaction.names import names_a_secret
from agenttrail.redaction.qr_codes import qr_rows
from agenttrail.redaction.rule import MASK, OPTIONS, Span, compiled_for_lines

__all__ = ["MASK", "Span", "mask", "mask_each", "merged", "names_a_secret", "secrets"]

_RULES = (*issuers.RULES, assignments.RULE, *places.RULES, kubernetes.RULE, issuers.PARTIAL_RULE)
_MOST_PASSES = 4
_FEWEST_SEARCHED_TOGETHER = 4
_MOST_REMEMBERED = 20_000
# The hashes of texts that hold no secret. They save a search, since a parser and then the store mask the same text.
_clean_hashes: set[int] = set()
# What an escape in JSON stands for, padded to its length, so that no position moves.
_UNESCAPED = {
    r"\n": " \n",
    r"\\n": "  \n",
    r"\r": "  ",
    r"\t": "  ",
    r"\u0026": "     &",
    r"\u003c": "     <",
    r"\u003e": ">     ",
}
_ESCAPE = re.compile("|".join(map(re.escape, _UNESCAPED)))
_ESCAPED_BREAK = re.compile(rb"\\n.*")


@cache
def _hint_set() -> Any:
    hints = re2.Set.SearchSet(OPTIONS)
    for rule in _RULES:
        hints.Add(rule.hint.encode())
    hints.Compile()
    return hints


def merged(spans: list[Span]) -> list[Span]:
    """Return the spans in order, with those that overlap or touch joined."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start <= result[-1][1]:
            start, previous_end = result.pop()
            end = max(end, previous_end)
        result.append((start, end))
    return result


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: _UNESCAPED[escape[0]], text) if "\\" in text else text


def secrets(text: str, partial: bool = False) -> list[Span]:
    """Return where the secrets are. With `partial`, a secret's unmistakable start counts without the rest."""
    text = _unescaped(text)
    drawn = qr_rows(text)
    if not (hinted := _hint_set().Match(ascii_text := text.encode("ascii", "replace"))):
        return drawn
    rules = (_RULES[index] for index in hinted if partial or _RULES[index] is not issuers.PARTIAL_RULE)
    return merged(drawn + [span for rule in rules for span in rule.find(text, ascii_text)])


def mask(text: str) -> str:
    """Replace each secret with `MASK`. That can reveal another secret beside it, so the result is searched again."""
    if hash(text) in _clean_hashes:
        return text
    for _ in range(_MOST_PASSES):
        if not (found := secrets(text)):
            if len(_clean_hashes) >= _MOST_REMEMBERED:
                _clean_hashes.clear()
            _clean_hashes.add(hash(text))
            break
        kept, position = [], 0
        for start, end in found:
            kept += [text[position:start], MASK]
            position = end
        text = "".join([*kept, text[position:]])
    return text


def _suspects(text: str) -> set[int]:
    """Return the index of each line that may hold a secret, or has an escaped line break that a hint could cross."""
    ascii_text = text.encode("ascii", "replace")
    places = [found.start() for found in _ESCAPED_BREAK.finditer(ascii_text)] if "\\" in text else []
    places += [start for start, _ in qr_rows(text)]
    unescaped = _unescaped(text).encode("ascii", "replace") if "\\" in text else ascii_text
    for rule in (_RULES[index] for index in _hint_set().Match(unescaped) or ()):
        if rule is not issuers.PARTIAL_RULE:
            places += [found.start() for found in compiled_for_lines(rule.hint).finditer(unescaped)]
    suspects, line, counted = set(), 0, 0
    for place in sorted(places):
        line, counted = line + ascii_text.count(b"\n", counted, place), place
        suspects.add(line)
    return suspects


def mask_each(lines: Sequence[str]) -> list[str]:
    """Do as `mask` does to each line. One pass over them all finds the few that need it."""
    if len(lines) < _FEWEST_SEARCHED_TOGETHER:
        return [*map(mask, lines)]
    masked, text, broken = list(lines), "\n".join(lines), set[int]()
    if text.count("\n") >= len(lines):  # Some are of several lines, and each of those is searched by itself.
        broken = {index for index, line in enumerate(lines) if "\n" in line}
        text = "\n".join("" if "\n" in line else line for line in lines)
    for index in _suspects(text) | broken:
        masked[index] = mask(lines[index])
    return masked
