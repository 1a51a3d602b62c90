"""The forms in which a ledger stores its values, against literals, so that no rename can change them."""

import json
import sqlite3
from contextlib import closing

import pytest

from agenttrail.events import Tokens
from agenttrail_collector.export.ledger import Ledger
from agenttrail_collector.export.ledger_types import Facts, SessionProgress, Spending


@pytest.fixture
def ledger(tmp_path):
    with closing(Ledger(tmp_path / "ledger.db")) as each:
        yield each


@pytest.fixture
def db(tmp_path, ledger):
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as each:
        yield each


def test_times_that_are_claimed_together_are_those_that_each_would_get_alone(tmp_path):
    with closing(Ledger(tmp_path / "ledger.db")) as ledger, ledger.changing():
        claimed = [ledger.claim_times(b"line", times_us) for times_us in ([1, 2], [2, 3], [4, 4], [1])]

    assert claimed == [[1000, 2000], [2001, 3000], [4000, 4001], [1001]]


def test_facts(ledger, db):
    with ledger.changing():
        ledger.update_facts(Facts(store_id="a", retention_s=60, caught_up_at=1.5))
        ledger.update_facts(Facts(collector_identity="b.1", has_accepted=1))
        facts = ledger.facts()

    stored = {"store": "a", "retention_s": 60, "caught_up_at": 1.5, "collector": "b.1", "accepted": 1}
    assert dict(db.execute("SELECT name, value FROM facts")) == stored
    assert facts == Facts(store_id="a", retention_s=60, caught_up_at=1.5, collector_identity="b.1", has_accepted=1)


@pytest.mark.parametrize(
    ("progress", "stored"),
    [
        (SessionProgress(), {}),
        (SessionProgress(spending_ts=1.5, spending_model=None), {"recorded_at": 1.5, "model": None}),
        (SessionProgress(states_from=1, states_until=2, last_state="idle"), {"first": 1, "last": 2, "state": "idle"}),
        (SessionProgress(menu_digest="cd", menu_ms=3), {"menu": "cd", "menu_ms": 3}),
        (SessionProgress(closed_before_us=0, has_session_span=False), {"settled": 0, "anchored": False}),
        (SessionProgress(session_digest="ab", spending_model="m"), {"about": "ab", "model": "m"}),
    ],
)
def test_a_sessions_progress(ledger, db, progress, stored):
    with ledger.changing():
        ledger.schedule_session("s", 0, live=True)
        ledger.save_session("s", progress, due_again=0)
        read = ledger.due_sessions(0, live=True, most=1)

    assert [json.loads(text) for (text,) in db.execute("SELECT memory FROM visits")] == [stored]
    assert read == {"s": progress}


def test_spending(ledger, db):
    with ledger.changing():
        ledger.update_spending("s", "e", Spending(Tokens(1, 1, 1, 1, 1), 9))
        difference = ledger.update_spending("s", "e", Spending(Tokens(1, 2, 3, 4, 5), 6))

    assert db.execute("SELECT session, id, spent FROM sent").fetchall() == [("s", "e", "1 2 3 4 5 6")]
    assert difference == Spending(Tokens(0, 1, 2, 3, 4), -3)
