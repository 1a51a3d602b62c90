"""The rows of a QR code that is drawn with half blocks. The one that `pair` prints is as secret as its link."""

import re

from agenttrail.redaction.rule import Span

_UPPER_HALF = "▀"
_LOWER_HALF = "▄"
_FEWEST_HALVES = 2  # Of each kind. A bar or a border has one kind at most.
_BLOCKS = re.compile("██[ ▀▄█]{35,}+")
_MARGIN = "██"
_NARROWEST = 37  # The shortest link needs 33 squares, and the margin has two on each side.


def qr_rows(text: str) -> list[Span]:
    if _UPPER_HALF not in text:
        return []
    rows = ((found.start(), found[0].rstrip()) for found in _BLOCKS.finditer(text))
    return [
        (start, start + len(row))
        for start, row in rows
        if len(row) >= _NARROWEST
        and row.endswith(_MARGIN)
        and min(row.count(_UPPER_HALF), row.count(_LOWER_HALF)) >= _FEWEST_HALVES
    ]
