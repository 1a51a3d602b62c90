"""Turn the journal of one Gemini CLI chat into events.

The journal edits a list of messages. Its removals and rewinds change what the model remembers, not what
happened, so they are not applied.
"""

from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from agenttrail.event_data import EventData
from agenttrail.ids import digest
from agenttrail.times import parse_time
from agenttrail_shippers.bodies import arguments_text, diff_fields, headline, hunks_of, plan_fields
from agenttrail_shippers.harnesses.gemini_cli import HARNESS, records
from agenttrail_shippers.parser import Parser, State, remember
from agenttrail_shippers.values import Record, mapping, mappings, number, text

_FINISHED = ("success", "error", "cancelled")
_SNAPSHOT = "<state_snapshot>"


class _Header(TypedDict, total=False):
    id: str
    ts: float | None


class _Call(TypedDict):
    asked: float  # When the model asked for it.
    turn: str | None
    finished: NotRequired[bool]


@dataclass
class ChatState(State):
    header: _Header = field(default_factory=_Header)
    responses: dict[str, str] = field(default_factory=dict)  # A digest of each as it was last written.
    calls: dict[str, _Call] = field(default_factory=dict)
    requested_at: float | None = None
    reopened: bool = False  # The last record was the one that opens a resume or a compaction.
    replaying: bool = False  # A compaction is writing the kept messages again, under new ids.
    rewound: bool = False


