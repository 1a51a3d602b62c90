"""Find secrets on the emulated screen, where colours, cursor moves and split reads no longer hide them.

A screen adds three ways to leak a secret:

- It can show half of one. So a known prefix is masked whatever follows it, and a value is masked while the cursor is
  still at its end.
- A program can wrap one by itself. So the first word on the next row of its pane is masked too, if it looks random.
- The text that marked it as a secret can scroll off or be overwritten. So we remember the rows above the screen, the
  end of each secret seen, and whether a private key has been shown.
"""

import re
from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate

import msgspec

from agenttrail.redaction import MASK, Span, merged, secrets
from agenttrail.redaction.values import is_long_and_random, is_ordinary
from agenttrail_pty.screen.emulator import Row, SavedRow

_CONTEXT_CHARACTERS = 8000
_SHORTEST_ENDING = 8
_LONGEST_ENDING = 12
_MOST_REMEMBERED = 200
_PHRASE_LEAD = 6  # How many characters before a secret are kept in its phrase.
_WRAP_MARGIN = 8  # A secret that ends within this many columns of the edge may go on in the next row.
_CONTINUATION = re.compile(r"[\s│┃|]*([\w+/.-]++={0,2})(?![\w=:])")
_AT_A_BORDER = re.compile(r" {0,2}[│┃|]")
_DIVIDER = re.compile("[│┃]")
_SHARED_ROW = re.compile(r"[^\s│] *+│ *+[^\s│]")
_MOST_PANES = 4
_AT_A_DIVIDER = re.compile(" {0,2}[│┃]")
_RANDOM = re.compile(r"[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]")
_UNLIKE_A_WORD = re.compile(rf"{_RANDOM.pattern}|\d{{4}}|[A-Z]{{4}}")
_WORD = re.compile(r"[\w+/-]+", re.ASCII)
_PRIVATE_KEY_ROW = re.compile(r"[A-Za-z0-9+/=]{40,}")
_MOST_SLASHES = 6  # A word with more slashes is a path, and not part of a key.
# These are added to a value that is still being written, to see whether it could become a secret.
_FILLER = "a1b2c3d4"
_LONG_FILLER = _FILLER * 8  # It is long enough for the rules that want a long, random value.
_CLOSERS = ("", '")', "')", "@")
_LEAD_CHARACTERS = 300  # How far above the cursor's line the name of its value may be.
_PASSWORD_NAME = re.compile(r"(?i)(?:password|passwd|pwd)\W+$")
_PORT = re.compile(r"\d{1,5}")


class RowWithSecrets(msgspec.Struct, array_like=True, gc=False):
    text: str
    secrets: list[Span]


def mask_in_place(text: str, spans: list[Span]) -> str:
    """Replace each secret with a mask of the same length, so that the rest of the row does not move."""
    for start, end in spans:
        text = (
            text[:start] + (MASK.ljust(end - start) if end - start >= len(MASK) else "*" * (end - start)) + text[end:]
        )
    return text


def join_and_mask(rows: list[RowWithSecrets]) -> str:
    """Return the rows of one line as text, with one mask for each secret however many rows it crosses."""
    if not any(row.secrets for row in rows):
        return "".join([row.text for row in rows])
    parts: list[str] = []
    for row in rows:
        position = 0
        for start, end in row.secrets:
            parts += filter(None, [row.text[position:start]])
            parts += [] if parts[-1:] == [MASK] else [MASK]
            position = end
        parts += filter(None, [row.text[position:]])
    return "".join(parts)


def _texts(rows: list[Row]) -> list[str]:
    return [row.text if row.wraps else row.text + "\n" for row in rows]


@lru_cache(maxsize=1)  # The cursor's line seldom changes from frame to frame.
def _unfinished_secret_starts(text: str) -> list[int]:
    """Return the start of each value at the text's end that would be a secret if more of it came."""
    starts, end = [], len(text)
    for filler in (_FILLER, _LONG_FILLER) if _UNLIKE_A_WORD.search(text, end - _LONGEST_ENDING) else (_FILLER,):
        spans = (span for closer in _CLOSERS for span in secrets(text + filler + closer))
        starts += [at for at, to in spans if at < end < to and not _PORT.fullmatch(text, at)]
    # Digits alone look ordinary, but the first few of a numeric password would give much of it away.
    return [
        at
        for at in starts
        if not is_ordinary(text[at:]) or (text[at:].isdigit() and _PASSWORD_NAME.search(text, 0, at))
    ]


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


class SavedMasker(msgspec.Struct):
    context: list[SavedRow]  # The latest rows that scrolled off.
    endings: list[str] = msgspec.field(name="pieces")  # The last characters of each random-looking secret.
    private_key_seen: bool = msgspec.field(name="key_seen")
    # A secret that is short or a plain word is recognised again only after the same few characters. A phrase is those
    # characters and the secret, and its value is the index at which the secret starts. 0.1.0 wrote no phrases.
    phrases: dict[str, int] = {}


