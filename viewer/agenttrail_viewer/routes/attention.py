"""The API for which agents need a person."""

from fastapi import APIRouter

from agenttrail_collector.alerts.attention import Need, needs
from agenttrail_collector.store.writer import Store
from agenttrail_viewer.paging import Page
from agenttrail_viewer.views import view


def attention_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["read"])

    @router.get("/attention")
    def attention() -> Page[Need]:
        """The sessions that need a person, one for each agent, the longest wait first."""
        with view(store) as queries:
            return {"items": needs(queries, store.clock()), "next": None}

    return router
