"""Write small pi sessions. A time is given in seconds after `START`."""

import json

from support.harnesses.logs import SONNET, START, Log, stamp, uuid7

USAGE = {"input": 10, "output": 5, "cacheRead": 100, "cacheWrite": 20, "cost": {"total": 0.25}}


class Pi(Log):
    def __init__(self, home, at=0, session=None, folder=".pi/agent/sessions/--work-shop--", name=None, **header):
        self.id = session or uuid7(at)
        name = name or f"{stamp(at).replace(':', '-').replace('.', '-')}_{self.id}"
        super().__init__(home / folder / f"{name}.jsonl")
        header = {"type": "session", "version": 3, "id": self.id, "timestamp": stamp(at), "cwd": "/work/shop"} | header
        self.write(**{name: value for name, value in header.items() if value is not None})

    def entry(self, at, kind, **fields):
        return self.write(type=kind, id=f"{self.id[-4:]}-{at}", timestamp=stamp(at), **fields)

    def message(self, at, role, began=None, **fields):
        return self.entry(at, "message", message={"role": role, "timestamp": (START + (began or at)) * 1000} | fields)

    def user(self, at, content, began=None):
        return self.message(at, "user", began, content=[{"type": "text", "text": content}])

    def reply(self, at, *blocks, stop="stop", **fields):
        content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
        fields = {"content": content, "model": SONNET, "usage": USAGE, "stopReason": stop} | fields
        return self.message(at, "assistant", at - 0.5, **fields)

    def call(self, at, call_id, tool, **arguments):
        return self.reply(at, {"type": "toolCall", "id": call_id, "name": tool, "arguments": arguments}, stop="toolUse")

    def result(self, at, call_id, tool, output, **fields):
        content = [{"type": "text", "text": output}]
        return self.message(at, "toolResult", toolCallId=call_id, toolName=tool, content=content, **fields)

    def failure(self, at, message):
        return self.reply(at, stop="error", errorMessage=message, usage={"input": 0})

    def turn(self, at, prompt, answer="Done."):
        return self.user(at, prompt).reply(at + 1, answer)

    def fork(self, home, at, **options):
        fork = Pi(home, at, parentSession=str(self.path), **options)
        for entry in self.entries()[1:]:
            fork.write(**entry)
        return fork

    def entries(self):
        return [json.loads(line) for line in self.path.read_bytes().splitlines()]
