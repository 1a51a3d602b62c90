"""Turn the messages of one OpenCode session, each with its parts, into events."""

import re
from dataclasses import dataclass

from agenttrail.event_data import EventData
from agenttrail.events import Status, TimelineEvent, Tokens
from agenttrail.ids import digest
from agenttrail.times import LATEST
from agenttrail_shippers import diffs
from agenttrail_shippers.bodies import arguments_text, headline, plan_fields, start_detail
from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.parser import LEFT_OUT, State
from agenttrail_shippers.tables import SessionParser
from agenttrail_shippers.values import Record, count, mapping, mappings, nested, number, seconds, text

_IGNORED = ("step-start", "step-finish", "snapshot", "patch", "agent", "subtask")
_REFUSALS = ("The user rejected permission", "The user has specified a rule", "The user dismissed")
_UNTITLED = ("New session - ", "Child session - ")
_TYPED_COMMAND = "The following tool was executed by the user"
_ABORTED = re.compile(r"\nUser aborted the command\n</\w+_metadata>$")
_QUOTED = re.compile(r'"([^" ]* [^"]*)"')  # `run` puts quotes around an argument that has a space.
_SESSION_ID = re.compile(r"ses_\w+")
_EVENTS_OF_A_PART = 1000  # Each part has its own range of `seq`, so a late result renumbers nothing.


@dataclass
class MessagesState(State):
    replying_until: float = 0  # A prompt typed before this is taken up within the running turn.
    resumes: bool = False  # The compaction under way is automatic, so the turn goes on after it.
    by_user: bool = False  # The next message holds a command that the person ran.
    turn_mark: str = ""  # Names the turn by its prompt's time and text, which a copy keeps.
    prompt: str = ""  # A digest of the latest prompt's first part.


def _tokens(counts: Record) -> Tokens:
    cache, output = mapping(counts.get("cache")), count(counts.get("output")) + count(counts.get("reasoning"))
    return Tokens(count(counts.get("input")), output, count(cache.get("read")), count(cache.get("write")))


def _began(part: Record) -> float | None:
    """A row that a fork or a migration wrote is younger than its part, and a file has no such time."""
    own = nested(part, ("state", "time", "start")) or nested(part, ("time", "start"))
    return min(filter(None, map(seconds, (part["created"], own, nested(part, ("time", "created"))))), default=None)


def _is_transient(part: Record) -> bool:
    """Kilo shows its progress in parts that it removes again, and leaves out of a fork."""
    return bool(nested(part, ("metadata", "kilocode.lifecycle")) == "transient")


def _is_aborted_command(call: Record) -> bool:
    return nested(call, ("metadata", "exit")) is None and bool(_ABORTED.search(text(call.get("output"))[-200:]))


def _status(call: Record) -> Status:
    error, extra = text(call.get("error")), mapping(call.get("metadata"))
    if error.startswith(_REFUSALS):
        return "denied"
    if error == "Tool execution aborted" or extra.get("interrupted") or _is_aborted_command(call):
        return "cancelled"
    return "error" if call.get("status") == "error" or count(extra.get("exit")) else "ok"


def _edits(tool: str, arguments: Record, extra: Record) -> list[Edit | None]:
    path = text(extra.get("filepath") or arguments.get("filePath"))
    if tool == "write" and not extra.get("diff"):
        return [diffs.written(path, text(arguments.get("content")), is_new=extra.get("exists") is False)]
    if files := mappings(extra.get("files")):
        return [*map(_patched_file, files)]
    steps = mappings(extra.get("results")) or [extra]  # Those of `multiedit`.
    return [diffs.unified(path, text(each.get("diff")), is_new=extra.get("exists") is False) for each in steps]


def _patched_file(file: Record) -> Edit:
    path, moved_to = text(file.get("filePath")), text(file.get("movePath"))
    edit = diffs.unified(path, text(file.get("patch") or file.get("diff")), file.get("type") == "add") or Edit(path, "")
    if moved_to:
        return edit._replace(path=moved_to, renamed_from=path)
    return edit._replace(change="deleted") if file.get("type") == "delete" else edit


