"""Masking many lines together gives what masking each alone does."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from agenttrail import redaction
from agenttrail.cleaning import has_controls, safe_text, safe_texts
from agenttrail.terminal import Frame, checked_frame
from support.terminals.playback import KEY

PIECES = [
    *(KEY, KEY[:20], "password", "PASSWORD=", "token: ", "value: ", "hunter2Zq7Xw9", "mysql ", "-pZq7Xw9Kp", "-b "),
    *("machine a ", "login b", "name: ", "AKIAZQ7XW9KP2LM4ABCD", "https://a:", "@host", "Bearer ", "TRUE", "ok"),
    *(" ", "\t", '"', "\\", "\\n", "\\\\n", "\\t", "n", "é", "配送", "\x1b[31m", "\x1b[K", "\x1b", "\x9b", "\r"),
    "\n",
]
LINES = st.lists(st.lists(st.sampled_from(PIECES), max_size=5).map("".join), min_size=4, max_size=12)


@settings(max_examples=150, deadline=None)
@given(LINES, st.sampled_from(["", "a\nb", "\ud83d", "machine a login b\\npassword hunter2Zq7Xw9"]))
def test_lines_are_masked_together_as_they_are_alone(lines, odd):
    lines = [odd, *lines, "\ude80" if odd else ""]

    assert safe_texts(lines) == [safe_text(line) for line in lines]


def test_only_lines_with_a_hint_are_searched_again(monkeypatch):
    searched = []
    monkeypatch.setattr(redaction, "mask", lambda line: searched.append(line) or line)

    redaction.mask_each([*(f"line {number}" for number in range(1000)), "token", "1 more", f"é {KEY}", "end"])

    assert searched == [f"é {KEY}"]


def test_no_hint_depends_on_where_the_text_starts_or_ends():
    without_classes = [re.sub(r"\\.|\[(?:\\.|[^\]])+\]", "", rule.hint) for rule in redaction._RULES]

    assert [hint for hint in without_classes if "^" in hint or "$" in hint] == []


def test_controls_are_found_in_any_script():
    found = [code for code in range(0x300) if has_controls(f"配{chr(code)}é")]

    assert found == [*range(0x20), *range(0x7F, 0xA0)]


def test_a_row_loses_its_controls_and_keeps_its_colours_unless_it_holds_a_secret():
    rows = [None, "", "\x1b[31mred", f"\x1b[31m{KEY[:9]}\x1b[0m{KEY[9:]}", "a\x07\x1b[2Jb", "plain"]
    safe = [None, "", "\x1b[31mred", "[masked]", "a[2Jb", "plain"]

    checked = checked_frame(Frame((80, 5), True, rows, [*enumerate(rows[1:])], None).encode())

    assert Frame.decode(checked) == Frame((80, 5), True, safe, [*enumerate(safe[1:])], None)
