"""The rows of events that the CLI and the API give out. Null means that the source did not record it."""

from collections.abc import Mapping
from typing import Annotated, Literal

from agenttrail.cleaning import one_line
from agenttrail.event_data import EventData
from agenttrail.events import LANE_OF, Kind, Route, Session, Status, TimelineEvent
from agenttrail.times import iso
from agenttrail_collector.queries.data_schema import DataSchema
from agenttrail_collector.sessions.reasons import failure_reason
from agenttrail_collector.sessions.rows import TokenCounts, dollars, token_counts


class EventRow(TokenCounts):
    ts: str
    harness: str
    kind: Kind | Literal["terminal_line"]
    tool: str | None
    duration_s: float | None
    status: Status
    session_id: str
    agent: str
    detail: str
    reason: str | None
    id: str
    session_key: str
    repository: str | None
    branch: str | None  # The session's latest.
    host: str | None
    seq: int
    number: int
    lane: str
    route: Route
    turn_id: str | None
    call_id: str | None
    model: str | None
    cost_usd: float | None
    data: Annotated[Mapping[str, object], DataSchema()]
    body: str | None
    body_length: int


class HitRow(EventRow):
    excerpt: str


def event_row(event: TimelineEvent, number: int, price: int | None) -> EventRow:
    return {
        "ts": iso(event.ts),
        "harness": event.harness,
        "kind": event.kind,
        "tool": event.tool,
        "duration_s": event.duration_s,
        "status": event.status,
        "session_id": event.session_id,
        "agent": event.agent,
        "detail": event.detail,
        "reason": failure_reason(event),
        "id": event.id,
        "session_key": event.session.key,
        "repository": event.session.repository,
        "branch": event.session.branch,
        "host": event.session.host,
        "seq": event.seq,
        "number": number,
        "lane": LANE_OF[event.kind],
        "route": event.route,
        "turn_id": event.turn_id,
        "call_id": event.call_id,
        "model": event.model,
        **token_counts(event.tokens),
        "cost_usd": dollars(price),
        "data": event.data,
        "body": event.body,
        "body_length": len(event.body or ""),
    }


def line_hit(session: Session, recording: str, seq: int, ts: float, text: str, excerpt: str) -> HitRow:
    """Return a terminal line in the shape of an event, so that one search gives one kind of row."""
    event = TimelineEvent(
        session, f"{recording}:{seq}", ts, "message", route="terminal", seq=seq, detail=one_line(text), body=text
    )
    return {
        **event_row(event, 0, None),
        "kind": "terminal_line",
        "lane": "terminal",
        "data": EventData(recording=recording),
        "excerpt": excerpt,
    }
