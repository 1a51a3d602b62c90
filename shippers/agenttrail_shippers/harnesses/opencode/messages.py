"""Turn the messages of one OpenCode session, each with its parts, into events."""

from dataclasses import dataclass

from agenttrail.event_data import EventData
from agenttrail.events import Status, Tokens
from agenttrail.times import LATEST
from agenttrail_shippers.bodies import arguments_text, diff_fields, headline, hunks_of, plan_fields, prefixed
from agenttrail_shippers.harnesses.opencode import HARNESS
from agenttrail_shippers.parser import Parser, State
from agenttrail_shippers.values import Record, count, mapping, mappings, number, seconds, text

_IGNORED = ("step-start", "step-finish", "snapshot", "patch", "agent", "subtask")
_REFUSALS = ("The user rejected permission", "The user has specified a rule", "The user dismissed")
_UNTITLED = ("New session - ", "Child session - ")
_EVENTS_OF_A_PART = 1000  # Each part has its own range of `seq`, so a late result renumbers nothing.


@dataclass
class MessagesState(State):
    replying_until: float = 0  # A prompt typed before this is taken up within the running turn.
    resumes: bool = False  # The compaction under way is automatic, so the turn goes on after it.


def _tokens(counts: Record) -> Tokens:
    cache, output = mapping(counts.get("cache")), count(counts.get("output")) + count(counts.get("reasoning"))
    return Tokens(count(counts.get("input")), output, count(cache.get("read")), count(cache.get("write")))


def _status(call: Record) -> Status:
    error, extra = text(call.get("error")), mapping(call.get("metadata"))
    if error.startswith(_REFUSALS):
        return "denied"
    if error == "Tool execution aborted" or extra.get("interrupted"):
        return "cancelled"
    return "error" if call.get("status") == "error" or count(extra.get("exit")) else "ok"


def _changes(tool: str, arguments: Record, extra: Record) -> list[tuple[str, str]]:
    """Return the path and hunks of each file that a call changed."""
    if tool == "write" and extra.get("exists") is False:
        return [(text(arguments.get("filePath")), prefixed("+", text(arguments.get("content"))))]
    files = mappings(extra.get("files")) or [{"filePath": arguments.get("filePath"), "diff": extra.get("diff")}]
    return [(text(each.get("filePath")), hunks_of(text(each.get("patch") or each.get("diff")))) for each in files]


