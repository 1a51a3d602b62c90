"""Turn the messages of a session from the releases before 3 into events."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from agenttrail.event_data import EventData
from agenttrail.events import Kind, Status, TimelineEvent, Tokens
from agenttrail.ids import digest
from agenttrail_shippers.bodies import content_text, start_detail
from agenttrail_shippers.event_builder import input_fields
from agenttrail_shippers.harnesses.mistral_vibe import HARNESS, tools
from agenttrail_shippers.harnesses.mistral_vibe.early_files import STANDING, Totals
from agenttrail_shippers.parser import Parser, State
from agenttrail_shippers.values import Record, json_object, mapping, mappings, nested, number, text

_TAGGED = re.compile(r"<(tool_error|user_cancellation|vibe_stop_event|vibe_warning)>(.*)</\1>", re.DOTALL)
_RETURN_CODE = re.compile(r"^(?:Return code|returncode): (-?\d{1,9})$", re.MULTILINE)
_SUMMARY = re.compile(r"<compaction_summary>(.*)</compaction_summary>", re.DOTALL)
_SCRATCHPAD = re.compile(r"\AScratchpad directory: .*\n.*\n\n")


class _Call(NamedTuple):
    """It is saved as a list."""

    tool: str
    effects: list[tuple[Kind, Record]]  # What to report if it succeeds.


@dataclass
class MessagesState(State):
    origin: str = ""  # Names the latest prompt or reply in every log that repeats it.
    calls: dict[str, _Call] = field(default_factory=dict)  # Those of the latest reply that have no result.


def _status(tag: str, body: str, result: Record) -> Status:
    if tag == "user_cancellation":
        return "cancelled" if "interrupted" in body else "denied"
    return "cancelled" if result.get("cancelled") else "error" if tag == "tool_error" else "ok"


class Messages(Parser[MessagesState]):
    state_type = MessagesState
    shares_history = True

    def fact(self, event: TimelineEvent, key: object) -> object:
        """A copy keeps a message's id, but not the time that it is given here. A total is never copied."""
        return self.context["id"] if event.kind == "usage" else (self.state.origin, key)

    def handle(self, record: Record) -> None:
        state, role, content = self.state, record.get("role"), content_text(record.get("content"))
        if role == STANDING:
            if state.about and "place" not in record:
                self._standing(record)
            return
        state.ts = record["ts"]
        if not state.about:
            self._start()
        key = text(record.get("message_id")) or digest(record["place"], role, content)
        if role != "tool":
            # With no id, only a call's random id shows that two logs with the same words have one history.
            history = "" if record.get("message_id") else self.context["first_call_id"] or self.context["id"]
            state.origin = digest(history, key)
        if role == "user":
            self._user(key, content, record)
        elif role == "assistant":
            self._assistant(key, content, record)
        elif role == "tool":
            self._result(content, record)
        else:
            self.unknown("role", role)

    def _start(self) -> None:
        context, parent = self.context, self.context["parent"]
        data = EventData(branch=context["branch"] or None)
        self.describe(harness=HARNESS.name, id=context["id"], project=context["project"], parent_id=parent)
        self.set_branch(context["branch"])
        if context["is_subagent"]:
            self.describe(relation="subagent", root_id=parent, spawn_call_id=context["spawn_call_id"])
        elif parent:
            self.describe(relation="fork")
            data["forked_from"] = parent
        detail = start_detail(self.state.about.get("relation"))
        self.emit("session_start", "", ts=context["started_at"], detail=detail, data=data)

    def _end(self, status: Status, detail: str) -> None:
        """The messages' times are too rough to give a turn a duration."""
        if self.state.turn_open:
            self.emit("turn_end", self.state.turn, status=status, detail=detail)
        self.state.turn_open = False

    def _user(self, key: str, content: str, record: Record) -> None:
        summary = _SUMMARY.search(content) if record.get("injected") else None
        if summary or record.get("context_boundary") == "compaction":
            self.emit("compaction", key, detail="Context compacted", body=summary[1].strip() if summary else content)
        elif shell := mapping(record.get("manual_shell")):
            data = EventData(exit_code=shell.get("exit_code"))
            self.emit("command", key, body=f"!{text(shell.get('command'))}", turn_id=None, data=data)
        elif record.get("injected") or _TAGGED.fullmatch(content):
            self.emit("message", key, body=content, data={"sender": "harness", "note": True})
        else:
            self._end("cancelled", "The turn was left unfinished")
            self.begin_turn(key)
            if self.context["is_subagent"]:
                self.emit("message", key, body=_SCRATCHPAD.sub("", content), data={"sender": "parent"})
            else:
                self.emit("prompt", key, body=text(record.get("input_text")) or content)

    def _assistant(self, key: str, content: str, record: Record) -> None:
        state = self.state
        self.begin_turn(state.turn or key)
        if reasoning := content_text(record.get("reasoning_content")):
            self.emit("thought", key, body=reasoning)
        if content.strip():
            self.emit("message", key, body=content)
        state.calls = {}
        for index, call in enumerate(mappings(record.get("tool_calls"))):
            call_id, tool = (
                state.call_ids.new(text(call.get("id")), key, index),
                text(nested(call, ("function", "name"))),
            )
            arguments = json_object(nested(call, ("function", "arguments")))
            state.calls[call_id] = _Call(tool, [*tools.effects(tool, arguments)])
            self.emit("tool_call", call_id, tool=tool, call_id=call_id, **input_fields(arguments))
        if not state.calls:
            self._end("ok", "Turn finished")

    def _result(self, content: str, record: Record) -> None:
        call_id = self.state.call_ids.answered(text(record.get("tool_call_id")))
        call = self.state.calls.pop(call_id, None) or _Call(text(record.get("name")), [])
        tag, body = tagged.groups() if (tagged := _TAGGED.fullmatch(content)) else ("", content)
        result, codes = mapping(record.get("tool_result")), _RETURN_CODE.findall(body) if call.tool == "bash" else []
        status = _status(tag, body, result)
        common: Record = {"tool": call.tool, "call_id": call_id}
        # A failure's code comes before the command's output, and a success's after it.
        data = EventData(exit_code=int(codes[0 if tag else -1]) if codes else None)
        took_s = number(result.get("duration"))
        self.emit("tool_result", call_id, status=status, body=body, duration_s=took_s, data=data, **common)
        for kind, fields in call.effects if status == "ok" else ():
            self.emit(kind, call_id, **common, **fields)
        if tag == "user_cancellation" and not self.state.calls:
            self._end("cancelled", "Interrupted")

    def _standing(self, record: Record) -> None:
        model, totals, started_at = record["model"], record["totals"], self.context["started_at"]
        if title := record["title"]:
            data = EventData(title=title)
            self.emit("config", "title", ts=started_at, detail=f"title: {title}", turn_id=None, data=data)
        if isinstance(totals, Totals) and (totals.prompt or totals.completion):
            self.emit(
                "usage",
                "total",
                turn_id=None,
                model=model or None,
                tokens=Tokens(max(0, totals.prompt - totals.cached), totals.completion, totals.cached),
                cost_usd=totals.nanodollars / 1e9 or None,  # Vibe writes 0 for a model that it has no price for.
                data=EventData(summed=True, context_tokens=record["context_tokens"] or None),
            )
