"""Requests that are each inside every limit, against a real `collect`, over HTTP and gRPC at once."""

import gzip
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue

import grpc
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from agenttrail.otlp.encoding import encode_logs
from agenttrail_cli.wiring.receiving import receiver_for
from agenttrail_collector.auth.access import Access
from agenttrail_collector.receivers.grpc import GrpcServer
from agenttrail_collector.receivers.http import ingest_routes
from agenttrail_collector.receivers.pipeline import SIGNALS
from agenttrail_collector.server.listening import listen
from support.harnesses.logs import event
from support.world import PATIENCE_S, World, run_async

MIB = 2**20
PROTOBUF = {"Content-Type": "application/x-protobuf"}
EXPORT = f"/{SIGNALS['logs'].service}/Export"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("overload"))
    yield world.serve("collect")
    world.close()


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}") as channel:
        yield channel


def request(session, text):
    logs = encode_logs([event("message", 0, session)])
    logs.resource_logs[0].scope_logs[0].log_records[0].body.string_value = text
    return logs.SerializeToString()


def padded(session, size):
    """Return a request of about that size which is little work. The rest is a field that OTLP does not have."""
    return request(session, "Hello") + (b"\x7a\x80\x80\x40" + bytes(MIB)) * (size // MIB)


def call(server, method, body, **options):
    return method.future(body, PATIENCE_S, [("authorization", f"Bearer {server.token}")], **options)


def post(server, body, **headers):
    return server.client.post("/v1/logs", content=body, headers=PROTOBUF | headers)


@pytest.mark.linux
def test_eight_of_the_largest_requests_are_taken_or_put_off_within_500_mb(server, channel):
    body = request("large", "\N{GRINNING FACE}" + "word " * 13_000_000)
    zipped = gzip.compress(body, 1)
    senders = [
        lambda: post(server, body).status_code,
        lambda: post(server, (body[at : at + MIB] for at in range(0, len(body), MIB))).status_code,
        lambda: post(server, zipped, **{"Content-Encoding": "gzip"}).status_code,
        lambda: call(server, channel.unary_unary(EXPORT), body).code().name,
    ]
    with ThreadPoolExecutor(8) as pool:
        answers = set(pool.map(lambda send: send(), senders * 2))

    (peak_kib,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())
    assert int(peak_kib) * 1024 < 500e6
    assert (answers <= {200, "OK", 503, "UNAVAILABLE"}, len(server.items("events", session="large"))) == (True, 1)


def test_senders_that_stall_hold_up_no_other(server, channel):
    silence, head = SimpleQueue(), f"POST /v1/logs HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {server.token}\r\n"
    with ExitStack() as held:
        stalled = []
        for _ in range(8):
            stalled.append(call(server, channel.stream_unary(EXPORT), iter(silence.get, None)))
            held.callback(silence.put, None)
            client = held.enter_context(socket.create_connection(("127.0.0.1", server.port), PATIENCE_S))
            client.sendall(
                f"{head}Content-Type: application/x-protobuf\r\nContent-Length: {64 * MIB}\r\n\r\nx".encode()
            )

        for size in (0, 3 * MIB):
            assert post(server, padded("patient", size)).status_code == 200
            assert call(server, channel.unary_unary(EXPORT), padded("patient", size)).code() == grpc.StatusCode.OK
        assert not any(each.done() for each in stalled)


def test_both_ports_share_the_room_and_small_requests_have_their_own(world, monkeypatch):
    from agenttrail_collector.receivers.bodies import TIERS, Body

    monkeypatch.setattr("agenttrail_collector.receivers.bodies.SLOW_S", float("inf"))
    with world.store() as store, ExitStack() as held:
        receiver, access = receiver_for(store), Access("token")
        port = (listener := listen("127.0.0.1", 0)).getsockname()[1]
        held.callback(GrpcServer(receiver, access, listener).stop, 0)
        export = held.enter_context(grpc.insecure_channel(f"127.0.0.1:{port}")).unary_unary(EXPORT)
        (app := FastAPI()).include_router(ingest_routes(receiver))
        client = held.enter_context(TestClient(app))

        def answers(size):
            reply = client.post("/v1/logs", content=padded("s", size), headers=PROTOBUF)
            code = export.future(padded("s", size), PATIENCE_S, [("authorization", "Bearer token")]).code()
            return reply.status_code, reply.headers.get("Retry-After"), code.name

        holders = [Body(receiver.capacity.memory) for _ in range(2)]
        for holder in holders:
            run_async(holder.add(bytes(TIERS[-1].total // 2)))
        assert [answers(size) for size in (0, MIB, 3 * MIB)] == [(200, None, "OK")] * 2 + [(503, "1", "UNAVAILABLE")]
        holders[0].close()
        assert answers(3 * MIB) == (200, None, "OK")


@pytest.mark.parametrize("compression", list(grpc.Compression))
def test_calls_on_one_connection_each_get_their_own_answer(server, channel, compression):
    export = channel.unary_unary(EXPORT, response_deserializer=SIGNALS["logs"].response.FromString)
    requests = [SIGNALS["logs"].request(resource_logs=[{"scope_logs": [{"log_records": [{}] * n}]}]) for n in range(30)]
    calls = [call(server, export, each.SerializeToString(), compression=compression) for each in requests]

    assert [each.result().partial_success.rejected_log_records for each in calls] == list(range(30))


def test_a_call_that_is_not_one_otlp_message_is_refused_and_the_connection_goes_on(server, channel):
    assert call(server, channel.unary_unary("/some.Other/Method"), b"").code() == grpc.StatusCode.UNIMPLEMENTED
    assert call(server, channel.stream_unary(EXPORT), iter([b"", b""])).code() == grpc.StatusCode.INVALID_ARGUMENT
    assert call(server, channel.unary_unary(EXPORT), b"").code() == grpc.StatusCode.OK
