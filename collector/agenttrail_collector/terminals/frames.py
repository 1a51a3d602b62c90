"""Follow a recording's frames, and write them as output for a real terminal.

What comes out holds only text, colours, cursor moves and erases.
"""

from collections.abc import Iterable

from agenttrail.terminal import Frame

_PLAIN = "\x1b[0m"
_RESET = f"{_PLAIN}\x1b[?7l\x1b[2J"  # It also turns wrapping off, so a row that is too wide spoils no other.
_SHOW_CURSOR = "\x1b[?25h"
_HIDE_CURSOR = "\x1b[?25l"


def _draw(row: int, text: str) -> str:
    return f"\x1b[{row + 1}H\x1b[2K{text}{_PLAIN if chr(27) in text else ''}"


def output(frame: Frame) -> str:
    """Return what takes a terminal of the frame's size from the frame before to this one."""
    _, height = frame.size
    parts = [_RESET] if frame.key else []
    for text in frame.scrolled:
        parts.append(f"{'' if text is None else _draw(0, text)}\x1b[{height}H\n")
    parts += [_draw(row, text) for row, text in frame.rows]
    if frame.cursor:
        row, column = frame.cursor
        parts.append(f"\x1b[{row + 1};{column + 1}H{_SHOW_CURSOR}")
    else:
        parts.append(_HIDE_CURSOR)
    return "".join(parts)


def folded(frames: Iterable[Frame]) -> Frame | None:
    """Return one key frame for the screen that these frames end on. They should start with a key frame."""
    rows: list[str] = []
    last = None
    for last in frames:
        _, height = last.size
        rows = ([] if last.key else rows[len(last.scrolled) :]) + [""] * height
        rows = rows[:height]
        for row, text in last.rows:
            rows[row] = text
    if not last:
        return None
    return Frame(last.size, True, [], [(row, text) for row, text in enumerate(rows) if text], last.cursor)
