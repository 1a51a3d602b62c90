"""The bridge's connection to the collector, and the check of what arrives on it.

The collector is not trusted. An action counts only if a device that this bridge trusts signed it for this run, with a
ticket that this process gave out in the last few seconds.
"""

import base64
import hmac
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import unquote, urlsplit

import httpx2
import msgspec
from websockets.exceptions import InvalidHandshake, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from agenttrail.control.messages import (
    BRIDGE_PATH,
    LIFE_S,
    MAX_MESSAGE_BYTES,
    Action,
    Hello,
    Offer,
    Offered,
    Outcome,
    Relayed,
    Reported,
    SignedAction,
    TicketGiven,
    TicketWanted,
    read_action,
)
from agenttrail.devices.registry import trusted_device
from agenttrail.errors import AgenttrailError
from agenttrail.sending.address import is_loopback
from agenttrail.sending.backoff import Backoff
from agenttrail.sending.client import without_login
from agenttrail.sending.destination import Destination, read_destination
from agenttrail_pty.spool.clock import uptime

LATE = f"It did not reach the program within {LIFE_S} s, so nothing was written."
_FIRST_RETRY_S = 0.2
_LONGEST_RETRY_S = 3
_LOOK_EVERY_S = 1  # When nothing wakes us.
_QUESTION_GAP_S = 0.05  # Between two looks, while a question is on offer.
_LOOK_GAP_S = (
    0.25  # Otherwise. An agent at work repaints without end, and frames are cheaper to play several at a time.
)
_GOOD_CONNECTION_S = 5  # After a connection that lasted this long, the next is tried at once.
_MOST_REMEMBERED = 100
_FROM_COLLECTOR = msgspec.json.Decoder(TicketWanted | Relayed)
_UNTRUSTED = (
    "This run does not trust this device. A run elsewhere trusts the devices that `agenttrail env --control` printed "
    "before it started."
)


class Desk(Protocol):
    """What is behind a channel. It is called from one thread at a time."""

    def offer(self) -> Offer: ...

    def perform(self, action: Action, device: str, deadline: float) -> Outcome:
        """Write a verified action, unless its showing is over or `uptime()` has passed the deadline."""


class Verifier:
    def __init__(self, home: Path, run: str, desk: Desk) -> None:
        self._home, self._run, self._desk = home, run, desk
        self._key = os.urandom(32)  # No ticket outlives this process.
        self._outcomes: dict[str, Outcome] = {}  # By message, oldest first.

    def _ticket_at(self, milliseconds: str) -> str:
        return f"{milliseconds}.{hmac.new(self._key, milliseconds.encode(), 'sha256').hexdigest()[:32]}"

    def ticket(self) -> str:
        return self._ticket_at(str(int(uptime() * 1000)))

    def take(self, signed: SignedAction) -> Outcome:
        """A message that comes again gets its first outcome. One that is forgotten has no showing left to use."""
        if not (device := trusted_device(self._home, signed.device)):
            return Outcome("refused", _UNTRUSTED)
        if not device.verifies(signed.signed_bytes(), signed.signature):
            return Outcome("refused", "That is not this device's signature.")
        if signed.message not in self._outcomes:
            self._outcomes[signed.message] = self._perform(signed, device.name)
            if len(self._outcomes) > _MOST_REMEMBERED:
                del self._outcomes[next(iter(self._outcomes))]
        return self._outcomes[signed.message]

    def _perform(self, signed: SignedAction, device: str) -> Outcome:
        try:
            action = read_action(signed)
        except AgenttrailError as error:
            return Outcome("refused", str(error))
        if action.run != self._run:
            return Outcome("refused", "That was signed for another run.")
        milliseconds = action.ticket.partition(".")[0]
        if not hmac.compare_digest(action.ticket.encode(), self._ticket_at(milliseconds).encode()):
            return Outcome("refused", "The ticket is not this bridge's, which may have restarted. Nothing was written.")
        deadline = int(milliseconds) / 1000 + min(LIFE_S, action.within_ms / 1000)
        return self._desk.perform(action, device, deadline) if uptime() < deadline else Outcome("refused", LATE)


