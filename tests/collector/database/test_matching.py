"""One definition of a match holds in the store, in excerpts and in the browser."""
# ruff: noqa: RUF001

import json
import random
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest

from agenttrail_collector.database.block_folding import SEPARATOR, changed_by_folding, fold
from agenttrail_collector.database.matching import Query, caseless, folded
from agenttrail_collector.queries.excerpts import excerpt
from support.harnesses.logs import event
from support.matching import CODES, holds, quoted, random_term, random_text, ways_to_read
from support.terminals.programs import Recording
from support.tools import tool

WEB = Path(__file__).parents[3] / "viewer/web"
LINK = "see \x1b]8;;file:///srv/cart.py\x1b\\cart.py\x1b]8;;\x1b\\:12 there"
# A text, a search, and the parts of the text that it finds. None means that the search does not match.
CASES = [
    ("AssertionError", "error", ["Error"]),
    ("computeOrderTotal", "total ORDER", ["Order", "Total"]),
    ("computeOrderTotal", "total absent", None),
    ("a cat", "T", ["t"]),
    ("Straße", "STRASSE", ["Straße"]),
    ("STRASSE", "ß", ["SS"]),
    ("GROẞ", "groß", ["GROẞ"]),
    ("ΟΔΟΣΤΡΩΜΑ", "οδος", ["ΟΔΟΣ"]),
    ("οδος", "Σ", ["ς"]),
    ("ОШИБКА", "шиб", ["ШИБ"]),
    ("İSTANBUL", "istanbul", ["İSTANBUL"]),
    ("İSTANBUL", "İstanbul".lower(), ["İSTANBUL"]),
    ("I\u0307zmir", "izmir", ["I\u0307zmir"]),
    ("ılık", "ILIK", ["ılık"]),
    ("ISPARTA", "ısparta", ["ISPARTA"]),
    ("Cafe\u0301s", "CAFÉ", ["Cafe\u0301"]),
    ("Cafés", "cafe\u0301", ["Café"]),
    ("Größe des Cafe\u0301s", '"gro\u0308ße des café"', ["Größe des Cafe\u0301"]),
    ("Café", "cafe", None),
    ("re\u0301sume\u0301", "re\u0301sume", ["re\u0301sume"]),
    ("Cafe\u0301", "cafe", ["Cafe"]),
    ("\u1112\u1161\u11ab글", "한글", ["\u1112\u1161\u11ab글"]),
    ("한글", "하", None),
    ("か\u3099き", "が", ["か\u3099"]),
    ("がき", "か", None),
    ("conﬁg", "CONFIG", ["conﬁg"]),
    ("config", "ﬁ", ["fi"]),
    ("shipped🚚today", "🚚", ["🚚"]),
    ("shipped🚚today", "🚛", None),
    ("👩\u200d💻 ❤\ufe0f", "💻 ❤", ["💻", "❤"]),
    ("明日の配送設定", "送設", ["送設"]),
    ("明日の配送設定", "設送", None),
    ("ภาษาไทยง่าย", "ยง", ["ยง"]),
    ("100% a_b c* (d)", "% _ * (", ["%", "_", "*", "("]),
    ("abc", "a%c", None),
    ("abc", "a_c", None),
    ("abc", "a*", None),
    ("abc", "a.c", None),
    ("C:\\new\\dir", "\\n", ["\\n"]),
    ("one\ntwo", "\\n", None),
    ('say "hi there', '"hi there', ['"hi', "there"]),
    ("say hi there", '"hi there', None),
    ('x = ""', '""', ['""']),
    ("connection refused", "“connection refused”", ["connection refused"]),
    ("connection refused", "„connection refused“", ["connection refused"]),
    ("refused connection", "“connection refused”", None),
    ("say “hi” now", '"say “hi” now"', ["say “hi” now"]),
    ("say “hi” now", "“hi", ["“hi"]),
    ("x   = 1", '"x   = 1"', ["x   = 1"]),
    ("x = 1", '"x   = 1"', None),
    ("配送の設定", "配送\u3000設定", ["配送", "設定"]),
    ("cut \ufffd off", "\ud83d", ["\ufffd"]),
    ("shipped🚚", "\ud83d", None),
    ("one\0two", "e\0t", ["e\0t"]),
    ("one\0two", "onetwo", ["one\0two"]),
    ("onetwo", "\0", None),
    ("build cr\x1b[1;31mashed", "crashed", ["cr\x1b[1;31mashed"]),
    ("build \x1b[2 qcrashed", '"build crashed"', ["build \x1b[2 qcrashed"]),
    (LINK, "cart.py:12", ["cart.py\x1b]8;;\x1b\\:12"]),
    (LINK, "/srv", ["/srv"]),
]


def matches(text, search):
    return not Query.parse(search).left_by(text).terms


