"""OTLP/HTTP, in protobuf and JSON, and the two calls by which our own shippers learn and report their status."""

from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2
from pydantic import ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send

from agenttrail.cleaning import name
from agenttrail.errors import Unavailable
from agenttrail.sending.sink import FolderReport, ShipperReport, Skipped, StoreInfo
from agenttrail.terminal import ACCEPTS_HEADER, LINE_RUN, PAUSE_HEADER
from agenttrail_collector.queries.sessions import REPORTS
from agenttrail_collector.receivers.bodies import Body, TooLarge
from agenttrail_collector.receivers.intake import Undecodable, decoding, receive
from agenttrail_collector.receivers.limits import MAX_REPORT_BYTES, MAX_REQUEST_BYTES, check_declared_size, chunks_of
from agenttrail_collector.receivers.otlp_json import Json
from agenttrail_collector.receivers.otlp_protobuf import Protobuf
from agenttrail_collector.receivers.pipeline import SIGNALS, Receiver, Signal
from agenttrail_collector.receivers.splitting import Encoding

_PROTOBUF = "application/x-protobuf"
_JSON = "application/json"
_ENCODINGS: dict[str, Encoding] = {_PROTOBUF: Protobuf(), _JSON: Json()}
_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    503: code_pb2.UNAVAILABLE,
}


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _reply(request: Request, message: Message, status: int, headers: dict[str, str]) -> Response:
    if _media_type(request) == _JSON:
        return Response(json_format.MessageToJson(message, indent=None), status, headers, _JSON)
    return Response(message.SerializeToString(), status, headers, _PROTOBUF)


def refusal(request: Request, status: int, reason: str) -> Response:
    message = status_pb2.Status(code=_CODES.get(status, code_pb2.INVALID_ARGUMENT), message=reason)
    return _reply(request, message, status, {"Retry-After": "1"} if status == 503 else {})


async def _read(request: Request, body: Body, limit: int) -> bytearray:
    async for chunk in chunks_of(request, limit):
        await body.add(chunk)
    return body.finish()


def _endpoint(receiver: Receiver, signal: Signal) -> Callable[[Request], Awaitable[Response]]:
    async def export(request: Request) -> Response:
        compression = request.headers.get("content-encoding", "identity").lower()
        encoding = _ENCODINGS.get(_media_type(request))
        try:
            check_declared_size(request, MAX_REQUEST_BYTES)
            if not encoding or compression not in ("identity", "gzip"):
                raise HTTPException(415, f"Send {_PROTOBUF} or {_JSON}, plain or with gzip.")
            with closing(Body(receiver.capacity.memory, compression)) as body:
                with decoding(signal):
                    await _read(request, body, MAX_REQUEST_BYTES)
                reply, pause_s = await receive(receiver, signal, encoding, body.content)
            advice = {PAUSE_HEADER: f"{pause_s:.3f}", ACCEPTS_HEADER: LINE_RUN}
            return _reply(request, reply, 200, advice)
        except HTTPException as error:
            return refusal(request, error.status_code, error.detail)
        except Undecodable as error:
            return refusal(request, 400, str(error))
        except TooLarge as error:
            return refusal(request, 413, str(error))
        except Unavailable as error:
            return refusal(request, 503, str(error))

    return export


class OtlpShortcut:
    """Answers OTLP requests ahead of FastAPI, whose layers would cost more than storing a small one does."""

    def __init__(self, app: ASGIApp, receiver: Receiver) -> None:
        self._app = app
        self._endpoints = {f"/v1/{kind}": _endpoint(receiver, signal) for kind, signal in SIGNALS.items()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        endpoint = self._endpoints.get(scope["path"]) if scope.get("method") == "POST" else None
        answer = await endpoint(Request(scope, receive)) if endpoint else self._app
        await answer(scope, receive, send)


def _cleaned(value: Any) -> Any:
    """Return a copy of a report, or of a part of one, with its texts masked."""
    if isinstance(value, str):
        return name(value)
    if isinstance(value, list):
        return [*map(_cleaned, value)]
    if isinstance(value, ShipperReport | FolderReport | Skipped):
        return replace(value, **{key: _cleaned(item) for key, item in vars(value).items()})
    return value


def ingest_routes(receiver: Receiver) -> APIRouter:
    router = APIRouter(tags=["ingest"])
    for kind, signal in SIGNALS.items():  # These describe in OpenAPI what `OtlpShortcut` answers.
        router.add_api_route(f"/v1/{kind}", _endpoint(receiver, signal), methods=["POST"], name=f"OTLP {kind}")

    @router.get("/api/ingest")
    def store_info() -> StoreInfo:
        """The store's identity, to which a shipper's checkpoints belong, and how far back it should read."""
        return receiver.store.store_info()

    @router.post("/api/ingest/report", status_code=204)
    async def report(request: Request) -> None:
        """Where a shipper looked, and what it skipped."""
        with closing(Body(receiver.capacity.memory)) as body:
            try:
                received = REPORTS.validate_json(await _read(request, body, MAX_REPORT_BYTES))
            except ValidationError:
                raise HTTPException(400, "The body is not a shipper's report.") from None
            await run_in_threadpool(receiver.store.report, _cleaned(received))

    return router
