"""What a search matches: each of its terms is a substring of the text, in any case.

A text and a term are each read in two ways, and any pair will do. Read `caseless`, each character stands alone, so
every substring of a text is found. Read `as_shown`, text that looks the same is the same: accents are composed, and
a terminal's codes are left out. For most texts the two are equal.

Blocks' signatures are made from `folded`, so it is part of the store's format. `search/matches.ts` does the same in
the browser, and a test holds the two to the same answers.
"""

import re
import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

from agenttrail.cleaning import printable, repair
from agenttrail.errors import AgenttrailError

MAX_QUERY = 500
_TERM = re.compile(r'"([^"]+)"(?!\S)|[“„]([^“”]+)[”“](?!\S)|(\S+)')
_BETWEEN_READINGS = "A"  # No folded term has a capital letter, so none can reach across it.


def caseless(text: str) -> str:
    """Turkish pairs I with dotless i, and dotted I with i, so all four count as one letter."""
    return text.replace("\u0130", "i").casefold().replace("\u0131", "i")


def as_shown(text: str) -> str:
    return unicodedata.normalize("NFC", caseless(printable(text)).replace("i\u0307", "i"))


def readings(text: str) -> tuple[str, ...]:
    """Return the distinct ways to read the text. An empty one is left out, since it would match anything."""
    if text.isascii() and text.replace("\n", "").isprintable():
        return (text.lower(),) if text else ()
    return tuple(filter(None, dict.fromkeys((as_shown(text), caseless(text)))))


def folded(text: str) -> str:
    """Return the text in which to look for a term's readings."""
    return _BETWEEN_READINGS.join(readings(text))


def searchable(tool: str | None, detail: str, body: str | None) -> str:
    return f"{body or ''}\n{detail}\n{tool or ''}"


class Term(NamedTuple):
    typed: str  # With its quotes, if it has any.
    readings: tuple[str, ...]


@dataclass(frozen=True)
class Query:
    """Terms that must all occur. Double quotes, straight or curly, around several words make them one term."""

    terms: tuple[Term, ...]

    @classmethod
    def parse(cls, text: str) -> "Query":
        if len(text) > MAX_QUERY:
            raise AgenttrailError(f"A search can be {MAX_QUERY} characters long at most.")
        found = _TERM.finditer(repair(text))
        if not (terms := tuple(Term(each[0], readings("".join(each.groups("")))) for each in found)):
            raise AgenttrailError("There is nothing to search for. Give a word or a phrase.")
        return cls(terms)

    @property
    def typed(self) -> str:
        return " ".join(term.typed for term in self.terms)

    def left_by(self, text: str) -> "Query":
        """Return the terms that the text does not hold."""
        text = folded(text)
        return Query(tuple(term for term in self.terms if not any(map(text.__contains__, term.readings))))
