"""Lines may travel in runs, but only to a collector that has said that it takes them."""

from contextlib import closing

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from agenttrail.otlp.decoding import MOST_LINES_IN_RUNS, decode_logs
from agenttrail.otlp.encoding import encode_terminal
from agenttrail.sending import otlp_client
from agenttrail.sending.destination import Remote
from agenttrail.sending.replies import Reply, Verdict
from agenttrail.terminal import MAX_LINE, TerminalRecord
from agenttrail_shippers.delivery.otlp_sink import OtlpSink
from support.harnesses.logs import START
from support.terminals.playback import KEY
from support.terminals.programs import Recording
from support.terminals.terminal import stored_lines

RECORDS = st.builds(
    TerminalRecord,
    st.sampled_from(["one"] * 5 + ["two"]),
    st.integers(0, 3),
    st.sampled_from([START] * 5 + [START + 0.5]),
    st.sampled_from(["terminal_line"] * 5 + ["terminal_gap"]),
    st.sampled_from(["", "ok", "配送", f"key {KEY}", "password:", "Zq7Xw9Kp2Lm4", "a\x1b[1mb\x07", "a\tb\r", "a\nb"]),
)


def lines(*texts, first=0):
    return [TerminalRecord("one", seq, START, "terminal_line", text) for seq, text in enumerate(texts, first)]


def bodies(request):
    return [
        (group.resource.attributes[-1].value.string_value, record.body.string_value)
        for group in request.resource_logs
        for record in group.scope_logs[0].log_records
    ]


@settings(max_examples=100, deadline=None)
@given(st.lists(RECORDS, max_size=12), st.booleans())
def test_runs_are_received_as_their_lines_would_be(records, consecutive):
    if consecutive:
        records = [
            TerminalRecord(each.recording, seq, each.ts, each.kind, each.text) for seq, each in enumerate(records)
        ]

    in_runs, plain = (decode_logs(encode_terminal(records, in_runs)) for in_runs in (True, False))

    assert (in_runs.terminal, in_runs.refused, len(plain.terminal)) == (plain.terminal, {}, len(records))


def test_a_request_holds_only_so_many_lines_in_runs():
    decoded = decode_logs(encode_terminal(lines(*[""] * MOST_LINES_IN_RUNS) + lines("a", "b"), in_runs=True))

    assert len(decoded.terminal) == MOST_LINES_IN_RUNS
    assert decoded.refused == {"a request's terminal_lines can hold 25,000 lines at most": 1}


@pytest.mark.parametrize("accepting", [0, 1, 2])
def test_runs_go_only_to_a_collector_that_goes_on_accepting_them(monkeypatch, accepting):
    sent = []

    def post(client, signal, body, records):
        headers = {"Agenttrail-Accepts": "terminal_lines"} if len(sent) < accepting else {}
        sent.extend([bodies(ExportLogsServiceRequest.FromString(body))])
        return Reply(Verdict.ACCEPTED, httpx2.Response(200, headers=headers))

    monkeypatch.setattr(otlp_client.OtlpClient, "_post", post)
    with closing(OtlpSink(Remote("http://127.0.0.1:1", "token"), 60)) as sink:
        sink.send_terminal(lines("a", "b"))
        sink.send_terminal(lines("a", "b"))

    plain, run = [("terminal_line", "a"), ("terminal_line", "b")], [("terminal_lines", "a\nb")]
    assert sent == [[plain, plain], [plain, run, plain], [plain, run]][accepting]


def test_a_sender_keeps_within_that_number(monkeypatch):
    sizes = []

    def post(client, signal, body, records):
        sizes.append(len(decode_logs(ExportLogsServiceRequest.FromString(body)).terminal))
        return Reply(Verdict.ACCEPTED, httpx2.Response(200, headers={"Agenttrail-Accepts": "terminal_lines"}))

    monkeypatch.setattr(otlp_client.OtlpClient, "_post", post)
    with closing(OtlpSink(Remote("http://127.0.0.1:1", "token"), 60)) as sink:
        sink.send_terminal(lines("a"))
        sink.send_terminal(lines(*[""] * 30_000))

    assert (len(sizes), sum(sizes)) == (3, 30_001)


def test_a_collector_accepts_runs_and_one_bad_line_costs_only_itself(world):
    with world.store() as store:
        Recording(store, "one")
    server = world.serve("collect")
    with closing(OtlpSink(Remote(f"http://127.0.0.1:{server.port}", server.token), 60)) as sink:
        sink.send_terminal(lines("a"))
        assert sink._client.accepts_line_runs
        sink.send_terminal(lines("b", f"c {KEY}", first=1))
        sink.send_terminal(lines("d", "x" * (16 * MAX_LINE + 1), "e", first=3))

    assert stored_lines(world) == ["a", "b", "c [masked]", "d", "e"]
