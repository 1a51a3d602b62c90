"""Events that several sessions' logs repeat count once, under the session that made them."""

import random
from dataclasses import replace
from itertools import permutations

import pytest

from agenttrail.events import Session, Tokens
from agenttrail.ids import digest
from agenttrail_collector.store import upkeep
from agenttrail_collector.store.copies import repeated_history
from agenttrail_collector.store.retention import GRACE_S
from support.exports import export, spent_by, spent_in
from support.harnesses.logs import DAY, SONNET, START, event
from support.stack.receivers import Loki, Tempo

HELPER = Session("test", "helper", relation="subagent", parent_id="origin", root_id="origin")


def log(session, *turns, copied=(), renamed=False):
    """Return a session's events, with a prompt and a response at each of these times."""
    events = [event("session_start", turns[0], session, key=digest("session_start", ""), detail="Session started")]
    for at in turns:
        data, own = {"copied": True} if at in copied else {}, session if renamed else ""
        text = {"body": f"Prompt {at}", "detail": f"Prompt {at}"}
        events += [
            event("prompt", at, session, f"prompt-{at}{own}", fact=1000 + at, data=data, **text),
            event("usage", at + 1, session, f"usage-{at}{own}", fact=2000 + at, model=SONNET, tokens=Tokens(at + 1, 5)),
        ]
    return events


def send(world, *batches):
    with world.store() as store:
        for batch in batches:
            store.send(batch)
    return world


def prompts(world):
    return {name: [int(text.split()[1]) for text in world.texts("prompt", name)] for name in world.sessions()}


FAMILIES = {
    "a fork that marks its copies, though it went on first": (
        [log("origin", 0, 10, 90), log("fork", 0, 10, 50, copied=[10])],
        {"origin": [0, 10, 90], "fork": [50]},
    ),
    "a fork of a fork, after a compaction": (
        [log("origin", 0, 10), log("fork", 10, 20, 30), log("again", 10, 20, 40)],
        {"origin": [0, 10], "fork": [20, 30], "again": [40]},
    ),
    "a session that went on in another log": (
        [log("origin", 0, 10), log("fork", 0, 10, 20), log("again", 0, 10, 20, 30)],
        {"origin": [0, 10], "fork": [20], "again": [30]},
    ),
    "copies with new ids": (
        [log("origin", 0, 10), log("fork", 0, 10, 20, renamed=True)],
        {"origin": [0, 10], "fork": [20]},
    ),
    "a helper that replays all that its parent has": (
        [log("origin", 0, 10, 30), log(HELPER, 0, 10, 20)],
        {"origin": [0, 10, 30], "helper": [20]},
    ),
}


@pytest.mark.parametrize(("logs", "expected"), FAMILIES.values(), ids=FAMILIES)
def test_each_event_is_under_its_maker_in_any_order_of_arrival(new_world, logs, expected):
    first, *others = (send(new_world(), *order) for order in permutations(logs))
    one_at_a_time = send(new_world(), *([each] for events in reversed(logs) for each in events))

    assert prompts(first) == expected
    assert {name: row["input_tokens"] for name, row in first.sessions().items()} == {
        name: sum(at + 1 for at in turns) for name, turns in expected.items()
    }
    assert first.search("Prompt 10") == ["Prompt 10"]
    assert all(each.contents() == first.contents() for each in (*others, one_at_a_time))


def test_a_fork_starts_with_its_own_work_and_names_its_origin(world):
    send(world, log("fork", 0, 50), log("origin", 0, 10))
    start = world.events("fork")[0]

    assert world.session("fork", "relation", "title") == ("fork", "Prompt 50")
    assert world.session("origin", "relation", "title") == (None, "Prompt 0")
    assert (start["detail"], start["data"]) == ("Session forked", {"logged_at": START, "repeats": "origin"})
    assert start["ts"] == world.events("fork", "prompt")[0]["ts"] == world.sessions()["fork"]["started_at"]


def test_a_subagent_that_a_fork_copied_whole_is_listed_once(new_world):
    def scout(root):
        return Session("test", "scout", relation="subagent", parent_id=root, root_id=root, family_scope=root)

    for order in permutations([log(scout("origin"), 5), log(scout("fork"), 5, copied=[5])]):
        with send(new_world(), *order).queries() as queries:
            assert [(row["parent_session_id"], row["prompts"]) for row in queries.sessions()] == [("origin", 1)]


def test_a_copy_shows_while_its_origin_is_nowhere_to_be_found(world):
    assert prompts(send(world, log("fork", 0, 50, copied=[0]))) == {"fork": [0, 50]}


def test_agents_that_were_given_one_prompt_at_one_time_each_keep_theirs(world):
    send(world, *([event("prompt", 0, name, key=name, fact=1, body="Prompt 0")] for name in "ab"))

    assert prompts(world) == {"a": [0], "b": [0]}


def test_responses_that_have_nothing_in_common_but_a_relays_id_all_count(world):
    send(world, *([event("usage", at, f"s{at}", fact=1, tokens=Tokens(at, 5))] for at in (1, 2)))

    assert [row["input_tokens"] for _, row in sorted(world.sessions().items())] == [1, 2]


def test_history_goes_when_its_origin_expires_and_the_rest_when_the_fork_does(world):
    send(world, log("origin", 0), log("fork", 0, 10), [event("message", 5 * DAY, "fork", fact=8, alias=9)])
    world.let_pass(8 * DAY + GRACE_S)
    world.sync()
    send(world, [event("prompt", 6 * DAY, "fork", fact=7, body="Prompt 99")])
    assert prompts(world) == {"fork": [10, 99]}

    for _ in range(2):  # The store believes one jump of the clock at a time.
        world.let_pass(8 * DAY)
    world.sync()
    tables = ("withdrawn", "kin", "aliases")
    with world.queries() as queries:
        assert [queries.db.execute(f"SELECT * FROM {table}").fetchall() for table in tables] == [[], [], []]


