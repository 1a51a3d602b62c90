"""A real collector behind the test receivers, a stand-in for Grafana that reads from them, and one for Docker."""

import base64
import json
import os
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

from agenttrail.sending.credentials import derive
from agenttrail_cli.stack.files import ROOT
from agenttrail_cli.stack.lifecycle import Stack
from support.stack.receivers import Loki, Tempo
from support.stack.splitting import refusal

PASSWORD = "a-generated-password"
_PLAIN_LOG_QUERY = re.compile(r'\{(\w+="[^"]*"(?:, \w+="[^"]*")*)\}(?: \|= "([^"]*)")?')
_PLAIN_COUNT = re.compile(rf"sum\(count_over_time\({_PLAIN_LOG_QUERY.pattern} \[\w+\]\)\)")
_DOCKER = """#!{python}
import json, os, sys
arguments = sys.argv[1:]
with open({calls!r}, "a") as calls:
    print(json.dumps({{"arguments": arguments, "folder": os.getcwd(), "variables": dict(os.environ)}}), file=calls)
with open({answers!r}) as answers:
    status, text = next(answer for words, answer in json.load(answers).items() if words in " ".join(arguments))
print(text, file=sys.stderr if status else sys.stdout)
sys.exit(status)
"""


def _frame(**columns):
    return {"schema": {"fields": [{"name": name} for name in columns]}, "data": {"values": list(columns.values())}}


def _series(**labels):
    fields = [{"name": "Time"}, {"name": "Value", "labels": labels}]
    return {"schema": {"fields": fields}, "data": {"values": [[0], [1]]}}


class MockGrafana:
    """It answers plain log selectors, counts of them and trace ids, and gives other queries no data.

    Set its attributes to inject faults. Serving one adds to `waited`, with which a test moves the clock past timeouts.
    """

    def __init__(self, loki, tempo):
        self.loki, self.tempo, self.asked, self.waited, self.refused_logins = loki, tempo, [], 0, 0
        self.unhealthy, self.unscraped, self.has_metrics, self.bad_query, self.slow = (), (), True, None, False
        self.loki_config, self.loki_clock = loki.config, time.time
        self.hides_entry = self.hides_span = lambda each: False
        boards = (json.loads(path.read_text()) for path in (ROOT / "grafana" / "dashboards").glob("*.json"))
        self.dashboards = {each["uid"]: each for each in boards}
        groups = yaml.safe_load((ROOT / "grafana" / "provisioning" / "alerting" / "rules.yaml").read_text())["groups"]
        self.rules = [rule for group in groups for rule in group["rules"]]
        grafana = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, answer = grafana._answer(self.path, self.headers.get("Authorization"), body)
                self.send_response(status)
                self.send_header("Content-Length", str(len(text := json.dumps(answer).encode())))
                self.end_headers()
                self.wfile.write(text)

            do_POST = do_GET

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _planted(self, is_fault):
        self.waited += 1000 * bool(is_fault)
        return is_fault

    def _answer(self, path, authorization, body):
        if path == "/api/health":
            return 200, {"database": "ok"}
        if authorization not in (f"Basic {base64.b64encode(f'admin:{PASSWORD}'.encode()).decode()}", "Bearer glsa_ok"):
            self.refused_logins += 1
            return 401, {"message": "Invalid username or password"}
        if match := re.fullmatch(r"/api/datasources/uid/(\w+)/health", path):
            failed = self._planted(match[1] in self.unhealthy)
            return (400, {"status": "ERROR", "message": "connection refused"}) if failed else (200, {"status": "OK"})
        if path == "/api/ds/query":
            request = json.loads(body)
            results = {query["refId"]: self._result(query, request) for query in request["queries"]}
            return 400 if any("error" in each for each in results.values()) else 200, {"results": results}
        pages = {f"/api/dashboards/uid/{uid}": {"dashboard": each} for uid, each in self.dashboards.items()}
        pages |= {"/api/search?limit=1": [], "/api/v1/provisioning/alert-rules": self.rules}
        return (200, pages[path]) if path in pages else (404, {"message": "Not found"})

    def _result(self, query, request):
        source, text = query["datasource"]["uid"], query.get("expr") or query.get("query") or query["expression"]
        self.asked.append(text)
        if re.search(r"\$\{?(?!__)\w", text) or (self.bad_query and self.bad_query in text):
            return {"error": "parse error at line 1"}
        if source == "tempo":
            spans = [each for each in self.tempo.spans if each.trace_id == text and query["queryType"] == "traceId"]
            names = [each.name for each in spans if not self._planted(self.hides_span(each))]
            return {"frames": [_frame(operationName=names)]} if names else {"error": f"trace with id {text} not found"}
        if source == "loki" and (match := _PLAIN_LOG_QUERY.fullmatch(text)):
            return {"frames": [self._logs(dict(re.findall(r'(\w+)="([^"]*)"', match[1])), match[2] or "", request)]}
        if source == "loki" and "_over_time(" in text:
            return self._metric(text, query, request)
        if text.startswith("up{") and self._planted(self.unscraped):
            return {"frames": [_series(job=job) for job in self.unscraped]}
        if text == "agenttrail_retention_seconds" and not self._planted(not self.has_metrics):
            return {"frames": [_series(job="agenttrail")]}
        return {"frames": [_frame()]}

    def _metric(self, text, query, request):
        start, end = int(request["from"]) / 1000, int(request["to"]) / 1000
        step = None if query.get("queryType") == "instant" else query["intervalMs"] / 1000
        if error := refusal(self.loki_config, text, start, end, self.loki_clock(), step):
            return {"error": error}
        match = _PLAIN_COUNT.fullmatch(text)
        labels = dict(re.findall(r'(\w+)="([^"]*)"', match[1])) if match else None
        return {"frames": [_series() if labels and self.loki.of(**labels) else _frame()]}

    def _logs(self, labels, text, request):
        entries = [
            each
            for each in self.loki.entries
            if labels.items() <= each.labels.items()
            and text in each.line
            and int(request["from"]) <= each.ts_ns / 1e6 <= int(request["to"])
            and not self._planted(self.hides_entry(each))
        ]
        self._planted(self.slow and entries and labels["kind"] == "terminal")
        return _frame(labels=[each.fields for each in entries], Line=[each.line for each in entries])


