"""Kimi Code's calls, from the request for approval to the result.

A call that needs approval is logged only once that is given or refused, so until then its request stands for it.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from agenttrail.event_data import EventData
from agenttrail.events import Status
from agenttrail_shippers import diffs
from agenttrail_shippers.bodies import content_text, headline, plan_fields
from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.event_builder import input_fields
from agenttrail_shippers.parser import Parser, State, remember
from agenttrail_shippers.values import Record, mapping, seconds, text

_EXIT_CODE = re.compile(r"Command failed with exit code: (-?\d{1,10})\.")
_SUBAGENT = re.compile(r"^agent_id: (\S+)$", re.MULTILINE)
_BACKGROUND = re.compile(r"^task_id: ", re.MULTILINE)
_DECISIONS: dict[str, Status] = {"approved": "ok", "rejected": "denied"}
_DECISION_DETAILS = {"ok": "Approved", "denied": "Denied", "cancelled": "Cancelled"}
_TODO_TOOL = "TodoList"
_HEAD = 400
_TAIL = 400


@dataclass
class _Call:
    tool: str
    at: float
    waited_s: float | None = None
    refusal: Status | None = None
    edit: Edit | None = None  # What it changes, if it succeeds.


class _Request(NamedTuple):
    """It is saved as a list."""

    call_id: str
    at: float
    is_approval: bool  # Or else it is a question.


@dataclass
class CallsState(State):
    step: str = ""  # Names the response in hand.
    ids_in_step: dict[str, int] = field(default_factory=dict)  # How many of its calls have had each id.
    calls: dict[str, _Call] = field(default_factory=dict)  # Those with no result yet.
    requests: dict[str, _Request] = field(default_factory=dict)  # Those with no answer yet.
    logs_requests: bool = False
    cancelled: bool = False  # The turn is being stopped.


S = TypeVar("S", bound=CallsState)


def exit_code(output: str) -> int | None:
    found = _EXIT_CODE.findall(output[-_TAIL:])
    return int(found[-1]) if found else None


class Calls(Parser[S]):
    def begin_step(self, step: str) -> None:
        self.state.step, self.state.ids_in_step = step, {}

    def _next_call(self, logged_id: str, tool: str) -> tuple[str, _Call]:
        """Return the step's next call with this id, which its request may have begun."""
        state = self.state
        call_id = state.call_ids.new(logged_id, state.step, state.ids_in_step.get(logged_id, 0))
        call = state.calls.get(call_id) or _Call(tool, state.ts)
        remember(state.calls, call_id, call)
        return call_id, call

    def call(self, logged_id: str, tool: str, arguments: Record) -> None:
        state = self.state
        call_id, call = self._next_call(logged_id, tool)
        remember(state.ids_in_step, logged_id, state.ids_in_step.get(logged_id, 0) + 1)
        call.edit = diffs.requested(arguments) if tool in ("Edit", "Write") else None
        self.emit("tool_call", call_id, ts=call.at, call_id=call_id, tool=tool, **input_fields(arguments))

    def request(self, record: Record) -> None:
        state, kind, request = self.state, record.get("kind"), mapping(record.get("request"))
        logged_id, key = text(record.get("toolCallId") or request.get("toolCallId")), text(record["id"])
        state.logs_requests = True
        if kind == "approval":
            call_id, call = self._next_call(logged_id, text(request.get("toolName")))
            tool, detail = call.tool, headline(mapping(request.get("display"))) or text(request.get("action"))
            self.emit("tool_call", call_id, ts=call.at, call_id=call_id, tool=tool, detail=detail)
        elif kind == "question":
            call_id = state.call_ids.current(logged_id)
            tool = state.calls[call_id].tool if call_id in state.calls else ""
            detail = headline(request)
        else:
            if kind != "user_tool":  # A program runs that tool, and no person is asked.
                self.unknown("interaction", kind)
            return
        remember(state.requests, key, _Request(call_id, state.ts, kind == "approval"))
        self.emit("permission_request", key, status="pending", call_id=call_id, tool=tool, detail=detail)

    def resolution(self, record: Record) -> None:
        state, key, response = self.state, text(record["id"]), mapping(record.get("response"))
        if request := state.requests.pop(key, None):
            waited = round(state.ts - request.at, 3)
            if request.is_approval:
                self._decision(key, request.call_id, response, waited)
            else:
                answered = bool(response.get("answers"))
                self.emit(
                    "permission_decision",
                    key,
                    status="ok" if answered else "cancelled",
                    call_id=request.call_id,
                    tool=state.calls[request.call_id].tool if request.call_id in state.calls else None,
                    detail="Answered" if answered else "Dismissed",
                    duration_s=waited,
                )

    def approval_result(self, record: Record) -> None:
        """In a release that logs no requests, this is all that is known of one."""
        if not self.state.logs_requests:
            call_id, _ = self._next_call(text(record.get("toolCallId")), text(record.get("toolName")))
            self._decision(call_id, call_id, mapping(record.get("result")), None)

    def _decision(self, key: str, call_id: str, response: Record, waited: float | None) -> None:
        status = _DECISIONS.get(text(response.get("decision")), "cancelled")
        if call := self.state.calls.get(call_id):
            call.waited_s, call.refusal = waited, None if status == "ok" else status
        self.emit(
            "permission_decision",
            key,
            status=status,
            call_id=call_id,
            tool=call.tool if call else None,
            detail=_DECISION_DETAILS[status],
            body=text(response.get("feedback")),
            duration_s=waited,
        )

    def plan(self, key: str, steps: Iterable[tuple[str, str]]) -> None:
        """The record of a new list does not name the call that set it."""
        call_id = next((name for name, call in self.state.calls.items() if call.tool == _TODO_TOOL), None)
        self.emit("plan", key, call_id=call_id, tool=call_id and _TODO_TOOL, **plan_fields(steps))

    def result(self, logged_id: str, result: Record, timed: bool = True) -> None:
        state, output = self.state, content_text(result.get("output"))
        call_id = state.call_ids.answered(logged_id)
        call = state.calls.pop(call_id, None) or _Call("", 0)
        status: Status = "ok"
        if result.get("isError"):
            status = call.refusal or ("cancelled" if state.cancelled else "error")
        duration = seconds(result.get("durationMs"))
        if duration is None and call.at and timed:
            duration = max(0, state.ts - call.at - (call.waited_s or 0))
        data = EventData(waited_s=call.waited_s)
        if call.tool == "Bash" and not _BACKGROUND.search(output[:_HEAD]):
            data["exit_code"] = 0 if status == "ok" else exit_code(output)
        elif call.tool == "Agent" and (found := _SUBAGENT.search(output[:_HEAD])):
            data["child_session_id"] = found[1]
        about: Record = {"call_id": call_id, "tool": call.tool}
        ran_s = None if call.refusal else duration
        self.emit("tool_result", call_id, status=status, body=output, duration_s=ran_s, data=data, **about)
        if status == "ok" and call.edit:
            self.emit("diff", call_id, **about, **call.edit.fields())
