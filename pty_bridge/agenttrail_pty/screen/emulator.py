"""A terminal emulator, behind the few calls that we need. Outside this folder, nothing knows pyavt."""

import re
import unicodedata
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, repeat
from typing import Any, NamedTuple

import avt
import msgspec
from avt.util import TextUnwrapper

from agenttrail.terminal import MAX_COLUMNS, MAX_ROWS
from agenttrail_pty.screen.colours import coloured
from agenttrail_pty.screen.plain_lines import skippable
from agenttrail_pty.screen.scrolling import Scroller

# Titles, links, the clipboard and images draw no text; a huge repeat count would draw too much.
# Only the clipboard and images run over several lines, so a stray opener in binary output costs one line at most.
_CONTROL_STRING = r"(?:(?:\](?:52|1337);|P[\d;]*q|_G)[^\x07\x18\x1a\x1b]*+|[\]PX^_][^\x07\x18\x1a\x1b\r\n]*+)"
_NOT_DRAWN = re.compile(rf"\x1b(?:(?>{_CONTROL_STRING})(?:[\x07\x18\x1a]|\x1b\\|(?=[\r\n]|\x1b[^\\]))|\[\d{{4,}}+b)")
_C1_CONTROL = re.compile(r"[\x80-\x9f]")
_UNFINISHED = re.compile(rf"\x1b(?:{_CONTROL_STRING}\x1b?|(?:\[[0-?]{{0,200}})?[ -/]{{0,4}})\Z")
_STYLE = re.compile(r"\x1b\[[\d;]*+m")
_MAY_CONCEAL = re.compile(r"8(?:(?<=[\[;]8)|(?<=[\[;]08))[;m]")  # A search is quickest for a fixed start.
_SEQUENCE = re.compile(r"(\x1b(?:\[[0-?]*)?[ -/]*[0-~])")
_COLOUR_VALUE = re.compile(r"\b[345]8;(?:5;\d*|2;\d*;\d*;\d*)")
_FIRST_NARROW_STAND_IN = 0x100000
_FIRST_WIDE_STAND_IN = 0x38000
_MOST_STAND_INS = 20_000
_SCROLLBACK_ROWS = 200  # They are kept to refill a window that grows.
_ALTERNATE_SCREEN_IN_A_DUMP = "\x9b?1047h"
_ASCII_BYTES = bytes(range(128))
_STAND_IN = re.compile(f"[{chr(_FIRST_WIDE_STAND_IN)}-\U0010ffff]")


Size = tuple[int, int]  # Columns and rows.


class Row(msgspec.Struct, gc=False):
    text: str  # A character for each drawn cell. Trailing blanks are kept only if the row wraps.
    wraps: bool
    cells: Any = None  # The emulator's own line. Two are equal if they look the same. A plain row may have none.


class Cursor(NamedTuple):
    row: int
    column: int
    visible: bool


class SavedRow(NamedTuple):
    text: str
    wraps: bool


class SavedScreen(msgspec.Struct):
    size: Size
    dump: str  # The output that draws this screen on a blank terminal.
    unfinished: str  # The start of an escape sequence whose end has not come yet.
    stand_ins: dict[str, str] = msgspec.field(name="clusters")
    concealing: bool
    # 0.1.0 wrote none of the fields below.
    pinned: int = 0
    scrollback: list[SavedRow] = []


def is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"


def _rows(lines: list[avt.Line], before: list[Row]) -> list[Row]:
    """Convert the emulator's lines. A row that has not changed stays the same object, which is quick to compare."""
    unwrapper = TextUnwrapper()
    push, flush = unwrapper.push, unwrapper.flush
    return [
        old if old and old.cells == line
        else Row(flush() or "", True, line) if (text := push(line)) is None
        else Row(text, False, line)
        for line, old in zip(lines, chain(before, repeat(None)), strict=False)
    ]  # fmt: skip


def _plain_rows(lines: list[str], width: int) -> list[Row]:
    if max(map(len, lines)) <= width:
        return [Row(line.rstrip(), False) for line in lines]
    rows = []
    for line in lines:
        last = max(0, len(line) - 1) // width * width
        if last:
            rows += [Row(line[start : start + width], True) for start in range(0, last, width)]
        rows.append(Row(line[last:].rstrip(), False))
    return rows


@lru_cache(maxsize=256)
def _conceals(style: str, concealing: bool = False) -> bool:
    """Say whether text is hidden after this sequence."""
    for code in _COLOUR_VALUE.sub("39", style[2:-1]).split(";"):
        concealing = {"": False, "28": False, "8": True}.get(code.lstrip("0"), concealing)
    return concealing


def _marks_in(text: str) -> str:
    """Return each of the text's characters that has no width."""
    if text.isascii():
        return ""
    not_ascii = text.encode().translate(None, _ASCII_BYTES).decode()
    return "".join(sorted(each for each in set(not_ascii) if unicodedata.category(each) in ("Mn", "Me", "Cf")))


