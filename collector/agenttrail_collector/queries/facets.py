"""Test one of a session's labels against the values in a filter, in Python and in SQL."""

from collections.abc import Mapping, Sequence

from agenttrail.cleaning import repair
from agenttrail.repositories.names import ending, is_called, spellings

PLACES = ("repository", "branch", "host")
Labels = Mapping[str, Sequence[str]]  # For fields of a `Session`, the values that pass. With none, any does.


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


def sessions_with(labels: Labels) -> tuple[str, list[str]] | None:
    """Return a query for the numbers of the sessions that pass, with its parameters, or None if all do."""
    if not (tests := {facet: condition(facet, wanted) for facet, wanted in labels.items() if wanted}):
        return None
    columns = ", ".join(f"json_extract(about, '$.{facet}') AS {facet}" for facet in tests)
    where = " AND ".join(test for test, _ in tests.values())
    parameters = [value for _, values in tests.values() for value in values]
    return f"SELECT number FROM (SELECT number, {columns} FROM sessions) AS labelled WHERE {where}", parameters
