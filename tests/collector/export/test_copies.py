"""Events that several routes report, exported before the log's copy has come and after."""

import json

import pytest

from agenttrail.copies import copy_of, filler
from agenttrail.events import TEXT_NOT_SENT, Session, Tokens
from agenttrail.ids import digest
from agenttrail.sending.sink import FolderReport, ShipperReport
from agenttrail_collector.receivers.pipeline import SIGNALS
from agenttrail_collector.receivers.pipeline import Receiver as Ingest
from support.exports import export, spent_by, spent_in
from support.harnesses.logs import SONNET, START, event
from support.stack.receivers import Loki, Receiver, Tempo
from support.state_events import attempts, call, seen
from support.terminals.programs import Recording

HELPER = Session("test", "helper", relation="subagent", parent_id="s", root_id="s")
LOG_BEGINS = event("session_start", key=digest("session_start", ""))
RESPONSE = {"model": SONNET, "tokens": Tokens(10, 5)}


class Collector(Receiver):
    """Another collector's store, on its own world's clock."""

    def __init__(self, store):
        self._ingest = Ingest(store)
        super().__init__()

    def take(self, path, content_type, body):
        if path == "/v1/logs":
            self._ingest.export(SIGNALS["logs"], SIGNALS["logs"].request.FromString(body))
        return 200, json.dumps({"identity": "far"}) * (path == "/api/ingest")


@pytest.fixture
def far(new_world):
    far = new_world()
    with far.store() as store, Collector(store) as far.collector:
        yield far


@pytest.fixture
def send(world):
    """Store events as they happen, and export them."""
    world.now = START + 10

    def send(*events):
        with world.store() as store:
            store.send(events)
        export(world, "loki", send.loki.url)
        export(world, "tempo", send.tempo.url)

    with Loki(clock=lambda: world.now) as send.loki, Tempo(clock=lambda: world.now) as send.tempo:
        yield send
    assert send.loki.problems + send.tempo.problems == []


def test_a_response_that_turns_out_to_be_a_subagents_is_counted_once(world, send):
    send(
        event("prompt"), event("usage", 1, key="copy", route="otlp", data=copy_of("tokens", subagents=True), **RESPONSE)
    )
    assert spent_in(send.loki)["s", "output_tokens"] == 5

    send(event("usage", 1, HELPER, **RESPONSE))
    send(event("usage", 1, HELPER, detail="The same count", **RESPONSE))

    assert spent_in(send.loki) == spent_by(world.sessions().values())
    assert [key for key in spent_in(send.loki) if key[1] == "output_tokens"] == [("helper", "output_tokens")]
    assert sum(each.attributes.get("gen_ai.usage.output_tokens", 0) for each in send.tempo.spans) == 5


def test_a_turn_has_its_span_though_the_first_copy_of_its_end_named_none(send):
    send(event("turn_end", 2, key="copy", route="hook", data=copy_of(within_s=2)))
    send(event("usage", 1, turn_id="t", **RESPONSE), event("turn_end", 2, turn_id="t", duration_s=2))
    send(event("turn_end", 2, turn_id="t", duration_s=2, detail="The same turn"))

    assert send.tempo.tree() == ["session test", "  invoke_agent test", f"    chat {SONNET}"]


def test_an_old_copy_gives_its_log_longer_to_be_read(world, send):
    world.now = START + 3600
    send(*(event("message", 1, name, key="copy", route="hook", data=filler()) for name in ("s", "no log")))
    send(LOG_BEGINS, event("message", 1))
    world.now += 60
    send()

    replies = [
        (each.labels["session_id"], each.metadata["event_id"]) for each in send.loki.of("event", event="message")
    ]
    assert sorted(replies) == [("no log", "copy"), ("s", "message-1")]


def report(world, source="test", host="laptop", **progress):
    with world.store() as store:
        store.report(ShipperReport(host, [FolderReport(source, "/logs", True)], **progress))


