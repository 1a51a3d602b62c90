"""Input past each limit in docs/performance.md, against a real `collect`."""

import gzip
import json
import socket
import threading
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import grpc
import pytest
import uvicorn
from fastapi import FastAPI
from google.rpc.status_pb2 import Status
from websockets.exceptions import ConnectionClosedError
from websockets.sync.client import connect

from agenttrail import cleaning, terminal
from agenttrail.errors import Unavailable
from agenttrail_collector.database import matching
from agenttrail_collector.queries.sessions import reading
from agenttrail_collector.receivers import bodies, limits
from agenttrail_collector.receivers.pipeline import SIGNALS
from agenttrail_collector.server.connection import LimitedConnection
from agenttrail_shippers import jsonl
from agenttrail_shippers.acp import connection
from agenttrail_shippers.hooks import spool
from agenttrail_viewer.views import TIME_LIMIT_S
from support.world import PATIENCE_S, World, eventually

MIB = 2**20
PROTOBUF = {"Content-Type": "application/x-protobuf"}
JSON = {"Content-Type": "application/json"}
EXPORT = f"/{SIGNALS['logs'].service}/Export"
BODIES = [
    ("POST /v1/logs", 64),
    ("POST /api/ingest/report", 4),
    ("POST /api/bookmarks", 1),
    ("PATCH /api/bookmarks/b", 1),
    ("PUT /api/sessions/s/ticket", 1),
    ("POST /mcp", 1),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("limits"))
    yield world.serve("collect")
    world.close()


def opened(port):
    return socket.create_connection(("127.0.0.1", port), PATIENCE_S)


def status_on(client):
    client.request("GET", "/healthz")
    with client.getresponse() as reply:
        reply.read()
        return reply.status


def over_grpc(server, body, **options):
    with grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}") as channel, pytest.raises(grpc.RpcError) as raised:
        channel.unary_unary(EXPORT)(body, PATIENCE_S, [("authorization", f"Bearer {server.token}")], **options)
    return raised.value.code(), raised.value.details()


@pytest.mark.parametrize(("route", "mebibytes"), BODIES)
def test_a_body_that_is_declared_too_large_is_refused_before_it_is_sent(server, route, mebibytes):
    headers = f"Host: h\r\nAuthorization: Bearer {server.token}\r\nConnection: close"
    with opened(server.port) as client:
        client.sendall(f"{route} HTTP/1.1\r\n{headers}\r\nContent-Length: {mebibytes * MIB + 1}\r\n\r\n".encode())
        reply = client.makefile("rb").read()

    assert (reply[:12], f"{mebibytes} MiB at most".encode() in reply) == (b"HTTP/1.1 413", True)


@pytest.mark.parametrize(("extra", "status"), [(0, 422), (1, 413)])
def test_a_body_of_no_declared_length_is_counted(server, extra, status):
    pieces = iter([b"{}", b" " * (MIB - 2 + extra)])

    assert server.client.post("/api/bookmarks", content=pieces, headers=JSON).status_code == status


def test_size_is_measured_after_decompression(server):
    large = bytes(64 * MIB + 1)
    reply = server.client.post("/v1/logs", content=gzip.compress(large, 1), headers=JSON | {"Content-Encoding": "gzip"})
    code, reason = over_grpc(server, large, compression=grpc.Compression.Gzip)

    assert (reply.status_code, "64 MiB at most" in reply.json()["message"]) == (413, True)
    assert code == grpc.StatusCode.RESOURCE_EXHAUSTED, reason


def test_too_many_records_are_refused_whole(server):
    request, reason = SIGNALS["logs"].request(), "A request can hold 100,000 records at most."
    request.resource_logs.add().scope_logs.add(log_records=[{}] * 100_001)
    reply = server.client.post("/v1/logs", content=request.SerializeToString(), headers=PROTOBUF)

    assert (reply.status_code, Status.FromString(reply.content).message) == (413, reason)
    assert over_grpc(server, request.SerializeToString()) == (grpc.StatusCode.RESOURCE_EXHAUSTED, reason)


