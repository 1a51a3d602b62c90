"""Turn the entries of one pi session into events.

The entries form a tree, since a person can go back and continue from an earlier one. All that was done on any branch
is reported, in the order in which it was written.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agenttrail.event_data import EventData
from agenttrail.events import TimelineEvent
from agenttrail.ids import digest
from agenttrail.times import parse_time
from agenttrail_shippers import diffs
from agenttrail_shippers.bodies import content_text, plan_fields, start_detail
from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.event_builder import input_fields
from agenttrail_shippers.harnesses.pi import HARNESS, records
from agenttrail_shippers.parser import Parser, State, remember
from agenttrail_shippers.values import Record, count, mapping, mappings, number, seconds, text

_IGNORED_ENTRIES = ("session", "custom", "label", "context_edit")
_IGNORED_ROLES = ("system", "branchSummary", "compactionSummary")
_CUSTOM_ROLES = ("custom", "hookMessage")
_RETRIES = 3  # pi's default.


class _Call(NamedTuple):
    """It is saved as a list."""

    at: float
    path: str
    written: Edit | None


class _Failure(NamedTuple):
    """It is saved as a list."""

    key: str
    at: float
    message: str
    model: str | None


class _PromptKey(NamedTuple):
    content: str  # With its time.
    entry_id: str  # Tells apart agents that were given one prompt in the same millisecond.


@dataclass
class EntriesState(State):
    forked_at: float = 0  # Older entries are copies.
    has_lasting_ids: bool = False  # The log cannot have been begun in format 1.
    model: str | None = None
    said_at: float | None = None  # The time inside the latest response or result.
    calls: dict[str, _Call] = field(default_factory=dict)  # Those with no result yet.
    result_at: float = 0  # Of the latest entry, if that was a call's result.
    failure: _Failure | None = None  # The last request, if it failed. pi may yet try it again.
    retries: int = 0  # Of the request in hand.
    marks_retries: bool = False  # It is of a release that does, which is known by its logging the system prompt.


class Entries(Parser[EntriesState]):
    state_type = EntriesState
    shares_history = True

    def fact(self, event: TimelineEvent, key: object) -> object:
        """Some forks of format 1 give the entries new times, and keep only the time inside each message."""
        if isinstance(key, _PromptKey):
            return key.content
        return (key, self.state.said_at) if event.call_id or event.kind == "turn_end" else key

    def handle(self, record: Record) -> None:
        state, kind, message = self.state, record.get("type"), mapping(record.get("message"))
        ts = parse_time(record.get("timestamp")) or seconds(message.get("timestamp")) or state.ts
        if not state.about:
            state.ts = ts
            if not self._start(record if kind == "session" else {}):
                self.skip("record with no session or no time")
                return
        if state.failure:
            self._settle_failure(kind, message.get("role"))
        copied = (seconds(message.get("timestamp")) or ts) < state.forked_at
        if state.copied and not copied:  # A turn that was open at the fork is the origin's to finish.
            state.turn_open = False
        state.ts, state.copied = ts, copied
        if kind == "message":
            self._message(message, text(record.get("id")) if state.has_lasting_ids else "")
        elif kind not in _IGNORED_ENTRIES:
            self._entry(kind, record, digest(ts, kind))

    def _start(self, header: Record) -> bool:
        state, context = self.state, self.context
        session = text(header.get("id")) or context["id"]
        if not (session and state.ts):
            return False
        state.has_lasting_ids = records.has_lasting_ids(session)
        origin = text(header.get("parentSession") or header.get("branchedFrom"))
        state.forked_at = state.ts if origin else 0
        scope = self.machine.scope(context.get("root") or session)
        self.describe(harness=HARNESS.name, id=session, scope=scope, project=text(header.get("cwd")))
        data = EventData()
        if context.get("parent"):
            self.describe(relation="subagent", parent_id=context["parent"], root_id=context["root"])
        elif origin:
            data["forked_from"] = records.id_in_name(origin) or None
            self.describe(relation="fork")
        self.emit("session_start", "", detail=start_detail(state.about.get("relation")), data=data)
        self._configure(header)  # Only format 1 has settings here.
        return True

    def _configure(self, record: Record) -> None:
        """A fork's copied settings would date it before its start."""
        state = self.state
        state.model = text(record.get("modelId")) or state.model
        settings = {
            "model": text(record.get("modelId")),
            "effort": text(record.get("thinkingLevel")),
            "title": text(record.get("name")),
        }
        self.set_settings(settings, ts=max(state.ts, state.forked_at))

    def _entry(self, kind: object, record: Record, key: str) -> None:
        summary = text(record.get("summary"))
        if kind in ("model_change", "thinking_level_change", "session_info"):
            self._configure(record)
        elif kind == "custom_message":
            self._from_extension(record)
        elif kind == "usage":
            self._usage(key, record, text(record.get("model")), detail="Side request")
        elif kind == "compaction":
            before = count(record.get("tokensBefore")) or None
            self.emit("compaction", key, detail="Context compacted", body=summary, data={"tokens_before": before})
            self._usage(key, record, detail="Compaction request")
        elif kind == "branch_summary":
            self.emit("command", key, detail="/tree", body=f"/tree\n{summary}")
            self._usage(key, record, detail="Side request: branch summary")
        else:
            self.unknown("entry type", kind)

    def _key(self, message: Record, *content: object) -> str:
        return digest(number(message.get("timestamp")) or self.state.ts, *content)

    def _message(self, message: Record, entry_id: str) -> None:
        state, role = self.state, message.get("role")
        if role == "system":
            state.marks_retries = True
        elif role == "user":
            state.retries = 0
            self._prompt(message, entry_id)
        elif role == "assistant":
            self._response(message)
        elif role == "toolResult":
            self._result(message)
        elif role == "bashExecution":
            self._shell_command(message)
        elif role in _CUSTOM_ROLES:
            self._from_extension(message)
        elif role not in _IGNORED_ROLES:
            self.unknown("role", role)
        if role not in _IGNORED_ROLES:
            state.result_at = state.ts if role == "toolResult" else 0

    def _prompt(self, message: Record, entry_id: str) -> None:
        state, content = self.state, content_text(message.get("content"))
        key = _PromptKey(self._key(message, content), entry_id)
        typed_at = seconds(message.get("timestamp")) or state.ts
        if not (state.turn_open and typed_at <= state.result_at):  # One that was typed during a call joins its turn.
            self.begin_turn(key.content)
            state.calls.clear()
        if state.about.get("relation") == "subagent" and not state.copied:
            self.emit("message", key, body=content, data={"sender": "parent"})
        else:
            self.emit("prompt", key, detail=records.skill_command(content), body=content)

    def _from_extension(self, message: Record) -> None:
        if message.get("display") and (content := content_text(message.get("content"))):
            self.emit("message", self._key(message, content), body=content, data={"sender": "harness", "note": True})

    def _shell_command(self, message: Record) -> None:
        line, code = f"!{text(message.get('command'))}", number(message.get("exitCode"))
        self.emit(
            "command",
            self._key(message, line),
            status="cancelled" if message.get("cancelled") else "error" if code else "ok",
            detail=line,
            body=f"{line}\n{text(message.get('output'))}".strip(),
            data={"exit_code": None if code is None else int(code)},
        )

    def _response(self, message: Record) -> None:
        state, stop, content = self.state, message.get("stopReason"), message.get("content")
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else mappings(content)
        key = self._key(message, text(message.get("responseId")) or content_text(blocks))
        state.model = records.model(message) or state.model
        if not state.turn_open:  # An extension can start a turn with no prompt.
            self.begin_turn(key)
        state.said_at = number(message.get("timestamp")) or state.ts
        for place, block in enumerate(blocks):
            self._block(block, key, place, runs_calls=stop not in ("error", "aborted"))
        self._response_usage(key, message, state.ts)
        state.retries = state.retries if stop == "error" else 0
        if stop == "error":
            error = text(message.get("errorMessage")) or "The request failed"
            state.failure = _Failure(key, state.ts, error, state.model)
        elif stop == "aborted":
            self.end_turn("cancelled", "Interrupted by the user")
        elif stop != "deferred" and not any(block.get("type") == "toolCall" for block in blocks):
            self.end_turn()

    def _block(self, block: Record, response: str, place: int, runs_calls: bool) -> None:
        state, kind = self.state, block.get("type")
        if kind in ("text", "thinking"):
            if (content := text(block.get(kind))).strip():
                self.emit("message" if kind == "text" else "thought", (response, place), body=content)
        elif kind != "toolCall":
            self.unknown("content block", kind)
        elif runs_calls:
            call_id = state.call_ids.new(text(block.get("id")), response, place)
            tool, arguments = text(block.get("name")), mapping(block.get("arguments"))
            written = diffs.requested(arguments) if tool == "write" else None
            remember(state.calls, call_id, _Call(state.ts, text(arguments.get("path")), written))
            self.emit("tool_call", call_id, call_id=call_id, tool=tool, **input_fields(arguments))

    def _result(self, message: Record) -> None:
        state, tool, details = self.state, text(message.get("toolName")), mapping(message.get("details"))
        call_id = state.call_ids.answered(text(message.get("toolCallId")))
        call, output = state.calls.pop(call_id, None), content_text(message.get("content"))
        state.said_at = number(message.get("timestamp")) or state.ts
        status, code = records.outcome(message, output)
        duration = seconds(message.get("durationMs"))
        if duration is None and call:
            duration = max(0, state.ts - max(call.at, state.result_at))
        about: Record = {"call_id": call_id, "tool": tool}
        self.emit(
            "tool_result", call_id, status=status, body=output, duration_s=duration, data={"exit_code": code}, **about
        )
        if status == "ok" and call and call.path and (edit := records.edit(call.path, details) or call.written):
            self.emit("diff", call_id, **about, **edit.fields())
        if status == "ok" and tool == "todo" and "todos" in details:
            self.emit("plan", call_id, **about, **plan_fields(records.todo_steps(details)))
        self._nested_usage(message, details, call_id)

    def _nested_usage(self, result: Record, details: Record, call_id: str) -> None:
        """Count the model's work inside a tool, unless another log has it."""
        if responses := records.unlogged_responses(details):
            for place, response in enumerate(responses):
                self._response_usage(
                    self._key(result, call_id, place), response, None, detail="Side request: inside a tool"
                )
        elif not records.has_logged_subagents(details):
            self._usage(self._key(result, call_id), result, data={"summed": True})

    def _response_usage(self, key: str, message: Record, ended_at: float | None, detail: str = "") -> None:
        duration, asked_at = seconds(message.get("durationMs")), seconds(message.get("timestamp"))
        if duration is None and asked_at and ended_at:
            duration = max(0, ended_at - asked_at)
        self._usage(key, message, records.model(message), duration_s=duration, detail=detail)

    def _usage(self, key: str, holder: Record, model: str = "", **more: Any) -> None:
        usage = mapping(holder.get("usage"))
        tokens, cost = records.tokens(usage), records.cost(usage)
        if any(tokens) or cost:
            fields: Record = {"model": model or self.state.model, "tokens": tokens, "cost_usd": cost}
            self.emit("usage", digest(key, *tokens), **fields, **more)

    def _settle_failure(self, kind: object, role: object) -> None:
        """The entry after a failure tells whether pi went on. Older releases write none before the next response."""
        state = self.state
        if kind == "context_edit" or role == "assistant":
            self._report_failure(retried=True)
            state.failure, state.turn_open = None, True
            state.retries += 1
        elif kind not in ("custom", "compaction", "usage") and role not in ("system", "toolResult"):
            self._give_up()
            state.failure = None

    def _expects_retry(self) -> bool:
        """An older release writes nothing until the next try is over, so the error itself must tell."""
        state = self.state
        may_retry = not state.marks_retries and state.retries < _RETRIES
        return bool(may_retry and state.failure and records.is_transient(state.failure.message))

    def _report_failure(self, retried: bool) -> None:
        if failure := self.state.failure:
            data = EventData(http_status=records.http_status(failure.message))
            if retried or self._expects_retry():  # False corrects a retry that was expected and did not come.
                data["retried"] = retried
            fields: Record = {"status": "error", "body": failure.message, "model": failure.model}
            self.emit("error", failure.key, ts=failure.at, data=data, **fields)

    def settle(self) -> None:
        """Report a failure that no entry has followed. A later one may correct this."""
        if self._expects_retry():
            self._report_failure(retried=True)
            self.state.seq -= 1  # The correction takes the same number.
        else:
            self._give_up()

    def _give_up(self) -> None:
        """Report that the last request failed for good, if that is still to be done."""
        if (failure := self.state.failure) and self.state.turn_open:
            seq = self.state.seq
            self._report_failure(retried=False)
            self.end_turn("error", failure.message, ts=failure.at)
            self.state.seq = seq  # A late retry corrects both, and what follows is numbered as if it had come in time.
