"""gptme's own OpenTelemetry, as sent by 0.35.1. It is all spans, and one run is one trace.

They share no id with the log. Responses are matched by their token counts. The log tells all else better, so the rest
is kept only for a conversation that has none.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import count, takewhile
from pathlib import Path

from agenttrail.copies import copy_of, filler
from agenttrail.events import Kind, Session, TimelineEvent, Tokens
from agenttrail.otlp.native import NativeRecord, NativeRequest, Translator
from agenttrail_shippers.event_builder import EventBuilder, any_number, is_true, whole_number
from agenttrail_shippers.harnesses.gptme import HARNESS
from agenttrail_shippers.harnesses.gptme.conversation import bare_model
from agenttrail_shippers.hostnames import Hostnames
from agenttrail_shippers.parser import remember
from agenttrail_shippers.values import Record, text

_TOKENS = ("llm.tokens.input", "llm.tokens.output", "llm.cache.read_tokens", "llm.cache.creation_tokens")
_CONVERSATION = "conversation.id"
Events = Iterator[TimelineEvent]


def _messages(values: Record, side: str) -> list[tuple[str, str]]:
    names = takewhile(lambda name: f"{name}.role" in values, (f"gen_ai.{side}.{index}" for index in count()))
    return [(text(values[f"{name}.role"]), text(values.get(f"{name}.content"))) for name in names]


def _exchange(builder: EventBuilder, span: NativeRecord) -> Events:
    """Each request holds the whole conversation. gptme wraps what no person typed in `<system>`."""
    for role, content in _messages(span.values, "prompt")[-1:]:
        typed = content.rpartition("</system>")[2].strip()
        if role == "user" and typed and "<system>" not in typed:
            yield builder.event("prompt", span.span_id, ts=span.start, body=typed, data=filler())
    for index, (role, content) in enumerate(_messages(span.values, "completion")):
        kind: Kind = "thought" if role == "thinking" else "message"
        yield builder.event(kind, (span.span_id, index), body=content, data=filler())


def _call(builder: EventBuilder, span: NativeRecord) -> Events:
    values, took = span.values, any_number(span.values.get("tool.duration_seconds"))
    call, status = (span.span_id, text(values["tool.name"])), "ok" if is_true(values.get("tool.success")) else "error"
    yield builder.of_call("tool_call", *call, ts=span.ts - (took or 0), data=filler())
    why = text(values.get("tool.error.message"))
    yield builder.of_call("tool_result", *call, status=status, detail=why, duration_s=took, data=filler())


class GptmeTelemetry:
    def __init__(self, scope_of: Callable[[str, str], str]) -> None:
        """`scope_of` takes a host's name and a conversation's id."""
        self._scope_of = scope_of
        self._conversations: Record = {}  # By trace, for the spans that name none.
        self._replies: Record = {}  # The spans under which a reply was requested, unlike a title.

    def __call__(self, record: NativeRecord, request: NativeRequest) -> Iterable[TimelineEvent] | None:
        if not record.service.startswith(HARNESS.name):
            return None
        if own := text(record.values.get(_CONVERSATION)):
            remember(self._conversations, record.trace_id, own)
        elif not (record.name == "llm_request" or record.name.endswith(".chat")):
            return ()
        named = (text(each.values.get(_CONVERSATION)) for each in request.trace_of(record))
        conversation = own or self._conversations.get(record.trace_id) or next(filter(None, named), None)
        if not conversation:  # Spending that no session can be found for is a loss, and is counted as one.
            return None if record.name == "llm_request" else ()
        host = text(record.values.get("host.name"))
        session = Session(HARNESS.name, conversation, self._scope_of(host, conversation), host=host or None)
        return self._events(EventBuilder(session, "otlp", record.ts), record)

    def _events(self, builder: EventBuilder, span: NativeRecord) -> Events:
        values, name = span.values, span.name
        if name == "llm_request" and _TOKENS[0] in values:
            if _CONVERSATION in values:
                remember(self._replies, span.parent_id, True)
            yield builder.event(
                "usage",
                span.span_id,
                detail="" if _CONVERSATION in values else "Side request",
                model=bare_model(text(values.get("llm.model"))),
                tokens=Tokens(*(whole_number(values.get(key)) for key in _TOKENS)),
                cost_usd=any_number(values.get("llm.cost.usd")) or None,
                data=copy_of("tokens", within_s=600) if _CONVERSATION in values else {},
            )
        elif name.endswith(".chat") and span.parent_id in self._replies:
            yield from _exchange(builder, span)
        elif name.startswith("tool.") and "tool.name" in values:  # Each call has a second span, without it.
            yield from _call(builder, span)
        elif name.startswith("hook.session.start."):
            yield builder.start(span.start)
        elif name.startswith("hook.turn.post.cost_awareness"):  # No span covers a turn, but this hook ends each.
            yield builder.event("turn_end", span.span_id, detail="Turn finished", data=filler())
        elif name.startswith("hook.session.end."):
            yield builder.event("session_end", span.trace_id, detail="gptme closed it", data=filler())


def translator(home: Path) -> Translator:
    return GptmeTelemetry(Hostnames(home).scope_of)
