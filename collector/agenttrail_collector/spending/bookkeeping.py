"""Keep the totals equal to the sum of all responses, each counted once, however often and wherever it is reported.

A response is counted from its stored event while its session is kept, and as a past response after that. It goes back
when the session is stored anew. A log that is older than the retention gives past responses alone.
"""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from agenttrail.events import Session, TimelineEvent, Tokens, merge
from agenttrail.settings import Price
from agenttrail.times import microseconds
from agenttrail_collector.sessions.prices import price
from agenttrail_collector.sessions.summary import Recorded, Summary, counted_tokens
from agenttrail_collector.spending import accounts
from agenttrail_collector.spending.responses import (
    BY_EVENT,
    BY_SESSION,
    PAST,
    UNCOUNTED,
    Response,
    delete,
    insert,
    select,
    with_facts,
)
from agenttrail_collector.spending.totals import Sums, past_between

Tally = tuple[TimelineEvent, int | None, int]  # An event, its price, and 1 if it was stored or -1 if it was removed.
_RECORD_ID = "record"
_EXPIRED_AT_A_TIME = 2000
_AMONG = "id IN (SELECT value FROM json_each(?))"
_FAMILY = "SELECT number FROM accounts WHERE root_key = (SELECT root_key FROM accounts WHERE number = ?)"


class _Books:
    def __init__(self, db: sqlite3.Connection, account: int) -> None:
        self.db, self.account, self.sums = db, account, Sums()
        self._removed: list[Response] = []

    def add_past(self, response: Response) -> None:
        if insert(self.db, "past_responses", response):
            self.sums.count(response, 1)

    def remove_past(self, responses: Iterable[Response]) -> None:
        for response in responses:
            if delete(self.db, "past_responses", response):
                self.sums.count(response, -1)
                self._removed.append(response)

    def close(self) -> None:
        """Save the sums. A stored event counts again once the past response that it repeats is gone."""
        if repeating := self._removed and with_facts(self.db, UNCOUNTED, self._removed):
            past = _by_fact(with_facts(self.db, PAST, repeating))
            for response in repeating:
                if not _same_as(response, past) and delete(self.db, "uncounted", response):
                    self.sums.count(response, 1)
        self.sums.save(self.db)

    def past(self, condition: str, *values: object) -> list[Response]:
        return select(self.db, PAST, f"account = ? AND {condition}", self.account, *values)

    def make_way(self, arrived: Sequence[Response]) -> None:
        """Remove the past responses that these report again: by the same id, by a better route or by a newer parser."""
        ids, logged = json.dumps([each.id for each in arrived]), [each for each in arrived if each.route == "log"]
        has_no_log = logged and not self.past("route = 'log' LIMIT 1")
        self.remove_past(self.past(f"({_AMONG} OR id = ? OR (? AND is_copy))", ids, _RECORD_ID, bool(has_no_log)))
        if edition := max((each.edition or 0 for each in logged), default=0):
            older, times = f"route = 'log' AND coalesce(edition, 0) < {edition:d}", [each.ts_us for each in logged]
            self.remove_past(self.past(f"{older} AND ts BETWEEN ? AND ?", min(times), max(times)))
            # An earlier parser may have taken the response for a relative's.
            self.remove_past(
                select(self.db, PAST, f"{older} AND account IN ({_FAMILY}) AND {_AMONG}", self.account, ids)
            )

    def count_stored(self, tallies: Sequence[tuple[Response, int]]) -> None:
        rivals: dict[int | None, list[Response]] = {}
        has_past = self.db.execute("SELECT 1 FROM past_responses").fetchone()
        if has_past and (arrived := [response for response, sign in tallies if sign > 0]):
            self.make_way(arrived)
            rivals = _by_fact(with_facts(self.db, PAST, arrived))
        for response, sign in tallies:
            if sign < 0:
                if not delete(self.db, "uncounted", response):
                    self.sums.count(response, -1)
            elif (same := _same_as(response, rivals)) and min(each.rank for each in same) <= response.rank:
                insert(self.db, "uncounted", response)
            else:
                self.remove_past(same)
                self.sums.count(response, 1)

    def count_past(self, arrived: Sequence[Response]) -> None:
        """Of two equal past responses the later arrival wins: logs are read newest first, and origins are older."""
        self.make_way(arrived)
        past, stored = (_by_fact(with_facts(self.db, source, arrived)) for source in (PAST, BY_EVENT))
        for response in arrived:
            same_past, same_stored = _same_as(response, past), _same_as(response, stored)
            if any(each.rank < response.rank for each in same_past):
                continue
            if any(each.rank <= response.rank for each in same_stored):
                continue
            self.remove_past(same_past)
            for each in same_stored:
                if insert(self.db, "uncounted", each):
                    self.sums.count(each, -1)
            self.add_past(response)

    def count_record(self, recorded: Recorded, model: str | None) -> None:
        """Another tool's summary of a session counts as one response, unless the harness itself has reported any."""
        self.remove_past(self.past("id = ?", _RECORD_ID))
        if _has_spending(recorded) and not self.past("TRUE LIMIT 1"):
            ts_us, tokens = microseconds(recorded.ts or 0), recorded.tokens or Tokens()
            self.add_past(Response(self.account, _RECORD_ID, ts_us, "record", model, tokens, recorded.price))