class Messages(SessionParser[MessagesState]):
    """The context is the session's row. A record's `over` says that the message will change no more."""

    state_type = MessagesState
    shares_history = True
    _place = 0  # Of the part in hand, within its message.

    def fact(self, event: TimelineEvent, key: object) -> object:
        """A fork gives its copies new ids, but they keep their times and their order."""
        if event.kind == "turn_end":
            return self.state.turn_mark
        return self.state.turn_mark, self.state.ts, self._place, event.call_id, event.data.get("path"), event.tokens

    def handle(self, record: Record) -> None:
        state, context, role = self.state, self.context, record.get("role")
        if role not in ("user", "assistant"):
            self._leave_out(record, "role", role)
            return
        state.ts = seconds(record["time"]["created"]) or state.ts
        is_copy = state.ts < (seconds(context["time_created"]) or 0)
        if not state.about:
            self.describe(harness=context["harness"], id=context["id"], project=text(context["directory"]))
            if ancestors := context["lineage"][1:]:
                self.describe(relation="subagent", parent_id=ancestors[0], root_id=ancestors[-1])
            elif is_copy:
                self.describe(relation="fork")
        record["parts"], self._place = [part for part in record["parts"] if not _is_transient(part)], 0
        if role == "user":
            self._user(record, is_copy)
        elif state.by_user:
            state.copied, state.by_user = is_copy, False
            self._command(record)
        else:
            state.copied = is_copy
            self._assistant(record)

    def _leave_out(self, record: Record, what: str, name: object) -> None:
        if reason := text(record.get(LEFT_OUT)):
            self.skip(reason)
        else:
            self.unknown(what, name)

    def announce(self) -> None:
        """Report the session's start, with its present title, once it has any event."""
        state, title = self.state, text(self.context["title"])
        if state.seq:
            detail = start_detail(state.about.get("relation"))
            data = EventData(title=None if title.startswith(_UNTITLED) else title, version=self.context["version"])
            data["output_in_context"] = True
            if state.about.get("parent_id"):  # Kilo's forks copy the subagents too, and most copies never run.
                data["helper"] = state.copied
            state.seq, ts = -1, seconds(self.context["time_created"])
            self.emit("session_start", "", ts=ts, turn_id=None, detail=detail, data=data)

    def _begin(self, turn: str, content: str = "", busy: bool = True) -> None:
        state = self.state
        is_new = turn != state.turn
        self.begin_turn(turn, busy=busy)
        if is_new:  # A fork puts the ids of its own subagents into the text.
            state.turn_mark = digest(self.machine.host, state.ts, _SESSION_ID.sub("", content))

    def _user(self, message: Record, is_copy: bool) -> None:
        state, key, parts = self.state, message["id"], message["parts"]
        typed = [
            text(part.get("text")) if part["type"] == "text" else f"[{text(part.get('filename')) or 'file'}]"
            for part in parts
            if part.get("type") in ("text", "file") and not part.get("synthetic")
        ] or [text(part.get("prompt")) for part in parts if part.get("type") == "subtask"]
        if typed:  # After a request that was too long, the compaction is followed by the same prompt again.
            previous, state.prompt = state.prompt, digest(typed[0])
            typed = [] if state.resumes and state.turn_open and state.prompt == previous else typed
        state.resumes = any(part.get("type") == "compaction" and part.get("auto") for part in parts)
        state.by_user = not typed and any(part.get("text") == _TYPED_COMMAND for part in parts)
        if not typed:
            self._begin(state.turn if state.turn and state.turn_open else key, busy=False)
            return
        content = "\n".join(typed)
        if not (state.turn_open and state.ts < state.replying_until):
            self._begin(key, content)
        state.copied = is_copy  # The end of a copied turn, just above, is a copy even if this prompt is not.
        if state.about.get("parent_id"):
            self.emit("message", key, body=content, data={"sender": "parent"})
        else:
            quoted = _QUOTED.fullmatch(content)
            self.emit("prompt", key, detail=quoted[1] if quoted else "", body=content)

    def _command(self, message: Record) -> None:
        """It and its output have the ids of a call and its result, and so replace those in a store of 0.1.0."""
        for part in message["parts"]:
            call = mapping(part.get("state"))
            if call.get("status") in ("completed", "error"):
                key, at = text(part.get("callID")) or part["id"], seconds(nested(call, ("time", "end")))
                line, output = f"!{headline(mapping(call.get('input')))}", text(call.get("error") or call.get("output"))
                self.emit("command", key, ts=at, named_as="tool_call", status=_status(call), body=line)
                note = EventData(sender="harness", note=True)
                self.emit("message", key, ts=at, named_as="tool_result", body=output or "(no output)", data=note)

    def _assistant(self, message: Record) -> None:
        state, key, model, parts = self.state, message["id"], text(message.get("modelID")), message["parts"]
        completed, error = seconds(message["time"].get("completed")), mapping(message.get("error"))
        state.replying_until = completed or (0 if message["over"] else LATEST)
        self._begin(state.turn or key)
        if not state.copied:
            self.set_settings({"model": model, "mode": None if message.get("summary") else text(message.get("agent"))})
        first = state.seq
        for index, part in enumerate(parts):
            state.seq, self._place = first + index * _EVENTS_OF_A_PART, index
            self._part(part, message)
        state.seq = first + len(parts) * _EVENTS_OF_A_PART
        self._usage(message, model, completed)
        if error:
            self._fail(key, error, completed or state.latest, model)
        elif completed:
            self._complete(message, completed)

    def _usage(self, message: Record, model: str, completed: float | None) -> None:
        """Go by the steps, each of which is one response, and by the message only if it has none.

        An early release keeps many steps in a message, and only the last one's tokens on it. Kilo adds the cost of a
        subagent to the message that started it.
        """
        responses: list[tuple[Record, float | None]] = []
        written: list[float] = []  # A step finishes only after its tools. The model was done with its last part.
        for part in message["parts"]:
            if part.get("type") in ("text", "reasoning", "tool"):
                written += filter(None, [seconds(nested(part, ("time", "end"))) or _began(part)])
            elif part.get("type") == "step-finish" and any(_tokens(mapping(part.get("tokens")))):
                responses.append((part, max(written, default=None)))
        began = self.state.ts
        for index, (counted, ended) in enumerate(responses or [(message, max(written, default=None))]):
            if any(used := _tokens(mapping(counted.get("tokens")))):
                key, at, self._place = (
                    (message["id"], index) if index else message["id"],
                    ended or completed or began,
                    index,
                )
                cost = number(counted.get("cost")) or None  # It is 0 for a model with no price, and in Kilo's copies.
                took = None if index else at - began
                self.emit("usage", key, ts=at, model=model, tokens=used, cost_usd=cost, duration_s=took)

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
        elif "finish" not in message:
            if message["parts"]:  # With none, the request was too long, and a compaction follows.
                self.end_turn(ts=at)
        elif not (calls or message["finish"] in ("tool-calls", "unknown")):
            self.end_turn(ts=at)

    def _part(self, part: Record, message: Record) -> None:
        kind, times = part.get("type"), mapping(part.get("time"))
        if kind in ("text", "reasoning"):
            whole = message["over"] or "end" in times
            if whole and (body := text(part.get("text"))) and message.get("summary") is not True:
                at = seconds(times.get("end")) or _began(part)
                self.emit("message" if kind == "text" else "thought", part["id"], ts=at, body=body)
        elif kind == "tool":
            if message["over"] or mapping(part.get("state")).get("status") != "pending":  # Its input is arriving.
                self._call(part, mapping(part.get("state")))
        elif kind == "retry":
            reason = text(mapping(mapping(part.get("error")).get("data")).get("message"))
            self.emit("error", part["id"], ts=_began(part), status="error", body=reason, data={"retried": True})
        elif kind not in _IGNORED:
            self._leave_out(part, "part type", kind)

    def _call(self, part: Record, call: Record) -> None:
        call_id = self.state.call_ids.new(text(part.get("callID")) or part["id"], self.state.ts, self._place)
        tool, arguments = text(part.get("tool")), mapping(call.get("input"))
        common: Record = {"tool": tool, "call_id": call_id, "ts": _began(part)}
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
        for index, edit in enumerate(_edits(tool, arguments, extra)):
            if edit:
                self.emit("diff", (call_id, index) if index else call_id, **edit.fields(), **common)
        if tool == "todowrite":
            steps = ((text(todo.get("content")), text(todo.get("status"))) for todo in mappings(arguments.get("todos")))
            self.emit("plan", call_id, **plan_fields(steps), **common)
