"""Divide a session among its models: what each cost, and the turns and tool calls that ended while it was in use."""

import sqlite3
from collections import defaultdict
from dataclasses import dataclass, field

from agenttrail_collector.queries.rows import SessionRow
from agenttrail_collector.sessions.prices import BILLION

_EVENTS = """SELECT kind, status, duration_s, price,
        coalesce(model, CASE WHEN kind = 'config' AND json_type(data, '$.model') = 'text'
            THEN json_extract(data, '$.model') END)
    FROM events WHERE session = ? AND kind IN ('config', 'usage', 'tool_result', 'turn_end')
        AND route NOT IN ('record', 'terminal') AND (kind != 'usage' OR tokens IS NOT NULL)
    ORDER BY ts, seq"""


@dataclass
class Share:
    session_key: str
    model: str | None = None
    cost_usd: float | None = None
    unpriced_responses: int = 0
    turns: int = 0
    failed_turns: int = 0
    turn_seconds: list[float] = field(default_factory=list)  # Of the turns that ran to their end, where recorded.
    tool_results: int = 0
    failed_tool_results: int = 0  # A denied or cancelled call is a person's choice, and not a failure.


def shares(db: sqlite3.Connection, number: int, row: SessionRow) -> list[Share]:
    """Return at least one share. Their costs add up to the row's."""
    events = db.execute(_EVENTS, (number,)).fetchall()
    # A setting says best which model is in use: a response may be a side request, as for a title.
    naming = "config" if any(kind == "config" and model for kind, *_, model in events) else "usage"
    only_model = row["models"][0] if len(row["models"]) == 1 else None
    in_use = next((model for kind, *_, model in events if kind == naming and model), only_model)
    found: defaultdict[str | None, Share] = defaultdict(lambda: Share(row["key"]))
    for kind, status, duration_s, price, model in events:
        in_use = model if kind == naming and model else in_use
        if kind == "usage":
            share = found[model]
            share.unpriced_responses += price is None
            if price is not None:
                share.cost_usd = round((share.cost_usd or 0) + price / BILLION, 9)
        elif kind == "tool_result":
            found[in_use].tool_results += 1
            found[in_use].failed_tool_results += status == "error"
        elif kind == "turn_end":
            found[in_use].turns += 1
            found[in_use].failed_turns += status == "error"
            if status == "ok" and duration_s is not None:
                found[in_use].turn_seconds.append(duration_s)
    if not any(kind == "usage" for kind, *_ in events):  # Another tool's summary may give the cost.
        found[in_use].cost_usd = row["cost_usd"]
    for model, share in found.items():
        share.model = model
    return list(found.values())
