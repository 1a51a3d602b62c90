import pytest

from agenttrail.events import TEXT_NOT_SENT, Session, Tokens
from agenttrail.redaction import MASK
from support.exports import export
from support.harnesses.logs import SONNET, START, Claude, busy_home, event
from support.stack.receivers import Gateway, Loki, Tempo


@pytest.fixture
def tempo(world):
    with Tempo(clock=lambda: world.now) as receiver:
        yield receiver
    assert receiver.problems == []


@pytest.fixture
def send(world, tempo):
    def send(*events):
        with world.store() as store:
            store.send(events)
        export(world, "tempo", tempo.url)

    return send


def step(kind, at, **fields):
    return event(kind, at, turn_id="t", **fields)


def test_a_responses_span_has_the_context(send, tempo):
    send(step("usage", 1, model=SONNET, tokens=Tokens(10, 3, 890)), step("turn_end", 2, data={"context_window": 2000}))

    [told] = [each.attributes for each in tempo.spans if "agenttrail.context.tokens" in each.attributes]
    assert (told["agenttrail.context.tokens"], told["agenttrail.context.window"]) == (900, 2000)


def test_a_subagent_is_under_the_call_that_started_it(world, tempo):
    log = Claude(world.home).user(0, "Look", promptId="p").call(1, "t1", "Agent", {"description": "Look"})
    log.result(8, "t1", "No luck", is_error=True).reply(9, "Sorry.")
    Claude(world.home, agent="scout").meta(toolUseId="t1").turn(2, "Look around")
    world.sync()
    export(world, "tempo", tempo.url)

    assert tempo.tree() == [
        "session shop",
        "  invoke_agent shop",
        f"    chat {SONNET}",
        "    execute_tool Agent!",
        "      session shop",
        "        invoke_agent shop",
        f"          chat {SONNET}",
        f"    chat {SONNET}",
    ]
    assert len({each.trace_id for each in tempo.spans}) == 1


def test_no_span_is_an_orphan_and_every_log_line_has_its_span(world, tempo):
    busy_home(world.home)
    world.sync()
    with Loki() as loki:
        export(world, "loki", loki.url)
    export(world, "tempo", tempo.url)

    spans = {(each.trace_id, each.span_id) for each in tempo.spans}
    assert len(tempo.tree()) == len(spans) > 20
    assert {(each.labels["trace_id"], each.metadata["span_id"]) for each in loki.of("event")} <= spans
    assert sum(each.attributes.get("gen_ai.usage.output_tokens", 0) for each in tempo.spans) == sum(
        row["output_tokens"] or 0 for row in world.sessions().values()
    )


def test_a_wait_for_a_person_and_a_failed_request_are_spans(send, tempo):
    call = {"tool": "Bash", "call_id": "c"}
    send(
        step("prompt", 0),
        step("error", 1, status="error", data={"retried": True}),
        step("tool_call", 2, **call),
        step("permission_request", 2, status="pending", **call),
        step("permission_decision", 42, duration_s=40, **call),
        step("tool_result", 43, duration_s=1, **call),
        step("turn_end", 44, duration_s=44),
    )

    assert tempo.tree() == [
        "session test",
        "  invoke_agent test",
        "    error!",
        "    execute_tool Bash",
        "      permission Bash",
    ]
    assert [(each.end_ns - each.start_ns) / 1e9 for each in tempo.spans if "permission" in each.name] == [40]


def test_what_was_abandoned_is_closed_once_and_a_late_answer_is_a_further_span(world, send, tempo):
    call = {"tool": "Bash", "call_id": "c"}
    world.now = START + 10
    send(step("prompt", 0), step("tool_call", 2, **call), step("permission_request", 3, status="pending", **call))
    world.now += 600
    send()
    assert tempo.tree() == ["session test"]

    world.now += 3600
    send()
    closed = ["session test", "  invoke_agent test!", "    execute_tool Bash!", "      permission Bash"]
    assert tempo.tree() == closed

    send(step("tool_result", 4000, duration_s=1, **call))
    world.now += 3600
    send()
    assert tempo.tree() == [*closed, "    execute_tool Bash"]


@pytest.mark.parametrize("with_text", [True, False])
def test_a_tools_span_has_its_input_whether_it_finished_or_not(world, tempo, with_text):
    log = Claude(world.home).user(0, "Look", promptId="p")
    log.call(1, "done", "Bash", {"command": "API_TOKEN=hunter2hunter2 make"}).result(2, "done", "Made")
    log.call(3, "open", "Bash", {"command": "é" * 5000})
    world.sync()
    with world.store() as store:
        for name, detail in {"own id": "ls", "no text": TEXT_NOT_SENT}.items():
            call = {"tool": "Bash", "call_id": name, "key": name}
            store.send([event("tool_call", detail=detail, **call), event("tool_result", 1, **call | {"key": name * 2})])
    world.now = START + 7200
    export(world, "tempo", tempo.url, with_text=with_text)

    spans = [each.attributes for each in tempo.spans if each.name == "execute_tool Bash"]
    inputs = {"done": f"command: API_TOKEN={MASK} make", "open": f"command: {'é' * 994}…", "own id": "ls"}
    assert {each["gen_ai.tool.call.id"]: each.get("gen_ai.tool.call.arguments") for each in spans} == {
        "no text": None,
        **(inputs if with_text else dict.fromkeys(inputs)),
    }


def test_a_count_that_grows_later_is_a_span_under_its_response(send, tempo):
    send(event("usage", key="r", model="m", tokens=Tokens(10, 5)))
    send(event("usage", key="r", model="m", tokens=Tokens(10, 50)))

    assert tempo.tree() == ["session test", "  chat m", "    recount m"]
    assert sum(each.attributes.get("gen_ai.usage.output_tokens", 0) for each in tempo.spans) == 50


def test_long_attributes_are_cut_at_a_character(send, tempo):
    send(event("error", 0, Session("test", "s", project="設" * 1000), data={"texts": ["é" * 900] * 5}))

    assert {each.attributes["agenttrail.project"] for each in tempo.spans} == {"設" * 665 + "…"}


def test_any_otlp_endpoint_gets_both_signals(world, tempo):
    busy_home(world.home)
    world.sync()
    export(world, "tempo", tempo.url)
    with Gateway() as gateway:
        export(world, "forward", gateway.url)

    assert sorted(each["agenttrail.id"] for each in gateway.logs) == sorted(row["id"] for row in world.events())
    assert (sorted(gateway.spans), gateway.problems) == (sorted(tempo.spans), [])
