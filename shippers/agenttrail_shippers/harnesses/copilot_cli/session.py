"""Turn the records of one Copilot CLI log into the events of its session and of the subagents inside it."""

from collections.abc import Callable

from agenttrail.event_data import EventData
from agenttrail.events import TimelineEvent
from agenttrail.ids import digest
from agenttrail.times import parse_time
from agenttrail_shippers.harnesses.copilot_cli import HARNESS, records
from agenttrail_shippers.harnesses.copilot_cli.calls import Calls, SessionState
from agenttrail_shippers.parser import remember
from agenttrail_shippers.values import Record, count, mapping, mappings, seconds, text

# The records that can change a setting, with the field that holds each.
_SELECTED = {"model": "selectedModel", "effort": "reasoningEffort"}
_SETTINGS = {
    "session.start": _SELECTED,
    "session.resume": _SELECTED,
    "session.model_change": {"model": "newModel", "effort": "reasoningEffort"},
    "session.mode_changed": {"mode": "newMode"},
    "session.permissions_changed": {"permission_mode": "mode"},
    "subagent.selected": {"agent_type": "agentName"},
}


class SessionEvents(Calls):
    shares_history = True

    def fact(self, event: TimelineEvent, key: object) -> object:
        """A turn that was left open is closed at a time that depends on what follows it."""
        return key if event.kind == "turn_end" else super().fact(event, key)

    def handle(self, record: Record) -> None:
        top, kind, data = self.state, text(record.get("type")), mapping(record.get("data"))
        if kind == "session.context_changed" and top.about and data.get("cwd") == top.about.get("project"):
            self.set_branch(data.get("branch"))
        if kind not in _HANDLERS and kind not in _SETTINGS:
            if not records.is_ignored(kind):
                self.unknown("record type", record.get("type"))
            return
        top.ts = parse_time(record.get("timestamp")) or top.ts
        if not top.about:
            self._start(data if kind == "session.start" else {})
        top.copied = top.copied and top.ts < top.opened_at
        key = text(record.get("id")) or digest(kind, top.ts, data)
        top.totals.itemised |= kind == "session.usage_record"
        top.totals.run_output += count(data.get("outputTokens"))
        if name := self._subagent_name(kind, record, data):
            if name not in top.subagents or kind == "subagent.started":
                self._start_subagent(name, data)
            subagent = top.subagents[name]
            subagent.ts, subagent.copied = top.ts, top.copied
            with self.as_session(subagent):
                self._dispatch(kind, key, data)
        else:
            self._dispatch(kind, key, data)
        if kind == "session.start":  # Whatever follows it and is older was copied into a fork.
            top.copied = True

    def _dispatch(self, kind: str, key: str, data: Record) -> None:
        if kind in _HANDLERS:
            _HANDLERS[kind](self, key, data)
        if kind in _SETTINGS and not self.state.copied:
            self.set_settings({name: text(data.get(field)) for name, field in _SETTINGS[kind].items()}, key)

    def _start(self, data: Record) -> None:
        state, place = self.state, mapping(data.get("context"))
        if not state.ts:
            raise ValueError("A session's first record needs a time.")
        session_id = text(data.get("sessionId")) or self.context["id"]
        project = text(place.get("cwd")) or self.context.get("cwd")
        self.describe(harness=HARNESS.name, id=session_id, scope=self.machine.scope(session_id), project=project)
        self.set_branch(place.get("branch"))
        state.opened_at = parse_time(data.get("startTime")) or state.ts
        about = EventData(
            version=text(data.get("copilotVersion")) or None,
            branch=text(place.get("branch")) or None,
            title=self.context.get("title") or None,
        )
        self.emit("session_start", "", ts=state.opened_at, detail="Session started", data=about)
        state.latest = 0  # In a fork, older records follow.

    def _subagent_name(self, kind: str, record: Record, data: Record) -> str:
        """Older releases name a subagent by the call that started it."""
        named = record.get("agentId") or data.get("parentToolCallId")
        return text(named or (data.get("toolCallId") if kind.startswith("subagent.") else ""))

    def _start_subagent(self, name: str, data: Record) -> None:
        top, logged_call = self.state, text(data.get("toolCallId"))
        family = (top.subagents.get(text(data.get("parentId"))), top, *top.subagents.values())
        parent = next((each for each in family if each and each.call_ids.current(logged_call) in each.calls), top)
        call_id = parent.call_ids.current(logged_call)
        own_id, root_id = call_id if name == logged_call else name, top.about["id"]
        if name in top.subagents and top.subagents[name].about["id"] == own_id:
            return
        if call := parent.calls.get(call_id):
            call.child = own_id
        remember(top.subagents, name, subagent := SessionState(ts=top.ts, copied=top.copied))
        with self.as_session(subagent):
            self.describe(
                harness=HARNESS.name,
                id=own_id,
                scope=top.about.get("scope"),
                project=top.about.get("project"),
                relation="subagent",
                parent_id=parent.about["id"],
                root_id=root_id,
                family_scope=root_id,
                spawn_call_id=call_id,
            )
            detail = f"Subagent started {text(data.get('agentName'))}"
            self.emit("session_start", "", detail=detail, data=EventData(title=call.detail if call else None))

    def resume(self, key: str, data: Record) -> None:
        """The last run may have been killed in the middle of a turn."""
        top = self.state
        if data.get("sessionWasActive") or data.get("continuePendingWork"):
            return
        top.totals.run_output = 0
        for state in (*top.subagents.values(), top):
            for call in state.calls.values():
                call.is_abandoned = True
        self._close_turns("The turn was left unfinished", at_last_event=True)

    def _close_turns(self, detail: str, at_last_event: bool = False) -> None:
        top = self.state
        for subagent in top.subagents.values():
            if subagent.turn_open:
                subagent.ts, subagent.copied = top.ts, top.copied
                with self.as_session(subagent):
                    self._close_turn(detail, at_last_event)
        self._close_turn(detail, at_last_event)

    def _close_turn(self, detail: str, at_last_event: bool = False) -> None:
        ts = self.state.latest if at_last_event else None
        self.cancel_calls()
        if self.state.answered:
            self.end_turn(ts=ts)
        else:
            self.end_turn("cancelled", detail, ts)

    def shutdown(self, key: str, data: Record) -> None:
        state, failed = self.state, data.get("shutdownType") == "error"
        for model, used in state.totals.close(mapping(data.get("modelMetrics"))).items():
            self.emit("usage", (key, model), model=model, tokens=used, data=EventData(summed=True))
        self._close_turns("The session was closed")
        if not state.copied:
            detail = text(data.get("errorReason")) or "Session closed"
            self.emit("session_end", key, status="error" if failed else "ok", detail=detail, turn_id=None)

    def info(self, key: str, data: Record) -> None:
        """A fork has its origin's notices too, so only the last one is about itself."""
        state = self.state
        if data.get("infoType") == "fork" and not state.copied and (origin := records.origin(text(data["message"]))):
            self.describe(relation="fork")
            about = EventData(forked_from=origin)
            self.emit("session_start", "", ts=state.opened_at, detail="Session forked", turn_id=None, data=about)

    def warning(self, key: str, data: Record) -> None:
        self.emit("message", key, body=text(data.get("message")), data=EventData(sender="harness", note=True))

    def user_message(self, key: str, data: Record) -> None:
        state, source, body = self.state, text(data.get("source")), records.prompt_text(data)
        is_injected = source not in ("", "user") and not source.startswith("command")
        if not (state.turn_open and (data.get("delivery") == "steering" or is_injected)):
            self.begin_turn(key)
        if source.startswith("agent-") or (state.about.get("relation") == "subagent" and not is_injected):
            sender = "parent" if state.about.get("relation") == "subagent" else "agent"
            self.emit("message", key, body=body, data=EventData(sender=sender))
        elif is_injected or data.get("isAutopilotContinuation"):
            self.emit("message", key, body=body, data=EventData(sender="harness"))
        else:
            self.emit("prompt", key, body=body)

    def notification(self, key: str, data: Record) -> None:
        self.state.notified = True
        body = text(data.get("content")).removeprefix("<system_notification>").removesuffix("</system_notification>")
        self.emit("message", key, body=body.strip(), data=EventData(sender="harness", note=True))

    def turn_start(self, key: str, data: Record) -> None:
        """The log's own turns are single requests to the model. One that no prompt led to begins a turn of ours."""
        state = self.state
        if not state.turn_open:
            self.begin_turn(key)
        state.answered = state.notified = False

    def turn_end(self, key: str, data: Record) -> None:
        if self.state.answered:
            self.end_turn()

    def reasoning(self, key: str, data: Record) -> None:
        if content := text(data.get("content")):
            self.emit("thought", key, body=content)

    def assistant_message(self, key: str, data: Record) -> None:
        state, requests = self.state, mappings(data.get("toolRequests"))
        # After a notification the harness reads the finished job itself, and logs that as the model's doing.
        is_the_models = not state.notified or any(name in data for name in ("model", "apiCallId", "outputTokens"))
        if not state.turn_open:
            self.begin_turn(key)
        if thought := text(data.get("reasoningText")):
            self.emit("thought", key, body=thought)
        if content := text(data.get("content")).strip():
            self.emit("message", key, body=content, model=text(data.get("model")) or None)
        for place, request in enumerate(requests):
            self.call(key, request, place, is_the_models)
        state.answered = not requests and not (data.get("chunkIndex") and state.calls)

    def task_complete(self, key: str, data: Record) -> None:
        """In autopilot a turn ends with a call, and no reply follows."""
        if data.get("outcome") != "continue" and data.get("success") is not False:
            self.end_turn()

    def usage_record(self, key: str, data: Record) -> None:
        self._usage(key, mapping(data["usage"]))

    def _usage(self, key: str, usage: Record, detail: str = "") -> None:
        self.emit(
            "usage",
            key,
            detail=detail,
            model=text(usage.get("model")) or self.state.settings.get("model"),
            tokens=records.tokens(usage),
            duration_s=seconds(usage.get("duration")),
            data=EventData(ttft_s=seconds(usage.get("timeToFirstTokenMs"))),
        )

    def compaction_complete(self, key: str, data: Record) -> None:
        """Its request has no usage record, and is not in the totals at exit."""
        if usage := mapping(data.get("compactionTokensUsed")):
            self._usage(key, usage, "Compaction request")
        if data.get("success") is False:
            self.warning(key, {"message": f"The context was not compacted. {text(data.get('error'))}".strip()})
            return
        before, after = (count(data.get(name)) or None for name in ("preCompactionTokens", "postCompactionTokens"))
        trigger = text(data.get("trigger"))
        self.emit(
            "compaction",
            key,
            detail=f"Context compacted ({trigger})" if trigger else "Context compacted",
            body=text(data.get("summaryContent")) or None,
            duration_s=seconds(usage.get("duration")),
            data=EventData(tokens_before=before, tokens_after=after),
        )

    def error(self, key: str, data: Record) -> None:
        """Only the last attempt of a request is logged. Outside a turn, most errors are mere notices."""
        state, message, status = self.state, text(data.get("message")), count(data.get("statusCode")) or None
        if not (state.turn_open or status or data.get("originatingMessageId")):
            self.warning(key, data)
            return
        model = state.settings.get("model")
        self.emit("error", key, status="error", body=message, model=model, data=EventData(http_status=status))
        self.end_turn("error", message)

    def abort(self, key: str, data: Record) -> None:
        self.state.answered = False
        self._close_turn("Interrupted by the user" if "user" in text(data.get("reason")) else "Interrupted")

    def subagent_started(self, key: str, data: Record) -> None:
        if not self.state.copied:
            self.set_settings({"model": text(data.get("model"))}, key)

    def subagent_completed(self, key: str, data: Record) -> None:
        self.state.answered = not data.get("cancelled")
        self._close_turn("Interrupted")

    def subagent_failed(self, key: str, data: Record) -> None:
        if not self.state.turn:
            self.begin_turn(key)
        self.cancel_calls()
        self.end_turn("error", text(data.get("error")) or "The subagent failed")


