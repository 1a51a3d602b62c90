"""The JSON API. Each request reads one consistent view of the store, within a time limit."""

import asyncio
import heapq
from contextlib import closing, suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from agenttrail.events import Kind
from agenttrail.times import parse_moment
from agenttrail_collector.database.connections import connect
from agenttrail_collector.queries.outline import outline
from agenttrail_collector.queries.rows import EventRow, HitRow, SessionRow
from agenttrail_collector.queries.sessions import FACETS, SessionFilter, Status
from agenttrail_collector.receivers.pacing import Pace
from agenttrail_collector.sessions.state import State
from agenttrail_collector.store.writer import Store
from agenttrail_viewer.paging import EVENT_CURSOR, NUMBER_CURSOR, Page, Paged, Whole, page, position, sessions_after
from agenttrail_viewer.views import QuickJson, view

_LIVE_POLL_S = 0.05
_NEWS = "SELECT revision, (SELECT count(*) FROM replaced) FROM store"


class SessionParameters(Paged):
    session: str | None = Field(None, description="Only this session, by id or key, and its subagents.")
    q: str = Field("", description="Text in a session's labels or events.")
    harness: list[str] = []
    agent: list[str] = []
    ticket: list[str] = []
    state: list[State] = []
    model: list[str] = []
    outcome: list[str] = []
    category: list[str] = []
    since: str | None = Field(None, description="An ISO 8601 time, or an age such as `2h`.")
    until: str | None = None
    changed_after: Whole = Field(0, description="Only sessions written since this revision of the store.")


class EventScope(Paged):
    session: str | None = Field(None, description="A session's id or key.")
    subagents: bool = False
    body_limit: int | None = Field(None, ge=0, le=10**9, description="Cut each body to this many characters.")


class EventParameters(EventScope):
    kind: list[Kind] = []
    id: list[str] = Field([], max_length=200, description="Only the events with these ids.")
    newest_first: bool = False


class ChangeParameters(EventScope):
    after: Whole = Field(0, description="The highest event `number` already seen.")


class SearchParameters(EventScope):
    q: str
    limit: int = Field(100, ge=1, le=10_000)


class OutlineParameters(BaseModel):
    session: str = Field(min_length=1, description="A session's id or key.")
    after: Whole = Field(0, description="The `last` of the answer before.")


class Outline(TypedDict):
    """`count` is how many events the session has now. Each column has one value for each event that is sent."""

    key: str
    count: int
    last: int
    columns: dict[str, list[Any]]


class Ticket(BaseModel):
    ticket: str | None = Field(max_length=200, description="Null removes it.")


def api_routes(store: Store, pace: Pace) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["read"])

    @router.get("/sessions", response_model=Page[SessionRow])
    def sessions(asked: Annotated[SessionParameters, Query()]) -> JSONResponse:
        """Sessions, subagents included, the latest to start first. A filter given twice means either value."""
        since, until = (parse_moment(text, store.clock()) for text in (asked.since, asked.until))
        wanted = SessionFilter({name: getattr(asked, name) for name in FACETS}, since, until)
        with view(store) as queries:
            rows = queries.sessions(wanted, asked.q, asked.changed_after, queries.scope(asked.session))
        return QuickJson(page(sessions_after(asked.cursor, rows), asked.limit))

    @router.put("/sessions/{session:path}/ticket")
    def change_ticket(session: str, change: Ticket) -> SessionRow:
        """Say which ticket a session is on now. Later sessions in the same terminal keep it."""
        with view(store) as queries:
            (number,) = queries.find(session)
            about = queries.session(number)
        store.set_ticket(about, " ".join((change.ticket or "").split()))
        with view(store) as queries:
            return queries.sessions(only=[number])[0]

    @router.get("/events", response_model=Page[EventRow])
    def events(asked: Annotated[EventParameters, Query()]) -> JSONResponse:
        """Events in time order."""
        with view(store) as queries:
            scope, after = queries.scope(asked.session, asked.subagents), position(asked.cursor, EVENT_CURSOR)
            found = (queries.events(scope, after, asked.kind, each, asked.newest_first) for each in {*asked.id} or {""})
            rows = heapq.merge(*found, key=lambda pair: pair[0], reverse=asked.newest_first)
            return QuickJson(page(rows, asked.limit, asked.body_limit))

    @router.get("/outline", response_model=Outline)
    def session_outline(asked: Annotated[OutlineParameters, Query()]) -> Response:
        """All of a session's events without their text, as columns, in no set order."""
        with view(store) as queries:
            return Response(
                outline(queries.db, queries.find(asked.session)[0], asked.after), media_type="application/json"
            )

    @router.get("/changes", response_model=Page[EventRow])
    def changes(asked: Annotated[ChangeParameters, Query()]) -> JSONResponse:
        """Events in the order in which they were stored. One that changes comes again, with a higher `number`."""
        with view(store) as queries:
            rows = queries.changes(
                position(asked.cursor, NUMBER_CURSOR) or asked.after, queries.scope(asked.session, asked.subagents)
            )
            return QuickJson(page(((row["number"], row) for row in rows), asked.limit, asked.body_limit))

    @router.get("/search", response_model=Page[HitRow])
    def search(asked: Annotated[SearchParameters, Query()]) -> JSONResponse:
        """Events and terminal lines that hold every term of `q`, newest first."""
        with view(store) as queries:
            rows = queries.search(
                asked.q, queries.scope(asked.session, asked.subagents), position(asked.cursor, EVENT_CURSOR)
            )
            return QuickJson(page(rows, asked.limit, asked.body_limit))

    @router.get("/status")
    def status() -> Status:
        """The retention, where each shipper looked, and what was skipped or refused."""
        with view(store) as queries:
            return queries.status()

    @router.websocket("/live")
    async def live(socket: WebSocket) -> None:
        """Send the store's revision now and whenever it moves. Polling also sees what other processes write."""
        await socket.accept()
        closed, sent = asyncio.ensure_future(socket.receive()), None
        with closing(connect(store.path)) as db, suppress(WebSocketDisconnect):
            while not closed.done():
                if (news := db.execute(_NEWS).fetchone()) != sent:
                    await socket.send_json(dict(zip(("revision", "replaced"), sent := news, strict=True)))
                await asyncio.wait([closed], timeout=_LIVE_POLL_S + pace.pause_s * 0.75)
        closed.cancel()

    return router
