"""Turn the records of one Codex rollout into events.

Prompts, replies and reasoning are each written twice. Prompts are taken from the events, which leave out
injected context, and the model's output from the response items, which every release has.
"""

from dataclasses import dataclass
from typing import NamedTuple

from agenttrail.event_data import EventData
from agenttrail.ids import digest
from agenttrail.times import parse_time
from agenttrail_shippers.bodies import content_text
from agenttrail_shippers.harnesses.codex import HARNESS, records
from agenttrail_shippers.harnesses.codex.calls import Calls, CallsState
from agenttrail_shippers.values import Record, count, items, mapping, mappings, number, text

_IGNORED_RECORDS = ("world_state", "inter_agent_communication_metadata")
_IGNORED_RESPONSE_ITEMS = ("additional_tools", "ghost_snapshot", "compaction", "compaction_summary")
_IGNORED_EVENTS = (
    "agent_message",
    "agent_reasoning",
    "agent_reasoning_raw_content",
    "context_compacted",
    "entered_review_mode",
    "exited_review_mode",
    "mcp_tool_call_end",
    "thread_settings_applied",
    "web_search_end",
)
_IGNORED_ITEMS = ("AgentMessage", "Reasoning", "ContextCompaction", "WebSearch", "ImageView")
_TOOL_ITEMS = ("CommandExecution", "FileChange", "McpToolCall", "DynamicToolCall", "CollabAgentToolCall")
_INJECTED = ("<user_instructions>", "<environment_context>")
_COPY_PAUSE_S = 1


class _Response(NamedTuple):
    """It is saved as a list."""

    started_at: float
    output_at: float  # Of its latest output.


@dataclass
class RolloutState(CallsState):
    created_at: float = 0
    own_from_ordinal: int = 0
    copying: bool = False
    copy_has_turns: bool = False
    explicit_turns: bool = False
    model: str | None = None
    has_usage_records: bool = False
    totals: list[int] | None = None
    inherits_totals: bool = False
    asked_at: float = 0  # When the model last got input.
    response: _Response | None = None  # The one whose usage is still to come.
    records: int = 0


