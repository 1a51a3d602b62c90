"""The filters of a search, through the API and the command."""

import pytest

from agenttrail.events import Session
from agenttrail_collector.queries.search_filter import SearchFilter
from support.harnesses.logs import event, stamp
from support.terminals.programs import Recording
from support.world import World

RED = Session("red", "one")
BLUE = Session("blue", "two")


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("filters"))
    with world.store() as store:
        store.send([event("prompt", 1, RED, body="hit asked"), event("tool_result", 2.0004, RED, body="hit ran")])
        store.send([event("prompt", 3, BLUE, body="hit --since"), event("error", 4, BLUE, body="hit failed")])
        Recording(store).link(0, BLUE).lines(5, "hit shown")
    yield world
    world.close()


@pytest.fixture(scope="module")
def server(world):
    return world.serve("collect")


@pytest.mark.parametrize(
    ("filters", "found"),
    [
        ({}, "shown failed --since ran asked"),
        ({"kind": "prompt"}, "--since asked"),
        ({"kind": "terminal_line"}, "shown"),
        ({"kind": ["terminal_line", "tool_result"]}, "shown ran"),
        ({"harness": "blue"}, "shown failed --since"),
        ({"harness": ["red", "blue"], "kind": "prompt"}, "--since asked"),
        ({"harness": "green"}, ""),
        ({"harness": "red", "session": "two"}, ""),
        ({"since": stamp(3)}, "shown failed --since"),
        ({"since": stamp(2), "until": stamp(2)}, "ran"),
        ({"since": "7d", "until": stamp(4)}, "failed --since ran asked"),
        ({"since": "1s"}, ""),
    ],
)
def test_pages_of_a_filtered_search_hold_each_hit_once(server, filters, found):
    rows, cursor = [], ""
    while cursor is not None:
        answer = server.client.get("/api/search", params=filters | {"q": "hit", "limit": 1, "cursor": cursor}).json()
        rows, cursor = rows + answer["items"], answer["next"]

    assert [row["body"].removeprefix("hit ") for row in rows] == found.split()


@pytest.mark.parametrize(
    ("filters", "status", "reason"),
    [
        ({"kind": "line"}, 422, "terminal_line"),
        ({"until": "soon"}, 400, "'soon' is neither a time"),
        ({"since": "1h", "until": "2h"}, 400, "ends before it starts"),
    ],
)
def test_a_wrong_filter_gets_a_reason(server, filters, status, reason):
    response = server.client.get("/api/search", params=filters | {"q": "hit"})

    assert (response.status_code, reason in response.text) == (status, True)


def test_the_command_takes_the_same_filters(world):
    filters = "--kind", "prompt", "--kind", "error", "--harness", "blue", "--since", "7d", "--until", stamp(3)

    assert [row["body"] for row in world.json("search", "hit", *filters)] == ["hit --since"]
    assert "hit --since" in world.run("search", "--", "--since").stdout
    assert "There is no kind 'line'. The kinds are" in world.run("search", "hit", "--kind", "line", status=1).stderr


def test_a_date_includes_its_whole_day():
    wanted = SearchFilter.parse([], [], "2026-03-04", "2026-03-04", 0)

    assert wanted.until - wanted.since == pytest.approx(86_400, abs=1e-3)