def test_too_many_fields_are_refused_before_they_are_decoded(server):
    body, reason = b"\x0a\x00" * 2_000_001, "A request can hold 2,000,000 fields at most."
    reply = server.client.post("/v1/logs", content=b'{"resourceLogs": [' + b"{}," * 10**6 + b"{}]}", headers=JSON)
    assert (reply.status_code, reply.json()["message"]) == (413, reason)

    reply = server.client.post("/v1/traces", content=body, headers=PROTOBUF)
    assert (reply.status_code, Status.FromString(reply.content).message) == (413, reason)
    assert over_grpc(server, body) == (grpc.StatusCode.RESOURCE_EXHAUSTED, reason)


def test_deep_nesting_is_refused(server):
    request, value = SIGNALS["logs"].request(), {}
    inner = request.resource_logs.add().scope_logs.add().log_records.add().body
    for _ in range(50):
        inner, value = inner.array_value.values.add(), {"arrayValue": {"values": [value]}}
    document = json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": value}]}]}]})

    for body, headers in ((request.SerializeToString(), PROTOBUF), (document, JSON), ("[" * 100_000, JSON)):
        reply = server.client.post("/v1/logs", content=body, headers=headers)
        assert (reply.status_code, "nested over 100 deep" in reply.text) == (400, True)
    code, reason = over_grpc(server, request.SerializeToString())
    assert (code, "nested over 100 deep" in reason) == (grpc.StatusCode.INVALID_ARGUMENT, True)
    for route, _ in BODIES[1:]:
        reply = server.client.request(*route.split(), content="[" * 100_000, headers=JSON)
        assert reply.status_code == 400, (route, reply.text)


@pytest.mark.parametrize("path", ["/api/live", "/api/terminals/live"])
def test_a_long_websocket_message_closes_the_socket(server, path):
    headers = {"Authorization": f"Bearer {server.token}"}
    with connect(f"ws://127.0.0.1:{server.port}{path}", additional_headers=headers, open_timeout=PATIENCE_S) as client:
        client.send(" " * (2**16 + 1))
        with pytest.raises(ConnectionClosedError, match=r"1009 \(message too big\).*65536"):
            list(client)


@pytest.mark.parametrize("start", [b"GET /", b"GET / HTTP/1.1\r\nName: "])
def test_endless_headers_are_refused(server, start):
    with opened(server.port) as client:
        client.sendall(start.ljust(2**16 + 1, b"x"))

        assert client.recv(12) == b"HTTP/1.1 400"


def test_headers_are_counted_for_each_request_of_a_connection(server):
    with closing(HTTPConnection("127.0.0.1", server.port, PATIENCE_S)) as client:
        for _ in range(3):
            client.request("GET", "/healthz", headers={"Padding": "x" * 60_000})
            assert client.getresponse().read() == b'{"status":"ok"}'


@pytest.mark.parametrize("chunked", [False, True])
def test_a_request_that_offers_another_protocol_is_read_whole_and_answered_in_this_one(server, chunked):
    body = b'{"resourceLogs": [{"scopeLogs": [{"logRecords": [{}, {}]}]}]}'
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    with closing(HTTPConnection("127.0.0.1", server.port, PATIENCE_S)) as client:
        for _ in range(2):
            headers = offer | JSON | {"Authorization": f"Bearer {server.token}"}
            client.request("POST", "/v1/logs", iter([body]) if chunked else body, headers)
            assert json.load(client.getresponse())["partialSuccess"]["rejectedLogRecords"] == "2"


