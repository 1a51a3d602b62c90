"""The largest tool outputs of a session and its subagents. They stay in the context, so each request pays for them."""

import heapq
from collections.abc import Iterator, Sequence

from typing_extensions import TypedDict

from agenttrail.events import TimelineEvent
from agenttrail.times import microseconds
from agenttrail_collector.changes.rows import Moment
from agenttrail_collector.database.block_folding import SEPARATOR
from agenttrail_collector.database.changes import changed_after, latest_cursor
from agenttrail_collector.database.event_codec import COLUMNS
from agenttrail_collector.database.text_blocks import EVENT_BLOCKS, Content
from agenttrail_collector.queries.edits.of_session import moment
from agenttrail_collector.queries.events import among
from agenttrail_collector.queries.sessions import Queries


class OutputRow(Moment):
    """`detail` says what the call was about, such as its command or its file."""

    call_id: str | None
    tool: str | None
    detail: str | None
    bytes: int


class LargestOutputs(TypedDict):
    items: list[OutputRow]
    next: None
    last: int


def _body_bytes(text: bytes) -> int:
    """A stored text ends with a line for the event's detail and one for its tool."""
    return text.rfind(b"\n", 0, text.rfind(b"\n"))


def _sizes(view: Queries, sessions: Sequence[int], results: set[int]) -> Iterator[tuple[int, int]]:
    """Yield the size and the number of each of these results that has an output."""
    select = f"SELECT content FROM {EVENT_BLOCKS} WHERE last >= ? {among('owner', sessions)}"
    for (stored,) in view.db.execute(select, (min(results),)) if results else ():
        content = Content.of(stored)
        for number, text in zip(content.numbers(), content.texts.split(SEPARATOR), strict=True):
            if number in results and (size := _body_bytes(text)) > 0:
                yield size, number


def _event(view: Queries, condition: str, *values: object) -> TimelineEvent | None:
    found = view.db.execute(f"SELECT session, {COLUMNS} FROM events WHERE {condition} LIMIT 1", values).fetchone()
    return view.codec.unpack(view.session(found[0]), found[1:]) if found else None


def _output_row(view: Queries, size: int, number: int) -> OutputRow:
    result = _event(view, "number = ?", number)
    assert result, "a view does not change"
    ts_us, call = microseconds(result.ts), None
    if result.call_id:
        its_call = """session = (SELECT session FROM events WHERE number = ?) AND ts <= ?
            AND kind = 'tool_call' AND call_id = ? ORDER BY ts DESC"""
        call = _event(view, its_call, number, ts_us, result.call_id)
    return {
        **moment(result.session, result.id, ts_us),
        "call_id": result.call_id,
        "tool": result.tool or (call.tool if call else None),
        "detail": call.detail if call else None,
        "bytes": size,
    }


def largest_outputs(
    view: Queries,
    sessions: Sequence[int],
    limit: int,
    after: int = 0,
    since: float | None = None,
    until: float | None = None,
) -> LargestOutputs:
    """Only results that were stored after `after`, and that came from `since` to `until`, are considered."""
    conditions = ["kind = 'tool_result'"]
    conditions += [changed_after("events", after)] if after else []
    conditions += [] if since is None else [f"+ts >= {microseconds(since)}"]
    conditions += [] if until is None else [f"+ts <= {microseconds(until)}"]
    scope = among("+session" if after else "session", sessions)
    select = f"SELECT number FROM events WHERE {' AND '.join(conditions)} {scope}"
    results = {number for (number,) in view.db.execute(select)}
    largest = heapq.nlargest(limit, _sizes(view, sessions, results))
    return {
        "items": [_output_row(view, size, number) for size, number in largest],
        "next": None,
        "last": latest_cursor(view.db, "events"),
    }
