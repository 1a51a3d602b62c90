"""Post an exporter's requests to its endpoint."""

import gzip
import re
import ssl
from contextlib import suppress
from pathlib import Path

import httpx2

from agenttrail.errors import AgenttrailError, Unavailable
from agenttrail.sending.client import http_client, without_login
from agenttrail.sending.replies import Reply, Rules, exchange, otlp_rejections
from agenttrail.settings import Endpoint
from agenttrail_collector.export.wire import LOGS, LOKI_PUSH, REPORT, TRACES, Request

_TIMEOUT_S = 30
_ADVICE: dict[int | None, str] = {
    400: "It accepts nothing, so check its URL and its limits.",
    401: "Check its token, or its username and password.",
    403: "Check its credentials and tenant.",
    404: "Check its URL.",
    405: "Check its URL.",
}
# Loki stores the good entries of a push that it answers with 400, and counts the others only in the reply's text.
_LOKI_COUNTS = re.compile(r"(\d{1,9}) errors like|total ignored: (\d{1,9})")
_LOKI_ONE_ENTRY = "stream '"


def _loki_rejections(response: httpx2.Response) -> int:
    if response.status_code != 400:
        return 0
    counted = sum(int(first or second) for first, second in _LOKI_COUNTS.findall(response.text))
    return counted or int(_LOKI_ONE_ENTRY in response.text)


_RULES_BY_PATH = {
    LOKI_PUSH: Rules(count_rejected=_loki_rejections),
    LOGS: Rules(count_rejected=otlp_rejections),
    TRACES: Rules(count_rejected=otlp_rejections),
    REPORT: Rules(),
}


def unavailable(reply: Reply) -> Unavailable:
    """Return the error for a reply that holds an exporter up. Its text follows the endpoint's name in the log."""
    if not reply.response:
        return Unavailable(f"cannot be reached: {str(reply.error) or type(reply.error).__name__}.")
    if reply.response.is_success:
        return Unavailable("answered with a web page. Check its URL.")
    return Unavailable(f"answered {reply.status_line}. {_ADVICE.get(reply.status, '')}".strip(), reply.retry_after_s)


def _tls(name: str, endpoint: Endpoint, home: Path) -> ssl.SSLContext:
    authority, certificate, key = (
        path and home / path.expanduser() for path in (endpoint.ca_file, endpoint.cert_file, endpoint.key_file)
    )
    try:
        context = ssl.create_default_context(cafile=authority) if authority else httpx2.create_ssl_context()
        if certificate:
            context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        files = ", ".join(str(path) for path in (authority, certificate, key) if path)
        raise AgenttrailError(
            f"The {name} exporter cannot use {files}: {error.strerror}. Each must be a PEM file with no passphrase."
        ) from None
    return context


class Transport:
    def __init__(self, name: str, endpoint: Endpoint, home: Path) -> None:
        self._url = (endpoint.url or "").removesuffix(LOKI_PUSH).removesuffix(LOGS).removesuffix(TRACES)
        self.address = without_login(self._url)
        self._client = http_client(
            self._url,
            _TIMEOUT_S,
            token=endpoint.token,
            login=(endpoint.username, endpoint.password or "") if endpoint.username else None,
            headers=({"X-Scope-OrgID": endpoint.tenant} if endpoint.tenant else {}) | endpoint.headers,
            tls=_tls(name, endpoint, home),
        )

    def post(self, request: Request) -> Reply:
        path, body = request.path, request.body
        headers = {"Content-Type": "application/x-protobuf" if path in (LOGS, TRACES) else "application/json"}
        if path != REPORT:
            body, headers["Content-Encoding"] = gzip.compress(body, 1, mtime=0), "gzip"
        rules = _RULES_BY_PATH[path]
        return exchange(self._client, "POST", self._url + path, rules, request.records, content=body, headers=headers)

    def collector_identity(self) -> str | None:
        """Return the identity of the endpoint's store, if it is an agenttrail collector."""
        reply = exchange(self._client, "GET", f"{self._url}/api/ingest", Rules())
        if not reply.response:
            raise unavailable(reply)
        with suppress(ValueError, TypeError, LookupError):
            return str(reply.response.json()["identity"])
        return None

    def close(self) -> None:
        self._client.close()
