"""The one line of a hit's text that shows why it matched."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from agenttrail.cleaning import MAX_DETAIL, printable
from agenttrail_collector.database.matching import Query, Term, as_shown, caseless

_MOST_BEFORE = 60  # Characters before a match. A narrow column must still reach the match.
_LEAST_AROUND = 16
_STRIDE = 1024  # Characters folded at a time, on the way to a match.
_LAYOUT = re.compile(r"[\n-\r\u2028\u2029]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]")
_SPACES = re.compile(r"\s+")


class _Span(NamedTuple):
    start: int
    end: int


class _Reading:
    """A text read in one way, which can say where in the text a term is."""

    def __init__(self, text: str, read: Callable[[str], str]) -> None:
        self._text, self._read, self._folded = text, read, read(text)

    def nearest(self, term: Term, offset: int) -> _Span | None:
        """Folding moves offsets only a little, so the text's own will do to say what is near."""
        for needle in term.readings:
            before, after = self._folded.rfind(needle, 0, offset + len(needle)), self._folded.find(needle, offset)
            if starts := [each for each in (before, after) if each >= 0]:
                start = min(starts, key=lambda each: abs(each - offset))
                return _Span(self._source(start), self._source(start + len(needle) - 1) + 1)
        return None

    def _source(self, offset: int) -> int:
        """Return the offset of the character that gave this one of the folded text."""
        if self._text.isascii():
            return offset
        start = 0
        while (part := self._text[start : start + _STRIDE]) and (length := len(self._read(part))) <= offset:
            start, offset = start + _STRIDE, offset - length
        return start + bisect_right(range(len(part) + 1), offset, key=lambda end: len(self._read(part[:end]))) - 1


def _places(terms: Sequence[Term], text: str, ways: Sequence[Callable[[str], str]]) -> Iterator[_Span]:
    """Yield the first match of the longest term, which is likely the rarest, and the others' nearest to it."""
    readings, first = [_Reading(text, read) for read in ways], None
    for term in sorted(terms, key=lambda term: len(term.typed), reverse=True):
        near = first.start if first else 0
        if found := next(filter(None, (reading.nearest(term, near) for reading in readings)), None):
            first = first or found
            yield found


def _merged(spans: Sequence[_Span]) -> list[_Span]:
    merged: list[_Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1].end:
            merged[-1] = _Span(merged[-1].start, max(end, merged[-1].end))
        else:
            merged.append(_Span(start, end))
    return merged


def _after(text: str, room: int) -> str:
    line = _SPACES.sub(" ", text.partition("\n")[0].rstrip())
    return line if len(line) <= room else f"{line[: room - 1]}…"


def _before(text: str, room: int) -> str:
    return _after(text[::-1], room)[::-1]


def excerpt(query: Query, text: str) -> str:
    """Return a match of each term, with some of the line around it. Only long or many terms make it over 200 long."""
    shown = printable(text)
    places = list(_places(query.terms, shown, [caseless]))
    if len(places) < len(query.terms):
        places = list(_places(query.terms, shown, [caseless, as_shown]))
    if len(places) < len(query.terms) and shown != text:  # A term is inside a code, as a link's address is.
        return excerpt(query, _CONTROL.sub("", text))
    places = _merged(places)
    around = max(_LEAST_AROUND, (MAX_DETAIL - sum(end - start for start, end in places)) // max(1, len(places)))
    lead, done, line = min(_MOST_BEFORE, around // 2), 0, ""
    for start, end in places:
        gap = shown[done:start]
        if not done:
            line = _before(gap[-3 * MAX_DETAIL :], lead)
        elif len(gap) <= around and "\n" not in gap:
            line += _SPACES.sub(" ", gap)
        else:
            line += f"{_after(gap, around - lead - 3).removesuffix('…')} … {_before(gap, lead).removeprefix('…')}"
        line, done = line + _LAYOUT.sub(" ", shown[start:end]), end
    return line + _after(shown[done : done + 3 * MAX_DETAIL], max(lead, MAX_DETAIL - len(line)))
