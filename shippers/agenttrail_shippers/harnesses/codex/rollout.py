"""Turn the records of one Codex rollout into events.

Prompts, replies and reasoning are each written twice. Prompts are taken from the events, which leave out
injected context, and the model's output from the response items, which every release has.
"""

from dataclasses import dataclass

from agenttrail.cleaning import safe_text
from agenttrail.event_data import EventData
from agenttrail.ids import digest
from agenttrail.repositories.names import name_of_url
from agenttrail.times import parse_time
from agenttrail_shippers.bodies import content_text, start_detail
from agenttrail_shippers.harnesses.codex import HARNESS, records
from agenttrail_shippers.harnesses.codex.history import TURN_STARTS
from agenttrail_shippers.harnesses.codex.ignored import (
    IGNORED_EVENTS,
    IGNORED_ITEMS,
    IGNORED_RECORDS,
    IGNORED_RESPONSE_ITEMS,
)
from agenttrail_shippers.harnesses.codex.names import Name
from agenttrail_shippers.harnesses.codex.usage import Usage, UsageState
from agenttrail_shippers.values import Record, count, items, mapping, mappings, text

_TOOL_ITEMS = ("CommandExecution", "FileChange", "McpToolCall", "DynamicToolCall", "CollabAgentToolCall")
_INJECTED = ("<user_instructions>", "<environment_context>", "# AGENTS.md instructions")
_IMPORTED_TURN = "external-import-turn-"  # How the id begins in a turn that was imported from another harness.


@dataclass
class RolloutState(UsageState):
    explicit_turns: bool = False
    turn_is_copied: bool = False
    has_input_events: bool = False
    unreported_input: str = ""  # From a response item, while no event has been seen to repeat one.
    review: str | None = None  # The command that began a review. It is empty once it has been reported.
    indexed_name: str = ""  # A digest of the one that was last reported.


