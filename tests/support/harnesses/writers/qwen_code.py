"""Write a small log of Qwen Code. A time is given in seconds after `START`."""

import json

from support.harnesses.logs import Log, stamp

MODEL = "qwen3-coder-plus"


class Qwen(Log):
    def __init__(self, home, session="qwen", agent=None, folder=".qwen/projects"):
        name = f"subagents/{session}/agent-{agent}" if agent else f"chats/{session}"
        super().__init__(home / folder / "-work-shop" / f"{name}.jsonl")
        self.home, self.session, self.agent = home, session, agent

    def line(self, kind, at, name="", **fields):
        about = {"sessionId": self.session, "cwd": "/work/shop", "version": "0.24.4"}
        provenance = "real_user" if kind == "user" else "system"
        about |= {"agentId": self.agent} if self.agent else {"provenance": provenance}
        uuid = f"{self.session}-{self.agent}-{name or kind}-{at}"
        return self.write(uuid=uuid, timestamp=stamp(at), type=kind, **about | fields)

    def system(self, subtype, at, **payload):
        return self.line("system", at, subtype + payload.get("phase", ""), subtype=subtype, systemPayload=payload)

    def telemetry(self, name, at, agent=None, **fields):
        event = {"event.name": f"qwen-code.{name}", "prompt_id": f"{self.session}########0", "model": MODEL}
        if agent:
            event |= {"prompt_id": f"{self.session}#{agent}#0", "subagent_id": agent, "subagent_task_name": "Look"}
        event = {key: value for key, value in (event | fields).items() if value is not None}
        return self.line("system", at, name, subtype="ui_telemetry", systemPayload={"uiEvent": event})

    def usage(self, at, agent=None, **fields):
        counts = {"input_token_count": 110, "output_token_count": 5, "cached_content_token_count": 100}
        return self.telemetry("api_response", at, agent, duration_ms=500, **counts | fields)

    def user(self, at, text, **fields):
        return self.line("user", at, message={"role": "user", "parts": [{"text": text}]}, **fields)

    def respond(self, at, *parts):
        counts = {"promptTokenCount": 110, "candidatesTokenCount": 5, "cachedContentTokenCount": 100}
        named = {} if self.agent else {"model": MODEL}
        return self.line("assistant", at, message={"parts": parts}, usageMetadata=counts, **named)

    def reply(self, at, text):
        return (self if self.agent else self.usage(at)).respond(at, {"text": text})

    def turn(self, at, text):
        return self.user(at, text).reply(at + 1, "Done.")

    def call(self, at, call_id, tool, **arguments):
        call = {"functionCall": {"id": call_id, "name": tool, "args": arguments}}
        return (self if self.agent else self.usage(at)).respond(at, call)

    def result(self, at, call_id, tool, response, **result):
        reply = {"functionResponse": {"id": call_id, "name": tool, "response": response}}
        return self.line("tool_result", at, message={"role": "user", "parts": [reply]}, toolCallResult=result)

    def subagent(self, agent):
        return Qwen(self.home, self.session, agent)

    def meta(self, status, at, **fields):
        meta = {"status": status, "lastUpdatedAt": stamp(at), "agentType": "explore"} | fields
        self.path.with_suffix(".meta.json").write_text(json.dumps(meta, ensure_ascii=False))
        return self

    def fork(self, session):
        fork = Qwen(self.home, session)
        for record in map(json.loads, self.path.read_bytes().splitlines()):
            fork.write(**record | {"sessionId": session, "forkedFrom": {"sessionId": self.session}})
        return fork


def write_qwen(home, text):
    """One session with most kinds of record, and the text in every field that holds free text."""
    log = Qwen(home).user(1, text).call(2, "c1", "run_shell_command", command=text)
    log.telemetry("tool_call", 3, call_id="c1", decision="accept", duration_ms=900, function_name="run_shell_command")
    log.result(3, "c1", "run_shell_command", {"error": text}, status="error")
    log.call(4, "c2", "todo_write", todos=[{"content": text}]).result(5, "c2", "todo_write", {"output": text})
    log.call(6, "c3", "agent", prompt=text).usage(8, "qwen-c3").result(12, "c3", "agent", {"output": text})
    child = log.subagent("qwen-c3").meta("completed", 11, toolUseId="c3", description=text).user(7, text)
    child.call(8, "c4", "write_file", file_path="a.py", content=text).result(9, "c4", "write_file", {}).reply(10, text)
    log.telemetry("api_error", 13, status_code=500, error_message=text).reply(14, text)
    log.system("slash_command", 15, phase="invocation", rawCommand=text).system("custom_title", 16, customTitle=text)
    return log.system("chat_compression", 17, info={"compressionStatus": 1})
