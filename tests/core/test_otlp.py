from opentelemetry.proto.trace.v1.trace_pb2 import Status

from agenttrail.cleaning import clean
from agenttrail.events import Session, Tokens, merge
from agenttrail.otlp.decoding import decode_logs, decode_spans
from agenttrail.otlp.encoding import encode_logs, encode_spans
from support.harnesses.logs import SONNET, START, event

MAIN = Session("claude-code", "main", project="/work/shop", host="laptop")
CHILD = Session(
    "claude-code",
    "child",
    agent="bot",
    ticket="T-1",
    relation="subagent",
    parent_id="main",
    root_id="main",
    spawn_call_id="c1",
)
EVENTS = [
    event("session_start", 0, MAIN),
    event("prompt", 0, MAIN, turn_id="t1", body="Go 🚚", seq=2, data={"a": [1, {"b": True}]}),
    event(
        "usage", 2, MAIN, turn_id="t1", model=SONNET, tokens=Tokens(10, 5, 100, 20, 15), duration_s=1.5, cost_usd=0.25
    ),
    event("session_start", 3, CHILD),
    event(
        "tool_result", 9.000001, MAIN, turn_id="t1", call_id="c1", tool="Agent", status="error", duration_s=7, body="No"
    ),
    event("turn_end", 10, MAIN, turn_id="t1", duration_s=10),
]
for _each in EVENTS:
    clean(_each)


def attributes(record):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in record.attributes}


def spans():
    return [span for group in encode_spans(EVENTS).resource_spans for span in group.scope_spans[0].spans]


def test_log_records_carry_whole_events():
    assert decode_logs(encode_logs(EVENTS)).events == EVENTS


def test_a_span_adds_nothing_to_its_log_record_in_either_order():
    logged = {(each.session.id, each.id): each for each in EVENTS}
    for span in decode_spans(encode_spans(EVENTS)).events:
        record = logged[span.session.id, span.id]
        assert merge(record, span) == merge(span, record) == record


def test_spans_form_one_tree_with_the_subagent_under_its_call():
    names = {span.span_id: span.name for span in spans()}

    assert len({span.trace_id for span in spans()}) == 1
    assert {span.name: (names.get(span.parent_span_id), span.status.code) for span in spans()} == {
        "session shop": (None, Status.STATUS_CODE_UNSET),
        "invoke_agent shop": ("session shop", Status.STATUS_CODE_UNSET),
        f"chat {SONNET}": ("invoke_agent shop", Status.STATUS_CODE_UNSET),
        "execute_tool Agent": ("invoke_agent shop", Status.STATUS_CODE_ERROR),
        "session bot": ("execute_tool Agent", Status.STATUS_CODE_UNSET),
    }


def test_a_model_call_follows_the_genai_conventions():
    span = spans()[1]

    assert (span.start_time_unix_nano, span.end_time_unix_nano) == (START * 10**9 + 500_000_000, (START + 2) * 10**9)
    assert {key: value for key, value in attributes(span).items() if key.startswith("gen_ai.")} == {
        "gen_ai.conversation.id": "main",
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.request.model": SONNET,
        "gen_ai.usage.input_tokens": 130,
        "gen_ai.usage.output_tokens": 5,
        "gen_ai.usage.cache_read.input_tokens": 100,
        "gen_ai.usage.cache_creation.input_tokens": 20,
    }


def test_the_better_route_wins_in_either_order_and_the_other_fills_its_gaps():
    log = event("tool_result", status="error", body="Exit code 1")
    telemetry = event("tool_result", route="otlp", duration_s=2.0, body="ok")

    assert (
        merge(log, telemetry)
        == merge(telemetry, log)
        == event("tool_result", status="error", body="Exit code 1", duration_s=2.0)
    )
