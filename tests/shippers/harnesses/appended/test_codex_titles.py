"""What a Codex thread is called, which of its inputs a person typed, and which threads are helpers."""

import itertools
import os
from contextlib import closing

import pytest

from agenttrail_shippers.delivery.follower import Follower
from agenttrail_shippers.harnesses.codex.rollout import Rollout
from support.harnesses.logs import START, Codex, Log, stamp, uuid7


def rename(world, thread, at, name, home=".codex"):
    return Log(world.home / home / "session_index.jsonl").write(id=thread, thread_name=name, updated_at=stamp(at))


def test_the_last_name_in_the_index_is_the_title_and_makes_no_session_of_its_own(world):
    log, unnamed = Codex(world.home).turn(1, "Look at this"), Codex(world.home, 5).turn(6, "Other")
    rename(world, log.id, 2, "Draft").raw(b"damaged\n")
    for thread, name in ((log.id, "Pump repair"), (log.id, " "), (uuid7(9), "Deleted")):
        rename(world, thread, 3, name)

    assert world.skipped() == {}
    assert {name: row["title"] for name, row in world.sessions().items()} == {
        log.id: "Pump repair",
        unnamed.id: "Other",
    }


@pytest.mark.parametrize("folder", ["~/ci", "~/ci/sessions"])
def test_an_extra_folder_has_its_own_index_which_also_names_a_reverted_thread(world, folder):
    world.settings["folders"] = {"codex": [folder]}
    log = Codex(world.home, folder="ci/sessions").turn(1, "Go")
    log.path.rename(log.path.with_stem(f"{log.path.stem}_{uuid7(50)}"))
    world.sync()
    rename(world, log.id, 3, "Nightly", home="ci")
    world.sync()

    assert world.session(log.id, "title") == ("Nightly",)


def test_a_rename_shows_at_the_next_tick_and_reads_no_record_again(world, monkeypatch):
    monkeypatch.setattr("agenttrail_shippers.delivery.follower.survey_pause", lambda *costs, **limits: 300)
    log, other = Codex(world.home).turn(1, "Go"), Codex(world.home, 5).turn(6, "Other")
    for each in (log, other):
        os.utime(each.path, (START, START))
    with (
        world.store() as store,
        world.shipper(store) as shipper,
        closing(Follower(shipper, store, clock=itertools.count().__next__)) as follower,
    ):
        follower.poll()
        read, reopen = [], shipper._begin
        monkeypatch.setattr(Rollout, "handle", lambda self, record: read.append(record))
        monkeypatch.setattr(shipper, "_begin", lambda job: read.append(job.log.path) or reopen(job))
        for at, name in enumerate(("First", "Second", "First"), 20):
            rename(world, log.id, at, name)
            follower.poll()
            assert world.session(log.id, "title", "state") == (name, world.session(other.id, "state")[0])

    assert read == [str(log.path)] * 3


def test_a_name_in_the_rollout_is_the_title_but_not_of_a_fork_that_copies_it(world):
    origin = Codex(world.home).turn(1, "Go").event(3, "thread_name_updated", thread_name="Pump repair")
    fork = Codex(world.home, 10, forked_from_id=origin.id).copy_of(origin, 10).turn(12, "Own")
    world.sync()

    assert [world.session(log.id, "title") for log in (origin, fork)] == [("Pump repair",), ("Own",)]


@pytest.mark.parametrize(
    "context",
    [
        "# Context from my IDE setup:\n\n## Active file: pump.py\n\n## My request for Codex:\n",
        "\n# Files mentioned by the user:\n\n## a.png: /tmp/a.png\n\n## My request:\n",
        "# Context from my IDE setup:\n## Selection:\n## My request for Codex:\nquoted\n## My request for Codex:\n",
    ],
)
def test_an_editors_context_stays_in_the_prompt_and_out_of_the_title(world, context):
    log = Codex(world.home).turn(1, f"{context}Fix the pump")
    world.sync()

    assert world.session(log.id, "title") == ("Fix the pump",)
    assert world.events(kind="prompt")[0]["body"].strip() == f"{context}Fix the pump".strip()


@pytest.mark.parametrize("with_events", [True, False])
def test_injected_context_is_no_prompt_and_a_prompt_needs_no_event(world, with_events):
    log = Codex(world.home)
    for text in ("<environment_context>x</environment_context>", "Fix the pump", "# AGENTS.md instructions for /a"):
        log.response(1, "message", role="user", content=[{"type": "input_text", "text": text}])
        if with_events:
            log.event(1, "user_message", message=text)
        world.sync()
    log.say(2, "Done.")
    world.sync()

    assert world.texts("prompt") == ["Fix the pump"]


@pytest.mark.parametrize(
    ("meta", "is_helper", "has_parent"),
    [
        ({"source": {"subagent": {"other": "guardian"}}}, True, False),
        ({"source": {"subagent": {"other": "guardian"}}, "parent_thread_id": uuid7(0)}, True, True),
        ({"thread_source": "guardian_review", "session_id": uuid7(0)}, True, True),
        ({"source": {"subagent": "memory_consolidation"}}, True, False),
        ({"source": {"internal": "memory_consolidation"}}, True, False),
        ({"source": {"subagent": "review"}}, False, False),
    ],
)
def test_a_thread_that_no_person_started_has_no_prompts_and_its_tokens_count(world, meta, is_helper, has_parent):
    parent, log = Codex(world.home).turn(1, "Go"), Codex(world.home, 2, **meta).turn(3, "Judge this")
    world.sync()

    assert world.session(log.id, "relation", "helper", "parent_session_id", "prompts", "output_tokens") == (
        *("subagent", is_helper, parent.id if has_parent else None, 0, 5),
    )


@pytest.mark.parametrize("paginated", [True, False])
def test_a_review_is_one_prompt_though_its_reviewers_records_are_passed_on(world, paginated):
    log = Codex(world.home)
    if paginated:
        log.item(1, 1, "EnteredReviewMode", user_facing_hint="current changes")
    else:
        log.event(1, "entered_review_mode", user_facing_hint="current changes")
    log.event(2, "task_started", turn_id=uuid7(2)).event(2, "user_message", message="Review it")
    log.event(2.1, "user_message", message="Review it").command(3, 4, "git diff")
    log.turn(10, "After a kill")

    assert world.skipped() == {}
    assert (world.texts("prompt"), world.events(kind="command")) == (["/review current changes", "After a kill"], [])


def test_a_review_and_its_reviewer_each_end_the_turn_whose_id_they_share(world):
    log = Codex(world.home).event(1, "entered_review_mode").event(2, "task_started", turn_id=uuid7(2))
    log.event(2, "user_message", message="Review it").event(3.1, "task_complete")
    reviewer = Codex(world.home, 1.5, parent_thread_id=log.id, source={"subagent": "review"}).turn(2, "Review it")
    world.sync()

    assert [len(world.events(each.id, "turn_end")) for each in (log, reviewer)] == [1, 1]
