"""The HTTP application: the JSON API and OTLP behind the guard, and the pages beside them."""

from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from agenttrail.errors import AgenttrailError, NotFound, Unavailable
from agenttrail.settings import Settings
from agenttrail_collector.auth.access import Access
from agenttrail_collector.auth.sign_in import SignIn
from agenttrail_collector.receivers.http import ingest_routes
from agenttrail_collector.receivers.limits import SmallBodies
from agenttrail_collector.receivers.pipeline import Receiver
from agenttrail_collector.server.guard import Guard
from agenttrail_viewer.api import api_routes
from agenttrail_viewer.attention import attention_routes
from agenttrail_viewer.bookmarks import bookmark_routes
from agenttrail_viewer.live_terminals import live_terminal_routes
from agenttrail_viewer.overview import overview_routes
from agenttrail_viewer.pages import pages_app
from agenttrail_viewer.terminals import terminal_routes


class _Mcp:
    """The SDK takes a second to import, so the first request to need it pays."""

    def __init__(self, store_path: Path) -> None:
        self._store_path = store_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        module = await run_in_threadpool(import_module, "agenttrail_viewer.mcp_server")
        await module.answer(self._store_path, scope, receive, send)


def create_app(receiver: Receiver, access: Access, settings: Settings, extra: Sequence[APIRouter] = ()) -> ASGIApp:
    store = receiver.store
    # FastAPI's own documentation pages load scripts from the internet.
    app = FastAPI(
        title="agenttrail",
        version=version("agenttrail"),
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.include_router(ingest_routes(receiver))  # Routes are tried in order, and these are the busiest.
    app.include_router(api_routes(store, receiver.pace))
    app.include_router(attention_routes(store))
    app.include_router(bookmark_routes(store))
    app.include_router(overview_routes(store))
    app.include_router(terminal_routes(store))
    app.include_router(live_terminal_routes(store))
    for router in extra:
        app.include_router(router)
    app.router.routes.append(Route("/mcp", _Mcp(store.path), methods=["POST"]))

    @app.exception_handler(AgenttrailError)
    def explain(request: Request, error: AgenttrailError) -> JSONResponse:
        status = 404 if isinstance(error, NotFound) else 503 if isinstance(error, Unavailable) else 400
        return JSONResponse({"detail": str(error)}, status)

    @app.exception_handler(RequestValidationError)
    def explain_input(request: Request, error: RequestValidationError) -> JSONResponse:
        """Name each fault without echoing the input, which may not be valid text."""
        faults = (f"{each['loc'][-1]}: {each['msg'].removeprefix('Value error, ')}" for each in error.errors())
        return JSONResponse({"detail": "; ".join(faults)}, 422)

    @app.get("/api/grafana", tags=["read"])
    async def grafana() -> dict[str, str | None]:
        """Where the pages link to Grafana, if there is one."""
        return {"url": settings.grafana_url}

    return Guard(SmallBodies(app), pages_app(SignIn(access, settings.home)), access)
