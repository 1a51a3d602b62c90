"""Which events are also spans, and where each sits in its session's trace."""

from typing import NamedTuple

from agenttrail.events import FAILURES, Session, TimelineEvent
from agenttrail.ids import digest
from agenttrail.pairing import CALL, QUESTION, TURN

OPERATIONS = {TURN.closes: "invoke_agent", "usage": "chat", CALL.closes: "execute_tool"}


class PlacedSpan(NamedTuple):
    event: TimelineEvent  # The event that ends the span.
    name: str
    span_id: bytes
    parent_id: bytes
    tool_input: str | None = None  # It is in the event that opens a call, so only the collector can add it.

    @property
    def session(self) -> Session:
        return self.event.session


def trace_id(session: Session) -> bytes:
    return bytes.fromhex(digest(session.root_key, "trace", size=16))


def _span_id(session_key: str, *parts: str) -> bytes:
    return bytes.fromhex(digest(session_key, *parts))


def _container(event: TimelineEvent, call_id: str | None = None) -> bytes:
    """Return the id of that call's span, or else of the event's turn, or else of its session."""
    place = ("call", call_id) if call_id else ("turn", event.turn_id) if event.turn_id else ("session",)
    return _span_id(event.session.key, *place)


def _spawning_span(session: Session) -> bytes:
    """Return the id of the span in which a subagent was started. It is empty for any other session."""
    if session.relation != "subagent" or not session.parent_id:
        return b""
    place = ("call", session.spawn_call_id) if session.spawn_call_id else ("session",)
    return _span_id(session.key_of(session.parent_id), *place)


def placed(event: TimelineEvent) -> PlacedSpan | None:
    """Return the span that the event closes, if it closes one."""
    key, operation = event.session.key, OPERATIONS.get(event.kind)
    match event.kind:
        case "session_start":
            name, own, parent = f"session {event.agent}", _span_id(key, "session"), _spawning_span(event.session)
        case TURN.closes if event.turn_id:
            name, own, parent = f"{operation} {event.agent}", _container(event), _span_id(key, "session")
        case "usage":
            name, own, parent = f"{operation} {event.model or ''}", _span_id(key, "chat", event.id), _container(event)
        case CALL.closes if event.call_id:
            name, own, parent = f"{operation} {event.tool or ''}", _container(event, event.call_id), _container(event)
        case "error":
            name, own, parent = "error", _span_id(key, "error", event.id), _container(event)
        case QUESTION.closes if event.duration_s or event.status in FAILURES:
            name, own = f"permission {event.tool or ''}", _span_id(key, "permission", event.id)
            parent = _container(event, event.call_id)
        case _:
            return None
    return PlacedSpan(event, name.strip(), own, parent)


def span_of(event: TimelineEvent) -> bytes:
    """Return the id of the span that the event closes or happens in."""
    return span.span_id if (span := placed(event)) else _container(event, event.call_id)
