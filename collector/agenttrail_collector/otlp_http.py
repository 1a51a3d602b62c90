"""OTLP/HTTP, in protobuf and JSON, and the two calls by which our own shippers learn and report their status."""

import base64
import gzip
import io
import json
import zlib
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from google.rpc import code_pb2, status_pb2
from pydantic import ValidationError

from agenttrail.cleaning import name, repair
from agenttrail.delivery import Destination, FolderReport, ShipperReport, Skipped
from agenttrail.errors import Unavailable
from agenttrail.terminal import PAUSE_HEADER
from agenttrail_collector.fields import json_exceeds
from agenttrail_collector.ingest import SIGNALS, TOO_MANY_FIELDS, Receiver, Signal, TooMany, undecodable
from agenttrail_collector.limits import MAX_FIELDS, MAX_REPORT_BYTES, MAX_REQUEST_BYTES, read_body, too_large
from agenttrail_collector.queries import REPORTS

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_PIECE_BYTES = 2**15
_HEX_IDS = ("traceId", "spanId", "parentSpanId")
_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    503: code_pb2.UNAVAILABLE,
}


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _reply(request: Request, message: Message, status: int = 200) -> Response:
    headers = {"Retry-After": "1"} if status == 503 else {}
    if _media_type(request) == _JSON:
        return Response(json_format.MessageToJson(message, indent=None), status, headers, _JSON)
    return Response(message.SerializeToString(), status, headers, _PROTOBUF)


def refusal(request: Request, status: int, reason: str) -> Response:
    return _reply(
        request, status_pb2.Status(code=_CODES.get(status, code_pb2.INVALID_ARGUMENT), message=reason), status
    )


def _repaired(value: Any) -> Any:
    """Protobuf crashes on a lone surrogate, wherever it is."""
    return [*map(_repaired, value)] if isinstance(value, list) else repair(value) if isinstance(value, str) else value


def _as_protobuf_json(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """OTLP writes ids in hex, where protobuf's own JSON has base64."""
    values = {repair(key): _repaired(value) for key, value in pairs}
    return values | {key: base64.b64encode(bytes.fromhex(values[key])).decode() for key in _HEX_IDS if values.get(key)}


def _unzipped(body: bytes) -> bytes:
    """Stop soon after the limit. Asking for that much at once would set it all aside, for every small request."""
    pieces = iter(partial(gzip.GzipFile(fileobj=io.BytesIO(body)).read, _PIECE_BYTES), b"")
    return b"".join(islice(pieces, MAX_REQUEST_BYTES // _PIECE_BYTES + 1))


def _decode(signal: Signal, body: bytes, media_type: str, encoding: str) -> Message:
    if media_type not in (_PROTOBUF, _JSON) or encoding not in ("identity", "gzip"):
        raise HTTPException(415, f"Send {_PROTOBUF} or {_JSON}, plain or with gzip.")
    try:
        if encoding == "gzip":
            body = _unzipped(body)
        if len(body) > MAX_REQUEST_BYTES:
            raise too_large(MAX_REQUEST_BYTES)
        if media_type == _PROTOBUF:
            return signal.parse(body)
        if json_exceeds(MAX_FIELDS, body):
            raise TooMany(TOO_MANY_FIELDS)
        document = {**json.loads(body.decode("utf-8-sig") or "{}", object_pairs_hook=_as_protobuf_json)}
        return json_format.ParseDict(document, signal.request(), ignore_unknown_fields=True)
    except (
        DecodeError,
        json_format.ParseError,
        OSError,
        EOFError,
        zlib.error,
        ArithmeticError,
        ValueError,
        TypeError,
        RecursionError,
    ) as error:
        raise HTTPException(400, undecodable(signal, error)) from None


def _endpoint(receiver: Receiver, signal: Signal) -> Callable[[Request], Awaitable[Response]]:
    def take(body: bytes, media_type: str, encoding: str) -> Message:
        return receiver.export(signal, _decode(signal, body, media_type, encoding))

    async def export(request: Request) -> Response:
        encoding = request.headers.get("content-encoding", "identity").lower()
        try:
            body = await read_body(request, MAX_REQUEST_BYTES)
            reply = _reply(request, await run_in_threadpool(take, body, _media_type(request), encoding))
            reply.headers[PAUSE_HEADER] = f"{receiver.pace.pause_s:.3f}"
            return reply
        except HTTPException as error:
            return refusal(request, error.status_code, error.detail)
        except TooMany as error:
            return refusal(request, 413, str(error))
        except Unavailable as error:
            return refusal(request, 503, str(error))

    return export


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
    for kind, signal in SIGNALS.items():
        router.add_api_route(f"/v1/{kind}", _endpoint(receiver, signal), methods=["POST"], name=f"OTLP {kind}")

    @router.get("/api/ingest")
    def destination() -> Destination:
        """What a shipper's checkpoints hold for, and how far back it should read."""
        return receiver.store.destination()

    @router.post("/api/ingest/report", status_code=204)
    async def report(request: Request) -> None:
        """Where a shipper looked, and what it skipped."""
        try:
            received = REPORTS.validate_json(await read_body(request, MAX_REPORT_BYTES))
        except ValidationError:
            raise HTTPException(400, "The body is not a shipper's report.") from None
        await run_in_threadpool(receiver.store.report, _cleaned(received))

    return router
