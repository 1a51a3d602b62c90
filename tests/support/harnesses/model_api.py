"""A model that speaks Anthropic's, OpenAI's and Google's streaming APIs.

Told `Run: COMMAND`, it calls the shell and then stops. Claude Code can also be told `Read: PATH`.
"""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

REPLY = "That is all done now."


def _pending_instruction(history, result_mark, verb="Run"):
    """Return what was asked for since the last result, if anything."""
    news = "".join(map(json.dumps, history)).rpartition(result_mark)[2]
    return next(reversed(re.findall(rf'{verb}: ([^"\\]+)', news)), None)


def _anthropic_call(request):
    offered = {tool.get("name") for tool in request.get("tools", ())}
    for verb, tool, argument in (("Run", "Bash", "command"), ("Read", "Read", "file_path")):
        if tool in offered and (wanted := _pending_instruction(request["messages"], '"tool_result"', verb)):
            return tool, {argument: wanted}
    return None


def _anthropic(request):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": REPLY}
    if call := _anthropic_call(request):
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    usage = {"input_tokens": 10, "output_tokens": 5}
    opening = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": opening | {"model": request["model"]}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def _openai(request):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": REPLY}]}
    if "exec_command" in json.dumps(request) and (
        command := _pending_instruction(request["input"], '"function_call_output"')
    ):
        arguments = {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "May I?"}
        item = {"type": "function_call", "name": "exec_command", "call_id": f"call_{uuid4().hex}"}
        item["arguments"] = json.dumps(arguments | {"yield_time_ms": 30_000})
    response = {"id": f"resp_{uuid4().hex}", "usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item | {"id": f"item_{uuid4().hex}"}},
        {"type": "response.completed", "response": response},
    ]


def _google(request):
    part = {"text": REPLY}
    if command := _pending_instruction(request["contents"], '"functionResponse"'):
        part = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
    return [{"candidates": [candidate], "usageMetadata": usage}]


_DIALECTS = {"messages": _anthropic, "responses": _openai, "streamGenerateContent": _google}  # By the path's end.


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answer = _DIALECTS.get(re.split("[/:]", self.path.partition("?")[0])[-1])
        if not answer:
            self.send_error(404)
            return
        self.server.requests.append(body.decode())
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in answer(json.loads(body)):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


@contextmanager
def model_api():
    """Serve on loopback. The server has its `url`, and in `requests` the body of each request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()
