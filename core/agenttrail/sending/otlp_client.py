"""Talk OTLP/HTTP to a sender's destination, and turn each reply that stops delivery into an error with advice."""

import gzip
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

import httpx2
from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status

from agenttrail.cleaning import safe_line, safe_text
from agenttrail.errors import AgenttrailError, RefusesEverything, Unavailable
from agenttrail.sending.client import http_client, without_login
from agenttrail.sending.destination import Destination, Remote
from agenttrail.sending.drops import count_drops
from agenttrail.sending.local_client import LocalClient, is_plain_loopback
from agenttrail.sending.replies import Reply, Rules, Verdict, exchange, offer, otlp_rejections, outage
from agenttrail.terminal import ACCEPTS_HEADER, LINE_RUN, PAUSE_HEADER

Signal = Literal["logs", "traces"]

_RULES = Rules(count_rejected=otlp_rejections, longest_retry_after_s=300)
_PROTOBUF = "application/x-protobuf"
_LONGEST_PAUSE_S = 0.5
_LONGEST_EXPLANATION = 500


def _explanation(reply: Reply) -> str:
    """Return the endpoint's own words for why it cannot take a request."""
    if reply.response and reply.response.headers.get("Content-Type") == _PROTOBUF:
        with suppress(DecodeError):
            return safe_line(safe_text(Status.FromString(reply.response.content).message), _LONGEST_EXPLANATION)
    return ""


def _pause_header(reply: Reply) -> str | None:
    """An agenttrail collector puts this header on every acceptance, and no other endpoint does."""
    return reply.response.headers.get(PAUSE_HEADER) if reply.response else None


class OtlpClient:
    """A method raises `Unavailable` if it may succeed later, and `AgenttrailError` for a wrong token or URL."""

    def __init__(self, destination: Destination, timeout_s: float, home: Path | None) -> None:
        """Drops are counted in the data folder `home`, if one is given."""
        self._destination = destination
        self._home = home
        self._is_own = not isinstance(destination, Remote)
        self._url = destination.url
        self._http: httpx2.Client | LocalClient = (
            LocalClient(timeout_s, destination.token)
            if self._is_own or is_plain_loopback(self._url)
            else http_client(self._url, timeout_s, token=destination.token)
        )
        self._lock = threading.Lock()
        self.address = without_login(self._url)
        self.accepted_signal: Signal | None = None  # Of the last records that the endpoint accepted.
        self.pause_s = 0.0  # For how long the collector last asked terminals to gather their output.
        self.accepts_line_runs = False  # The last reply to records said so.
        self._is_agenttrail: bool | None = None  # Who gave the last acceptance.

    def request(self, method: str, path: str, records: int = 0, **options: Any) -> Reply:
        with self._lock:
            # No other program can take over a connection that is open, so only a new one has to be verified.
            if not (isinstance(self._http, LocalClient) and self._http.is_connected()):
                self._url = self._destination.verified_url()
                self.address = without_login(self._url)
            reply = exchange(self._http, method, self._url + path, _RULES, records, **options)
        if reply.error:
            message = f"Cannot reach the collector at {self.address}: {str(reply.error).rstrip('.')}."
            raise Unavailable(message) from reply.error
        if reply.verdict is Verdict.LATER:
            message = f"The collector at {self.address} answered {reply.status_line}. {_explanation(reply)}"
            raise Unavailable(message.rstrip(), reply.retry_after_s)
        if reply.verdict is Verdict.UNAUTHORIZED:
            raise AgenttrailError(
                f"The collector at {self.address} refused the token. "
                "Run `agenttrail env` on its machine, and set here what that prints."
            )
        return reply

    def _post(self, signal: Signal, body: bytes, records: int) -> Reply:
        headers = {"Content-Type": _PROTOBUF}
        if not self._is_own:
            body, headers["Content-Encoding"] = gzip.compress(body, 1), "gzip"
        return self.request("POST", f"/v1/{signal}", records, content=body, headers=headers)

    def _post_nothing(self) -> Reply:
        return self._post(self.accepted_signal or "logs", b"", 0)

    def refuses_everything(self, reply: Reply) -> RefusesEverything:
        advice = "Check the URL, which may need https." if self.address.startswith("http:") else "Check the URL."
        message = f"The collector at {self.address} answers {reply.status_line} to everything."
        return RefusesEverything(f"{message} {advice} {_explanation(reply)}".rstrip())

    def check(self) -> None:
        """Raise unless the endpoint accepts an empty request."""
        if reply := outage(self._post_nothing):
            raise self.refuses_everything(reply)

    def export(self, signal: Signal, body: bytes, records: int, tries: int) -> Reply:
        """Offer records. The reply accepts them, in whole or in part, or refuses this very request."""
        reply = offer(partial(self._post, signal, body, records), self._post_nothing, tries)
        if reply.verdict is Verdict.REFUSES_EVERYTHING:
            raise self.refuses_everything(reply)
        if reply.verdict is Verdict.WRONG_ADDRESS:
            raise AgenttrailError(
                f"{self.address}/v1/{signal} answered {reply.status}, but not as an OTLP endpoint. "
                "Set AGENTTRAIL_URL to the collector's HTTP address, such as http://127.0.0.1:4318."
            )
        accepted_kinds = reply.response.headers.get(ACCEPTS_HEADER, "") if reply.response else ""
        self.accepts_line_runs = LINE_RUN in accepted_kinds.replace(",", " ").split()
        if not reply.refuses_request:
            pause = _pause_header(reply)
            self.accepted_signal = signal
            self._is_agenttrail = pause is not None
            with suppress(ValueError):
                self.pause_s = min(_LONGEST_PAUSE_S, max(0, float(pause or 0)))
        return reply

    def wants_spans(self) -> bool:
        """An agenttrail collector has all of an event from its log record, and makes its own spans."""
        if self._is_agenttrail is None:
            return _pause_header(self._post_nothing()) is None
        return not self._is_agenttrail

    def count_dropped(self, signal: Signal, reply: Reply, count: int) -> str:
        """Count records that this reply has refused for good, and return the reason."""
        partly = reply.verdict is Verdict.PARTLY_REFUSED
        reason = f"/v1/{signal} accepted only part of a batch" if partly else f"/v1/{signal} answered {reply.status}"
        is_counted_there = partly and _pause_header(reply) is not None
        if self._home and not is_counted_there:
            count_drops(self._home, self.address + reason, count)
        return reason

    def close(self) -> None:
        self._http.close()
