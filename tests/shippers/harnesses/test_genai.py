"""Spans as the OpenTelemetry SDK makes them, with the GenAI conventions' attributes."""

import json
from contextlib import contextmanager

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode, use_span

from agenttrail_cli.wiring.receiving import receiver_for
from agenttrail_collector.receivers.pipeline import SIGNALS
from support.harnesses.logs import SONNET, START

USAGE = {
    "request.model": SONNET,
    "usage.input_tokens": 110,
    "usage.cache_read.input_tokens": 100,
    "usage.output_tokens": 5,
}


def said(role, text):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


class Program:
    def __init__(self):
        self._finished = InMemorySpanExporter()
        provider = TracerProvider(resource=Resource({"service.name": "helpdesk", "service.instance.id": "run-1"}))
        provider.add_span_processor(SimpleSpanProcessor(self._finished))
        self._tracer = provider.get_tracer("test")

    @contextmanager
    def span(self, operation, start, end, attributes=(), error=None):
        values = {
            f"gen_ai.{key}": value for key, value in {"operation.name": operation, **dict(attributes)}.items() if value
        }
        span = self._tracer.start_span(operation or "work", attributes=values, start_time=(START + start) * 10**9)
        with use_span(span):
            yield
        if error:
            span.set_status(StatusCode.ERROR, error)
        span.end((START + end) * 10**9)

    def leaf(self, *arguments, **options):
        with self.span(*arguments, **options):
            pass

    def send(self, world, at_once=True):
        """Send every span twice, as a client that retries does, and return how many were refused."""
        spans, refused = self._finished.get_finished_spans(), 0
        with world.store() as store:
            receiver = receiver_for(store)
            for batch in [spans] if at_once else [[span] for span in spans]:
                for _ in range(2):
                    reply = receiver.export(SIGNALS["traces"], encode_spans(batch))
                refused += reply.partial_success.rejected_spans
        return refused


@pytest.mark.parametrize("at_once", [True, False])
def test_an_agents_trace_is_a_turn_with_nothing_counted_twice(world, at_once):
    program, named = Program(), {"conversation.id": "chat-7"}
    asked, answered = (
        {"input.messages": said("user", "Where is my order?")},
        {"output.messages": said("assistant", "Lost.")},
    )
    with program.span("invoke_agent", 0, 10, named | asked | answered | USAGE | {"agent.name": "ada"}):
        program.leaf("chat", 1, 2, named | asked, error="Overloaded")
        with program.span("chat", 2, 4, USAGE | asked):
            program.leaf("chat", 3, 4, USAGE)
        program.leaf("execute_tool", 5, 7, {"tool.name": "find", "tool.call.arguments": '{"query": "42"}'}, "No order")
        program.leaf(None, 7, 8)
        program.leaf("chat", 8, 9, USAGE | answered | {"input.messages": '[{"role": "us'})

    assert program.send(world, at_once) == 0
    assert world.story() == [
        ("session_start", "ok", None, None, "Session started"),
        ("prompt", "ok", None, None, "Where is my order?"),
        ("error", "error", None, None, "Overloaded"),
        ("usage", "ok", None, 1, ""),
        ("tool_call", "ok", "find", None, "query: 42"),
        ("tool_result", "error", "find", 2, "No order"),
        ("usage", "ok", None, 1, ""),
        ("message", "ok", None, None, "Lost."),
        ("turn_end", "ok", None, 10, "Turn finished"),
    ]
    facts = world.session("chat-7", "harness", "agent", "models", "input_tokens", "cache_read_tokens", "output_tokens")
    assert facts == ("helpdesk", "ada", [SONNET], 20, 200, 10)


def test_a_scripts_bare_calls_are_one_session_and_other_traces_are_refused(world):
    program = Program()
    program.leaf(None, 0, 1, {"request.model": "gpt-5.5", "usage.prompt_tokens": 7, "usage.completion_tokens": 3})
    program.leaf(None, 1, 2)
    program.leaf("chat", 2, 3, {"request.model": "gpt-5.5"}, error="No credit")

    assert program.send(world) == 1
    assert world.session("run-1", "input_tokens", "output_tokens", "state", "state_reason") == (
        7,
        3,
        "failed",
        "No credit",
    )


def test_a_trace_stays_one_session_when_its_conversation_is_named_late(world):
    program = Program()
    with program.span("invoke_agent", 0, 3, {"conversation.id": "late"} | USAGE):
        program.leaf("chat", 1, 2, USAGE)
    program.send(world, at_once=False)

    assert [row["output_tokens"] for row in world.sessions().values()] == [5]
