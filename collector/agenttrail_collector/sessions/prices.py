"""What a model response cost: by the user's own rates, else as the harness reported, else by genai-prices' table."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from agenttrail.events import TimelineEvent, Tokens
from agenttrail.settings import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

BILLION = 10**9  # Prices are whole billionths of a dollar, so that sums do not depend on their order.
_LISTED_RATES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")


class _Rates(NamedTuple):
    """Dollars for a million tokens. A missing one is that of the wider kind of token."""

    input: float | None
    output: float | None
    cache_read: float | None
    cache_write: float | None
    cache_write_1h: float | None = None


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


def _listed_rates(listing: "ModelInfo", used: Tokens, ts: float) -> _Rates:
    listed = listing.get_prices(datetime.fromtimestamp(ts, UTC))
    context = used.input + used.cache_read + used.cache_write
    return _Rates(*(_rate(getattr(listed, name), context) for name in _LISTED_RATES))


def _dollars(used: Tokens, rates: _Rates) -> float:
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
    return per_million / 1e6


def price(event: TimelineEvent, overrides: Mapping[str, Price]) -> int | None:
    """Return billionths of a dollar, or None if the event has no tokens or its model no known price."""
    dollars, used, model = event.cost_usd, event.tokens, event.model
    if used and model and (given := overrides.get(model)):
        dollars = _dollars(used, _Rates(given.input, given.output, given.cache_read, given.cache_write))
    elif used and model and dollars is None and (listing := _listing(model)):
        dollars = _dollars(used, _listed_rates(listing, used, event.ts))
    return None if dollars is None else round(dollars * BILLION)
