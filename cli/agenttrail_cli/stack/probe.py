"""The session that `doctor --stack` sends. It has no cost and no error, so it changes no total and fires no alert."""

import secrets
from typing import Any

from agenttrail.event_data import EventData
from agenttrail.events import Kind, Session, TimelineEvent
from agenttrail.otlp.span_tree import trace_id

HARNESS = "agenttrail-doctor"
SPANS = ("session", "invoke_agent", "execute_tool")  # The first word of the name of each of its spans.
_LENGTH_S = 3


class ProbeSession:
    """A turn with one tool call, which ends at `now`. Its id also names its recording."""

    def __init__(self, now: float) -> None:
        self.id, self.start = f"doctor-{secrets.token_hex(6)}", now - _LENGTH_S
        self._session = Session(HARNESS, self.id, agent="doctor")
        self.trace_id = trace_id(self._session).hex()
        call = {"turn_id": "1", "call_id": "1", "tool": "check", "detail": "the stack"}
        self.events = [
            self.event("session_start", self.start),
            self.event("prompt", self.start, turn_id="1", body=f"Check the stack, as {self.id}."),
            self.event("tool_call", self.start + 1, status="pending", **call),
            self.event("tool_result", self.start + 2, duration_s=1, body="Done.", **call),
            self.event("turn_end", now, turn_id="1", duration_s=_LENGTH_S),
        ]

    def event(self, kind: Kind, ts: float, **fields: Any) -> TimelineEvent:
        return TimelineEvent(self._session, secrets.token_hex(8), ts, kind, **fields)

    def link(self) -> TimelineEvent:
        data = EventData(recording=self.id, since=self.start)
        return self.event("config", self.start, route="terminal", detail="The terminal is recorded", data=data)

    def end(self, now: float) -> TimelineEvent:
        return self.event("session_end", now, route="terminal", data=EventData(recording=self.id, exit_code=0))

    def selector(self, kind: str) -> str:
        return f'{{kind="{kind}", {"recording_id" if kind == "terminal" else "session_id"}="{self.id}"}}'
