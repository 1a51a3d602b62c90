"""Tell which `assistant` lines are one response, and what its `usage` says was billed.

There is a line for each content block, and results may lie between them.

Anthropic's API gives each response ids of its own. A relay may give all of them one message id and no request id, and
then only the order of the lines and their counts tell them apart.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from agenttrail.event_data import EventData
from agenttrail.events import Tokens
from agenttrail.ids import digest_number
from agenttrail_shippers.harnesses.claude_code.state import Response, TranscriptState
from agenttrail_shippers.values import Record, count, mapping, mappings, text

# The steps of a response that its own counts leave out. An attempt that another model took over is not billed.
_BILLED_APART = {"advisor_message": "Advisor request", "compaction": "Compaction request"}
_STANDARD = ("", "standard", "normal")
_TAIL = re.compile(r"[A-Za-z0-9]{12,}$")
_NUMBERED = re.compile(r"msg_.*[1-9]")
_FEWEST_DISTINCT = 7


class Extra(NamedTuple):
    """A step that the API ran inside a response, and bills apart from it."""

    detail: str
    model: str  # Empty if it is the response's own.
    tokens: Tokens


def tokens(usage: Record) -> Tokens:
    return Tokens(
        count(usage.get("input_tokens")),
        count(usage.get("output_tokens")),
        count(usage.get("cache_read_input_tokens")),
        count(usage.get("cache_creation_input_tokens")),
        count(mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens")),
    )


def extras(usage: Record) -> Iterator[Extra]:
    for step in mappings(usage.get("iterations")):
        if detail := _BILLED_APART.get(text(step.get("type"))):
            yield Extra(detail, text(step.get("model")), tokens(step))


def service(usage: Record) -> EventData:
    """Return how the response was served, where that is not the standard way. Telemetry has the same names."""
    data = EventData()
    if (speed := text(usage.get("speed"))) not in _STANDARD:
        data["speed"] = speed
    if (tier := text(usage.get("service_tier"))) not in _STANDARD:
        data["service_tier"] = tier
    return data


def terms(usage: Record, tool_searches: int) -> EventData:
    """Return all that the price depends on beside the tokens. `tool_searches` were run by the response's calls."""
    data = service(usage)
    served = usage.get("server_tool_use")
    if searches := (served and count(mapping(served).get("web_search_requests"))) or tool_searches:
        data["web_searches"] = searches
    if usage.get("iterations") and any(extras(usage)):
        data["shares_cost"] = True
    return data


def searches_in(result: Record) -> int:
    """Return how many searches a `WebSearch` call ran. It makes a request of its own, which the log does not hold."""
    return count(result["searchCount"]) if "searchCount" in result else len(mappings(result.get("results")))


@lru_cache(maxsize=1)  # A response's lines come together.
def _looks_random(message_id: str) -> bool:
    """A relay's fixed id is a word, or a placeholder such as a row of zeros."""
    tail = _TAIL.search(message_id)
    return tail is not None and len(set(tail[0])) >= _FEWEST_DISTINCT


def _input_of(message: Record) -> int:
    used = tokens(mapping(message.get("usage")))
    return used.input + used.cache_read + used.cache_write


def _continues(response: Response, record: Record, turn: str | None) -> bool:
    """Say whether a line with the same id as the response before it is a further part of that one."""
    message = record["message"]
    if response["turn"] != turn:
        return False
    if not response.get("has_results") or "input" not in response:
        return True
    same_input = response["input"] == _input_of(message)
    if response["stop_reason"]:
        return same_input and response["stop_reason"] == message.get("stop_reason")
    if same_input or record.get("requestId"):
        return True
    # The count so far was an estimate if this line ends the response. Only calls follow the results of the same one.
    only_calls = all(block.get("type") == "tool_use" for block in mappings(message.get("content")))
    return only_calls and bool(message.get("stop_reason")) and response["id"] == response["logged_id"]


def _occasion(record: Record, ts: float, is_random: bool) -> object:
    """Return what tells apart the responses with one id, and is the same when the log repeats one of them."""
    used = _input_of(record["message"])
    return used if record.get("requestId") or (is_random and used) else (ts, used)


def take_line(state: TranscriptState, record: Record, record_key: str) -> None:
    """Make `state.response` the response that this line is a part of."""
    message, previous = record["message"], state.response
    message_id, request_id = text(message.get("id")), text(record.get("requestId"))
    logged_id = request_id or message_id or record_key
    is_same_id = logged_id == previous.get("logged_id")
    is_relayed = not is_same_id and message_id == previous.get("message_id")
    is_random = _looks_random(message_id)
    has_both_ids = bool(request_id and _NUMBERED.match(message_id))
    is_anthropics = has_both_ids and is_random and request_id.startswith("req_") and not is_relayed
    if not (is_same_id and (is_anthropics or _continues(previous, record, state.turn))):
        own_id = logged_id
        if not is_anthropics:
            own_id = state.response_ids.new(logged_id, _occasion(record, state.ts, is_random))
        is_unique = (has_both_ids or is_random) and own_id == logged_id and not is_relayed
        state.response = Response(
            id=own_id,
            logged_id=logged_id,
            message_id=message_id,
            # A copy keeps the message's id, and may have another request id or none.
            fact=digest_number(message_id) if is_unique else digest_number(message_id, state.ts),
            turn=state.turn,
            requested_at=state.requested_at,
        )
        state.requested_at = None
    if not is_anthropics:
        state.response.update(
            {"input": _input_of(message), "stop_reason": text(message.get("stop_reason")), "has_results": False}
        )
