"""Lines and frames, from output with known times."""

import json
import random

import pytest

from agenttrail.terminal import Frame
from agenttrail_pty.screen.playback import Playback
from agenttrail_pty.spool import layout
from support.terminals.playback import KEY, Resize, drawn, entries, lines, play, restarted, start

UP = "\x1b[A"
ERASE = "\r\x1b[2K"


@pytest.mark.parametrize("seed", range(5))
def test_printed_lines_all_arrive_however_they_are_split(seed):
    chance = random.Random(seed)
    printed = [
        chance.choice(["ok", "ok", "  two  spaces", "-----", "wide " * 30 + "end", "日本語" * 15]) for _ in range(300)
    ]
    data, script = "".join(f"\x1b[32m{line}\x1b[0m\r\n" for line in printed).encode(), []
    while data:
        size = chance.choice([1, 3, 20, 900])
        script, data = [*script, data[:size], *chance.choice([[], [], [0.5]])], data[size:]
    assert lines(*script) == printed


@pytest.mark.parametrize("text", ["done 🎉", "👩‍💻 at work", "⚠️ careful", "cafe\u0301"])
def test_a_character_written_a_byte_at_a_time_is_whole(text):
    script = [bytes([byte]) for byte in f"{text}\r\n".encode()]
    assert lines(*script) == [text]
    assert text in drawn(*script)
    assert "\ufffd" not in drawn(*script)


def test_spinners_timers_and_progress_bars_leave_only_their_result():
    spinner = [step for n in range(40) for step in (f"{UP}{ERASE}{'✻✽✶'[n % 3]} Working ({n // 4}s · esc)\n", 0.2)]
    progress = [step for n in range(101) for step in (f"\r{n}%", 0.1)]
    assert lines("Start\n\n", *spinner, f"{UP}{ERASE}Finished\n", *progress, "\n") == ["Start", "Finished", "100%"]


def test_gaps_made_by_cursor_moves_are_spaces():
    assert lines("Fix\x1b[5Gthe\x1b[Ccart\x1b[3;3Hnow", 1) == ["Fix the cart", "  now"]


def test_a_repaint_is_not_new():
    history = "".join(f"line {n}\n" for n in range(20))
    repaint = f"\x1b[2J\x1b[3J\x1b[H{history}"
    assert lines(history, 1, repaint, 1, repaint + "new\n", 1) == [*history.splitlines(), "new"]


def test_the_alternate_screen_is_read_and_the_main_one_is_not_read_twice():
    assert lines("before\n", 1, "\x1b[?1049h\x1b[Hmenu\n", 5, "\x1b[?1049l", "after\n") == ["before", "menu", "after"]


def test_a_line_has_the_time_at_which_it_appeared():
    records = play("first\n", 5, "second\n", 2)
    assert [round(record.ts) for record in records if record.kind == "terminal_line"] == [100, 105]


SECRET_DRAWINGS = {
    "whole": [f"key {KEY}\n"],
    "a byte at a time": ["key ", *(step for each in KEY for step in (each, 0.5)), "\n"],
    "coloured": ["key ", *(f"\x1b[3{n % 8}m{each}" for n, each in enumerate(KEY)), "\x1b[0m\n"],
    "by cursor moves": ["key " + "".join(f"\x1b[{n + 5}G{each}" for n, each in reversed([*enumerate(KEY)])) + "\n"],
}


@pytest.mark.parametrize("drawing", SECRET_DRAWINGS)
def test_a_secret_is_in_no_line_and_no_frame(drawing):
    records = play(*SECRET_DRAWINGS[drawing], "next\n", size=(100, 6))
    assert [record.text for record in records if record.kind == "terminal_line"] == ["key [masked]", "next"]
    assert not set("ZqXKL") & set("".join(record.text for record in records))


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_wrapped_secret_stays_masked_as_it_scrolls_away(by_hand):
    shown = f"key {KEY}"
    shown = "\n".join(shown[at : at + 30] for at in range(0, len(shown), 30)) if by_hand else shown
    everything = "".join(record.text for record in play(shown, "\n", *["a b\n"] * 5, size=(30, 4)))
    assert ("masked" in everything, set("ZqXKL") & set(everything)) == (True, set())


