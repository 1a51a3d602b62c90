"""Turn the messages of one Cline session, and then its manifest, into events."""

from dataclasses import dataclass, field
from typing import TypedDict

from agenttrail.event_data import EventData
from agenttrail.events import Status, TimelineEvent
from agenttrail.ids import digest
from agenttrail.times import parse_time
from agenttrail_shippers.bodies import arguments_text, start_detail
from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.harnesses.cline import HARNESS, records
from agenttrail_shippers.parser import Parser, State
from agenttrail_shippers.values import Record, count, mapping, mappings, nested, number, seconds, text

_BLOCKS = ("text", "thinking", "redacted_thinking", "tool_use", "tool_result", "image", "file", "media")
_ENDINGS: dict[str, Status] = {"completed": "ok", "failed": "error", "cancelled": "cancelled"}
_TEAM_NEWS = "System-delivered teammate"
_LAST_TOOL = "submit_and_exit"
_AFTER_THE_MESSAGES = 10**8  # The manifest's events keep their `seq` however many messages come before them.


class _Call(TypedDict):
    tool: str
    summary: str
    asked_at: float
    edits: list[Edit]  # Kept until the result shows that they were made.


@dataclass
class TranscriptState(State):
    messages: int = 0
    response: str = ""  # The latest one's key.
    responded_at: float = 0
    calls: dict[str, _Call] = field(default_factory=dict)  # That response's, while they have no result.
    asked: dict[str, str] = field(default_factory=dict)  # The tool of each of its calls.
    refused: int = 0  # How many of them.
    must_submit: bool = False  # The turn goes on after a plain reply, until the model calls its last tool.


