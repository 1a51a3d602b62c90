import pytest

from agenttrail.errors import AgenttrailError
from agenttrail.events import Session
from agenttrail_collector.database import text_blocks
from support.harnesses.logs import Claude, event

BODIES = {
    "japanese": "明日の配送設定を確認してください。",
    "reversed": "定設",
    "dotted": "import os.path as p",
    "apart": "the os has a path",
    "quoted": 'print("hi")',
    "accents": "Größe des Cafe\u0301s",
    "thai": "ภาษาไทยง่าย",
    "emoji": "shipped🚚today",
    "syntax": "a NOT b* (c) 100% -x ^y col:on",
    "varied": "春はあけぼの。やうやう白くなりゆく山際、少しあかりて、紫だちたる雲",
    "long": "filler " * 5000 + "Needle",
}


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("設定", ["japanese"]),
        ("山際", ["varied"]),
        ("os.path", ["dotted"]),
        ("os path", ["dotted", "apart"]),
        ('"os has"', ["apart"]),
        ('"', ["quoted"]),
        ('("hi")', ["quoted"]),
        ("GRÖSSE café", ["accents"]),
        ("ไทย", ["thai"]),
        ("🚚", ["emoji"]),
        ("today", ["emoji"]),
        ("needl", ["long"]),
        ("NOT b* (c) 100% -x ^y col:on", ["syntax"]),
        ("%", ["syntax"]),
        ("absent", []),
    ],
)
def test_search_finds_exactly_the_text_asked_for(world, text, found):
    with world.store() as store:
        store.send([event("tool_result", -at, session=str(at), body=body) for at, body in enumerate(BODIES.values())])

    assert world.search(text) == [BODIES[name] for name in found]
    with world.queries() as queries:
        assert [list(BODIES)[int(row["session_id"])] for row in queries.sessions(text=text)] == found


@pytest.mark.parametrize("count", [3, 600])
def test_hits_come_newest_first_whether_few_or_many(world, count):
    bodies = [f"{'hay' if at % 2 else 'needle'} {at}" for at in range(2 * count)]
    with world.store() as store:
        store.send([event("tool_result", -at, body=body) for at, body in enumerate(bodies)])

    with world.queries() as queries:
        assert [row["body"] for _, row in queries.search("needle")] == bodies[::2]


@pytest.mark.parametrize(("text", "message"), [(" ", "nothing to search for"), ("x" * 501, "500 characters")])
def test_an_empty_or_overlong_search_is_refused(world, text, message):
    world.sync()

    with pytest.raises(AgenttrailError, match=message):
        world.search(text)


@pytest.mark.parametrize("code", ["\x1b[1;31m", "\x1b[m\x1b(B", "\x1b(B\x1b[m", "\x1b[2K\x1b[1G", "\x1b[?25h"])
def test_a_word_is_found_directly_after_a_terminals_code(world, code):
    Claude(world.home).turn(0, "Far past its first line. " * 50 + f"The build {code}crashed today")
    world.sync()

    assert len(world.search("crashed")) == len(world.search('"build crashed"')) == 1


@pytest.mark.parametrize(
    ("text", "searches"),
    [
        ('TEST "not defined"', ['"not defined"']),
        ("shop retry timeout", ["retry timeout", "timeout"]),
        ("test retry", ["retry"]),
        ("test shop", ["test shop"]),
    ],
)
def test_terms_that_a_sessions_labels_hold_are_left_out_of_its_searches_unless_no_other_is_left(world, text, searches):
    session = Session("test", "s", project="/work/shop")
    with world.store() as store:
        store.send(
            [event("prompt", 0, session, detail="Add a retry"), event("error", 1, body="timeout is not defined")]
        )

    with world.queries() as queries:
        assert [row["searches"] for row in queries.sessions(text=text)] == [searches]


@pytest.mark.parametrize(("text", "sessions", "whole_readings"), [("early", 1, 0), ("late", 1, 1), ("absent", 0, 0)])
def test_a_search_of_sessions_reads_a_whole_block_only_if_it_must(world, monkeypatch, text, sessions, whole_readings):
    with world.store() as store:
        store.send([event("tool_result", body="EARLY größe\n" + "hay\n" * 20_000 + "late")])
    read, decompress = [], text_blocks.decompress
    monkeypatch.setattr(text_blocks, "decompress", lambda stored: read.append(stored) or decompress(stored))

    with world.queries() as queries:
        assert (len(queries.sessions(text=text)), len(read)) == (sessions, whole_readings)