def test_nothing_that_acts_on_a_terminal_is_passed_on():
    acting = "\x1b]52;c;ZXZpbA==\x07\x1b]0;title\x1b\\\x1bP$qm\x1b\\\x1b[6n\x1b[c\x1b[21t\x1b[?1000h\x1b[?u\x05"
    assert drawn("a", *acting, "b\n").replace("\x1b", "").count("ab") == 1
    assert drawn(f"a{acting}b\n") == drawn("ab\n")


def in_segments(script, size, restarting):
    """Each read opens a segment."""
    playback, offset, made = Playback("recording", None, lambda *_: None), 0, []
    for number, entry in enumerate(entries(script, size)):
        if entry.kind == layout.RESIZE:
            size = json.loads(entry.payload)
        if entry.kind == layout.TERMINAL:
            playback.end_segment()
            made += playback.take()
            if restarting:
                playback = restarted(playback)
            playback.begin_segment(number)
            playback.play(start(entry.ts, offset, size))
            offset += len(entry.payload)
        playback.play(entry)
    playback.finish()
    return made + playback.take()


def test_resuming_from_a_checkpoint_gives_the_same_records():
    script = ["one\n", "wide " * 30, 0.5, "\x1b[3", "1mred\n", b"\xf0\x9f", b"\x8e\x89\r\n", KEY[:30], KEY[30:], "\n"]
    script += ["\x1b[?1049h\x1b[Hmenu", 1, "\x1b[?1049l", "e\u0301", 1, "\nlast\n"]
    records = in_segments(script, (40, 4), restarting=True)

    assert records == in_segments(script, (40, 4), restarting=False)
    assert [record.text for record in records if record.kind == "terminal_line"][-1] == "last"


@pytest.mark.parametrize("size", [(30, 12), (30, 20), (30, 5), (60, 5), (60, 20)])
def test_resuming_in_an_editor_whose_window_was_resized_loses_no_line(size):
    printed = ["one", "two", "wide " * 12 + "end", "$ vi"]
    script = ["\n".join(printed) + "\n", 1, "\x1b[?1049h\x1b[Hmenu", 1, Resize(*size), 1, "\x1b[?1049l", "$ ls\nlast\n"]
    records = in_segments(script, (40, 12), restarting=True)

    assert [record.text for record in records if record.kind == "terminal_line"] == [*printed, "menu", "$ ls", "last"]
    assert records == in_segments(script, (40, 12), restarting=False)


