import sys
import unicodedata

from hypothesis import example, given
from hypothesis import strategies as st

from agenttrail_collector.database import search_index


def plainly(text):
    return " ".join(search_index._ONE_CHARACTER_WORDS.split(search_index.folded(text))).split(" ")


def as_the_index_sees(text):
    return search_index.indexed(text).encode(errors="surrogatepass").lower().decode(errors="surrogatepass").split(" ")


@given(st.text(st.sampled_from("aEs ßÖö…→配İǰΣς\u0301\u212a\u1100\u1161\uac00\u11a8\u3099か\u0345") | st.characters()))
@example("Größe… 配送→X")
def test_the_short_way_gives_the_words_of_the_folded_text(text):
    assert [*filter(None, as_the_index_sees(text))] == [*filter(None, plainly(text))]


def test_no_character_that_joins_the_one_before_is_taken_alone():
    pairs = (unicodedata.decomposition(chr(code)).split() for code in range(sys.maxunicode))
    seconds = {chr(int(pair[1], 16)) for pair in pairs if len(pair) == 2 and not pair[0].startswith("<")}

    assert len(seconds) > 50
    assert {search_index._indexed_character(each) for each in seconds} == {None}