def test_connections_past_the_limit_are_turned_away_and_those_before_it_go_on(server):
    def health():
        with opened(server.port) as client:
            client.sendall(b"GET /healthz HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n")
            return client.recv(1000)

    def grpc_greets(client):
        client.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0")
        try:
            return bool(client.recv(9))
        except ConnectionError:
            return False

    limits.allow_descriptors()
    with ExitStack() as held:
        early = held.enter_context(closing(HTTPConnection("127.0.0.1", server.port, PATIENCE_S)))
        assert status_on(early) == 200
        for _ in range(500):
            held.enter_context(opened(server.port))
        reply = health()
        assert (reply[:12], b"has 500 connections" in reply, status_on(early)) == (b"HTTP/1.1 503", True, 200)
    eventually(lambda: health().startswith(b"HTTP/1.1 200"))
    with ExitStack() as held:
        greeted = [grpc_greets(held.enter_context(opened(server.grpc_port))) for _ in range(510)]
    assert 490 < sum(greeted) <= 500  # Earlier tests' channels may still be closing.


def test_a_connection_that_never_asks_anything_is_closed(monkeypatch):
    monkeypatch.setattr("agenttrail_collector.server.connection.FIRST_REQUEST_S", 0)
    web = uvicorn.Server(uvicorn.Config(FastAPI(), http=LimitedConnection, log_config=None, lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener, opened(listener.getsockname()[1]) as client:
        (thread := threading.Thread(target=web.run, args=[[listener]], daemon=True)).start()
        assert client.recv(1) == b""
        web.should_exit = True
        thread.join()


def test_a_query_that_runs_too_long_is_stopped(world):
    endless = "WITH RECURSIVE n (at) AS (SELECT 1 UNION ALL SELECT at + 1 FROM n) SELECT count(*) FROM n"
    world.sync()
    with (
        pytest.raises(Unavailable, match=r"took over 0\.01 s\. Narrow it down"),
        reading(world.data / "store.db", time_limit_s=0.01) as queries,
    ):
        queries.db.execute(endless)


@pytest.mark.parametrize(
    ("what", "limit"),
    [
        ("An OTLP request", f"{limits.MAX_REQUEST_BYTES // MIB} MiB"),
        ("Records in an OTLP request", f"{limits.MAX_RECORDS:,}"),
        ("Fields in an OTLP request", f"{limits.MAX_FIELDS:,}"),
        ("Resources of an OTLP request", f"{limits.MAX_SHARED_BYTES // 2**30} GiB"),
        ("One OTLP record", f"{limits.MAX_RECORD_BYTES // MIB} MiB or {limits.MAX_RECORD_FIELDS:,} fields"),
        ("One OTLP resource", f"{limits.MAX_RESOURCE_BYTES // MIB} MiB"),
        ("Bodies in flight", f"{sum(tier.total for tier in bodies.TIERS) // MIB} MiB"),
        ("Nesting in an OTLP request", f"{limits.MAX_NESTING} messages"),
        ("A shipper's report", f"{limits.MAX_REPORT_BYTES // MIB} MiB"),
        ("Any other body", f"{limits.MAX_API_BYTES // MIB} MiB"),
        ("A request's URL and headers", f"{limits.MAX_HEAD_BYTES // 1024} KiB"),
        ("A WebSocket message", f"{limits.MAX_SOCKET_MESSAGE_BYTES // 1024} KiB"),
        ("HTTP and WebSocket connections", f"{limits.MAX_CONNECTIONS}"),
        ("Silence before", f"{limits.FIRST_REQUEST_S} s"),
        ("A query", f"{TIME_LIMIT_S} s"),
        ("A search", f"{matching.MAX_QUERY} characters"),
        ("A line of a log", f"{jsonl.LONG_LINE // MIB} MiB"),
        ("A line of ACP", f"{connection.LONGEST_LINE // MIB} MiB"),
        ("A hook's payload", f"{spool.MAX_PAYLOAD_BYTES // MIB} MiB"),
        ("A terminal's line", f"{terminal.MAX_LINE:,} characters"),
        ("An event's text", f"{cleaning.MAX_BODY:,} characters"),
    ],
)
def test_the_manual_states_the_limit(what, limit):
    _, _, section = (Path(__file__).parents[3] / "docs/performance.md").read_text().partition("\n## Limits\n")
    rows = (line.split(" | ") for line in section.splitlines())

    assert [row[1] for row in rows if row[0].startswith(f"| {what}")] == [limit]
