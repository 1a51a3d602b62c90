"""What each response of a session and its subagents cost, by kind of token. The parts add up to the rows' costs."""

from collections.abc import Iterator, Mapping, Sequence

from typing_extensions import TypedDict

from agenttrail.settings import Price
from agenttrail.times import microseconds
from agenttrail_collector.changes.rows import Moment
from agenttrail_collector.database.changes import changed_after, latest_cursor
from agenttrail_collector.database.event_codec import COLUMNS, without_text
from agenttrail_collector.queries.edits.of_session import moment
from agenttrail_collector.queries.events import among
from agenttrail_collector.queries.sessions import Queries
from agenttrail_collector.sessions.prices import BILLION, Parts, is_reported, price_parts
from agenttrail_collector.sessions.rows import TokenCounts, dollars, token_counts
from agenttrail_collector.sessions.summary import unpack_summary

_IS_RESPONSE = "kind = 'usage' AND tokens NOT NULL AND route NOT IN ('record', 'terminal')"
_LATEST_RECORD = """SELECT number FROM events WHERE session = ? AND kind = 'session_end' AND route = 'record'
    ORDER BY ts DESC, seq DESC, id DESC LIMIT 1"""


class CostByKind(TypedDict):
    """In US dollars. `undivided` is a reported cost whose model has no known rates."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    fees: float
    undivided: float


class ResponseRow(Moment, TokenCounts):
    turn_id: str | None
    model: str | None
    summed: bool
    cost_usd: float | None
    by_kind: CostByKind | None
    reported: bool


class SessionCost(TypedDict):
    """The first three sum up `items`. `count` is how many responses there are, whatever `after` was."""

    cost_usd: float | None
    by_kind: CostByKind | None
    unpriced_models: list[str | None]
    items: list[ResponseRow]
    next: None
    key: str
    count: int
    last: int


def _by_kind(parts: Parts) -> CostByKind:
    return {
        "input": parts.input / BILLION,
        "output": parts.output / BILLION,
        "cache_read": parts.cache_read / BILLION,
        "cache_write": parts.cache_write / BILLION,
        "fees": parts.fees / BILLION,
        "undivided": parts.undivided / BILLION,
    }


def _records(view: Queries, sessions: Sequence[int]) -> Iterator[int]:
    """Yield the numbers of other tools' summaries that count, because their sessions have no log."""
    for session, packed in view.db.execute(f"SELECT number, summary FROM sessions WHERE 1 {among('number', sessions)}"):
        summary = unpack_summary(packed)
        if not summary.has_log and (summary.recorded.tokens or summary.recorded.price is not None):
            yield from (number for (number,) in view.db.execute(_LATEST_RECORD, (session,)))


def session_cost(view: Queries, sessions: Sequence[int], prices: Mapping[str, Price], after: int = 0) -> SessionCost:
    """`sessions` are a session and then its subagents. Only responses that were stored after `after` are given."""
    records = ", ".join(map(str, _records(view, sessions)))
    counted = f"({_IS_RESPONSE} OR kind = 'session_end' AND events.number IN ({records}))"
    # A follower asks for little, which the newest rows hold. The first call is better served by the session's index.
    scope = (
        f"{among('+session', sessions)} AND {changed_after('events', after)}" if after else among("session", sessions)
    )
    select = f"SELECT session, price, {COLUMNS} FROM events WHERE {counted} {scope} ORDER BY +ts, seq, id"
    items: list[ResponseRow] = []
    priced: list[Parts] = []
    for session, price, *row in view.db.execute(select):
        event = without_text(view.session(session), row)
        parts = None if price is None else price_parts(event, prices, price)
        priced += [parts] if parts else []
        items.append(
            {
                **moment(event.session, event.id, microseconds(event.ts)),
                "turn_id": event.turn_id,
                "model": event.model,
                **token_counts(event.tokens),
                "summed": event.kind != "usage" or bool(event.typed_data["summed"]),
                "cost_usd": dollars(price),
                "by_kind": _by_kind(parts) if parts else None,
                "reported": is_reported(event, price),
            }
        )
    total = Parts(*map(sum, zip(*priced, strict=True))) if priced else None
    count = f"SELECT count(*) FROM events WHERE {counted} {among('session', sessions)}"
    return {
        "cost_usd": dollars(sum(total)) if total else None,
        "by_kind": _by_kind(total) if total else None,
        "unpriced_models": list(dict.fromkeys(row["model"] for row in items if row["cost_usd"] is None)),
        "items": items,
        "next": None,
        "key": view.session(sessions[0]).key,
        "count": view.db.execute(count).fetchone()[0] if after else len(items),
        "last": latest_cursor(view.db, "events"),
    }
