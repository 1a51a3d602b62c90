"""Turn the records of one Goose session into events."""

import re
from dataclasses import dataclass, field
from datetime import UTC

from agenttrail.event_data import EventData
from agenttrail.events import Kind, Status, TimelineEvent, Tokens
from agenttrail.times import parse_time
from agenttrail_shippers import diffs
from agenttrail_shippers.bodies import arguments_text, content_text, headline, plan_fields, start_detail
from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.harnesses.goose import HARNESS
from agenttrail_shippers.harnesses.goose.layout import CALLS
from agenttrail_shippers.parser import State
from agenttrail_shippers.tables import SessionParser
from agenttrail_shippers.values import Record, count, json_object, mapping, mappings, nested, number, seconds, text

# The ledger's columns. With `accumulated_` before it, each is also a total in the session's row.
SUMMED = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cost")
_IGNORED = ("toolResponse", "image", "document", "redactedThinking", "toolConfirmationRequest", "actionRequired")
_UNTITLED = ("CLI Session", "New Chat", "ACP Session", "Delegated task")
_IMPORT_TAKES_S = 1
_REFUSAL = "The user has declined"
_FAILURE = "Ran into this error"
_COMMAND = re.compile(r"/[a-z][\w-]*(?:\s|$)")
_SUBAGENT_ID = re.compile(r"^Subagent ID: \S+\n+")
_STEP = re.compile(r"^\s*[-*] \[(.)\] (.+)", re.MULTILINE)
_STEP_STATUSES = {"x": "completed", "X": "completed", "~": "in_progress", ">": "in_progress"}


@dataclass
class ConversationState(State):
    in_command: bool = False  # The next reply is a slash command's output, and not the model's.
    response_ends_at: float = 0  # When the latest response's tools had finished, in a release that records that.
    unledgered_at: float = 0  # The time of the latest response of the session's own that the ledger does not list.
    imported: Record = field(default_factory=dict)  # The part of the totals that is its origin's.


def session_scope(host: str, database: str) -> str:
    """The machine's usual database has no name."""
    return " ".join(filter(None, (host, database)))


def _tokens(counts: Record) -> Tokens:
    """Goose's input includes both cache counts, where it has them."""
    read, written = count(counts.get("cache_read_tokens")), count(counts.get("cache_write_tokens"))
    return Tokens(max(0, count(counts["input_tokens"]) - read - written), count(counts["output_tokens"]), read, written)


def _edit(tool: str, arguments: Record, output: str) -> Edit | None:
    asked = diffs.requested(arguments) if tool in ("edit", "write", "text_editor") else None
    if asked and arguments.get("command") == "insert":
        return asked._replace(change=None)
    return asked and asked.as_new(output.startswith("Created"))


