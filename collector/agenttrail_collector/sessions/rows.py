"""A session's row, as the CLI and the API give it out. Null means that the source did not record it."""

import json
import sqlite3
from collections.abc import Iterable
from typing import NamedTuple, NotRequired

from typing_extensions import TypedDict

from agenttrail.cleaning import in_written_order
from agenttrail.events import Relation, Session, Tokens, agent_name
from agenttrail.terminal import HARNESS
from agenttrail.times import iso
from agenttrail_collector.changes import work
from agenttrail_collector.changes.rows import ChangeTotals
from agenttrail_collector.database.session_codec import unpack_session
from agenttrail_collector.sessions.context_size import Fill
from agenttrail_collector.sessions.limits import LimitRow, current_limits
from agenttrail_collector.sessions.prices import BILLION
from agenttrail_collector.sessions.sleeps import Sleeps
from agenttrail_collector.sessions.snapshots import unpack_machine
from agenttrail_collector.sessions.state import Context, Phase, State, StateMachine, open_until, running_program
from agenttrail_collector.sessions.summary import Summary, unpack_summary
from agenttrail_collector.sessions.unread import Entry, entries
from agenttrail_collector.terminals.reach import attach_command
from agenttrail_collector.terminals.recordings import Clip

_SOURCE = """number, about, summary,
    (SELECT max(active_at) FROM sessions AS kin WHERE kin.root_key = sessions.root_key),
    (SELECT json_extract(summary, '$.memory') FROM sessions AS root
        WHERE root.key = sessions.root_key AND root.key != sessions.key)"""


class TokenCounts(TypedDict):
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None


class SessionRow(TokenCounts):
    """Counts are the session's own, without its subagents'. Only `changes` includes theirs."""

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
    repository: str | None
    branch: str | None
    checkout: str | None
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
    context_tokens: int | None
    context_window: int | None
    limits: list[LimitRow]
    changes: ChangeTotals | None
    outcome: str | None
    category: str | None
    recording_id: str | None
    terminal_live: bool
    exit_code: int | None
    reach: str | None
    unread: bool
    dismissed: bool
    turn_ended_at: str | None
    last_reply: str | None
    searches: NotRequired[list[str]]  # Only in the answer to a search. See queries/labels.py.


class Family(NamedTuple):
    active_at: float
    root: StateMachine | None  # For a subagent, its root session's machine.
    changes: ChangeTotals | None = None  # Those of the session and of the subagents below it.


class RowSource(NamedTuple):
    """All that a session's row is made from, but for its terminal and the time."""

    session: Session
    summary: Summary
    family: Family
    fill: Fill
    inbox: Entry


def row_sources(db: sqlite3.Connection, numbers: Iterable[int]) -> dict[int, RowSource]:
    select = f"SELECT {_SOURCE} FROM sessions WHERE number IN (SELECT value FROM json_each(?))"
    rows = db.execute(select, [json.dumps([*numbers])]).fetchall()
    sessions = [unpack_session(description) for _, description, *_ in rows]
    totals = {key: done.totals() for key, done in work.of_sessions(db, sessions, summed=True).items()}
    inbox, sources = entries(db, (number for number, *_ in rows)), {}
    for session, (number, _, packed, active_at, root) in zip(sessions, rows, strict=True):
        summary, family = (
            unpack_summary(packed),
            Family(active_at, root and unpack_machine(root), totals.get(session.key)),
        )
        sources[number] = RowSource(session, summary, family, summary.fill(db, number), inbox.get(number, Entry()))
    return sources


def token_counts(used: Tokens | None) -> TokenCounts:
    return {
        "input_tokens": used.input if used else None,
        "output_tokens": used.output if used else None,
        "cache_read_tokens": used.cache_read if used else None,
        "cache_write_tokens": used.cache_write if used else None,
    }


def dollars(price: int | None) -> float | None:
    return None if price is None else price / BILLION


def latest_phases(source: RowSource, terminal: Clip | None, now: float, sleeps: Sleeps) -> list[Phase]:
    """Return the session's states since its last event."""
    session, summary, family, *_ = source
    context = Context(family.active_at, terminal.alive_until(now) if terminal else 0, sleeps)
    phases = summary.machine.phases_under(family.root, now, context)
    if terminal and terminal.live and session.harness == HARNESS:
        return running_program(phases, terminal.active_at, now, sleeps)
    return phases


def _changes(totals: ChangeTotals | None, state: State) -> ChangeTotals | None:
    """Tests with no result are running only while the session is at work."""
    if totals and totals["tests"] == "running" and state not in ("working", "looping", "stalled"):
        return {**totals, "tests": "unknown"}
    return totals


def session_row(source: RowSource, terminal: Clip | None, now: float, sleeps: Sleeps) -> SessionRow:
    """`terminal` is the latest clip of a recording that shows the session."""
    session, summary, _, fill, inbox = source
    counts, recorded, active_at = summary.counts, summary.recorded, summary.active_at
    alive, own_terminal = bool(terminal and terminal.live), terminal if session.harness == HARNESS else None
    active_at = max(active_at, own_terminal.active_at) if own_terminal else active_at
    state = latest_phases(source, terminal, now, sleeps)[-1]
    until = open_until(state, active_at, sleeps)
    if_uncounted = 0 if summary.has_log else None
    started_at, duration = summary.started_at, active_at - summary.started_at
    if recorded.ts and recorded.duration_s is not None and recorded.ts >= summary.active_at:
        duration = recorded.duration_s
        started_at = started_at if summary.has_log else min(started_at, recorded.ts - duration)
    (used, price), pane = summary.spending(), summary.labels.pane
    turn_ended_at = inbox.turn_ended_at(state)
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
        "repository": session.repository,
        "branch": session.branch,
        "checkout": session.checkout,
        "host": session.host,
        "state": state.state,
        "state_reason": in_written_order(state.reason),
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
        **token_counts(used),  # type: ignore[typeddict-item]  # mypy takes a `**` item to need every optional key.
        "cost_usd": dollars(price),
        "unpriced_responses": summary.unpriced_responses,
        "context_tokens": fill.tokens,
        "context_window": fill.window,
        "limits": current_limits(summary.limits, now),
        "changes": _changes(source.family.changes, state.state),
        "outcome": summary.labels.outcome,
        "category": summary.labels.category,
        "recording_id": terminal.recording if terminal else None,
        "terminal_live": alive,
        "exit_code": terminal.exit_code if terminal else None,
        "reach": attach_command(pane) if pane and (alive or state.state not in ("ended", "lost")) else None,
        "unread": bool(inbox.unread and turn_ended_at),
        "dismissed": inbox.is_dismissed(state),
        "turn_ended_at": iso(turn_ended_at) if turn_ended_at else None,
        "last_reply": inbox.reply,
    }
