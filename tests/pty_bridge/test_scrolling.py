"""Scroll regions and windows that grow, also against the real tmux."""

import shlex
import subprocess

import pytest

from agenttrail.terminal import Frame
from agenttrail_collector.terminals.frames import folded
from support.terminals.playback import KEY, Resize, lines, play
from support.terminals.terminal import RUN, Terminal, deliver, need, python, stored_lines
from support.world import eventually

LOG = [f"10.0.0.{n % 250} GET /item/{n} 200" for n in range(300)]
SCREENS = {"main": "", "alternate": "\x1b[?1049h"}
REGIONS = {"bar below": (1, 5, 6), "bar above": (2, 6, 1), "bars around": (2, 5, 1)}  # First row, last row, bar's row.
SCROLLS = {
    "line feed": "\x1b[{bottom}H\n",
    "index": "\x1b[{bottom}H\x1bD",
    "next line": "\x1b[{bottom}H\x1bE",
    "scroll up": "\x1b[S",
    "delete line": "\x1b[{top}H\x1b[M",
}


def screen(records):
    frame = folded(Frame.decode(each.text) for each in records if each.kind == "terminal_frame")
    return [dict(frame.rows).get(row, "") for row in range(frame.size[1])]


@pytest.mark.parametrize("scroll", SCROLLS)
@pytest.mark.parametrize("region", REGIONS)
@pytest.mark.parametrize("which", SCREENS)
def test_a_scroll_inside_a_region_is_a_scroll(which, region, scroll):
    top, bottom, bar = REGIONS[region]
    steps = [f"{SCROLLS[scroll].format(top=top, bottom=bottom)}\x1b[{bottom}H{line}" for line in LOG[:40]]
    script = [f"{SCREENS[which]}\x1b[{bar}Hbar\x1b[{top};{bottom}r", 1, *steps[:20], "".join(steps[20:]), 1]

    assert lines(*script) == ["bar", *LOG[:40]]
    assert screen(play(*script))[top - 1 : bottom] == LOG[39 - bottom + top : 40]


@pytest.mark.parametrize("region", REGIONS)
@pytest.mark.parametrize("which", SCREENS)
def test_a_line_that_wraps_in_a_region_is_whole_and_masked(which, region):
    top, bottom, bar = REGIONS[region]
    printed = [text for n in range(4) for text in (f"{n} {'wide ' * 50}end", "日本語" * 15, f"key {n} {KEY}")]
    records = play(f"{SCREENS[which]}\x1b[{bar}Hbar\x1b[{top};{bottom}r\x1b[{top}H", 1, *(f"{t}\n" for t in printed))

    found = [each.text for each in records if each.kind == "terminal_line"]
    assert found == ["bar", *(text.replace(KEY, "[masked]") for text in printed)]
    assert not set("ZqXKL") & set("".join(each.text for each in records))


def test_deleting_a_line_scrolls_what_is_below_it_and_only_erases_a_spinner():
    log = [f"\x1b[2H\x1b[M\x1b[6H{line}" for line in LOG[:20]]
    assert lines("title\x1b[3H.\x1b[4H.\x1b[5H.\x1b[6H.", 1, *log)[5:] == LOG[:20]
    assert lines("Start\n\n", *(f"\x1b[A\x1b[MWorking {n}\n" for n in range(50)), 1) == ["Start", "Working 49"]


@pytest.mark.parametrize("row", ["{log:30}│{other}", "{other:9}│{log}"])
def test_a_pane_that_scrolls_by_being_redrawn_keeps_lines_that_differ_only_in_digits(row):
    def redrawn(first):
        rows = [row.format(log=log, other="" if at else "$") for at, log in enumerate(LOG[first : first + 6])]
        return "\x1b[H" + "\x1b[K\n".join(rows) + "\x1b[K"

    found = lines(SCREENS["alternate"], *map(redrawn, range(40)))

    assert {line.strip(" │$") for line in found} == set(LOG[:45])
    assert len(found) <= 45 + 2  # The first and last lines beside the prompt can come with it and without.


@pytest.mark.parametrize("in_an_editor", [False, True])
def test_a_window_that_grows_takes_back_its_scrollback_and_stores_no_line_twice(in_an_editor):
    printed = [*LOG[:20], f"key {KEY}", "\x1b[31mred\x1b[m", *["ok"] * 8]
    growing = ["\x1b[?1049h", Resize(100, 14), "\x1b[?1049l"] if in_an_editor else [Resize(100, 14)]
    records = play("\n".join(printed) + "\n", *growing, "ok\nok\n", 1)

    found = [each.text for each in records if each.kind == "terminal_line"]
    assert found == [*LOG[:20], "key [masked]", "red", *["ok"] * 10]
    assert [row.rstrip() for row in screen(records)] == [LOG[19], "key [masked]", "\x1b[0;38;5;1mred", *["ok"] * 10, ""]


def test_a_cleared_screen_takes_nothing_back():
    assert screen(play("\n".join(LOG[:20]), "\x1b[H\x1b[2Jnew", Resize(40, 8), 1)) == ["new", *[""] * 7]


@pytest.fixture
def tmux(world):
    need("tmux")
    command = ["tmux", "-S", "socket", "-f", "tmux.conf"]
    yield command
    world.spawn([*command, "kill-server"], stderr=subprocess.DEVNULL).wait()


def ask(world, *command):
    return world.spawn(command, stdout=subprocess.PIPE, text=True).communicate()[0]


@pytest.mark.parametrize("position", ["bottom", "top"])
def test_every_line_that_tmux_shows_is_stored_once(world, tmux, position):
    (world.home / "tmux.conf").write_text(f"set -g status-position {position}\n")
    program = python("put('ready\\n')\nwhile line := input(): put(line + '\\n')")
    terminal = Terminal(world, [*RUN, *tmux, "new", "stty -echo; " + shlex.join(program)], TERM="xterm-256color")
    terminal.expect(b"ready")
    for at in range(0, len(LOG), 10):  # tmux itself skips what it cannot draw in time.
        terminal.type("".join(f"{line}\r" for line in LOG[at : at + 10]).encode())
        terminal.expect(LOG[at + 9].encode())
    terminal.resize(80, 40)
    terminal.expect(LOG[-30].encode())
    terminal.type(b"\r")
    assert terminal.finish() == 0
    deliver(world)

    assert [line for line in stored_lines(world) if "GET" in line] == LOG


def test_after_a_window_grows_the_wall_shows_what_tmux_shows(world, tmux):
    printed = [line + " wide" * 12 * (n % 7 == 0) for n, line in enumerate(LOG)]
    (world.home / "printed").write_text("\n".join(printed) + "\n")
    (world.home / "tmux.conf").write_text("set -g status off\n")
    program = python("""
signal.signal(signal.SIGWINCH, lambda *_: put('grown'))
put(open('printed').read())
wait('end')""")
    ask(world, *tmux, "new", "-d", "-x", "80", "-y", "24", shlex.join([*RUN, *program]))
    eventually(lambda: LOG[-1] in ask(world, *tmux, "capture-pane", "-p"))
    ask(world, *tmux, "resize-window", "-x", "100", "-y", "40")
    shown = eventually(lambda: "grown" in (text := ask(world, *tmux, "capture-pane", "-p")) and text)
    (world.home / "end").touch()
    deliver(world)

    with world.queries() as queries:
        assert queries.recordings.screen(1).frame.rows == [*enumerate(shown.splitlines())]
    assert stored_lines(world) == [*printed, "grown"]
