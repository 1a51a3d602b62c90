"""Stand-ins for Loki and Tempo that refuse what the real ones would, under the limits in deploy/.

`problems` lists all that a real one would have refused, cut or dropped. `replies` holds statuses to answer with first.
"""

import gzip
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support.stack.configs import loki_config, tempo_config

NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "KB": 2**10, "MB": 2**20}
# Two special replies. The first stores nothing and never answers. The second stores, and then drops the connection.
HANG = "hang"
CUT = "cut"


def amount(text):
    return sum(int(number) * UNITS[unit] for number, unit in re.findall(r"(\d+)([a-zA-Z]+)", text))


def attributes(owner):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in owner.attributes}


class Receiver:
    def __init__(self, clock=time.time, tls=None, port=0):
        self.clock, self.problems, self.replies, self.requests = clock, [], [], []
        self.down = None  # A status that every request gets.
        self.status_for = lambda body: None  # A test can replace this, to return the status for a request's body.
        self._lock, self._closed = threading.Lock(), threading.Event()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_POST(self):
                length = int(self.headers.get("Content-Length", 0))
                body = self.rfile.read(length)
                status, text = receiver._answer(self, body) if len(body) == length else (CUT, "")
                if status == HANG:
                    receiver._closed.wait()
                if status in (HANG, CUT):
                    self.close_connection = True
                    return
                self.send_response(status)
                self.send_header("Content-Length", str(len(text.encode())))
                self.end_headers()
                self.wfile.write(text.encode())

            do_GET = do_POST

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self._server.handle_error = lambda *arguments: None  # A client that was killed.
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def _answer(self, request, body):
        with self._lock:
            body = gzip.decompress(body) if request.headers.get("Content-Encoding") == "gzip" else body
            self.requests.append((request.path, request.headers, body))
            planted = self.down or (self.replies and self.replies.pop(0)) or self.status_for(body)
            if planted and planted != CUT:
                return planted, "planted"
            status, text = self.take(request.path, request.headers.get("Content-Type"), body)
            return planted or status, text

    def refuse(self, status, reason):
        self.problems.append(reason)
        return status, reason

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()


class Entry(NamedTuple):
    labels: dict
    metadata: dict
    ts_ns: int
    line: str

    @property
    def fields(self):
        return self.labels | self.metadata


class Loki(Receiver):
    """Like Loki's log queries, it shows entries that are equal in every way once. `repeats` counts the others.

    Entries that differ only in their metadata are a problem, because a metric query can take them for one.
    """

    def __init__(self, config=None, **options):
        self.config, self.entries, self.repeats = config or loki_config(), [], 0
        self._seen, self._newest = {}, {}
        super().__init__(**options)

    def of(self, kind, **wanted):
        found = [each for each in self.entries if (wanted | {"kind": kind}).items() <= each.fields.items()]
        return sorted(found, key=lambda each: each.ts_ns)

    def take(self, path, content_type, body):
        limits = self.config["limits_config"]
        if path != "/loki/api/v1/push":
            return 404, "404 page not found"
        if len(body) > self.config["server"]["grpc_server_max_recv_msg_size"]:
            return self.refuse(500, "grpc: received message larger than max")
        if len(body) > limits["ingestion_burst_size_mb"] * 2**20:
            return self.refuse(429, "Ingestion rate limit exceeded")
        try:
            assert content_type == "application/json"
            entries = [
                Entry(stream["stream"], metadata[0] if metadata else {}, int(ts + ""), line + "")
                for stream in json.loads(body)["streams"]
                for ts, line, *metadata in stream["values"]
            ]
            assert all(NAME.fullmatch(k) and isinstance(v, str) for each in entries for k, v in each.fields.items())
        except (AssertionError, ValueError, TypeError, LookupError):
            return self.refuse(400, "loghttp.PushRequest: undecodable")
        if not entries:
            return 422, "error at least one valid stream is required for ingestion"
        faults = [fault for each in entries if (fault := self._store(each, limits))]
        self.problems += faults
        return (400, f"{len(faults)} errors like: {faults[0]}") if faults else (204, "")

    def _store(self, entry, limits):
        labels, metadata, ts = entry.labels, entry.metadata, entry.ts_ns / 1e9
        stream = tuple(sorted(labels.items()))
        metadata_bytes = sum(len((name + value).encode()) for name, value in metadata.items())
        checks = {
            "timestamp too old": ts < self.clock() - amount(limits["reject_old_samples_max_age"]),
            "timestamp too new": ts > self.clock() + amount(limits["creation_grace_period"]),
            "too far behind": ts < self._newest.get(stream, 0) - amount(self.config["ingester"]["max_chunk_age"]) / 2,
            "line too long": len(entry.line.encode()) > amount(limits["max_line_size"]),
            "too many labels": not 0 < len(labels) <= limits["max_label_names_per_series"],
            "invalid UTF-8 rune": any("\N{REPLACEMENT CHARACTER}" in each for each in labels.values()),
            "label value too long": any(len(v.encode()) > limits["max_label_value_length"] for v in labels.values()),
            "metadata too large": metadata_bytes > amount(limits["max_structured_metadata_size"]),
            "too much metadata": len(metadata) > limits["max_structured_metadata_entries_count"],
            "metadata is not allowed": metadata and not limits["allow_structured_metadata"],
            "a name is both label and metadata": labels.keys() & metadata.keys(),
        }
        if fault := next((name for name, failed in checks.items() if failed), None):
            return fault
        self._newest[stream] = max(ts, self._newest.get(stream, 0))
        if (identity := (stream, entry.ts_ns, entry.line)) not in self._seen:
            self._seen[identity] = metadata
            self.entries.append(entry)
        elif self._seen[identity] == metadata:
            self.repeats += 1
        else:
            self.problems.append(f"{entry.line[:50]!r} has the stream, time and line of another entry")
        return None


