"""Fold a block's UTF-8 as `matching.folded` would fold each of its texts, but several times as fast.

Most blocks have few characters beyond ASCII that folding changes. Lowering the bytes and replacing just those
characters then gives the same result.
"""

import re
import unicodedata
from functools import lru_cache

from agenttrail_collector.database.matching import folded

SEPARATOR = b"\xff"  # It stands between a block's texts, and never occurs in UTF-8.
_ASCII_AND_SEPARATOR = bytes(range(128)) + SEPARATOR
_MOST_REPLACED = 16
_JOINING_LETTERS = re.compile("[\u1100-\u11ff\U00010000-\U0001efff]")  # NFC may join these, as in Hangul.
_EMOJI_SELECTORS = "\ufe0e\ufe0f"  # They are marks, but NFC neither joins nor moves them.


@lru_cache(maxsize=8192)
def _depends_on_neighbours(character: str) -> bool:
    return any(
        _JOINING_LETTERS.match(each) or (unicodedata.category(each).startswith("M") and each not in _EMOJI_SELECTORS)
        for each in character + character.casefold()
    )


def changed_by_folding(block: bytes) -> str | None:
    """Return the characters beyond ASCII that folding changes, or None if replacing them one by one will not do."""
    if not (others := set(block.translate(None, _ASCII_AND_SEPARATOR).decode())):
        return ""
    changed = "".join(sorted(each for each in others if folded(each) != each))
    return None if len(changed) > _MOST_REPLACED or any(map(_depends_on_neighbours, others)) else changed


def fold(block: bytes, changed: str | None) -> bytes:
    if changed is None:
        return SEPARATOR.join([folded(text.decode()).encode() for text in block.split(SEPARATOR)])
    block = block.lower()
    for character in changed:
        block = block.replace(character.encode(), folded(character).encode())
    return block
