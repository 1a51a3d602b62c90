"""The rows that the CLI and the API give out. Null means that the source did not record it."""

from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

from agenttrail.cleaning import one_line
from agenttrail.event_data import EventData
from agenttrail.events import LANE_OF, Kind, Relation, Route, Session, Status, TimelineEvent, Tokens, agent_name
from agenttrail.terminal import HARNESS
from agenttrail.times import iso
from agenttrail_collector.queries.data_schema import DataSchema
from agenttrail_collector.sessions.prices import BILLION
from agenttrail_collector.sessions.reasons import failure_reason
from agenttrail_collector.sessions.sleeps import Sleeps
from agenttrail_collector.sessions.state import Context, Phase, State, StateMachine, open_until, running_program
from agenttrail_collector.sessions.summary import Summary
from agenttrail_collector.terminals.recordings import Clip


class TokenCounts(TypedDict):
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None


class SessionRow(TokenCounts):
    """Counts are the session's own, without its subagents'."""

    session_id: str
    key: str
    parent_session_id: str | None
    parent_key: str | None
    root_key: str
    relation: Relation | None
    helper: bool
    spawn_call_id: str | None
    harness: str
    agent: str
    ticket: str | None
    title: str | None
    project: str | None
    host: str | None
    state: State
    state_reason: str
    state_since: str
    started_at: str
    last_activity_at: str
    open_until: str | None
    duration_s: float
    models: list[str]
    prompts: int | None
    tool_calls: int | None
    tool_errors: int | None
    errors: int | None
    compactions: int | None
    cost_usd: float | None
    unpriced_responses: int
    outcome: str | None
    category: str | None
    recording_id: str | None
    terminal_live: bool
    exit_code: int | None
    searches: NotRequired[list[str]]  # Only in the answer to a search. See labels.py.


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


class Family(NamedTuple):
    active_at: float
    root: StateMachine | None  # For a subagent, its root session's machine.


def _token_counts(used: Tokens | None) -> TokenCounts:
    return {
        "input_tokens": used.input if used else None,
        "output_tokens": used.output if used else None,
        "cache_read_tokens": used.cache_read if used else None,
        "cache_write_tokens": used.cache_write if used else None,
    }


def _dollars(price: int | None) -> float | None:
    return None if price is None else price / BILLION


def latest_phases(
    session: Session, summary: Summary, family: Family, terminal: Clip | None, now: float, sleeps: Sleeps
) -> list[Phase]:
    """Return the session's states since its last event."""
    context = Context(family.active_at, terminal.alive_until(now) if terminal else 0, sleeps)
    phases = summary.machine.phases_under(family.root, now, context)
    if terminal and terminal.live and session.harness == HARNESS:
        after_last_event, *_ = phases
        return running_program(after_last_event, terminal.active_at, now, sleeps)
    return phases


def session_row(
    session: Session, summary: Summary, family: Family, terminal: Clip | None, now: float, sleeps: Sleeps
) -> SessionRow:
    """`terminal` is the latest clip of a recording that shows the session."""
    counts, recorded, active_at = summary.counts, summary.recorded, summary.active_at
    alive, own_terminal = bool(terminal and terminal.live), terminal if session.harness == HARNESS else None
    active_at = max(active_at, own_terminal.active_at) if own_terminal else active_at
    state = latest_phases(session, summary, family, terminal, now, sleeps)[-1]
    until = open_until(state, active_at, sleeps)
    if_uncounted = 0 if summary.has_log else None
    started_at, duration = summary.started_at, active_at - summary.started_at
    if recorded.ts and recorded.duration_s is not None and recorded.ts >= summary.active_at:
        duration = recorded.duration_s
        started_at = started_at if summary.has_log else min(started_at, recorded.ts - duration)
    used, price = summary.spending()
    return {
        "session_id": session.id,
        "key": session.key,
        "parent_session_id": session.parent_id,
        "parent_key": session.key_of(session.parent_id) if session.parent_id else None,
        "root_key": session.root_key,
        "relation": session.relation or ("fork" if summary.labels.is_fork else None),
        "helper": summary.labels.helper and session.relation == "subagent",
        "spawn_call_id": session.spawn_call_id,
        "harness": session.harness,
        "agent": agent_name(session.agent, session.project, session.harness),
        "ticket": session.ticket,
        "title": summary.title,
        "project": session.project,
        "host": session.host,
        "state": state.state,
        "state_reason": state.reason,
        "state_since": iso(state.since),
        "started_at": iso(started_at),
        "last_activity_at": iso(active_at),
        "open_until": None if until is None else iso(until),
        "duration_s": round(duration, 3),
        "models": summary.models(),
        "prompts": counts.get("prompts", if_uncounted),
        "tool_calls": counts.get("tool_calls", if_uncounted),
        "tool_errors": counts.get("tool_errors", if_uncounted),
        "errors": counts.get("errors", if_uncounted),
        "compactions": counts.get("compactions", if_uncounted),
        **_token_counts(used),  # type: ignore[typeddict-item]  # mypy takes a `**` item to need every optional key.
        "cost_usd": _dollars(price),
        "unpriced_responses": summary.unpriced_responses,
        "outcome": summary.labels.outcome,
        "category": summary.labels.category,
        "recording_id": terminal.recording if terminal else None,
        "terminal_live": alive,
        "exit_code": terminal.exit_code if terminal else None,
    }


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
        "seq": event.seq,
        "number": number,
        "lane": LANE_OF[event.kind],
        "route": event.route,
        "turn_id": event.turn_id,
        "call_id": event.call_id,
        "model": event.model,
        **_token_counts(event.tokens),
        "cost_usd": _dollars(price),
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
