"""Turn the messages of one gptme conversation into events.

File order is right and timestamps are not, so no event is dated before the one that precedes it. Outside the
native format nothing links a result to its call: results are matched in order, helped by how they begin.
"""

import re
from dataclasses import dataclass, field
from datetime import timedelta, timezone
from typing import NamedTuple, NotRequired, TypedDict

from agenttrail.event_data import EventData
from agenttrail.events import Status, Tokens
from agenttrail.ids import digest
from agenttrail.pairing import as_logged
from agenttrail.times import parse_time
from agenttrail_shippers.bodies import plan_fields
from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.harnesses.gptme import HARNESS, replies
from agenttrail_shippers.parser import Parser, State
from agenttrail_shippers.values import Record, count, mapping, number, seconds, text

_RESULT_OPENINGS = {
    "shell": re.compile(r"Ran (?:allowlisted )?command|Command (?:timed out|interrupted|killed|denied)"),
    "ipython": re.compile(r"Executed code block"),
    "patch": re.compile(r"Patch successfully applied"),
    "save": re.compile(r"Saved to"),
    "append": re.compile(r"Appended to"),
}
_STATUSES: tuple[tuple[Status, re.Pattern[str]], ...] = (
    ("denied", re.compile(r"Command denied|(?:Execution d|D)eclined by user|Operation aborted: user")),
    ("cancelled", re.compile(r"Interrupted by user|Command interrupted|Tool '[^']*' was not executed")),
    (
        "error",
        re.compile(r"Error(?: during execution| executing tool|:)|Command (?:timed out|killed)|Tool '[^']*' is not"),
    ),
)
_RETURN_CODE = re.compile(r"^Return code: (-?\d{1,9})\s*\Z", re.MULTILINE)
_COMPACTED = re.compile(r"\W*(?:Auto-compacted conversation|(?:\w+ compaction|LLM-powered resume) completed)")
_COMMAND = re.compile(r"/[a-z][\w:-]*(?:\s|$)")
_VERSION = re.compile(r"You are [^\n]{0,80}?gptme v(\d[\w.+-]*\w)")
_TODO = re.compile(r"^\d+\. (🔲|🔄|✅|⏸️) (.*)$", re.MULTILINE)
_TODO_STATUSES = {"🔄": "in_progress", "✅": "completed"}
_FENCE_LINE = re.compile(r"^`{3,}\w*\n?", re.MULTILINE)
_UNANSWERED = 0
_GUESSED = 1
_ANSWERED = 2


class _Stamp(NamedTuple):
    """A message's timestamp, and how many earlier messages of its role had the same."""

    timestamp: str
    repeats: int


class _Call(TypedDict):
    id: str
    tool: str
    edit: NotRequired[Edit | None]  # Kept until its diff is reported.
    stage: int  # `_UNANSWERED`, `_GUESSED` or `_ANSWERED`.
    duration_s: NotRequired[float | None]


@dataclass
class ConversationState(State):
    messages: int = 0
    version: str | None = None
    started_at: float = 0
    stamps: dict[str, _Stamp] = field(default_factory=dict)  # The latest, by role.
    calls: list[_Call] = field(default_factory=list)  # Of the latest reply.


def bare_model(model: str) -> str:
    """Drop the provider that gptme puts before a model's name."""
    return model.partition("/")[2] or model


def _status(tool: str, content: str) -> tuple[Status, int | None]:
    code = _RETURN_CODE.search(content[-100:])
    raised = tool == "ipython" and "Exception during execution on line" in content
    default: Status = "error" if raised or (code and int(code[1])) else "ok"
    return next((status for status, opening in _STATUSES if opening.match(content)), default), code and int(code[1])


