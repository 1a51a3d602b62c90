import pytest

from agenttrail.events import Session
from support.harnesses.logs import START, event, stamp

PROMPT = event("prompt", 0)
CALL = event("tool_call", 1)
DONE = event("turn_end", 2)
FAILED = event("turn_end", 2, status="error")
CHILD = Session("test", "child", relation="subagent", parent_id="s", root_id="s")


@pytest.mark.parametrize(
    ("events", "now", "state", "since"),
    [
        ([PROMPT, CALL], 900, "working", 0),
        ([PROMPT, CALL], 1800, "stalled", 901),
        ([PROMPT, CALL], 1801, "ended", 1801),
        ([PROMPT, CALL, event("tool_call", 1500, CHILD)], 2000, "working", 0),
        ([PROMPT, event("error", 1, status="error", data={"retried": True})], 5, "working", 0),
        ([PROMPT, CALL, DONE], 5, "idle", 2),
        ([PROMPT, CALL, DONE, event("tool_result", 3), event("usage", 4)], 5, "idle", 2),
        ([PROMPT, DONE], 9999, "ended", 1802),
        ([PROMPT, event("turn_end", 2, status="cancelled")], 5, "idle", 2),
        ([PROMPT, event("message", 1, data={"may_end_turn": True})], 60, "working", 0),
        ([PROMPT, event("message", 1, data={"may_end_turn": True})], 61, "idle", 61),
        ([PROMPT, event("message", 1)], 600, "working", 0),
        ([PROMPT, event("message", 500, data={"may_end_turn": True})], 559, "working", 0),
        ([PROMPT, DONE, event("prompt", 3), event("tool_call", 4), event("message", 5)], 9, "working", 3),
        ([PROMPT, CALL, DONE, event("thought", 4), event("tool_call", 5)], 9, "working", 4),
        ([PROMPT, CALL, event("prompt", 2, data={"note": True}), event("message", 3)], 9, "working", 0),
        ([PROMPT, FAILED], 9999, "failed", 2),
        ([PROMPT, FAILED, event("session_end", 3)], 5, "failed", 2),
        ([PROMPT, FAILED, event("prompt", 3)], 5, "working", 3),
        ([PROMPT, DONE, event("session_end", 3)], 5, "ended", 3),
        ([PROMPT, DONE, event("session_end", 3, status="error")], 5, "failed", 3),
        ([PROMPT, event("session_end", 3), event("prompt", 4)], 5, "working", 4),
    ],
)
def test_state_follows_from_the_events_and_the_time_in_either_order(new_world, events, now, state, since):
    for order in (events, events[::-1]):
        world = new_world()
        world.now = START + now
        with world.store() as store:
            for each in order:
                store.send([each])

        assert world.session("s", "state", "state_since") == (state, stamp(since))


def test_a_working_session_names_a_call_only_until_its_result_arrives(world):
    steps = [
        (PROMPT, "In a turn"),
        (event("tool_call", 1, tool="Bash", detail="make", call_id="a"), "Bash: make"),
        (event("tool_call", 2, tool="Read", detail="a.py", call_id="b"), "Read: a.py"),
        (event("tool_result", 3, call_id="b"), "Bash: make"),
        (event("tool_result", 4, call_id="a"), "In a turn"),
        (event("tool_call", 5, tool="Bash", detail="never answered", call_id="c"), "Bash: never answered"),
        (event("message", 6), "In a turn"),
    ]
    world.now = START + 10
    with world.store() as store:
        for each, reason in steps:
            store.send([each])
            assert world.session("s", "state_reason", "state_since") == (reason, stamp(0))
