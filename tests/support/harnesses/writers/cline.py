"""Write a small Cline session. Each change rewrites its documents, as the program does."""

import json
import os

from support.harnesses.logs import SONNET, START, stamp

METRICS = {"inputTokens": 130, "outputTokens": 5, "cacheReadTokens": 100, "cacheWriteTokens": 20}


class Cline:
    def __init__(self, home, session="1_main", at=0, agent=None, kind="subagent", **manifest):
        self.folder = home / ".cline/data/sessions" / session
        self.folder.mkdir(parents=True, exist_ok=True)
        self.id, self.messages = f"{session}__{agent}" if agent else session, []
        self.path = self.folder / f"{agent or session}.messages.json"
        self.header = {"agent": kind if agent else "lead", "sessionId": self.id, "origin": {"version": "3.0.76"}}
        self.manifest = {"session_id": session, "started_at": stamp(at), "cwd": "/work/shop"} | manifest
        if not agent:
            self.status(at, "running")
        self.add()

    def put(self, ending, at, document):
        path = self.folder / f"{self.folder.name}{ending}"
        path.write_text(json.dumps(document))
        os.utime(path, (START + at, START + at))
        return self

    def status(self, at, status, **fields):
        ended = {} if status in ("running", "pending", "idle") else {"ended_at": stamp(at)}
        return self.put(".json", at, self.manifest | {"status": status} | ended | fields)

    def add(self, *messages):
        self.messages += messages
        self.path.write_text(json.dumps(self.header | {"messages": self.messages}))
        return self

    def message(self, at, role, *content, **fields):
        blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]
        key = f"{self.id}-{len(self.messages)}"
        return self.add({"id": key, "role": role, "content": blocks, "ts": round((START + at) * 1000)} | fields)

    def user(self, at, text, mode="act"):
        return self.message(at, "user", f'<user_input mode="{mode}">{text}</user_input>')

    def reply(self, at, *content, **fields):
        return self.message(at, "assistant", *content, modelInfo={"id": SONNET}, metrics=METRICS, **fields)

    def result(self, at, content, call_id="call_0", **fields):
        return self.message(at, "user", {"type": "tool_result", "tool_use_id": call_id, "content": content} | fields)

    def turn(self, at, prompt, answer="Done."):
        return self.user(at, prompt).reply(at + 1, answer)


def use(tool, call_id="call_0", **arguments):
    return {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}


def ran(output, error=None):
    return [{"query": "", "result": output, "success": not error} | ({"error": error} if error else {})]


def write_cline(home, text):
    """A session and its subagent, with that text in every field that holds free text."""
    log = Cline(home, "cline", metadata={"title": text}).user(1, text)
    log.reply(2, text, use("spawn_agent", task=text)).result(5, json.dumps({"text": text}))
    Cline(home, "cline", agent="agent").message(3, "user", text).reply(4, {"type": "thinking", "thinking": text}, text)
    for at in (6, 8, 10, 12):  # Enough messages for the parser's state to be saved.
        log.reply(at, use("editor", path="a.py", new_text=text)).result(at + 1, ran(text))
    mark = {"kind": "compaction_summary", "summary": text}
    log.put(".compaction.json", 14, {"updated_at": stamp(14), "messages": [{"role": "user", "metadata": mark}]})
    log.reply(15, use("run_commands", commands=[text])).status(15, "pending")
