"""The JSON API. Each request reads one consistent view of the store, within a time limit."""

import heapq
from operator import itemgetter
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from agenttrail.events import Kind
from agenttrail.times import parse_moment, parse_until
from agenttrail_collector.queries.facets import PLACES, Labels
from agenttrail_collector.queries.rows import EventRow, HitRow
from agenttrail_collector.queries.search_filter import HitKind, SearchFilter
from agenttrail_collector.queries.session_list import FACETS, SessionFilter
from agenttrail_collector.queries.sessions import Status
from agenttrail_collector.sessions.rows import SessionRow
from agenttrail_collector.sessions.state import State
from agenttrail_collector.store.writer import Store
from agenttrail_viewer.paging import (
    EVENT_CURSOR,
    NUMBER_CURSOR,
    TIME_AND_ID_CURSOR,
    Int64,
    Page,
    PageParameters,
    decode_cursor,
    page,
)
from agenttrail_viewer.views import FastJsonResponse, view


class PlaceParameters(BaseModel):
    repository: list[str] = Field([], description="A repository's name or its end, as in `shop` or `acme/shop`.")
    branch: list[str] = []
    host: list[str] = []

    def places(self) -> Labels:
        return {name: getattr(self, name) for name in PLACES}


class SessionParameters(PageParameters, PlaceParameters):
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
    changed_after: Int64 = Field(0, description="Only sessions written since this revision of the store.")
    unread: bool = Field(False, description="Only the unread sessions.")


class EventScope(PageParameters, PlaceParameters):
    session: str | None = Field(None, description="A session's id or key.")
    subagents: bool = False
    body_limit: int | None = Field(None, ge=0, le=10**9, description="Cut each body to this many characters.")


class EventParameters(EventScope):
    kind: list[Kind] = []
    id: list[str] = Field([], max_length=200, description="Only the events with these ids.")
    newest_first: bool = False


class ChangeParameters(EventScope):
    after: Int64 = Field(0, description="The highest event `number` already seen.")


class SearchParameters(EventScope):
    q: str = Field(description="Terms that must all occur, in any case. Put double quotes around a phrase.")
    kind: list[HitKind] = []
    harness: list[str] = []
    since: str | None = Field(None, description="An ISO 8601 time, or an age such as `2h`.")
    until: str | None = None
    limit: int = Field(100, ge=1, le=10_000)


class Ticket(BaseModel):
    ticket: str | None = Field(max_length=200, description="Null removes it.")


def api_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["read"])

    @router.get("/sessions", response_model=Page[SessionRow])
    def sessions(parameters: Annotated[SessionParameters, Query()]) -> JSONResponse:
        """Sessions, subagents included, the latest to start first. A filter given twice means either value."""
        since = parse_moment(parameters.since, store.clock())
        until = parse_until(parameters.until, store.clock())
        wanted = SessionFilter({name: getattr(parameters, name) for name in FACETS}, since, until)
        with view(store) as queries:
            rows = queries.listed(
                wanted,
                parameters.q,
                parameters.changed_after,
                queries.scope(parameters.session),
                before=decode_cursor(parameters.cursor, TIME_AND_ID_CURSOR),
                expected=parameters.limit + 1,
                only_unread=parameters.unread,
            )
            return FastJsonResponse(page(rows, parameters.limit))

    @router.put("/sessions/{session:path}/ticket")
    def change_ticket(session: str, change: Ticket) -> SessionRow:
        """Say which ticket a session is on now. Later sessions in the same terminal keep it."""
        with view(store) as queries:
            (number,) = queries.find(session)
            current = queries.session(number)
        store.set_ticket(current, " ".join((change.ticket or "").split()))
        with view(store) as queries:
            return queries.sessions(only=[number])[0]

    @router.get("/events", response_model=Page[EventRow])
    def events(parameters: Annotated[EventParameters, Query()]) -> JSONResponse:
        """Events in time order."""
        with view(store) as queries:
            scope = queries.scope(parameters.session, parameters.subagents)
            after = decode_cursor(parameters.cursor, EVENT_CURSOR)
            ids = set(parameters.id) or {""}  # An empty id matches every event.
            found = (
                queries.events(scope, after, parameters.kind, each, parameters.newest_first, parameters.places())
                for each in ids
            )
            rows = heapq.merge(*found, key=itemgetter(0), reverse=parameters.newest_first)
            return FastJsonResponse(page(rows, parameters.limit, parameters.body_limit))

    @router.get("/changes", response_model=Page[EventRow])
    def changes(parameters: Annotated[ChangeParameters, Query()]) -> JSONResponse:
        """Events in the order in which they were stored. One that changes comes again, with a higher `number`."""
        with view(store) as queries:
            after = decode_cursor(parameters.cursor, NUMBER_CURSOR) or parameters.after
            rows = queries.changes(after, queries.scope(parameters.session, parameters.subagents), parameters.places())
            numbered = ((row["number"], row) for row in rows)
            return FastJsonResponse(page(numbered, parameters.limit, parameters.body_limit))

    @router.get("/search", response_model=Page[HitRow])
    def search(parameters: Annotated[SearchParameters, Query()]) -> JSONResponse:
        """Events and terminal lines that hold every term of `q`, newest first. A filter given twice means either."""
        wanted = SearchFilter.parse(
            parameters.kind, parameters.harness, parameters.since, parameters.until, store.clock(), parameters.places()
        )
        with view(store) as queries:
            scope = queries.scope(parameters.session, parameters.subagents)
            rows = queries.search(parameters.q, scope, decode_cursor(parameters.cursor, EVENT_CURSOR), wanted)
            return FastJsonResponse(page(rows, parameters.limit, parameters.body_limit))

    @router.get("/status")
    def status() -> Status:
        """The retention, where each shipper looked, and what was skipped or refused."""
        with view(store) as queries:
            return queries.status()

    return router
