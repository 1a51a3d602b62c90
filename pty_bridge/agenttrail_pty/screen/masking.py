"""Find secrets on the emulated screen, where colours, cursor moves and split reads no longer hide them.

A screen adds three ways to leak one. It can show half of a secret, so a known prefix is masked whatever follows,
and a value is masked while the cursor is still at its end. A program can wrap one by hand, so the word that opens
the next row of its pane is masked too, if it looks random. And what gave it away can scroll off or be overwritten, so
we remember the rows above, the end of each secret seen, and whether a private key has been shown.
"""

import re
from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate

from agenttrail.redaction import MASK, Span, merged, secrets
from agenttrail.redaction.values import is_long_and_random, is_ordinary
from agenttrail_pty.screen.emulator import Row
from agenttrail_shippers.values import Record

__all__ = ["Masker", "Span", "joined", "padded"]

_CONTEXT_CHARACTERS = 8000
_SHORTEST_PIECE = 8
_LONGEST_PIECE = 12
_MOST_PIECES = 200
_PHRASE_LEAD = 6
_WRAP_MARGIN = 8
_CONTINUATION = re.compile(r"[\s│┃|]*([\w+/.-]++={0,2})(?![\w=:])")
_AT_A_BORDER = re.compile(r" {0,2}[│┃|]")
_DIVIDER = re.compile("[│┃]")
_SHARED_ROW = re.compile(r"[^\s│] *+│ *+[^\s│]")
_MOST_PANES = 4
_AT_A_DIVIDER = re.compile(" {0,2}[│┃]")
_RANDOM = re.compile(r"[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]")
_UNLIKE_A_WORD = re.compile(rf"{_RANDOM.pattern}|\d{{4}}|[A-Z]{{4}}")
_WORD = re.compile(r"[\w+/-]+", re.ASCII)
_KEY_ROW = re.compile(r"[A-Za-z0-9+/=]{40,}")
_MOST_SLASHES = 6  # More make it a path.
_MORE = "a1b2c3d4"
_MUCH_MORE = _MORE * 8  # Enough for the rules that want a long, random value.
_CLOSERS = ("", '")', "')", "@")
_LEAD_CHARACTERS = 300  # Of the rows above the cursor's, where the name of its value may be.
_PIN = re.compile(r"(?i)(?:password|passwd|pwd)\W+$")
_PORT = re.compile(r"\d{1,5}")


def padded(text: str, spans: list[Span]) -> str:
    """Mask without moving anything."""
    for start, end in spans:
        text = (
            text[:start] + (MASK.ljust(end - start) if end - start >= len(MASK) else "*" * (end - start)) + text[end:]
        )
    return text


def joined(rows: list[Row], spans: list[list[Span]]) -> str:
    """Return the rows of one line as text, with one mask for each secret however many rows it crosses."""
    parts: list[str] = []
    for row, secrets_in_row in zip(rows, spans, strict=True):
        position = 0
        for start, end in secrets_in_row:
            parts += filter(None, [row.text[position:start]])
            parts += [] if parts[-1:] == [MASK] else [MASK]
            position = end
        parts += filter(None, [row.text[position:]])
    return "".join(parts)


def _texts(rows: list[Row]) -> list[str]:
    return [text if wraps else text + "\n" for text, wraps, _ in rows]


@lru_cache(maxsize=1)  # The cursor's line seldom changes from frame to frame.
def _open_secrets(text: str) -> list[int]:
    """Return where the secrets begin that the text would end in, if it went on."""
    starts, end = [], len(text)
    for more in (_MORE, _MUCH_MORE) if _UNLIKE_A_WORD.search(text, end - _LONGEST_PIECE) else (_MORE,):
        spans = (span for closer in _CLOSERS for span in secrets(text + more + closer))
        starts += [at for at, to in spans if at < end < to and not _PORT.fullmatch(text, at)]
    # The first digits of a password would be much of it.
    return [at for at in starts if not is_ordinary(text[at:]) or (text[at:].isdigit() and _PIN.search(text, 0, at))]


def _continuation(row: str, end: int, below: str, columns: int) -> re.Match[str] | None:
    """Return the word that may go on with a secret that ends at the edge of a row, a pane or a table's cell."""
    rest = row[end:]
    ends_the_row = not rest.strip(" │┃|") and (end >= columns - _WRAP_MARGIN or _AT_A_BORDER.match(rest))
    if not (ends_the_row or _AT_A_DIVIDER.match(rest)):
        return None
    cell = len(_DIVIDER.findall(row, 0, end))
    cells_below = [0, *(divider.end() for divider in _DIVIDER.finditer(below))]
    starts = cells_below[cell : cell + 1] + ([0] if ends_the_row else [])
    words = (_CONTINUATION.match(below, start) for start in starts)
    return next((word for word in words if word and _RANDOM.search(word[1])), None)


def _in_panes(text: str) -> list[Span]:
    """Return the secrets of each pane, where panes share rows. A name may be on the row above its value."""
    if "│" not in text or not _SHARED_ROW.search(text):
        return []
    rows, spans = [row.split("│") for row in text.split("\n")], []
    row_starts = [0, *accumulate(sum(map(len, cells)) + len(cells) for cells in rows)]
    for pane in range(_MOST_PANES):
        parts = [
            (start + sum(map(len, cells[:pane])) + pane, cells[pane])
            for start, cells in zip(row_starts, rows, strict=False)
            if len(cells) > max(1, pane)
        ]
        starts = [0, *accumulate(len(part) + 1 for _, part in parts)]
        for start, end in secrets("\n".join(part for _, part in parts)):
            for index in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)):
                (at, part), offset = parts[index], starts[index]
                spans.append((at + max(0, start - offset), at + min(len(part), end - offset)))
    return [(start, end) for start, end in spans if start < end]


