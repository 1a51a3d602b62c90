"""Turn one OpenHands conversation into events.

Its event files come first, and its base state last. That has the tokens and the status, and is saved only when the
status changes, so a response's tokens can come long after its events.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from agenttrail.event_data import EventData
from agenttrail.events import Status
from agenttrail.ids import digest
from agenttrail.times import parse_time
from agenttrail_shippers import diffs
from agenttrail_shippers.bodies import content_text, headline, plan_fields, start_detail
from agenttrail_shippers.event_builder import input_fields, required
from agenttrail_shippers.harnesses.openhands import HARNESS
from agenttrail_shippers.harnesses.openhands.responses import Response
from agenttrail_shippers.parser import Parser, State, remember
from agenttrail_shippers.values import Record, items, json_object, mapping, mappings, nested, text

BASE_STATE = "BaseState"  # The kind of the last record, which the source makes.
_NOT_NEEDED = (
    "SystemPromptEvent",
    "ConversationStateUpdateEvent",
    "CondensationSummaryEvent",
    "LLMCompletionLogEvent",
    "StreamingDeltaEvent",
    "TokenEvent",
)
_NUDGE = "Your last response did not include a function call or a message."
_QUEUED_WITHIN_S = 2  # A prompt that is typed during a step is logged as soon as that step is over.
_CLOCK_WENT_BACK_S = 60
_STILL_RUNNING = -1  # The exit code of a command that the terminal has stopped waiting for.
_LONGEST_HEADLINE = 500


class _Call(NamedTuple):
    """A call that has no result yet. It is saved as a list."""

    logged_id: str
    tool: str
    headline: str
    ts: float
    response: str


class _Moment(NamedTuple):
    """When a response came. It is saved as a list."""

    ts: float
    turn: int  # Its place in `turns`.


class _Turn(NamedTuple):
    id: str | None
    started_at: float


@dataclass
class ConversationState(State):
    calls: dict[str, _Call] = field(default_factory=dict)
    responses: dict[str, list[_Moment]] = field(default_factory=dict)  # By a digest of the id, which a relay may reuse.
    turns: list[_Turn] = field(default_factory=list)
    calling: str | None = None  # The response whose calls are being logged.


def _reasoning(holder: Record) -> str:
    """Return the model's reasoning, which each API puts in a place of its own."""
    item = mapping(holder.get("responses_reasoning_item"))
    blocks = [block.get("thinking") for block in mappings(holder.get("thinking_blocks"))]
    parts = blocks or items(item.get("content")) or items(item.get("summary"))
    return text(holder.get("reasoning_content")) or "\n".join(filter(None, map(text, parts)))


