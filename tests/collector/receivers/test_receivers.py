"""OTLP against a real `collect`, with the OpenTelemetry SDK as an independent client."""

import gzip
import json
import sqlite3

import grpc
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from agenttrail.otlp.encoding import encode_logs
from support.harnesses.logs import START, event
from support.world import PATIENCE_S, World

PROTOBUF = {"Content-Type": "application/x-protobuf"}
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("receivers"))
    yield world
    world.close()


@pytest.fixture(scope="module")
def server(world):
    return world.serve("collect")


def export_logs(server, body, token=None):
    with grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}") as channel:
        method = channel.unary_unary("/opentelemetry.proto.collector.logs.v1.LogsService/Export")
        try:
            method(body, metadata=[("authorization", f"Bearer {token or server.token}")], timeout=PATIENCE_S)
        except grpc.RpcError as error:
            return error.code()
    return grpc.StatusCode.OK


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_a_span_from_the_sdk_becomes_an_event(server, transport):
    headers = {"authorization": f"Bearer {server.token}"}
    if transport == "http":
        exporter = HttpExporter(f"{server.url}/v1/traces", headers=headers, timeout=PATIENCE_S)
    else:
        options = {"insecure": True, "compression": grpc.Compression.Gzip, "timeout": PATIENCE_S}
        exporter = GrpcExporter(f"127.0.0.1:{server.grpc_port}", headers=headers, **options)
    provider = TracerProvider(resource=Resource({"service.name": "my-agent"}))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    attributes = {
        "agenttrail.kind": "tool_result",
        "agenttrail.id": "1",
        "gen_ai.conversation.id": transport,
        "gen_ai.tool.name": "grep",
    }
    provider.get_tracer("test").start_span("execute_tool grep", attributes=attributes).end()
    provider.shutdown()

    assert [(row["harness"], row["kind"], row["tool"]) for row in server.items("events", session=transport)] == [
        ("my-agent", "tool_result", "grep")
    ]


def test_gzipped_json_is_taken_in_part_masked_and_answered_in_json(server):
    def record(kind, **more):
        values = {"agenttrail.kind": kind, "agenttrail.id": kind, "gen_ai.conversation.id": "json"}
        attributes = [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]
        return {
            "timeUnixNano": START * 10**9,
            "severityNumber": 9,
            "traceId": "AB" * 16,
            "attributes": attributes,
            **more,
        }

    records = [
        record("prompt", body={"stringValue": "\ud83d DB_PASSWORD=hunter2"}, newField=1),
        record("dance"),
        {"timeUnixNano": "1"},
    ]
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "my-agent"}}]}
    body = json.dumps({"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": records}]}]})
    response = server.client.post(
        "/v1/logs", content=gzip.compress(body.encode()), headers=JSON | {"Content-Encoding": "gzip"}
    )

    assert (response.status_code, response.json()["partialSuccess"]["rejectedLogRecords"]) == (200, "2")
    assert [row["body"] for row in server.items("events", session="json")] == ["\ufffd DB_PASSWORD=[masked]"]
    assert server.client.get("/api/status").json()["drops"]["not an agenttrail event (it has no agenttrail.kind)"] == 1


@pytest.mark.parametrize("signal", ["logs", "traces", "metrics"])
@pytest.mark.parametrize(("headers", "body"), [(PROTOBUF, b""), (JSON, b"{}")])
def test_an_empty_request_is_accepted_in_its_own_content_type(server, signal, headers, body):
    response = server.client.post(f"/v1/{signal}", content=body, headers=headers)

    assert (response.status_code, response.headers["content-type"], response.content) == (
        200,
        headers["Content-Type"],
        body,
    )


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        (PROTOBUF, b"\xff\xff", 400),
        (PROTOBUF | {"Content-Encoding": "gzip"}, b"not gzip", 400),
        (PROTOBUF | {"Content-Encoding": "gzip"}, gzip.compress(bytes(65 * 2**20), 1, mtime=0), 413),
        (JSON, b"[]", 400),
        (JSON, b"[" * 100_000, 400),
        (JSON, b'{"resourceLogs": [{"scopeLogs": [{"logRecords": [{"traceId": "not hex"}]}]}]}', 400),
        (JSON, b'{"\\ud83d": 1, "resourceLogs": [["\\ud83d"]], "resource_logs": 1}', 400),
        ({"Content-Type": "text/plain"}, b"", 415),
        (PROTOBUF | {"Authorization": "Bearer wrong"}, b"", 401),
    ],
    ids=["garbage", "bad gzip", "bomb", "array", "deep", "bad id", "half a character", "wrong type", "wrong token"],
)
def test_a_bad_request_gets_its_status_and_a_reason(server, headers, body, status):
    response = server.client.post("/v1/logs", content=body, headers=headers)

    assert response.status_code == status
    assert response.json()["message"] if headers == JSON else Status.FromString(response.content).message


def test_grpc_gives_the_codes_of_the_specification(server):
    large = encode_logs([event("message", at, "large", body="x " * 400_000) for at in range(7)]).SerializeToString()

    assert export_logs(server, large) == grpc.StatusCode.OK
    assert export_logs(server, b"\xff\xff") == grpc.StatusCode.INVALID_ARGUMENT
    assert export_logs(server, bytes(65 * 2**20)) == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert export_logs(server, b"", token="wrong") == grpc.StatusCode.UNAUTHENTICATED
    assert len(server.items("events", session="large")) == 7


def test_a_failing_store_tells_clients_to_retry(world, server):
    body, db = (
        encode_logs([event("prompt", 0, "retried")]).SerializeToString(),
        sqlite3.connect(world.data / "store.db"),
    )
    db.execute("CREATE TRIGGER failing BEFORE INSERT ON events BEGIN SELECT raise(ABORT, 'disk trouble'); END")
    codes = server.client.post("/v1/logs", content=body, headers=PROTOBUF).status_code, export_logs(server, body)
    db.execute("DROP TRIGGER failing").connection.close()

    assert codes == (503, grpc.StatusCode.UNAVAILABLE)
    assert server.client.post("/v1/logs", content=body, headers=PROTOBUF).status_code == 200
