"""Turn the history of a session in release 3's store into events."""

from dataclasses import dataclass

from agenttrail.event_data import EventData
from agenttrail.events import Status
from agenttrail_shippers.bodies import arguments_text, content_text, start_detail
from agenttrail_shippers.event_builder import input_fields, required
from agenttrail_shippers.harnesses.mistral_vibe import HARNESS, models, tools
from agenttrail_shippers.harnesses.mistral_vibe.store import STANDING, TURN
from agenttrail_shippers.parser import Parser, State
from agenttrail_shippers.values import Record, count, items, mapping, nested, seconds, text

_RESULTS: dict[str, Status] = {"completed": "ok", "failed": "error", "skipped": "denied", "cancelled": "cancelled"}
_DECISIONS: dict[str, Status] = {"deny": "denied", "cancel_turn": "cancelled"}
_STOPS = {"limit": "The turn reached its limit of steps", "length": "The reply was cut off at its limit of tokens"}


@dataclass
class HistoryState(State):
    model: str = ""  # From the latest change of model.
    responded_at: float = 0


def _output(state: Record) -> tuple[str, int | None]:
    """Return a finished call's text and exit code."""
    output = mapping(state.get("output"))
    fields = mapping(output.get("structured_content")) or output
    code = fields.get("returncode", fields.get("exit_code"))
    streams = "".join(text(fields.get(name)) for name in ("stdout", "stderr"))
    why = text(nested(state, ("error", "message")) or state.get("reason"))
    body = "\n".join(filter(None, (text(state.get("outputText")) or streams or text(fields.get("content")), why)))
    if not body and code is None:
        body = arguments_text(mapping(output.get("structured_content")))
    return body, code if type(code) is int else None


