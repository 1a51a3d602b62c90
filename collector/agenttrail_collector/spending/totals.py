"""The table `totals`: the sums of all responses that count, by quarter of an hour, account and model.

Every time zone's day begins on a quarter of an hour, so the sums add up to days in any of them.
"""

import json
import sqlite3
from operator import add

from agenttrail.times import QUARTER_HOUR_S
from agenttrail_collector.spending.responses import BY_EVENT, COUNTED_US, MOST_EARLY_US, PAST, Response, select

QUARTER_US = QUARTER_HOUR_S * 10**6
SUMS = ("responses", "unpriced", "input", "output", "cache_read", "cache_write", "price")
COLUMNS = ("quarter", "account", "model", *SUMS)
_ADD = f"""INSERT INTO totals VALUES ({", ".join("?" * len(COLUMNS))}) ON CONFLICT (quarter, account, model)
    DO UPDATE SET {", ".join(f"{name} = {name} + excluded.{name}" for name in SUMS)}"""
_STORED_BETWEEN = f"ts >= ?1 AND ts < ?2 + {MOST_EARLY_US} AND {COUNTED_US} BETWEEN ?1 AND ?2 - 1"
_REMOVE_IF_EMPTY = "DELETE FROM totals WHERE (quarter, account, model) = (?, ?, ?) AND NOT responses"


class Sums:
    """Gathers responses into rows like those of the table."""

    def __init__(self) -> None:
        self._sums: dict[tuple[int, int, str], tuple[int, ...]] = {}

    def count(self, response: Response, sign: int) -> None:
        """Add the response, or with a `sign` of -1 take it away."""
        key, used = (response.ts_us // QUARTER_US, response.account, response.model or ""), response.tokens
        amounts = 1, response.price is None, used.input, used.output, used.cache_read, used.cache_write
        signed = [sign * amount for amount in (*amounts, response.price or 0)]
        self._sums[key] = tuple(map(add, self._sums[key], signed) if key in self._sums else signed)

    def rows(self) -> list[tuple[int | str, ...]]:
        return [(*key, *sums) for key, sums in self._sums.items() if any(sums)]

    def save(self, db: sqlite3.Connection) -> None:
        db.executemany(_ADD, self.rows())
        db.executemany(_REMOVE_IF_EMPTY, [key for key, (responses, *_) in self._sums.items() if responses < 0])
        self._sums = {}


def retention_of(db: sqlite3.Connection) -> float:
    """Return for how many seconds totals are kept, which is never less than sessions are."""
    return float(db.execute("SELECT max(totals_s, retention_s) FROM store").fetchone()[0])


def past_between(db: sqlite3.Connection, since_us: int, before_us: int, most: int = -1) -> list[Response]:
    accounts = "SELECT account FROM totals WHERE quarter BETWEEN ? AND ?"
    times = since_us // QUARTER_US, (before_us - 1) // QUARTER_US, since_us, before_us
    return select(db, PAST, f"account IN ({accounts}) AND ts >= ? AND ts < ? LIMIT ?", *times, most)


def range_of(db: sqlite3.Connection, since_us: int, before_us: int) -> dict[str, object]:
    """Return the parameters with which `rows_within` sums exactly the responses of these times."""
    whole_from = min(-(-since_us // QUARTER_US) * QUARTER_US, before_us)
    whole_until = max(before_us // QUARTER_US * QUARTER_US, whole_from)
    edges = Sums()
    for times in ((since_us, whole_from), (whole_until, before_us)):
        if times[0] < times[1]:
            for response in (*past_between(db, *times), *select(db, BY_EVENT, _STORED_BETWEEN, *times)):
                edges.count(response, 1)
    quarters = {"first_quarter": whole_from // QUARTER_US, "end_quarter": whole_until // QUARTER_US}
    return {**quarters, "edges": json.dumps(edges.rows())}


def rows_within(first: str = "0", end: str = str(2**62)) -> str:
    """Return a query with the table's `COLUMNS`. `first` and `end` are SQL for quarters, which narrow the range."""
    values = ", ".join(f"json_extract(edge.value, '$[{index}]')" for index in range(len(COLUMNS)))
    return f"""SELECT * FROM totals WHERE quarter >= max(:first_quarter, {first}) AND quarter < min(:end_quarter, {end})
        UNION ALL SELECT {values} FROM json_each(:edges) AS edge
        WHERE json_extract(edge.value, '$[0]') BETWEEN {first} AND {end} - 1"""
