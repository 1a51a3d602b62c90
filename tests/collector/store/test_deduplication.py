"""Copies that share no id with the log's event."""

import sqlite3
from contextlib import closing

import pytest

from agenttrail.copies import copy_of
from agenttrail.events import Session, Tokens
from support.harnesses.logs import event


def spent(at, route="log", output=5, **fields):
    data = {} if route == "log" else copy_of("tokens", within_s=30)
    return event("usage", at, key=f"{route}-{at}", route=route, tokens=Tokens(1, output), data=data, **fields)


def stored(world, *batches):
    with world.store() as store:
        for batch in batches:
            store.send(batch)
    with closing(sqlite3.connect(world.data / "store.db")) as db:
        return db.execute("SELECT id, first_id FROM events ORDER BY ts").fetchall()


def test_the_logs_event_replaces_its_copies_and_keeps_the_first_id(world):
    changes = []
    with world.store() as store:
        store.observer = changes.extend
        for report in (spent(1, "hook"), spent(2, "otlp", model="named"), spent(3), spent(1, "hook")):
            store.send([report])

    assert [(change.event.id, change.old and change.old.id) for change in changes] == [
        ("hook-1", None),
        ("otlp-2", "hook-1"),
        ("log-3", "otlp-2"),
    ]
    assert stored(world) == [("log-3", "hook-1")]
    assert world.session("s", "output_tokens", "models") == (5, ["named"])


def test_each_event_takes_one_copy_and_the_rest_count(world):
    assert stored(world, [spent(10)], [spent(1, "otlp"), spent(11, "otlp")]) == [("otlp-1", None), ("log-10", None)]


@pytest.mark.parametrize("other", [spent(31, "otlp"), spent(1, "otlp", output=6), spent(1, "otlp", session="another")])
def test_a_report_that_is_far_off_or_differs_is_no_copy(world, other):
    assert len(stored(world, [spent(0)], [other])) == 2


def test_a_copy_does_not_make_a_fatal_error_a_retry(world):
    copy = event("error", 1, route="otlp", data={"retried": True, "http_status": 429} | copy_of())
    stored(world, [copy], [event("error", 1.1)])

    assert [row["data"] for row in world.events()] == [{"http_status": 429, "copies": {"otlp": "error-1"}}]


def test_a_collector_that_is_forwarded_each_change_ends_the_same(new_world):
    near, far = new_world(), new_world()
    with near.store() as store, far.store() as upstream:
        store.observer = lambda changes: upstream.send([change.event for change in changes])
        for report in (spent(1, "otlp"), spent(2, "otlp"), spent(1.1), spent(2.1)):
            store.send([report])

    assert stored(far) == stored(near) == [("log-1.1", "otlp-1"), ("log-2.1", "otlp-2")]


@pytest.mark.parametrize("rule", [7, {"on": "tokens"}, {"on": [[]], "within_s": "soon"}, {"follows_call": True}])
def test_a_malformed_rule_stops_nothing(world, rule):
    stored(world, [event("prompt", 0)], [event("thought", 0, route="hook", data={"match": rule, "copies": [1]})])

    assert len(world.events()) == 2


@pytest.mark.parametrize("root_told", [None, "middle"])
def test_a_subagents_copy_is_matched_in_one_batch_though_it_does_not_know_the_root(world, root_told):
    logged = Session("test", "child", relation="subagent", parent_id="middle", root_id="top")
    copy = spent(2, "otlp", session=Session("test", "child", root_id=root_told))

    assert stored(world, [spent(1, session=logged), copy]) == [("log-1", None)]
    assert world.session("child", "output_tokens") == (5,)


@pytest.mark.parametrize(
    ("earlier", "later", "count"),
    [
        ("grep token=1000000 a.log", "grep token=[masked] a.log", 1),
        ("login --with [masked]", "login --with 'a b'", 1),
        ("login --with [masked]", "logout --with 'a b'", 2),
    ],
)
def test_a_copy_that_another_release_masked_differently_counts_once(world, earlier, later, count):
    copy = event("tool_call", 1, key="hook", route="hook", detail=earlier, data=copy_of("detail"))

    assert len(stored(world, [copy], [event("tool_call", 2, key="log", detail=later)])) == count
