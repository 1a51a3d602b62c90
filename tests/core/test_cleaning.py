from hypothesis import example, given
from hypothesis import strategies as st

from agenttrail.cleaning import one_line, printable

LIMIT = 8
PIECES = ["a", "word", "é", " ", "   ", "\n", "\t", "\xa0", "\x00", "\x1b[1m", "\x1b", "\u200b"]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
@example("wordword ")
@example("wordword a")
@example("word\n\n\n\n\n\n\nword")
def test_the_short_cuts_to_a_line_give_what_the_long_way_does(text):
    line = " ".join(printable(" ".join(text.lstrip()[: 3 * LIMIT].split())).split())

    assert one_line(text, LIMIT) == (line if len(line) <= LIMIT else line[: LIMIT - 1] + "…")
