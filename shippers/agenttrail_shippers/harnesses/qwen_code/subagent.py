"""Turn the records of a Qwen Code subagent's file into events.

Its tokens, models, approvals and API errors come from the top session's file, since this one names no model.
"""

from agenttrail.event_data import EventData
from agenttrail.events import Status
from agenttrail.times import parse_time
from agenttrail_shippers.event_builder import required
from agenttrail_shippers.harnesses.qwen_code import HARNESS, records
from agenttrail_shippers.harnesses.qwen_code.messages import Messages, key_of, start_data
from agenttrail_shippers.values import Record, text

_ENDINGS: dict[str, tuple[Status, str]] = {
    "completed": ("ok", "Turn finished"),
    "failed": ("error", "The subagent failed"),
    "cancelled": ("cancelled", "Interrupted"),
}
_IGNORED = ("agent_bootstrap", "agent_launch_prompt", "agent_retry", "agent_session_ready")


class Subagent(Messages):
    logs_diffs = False

    def handle(self, record: Record) -> None:
        state, kind = self.state, record.get("type")
        if kind == "system":
            if record.get("subtype") not in _IGNORED:
                self.unknown("system record", record.get("subtype"))
            return
        if kind not in ("user", "assistant", "tool_result"):
            self.unknown("record type", kind)
            return
        state.ts = parse_time(record.get("timestamp")) or state.ts
        if not state.about:
            self._start(record)
        self.set_branch(record.get("gitBranch"))
        if not state.turn or (kind == "user" and state.answered):
            self.begin_turn(key_of(record))
        if kind == "user":
            self.emit("message", key_of(record), body=records.input_text(record), data=EventData(sender="parent"))
        elif kind == "assistant":
            self.reply(record)
        else:
            self.results(record)
        self._report_end()

    def _start(self, record: Record) -> None:
        context, root_id = self.context, required(record, "sessionId")
        if not self.state.ts:
            raise ValueError("A session's first record needs a time.")
        self.describe(
            harness=HARNESS.name,
            id=required(record, "agentId"),
            project=text(record.get("cwd")),
            relation="subagent",
            parent_id=context["parentAgentId"] or root_id,
            root_id=root_id,
            family_scope=root_id,
            spawn_call_id=context["toolUseId"],
        )
        data = start_data(record) | EventData(title=context["description"] or None)
        self.emit("session_start", "", detail=f"Subagent started {context['agentType']}", data=data)

    def _report_end(self) -> None:
        """Only the `.meta.json` tells how the last turn ended. If a later turn follows, it replaces this end."""
        state, context = self.state, self.context
        if (ending := _ENDINGS.get(context["status"])) and (ended_at := parse_time(context["lastUpdatedAt"])):
            status, detail = ending
            self.end_turn(status, (status == "error" and context["lastError"]) or detail, max(ended_at, state.ts))
            state.turn_open, state.latest = True, state.ts
