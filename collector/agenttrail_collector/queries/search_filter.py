"""Which events and terminal lines a search covers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from agenttrail.errors import AgenttrailError
from agenttrail.events import Kind
from agenttrail.times import check_range, microseconds, parse_moment, parse_until
from agenttrail_collector.queries.facets import Labels

HitKind = Literal[Kind, "terminal_line"]


@dataclass(frozen=True)
class SearchFilter:
    """A hit passes if it has one of the kinds, is from one of the harnesses, and is in the range. Empty means any."""

    kinds: Sequence[str] = ()
    harnesses: Sequence[str] = ()
    since: float | None = None
    until: float | None = None
    places: Labels = field(default_factory=dict)  # The repositories, branches and hosts of its session.

    def __post_init__(self) -> None:
        if unknown := set(self.kinds) - set(get_args(HitKind)):
            raise AgenttrailError(f"There is no kind {min(unknown)!r}. The kinds are {', '.join(get_args(HitKind))}.")
        check_range(self.since, self.until)

    @classmethod
    def parse(
        cls,
        kinds: Sequence[str],
        harnesses: Sequence[str],
        since: str | None,
        until: str | None,
        now: float,
        places: Labels | None = None,
    ) -> "SearchFilter":
        """Rows give their times to the millisecond, so `until` takes in the whole of its own, or of its day."""
        end = parse_until(until, now)
        end = end and (microseconds(end) // 1000 * 1000 + 999) / 1e6
        return cls(kinds, harnesses, parse_moment(since, now), end, places or {})


ANY_HIT = SearchFilter()
