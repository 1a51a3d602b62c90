"""Report a transcript's calls and their results, and the usage of the response that made them."""

from itertools import count
from typing import NamedTuple

from agenttrail.events import TimelineEvent
from agenttrail.ids import digest, digest_number
from agenttrail.times import QUARTER_HOUR_S
from agenttrail_shippers.bodies import arguments_text, content_text, headline, plan_fields
from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.harnesses.claude_code import records, responses
from agenttrail_shippers.harnesses.claude_code.state import Call, Task, TranscriptState
from agenttrail_shippers.parser import Parser, remember
from agenttrail_shippers.values import Record, mapping, mappings, text

_PLAN_TOOLS = ("TaskCreate", "TaskUpdate", "TodoWrite")
_AGENT_TOOLS = ("Agent", "Task")


class _ReportedUsage(NamedTuple):
    event: TimelineEvent
    inputs: tuple[object, ...]  # All that it was made from, but the time.


def _edit_as_asked(call: Call, output: str) -> Edit | None:
    edit = records.asked_for(call["input"]) if call.get("tool") in records.EDIT_TOOLS and "input" in call else None
    return edit and edit.as_new(output.startswith("File created"))


class Calls(Parser[TranscriptState]):
    state_type = TranscriptState
    _last_usage: _ReportedUsage | None = None  # It only saves work, and so is no part of the state.

    def take(self) -> list[TimelineEvent]:
        self._last_usage = None
        return super().take()

    def _usage(self, model: str, used: Record) -> None:
        """Each line of a response repeats its usage, so they all update one event."""
        state, response, last = self.state, self.state.response, self._last_usage
        if "searches" in response or (
            state.calls and "WebSearch" in [call.get("tool") for call in state.calls.values()]
        ):
            response.update({"model": model, "ts": state.ts, "usage": used})
        if (output := used.get("output_tokens")) != response.get("output") and type(output) is int:
            response.update({"first_ts": response.get("first_ts", state.ts), "output": output, "counted_at": state.ts})
        inputs = (
            state.ts // QUARTER_HOUR_S,
            response["id"],
            response["fact"],
            response["requested_at"],
            model,
            used,
            state.turn,
            state.copied,
            state.about,
        )
        if last and last.inputs == inputs and last.event.ts <= state.ts:
            self.emit_again(last.event, self._took(state.ts))
            return
        before = len(self._uncleaned)
        self._report_usage(model, state.ts, used)
        if len(self._uncleaned) == before + 1:
            self._last_usage = _ReportedUsage(self._uncleaned[-1], inputs)

    def _took(self, ts: float) -> float | None:
        return ts - started if (started := self.state.response["requested_at"]) else None

    def _report_usage(self, model: str, ts: float, used: Record) -> None:
        response, took, self._last_usage = self.state.response, self._took(ts), None
        terms = responses.terms(used, response.get("searches", 0))
        # Every time zone's day begins on a quarter of an hour, so its lines may lie on two days somewhere.
        if response.get("first_ts", ts) // QUARTER_HOUR_S != ts // QUARTER_HOUR_S:
            terms["counted_at"] = response["counted_at"]
        self.emit(
            "usage", response["id"], ts=ts, model=model, tokens=responses.tokens(used), duration_s=took, data=terms
        )
        for index, extra in enumerate(responses.extras(used)) if "shares_cost" in terms else ():
            key = (response["id"], index)
            self.emit("usage", key, ts=ts, detail=extra.detail, model=extra.model or model, tokens=extra.tokens)

    def _searched(self, searches: int) -> None:
        """Add the fee for a call's web searches to the response that made the call."""
        response = self.state.response
        if searches and "usage" in response:
            response["searches"] = response.get("searches", 0) + searches
            self._report_usage(response["model"], response["ts"], response["usage"])

    def _call(self, block: Record, key: tuple[str, int]) -> None:
        state = self.state
        call_id = state.call_ids.new(text(block["id"]), state.response["id"], key)
        tool, arguments = text(block.get("name")), mapping(block.get("input"))
        detail = headline(arguments)
        call = state.calls.get(call_id, {}) | {"tool": tool, "ts": state.ts, "turn": state.turn}
        call.setdefault("fact", self._fact_of_call(text(block["id"]), detail))
        if tool in _PLAN_TOOLS or tool in records.EDIT_TOOLS:
            call["input"] = arguments
        elif tool in _AGENT_TOOLS:
            call["brief"], call["description"] = (
                digest(text(arguments.get("prompt"))),
                text(arguments.get("description")),
            )
        remember(state.calls, call_id, call)
        state.answered = False
        body = arguments_text(arguments)
        self.emit("tool_call", call_id, tool=tool, call_id=call_id, detail=detail, body=body)

    def _fact_of_call(self, logged_id: str, detail: str) -> int:
        """Several calls in one response may have one id, and so may the first calls of a relay's sessions."""
        taken = {call.get("fact") for call in self.state.calls.values()}
        first = digest_number(self.state.response["fact"], logged_id, detail)
        return next(fact for fact in count(first) if fact not in taken)

    def _result(self, record: Record, block: Record) -> None:
        state = self.state
        call_id = state.call_ids.answered(text(block["tool_use_id"]))
        call = state.calls.get(call_id, {})
        if not call and state.about.get("relation") == "fork":  # It closes a call that the origin left open.
            return
        content, extra = block.get("content"), mapping(record.get("toolUseResult"))
        output = content_text([content] if isinstance(content, dict) else content)
        if child := state.inline.pop(call.get("child", ""), None):
            with self.as_session(child):
                self.begin_turn(call_id, busy=False)  # This closes its turn, which its own records may not.
        status = records.result_status(record, block, output)
        common: Record = {"tool": call.get("tool"), "call_id": call_id, "turn_id": call.get("turn") or state.turn}
        called_at, started = call.get("ts"), call.get("started") or call.get("ts")
        if status == "denied":
            waited = state.ts - called_at if called_at else None
            self.emit("permission_decision", call_id, status=status, detail="Denied", duration_s=waited, **common)
        elif mapping(record.get("permissionDecision")).get("source") == "user_temporary":
            waited = started - called_at if started and called_at and call.get("started") else None
            self.emit(
                "permission_decision", call_id, ts=call.get("started"), detail="Approved", duration_s=waited, **common
            )
        ran = status != "denied" and record.get("toolCallEnded") != "end_unknown"
        if "persistedOutputPath" in extra:  # The result is a short preview; `stdout` has much more.
            output = f"{text(extra.get('stdout'))}\n[The whole output is in {text(extra['persistedOutputPath'])}]"
        self.emit(
            "tool_result",
            call_id,
            status=status,
            body=output,
            duration_s=max(0, state.ts - started) if ran and started else None,
            data={"child_session_id": child_id}
            if (child_id := text(extra.get("agentId")) or call.get("child"))
            else {},
            **common,
        )
        if call.get("tool") == "WebSearch":
            self._searched(responses.searches_in(extra))
        if status == "ok" and (edit := records.applied(extra) if extra else _edit_as_asked(call, output)):
            self.emit("diff", call_id, **edit.fields(), **common)
        if status == "ok" and "input" in call and call["tool"] in _PLAN_TOOLS:
            self.emit("plan", call_id, **plan_fields(self._plan(call["tool"], call["input"], extra)), **common)
        state.calls.pop(call_id, None)

    def _plan(self, tool: str, arguments: Record, result: Record) -> list[tuple[str, str]]:
        if tool == "TodoWrite":
            return [(text(todo.get("content")), text(todo.get("status"))) for todo in mappings(arguments.get("todos"))]
        tasks = self.state.tasks
        task_id = str(arguments.get("taskId") or mapping(result.get("task")).get("id") or len(tasks) + 1)
        old = tasks.get(task_id, Task(f"Task {task_id}", "pending"))
        new = Task(text(arguments.get("subject")) or old.subject, text(arguments.get("status")) or old.status)
        remember(tasks, task_id, new)
        return [task for task in tasks.values() if task.status != "deleted"]