KEY_ROWS = [f"{n:02}ZqXKL" + "+Zq7Xk/9KpL" * 5 + "Zq" for n in range(12)]
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
CLEAR = "\x1b[2J\x1b[H"
HIDINGS = {
    "a key in a box": [step for row in [BEGIN, *KEY_ROWS, END] for step in (f"│ {row:66} │\n", 0.1)],
    "a key cut short": [f"{n:4}\t-{row}\n" for n, row in enumerate([BEGIN, "Proc-Type: 4,ENCRYPTED", *KEY_ROWS])],
    "a key in a pager": [CLEAR + "\n".join(page) for page in ([BEGIN, *KEY_ROWS[:3]], KEY_ROWS[3:8])],
    "the end of a key": ["\n".join([*KEY_ROWS[:3], "ZqX=", END])],
    "a narrow box": ["".join(f"│ {KEY[at : at + 30]:30} │\n" for at in range(0, len(KEY), 30))],
    "a pane left of another": ["".join(f"{KEY[at : at + 30]:30}│notes\n" for at in range(0, len(KEY), 30))],
    "a pane right of another": ["".join(f"{'notes':49}│{KEY[at : at + 30]}\n" for at in range(0, len(KEY), 30))],
    "a table's cell": ["".join(f"│ a │ {KEY[at : at + 20]:20} │ b │\n" for at in range(0, len(KEY), 20))],
    "a word whose name a resize cuts off": [
        "\x1b[?1049h- name: DB_PASSWORD\n  value: Zorqle\n\n\n\n",
        1,
        Resize(80, 5),
    ],
    "a word redrawn without its name": ["- name: DB_PASSWORD\n  value: Zorqle\n", 1, f"{CLEAR}  value: Zorqle\n", 1],
    "a scrollback that begins inside a key": [
        Resize(20, 6),
        f"{KEY[:64]}\n" + "ok\n" * 204,
        Resize(20, 250),
    ],
    "a short end redrawn alone": [f"{KEY[:60]}│\n{KEY[60:66]:60}│\n", 1, f"{CLEAR}{KEY[60:66]:60}│\n", 1],
    "a pair in a left pane": [f"{'- name: DB_PASSWORD':30}│notes\n{'  value: Zorqle':30}│more\n"],
    "a pair in a right pane": [f"{'notes':30}│- name: DB_PASSWORD\n{'more':30}│  value: Zorqle\n"],
    "an overwritten prefix": [KEY, 1, "\rDone: ", 1],
    "a deleted name": [f"API_KEY={KEY[13:]} ", 1, "\r\x1b[8P", 1],
    "an open quote": [f'{CLEAR}│ "api_key": "{KEY[13:33]:30} │\n hint', 1],
    "the concealed style": ["\x1b[38;5;8mmasked \x1b[1;8mZqX", "\x1b[31mKL\x1b[m.\n"],
}


@pytest.mark.parametrize("way", HIDINGS)
def test_a_secret_does_not_need_to_be_whole_on_the_screen(way):
    everything = "".join(record.text for record in play(*HIDINGS[way], size=(80, 6))).replace("KEY", "")
    assert ("masked" in everything, set("ZqXKL") & set(everything)) == (True, set())


@pytest.mark.parametrize("following", ["FAILED test_login", "S3_HOSTNAME=db", "2026-01-02T03:04:05 started"])
def test_the_line_after_a_secret_at_the_margin_is_left_alone(following):
    assert lines(f"key {KEY}\n{following}\n", size=(80, 6)) == ["key [masked]", following]


def test_a_secret_in_a_pane_is_masked_and_its_neighbour_is_not():
    found = lines("notes│- name: DB_PASSWORD│one\nmore │  value: Zorqle    │two\n")
    assert found == ["notes│- name: DB_PASSWORD│one", "more │  value: [masked]    │two"]


def test_a_word_that_was_a_password_is_left_alone_elsewhere():
    assert lines("DB_PASSWORD=postgres\n", 1, "DB_USER=postgres\n") == ["DB_PASSWORD=[masked]", "DB_USER=postgres"]


@pytest.mark.parametrize("opener", ["\x1bX", "\x1b]", "\x1bP", "\x1b_"])
def test_a_stray_opener_costs_only_the_rest_of_its_line(opener):
    assert lines(f"junk{opener}", "more junk", "\none\n", "two\n") == ["junk", "one", "two"]


def test_a_clipboard_of_several_lines_is_not_shown():
    assert lines("a\x1b]52;c;", "QUJD\n" * 100, "QUJD\n", "\x07b\n") == ["ab"]


def test_lines_that_scroll_off_the_alternate_screen_are_kept():
    printed = [f"line {n // 2}" for n in range(200)]
    assert lines("\x1b[?1049h", "\n".join(printed) + "\n", 1, "\x1b[?1049l") == printed


def test_a_row_that_moves_keeps_its_colours_and_one_with_its_text_has_its_own():
    records = play("\x1b[31mok\x1b[0m\n", 1, "\x1b[H\x1b[Lok\n", 1)
    frames = [Frame.decode(record.text) for record in records if record.kind == "terminal_frame"]

    assert frames[-1].rows == [(0, "ok"), (1, "\x1b[0;38;5;1mok")]
