"""Measure a collector's peak memory under the largest OTLP requests that its limits allow, eight at once."""

import gzip
import json
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import grpc
import psutil
from google.protobuf.json_format import ParseDict

from agenttrail_collector.receivers.pipeline import SIGNALS
from scratch import Server, Tool
from table import Row, delays, under

_SENDERS = 8
_TIMEOUT_S = 600
_ROUTES = ("protobuf", "gzip", "chunked", "json", "grpc", "grpc-gzip")
_WORDS = "the quick brown fox jumps over a lazy dog "
_WIDE = "\N{GRINNING FACE}"  # One of these makes Python keep a whole string at four bytes a character.
Document = dict[str, Any]


def _attributes(values: dict[str, str]) -> list[Document]:
    return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]


def _event(number: int, body: str = "", **more: str) -> Document:
    values = {"agenttrail.kind": "message", "agenttrail.id": str(number)} | more
    return {"timeUnixNano": time.time_ns(), "attributes": _attributes(values), "body": {"stringValue": body}}


def _logs(records: list[Document], **shared: str) -> Document:
    resource = {"attributes": _attributes({"service.name": "load", "gen_ai.conversation.id": "load"} | shared)}
    return {"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": records}]}]}


def _spans(spans: list[Document]) -> Document:
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def _text(size: int) -> str:
    return _WIDE + _WORDS * (size // len(_WORDS))


SHAPES: dict[str, Callable[[], Document]] = {
    "66 texts of 1 MB": lambda: _logs([_event(at, _text(999_000)) for at in range(66)]),
    "8 texts of 8 MB": lambda: _logs([_event(at, _text(8_300_000)) for at in range(8)]),
    "one text of 66 MB": lambda: _logs([_event(0, _text(66_000_000))]),
    "100,000 events": lambda: _logs([_event(at, _text(420)) for at in range(100_000)]),
    "66 MB of JSON in an attribute": lambda: _logs([_event(0, **{"agenttrail.data": f"[{'[],' * 22_000_000}0]"})]),
    "a resource shared by 100,000": lambda: _logs([{}] * 100_000, **{f"k{at}": "" for at in range(400)}),
    "one span of 990,000 events": lambda: _spans([{"events": [{}] * 990_000}]),
    "10 spans of 99,000 events": lambda: _spans([{"events": [{}] * 99_000}] * 10),
}


def _sender(server: Server, port: int, route: str, document: Document) -> Callable[[], str]:
    """Return a function that sends the request once, and gives the status of its answer."""
    name = "logs" if "resourceLogs" in document else "traces"
    if route == "json":
        body, headers = json.dumps(document).encode(), {"Content-Type": "application/json"}
    else:
        body = ParseDict(document, SIGNALS[name].request()).SerializeToString()
        headers = {"Content-Type": "application/x-protobuf"}
    if route == "gzip":
        body, headers = gzip.compress(body, 1), headers | {"Content-Encoding": "gzip"}

    def over_http() -> str:
        content = (body[at : at + 2**20] for at in range(0, len(body), 2**20)) if route == "chunked" else body
        url = f"http://{server.address}/v1/{name}"
        return str(server.api.post(url, content=content, headers=headers, timeout=_TIMEOUT_S).status_code)

    def over_grpc() -> str:
        compression = grpc.Compression.Gzip if route == "grpc-gzip" else None
        with grpc.insecure_channel(
            f"127.0.0.1:{port}", [("grpc.use_local_subchannel_pool", 1)], compression
        ) as channel:
            export = channel.unary_unary(f"/{SIGNALS[name].service}/Export")
            return str(export.future(body, _TIMEOUT_S, [("authorization", f"Bearer {server.token}")]).code().name)

    return over_grpc if route.startswith("grpc") else over_http


def _time_small_requests(send: Callable[[], str], done: threading.Event) -> list[float]:
    waits = []
    while not done.wait(0.1):
        began = time.monotonic()
        waits.append((time.monotonic() - began) * 1000 if send() in ("200", "OK") else float("inf"))
    return waits


def load(shape: str, routes: Sequence[str], senders: int = _SENDERS) -> tuple[float, Counter[str], list[float]]:
    """Return a new collector's peak in MB, its answers, and the milliseconds that small requests took meanwhile."""
    with Tool().serving() as server, ThreadPoolExecutor(senders + 2) as pool:
        ports = {each.laddr.port for each in server.process.net_connections() if each.status == psutil.CONN_LISTEN}
        (grpc_port,) = ports - {int(server.address.rpartition(":")[2])}
        sender, document, done = partial(_sender, server, grpc_port), SHAPES[shape](), threading.Event()
        large = [sender(route, document) for route in routes]
        live = _logs([_event(0, "A live line", **{"gen_ai.conversation.id": "live"})])
        small = [pool.submit(_time_small_requests, sender(route, live), done) for route in ("protobuf", "grpc")]
        try:
            answers = Counter(pool.map(lambda at: large[at % len(large)](), range(senders)))
        finally:
            done.set()
        waits = [wait for each in small for wait in each.result()]
        peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[0]
    return int(peak_kib) * 1024 / 1e6, answers, waits


def overload() -> Iterator[Row]:
    waits = []
    for shape in SHAPES:
        peak, answers, more = load(shape, _ROUTES)
        waits += more
        summary = ", ".join(f"{count} {status}" for status, count in sorted(answers.items()))
        yield under(f"Peak memory, {_SENDERS} requests of {shape}", peak, 500, "MB", f" ({summary})")
    yield delays("A small request meanwhile", waits, 95, 1000)