class Messages(Parser[MessagesState]):
    """The context is the session's row. A record's `over` says that the message will change no more."""

    state_type = MessagesState

    def handle(self, record: Record) -> None:
        state, context, role = self.state, self.context, record.get("role")
        if role not in ("user", "assistant"):
            self.unknown("role", role)
            return
        state.ts = seconds(record["time"]["created"]) or state.ts
        if not state.about:
            parent = text(context["parent_id"])
            self.describe(harness=HARNESS.name, id=context["id"], project=text(context["directory"]))
            self.describe(relation=parent and "subagent", parent_id=parent, root_id=parent and context["root_id"])
        if state.ts < (seconds(context["time_created"]) or 0):  # A fork's copy of its origin's history.
            self.describe(relation=state.about.get("relation", "fork"))
        elif role == "user":
            self._user(record)
        else:
            self._assistant(record)

    def announce(self) -> None:
        """Report the session's start, with its present title, once it has any event."""
        state, title = self.state, text(self.context["title"])
        if state.seq:
            detail = {"subagent": "Subagent started", "fork": "Session forked"}.get(state.about.get("relation") or "")
            data = EventData(title=None if title.startswith(_UNTITLED) else title, version=self.context["version"])
            state.seq, ts = -1, seconds(self.context["time_created"])
            self.emit("session_start", "", ts=ts, turn_id=None, detail=detail or "Session started", data=data)

    def _user(self, message: Record) -> None:
        state, key, parts = self.state, message["id"], message["parts"]
        typed = [
            text(part.get("text")) if part["type"] == "text" else f"[{text(part.get('filename')) or 'file'}]"
            for part in parts
            if part.get("type") in ("text", "file") and not part.get("synthetic")
        ] or [text(part.get("prompt")) for part in parts if part.get("type") == "subtask"]
        state.resumes = any(part.get("type") == "compaction" and part.get("auto") for part in parts)
        if not typed:
            self.begin_turn(state.turn if state.turn and state.turn_open else key, busy=False)
            return
        if not (state.turn_open and state.ts < state.replying_until):
            self.begin_turn(key)
        content = "\n".join(typed)
        if self.context["parent_id"]:
            self.emit("message", key, body=content, data={"sender": "parent"})
        else:
            self.emit("prompt", key, body=content)

    def _assistant(self, message: Record) -> None:
        state, key, model, parts = self.state, message["id"], text(message.get("modelID")), message["parts"]
        completed, error = seconds(message["time"].get("completed")), mapping(message.get("error"))
        state.replying_until = completed or (0 if message["over"] else LATEST)
        self.begin_turn(state.turn or key)
        self.set_settings({"model": model, "mode": None if message.get("summary") else text(message.get("agent"))})
        first = state.seq
        for index, part in enumerate(parts):
            state.seq = first + index * _EVENTS_OF_A_PART
            self._part(part, message)
        state.seq = first + len(parts) * _EVENTS_OF_A_PART
        if any(used := _tokens(mapping(message.get("tokens")))):
            # The message completes only after its tools. The model was done with the last part that it wrote.
            written = [part for part in parts if part.get("type") in ("text", "reasoning", "tool")]
            ends = (seconds(mapping(part.get("time")).get("end") or part["created"]) or 0 for part in written)
            at = max(ends, default=completed or state.ts)
            cost = number(message.get("cost")) or None  # OpenCode writes 0 for a model that it has no price for.
            self.emit("usage", key, ts=at, model=model, tokens=used, cost_usd=cost, duration_s=at - state.ts)
        if error:
            self._fail(key, error, completed or state.latest, model)
        elif completed:
            self._complete(message, completed)

    def _fail(self, key: str, error: Record, at: float, model: str) -> None:
        details = mapping(error.get("data"))  # Its headers and body are left out.
        reason = text(details.get("message") or error.get("name"))
        if error.get("name") == "MessageAbortedError":
            self.end_turn("cancelled", "Interrupted by the user", ts=at)
        else:
            data = EventData(http_status=details.get("statusCode"))
            self.emit("error", key, ts=at, status="error", body=reason, model=model, data=data)
            self.end_turn("error", reason, ts=at)

    def _complete(self, message: Record, at: float) -> None:
        calls = [mapping(part.get("state")) for part in message["parts"] if part.get("type") == "tool"]
        if message.get("summary") is True:
            body = "\n".join(text(part.get("text")) for part in message["parts"] if part.get("type") == "text")
            self.emit("compaction", message["id"], ts=at, detail="Context compacted", body=body)
            if not self.state.resumes:
                self.end_turn(ts=at)
        elif any(text(call.get("error")) == f"{_REFUSALS[0]} to use this specific tool call." for call in calls):
            self.end_turn("cancelled", "Stopped at a refusal", ts=at)
        elif "finish" not in message or not (calls or message["finish"] in ("tool-calls", "unknown")):
            self.end_turn(ts=at)

    def _part(self, part: Record, message: Record) -> None:
        kind, times = part.get("type"), mapping(part.get("time"))
        if kind in ("text", "reasoning"):
            whole = message["over"] or "end" in times
            if whole and (body := text(part.get("text"))) and message.get("summary") is not True:
                at = seconds(times.get("end") or part["created"])
                self.emit("message" if kind == "text" else "thought", part["id"], ts=at, body=body)
        elif kind == "tool":
            if message["over"] or mapping(part.get("state")).get("status") != "pending":  # Its input is arriving.
                self._call(part, mapping(part.get("state")))
        elif kind == "retry":
            reason = text(mapping(mapping(part.get("error")).get("data")).get("message"))
            at = seconds(part["created"])
            self.emit("error", part["id"], ts=at, status="error", body=reason, data={"retried": True})
        elif kind not in _IGNORED:
            self.unknown("part type", kind)

    def _call(self, part: Record, call: Record) -> None:
        call_id, tool = text(part.get("callID")) or part["id"], text(part.get("tool"))
        arguments = mapping(call.get("input"))
        common: Record = {"tool": tool, "call_id": call_id, "ts": seconds(part["created"])}
        self.emit("tool_call", call_id, detail=headline(arguments), body=arguments_text(arguments), **common)
        if call.get("status") not in ("completed", "error"):
            return
        status, extra, times = _status(call), mapping(call.get("metadata")), mapping(call.get("time"))
        started, ended = seconds(times.get("start")), seconds(times.get("end"))
        common["ts"], took = ended or common["ts"], ended - started if started and ended else None
        if status == "denied":
            self.emit("permission_decision", call_id, status=status, detail="Denied", duration_s=took, **common)
        self.emit(
            "tool_result",
            call_id,
            status=status,
            body=text(call.get("error") or call.get("output")),
            duration_s=None if status == "denied" else took,
            data={"exit_code": extra.get("exit"), "child_session_id": text(extra.get("sessionId")) or None},
            **common,
        )
        if status != "ok":
            return
        for index, (path, hunks) in enumerate(_changes(tool, arguments, extra)):
            if hunks:
                self.emit("diff", (call_id, index) if index else call_id, **diff_fields(path, hunks), **common)
        if tool == "todowrite":
            steps = ((text(todo.get("content")), text(todo.get("status"))) for todo in mappings(arguments.get("todos")))
            self.emit("plan", call_id, **plan_fields(steps), **common)
