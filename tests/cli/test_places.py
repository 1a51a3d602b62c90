"""Showing, filtering and grouping by repository, branch and host in the commands and the API."""

import json

import pytest

from agenttrail.events import Session
from agenttrail.settings import Settings
from agenttrail_cli import listing
from agenttrail_collector.queries.search_filter import SearchFilter
from agenttrail_collector.queries.session_list import SessionFilter
from support.harnesses.logs import event

PLACES = {
    "a": ("github.com/acme/shop", "main", "laptop"),
    "b": ("github.com/other/shop", "main", "laptop"),
    "c": ("github.com/acme/shop", "fix", "server"),
    "d": (None, None, "server"),
}


@pytest.fixture
def filled(world):
    with world.store() as store:
        for at, (name, (repository, branch, host)) in enumerate(PLACES.items()):
            session = Session("test", name, host=host, repository=repository, branch=branch)
            store.send([event("prompt", at, session, body="Go on")])
    return world


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ({"repository": ["shop"]}, "abc"),
        ({"repository": ["git@github.com:acme/shop.git"], "branch": ["main"]}, "a"),
        ({"repository": ["other/shop", "hop", "\ud800"], "branch": []}, "b"),
        ({"host": ["server"]}, "cd"),
        ({"branch": ["absent"]}, ""),
    ],
)
def test_sessions_events_and_search_agree_on_a_filter(filled, places, expected):
    with filled.queries() as queries:
        found = [
            queries.sessions(SessionFilter(places)),
            [row for _, row in queries.events(labels=places)],
            queries.changes(0, labels=places),
            [row for _, row in queries.search("go", wanted=SearchFilter(places=places))],
        ]

        assert ["".join(sorted(row["session_id"] for row in rows)) for rows in found] == [expected] * 4


def test_sessions_are_grouped_and_a_branch_is_kept_apart_from_another_repositorys(filled, capsys):
    listing.sessions(Settings(home=filled.data), SessionFilter(), False, False, group="branch")
    lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
    listing.sessions(Settings(home=filled.data), SessionFilter(), True, False, group="repository")

    assert [lines[at - 1] for at, line in enumerate(lines) if line.startswith("Key")] == [
        "No branch",
        "github.com/acme/shop · fix",
        "github.com/other/shop · main",
        "github.com/acme/shop · main",
    ]
    assert [row["session_id"] for row in json.loads(capsys.readouterr().out)] == [*"dcab"]


@pytest.mark.soak
def test_the_commands_and_the_api_take_the_filters(filled):
    server, wanted = filled.serve("collect"), {"repository": "acme/shop", "host": "server", "branch": "fix"}
    flags = [each for name, value in wanted.items() for each in (f"--{name}", value)]
    answers = [filled.json(*command, *flags) for command in (["sessions"], ["events"], ["search", "go"])]
    answers += [server.items(name, q="go", **wanted) for name in ("sessions", "events", "changes", "search")]

    assert [[(row["repository"], row["branch"], row["host"]) for row in rows] for rows in answers] == [
        [PLACES["c"]]
    ] * 7
    assert "shop · fix · server" in filled.run("sessions").stdout
    assert 'agenttrail_repository_sessions{repository="github.com/acme/shop"} 2.0' in server.client.get("/metrics").text