def _by_fact(responses: Iterable[Response]) -> dict[int | None, list[Response]]:
    found: dict[int | None, list[Response]] = {}
    for response in responses:
        found.setdefault(response.fact, []).append(response)
    return found


def _same_as(response: Response, by_fact: Mapping[int | None, Sequence[Response]]) -> list[Response]:
    return [each for each in by_fact.get(response.fact, ()) if each.repeats(response)]


def _has_spending(recorded: Recorded) -> bool:
    return recorded.tokens is not None or recorded.price is not None


def count_session(db: sqlite3.Connection, session: Session, summary: Summary, tallies: Iterable[Tally]) -> None:
    """Call whenever a stored session is saved, with the changes to its events since the last time."""
    counted = [(event, cost, sign) for event, cost, sign in tallies if counted_tokens(event)]
    if counted or _has_spending(summary.recorded) or accounts.number_of(db, session.key):
        books = _Books(db, accounts.save(db, session, is_stored=True))
        books.count_stored([(Response.of(books.account, event, cost), sign) for event, cost, sign in counted])
        if summary.recorded.ts is not None:
            models = summary.models()
            books.count_record(
                Recorded() if summary.has_log else summary.recorded, models[0] if len(models) == 1 else None
            )
        books.close()


def count_without_storing(db: sqlite3.Connection, events: Iterable[TimelineEvent], prices: Mapping[str, Price]) -> None:
    """Count what these events spent, and keep nothing else of them."""
    by_session: dict[str, list[TimelineEvent]] = {}
    for event in events:
        if event.tokens or event.cost_usd is not None:
            by_session.setdefault(event.session.key, []).append(event)
    for key, members in by_session.items():
        if not (members := _unstored(db, key, members)):
            continue
        books = _Books(db, accounts.save(db, members[-1].session, is_stored=False))
        reports: dict[str, TimelineEvent] = {}
        for event in filter(counted_tokens, members):
            reports[event.id] = merge(reports[event.id], event) if event.id in reports else event
        for earlier in books.past(_AMONG, json.dumps([*reports])):
            reports[earlier.id] = _with_earlier(reports[earlier.id], earlier)
        if reports:
            books.count_past([Response.of(books.account, event, price(event, prices)) for event in reports.values()])
        for event in members:
            if event.kind == "session_end" and event.route == "record":
                books.count_record(Recorded(event.ts, None, event.tokens, price(event, prices)), event.model)
        books.close()


def _unstored(db: sqlite3.Connection, key: str, events: list[TimelineEvent]) -> list[TimelineEvent]:
    """Leave out what a stored session counts. Without a log of its own, it may have any of them under another id."""
    if not (session := db.execute("SELECT number FROM sessions WHERE key = ?", (key,)).fetchone()):
        return events
    if not db.execute("SELECT 1 FROM events WHERE session = ? AND route = 'log'", session).fetchone():
        return []
    ids = json.dumps([event.id for event in events])
    known = {
        id_
        for table in ("events", "withdrawn")
        for (id_,) in db.execute(f"SELECT id FROM {table} WHERE session = ? AND {_AMONG}", (*session, ids))
    }
    return [event for event in events if event.route == "log" and event.id not in known]


def _with_earlier(event: TimelineEvent, earlier: Response) -> TimelineEvent:
    """A response can be logged in several lines, which may be read apart."""
    ts, tokens = earlier.ts_us / 1_000_000, earlier.tokens
    return merge(replace(event, ts=ts, route=earlier.route, tokens=tokens, edition=earlier.edition), event)


def keep_as_past(db: sqlite3.Connection, sessions: str, *values: object) -> None:
    """Call just before the sessions that this query names by their numbers give up their keys."""
    db.execute(f"INSERT INTO past_responses {BY_SESSION} AND sessions.number IN ({sessions})", values)
    theirs = f"SELECT accounts.number FROM sessions JOIN accounts USING (key) WHERE sessions.number IN ({sessions})"
    db.execute(f"DELETE FROM uncounted WHERE account IN ({theirs})", values)


def expire_some(floor: float, db: sqlite3.Connection) -> bool:
    """Take out some past responses from before the floor, and the accounts left empty. Say if there may be more."""
    books = _Books(db, 0)
    books.remove_past(expired := past_between(db, 0, microseconds(floor), _EXPIRED_AT_A_TIME))
    books.close()
    unused = """DELETE FROM accounts WHERE number = ?1 AND NOT EXISTS (SELECT 1 FROM past_responses WHERE account = ?1)
        AND NOT EXISTS (SELECT 1 FROM sessions WHERE key = accounts.key)"""
    db.executemany(unused, {(each.account,) for each in expired})
    return len(expired) == _EXPIRED_AT_A_TIME
