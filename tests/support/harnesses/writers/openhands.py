"""Write a small OpenHands conversation. A time is given in seconds after `START`."""

import json
import os
from uuid import NAMESPACE_OID, uuid5

from support.harnesses.logs import SONNET, START, stamp

MODEL = f"anthropic/{SONNET}"


def words(text):
    return [{"type": "text", "text": text}]


def openhands_id(name):
    return str(uuid5(NAMESPACE_OID, name))


class OpenHands:
    def __init__(self, home, name="main", parent=None, hours_east=0):
        self.id, self.name, self.offset, self.count = openhands_id(name), name, hours_east * 3600, 0
        root = parent.folder / "subagents" if parent else home / ".openhands/conversations"
        self.folder = root / self.id.replace("-", "")
        (self.folder / "events").mkdir(parents=True)
        self.metrics, self.model, self.opened_at = {}, MODEL, 0
        self.event(0, "SystemPromptEvent").save(0, "idle")

    def local(self, at):
        return stamp(at + self.offset).removesuffix("Z")

    def put(self, at, name, value):
        (self.folder / name).write_text(json.dumps(value))
        os.utime(self.folder / name, (START + at, START + at))
        return self

    def save(self, at, status):
        agent = {"llm": {"model": self.model, "usage_id": "agent"}}
        agent["agent_context"] = {"current_datetime": self.local(self.opened_at)}
        base = {"id": self.id, "agent": agent, "workspace": {"working_dir": "/work/shop"}, "execution_status": status}
        return self.put(at, "base_state.json", base | {"stats": {"usage_to_metrics": self.metrics}})

    def event(self, at, kind, **fields):
        record = {"id": f"{self.name}-{at}", "timestamp": self.local(at), "kind": kind} | fields
        self.count += 1
        return self.put(at, f"events/event-{self.count - 1:05}-{record['id']}.json", record)

    def spend(self, at, response, purpose="agent", cost=0.25):
        lists = {"model_name": MODEL, "token_usages": [], "costs": [], "response_latencies": []}
        lists = self.metrics.setdefault(purpose, lists)
        tokens = {"prompt_tokens": 130, "completion_tokens": 5, "cache_read_tokens": 100, "cache_write_tokens": 20}
        lists["token_usages"].append({"model": MODEL, "response_id": response} | tokens)
        lists["response_latencies"].append({"response_id": response, "latency": 0.5})
        lists["costs"] += [{"model": MODEL, "cost": cost, "timestamp": START + at}] if cost else []
        return self

    def user(self, at, text):
        return self.event(at, "MessageEvent", source="user", llm_message={"content": words(text)}).save(at, "running")

    def reply(self, at, text, response=None):
        response = response or f"{self.name}-r{at}"
        self.event(at, "MessageEvent", source="agent", llm_message={"content": words(text)}, llm_response_id=response)
        return self.spend(at, response).save(at, "finished")

    def call(self, at, tool, arguments, response=None, **fields):
        """The model gives every call the same id. Without a `response`, the call is the first of a new one."""
        if not response:
            self.spend(at, response := f"{self.name}-r{at}")
        fields |= {"action": arguments, "tool_call": {"arguments": json.dumps(arguments | {"security_risk": "LOW"})}}
        return self.event(at, "ActionEvent", tool_name=tool, tool_call_id="call_0", llm_response_id=response, **fields)

    def answer(self, at, called_at, tool, kind, **fields):
        return self.event(
            at, kind, tool_name=tool, tool_call_id="call_0", action_id=f"{self.name}-{called_at}", **fields
        )

    def result(self, at, called_at, tool, text, **seen):
        return self.answer(at, called_at, tool, "ObservationEvent", observation={"content": words(text)} | seen)
