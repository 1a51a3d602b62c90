"""Test one of a session's labels against the values in a filter, in Python and in SQL."""

from collections.abc import Sequence

from agenttrail.cleaning import repair
from agenttrail.repositories.names import ending, is_called, spellings

PLACES = ("repository", "branch", "host")


def has_value(facet: str, value: object, wanted: Sequence[str]) -> bool:
    if facet == "repository" and isinstance(value, str):
        return any(is_called(value, typed) for typed in wanted)
    return value in wanted


def condition(facet: str, wanted: Sequence[str]) -> tuple[str, list[str]]:
    """Return the same test for the column of that name, with its parameters."""
    values = [*map(repair, wanted)]
    if facet == "repository":
        values = [name for typed in values for name in spellings(typed)]
    test = f"{facet} IN ({', '.join('?' * len(values))})"
    ends = [*filter(None, map(ending, values))] if facet == "repository" else []
    tests = [test, *(f"substr({facet}, -{len(end)}) = ?" for end in ends)]
    return f"({' OR '.join(tests)})", values + ends
