"""What search matches, and the index that narrows it down.

The index records only which events hold a word. A query's words pick candidates, and each candidate's text is
then checked for the exact terms, punctuation included. Scripts written without spaces, and symbols, are
indexed a character at a time.

Removing an event from the index takes the very text that was added, so `indexed` is part of the store's format.
"""

import json
import re
import sqlite3
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from agenttrail.errors import AgenttrailError

MAX_QUERY = 500
_ASCII = bytes(range(128))
_FEW_OTHERS = 16
_FEW_CANDIDATES = 500
_SORTING_COSTS_TESTS = 200
_SINGLES = re.compile(
    "([\x80-\xbf\xd7\xf7"  # Latin-1 punctuation
    "\u060c\u061b\u061f\u0964\u0965"  # Arabic and Devanagari punctuation
    "\u0e00-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Myanmar, Khmer
    "\u2000-\ua4cf\uac00-\ud7ff"  # punctuation, symbols, kana, Han, Hangul
    "\ue000-\ufaff\ufe00-\ufe6f\ufeff-\uffff\U0001f000-\U0003ffff])"
)
_JOINING = re.compile("[\u1100-\u11ff\U00010000-\U0001efff]")  # Letters that NFC may join, as in Hangul.
_WORD = re.compile("[0-9a-z\x80-\U0010ffff]+")
_TERM = re.compile(r'"([^"]+)"(?!\S)|(\S+)')


def folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def searchable(tool: str | None, detail: str, body: str | None) -> str:
    return f"{body or ''}\n{detail}\n{tool or ''}"


@lru_cache(maxsize=4096)
def _alone(character: str) -> str | None:
    """Return what a character is indexed as, unless its neighbours can change that."""
    own = character.casefold()
    joins = _JOINING.search(own) or any(unicodedata.category(each).startswith("M") for each in character + own)
    return None if joins else _SINGLES.sub(r" \1 ", folded(own))


def indexed(text: str) -> str:
    """The index folds ASCII by itself. Most texts have few other characters, and replacing those is much sooner."""
    if text.isascii():
        return text
    others = set(text.encode(errors="surrogatepass").translate(None, _ASCII).decode(errors="surrogatepass"))
    if len(others) > _FEW_OTHERS or None in map(_alone, others):
        return " ".join(_SINGLES.split(folded(text)))
    for character in others:
        text = text.replace(character, _alone(character) or character)
    return text


@dataclass(frozen=True)
class Query:
    """Terms that must all occur. Double quotes around several words make them one term."""

    terms: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Query":
        if len(text) > MAX_QUERY:
            raise AgenttrailError(f"A search can be {MAX_QUERY} characters long at most.")
        if not (terms := tuple(folded(quoted or plain) for quoted, plain in _TERM.findall(text))):
            raise AgenttrailError("There is nothing to search for. Give a word or a phrase.")
        return cls(terms)

    def expression(self) -> str:
        """Return the FTS5 query for the candidates, or nothing if every event is one."""
        words = []
        for term in self.terms:
            text = indexed(term)  # A term may stop in the middle of its last word.
            words += [f'"{word[0]}"' + ("*" if word.end() == len(text) else "") for word in _WORD.finditer(text)]
        return " ".join(dict.fromkeys(words))

    def missing_from(self, text: str) -> tuple[str, ...]:
        text = folded(text)
        return tuple(term for term in self.terms if term not in text)

    def matches(self, text: str) -> bool:
        return not self.missing_from(text)

    def excerpt(self, text: str) -> str:
        """Return the text from a little before the first term."""
        line = next((line for line in text.split("\n") if self.terms[0] in folded(line)), text)
        start = max(0, folded(line).find(self.terms[0]) - 60)
        return ("…" if start else "") + line[start:]


def narrowing(db: sqlite3.Connection, table: str, index: str, expression: str) -> tuple[str, list[str]]:
    """Return a condition, and its parameters, that leaves only the candidates among the table's rows.

    A few are fetched and sorted. With many, the `+` makes SQLite walk the rows in the order asked for and test each,
    which fills a page soon.
    """
    if not expression:
        return "1", []
    (rows,) = db.execute(f"SELECT coalesce(max(number), 0) FROM {table}").fetchone()
    few, select = max(_FEW_CANDIDATES, rows // _SORTING_COSTS_TESTS), f"SELECT rowid FROM {index} WHERE {index} MATCH ?"
    found = [number for (number,) in db.execute(f"{select} LIMIT {few}", [expression])]
    if len(found) < few:
        return "number IN (SELECT value FROM json_each(?))", [json.dumps(found)]
    return f"+number IN ({select})", [expression]
