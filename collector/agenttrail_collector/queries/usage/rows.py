"""The rows of `usage`, as the CLI and the API give them out."""

from collections.abc import Sequence
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from agenttrail_collector.sessions.rows import dollars

Label = Literal["repository", "branch", "model", "harness", "host", "agent", "ticket"]
Dimension = Literal[
    "day", "week", "month", "repository", "branch", "model", "harness", "host", "agent", "ticket", "session"
]


class Amounts(TypedDict):
    """`cost_usd` leaves out the responses that have no price, and is null if none has one."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost_usd: float | None
    responses: int
    unpriced_responses: int


class UsageRow(Amounts):
    """It has each dimension that was asked for. Null means that the responses had no such label."""

    day: NotRequired[str]
    week: NotRequired[str]
    month: NotRequired[str]
    repository: NotRequired[str | None]
    branch: NotRequired[str | None]
    model: NotRequired[str | None]
    harness: NotRequired[str]
    host: NotRequired[str | None]
    agent: NotRequired[str]
    ticket: NotRequired[str | None]
    session: NotRequired[str]  # The id of a root session, which brings the fields of `SessionName`.
    session_key: NotRequired[str | None]
    title: NotRequired[str | None]


class SessionName(TypedDict):
    session: str
    session_key: str | None  # Null if only its totals are kept, and so is `title`.
    harness: str
    agent: str
    title: str | None


def amounts(sums: Sequence[int]) -> Amounts:
    """`sums` are in the order of `totals.SUMS`."""
    responses, unpriced, uncached, output, cache_read, cache_write, price = sums
    return {
        "input_tokens": uncached,
        "output_tokens": output,
        "cache_read_tokens": cache_read,
        "cache_write_tokens": cache_write,
        "cost_usd": None if 0 < responses == unpriced else dollars(price),
        "responses": responses,
        "unpriced_responses": unpriced,
    }
