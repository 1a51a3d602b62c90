"""Read the totals of a store, and check that they are what its responses add up to."""

from agenttrail_collector.spending import totals
from agenttrail_collector.spending.responses import BY_EVENT, PAST, select
from support.harnesses.logs import START


def spent(world, of="output", by="session_id", since=-START, before=START):
    """Times are in seconds after `START`."""
    with world.queries() as queries:
        db, sums = queries.db, totals.Sums()
        for response in (*select(db, PAST, "TRUE"), *select(db, BY_EVENT, "TRUE")):
            sums.count(response, 1)
        assert db.execute("SELECT * FROM totals").fetchall() == sorted(sums.rows())
        parameters = totals.range_of(db, (START + since) * 10**6, (START + before) * 10**6)
        query = f"SELECT {by}, sum({of}) FROM ({totals.rows_within()}) JOIN accounts ON number = account GROUP BY 1"
        return dict(db.execute(query, parameters))
