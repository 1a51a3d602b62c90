"""Write small Kimi Code sessions. A time is given in seconds after `START`."""

import json
import shutil

from support.harnesses.logs import START, Log

USAGE = {"inputOther": 10, "output": 5, "inputCacheRead": 100, "inputCacheCreation": 20}


def milliseconds(at):
    return round((START + at) * 1000)


class Kimi(Log):
    def __init__(self, home, session="kimi", agent="main", at=0, folder=".kimi-code/sessions/wd_shop_1"):
        self.home, self.session, self.folder = home, session, home / folder / session
        super().__init__(self.folder / "agents" / agent / "wire.jsonl")
        if not self.path.exists():
            self.write(type="metadata", protocol_version="1.5", created_at=milliseconds(at))
        if not (self.folder / "state.json").exists():
            self.state()

    def state(self, **fields):
        (self.folder / "state.json").write_text(json.dumps({"id": self.session, "cwd": "/work/shop"} | fields))
        return self

    def line(self, at, record_type, **fields):
        return self.write(type=record_type, time=milliseconds(at), **fields)

    def loop(self, at, kind, **fields):
        return self.line(at, "context.append_loop_event", event={"type": kind, "uuid": f"{kind}-{at}"} | fields)

    def prompt(self, at, content, record_type="turn.prompt", **origin):
        fields = {"input": [{"type": "text", "text": content}], "origin": origin or {"kind": "user"}}
        self.line(at, record_type, promptId=f"prompt-{at}", turnId=0, **fields)
        return self.line(at, "context.append_message", message={"role": "user", "content": fields["input"]})

    def brief(self, at, content):
        return self.prompt(at, content, kind="system_trigger", name="subagent")

    def ask(self, at):
        return self.loop(at, "step.begin").line(at, "llm.request", model="kimi-k2.5", modelAlias="mine")

    def usage(self, at):
        return self.line(at, "usage.record", model="mine", usage=USAGE)

    def step(self, at):
        return self.ask(at - 0.5).usage(at)

    def say(self, at, content):
        return self.loop(at, "content.part", part={"type": "text", "text": content})

    def call(self, at, call_id, tool, **arguments):
        return self.loop(at, "tool.call", toolCallId=call_id, name=tool, args=arguments)

    def result(self, at, call_id, output, **fields):
        return self.loop(at, "tool.result", toolCallId=call_id, result={"output": output} | fields)

    def request(self, at, call_id, command):
        request = {"toolName": "Bash", "action": f"Running: {command}", "display": {"command": command}}
        return self.line(
            at, "interaction.request", id=f"ask-{at}", kind="approval", toolCallId=call_id, request=request
        )

    def decide(self, at, asked_at, call_id, decision):
        self.line(at, "interaction.resolved", id=f"ask-{asked_at}", response={"decision": decision})
        return self.line(at, "permission.record_approval_result", toolCallId=call_id, result={"decision": decision})

    def reply(self, at, content="Done."):
        self.step(at).say(at, content).loop(at, "step.end", finishReason="end_turn", usage=USAGE)
        self.line(at, "agent.message.appended", message={"meta": {"usage": USAGE}})
        return self.line(at, "turn.ended", reason="completed")

    def turn(self, at, prompt):
        return self.prompt(at, prompt).reply(at + 1)

    def fork(self, at, session):
        shutil.copytree(self.folder, self.folder.with_name(session))
        for agent in (self.folder / "agents").iterdir():
            Kimi(self.home, session, agent.name).line(at - 0.01, "forked")
        return Kimi(self.home, session).state(forkedFrom=self.session, createdAt=milliseconds(at))
