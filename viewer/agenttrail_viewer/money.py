"""Where a session's money went: what each response cost, and the largest tool outputs."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from agenttrail.times import parse_moment
from agenttrail_collector.queries.money.outputs import LargestOutputs, largest_outputs
from agenttrail_collector.queries.money.responses import SessionCost, session_cost
from agenttrail_collector.store.writer import Store
from agenttrail_viewer.paging import Int64
from agenttrail_viewer.views import FastJsonResponse, view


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

    @router.get("/sessions/{session:path}/outputs", response_model=LargestOutputs)
    def outputs_of_session(session: str, parameters: Annotated[OutputParameters, Query()]) -> JSONResponse:
        """The tool outputs of a session and its subagents, the largest first."""
        since, until = (parse_moment(each, store.clock()) for each in (parameters.since, parameters.until))
        with view(store) as queries:
            sessions = queries.find(session, subagents=True)
            return FastJsonResponse(
                largest_outputs(queries, sessions, parameters.limit, parameters.after, since, until)
            )

    return router
