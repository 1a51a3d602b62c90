"""All the routes that the viewer adds to the collector's HTTP application, behind its guard."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool
from starlette.routing import Route
from starlette.types import Receive, Scope, Send
from typing_extensions import TypedDict

from agenttrail_collector.receivers.pacing import Pace
from agenttrail_collector.store.writer import Store
from agenttrail_viewer.live.revisions import revision_routes
from agenttrail_viewer.live.terminals import live_terminal_routes
from agenttrail_viewer.routes.api import api_routes
from agenttrail_viewer.routes.attention import attention_routes
from agenttrail_viewer.routes.bookmarks import bookmark_routes
from agenttrail_viewer.routes.edits import edit_routes
from agenttrail_viewer.routes.harnesses import HarnessRow, harness_routes
from agenttrail_viewer.routes.money import money_routes
from agenttrail_viewer.routes.outline import outline_routes
from agenttrail_viewer.routes.overview import overview_routes
from agenttrail_viewer.routes.terminals import terminal_routes
from agenttrail_viewer.routes.usage import usage_routes
from agenttrail_viewer.session_file.route import session_file_routes


class _LazyMcp:
    """The MCP SDK takes a second to import, so it is imported by the first request that needs it."""

    def __init__(self, store_path: Path) -> None:
        self._store_path = store_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        module = await run_in_threadpool(import_module, "agenttrail_viewer.mcp_server")
        await module.answer(self._store_path, scope, receive, send)


class GrafanaAddress(TypedDict):
    url: str | None


def _grafana_routes(grafana_url: str | None) -> APIRouter:
    router = APIRouter()

    @router.get("/api/grafana", tags=["read"])
    async def grafana() -> GrafanaAddress:
        """Where the pages link to Grafana, if there is one."""
        return {"url": grafana_url}

    return router


def viewer_routes(
    store: Store, pace: Pace, grafana_url: str | None, harnesses: Sequence[HarnessRow]
) -> list[APIRouter]:
    return [
        api_routes(store),
        revision_routes(store, pace),
        outline_routes(store),
        attention_routes(store),
        bookmark_routes(store),
        overview_routes(store),
        edit_routes(store),
        session_file_routes(store),
        money_routes(store),
        usage_routes(store),
        terminal_routes(store),
        live_terminal_routes(store, pace),
        _grafana_routes(grafana_url),
        harness_routes(harnesses),
        APIRouter(routes=[Route("/mcp", _LazyMcp(store.path), methods=["POST"])]),
    ]
