import gzip
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from agenttrail.errors import AgenttrailError, Unavailable
from agenttrail.otlp.decoding import decode_logs
from agenttrail.sending.destination import Remote
from agenttrail_shippers.delivery.otlp_sink import OtlpSink
from support.harnesses.logs import event
from support.stack.receivers import Gateway


@pytest.fixture
def endpoint():
    """A plain OTLP receiver. It answers with `status`, or 400 to a batch that has the word poison."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
            status = 400 if b"poison" in body else server.status
            if status == 200:
                server.bodies.setdefault(self.path, []).append(body)
            self.send_response(status)
            self.send_header("Retry-After", "7")
            self.send_header("Content-Length", "0")
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.status, server.bodies = 200, {}
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    with server, closing(OtlpSink(Remote(f"http://127.0.0.1:{server.server_port}", "token"), 60)) as server.sink:
        yield server
        server.shutdown()


def test_one_refused_event_costs_only_itself(endpoint):
    refused = endpoint.sink.send([event("prompt", at, body=body) for at, body in enumerate(["a", "b", "poison", "c"])])

    arrived = [
        each.body
        for body in endpoint.bodies["/v1/logs"]
        for each in decode_logs(ExportLogsServiceRequest.FromString(body)).events
    ]
    assert (arrived, refused) == (["a", "b", "c"], {"/v1/logs answered 400": 1})


@pytest.mark.parametrize("status", [400, 413])
@pytest.mark.parametrize("accepted_before", [False, True])
def test_an_endpoint_that_refuses_everything_means_later(status, accepted_before):
    with Gateway() as gateway, closing(OtlpSink(Remote(gateway.url, "token"), 60)) as sink:
        sink.send([event("prompt", body="before")] * accepted_before)
        gateway.down = status
        for attempt in (lambda: sink.send([event("prompt", at) for at in range(100)]), sink.store_info):
            with pytest.raises(Unavailable, match=f"answers {status} .* to everything"):
                attempt()
        assert len(gateway.requests) == 4 + accepted_before


def test_nothing_is_given_up_for_an_endpoint_that_takes_only_empty_requests():
    with Gateway() as gateway, closing(OtlpSink(Remote(gateway.url, "token"), 60)) as sink:
        gateway.status_for = lambda body: body and 400
        with pytest.raises(Unavailable, match="to everything"):
            sink.send([event("prompt", at) for at in range(1000)])
        assert len(gateway.requests) < 100


@pytest.mark.parametrize("length", [1, 2, 3])
@pytest.mark.parametrize("start", range(1, 8))
def test_a_spell_of_400s_that_begins_or_ends_in_the_middle_of_a_batch_costs_no_good_event(start, length):
    events = [event("prompt", at, body=body) for at, body in enumerate(["a", "poison", "b", "c"])]
    with Gateway() as gateway, closing(OtlpSink(Remote(gateway.url, "token"), 60)) as sink:
        gateway.replies, gateway.status_for = [None] * start + [400] * length, lambda body: b"poison" in body and 400
        refused = None
        while refused is None:
            with suppress(Unavailable):
                refused = sink.send(events)

    assert ({each["body"] for each in gateway.logs}, refused) == ({"a", "b", "c"}, {"/v1/logs answered 400": 1})


def test_any_otlp_endpoint_gets_logs_and_spans_in_bounded_batches(endpoint):
    endpoint.sink.send([event("tool_result", at, call_id=str(at), body="x" * 600_000) for at in range(4)])

    assert {path: len(bodies) for path, bodies in endpoint.bodies.items()} == {"/v1/logs": 2, "/v1/traces": 2}
    assert endpoint.sink.store_info().retention_s == 60


@pytest.mark.parametrize("status", [429, 500, 502, 503, 504])
def test_a_busy_endpoint_means_later(endpoint, status):
    endpoint.status = status

    with pytest.raises(Unavailable) as raised:
        endpoint.sink.send([event("prompt")])
    assert raised.value.retry_after == 7


@pytest.mark.parametrize(("status", "message"), [(401, "refused the token"), (404, "not as an OTLP endpoint")])
def test_a_wrong_token_or_address_stops_delivery_and_drops_nothing(endpoint, status, message):
    endpoint.status = status

    with pytest.raises(AgenttrailError, match=message):
        endpoint.sink.send([event("prompt")])


def test_a_batch_that_begins_with_many_refused_events_does_not_hold_up_its_good_ones():
    """An endpoint may refuse what is too old for it, which is the start of a long session."""
    events = [event("prompt", at, body="poison" if at < 40 else str(at)) for at in range(50)]
    with Gateway() as gateway, closing(OtlpSink(Remote(gateway.url, "token"), 60)) as sink:
        gateway.status_for = lambda body: b"poison" in body and 400

        assert sink.send(events) == {"/v1/logs answered 400": 40}
    assert sorted(each["body"] for each in gateway.logs) == [str(at) for at in range(40, 50)]
