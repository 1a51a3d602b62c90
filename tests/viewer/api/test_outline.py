"""What the session page reads: a session's outline, and events by their ids."""

import json
from contextlib import closing

from agenttrail_collector.database.connections import connect
from agenttrail_collector.queries.outline import outline
from agenttrail_viewer.routes.outline import Outline
from support.harnesses.logs import START
from support.sessions import Script


def read(world, session, after=0):
    with world.queries() as queries, closing(connect(world.data / "store.db")) as db:
        return json.loads(outline(db, queries.find(session)[0], after))


def test_an_outline_has_every_event_of_one_session_and_none_of_their_text(world):
    with world.store() as store:
        script = Script("one").add("message", 0, "Private", data={"sender": "parent"}).usage(1, 0.25)
        script.call(2, "Bash", "Private", 5, "Private", "error").send(store)
        Script("other").add("prompt", 3).send(store)
    answer = read(world, "one")

    columns = answer["columns"]
    assert Outline.model_validate(answer).model_dump() == answer  # The OpenAPI description is true of it.
    assert (answer["key"], answer["count"], "Private" in str(answer)) == (script.session.key, 4, False)
    assert sorted(
        zip(*map(columns.get, ["ts_us", "id", "status", "duration_s", "cost_usd", "sender"]), strict=True)
    ) == [
        (START * 10**6, "message-0", "ok", None, None, "parent"),
        ((START + 1) * 10**6, "usage-1", "ok", None, 0.25, None),
        ((START + 2) * 10**6, "tool_call-2", "ok", None, None, None),
        ((START + 5) * 10**6, "tool_result-5", "error", 3, None, None),
    ]


def test_a_follower_is_sent_only_what_was_added_or_changed(world):
    with world.store() as store:
        script = Script("one").add("prompt", 0).add("message", 1, "Par").send(store)
        last = read(world, "one")["last"]
        unchanged = read(world, "one", last)
        Script("other").add("prompt", 3).send(store)
        script.add("message", 1, "Partial no more").add("turn_end", 2).send(store)
    changed = read(world, "one", last)

    assert (unchanged["count"], unchanged["columns"]["id"]) == (2, [])
    assert (changed["count"], sorted(changed["columns"]["id"])) == (3, ["message-1", "turn_end-2"])


def test_events_are_fetched_by_their_ids_in_time_order(studio):
    def ids(**parameters):
        return [row["id"] for row in studio.server.items("events", session="checkout", **parameters)]

    wanted = ["turn_end-600", "prompt-0", "absent", "prompt-0", "message-40"]
    assert ids(id=wanted) == ["prompt-0", "message-40", "turn_end-600"]
    assert ids(id=wanted, newest_first=True, limit=2) == ["turn_end-600", "message-40"]
    assert studio.server.client.get("/api/outline", params={"session": "absent"}).status_code == 404
