"""Find this data folder's collector, and have it prove that it is that one before anything is sent to it.

Any program can listen on our port, and other OpenTelemetry collectors do so by default. A running collector leaves a
secret beside its address in the data folder, and signs a challenge with it. The challenge reveals nothing.
"""

import json
import secrets
import socket
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from agenttrail.errors import Unavailable
from agenttrail.sending.address import RunningCollector, is_loopback, running_collector, running_collectors
from agenttrail.sending.credentials import derive

_TIMEOUT_S = 10
_LONGEST_ANSWER = 1000


def proof(secret: str, challenge: str) -> str:
    return derive(secret, "proof", challenge)


def _check_proof(collector: RunningCollector) -> None:
    challenge, given = secrets.token_hex(16), None
    try:
        with closing(HTTPConnection(urlsplit(collector.url).netloc, timeout=_TIMEOUT_S)) as connection:
            connection.request("GET", f"/healthz?challenge={challenge}")
            with suppress(HTTPException, ValueError, TypeError, LookupError):
                given = json.loads(connection.getresponse().read(_LONGEST_ANSWER))["proof"]
    except OSError as error:
        raise Unavailable(f"Cannot reach the collector at {collector.url}: {error.strerror or error}.") from error
    if not collector.secret or given != proof(collector.secret, challenge):
        raise Unavailable(
            f"What listens at {collector.url} has not proved to be this data folder's collector, so nothing is sent. "
            "If you have just upgraded agenttrail, restart the collector."
        )


def _is_listening(url: str) -> bool:
    address = urlsplit(url)
    with suppress(OSError), socket.create_connection((address.hostname, address.port or 0), _TIMEOUT_S):
        return True
    return False


def leads_to_another_program(home: Path, url: str) -> bool:
    """Say whether the URL names a port of this machine that is in use, but not by a collector of this data folder."""
    ours = [collector.port for collector in running_collectors(home)]
    return is_loopback(url) and urlsplit(url).port not in ours and _is_listening(url)


class OwnCollector:
    """Ask for `url` before each request, since another program can take the port as soon as the collector stops."""

    def __init__(self, home: Path, usual_url: str | None = None) -> None:
        """`usual_url` is where the settings would have the collector listen."""
        self._home, self._usual_url = home, usual_url
        self._proved: RunningCollector | None = None

    def url(self) -> str:
        """Return the address of a collector that has given its proof, or raise `Unavailable`."""
        if url := self.url_if_running():
            return url
        raise Unavailable("No collector is running on this data folder. Start `agenttrail up`, or set AGENTTRAIL_URL.")

    def url_if_running(self) -> str | None:
        """Like `url`, but return None if nothing listens at all."""
        if collector := running_collector(self._home):
            if collector != self._proved:
                _check_proof(collector)
                self._proved = collector
            return collector.url
        if self._usual_url and _is_listening(self._usual_url):
            raise Unavailable(
                f"Another program listens at {self._usual_url}. It is not this data folder's collector, so nothing is "
                "sent to it. Give agenttrail another `port` in config.toml, or set AGENTTRAIL_URL to send there."
            )
        return None
