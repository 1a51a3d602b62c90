"""The API for a session's outline: all of its events, without their text."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import Response
from pydantic import BaseModel, Field, create_model

from agenttrail.event_data import KEYS
from agenttrail.events import Kind, Route, Status
from agenttrail_collector.queries.outline import outline
from agenttrail_collector.store.writer import Store
from agenttrail_viewer.paging import Int64
from agenttrail_viewer.views import view


class OutlineParameters(BaseModel):
    session: str = Field(min_length=1, description="A session's id or key.")
    after: Int64 = Field(0, description="The `last` of the previous reply.")


class _EventColumns(BaseModel):
    id: list[str]
    first_id: list[str | None]
    number: list[int]
    ts_us: list[int]
    seq: list[int]
    kind: list[Kind]
    status: list[Status]
    route: list[Route]
    tool: list[str | None]
    duration_s: list[float | None]
    turn_id: list[str | None]
    call_id: list[str | None]
    cost_usd: list[float | None]


# A value in an event's `data` is given as it was sent, so it can have any type.
_DATA_COLUMNS: dict[str, Any] = {name: list[Any] for name, key in KEYS.items() if key.in_outline}
OutlineColumns = create_model("OutlineColumns", __base__=_EventColumns, **_DATA_COLUMNS)


class Outline(BaseModel):
    """`count` is how many events the session has now. Each column has one value for each event that is sent."""

    key: str
    count: int
    last: int
    columns: OutlineColumns  # type: ignore[valid-type]  # mypy cannot see a class that is made at run time.


def outline_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["read"])

    @router.get("/outline", response_model=Outline)
    def session_outline(parameters: Annotated[OutlineParameters, Query()]) -> Response:
        """All of a session's events without their text, as columns, in no set order."""
        with view(store) as queries:
            encoded = outline(queries.db, queries.find(parameters.session)[0], parameters.after)
        return Response(encoded, media_type="application/json")

    return router
