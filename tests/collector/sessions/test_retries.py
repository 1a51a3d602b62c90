"""A minute of retries is one stall, by whichever signal tells of them."""

from dataclasses import replace

import pytest

from agenttrail_collector.sessions.blocked.words import error_in_words
from support.harnesses.logs import START, event, stamp
from support.state_events import folded, seen, told_history

LIMITED = "Retrying after: 429 Rate limited"


def failure(at, pause=None, attempt=None):
    told = {"retry_at": START + at + pause, "attempt": attempt, "max_attempts": 10} if pause else {}
    return event("error", at, status="error", detail="429 Rate limited", data={"retried": True} | told)


def banner(at, retrying=True, **data):
    return replace(seen(at, by="screen", retrying=retrying, **data), route="terminal")


def again(at, attempt):
    return replace(seen(at, retrying=True, attempt=attempt), route="log")


SHOWN = banner(1, cause="Rate limited", http_status=429)
# Each has the events that follow a prompt, the time of reading, when each later state began, and the last reason.
STORIES = {
    "the first minute": ([failure(1), failure(20), failure(50)], 60, {}, LIMITED),
    "six minutes": ([failure(at) for at in range(1, 360, 20)], 360, {61: "stalled"}, LIMITED),
    "one long pause": (
        [failure(1, 3600, 1)],
        3000,
        {61: "stalled"},
        f"{LIMITED}. Next attempt (1 of 10) after 60 minutes, at {stamp(3601)[11:19]} UTC",
    ),
    "one failure, and then a slow answer": ([failure(1)], 500, {}, LIMITED),
    "quick failures, and then a slow answer": ([failure(1), failure(2), failure(4)], 500, {}, LIMITED),
    "a late second failure is news": ([failure(1), failure(400)], 401, {400: "stalled"}, LIMITED),
    "an answer ends them": (
        [failure(1, 70), event("thought", 80), failure(90), failure(95)],
        120,
        {61: "stalled", 80: "working"},
        LIMITED,
    ),
    "giving up": (
        [failure(1, 70), event("turn_end", 80, status="error", detail="429")],
        90,
        {61: "stalled", 80: "failed"},
        "429",
    ),
    "a notification does not end them": (
        [failure(1), event("message", 30, data={"sender": "harness"}), failure(62)],
        70,
        {62: "stalled"},
        LIMITED,
    ),
    "a request that hangs and is tried again": ([failure(700), failure(710)], 720, {600: "stalled"}, LIMITED),
    "a screen alone": ([SHOWN], 300, {61: "stalled"}, LIMITED),
    "a screen that clears in time": ([SHOWN, banner(50, False)], 300, {}, "In a turn"),
    "a screen that clears later": ([SHOWN, banner(90, False)], 300, {61: "stalled", 90: "working"}, "In a turn"),
    "a screen and a log": (
        [SHOWN, again(30, 2), banner(70, False), again(80, 3), banner(81, attempt=3)],
        300,
        {61: "stalled"},
        f"{LIMITED}. Attempt 3",
    ),
    "a log that gives no cause": (
        [again(1, 2), again(40, 3), again(75, 4)],
        80,
        {75: "stalled"},
        "Retrying a request to the model. Attempt 4",
    ),
    "a screen after the turn's end": ([event("turn_end", 0.5, detail="Done"), SHOWN], 300, {0.5: "idle"}, "Done"),
}


@pytest.mark.parametrize("name", STORIES)
def test_the_history_has_each_stall_once(world, name):
    events, now, later, reason = STORIES[name]

    assert told_history(world, events, now) == ({0: "working"} | later, reason)


def test_a_stall_keeps_its_start_while_the_retries_go_on():
    phases = folded([failure(at, 30, n) for n, at in enumerate(range(1, 300, 30), 1)])

    assert {(state, since) for state, since, _ in phases} == {("working", 0), ("stalled", 61)}


@pytest.mark.parametrize(
    ("detail", "status", "words"),
    [
        ('429 {"type":"error","error":{"type":"rate_limit_error","message":"Slow down"},"id":1}', 429, "429 Slow down"),
        ('{"error":{"message":"{\\"error\\":{\\"message\\":\\"No quota\\"}}"}}', 429, "429 No quota"),
        ("Error code: 529 - {'error': {'message': 'Overloaded'}}", None, "Error code: 529 - Overloaded"),
        ('{"error": {"message": "It was cut o…', 500, "500 It was cut o…"),
        ('{"code": "busy"}', None, "code: busy"),
        ("(text not sent)", 429, "429"),
    ],
)
def test_the_cause_is_words(detail, status, words):
    assert error_in_words(detail, status) == words