class History(Parser[HistoryState]):
    state_type = HistoryState

    def handle(self, record: Record) -> None:
        state, kind = self.state, record.get("type")
        if kind == STANDING:
            if state.about:
                self._standing(record)
            return
        key, state.ts = required(record, "id"), seconds(record.get("createdAt")) or state.ts
        if not state.about:
            self._start()
        if kind == TURN:
            self._turn(key, record)
            return
        if turn := text(record.get("turnId")):
            self.begin_turn(turn)
        if kind == "message":
            self._message(key, record)
        elif kind == "reasoning":
            self._responded(key)
            if body := text(record.get("text")) or "\n".join(map(text, items(record.get("summary")))):
                self.emit("thought", key, body=body)
        elif kind == "effect":
            self._effect(key, record)
        elif kind == "checkpoint":
            self._checkpoint(key, record)
        elif kind == "notice":
            if record.get("level") in ("warning", "error"):
                self.emit("message", key, body=text(record.get("message")), data={"sender": "harness", "note": True})
        elif kind != "callback":
            self.unknown("type of entry", kind)

    def _start(self) -> None:
        context, parent, data = self.context, self.context["parent"], EventData()
        self.describe(harness=HARNESS.name, id=context["id"], project=context["project"], parent_id=parent)
        if context["is_subagent"]:
            spawn_call = context["spawn_key"] and f"effect-{context['spawn_key']}"
            self.describe(relation="subagent", root_id=parent, spawn_call_id=spawn_call)
        elif parent:
            self.describe(relation="fork")
            data["forked_from"] = parent
        detail = start_detail(self.state.about.get("relation"))
        self.emit("session_start", "", ts=seconds(context["created_at"]), detail=detail, data=data)

    def _responded(self, key: str) -> None:
        state = self.state
        state.responded_at = state.ts
        model = state.model or self.context["first_model"]
        self.set_settings({"model": model}, key, model=model)

    def _message(self, key: str, record: Record) -> None:
        role, body = record.get("role"), content_text(record.get("content"))
        if role == "assistant":
            self._responded(key)
            is_cut_off = nested(record, ("outcome", "type")) == "discarded"
            if body.strip():
                self.emit("message", key, body=body, status="cancelled" if is_cut_off else "ok")
        elif role != "user":
            self.emit("message", key, body=body, data={"sender": "harness", "note": True})
        elif self.context["is_subagent"]:
            self.emit("message", key, body=body, data={"sender": "parent"})
        else:
            self.emit("prompt", key, body=body)

    def _effect(self, key: str, record: Record) -> None:
        detail, state = mapping(record.get("detail")), mapping(record.get("state"))
        tool, arguments = text(detail.get("toolName")), mapping(detail.get("input"))
        status, ended_at = _RESULTS.get(text(state.get("status"))), seconds(record.get("updatedAt")) or self.state.ts
        body, code = _output(state)
        if status == "ok" and (code or nested(state, ("output", "structured_content", "timed_out"))):
            status = "error"
        if detail.get("kind") == "shell" and not record.get("turnId"):  # A person typed it after a `!`.
            command = f"!{text(arguments.get('command'))}"
            body, data = f"{command}\n{body}".strip(), EventData(exit_code=code)
            self.emit("command", key, status=status or "ok", detail=command, body=body, turn_id=None, data=data)
            return
        self._responded(key)
        common: Record = {"tool": tool, "call_id": key}
        fields = input_fields(arguments)
        self.emit("tool_call", key, **common, **fields)
        waited_s = self._question(mapping(record.get("question")), ended_at if status else None, common, fields)
        if not status:
            return
        is_refused = state.get("decision") == "skip" or nested(state, ("error", "code")) == "tool_denied"
        self.emit(
            "tool_result",
            key,
            ts=ended_at,
            status="denied" if is_refused else status,
            body=body,
            duration_s=None if is_refused else ended_at - self.state.ts,
            data=EventData(
                exit_code=code, waited_s=waited_s, child_session_id=text(detail.get("childSessionId")) or None
            ),
            **common,
        )
        for kind, made in tools.effects(tool, arguments) if status == "ok" and not is_refused else ():
            self.emit(kind, key, ts=ended_at, **common, **made)

    def _question(self, question: Record, ended_at: float | None, common: Record, call: Record) -> float | None:
        """Report what a person was asked about a call, and return how long that took if it is known."""
        if not question:
            return None
        key, asked_at = common["call_id"], seconds(question["asked_at"]) or self.state.ts
        self.emit("permission_request", key, ts=asked_at, status="pending", detail=call["detail"], **common)
        if question["is_open"] and not ended_at:
            return None
        is_dropped = question["is_open"] or question["failed"]
        status: Status = "cancelled" if is_dropped else _DECISIONS.get(text(question["decision"]), "ok")
        # Unless a command ran after the answer, the call's end is the answer's time.
        ran_after = status == "ok" and question["decision"]
        at = (None if ran_after else ended_at) or seconds(question["answered_at"])
        waited_s = max(0, at - asked_at) if at else None
        self.emit(
            "permission_decision",
            key,
            ts=asked_at + (waited_s or 0),
            status=status,
            detail=call["detail"],
            duration_s=waited_s,
            data=EventData(source="user"),
            **common,
        )
        return waited_s

    def _checkpoint(self, key: str, record: Record) -> None:
        kind, details = record.get("kind"), mapping(record.get("details"))
        ended_at, turn = seconds(record.get("updatedAt")) or self.state.ts, text(record.get("turnId")) or None
        if kind == "model_change":
            self.state.model = text(details.get("model"))
        elif kind == "agent_change":
            self.set_settings({"mode": text(details.get("agent"))}, key)
        elif kind != "compaction":  # Such as a rewind.
            self.emit("command", key, detail=text(record.get("message")), turn_id=turn)
        elif details.get("error"):
            note = EventData(sender="harness", note=True)
            self.emit("message", key, ts=ended_at, body=text(record.get("message")), turn_id=turn, data=note)
        elif record.get("generationStatus") == "completed":
            self.state.responded_at = ended_at
            took_s = ended_at - self.state.ts
            self.emit("compaction", key, ts=ended_at, detail="Context compacted", duration_s=took_s, turn_id=turn)

    def _turn(self, key: str, record: Record) -> None:
        status, reason = record["status"], text(record.get("reason"))
        self.state.ts = seconds(record["at"]) or self.state.ts
        self.begin_turn(key)
        if status == "failed":
            data = EventData(http_status=count(record["http_status"]) or None)
            self.emit("error", key, status="error", body=reason, model=record["model"] or None, data=data)
            self.end_turn("error", reason)
        elif status == "completed":
            self.end_turn("ok", _STOPS.get(reason, "Turn finished"))
        else:
            self.end_turn("cancelled", "Interrupted" if status == "interrupted" else "The turn was left unfinished")

    def _standing(self, record: Record) -> None:
        state, usage = self.state, mapping(record["usage"])
        if title := text(record["title"]):
            at = seconds(self.context["created_at"])
            self.emit("config", "title", ts=at, detail=f"title: {title}", turn_id=None, data=EventData(title=title))
        if usage:
            self.emit(
                "usage",
                "total",
                ts=state.responded_at,
                turn_id=None,
                model=state.settings.get("model") or record["model"] or None,
                tokens=models.tokens(usage),
                data=EventData(
                    summed=True,
                    earlier_tokens=record["earlier_tokens"] or None,
                    context_tokens=count(record["context_tokens"]) or None,
                ),
            )
