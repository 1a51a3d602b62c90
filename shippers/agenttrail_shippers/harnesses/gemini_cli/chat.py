"""Turn the journal of one Gemini CLI chat into events.

The journal edits a list of messages. Its removals and rewinds change what the model remembers, not what
happened, so they are not applied. An older chat is one document, whose messages come here in the same way.
"""

from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from agenttrail.event_data import EventData
from agenttrail.events import TimelineEvent
from agenttrail.ids import digest
from agenttrail.times import parse_time
from agenttrail_shippers.bodies import arguments_text, headline, plan_fields, start_detail
from agenttrail_shippers.harnesses.gemini_cli import HARNESS, records
from agenttrail_shippers.parser import Parser, State, remember
from agenttrail_shippers.values import Record, mapping, mappings, number, text

_FINISHED = ("success", "error", "cancelled")
_SNAPSHOT = "<state_snapshot>"
_CONTEXT = "<session_context>"
_NUDGES = ("System: Please continue", "System: Potential loop detected")
_OLD_NUDGE = "Please continue."
_OLD_NUDGE_WITHIN_S = 10
_REPLAYED_WITHIN_S = 1


class _Header(TypedDict, total=False):
    id: str
    ts: float | None


class _Call(TypedDict):
    id: str
    fact: str  # Names it in any file that has its message.
    asked: float  # When the model asked for it.
    turn: str | None
    ended: NotRequired[float]


@dataclass
class ChatState(State):
    header: _Header = field(default_factory=_Header)
    responses: dict[str, str] = field(default_factory=dict)  # A digest of each as it was last written.
    calls: dict[str, _Call] = field(default_factory=dict)  # The latest in each place of each message.
    call_fact: str = ""  # Of the call in hand.
    requested_at: float | None = None
    responded_at: float = 0
    snapshot: str = ""  # The key of the latest compaction.
    after_context: bool = False  # The last message was the one that describes the folder.
    has_edits: bool = False  # Until it has, the messages may be those of an older chat.
    reopened: bool = False  # The last record was the one that opens a resume or a compaction.
    replaying: bool = False  # A compaction or `/chat resume` is writing earlier messages again, under new ids.
    rewound: bool = False


