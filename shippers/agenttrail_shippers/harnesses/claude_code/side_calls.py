"""`subagents/model-calls/calls.jsonl.record`: the only place where a compaction's tokens are written."""

from dataclasses import dataclass, field
from typing import TypedDict

from agenttrail.times import parse_time
from agenttrail_shippers.harnesses.claude_code import HARNESS
from agenttrail_shippers.harnesses.claude_code.records import family_scope
from agenttrail_shippers.harnesses.claude_code.responses import service, tokens
from agenttrail_shippers.parser import Parser, State
from agenttrail_shippers.values import Record, mapping, mappings, text


class _Request(TypedDict, total=False):
    model: str
    agent: str  # The id of the subagent whose request it is, or empty.
    ts: float


@dataclass
class SideCallsState(State):
    waiting: list[_Request] = field(default_factory=list)  # Requests sent and not yet answered, oldest first.


class SideCalls(Parser[SideCallsState]):
    state_type = SideCallsState

    def handle(self, record: Record) -> None:
        state, call = self.state, mapping(record.get("attachment"))
        if call.get("type") != "model_call":
            return
        state.ts = parse_time(record.get("timestamp")) or state.ts
        if sent := mapping(call.get("sent")):
            # The history that was sent tells whose call it is.
            agents = (text(run.get("agentId")) for run in mappings(mapping(sent.get("from")).get("runs")))
            agent = next((agent for agent in agents if agent != record.get("agentId")), "")
            request = _Request(model=text(sent.get("model")), agent=agent, ts=state.ts)
            state.waiting = [*state.waiting[-20:], request]
        if came := mapping(call.get("came")):
            self._answer(record, came, text(call.get("source")))

    def _answer(self, record: Record, came: Record, purpose: str) -> None:
        state, root = self.state, text(record["sessionId"])
        request = state.waiting.pop() if state.waiting else {}
        if usage := mapping(came.get("usage")):
            state.about, agent = {}, request.get("agent", "")
            self.describe(harness=HARNESS.name, id=agent or root, root_id=agent and root)
            self.describe(family_scope=family_scope(root, agent))
            self.emit(
                "usage",
                text(came.get("requestId")) or record["uuid"],
                detail="Compaction request" if purpose == "compact" else f"Side request: {purpose}",
                model=request.get("model"),
                tokens=tokens(usage),
                duration_s=state.ts - request["ts"] if request else None,
                data=service(usage),
            )
