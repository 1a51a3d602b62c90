"""Turn the records of a Qwen Code chat into events.

Tokens are taken from the telemetry records, because only those cover compactions, empty replies and subagents.
"""

from agenttrail.event_data import EventData
from agenttrail.events import Status, TimelineEvent
from agenttrail.times import parse_time
from agenttrail_shippers.event_builder import may_be_retried, required
from agenttrail_shippers.harnesses.qwen_code import HARNESS, records
from agenttrail_shippers.harnesses.qwen_code.messages import ChatState, Messages, key_of, start_data
from agenttrail_shippers.parser import remember
from agenttrail_shippers.values import Record, count, mapping, mappings, nested, seconds, text

# Bookkeeping, and copies of what other records say.
_IGNORED = frozenset(
    """at_command attribution_snapshot background_task_completed branch_checkpoint file_history_snapshot goal_state
    omni_recall parent_session rewind session_artifact_event session_artifact_snapshot session_source
    session_sources_snapshot user_text_elements""".split()  # noqa: SIM905
)
_DECISIONS: dict[str, tuple[Status, str]] = {
    "accept": ("ok", "Approved"),
    "modify": ("ok", "Approved with changes"),
    "reject": ("denied", "Denied"),
}
_TYPED = (None, "mid_turn_user_message", "realtime_message")  # The subtypes of a person's input.
_MOST_ATTEMPTS = 7  # Qwen Code gives a request up after so many.
_COMPRESSED = 1
_ASIDES = ("side-query:", "compress-")  # How the prompt's id begins in a request outside the conversation.
_HELPER_PREFIX = "managed-"  # As in `managed-auto-memory-extractor`.
_INTERRUPTED = "Interrupted by the user"


