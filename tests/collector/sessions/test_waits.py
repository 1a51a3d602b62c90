"""Where one wait for a person ends and the next begins, and what its reason says."""

from dataclasses import replace
from itertools import permutations

import pytest

from agenttrail_collector.sessions.blocked.words import call_in_words
from agenttrail_collector.sessions.snapshots import unpack_machine
from agenttrail_collector.sessions.state import Context
from support.harnesses.logs import START, event
from support.state_events import call, folded, request, result, seen, told_history

CURRENCY = "Which currency should we use?"


def ask(at, words=CURRENCY):
    return replace(call(at), tool="ask", detail=words, data={"waiting": True, "asks": words})


def screen(at, **data):
    return replace(seen(at, by="screen", **data), route="terminal")


def note(at, waiting):
    return seen(at, waiting=waiting)


# Each has the events that follow a prompt, when each later state began, and the last reason.
STORIES = {
    "a question in the log never stalls": ([ask(1)], 1700, {1: "waiting"}, f"Asks: {CURRENCY}"),
    "its result answers it": ([ask(1), result(9, 1)], 10, {1: "waiting", 9: "working"}, "In a turn"),
    "an automatic decision does not": (
        [ask(1), event("permission_decision", 2, call_id="call-1")],
        9,
        {1: "waiting"},
        f"Asks: {CURRENCY}",
    ),
    "nor do words that came with it": ([ask(1), event("message", 1.2)], 9, {1: "waiting"}, f"Asks: {CURRENCY}"),
    "the model goes on without a result": ([ask(1), event("message", 8)], 9, {1: "waiting", 8: "working"}, "In a turn"),
    "one call's several pages are one wait": (
        [ask(1), screen(1.1, waiting=True), screen(4, waiting=False), screen(4.1, waiting=True, asks="And the tax?")],
        9,
        {1: "waiting"},
        f"Asks: {CURRENCY}",
    ),
    "two calls at once are two waits": (
        [ask(1), ask(1.1, "And the tax?"), result(5, 1)],
        9,
        {1: "waiting", 5: "waiting"},
        "Asks: And the tax?",
    ),
    "a permission comes before the question that follows it": (
        [call(1), ask(1.1), request(2, "make", called_at=1)],
        9,
        {1.1: "waiting"},
        "Approve Bash: make",
    ),
    "a screen's words": (
        [screen(1, waiting=True, asks="Overwrite it? [y/N]")],
        9,
        {1: "waiting"},
        "Asks: Overwrite it? [y/N]",
    ),
    "a screen's subject": (
        [call(0.5), screen(1, waiting=True, about="git push", asks="Proceed?")],
        9,
        {1: "waiting"},
        "Approve git push",
    ),
    "a call says more than a screen's general words": (
        [call(0.5), screen(1, waiting=True, asks="Proceed?")],
        9,
        {1: "waiting"},
        "Approve Bash: make",
    ),
    "a screen that says it again": (
        [screen(1, waiting=True), screen(3, waiting=True, about="ls")],
        9,
        {1: "waiting"},
        "Approve ls",
    ),
    "a note that missed the second question still sees it answered": (
        [
            call(1),
            note(1.1, True),
            request(2, called_at=1),
            call(2.1),
            result(5, 1),
            request(6, "b", 2.1),
            note(9, False),
        ],
        10,
        {1.1: "waiting", 6: "waiting", 9: "working"},
        "Bash: make",
    ),
}


@pytest.mark.parametrize("name", STORIES)
def test_the_history_has_each_wait_once(world, name):
    events, now, later, reason = STORIES[name]

    assert told_history(world, events, now) == ({0: "working"} | later, reason)


def test_two_questions_are_two_waits_in_whatever_order_their_witnesses_report():
    """The second follows within a fraction of a second, and each witness is late by its own amount."""
    for log, process, shown in permutations((0, 0.011, 0.12)):
        for gap in (0.001, 0.05, 0.3):
            first = [request(1 + log, "a", 0.5), note(1 + process, True), screen(1 + shown, waiting=True)]
            gone = [result(5 + log, 0.5), note(5 + process, False), screen(5 + shown, waiting=False)]
            at = 5 + gap
            second = [request(at + log, "b", 0.6), note(at + process, True), screen(at + shown, waiting=True)]

            phases = folded([call(0.5), call(0.6), *first, *gone, *second])

            assert sorted({since for state, since, _ in phases if state == "waiting"}) == [1, pytest.approx(at)]
            assert phases[-1][::2] == ("waiting", "Approve Bash: b")


@pytest.mark.parametrize(
    ("detail", "words"),
    [
        ('filter: {"status": "open", "ids": [1, 2]} limit: 5', "filter: status: open, ids: 1, 2 limit: 5"),
        ('edits: [{"old": "a \\"b\\"\\n", "new": "cut of…', 'edits: old: a "b" , new: cut of…'),
        ('{"name": "x"}', "name: x"),
        ('paths: ["a.py", "b.py"]', "paths: a.py, b.py"),
        ("""curl -d '{"a": {"b": 1}}' localhost""", """curl -d '{"a": {"b": 1}}' localhost"""),
        ("(text not sent)", ""),
    ],
)
def test_a_permissions_subject_is_words_and_a_command_stays_whole(detail, words):
    assert call_in_words(detail) == words
    assert folded([request(1, detail)])[-1][2] == f"Approve Bash: {words}".removesuffix(": ")


@pytest.mark.parametrize(
    ("stored", "phase"),
    [
        ('"state": "waiting", "requests": {"a": "Bash: make"}', ("waiting", "Approve Bash: make")),
        ('"state": "waiting", "questions": {"screen": "git push"}', ("waiting", "Approve git push")),
        ('"state": "working", "cause": "error", "why": "Retrying after: 529"', ("working", "Retrying after: 529")),
    ],
)
def test_a_machine_that_the_first_release_stored_keeps_its_state(stored, phase):
    machine = unpack_machine(f'{{"at": {START}, "active_at": {START}, "since": {START}, "turn": "working", {stored}}}')

    assert machine.phases(START + 90, Context())[-1][:2] == phase
