"""What a model response cost: by the user's own rates, else as the harness reported, else by genai-prices' table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from operator import sub
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from agenttrail.event_data import EventData
from agenttrail.events import TimelineEvent, Tokens
from agenttrail.settings import Price
from agenttrail.times import LATEST
from agenttrail_collector.sessions.price_table import FAST_SUFFIX, fast_twin, listing_of

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

BILLION = 10**9  # Prices are whole billionths of a dollar, so that sums do not depend on their order.
_MOST_SEARCHES = 10**5  # More than any response runs, and few enough for a sum of prices to fit in 64 bits.
_LISTED_RATES = (  # In the order of `_Rates`.
    "input_mtok",
    "output_mtok",
    "cache_read_mtok",
    "cache_write_mtok",
    "cache_write_1h_mtok",
    "web_searches_kcount",
    "storage_searches_kcount",
)


class _Rates(NamedTuple):
    """Dollars for a million tokens or a thousand searches. A missing cache rate is that of the wider kind of token."""

    input: float | None = None
    output: float | None = None
    cache_read: float | None = None
    cache_write: float | None = None
    cache_write_1h: float | None = None
    web_searches: float | None = None
    file_searches: float | None = None


class Parts(NamedTuple):
    """A price by what it paid for, in billionths of a dollar."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    fees: int = 0
    undivided: int = 0  # A reported cost whose model has no known rates.


class _Tiers(NamedTuple):
    """One set of the table's prices, which are slow to read there."""

    listed: object  # The set itself. Holding it keeps its id from being used again.
    rates: list[tuple[int, _Rates]]  # Each after the least context to which it applies, the highest first.


_tiers: dict[int, _Tiers] = {}  # By the set's id, since a set cannot be hashed.


def _rate(listed: Any, context: int) -> float | None:
    """A tier's rate holds for every token of a request whose context is past the tier's start."""
    if hasattr(listed, "tiers"):
        listed = next((tier.price for tier in reversed(listed.tiers) if context > tier.start), listed.base)
    return None if listed is None else float(listed)


def _variant(data: EventData) -> dict[str, str]:
    """Return how the response was served, in the table's words. The table ignores a value that it has no rates for."""
    tier = (data["service_tier"] or "").lower()
    named = {"speed": (data["speed"] or "").lower(), "processing" if tier == "batch" else "service_tier": tier}
    return {name: value for name, value in named.items() if value}


def rate_terms(event: TimelineEvent) -> EventData:
    """Return the keys that give other tokens the same rates as this response's."""
    data = event.typed_data
    terms = EventData(speed=data["speed"], service_tier=data["service_tier"], summed=data["summed"])
    return cast(EventData, {name: value for name, value in terms.items() if value})


def _listed_rates(listing: "ModelInfo", ts: float, context: int, variant: Mapping[str, str]) -> _Rates:
    listed = listing.get_prices(datetime.fromtimestamp(ts, UTC), variant)
    return _Rates(*(_rate(getattr(listed, name), context) for name in _LISTED_RATES))


def _factor(standard: float | None, served: float | None) -> float:
    return served / standard if standard and served is not None else 1


def _scaled(rates: _Rates, standard: _Rates, served: _Rates) -> _Rates:
    """Change the rates of tokens by as much as `served` differs from `standard`."""
    of_input = _factor(standard.input, served.input)
    of_reads = (
        _factor(standard.cache_read, served.cache_read) if standard.cache_read and served.cache_read else of_input
    )
    return rates._replace(
        input=rates.input and rates.input * of_input,
        output=rates.output and rates.output * _factor(standard.output, served.output),
        cache_read=rates.cache_read and rates.cache_read * of_reads,
        cache_write=rates.cache_write and rates.cache_write * of_input,
        cache_write_1h=rates.cache_write_1h and rates.cache_write_1h * of_input,
    )


def _served_rates(listing: "ModelInfo", ts: float, context: int, variant: Mapping[str, str]) -> _Rates:
    """The table has a tier only from the day on which it was added, and drops a fast mode that is withdrawn."""
    rates = _listed_rates(listing, ts, context, variant)
    if not variant or rates != _listed_rates(listing, ts, context, {}):
        return rates
    standard, served = (_listed_rates(listing, LATEST, context, each) for each in ({}, variant))
    if served == standard and variant.get("speed") == "fast" and (twin := fast_twin(listing.id)):
        served = _listed_rates(twin, LATEST, context, {})
        if _factor(standard.input, served.input) < 1:  # It is a smaller model with such a name.
            return rates
    return _scaled(rates, standard, served)


def _fee(searches: int | None, per_thousand: float | None) -> float:
    return min(max(searches, 0), _MOST_SEARCHES) * per_thousand / 1000 if searches and per_thousand else 0


def _millionths(used: Tokens, data: EventData, rates: _Rates) -> tuple[float, float, float, float, float]:
    """Return millionths of a dollar, in the order of `Parts`.

    The library's own sum takes 100 µs a response, a fifth of a first import. A test holds ours equal to it.
    """
    input_rate = rates.input or 0
    read_rate = input_rate if rates.cache_read is None else rates.cache_read
    write_rate = input_rate if rates.cache_write is None else rates.cache_write
    surcharge = 0 if rates.cache_write_1h is None else rates.cache_write_1h - write_rate
    return (
        used.input * input_rate,
        used.output * (rates.output or 0),
        used.cache_read * read_rate,
        used.cache_write * write_rate + min(used.cache_write_1h, used.cache_write) * surcharge,
        (_fee(data["web_searches"], rates.web_searches) + _fee(data["file_searches"], rates.file_searches)) * 1e6,
    )


