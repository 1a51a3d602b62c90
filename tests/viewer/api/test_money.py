"""Where a session's money went, as the API gives it. The expected dollars are worked out from the published rates."""

from contextlib import closing

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from agenttrail.events import Tokens
from agenttrail.settings import Price
from agenttrail_collector.queries.money.responses import SessionCost
from agenttrail_collector.queries.sessions import viewing
from agenttrail_collector.store.writer import Store
from agenttrail_viewer.routes.money import money_routes
from support.harnesses.logs import stamp
from support.sessions import Script, checkout

SONNET = "claude-sonnet-4-5"  # $3, $15, $0.30 and $3.75 a million, and $6 for an hour's cache.
USED = Tokens(1000, 2000, 10_000, 4000)


@pytest.fixture
def store(world):
    with closing(
        Store(world.data, prices={"own": Price(input=1, output=2, cache_read=0.5)}, clock=lambda: world.now)
    ) as opened:
        yield opened


@pytest.fixture
def get(store):
    app = FastAPI()
    app.include_router(money_routes(store))
    return lambda path, **parameters: TestClient(app).get(f"/api/sessions/{path}", params=parameters).json()


def cost_in_rows(store):
    with viewing(store.readers, store.clock()) as view:
        return sum(row["cost_usd"] for row in view.sessions())


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [0.003, 0.03, 0.003, 0.015, 0, 0]),
        ({"tokens": USED._replace(cache_write_1h=4000)}, [0.003, 0.03, 0.003, 0.024, 0, 0]),
        ({"tokens": USED._replace(cache_read=300_000)}, [0.006, 0.045, 0.18, 0.03, 0, 0]),
        ({"data": {"web_searches": 2}}, [0.003, 0.03, 0.003, 0.015, 0.02, 0]),
        ({"data": {"service_tier": "batch"}}, [0.0015, 0.015, 0.0015, 0.0075, 0, 0]),
        ({"model": "own", "cost_usd": 9.0}, [0.001, 0.004, 0.005, 0.004, 0, 0]),
        ({"cost_usd": 0.102}, [0.006, 0.06, 0.006, 0.03, 0, 0]),
        ({"model": "unheard-of", "cost_usd": 0.5}, [0, 0, 0, 0, 0, 0.5]),
        ({"data": {"summed": True, "earlier_tokens": {"own": [1000, 1000]}}}, [0.001, 0.017, 0.003, 0.015, 0, 0]),
    ],
    ids=["listed", "hour", "long", "searches", "tier", "own-price", "reported", "reported-unlisted", "two-models"],
)
def test_the_kinds_add_up_to_the_sessions_cost(store, get, fields, expected):
    Script("one").add("usage", 1, **{"model": SONNET, "tokens": USED} | fields).send(store)
    answer = get("one/cost")

    assert answer.keys() == SessionCost.__annotations__.keys()
    assert list(answer["by_kind"].values()) == list(answer["items"][0]["by_kind"].values()) == expected
    assert answer["cost_usd"] == cost_in_rows(store) == pytest.approx(sum(expected), abs=1e-12)
    assert answer["items"][0]["reported"] == ("cost_usd" in fields and fields.get("model") != "own")


def test_a_model_with_no_price_is_named_and_is_not_free(store, get):
    script = Script("one").add("usage", 1, model="unheard-of", tokens=USED).send(store)
    assert [*map(get("one/cost").get, ["cost_usd", "by_kind", "unpriced_models"])] == [None, None, ["unheard-of"]]

    script.add("usage", 2, model=SONNET, tokens=USED).send(store)
    answer = get("one/cost")
    assert (answer["cost_usd"], answer["unpriced_models"]) == (0.051, ["unheard-of"])
    assert [row["cost_usd"] for row in answer["items"]] == [None, 0.051]


def test_subagents_count_at_any_depth(store, get):
    checkout(store)
    assert (get("checkout/cost")["cost_usd"], get("checkout-reviewer/cost")["cost_usd"]) == (1.75, 0.75)


def test_another_tools_summary_counts_only_until_there_is_a_log(store, get):
    script = Script("one").add("session_end", 9, route="record", cost_usd=2.0).send(store)
    assert get("one/cost")["by_kind"]["undivided"] == cost_in_rows(store) == 2

    script.usage(1, 0.25).send(store)
    assert get("one/cost")["cost_usd"] == cost_in_rows(store) == 0.25


def test_a_follower_is_sent_only_what_is_new(store, get):
    script = Script("one").usage(1, 0.25).call(2, "Bash", "old", 3, "x" * 50).send(store)
    last = get("one/cost")["last"]
    script.usage(4, 0.5).call(5, "Bash", "new", 6, "x").send(store)
    Script("other").usage(7, 1.0).call(8, "Bash", "other", 9, "xx").send(store)

    answer = get("one/cost", after=last)
    assert ([row["event_id"] for row in answer["items"]], answer["count"]) == (["usage-4"], 2)
    assert [row["detail"] for row in get("one/outputs", after=last)["items"]] == ["new"]


def test_the_context_grows_with_each_response_and_falls_at_a_compaction(store, get):
    script = Script("one").add("usage", 1, model=SONNET, tokens=USED).add("usage", 2, "For a title", tokens=Tokens(9))
    script.add("compaction", 3, data={"tokens_after": 700}).usage(4, 0.1).send(store)
    script.subagent("scout", 5, "Scout").usage(6, 0.1).send(store)

    sizes = [(row["event_id"], row["tokens"]) for row in get("one/context")["items"]]
    assert sizes == [("usage-1", 15_000), ("compaction-3", 700), ("usage-4", 1000)]
    assert [row["tokens"] for row in get("one/context", since=stamp(3))["items"]] == [700, 1000]


def test_outputs_come_largest_first_with_their_calls(store, get):
    script = Script("one").add("message", 0, "x" * 9000).call(1, "Bash", "make", 2, "é" * 300)
    script.call(3, "Read", "big.py", 4, "x" * 5000).call(5, "Bash", "true", 6, "").send(store)
    script.subagent("scout", 7, "Scout").call(8, "Grep", "TODO", 9, "x" * 700).send(store)

    def listed(**parameters):
        rows = get("one/outputs", **parameters)["items"]
        return [(row["session_id"], row["event_id"], row["tool"], row["detail"], row["bytes"]) for row in rows]

    big, found, made = everything = listed()
    assert everything == [
        ("one", "tool_result-4", "Read", "big.py", 5000),
        ("scout", "tool_result-9", "Grep", "TODO", 700),
        ("one", "tool_result-2", "Bash", "make", 600),
    ]
    assert (listed(limit=1), listed(since=stamp(5)), listed(until=stamp(2))) == ([big], [found], [made])