class Chat(Parser[ChatState]):
    state_type = ChatState

    def handle(self, record: Record) -> None:
        state = self.state
        if "$set" in record:
            self._set(mapping(record["$set"]))
        elif "$patch" in record:
            state.replaying = state.reopened = False
        elif "$rewindTo" in record:
            state.rewound = state.turn_open and not state.answered
        elif "sessionId" in record and "type" not in record:
            state.header = state.header or {"id": text(record["sessionId"]), "ts": parse_time(record.get("startTime"))}
        elif record.get("type") not in ("user", "gemini", "info", "warning", "error"):
            self.unknown("record type", record.get("type"))
        elif not state.replaying:
            state.ts = parse_time(record.get("timestamp")) or state.ts
            self._message(record, text(record.get("id")) or digest(record))
            state.reopened = False

    def _set(self, changes: Record) -> None:
        state = self.state
        state.replaying, state.reopened = False, "sessionId" in changes
        if state.rewound:  # A rewind has no time of its own. With no "Request cancelled" before it, it is a failure.
            state.rewound = False
            self.end_turn("error", "The request to the model failed", ts=parse_time(changes.get("lastUpdated")))
        if state.about and not self.context["parent"]:  # A subagent's summary is its answer.
            self.set_settings({"title": text(changes.get("summary"))}, ts=state.latest)

    def _start(self) -> None:
        header, parent = self.state.header, self.context["parent"]
        if not header.get("id"):
            raise ValueError("A chat opens with its header.")
        self.describe(harness=HARNESS.name, id=header["id"], project=self.context["project"])
        self.describe(relation=parent and "subagent", parent_id=parent, root_id=parent)
        self.emit("session_start", "", ts=header["ts"], detail="Subagent started" if parent else "Session started")

    def _message(self, record: Record, key: str) -> None:
        kind, content = record["type"], records.parts_text(record.get("content"))
        if kind == "user" and content.startswith("<session_context>"):
            return
        if not self.state.about:
            if kind in ("info", "warning"):  # Starting and quitting the program is no session.
                return
            self._start()
        if kind == "user":
            self._user(record, key, content)
        elif kind == "gemini":
            self._response(record, key, content)
        elif kind == "error" and (self.state.turn_open or content.startswith("[API Error")):
            self.emit("error", key, status="error", body=content)
            self.end_turn("error", content)
        elif content.startswith(("Request cancelled", "User cancelled")):
            self.end_turn("cancelled", "Interrupted by the user")
        elif content:
            self.emit("message", key, body=content, data={"sender": "harness", "note": True})

    def _user(self, record: Record, key: str, content: str) -> None:
        state = self.state
        state.requested_at = state.ts
        if any("functionResponse" in part for part in mappings(record.get("content"))):
            return
        if content.startswith(_SNAPSHOT) or (state.reopened and _SNAPSHOT in content):
            state.replaying = True
            self._close_answered_turn()
            self.emit("compaction", key, detail="Context compacted", body=content)
        elif self.context["parent"] or content.startswith("System: Please continue"):
            self.begin_turn(state.turn or key)
            state.answered = False
            self.emit("message", key, body=content, data={"sender": "harness" if state.turn != key else "parent"})
        else:
            self.begin_turn(key)
            self.emit("prompt", key, body=records.parts_text(record.get("displayContent")) or content)

    def _close_answered_turn(self) -> None:
        if self.state.answered:
            self.end_turn(ts=self.state.latest)

    def _response(self, record: Record, key: str, content: str) -> None:
        """A response is written once bare, and again whenever its calls change."""
        state, model, counts = self.state, text(record.get("model")), mapping(record.get("tokens"))
        thoughts, calls = mappings(record.get("thoughts")), mappings(record.get("toolCalls"))
        written = digest(content, thoughts, counts)
        if state.responses.get(key) != written:
            remember(state.responses, key, written)
            self.begin_turn(state.turn or key)
            self.set_settings({"model": model})
            for index, thought in enumerate(thoughts):
                body = "\n".join(filter(None, (text(thought.get("subject")), text(thought.get("description")))))
                self.emit("thought", (key, index), ts=parse_time(thought.get("timestamp")), body=body)
            if content:
                self.emit("message", key, body=content)
            if any(number(counts.get(name, 0)) is None for name in ("input", "output")):
                self.skip("token count that is not a number")
            if counts:
                waited = state.ts - state.requested_at if state.requested_at else None
                self.emit("usage", key, model=model, tokens=records.tokens(counts), duration_s=waited)
            state.answered = bool(content)
        for call in calls:
            self._call(call)

    def _call(self, call: Record) -> None:
        state, call_id = self.state, text(call["id"])
        tool, arguments = text(call.get("name")), mapping(call.get("args"))
        at, finished = parse_time(call.get("timestamp")) or state.ts, call.get("status") in _FINISHED
        if call_id not in state.calls:
            self.begin_turn(state.turn or call_id)
            state.answered, called_at = False, state.ts if finished else at
            remember(state.calls, call_id, _Call(asked=called_at, turn=state.turn))
            body = arguments_text(arguments)
            self.emit(
                "tool_call", call_id, ts=called_at, tool=tool, call_id=call_id, detail=headline(arguments), body=body
            )
        saved = state.calls[call_id]
        if finished and not saved.get("finished"):
            saved["finished"] = True
            self._result(
                call, at - saved["asked"], {"ts": at, "tool": tool, "call_id": call_id, "turn_id": saved["turn"]}
            )

    def _result(self, call: Record, took: float, common: Record) -> None:
        status, output, exit_code = records.result(call)
        call_id, shown = common["call_id"], mapping(call.get("resultDisplay"))
        if status == "denied":
            self.emit("permission_decision", call_id, status=status, detail="Denied", duration_s=took, **common)
        data = EventData(exit_code=exit_code, child_session_id=text(call.get("agentId")) or None)
        ran = None if status == "denied" else took
        self.emit("tool_result", call_id, status=status, body=output, duration_s=ran, data=data, **common)
        if status != "ok":
            return
        if hunks := hunks_of(text(shown.get("fileDiff"))):
            path = text(shown.get("filePath") or shown.get("fileName"))
            self.emit("diff", call_id, **diff_fields(path, hunks), **common)
        if common["tool"] == "write_todos":
            todos = mappings(mapping(call.get("args")).get("todos"))
            steps = ((text(todo.get("description")), text(todo.get("status"))) for todo in todos)
            self.emit("plan", call_id, **plan_fields(steps), **common)
        elif common["tool"] == "complete_task":
            self.end_turn(ts=common["ts"])
