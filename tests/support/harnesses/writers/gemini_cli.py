"""Write a small Gemini CLI chat."""

import json

from support.harnesses.logs import Log, stamp

MODEL = "gemini-2.5-pro"
TOKENS = {"input": 110, "output": 5, "cached": 100, "thoughts": 2, "tool": 0}


class Gemini(Log):
    def __init__(self, home, session="5b8bc4e2-main", parent=None, at=0, project="/work/shop"):
        name = f"{parent}/{session}.jsonl" if parent else f"session-2026-01-01T00-00-{session[:8]}.jsonl"
        super().__init__(home / ".gemini/tmp/shop/chats" / name)
        (home / ".gemini/tmp/shop/.project_root").write_text(project)
        self.id = session
        self.write(sessionId=session, startTime=stamp(at), kind="subagent" if parent else "main")
        self.user(at, "<session_context>\nThe folder.\n</session_context>")

    def change(self, name, value):
        return self.write(**{f"${name}": value})

    def message(self, kind, at, content, **fields):
        self.write(id=f"{kind}-{at}", timestamp=stamp(at), type=kind, content=content, **fields)
        return self.change("set", {"lastUpdated": stamp(at)})

    def user(self, at, text):
        return self.message("user", at, [{"text": text}])

    def reply(self, at, text, **fields):
        return self.message("gemini", at, text, tokens=TOKENS, model=MODEL, **fields)

    def call(self, at, end, tool, arguments, output="", status="success", say="", **shown):
        """Write a response three times, as the program does. With no `end`, the call never finishes."""
        call = {"id": f"call-{at}", "name": tool, "args": arguments, "status": "scheduled", "timestamp": stamp(at)}
        self.reply(at, say).reply(at, say, toolCalls=[call])
        if end:
            result = [{"functionResponse": {"response": {"output" if status == "success" else "error": output}}}]
            self.reply(
                at, say, toolCalls=[call | {"status": status, "timestamp": stamp(end), "result": result} | shown]
            )
            self.message("user", end, result)
        return self


def write_old_gemini(home, text):
    """A chat that is one document, with that text in every field that holds free text."""
    call = {"id": "c", "name": "run_shell_command", "args": {"command": text}, "status": "success", "result": text}
    messages = [
        {"id": "asked", "timestamp": stamp(1), "type": "user", "content": text},
        {"id": "said", "timestamp": stamp(2), "type": "gemini", "content": text, "tokens": TOKENS, "toolCalls": [call]},
    ]
    chat = {"sessionId": "old-gemini", "projectHash": "0", "startTime": stamp(0), "summary": text, "messages": messages}
    Log(home / ".gemini/tmp/0/chats/session-old.json").path.write_text(json.dumps(chat))