class Chat(Messages):
    shares_history = True

    def fact(self, event: TimelineEvent, key: object) -> object:
        """A turn that was left open is closed at a time that depends on what follows it."""
        return key if event.kind == "turn_end" else super().fact(event, key)

    def handle(self, record: Record) -> None:
        state, kind = self.state, record.get("type")
        if kind == "system" and record.get("subtype") in _IGNORED:
            return
        if kind not in ("user", "assistant", "tool_result", "system"):
            self.unknown("record type", kind)
            return
        state.ts = parse_time(record.get("timestamp")) or state.ts
        origin = text(nested(record, ("forkedFrom", "sessionId")))
        if state.copied and not origin:  # The origin may have gone on with this turn.
            state.turn_open = False
        state.copied = bool(origin)
        if not state.about:
            self._start(record, origin)
        self.set_branch(record.get("gitBranch"))
        getattr(self, f"_{kind}")(record)

    def _start(self, record: Record, origin: str) -> None:
        session_id = required(record, "sessionId")
        if not self.state.ts:
            raise ValueError("A session's first record needs a time.")
        self.describe(harness=HARNESS.name, id=session_id, project=text(record.get("cwd")))
        self.describe(relation="fork" if origin else None)
        data = start_data(record) | EventData(forked_from=origin or None)
        self.emit("session_start", "", detail="Session forked" if origin else "Session started", data=data)

    def _user(self, record: Record) -> None:
        state, key, subtype = self.state, key_of(record), record.get("subtype")
        if subtype is None or not state.turn_open:
            self.begin_turn(key)
            state.calls, state.failed_attempts, state.response_reported = {}, 0, False
        is_typed = subtype in _TYPED and record.get("provenance", "real_user") == "real_user"
        if is_typed and not state.expands_command:
            self.emit("prompt", key, body=records.input_text(record))
        else:
            self.emit("message", key, body=records.input_text(record), data=EventData(sender="harness"))
        state.expands_command = False

    def _assistant(self, record: Record) -> None:
        state, key, model = self.state, key_of(record), text(record.get("model")) or None
        used = records.tokens(mapping(record.get("usageMetadata")), records.IN_MESSAGES)
        # What had arrived of a reply that was cut off is logged with no usage. Older releases have no `provenance`.
        is_whole = used or state.response_reported or "provenance" not in record or record.get("subtype")
        if is_whole and not state.turn_open:
            self.begin_turn(key)
        self.set_settings({"model": model})
        self.reply(record, model=model)
        window = self.window_data(count(record.get("contextWindowSize")), model) if used else {}
        if used and not state.response_reported:
            self.emit("usage", key, model=model, tokens=used, data=window)
        elif window and state.response:
            self.emit("usage", state.response[0], ts=state.response[1], data=window)
        state.response_reported, state.outcomes = False, []
        if state.answered and is_whole:
            self.end_turn()
        elif state.answered and not state.failed_attempts:
            self.end_turn("cancelled", _INTERRUPTED)

    def _tool_result(self, record: Record) -> None:
        """The model is not asked again if a person interrupted a call, or refused them all."""
        state = self.state
        state.outcomes = sorted({*state.outcomes, *self.results(record)})
        if not state.calls and ("cancelled" in state.outcomes or state.outcomes == ["denied"]):
            self.end_turn("cancelled", _INTERRUPTED)

    def _system(self, record: Record) -> None:
        subtype, key, payload = record.get("subtype"), key_of(record), mapping(record.get("systemPayload"))
        if subtype == "ui_telemetry":
            self._telemetry(key, mapping(payload["uiEvent"]))
        elif subtype == "chat_compression":
            self._compression(key, mapping(payload.get("info")))
        elif subtype == "slash_command":
            self._command(key, payload)
        elif subtype == "custom_title":
            self.set_settings({"title": text(payload.get("customTitle"))}, key)
        elif subtype == "session_model":
            self.set_settings({"model": text(payload.get("modelId"))}, key)
        elif subtype == "turn_result" and payload.get("state") == "error":
            self.end_turn("error", text(nested(payload, ("error", "message"))))
        elif subtype == "turn_result" and payload.get("state") == "cancelled":
            self.end_turn("cancelled", _INTERRUPTED)
        elif subtype in ("turn_result", "goal_turn_end"):
            self.end_turn()
        else:
            self.unknown("system record", subtype)

    def _compression(self, key: str, info: Record) -> None:
        self.state.response_reported = False
        if info.get("compressionStatus", _COMPRESSED) == _COMPRESSED:
            before, after = (count(info.get(name)) or None for name in ("originalTokenCount", "newTokenCount"))
            trigger = text(info.get("triggerReason")).replace("_", " ")
            detail = f"Context compacted ({trigger})" if trigger else "Context compacted"
            self.emit("compaction", key, detail=detail, data=EventData(tokens_before=before, tokens_after=after))

    def _command(self, key: str, payload: Record) -> None:
        state, line = self.state, text(payload.get("rawCommand"))
        if payload.get("phase") == "invocation":
            state.command_key, state.command_at = key, state.ts
            state.expands_command = payload.get("sentToModel") is True
            self.emit("command", key, detail=line, body=line)
            if state.expands_command and not state.turn and "title" not in state.settings:
                self.set_settings({"title": line}, key)
        elif state.command_key:
            output = (text(item.get("text")) for item in mappings(payload.get("outputHistoryItems")))
            body = "\n".join(filter(None, [line, *output]))
            self.emit("command", state.command_key, ts=state.command_at, detail=line, body=body)
            state.command_key = ""

    def _telemetry(self, key: str, event: Record) -> None:
        """A subagent's request has an id of the form `SESSION#AGENT#ROUND`."""
        state, name = self.state, text(event.get("event.name")).rpartition(".")[2]
        prompt_parts = text(event.get("prompt_id")).split("#")
        agent = text(event.get("subagent_id")) or (prompt_parts[1] if len(prompt_parts) == 3 else "")
        if name not in ("api_response", "api_error", "tool_call"):
            if name != "user_feedback":
                self.unknown("telemetry event", name)
        elif "subagent_id" in event or (agent and name == "tool_call" and agent in state.subagents):
            self._of_subagent(agent, name, key, event)
        elif agent:  # Older releases give a subagent no id that its own file has, so its tokens stay with its parent.
            if name == "api_response":
                self._usage(key, event, "Side request: a subagent")
        elif name == "api_response" and text(event.get("prompt_id")).startswith(_ASIDES):
            self._usage(key, event, "Side request")
        elif name == "api_response":
            self._usage(key, event)
            state.response = (key, state.ts)
            state.response_reported, state.failed_attempts = True, 0
        elif name == "api_error":
            self._own_error(key, event)
        else:
            self._decision(key, event)

    def _of_subagent(self, agent: str, name: str, key: str, event: Record) -> None:
        top, kind = self.state, text(event.get("subagent_type"))
        is_new, root_id = agent not in top.subagents, top.about["id"]
        remember(top.subagents, agent, True)
        # One with a task has a file of its own, which alone knows its parent if that is another subagent.
        has_file = "subagent_task_name" in event or name == "tool_call"
        is_child = not has_file or any(agent.endswith(call_id) for call_id in top.calls)
        with self.as_session(ChatState(ts=top.ts, copied=top.copied)):
            self.describe(
                harness=HARNESS.name,
                id=agent,
                project=top.about.get("project"),
                relation="subagent",
                parent_id=root_id if is_child else None,
                root_id=root_id,
                family_scope=root_id,
            )
            if is_new and kind.startswith(_HELPER_PREFIX):
                began = top.ts - (seconds(event.get("duration_ms")) or 0)
                data = EventData(title=kind, helper=True)
                self.emit("session_start", "", ts=began, detail=f"Subagent started {kind}", data=data)
            if name == "api_response":
                self._usage(key, event)
            elif name == "api_error":
                self._error(key, event, may_be_retried(count(event.get("status_code"))))
            else:
                self._decision(key, event)

    def _usage(self, key: str, event: Record, detail: str = "") -> None:
        self.emit(
            "usage",
            key,
            detail=detail,
            model=text(event.get("model")) or None,
            tokens=records.tokens(event, records.IN_TELEMETRY),
            duration_s=seconds(event.get("duration_ms")),
            data=EventData(ttft_s=seconds(event.get("ttft_ms"))),
        )

    def _own_error(self, key: str, event: Record) -> None:
        """The log does not say whether a request is tried again. One outside a turn, as for `/compress`, ends none."""
        state = self.state
        state.failed_attempts += 1
        retried = may_be_retried(count(event.get("status_code"))) and state.failed_attempts < _MOST_ATTEMPTS
        message = self._error(key, event, retried, is_aside=not state.turn_open)
        if not retried:
            self.end_turn("error", message)

    def _error(self, key: str, event: Record, retried: bool, is_aside: bool = False) -> str:
        message = text(event.get("error_message") or event.get("error")) or "The request failed"
        status = count(event.get("status_code")) or None
        data = EventData(http_status=status, retried=retried or None, note=is_aside or None)
        self.emit("error", key, status="error", body=message, model=text(event.get("model")) or None, data=data)
        return message

    def _decision(self, key: str, event: Record) -> None:
        """It is logged once the call is over, and its duration includes the wait for a person."""
        call_id = self.state.call_ids.current(text(event.get("call_id"))) or None
        if call := self.state.calls.get(call_id or ""):
            call.duration_s = seconds(event.get("duration_ms"))
        if decision := _DECISIONS.get(text(event.get("decision"))):
            status, detail = decision
            tool = text(event.get("function_name"))
            self.emit("permission_decision", key, status=status, tool=tool, call_id=call_id, detail=detail)
