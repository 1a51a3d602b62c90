"""Write a small log of GitHub Copilot CLI. A time is given in seconds after `START`."""

import json

from support.harnesses.logs import SONNET, Log, stamp


def diff_of(path, *lines):
    return f"\ndiff --git a{path} b{path}\n--- a{path}\n+++ b{path}\n@@ -1,2 +1,2 @@\n" + "\n".join(lines) + "\n\n"


class Copilot(Log):
    def __init__(self, home, session="copilot", agent=None, folder=".copilot/session-state"):
        super().__init__(home / folder / session / "events.jsonl")
        self.home, self.session, self.agent = home, session, agent

    def line(self, kind, at, **data):
        named = {"agentId": self.agent} if self.agent else {}
        return self.write(
            type=kind, data=data, id=f"{self.session}-{self.agent}-{kind}-{at}", timestamp=stamp(at), **named
        )

    def start(self, at=0):
        about = {"sessionId": self.session, "startTime": stamp(at), "context": {"cwd": "/work/shop", "branch": "main"}}
        return self.line("session.start", at, copilotVersion="1.0.102", selectedModel=SONNET, **about)

    def named(self, title):
        self.path.with_name("workspace.yaml").write_text(
            f"cwd: /work/shop\nname: {json.dumps(title, ensure_ascii=False)}\n"
        )
        return self

    def user(self, at, text, **data):
        return self.line("user.message", at, content=text, **data).line("assistant.turn_start", at, turnId="0")

    def usage(self, at, model=SONNET):
        counts = {"inputTokens": 130, "outputTokens": 5, "cacheReadTokens": 100, "cacheWriteTokens": 20}
        return self.line("session.usage_record", at, usage={"model": model, "duration": 500, "cost": 3, **counts})

    def reply(self, at, text, **data):
        return self.line("assistant.message", at, content=text, toolRequests=[], **data).line("assistant.turn_end", at)

    def turn(self, at, text):
        return self.user(at, text).usage(at + 1).reply(at + 1, "Done.")

    def call(self, at, call_id, tool, arguments, **data):
        request = {"toolCallId": call_id, "name": tool, "arguments": arguments}
        self.line("assistant.message", at, content="", toolRequests=[request], **data)
        return self.line("tool.execution_start", at, toolCallId=call_id, toolName=tool, **data)

    def result(self, at, call_id, text="", details="", **data):
        outcome = {"success": True, "result": {"content": text, "detailedContent": details}}
        return self.line("tool.execution_complete", at, toolCallId=call_id, **outcome | data)

    def ask(self, at, call_id, command):
        request = {"kind": "shell", "toolCallId": call_id, "fullCommandText": command}
        return self.line("permission.requested", at, requestId=f"r-{call_id}", permissionRequest=request)

    def answer(self, at, call_id, kind):
        return self.line("permission.completed", at, requestId=f"r-{call_id}", result={"kind": kind})

    def subagent(self, at, agent, call_id):
        return Copilot(self.home, self.session, agent).line(
            "subagent.started", at, toolCallId=call_id, agentName="task"
        )

    def shutdown(self, at, given=0, output=0):
        metrics = {SONNET: {"usage": {"inputTokens": given, "outputTokens": output}}}
        return self.line("session.shutdown", at, shutdownType="routine", modelMetrics=metrics)

    def fork(self, at, session):
        fork = Copilot(self.home, session).start(at).raw(self.path.read_bytes().partition(b"\n")[2])
        notice = f'Forked from "Shop" ({self.session}) as "Shop (fork)" ({session}).'
        return fork.line("session.info", at, infoType="fork", message=notice).line("session.resume", at)


def write_copilot(home, text):
    """One session with most kinds of record, and the text in every field that holds free text."""
    log = Copilot(home).start().named(text).user(1, text).usage(2).call(2, "c1", "bash", {"command": text})
    log.ask(2, "c1", text).answer(3, "c1", "approved").result(4, "c1", text, shellExecution={"exitCode": 1})
    log.call(5, "c2", "edit", {"path": "/a.py"}).result(6, "c2", text, diff_of("/a.py", "-old", "+new"))
    log.call(7, "c3", "sql", {"query": f"INSERT INTO todos (id, title) VALUES ('a', '{text}')"}).result(7, "c3")
    log.call(8, "c4", "task", {"description": text}).subagent(8, "copilot-child", "c4").turn(9, text)
    log.result(11, "c4", text).line("session.compaction_complete", 12, success=True, summaryContent=text)
    return log.usage(13).reply(13, text).shutdown(14)
