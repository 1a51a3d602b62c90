"""What the parsers of a chat and of a subagent share: replies, calls and results."""

from dataclasses import dataclass, field

from agenttrail.event_data import EventData
from agenttrail.events import Status
from agenttrail.ids import digest
from agenttrail_shippers import diffs
from agenttrail_shippers.bodies import arguments_text, headline, plan_fields
from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.harnesses.qwen_code import records
from agenttrail_shippers.parser import Parser, State, remember
from agenttrail_shippers.values import Record, mapping, mappings, nested, seconds, text

_QUESTIONS = ("ask_user_question", "exit_plan_mode")


@dataclass
class Call:
    """A call that has no result yet."""

    tool: str
    turn: str | None
    called_at: float
    duration_s: float | None = None
    path: str = ""
    edit: Edit | None = None  # What it asks for, in a log that has no other record of that.
    steps: list[tuple[str, str]] | None = None


@dataclass
class ChatState(State):
    calls: dict[str, Call] = field(default_factory=dict)
    # The rest is used in a top session only.
    outcomes: list[Status] = field(default_factory=list)  # The kinds of result that the latest response's calls had.
    response_reported: bool = False  # Telemetry has given the tokens of the reply that comes next.
    response: tuple[str, float] | None = None  # The key and the time of that report.
    failed_attempts: int = 0
    expands_command: bool = False  # The next input is what a slash command stands for.
    command_key: str = ""
    command_at: float = 0
    subagents: dict[str, bool] = field(default_factory=dict)  # Those that the telemetry has named.


def key_of(record: Record) -> str:
    return text(record.get("uuid")) or digest(
        record.get("timestamp"), record.get("message"), record.get("systemPayload")
    )


def start_data(record: Record) -> EventData:
    return EventData(version=text(record.get("version")) or None, branch=text(record.get("gitBranch")) or None)


class Messages(Parser[ChatState]):
    state_type = ChatState
    logs_diffs = True

    def reply(self, record: Record, model: str | None = None) -> None:
        """Report what the model thought, said and called."""
        key, parts = key_of(record), mappings(nested(record, ("message", "parts")))
        if thought := "".join(text(part.get("text")) for part in parts if part.get("thought")).strip():
            self.emit("thought", key, body=thought)
        if said := "".join(text(part.get("text")) for part in parts if not part.get("thought")).strip():
            self.emit("message", key, body=said, model=model)
        calls = [mapping(part["functionCall"]) for part in parts if "functionCall" in part]
        for place, call in enumerate(calls):
            self._call(call, key, place)
        self.state.answered = not calls

    def _call(self, request: Record, key: str, place: int) -> None:
        state, tool, arguments = self.state, text(request.get("name")), mapping(request.get("args"))
        call_id = state.call_ids.new(text(request.get("id")) or tool, key, place)
        call = Call(tool, state.turn, state.ts, path=text(arguments.get("file_path")))
        call.edit = diffs.requested(arguments) if tool in ("edit", "write_file") and not self.logs_diffs else None
        call.steps = records.plan_steps(arguments) if tool == "todo_write" else None
        remember(state.calls, call_id, call)
        common: Record = {"tool": tool, "call_id": call_id}
        detail = headline(arguments)
        self.emit("tool_call", call_id, detail=detail, body=arguments_text(arguments), **common)
        if tool in _QUESTIONS:  # These always wait for a person. Nothing is logged while another call does.
            self.emit("permission_request", call_id, status="pending", detail=detail, **common)

    def results(self, record: Record) -> list[Status]:
        parts, result = mappings(nested(record, ("message", "parts"))), mapping(record.get("toolCallResult"))
        return [self._result(mapping(part["functionResponse"]), result) for part in parts if "functionResponse" in part]

    def _result(self, reply: Record, result: Record) -> Status:
        state, tool = self.state, text(reply.get("name"))
        call_id = state.call_ids.answered(text(reply.get("id") or result.get("callId")) or tool)
        call = state.calls.pop(call_id, None)
        status, output, exit_code = records.outcome(reply, result)
        duration_s = seconds(result.get("durationMs"))
        if call and duration_s is None:
            duration_s = max(0, state.ts - call.called_at) if call.duration_s is None else call.duration_s
        call = call or Call(tool, state.turn, state.ts)
        common: Record = {"tool": call.tool, "call_id": call_id, "turn_id": call.turn}
        self.emit(
            "tool_result",
            call_id,
            status=status,
            body=output,
            duration_s=None if status == "denied" else duration_s,
            data=EventData(exit_code=exit_code),
            **common,
        )
        display = mapping(result.get("resultDisplay"))
        path = text(display.get("filePath")) or call.path or text(display.get("fileName"))
        is_new = call.tool == "write_file" and output.startswith("Successfully created")
        edit = diffs.unified(path, text(display["fileDiff"]), is_new) if "fileDiff" in display else call.edit
        if status == "ok" and edit:
            self.emit("diff", call_id, **edit.as_new(is_new).fields(), **common)
        if status == "ok" and call.steps is not None:
            self.emit("plan", call_id, **plan_fields(call.steps), **common)
        return status
