"""What is done for many rows or cells at once gives what doing each by itself would."""

from itertools import groupby

import avt
from avt.util import TextUnwrapper
from hypothesis import given, settings
from hypothesis import strategies as st

from agenttrail_pty.screen.colours import coloured, style

TEXTS = ["a", "m", "  ", "x" * 9, "\\", '"', "\\u{1b}[0m", "⏎", "日本", "\u00a0", "\u3000", "\x7f", "\U00100000", "\t"]
PENS = [f"\x1b[{codes}m" for codes in ("", "31", "1;44", "2;3;4;5;7;9", "95;101", "38;5;8", "48;2;1;8;3", "38:5:200")]


def cell_by_cell(line, text):
    cells = [cell for cell in line.cells if cell.width]
    while len(cells) > len(text) and cells[-1].is_default():
        cells.pop()
    runs = groupby(zip(cells, text.ljust(len(cells)), strict=True), lambda pair: style(pair[0].pen))
    return "".join(pen + "".join(character for _, character in run) for pen, run in runs).removeprefix("\x1b[0m")


@settings(max_examples=150, deadline=None)
@given(st.lists(st.sampled_from([*TEXTS, *PENS, "\r", "\b", "\x1b[K", "\x1b[P"]), max_size=20))
def test_a_row_has_the_colours_of_its_cells(pieces):
    terminal = avt.Vt(12, 3)
    terminal.feed_str("".join(pieces))

    for line in terminal.lines():
        whole = TextUnwrapper().push(line)
        text = line.text if whole is None else whole
        assert coloured(line, whole is None, text) == cell_by_cell(line, text)
