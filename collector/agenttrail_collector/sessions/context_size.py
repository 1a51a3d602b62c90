"""How full a session's context is, and what is left of its subscription's limits.

Sizes are worked out from the stored responses when they are read. What harnesses report less often, such as the window,
is kept in the session's summary. Both follow from the events in time order, so the order of arrival does not matter.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from agenttrail.cleaning import MAX_COUNT
from agenttrail.event_data import EventData, read_data
from agenttrail.events import TimelineEvent, Tokens
from agenttrail_collector.sessions.limits import Limit, limits_in

_REPORTED = frozenset(("context_tokens", "context_window", "output_in_context", "limits"))
_decode_data = msgspec.json.Decoder(dict[str, object]).decode


class Moment(NamedTuple):
    ts_us: int
    seq: int


class Reports(msgspec.Struct, omit_defaults=True):
    """The latest that a session's events said of each. The names of its fields are stored."""

    window: int | None = None
    window_at: Moment | None = None
    with_output: bool = False
    states_size: bool = False  # Some event gives the size outright.
    limits: tuple[Limit, ...] = ()


class Size(NamedTuple):
    """The context after an event. It has no `tokens` after a compaction that does not say what is left."""

    ts_us: int
    event_id: str
    tokens: int | None
    model: str | None  # Set for a response.


class Fill(NamedTuple):
    tokens: int | None = None
    window: int | None = None


def _count(value: int | None) -> int | None:
    return value if value and 0 < value <= MAX_COUNT else None


def _data(stored: str | None) -> EventData:
    return read_data(_decode_data(stored) if stored else {})


def _latest(db: sqlite3.Connection, number: int, key: str) -> tuple[Moment | None, EventData]:
    select = """SELECT ts, seq, data FROM events WHERE session = ?1 AND instr(data, ?2)
        AND json_type(data, '$.' || ?2) NOT NULL ORDER BY ts DESC, seq DESC, kind DESC, id DESC LIMIT 1"""
    row = db.execute(select, (number, key)).fetchone()
    return (Moment(*row[:2]), _data(row[2])) if row else (None, _data(None))


def updated(
    db: sqlite3.Connection, number: int, old: Reports | None, changed: Iterable[TimelineEvent]
) -> Reports | None:
    """Read back what these events bear on, after they were added or taken away."""
    keys = {key for event in changed if event.data for key in event.data if key in _REPORTED}
    if not keys:
        return old
    reports = old or Reports()
    if "context_window" in keys:
        reports.window_at, data = _latest(db, number, "context_window")
        reports.window = _count(data["context_window"])
    if "output_in_context" in keys:
        reports.with_output = _counts_output(db, number)
    if "context_tokens" in keys:
        reports.states_size = _latest(db, number, "context_tokens")[0] is not None
    if "limits" in keys:
        at, data = _latest(db, number, "limits")
        reports.limits = limits_in(data["limits"], at.ts_us / 1e6) if at else ()
    return reports


def _counts_output(db: sqlite3.Connection, number: int) -> bool:
    select = "SELECT data FROM events WHERE session = ? AND kind = 'session_start' ORDER BY ts LIMIT 1"
    row = db.execute(select, (number,)).fetchone()
    return bool(row and _data(row[0])["output_in_context"])


def _size(kind: str, used: Tokens | None, is_aside: bool, data: EventData, with_output: bool) -> int | None:
    if stated := _count(data["tokens_after"] if kind == "compaction" else data["context_tokens"]):
        return stated
    if kind != "usage" or not used or is_aside or data["summed"]:
        return None
    sent = used.input + used.cache_read + used.cache_write
    return sent + used.output * with_output if sent else None


def size_after(event: TimelineEvent, reports: Reports | None) -> int | None:
    """Return the size of the context, if this event tells it. A response with a detail is a request on the side."""
    if event.route == "record" or not (event.tokens or event.data):
        return None
    return _size(event.kind, event.tokens, bool(event.detail), event.typed_data, bool(reports and reports.with_output))


def sizes(db: sqlite3.Connection, number: int, with_output: bool | None = None) -> Iterator[Size]:
    """Yield each size that the session's own conversation had, newest first."""
    with_output = _counts_output(db, number) if with_output is None else with_output
    select = """SELECT ts, id, kind, model, tokens, detail_length, data FROM events
        WHERE session = ? AND kind IN ('usage', 'compaction', 'config') AND route != 'record'
        ORDER BY ts DESC, seq DESC, kind DESC, id DESC"""
    for ts_us, event_id, kind, model, tokens, detail_length, data in db.execute(select, (number,)):
        used = Tokens(*map(int, tokens.split())) if tokens else None
        size = _size(kind, used, bool(detail_length), _data(data), with_output)
        if size or kind == "compaction":
            yield Size(ts_us, event_id, size, model if kind == "usage" else None)


def _has_changed_model(db: sqlite3.Connection, number: int, since: Moment) -> bool:
    """Compare the model that last answered before that moment with the one that was last used or chosen after it."""
    select = """SELECT CASE kind WHEN 'usage' THEN model ELSE json_extract(data, '$.model') END AS named FROM events
        WHERE session = ? AND (ts, seq) {} (?, ?) AND kind IN ('usage', 'config') AND route != 'record'
        AND (kind = 'config' OR NOT coalesce(detail_length, 0)) AND named NOT NULL ORDER BY ts {order}, seq {order}"""

    def model(side: str, order: str) -> object:
        return db.execute(select.format(side, order=order) + " LIMIT 1", (number, *since)).fetchone()

    latest = model(">", "DESC")
    return latest is not None and latest != (model("<=", "DESC") or model(">", "ASC"))


def fill(db: sqlite3.Connection, number: int, reports: Reports | None, has_responses: bool) -> Fill:
    """Return how full the context is. A window holds only for the model that it was reported for."""
    reports = reports or Reports()
    latest = next(sizes(db, number, reports.with_output), None) if has_responses or reports.states_size else None
    holds = reports.window_at and not _has_changed_model(db, number, reports.window_at)
    return Fill(latest.tokens if latest else None, reports.window if holds else None)