class Rollout(Calls[RolloutState]):
    state_type = RolloutState

    def handle(self, record: Record) -> None:
        state, kind, payload = self.state, record.get("type"), mapping(record.get("payload"))
        state.records += 1
        if not kind and not state.about and "id" in record:
            # 0.29 has no envelope. Only this line has a time, and it is local in spite of its Z.
            state.ts, state.timed = parse_time(text(record.get("timestamp")).removesuffix("Z")) or 0, False
            self._start(record | {"timestamp": None})
        elif not state.timed and "payload" not in record:
            if "record_type" not in record:
                self._response_item(record, {})
        elif not self._is_copy(record, payload):
            if not state.about:
                self._start(self._own_meta(payload) if kind == "session_meta" else {})
            self._own(record, payload)

    def _is_copy(self, record: Record, payload: Record) -> bool:
        """Recognise the history that a fork or a subagent took over, which is stamped anew."""
        state, previous = self.state, self.state.ts
        state.ts = parse_time(record.get("timestamp")) or previous
        if not state.about:
            return False
        if state.own_from_ordinal:
            return (number(record.get("ordinal")) or state.own_from_ordinal) < state.own_from_ordinal
        if record.get("type") == "session_meta":
            state.copying = state.copying or payload.get("id") != state.about["id"]
            return True
        if state.copying:
            began = records.created_at(text(payload.get("turn_id")))
            if began:  # A turn keeps its id when it is copied, and the id holds its true time.
                state.copying, state.copy_has_turns = began < state.created_at, True
            elif not state.copy_has_turns:  # Copies are written in one burst.
                state.copying = state.ts - previous < _COPY_PAUSE_S
            if state.copying and payload.get("type") == "token_count":
                state.totals = self._totals(payload)
        return state.copying

    def _own_meta(self, meta: Record) -> Record:
        """If the first line was damaged, the first `session_meta` may be the copied one of an older thread."""
        ours, theirs = records.created_at(self.context["id"]), records.created_at(text(meta.get("id")))
        copied = self.state.skipped and ours and theirs and theirs < ours
        return {"cwd": meta.get("cwd"), "forked_from_id": meta["id"]} if copied else meta

    def _start(self, meta: Record) -> None:
        state, thread, lineage = self.state, text(meta.get("id")) or self.context["id"], records.lineage(meta)
        ts = parse_time(meta.get("timestamp")) or state.ts
        if not ts:
            raise ValueError("A session's first record needs a time.")
        self.describe(harness=HARNESS.name, id=thread, project=text(meta.get("cwd")), **lineage)
        state.created_at = records.created_at(thread) or ts
        state.own_from_ordinal = count(meta.get("subagent_history_start_ordinal"))
        state.inherits_totals = meta.get("history_base") is not None
        state.copying = bool(meta.get("forked_from_id")) and not (state.inherits_totals or state.own_from_ordinal)
        data = EventData(
            version=meta.get("cli_version"),
            branch=mapping(meta.get("git")).get("branch"),
            title=text(meta.get("agent_path")).rpartition("/")[2] or None,
            forked_from=lineage["parent_id"] if lineage.get("relation") == "fork" else None,
        )
        detail = {"fork": "Session forked", "subagent": "Subagent started"}.get(lineage.get("relation", ""))
        self.emit("session_start", "", ts=ts, detail=detail or "Session started", data=data)

    def _own(self, record: Record, payload: Record) -> None:
        state, kind = self.state, record.get("type")
        if kind == "response_item":
            self._response_item(payload, mapping(record.get("metadata")))
        elif kind == "event_msg":
            self._event(payload)
        elif kind == "token_usage_record":
            state.has_usage_records = True
            self._usage(
                text(payload.get("response_id")) or state.ts, payload["usage"], text(payload.get("model")), state.ts
            )
        elif kind == "turn_context":
            if not state.explicit_turns and (turn := text(payload.get("turn_id"))):  # Its start was damaged.
                state.explicit_turns = True
                self.begin_turn(turn)
            state.model = text(payload.get("model")) or state.model
            sandbox = mapping(payload.get("sandbox_policy"))
            settings = {
                "model": state.model,
                "effort": text(payload.get("effort")),
                "approval": text(payload.get("approval_policy")),
                "sandbox": text(sandbox.get("type") or sandbox.get("mode")),
            }
            self.set_settings(settings, model=state.model)
        elif kind == "compacted":
            state.asked_at = state.ts
            self.emit("compaction", state.ts, detail="Context compacted", body=text(payload.get("message")))
        elif kind != "session_meta" and kind not in _IGNORED_RECORDS:
            self.unknown("record type", kind)

    def _text_key(self, content: str) -> str:
        return digest(self.state.ts if self.state.timed else self.state.records, content)

    def _input(self, content: str, sender: str | None = None) -> None:
        state, key = self.state, self._text_key(content)
        state.asked_at = state.ts
        if not state.explicit_turns:
            self.begin_turn(key)
        if sender or state.about.get("relation") == "subagent":
            self.emit("message", key, body=content, data={"sender": sender or "parent"})
        else:
            self.emit("prompt", key, body=content)

    def _response_item(self, item: Record, metadata: Record) -> None:
        state, kind = self.state, text(item.get("type"))
        if kind == "message" and item.get("role") != "assistant":
            content = content_text(item.get("content")) if not state.timed and item.get("role") == "user" else ""
            if content.startswith(_INJECTED):
                self.describe(project=content.partition("<cwd>")[2].partition("</cwd>")[0])
            elif content:
                self._input(content)
        elif kind == "agent_message":
            from_parent = text(item.get("recipient")).startswith(text(item.get("author")) + "/")
            self._input(content_text(item.get("content")), "parent" if from_parent else "agent")
        elif kind.endswith("_output"):
            state.asked_at = state.ts
            self.output(item)
        elif kind in ("message", "reasoning") or kind.endswith("_call"):
            state.response = _Response(self._response_start(), state.ts)
            if not metadata.get("compaction_output"):
                self._model_output(kind, item)
        elif kind not in _IGNORED_RESPONSE_ITEMS:
            self.unknown("response item", item.get("type"))

    def _model_output(self, kind: str, item: Record) -> None:
        state = self.state
        if kind == "message":
            content, state.answered = content_text(item.get("content")), True
            data = {} if state.explicit_turns else EventData(may_end_turn=True)
            self.emit("message", self._text_key(content), body=content, data=data)
        elif kind == "reasoning":
            if content := content_text([*items(item.get("summary")), *items(item.get("content"))]):
                self.emit("thought", self._text_key(content), body=content)
        elif kind in ("web_search_call", "image_generation_call"):  # The API ran it, and no output follows.
            item = {"call_id": text(item.get("id")) or self._text_key(str(item))} | item
            self.call(item)
            self.output(item)
        else:
            self.call(item)

    def _event(self, event: Record) -> None:
        state, kind = self.state, event.get("type")
        if kind == "item_completed":
            self._item(event["item"], event)
        elif kind == "token_count":
            self._token_count(event)
        elif kind == "user_message":
            self._input(text(event.get("message")))
        elif kind in ("task_started", "turn_started"):
            state.explicit_turns, state.asked_at, state.response = True, state.ts, None
            self.begin_turn(text(event.get("turn_id")) or str(state.ts))
        elif kind in ("task_complete", "turn_complete") and not event.get("error"):
            self.end_turn()
        elif kind in ("task_complete", "turn_complete"):
            message = records.error_text(mapping(event["error"]))
            self.emit("error", state.turn or state.ts, status="error", body=message)
            self.end_turn("error", message)
        elif kind == "turn_aborted":
            self.end_turn("cancelled", f"Turn {text(event.get('reason')) or 'aborted'}")
        elif kind in ("patch_apply_end", "exec_command_end"):
            self.item(event | ({"status": "failed"} if event.get("success") is False else {}), {})
        elif kind == "thread_rolled_back":
            self.emit("command", state.ts, detail=f"Rolled back {count(event.get('num_turns'))} turns")
        elif kind not in _IGNORED_EVENTS:
            self.unknown("event", kind)

    def _item(self, item: Record, event: Record) -> None:
        kind, call = item.get("type"), self.state.calls.get(text(item.get("id")), {})
        if kind == "UserMessage":
            self._input(content_text(mappings(item.get("content"))))
        elif kind == "SubAgentActivity":
            call["child"] = text(item.get("agent_thread_id"))
        elif kind == "Plan":
            self.emit("plan", self._text_key(text(item.get("text"))), body=text(item.get("text")))
        elif kind in _TOOL_ITEMS:
            self.item(item, event)
        elif kind not in _IGNORED_ITEMS:
            self.unknown("item", kind)

    def _totals(self, event: Record) -> list[int] | None:
        total = mapping(mapping(event.get("info")).get("total_token_usage"))
        return list(records.tokens(total)) if total else None

    def _token_count(self, event: Record) -> None:
        """Releases with no usage records repeat this event, so it counts only when the running total moves."""
        state = self.state
        previous, state.totals = state.totals, self._totals(event)
        inherited = state.inherits_totals and previous is None and not state.response
        if state.totals and state.totals != previous and not state.has_usage_records and not inherited:
            usage = mapping(event["info"].get("last_token_usage"))
            if any(records.tokens(usage)):  # The event is written after the tools ran, so its own time is late.
                ended_at = state.response.output_at if state.response else state.ts
                self._usage((state.ts, state.totals), usage, "", ended_at)

    def _response_start(self) -> float:
        return self.state.response.started_at if self.state.response else self.state.asked_at

    def _usage(self, key: object, usage: Record, model: str, ts: float) -> None:
        state = self.state
        started, state.response = self._response_start(), None
        duration = ts - started if started else None
        self.emit("usage", key, ts=ts, model=model or state.model, tokens=records.tokens(usage), duration_s=duration)