class Backend:
    """The stack's collector, and what it exports to."""

    def __init__(self, world, **variables):
        self.loki, self.tempo = Loki(), Tempo()
        exporting = {"AGENTTRAIL_LOKI_URL": self.loki.url, "AGENTTRAIL_TEMPO_URL": self.tempo.url}
        self.collector = world.serve("collect", **exporting, **variables)

    def stack(self, grafana):
        return Stack(self.collector.url, derive(self.collector.token, "send"), grafana.url, PASSWORD)

    def close(self):
        self.loki.close()
        self.tempo.close()


class MockDocker:
    """A `docker` that gives the first answer whose words are in its arguments, and keeps each call."""

    def __init__(self, folder, backend, grafana):
        folder.mkdir()
        self._calls, self._answers, self.path = folder / "calls", folder / "answers", f"{folder}:{os.environ['PATH']}"
        self._usual = {
            "version --format": (0, "28.2.2"),
            "compose version": (0, "2.40.0"),
            "compose ls": (0, "[]"),
            "port collector 4318": (0, f"0.0.0.0:{backend.collector.port}\n[::]:{backend.collector.port}"),
            "port grafana 3000": (0, grafana.url.removeprefix("http://")),
            "exec -T collector cat /data/token": (0, backend.collector.token),
            "exec -T collector cat /data/grafana-password": (0, PASSWORD),
            " up ": (0, ""),
            " down ": (0, ""),
        }
        self.answer({})
        script = _DOCKER.format(python=f"{sys.executable} -IS", calls=str(self._calls), answers=str(self._answers))
        self._program = folder / "docker"
        self._program.write_text(script)
        self._program.chmod(0o755)

    def add_standalone_compose(self):
        self._program.with_name("docker-compose").symlink_to(self._program)

    def answer(self, answers):
        self._answers.write_text(json.dumps(self._usual | answers | {"": (1, "unknown command")}))

    def calls(self, verb):
        return [call for call in map(json.loads, self._calls.read_text().splitlines()) if verb in call["arguments"]]
