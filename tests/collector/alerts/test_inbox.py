"""Unread turns, dismissed failures, and the order of the agents. The clock is our own."""

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from agenttrail.events import Session
from agenttrail_collector.alerts.notices import Notifier
from agenttrail_collector.store.forgetting import forget, wipe
from agenttrail_collector.store.retention import expire
from agenttrail_collector.store.turn_ends import REPLY_CHARACTERS
from agenttrail_viewer.routes.api import api_routes
from agenttrail_viewer.routes.attention import attention_routes
from support.harnesses.logs import START, Claude, event
from support.state_events import attempts, call, exited, request, seen

QUESTION = "Shall I open a pull request?"


def turn(at, session="s", took=1, reply=QUESTION, **end):
    said = event("message", at + took, session, body=reply)
    return [event("prompt", at, session), said, event("turn_end", at + took + 0.01, session, **end)]


class Collector:
    def __init__(self, world, store):
        self._world, self.store, app = world, store, FastAPI()
        app.include_router(api_routes(store))
        app.include_router(attention_routes(store))
        self.client = TestClient(app)

    def at(self, at, *events):
        self._world.now = START + at
        self.store.send(events)
        return self

    def row(self, *names, session="s"):
        row = self._world.sessions()[session]
        return tuple(row[name] for name in names) if names else row

    def mark(self, action, row=None, session="s"):
        body = row and {name: row[name] for name in ("turn_ended_at", "state_since")}
        return self.client.post(f"/api/sessions/{session}/{action}", json=body).raise_for_status().json()

    def listed(self, route="inbox", **parameters):
        items = self.client.get(f"/api/{route}", params=parameters).raise_for_status().json()["items"]
        return [(row["session_id"], row["group"]) if route == "inbox" else row["session_id"] for row in items]


@pytest.fixture
def up(world):
    """A collector that first ran at time 0."""
    world.now = START
    with world.store() as store:
        Notifier(store)
        collector = Collector(world, store)
        with collector.client:
            yield collector


def test_a_turn_is_unread_until_it_is_read_however_long_that_takes(up):
    assert up.at(2, *turn(0)).row("state", "unread", "last_reply") == ("idle", True, QUESTION)
    assert up.at(86_400).row("state", "unread") == ("ended", True)
    assert (up.listed(), up.listed("sessions", unread=True)) == ([("s", "unread")], ["s"])
    revision = up.client.get("/api/status").json()["revision"]

    assert up.mark("read", up.row())["unread"] is False
    assert (up.listed(), up.listed("sessions", unread=True)) == ([], [])
    assert up.listed("sessions", changed_after=revision) == ["s"]


def test_prompting_again_reads_a_turn_and_a_late_mark_leaves_the_next_unread(up):
    first = up.at(2, *turn(0)).row()
    prompt, *rest = turn(2, took=0.1, reply="Done")

    assert up.at(2, prompt).row("unread", "turn_ended_at") == (False, None)
    assert up.at(3, *rest).mark("read", first)["unread"] is True
    assert (up.mark("read")["unread"], up.row("last_reply")) == (False, ("Done",))


def test_a_second_route_does_not_make_a_read_turn_unread(up):
    up.at(2, event("prompt", 0), event("turn_end", 1, route="hook")).mark("read")

    assert up.at(3, event("message", 1.5, body="Late")).row("unread") == (False,)
    assert up.at(9, event("turn_end", 8)).row("state", "unread", "last_reply") == ("idle", False, "Late")


def test_history_is_never_unread(up):
    up.at(10, *turn(-5, "before-the-first-start"))
    up.at(1000, *turn(600, "arrived-late"))
    up.at(2000, event("prompt", 1500, "in-two-reads")).at(2000, event("turn_end", 1600, "in-two-reads"))

    assert up.listed("sessions", unread=True) == []
    assert up.row("last_reply", session="arrived-late") == (QUESTION,)


def test_nothing_is_unread_in_a_store_that_no_collector_has_run_on(world):
    world.now = START + 2
    with world.store() as store:
        store.send(turn(0))

    assert world.session("s", "state", "unread") == ("idle", False)


def test_a_log_that_is_read_again_stays_read(world, up):
    world.now = START + 10
    Claude(world.home).turn(1, "Go", QUESTION)
    world.sync()
    (name,) = up.listed("sessions", unread=True)
    up.mark("read", session=name)
    (world.data / "checkpoints.db").unlink()
    world.sync()

    assert world.session(name, "state", "unread") == ("idle", False)


def test_a_turn_that_was_seen_under_way_is_unread_though_an_outage_held_back_its_end(up):
    up.at(1, event("prompt", 0), event("prompt", 0, "went-on"))
    up.at(4000, event("turn_end", 100), event("turn_end", 100, "went-on"), *turn(200, "went-on"))

    assert up.listed() == [("s", "unread")]


