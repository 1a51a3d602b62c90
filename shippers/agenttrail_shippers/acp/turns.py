"""Turn what one connection says about one session into events.

The agent's own log, where there is one, tells most of this better. So each event is marked as a copy for the store
to match, or as a filler that gives way to the log. Only the permissions are ACP's alone.
"""

from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict, cast

from agenttrail.copies import copy_of, filler
from agenttrail.event_data import EventData
from agenttrail.events import Kind, Status
from agenttrail.ids import digest
from agenttrail_shippers.acp import content
from agenttrail_shippers.acp.agents import Agent, exit_code_of, is_by_subagent, is_failure, tool_name_in_meta
from agenttrail_shippers.bodies import plan_fields
from agenttrail_shippers.parser import Parser, State, remember
from agenttrail_shippers.values import Record, count, mapping, mappings, text

_CHUNKS: dict[str, Kind] = {"agent_message_chunk": "message", "agent_thought_chunk": "thought"}
_SETTINGS = ("current_mode_update", "config_option_update", "session_info_update")
_IGNORED = ("user_message_chunk",)
_FILLERS: tuple[Kind, ...] = ("message", "thought", "plan", "diff", "config", "command")
_JSON_RPC_PREFIX = "Internal error: "  # The standard name of the error -32603, which says nothing of its cause.
_LOGGED_WITHIN_S = 60
_QUEUED_FOR_S = 3600


class _Message(TypedDict):
    """A reply or a thought whose chunks are arriving."""

    kind: Kind
    id: str
    texts: list[str]
    ts: float  # Of its latest chunk.


class _Call(TypedDict):
    id: str
    key: str  # What its events' ids are made from.
    tool: str
    turn: str | None
    over: NotRequired[bool]  # It has its result, and the keys below are dropped.

    at: NotRequired[float]  # When it was first seen.
    started: NotRequired[float]  # When it began to run, after any wait for permission.
    asked: NotRequired[int]  # The number of its latest request for permission, from 0.
    refused: NotRequired[bool]
    reported: NotRequired[str]  # A digest of its input as it was last reported.

    # These hold whatever the agent last sent.
    title: NotRequired[object]
    rawInput: NotRequired[object]
    rawOutput: NotRequired[object]
    content: NotRequired[object]
    _meta: NotRequired[Record]


class Question(TypedDict, total=False):
    """What is kept of a request for permission until it is answered."""

    call: str
    key: str
    at: float
    detail: str


@dataclass
class TurnsState(State):
    created_at: float | None = None  # None for a session that an earlier connection made.
    chosen: Record = field(default_factory=dict)  # Settings, which are reported once the session is used.
    commands: list[str] = field(default_factory=list)
    prompts: int = 0  # Those not yet answered.
    cancelled: bool = False
    saying: _Message | None = None
    calls: dict[str, _Call] = field(default_factory=dict)


