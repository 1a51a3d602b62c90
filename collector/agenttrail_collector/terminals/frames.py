"""Follow a recording's frames, and write them as output for a real terminal.

What comes out holds only text, colours, cursor moves and erases.
"""

from collections.abc import Iterable

from agenttrail.terminal import Frame

_PLAIN = "\x1b[0m"


def _draw(row: int, text: str) -> str:
    return f"\x1b[{row + 1}H\x1b[2K{text}{_PLAIN if chr(27) in text else ''}"


def output(frame: Frame) -> str:
    """Return what takes a terminal of the frame's size from the frame before to this one."""
    parts = (
        [f"{_PLAIN}\x1b[?7l\x1b[2J"] if frame.key else []
    )  # With no wrapping, a row that is too wide costs only itself.
    for text in frame.scrolled:
        parts.append(f"{'' if text is None else _draw(0, text)}\x1b[{frame.size[1]}H\n")
    parts += [_draw(row, text) for row, text in frame.rows]
    parts.append(f"\x1b[{frame.cursor[0] + 1};{frame.cursor[1] + 1}H\x1b[?25h" if frame.cursor else "\x1b[?25l")
    return "".join(parts)


def folded(frames: Iterable[Frame]) -> Frame | None:
    """Return one key frame for the screen that these frames end on. They should start with a key frame."""
    rows: list[str] = []
    last = None
    for last in frames:
        height = last.size[1]
        rows = ([] if last.key else rows[len(last.scrolled) :]) + [""] * height
        rows = rows[:height]
        for row, text in last.rows:
            rows[row] = text
    return (
        Frame(last.size, True, [], [(row, text) for row, text in enumerate(rows) if text], last.cursor)
        if last
        else None
    )