_HANDLERS: dict[str, Callable[[SessionEvents, str, Record], None]] = {
    "abort": SessionEvents.abort,
    "assistant.message": SessionEvents.assistant_message,
    "assistant.reasoning": SessionEvents.reasoning,
    "assistant.turn_end": SessionEvents.turn_end,
    "assistant.turn_start": SessionEvents.turn_start,
    "permission.completed": SessionEvents.permission_completed,
    "permission.requested": SessionEvents.permission_requested,
    "session.compaction_complete": SessionEvents.compaction_complete,
    "session.error": SessionEvents.error,
    "session.info": SessionEvents.info,
    "session.resume": SessionEvents.resume,
    "session.shutdown": SessionEvents.shutdown,
    "session.task_complete": SessionEvents.task_complete,
    "session.usage_record": SessionEvents.usage_record,
    "session.warning": SessionEvents.warning,
    "subagent.completed": SessionEvents.subagent_completed,
    "subagent.failed": SessionEvents.subagent_failed,
    "subagent.started": SessionEvents.subagent_started,
    "system.notification": SessionEvents.notification,
    "tool.execution_complete": SessionEvents.execution_complete,
    "tool.execution_start": SessionEvents.execution_start,
    "tool.user_requested": SessionEvents.user_requested,
    "user.message": SessionEvents.user_message,
}
