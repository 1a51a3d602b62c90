"""The API for which agents need a person, and for marking what that person has seen."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse
from pydantic import AwareDatetime, BaseModel, ConfigDict

from agenttrail_collector.alerts.attention import Need, needs
from agenttrail_collector.alerts.inbox import InboxRow, inbox
from agenttrail_collector.sessions.rows import SessionRow
from agenttrail_collector.store.marking import Seen, mark
from agenttrail_collector.store.writer import Store
from agenttrail_viewer.paging import Page
from agenttrail_viewer.views import FastJsonResponse, view


class SeenRow(BaseModel):
    """These fields of the row that the person saw. A turn or a failure that came later is not marked."""

    model_config = ConfigDict(extra="forbid")

    turn_ended_at: AwareDatetime | None = None
    state_since: AwareDatetime | None = None

    def seen(self) -> Seen | None:
        times = (each.isoformat() if each else None for each in (self.turn_ended_at, self.state_since))
        return Seen(*times) if self.model_fields_set else None


def attention_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.get("/attention", tags=["read"])
    def attention() -> Page[Need]:
        """The sessions that need a person, one for each agent: the waiting and then the others, the longest first."""
        with view(store) as queries:
            return {"items": needs(queries, store.clock()), "next": None}

    @router.get("/inbox", tags=["read"], response_model=Page[InboxRow])
    def agents_in_order(
        rest: Annotated[bool, Query(description="Add the other active agents, the oldest first.")] = False,
    ) -> JSONResponse:
        """A session for each agent, in the wall's order: the waiting, other trouble, and the unread, newest first."""
        with view(store) as queries:
            return FastJsonResponse({"items": inbox(queries, store.clock(), rest), "next": None})

    def marked(reference: str, row: SeenRow | None, dismiss: bool) -> SessionRow:
        with view(store) as queries:
            (number,) = queries.find(reference)
            key = queries.session(number).key
        mark(store, key, row.seen() if row else None, dismiss)
        with view(store) as queries:
            return queries.sessions(only=queries.find(key))[0]

    @router.post("/sessions/{session:path}/read", tags=["mark"])
    def mark_as_read(session: str, row: SeenRow | None = None) -> SessionRow:
        """Mark a session's last turn as read. With no body, that is whichever turn has ended by now."""
        return marked(session, row, dismiss=False)

    @router.post("/sessions/{session:path}/dismiss", tags=["mark"])
    def dismiss(session: str, row: SeenRow | None = None) -> SessionRow:
        """Mark a session as read. If it has failed or is lost, it also needs no person until that happens again."""
        return marked(session, row, dismiss=True)

    return router
