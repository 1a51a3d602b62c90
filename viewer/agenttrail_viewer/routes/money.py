"""Where a session's money went: what each response cost, the context's size, and the largest tool outputs."""

from itertools import takewhile
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from agenttrail.times import iso, microseconds, parse_moment, parse_until
from agenttrail_collector.queries.money.outputs import LargestOutputs, largest_outputs
from agenttrail_collector.queries.money.responses import SessionCost, session_cost
from agenttrail_collector.sessions.context_size import sizes
from agenttrail_collector.store.writer import Store
from agenttrail_viewer.paging import Int64, Page
from agenttrail_viewer.views import FastJsonResponse, view

Since = Annotated[str | None, Query(description="An ISO 8601 time, or an age such as `2h`.")]


class SizeRow(TypedDict):
    """The context after an event. It has no `tokens` after a compaction that does not say what is left."""

    event_id: str
    ts: str
    tokens: int | None


class CostParameters(BaseModel):
    after: Int64 = Field(0, description="The `last` of the previous reply, to get only what was stored since.")


class OutputParameters(CostParameters):
    limit: int = Field(20, ge=1, le=100)
    since: str | None = Field(None, description="An ISO 8601 time, or an age such as `2h`.")
    until: str | None = Field(None, description="The same for the end.")


def money_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["read"])

    @router.get("/sessions/{session:path}/cost", response_model=SessionCost)
    def cost_of_session(session: str, parameters: Annotated[CostParameters, Query()]) -> JSONResponse:
        """The responses of a session and its subagents in time order, each with its cost by kind of token."""
        with view(store) as queries:
            return FastJsonResponse(
                session_cost(queries, queries.find(session, subagents=True), store.prices, parameters.after)
            )

    @router.get("/sessions/{session:path}/context", response_model=Page[SizeRow])
    def context_of_session(session: str, since: Since = None) -> JSONResponse:
        """The sizes that a session's own context has had, oldest first."""
        start_us = microseconds(parse_moment(since, store.clock()) or 0)
        with view(store) as queries:
            latest = takewhile(lambda size: size.ts_us >= start_us, sizes(queries.db, queries.find(session)[0]))
            rows = [SizeRow(event_id=size.event_id, ts=iso(size.ts_us / 1e6), tokens=size.tokens) for size in latest]
        return FastJsonResponse({"items": rows[::-1], "next": None})

    @router.get("/sessions/{session:path}/outputs", response_model=LargestOutputs)
    def outputs_of_session(session: str, parameters: Annotated[OutputParameters, Query()]) -> JSONResponse:
        """The tool outputs of a session and its subagents, the largest first."""
        since, until = parse_moment(parameters.since, store.clock()), parse_until(parameters.until, store.clock())
        with view(store) as queries:
            sessions = queries.find(session, subagents=True)
            return FastJsonResponse(
                largest_outputs(queries, sessions, parameters.limit, parameters.after, since, until)
            )

    return router
