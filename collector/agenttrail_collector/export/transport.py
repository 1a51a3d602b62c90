"""Post to one endpoint, and tell "later" from "never"."""

import gzip
import re
import ssl
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx2
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from agenttrail.errors import AgenttrailError, Unavailable
from agenttrail.sending.address import is_loopback
from agenttrail.settings import Endpoint
from agenttrail_collector.export.ledger import Parcel
from agenttrail_collector.export.wire import LOGS, LOKI_PUSH, TRACES

_ADVICE = {
    400: "It accepts nothing, so check its URL and its limits.",
    401: "Check its token, or its username and password.",
    403: "Check its credentials and tenant.",
    404: "Check its URL.",
    405: "Check its URL.",
}
_LONGEST_WAIT_S = 60
# How Loki's 400 names the entries that it left out. It has then kept the others.
_LOKI_COUNTS = re.compile(r"(\d{1,9}) errors like|total ignored: (\d{1,9})")
_LOKI_ONE_ENTRY = "stream '"


class Reply(NamedTuple):
    status: int
    refused: int = 0  # Records that it will never take.
    retry_after: float = 0

    def __str__(self) -> str:
        phrase = httpx2.codes.get_reason_phrase(self.status)
        return f"answered {self.status} {phrase}. {_ADVICE.get(self.status, '')}".strip()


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
        url = (endpoint.url or "").removesuffix(LOKI_PUSH).removesuffix(LOGS).removesuffix(TRACES)
        parts = urlsplit(url)
        self.address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        headers = {"Authorization": f"Bearer {endpoint.token}"} if endpoint.token else {}
        self._client = httpx2.Client(
            base_url=url,
            headers=headers | ({"X-Scope-OrgID": endpoint.tenant} if endpoint.tenant else {}) | endpoint.headers,
            auth=(endpoint.username, endpoint.password or "") if endpoint.username else None,
            verify=_tls(name, endpoint, home),
            timeout=httpx2.Timeout(30, connect=5),
            trust_env=not is_loopback(url),  # A proxy's loopback is not ours.
        )

    def _request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            return self._client.send(request)
        except httpx2.HTTPError as error:
            raise Unavailable(f"cannot be reached: {str(error) or type(error).__name__}.") from error

    def post(self, parcel: Parcel) -> Reply:
        is_otlp, body = parcel.path in (LOGS, TRACES), parcel.body
        headers = {"Content-Type": "application/x-protobuf" if is_otlp else "application/json"}
        if is_otlp or parcel.path == LOKI_PUSH:
            body, headers["Content-Encoding"] = gzip.compress(body, 1, mtime=0), "gzip"
        response = self._request(self._client.build_request("POST", parcel.path, content=body, headers=headers))
        if response.is_success and "html" in response.headers.get("Content-Type", ""):
            raise Unavailable("answered with a web page. Check its URL.")
        refused, wait = 0, response.headers.get("Retry-After", "")
        if response.status_code == 400 and parcel.path == LOKI_PUSH:
            counted = sum(int(first or second) for first, second in _LOKI_COUNTS.findall(response.text))
            refused = min(parcel.records, counted or int(_LOKI_ONE_ENTRY in response.text))
        elif response.is_success and is_otlp:
            with suppress(DecodeError):  # Both signals' replies have the same layout.
                partial = ExportLogsServiceResponse.FromString(response.content).partial_success
                refused = min(parcel.records, max(0, partial.rejected_log_records))
        return Reply(response.status_code, refused, min(_LONGEST_WAIT_S, int(wait)) if wait.isdecimal() else 0)

    def collector_identity(self) -> str | None:
        """Return what names its store, if the endpoint is an agenttrail collector."""
        response = self._request(self._client.build_request("GET", "/api/ingest"))
        with suppress(ValueError, TypeError, LookupError):
            return str(response.json()["identity"])
        return None

    def close(self) -> None:
        self._client.close()