class Conversation(SessionParser[ConversationState]):
    """The context is the session's row, with the sums of its rows in the ledger as `in_ledger`."""

    state_type = ConversationState
    shares_history = True
    _row = ""  # The key of the message in hand.

    def fact(self, event: TimelineEvent, key: object) -> object:
        """A copy has its origin's messages, and none of its rows in the ledger."""
        if event.kind == "usage":
            return None
        return (key, self._row) if event.call_id else key

    @property
    def _created_at(self) -> float:
        return parse_time(self.context.get("created_at"), UTC) or 0

    def _describe(self) -> None:
        """A subagent's parent may be named only once it has finished, so this is done at each read."""
        context = self.context
        scope = session_scope(self.machine.host, context["database"])
        self.describe(harness=HARNESS.name, id=context["id"], scope=scope, project=text(context.get("working_dir")))
        if context.get("session_type") == "sub_agent":
            ancestors = context["lineage"][1:] or [None]
            self.describe(relation="subagent", parent_id=ancestors[0], root_id=ancestors[-1])
        elif context.get("origin"):
            self.describe(relation="fork")

    def handle(self, record: Record) -> None:
        state, role = self.state, record["role"]
        if not state.about:
            self._describe()
            state.imported = self.context.get("imported", {})
        if role == "ledger":
            self._usage(record["spent"], record["about"])
        elif role not in ("user", "assistant"):
            self.unknown("role", role)
        elif not record["blocks"]:
            self.skip("message with no content")
        else:
            self._row = record["key"]
            self._message(record)

    def _is_copy(self, message: Record) -> bool:
        return bool(message["created"] < self._created_at)

    def _message(self, message: Record) -> None:
        state, key = self.state, message["key"]
        if message["is_summary"]:
            state.ts, state.copied = max(state.ts, message["created"]), self._is_copy(message)
            if not state.copied and "in_ledger" not in self.context:
                state.unledgered_at = state.ts
            self.emit("compaction", key, detail="Context compacted", body=message["text"])
        elif not message["is_shown"]:
            # A recipe's command is followed by the prompt that it stands for, and then by the model's reply.
            state.in_command = state.in_command and not message["is_typed"]
        elif message["is_typed"]:
            self._prompt(message)
        elif message["role"] == "assistant":
            self._response(message)

    def _prompt(self, message: Record) -> None:
        state, key, metadata = self.state, message["key"], message["metadata"]
        content = content_text([each for each in message["blocks"] if each.get("type") != "toolResponse"])
        state.ts = max(state.ts, message["created"])
        state.in_command = metadata.get("agentVisible") is False and bool(_COMMAND.match(content))
        if not (state.turn_open and metadata.get("steer")):
            self.begin_turn(key, busy=not state.in_command)
        state.copied = self._is_copy(message)  # The end of a copied turn, just above, is a copy even if this is not.
        if state.in_command:
            self.emit("command", key, body=content)
        elif state.about.get("relation") == "subagent":
            self.emit("message", key, body=_SUBAGENT_ID.sub("", content), data={"sender": "parent"})
        else:
            self.emit("prompt", key, body=content)

    def _response(self, message: Record) -> None:
        state, key, metadata = self.state, message["key"], message["metadata"]
        # Some releases make a call's row once it has finished, and its result's row when it starts.
        results = (count(nested(block, ("answer", "created"))) for block in message["blocks"])
        state.ts = max(state.ts, min(filter(None, (message["created"], *results)), default=0))
        state.copied, model = self._is_copy(message), text(nested(metadata, ("inference", "requestedModel")))
        if state.in_command and not model:
            if message["text"]:
                self.emit("message", key, body=message["text"], data={"sender": "harness", "note": True})
            return
        state.in_command = False
        if took := seconds(nested(metadata, ("usage", "elapsedMs"))):
            took -= seconds(nested(metadata, ("usage", "timeToFirstTokenMs"))) or 0
            state.response_ends_at = int(message["created"] + max(0, took))
        if not state.copied and not (model and "in_ledger" in self.context):
            state.unledgered_at = state.ts
        if not state.copied:
            self.set_settings({"model": model}, key)
        for block in message["blocks"]:
            self._block(block, message)
        if message["ends_turn"]:
            self.end_turn(ts=max(state.ts, state.response_ends_at))

    def _block(self, block: Record, message: Record) -> None:
        kind, said = block.get("type"), text(block.get("text") or block.get("thinking"))
        if kind == "error" or (kind == "text" and said.startswith(_FAILURE)):
            self._fail(message["key"], said or text(block.get("message")))
        elif kind == "systemNotification":
            if block.get("notificationType") == "creditsExhausted":
                self._fail(message["key"], text(block.get("msg")))
        elif kind == "text":
            if said.strip():
                self._say("message", message["key"], message["text"])
        elif kind in ("thinking", "reasoning"):
            # The same thought can be on the row of each call of its response.
            if said.strip():
                self._say("thought", (self.state.turn, said, block.get("signature")), said)
        elif kind in CALLS:
            self._call(block, message)
        elif kind == "actionRequired" and nested(block, ("data", "actionType")) == "elicitation":
            asked = text(block["data"].get("message"))  # An extension asks it during a call, which it does not name.
            self.emit("permission_request", message["key"], status="pending", detail=asked, data={"asks": asked})
        elif kind not in _IGNORED:
            self.unknown("content type", kind)

    def _say(self, kind: Kind, key: object, body: str) -> None:
        self.begin_turn(self.state.turn or self._row)
        self.emit(kind, key, body=body)

    def _fail(self, key: str, reason: str) -> None:
        self.begin_turn(self.state.turn or key)
        self.emit("error", key, status="error", body=reason)
        self.end_turn("error", reason)

    def _call(self, block: Record, message: Record) -> None:
        state, call = self.state, mapping(nested(block, ("toolCall", "value")))
        self.begin_turn(state.turn or self._row)
        place = next(index for index, each in enumerate(message["blocks"]) if each is block)
        call_id = state.call_ids.new(text(block.get("id")) or self._row, self._row, place)
        tool, arguments = text(call.get("name")) or "unparseable_tool_call", mapping(call.get("arguments"))
        common: Record = {"tool": tool, "call_id": call_id}
        self.emit("tool_call", call_id, detail=headline(arguments), body=arguments_text(arguments), **common)
        asked, decided = mapping(block.get("toolConfirmation")), mapping(block.get("toolConfirmationResponse"))
        if asked:
            asked_at = max(state.ts, asked["created"])
            self.emit(
                "permission_request", call_id, ts=asked_at, status="pending", detail=headline(arguments), **common
            )
        if asked and decided:
            common["ts"] = max(asked_at, decided["created"])
            self._decide(text(decided.get("permission")), common["ts"] - asked_at, common)
        if answer := block["answer"]:
            began = common.get("ts", state.ts)
            ended_at = number(answer.get("ended_at")) or state.response_ends_at
            common["ts"] = max(began, message["created"], answer["created"], ended_at)
            self._result(mapping(answer.get("toolResult")), arguments, common["ts"] - began, bool(decided), common)

    def _decide(self, permission: str, waited_s: float, common: Record) -> None:
        status: Status = "ok" if "allow" in permission else "denied"
        detail = "Allowed" if status == "ok" else "Denied"
        self.emit("permission_decision", common["call_id"], status=status, detail=detail, duration_s=waited_s, **common)

    def _result(self, result: Record, arguments: Record, took: float, is_decided: bool, common: Record) -> None:
        call_id, tool = common["call_id"], common["tool"].rpartition("__")[2]
        value = mapping(result.get("value"))
        shown = mappings(value.get("content") or result.get("value"))  # In early releases the value is the list.
        for_the_model = [each for each in shown if nested(each, ("annotations", "audience")) != ["user"]]
        output = text(result.get("error")) or content_text(for_the_model or shown)
        status: Status = "error" if result.get("status") == "error" or value.get("isError") else "ok"
        if output.startswith(_REFUSAL):
            status = "denied"
            if not is_decided:
                self._decide("deny", took, common)
        data = EventData(
            exit_code=nested(value, ("structuredContent", "exit_code")),
            child_session_id=text(nested(value, ("_meta", "subagent_session_id"))) or None,
        )
        duration = None if status == "denied" else took
        self.emit("tool_result", call_id, status=status, body=output, duration_s=duration, data=data, **common)
        if status == "ok" and (edit := _edit(tool, arguments, output)):
            self.emit("diff", call_id, **edit.fields(), **common)
        if status == "ok" and tool == "todo_write" and (found := _STEP.findall(text(arguments.get("content")))):
            steps = ((step, _STEP_STATUSES.get(mark, "pending")) for mark, step in found)
            self.emit("plan", call_id, **plan_fields(steps), **common)

    def _usage(self, spent: Record, about: Record) -> None:
        was_copied, self.state.copied = self.state.copied, False
        self.emit(
            "usage",
            (spent["id"], spent["created_timestamp"]),
            ts=count(spent["created_timestamp"]),
            detail="Compaction request" if spent.get("is_compaction") else "",
            model=text(spent["model"]) or None,
            tokens=_tokens(spent),
            cost_usd=number(spent["cost"]) or None,
            data=EventData(ttft_s=seconds(about.get("timeToFirstTokenMs"))),
        )
        self.state.copied = was_copied

    def _report_rest(self, model: str | None) -> None:
        """Report as one sum what the totals have and the ledger does not, which in some releases is everything."""
        state, in_ledger = self.state, self.context.get("in_ledger", {})
        elsewhere = {name: sum(number(each.get(name)) or 0 for each in (in_ledger, state.imported)) for name in SUMMED}
        rest = {
            name: max(0, (number(self.context.get(f"accumulated_{name}")) or 0) - elsewhere[name]) for name in SUMMED
        }
        # A copy with no response of its own outside the ledger can only have the rest from its origin.
        is_imported = state.about.get("relation") == "fork" and not state.unledgered_at
        # An import's totals are written before its messages. A session that was cleared has none either, but is older.
        lasted_s = (parse_time(self.context.get("updated_at"), UTC) or 0) - self._created_at
        is_imported |= not state.seq and lasted_s <= _IMPORT_TAKES_S
        if any(used := _tokens(rest)) and not is_imported:
            self.emit(
                "usage",
                ("total", self._created_at),
                ts=max(state.unledgered_at, self._created_at),
                turn_id=None,
                model=model,
                tokens=used,
                cost_usd=round(rest["cost"], 9) or None,
                data=EventData(
                    summed=True,
                    context_tokens=None
                    if in_ledger.get("input_tokens")
                    else count(self.context.get("total_tokens")) or None,
                ),
            )

    def announce(self) -> None:
        state, context = self.state, self.context
        model = text(json_object(context.get("model_config_json")).get("model_name")) or None
        self._describe()
        state.copied = False
        self._report_rest(model)
        if not state.seq:
            return
        detail = start_detail(state.about.get("relation"))
        title = None if context["title"] in _UNTITLED else context["title"] or None
        data = EventData(title=title, forked_from=context.get("origin"))
        state.seq, state.ts, state.turn = -2, self._created_at, None
        self.emit("session_start", "", detail=detail, data=data)
        # Only the present settings are kept, and the model matters here only if the responses do not name theirs.
        settings = {"model": None if "in_ledger" in context else model, "mode": text(context.get("goose_mode"))}
        if shown := ", ".join(f"{name}: {value}" for name, value in settings.items() if value):
            self.emit("config", "", detail=shown, model=settings["model"], data=EventData(model=settings["model"]))
