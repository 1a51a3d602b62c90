import json
from itertools import permutations

import pytest

from agenttrail.events import Session, TimelineEvent, Tokens
from agenttrail.times import iso
from agenttrail_shippers.harnesses.claude_code.hooks import read_hook
from agenttrail_shippers.source import Machine

FILL = ("context_tokens", "context_window")
THREAD = "01a2ca97-c309-73d1-b903-862dc57e7c32"


def response(sent, model="large", **fields):
    return {"kind": "usage", "model": model, "tokens": Tokens(10, 7, sent - 30, 20), **fields}


def other(kind, **data):
    return {"kind": kind, "data": data}


WINDOW = other("turn_end", context_window=1000)
STORIES = {
    "latest": ([response(500), WINDOW, response(300)], (300, 1000)),
    "asides": ([response(500), response(90, detail="Advisor"), response(9000, data={"summed": True})], (500, None)),
    "aside of another model": ([response(500), WINDOW, response(90, "small", detail="Title")], (500, 1000)),
    "compacted": ([response(900), WINDOW, other("compaction", tokens_after=80)], (80, 1000)),
    "compacted to an unknown size": ([response(900), other("compaction")], (None, None)),
    "another model answered": ([response(500), WINDOW, response(600, "small")], (600, None)),
    "another model was chosen": ([response(500), WINDOW, other("config", model="small")], (500, None)),
    "window before any response": ([WINDOW, response(500)], (500, 1000)),
    "with output": ([other("session_start", output_in_context=True), response(500)], (507, None)),
    "stated": ([other("config", context_tokens=40, context_window=200)], (40, 200)),
    "nonsense": ([other("config", context_tokens=-1, context_window="1", limits=[1, {}])], (None, None)),
}


@pytest.mark.parametrize(("story", "expected"), STORIES.values(), ids=STORIES)
def test_the_context_is_the_same_in_any_order_of_arrival(world, story, expected):
    with world.store() as store:
        for number, order in enumerate(permutations(range(len(story)))):
            for at in order:
                store.send([TimelineEvent(Session("test", f"s{number}"), f"e{at}", world.now - 9 + at, **story[at])])

    rows = world.sessions().values()
    assert {(row["context_tokens"], row["context_window"], *row["limits"]) for row in rows} == {expected}


def test_claude_codes_window_comes_from_its_hooks_once_a_turn(world):
    machine, state = Machine("laptop", world.home, world.home, {}), {}
    payload = {"session_id": "s", "prompt_id": "t", "hook_event_name": "PreToolUse", "tool_name": "Bash"}
    payload["context_window"] = {"context_window_size": 200_000}

    events = [each for call in "ab" for each in read_hook(payload | {"tool_use_id": call}, world.now, machine, state)]
    with world.store() as store:
        store.send(events)

    assert [event.typed_data["context_window"] for event in events] == [200_000, None]
    assert world.session("s", *FILL) == (None, 200_000)


def write_rollout(world, *payloads):
    records = [("session_meta", {"id": THREAD}), ("event_msg", {"type": "task_started", "turn_id": "t"}), *payloads]
    path = world.home / ".codex/sessions" / f"rollout-{THREAD}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = ({"timestamp": iso(world.now), "type": kind, "payload": payload} for kind, payload in records)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    world.sync()


def token_count(limits=None, **last):
    info = {"total_token_usage": {"input_tokens": 900, "output_tokens": 50}, "last_token_usage": last}
    return "event_msg", {"type": "token_count", "info": info | {"model_context_window": 2000}, "rate_limits": limits}


def test_codex_counts_output_and_says_what_a_compaction_left(world):
    answered = token_count(input_tokens=900, output_tokens=50, total_tokens=950)
    write_rollout(world, answered)
    assert world.session(THREAD, *FILL) == (950, 2000)

    write_rollout(world, answered, ("compacted", {"message": "Summary"}), token_count(total_tokens=120))
    assert world.session(THREAD, *FILL) == (120, 2000)


@pytest.mark.parametrize("form", ["unix", "iso", "wait", "flat"])
def test_codexs_limits_are_shown_until_they_reset(world, form):
    world.now = int(world.now)
    at = world.now + 600
    reset = {"unix": {"resets_at": at}, "iso": {"resets_at": iso(at)}, "wait": {"resets_in_seconds": 600}}.get(form)

    def limits(used):
        if not reset:
            return {"primary_used_percent": used, "primary_window_minutes": 10}
        return {"primary": {"used_percent": used, "window_minutes": 10, **reset}, "secondary": None}

    write_rollout(world, token_count(limits(3)), token_count(limits(41.5)), token_count(None))

    shown = {"name": None, "used_percent": 41.5, "window_minutes": 10, "reported_at": iso(world.now)}
    assert world.session(THREAD, "limits") == ([shown | {"resets_at": reset and iso(at)}],)
    world.now += 601
    assert world.session(THREAD, "limits") == ([],)
