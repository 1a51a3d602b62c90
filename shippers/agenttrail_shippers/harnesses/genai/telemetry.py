"""Spans of any program that follows OpenTelemetry's GenAI semantic conventions.

Keys: a turn is a trace, and a response or a call its span. A prompt or a reply is its trace and its text, because an
agent's span repeats what its model's spans say. A session is the conversation that a trace's first spans name, else
the trace. Spans come as they end, children first, so what is known of a trace so far is kept.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from agenttrail.event_data import EventData
from agenttrail.events import Kind, Session, Status, TimelineEvent, Tokens
from agenttrail.ids import digest
from agenttrail.otlp.attributes import CACHE_WRITE_ALIAS, TOKEN_ATTRIBUTES
from agenttrail.otlp.native import NativeRecord, NativeRequest, Translator
from agenttrail_shippers.bodies import arguments_text, headline
from agenttrail_shippers.harnesses.genai import HARNESS
from agenttrail_shippers.values import Record, count, items, json_object, mapping, mappings, text

_MODEL_CALLS = ("chat", "text_completion", "generate_content", "embeddings")
_AGENT_CALLS = ("invoke_agent", "invoke_workflow")
_DETAILS = "gen_ai.client.inference.operation.details"
_SERVICE_TIERS = (  # The tier that served the request comes before the one that was asked for.
    "openai.response.service_tier",
    "gen_ai.openai.response.service_tier",
    "openai.request.service_tier",
    "gen_ai.openai.request.service_tier",
)
_MOST_REMEMBERED = 10_000
T = TypeVar("T")


@dataclass
class _Trace:
    session_id: str
    started_at: float
    has_agent: bool = False
    wrappers: set[str] = field(default_factory=set)  # The parents of model calls.


def _operation(span: NativeRecord) -> str:
    """Before the conventions named operations, a model call was known by its model."""
    return text(span.values.get("gen_ai.operation.name")) or ("chat" if "gen_ai.request.model" in span.values else "")


def _conversation(span: NativeRecord) -> str:
    return str(span.values.get("gen_ai.conversation.id") or span.values.get("session.id") or "")


def _touch(cache: dict[Any, T], key: object, new: T) -> T:
    """Return the cached value, or else cache the new one. The least recently used makes room."""
    cache[key] = value = cache.pop(key, new)
    if len(cache) > _MOST_REMEMBERED:
        del cache[next(iter(cache))]
    return value


def _messages(values: Record, key: str) -> list[Record]:
    """Messages are structured, or JSON text where an SDK has no such attributes."""
    given = values.get(key)
    return mappings(json_object(f'{{"all": {given}}}').get("all") if isinstance(given, str) else given)


def _text_parts(message: Record, kind: str) -> str:
    return "\n".join(text(part.get("content")) for part in mappings(message.get("parts")) if part.get("type") == kind)


def _as_text(value: object) -> str:
    return (
        value if isinstance(value, str) else "" if value is None else json.dumps(value, default=str, ensure_ascii=False)
    )


def _tokens(values: Record) -> Tokens | None:
    given = values.get(TOKEN_ATTRIBUTES.input, values.get("gen_ai.usage.prompt_tokens"))
    output = values.get(TOKEN_ATTRIBUTES.output, values.get("gen_ai.usage.completion_tokens"))
    if given is None and output is None:
        return None
    read, written = (
        count(values.get(TOKEN_ATTRIBUTES.cache_read)),
        count(values.get(TOKEN_ATTRIBUTES.cache_write) or values.get(CACHE_WRITE_ALIAS)),
    )
    fresh = count(given) - read - written  # Below zero, the sender has already left the cache out.
    return Tokens(count(given) if fresh < 0 else fresh, count(output), read, written)


class _Span:
    """Gives the events of one span."""

    def __init__(self, span: NativeRecord, session: Session) -> None:
        self._span, self._session, self._start = span, session, min(span.start or span.ts, span.ts)
        self._values = next((each.values for each in span.events if each.name == _DETAILS), {}) | span.values
        self._failure = span.error or text(span.values.get("error.type")) or ("" if span.error is None else "It failed")
        self._status: Status = "error" if self._failure else "ok"
        self._replies = _messages(self._values, "gen_ai.output.messages")

    def _event(self, kind: Kind, key: object, ts: float, seq: int, **fields: Any) -> TimelineEvent:
        trace = self._span.trace_id
        return TimelineEvent(
            self._session, digest(kind, trace, key), ts, kind, route="otlp", seq=seq, turn_id=trace, **fields
        )

    def wants_tools(self) -> bool:
        reasons = [*items(self._values.get("gen_ai.response.finish_reasons"))]
        reasons += [part.get("type") for reply in self._replies for part in mappings(reply.get("parts"))]
        return any(reason in ("tool_call", "tool_calls", "tool_use") for reason in reasons)

    def conversation(self) -> Iterator[TimelineEvent]:
        for message in _messages(self._values, "gen_ai.input.messages")[-1:]:  # What is before it is history.
            if message.get("role") == "user" and (body := _text_parts(message, "text")):
                yield self._event("prompt", body, self._start, 1, body=body)
        for reply in self._replies:
            if body := _text_parts(reply, "reasoning"):
                yield self._event("thought", body, self._span.ts, 2, body=body)
            if body := _text_parts(reply, "text"):
                data = {} if self.wants_tools() else EventData(may_end_turn=True)
                yield self._event("message", body, self._span.ts, 3, body=body, data=data)

    def response(self) -> Iterator[TimelineEvent]:
        span, values = self._span, self._values
        model = text(values.get("gen_ai.response.model") or values.get("gen_ai.request.model"))
        if (tokens := _tokens(values)) or not self._failure:
            took = span.ts - self._start
            terms = EventData(
                service_tier=next(filter(None, (text(values.get(name)) for name in _SERVICE_TIERS)), None),
                summed=_operation(span) in _AGENT_CALLS or None,
            )
            yield self._event(
                "usage", span.span_id, span.ts, 4, model=model, tokens=tokens, duration_s=took, data=terms
            )
        if self._failure:  # Inside a larger span, the program may try again.
            data = EventData(retried=True) if span.parent_id else {}
            yield self._event(
                "error", span.span_id, span.ts, 4, status="error", model=model, body=self._failure, data=data
            )

    def call(self) -> Iterator[TimelineEvent]:
        span, values = self._span, self._values
        given = values.get("gen_ai.tool.call.arguments")
        arguments = json_object(given) if isinstance(given, str) else mapping(given)
        common: Record = {
            "tool": text(values.get("gen_ai.tool.name")) or span.name.removeprefix("execute_tool "),
            "call_id": span.span_id,  # A model's own id for a call need not be unique.
        }
        body = arguments_text(arguments) or _as_text(given)
        yield self._event("tool_call", span.span_id, self._start, 5, detail=headline(arguments), body=body, **common)
        output, took = _as_text(values.get("gen_ai.tool.call.result")) or self._failure, span.ts - self._start
        yield self._event(
            "tool_result", span.span_id, span.ts, 6, status=self._status, body=output, duration_s=took, **common
        )

    def turn_end(self, started_at: float) -> TimelineEvent:
        detail, took = self._failure or "Turn finished", self._span.ts - started_at
        return self._event("turn_end", "", self._span.ts, 7, status=self._status, detail=detail, duration_s=took)


class GenAiSpans:
    """A `Translator`."""

    def __init__(self) -> None:
        self._traces: dict[str, _Trace] = {}
        self._starts: dict[str, float] = {}  # By session key: the earliest time seen.
        self._request: NativeRequest | None = None
        self._scanned: set[str] = set()  # The traces of that request.

    def _scan(self, trace_id: str, spans: list[NativeRecord]) -> None:
        """Read all of a request's spans of a trace before any is translated, so that their order does not matter."""
        operations = [each for each in spans if _operation(each)]
        if not operations:
            return
        first = operations[0]
        # Each call of a plain script is a trace of its own, so the script's run is their session.
        lone = not first.parent_id and _operation(first) not in _AGENT_CALLS
        run = text(first.values.get("service.instance.id")) if lone else ""
        session_id = next(filter(None, map(_conversation, (*operations, *spans))), run or trace_id)
        trace = _touch(self._traces, trace_id, _Trace(session_id, first.ts))
        trace.started_at = min(trace.started_at, *(each.start or each.ts for each in operations))
        trace.has_agent |= any(_operation(each) in _AGENT_CALLS for each in operations)
        trace.wrappers |= {each.parent_id for each in operations if _operation(each) in _MODEL_CALLS}

    def __call__(self, record: NativeRecord, request: NativeRequest) -> list[TimelineEvent] | None:
        if record.start is None or not record.trace_id:
            return None
        if request is not self._request:
            self._request, self._scanned = request, set()
        if record.trace_id not in self._scanned:
            self._scanned.add(record.trace_id)
            self._scan(record.trace_id, request.trace_of(record))
        trace = self._traces.get(record.trace_id)
        return list(self._events(record, trace)) if trace else None

    def _events(self, record: NativeRecord, trace: _Trace) -> Iterator[TimelineEvent]:
        values, operation = record.values, _operation(record)
        if not operation and (record.parent_id or trace.has_agent):
            return
        session = Session(
            HARNESS.name if record.service.startswith("unknown_service") else record.service or HARNESS.name,
            trace.session_id,
            agent=text(values.get("gen_ai.agent.name")) or None,
            ticket=text(values.get("agenttrail.ticket")) or None,
            host=text(values.get("host.name")) or None,
        )
        start = min(_touch(self._starts, session.key, trace.started_at), trace.started_at)
        self._starts[session.key] = start
        yield TimelineEvent(
            session, digest("session_start", ""), start, "session_start", route="otlp", detail="Session started"
        )
        span = _Span(record, session)
        if operation == "execute_tool":
            yield from span.call()
        elif operation in (*_MODEL_CALLS, *_AGENT_CALLS):
            yield from span.conversation()
        # A framework and the client inside it may both trace a call, and an agent's span sums its calls' tokens.
        if operation in _MODEL_CALLS and record.span_id not in trace.wrappers:
            yield from span.response()
        elif operation in _AGENT_CALLS and not trace.wrappers and _tokens(values):
            yield from (event for event in span.response() if event.kind == "usage")
        if operation in _AGENT_CALLS or not (record.parent_id or operation == "execute_tool" or span.wants_tools()):
            yield span.turn_end(trace.started_at)


def translator(home: Path) -> Translator:
    return GenAiSpans()
