from dataclasses import replace

import pytest
from fastapi.testclient import TestClient

from agenttrail.bookmarks import Bookmark
from agenttrail.events import Session
from agenttrail.settings import Settings
from agenttrail_cli.wiring.application import create_app
from agenttrail_cli.wiring.receiving import receiver_for
from agenttrail_collector.auth.access import Access
from agenttrail_collector.store.retention import expire
from agenttrail_viewer.routes.bookmarks import bookmark_rows
from support.harnesses.logs import DAY, START, Claude, event, stamp

ACCESS = Access("owner")
NEW = {"session": "main", "ts": stamp(1), "label": "Here"}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture
def store(world):
    Claude(world.home).turn(0, "Fix the cart")
    Claude(world.home, agent="helper").turn(2, "Help")
    Claude(world.home, "other").turn(5, "Something else")
    world.sync()
    with world.store() as store:
        yield store


@pytest.fixture
def app(world, store):
    settings = Settings(home=world.data, grafana_url="http://grafana.example/")
    return create_app(receiver_for(store), ACCESS, settings)


@pytest.fixture
def client(app):
    return TestClient(app, headers=bearer("owner"))


def add(client, **fields):
    return client.post("/api/bookmarks", json=NEW | fields).raise_for_status().json()


def labels(world, session=None):
    with world.queries() as queries:
        return [row["label"] for row in bookmark_rows(queries, session)]


def test_a_bookmark_is_added_renamed_and_deleted_and_viewers_hear_of_each(world, client):
    def revision():
        return client.get("/api/status").json()["revision"]

    before, row = revision(), add(client, event_id="e1")
    assert row == {
        "repository": None,
        "branch": None,
        "host": "laptop",
        "id": row["id"],
        "session_key": world.session("main", "key")[0],
        "session_id": "main",
        "harness": "claude-code",
        "agent": "shop",
        "title": "Fix the cart",
        "ts": stamp(1),
        "label": "Here",
        "event_id": "e1",
    }
    path = f"/api/bookmarks/{row['id']}"
    assert client.patch(path, json={"label": "There"}).json() == row | {"label": "There"}
    assert client.get("/api/bookmarks").json() == {"items": [row | {"label": "There"}], "next": None}

    assert [client.delete(path).status_code for _ in range(2)] == [204, 404]
    assert client.patch(path, json={"label": "Back"}).status_code == 404
    assert (labels(world), revision()) == ([], before + 3)


def test_they_are_listed_in_time_order_and_a_session_includes_its_subagents(world, client):
    for session, at in (("other", 5), ("helper", 2), ("main", 3)):
        add(client, session=session, ts=stamp(at), label=session)

    assert labels(world) == ["helper", "main", "other"]
    assert [row["label"] for row in client.get("/api/bookmarks?session=main").json()["items"]] == ["helper", "main"]


def test_a_label_is_masked_and_made_one_valid_line(world, client):
    body = rf'{{"session": "main", "ts": "{stamp(1)}", "label": "DB_PASSWORD=hunter2x9\n\u001b[2J設定 \ud83d"}}'
    client.post("/api/bookmarks", content=body, headers={"Content-Type": "application/json"})

    assert labels(world) == ["DB_PASSWORD=[masked] 設定 \ufffd"]
    assert b"hunter2x9" not in world.stored_text()


@pytest.mark.parametrize(
    ("fields", "status", "reason"),
    [
        ({"label": " \n"}, 422, "label: a label cannot be blank"),
        ({"label": "x" * 201}, 422, "at most 200"),
        ({"ts": "noon"}, 422, "ts: write an ISO 8601 time"),
        ({"session": ""}, 422, "session: "),
        ({"session": "nobody"}, 404, "No session has the id 'nobody'"),
    ],
)
def test_a_bad_bookmark_gets_a_reason(world, client, fields, status, reason):
    response = client.post("/api/bookmarks", json=NEW | fields)

    assert (response.status_code, reason in response.json()["detail"], labels(world)) == (status, True, [])


def test_a_bookmark_keeps_its_whole_family_past_retention_until_it_is_deleted(world, store, client):
    row = add(client, session="helper")
    world.let_pass(30 * DAY)
    world.sync()  # Opens the store afresh, as a restart does.
    assert (set(world.sessions()), labels(world)) == ({"main", "helper"}, ["Here"])
    assert world.texts("message") == ["Done.", "Help", "Done."]

    client.delete(f"/api/bookmarks/{row['id']}")
    assert (world.sessions(), expire(store)) == ({}, 2)


def test_the_latest_change_holds_in_whatever_order_reports_arrive(world, store, client):
    first = Bookmark(Session("test", "s"), "b", START, "First", changed_at=world.now + DAY)
    store.receive([], {}, bookmarks=[replace(first, label="Second", changed_at=first.changed_at + 1), first])
    store.send([event("prompt")])
    assert labels(world) == ["Second"]

    client.delete("/api/bookmarks/b")
    store.receive([], {}, bookmarks=[first])
    assert labels(world) == []


def test_a_bookmark_on_a_stand_in_moves_to_the_session_that_replaces_it(world, store, client):
    store.send([event("prompt", session="stand-in")])
    add(client, session="stand-in")
    store.send([event("prompt", 1, "real", data={"replaces": Session("test", "stand-in").key})])

    assert labels(world, "real") == ["Here"]


def test_the_browser_changes_bookmarks_and_sends_no_event(world, app):
    browser = TestClient(app, headers={"Agenttrail-Key": ACCESS.browser_key})

    assert (browser.post("/api/bookmarks", json=NEW).status_code, labels(world)) == (201, ["Here"])
    assert browser.post("/v1/logs", json={}).status_code == 403


def test_the_narrow_tokens_do_their_one_job_and_nothing_else(world, client):
    def refused(token):
        calls = ["GET /metrics", "GET /api/ingest", "GET /api/bookmarks", "POST /api/bookmarks", "POST /mcp", "GET /"]
        statuses = [client.request(*call.split(), headers=bearer(token)).status_code for call in calls]
        return [status in (401, 403) for status in statuses]

    assert refused(ACCESS.scrape_token) == [False, True, True, True, True, True]
    assert refused(ACCESS.send_token) == [True, False, True, True, True, True]
    assert client.get("/", params={"token": ACCESS.scrape_token}).status_code == 401


def test_the_pages_are_told_where_grafana_is(client):
    assert client.get("/api/grafana").json() == {"url": "http://grafana.example"}