def _restored(dump: str, size: Size, main_size: Size) -> avt.Vt:
    """A resize leaves a hidden main screen as it is, so the two parts of a dump can have different sizes."""
    main, switch, rest = dump.partition(_ALTERNATE_SCREEN_IN_A_DUMP)
    terminal = avt.Vt(*main_size, scrollback_limit=0)
    terminal.feed_str(main + switch)
    terminal.resize(*size)
    terminal.feed_str(rest)
    return terminal


class Screen:
    def __init__(self, saved: SavedScreen | None = None, main_size: Size | None = None) -> None:
        """`main_size` is the size of the main screen, if the alternate one covers it."""
        saved = saved or SavedScreen(size=(80, 24), dump="", unfinished="", stand_ins={}, concealing=False)
        self._terminal = _restored(saved.dump, saved.size, main_size or saved.size)
        self._unfinished, self._concealing = saved.unfinished, saved.concealing
        # pyavt gives a combining mark a cell of its own, where a real terminal adds it to the character before.
        # So each cluster of a character and its marks is fed as one unused character, its stand-in.
        self._stand_ins = saved.stand_ins
        self._clusters = {ord(stand_in): cluster for cluster, stand_in in self._stand_ins.items()}
        self._scrolled: list[avt.Line] = []
        self._scrolled_before: list[Row] = []  # Up to the last lines that skipped the emulator.
        self.shown: list[Row] = []  # The rows that the last `read` found on the screen.
        self._scroller = Scroller(self._terminal, saved.pinned)
        # Only the main screen has a scrollback. A restored row has no cells, and carries its colours in its text.
        self._scrollback = deque((Row(*row) for row in saved.scrollback), _SCROLLBACK_ROWS)

    def save(self) -> SavedScreen:
        return SavedScreen(
            size=self.size,
            dump=self._terminal.dump(),
            unfinished=self._unfinished,
            stand_ins=dict(self._stand_ins),
            concealing=self._concealing,
            pinned=self.pinned,
            scrollback=self._coloured_scrollback(),
        )

    def _coloured_scrollback(self) -> list[SavedRow]:
        return [
            SavedRow(coloured(row.cells, row.wraps, row.text) if row.cells else row.text, row.wraps)
            for row in self._scrollback
        ]

    @property
    def pinned(self) -> int:
        """Return how many rows at the top stood still in the last scroll."""
        return self._scroller.pinned

    @property
    def size(self) -> Size:
        return self._terminal.size

    @property
    def width(self) -> int:
        return self._terminal.size[0]

    @property
    def height(self) -> int:
        return self._terminal.size[1]

    @property
    def cursor(self) -> Cursor:
        cursor: Any = self._terminal.cursor
        return Cursor(cursor.row, cursor.col, cursor.visible)

    def resize(self, columns: int, rows: int, refill: bool) -> bool:
        """Resize the screen, and return whether it was refilled.

        With `refill`, a window that grows takes rows back from the scrollback, as a real terminal's does. The next
        `read` then gives again all the rows that are left in the scrollback.
        """
        size = columns, rows = min(max(columns, 2), MAX_COLUMNS), min(max(rows, 1), MAX_ROWS)
        if size == self.size:
            return False
        grows = columns > self.width or rows > self.height
        # A line that is longer than the scrollback cannot be put together again.
        has_line_end = len(self._scrollback) < _SCROLLBACK_ROWS or not all(row.wraps for row in self._scrollback)
        if refilled := refill and grows and bool(self._scrollback) and has_line_end:
            self._refill(size)
        else:
            self._scrolled += self._terminal.resize(*size)[1]
        self._scroller = Scroller(self._terminal)
        return refilled

    def _refill(self, size: Size) -> None:
        """Resize a temporary terminal that holds the scrollback too, since ours keeps none, and copy its screen."""
        above = self._coloured_scrollback()
        if len(above) == _SCROLLBACK_ROWS:  # Its first line may have lost the name that marks a value as a secret.
            del above[: [row.wraps for row in above].index(False) + 1]
        temporary = avt.Vt(*self.size, scrollback_limit=2**20)
        temporary.feed_str("".join(f"{text}\x1b[m" + ("" if wraps else "\r\n") for text, wraps in above))
        temporary.feed_str(" " + "\n" * (self.height - 1) + "\x1b[H" + self._terminal.dump())
        temporary.resize(*size)
        self._terminal = avt.Vt(*size, scrollback_limit=0)
        self._terminal.feed_str(temporary.dump())
        self._scrolled = temporary.lines()[: -self.height]
        self._scrollback.clear()

    def clear_scrollback(self) -> None:
        self._scrollback.clear()

    def prepare(self, text: str) -> str:
        """Return what `feed` can take: whole sequences only, and none that draws nothing."""
        text, self._unfinished = self._unfinished + text, ""
        if "\x1b" in text:
            text = _NOT_DRAWN.sub("", text)
        if not text.isascii() and b"\xc2" in text.encode():  # Each C1 control starts with that byte.
            text = _C1_CONTROL.sub("", text)
        if "\x1b" in text:
            last = text.rfind("\x1b")
            if last >= 0 and (match := _UNFINISHED.search(text, max(0, text.rfind("\x1b", 0, last)))):
                held = match[0]  # Only the two ends of a long control string matter.
                text, self._unfinished = text[: match.start()], held if len(held) < 256 else held[:32] + held[-1]
        styles = set(_STYLE.findall(text)) if "\x1b" in text and _MAY_CONCEAL.search(text) else ()
        return self._blank_concealed(text) if self._concealing or any(map(_conceals, styles)) else text

    def _blank_concealed(self, text: str) -> str:
        """Replace hidden text, such as a password, with blanks. pyavt does not know the style that hides text."""
        parts = _SEQUENCE.split(text)
        for index, part in enumerate(parts):
            if index % 2 == 0:
                parts[index] = re.sub(r"[^\x00-\x1f]", " ", part) if self._concealing else part
            elif part == "\x1bc" or _STYLE.fullmatch(part):
                self._concealing = _conceals(part, self._concealing)
        return "".join(parts)

    def feed(self, text: str, alternate: bool) -> None:
        fed, height = 0, self.height
        for start, end, lines in () if alternate else skippable(text, height):
            self._emulate(text[fed:start], alternate)
            fed = start
            if self._scroller.scrolls_plainly():
                above_cursor = self._terminal.feed_str("\n" * (height - 1))[1]
                self._scrolled_before += _rows(self._scrolled + above_cursor, self.shown)
                self._scrolled_before += _plain_rows(lines, self.width)
                self._terminal.feed_str("\x1b[H")
                self._scrolled, fed = [], end
        self._emulate(text[fed:], alternate)

    def _emulate(self, text: str, alternate: bool) -> None:
        for piece in self._with_stand_ins(text):
            self._scrolled += self._scroller.feed(piece, alternate)

    def _with_stand_ins(self, text: str) -> Iterator[str]:
        """Yield the text in pieces. Feed each before taking the next, since a stand-in depends on the screen."""
        marks = _marks_in(text)
        for index, piece in enumerate(re.split(f"([{marks}]+)", text) if marks else [text]):
            yield self._attach_marks(piece) if index % 2 else piece

    def feed_legacy(self, text: str, alternate: bool) -> None:
        """Feed as 0.1.0 did: on the alternate screen it saw only the line feeds that scrolled all of it."""
        terminal = self._terminal
        for index, line in enumerate(text.split("\n") if alternate else [text]):
            if index:
                top = [terminal[0], terminal[1]] if 0 < self.cursor.row == self.height - 1 else []
                terminal.feed_str("\n")
                self._scrolled += top[:1] if top and terminal[0] == top[1] else []
            for piece in self._with_stand_ins(line):
                self._scrolled += terminal.feed_str(piece)[1]

    def end_legacy(self) -> None:
        self._scroller = Scroller(self._terminal)

    def _attach_marks(self, marks: str) -> str:
        """Return the output that redraws the cell before the cursor with these marks on it."""
        row, column, _ = self.cursor
        line = self._terminal[row]
        column -= 2 if column > 1 and not line[column - 1].width else 1
        if column < 0:
            return ""
        cluster = self.restore(line[column].char) + marks
        if cluster not in self._stand_ins and len(self._stand_ins) < _MOST_STAND_INS and len(cluster) < 16:
            code = (_FIRST_WIDE_STAND_IN if line[column].width == 2 else _FIRST_NARROW_STAND_IN) + len(self._stand_ins)
            self._stand_ins[cluster], self._clusters[code] = chr(code), cluster
        return f"\x1b[{column + 1}G{self._stand_ins[cluster]}" if cluster in self._stand_ins else ""

    def restore(self, text: str) -> str:
        """Put the real characters in place of their stand-ins."""
        if not self._clusters or text.isascii():
            return text
        return _STAND_IN.sub(lambda found: self._clusters.get(ord(found[0]), found[0]), text)

    def restore_each(self, texts: list[str]) -> list[str]:
        return [*map(self.restore, texts)] if self._clusters else texts

    def read(self, alternate: bool) -> tuple[list[Row], list[Row]]:
        """Return the rows that scrolled out since the last call, and those now shown."""
        rows = self._scrolled_before + _rows(self._scrolled + self._terminal.view(), self.shown)
        scrolled = len(rows) - self.height
        self._scrolled_before, self._scrolled, self.shown = [], [], rows[scrolled:]
        if not alternate and not self.pinned:
            self._scrollback += rows[max(0, scrolled - _SCROLLBACK_ROWS) : scrolled]
        return rows[:scrolled], self.shown

    def styled(self, row: Row, text: str) -> str:
        """Return `text`, which has the row's length, in the row's colours."""
        return self.restore(coloured(row.cells, row.wraps, text)) if row.cells else text