class Conversation(Parser[ConversationState]):
    state_type = ConversationState
    shares_history = True

    def _zone(self) -> timezone | None:
        offset = self.context["utc_offset"]
        return None if offset is None else timezone(timedelta(seconds=offset))

    def _time(self, value: object) -> float:
        ts = parse_time(value, zone := self._zone()) or 0
        if ts and not zone and ts < self.state.ts - _CLOCK_WENT_BACK_S:  # Summer time's last hour comes twice.
            return datetime.fromisoformat(text(value)).replace(fold=1).timestamp()
        return ts

    def handle(self, record: Record) -> None:
        state, kind = self.state, record.get("kind")
        if kind == BASE_STATE:
            if state.about:
                self._base_state(record)
            return
        key, previous = required(record, "id"), state.ts
        state.ts = max(state.ts, self._time(record.get("timestamp")))
        if state.ts and not state.about:
            self._start()
        if kind not in ("ActionEvent", "AgentErrorEvent"):
            state.calling = None
        if kind == "MessageEvent":
            self._message(key, record, previous)
        elif kind == "ActionEvent":
            self._action(key, record)
        elif kind == "ObservationEvent":
            self._observation(record)
        elif kind == "UserRejectObservation":
            self._refusal(record)
        elif kind == "AgentErrorEvent":
            self._result(record, "error", text(record.get("error")))
        else:
            self._lifecycle(key, record)

    def _start(self) -> None:
        context, parent = self.context, self.context.get("parent_id")
        self.describe(harness=HARNESS.name, id=context["id"], project=context["project"])
        self.describe(relation=parent and "subagent", parent_id=parent, root_id=context.get("root_id"))
        self.describe(spawn_call_id=context.get("spawn_call_id"))
        detail = start_detail(self.state.about.get("relation"))
        self.emit("session_start", "", detail=detail, data=EventData(title=context.get("title") or None))

    def _note_response(self, record: Record) -> None:
        state = self.state
        if not state.turns or state.turns[-1].id != state.turn:
            state.turns.append(_Turn(state.turn, state.turn_started or state.ts))
        moment = _Moment(state.ts, len(state.turns) - 1)
        state.responses.setdefault(digest(text(record.get("llm_response_id"))), []).append(moment)

    def _message(self, key: str, record: Record, previous: float) -> None:
        state, message = self.state, mapping(record.get("llm_message"))
        body = content_text(message.get("content"))
        if record.get("source") == "agent":
            self.begin_turn(state.turn or key)
            self._note_response(record)
            if reasoning := _reasoning(message):
                self.emit("thought", key, body=reasoning)
            if body.strip():  # After a reply without words, the model is asked again.
                self.emit("message", key, body=body)
                self.end_turn()
        elif record.get("source") != "user" or body.startswith(_NUDGE):
            self.begin_turn(state.turn or key)
            self.emit("message", key, body=body, data={"sender": "harness"})
        else:
            is_queued = state.turn_open and not state.calls and state.ts - previous < _QUEUED_WITHIN_S
            self.begin_turn(state.turn if is_queued and state.turn else key)
            if self.context.get("parent_id"):
                self.emit("message", key, body=body, data={"sender": "parent"})
            else:
                self.emit("prompt", key, body=body)

    def _action(self, key: str, record: Record) -> None:
        state, tool, response = self.state, text(record.get("tool_name")), text(record.get("llm_response_id"))
        self.begin_turn(state.turn or key)
        if state.calling != digest(response):
            state.calling = digest(response)
            self._note_response(record)
        if reasoning := _reasoning(record):
            self.emit("thought", key, body=reasoning)
        if words := content_text(record.get("thought")).strip():
            self.emit("message", key, body=words)
        # A call that was not valid has no action.
        arguments = json_object(nested(record, ("tool_call", "arguments"))) or mapping(record.get("action"))
        arguments = {name: value for name, value in arguments.items() if name not in ("security_risk", "kind")}
        fields = input_fields(arguments)
        if "path" in arguments:  # The editor's `command` is only a verb.
            fields["detail"] = headline({"path": arguments["path"]})
        about = fields["detail"] if len(fields["detail"]) <= _LONGEST_HEADLINE else ""
        remember(state.calls, key, _Call(text(record.get("tool_call_id")), tool, about, state.ts, digest(response)))
        self.emit("tool_call", key, tool=tool, call_id=key, **fields)

    def _result(self, record: Record, status: Status, body: str, exit_code: int | None = None) -> Record:
        """Report a call's result, and return the fields that tie an event to that call."""
        calls = self.state.calls
        waiting = [key for key, call in calls.items() if call.logged_id == record.get("tool_call_id")]
        key = text(record.get("action_id")) or (waiting[-1] if waiting else record["id"])
        call = calls.pop(key, None)
        common: Record = {"tool": text(record.get("tool_name")), "call_id": key}
        duration = self.state.ts - call.ts if call and status != "denied" else None
        data = EventData(exit_code=exit_code)
        self.emit("tool_result", key, status=status, body=body, duration_s=duration, data=data, **common)
        return common

    def _observation(self, record: Record) -> None:
        seen = mapping(record.get("observation"))
        body, code = content_text(seen.get("content") or seen.get("output")), seen.get("exit_code")
        code = code if type(code) is int and code != _STILL_RUNNING else None
        failed = seen.get("is_error") or seen.get("error") or seen.get("timeout") or code
        common = self._result(record, "error" if failed else "ok", body, code)
        key = common["call_id"]
        if failed:
            return
        path, old, new = (
            text(seen.get("path") or seen.get("file_path")),
            seen.get("old_content"),
            seen.get("new_content"),
        )
        if new is not None and (edit := diffs.rewritten(path, old and text(old), text(new))):
            self.emit("diff", key, **edit.fields(), **common)
        if seen.get("command") == "plan" and "task_list" in seen:
            statuses = {"done": "completed", "in_progress": "in_progress"}
            tasks = mappings(seen["task_list"])
            steps = [(text(task.get("title")), statuses.get(text(task.get("status")), "pending")) for task in tasks]
            self.emit("plan", key, **plan_fields(steps), **common)
        if common["tool"] == "finish":
            if body:
                self.emit("message", record["id"], body=body)
            self.end_turn()

    def _ask(self, key: str, call: _Call) -> None:
        fields: Record = {"tool": call.tool, "call_id": key, "detail": call.headline}
        self.emit("permission_request", key, ts=call.ts, status="pending", **fields)

    def _refusal(self, record: Record) -> None:
        key, reason = text(record.get("action_id")), text(record.get("rejection_reason"))
        source = text(record.get("rejection_source")) or "user"
        asked = self.state.calls.get(key) if source == "user" else None
        if asked:
            self._ask(key, asked)
        self.emit(
            "permission_decision",
            key,
            status="denied",
            tool=text(record.get("tool_name")),
            call_id=key,
            body=reason,
            duration_s=self.state.ts - asked.ts if asked else None,
            data=EventData(source=source),
        )
        self._result(record, "denied", reason)

    def _lifecycle(self, key: str, record: Record) -> None:
        kind = record.get("kind")
        if kind == "ConversationErrorEvent":
            message = text(record.get("detail")) or text(record.get("code"))
            self.emit("error", key, status="error", body=message)
            self.end_turn("error", message)
        elif kind == "PauseEvent":
            self.end_turn("cancelled", "Paused")
        elif kind == "Condensation":
            self._note_response(record)
            self.emit("compaction", key, detail="Context compacted", body=text(record.get("summary")) or None)
        elif kind == "CondensationRequest":
            if not self.state.turn_open:  # During a turn, it is the agent that asks.
                self.emit("command", key, body="/condense")
        elif kind == "HookExecutionEvent":
            if record.get("blocked") or not record.get("success"):
                why = text(record.get("reason") or record.get("error") or record.get("stderr"))
                body = f"Hook {text(record.get('hook_command'))}: {why}"
                self.emit("message", key, body=body, data={"sender": "harness", "note": True})
        elif kind not in _NOT_NEEDED:
            self.unknown("kind of event", kind)

    def _base_state(self, record: Record) -> None:
        state, status = self.state, record["status"]
        self._usage(record["responses"])
        if state.turn and not (record["responses"] and state.turns and state.turns[-1].id == state.turn):
            # No saved response names the latest turn's model.
            self._use_model(record["model"], _Turn(state.turn, state.turn_started))
        if title := record["title"]:
            self.emit("config", "title", ts=state.turn_started, detail=f"title: {title}", data=EventData(title=title))
        if status == "stuck":
            self.end_turn("error", "OpenHands stopped the agent, which was repeating itself")
        elif not self.context.get("parent_id"):  # A subagent's calls are approved without asking.
            self._approvals(record)

    def _use_model(self, model: str, turn: _Turn) -> None:
        self.set_settings({"model": model}, turn.id, ts=turn.started_at, turn_id=turn.id, model=model)

    def _usage(self, responses: list[Response]) -> None:
        state, uses = self.state, Counter[str]()
        last_own = next((each for each in reversed(responses) if each["is_main"]), None)
        for response in responses:
            name = digest(response["id"])
            moment = next(iter(state.responses.get(name, [])[uses[name] :]), None)
            uses[name] += 1
            turn = state.turns[moment.turn] if moment else None
            ts, model = moment.ts if moment else response["at"] or state.ts, response["model"]
            for run in response["runs"]:
                model = run.model if (parse_time(run.opened_at, self._zone()) or ts) < ts else model
            if turn and response["is_main"]:
                self._use_model(model, turn)
            self.emit(
                "usage",
                response["key"],
                ts=ts,
                turn_id=turn.id if turn else None,
                model=model,
                tokens=response["tokens"],
                cost_usd=response["cost_usd"],
                duration_s=response["latency_s"],
                detail="" if response["is_main"] else "Side request",
                data={"context_window": response["window"] or None} if response is last_own else None,
            )

    def _approvals(self, record: Record) -> None:
        """A grant leaves no event. It shows as a status that was saved again while the latest calls are still open."""
        state = self.state
        latest = {key: call for key, call in state.calls.items() if call.response == state.calling}
        was_saved = any(digest(response["id"]) == state.calling for response in record["responses"])
        was_reopened = (parse_time(record["opened_at"], self._zone()) or 0) > state.ts
        for key, call in latest.items():
            if record["status"] == "waiting_for_confirmation":
                self._ask(key, call)
            elif record["status"] == "running" and was_saved and not was_reopened and record["saved_at"] > state.ts:
                self._ask(key, call)
                self.emit(
                    "permission_decision",
                    key,
                    ts=record["saved_at"],
                    tool=call.tool,
                    call_id=key,
                    detail=call.headline,
                    duration_s=record["saved_at"] - call.ts,
                    data=EventData(source="user"),
                )