class Turns(Parser[TurnsState]):
    """The context has the `connection` and the `agent`. A record is one `session/update`."""

    state_type = TurnsState

    @property
    def _agent(self) -> Agent:
        return Agent(*self.context["agent"])

    def _key(self) -> str:
        return digest(self.context["connection"], self.state.ts, self.state.seq)

    def emit(
        self, kind: Kind, key: object, *, ts: float | None = None, data: EventData | None = None, **fields: Any
    ) -> None:
        match = filler() if kind in _FILLERS else {}
        if kind == "turn_end":  # A log dates a turn that broke off by its last record.
            match = copy_of(within_s=10 + (0 if fields["status"] == "ok" else fields["duration_s"]))
        super().emit(kind, key, ts=ts, route="acp", data=match | (data or {}), **fields)

    def choose(self, settings: Record) -> None:
        state = self.state
        state.chosen |= settings
        if self._agent.names_provider and "model" in settings:
            state.chosen["model"] = settings["model"].partition("/")[2] or settings["model"]
        if state.turn:
            self.set_settings(state.chosen, model=state.chosen.get("model"))

    def prompt(self, blocks: list[Record]) -> None:
        state, body = self.state, "\n".join(map(content.block_text, blocks))
        self._flush_message()
        if not state.turn and state.created_at:
            data = EventData(version=self.context["version"] or None)
            self.emit("session_start", "", ts=state.created_at, detail="Session started", data=data)
        queued, state.prompts, state.cancelled = state.prompts > 0, state.prompts + 1, False
        if not queued:
            self.begin_turn(self._key())
        self.choose({})
        if body.startswith("/") and body.split()[0][1:] in state.commands:
            self.emit("command", self._key(), body=body)
        else:  # Agents add to a prompt before they log it, so its text is only preferred, not required.
            self.emit(
                "prompt", self._key(), body=body, data=copy_of(within_s=_QUEUED_FOR_S if queued else _LOGGED_WITHIN_S)
            )

    def answer(self, result: Record, error: Record) -> None:
        """Take the response to a prompt."""
        state, reason = self.state, text(result.get("stopReason"))
        reply = "".join(state.saying["texts"]) if state.saying else ""
        failure = text(error.get("message")).removeprefix(_JSON_RPC_PREFIX) or ("The prompt failed" if error else "")
        if reason == "cancelled" and not state.cancelled and is_failure(reply):
            failure, state.saying = reply, None
        self._flush_message()
        state.prompts = max(0, state.prompts - 1)
        if failure and not state.cancelled:
            self.emit(
                "error", self._key(), status="error", body=failure, data=copy_of("retried", within_s=_LOGGED_WITHIN_S)
            )
        if state.prompts:
            return
        if reason == "cancelled" or (failure and state.cancelled):
            self._close_turn("cancelled", "Interrupted by the user" if state.cancelled else "Cancelled by the agent")
        elif failure:
            self._close_turn("error", failure)
        else:
            self._close_turn("ok", "Turn finished" if reason in ("", "end_turn") else f"Stopped: {reason}")

    def _close_turn(self, status: Status, detail: str) -> None:
        for call in self.state.calls.values():
            if not call.get("over") and (status == "cancelled" or call.get("refused")):
                self._finish(call, "cancelled")
        self.end_turn(status, detail)

    def close(self, detail: str, data: EventData, on_purpose: bool) -> None:
        """Take the end of the connection. Unless the editor ended it `on_purpose`, an open turn is lost."""
        self._flush_message()
        if self.state.turn_open and not on_purpose:
            self.emit("state", self._key(), turn_id=None, detail=detail, data={"process": "gone"})
        elif self.state.turn:
            self._close_turn("cancelled", "The editor left")
            self.emit("session_end", self._key(), turn_id=None, detail=detail, data=data | copy_of(within_s=10))

    def note(self, body: str) -> None:
        if self.state.turn:
            super().emit("message", self._key(), route="acp", body=body, data={"sender": "harness", "note": True})

    def handle(self, record: Record) -> None:
        """Outside a turn, messages and calls are history that `session/load` replays."""
        state, kind = self.state, text(record.get("sessionUpdate"))
        if kind in _CHUNKS:
            if state.turn_open:
                self._chunk(_CHUNKS[kind], text(record.get("messageId")), content.block_text(record["content"]))
        elif kind in ("tool_call", "tool_call_update"):
            if state.turn_open or record["toolCallId"] in state.calls:
                self._call(record)
        elif kind == "plan":
            steps = [(text(each.get("content")), text(each.get("status"))) for each in mappings(record["entries"])]
            if state.turn_open:
                self._flush_message()
                self.emit("plan", self._key(), **plan_fields(steps))
        elif kind == "available_commands_update":
            state.commands = [text(each.get("name")) for each in mappings(record.get("availableCommands"))]
        elif kind == "usage_update":
            self._context(count(record.get("used")), count(record.get("size")))
        elif kind in _SETTINGS:
            self.choose(content.settings_in(record))
        elif kind not in _IGNORED:
            self.unknown("update", record.get("sessionUpdate"))

    def _context(self, used: int, size: int) -> None:
        """A turn keeps only its last report. It is no filler, because few logs have the window."""
        if self.state.turn and used:
            detail = f"context: {used:,} of {size:,} tokens" if size else f"context: {used:,} tokens"
            data = EventData(context_tokens=used, context_window=size or None)
            super().emit("config", ("context", self.state.turn), route="acp", detail=detail, data=data)

    def _chunk(self, kind: Kind, message_id: str, chunk: str) -> None:
        state = self.state
        if state.saying and (state.saying["kind"], state.saying["id"]) != (kind, message_id):
            self._flush_message()
        state.saying = state.saying or {"kind": kind, "id": message_id, "texts": [], "ts": state.ts}
        state.saying["texts"].append(chunk)
        state.saying["ts"] = state.ts

    def _flush_message(self) -> None:
        """Report a message only once it is whole, so that a secret split between chunks is still masked."""
        message, self.state.saying = self.state.saying, None
        if message and (body := "".join(message["texts"]).strip()):
            self.emit(message["kind"], self._key(), ts=message["ts"], body=body)

    def _emit_under(self, kind: Kind, call: _Call, key: object = None, **fields: Any) -> None:
        """Report an event of a call. One that the log has under another id or session gives way to the log."""
        if is_by_subagent(call) or not self._agent.shares_call_ids:
            if kind == "permission_decision":
                fields["data"] = copy_of("status", within_s=5, subagents=True)
            elif kind != "permission_request":
                fields["data"] = fields.get("data", {}) | filler()
            elif self._agent.logs_requests:
                fields["data"] = copy_of(within_s=5, subagents=True)
        self.emit(kind, key or call["key"], tool=call["tool"], call_id=call["id"], turn_id=call["turn"], **fields)

    def _call(self, update: Record) -> _Call:
        """Merge an update into its call, and report what is new."""
        state, call_id, agent = self.state, text(update["toolCallId"]), self._agent
        call = state.calls.get(call_id)
        if call is None or (call.get("over") and update.get("sessionUpdate") == "tool_call" and not agent.unique_ids):
            self._flush_message()
            named = update.get("name") or tool_name_in_meta(update)
            named = named or (agent.tool_in_call_id and call_id.rpartition("__")[0])
            tool = text(named or (agent.titles_by_tool and update.get("title")) or update.get("kind")) or "tool"
            key = call_id if agent.unique_ids else self._key()  # A simple agent may number its calls afresh.
            call = {"id": call_id, "key": key, "tool": tool, "turn": state.turn, "at": state.ts, "started": state.ts}
            remember(state.calls, call_id, call)
        if call.get("over"):
            return call
        fields = ("title", "rawInput", "rawOutput", "content")
        call |= cast(_Call, {name: update[name] for name in fields if update.get(name)})
        call["_meta"] = mapping(call.get("_meta")) | mapping(update.get("_meta"))
        detail, body = content.call_input(call)
        if call.get("reported") != (shown := digest(detail, body)):
            call["reported"] = shown
            self._emit_under("tool_call", call, ts=call["at"], detail=detail, body=body)
        if update.get("status") in ("completed", "failed"):
            self._finish(call, "ok" if update["status"] == "completed" else "error")
        return call

    def _finish(self, call: _Call, status: Status) -> None:
        output, code = content.call_output(call), exit_code_of(call)
        if status != "ok" and (call.get("refused") or self.state.cancelled):
            status = "denied" if call.get("refused") else "cancelled"
        elif code:
            status = "error"
        took = None if status == "denied" else self.state.ts - call["started"]
        self._emit_under(
            "tool_result", call, status=status, body=output, duration_s=took, data=EventData(exit_code=code)
        )
        for index, edit in enumerate(content.edits(call) if status == "ok" else ()):
            self._emit_under("diff", call, (call["key"], index), **edit.fields())
        self.state.calls[call["id"]] = _Call(
            id=call["id"], key=call["key"], tool=call["tool"], turn=call["turn"], over=True
        )

    def ask(self, tool_call: Record) -> Question:
        """Take a request for permission, and return what `decide` needs. Its call may not have been announced yet."""
        self._flush_message()
        call = self.state.calls.get(text(tool_call["toolCallId"]))
        if call is None or not (call.get("over") or content.call_input({"rawInput": call.get("rawInput")})[0]):
            call = self._call(tool_call | {"status": None})
        call["asked"] = repeats = call.get("asked", -1) + 1
        key, detail = digest(call["key"], repeats) if repeats else call["key"], content.call_input(call)[0]
        self._emit_under("permission_request", call, key, status="pending", detail=detail)
        return {"call": call["id"], "key": key, "at": self.state.ts, "detail": detail}

    def decide(self, request: Question, status: Status) -> None:
        call, waited = self.state.calls[request["call"]], self.state.ts - request["at"]
        call |= {"started": self.state.ts, "refused": status == "denied"}
        self._emit_under(
            "permission_decision", call, request["key"], status=status, detail=request["detail"], duration_s=waited
        )
