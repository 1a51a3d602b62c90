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
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from agenttrail_collector.database.matching import Query, folded

_ASCII = bytes(range(128))
_FEW_NON_ASCII = 16  # Distinct characters. Up to this many are replaced one by one.
_FEW_CANDIDATES = 500
_TESTS_PER_SORTED_ROW = 200  # Fetching and sorting one candidate costs about as much as testing this many rows.
_ONE_CHARACTER_WORDS = re.compile(
    "([\x80-\xbf\xd7\xf7"  # Latin-1 punctuation
    "\u060c\u061b\u061f\u0964\u0965"  # Arabic and Devanagari punctuation
    "\u0e00-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Myanmar, Khmer
    "\u2000-\ua4cf\uac00-\ud7ff"  # punctuation, symbols, kana, Han, Hangul
    "\ue000-\ufaff\ufe00-\ufe6f\ufeff-\uffff\U0001f000-\U0003ffff])"
)
_JOINING = re.compile("[\u1100-\u11ff\U00010000-\U0001efff]")  # Letters that NFC may join, as in Hangul.
_WORD = re.compile("[0-9a-z\x80-\U0010ffff]+")


@lru_cache(maxsize=4096)
def _indexed_character(character: str) -> str | None:
    """Return what a character is indexed as, unless its neighbours can change that."""
    lower = character.casefold()
    joins = _JOINING.search(lower) or any(unicodedata.category(each).startswith("M") for each in character + lower)
    return None if joins else _ONE_CHARACTER_WORDS.sub(r" \1 ", folded(lower))


def indexed(text: str) -> str:
    """Return the text as the index gets it.

    The index folds ASCII by itself. Most texts have few other characters, and replacing just those is much quicker
    than folding the whole text.
    """
    if text.isascii():
        return text
    others = set(text.encode(errors="surrogatepass").translate(None, _ASCII).decode(errors="surrogatepass"))
    if len(others) > _FEW_NON_ASCII or None in map(_indexed_character, others):
        return " ".join(_ONE_CHARACTER_WORDS.split(folded(text)))
    for character in others:
        text = text.replace(character, _indexed_character(character) or character)
    return text


def expression(query: Query) -> str:
    """Return the FTS5 query for the candidates, or nothing if every event is one."""
    words = []
    for term in query.terms:
        text = indexed(term)  # A term may stop in the middle of its last word.
        words += [f'"{word[0]}"' + ("*" if word.end() == len(text) else "") for word in _WORD.finditer(text)]
    return " ".join(dict.fromkeys(words))


class Index(NamedTuple):
    """The full-text index of one table. It keeps no text, so removing a row takes the text that was added."""

    name: str
    table: str

    def add(self, db: sqlite3.Connection, rows: Iterable[tuple[int, str]]) -> None:
        """Each row is its number and its text."""
        insert = f"INSERT INTO {self.name} (rowid, text) VALUES (?, ?)"
        db.executemany(insert, ((number, indexed(text)) for number, text in rows))

    def remove(self, db: sqlite3.Connection, rows: Iterable[tuple[int, str]]) -> None:
        """Rows go in the order of their numbers, since the index writes a new segment for each step back."""
        delete = f"INSERT INTO {self.name} ({self.name}, rowid, text) VALUES ('delete', ?, ?)"
        db.executemany(delete, ((number, indexed(text)) for number, text in sorted(rows)))

    def compact(self, db: sqlite3.Connection, pages: int, whole: bool = False) -> bool:
        """Merge segments for about that many pages, and return whether there were any to merge.

        `whole` starts a merge of all segments, which later calls carry on. Only that erases removed words.
        """
        before = db.total_changes
        db.execute(f"INSERT INTO {self.name} ({self.name}, rank) VALUES ('merge', ?)", (-pages if whole else pages,))
        return db.total_changes - before >= 2

    def candidates(self, db: sqlite3.Connection, expression: str) -> tuple[str, list[str]]:
        """Return a condition, and its parameters, that leaves only the candidates among the table's rows.

        A few are fetched and sorted. With many, the `+` makes SQLite walk the rows in the order asked for and test
        each, which soon fills a page.
        """
        if not expression:
            return "1", []
        (rows,) = db.execute(f"SELECT coalesce(max(number), 0) FROM {self.table}").fetchone()
        few = max(_FEW_CANDIDATES, rows // _TESTS_PER_SORTED_ROW)
        select = f"SELECT rowid FROM {self.name} WHERE {self.name} MATCH ?"
        found = [number for (number,) in db.execute(f"{select} LIMIT {few}", [expression])]
        if len(found) < few:
            return "number IN (SELECT value FROM json_each(?))", [json.dumps(found)]
        return f"+number IN ({select})", [expression]


EVENT_INDEX = Index("words", "events")
LINE_INDEX = Index("line_words", "lines")
