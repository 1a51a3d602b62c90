"""A target of notices on loopback, which stands for a webhook or for ntfy."""

import json
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


@contextmanager
def _mock_target():
    """It answers with its `statuses` in turn, and then with 200. None hangs up. It waits for any `release` first."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.headers.append(dict(self.headers))
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if server.release:
                server.release.wait()
            if status := server.statuses.pop(0) if server.statuses else 200:
                self.send_response(status)
                self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.headers, server.statuses, server.release = [], [], [], None
        server.url = f"http://127.0.0.1:{server.server_port}/secret-path"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            if server.release:
                server.release.set()
            server.shutdown()


@pytest.fixture
def new_target():
    with ExitStack() as targets:
        yield lambda: targets.enter_context(_mock_target())
