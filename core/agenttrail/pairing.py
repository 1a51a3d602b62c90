"""Which event opens a turn, a call or a question to a person, and which one closes it.

The events of one turn share a `turn_id`, and those of one call or question share a `call_id`. The closing event
carries the status and the duration of the whole.
"""

from typing import NamedTuple

from agenttrail.events import Kind


class Pair(NamedTuple):
    opens: Kind
    closes: Kind


TURN = Pair("prompt", "turn_end")
CALL = Pair("tool_call", "tool_result")
QUESTION = Pair("permission_request", "permission_decision")

# Each of these shows that a turn is under way, even if its prompt was never reported.
TURN_WORK: tuple[Kind, ...] = (TURN.opens, "message", "thought", CALL.opens, QUESTION.opens)

# Begins the suffix that tells a call from earlier ones with the same id. Only a log's parser can add it.
REUSED = "~"


def as_logged(call_id: str) -> str:
    """Return a call's id as the harness wrote it, which is how hooks and telemetry name the call."""
    return call_id.rpartition(REUSED)[0] or call_id


def may_answer(decision_call_id: str | None, request_call_id: str | None) -> bool:
    """Say whether a decision can close that request. Some routes name no call, and such an event fits any."""
    return not decision_call_id or not request_call_id or decision_call_id == request_call_id
