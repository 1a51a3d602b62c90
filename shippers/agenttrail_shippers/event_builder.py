"""What the readers of hooks and of native telemetry share: each turns one record into a few events."""

from dataclasses import dataclass
from typing import Any, Unpack

from agenttrail.event_data import EventData
from agenttrail.events import TEXT_NOT_SENT, Kind, Route, Session, TimelineEvent
from agenttrail.ids import digest
from agenttrail_shippers.asking import MAY_ASK, mark_question
from agenttrail_shippers.bodies import arguments_text, headline, start_detail
from agenttrail_shippers.values import Record, number, text

# The order of events that one record gives the same time.
_ORDER: tuple[Kind, ...] = (
    "session_start",
    "prompt",
    "message",
    "tool_call",
    "permission_request",
    "permission_decision",
    "tool_result",
    "error",
    "turn_end",
    "session_end",
)


@dataclass(frozen=True)
class EventBuilder:
    """Makes the events of one record, from what they all have in common."""

    session: Session
    route: Route
    ts: float
    turn_id: str | None = None

    def event(
        self, kind: Kind, key: object, *, ts: float | None = None, data: EventData | None = None, **fields: Any
    ) -> TimelineEvent:
        """`key` names the fact as it does for a log's parser, so the same key gives the log's id."""
        fields.setdefault("turn_id", None if kind in ("session_start", "session_end") else self.turn_id)
        seq = _ORDER.index(kind) if kind in _ORDER else 0
        event_id, ts = digest(kind, key), ts or self.ts
        event = TimelineEvent(self.session, event_id, ts, kind, route=self.route, seq=seq, data=data or {}, **fields)
        if kind in MAY_ASK:
            mark_question(event)
        return event

    def start(self, ts: float | None = None, **data: Unpack[EventData]) -> TimelineEvent:
        return self.event("session_start", "", ts=ts, detail=start_detail(self.session.relation), data=data)

    def of_call(
        self, kind: Kind, call_id: str, tool: str, *, data: EventData | None = None, **fields: Any
    ) -> TimelineEvent:
        return self.event(kind, call_id, call_id=call_id, tool=tool, data=data, **fields)


def input_fields(arguments: Record) -> Record:
    """Return the fields of a call with these arguments."""
    return {"detail": headline(arguments), "body": arguments_text(arguments)}


def text_fields(content: object, placeholder: str = "") -> Record:
    """Return the fields of a text that the harness may have withheld, by leaving it out or by a `placeholder`."""
    return {"body": content} if text(content) and content != placeholder else {"detail": TEXT_NOT_SENT}


def any_number(value: object) -> float | None:
    """Read a number, which telemetry may have written as a string."""
    try:
        return number(float(value) if isinstance(value, str) else value)
    except ValueError:
        return None


def whole_number(value: object) -> int:
    return int(any_number(value) or 0)


def from_ms(value: object) -> float | None:
    milliseconds = any_number(value)
    return None if milliseconds is None else milliseconds / 1000


def is_true(value: object) -> bool:
    return value is True or value == "true"


def required(values: Record, name: str) -> str:
    if not (value := text(values.get(name))):
        raise ValueError(f"{name} is missing")
    return value


def retry_data(failed_at: float, pause_ms: object, attempt: object, max_attempts: object) -> EventData:
    """Return the `data` of an error after which the harness says when it will try again."""
    pause_s = from_ms(pause_ms)
    return EventData(
        retried=True,
        retry_at=None if pause_s is None else round(failed_at + pause_s, 3),
        attempt=whole_number(attempt) or None,
        max_attempts=whole_number(max_attempts) or None,
    )


def may_be_retried(http_status: int) -> bool:
    """Say whether a harness tries again after this answer. 0 stands for none at all."""
    return not 400 <= http_status < 500 or http_status in (408, 429)
