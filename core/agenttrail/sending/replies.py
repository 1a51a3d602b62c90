"""Decide what an endpoint's reply means for the records that were sent. Every sender uses this one classifier.

OTLP makes a 400 final, but a wrong port or a broken proxy answers 400 to everything. So `offer` believes a refusal
only while the endpoint still accepts an empty request. Otherwise it is an outage, and nothing is given up.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import httpx2
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from agenttrail.sending.local_client import LocalClient

_NEVER_ARRIVED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
_NOTHING_TO_STORE = 422  # How a working Loki answers an empty request.


class Verdict(Enum):
    ACCEPTED = auto()
    PARTLY_REFUSED = auto()  # `Reply.rejected` records are refused for good, and the others are stored.
    LATER = auto()  # Send the same request again, but not before `Reply.retry_after_s`.
    TOO_LARGE = auto()  # A smaller request may be accepted.
    REFUSED = auto()  # At least one record is refused for good, and none is stored.
    REFUSES_EVERYTHING = auto()  # An empty request was refused too. This is an outage.
    UNAUTHORIZED = auto()
    WRONG_ADDRESS = auto()  # What answered is not the kind of endpoint that we meant.
    UNCLEAR = auto()  # The request may have arrived, and the sender's rules forbid repeating it.


@dataclass(frozen=True)
class Rules:
    """All the ways in which senders differ in how they read a reply."""

    count_rejected: Callable[[httpx2.Response], int] = lambda response: 0
    """Return how many records a reply names as refused, where the protocol then stores the others."""
    may_send_twice: bool = True
    accepts_web_page: bool = False
    longest_retry_after_s: float = 60


@dataclass(frozen=True)
class Reply:
    verdict: Verdict
    response: httpx2.Response | None = None
    error: Exception | None = None  # Why there is no response. Its text may quote the URL.
    rejected: int = 0
    retry_after_s: float = 0

    @property
    def status(self) -> int | None:
        return self.response.status_code if self.response else None

    @property
    def status_line(self) -> str:
        return f"{self.status} {httpx2.codes.get_reason_phrase(self.status or 0)}".rstrip()

    @property
    def refuses_request(self) -> bool:
        return self.verdict in (Verdict.REFUSED, Verdict.TOO_LARGE)


def otlp_rejections(response: httpx2.Response) -> int:
    """Return the count in an OTLP partial success. The replies to logs and to spans have the same layout."""
    if response.is_success:
        with suppress(DecodeError):
            return ExportLogsServiceResponse.FromString(response.content).partial_success.rejected_log_records
    return 0


def _verdict(response: httpx2.Response, rules: Rules) -> Verdict:
    status = response.status_code
    if response.is_success:
        is_web_page = "html" in response.headers.get("Content-Type", "")
        return Verdict.WRONG_ADDRESS if is_web_page and not rules.accepts_web_page else Verdict.ACCEPTED
    if status == 400:
        return Verdict.REFUSED
    if status == 413:
        return Verdict.TOO_LARGE
    if status in (401, 403):
        return Verdict.UNAUTHORIZED
    if status in (408, 429) or (response.is_server_error and status != 501):  # 501 says that it has no such method.
        return Verdict.LATER
    return Verdict.WRONG_ADDRESS


def classify(response: httpx2.Response, rules: Rules, records: int) -> Reply:
    """Read the response to a request that held this many records."""
    verdict = _verdict(response, rules)
    if (
        verdict in (Verdict.ACCEPTED, Verdict.REFUSED)
        and (rejected := min(records, rules.count_rejected(response))) > 0
    ):
        return Reply(Verdict.PARTLY_REFUSED, response, rejected=rejected)
    seconds = response.headers.get("Retry-After", "")[:9]
    retry_after_s = min(rules.longest_retry_after_s, int(seconds)) if seconds.isdecimal() else 0
    return Reply(verdict, response, retry_after_s=retry_after_s)


def exchange(
    client: httpx2.Client | LocalClient, method: str, url: str, rules: Rules, records: int = 0, **options: Any
) -> Reply:
    """Make one request and classify its outcome. A failure of the network is a reply too, and is not raised."""
    try:
        response = client.request(method, url, **options)
    except httpx2.InvalidURL as error:
        return Reply(Verdict.WRONG_ADDRESS, error=error)
    except httpx2.HTTPError as error:
        may_repeat = rules.may_send_twice or isinstance(error, _NEVER_ARRIVED)
        return Reply(Verdict.LATER if may_repeat else Verdict.UNCLEAR, error=error)
    return classify(response, rules, records)


def outage(post_nothing: Callable[[], Reply]) -> Reply | None:
    """Post an empty request, and return the reply if it shows that the endpoint takes no records at present."""
    reply = post_nothing()
    if reply.verdict is Verdict.ACCEPTED or reply.status == _NOTHING_TO_STORE:
        return None
    if reply.response and (reply.refuses_request or reply.verdict is Verdict.WRONG_ADDRESS):
        return replace(reply, verdict=Verdict.REFUSES_EVERYTHING)
    return reply


def offer(post: Callable[[], Reply], post_nothing: Callable[[], Reply], tries: int = 2) -> Reply:
    """Post records, and return a refusal only if it is about them and not about everything.

    An outage may end between the refusal and the empty request, so a record must be refused twice before it is
    dropped. A sender that makes the second try by itself gives `tries=1`.
    """
    reply = post()
    if not reply.refuses_request:
        return reply
    return outage(post_nothing) or (offer(post, post_nothing, tries - 1) if tries > 1 else reply)
