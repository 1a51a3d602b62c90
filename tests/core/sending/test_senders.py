"""What holds for every sender: who is sent spans, and that the records which a 200 rejects are counted."""

from contextlib import closing

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from agenttrail.agent import session
from agenttrail.otlp.encoding import encode_logs, encode_spans
from agenttrail.sending.destination import Remote
from agenttrail.sending.drops import read_drops
from agenttrail.sending.local_client import LocalClient
from agenttrail.terminal import TerminalRecord
from agenttrail_shippers.delivery.otlp_sink import OtlpSink
from support.exports import export
from support.harnesses.logs import START, event
from support.stack.receivers import Gateway
from support.terminals.terminal import RUN, piped, spools
from support.world import World


class Picky(Gateway):
    """Answers 200 to every request, and rejects one record of each that has the word poison."""

    def take(self, path, content_type, body):
        reply = ExportLogsServiceResponse(partial_success={"rejected_log_records": int(b"poison" in body)})
        return 200, reply.SerializeToString().decode()


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("senders") / "world")
    yield world.serve("collect")
    world.close()


def through_the_sink(world, url, token, session_id, prompt="Go"):
    events = [event("prompt", 0, session_id, body=prompt), event("turn_end", 1, session_id, turn_id="t")]
    with closing(OtlpSink(Remote(url, token), 60, world.data)) as sink:
        sink.send(events)


def through_the_api(world, url, token, session_id, prompt="Go"):
    with session("bot", session_id=session_id, url=url, token=token) as run, run.turn(prompt):
        pass


@pytest.fixture(params=[through_the_sink, through_the_api])
def send(request, world, monkeypatch):
    monkeypatch.setenv("AGENTTRAIL_HOME", str(world.data))
    return request.param


def test_our_own_collector_is_sent_no_spans(world, collector, send, monkeypatch):
    posted, request = set(), LocalClient.request

    def spy(client, method, url, **options):
        posted.update([url] * (method == "POST"))
        return request(client, method, url, **options)

    monkeypatch.setattr(LocalClient, "request", spy)
    send(world, collector.url, collector.token, send.__name__)

    assert posted == {f"{collector.url}/v1/logs"}
    assert {"prompt", "turn_end"} <= {row["kind"] for row in collector.items("events", session=send.__name__)}


def test_any_other_endpoint_is_sent_logs_and_spans(world, send):
    with Gateway() as gateway:
        send(world, gateway.url, "any", "s")

    assert {"prompt", "turn_end"} <= {each["agenttrail.kind"] for each in gateway.logs}
    assert "turn_end" in {each.attributes["agenttrail.kind"] for each in gateway.spans}


def test_the_collector_still_takes_the_spans_that_release_0_1_0_sends_beside_its_logs(collector):
    events = [event("tool_result", 0, "old", call_id="c", body="The output")]

    def post(signal, message):
        headers = {"Content-Type": "application/x-protobuf"}
        response = collector.client.post(f"/v1/{signal}", content=message.SerializeToString(), headers=headers)
        rows = collector.items("events", session="old")
        return response.status_code, response.content, [(row["kind"], bool(row["body"])) for row in rows]

    assert post("traces", encode_spans(events)) == (200, b"", [("tool_result", False)])
    assert post("logs", encode_logs(events)) == (200, b"", [("tool_result", True)])
    assert post("traces", encode_spans(events)) == (200, b"", [("tool_result", True)])


def test_a_record_that_a_200_rejects_is_counted(world, send):
    with Picky() as picky:
        send(world, picky.url, "any", "s", prompt="poison")

    assert read_drops(world.data) == {f"{picky.url}/v1/logs accepted only part of a batch": 1}


def test_what_our_own_collector_rejects_is_counted_there_alone(world, collector):
    with closing(OtlpSink(Remote(collector.url, collector.token), 60, world.data)) as sink:
        sink.send_terminal([TerminalRecord("recording", -1, START, "terminal_line", "A line with no number")])

    assert (sum(collector.client.get("/api/status").json()["drops"].values()), read_drops(world.data)) == (1, {})


def test_doctor_shows_what_a_200_rejected_of_a_run(world):
    with Picky() as picky:
        piped(world, [*RUN, "echo", "poison"], AGENTTRAIL_URL=picky.url)
    rejected = sum(b"poison" in body for path, _, body in picky.requests if path == "/v1/logs")

    assert (rejected > 1, spools(world)) == (True, [])
    assert f"{rejected} records, because {picky.url}/v1/logs accepted only part" in world.run("doctor").stdout


def test_an_exporter_counts_a_record_that_a_200_rejects(world):
    with world.store() as store:
        store.send([event("prompt", 0, body="poison"), event("prompt", 1, body="Go")])
    with Picky() as picky:
        export(world, "forward", picky.url)

    with world.queries() as queries:
        assert queries.status()["drops"] == {"not exported to forward: refused": 1}
