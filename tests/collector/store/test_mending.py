"""A newer parser's reading of a log replaces an older one's."""

from agenttrail.events import Session, Tokens
from agenttrail.ids import digest
from support.exports import export, spent_by, spent_in
from support.harnesses.logs import SONNET, event
from support.stack.receivers import Loki


def start(at=0, **fields):
    return event("session_start", at, key=digest("session_start", ""), **fields)


def response(at, key, used, **fields):
    return event("usage", at, key=key, model=SONNET, tokens=Tokens(*used), **fields)


def send(world, *batches):
    with world.store() as store:
        for batch in batches:
            store.send(batch)
    return [row["id"] for row in world.events() if row["kind"] != "session_start"]


def test_what_is_not_reported_again_goes_and_loki_follows(world):
    old = [start(), response(1, "right", (9000, 30)), response(2, "wrong", (7, 7)), event("prompt", 3, key="gone")]
    new = [start(edition=2), response(1, "right", (200, 20), edition=2), event("command", 3, key="new", edition=2)]
    with Loki(clock=lambda: world.now) as loki:
        for reading in (old, new):
            ids = send(world, *([each] for each in reading))
            export(world, "loki", loki.url)

    assert ids == ["right", "new"]
    assert world.session("s", "input_tokens", "output_tokens", "prompts") == (200, 20, 0)
    assert spent_in(loki) == spent_by(world.sessions().values())


def test_what_lies_outside_the_log_or_came_by_another_route_stays(world):
    send(world, [start(), *(event("prompt", at) for at in (1, 5, 9)), event("permission_request", 6, route="hook")])

    ids = send(world, [start(4, edition=2), event("prompt", 7, edition=2)])

    assert ids == ["prompt-1", "permission_request-6", "prompt-7", "prompt-9"]


def test_mistakes_that_are_older_than_the_start_go_if_the_log_still_begins_there(world):
    send(world, [start(5), response(1, "copy", (7, 7)), event("prompt", 6)])

    assert send(world, [start(5, edition=2), event("prompt", 6, edition=2)]) == ["prompt-6"]


def test_an_event_that_the_log_has_out_of_order_comes_back_with_its_text(world):
    send(world, [start(), event("prompt", 1, body="Late in the file"), event("prompt", 2)])

    send(world, [start(edition=2), event("prompt", 2, edition=2)])
    send(world, [event("prompt", 1, body="Late in the file", edition=2)])

    assert world.search("Late") == ["Late in the file"]
    assert world.session("s", "prompts") == (2,)


def test_an_older_shipper_cannot_bring_its_mistakes_back(world):
    old = [start(), response(1, "right", (9000, 30)), event("prompt", 1, key="gone")]

    assert send(world, old, [start(edition=2), response(1, "right", (200, 20), edition=2)], old) == ["right"]
    assert world.session("s", "input_tokens", "output_tokens") == (200, 20)


def test_a_log_that_may_be_rewritten_loses_nothing(world):
    send(world, [start(), event("prompt", 1), event("prompt", 2)])

    assert send(world, [start(), event("prompt", 2, detail="Changed")]) == ["prompt-1", "prompt-2"]


def scout(root, scoped=True):
    return Session(
        "test", "a1", relation="subagent", parent_id=root, root_id=root, family_scope=root if scoped else None
    )


def test_subagents_that_were_stored_as_one_are_parted_and_the_stored_one_keeps_its_key(world):
    def reading(root, at, **fields):
        session = scout(root, scoped=bool(fields))
        return [
            start(at, session=session, **fields),
            event("tool_call", at + 1, session, **fields),
            response(at + 2, root, (at, 5), session=session, **fields),
        ]

    with Loki(clock=lambda: world.now) as loki:
        send(
            world,
            reading("one", 10),
            reading("two", 20),
            [event("permission_request", 21, scout("two", False), route="hook")],
        )
        export(world, "loki", loki.url)
        send(world, reading("one", 10, edition=2), reading("two", 20, edition=2))
        export(world, "loki", loki.url)

    with world.queries() as queries:
        rows = {
            row["key"]: (row["parent_session_id"], row["input_tokens"], row["tool_calls"]) for row in queries.sessions()
        }
    assert rows == {scout("one").key: ("one", 10, 1), scout("two", False).key: ("two", 20, 1)}
    assert [row["session_key"] for row in world.events(kind="permission_request")] == [scout("two", False).key]
    assert (spent_in(loki)["a1", "input_tokens"], len(loki.of("event", event="tool_call"))) == (30, 2)
