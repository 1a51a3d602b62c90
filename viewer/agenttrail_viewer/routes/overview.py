"""What the pages that span many sessions need to know about each, beyond its row."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query
from typing_extensions import TypedDict

from agenttrail.errors import NotFound
from agenttrail.times import iso
from agenttrail_collector.queries.by_model import ModelTotals, totals_by_model
from agenttrail_collector.queries.sessions import Queries
from agenttrail_collector.sessions.state import State
from agenttrail_collector.store.writer import Store
from agenttrail_viewer.paging import Page
from agenttrail_viewer.views import view

References = Annotated[
    list[str], Query(max_length=100, description="A session's id or key. One that is not in the store is left out.")
]


class PhaseRow(TypedDict):
    session_key: str
    state: State
    reason: str
    since: str


def _session_numbers(queries: Queries, references: list[str]) -> Iterator[int]:
    for reference in filter(None, references):
        with suppress(NotFound):
            yield from queries.find(reference)


def overview_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["read"])

    @router.get("/states")
    def states(session: References) -> Page[PhaseRow]:
        """Each session's changes of state, oldest first."""
        with view(store) as queries:
            rows: list[PhaseRow] = [
                {
                    "session_key": queries.session(number).key,
                    "state": phase.state,
                    "reason": phase.reason,
                    "since": iso(phase.since),
                }
                for number in dict.fromkeys(_session_numbers(queries, session))
                for phase in queries.history(number)
            ]
        return {"items": rows, "next": None}

    @router.get("/models")
    def models(session: References) -> Page[ModelTotals]:
        """Each session's cost, turns and tool results, by model."""
        with view(store) as queries:
            numbers = {queries.session(number).key: number for number in _session_numbers(queries, session)}
            rows = queries.sessions(only=[*numbers.values()]) if numbers else []
            return {
                "items": [each for row in rows for each in totals_by_model(queries.db, numbers[row["key"]], row)],
                "next": None,
            }

    return router