class Chat(Parser[ChatState]):
    state_type = ChatState
    shares_history = True  # `--session-file` starts a session with another's messages.

    def fact(self, event: TimelineEvent, key: object) -> object:
        """A copy has only the last state of each message, so the times of its calls and turn ends may differ."""
        if event.call_id:
            return self.state.call_fact
        return (key, self.state.turn_started) if event.kind == "turn_end" else (key, event.ts, event.tokens)

    def handle(self, record: Record) -> None:
        state = self.state
        if "$set" in record:
            self._set(mapping(record["$set"]))
        elif "$patch" in record:
            state.replaying, state.reopened, state.has_edits = False, False, True
        elif "$rewindTo" in record:
            state.rewound = state.turn_open and not state.answered
        elif "sessionId" in record and "type" not in record:
            state.header = state.header or {"id": text(record["sessionId"]), "ts": parse_time(record.get("startTime"))}
        elif record.get("type") not in ("user", "gemini", "info", "warning", "error"):
            self.unknown("record type", record.get("type"))
        else:
            at = parse_time(record.get("timestamp")) or state.ts
            if state.replaying and at < state.ts + _REPLAYED_WITHIN_S:
                return
            state.ts, state.replaying, state.copied = at, False, at < (state.header.get("ts") or 0)
            self._message(record, text(record.get("id")) or digest(record))
            state.reopened = False

    def _set(self, changes: Record) -> None:
        state = self.state
        self._whole_list(mappings(changes.get("messages")))
        state.replaying = state.replaying and changes.keys() == {"lastUpdated"}
        state.reopened, state.has_edits = "sessionId" in changes, True
        if state.rewound:  # A rewind has no time of its own. With no "Request cancelled" before it, it is a failure.
            state.rewound = False
            self.end_turn("error", "The request to the model failed", ts=parse_time(changes.get("lastUpdated")))
        if state.about and not self.context["parent"]:  # A subagent's summary is its answer.
            self.set_settings({"title": text(changes.get("summary"))}, ts=state.latest)

    def _whole_list(self, messages: list[Record]) -> None:
        """Some releases write the whole list again, with new times and no tokens. Their compactions are only there."""
        state, since = self.state, self.state.latest
        newer = [each for each in messages if (parse_time(each.get("timestamp")) or 0) > since]
        unseen = max((place for place, each in enumerate(newer, 1) if each.get("tokens")), default=0)
        for place, message in enumerate(newer):
            content = records.parts_text(message.get("content"))
            is_compaction = content.startswith(_SNAPSHOT) and message.get("id") != state.snapshot and state.about
            if is_compaction or (place < unseen and not content.startswith(_CONTEXT)):
                self.handle(message)

    def _start(self) -> None:
        header, parent = self.state.header, self.context["parent"]
        if not header.get("id"):
            raise ValueError("A chat opens with its header.")
        self.describe(harness=HARNESS.name, id=self.context["id"] or header["id"], project=self.context["project"])
        self.describe(relation=parent and "subagent", parent_id=parent, root_id=parent)
        self.emit("session_start", "", ts=header["ts"], detail=start_detail(self.state.about.get("relation")))

    def _message(self, record: Record, key: str) -> None:
        kind, content = record["type"], records.parts_text(record.get("content"))
        # A saved chat opens with the folder's description, and an answer to it that no model gave.
        self.state.replaying = self.state.after_context and kind == "gemini" and not record.get("model")
        self.state.after_context = kind == "user" and content.startswith(_CONTEXT)
        if self.state.replaying or self.state.after_context or (kind == "gemini" and content == records.INTERRUPTION):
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
        elif kind == "info" and not self.state.has_edits and not self.state.snapshot:
            self._close_answered_turn()  # An empty notice is all that an older chat keeps of a compaction.
            self.emit("compaction", key, detail="Context compacted")

    def _user(self, record: Record, key: str, content: str) -> None:
        state = self.state
        state.requested_at = state.ts
        if records.is_tool_output(record.get("content")):
            return
        is_old_nudge = content == _OLD_NUDGE and state.answered and state.ts < state.latest + _OLD_NUDGE_WITHIN_S
        if content.startswith(_SNAPSHOT) or (state.reopened and _SNAPSHOT in content):
            state.replaying, state.snapshot = True, key
            self._close_answered_turn()
            self.emit("compaction", key, detail="Context compacted", body=content)
        elif self.context["parent"] or content.startswith(_NUDGES) or is_old_nudge:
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
        has_changed = state.responses.pop(key, None) != written
        remember(state.responses, key, written)
        state.responded_at = max(state.responded_at, state.ts)
        if has_changed:
            self.begin_turn(state.turn or key)
            self.set_settings({"model": model})
            for index, thought in enumerate(thoughts):
                body = "\n".join(filter(None, (text(thought.get("subject")), text(thought.get("description")))))
                self.emit("thought", (key, index), ts=parse_time(thought.get("timestamp")), body=body)
            if content:  # A document gets a reply's calls only when they have ended.
                is_last = self.context["is_document"] and not calls
                self.emit("message", key, body=content, data=EventData(may_end_turn=is_last or None))
            if any(number(counts.get(name, 0)) is None for name in ("input", "output")):
                self.skip("token count that is not a number")
            if counts:
                waited = state.ts - state.requested_at if state.requested_at else None
                self.emit("usage", key, model=model, tokens=records.tokens(counts), duration_s=waited)
            state.answered = bool(content)
        for place, call in enumerate(calls):
            self._call(call, digest(key, state.ts, place, call["id"]))

    def _call(self, call: Record, slot: str) -> None:
        """If the model uses an id again, the new call may be written over the old one, in the earlier message."""
        state, tool, arguments = self.state, text(call.get("name")), mapping(call.get("args"))
        at, finished = parse_time(call.get("timestamp")) or state.ts, call.get("status") in _FINISHED
        saved = state.calls.pop(slot, None)
        if saved is None or at > saved.get("ended", at if finished else saved["asked"]):
            fact = digest(slot, at) if saved else slot
            call_id = state.call_ids.new(text(call["id"]), fact)
            self.begin_turn(state.turn or call_id)
            asked = at if not finished else state.responded_at if saved else state.ts
            saved = _Call(id=call_id, fact=fact, asked=asked, turn=state.turn)
            state.answered, state.call_fact, state.copied = False, fact, asked < (state.header.get("ts") or 0)
            body, detail = arguments_text(arguments), headline(arguments)
            self.emit("tool_call", call_id, ts=asked, tool=tool, call_id=call_id, detail=detail, body=body)
        remember(state.calls, slot, saved)
        if finished and "ended" not in saved:
            saved["ended"], state.call_fact, state.copied = at, saved["fact"], at < (state.header.get("ts") or 0)
            common = {"ts": at, "tool": tool, "call_id": saved["id"], "turn_id": saved["turn"]}
            self._result(call, at - saved["asked"], common)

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
        if edit := records.edit(common["tool"], mapping(call.get("args")), shown, output):
            self.emit("diff", call_id, **edit.fields(), **common)
        if common["tool"] == "write_todos":
            todos = mappings(mapping(call.get("args")).get("todos"))
            steps = ((text(todo.get("description")), text(todo.get("status"))) for todo in todos)
            self.emit("plan", call_id, **plan_fields(steps), **common)
        elif common["tool"] == "complete_task":
            self.end_turn(ts=common["ts"])
