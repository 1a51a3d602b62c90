from contextlib import closing

import pytest

from agenttrail.events import Tokens
from agenttrail_collector.database.connections import connect
from agenttrail_collector.queries.by_model import ModelTotals, totals_by_model
from support.harnesses.logs import busy_home, event


def totals_of(world, session):
    with world.queries() as queries, closing(connect(world.data / "store.db")) as db:
        (number,) = queries.find(session)
        return totals_by_model(db, number, queries.sessions(only=[number])[0])


def usage(at, model, cost_usd=None):
    return event("usage", at, model=model, tokens=Tokens(1, 1), cost_usd=cost_usd)


def test_work_goes_to_the_model_in_use_and_cost_to_the_one_that_answered(world):
    with world.store() as store:
        store.send(
            [
                event("turn_end", 0, status="error", duration_s=1),  # Before any model was named.
                event("config", 1, data={"model": "first"}),
                usage(2, "first", 0.25),
                usage(3, "titler"),
                event("tool_result", 4, status="error"),
                event("tool_result", 5, status="denied"),
                event("turn_end", 6, duration_s=5),
                event("config", 7, model="second"),
                event("config", 8, data={"model": {"not": "a name"}}),
                usage(9, "second", 1),
                event("turn_end", 10, status="cancelled", duration_s=900),
            ]
        )
    (key,) = world.session("s", "key")

    assert totals_of(world, key) == [
        ModelTotals(
            key, "first", 0.25, turns=2, failed_turns=1, turn_seconds=[5], tool_results=2, failed_tool_results=1
        ),
        ModelTotals(key, "titler", None, unpriced_responses=1),
        ModelTotals(key, "second", 1, turns=1),
    ]


def test_totals_add_up_to_each_sessions_row(world):
    busy_home(world.home)
    world.sync()

    for row in world.sessions().values():
        found = totals_of(world, row["key"])
        costs = [share.cost_usd for share in found if share.cost_usd is not None]
        assert (sum(costs) if costs else None) == pytest.approx(row["cost_usd"])
        assert {share.model for share in found} == (set(row["models"]) or {None})
