"""The HTTP application: OTLP and any other routes behind the guard, and the open pages beside them."""

from collections.abc import Sequence
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp

from agenttrail.errors import AgenttrailError, NotFound, Unavailable
from agenttrail_collector.auth.access import Access
from agenttrail_collector.auth.device_sign_in import DeviceSignIn
from agenttrail_collector.receivers.http import OtlpShortcut, ingest_routes
from agenttrail_collector.receivers.limits import SmallBodies
from agenttrail_collector.receivers.pipeline import Receiver
from agenttrail_collector.server.guard import Guard


def create_api(receiver: Receiver, routers: Sequence[APIRouter]) -> FastAPI:
    """Return the routes that need a credential. Serve them only through `guarded`."""
    api = FastAPI(
        title="agenttrail",
        version=version("agenttrail"),
        docs_url=None,  # FastAPI's own documentation pages load scripts from the internet.
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    for router in (ingest_routes(receiver), *routers):
        api.include_router(router)

    @api.exception_handler(AgenttrailError)
    def explain(request: Request, error: AgenttrailError) -> JSONResponse:
        status = 404 if isinstance(error, NotFound) else 503 if isinstance(error, Unavailable) else 400
        return JSONResponse({"detail": str(error)}, status)

    @api.exception_handler(RequestValidationError)
    def explain_input(request: Request, error: RequestValidationError) -> JSONResponse:
        """Name each fault without echoing the input, which may not be valid text."""
        faults = (f"{each['loc'][-1]}: {each['msg'].removeprefix('Value error, ')}" for each in error.errors())
        return JSONResponse({"detail": "; ".join(faults)}, 422)

    return api


def guarded(api: FastAPI, receiver: Receiver, pages: ASGIApp, access: Access, devices: DeviceSignIn) -> ASGIApp:
    return Guard(OtlpShortcut(SmallBodies(api), receiver), pages, access, devices)
