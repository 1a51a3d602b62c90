"""Turn the wire log of one Kimi Code agent into events.

Most things are written several times. Input is taken from `turn.prompt` and `turn.steer`, the model's output from the
loop's events, and tokens from `usage.record`. Only a session imported from kimi-cli is read from its messages.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from agenttrail.event_data import EventData
from agenttrail.events import Status, TimelineEvent
from agenttrail.ids import digest
from agenttrail_shippers.bodies import content_text, start_detail
from agenttrail_shippers.event_builder import retry_data
from agenttrail_shippers.harnesses.kimi_code import HARNESS, records
from agenttrail_shippers.harnesses.kimi_code.calls import Calls, CallsState, exit_code
from agenttrail_shippers.parser import remember
from agenttrail_shippers.values import Record, count, json_object, mapping, mappings, nested, seconds, text

_MAIN = "main"
_GOES_ON = ("tool_use", "error", "interrupted")  # A step that ends so is not its turn's reply.


class _ShellCommand(NamedTuple):
    """It is saved as a list."""

    key: str
    at: float
    line: str


@dataclass
class WireState(CallsState):
    started: bool = False  # Its start has been reported.
    unreported_settings: Record = field(default_factory=dict)
    keys_at_time: int = 0
    marks_ends: bool = False  # Its release writes `turn.ended`.
    model: str | None = None  # The one last asked.
    models: dict[str, str] = field(default_factory=dict)  # By the person's alias.
    asked_at: float = 0
    answered_at: float = 0  # Of the first output since then.
    shell_command: _ShellCommand | None = None  # One whose output is still to come.
    subagents: dict[str, bool] = field(default_factory=dict)  # Those that it has started.


class Wire(Calls[WireState]):
    state_type = WireState
    shares_history = True

    def fact(self, event: TimelineEvent, key: object) -> object:
        return key if event.kind == "turn_end" else (key, event.ts)

    @property
    def _is_subagent(self) -> bool:
        return bool(self.context["agent"] != _MAIN)

    def handle(self, record: Record) -> None:
        state, kind = self.state, text(record.get("type"))
        if records.is_ignored(kind) and kind not in ("metadata", "subagent.spawned", "tools.update_store"):
            return
        ts = seconds(record.get("time") or record.get("created_at")) or state.ts
        copied = ts < self.context.get("forked_at", 0)
        if state.copied and not copied:  # A turn that was open at the fork is the origin's to finish.
            state.turn_open = False
        state.keys_at_time *= ts == state.ts
        state.ts, state.copied = ts, copied
        if not state.about:
            self._describe(self.context["agent"], self.context.get("parent"))
        if not state.started and not self._is_subagent:
            self._start(text(record.get("app_version")))
        if kind == "context.append_loop_event":
            self._loop_event(record["event"])
        elif kind.startswith("turn."):
            self._turn_record(kind, record)
        elif kind.startswith("context."):
            self._context_record(kind, record)
        else:
            self._other_record(kind, record)

    def _describe(self, agent: str, parent: str | None, call_id: str | None = None) -> None:
        root = self.context["session"]
        scope = self.machine.scope(root.removeprefix("session_"))
        if agent == _MAIN:
            self.describe(harness=HARNESS.name, id=root, relation="fork" if self.context.get("forked_from") else None)
        else:
            parent = root if parent in (None, "", _MAIN) else parent
            self.describe(harness=HARNESS.name, id=agent, relation="subagent", parent_id=parent, root_id=root)
            self.describe(family_scope=root, spawn_call_id=call_id)
        self.describe(scope=scope, project=self.context["project"])

    def _start(self, version: str = "") -> None:
        context, state = self.context, self.state
        if not state.ts:
            return
        origin = None if self._is_subagent else context.get("forked_from")
        data = EventData(version=version or None, title=context.get("title") or None, forked_from=origin or None)
        detail = start_detail(state.about.get("relation"))
        self.emit("session_start", "", ts=self._own_time(), turn_id=None, detail=detail, data=data)
        state.started = True
        self._configure({})

    def _own_time(self) -> float:
        """What a fork took over holds from when it was made."""
        return float(max(self.state.ts, self.context.get("forked_at", 0)))

    def _configure(self, settings: Record) -> None:
        state = self.state
        state.unreported_settings |= {name: value for name, value in settings.items() if value}
        if state.started and not state.copied:
            self.set_settings(state.unreported_settings)
            state.unreported_settings = {}

    def _key(self) -> str:
        """Return a key for something that has no id."""
        self.state.keys_at_time += 1
        return digest(self.state.ts, self.state.keys_at_time)

    def _other_record(self, kind: str, record: Record) -> None:
        state = self.state
        if kind == "llm.request":
            state.model, state.asked_at, state.answered_at = text(record.get("model")) or None, state.ts, 0
            remember(state.models, text(record.get("modelAlias")), state.model or "")
            self._configure({"model": state.model})
        elif kind == "usage.record":
            self._usage(record)
        elif kind == "interaction.request":
            self.request(record)
        elif kind == "interaction.resolved":
            self.resolution(record)
        elif kind == "permission.record_approval_result":
            self.approval_result(record)
        elif kind in ("profile.bind", "config.update"):
            if not self.context["project"]:
                self.describe(project=text(nested(record, ("environmentDisclosure", "cwd")) or record.get("cwd")))
            self._configure({"effort": text(record.get("thinkingEffort") or record.get("thinkingLevel"))})
        elif kind == "permission.set_mode":
            self._configure({"permission_mode": text(record.get("mode"))})
        elif kind.startswith("plan_mode."):
            self._configure({"plan_mode": "on" if kind == "plan_mode.enter" else "off"})
        elif kind == "subagent.spawned":
            self._spawned(record)
        elif kind == "tools.update_store" and record.get("key") == "todo":
            self.plan(self._key(), records.todo_steps(record.get("value")))
        elif not records.is_ignored(kind):
            self.unknown("record type", record.get("type"))

    def _spawned(self, record: Record) -> None:
        """Only the parent's log has a subagent's title, and the call that started it."""
        state, agent = self.state, text(record.get("subagentId"))
        if agent in ("", _MAIN) or agent in state.subagents:
            return
        remember(state.subagents, agent, True)
        if not state.copied and self.context.get("described"):
            call_id = state.call_ids.current(text(record.get("parentToolCallId")))
            with self.as_session(WireState(ts=state.ts)):
                self._describe(agent, self.context["agent"], call_id)
                self.set_settings({"title": text(record.get("description"))})

    def _usage(self, record: Record) -> None:
        """Older releases write it after the step's calls have run, so its own time is late."""
        state, alias = self.state, text(record.get("model"))
        tokens, ended_at = records.tokens(mapping(record["usage"])), state.answered_at or state.ts
        model = state.models.get(alias) or alias.rpartition("/")[2] or state.model
        duration = ended_at - state.asked_at if state.asked_at else None
        if any(tokens):
            key = (state.step, self._key(), *tokens)
            detail = "Side request" if record.get("usageScope") == "session" else ""
            self.emit("usage", key, ts=ended_at, detail=detail, model=model, tokens=tokens, duration_s=duration)
        state.asked_at = state.answered_at = 0

    def _turn_record(self, kind: str, record: Record) -> None:
        state = self.state
        if kind in ("turn.prompt", "turn.steer"):
            state.marks_ends = state.marks_ends or ("promptId" in record and "turnId" in record)
            self._input(record, joins=kind == "turn.steer" and state.turn_open)
        elif kind == "turn.step.retrying":
            self._error(text(record.get("errorMessage")), record.get("statusCode"), self._retry(record))
        elif kind == "turn.cancel":
            if state.turn_open and record.get("target") != "queued":
                state.cancelled = True
                self._infer_end()
        elif kind == "turn.ended":
            state.marks_ends = True
            self._ended(text(record.get("reason")), mapping(record.get("error")))
        elif not records.is_ignored(kind):
            self.unknown("record type", kind)

    def _input(self, record: Record, joins: bool) -> None:
        state, origin, content = self.state, mapping(record.get("origin")), content_text(record.get("input"))
        key = text(record.get("promptId") or record.get("messageId")) or self._key()
        if not joins:
            self.begin_turn(key)
            state.calls, state.requests, state.cancelled = {}, {}, False
        # A fork has a copy of each subagent's log. Such a subagent is the fork's only once it works for the fork.
        if not state.started and not state.copied and self.context.get("described"):
            self._start()
        by_person = origin.get("kind", "user") == "user"
        if line := records.slash_command(origin):
            self.emit("command", key, detail=line, body=line)
        elif self._is_subagent and (by_person or origin.get("name") == "subagent"):
            self.emit(
                "message", key, detail=records.without_git_context(content), body=content, data={"sender": "parent"}
            )
        elif by_person:
            self.emit("prompt", key, body=content)
        elif content:
            self.emit("message", key, body=content, data={"sender": "harness"})

    def _retry(self, record: Record) -> EventData:
        return retry_data(self.state.ts, record.get("delayMs"), record.get("nextAttempt"), record.get("maxAttempts"))

    def _error(self, message: str, http_status: object, retry: EventData | None = None) -> None:
        data = EventData(http_status=count(http_status) or None) | (retry or {})
        self.emit("error", self._key(), status="error", body=message, model=self.state.model, data=data)

    def _end(self, status: Status, detail: str) -> None:
        """End the turn, or correct the end that was inferred for it."""
        self.state.turn_open = True
        self.end_turn(status, detail)

    def _infer_end(self) -> None:
        state = self.state
        if state.cancelled and not state.marks_ends:
            self._end("cancelled", "Interrupted by the user")
        elif state.answered and not state.marks_ends:
            self._end("ok", "Turn finished")

    def _ended(self, reason: str, error: Record) -> None:
        if reason == "failed":
            message = text(error.get("message")) or "The turn failed"
            self._error(message, nested(error, ("details", "statusCode")))
            self._end("error", message)
        elif reason == "completed":
            self._end("ok", "Turn finished")
        else:
            self._end("cancelled", "Blocked by a hook" if reason == "blocked" else "Interrupted by the user")

    def _loop_event(self, event: Record) -> None:
        state, kind = self.state, event.get("type")
        if kind in ("content.part", "tool.call") and state.asked_at:
            state.answered_at = state.answered_at or state.ts
        if kind == "step.begin":
            self.begin_step(text(event.get("uuid")) or self._key())
            state.asked_at, state.answered_at, state.answered, state.cancelled = state.ts, 0, False, False
            self.begin_turn(state.turn or state.step)
        elif kind == "content.part":
            self._part(mapping(event.get("part")), text(event.get("uuid")) or self._key())
        elif kind == "tool.call":
            self.call(text(event.get("toolCallId")), text(event.get("name")), mapping(event.get("args")))
        elif kind == "tool.result":
            self.result(text(event.get("toolCallId")), mapping(event.get("result")))
        elif kind == "step.end":
            state.answered = event.get("finishReason") not in _GOES_ON and not state.ids_in_step
        else:
            self.unknown("loop event", kind)
        self._infer_end()

    def _part(self, part: Record, key: str) -> None:
        is_thought = part.get("type") == "think"
        if (content := text(part.get("think")) if is_thought else content_text([part])).strip():
            self.emit("thought" if is_thought else "message", key, body=content)

    def _context_record(self, kind: str, record: Record) -> None:
        if kind == "context.append_message":
            message = mapping(record.get("message"))
            if "time" not in record:
                self._imported(message)
            elif nested(message, ("origin", "kind")) == "shell_command" and not self._is_subagent:
                self._shell_command(message["origin"], records.shell_text(content_text(message.get("content"))))
        elif kind == "context.apply_compaction":
            summary = record.get("summary") or record.get("contextSummary")
            before, after = (count(record.get(name)) or None for name in ("tokensBefore", "tokensAfter"))
            data = EventData(tokens_before=before, tokens_after=after)
            body = text(summary) or content_text(mapping(summary).get("content"))
            self.emit("compaction", self._key(), detail="Context compacted", body=body, data=data)
        elif kind == "context.clear":
            self.emit("command", self._key(), detail="/clear")
        elif kind == "context.undo":
            self.emit("command", self._key(), detail=f"/undo {count(record.get('count'))}")
        else:
            self.unknown("record type", kind)

    def _shell_command(self, origin: Record, content: str) -> None:
        state = self.state
        if origin.get("phase") == "input":
            state.shell_command = command = _ShellCommand(self._key(), state.ts, f"!{content}")
            self.emit("command", command.key, detail=command.line, body=command.line)
        elif state.shell_command:
            (key, at, line), state.shell_command = state.shell_command, None
            status: Status = "error" if origin.get("isError") else "ok"
            code = exit_code(content) if status == "error" else 0
            body = f"{line}\n{content}".strip()
            self.emit("command", key, ts=at, status=status, detail=line, body=body, data={"exit_code": code})

    def _imported(self, message: Record) -> None:
        if message.get("role") == "assistant":
            self.begin_step(self._key())
            for part in mappings(message.get("content")):
                self._part(part, self._key())
            for call in mappings(message.get("toolCalls")):
                function = mapping(call.get("function")) or call
                self.call(text(call.get("id")), text(function.get("name")), json_object(function.get("arguments")))
        elif message.get("role") == "tool":
            result = {"output": message.get("content"), "isError": message.get("isError")}
            self.result(text(message.get("toolCallId")), result, timed=False)