class Rollout(Usage[RolloutState]):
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
        else:
            self.locate(record, payload)
            if not state.about:
                self._start(self._own_meta(payload) if kind == "session_meta" else {})
            self._record(record, payload)

    def name(self, name: Name) -> None:
        """Report the name that the index gives. It may be read at any point in the log, so it disturbs nothing."""
        state, key = self.state, digest(*name)
        if key != state.indexed_name:
            state.indexed_name, kept = key, (state.seq, state.latest, state.copied)
            state.seq, state.copied = 0, False
            self._title(name.title, key, name.given_at or state.created_at)
            state.seq, state.latest, state.copied = kept

    def _title(self, title: str, key: object, ts: float) -> None:
        if title:
            self.emit("config", key, ts=ts, turn_id=None, detail=f"title: {title}", data=EventData(title=title))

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
        git = mapping(meta.get("git"))
        self.describe(repository=name_of_url(git.get("repository_url")))
        self.set_branch(git.get("branch"))
        data = EventData(
            version=meta.get("cli_version"),
            branch=git.get("branch"),
            title=text(meta.get("agent_path")).rpartition("/")[2] or None,
            output_in_context=True,
            helper=records.is_helper(meta) or None,
            forked_from=lineage["parent_id"] if lineage.get("relation") == "fork" else None,
        )
        self.emit("session_start", "", ts=ts, detail=start_detail(lineage.get("relation")), data=data)
        self.begin_history(meta, thread, ts)
        state.inherits_totals = meta.get("history_base") is not None

    def _record(self, record: Record, payload: Record) -> None:
        state, kind = self.state, record.get("type")
        if kind == "response_item":
            if not self.is_left_to_parent():
                self._response_item(payload, mapping(record.get("metadata")))
        elif kind == "event_msg":
            self._event(payload)
        elif kind == "token_usage_record":
            self.usage_record(payload)
        elif kind == "turn_context":
            self._turn_context(payload)
        elif kind == "compacted":
            state.asked_at, state.was_compacted = state.ts, not state.copied
            self.emit("compaction", self.moment(), detail="Context compacted", body=text(payload.get("message")))
        elif kind == "inter_agent_communication":
            self._agent_message(payload)
        elif kind not in IGNORED_RECORDS:
            self.unknown("record type", kind)

    def _turn_context(self, context: Record) -> None:
        state, turn = self.state, text(context.get("turn_id"))
        if turn and (not state.explicit_turns or (state.turn_is_copied and turn != state.turn)):
            self._begin_explicit_turn(turn)  # Its start was damaged.
        state.model, state.review = text(context.get("model")) or state.model, None
        if "service_tier" in context:
            state.service_tier = records.service_tier(context["service_tier"])
        sandbox = mapping(context.get("sandbox_policy"))
        settings = {
            "model": state.model,
            "effort": text(context.get("effort")),
            "approval": text(context.get("approval_policy")),
            "sandbox": text(sandbox.get("type") or sandbox.get("mode")),
        }
        if not state.copied:
            self.set_settings(settings, model=state.model)

    def _begin_turn(self, turn: str, logged_id: str) -> None:
        state = self.state
        if state.turn_is_copied:  # Only the thread that it was copied from can say how that turn ended.
            state.turn_open, state.calls = False, {}
        self.begin_turn(turn)
        self.enter_turn(logged_id)
        state.turn_is_copied = state.copied

    def _begin_explicit_turn(self, logged_id: str) -> None:
        state = self.state
        state.explicit_turns, state.asked_at, state.response = True, state.ts, None
        # A review has the id of its reviewer's turn, but is no copy of that.
        self._begin_turn(logged_id or str(self.moment()), logged_id if state.review is None else f"review {logged_id}")

    def _text_key(self, content: str) -> str:
        return digest(self.moment(), content)

    def _input(self, content: str, sender: str | None = None) -> None:
        state, key = self.state, self._text_key(content)
        state.asked_at, state.unreported_input = state.ts, ""
        if not state.explicit_turns:
            self._begin_turn(key, "")
        self.enter_input(content)
        if text(state.turn).startswith(_IMPORTED_TURN):  # It was typed to the other harness, and counts there.
            sender = "harness"
        if sender or self.is_delegated():
            self.emit(
                "message", key, detail=records.request(content), body=content, data={"sender": sender or "parent"}
            )
        else:
            self.emit("prompt", key, detail=records.request(content), body=content)

    def _input_event(self, content: str) -> None:
        state = self.state
        state.has_input_events, state.unreported_input = True, ""
        if state.review is not None:  # The reviewer's own input is passed on to this log, in some releases twice.
            command, state.review = state.review, ""
            if command:
                self._input(command)
        elif not content.startswith(_INJECTED):
            self._input(content)

    def _user_item(self, content: str) -> None:
        """The earliest releases, and some programs that write rollouts, have no event for a prompt."""
        state = self.state
        if not state.timed and content.startswith(_INJECTED):
            self.describe(project=content.partition("<cwd>")[2].partition("</cwd>")[0])
        elif not state.timed and content:
            self._input(content)
        elif not state.has_input_events and not state.copied and not content.startswith(("<", *_INJECTED)):
            state.unreported_input = safe_text(content)

    def _agent_message(self, message: Record) -> None:
        from_parent = text(message.get("recipient")).startswith(text(message.get("author")) + "/")
        self._input(content_text(message.get("content")), "parent" if from_parent else "agent")

    def _response_item(self, item: Record, metadata: Record) -> None:
        state, kind = self.state, text(item.get("type"))
        if kind == "message" and item.get("role") != "assistant":
            if item.get("role") == "user" and not (state.timed and state.has_input_events):
                self._user_item(content_text(item.get("content")))
        elif kind == "agent_message":
            self._agent_message(item)
        elif kind.endswith("_output"):
            state.asked_at = state.ts
            self.output(item)
        elif kind in ("message", "reasoning") or kind.endswith("_call"):
            if state.unreported_input:
                self._input(state.unreported_input)
            self.note_output(item)
            if not metadata.get("compaction_output"):
                self._model_output(kind, item)
        elif kind not in IGNORED_RESPONSE_ITEMS:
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
            item = {"call_id": text(item.get("id")) or self._unnamed_call_id(item)} | item
            self.call(item)
            self.output(item)
        else:
            self.call(item)

    def _unnamed_call_id(self, item: Record) -> str:
        """Return an id that a copy of the call has too."""
        return digest(self.state.place, self.state.calls_in_turn, item.get("type"))

    def _event(self, event: Record) -> None:
        state, kind = self.state, event.get("type")
        if kind == "item_completed":
            self._item(event["item"], event)
        elif kind == "token_count":
            self.token_count(event)
        elif kind == "user_message":
            self._input_event(text(event.get("message")))
        elif kind in TURN_STARTS:
            self.state.window = count(event.get("model_context_window")) or None
            self._begin_explicit_turn(text(event.get("turn_id")))
        elif kind in ("task_complete", "turn_complete", "turn_aborted"):
            self._turn_end(event)
        elif kind in ("patch_apply_end", "exec_command_end"):
            self.item(event | ({"status": "failed"} if event.get("success") is False else {}), {})
        elif kind == "thread_settings_applied":
            settings = mapping(event.get("thread_settings"))
            state.model = state.model or text(settings.get("model")) or None
            if settings:
                state.service_tier = records.service_tier(settings.get("service_tier"))
        elif kind == "thread_name_updated":
            self._title(text(event.get("thread_name")), ("name", state.ts), state.ts)
        elif kind == "thread_rolled_back":
            self.emit("command", self.moment(), detail=f"Rolled back {count(event.get('num_turns'))} turns")
        elif kind in ("entered_review_mode", "exited_review_mode"):
            self._review(event, began=kind == "entered_review_mode")
        elif kind == "error":
            self._error(event)
        elif kind not in IGNORED_EVENTS:
            self.unknown("event", kind)

    def _error(self, error: Record) -> str:
        message = records.error_text(error)
        self.emit("error", self.state.turn or self.state.ts, status="error", body=message)
        return message

    def _turn_end(self, event: Record) -> None:
        state = self.state
        state.review, state.unreported_input = None, ""
        if event["type"] == "turn_aborted":
            state.turn_open &= not state.copied  # A copy of a turn that is still running is given a false end.
            self.end_turn("cancelled", f"Turn {text(event.get('reason')) or 'aborted'}")
        elif event.get("error"):
            self.end_turn("error", self._error(mapping(event["error"])))
        else:
            self.end_turn()

    def _review(self, record: Record, began: bool) -> None:
        self.state.review = f"/review {text(record.get('user_facing_hint'))}".strip() if began else None

    def _item(self, item: Record, event: Record) -> None:
        kind = item.get("type")
        if kind == "UserMessage":
            self._input_event(content_text(mappings(item.get("content"))))
        elif kind == "SubAgentActivity":
            self.link_child(item.get("id"), item.get("agent_thread_id"))
        elif kind == "Plan":
            self.emit("plan", self._text_key(text(item.get("text"))), body=text(item.get("text")))
        elif kind in ("EnteredReviewMode", "ExitedReviewMode"):
            self._review(item, began=kind == "EnteredReviewMode")
        elif kind in _TOOL_ITEMS:
            if self.state.review is None:  # The reviewer's own log has its commands.
                self.item(item, event)
        elif kind not in IGNORED_ITEMS:
            self.unknown("item", kind)
