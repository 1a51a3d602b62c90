"""Turn the records of one Claude Code transcript, a session's or a subagent's, into events."""

from agenttrail.event_data import EventData
from agenttrail.events import TimelineEvent
from agenttrail.ids import digest
from agenttrail.times import parse_time
from agenttrail_shippers.bodies import content_text
from agenttrail_shippers.event_builder import retry_data
from agenttrail_shippers.harnesses.claude_code import HARNESS, copies, inputs, records, responses, subagents
from agenttrail_shippers.harnesses.claude_code.calls import Calls
from agenttrail_shippers.harnesses.claude_code.state import TranscriptState
from agenttrail_shippers.parser import remember
from agenttrail_shippers.values import Record, mapping, mappings, seconds, text

_TITLES = {"ai-title": "aiTitle", "custom-title": "customTitle"}
# The types of the records of a conversation, and the method that takes each.
_CONVERSATION = {
    "user": "_user",
    "assistant": "_assistant",
    "system": "_system",
    "attachment": "_attachment",
    "api-request": "_api_request",
}
_TURN_ENDS = ("end_turn", "stop_sequence", "refusal")
_MOST_HELD = 50
_TELLING_CHARACTERS = 200


class Transcript(Calls):
    shares_history = True

    def fact(self, event: TimelineEvent, key: object) -> object:
        """A copy may have a new `uuid`, so what the model wrote is named by its response, and the rest by its time."""
        state = self.state
        if event.call_id:
            return state.calls.get(event.call_id, {}).get("fact")
        if event.kind == "usage":
            return state.response["fact"], key[1] if isinstance(key, tuple) else ""
        opening = (event.body or "")[:_TELLING_CHARACTERS]
        if event.kind == "thought" or (event.kind == "message" and "sender" not in event.data):
            return state.response["fact"], opening
        kind, said = ("prompt", opening) if event.kind in ("prompt", "message") else (event.kind, event.detail)
        return event.ts, said, state.signs.rank_in_time(kind, event.ts, str(self.alias(event, key)))

    def alias(self, event: TimelineEvent, key: object) -> object:
        """Release 1.0 gives its copies new times, and keeps their `uuid`."""
        if event.kind == "turn_end":
            return self.state.last_record
        return key if isinstance(key, str) and not event.call_id and event.kind != "usage" else None

    def handle(self, record: Record) -> None:
        state, kind = self.state, record.get("type")
        state.signs.note(record)
        if kind in records.IGNORED:
            return
        if record.get("isSidechain") and not self.context:
            self._inline(record)
            return
        if not state.about and self.context.get("flat"):
            # In 2.0 a subagent's first line can name a session that is then thrown away. The reply names the real one.
            if kind != "assistant":
                state.first_line = state.first_line or record
                return
            if state.first_line:
                self._own(state.first_line | {"sessionId": record.get("sessionId")})
                state.first_line = None
        elif kind == "user" and self._is_another_session(record):
            self.state = state = TranscriptState(skipped=state.skipped)
        if not state.about and not self._begins(record):
            return
        while state.held:
            self._own(state.held.pop(0))
        self._own(record)

    def _begins(self, record: Record) -> bool:
        """Hold back what comes before a session's first work. A file that has only commands is no session."""
        kind = record.get("type")
        if kind not in _CONVERSATION:
            self._own(record)
            return False
        row = inputs.user_row(record) if kind == "user" else None
        is_reply = kind == "assistant" and mapping(record.get("message")).get("model") != "<synthetic>"
        if is_reply or kind == "api-request" or row == "prompt" or record.get("subtype") == "compact_boundary":
            return True
        if kind != "attachment" and row != "hidden":
            self.state.held = [*self.state.held[-_MOST_HELD:], record]
        elif row == "hidden" and not record.get("isMeta"):
            self._note_opening(record)
        return False

    def _note_opening(self, record: Record) -> None:
        if not self.state.about and not self.state.held:
            self.state.opened_at = self.state.opened_at or parse_time(record.get("timestamp")) or 0

    def _inline(self, record: Record) -> None:
        """Give a record to the subagent that shares this file with its parent."""
        parent = self.state
        self._note_opening(record)
        agent = subagents.chain_of(record, {name: each.last_record for name, each in parent.inline.items()})
        child = parent.inline.get(agent) or TranscriptState()
        with self.as_session(child):
            if not child.about:
                child.ts = parse_time(record.get("timestamp")) or parent.ts
                brief = digest(inputs.user_text(record))
                call_id = next((name for name, call in parent.calls.items() if call.get("brief") == brief), "")
                call = parent.calls.get(call_id, {})
                call.update({"brief": "", "child": agent})
                self._start(record, {"agentId": agent, "toolUseId": call_id, "description": call.get("description")})
                remember(parent.inline, agent, child)
            self._own(record)

    @property
    def _is_subagent(self) -> bool:
        return self.state.about.get("relation") == "subagent"

    def _is_another_session(self, record: Record) -> bool:
        """Older releases resume into a new file, and keep the old session's id on the history that they copy."""
        current, named = self.state.about.get("id"), text(record.get("sessionId"))
        return bool(current and named and named != current and not self.context)

    def _own(self, record: Record) -> None:
        state, kind = self.state, record.get("type")
        if kind in _TITLES:
            if kind == "custom-title" or not state.named:
                state.title, state.named = text(record.get(_TITLES[kind])), kind == "custom-title"
        elif kind in _CONVERSATION:
            state.ts = parse_time(record.get("timestamp")) or state.ts
            state.last_record = text(record.get("uuid")) or state.last_record
            if not state.about:
                self._start(record, self.context)
            is_forked = state.signs.is_from_a_fork(record, state.ts)
            state.copied = is_forked or (state.signs.is_from_a_handover(record) and not self._is_subagent)
            if is_forked and kind == "assistant" and not state.about.get("relation"):
                self.describe(relation="fork")
            self.set_branch(record.get("gitBranch"))
            getattr(self, _CONVERSATION[kind])(record)
        elif kind == "call-started":
            call = state.calls.get(text(record["toolUseId"]), {})
            call["started"] = parse_time(record.get("timestamp"))
            remember(state.calls, text(record["toolUseId"]), call)
        elif kind == "permission-mode":
            if state.about:
                self.set_settings({"permission_mode": text(record.get("permissionMode"))})
        elif kind == "pr-link":
            if state.about:
                self.set_settings({"pull_request": text(record.get("prUrl"))})
        elif kind == "cost-state":  # Written when the process exits or moves on to another session.
            if state.about and not self._is_subagent:
                self.emit("session_end", state.turn, ts=state.latest, turn_id=None, detail=records.CLOSED)
        else:
            self.unknown("record type", kind)
        if state.title and state.about and state.title != state.settings.get("title"):
            self.set_settings({"title": state.title})

    def _start(self, record: Record, context: Record) -> None:
        session_id = text(record.get("sessionId"))
        if not session_id or not self.state.ts:
            raise ValueError("A session's first record needs its id and a time.")
        data = EventData(version=text(record.get("version")) or None, branch=text(record.get("gitBranch")) or None)
        self.describe(harness=HARNESS.name, id=session_id, project=text(record.get("cwd")))
        if context:
            agent = text(record.get("agentId")) or context["agentId"]
            self.describe(
                id=agent,
                relation="subagent",
                parent_id=context.get("parentAgentId") or session_id,
                root_id=session_id,
                spawn_call_id=context["toolUseId"],
                family_scope=records.family_scope(session_id, agent),
            )
            job = "" if context["toolUseId"] else subagents.helper_job(agent, record)
            data |= EventData(title=context["description"] or job or None, helper=bool(job) or None)
            detail = f"Subagent started {context.get('agentType', '')}"
        elif origin := copies.origin_of(record):
            self.describe(relation="fork")
            data["forked_from"], detail = origin, "Session forked"
        else:
            detail = "Session started"
        ts = min(self.state.ts, self.state.opened_at or self.state.ts)
        self.emit("session_start", "", ts=ts, detail=detail, data=data)

    def _set_own(self, settings: Record) -> None:
        """The settings on a copy are its origin's."""
        if not self.state.copied:
            self.set_settings(settings)

    def _key(self, record: Record) -> str:
        return text(record.get("uuid")) or digest(record.get("timestamp"), record.get("message"), record.get("error"))

    def _user(self, record: Record) -> None:
        state = self.state
        if not state.about.get("project"):
            self.describe(project=text(record.get("cwd")))
        state.response["has_results"] = True
        if results := inputs.results_in(record):
            for block in results:
                self._result(record, block)
            return
        row, key = inputs.user_row(record), self._key(record)
        # A fork puts its own first `promptId` on all that it copies.
        turn = text(record.get("turnPromptId")) or ("" if state.copied else text(record.get("promptId"))) or key
        content = inputs.user_text(record)
        if row in ("prompt", "notification"):
            state.turn_started = state.turn_started if state.turn_open else state.ts
            self.begin_turn(turn)
            self._set_own({"permission_mode": text(record.get("permissionMode"))})
            self._input(key, content, "" if row == "prompt" else inputs.sender(record, content))
        elif row == "interruption":
            self.end_turn("cancelled", "Interrupted by the user")
        elif row == "command":
            if not state.turn_open or state.answered:
                self.begin_turn(turn, busy=False)
            state.command = {"key": key, "ts": state.ts, "line": inputs.command_line(content)}
            self.emit("command", key, detail=state.command["line"], body=state.command["line"])
        elif row == "output" and state.command:
            command, state.command = state.command, None
            body = f"{command['line']}\n{inputs.command_output(content)}".strip()
            self.emit("command", command["key"], ts=command["ts"], detail=command["line"], body=body)
        elif row == "summary" and state.compaction:
            compaction, state.compaction = state.compaction, None
            self.emit("compaction", body=content, **compaction)
        elif row == "summary" and text(record.get("version")).startswith("1."):  # Early releases mark no boundary.
            self.emit("compaction", key, detail="Context compacted", body=content)

    def _input(self, key: str, content: str, sender: str) -> None:
        """With no `sender`, it is from whoever gives this session its work."""
        detail = inputs.request(content)
        if not sender and not self._is_subagent:
            self.emit("prompt", key, detail=detail, body=content)
        else:  # Telemetry with its text withheld takes this for a prompt.
            data = EventData(sender=sender or "parent")
            self.emit("message", key, named_as="prompt", detail=detail, body=content, data=data)

    def _attachment(self, record: Record) -> None:
        attachment = mapping(record.get("attachment"))
        if attachment.get("type") == "queued_command":  # Typed during a turn. Other attachments are injected context.
            content, is_prompt = (
                content_text(attachment.get("prompt")),
                attachment.get("commandMode", "prompt") == "prompt",
            )
            typed = is_prompt and inputs.user_row(attachment | {"content": content}) == "prompt"
            key = text(attachment.get("source_uuid")) or self._key(record)  # Telemetry names it by the first.
            self._input(key, content, "" if typed else inputs.sender(attachment, content))

    def _api_request(self, record: Record) -> None:
        """In the TUI and in subagents, the same request once more is all that the log says of a retry."""
        state, request = self.state, text(record.get("requestDigest"))[:16]
        state.requested_at = state.ts
        state.attempt, state.request = state.attempt + 1 if request and request == state.request else 1, request
        if state.attempt > 1:
            data = EventData(retrying=True, attempt=state.attempt)
            self.emit("state", record.get("id") or state.ts, detail="It tries a request again", data=data)

    def _system(self, record: Record) -> None:
        state, subtype = self.state, record.get("subtype")
        if subtype == "api_error":
            error, state.request = mapping(record.get("error")), None
            retry = retry_data(state.ts, *map(record.get, ("retryInMs", "retryAttempt", "maxRetries")))
            self.emit(
                "error",
                self._key(record),
                status="error",
                detail=records.error_line(error),
                body=text(error.get("message")),
                data=retry | {"http_status": error.get("status")},
            )
        elif subtype == "compact_boundary":
            metadata = mapping(record.get("compactMetadata"))
            state.compaction = {
                "key": self._key(record),
                "ts": state.ts,
                "detail": records.compacted(metadata.get("trigger")),
                "duration_s": seconds(metadata.get("durationMs")),
                "data": EventData(tokens_before=metadata.get("preTokens"), tokens_after=metadata.get("postTokens")),
            }
            self.emit("compaction", **state.compaction)
        elif subtype == "turn_duration":
            self.end_turn()
        elif subtype == "local_command":
            if inputs.user_row(record) in ("command", "output"):
                self._user(record)
        elif subtype not in records.NOTICES:
            self.unknown("system record", subtype)

    def _assistant(self, record: Record) -> None:
        state, message, key = self.state, record["message"], self._key(record)
        model, content, state.request = text(message.get("model")), message.get("content"), None
        if record.get("isApiErrorMessage"):
            self.begin_turn(state.turn or key)
            data = EventData(http_status=record.get("apiErrorStatus"))
            self.emit("error", key, status="error", body=content_text(content), data=data)
            self.end_turn("error", content_text(content))
        if model == "<synthetic>" or record.get("isApiErrorMessage"):
            return
        self.begin_turn(state.turn or key)
        self._set_own({"model": model, "effort": text(record.get("effort"))})
        responses.take_line(state, record, key)
        stop_reason = message.get("stop_reason")
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else mappings(content)
        for index, block in enumerate(blocks):
            self._block(block, (key, index), undecided=not stop_reason)
        if used := mapping(message.get("usage")):
            self._usage(model, used)
        if stop_reason in _TURN_ENDS and not any("thinking" in text(block.get("type")) for block in blocks[-1:]):
            self.end_turn()

    def _block(self, block: Record, key: tuple[str, int], undecided: bool) -> None:
        state, kind = self.state, text(block.get("type"))
        if kind == "text":
            if content := text(block.get("text")):
                self.emit("message", key, body=content, data={"may_end_turn": True} if undecided else {})
            state.answered = True
        elif kind == "thinking":
            if content := text(block.get("thinking")):
                self.emit("thought", key, body=content)
        elif kind.endswith("tool_use"):
            self._call(block, key)
        elif kind.endswith("tool_result"):  # Of a tool that the API itself ran.
            self._result({}, block)
        elif kind not in ("redacted_thinking", "fallback", "compaction"):
            self.unknown("content block", kind)