def random_cases(count):
    rng = random.Random(1)
    for _ in range(count):
        text = random_text(rng, rng.choice([5, 30, 600]))
        yield text, [random_term(rng, rng.choice([text, text, random_text(rng, 9)])) for _ in range(rng.randint(1, 3))]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Return a function that calls a function of the front end, in Node, with each of some lists of arguments."""
    node, bundle = Path(tool("node")), tmp_path_factory.mktemp("matches") / "matches.cjs"
    build = [WEB / "node_modules/.bin/esbuild", WEB / "src/search/matches.ts", "--bundle", "--format=cjs"]
    subprocess.run([*build, f"--outfile={bundle}"], env={"PATH": str(node.parent)}, check=True)

    def call(function, calls):
        script = f"""const {{ matchesIn, missingFrom, termsOf }} = require({json.dumps(str(bundle))});
            JSON.stringify(JSON.parse(fs.readFileSync(0, "utf8")).map((each) => ({function})(...each)))"""
        return json.loads(subprocess.check_output([node, "--print", script], input=json.dumps(calls).encode(), env={}))

    return call


def test_the_store_finds_each_case_in_events_and_in_terminal_lines_and_shows_the_match(world):
    with world.store() as store:
        store.send([event("message", 1, str(at), body=text) for at, (text, _, _) in enumerate(CASES)])
        Recording(store).lines(0, *(text for text, _, _ in CASES))

    with world.queries() as queries:
        for text, search, parts in CASES:
            hits = {row["kind"]: row["excerpt"] for _, row in queries.search(search) if row["body"] == text}
            assert [*hits] == (["message", "terminal_line"] if parts else []), (text, search)
            assert all(CODES.sub("", part) in shown for part in parts or () for shown in hits.values()), hits


def test_the_browser_marks_each_case(browser):
    marked = """(text, search) => missingFrom(text, termsOf(search)).length ? null
        : matchesIn(text, termsOf(search)).map(({ start, end }) => text.slice(start, end))"""

    answers = browser(marked, [(text, search) for text, search, _ in CASES])

    assert [(text, search, parts) for (text, search, _), parts in zip(CASES, answers, strict=True)] == CASES


def test_the_browser_and_the_collector_split_and_match_random_text_alike(browser):
    cases = [(text, search) for text, terms in random_cases(250) for search in (quoted(terms), f"x {' '.join(terms)}")]
    found = """(text, search) => termsOf(search).map((term) =>
        [!missingFrom(text, [term]).length, !!matchesIn(text, [term]).length])"""

    for (text, search), answer in zip(cases, browser(found, cases), strict=True):
        query = Query.parse(search)
        assert answer == [[term not in query.left_by(text).terms] * 2 for term in query.terms], (text, search)


def test_the_browser_and_the_collector_ignore_the_case_of_every_letter_alike(browser):
    letters = [each for each in map(chr, range(0x1F000)) if each.upper() != each or each.casefold() != each]
    pairs = [(each, other) for each in letters for other in {each.upper(), each.lower(), caseless(each)} - {each}]
    pairs += pairwise(letters)

    answers = browser("(text, term) => !missingFrom(text, [term]).length", pairs)

    assert [pair for pair, found in zip(pairs, answers, strict=True) if found != matches(*pair)] == []


def test_any_part_of_a_text_finds_it_even_if_it_cuts_a_letter_from_its_accent_or_has_quotes():
    rng = random.Random(2)
    for text, _ in random_cases(600):
        start = rng.randrange(len(text))
        if (part := text[start : start + rng.randint(1, 12)]).strip():
            assert matches(text, part), (text, part)


def test_a_block_is_folded_as_each_of_its_texts_would_be():
    rng = random.Random(3)
    blocks = [[random_text(rng, rng.choice([1, 5, 60])) for _ in range(rng.randint(1, 3))] for _ in range(1000)]
    for texts in [*blocks, ["\0"], ["".join(map(chr, range(0x410, 0x430))), "X"]]:
        block = SEPARATOR.join(text.encode() for text in texts)
        assert fold(block, changed_by_folding(block)) == SEPARATOR.join(folded(text).encode() for text in texts), texts


def test_an_excerpt_is_one_printable_line_that_shows_every_term():
    for text, terms in random_cases(600):
        query = Query.parse(quoted(terms))
        assert matches(text, query.typed) == all(holds(ways_to_read(text), term) for term in terms), (text, terms)
        shown = excerpt(query, text)
        assert (CODES.search(shown), "\n" in shown, len(shown) < 300) == (None, False, True), shown
        if matches(text, query.typed) and not any(CODES.search(term) or "\n" in term for term in terms):
            assert matches(shown, query.typed), (text, terms, shown)


@pytest.mark.parametrize(
    ("text", "search", "expected"),
    [
        ("first\n\t  a   needle  here \nlast", "needle", "a needle here"),
        ("ß" * 3000 + " needle", "needle", f"…{'ß' * 58} needle"),
        ("e\u0301" * 300 + " née", "ne\u0301e", "…" + "e\u0301" * 29 + " née"),
        ("needle " + "x" * 300, "needle", f"needle {'x' * 192}…"),
        (f"a{' ' * 900}needle", "needle", "needle"),
        ("pin 1\nhay\npin 2\nneedle 3\nhay", "needle pin", "pin 2 … needle 3"),
    ],
    ids=range(6),
)
def test_an_excerpt_is_the_text_around_the_match(text, search, expected):
    assert excerpt(Query.parse(search), text) == expected