class Masker:
    def __init__(self, saved: SavedMasker | None = None) -> None:
        saved = saved or SavedMasker(context=[], endings=[], private_key_seen=False)
        self._context = [Row(*row) for row in saved.context]
        self._context_text = "".join(_texts(self._context))
        self._endings = dict.fromkeys(saved.endings)  # A set, oldest first.
        self._phrases, self._private_key_seen = saved.phrases, saved.private_key_seen

    def save(self) -> SavedMasker:
        context = [SavedRow(row.text, row.wraps) for row in self._context]
        return SavedMasker(context, list(self._endings), self._private_key_seen, dict(self._phrases))

    def find(
        self, rows: list[Row], scrolled: int, cursor_row: int, cursor_column: int, columns: int
    ) -> dict[int, list[Span]]:
        """Return the secrets' spans by row. The first `scrolled` rows have left the screen, and will not come again."""
        typed = rows[cursor_row].text
        above_cursor = self._context_text + "".join(_texts(rows[:cursor_row]))
        text = above_cursor + "".join(_texts(rows[cursor_row:]))
        spans = secrets(text, partial=True) + _in_panes(text)
        spans += self._unfinished(text, len(above_cursor) + len(typed), cursor_column >= len(typed))
        spans += self._recognised(text, spans)
        above, rows = len(self._context), self._context + rows
        found = self._by_row(rows, spans, columns) if spans else {}
        if found or scrolled:
            self._remember(rows, found, above + scrolled, above + cursor_row)
        return {index - above: merged(spans) for index, spans in found.items() if index >= above}

    def _by_row(self, rows: list[Row], spans: list[Span], columns: int) -> dict[int, list[Span]]:
        starts = [0, *accumulate(map(len, _texts(rows)))]
        found: dict[int, list[Span]] = {}
        for start, end in merged(spans):
            for index in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)):
                left, right = max(0, start - starts[index]), min(len(rows[index].text), end - starts[index])
                if left < right:
                    found.setdefault(index, []).append((left, right))
            self._follow_wrapping(rows, index, end - starts[index], columns, found)
        return found

    def _recognised(self, text: str, already_found: list[Span]) -> list[Span]:
        """Return the words that belong to a secret seen earlier."""
        self._private_key_seen = self._private_key_seen or "PRIVATE KEY" in text
        words = [
            row
            for row in (_PRIVATE_KEY_ROW.finditer(text) if self._private_key_seen else ())
            if row[0].count("/") <= _MOST_SLASHES and row[0] not in (row[0].lower(), row[0].upper())
        ]
        if endings := [ending for ending in self._endings if ending in text]:
            words += [word for word in _WORD.finditer(text) if any(ending in word[0] for ending in endings)]
        spans, lines = [word.span() for word in words], f"\n{text}"
        for phrase, lead in self._phrases.items():
            found = re.finditer(rf"{re.escape(phrase)}(?!\w)", lines) if phrase in lines else ()
            spans += [(each.start() + lead - 1, each.end() - 1) for each in found]
        return [(left, right) for left, right in spans if not any(start < right <= end for start, end in already_found)]

    def _unfinished(self, text: str, end: int, cursor_is_there: bool) -> list[Span]:
        """Return what would be a secret if more of it came."""
        line = max(text.rfind("\n", 0, end) + 1, end - 2000)
        start = max(0, line - _LEAD_CHARACTERS)
        return (
            [(start + at, end) for at in _unfinished_secret_starts(text[start:end])]
            if cursor_is_there and line < end
            else []
        )

    def _follow_wrapping(
        self, rows: list[Row], index: int, end: int, columns: int, found: dict[int, list[Span]]
    ) -> None:
        while index + 1 < len(rows) and (word := _continuation(rows[index].text, end, rows[index + 1].text, columns)):
            index, end = index + 1, word.end()
            found.setdefault(index, []).append(word.span(1))

    def _remember(self, rows: list[Row], found: dict[int, list[Span]], scrolled: int, cursor_row: int) -> None:
        for index, spans in found.items():
            for word in (word for span in spans for word in _WORD.findall(rows[index].text, *span)):
                if index == cursor_row and rows[index].text.endswith(word) and not is_long_and_random(word):
                    continue  # It may yet turn out to be a name in code.
                if len(word) >= _SHORTEST_ENDING and _RANDOM.search(word[-_LONGEST_ENDING:]):
                    self._endings[word[-_LONGEST_ENDING:]] = None
            row = rows[index]
            for start, end in spans if index != cursor_row else ():
                lead = row.text[max(0, start - _PHRASE_LEAD) : start].lstrip()
                if not start and _RANDOM.search(row.text, 0, end):  # It may be the short end of a wrapped secret.
                    lead = "\n"
                has_known_ending = row.text[max(start, end - _LONGEST_ENDING) : end] in self._endings
                if lead and not has_known_ending and not (row.wraps and end == len(row.text)):
                    self._phrases[lead + row.text[start:end]] = len(lead)
        self._endings = dict.fromkeys(list(self._endings)[-_MOST_REMEMBERED:])
        self._phrases = dict(list(self._phrases.items())[-_MOST_REMEMBERED:])
        first, room = scrolled, _CONTEXT_CHARACTERS
        while first and room > 0:
            first -= 1
            room -= len(rows[first].text) + 20
        self._context = rows[first:scrolled]
        self._context_text = "".join(_texts(self._context))