class Span(NamedTuple):
    trace_id: str
    span_id: str
    parent_id: str
    name: str
    start_ns: int
    end_ns: int
    failed: bool
    attributes: dict  # With those of its resource.


class Tempo(Receiver):
    """A span cannot be updated, so a second one with its id and other content is a problem."""

    def __init__(self, config=None, **options):
        self.config, self.spans, self._by_id = config or tempo_config(), [], {}
        super().__init__(**options)

    def tree(self, parent=""):
        """Return the spans as indented names, in time order, with `!` after a failure."""
        children = sorted((each for each in self.spans if each.parent_id == parent), key=lambda each: each.start_ns)
        return [
            line
            for each in children
            for line in (each.name + "!" * each.failed, *(f"  {below}" for below in self.tree(each.span_id)))
        ]

    def take(self, path, content_type, body):
        if path != "/v1/traces":
            return 404, "404 page not found"
        if content_type != "application/x-protobuf":
            return self.refuse(415, "unsupported media type")
        if len(body) > self.config["overrides"]["defaults"]["ingestion"]["burst_size_bytes"]:
            return self.refuse(429, "RATE_LIMITED")
        try:
            groups = ExportTraceServiceRequest.FromString(body).resource_spans
        except DecodeError:
            return self.refuse(400, "undecodable")
        spans = [
            Span(
                *(each.hex() for each in (span.trace_id, span.span_id, span.parent_span_id)),
                *(span.name, span.start_time_unix_nano, span.end_time_unix_nano, span.status.code == 2),
                attributes(group.resource) | attributes(span),
            )
            for group in groups
            for scope in group.scope_spans
            for span in scope.spans
        ]
        if any((len(each.trace_id), len(each.span_id)) != (32, 16) or not int(each.span_id, 16) for each in spans):
            return self.refuse(400, "trace ids must be 128 bit, and span ids 64 bit and not zero")
        for each in spans:
            self._store(each)
        return 200, ""

    def _store(self, span):
        slack = amount(self.config["storage"]["trace"]["wal"]["ingestion_time_range_slack"])
        if abs(span.end_ns / 1e9 - self.clock()) > slack or span.start_ns > span.end_ns:
            self.problems.append(f"{span.name} is filed under the wrong time")
        longest = self.config["distributor"]["max_attribute_bytes"]
        self.problems += [f"{key} was cut" for key, v in span.attributes.items() if len(str(v).encode()) > longest]
        if (key := (span.trace_id, span.span_id)) not in self._by_id:
            self._by_id[key] = span
            self.spans.append(span)
        elif self._by_id[key] != span:
            self.problems.append(f"{span.name} was sent again with other content")


class Gateway(Tempo):
    """Any OTLP endpoint. `logs` holds each record's attributes, with its `body`."""

    def __init__(self, **options):
        self.logs = []
        super().__init__(**options)

    def take(self, path, content_type, body):
        if path != "/v1/logs":
            return super().take(path, content_type, body)
        for group in ExportLogsServiceRequest.FromString(body).resource_logs:
            for record in (record for scope in group.scope_logs for record in scope.log_records):
                self.logs.append(attributes(group.resource) | attributes(record) | {"body": record.body.string_value})
        return 200, ""
