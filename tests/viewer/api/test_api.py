import pytest

from support.harnesses.logs import busy_home, stamp
from support.world import World


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("api"))
    busy_home(world.home)
    world.run("sync")
    yield world
    world.close()


@pytest.fixture(scope="module")
def server(world):
    return world.serve("collect")


@pytest.mark.parametrize(
    ("name", "parameters", "command"),
    [
        ("sessions", {}, []),
        ("events", {}, []),
        ("events", {"session": "main"}, ["--session", "main"]),
        ("search", {"q": "look"}, ["look"]),
    ],
)
def test_pages_add_up_to_what_the_command_prints(world, server, name, parameters, command):
    rows, cursor = [], ""
    while cursor is not None:
        answer = server.client.get(f"/api/{name}", params=parameters | {"limit": 2, "cursor": cursor}).json()
        rows, cursor = rows + answer["items"], answer["next"]

    assert len(rows) > 2
    assert rows == world.json(name, *command)


def test_rows_have_the_promised_fields(server):
    base = "ts harness kind tool duration_s status session_id agent detail"
    session = """session_id parent_session_id harness agent ticket state started_at last_activity_at models
        prompts tool_calls tool_errors errors compactions input_tokens output_tokens cache_read_tokens
        cache_write_tokens cost_usd outcome category"""

    assert list(server.items("events")[0])[:9] == list(server.items("search", q="look")[0])[:9] == base.split()
    assert set(session.split()) <= set(server.items("sessions")[0])


@pytest.mark.parametrize(
    ("parameters", "found"),
    [
        ({"harness": ["gptme", "claude-code"], "since": stamp(15)}, {"red-fox", "fork"}),
        ({"until": stamp(3)}, {"main", "outer"}),
        ({"state": "failed", "outcome": "failed", "category": "code", "model": "gpt-5.5"}, {"bb"}),
        ({"agent": "site"}, {"red-fox"}),
        ({"q": "a.txt"}, {"red-fox"}),
        ({"q": "gptme a.txt"}, {"red-fox"}),
        ({"session": "outer"}, {"outer", "inner"}),
        ({"since": "1h"}, set()),
    ],
)
def test_sessions_can_be_filtered(server, parameters, found):
    assert {row["session_id"] for row in server.items("sessions", **parameters)} == found


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("events?session=nobody", 404),
        ("events?cursor=nonsense", 400),
        ("changes?after=99999999999999999999", 422),
        ("sessions?since=soon", 400),
        ("sessions?since=1h&until=2h", 400),
        ("sessions?limit=0", 422),
        ("search?q=", 400),
    ],
)
def test_a_bad_question_gets_a_reason(server, path, status):
    response = server.client.get(f"/api/{path}")

    assert (response.status_code, bool(response.json()["detail"])) == (status, True)


def test_the_harnesses_come_with_their_commands_to_resume(server):
    assert {row["name"]: row["resume"] for row in server.items("harnesses")}.items() >= {
        ("claude-code", "claude --resume"),
        ("codex", "codex resume"),
        ("gemini-cli", "gemini --resume"),
        ("gptme", "gptme --name"),
        ("opencode", "opencode --session"),
    }
