"""What was spent, for programs and for the usage page."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from agenttrail_collector.queries.usage.choice import FILTERS, UsageFilter
from agenttrail_collector.queries.usage.overview import UsageOverview, overview
from agenttrail_collector.queries.usage.periods import BarPeriod
from agenttrail_collector.queries.usage.rows import Amounts, Dimension, Label, UsageRow
from agenttrail_collector.queries.usage.sums import Usage
from agenttrail_collector.queries.usage.text import as_csv
from agenttrail_collector.sessions.state import State
from agenttrail_collector.store.writer import Store
from agenttrail_viewer.paging import NUMBER_CURSOR, PageParameters, decode_cursor, page
from agenttrail_viewer.views import FastJsonResponse, view


class UsageScope(BaseModel):
    since: str | None = Field(None, description="A date, an ISO 8601 time, or an age such as `30d`.")
    until: str | None = Field(None, description="Like `since`. A date includes that day.")
    tz: str | None = Field(None, description="A zone, as in `Asia/Kolkata` or `+05:30`. By default, the collector's.")
    session: str | None = Field(None, description="Only this session, by id or key, and its subagents.")
    repository: list[str] = []
    branch: list[str] = []
    host: list[str] = []
    harness: list[str] = []
    agent: list[str] = []
    ticket: list[str] = []
    model: list[str] = []
    state: list[State] = []
    outcome: list[str] = []
    category: list[str] = []


class Grouping(UsageScope):
    by: list[Dimension] = Field(["day"], description="Give it again to split each row.")


class UsageParameters(Grouping, PageParameters):
    pass


class OverviewParameters(UsageScope):
    period: BarPeriod = "day"
    by: Label = "model"
    limit: int = Field(20, ge=1, le=10_000, description="The most rows.")


class UsagePage(TypedDict):
    items: list[UsageRow]
    next: str | None
    total: Amounts  # Of all pages.
    unpriced_models: list[str | None]


def usage_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["read"])

    @contextmanager
    def usage_in(scope: UsageScope) -> Iterator[Usage]:
        values = {name: getattr(scope, name) for name in FILTERS}
        wanted = UsageFilter.parse(values, store.clock(), scope.since, scope.until, scope.tz, scope.session)
        with view(store) as queries:
            yield Usage(queries, wanted)

    @router.get("/usage", response_model=UsagePage)
    def usage(parameters: Annotated[UsageParameters, Query()]) -> JSONResponse:
        """Tokens and cost, with periods in order and the costliest first. A filter given twice means either value."""
        given = decode_cursor(parameters.cursor, NUMBER_CURSOR) or 0
        with usage_in(parameters) as spent:
            rows = spent.rows(parameters.by, given + parameters.limit + 1)
            reply: UsagePage = {
                **page(enumerate(rows[given:], given + 1), parameters.limit),
                "total": spent.total(),
                "unpriced_models": spent.unpriced_models(),
            }
        return FastJsonResponse(reply)

    @router.get("/usage/csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
    def usage_as_csv(parameters: Annotated[Grouping, Query()]) -> Response:
        """All the rows of `/api/usage`, as a file."""
        with usage_in(parameters) as spent:
            text = as_csv(spent.rows(parameters.by), parameters.by)
        name = f"usage-by-{'-and-'.join(dict.fromkeys(parameters.by))}.csv"
        return Response(text, media_type="text/csv", headers={"Content-Disposition": f'attachment; filename="{name}"'})

    @router.get("/usage/overview", response_model=UsageOverview)
    def usage_overview(parameters: Annotated[OverviewParameters, Query()]) -> JSONResponse:
        """The cost of each period, split among the costliest values of a label, and the costliest sessions."""
        with usage_in(parameters) as spent:
            return FastJsonResponse(overview(spent, parameters.period, parameters.by, parameters.limit))

    @router.get("/usage/choices", response_model=dict[str, list[str]])
    def usage_choices(parameters: Annotated[UsageScope, Query()]) -> JSONResponse:
        """The values that each label has."""
        with usage_in(parameters) as spent:
            return FastJsonResponse(spent.choices())

    return router
