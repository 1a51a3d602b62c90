"""Pair Codex's tool calls with their outputs, and with the items that say what they really did.

In code mode a call is a script, and its inner tools are items with no id that links them to it. An item
belongs to the script that was running when it started; of several, to the one that names its command.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, TypedDict, TypeVar, cast

from agenttrail.cleaning import safe_text
from agenttrail.event_data import EventData
from agenttrail.events import Kind, Status
from agenttrail_shippers.bodies import arguments_text, content_text, headline, plan_fields
from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.harnesses.codex import records, scripts
from agenttrail_shippers.harnesses.codex.history import History, HistoryState
from agenttrail_shippers.parser import remember
from agenttrail_shippers.values import Record, count, json_object, mapping, mappings, number, seconds, text

_SHORTEST_APPROVAL_S = 0.5
_LONGEST_LAUNCH_S = 1
_CLOCK_SLACK_S = 0.05
_MOST_CLOSED = 30
_KEPT_ONCE_CLOSED = ("id", "tool", "ts", "turn", "waited", "commands", "status")
_STATUSES: dict[str, Status] = {"failed": "error", "declined": "denied"}


class _Call(TypedDict, total=False):
    """It is empty for an item that belongs to no call."""

    id: str
    tool: str
    ts: float
    turn: str | None
    waited: float  # The seconds that it waited for approval.
    commands: list[str]  # Only a script has these.
    plan: list[tuple[str, str]]  # Each step's text and status.
    patch: list[Edit]  # As the model asked for them.

    # What its items have shown so far.
    itemised: bool  # Its commands have items of their own.
    changes: list[Edit]  # Like `patch`, as they were applied.
    status: Status
    failure: str
    child: str  # The id of the subagent that it started.


@dataclass
class CallsState(HistoryState):
    calls: dict[str, _Call] = field(default_factory=dict)  # By call id.
    closed: dict[str, _Call] = field(default_factory=dict)  # Answered calls whose commands may still finish.
    last_item_ended: float = 0
    # A call has no response's id, and a copy of it has another time. These two tell apart the uses of one call id.
    calls_in_turn: int = 0
    outputs_in_turn: int = 0


C = TypeVar("C", bound=CallsState)


class Calls(History[C], Generic[C]):
    def enter_turn(self, logged_id: str) -> None:
        super().enter_turn(logged_id)
        self.state.calls_in_turn = self.state.outputs_in_turn = 0

    def call(self, item: Record) -> None:
        state, logged_id = self.state, text(item.get("call_id")) or text(item["id"])
        state.calls_in_turn += 1
        call_id = state.call_ids.new(logged_id, (state.place, state.outputs_in_turn), state.calls_in_turn)
        tool = text(item.get("name")) or text(item["type"]).removesuffix("_call")
        source = text(item.get("input")) or text(item.get("arguments"))
        arguments = mapping(item.get("action") or item.get("arguments")) or json_object(text(item.get("arguments")))
        call = _Call(id=call_id, tool=tool, ts=state.ts, turn=state.turn, waited=0)
        if tool == "exec" and not arguments:
            call |= {"commands": list(map(safe_text, scripts.commands(source))), "plan": scripts.plan(source)}
            detail = scripts.summary(source)
        else:
            if isinstance(arguments.get("command"), list):
                arguments["command"] = records.command_text(arguments["command"])
            call["patch"] = records.patch_in(tool, source, arguments)
            steps = mappings(arguments.get("plan"))
            call["plan"] = [(text(step.get("step")), text(step.get("status"))) for step in steps]
            names = [edit.path for edit in call["patch"]] or [step for step, _ in call["plan"]]
            detail = "; ".join(names) or headline(arguments)
        remember(state.calls, call_id, call)
        state.answered = False
        self._emit_under(call, "tool_call", call_id, detail=detail, body=arguments_text(arguments) or source)

    def _emit_under(self, call: _Call, kind: Kind, key: object, **fields: Any) -> None:
        """Emit an event that belongs to a call, and to that call's turn, which may be over."""
        fields.setdefault("tool", call.get("tool"))
        self.emit(kind, key, call_id=call.get("id"), turn_id=call.get("turn") or self.state.turn, **fields)

    def output(self, item: Record) -> None:
        state = self.state
        call_id = state.call_ids.answered(text(item.get("call_id")) or text(item["id"]))
        state.outputs_in_turn += 1
        call, output = state.calls.pop(call_id, {"id": call_id}), records.read_output(item.get("output"))
        # The output of a refusal reads like an interruption, and a script's says nothing of its inner failures.
        status = call.get("status", "ok") if output.status == "ok" or call.get("status") == "denied" else output.status
        body = "\n".join([*self._printed_commands(call, output), output.text]).strip("\n")
        elapsed = state.ts - call["ts"] if "ts" in call and state.timed else None
        duration = output.duration_s if elapsed is None else elapsed - call["waited"]
        if status == "denied":
            duration = None
            self._refusal(call, elapsed)
        spawned = call.get("child") or json_object(body).get("agent_id") if call.get("tool") == "spawn_agent" else None
        waited = round(call.get("waited", 0), 3)
        data = EventData(exit_code=output.exit_code, waited_s=waited or None, child_session_id=spawned)
        data["unfinished"] = output.running or None
        detail = "" if body else call.get("failure", "Still running" if output.running else "")
        self._emit_under(
            call, "tool_result", call_id, status=status, detail=detail, body=body, duration_s=duration, data=data
        )
        if output.status == "ok" and call.get("plan"):
            self._emit_under(call, "plan", call_id, **plan_fields(call["plan"]))
        for edit in call.get("changes") or (call.get("patch", ()) if status == "ok" else ()):
            self._emit_under(call, "diff", (call_id, edit.renamed_from or edit.path), **edit.fields())
        if "ts" in call and ("commands" in call or output.running or status == "cancelled"):
            kept = cast(_Call, {key: value for key, value in call.items() if key in _KEPT_ONCE_CLOSED})
            while len(state.closed) > _MOST_CLOSED:
                del state.closed[next(iter(state.closed))]
            state.closed[call_id] = kept

    def _refusal(self, call: _Call, waited_s: float | None) -> None:
        self._emit_under(call, "permission_decision", call["id"], status="denied", detail="Denied", duration_s=waited_s)

    def _printed_commands(self, call: _Call, output: records.Output) -> list[str]:
        """Legacy history has no items, so a script's commands show only in what it printed. Return the rest."""
        if call.get("itemised") or "commands" not in call:
            return []
        # A subagent's copy has no items even if its origin has, and the two would not be seen to be one command.
        is_inherited = self.state.copied and self.state.about.get("relation") == "subagent"
        if is_inherited or len(output.commands) != len(call["commands"]):
            return [text(result["output"]) for result in output.commands]
        for index, (command, result) in enumerate(zip(call["commands"], output.commands, strict=True)):
            status: Status = "error" if result["exit_code"] else "ok"
            self._command(call, (call["id"], index), command, result, status, number(result.get("wall_time_seconds")))
        return []

    def _owner(self, item: Record, item_id: str, started: float, command: str) -> _Call:
        state = self.state
        if call := state.calls.get(item_id) or state.closed.get(item_id):
            return call
        if item.get("source") == "user_shell":
            return {}

        def scripts_among(calls: Iterable[_Call]) -> list[_Call]:
            return [call for call in calls if "commands" in call and call["ts"] <= started + _CLOCK_SLACK_S]

        running = scripts_among(call for call in state.calls.values() if call["turn"] == state.turn)
        if len(running) == 1:
            return running[0]
        naming = [call for call in running if safe_text(command) in map(safe_text, call["commands"])]
        return next(iter(naming or running or scripts_among(reversed(state.closed.values()))), _Call())

    def _time(self, call: _Call, item: Record, timing: Record) -> float | None:
        """Return how long an item ran, and add any wait for approval to its call. The log shows a wait no other way."""
        started, ended = seconds(timing.get("started_at_ms")), seconds(timing.get("completed_at_ms"))
        measured = mapping(item.get("duration"))
        duration = count(measured.get("secs")) + count(measured.get("nanos")) / 1e9 if measured else None
        if not (started and ended):
            return duration
        duration = ended - started if duration is None else duration
        if call and ended - started - duration >= _SHORTEST_APPROVAL_S:
            call["waited"] += ended - started - duration
        # Codex starts its clock once the process has had a moment to exit, so a quick command reads as instant.
        launch = started - max(call.get("ts", started), self.state.last_item_ended)
        self.state.last_item_ended = ended
        return duration + launch if 0 < launch < _LONGEST_LAUNCH_S else duration

    def item(self, item: Record, timing: Record) -> None:
        """Take a `CommandExecution`, `FileChange` or other tool item. `timing` has its start and end."""
        key = self.state.call_ids.current(text(item.get("id") or item.get("call_id")))
        command = records.command_text(item.get("command"))
        started = seconds(timing.get("started_at_ms"))
        call = self._owner(item, key, started or self.state.ts, command)
        duration, tool = self._time(call, item, timing), text(item.get("tool") or item.get("type"))
        status = _STATUSES.get(text(item.get("status")), "error" if item.get("exit_code") else "ok")
        call["itemised"] = call.get("itemised") or bool(command)
        if status != "ok" and call.get("status") != "denied":
            call["status"], call["failure"] = status, f"Failed: {command or tool}"
            # A refusal also interrupts the turn, and the call's output is sometimes written before this item.
            if status == "denied" and self.state.closed.get(call.get("id", "")) is call:
                self._refusal(call, self.state.ts - started if started else None)
        changes = list(records.changed_files(item.get("changes"))) if status == "ok" else []
        if key in self.state.calls:  # A direct call, whose output follows and tells the rest.
            call["changes"] = changes
        elif command:
            self._command(call, key, command, item | {"output": item.get("aggregated_output")}, status, duration)
        elif changes:
            for edit in changes:
                self._emit_under(
                    call, "diff", (key, edit.renamed_from or edit.path), tool="apply_patch", **edit.fields()
                )
        elif "id" in call:
            reply = content_text(mapping(item.get("result")).get("content")) or text(item.get("stderr"))
            body = f"{arguments_text(mapping(item.get('arguments')))}\n{reply}".strip()
            self._emit_under(
                call, "command", key, tool=tool, detail=tool, body=body, status=status, duration_s=duration
            )

    def link_child(self, logged_id: object, thread: object) -> None:
        """Note the subagent that a call started."""
        self.state.calls.get(self.state.call_ids.current(text(logged_id)), {})["child"] = text(thread)

    def _command(
        self, call: _Call, key: object, command: str, result: Record, status: Status, duration: float | None
    ) -> None:
        line = f"!{command}" if result.get("source") == "user_shell" else command
        self._emit_under(
            call,
            "command",
            key,
            tool="exec_command" if "id" in call else None,
            status=status,
            detail=line,
            body=f"{line}\n{text(result['output'])}".strip(),
            duration_s=None if status == "denied" else duration,
            data=EventData(exit_code=result.get("exit_code")),
        )