def sent(send):
    return sorted(each.metadata["event_id"] for each in send.loki.of("event"))


def hooked(kind, at=9, **fields):
    return event(kind, at, Session("test", "s", host="laptop"), key=kind, route="hook", **fields)


@pytest.mark.parametrize("shipper", [{"host": "another"}, {"source": "another"}])
def test_nothing_waits_for_a_log_that_no_shipper_looks_for(world, send, shipper):
    report(world, **shipper)
    send(hooked("prompt"))

    assert sent(send) == ["prompt"]


@pytest.mark.parametrize(
    ("route", "started_s_ago", "reported_s_ago", "unread_bytes", "waits"),
    [
        ("otlp", 0, 5, 0, False),
        ("otlp", 0, 5, 1, True),
        ("otlp", 0, 60, 0, True),
        ("otlp", 100, 60, 0, False),
        ("hook", 0, 5, 0, True),
        ("hook", 100, 5, 0, False),
        ("hook", 100, 60, 0, True),
    ],
)
def test_a_session_with_no_log_does_not_wait_for_a_shipper_that_would_have_found_one(
    world, send, route, started_s_ago, reported_s_ago, unread_bytes, waits
):
    world.now = START + 100 - reported_s_ago
    report(world, bytes_total=unread_bytes)
    world.now = START + 100
    send(event("config", 100 - started_s_ago, route=route), event("prompt", 100, key="prompt", route=route))

    assert ("prompt" not in sent(send)) == waits


@pytest.mark.parametrize("end", ["the log goes past it", "the shipper has read all", "two hours pass"])
def test_an_event_that_the_log_will_never_hold_waits_until(world, send, end):
    report(world)
    send(hooked("permission_decision"))
    report(world, bytes_done=1, bytes_total=2)
    world.now = START + 7100
    send()
    assert sent(send) == []

    if end == "the log goes past it":
        send(LOG_BEGINS, event("message", 10))
    elif end == "the shipper has read all":
        report(world)
    world.now = START + (7210 if end == "two hours pass" else 7180)
    send()
    assert sent(send).count("permission_decision") == 1


def test_a_log_is_awaited_from_its_own_events_and_not_once_they_stopped_two_hours_ago(world, send):
    send(LOG_BEGINS, hooked("prompt"))
    assert sent(send) == [LOG_BEGINS.id]

    world.now = START + 7300
    send(hooked("turn_end", 7299))
    assert sent(send) == sorted([LOG_BEGINS.id, "prompt", "turn_end"])


def test_what_alerts_count_does_not_wait_for_a_shipper_that_is_down(world, send):
    report(world)
    send(
        hooked("prompt"),
        hooked("error", status="error"),
        hooked("usage", **RESPONSE),
        event("tool_call", 9, key=digest("tool_call", "c"), route="hook", call_id="c"),
        event("tool_result", 9, key=digest("tool_result", "c"), route="hook", call_id="c", status="error"),
        hooked("permission_request", 10, status="pending"),
    )
    assert (sent(send), send.loki.of("state")[-1].metadata["state"]) == (["error", "permission_request"], "waiting")

    world.now = START + 9 + 60 - 12
    send()
    assert {each.metadata["event"] for each in send.loki.of("event")} == {
        *("error", "permission_request", "usage", "tool_call", "tool_result")
    }


def test_a_running_call_waits_for_a_log_that_writes_it_at_its_end(world, send):
    send(LOG_BEGINS, event("prompt", 1), hooked("tool_call", call_id="own", data=copy_of("tool", subagents=True)))
    world.now += 100
    report(world)
    send()
    send(event("tool_call", 9, HELPER, call_id="c"))

    assert [each.labels["session_id"] for each in send.loki.of("event", event="tool_call")] == ["helper"]


