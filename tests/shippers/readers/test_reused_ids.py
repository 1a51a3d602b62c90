"""Calls that share an id each get one of their own."""

from agenttrail.pairing import as_logged
from agenttrail_shippers.reused_ids import ReusedIds


def test_the_first_use_keeps_its_id_and_a_place_always_gives_the_same():
    ids = ReusedIds()

    first, second, first_again, second_again = (ids.new("call", response) for response in "abab")

    assert (first, first_again, second_again, as_logged(second)) == ("call", "call", second, "call")
    assert second != first


def test_results_answer_the_latest_responses_calls_in_order():
    ids = ReusedIds()
    ids.new("call", "never answered")

    calls = [ids.new("call", "next", place) for place in range(3)]

    assert [ids.answered("call") for _ in range(4)] == [*calls, calls[-1]]


def test_a_counter_that_starts_again_after_many_calls_gives_new_ids():
    ids = ReusedIds()

    before, after = ([ids.new(f"Bash:{count}", (run, count)) for count in range(300)] for run in range(2))

    assert before == [f"Bash:{count}" for count in range(300)]
    assert len({*before, *after}) == 600
