"""Which responses `usage` counts."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import NamedTuple, get_args

from agenttrail.cleaning import repair
from agenttrail.errors import AgenttrailError, NotFound
from agenttrail.times import check_range
from agenttrail_collector.queries.facets import condition
from agenttrail_collector.queries.session_list import SessionFilter
from agenttrail_collector.queries.sessions import Queries
from agenttrail_collector.queries.usage.periods import parse_bound, parse_zone
from agenttrail_collector.queries.usage.rows import Label

LABELS: tuple[Label, ...] = get_args(Label)
STORED_FACETS = ("state", "outcome", "category")  # Totals lack these, so only a stored session can match them.
FILTERS = (*LABELS, *STORED_FACETS)
_NAMED = "SELECT key FROM accounts WHERE {} LIMIT 5"
_WAYS_TO_NAME = ("key = ?1", "session_id = ?1", "instr(key, ?1) = 1 OR instr(session_id, ?1) = 1")


class Condition(NamedTuple):
    """A test of a row of `totals` and its account, and the value of its parameter, which has the same name."""

    name: str
    test: str
    value: str


def _among(name: str, values: Sequence[str], *columns: str) -> Condition:
    tests = " OR ".join(f"{column} IN (SELECT value FROM json_each(:{name}))" for column in columns)
    return Condition(name, f"({tests})", json.dumps([*map(repair, values)], ensure_ascii=False))


def _repositories(queries: Queries, wanted: Sequence[str]) -> list[str]:
    """Return the whole names of those that a filter gives by their ends."""
    test, values = condition("repository", wanted)
    return [name for (name,) in queries.db.execute(f"SELECT DISTINCT repository FROM accounts WHERE {test}", values)]


def _keys_of(queries: Queries, reference: str) -> list[str]:
    """Find a session by its id or key, or the start of one, even if only its totals are kept."""
    try:
        return [queries.session(number).key for number in queries.find(reference, subagents=True)]
    except NotFound:
        found = (queries.db.execute(_NAMED.format(test), [reference]).fetchall() for test in _WAYS_TO_NAME)
        keys = [key for (key,) in next(filter(None, found), ())]
    if not keys:
        raise NotFound(f"No session has the id {reference!r}. `agenttrail usage --by session` lists them.")
    if len(keys) > 1:
        raise AgenttrailError(f"Several sessions match {reference!r}. Use one's key: {', '.join(keys)}.")
    return keys


@dataclass(frozen=True)
class UsageFilter:
    """A response counts if its own time is in the range, and it has one of the listed values of each of `FILTERS`."""

    values: Mapping[str, Sequence[str] | None]
    session: str | None
    since_us: int
    before_us: int
    zone: tzinfo | None

    @classmethod
    def parse(
        cls,
        values: Mapping[str, Sequence[str] | None],
        now: float,
        since: str | None = None,
        until: str | None = None,
        tz: str | None = None,
        session: str | None = None,
    ) -> "UsageFilter":
        """Both ends are included, and so is the whole of a day that is given as `until`."""
        zone = parse_zone(tz)
        first_us, last_us = parse_bound(since, now, zone, is_end=False), parse_bound(until, now, zone, is_end=True)
        if since and until:
            check_range(first_us / 10**6, last_us / 10**6)
        return cls(values, session, first_us, last_us + 1, zone)

    def conditions(self, queries: Queries) -> Iterator[Condition]:
        for name in LABELS:
            if wanted := self.values.get(name):
                yield _among(name, _repositories(queries, wanted) if name == "repository" else wanted, name)
        if facets := {name: wanted for name in STORED_FACETS if (wanted := self.values.get(name))}:
            yield _among("passing", [row["key"] for row in queries.sessions(SessionFilter(facets))], "key", "root_key")
        if self.session:
            yield _among("session", _keys_of(queries, repair(self.session)), "key", "root_key")
