"""Tell which `assistant` lines are one response. There is a line for each content block, and results may lie between.

Anthropic's API gives each response ids of its own. A relay may give all of them one message id and no request id, and
then only the order of the lines and their counts tell them apart.
"""

import re

from agenttrail.ids import digest_number
from agenttrail_shippers.harnesses.claude_code import usage
from agenttrail_shippers.harnesses.claude_code.state import Response, TranscriptState
from agenttrail_shippers.values import Record, mapping, mappings, text

_TAIL = re.compile(r"[A-Za-z0-9]{12,}$")
_NUMBERED = re.compile(r"msg_.*[1-9]")
_FEWEST_DISTINCT = 7


def _looks_random(message_id: str) -> bool:
    """A relay's fixed id is a word, or a placeholder such as a row of zeros."""
    tail = _TAIL.search(message_id)
    return tail is not None and len(set(tail[0])) >= _FEWEST_DISTINCT


def _input_of(message: Record) -> int:
    used = usage.tokens(mapping(message.get("usage")))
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