class Transcript(Parser[TranscriptState]):
    state_type = TranscriptState
    shares_history = True

    def fact(self, event: TimelineEvent, key: object) -> object:
        """A fork writes its origin's compaction with a new time."""
        return key if event.kind == "compaction" else super().fact(event, key)

    def handle(self, record: Record) -> None:
        if "manifest" in record:
            if self.state.about:
                self._manifest(record["manifest"], record["changed_at"], record["approval"], record["compactions"])
        elif record.get("role") in ("user", "assistant"):
            self._message(record)
        elif "starts_at" in record:
            self._start(record["starts_at"])
        else:
            self.unknown("role", record.get("role"))

    def _start(self, at: float | None) -> None:
        context, state = self.context, self.state
        parent, origin = context["parent"], context["origin"]
        state.ts = at or 0
        self.describe(harness=HARNESS.name, id=context["id"], project=context["project"])
        self.set_branch(context["branch"])
        if parent:
            self.describe(relation="subagent", parent_id=parent, root_id=parent, spawn_call_id=context["spawn_call"])
        elif origin:
            self.describe(relation="fork")
        data = EventData(
            version=context["version"] or None, branch=context["branch"] or None, forked_from=origin or None
        )
        self.emit("session_start", "", detail=start_detail(state.about.get("relation")), data=data)

    def _message(self, message: Record) -> None:
        state, metadata = self.state, mapping(message.get("metadata"))
        state.messages += 1
        if state.messages <= self.context["imported"]:
            self.skip("message imported from another harness's log")
            return
        key, previous = text(message.get("id")) or digest(message), state.ts
        if message["role"] == "user" and not metadata and not records.blocks(message, "tool_result"):
            self._close_turn()
        state.ts = seconds(message.get("ts")) or state.ts
        state.copied = state.messages <= self.context["copied"]
        if state.copied:  # The fork's own start is later, and must not become the end of a copied turn.
            state.latest = state.ts
        for block in mappings(message.get("content")):
            if block.get("type") not in _BLOCKS:
                self.unknown("block type", block.get("type"))
        if metadata.get("kind") == "compaction_summary":
            self._compaction(message, state.ts)
        elif metadata.get("displayRole") == "error":
            model = text(nested(message, ("modelInfo", "id"))) or None
            self.emit("error", key, status="error", body=records.words(message), model=model)
            self.end_turn("error", records.words(message))
        elif metadata.get("displayOnly"):
            self.emit("message", key, body=records.words(message), data={"sender": "harness", "note": True})
        elif message["role"] == "assistant":
            self._response(message, key, state.ts - previous)
        else:
            for result in records.blocks(message, "tool_result"):
                self._result(result)
            if body := records.typed(message):
                self._input(message, key, body)

    def _close_turn(self) -> None:
        if self.state.answered:
            self.end_turn(ts=self.state.latest)
        else:
            self.end_turn("cancelled", "The turn was left unfinished", ts=self.state.latest)

    def _input(self, message: Record, key: str, body: str) -> None:
        state, metadata, mode = self.state, mapping(message.get("metadata")), records.mode(message)
        joins_turn = metadata.get("userRunSpan") == 0 or bool(records.blocks(message, "tool_result"))
        if joins_turn:
            self.begin_turn(state.turn or key)
            state.answered = False
        else:
            self.begin_turn(key)
            state.must_submit = False
        self.set_settings({"mode": mode}, key)
        if (joins_turn and not mode) or body.startswith(_TEAM_NEWS):
            state.must_submit = state.must_submit or body.startswith("[SYSTEM]")
            self.emit("message", key, body=body, data={"sender": "harness"})
        elif self.context["parent"]:
            self.emit("message", key, body=body, data={"sender": "parent"})
        else:
            self.emit("prompt", key, body=body)

    def _response(self, message: Record, key: str, waited_s: float) -> None:
        state, metrics = self.state, mapping(message.get("metrics"))
        model = text(nested(message, ("modelInfo", "id"))) or None
        self.begin_turn(state.turn or key)
        self.set_settings({"model": model}, key)
        state.response, state.responded_at, state.calls, state.asked, state.refused = key, state.ts, {}, {}, 0
        for index, block in enumerate(records.blocks(message, "thinking")):
            if thought := text(block.get("thinking")):
                self.emit("thought", (key, index), body=thought)
        # A provider that is itself an agent runs tools within one response.
        for index, ran in enumerate(mappings(nested(message, ("metadata", "modelToolActivities")))):
            self._call({"id": ran.get("toolCallId"), "name": ran.get("toolName"), "input": ran.get("input")}, ~index)
            result = {
                "tool_use_id": ran.get("toolCallId"),
                "content": ran.get("output"),
                "is_error": ran.get("isError"),
            }
            self._result(result, is_timed=False)
        if (said := records.words(message)).strip():
            self.emit("message", key, body=said)
        for index, call in enumerate(records.blocks(message, "tool_use")):
            self._call(call, index)
        if metrics:
            if not all(str(metrics.get(name)).isdecimal() for name in ("inputTokens", "outputTokens")):
                self.skip("token count that is not a number")
            cost = number(metrics.get("cost")) or None  # Cline writes 0 for a model that it has no price for.
            tokens, duration = records.tokens(metrics), waited_s if waited_s > 0 else None
            self.emit("usage", key, model=model, tokens=tokens, cost_usd=cost, duration_s=duration)
        state.answered = not state.calls

    def _call(self, call: Record, place: int) -> None:
        state, tool, arguments = self.state, text(call.get("name")), records.arguments_of(call)
        call_id, summary = state.call_ids.new(text(call.get("id")), state.response, place), records.summary(arguments)
        edits = records.edits(tool, arguments)
        state.calls[call_id] = _Call(tool=tool, summary=summary, asked_at=state.ts, edits=edits)
        state.asked[call_id] = tool
        self.emit("tool_call", call_id, tool=tool, call_id=call_id, detail=summary, body=arguments_text(arguments))

    def _result(self, result: Record, is_timed: bool = True) -> None:
        state = self.state
        call_id = state.call_ids.answered(text(result.get("tool_use_id")))
        call, (status, output, exit_code) = state.calls.pop(call_id, None), records.outcome(result)
        tool = call["tool"] if call else text(result.get("name")) or None
        took = state.ts - call["asked_at"] if call and is_timed else None
        common: Record = {"tool": tool, "call_id": call_id}
        if status == "denied":
            state.refused += 1
            self.emit("permission_decision", call_id, status=status, detail="Denied", duration_s=took, **common)
        ran, data = None if status == "denied" else took, EventData(exit_code=exit_code)
        self.emit("tool_result", call_id, status=status, body=output, duration_s=ran, data=data, **common)
        for edit in call["edits"] if call and status == "ok" else ():
            self.emit("diff", (call_id, edit.path), **edit.fields(), **common)
        if status == "cancelled" and not state.calls:
            self.end_turn("cancelled", "Interrupted by the user", ts=state.latest)
        elif status == "ok" and tool == _LAST_TOOL:
            self.end_turn()

    def _compaction(self, message: Record, written_at: float | None) -> None:
        metadata = message["metadata"]
        at, data = seconds(metadata.get("generatedAt")) or written_at, EventData()
        if "tokensBefore" in metadata:
            data["tokens_before"] = count(metadata["tokensBefore"])
        self.state.copied = (at or 0) < self.context["started_at"]
        key, body = digest(message.get("id"), metadata), text(metadata.get("summary")) or None
        self.emit("compaction", key, ts=at, detail="Context compacted", body=body, data=data, turn_id=None)

    def _manifest(self, manifest: Record, changed_at: float, approval: Record, compactions: list[Record]) -> None:
        """A status that is older than the last message is left over from an earlier run."""
        state, status, metadata = self.state, text(manifest.get("status")), mapping(manifest.get("metadata"))
        ended_at = parse_time(manifest.get("ended_at")) if status in _ENDINGS else None
        has_ended = ended_at is not None and ended_at >= state.latest
        was_found_dead = has_ended and metadata.get("terminal_marker_at") == manifest["ended_at"]
        is_at_rest = (has_ended and not was_found_dead) or (status == "idle" and changed_at >= state.latest)
        if is_at_rest and status == "failed" and not state.answered:
            self.end_turn("error", "The run failed", ts=state.latest)
        elif is_at_rest or (state.answered and not state.must_submit):
            self._close_turn()
        state.seq, state.copied, last_at = _AFTER_THE_MESSAGES, False, state.latest
        self.set_settings(
            {"title": text(metadata.get("title"))}, "manifest", ts=self.context["started_at"], turn_id=None
        )
        for each in compactions:
            self._compaction(each["message"], each["written_at"])
        state.copied = False
        if approval.get("response") == state.response and state.asked:
            self._approval(approval)
        if was_found_dead:
            data = EventData(process="gone")
            self.emit("state", ended_at, ts=last_at, detail="Its process has exited", data=data, turn_id=None)
        elif has_ended:
            data, detail = EventData(exit_code=manifest.get("exit_code")), f"Session {status}"
            self.emit("session_end", ended_at, ts=ended_at, status=_ENDINGS[status], detail=detail, data=data)

    def _approval(self, approval: Record) -> None:
        """Cline asks about each of a response's calls before it runs any, and does not say which one is in hand."""
        state, again_at, answered_at = self.state, approval.get("again_at"), approval.get("answered_at")
        asked_at, key = again_at or state.responded_at, (state.response, again_at)
        only = next(iter(state.asked)) if len(state.asked) == 1 and not again_at else None
        common: Record = {"call_id": only, "tool": ", ".join(dict.fromkeys(state.asked.values()))}
        if not answered_at and state.calls:
            detail = "; ".join(call["summary"] for call in state.calls.values())
            self.emit("permission_request", key, ts=asked_at, status="pending", detail=detail, **common)
        elif answered_at and state.refused < len(state.asked):
            at, detail = max(answered_at, asked_at), "Allowed" if only else "Answered"
            self.emit("permission_decision", key, ts=at, detail=detail, duration_s=at - asked_at, **common)
