"""A model's response, as totals count it. It is read from a stored event, or from the table `past_responses`.

That table has the responses of sessions that are no longer stored, or never were. A stored event that repeats one of
them, as a fork's does after its origin has expired, is listed in the table `uncounted`.
"""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from agenttrail.events import Route, TimelineEvent, Tokens
from agenttrail.times import microseconds

MOST_EARLY_US = 3600 * 10**6
_IS_COPY = "coalesce(json_type(data, '$.match') = 'object' OR json_extract(data, '$.copied') = 1, FALSE)"
# When a stored event counts. It is never long before the event's own time.
COUNTED_US = f"""CASE WHEN json_type(data, '$.counted_at') IN ('real', 'integer')
    THEN max(ts - {MOST_EARLY_US}, min(ts, CAST(round(json_extract(data, '$.counted_at') * 1e6) AS INTEGER)))
    ELSE ts END"""
# The stored events that count. A session that retention has retired has no account under its key.
_STORED = f"""SELECT accounts.number, events.id, {COUNTED_US}, route, model, tokens, price, fact, edition, {_IS_COPY}
    FROM {{}} CROSS JOIN accounts ON accounts.key = sessions.key
    WHERE sessions.number = events.session AND kind = 'usage' AND tokens NOT NULL
    AND route NOT IN ('record', 'terminal')
    AND NOT EXISTS (SELECT 1 FROM uncounted WHERE account = accounts.number AND uncounted.id = events.id)"""
BY_EVENT = _STORED.format("events CROSS JOIN sessions")
BY_SESSION = _STORED.format("sessions CROSS JOIN events")
PAST = "SELECT * FROM past_responses WHERE TRUE"
UNCOUNTED = "SELECT * FROM uncounted WHERE TRUE"


class Response(NamedTuple):
    account: int
    id: str
    ts_us: int
    route: Route
    model: str | None
    tokens: Tokens
    price: int | None  # In billionths of a US dollar.
    fact: int | None = None
    edition: int | None = None
    is_copy: bool = False  # Its log marks it as a copy, or a log may report it under another id.

    @classmethod
    def of(cls, account: int, event: TimelineEvent, price: int | None) -> "Response":
        assert event.tokens, "only an event with tokens is a response"
        is_copy = bool(event.data and (event.is_copy or event.typed_data["copied"]))
        ts_us, tokens = microseconds(event.ts), event.tokens
        if event.data and (counted_at := event.typed_data["counted_at"]) is not None:
            ts_us = max(ts_us - MOST_EARLY_US, min(ts_us, microseconds(counted_at)))
        return cls(
            account, event.id, ts_us, event.route, event.model, tokens, price, event.fact, event.edition, is_copy
        )

    @property
    def rank(self) -> tuple[int, bool, int]:
        """Of two reports of one response, the lower is the one to count. A copy may lack some of the output."""
        return -self.tokens.output, self.is_copy, self.ts_us

    def repeats(self, other: "Response") -> bool:
        """Say whether two with one fact are one response. Those that share a relay's fixed id differ in all this."""
        same_input = self.tokens._replace(output=0) == other.tokens._replace(output=0)
        return same_input or self.ts_us == other.ts_us or not (self.tokens.output and other.tokens.output)


def select(db: sqlite3.Connection, source: str, condition: str, *values: object) -> list[Response]:
    """Return the responses of one of the queries above that meet the condition."""
    return [_unpack(row) for row in db.execute(f"{source} AND {condition}", values)]


def with_facts(db: sqlite3.Connection, source: str, responses: Iterable[Response]) -> list[Response]:
    facts = json.dumps([each.fact for each in responses if each.fact is not None])
    return select(db, source, "fact IN (SELECT value FROM json_each(?))", facts)


def _unpack(row: Sequence[Any]) -> Response:
    account, id_, ts_us, route, model, tokens, *rest = row
    return Response(account, id_, ts_us, route, model, Tokens(*map(int, tokens.split())), *rest)


def insert(db: sqlite3.Connection, table: str, response: Response) -> bool:
    """Return whether it was not there."""
    row = [" ".join(map(str, value)) if isinstance(value, Tokens) else value for value in response]
    return bool(db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row).rowcount)


def delete(db: sqlite3.Connection, table: str, response: Response) -> bool:
    """Return whether it was there."""
    return bool(
        db.execute(f"DELETE FROM {table} WHERE (account, id) = (?, ?)", (response.account, response.id)).rowcount
    )
