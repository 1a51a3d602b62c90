"""The definition of a match, written plainly, and text that puts it to the test."""

import re
import unicodedata
from functools import lru_cache

CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x00-\x08\x0e-\x1f\x7f-\x9f]")
# Each of these is a reason for which a quick way to search could differ from the plain one.
AWKWARD = [
    *"aAbBeEiIsS  \n\t%_*\\.'\"“”-",
    *"ßẞſΣσςİıÖöéÉﬁǰΐᾳЖжЙй\u212a\U00010400\U00010428",
    *"\u0301\u0307\u0308\u0323\u3099\u1112\u1161\u11ab한하かが配送ไทย\u0e48\u0e38कि🚚❤\ufe0f\u200d\ufffd\xa0",
    *"\x00\x07\x08\x85\xff",
    "\x1b[1;31m",
    "\x1b]8;;file:///a\x1b\\",
    "\x1b",
]
# These read in one way only, so a block of them takes the quick way to fold.
LETTERS = [*"ABS\nßẞΣςİ\u0131ÖöﬁЖж配🚚"]


def _caseless(text):
    return "".join("i" if character in "İı" else character.casefold() for character in text)


def ways_to_read(text):
    shown = unicodedata.normalize("NFC", _caseless(CODES.sub("", text)).replace("i\u0307", "i"))
    return {_caseless(text), shown} - {""}


_ways_to_read_term = lru_cache(ways_to_read)


def holds(ways, term):
    """`ways` are a text's ways to read."""
    return any(needle in haystack for needle in _ways_to_read_term(term) for haystack in ways)


def random_text(rng, length, awkward=AWKWARD):
    """Draw from a few pieces, so that some texts are plain and some have only one kind of trouble."""
    pieces = [*"abe s", *rng.sample(awkward, rng.choice([0, 1, 2, 4, 12]))]
    if awkward is AWKWARD and rng.random() < 0.1:
        pieces += [chr(rng.choice([rng.randrange(0x80, 0xD800), rng.randrange(0x10000, 0x1FB00)])) for _ in range(30)]
    return "".join(rng.choices(pieces, k=length))


def random_term(rng, text):
    """Return a part of the text, perhaps in another case or composition, which quotes can make one term."""
    start = rng.randrange(len(text) or 1)
    part = text[start : start + rng.choice([1, 2, 3, 4, 5, 8, 30])].partition('"')[0] or "x"
    change = rng.choice([str, str, str.upper, str.lower, str.casefold, "NFC", "NFD"])
    return unicodedata.normalize(change, part) if isinstance(change, str) else change(part)


def quoted(terms):
    return " ".join(f'"{term}"' for term in terms)