class _Connection(ClientConnection):
    def handshake(self, *arguments: Any, **options: Any) -> None:
        """Follow no redirect, which would take the run's secret to a place that the user did not name."""
        try:
            super().handshake(*arguments, **options)
        except InvalidStatus as error:
            raise InvalidHandshake(str(error)) from None


def _connect(destination: Destination) -> ClientConnection:
    """A login in the URL takes the token's header, as it does for OTLP."""
    url = destination.verified_url()
    address, authorization = urlsplit(url), f"Bearer {destination.token}"
    if address.username:
        login = unquote(f"{address.username}:{address.password or ''}")
        authorization = f"Basic {base64.b64encode(login.encode()).decode()}"
    return connect(
        f"ws{without_login(url).removeprefix('http')}{BRIDGE_PATH}",
        additional_headers={"Authorization": authorization},
        proxy=None if is_loopback(url) else True,
        ssl=httpx2.create_ssl_context() if address.scheme == "https" else None,
        create_connection=_Connection,
        compression=None,
        max_size=MAX_MESSAGE_BYTES,
        close_timeout=1,
    )


class Channel:
    def __init__(self, home: Path, run: str, secret: str, desk: Desk) -> None:
        self._home, self._hello, self._desk = home, Hello(run, secret), desk
        self._verifier = Verifier(home, run, desk)
        self._lock = threading.Lock()  # It is held while the desk is in use, and until what that gave has been sent.
        self._woken = threading.Event()
        self._offered: Offer | None = None

    def wake(self) -> None:
        """The offer may have changed."""
        self._woken.set()

    def finish(self, within_s: float) -> None:
        """Let an action be reported, since the program may have ended because of it."""
        self._lock.acquire(timeout=within_s)

    def run(self, stopped: Callable[[], bool] = lambda: False) -> None:
        """Connect again after any failure. A collector that has no such route is like one that is down."""
        backoff = Backoff(_FIRST_RETRY_S, _LONGEST_RETRY_S)
        while not stopped():
            began = time.monotonic()
            with suppress(Exception), _connect(read_destination(self._home)) as connection:
                self._serve(connection, stopped)
            if time.monotonic() > began + _GOOD_CONNECTION_S:
                backoff.succeeded()
            time.sleep(backoff.failed())

    def _serve(self, connection: ClientConnection, stopped: Callable[[], bool]) -> None:
        _send(connection, self._hello)
        self._offered, closed = None, threading.Event()
        offering = threading.Thread(
            target=self._keep_offering, args=(connection, lambda: closed.is_set() or stopped()), daemon=True
        )
        offering.start()
        try:
            for message in connection:
                request = _FROM_COLLECTOR.decode(message)
                if isinstance(request, TicketWanted):
                    _send(connection, TicketGiven(request.request, self._verifier.ticket()))
                    continue
                with self._lock:
                    outcome = self._verifier.take(request.signed)
                    self._send_offer(connection)  # Whoever hears the outcome must not find the old offer.
                    _send(connection, Reported(request.request, outcome))
        finally:
            closed.set()
            self.wake()
            connection.close()
            offering.join()

    def _send_offer(self, connection: ClientConnection) -> None:
        if (offer := self._desk.offer()) != self._offered:
            _send(connection, Offered(offer))
            self._offered = offer
            if offer.action:  # Loading it now saves the first click that time.
                import_module("cryptography.hazmat.primitives.asymmetric.ec")

    def _keep_offering(self, connection: ClientConnection, is_over: Callable[[], bool]) -> None:
        """However this ends, the connection ends too, so that no page is left with an old offer."""
        with suppress(OSError, WebSocketException), connection:
            while not is_over():
                self._woken.clear()
                with self._lock:
                    self._send_offer(connection)
                time.sleep(_QUESTION_GAP_S if self._offered and self._offered.question else _LOOK_GAP_S)
                self._woken.wait(_LOOK_EVERY_S)


def _send(connection: ClientConnection, message: msgspec.Struct) -> None:
    connection.send(msgspec.json.encode(message), text=True)
