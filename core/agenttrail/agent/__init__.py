"""Put a Python agent of your own on the timeline. docs/agents.md has an example.

Nothing here waits for the collector, except briefly as a session ends, and an exception always passes through.
"""

import asyncio
import os
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from agenttrail import events
from agenttrail.agent.telemetry import Telemetry
from agenttrail.config import text_setting
from agenttrail.event_data import EventData
from agenttrail.events import Kind, Status, TimelineEvent, Tokens
from agenttrail.home import data_folder
from agenttrail.ids import digest

__all__ = ["ModelCall", "Session", "ToolCall", "Turn", "session"]


@dataclass
class _Outcome:
    status: Status = "ok"
    reason: str = ""
    duration_s: float = 0


@contextmanager
def _watching(outcome: _Outcome) -> Iterator[None]:
    started = time.monotonic()
    try:
        yield
    except (KeyboardInterrupt, GeneratorExit, asyncio.CancelledError):
        outcome.status, outcome.reason = "cancelled", "Interrupted"
        raise
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            outcome.status, outcome.reason = "error", f"{type(error).__name__}: {error}"
        raise
    finally:
        outcome.duration_s = time.monotonic() - started


@dataclass
class ToolCall:
    """Set these inside the block. An exception fails the call by itself."""

    output: str = ""
    failed: bool = False


@dataclass
class ModelCall:
    """Set these inside the block. With no counts, tokens show as not recorded."""

    model: str
    input_tokens: int | None = None  # Without those read from the cache or written to it.
    output_tokens: int | None = None  # With reasoning.
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost_usd: float | None = None  # By default, from the model's listed price.


class Session:
    """Made by `session`. It and its turns may be used from several threads or tasks."""

    def __init__(self, session: events.Session, telemetry: Telemetry) -> None:
        self.id, self._session, self._telemetry, self._seq = session.id, session, telemetry, count()

    def _emit(self, kind: Kind, key: str | None = None, **fields: Any) -> None:
        event_id = digest(kind, uuid.uuid4() if key is None else key)
        self._telemetry.send(TimelineEvent(self._session, event_id, time.time(), kind, seq=next(self._seq), **fields))

    @contextmanager
    def turn(self, prompt: str) -> Iterator["Turn"]:
        """Cover the work on one prompt. The session shows as working until the block ends."""
        turn, outcome = Turn(self), _Outcome()
        turn._emit("prompt", body=str(prompt))
        try:
            with _watching(outcome):
                yield turn
        finally:
            detail = outcome.reason or "Turn finished"
            turn._emit("turn_end", status=outcome.status, detail=detail, duration_s=outcome.duration_s)


class Turn:
    """Made by `Session.turn`."""

    def __init__(self, owner: Session) -> None:
        self._owner, self._id = owner, uuid.uuid4().hex

    def _emit(self, kind: Kind, key: str | None = None, **fields: Any) -> None:
        self._owner._emit(kind, key, turn_id=self._id, **fields)

    def reply(self, text: str) -> None:
        self._emit("message", body=str(text))

    def thought(self, text: str) -> None:
        self._emit("thought", body=str(text))

    @contextmanager
    def tool(self, name: str, given: str = "") -> Iterator[ToolCall]:
        """Cover one call of a tool. `given` is its input, such as a command."""
        call, outcome, call_id = ToolCall(), _Outcome(), uuid.uuid4().hex
        self._emit("tool_call", call_id, tool=name, call_id=call_id, body=str(given))
        try:
            with _watching(outcome):
                yield call
        finally:
            status = "error" if call.failed and outcome.status == "ok" else outcome.status
            body = "\n".join(str(each) for each in (call.output, outcome.reason) if each)
            duration_s = outcome.duration_s
            self._emit(
                "tool_result", call_id, tool=name, call_id=call_id, status=status, body=body, duration_s=duration_s
            )

    @contextmanager
    def model_call(self, model: str) -> Iterator[ModelCall]:
        """Cover one request to a model. A failure that the turn survives shows as retried."""
        call, outcome = ModelCall(model), _Outcome()
        try:
            with _watching(outcome):
                yield call
        finally:
            counts = (call.input_tokens, call.output_tokens, call.cache_read_tokens, call.cache_write_tokens)
            tokens = Tokens(*(each or 0 for each in counts)) if any(each is not None for each in counts) else None
            if tokens or outcome.status == "ok":
                self._emit(
                    "usage", model=call.model, tokens=tokens, cost_usd=call.cost_usd, duration_s=outcome.duration_s
                )
            if outcome.status == "error":
                self._emit("error", status="error", model=call.model, body=outcome.reason, data=EventData(retried=True))


@contextmanager
def session(
    harness: str,
    *,
    session_id: str | None = None,
    agent: str | None = None,
    ticket: str | None = None,
    url: str | None = None,
    token: str | None = None,
) -> Iterator[Session]:
    """Cover one run of the program that is named `harness`. An earlier `session_id` continues that session.

    The other arguments default to agenttrail's settings, and `url` then to the collector running on this machine.
    """
    home = Path(data_folder())
    identity = events.Session(
        harness,
        session_id or str(uuid.uuid4()),
        agent=agent or text_setting(home, "agent"),
        ticket=ticket or text_setting(home, "ticket"),
        project=os.getcwd(),
        host=socket.gethostname(),
    )
    with closing(Telemetry(identity, home, url, token)) as telemetry:
        opened, outcome = Session(identity, telemetry), _Outcome()
        opened._emit("session_start", "", detail="Session started")
        try:
            with _watching(outcome):
                yield opened
        finally:
            opened._emit("session_end", status=outcome.status, detail=outcome.reason or "The program finished")
