"""What is done for many rows or cells at once gives what doing each by itself would."""

import random
from itertools import groupby

import avt
import msgspec
import pytest
from avt.util import TextUnwrapper
from hypothesis import given, settings
from hypothesis import strategies as st

from agenttrail_pty.screen import emulator
from agenttrail_pty.screen.colours import coloured, style
from agenttrail_pty.screen.playback import Playback
from agenttrail_pty.screen.scrolling import Scroller
from support.terminals.playback import KEY, Resize, entries, lines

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


WORDS = ["ok", " ", "x" * 10, "y" * 20, "z" * 45, "password:", "hunter2Zq7Xw9", KEY, "\\", "q"]
# Most of these leave the terminal in a state in which plain lines are not printed plainly.
INTERRUPTIONS = [
    *(
        "",
        "",
        "\x1b[31m",
        "\x1b[44m",
        "\x1b[31mred\x1b[m",
        "\x1b[8m",
        "\x1b(0",
        "\x1b)0",
        "\x0e",
        "\x1b)0\x0e",
        "\x1b[4h",
        "\x1b[?7l",
    ),
    *("\x1b[2;3r", "\x1b[1;2r", "\x1b[?6h", "\x1b[20h", "\x1b[H", "\x1b[2J", "\x1b[?1049h", "\x1b[?25l", "\x1b7"),
    *(
        "\x1b]52;",
        "\x1bP",
        "\x1b[",
        "\x1b[!p",
        "e\u0301日本",
        "\t",
        "a\rb",
        "unfinished",
        0.5,
        Resize(30, 7),
        Resize(9, 2),
    ),
]


def played(script, size):
    playback = Playback("recording", None, lambda *_: None)
    for entry in entries(script, size):
        playback.play(entry)
    playback.finish()
    return playback.take(), msgspec.json.encode(playback.save())


@settings(max_examples=30, deadline=None)
@given(st.lists(st.sampled_from(INTERRUPTIONS), min_size=1, max_size=4), st.integers(1, 6), st.integers(0, 1000))
def test_lines_that_skip_the_emulator_give_the_same_records_and_state(interruptions, height, seed):
    chance, script = random.Random(seed), []
    for interruption in interruptions:
        flood = ("".join(chance.choices(WORDS, k=chance.randint(0, 3))) for _ in range(chance.choice([45, 120])))
        script += [interruption, chance.choice(["\n", "\r\n"]).join(flood)]

    quickly = played(script, (20, height))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(emulator, "skippable", lambda text, height: ())
        assert quickly == played(script, (20, height))


def test_the_emulator_is_spared_most_of_a_plain_flood(monkeypatch):
    fed, feed, printed = [], Scroller.feed, [f"line {number}" for number in range(1000)]
    monkeypatch.setattr(Scroller, "feed", lambda self, text, alternate: fed.append(text) or feed(self, text, alternate))

    assert lines("\x1b[1m$\x1b[m cat\n" + "\n".join(printed)) == ["$ cat", *printed]
    assert "".join(fed).count("\n") == 13
