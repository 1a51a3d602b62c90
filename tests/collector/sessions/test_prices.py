from datetime import UTC, datetime

import genai_prices
import pytest

from agenttrail.events import Session, TimelineEvent, Tokens
from agenttrail.otlp.decoding import decode_logs
from agenttrail.otlp.encoding import encode_logs
from agenttrail.settings import Price
from agenttrail_collector.export.withholding import without_text
from agenttrail_collector.sessions.prices import price, rate_terms

DAY = datetime(2026, 12, 1, tzinfo=UTC)
OPUS = "claude-opus-4-8"
USED = Tokens(100_000, 10_000)


def response(model, used=USED, cost_usd=None, **data):
    return TimelineEvent(
        Session("test", "s"), "r", DAY.timestamp(), "usage", model=model, tokens=used, cost_usd=cost_usd, data=data
    )


def dollars(event, own=None):
    return price(event, {event.model: own} if own else {}) / 10**9


@pytest.mark.parametrize(
    ("model", "data", "context", "counts"),
    [
        (OPUS, {"speed": "fast"}, {"speed": "fast"}, {}),
        (OPUS, {"service_tier": "batch"}, {"processing": "batch"}, {}),
        (OPUS, {"web_searches": 3}, {}, {"web_searches": 3}),
        ("gpt-5.5", {"service_tier": "priority"}, {"service_tier": "priority"}, {}),
        ("gpt-5.5", {"service_tier": "Flex"}, {"service_tier": "flex"}, {}),
        ("gpt-5.5", {"file_searches": 4}, {}, {"storage_searches": 4}),
    ],
)
def test_tiers_and_searches_cost_what_the_price_library_says(model, data, context, counts):
    usage = genai_prices.Usage(input_tokens=300_000, cache_read_tokens=200_000, output_tokens=10_000, **counts)
    theirs = genai_prices.calc_price(usage, model, genai_request_timestamp=DAY, price_context=context).total_price
    used = Tokens(100_000, 10_000, 200_000)

    assert dollars(response(model, used, **data)) == float(theirs) != dollars(response(model, used))


@pytest.mark.parametrize("data", [{"speed": "warp"}, {"service_tier": 7}, {"web_searches": -3}, {"web_searches": "3"}])
def test_terms_that_make_no_sense_leave_the_standard_price(data):
    assert dollars(response(OPUS, **data)) == 0.75


def test_a_sum_of_responses_is_not_priced_as_one_long_request():
    used = Tokens(1_000_000)

    assert [dollars(response("gpt-5.5", used)), dollars(response("gpt-5.5", used, summed=True))] == [10, 5]


def test_a_users_rates_rise_with_the_tier_and_keep_the_fee_for_searches():
    own = Price(input=1, output=10)

    assert dollars(response(OPUS), own) == 0.2
    assert dollars(response(OPUS, speed="fast", cost_usd=9), own) == 0.4
    assert dollars(response(OPUS, web_searches=3), own) == 0.23
    assert dollars(response(OPUS, web_searches=3), Price(input=1, output=10, web_searches=0)) == 0.2
    assert dollars(response("house", speed="fast", web_searches=3), Price(input=1, output=10, web_searches=1)) == 0.203


def test_a_reported_cost_stands_unless_it_includes_other_responses():
    assert dollars(response(OPUS, cost_usd=9, speed="fast")) == 9
    assert dollars(response(OPUS, cost_usd=9, shares_cost=True)) == 0.75
    assert dollars(response("house", cost_usd=9, shares_cost=True)) == 9


def test_a_price_is_the_same_over_otlp_with_its_text_withheld():
    sent = [response(OPUS, speed="fast", web_searches=3), response("gpt-5.5", service_tier="priority", summed=True)]

    arrived = decode_logs(encode_logs([without_text(each, "salt", None) for each in sent])).events

    assert [dollars(each) for each in arrived] == [1.53, 2]


@pytest.mark.parametrize(
    ("model", "data", "per_million"),
    [
        ("claude-opus-5[1m]", {}, 5),
        ("claude-opus-4@20250514", {}, 15),
        ("gpt-5.5(high)", {}, 5),
        ("global.anthropic.claude-opus-4-7", {}, 5),
        ("eu.anthropic.claude-opus-4-7", {}, 5.5),
        ("openrouter/qwen/qwen3-coder-plus", {}, 0.65),
        ("glm-4.6", {}, 0.6),
        ("claude-opus-4.8-fast", {}, 10),
        ("claude-opus-4-6", {"speed": "fast"}, 30),
    ],
)
def test_a_model_is_found_under_the_names_that_gateways_and_clouds_give_it(model, data, per_million):
    assert dollars(response(model, Tokens(1000), **data)) == pytest.approx(per_million / 1000)


def test_a_tier_costs_more_before_the_day_from_which_the_table_lists_it():
    early = response("gpt-5.5", service_tier="priority")
    early.ts = datetime(2026, 7, 1, tzinfo=UTC).timestamp()

    assert dollars(early) == 2


def test_a_correction_keeps_the_rates_of_its_response_and_not_its_fees():
    assert rate_terms(response(OPUS, speed="fast", web_searches=3, ttft_s=1)) == {"speed": "fast"}


@pytest.mark.parametrize(
    ("part", "dollars"), [([400], 2.2), ([10**15, -5, 1, 1, 1, 1, 1], 1), ([], 3), (["x"], 3), (7, 3)]
)
def test_an_earlier_models_part_of_a_sum_is_never_more_than_the_sum(part, dollars):
    rates = {"early": Price(input=1000, output=0), "late": Price(input=3000, output=0)}
    total = response("late", Tokens(1000), earlier_tokens={"early": part})

    assert price(total, rates) == pytest.approx(dollars * 10**9)
