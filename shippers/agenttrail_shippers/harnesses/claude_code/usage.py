"""What the `usage` of one response says was billed."""

from collections.abc import Iterator
from typing import NamedTuple

from agenttrail.event_data import EventData
from agenttrail.events import Tokens
from agenttrail_shippers.values import Record, count, mapping, mappings, text

# The steps of a response that its own counts leave out. An attempt that another model took over is not billed.
_BILLED_APART = {"advisor_message": "Advisor request", "compaction": "Compaction request"}
_STANDARD = ("", "standard", "normal")


class Extra(NamedTuple):
    """A step that the API ran inside a response, and bills apart from it."""

    detail: str
    model: str  # Empty if it is the response's own.
    tokens: Tokens


def tokens(usage: Record) -> Tokens:
    return Tokens(
        count(usage.get("input_tokens")),
        count(usage.get("output_tokens")),
        count(usage.get("cache_read_input_tokens")),
        count(usage.get("cache_creation_input_tokens")),
        count(mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens")),
    )


def extras(usage: Record) -> Iterator[Extra]:
    for step in mappings(usage.get("iterations")):
        if detail := _BILLED_APART.get(text(step.get("type"))):
            yield Extra(detail, text(step.get("model")), tokens(step))


def service(usage: Record) -> EventData:
    """Return how the response was served, where that is not the standard way. Telemetry has the same names."""
    data = EventData()
    if (speed := text(usage.get("speed"))) not in _STANDARD:
        data["speed"] = speed
    if (tier := text(usage.get("service_tier"))) not in _STANDARD:
        data["service_tier"] = tier
    return data


def terms(usage: Record, tool_searches: int) -> EventData:
    """Return all that the price depends on beside the tokens. `tool_searches` were run by the response's calls."""
    data = service(usage)
    served = usage.get("server_tool_use")
    if searches := (served and count(mapping(served).get("web_search_requests"))) or tool_searches:
        data["web_searches"] = searches
    if usage.get("iterations") and any(extras(usage)):
        data["shares_cost"] = True
    return data


def searches_in(result: Record) -> int:
    """Return how many searches a `WebSearch` call ran. It makes a request of its own, which the log does not hold."""
    return count(result["searchCount"]) if "searchCount" in result else len(mappings(result.get("results")))