def _rates(model: str, ts: float, used: Tokens, data: EventData, given: Price | None) -> _Rates | None:
    variant = _variant(data) if data["speed"] or data["service_tier"] else {}
    needs_table = not given or variant or data["web_searches"] or data["file_searches"]
    listing = listing_of(model) if needs_table else None
    if given:
        return _own_rates(given, listing, ts, variant)
    if listing is None:
        return None
    if model.endswith(FAST_SUFFIX) and FAST_SUFFIX not in listing.id:
        variant["speed"] = "fast"
    # A sum does not tell how long any request was, and nearly all are below the long-context rates.
    context = 0 if data["summed"] else used.input + used.cache_read + used.cache_write
    return _served_rates(listing, ts, context, variant) if variant else _standard_rates(listing, ts, context)


def _standard_rates(listing: "ModelInfo", ts: float, context: int) -> _Rates:
    listed = listing.get_prices(datetime.fromtimestamp(ts, UTC))
    if id(listed) not in _tiers:
        starts = {tier.start + 1 for name in _LISTED_RATES for tier in getattr(getattr(listed, name), "tiers", ())}
        rates = [(least, _listed_rates(listing, ts, least, {})) for least in sorted({0, *starts}, reverse=True)]
        _tiers[id(listed)] = _Tiers(listed, rates)
    return next(rates for least, rates in _tiers[id(listed)].rates if context >= least)


def _own_rates(given: Price, listing: "ModelInfo | None", ts: float, variant: Mapping[str, str]) -> _Rates:
    """A user's rates are for standard service. A fast mode or a tier changes them as much as it does the listed."""
    own = _Rates(given.input, given.output, given.cache_read, given.cache_write, web_searches=given.web_searches)
    if listing is None:
        return own
    served = _served_rates(listing, ts, 0, variant)
    return _scaled(own, _listed_rates(listing, ts, 0, {}), served)._replace(
        web_searches=served.web_searches if given.web_searches is None else given.web_searches,
        file_searches=served.file_searches,
    )


def _by_model(event: TimelineEvent, earlier: Mapping[str, object]) -> Iterator[TimelineEvent]:
    """Yield each earlier model's part of a sum, and then the rest, which is that of the event's model."""
    part, rest = replace(event, data=rate_terms(event)), event.tokens or Tokens()
    for model, given in earlier.items():
        counts = [each if type(each) is int else 0 for each in given] if isinstance(given, list) else []
        used = Tokens(*(min(max(0, count), left) for count, left in zip(counts, rest, strict=False)))
        rest = Tokens(*map(sub, rest, used))
        yield replace(part, model=model, tokens=used)
    yield replace(part, tokens=rest)


def price(event: TimelineEvent, overrides: Mapping[str, Price]) -> int | None:
    """Return billionths of a dollar, or None if the event has no tokens or its model no known price."""
    dollars, used = event.cost_usd, event.tokens
    if used and event.model:
        data, given = event.typed_data, overrides.get(event.model)
        if dollars is None and (earlier := data["earlier_tokens"]):
            prices = [price(part, overrides) for part in _by_model(event, earlier)]
            return None if None in prices else sum(filter(None, prices))
        if (given or dollars is None or data["shares_cost"]) and (
            rates := _rates(event.model, event.ts, used, data, given)
        ):
            dollars = sum(_millionths(used, data, rates)) / 1e6
    return None if dollars is None else round(dollars * BILLION)


def is_reported(event: TimelineEvent, its_price: int | None) -> bool:
    """Say whether an event's price is the cost that its harness reported."""
    return event.cost_usd is not None and round(event.cost_usd * BILLION) == its_price


def _weights(event: TimelineEvent, overrides: Mapping[str, Price]) -> Sequence[float]:
    """Return what each kind costs at the rates that apply to the event, or nothing if there are none."""
    if not (event.tokens and event.model):
        return ()
    data = event.typed_data
    if event.cost_usd is None and (earlier := data["earlier_tokens"]):
        each_model = filter(None, (_weights(part, overrides) for part in _by_model(event, earlier)))
        return [sum(kind) for kind in zip(*each_model, strict=True)]
    rates = _rates(event.model, event.ts, event.tokens, data, overrides.get(event.model))
    return _millionths(event.tokens, data, rates) if rates else ()


def price_parts(event: TimelineEvent, overrides: Mapping[str, Price], its_price: int) -> Parts:
    """Divide the price that an event was given. The parts always add up to it.

    A cost that the harness reported, or a price from an older table, is divided in the proportions of the rates.
    """
    weights = _weights(event, overrides)
    if not (whole := sum(weights)):
        return Parts(undivided=its_price)
    parts = [round(its_price * weight / whole) for weight in weights]
    parts[weights.index(max(weights))] += its_price - sum(parts)
    return Parts(*parts)
