"""Replace secrets in text with `[masked]`.

A secret is known by its issuer's prefix or by the name it is assigned to. One with neither, such as a
password in a sentence, is not found. RE2 keeps the time linear whatever the input.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

import re2

MASK = "[masked]"

_NAME = r"(?:secret|password|passwd|passphrase|token|(?:api|access|secret|private|account|signing)[_-]?key)"
_UPPER_NAME = (
    r"(?:SECRET|PASSWORD|PASSWD|PASSPHRASE|_PASS|_PWD|TOKEN|KEY_BASE"
    r"|(?:API|ACCESS|SECRET|PRIVATE|SIGNING|ENCRYPTION|MASTER|OPENAI|ANTHROPIC|GEMINI|STRIPE|AUTH|APP)_?KEY)"
)
_QUOTE = r"""\\?["']"""  # Inside a JSON string a quote is escaped.
_FIRST = r"""[^\s"'`\\$<{(\[%=*]"""  # Anything else starts a variable or a placeholder.
_REST = r"""[^\s"'`\\]"""
_WORD = r"[\w+/=~@#!%^*.$-]"
# Seven or more of those, with a digit anywhere. RE2 cannot look ahead, so each place is spelt out.
_WITH_A_DIGIT = "|".join([rf"{_WORD}{{6,}}\d{_WORD}*", *(rf"{_WORD}{{{at}}}\d{_WORD}{{{6 - at},}}" for at in range(6))])
_START = r"(?:\b|\\[nt])"  # After an escaped line break there is no word boundary.
_KEY_MARK, _KEY_ROW = r" [A-Z ]*PRIVATE KEY[A-Z ]*-----", r"[A-Za-z0-9+/=]{16,}"
_KEY_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*"
_GUTTER = r"(?:[\s\d│┃|→:>+-]|\\[nrt])+"  # Between a key's rows: line numbers, borders and a diff's signs.

# The one group of each rule is the secret.
_RULES = (
    rf"(-----BEGIN{_KEY_MARK}(?:(?s:.*?)-----END{_KEY_MARK}|(?:{_GUTTER}{_KEY_HEADER})*(?:{_GUTTER}{_KEY_ROW})+))",
    rf"((?:{_KEY_ROW}{_GUTTER})+(?:[A-Za-z0-9+/=]+{_GUTTER})?-----END{_KEY_MARK})",
    _START + r"((?:AKIA|ASIA)[A-Z0-9]{16})\b",
    _START + r"(gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,})",
    _START + r"(sk-(?:ant|proj|or|svcacct|admin)-[\w-]{20,}|sk-[A-Za-z0-9]{20,}[\w-]*)",
    _START + r"([sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,})",
    _START + r"((?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,})",
    r"hooks\.slack\.com/services/([A-Za-z0-9/]{20,})",
    _START + r"(AIza[\w-]{35}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,})",
    _START
    + r"((?:npm|hf|gsk)_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,}|(?:agt|glsa|glc)_[\w-]{30,}|SG\.[\w-]{16,}\.[\w-]{16,})",
    _START + r"(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})",
    rf"[a-z]://[^\s:/@\"']*:({_FIRST}[^\s/\"'`\\]*)@",
    rf"(?i:authorization(?:{_QUOTE})?\s?[:=]\s?(?:{_QUOTE})?(?:bearer|basic|token) )([\w.~+/=-]{{8,}})",
    rf"{_UPPER_NAME}=({_FIRST}[^\s\"'`\\(\[]{{3,}})(?:[\s\"'`\\]|$)",
    rf"(?i:{_NAME})(?:{_QUOTE})? ?(?:[:=]|:=|=>) ?{_QUOTE}({_FIRST}{_REST}{{5,}}){_QUOTE}",
    rf"(?i:password|passwd|passphrase)={_QUOTE}({_FIRST}[^\n\"'\\]{{3,}}){_QUOTE}",
    # Unquoted, as in YAML, INI, a flag or a query. A digit tells a value from an identifier.
    rf"(?i:{_NAME} ?[:=] ?|--{_NAME} )({_WITH_A_DIGIT})"
    r"(?:[\s\"'`\\&;,}]|$)",
    rf"(?m)^(?:export )?\w*{_UPPER_NAME}=({_FIRST}\S*[^\s)\],;])\r?$",  # A whole line of an environment file.
    r"\bcurl\b[^\n]* (?:-u|--user) ?[\"']?[^\s:]+:" + rf"({_FIRST}{_REST}*)",
)
_BEGINNING = re2.compile(
    rb"\b((?:AKIA|ASIA)[A-Z0-9]{4,}|(?:gh[pousr]_|github_pat_|glpat-|sk-(?:ant|proj|or|svcacct|admin)-|[sr]k_(?:live|test)_"
    rb"|whsec_|xox[abeprs]-|AIza|GOCSPX-|pypi-AgE|agt_|eyJ)[\w.-]{4,}|(?:sk-|npm_|hf_|gsk_)[a-z]*[A-Z0-9][A-Za-z0-9]{7,})"
)
_OPEN_QUOTE = re2.compile(rf"(?m)(?i:{_NAME})(?:{_QUOTE})? ?[:=] ?{_QUOTE}({_FIRST}{_REST}{{3,}})[ │┃|]*$".encode())
_SECRET_NAME = re2.compile(rf"(?i){_NAME}$")
_EACH = [re2.compile(rule.encode()) for rule in _RULES]
_WITH_BEGINNINGS = [*_EACH, _BEGINNING, _OPEN_QUOTE]


@cache
def _sieve(partial: bool) -> Any:
    """Return what tells, in one pass, which of the patterns occur."""
    sieve = re2.Set.SearchSet()
    for pattern in _WITH_BEGINNINGS if partial else _EACH:
        sieve.Add(pattern.pattern)
    sieve.Compile()
    return sieve


def names_a_secret(key: str, value: object) -> bool:
    """Say whether a field of structured data holds a secret, going by its name."""
    literal = isinstance(value, str) and len(value) >= 6 and value[0] not in "$<{[%"
    return literal and key.isascii() and _SECRET_NAME.search(key) is not None


def _spans(patterns: Iterable[Any], raw: bytes) -> list[tuple[int, int]]:
    """Return where the patterns' groups are in the text, in order, with those that overlap joined."""
    spans: list[tuple[int, int]] = []
    characters = position = 0
    for start, end in sorted(found.span(1) for pattern in patterns for found in pattern.finditer(raw)):
        if end > position:
            joined = spans and start < position
            first = spans.pop()[0] if joined else characters + len(raw[position:start].decode())
            characters, position = characters + len(raw[position:end].decode()), end
            spans.append((first, characters))
    return spans


def secrets(text: str, partial: bool = False) -> list[tuple[int, int]]:
    """Return where the secrets are. The text must hold no lone surrogate.

    With `partial`, what begins as only a secret does counts too, even if it is cut short.
    """
    matching = _sieve(partial).Match(raw := text.encode())
    return _spans((_WITH_BEGINNINGS[index] for index in matching), raw) if matching else []


def mask(text: str) -> str:
    if not (found := secrets(text)):
        return text
    kept, position = [], 0
    for start, end in found:
        kept += [text[position:start], MASK]
        position = end
    return "".join([*kept, text[position:]])