def test_loki_and_tempo_have_the_stores_sums_after_a_copy_was_sent_before_its_origin(world):
    with Loki(clock=lambda: world.now) as loki, Tempo(clock=lambda: world.now) as tempo:
        # The second log is taken for the origin until it goes on.
        for batch in (log("fork", 0, 10, 50), log("again", 0, 10), log("origin", 0, 10, 20), log("again", 0, 10, 60)):
            send(world, batch)
            export(world, "loki", loki.url)
            export(world, "tempo", tempo.url)
            assert spent_in(loki) == spent_by(world.sessions().values())

    assert prompts(world) == {"origin": [0, 10, 20], "fork": [50], "again": [60]}
    assert sorted(each.line for each in loki.of("event", event="prompt")) == sorted(world.texts("prompt"))
    assert sum(each.attributes.get("gen_ai.usage.output_tokens", 0) for each in tempo.spans) == 25
    assert loki.problems + tempo.problems == []


def test_a_subagents_event_is_exported_though_it_has_the_id_of_a_copy_that_its_parent_lost(world):
    child = Session("test", "child", relation="subagent", parent_id="fork", root_id="fork")
    with Loki(clock=lambda: world.now) as loki:
        for batch in (log("fork", 0, 50), log("origin", 0), [event("prompt", 60, child, "prompt-0", body="Prompt 60")]):
            send(world, batch)
            export(world, "loki", loki.url)

    assert [each.line for each in loki.of("event", event="prompt")] == ["Prompt 0", "Prompt 50", "Prompt 60"]


def test_a_marked_copy_is_not_exported_while_its_origin_may_yet_be_read(world):
    with Loki(clock=lambda: world.now) as loki:
        for batch in (log("fork", 0, 50, copied=[0]), log("origin", 0)):
            send(world, batch)
            export(world, "loki", loki.url)

    sent = {each.line: each.labels["session_id"] for each in loki.of("event", event="prompt")}
    assert sent == {"Prompt 0": "origin", "Prompt 50": "fork"}


def test_the_counters_see_each_event_once(world):
    changes = []
    with world.store() as store:
        store.observer = changes.extend
        for batch in (log("fork", 0, 50), log("origin", 0), log("again", 0, 60)):
            store.send(batch)

    new = [change.event.body for change in changes if change.event.kind == "prompt" and not change.old]
    assert sorted(new) == ["Prompt 0", "Prompt 50", "Prompt 60"]


def uncounted(events, tokens, later_s=0):
    """Return the events with other counts and times on the first response."""
    return [replace(each, tokens=tokens, ts=each.ts + later_s) if each.fact == 2000 else each for each in events]


@pytest.mark.parametrize(
    "copy",
    [
        uncounted(log("fork", 0, 50), Tokens()),
        uncounted(log("fork", 0, 50), Tokens(), later_s=2),
        uncounted(log(HELPER, 0, 50), Tokens(9000), later_s=-0.5),
    ],
    ids=["cleared", "cleared and with a new time", "an estimate"],
)
def test_a_copy_that_lacks_the_count_neither_replaces_it_nor_adds_to_it(new_world, copy):
    for logs in permutations([log("origin", 0, 90), copy]):
        world = send(new_world(), *logs)

        assert [(row["session_id"], row["input_tokens"]) for row in world.events(kind="usage")] == [
            ("origin", 1),
            (copy[0].session.id, 51),
            ("origin", 91),
        ]


def any_logs(chance):
    """Return logs that each repeat a part of an earlier one, and may go on."""
    turns, logs = {"origin": list(range(0, 60, 10))}, []
    logs.append(log("origin", *turns["origin"]))
    for at, name in enumerate(["fork", "again", HELPER, "last"], 1):
        repeated = chance.choice([*turns.values()])[chance.randrange(2) : chance.randrange(2, 7)]
        turns[name] = repeated + [100 * at + 10 * each for each in range(chance.choice([0, 2]))] or [100 * at]
        logs.append(log(name, *turns[name], copied=repeated[: chance.choice([0, 0, 2])], renamed=chance.random() < 0.3))
    return logs


@pytest.mark.parametrize("seed", [14, 15, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(16, 46))])
def test_deciding_in_the_smallest_steps_ends_like_deciding_at_once(new_world, monkeypatch, seed):
    chance = random.Random(seed)
    events = [each for events in any_logs(chance) for each in events]
    expected, world = send(new_world(), events).contents(), new_world()
    events = chance.sample(events, len(events)) if seed % 2 else events
    monkeypatch.setattr(repeated_history, "FACTS_A_STEP", 1)

    with monkeypatch.context() as no_time:  # Each write meets what the earlier ones left undone.
        no_time.setattr(upkeep, "is_due", lambda db, now: False)
        send(world, *(events[at : at + 3] for at in range(0, len(events), 3)))

    assert send(world).contents() == expected


def test_a_write_reads_the_claims_to_its_own_facts_and_few_others(world, monkeypatch):
    turns, read, claims_to = range(0, 900, 10), [], repeated_history.claims_to
    fork = log("fork", *turns, copied=turns)
    send(world, log("origin", *turns), fork[:-4])
    monkeypatch.setattr(repeated_history, "claims_to", lambda db, facts: read.extend(facts) or claims_to(db, facts))

    send(world, fork[-4:])

    assert prompts(world) == {"origin": list(turns), "fork": []}
    assert len(read) < 10