class Conversation(Parser[ConversationState]):
    state_type = ConversationState

    def handle(self, record: Record) -> None:
        state, role, content = self.state, record.get("role"), text(record.get("content"))
        state.messages += 1
        if state.messages <= self.context["copied"]:
            return
        if role not in ("system", "user", "assistant"):
            self.unknown("role", role)
            return
        offset = self.context["utc_offset"]
        stamped = parse_time(record.get("timestamp"), None if offset is None else timezone(timedelta(seconds=offset)))
        previous, state.ts = state.ts, max(state.ts, stamped or 0)
        state.started_at = state.started_at or state.ts
        last, timestamp = state.stamps.get(role), text(record.get("timestamp"))
        state.stamps[role] = _Stamp(timestamp, last.repeats + 1 if last and last.timestamp == timestamp else 0)
        key, metadata = digest(role, *state.stamps[role]), mapping(record.get("metadata"))
        if not state.about:
            if role == "system" and not metadata.get("error"):
                state.version = state.version or ((match := _VERSION.match(content)) and match[1])
                return
            self._start()
        if role == "user":
            self._user(key, content, hidden=bool(record.get("hide")))
        elif role == "assistant":
            self._assistant(key, content, metadata)
        elif metadata.get("error"):
            self._fatal(key, content, metadata)
        elif _COMPACTED.match(content):
            self.emit("compaction", key, detail="Context compacted", body=content)
        elif record.get("call_id") or not (record.get("hide") or record.get("pinned")):
            self._system(key, content, text(record.get("call_id")), previous)

    def _start(self) -> None:
        context, state = self.context, self.state
        if not state.ts:
            raise ValueError("A session's first message needs a time.")
        origin, scope = context["origin"], context["scope"]
        self.describe(harness=HARNESS.name, id=context["id"], scope=scope, project=context["workspace"])
        self.describe(relation=origin and "fork", parent_id=origin)
        data = EventData(title=context["title"] or None, version=state.version, forked_from=origin)
        self.emit(
            "session_start",
            "",
            ts=state.started_at,
            detail="Session forked" if origin else "Session started",
            data=data,
        )

    def _user(self, key: str, content: str, hidden: bool) -> None:
        if _COMMAND.match(content):
            self.emit("command", key, body=content)
        elif hidden or content.startswith("<system>"):  # gptme's own nudge, which continues the turn.
            self.begin_turn(self.state.turn or key)
            self.emit("message", key, body=content, data={"sender": "harness"})
        else:
            self.begin_turn(key)
            self.emit("prompt", key, body=content)

    def _assistant(self, key: str, content: str, metadata: Record) -> None:
        state, timings = self.state, mapping(metadata.get("timings"))
        model = text(metadata.get("served_model")) or bare_model(text(metadata.get("model")))
        self.begin_turn(state.turn or key)
        self.set_settings({"model": model}, key, model=model)
        spent = mapping(timings.get("tool_ms_by_name"))
        tools, state.calls = replies.enabled_tools(self.context["tools"]) | spent.keys(), []
        for index, part in enumerate(replies.split(content, tools, xml=self.context["tool_format"] == "xml")):
            if isinstance(part, replies.Prose):
                self.emit(part.kind, (key, index), body=part.text)
                continue
            call_id = state.call_ids.new(part.id, key, index) if part.id else f"{key}-{len(state.calls)}"
            state.calls.append({"id": call_id, "tool": part.tool, "edit": part.edit, "stage": _UNANSWERED})
            self.emit("tool_call", call_id, tool=part.tool, call_id=call_id, detail=part.argument, body=part.body)
        names = [call["tool"] for call in state.calls]
        for call in state.calls:  # gptme times each tool, not each call.
            call["duration_s"] = seconds(spent.get(call["tool"])) if names.count(call["tool"]) == 1 else None
        usage = mapping(metadata.get("usage")) or metadata  # Earlier releases kept the counts one level up.
        if "input_tokens" in usage or "output_tokens" in usage:
            keys = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")
            waits = [wait for name in ("ttft_ms", "gen_ms") if (wait := seconds(timings.get(name))) is not None]
            self.emit(
                "usage",
                key,
                model=model,
                tokens=Tokens(*(count(usage.get(name)) for name in keys)),
                cost_usd=number(metadata.get("cost")) or None,  # gptme writes 0 for a model that it has no price for.
                duration_s=sum(waits) if waits else None,
            )
        if not state.calls:
            self.end_turn()

    def _fatal(self, key: str, content: str, metadata: Record) -> None:
        message = content.partition("\n")[2] if content.startswith("error: ") and "\n" in content else content
        # A run that fails at once names its model only in its config.
        model = None if "model" in self.state.settings else bare_model(self.context["model"])
        self.emit("error", key, status="error", body=message, model=model)
        self.end_turn("error", message)
        data = EventData(exit_code=metadata.get("exit_code"))
        self.emit("session_end", key, status="error", detail="gptme stopped on an error", turn_id=None, data=data)

    def _match(self, content: str, call_id: str) -> tuple[_Call, int] | None:
        """Return the call that a system message answers, and how sure that is."""
        waiting = [call for call in self.state.calls if call["stage"] != _ANSWERED]
        if call_id:
            waiting = [call for call in waiting if as_logged(call["id"]) == call_id]
        elif content.startswith("<"):
            return None
        for call in waiting:
            if call["tool"] in _RESULT_OPENINGS and _RESULT_OPENINGS[call["tool"]].match(content):
                return call, _ANSWERED
        if waiting and _status("", content)[0] != "ok":
            return waiting[0], _ANSWERED
        for call in waiting:
            if call["stage"] == _UNANSWERED:  # For a tool whose results we know, this may be a warning before one.
                return call, _GUESSED if call["tool"] in _RESULT_OPENINGS else _ANSWERED
        return None

    def _system(self, key: str, content: str, call_id: str, previous: float) -> None:
        if not (matched := self._match(content, call_id)):
            self.emit("message", key, body=content, data={"sender": "harness", "note": True})
            return
        call, stage = matched
        call["stage"] = stage
        status, exit_code = _status(call["tool"], content)
        common: Record = {"tool": call["tool"], "call_id": call["id"]}
        if status == "denied":  # The call never ran, so it has no result.
            self.emit("permission_decision", call["id"], status=status, body=content, **common)
            return
        duration = self.state.ts - previous if call["duration_s"] is None else call["duration_s"]
        body, data = _FENCE_LINE.sub("", content).strip(), EventData(exit_code=exit_code)
        self.emit("tool_result", call["id"], status=status, body=body, duration_s=duration, data=data, **common)
        if status == "ok" and call["stage"] == _ANSWERED and (edit := call.pop("edit", None)):
            is_new = content.startswith("Saved to") and "(overwritten)" not in content
            self.emit("diff", call["id"], **edit.as_new(is_new).fields(), **common)
        if status == "ok" and call["tool"] == "todo":
            steps = [(step, _TODO_STATUSES.get(mark, "pending")) for mark, step in _TODO.findall(content)]
            self.emit("plan", call["id"], **(plan_fields(steps) if steps else {"body": body}), **common)
        if status == "ok" and call["tool"] == "complete":
            self.end_turn()
            self.emit("session_end", key, detail="The agent declared its task complete", turn_id=None)