def test_a_call_is_not_closed_as_abandoned_while_its_log_is_awaited(world, send):
    report(world)
    denied = {"tool": "Bash", "call_id": "c", "turn_id": "t"}
    send(hooked("tool_call", **denied), hooked("session_end", 10))
    world.now += 3600
    send()
    send(LOG_BEGINS, event("tool_result", 10, status="denied", **denied))
    world.now += 60
    send()

    assert send.tempo.tree() == ["session test", "  invoke_agent test!", "    execute_tool Bash!"]


def test_a_subagents_event_is_not_taken_for_its_parents_of_the_same_id(send):
    send(event("turn_end", 1, key="copy", route="hook", data=copy_of(within_s=2)), event("turn_end", 1))
    send(event("turn_end", 5, HELPER, key="copy"))

    assert [each.labels["session_id"] for each in send.loki.of("event")] == ["s", "helper"]


def test_a_filler_that_was_sent_stands_only_for_the_logs_event_with_its_text(send):
    send(*(event("message", 3, key=text, route="hook", detail=text, data=filler()) for text in ("Done", "Not logged")))
    send(LOG_BEGINS, event("message", 1, detail="Done"), event("message", 3, detail="Looking"))

    assert sorted(each.line for each in send.loki.of("event", event="message")) == ["Done", "Looking", "Not logged"]


STORIES = {
    "copies that the log takes in": (
        "idle",
        [
            event("prompt", 0, key="p", route="otlp", detail=TEXT_NOT_SENT, data=copy_of("detail")),
            event("tool_call", 1, key="c", route="hook", detail="zanzibar", body="{}", data=copy_of("detail")),
            event("usage", 2, key="u", route="otlp", data=copy_of("tokens"), **RESPONSE),
            event("message", 3, key="m", route="hook", detail="zanzibar", data=filler()),
        ],
        [
            LOG_BEGINS,
            event("prompt", 0, detail="zanzibar"),
            call(1, "zanzibar"),
            event("usage", 2, **RESPONSE),
            event("turn_end", 4),
        ],
    ),
    "a process that died": ("lost", [event("prompt", detail="zanzibar"), seen(1, process="gone")]),
    "a question that one of two watchers saw go": (
        "waiting",
        [event("prompt"), seen(1, waiting=True, by="screen", about="zanzibar"), seen(2, waiting=False, by="process")],
    ),
    "a loop with other times in each output": ("looping", attempts([f"zanzibar in {n}.5s" for n in range(4)])),
    "a loop with a harness's own ids": ("looping", attempts([f"Chunk ID: a{n} zanzibar" for n in range(4)])),
    "a loop that hooks report": ("looping", attempts(["zanzibar"] * 4, route="hook")),
    "failures that differ": ("working", attempts([f"zanzibar {name}" for name in "abcd"], detail="Exit 1")),
}


def outline(world):
    names = ("state", "state_since", "prompts", "tool_calls", "output_tokens", "cost_usd")
    rows = {key: [row[name] for name in names] for key, row in world.sessions().items()}
    return rows, sorted((row["session_key"], row["id"]) for row in world.events())


@pytest.mark.parametrize("story", STORIES)
def test_a_collector_that_gets_no_text_has_the_same_events_sums_and_states(world, far, story):
    state, *batches = STORIES[story]
    world.now = START + 60
    for events in batches:
        with world.store() as store:
            store.send(events)
        export(world, "forward", far.collector.url, with_text=False)
    far.now = world.now

    assert (outline(far), world.sessions()["s"]["state"]) == (outline(world), state)
    assert not any(b"zanzibar" in body for _, _, body in far.collector.requests)


def test_a_collector_that_gets_no_text_sees_a_program_at_work(world, far):
    world.now = START + 100
    with world.store() as store:
        Recording(store).screen(0, "zanzibar").screen(100, "zanzibar")
    export(world, "forward", far.collector.url, with_text=False)
    far.now = world.now

    assert far.sessions()["rec"]["state"] == "working"
    assert not any(b"zanzibar" in body for _, _, body in far.collector.requests)