class Masker:
    def __init__(self, saved: Record | None = None) -> None:
        self._context: list[Row] = [Row(*row) for row in saved["context"]] if saved else []
        self._context_text = "".join(_texts(self._context))
        self._pieces: dict[str, None] = dict.fromkeys(saved["pieces"]) if saved else {}
        # A plain word or a short piece is known again only with the characters before it. The value is their count.
        self._phrases: dict[str, int] = dict(saved.get("phrases", {})) if saved else {}
        self._key_seen: bool = saved["key_seen"] if saved else False

    def save(self) -> Record:
        return {
            "context": [row[:2] for row in self._context],
            "pieces": list(self._pieces),
            "phrases": dict(self._phrases),
            "key_seen": self._key_seen,
        }

    def find(self, rows: list[Row], gone: int, cursor: tuple[int, int], columns: int) -> dict[int, list[Span]]:
        """Return the secrets' spans by row. The first `gone` rows will not be given again."""
        typed = rows[cursor[0]].text
        before_cursor = self._context_text + "".join(_texts(rows[: cursor[0]]))
        text = before_cursor + "".join(_texts(rows[cursor[0] :]))
        spans = secrets(text, partial=True) + _in_panes(text)
        spans += self._unfinished(text, len(before_cursor) + len(typed), cursor[1] >= len(typed))
        spans += self._recognised(text, spans)
        above, rows = len(self._context), self._context + rows
        found = self._by_row(rows, spans, columns) if spans else {}
        if found or gone:
            self._remember(rows, found, above + gone, above + cursor[0])
        return {index - above: merged(spans) for index, spans in found.items() if index >= above}

    def _by_row(self, rows: list[Row], spans: list[Span], columns: int) -> dict[int, list[Span]]:
        starts = [0, *accumulate(map(len, _texts(rows)))]
        found: dict[int, list[Span]] = {}
        for start, end in merged(spans):
            for index in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)):
                span = max(0, start - starts[index]), min(len(rows[index].text), end - starts[index])
                if span[0] < span[1]:
                    found.setdefault(index, []).append(span)
            self._follow_wrapping(rows, index, end - starts[index], columns, found)
        return found

    def _recognised(self, text: str, known: list[Span]) -> list[Span]:
        """Return the words that belong to a secret seen earlier."""
        self._key_seen = self._key_seen or "PRIVATE KEY" in text
        words = [
            row
            for row in (_KEY_ROW.finditer(text) if self._key_seen else ())
            if row[0].count("/") <= _MOST_SLASHES and row[0] not in (row[0].lower(), row[0].upper())
        ]
        if pieces := [piece for piece in self._pieces if piece in text]:
            words += [word for word in _WORD.finditer(text) if any(piece in word[0] for piece in pieces)]
        spans, lines = [word.span() for word in words], f"\n{text}"
        for phrase, lead in self._phrases.items():
            found = re.finditer(rf"{re.escape(phrase)}(?!\w)", lines) if phrase in lines else ()
            spans += [(each.start() + lead - 1, each.end() - 1) for each in found]
        return [span for span in spans if not any(start < span[1] <= end for start, end in known)]

    def _unfinished(self, text: str, end: int, cursor_is_there: bool) -> list[Span]:
        """Return what would be a secret if more of it came."""
        line = max(text.rfind("\n", 0, end) + 1, end - 2000)
        start = max(0, line - _LEAD_CHARACTERS)
        return [(start + at, end) for at in _open_secrets(text[start:end])] if cursor_is_there and line < end else []

    def _follow_wrapping(
        self, rows: list[Row], index: int, end: int, columns: int, found: dict[int, list[Span]]
    ) -> None:
        while index + 1 < len(rows) and (word := _continuation(rows[index].text, end, rows[index + 1].text, columns)):
            index, end = index + 1, word.end()
            found.setdefault(index, []).append(word.span(1))

    def _remember(self, rows: list[Row], found: dict[int, list[Span]], gone: int, cursor: int) -> None:
        for index, spans in found.items():
            for word in (word for span in spans for word in _WORD.findall(rows[index].text, *span)):
                if index == cursor and rows[index].text.endswith(word) and not is_long_and_random(word):
                    continue  # It may yet turn out to be a name in code.
                if len(word) >= _SHORTEST_PIECE and _RANDOM.search(word[-_LONGEST_PIECE:]):
                    self._pieces[word[-_LONGEST_PIECE:]] = None
            row = rows[index]
            for start, end in spans if index != cursor else ():
                lead = row.text[max(0, start - _PHRASE_LEAD) : start].lstrip()
                if not start and _RANDOM.search(row.text, 0, end):  # It may be the short end of one that wrapped.
                    lead = "\n"
                is_a_piece = row.text[max(start, end - _LONGEST_PIECE) : end] in self._pieces
                if lead and not is_a_piece and not (row.wraps and end == len(row.text)):
                    self._phrases[lead + row.text[start:end]] = len(lead)
        self._pieces = dict.fromkeys(list(self._pieces)[-_MOST_PIECES:])
        self._phrases = dict(list(self._phrases.items())[-_MOST_PIECES:])
        first, room = gone, _CONTEXT_CHARACTERS
        while first and room > 0:
            first -= 1
            room -= len(rows[first].text) + 20
        self._context = rows[first:gone]
        self._context_text = "".join(_texts(self._context))
