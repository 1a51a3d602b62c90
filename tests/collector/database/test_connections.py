import time

import pytest

from agenttrail.errors import Unavailable
from agenttrail_collector.queries.sessions import viewing
from support.harnesses.logs import event

COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 10000) SELECT count(*) FROM n"


def test_a_kept_connection_sees_later_writes_though_its_last_query_was_not_read_to_the_end(world):
    with world.store() as store:
        store.send([event("prompt", at) for at in range(3)])
        with viewing(store.readers) as first:
            next(unfinished := first.events())
        store.send([event("prompt", 3)])
        with viewing(store.readers) as second:
            assert (second.db is first.db, len([*second.events()]), unfinished.gi_suspended) == (True, 4, True)


def test_a_time_limit_holds_for_its_own_view_only(world, monkeypatch):
    with world.store() as store:
        with viewing(store.readers, time_limit_s=10):
            monkeypatch.setattr(time, "monotonic", iter(range(10**9, 10**10, 100)).__next__)
        with viewing(store.readers) as queries:
            assert queries.db.execute(COUNTING).fetchall() == [(10_000,)]
        with pytest.raises(Unavailable, match="over 10 s"), viewing(store.readers, time_limit_s=10) as queries:
            queries.db.execute(COUNTING)


def test_closing_the_store_closes_its_readers_also_one_that_is_lent(world):
    with world.store() as store:
        (lent := store.readers.view()).__enter__().execute("SELECT * FROM store").fetchall()
        with viewing(store.readers):
            pass
    lent.__exit__(None, None, None)

    assert [*world.data.glob("*-wal")] == []
