"""Divide a session among its models: what each cost, and the turns and tool calls that ended while it was in use."""

import sqlite3
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from agenttrail.events import Kind, Status
from agenttrail.pairing import CALL, TURN
from agenttrail_collector.sessions.prices import BILLION
from agenttrail_collector.sessions.rows import SessionRow

_EVENTS = f"""SELECT kind, status, duration_s, price,
        coalesce(model, CASE WHEN kind = 'config' AND json_type(data, '$.model') = 'text'
            THEN json_extract(data, '$.model') END)
    FROM events WHERE session = ? AND kind IN ('config', 'usage', '{CALL.closes}', '{TURN.closes}')
        AND route NOT IN ('record', 'terminal') AND (kind != 'usage' OR tokens IS NOT NULL)
    ORDER BY ts, seq"""


class _Event(NamedTuple):
    kind: Kind
    status: Status
    duration_s: float | None
    price: int | None
    model: str | None


@dataclass
class ModelTotals:
    session_key: str
    model: str | None = None
    cost_usd: float | None = None
    unpriced_responses: int = 0
    turns: int = 0
    failed_turns: int = 0
    turn_seconds: list[float] = field(default_factory=list)  # Of the turns that ran to their end, where recorded.
    tool_results: int = 0
    failed_tool_results: int = 0  # A denied or cancelled call is a person's choice, and not a failure.


def totals_by_model(db: sqlite3.Connection, number: int, row: SessionRow) -> list[ModelTotals]:
    """Return at least one entry. Their costs add up to the row's."""
    events = [_Event(*each) for each in db.execute(_EVENTS, (number,))]
    # A setting says best which model is in use, because a response may be a side request, as for a title.
    naming_kind = "config" if any(event.kind == "config" and event.model for event in events) else "usage"
    only_model = row["models"][0] if len(row["models"]) == 1 else None
    in_use = next((event.model for event in events if event.kind == naming_kind and event.model), only_model)
    by_model: defaultdict[str | None, ModelTotals] = defaultdict(lambda: ModelTotals(row["key"]))
    for event in events:
        if event.kind == naming_kind and event.model:
            in_use = event.model
        if event.kind == "usage":
            totals = by_model[event.model]
            totals.unpriced_responses += event.price is None
            if event.price is not None:
                totals.cost_usd = round((totals.cost_usd or 0) + event.price / BILLION, 9)
        elif event.kind == CALL.closes:
            by_model[in_use].tool_results += 1
            by_model[in_use].failed_tool_results += event.status == "error"
        elif event.kind == TURN.closes:
            by_model[in_use].turns += 1
            by_model[in_use].failed_turns += event.status == "error"
            if event.status == "ok" and event.duration_s is not None:
                by_model[in_use].turn_seconds.append(event.duration_s)
    if not any(event.kind == "usage" for event in events):  # Another tool's summary may give the cost.
        by_model[in_use].cost_usd = row["cost_usd"]
    for model, totals in by_model.items():
        totals.model = model
    return list(by_model.values())
