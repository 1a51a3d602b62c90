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
from agenttrail.sending.address import Address, RunningCollector, is_loopback, running_collector, running_collectors
from agenttrail.sending.credentials import derive, send_token

_TIMEOUT_S = 10
_LONGEST_ANSWER_BYTES = 1000
_NOT_RUNNING = "No collector is running on this data folder. Start `agenttrail up`, or set AGENTTRAIL_URL."


def proof(secret: str, challenge: str) -> str:
    return derive(secret, "proof", challenge)


def _check_proof(collector: RunningCollector) -> None:
    url, challenge, given = collector.address.url, secrets.token_hex(16), None
    try:
        with closing(HTTPConnection(urlsplit(url).netloc, timeout=_TIMEOUT_S)) as connection:
            connection.request("GET", f"/healthz?challenge={challenge}")
            with suppress(HTTPException, ValueError, TypeError, LookupError):
                given = json.loads(connection.getresponse().read(_LONGEST_ANSWER_BYTES))["proof"]
    except OSError as error:
        raise Unavailable(f"Cannot reach the collector at {url}: {error.strerror or error}.") from error
    if not collector.secret or given != proof(collector.secret, challenge):
        raise Unavailable(
            f"What listens at {url} has not proved to be this data folder's collector, so nothing is sent. "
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
    """The destination when the user has named none."""

    def __init__(self, home: Path, token: str | None = None, usual: Address | None = None) -> None:
        """`token` is the one in the settings, and `usual` is where they would have the collector listen."""
        self._home = home
        self._token = token
        self._usual = usual
        self._proved: RunningCollector | None = None

    @property
    def token(self) -> str:
        return self._token or send_token(self._home)

    @property
    def is_running(self) -> bool:
        return running_collector(self._home) is not None

    @property
    def address(self) -> Address:
        """Where the collector listens, or else would. Another program may be there, so this is only for showing."""
        if running := running_collector(self._home):
            return running.address
        if not self._usual:
            raise Unavailable(_NOT_RUNNING)
        return self._usual

    @property
    def url(self) -> str:
        return self.address.url

    def verified_address(self, must_run: bool = True) -> Address:
        """Return an address that may be given data or a token, or raise `Unavailable`.

        Ask before each request, because another program can take the port as soon as the collector stops. Without
        `must_run`, the usual address will also do while nothing listens there.
        """
        if running := running_collector(self._home):
            if running != self._proved:
                _check_proof(running)
                self._proved = running
            return running.address
        usual = self._usual
        if usual and usual.port and _is_listening(usual.url):
            raise Unavailable(
                f"Another program listens at {usual.url}. It is not this data folder's collector, so nothing is "
                "sent to it. Give agenttrail another `port` in config.toml, or set AGENTTRAIL_URL to send there."
            )
        if must_run or not usual:
            raise Unavailable(_NOT_RUNNING)
        return usual

    def verified_url(self, must_run: bool = True) -> str:
        return self.verified_address(must_run).url
