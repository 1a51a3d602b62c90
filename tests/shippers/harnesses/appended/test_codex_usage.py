"""Codex's responses and calls count once each, at the right price."""

import pytest

from support.harnesses.logs import Codex, codex_usage

ONE = (10, 0, 1)
TWO = (20, 0, 2)


def output_tokens(world):
    world.sync()
    return [row["output_tokens"] for row in world.events(kind="usage")]


def test_a_tier_prices_the_responses_from_when_it_is_set_until_it_is_cleared(world):
    log = Codex(world.home)
    for at, tier in enumerate(["priority", "default", "fast", None], 1):
        log.event(at, "thread_settings_applied", thread_settings={"model": "gpt-5.5", "service_tier": tier})
        log.begin(at, "Go").usage(at, fresh=100_000, cached=0, output=10_000)
    world.sync()

    assert [row["cost_usd"] for row in world.events(kind="usage")] == pytest.approx([2, 0.8, 2, 0.8])


def test_a_response_carries_the_searches_that_the_api_ran_for_it(world):
    log = Codex(world.home).begin(1, "Look it up")
    for action in ("search", "open_page", "search"):
        log.response(2, "web_search_call", action={"type": action, "query": "pumps"})
    log.usage(3).say(4, "Found.").usage(4)
    world.sync()

    assert [row["data"] for row in world.events(kind="usage")] == [{"web_searches": 2}, {}]
    assert world.session(log.id, "tool_calls") == (3,)


def test_a_count_that_is_repeated_after_an_empty_one_or_by_a_second_process_adds_nothing(world):
    log = Codex(world.home).begin(1, "Go").say(2, "A").count(2, ONE, ONE).event(3, "token_count", info=None)
    log.count(4, ONE, ONE).say(5, "B").count(5, (30, 0, 3), TWO).say(6, "C").count(6, (50, 0, 5), (40, 0, 4))
    log.count(7, (30, 0, 3), TWO).count(8, (50, 0, 5), (40, 0, 4))

    assert output_tokens(world) == [1, 2, 4]


def test_a_count_with_only_a_total_gives_its_rise(world):
    log = Codex(world.home).begin(1, "Go")
    for at, total in enumerate([TWO, TWO, (50, 0, 5), ONE], 2):
        log.event(at, "token_count", info={"total_token_usage": codex_usage(*total)})

    assert output_tokens(world) == [2, 3, 1]


def test_a_count_with_no_total_is_taken_once_for_each_response(world):
    log = Codex(world.home).begin(1, "Go")
    for at in (2, 3):
        log.say(at, "Same")
        for _ in range(2):
            log.event(at, "token_count", info={"last_token_usage": codex_usage(*ONE)})

    assert output_tokens(world) == [1, 1]


def test_turns_that_an_older_release_adds_to_a_newer_ones_thread_count(world):
    log = Codex(world.home).begin(1, "New").say(2, "A").usage(2, *ONE)  # It was killed before its `token_count`.
    log.begin(5, "Old").count(5, ONE, ONE).say(6, "B").count(6, (30, 0, 3), TWO)

    assert output_tokens(world) == [1, 2]


def test_responses_that_a_relay_gave_one_id_count_apart_and_a_repeated_record_once(world):
    log = Codex(world.home).begin(1, "Go")
    for at, total in ((2, ONE), (3, TWO)):
        record = {"response_id": "resp", "usage": codex_usage(*ONE), "thread_token_usage": codex_usage(*total)}
        log.say(at, "Same").line(at, "token_usage_record", record).line(at, "token_usage_record", record)

    assert output_tokens(world) == [1, 1]


def test_calls_that_share_an_id_keep_their_own_results(world):
    log = (
        Codex(world.home)
        .begin(1, "Go")
        .call(2, "c:0", "shell", cmd="east")
        .output(3, "c:0", "Exit code: 1\nOutput:\ne")
    )
    log.call(4, "c:0", "shell", cmd="west").call(4, "c:0", "shell", cmd="north")
    log.command(4, 5, "west", id="c:0", status="declined").output(5, "c:0", "aborted").output(6, "c:0", "n")
    world.sync()
    commands = {row["call_id"]: row["detail"] for row in world.events(kind="tool_call")}

    assert [(commands[row["call_id"]], row["status"]) for row in world.events(kind="tool_result")] == [
        ("east", "error"),
        ("west", "denied"),
        ("north", "ok"),
    ]
