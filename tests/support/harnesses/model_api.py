"""A model that speaks Anthropic's, OpenAI's and Google's streaming APIs.

It follows the last of these that it was told since a tool's result, with the agent's own tool, and then says `REPLY`:

- `Run: COMMAND` calls the shell.
- `Write: PATH` makes a file that holds `WRITTEN`.
- `Read: PATH` reads a file, for Claude Code only.
- `Ask: QUESTION` puts a question to the user, with the two `CHOICES`.
- `Say: TEXT` calls nothing, and says that text instead.
"""

import json
import re
import threading
from collections.abc import Callable
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from uuid import uuid4

REPLY = "That is all done now."
WRITTEN = "Written by the model."
CHOICES = ("Euro", "Krona")
LIMITED = "Too many requests this minute."


class Call(NamedTuple):
    tool: str
    arguments: dict


def _questions(text, **more):
    options = [{"label": label, "description": f"Prices are in {label.lower()}."} for label in CHOICES]
    return {"questions": [{"question": text, "header": "Currency", "options": options, **more}]}


def _escalated(command):
    asking = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
    return {"cmd": command, **asking, "yield_time_ms": 30_000}


def _patch(path):
    return {"cmd": f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {path}\n+{WRITTEN}\n*** End Patch\nEND"}


# For each verb, the tool of each agent and how to fill in its arguments.
_TOOLS = {
    "Run": {
        "Bash": lambda command: {"command": command},
        "exec_command": _escalated,
        "run_shell_command": lambda command: {"command": command},
        "bash": lambda command: {"command": command, "description": "Run a command"},
    },
    "Write": {
        "Write": lambda path: {"file_path": path, "content": WRITTEN},
        "exec_command": _patch,
        "write_file": lambda path: {"file_path": path, "content": WRITTEN},
        "write": lambda path: {"filePath": path, "content": WRITTEN},
    },
    "Read": {"Read": lambda path: {"file_path": path}},
    "Ask": {
        "AskUserQuestion": lambda text: _questions(text, multiSelect=False),
        "request_user_input": lambda text: _questions(text, id="currency"),
        "ask_user": lambda text: _questions(text, type="choice"),
        "question": _questions,
    },
}
_INSTRUCTION = re.compile(rf'({"|".join(_TOOLS)}|Say): ([^"\\]+)')


def _anthropic(request, step):
    if isinstance(step, Call):
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": step.tool, "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}, "tool_use"
    else:
        block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}, "end_turn"
    usage = {"input_tokens": 10, "output_tokens": 5}
    opening = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": opening | {"model": request["model"]}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def _openai(_, step):
    if isinstance(step, Call):
        item = {"type": "function_call", "name": step.tool, "call_id": f"call_{uuid4().hex}"}
        item["arguments"] = json.dumps(step.arguments)
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}
    response = {"id": f"resp_{uuid4().hex}", "usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item | {"id": f"item_{uuid4().hex}"}},
        {"type": "response.completed", "response": response},
    ]


def _google(_, step):
    part = {"functionCall": {"name": step.tool, "args": step.arguments}} if isinstance(step, Call) else {"text": step}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
    return [{"candidates": [candidate], "usageMetadata": usage}]


class _Dialect(NamedTuple):
    history: str  # The request's key for the conversation so far.
    result_mark: str  # The name that only a tool's result has there.
    events: Callable
    limit: dict  # What the error of a 429 has beside its message.


_DIALECTS = {  # By the path's end.
    "messages": _Dialect("messages", "tool_result", _anthropic, {"type": "rate_limit_error"}),
    "responses": _Dialect("input", "function_call_output", _openai, {"code": "rate_limit_exceeded"}),
    "streamGenerateContent": _Dialect("contents", "functionResponse", _google, {"code": 429}),
}


def _offers(body, tool):
    """Codex may offer a tool as a function of its scripts, and takes a plain call of it all the same."""
    return re.search(rf'"name": ?"{tool}"|\b{tool}\(args', body)


def _is_of_a_turn(body):
    """An agent's other requests, as for a title, offer no shell."""
    return any(_offers(body, tool) for tool in _TOOLS["Run"])


def _next_step(body, dialect):
    """Return a call to make, or a text to say."""
    news = json.dumps(json.loads(body)[dialect.history]).rpartition(f'"{dialect.result_mark}"')[2]
    verb, wanted = next(reversed(_INSTRUCTION.findall(news)), ("Say", REPLY))
    if verb == "Say":
        return wanted
    return next(Call(tool, fill(wanted)) for tool, fill in _TOOLS[verb].items() if _offers(body, tool))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        dialect = _DIALECTS.get(re.split("[/:]", self.path.partition("?")[0])[-1])
        with suppress(ConnectionError):  # An agent hangs up when it is interrupted.
            if dialect:
                self.server.requests.append(body)
                self._answer(body, dialect)
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

    def do_GET(self):
        self.send_error(HTTPStatus.NOT_FOUND)

    def _answer(self, body, dialect):
        if not _is_of_a_turn(body):
            self._stream(dialect.events(json.loads(body), REPLY))
        elif self.server.limited:
            self._refuse(dialect)
        else:
            self.server.answering.wait()
            self._stream(dialect.events(json.loads(body), _next_step(body, dialect)))

    def _stream(self, events):
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def _refuse(self, dialect):
        self.server.refusals += 1
        self.send_response(HTTPStatus.TOO_MANY_REQUESTS)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"type": "error", "error": {"message": LIMITED, **dialect.limit}}).encode())

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []  # The body of each.
        self.limited, self.refusals = False, 0
        self.answering = threading.Event()
        self.answering.set()

    @contextmanager
    def thinking(self):
        """Answer no request of a turn until the block ends."""
        self.answering.clear()
        try:
            yield
        finally:
            self.answering.set()

    @contextmanager
    def rate_limited(self):
        """Answer each request of a turn with a 429 until the block ends."""
        self.limited = True
        try:
            yield
        finally:
            self.limited = False


@contextmanager
def model_api():
    """Serve on loopback."""
    with Model() as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()
