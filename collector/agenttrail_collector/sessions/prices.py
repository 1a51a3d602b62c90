"""What a model response cost: by the user's own rates, else as the harness reported, else by genai-prices' table."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from agenttrail.event_data import EventData
from agenttrail.events import TimelineEvent, Tokens
from agenttrail.settings import Price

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


@lru_cache(maxsize=512)
def _listing(model: str) -> "ModelInfo | None":
    import genai_prices  # Slow to import, and a `sync` with nothing new does not need it.

    behind_a_gateway = model.rpartition("/")[2], model.rpartition("anthropic.")[2].partition("-v1:")[0]
    for name in dict.fromkeys((model, *behind_a_gateway)):
        try:
            return genai_prices.calc_price(genai_prices.Usage(input_tokens=1), name).model
        except LookupError:
            continue
    return None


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


def _listed_rates(listing: "ModelInfo", ts: float, context: int, variant: Mapping[str, str]) -> _Rates:
    listed = listing.get_prices(datetime.fromtimestamp(ts, UTC), variant)
    return _Rates(*(_rate(getattr(listed, name), context) for name in _LISTED_RATES))


def _scaled(own: float | None, standard: float | None, served: float | None) -> float | None:
    return own * served / standard if own and standard and served is not None else own


def _own_rates(given: Price, standard: _Rates, served: _Rates) -> _Rates:
    """A user's rates are for standard service. A fast mode or a tier changes them as much as it does the listed."""
    return _Rates(
        input=_scaled(given.input, standard.input, served.input),
        output=_scaled(given.output, standard.output, served.output),
        cache_read=_scaled(given.cache_read, standard.cache_read or standard.input, served.cache_read or served.input),
        cache_write=_scaled(
            given.cache_write, standard.cache_write or standard.input, served.cache_write or served.input
        ),
        web_searches=served.web_searches if given.web_searches is None else given.web_searches,
        file_searches=served.file_searches,
    )


def _fee(searches: int | None, per_thousand: float | None) -> float:
    return min(max(searches, 0), _MOST_SEARCHES) * per_thousand / 1000 if searches and per_thousand else 0


def _dollars(used: Tokens, data: EventData, rates: _Rates) -> float:
    """The library's own sum takes 100 µs a response, a fifth of a first import. A test holds ours equal to it."""
    input_rate = rates.input or 0
    read_rate = input_rate if rates.cache_read is None else rates.cache_read
    write_rate = input_rate if rates.cache_write is None else rates.cache_write
    surcharge = 0 if rates.cache_write_1h is None else rates.cache_write_1h - write_rate
    per_million = (
        used.input * input_rate
        + used.output * (rates.output or 0)
        + used.cache_read * read_rate
        + used.cache_write * write_rate
        + min(used.cache_write_1h, used.cache_write) * surcharge
    )
    fees = _fee(data["web_searches"], rates.web_searches) + _fee(data["file_searches"], rates.file_searches)
    return per_million / 1e6 + fees


def _rates(model: str, ts: float, used: Tokens, data: EventData, given: Price | None) -> _Rates | None:
    variant = _variant(data)
    needs_table = not given or variant or data["web_searches"] or data["file_searches"]
    listing = _listing(model) if needs_table else None
    if listing is None:
        return _own_rates(given, _Rates(), _Rates()) if given else None
    # A sum does not tell how long any request was, and nearly all are below the long-context rates.
    context = 0 if data["summed"] else used.input + used.cache_read + used.cache_write
    if given is None:
        return _listed_rates(listing, ts, context, variant)
    return _own_rates(given, _listed_rates(listing, ts, 0, {}), _listed_rates(listing, ts, 0, variant))


def price(event: TimelineEvent, overrides: Mapping[str, Price]) -> int | None:
    """Return billionths of a dollar, or None if the event has no tokens or its model no known price."""
    dollars, used = event.cost_usd, event.tokens
    if used and event.model:
        data, given = event.typed_data, overrides.get(event.model)
        if (given or dollars is None or data["shares_cost"]) and (
            rates := _rates(event.model, event.ts, used, data, given)
        ):
            dollars = _dollars(used, data, rates)
    return None if dollars is None else round(dollars * BILLION)
