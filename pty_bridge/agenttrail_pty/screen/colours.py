"""Read a row's colours back from the emulator.

pyavt makes an object for each cell that it is asked about, which takes ten times as long as the `repr` of the whole
line. That has the line's runs of one pen, so it is what we read.
"""

import re
from functools import lru_cache
from typing import Any

import avt

_ATTRIBUTES = {"bold": 1, "faint": 2, "italic": 3, "underline": 4, "blink": 5, "inverse": 7, "strikethrough": 9}
_PEN_START = r"\u{1b}["
_DEFAULT_PEN = "0"
_STARTS_PLAIN = f'Line("{_PEN_START}{_DEFAULT_PEN}m'
_ESCAPED_CHARACTER = re.compile(r"\\(?:u\{(?!1b\})\w+\}|[^u])")


def _colour(colour: Any, base: int) -> str:
    if isinstance(colour, avt.Color.RGB):
        return f";{base + 8};2;{colour[0]};{colour[1]};{colour[2]}"
    return "" if colour is None else f";{base + 8};5;{colour[0]}"


def style(pen: avt.Pen) -> str:
    attributes = "".join(f";{code}" for name, code in _ATTRIBUTES.items() if getattr(pen, name))
    return f"\x1b[0{attributes}{_colour(pen.foreground, 30)}{_colour(pen.background, 40)}m"


@lru_cache(maxsize=1024)
def _restyled(codes: str) -> str:
    """Turn a pen's codes from the emulator's spelling into ours."""
    terminal = avt.Vt(2, 1)
    terminal.feed_str(f"\x1b[{codes}m ")
    return style(terminal[0][0].pen)


def coloured(line: avt.Line, wraps: bool, text: str) -> str:
    """Return `text` in the colours of the line's cells. Blanks after it are kept as far as they have a colour."""
    cells = repr(line).removesuffix('⏎")' if wraps else '")')
    escapes = cells.count("\\")
    if escapes == 1 and cells.startswith(_STARTS_PLAIN):
        return text
    if escapes > cells.count(_PEN_START) or "\\\\" in cells:
        cells = _ESCAPED_CHARACTER.sub("?", cells)
    parts, position, runs = [], 0, cells.split(_PEN_START)[1:]
    for index, run in enumerate(runs, 1):
        codes, _, characters = run.partition("m")
        end = position + len(characters)
        if codes == _DEFAULT_PEN and index == len(runs):
            end = min(end, max(len(text), position + len(characters.rstrip(" "))))
        if end > position:
            pen = _restyled(codes) if position or codes != _DEFAULT_PEN else ""
            parts.append(pen + text[position:end].ljust(end - position))
        position = end
    return "".join(parts)
