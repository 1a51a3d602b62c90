"""Fold a block's UTF-8 as `matching.folded` would fold each of its texts, but several times as fast.

Most blocks read the same in both ways, and have few characters beyond ASCII that folding changes. Lowering the bytes
and replacing just those characters then gives the same result.
"""

import re
import unicodedata
from functools import lru_cache

from agenttrail.cleaning import printable
from agenttrail_collector.database.matching import as_shown, caseless, folded

SEPARATOR = b"\xff"  # It stands between a block's texts, and never occurs in UTF-8.
_PLAIN = printable(bytes(range(128)).decode()).encode() + SEPARATOR
_MOST_REPLACED = 16
_JOINING_LETTERS = re.compile("[\u1100-\u11ff\U00010000-\U0001efff]")  # NFC may join these, as in Hangul.


def _reads_in_two_ways(text: str) -> bool:
    return as_shown(text) != caseless(text)


@lru_cache(maxsize=8192)
def _may_read_in_two_ways(character: str) -> bool:
    return _reads_in_two_ways(character) or any(
        _JOINING_LETTERS.match(each) or unicodedata.category(each).startswith("M")
        for each in character + caseless(character)
    )


def changed_by_folding(block: bytes) -> str | None:
    """Return the characters beyond ASCII that folding changes, or None if some text can be read in two ways."""
    others = set(block.translate(None, _PLAIN).decode())
    if any(map(_may_read_in_two_ways, others)) and _reads_in_two_ways(block.replace(SEPARATOR, b"\n").decode()):
        return None
    return "".join(sorted(each for each in others if caseless(each) != each))


@lru_cache(maxsize=256)
def bearing_on(needles: tuple[str, ...], changed: str) -> str:
    """Return those of the characters that, once folded, could be part of a match of one of these."""
    return "".join(
        character
        for character, new in zip(changed, map(caseless, changed), strict=True)
        if any(new in needle or needle[0] in new or needle[-1] in new for needle in needles)
    )


def _fold_text(text: bytes) -> bytes:
    return folded(text.decode()).encode() if text.translate(None, _PLAIN) else text.lower()


def fold(block: bytes, changed: str | None) -> bytes:
    if changed is None:
        return SEPARATOR.join(map(_fold_text, block.split(SEPARATOR)))
    if len(changed) > _MOST_REPLACED:
        return SEPARATOR.join([caseless(text.decode()).encode() for text in block.split(SEPARATOR)])
    block = block.lower()
    for character in changed:
        block = block.replace(character.encode(), caseless(character).encode())
    return block
