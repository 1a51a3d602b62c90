"""A screen as the readers of this folder take it, and what they make of it."""

import zlib
from collections.abc import Sequence
from typing import Literal, NamedTuple

from agenttrail.cleaning import safe_text
from agenttrail.redaction import MASK
from agenttrail_pty.screen.emulator import Cursor, Row
from agenttrail_pty.screen.lines import ScreenLine

BORDERS = "│┃║"
ENTER = "\r"
_LONGEST_SUMMARY = 300

Activity = Literal["empty_input", "typed_input", "turn"]


class Look(NamedTuple):
    """How a character is drawn."""

    background: str
    is_faint: bool
    is_inverse: bool


class View(NamedTuple):
    """One finished frame."""

    lines: Sequence[ScreenLine] = ()  # They are masked. Wrapped rows are joined, and blank ones are left out.
    rows: Sequence[Row] = ()  # These are not masked, so only their colours may be used.
    top: int = 0  # The number of the screen's first row, as the lines count rows.
    width: int = 80
    cursor: Cursor = Cursor(0, 0, True)
    input_state: bytes = b""  # The latest `INPUT` entry, unless output or a key has come since.

    @property
    def mode(self) -> bytes:
        return self.input_state[:1]

    @property
    def reader(self) -> bytes:
        return self.input_state[1:]

    @property
    def cursor_row(self) -> int:
        return self.top + self.cursor.row

    @property
    def cursor_line(self) -> str:
        return next((line.text for line in self.lines if line.at_cursor), "")

    def looks(self, row: int) -> list[Look]:
        """Return a look for each character of a row, or none if it has no colours."""
        cells = self.rows[row - self.top].cells if 0 <= row - self.top < len(self.rows) else None
        pens = [cell.pen for column in range(len(cells) if cells else 0) if cells and (cell := cells[column]).width]
        return [Look(repr(pen.background), pen.faint, pen.inverse) for pen in pens]

    def appearance(self, first_row: int) -> int:
        """Return a number that changes with the text or the colours from this row down."""
        rows = self.rows[max(0, first_row - self.top) :]
        return zlib.crc32("".join(repr(row.cells or row.text) for row in rows if row.text).encode(errors="replace"))


class Option(NamedTuple):
    label: str
    keys: str  # They may depend on where the pointer stands.


class Question(NamedTuple):
    text: str  # All of it but the options and the hints on keys.
    summary: str  # What is asked, on one line.
    options: tuple[Option, ...] = ()
    is_cut: bool = False
    is_masked: bool = False
    is_password: bool = False


class Reading(NamedTuple):
    question: Question | None
    activity: Activity | None  # None while there is a question, or if no agent's input box is showing.
    interrupt: str  # The keys that interrupt the turn, if one is under way.
    draft: str = ""  # The text in the input box, whatever the activity.
    clear: str = ""  # The keys that empty the box, if the activity is `typed_input`.


def summarise(text: str) -> str:
    """The end of a long question is kept, since that is where it asks."""
    line = " ".join(safe_text(text).split())
    return line if len(line) <= _LONGEST_SUMMARY else "…" + line[1 - _LONGEST_SUMMARY :]


def make_question(
    text: str, summary: str, options: Sequence[Option], *, is_cut: bool = False, is_password: bool = False
) -> Question:
    """Mask the words as all stored text is masked. A password has no options."""
    text = safe_text(text)
    safe = tuple(Option(safe_text(label), keys) for label, keys in (() if is_password else options))
    is_masked = MASK in text or any(MASK in option.label for option in safe)
    return Question(text, summarise(summary), safe, is_cut, is_masked, is_password)
