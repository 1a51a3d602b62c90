"""The part of Copilot CLI's parser that follows calls, from the request through any approval to the result."""

from dataclasses import dataclass, field

from agenttrail.event_data import EventData
from agenttrail_shippers.bodies import plan_fields
from agenttrail_shippers.harnesses.copilot_cli import records, todos
from agenttrail_shippers.harnesses.copilot_cli.totals import Totals
from agenttrail_shippers.parser import Parser, State, remember
from agenttrail_shippers.values import Record, count, mapping, nested, text

_QUESTIONS = ("ask_user", "exit_plan_mode")
_SUBJECTS = ("fullCommandText", "fileName", "path", "url", "intention", "toolName", "kind")


@dataclass
class Call:
    """A call that has no result yet."""

    tool: str
    detail: str
    turn: str | None
    started_at: float
    edits_files: bool = False
    is_the_models: bool = True  # A person's shell escape is not, nor is the harness's own look at a finished job.
    is_abandoned: bool = False  # Its process was killed. A resumed one may still give it a result.
    query: str = ""  # SQL that may change the to-do list.
    waited_s: float = 0
    child: str | None = None


@dataclass
class Request:
    """A request for permission that has no answer yet."""

    call_id: str | None
    asked_at: float


@dataclass
class SessionState(State):
    calls: dict[str, Call] = field(default_factory=dict)
    requests: dict[str, Request] = field(default_factory=dict)
    todo_list: todos.Todos = field(default_factory=dict)
    notified: bool = False  # A notification has come, and the model has not been asked since.
    # The rest is used in the top session's state only.
    opened_at: float = 0  # A fork's copied records are older.
    totals: Totals = field(default_factory=Totals)
    subagents: dict[str, "SessionState"] = field(default_factory=dict)  # By the name that their records carry.


class Calls(Parser[SessionState]):
    """Each handler takes a record's id and its `data`."""

    state_type = SessionState

    def call(self, key: str, request: Record, place: int = 0, is_the_models: bool = True) -> None:
        state, given = self.state, records.arguments(request)
        tool, fields = text(request.get("name") or request.get("toolName")), records.call_fields(given)
        call_id = state.call_ids.new(text(request.get("toolCallId")), key, place)
        call = Call(tool, fields["detail"], state.turn, state.ts, records.edits_files(tool, given), is_the_models)
        if tool == "sql" and "todos" in text(given.get("query")).lower():
            call.query = given["query"]
        remember(state.calls, call_id, call)
        if is_the_models:
            self.emit("tool_call", call_id, tool=tool, call_id=call_id, **fields)
        elif tool == "local_shell":
            self.emit("command", call_id, detail=f"!{call.detail}", body=f"!{call.detail}")

    def user_requested(self, key: str, data: Record) -> None:
        self.call(key, data, is_the_models=False)

    def execution_start(self, key: str, data: Record) -> None:
        state = self.state
        call_id = state.call_ids.current(text(data.get("toolCallId")))
        if call := state.calls.get(call_id):
            call.started_at = state.ts
            if call.tool in _QUESTIONS:  # The question itself is not logged until it is answered.
                self.emit(
                    "permission_request", key, status="pending", tool=call.tool, call_id=call_id, detail=call.detail
                )

    def permission_requested(self, key: str, data: Record) -> None:
        state, request = self.state, mapping(data.get("permissionRequest"))
        call_id = state.call_ids.current(text(request.get("toolCallId"))) or None
        call = state.calls.get(call_id or "")
        remember(state.requests, text(data.get("requestId")), Request(call_id, state.ts))
        if call is None or call.is_the_models:
            subject = next(filter(None, (text(request.get(name)) for name in _SUBJECTS)), "")
            tool = call.tool if call else None
            self.emit("permission_request", key, status="pending", tool=tool, call_id=call_id, detail=subject)

    def permission_completed(self, key: str, data: Record) -> None:
        state = self.state
        request = state.requests.pop(text(data.get("requestId")), None)
        call_id = request.call_id if request else state.call_ids.current(text(data.get("toolCallId"))) or None
        waited_s = max(0, state.ts - request.asked_at) if request else None
        if (call := state.calls.get(call_id or "")) and waited_s is not None:
            call.waited_s += waited_s
        status, detail = records.decision(text(nested(data, ("result", "kind"))))
        self.emit(
            "permission_decision",
            key,
            status=status,
            tool=call.tool if call else None,
            call_id=call_id,
            detail=detail,
            body=text(nested(data, ("result", "feedback"))) or None,
            duration_s=waited_s,
            data=EventData(source=text(data.get("decisionSource")) or None),
        )

    def execution_complete(self, key: str, data: Record) -> None:
        state = self.state
        call_id = state.call_ids.answered(text(data["toolCallId"]))
        call = state.calls.pop(call_id, None)
        status, output, exit_code = records.outcome(call.tool if call else "", data)
        if call and not call.is_the_models:
            self._side_result(call_id, call, output)
            return
        common: Record = {"tool": call and call.tool, "call_id": call_id, "turn_id": call.turn if call else state.turn}
        window = count(nested(data, ("toolTelemetry", "metrics", "context_token_limit")))
        self.emit(
            "tool_result",
            call_id,
            status=status,
            body=output,
            duration_s=self._ran_for(call) if call and status != "denied" else None,
            data=EventData(exit_code=exit_code, child_session_id=call.child if call else None)
            | self.window_data(window, state.settings.get("model")),
            **common,
        )
        if data.get("fileEdits") or (status == "ok" and call and call.edits_files):
            for edit in records.edits(data):
                self.emit("diff", (call_id, edit.path), **edit.fields(), **common)
        try:
            if status == "ok" and call and todos.follow(call.query, state.todo_list):
                self.emit("plan", call_id, **plan_fields(todos.steps(state.todo_list)), **common)
        except todos.Unreadable:
            self.skip("change to the to-do list in SQL that is not understood")

    def _ran_for(self, call: Call) -> float | None:
        return None if call.is_abandoned else max(0, self.state.ts - call.started_at - call.waited_s)

    def _side_result(self, call_id: str, call: Call, output: str) -> None:
        if call.tool == "local_shell":
            line = f"!{call.detail}"
            self.emit("command", call_id, ts=call.started_at, detail=line, body=f"{line}\n{output}".strip())
        else:
            self.emit("message", call_id, body=output, data=EventData(sender="harness", note=True))

    def cancel_calls(self) -> None:
        """Report the open calls as interrupted. The log gives them no result."""
        state = self.state
        for call_id, call in state.calls.items():
            if call.is_the_models and not call.is_abandoned:
                self.emit(
                    "tool_result",
                    call_id,
                    status="cancelled",
                    tool=call.tool,
                    call_id=call_id,
                    turn_id=call.turn,
                    detail="Interrupted",
                    duration_s=self._ran_for(call),
                    data=EventData(child_session_id=call.child),
                )
        state.calls = {call_id: call for call_id, call in state.calls.items() if call.is_abandoned}
