import itertools
import stat
from datetime import UTC, datetime

import genai_prices
import pytest

from agenttrail.errors import Unavailable
from agenttrail.events import Tokens
from agenttrail.settings import Price
from agenttrail_collector.sessions.prices import price
from support.harnesses.logs import SONNET, START, event


def test_the_store_ends_the_same_in_any_order_of_arrival(new_world):
    reports = [
        event("tool_result", 1, status="error", body="from the log"),
        event("tool_result", 1, route="otlp", duration_s=2.0, body="from telemetry"),
        event("usage", 2, model=SONNET, tokens=Tokens(10, 9)),
        event("usage", 2, model=SONNET, tokens=Tokens(10, 159)),
    ]
    results = []
    for order in itertools.permutations(reports):
        world = new_world()
        with world.store() as store:
            for each in order:
                store.send([each])
        results.append((world.contents(), world.search("from"), world.search("telemetry")))

    assert all(each == results[0] for each in results)
    assert world.session("s", "tool_errors", "output_tokens", "cost_usd") == (1, 159, 0.002415)
    assert results[0][1:] == (["from the log"], [])


def test_bodies_are_compressed_and_the_folder_is_private(world):
    body = "A sentence that repeats. " * 30_000
    with world.store():
        pass
    empty = len(world.stored_bytes())
    with world.store() as store:
        store.send([event("tool_result", body=body)])

    assert (world.texts("tool_result"), len(world.stored_bytes()) - empty < len(body) / 20) == ([body], True)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (world.data, world.data / "store.db")] == [0o700, 0o600]


def test_a_full_disk_stores_none_of_a_batch_and_the_next_try_works(world):
    batch = [event("message", at, body=f"word{at}") for at in range(3000)]
    with world.store() as store:
        with store.writing() as db:
            db.execute("PRAGMA max_page_count = 40")
        with pytest.raises(Unavailable, match="disk is full"):
            store.send(batch)
        assert world.events() == []

        with store.writing() as db:
            db.execute("PRAGMA max_page_count = 100000")
        store.send(batch)
    assert len(world.events()) == 3000


@pytest.mark.parametrize("model", [SONNET, "claude-sonnet-4-5-20250929", "gpt-5.5", "gpt-5.2-codex", "gemini-2.5-pro"])
@pytest.mark.parametrize(
    "used",
    [
        Tokens(10, 50, 9000, 400, 150),
        Tokens(100_000, 7, 100_000),
        Tokens(100_001, 7, 100_000),
        Tokens(9, 9, 900_000, 9),
    ],
)
def test_our_sum_equals_the_price_librarys(model, used):
    usage = genai_prices.Usage(
        input_tokens=used.input + used.cache_read + used.cache_write,
        output_tokens=used.output,
        cache_read_tokens=used.cache_read,
        cache_write_tokens=used.cache_write,
        cache_write_1h_tokens=used.cache_write_1h,
    )
    theirs = genai_prices.calc_price(
        usage, model, genai_request_timestamp=datetime.fromtimestamp(START, UTC)
    ).total_price

    assert price(event("usage", model=model, tokens=used), {}) == round(theirs * 10**9)


def test_an_unknown_model_has_no_cost_until_the_user_gives_its_rates(world):
    used = event("usage", model="house-model", tokens=Tokens(1_000_000, 500_000, 2_000_000))
    with world.store() as store:
        store.send([used])
        before = store.store_info()
    assert world.session("s", "cost_usd", "unpriced_responses") == (None, 1)

    world.settings = {"prices": {"house-model": Price(input=1, output=4, cache_read=0.1)}}
    with world.store() as store:
        assert store.store_info() != before  # So shippers send it again.
        store.send([used])
    assert world.session("s", "cost_usd", "unpriced_responses") == (3.2, 0)
