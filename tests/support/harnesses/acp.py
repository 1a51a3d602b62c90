"""Write what an editor and an agent say to each other over ACP."""

import json

from agenttrail_shippers.acp.connection import Connection
from agenttrail_shippers.source import Machine
from support.harnesses.logs import START

OPTIONS = [{"optionId": "yes", "kind": "allow_once"}, {"optionId": "no", "kind": "reject_once"}]


class Exchange:
    def __init__(self, name="OpenCode", session="ses_a", at=0, opening="session/new", model=None):
        self.lines, self.session, self.id = [], session, f"connection-{at}"
        self.send("editor", at, id=0, method="initialize", params={})
        self.send("agent", at, id=0, result={"agentInfo": {"name": name, "version": "1.0"}})
        self.send("editor", at, id=1, method=opening, params={"cwd": "/work/shop", "sessionId": session})
        options = [{"id": "model", "currentValue": model}]
        self.send("agent", at, id=1, result={"sessionId": session, "configOptions": options})

    def send(self, side, at, **message):
        self.lines.append((side, START + at, json.dumps(message, ensure_ascii=False).encode() + b"\n"))
        return self

    def request(self, side, at, method, request_id=None, **parameters):
        named = {} if request_id is None else {"id": request_id}
        return self.send(side, at, method=method, params={"sessionId": self.session, **parameters}, **named)

    def prompt(self, at, text):
        return self.request("editor", at, "session/prompt", 2, prompt=[{"type": "text", "text": text}])

    def end(self, at, reason="end_turn"):
        return self.send("agent", at, id=2, result={"stopReason": reason})

    def update(self, at, kind, /, **fields):
        return self.request("agent", at, "session/update", update={"sessionUpdate": kind, **fields})

    def say(self, at, *chunks, kind="agent_message_chunk"):
        for chunk in chunks:
            self.update(at, kind, content={"type": "text", "text": chunk})
        return self

    def call(self, at, call_id, command):
        self.update(at, "tool_call", toolCallId=call_id, title="bash", kind="execute", status="pending")
        return self.update(at, "tool_call_update", toolCallId=call_id, title=command, rawInput={"command": command})

    def result(self, at, call_id, output, status="completed", **fields):
        content = [{"type": "content", "content": {"type": "text", "text": output}}]
        return self.update(at, "tool_call_update", toolCallId=call_id, status=status, **{"content": content} | fields)

    def ask(self, at, call_id):
        """The agent numbers its own requests, so this one has the id of the editor's open prompt."""
        about = {"toolCallId": call_id}
        return self.request("agent", at, "session/request_permission", 2, toolCall=about, options=OPTIONS)

    def allow(self, at, option="yes"):
        return self.send("editor", at, id=2, result={"outcome": {"outcome": "selected", "optionId": option}})

    def connection(self, world, saved=None):
        header = {"id": self.id, "command": ["agent"], "cwd": "/"}
        return Connection(Machine(world.host, world.home, world.home, world.environ), header, saved)

    def deliver(self, world):
        connection = self.connection(world)
        for line in self.lines:
            connection.feed(*line)
        with world.store() as store:
            store.send(connection.take())
        return connection
