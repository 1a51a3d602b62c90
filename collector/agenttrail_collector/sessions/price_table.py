"""Find a model in genai-prices' table, under any of the names that gateways and clouds give it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

FAST_SUFFIX = "-fast"
_RESELLER = "openrouter"  # It lists models as `maker/model`, and a fast mode as a model of its own.
_OPTION = re.compile(r"\[\w+\]$|\(\w+\)$")  # A size of context or an effort, as in `[1m]` or `(high)`.
_IN_A_CLOUD_REGION = re.compile(r"(?:us|us-gov|eu|apac|au|ca|jp)\.\w+\.")  # Bedrock charges more for these.


class _Name(NamedTuple):
    model: str
    provider: str | None = None  # With none, the table takes the model's maker from its name.


def _names(model: str) -> Iterator[_Name]:
    """Yield the names to look for, the most exact first."""
    model = _OPTION.sub("", model)
    bare = model.rpartition("/")[2]
    if _IN_A_CLOUD_REGION.match(bare):
        yield _Name(bare, "aws")
    yield from map(_Name, (model, bare, bare.rpartition("anthropic.")[2].partition("-v1:")[0], bare.replace("@", "-")))
    if "/" in model:
        yield _Name("/".join(model.split("/")[-2:]), _RESELLER)
    yield _Name(bare, "zai")  # The table does not tell this maker from all of its models' names.


@lru_cache(maxsize=512)
def listing_of(model: str) -> "ModelInfo | None":
    import genai_prices  # Slow to import, and a `sync` with nothing new does not need it.

    for name in dict.fromkeys(_names(model)):
        try:
            return genai_prices.calc_price(
                genai_prices.Usage(input_tokens=1), name.model, provider_id=name.provider
            ).model
        except LookupError:
            continue
    return None


@lru_cache(maxsize=64)
def fast_twin(listed_id: str) -> "ModelInfo | None":
    """Return the listing of a model's fast mode, which can outlast the mode in the model's own listing."""
    from genai_prices.data_snapshot import get_snapshot

    ending = f"/{listed_id}{FAST_SUFFIX}".replace(".", "-")
    resold = (model for provider in get_snapshot().providers if provider.id == _RESELLER for model in provider.models)
    return next((model for model in resold if model.id.replace(".", "-").endswith(ending)), None)
