"""What a masking rule is, and the pieces of pattern that the rules share.

Only RE2 searches a whole text, which keeps the time linear. It is given one byte for each character, with `?` for
any that is not ASCII, so its positions are the text's. Python's `re` only reads a bounded distance from there.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

MASK = "[masked]"
Span = tuple[int, int]

OPTIONS = re2.Options()
OPTIONS.encoding = re2.Options.Encoding.LATIN1
_WITHIN_A_LINE = re2.Options()
_WITHIN_A_LINE.encoding = OPTIONS.encoding
_WITHIN_A_LINE.never_nl = _WITHIN_A_LINE.never_capture = True

QUOTE = r"""\\{0,3}["'`]"""  # Inside a JSON string a quote is escaped.
# A line break, with what tools put around lines: numbers, file names, borders (`?` for RE2) and the signs of a diff.
NEXT_LINE = r"[ \t\r|?]*\n(?:[\w./-]+[:-]\d+[:-])?[ \t\d|?:<>+#-]*"
LINE_END = r"""[ \t\r|?]*(?:\n|$|\\*")"""


@cache
def compiled(pattern: str) -> Any:
    """Compile on first use, since most processes need few of the rules."""
    return re2.compile(pattern.encode(), OPTIONS)


@cache
def compiled_for_lines(pattern: str) -> Any:
    """Compile a pattern so that no match crosses a line break, and each takes the rest of its line."""
    return re2.compile(f"(?:{pattern}).*".encode(), _WITHIN_A_LINE)


class Rule(NamedTuple):
    # A short pattern that occurs wherever the rule finds anything. All hints are compiled into one automaton. Avoid
    # large repeat counts and long ambiguous matches, with which it outgrows RE2's cache and runs at half the speed.
    # It has no `^` or `$`, so that it finds a line among others as it would find it alone.
    hint: str
    find: Callable[[str, bytes], Iterator[Span]]  # It takes the text, and its ASCII form for RE2.


def by_pattern(hint: str, pattern: str, is_secret: Callable[[str], object] = bool) -> Rule:
    """Make a rule from a pattern whose groups hold what may be a secret."""

    def find(text: str, ascii_text: bytes) -> Iterator[Span]:
        expression = compiled(pattern)
        for found in expression.finditer(ascii_text):
            for start, end in map(found.span, range(1, expression.groups + 1)):
                if start < end and not text.startswith(MASK, start) and is_secret(text[start:end]):
                    yield start, end

    return Rule(hint, find)