@pytest.mark.parametrize(
    ("events", "state", "unread"),
    [
        ([*turn(0), exited(2, 0)], "ended", True),
        ([*turn(0)[:2], exited(2, 0)], "ended", True),
        ([*turn(0)[:2], exited(2, 130)], "ended", False),
        (turn(0, status="cancelled"), "idle", False),
        (turn(0, status="error"), "failed", True),
        ([event("prompt", 0), event("message", 1, body="Hi", data={"may_end_turn": True})], "idle", True),
        ([event("prompt", 0), event("message", 1, data={"may_end_turn": True}), call(1.5)], "working", False),
        ([event("prompt", 0), seen(1, process="gone")], "lost", False),
        ([event("session_start", 0, route="terminal"), exited(1, 0)], "ended", False),
    ],
)
def test_which_endings_are_unread(up, events, state, unread):
    for each in events:
        up.at(2, each)

    assert up.at(100).row("state", "unread") == (state, unread)


def test_subagents_and_helpers_are_not_unread(up):
    child, helper = (Session("test", name, relation="subagent", parent_id="s", root_id="s") for name in ("c", "h"))
    up.at(3, call(0), *turn(1, child), event("session_start", 1, helper, data={"helper": True}), *turn(1, helper))

    assert (up.listed("sessions", unread=True), up.listed(rest=True)) == ([], [("s", "rest")])


def test_the_last_reply_is_the_end_of_the_models_own_words(up):
    aside = event("message", 3, body="A task has finished", data={"sender": "harness"})
    (reply,) = up.at(4, *turn(0, reply=f"{'Much was done. ' * 500}\n\n\a{QUESTION}\n"), aside).row("last_reply")

    assert reply.startswith(("…Much ", "…was ", "…done. "))
    assert (reply.endswith(f"done. \n\n{QUESTION}"), len(reply) <= REPLY_CHARACTERS + 1) == (True, True)


@pytest.mark.parametrize("way", ["forgotten", "expired"])
def test_the_last_reply_goes_with_its_session(world, up, way):
    key = up.at(2, *turn(0, reply="A zebra")).at(100).row()["key"]
    assert b"zebra" in world.stored_bytes()
    if way == "forgotten":
        forget(up.store, key)
        wipe(up.store)
    else:
        world.let_pass(8 * 86_400)
        expire(up.store)

    assert (up.listed(), b"zebra" in world.stored_bytes()) == ([], False)


@pytest.mark.parametrize(
    "fail", [lambda at: event("error", at, status="error"), lambda at: seen(at, process="gone")], ids=["failed", "lost"]
)
def test_a_dismissed_run_shows_again_when_it_fails_anew(up, fail):
    first = up.at(1, event("prompt", 0), fail(1)).row()
    up.mark("read", first)
    assert up.listed() == [("s", "trouble")]

    assert up.mark("dismiss", first)["dismissed"] is True
    assert (up.at(2, seen(1.1, process="gone")).listed(rest=True), up.listed("attention")) == ([], [])
    assert up.at(2, event("prompt", 1.2), fail(1.4)).listed() == [("s", "trouble")]
    assert up.mark("dismiss", first)["dismissed"] is False


def test_a_question_cannot_be_dismissed(up):
    assert up.at(1, request(0)).mark("dismiss")["dismissed"] is False
    assert up.listed() == [("s", "waiting")]


def test_the_order_is_waiting_then_trouble_then_unread_then_the_rest(up):
    up.at(
        60,
        *(event("prompt", 1, "busy"), event("prompt", 2, "busy too"), *turn(3, "done"), *turn(5, "just done")),
        *(event("error", 7, "broken", status="error"), *attempts(["No"] * 4, at=8)),
        *(request(50, session="asking"), request(40, session="asking longer")),
    )

    first = [("asking longer", "waiting"), ("asking", "waiting"), ("broken", "trouble"), ("s", "trouble")]
    assert up.listed() == [*first, ("just done", "unread"), ("done", "unread")]
    assert up.listed(rest=True) == [*up.listed(), ("busy", "rest"), ("busy too", "rest")]
    assert up.listed("attention") == [name for name, _ in first]


@pytest.mark.parametrize("body", [{"turn_ended_at": "yesterday"}, {"turn_ended_at": "2026-01-01T10:00"}, {"turn": 1}])
def test_a_mark_that_names_no_time_is_refused(up, body):
    assert up.at(2, *turn(0)).client.post("/api/sessions/s/read", json=body).status_code == 422
    assert up.row("unread") == (True,)


@pytest.mark.soak
def test_the_command_lists_an_unread_session_with_its_reply(world, up):
    up.at(9, *turn(0), *turn(3, "newer")).mark("read", session="newer")

    assert world.run("sessions", "--limit", "1").stdout.endswith(f" {QUESTION}\n")
