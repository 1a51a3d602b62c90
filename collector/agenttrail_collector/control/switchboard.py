"""The bridges that are connected, each with its latest offer. Use it on the event loop."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count

import msgspec
from starlette.websockets import WebSocket, WebSocketDisconnect

from agenttrail.control.messages import (
    LIFE_S,
    Hello,
    Offer,
    Offered,
    Outcome,
    Relayed,
    Reported,
    SignedAction,
    TicketGiven,
    TicketWanted,
)
from agenttrail.control.runs import proves
from agenttrail.errors import NotFound, Unavailable

_HELLO_S = 10
_REPORT_S = LIFE_S + 1  # A write at the last moment still has to be reported.
_POLICY_VIOLATION = 1008
_LONGEST_ID = 100
_FROM_BRIDGE = msgspec.json.Decoder(Offered | TicketGiven | Reported)
_NOT_CONNECTED = (
    "That run is not connected: it has ended, was not started with --control, or cannot reach the collector."
)
_NO_REPORT = "The run did not say whether it was written. Look at its terminal before you try again."

_Reply = TicketGiven | Reported


class _Line:
    """The connection of one run's bridge."""

    def __init__(self, socket: WebSocket) -> None:
        self._socket, self._numbers = socket, count()
        self._waiting: dict[int, asyncio.Future[_Reply | None]] = {}
        self.offer: Offer | None = None

    async def ask(self, signed: SignedAction | None, within_s: float) -> _Reply | None:
        """Send the action, or else ask for a ticket. Return the reply, or None if there was none in time."""
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        request = Relayed(number, signed) if signed else TicketWanted(number)
        try:
            async with asyncio.timeout(within_s):
                await self._socket.send_text(msgspec.json.encode(request).decode())
                return await self._waiting[number]
        except (TimeoutError, WebSocketDisconnect, RuntimeError):  # The last is for a socket that has been closed.
            return None
        finally:
            del self._waiting[number]

    def answer(self, number: int, reply: _Reply | None) -> None:
        if (waiting := self._waiting.get(number)) and not waiting.done():
            waiting.set_result(reply)

    def hang_up(self) -> None:
        for number in self._waiting:
            self.answer(number, None)


class Switchboard:
    def __init__(self) -> None:
        self._lines: dict[str, _Line] = {}
        self._watchers: set[asyncio.Event] = set()

    def offers(self) -> list[Offer]:
        return [line.offer for line in self._lines.values() if line.offer]

    @contextmanager
    def watching(self) -> Iterator[asyncio.Event]:
        """Give an event that is set whenever the offers may have changed."""
        self._watchers.add(changed := asyncio.Event())
        try:
            yield changed
        finally:
            self._watchers.remove(changed)

    def _announce(self) -> None:
        for changed in self._watchers:
            changed.set()

    def _line(self, run: str) -> _Line:
        if run not in self._lines:
            raise NotFound(_NOT_CONNECTED)
        return self._lines[run]

    async def ticket(self, run: str) -> str:
        if not isinstance(reply := await self._line(run).ask(None, LIFE_S), TicketGiven):
            raise Unavailable(f"The run did not respond within {LIFE_S} s, so nothing was written.")
        return reply.ticket

    async def relay(self, run: str, signed: SignedAction) -> Outcome:
        reply = await self._line(run).ask(signed, _REPORT_S)
        return reply.outcome if isinstance(reply, Reported) else Outcome("unknown", _NO_REPORT)

    async def serve_bridge(self, socket: WebSocket) -> None:
        """Serve an accepted connection until it ends. Whatever breaks the protocol ends it."""
        with suppress(WebSocketDisconnect):
            with suppress(TimeoutError, KeyError, msgspec.DecodeError):  # A binary message has no key for its text.
                hello = msgspec.json.decode(await asyncio.wait_for(socket.receive_text(), _HELLO_S), type=Hello)
                if len(hello.run) <= _LONGEST_ID and proves(hello.secret, hello.run):
                    await self._serve_run(hello.run, socket)
            await socket.close(_POLICY_VIOLATION)

    async def _serve_run(self, run: str, socket: WebSocket) -> None:
        """A run that connects again takes the place of its earlier connection, which may have died unnoticed."""
        line = self._lines[run] = _Line(socket)
        try:
            while self._lines.get(run) is line:
                message = _FROM_BRIDGE.decode(await socket.receive_text())
                if not isinstance(message, Offered):
                    line.answer(message.request, message)
                elif message.offer.run == run:
                    line.offer = message.offer
                    self._announce()
                else:
                    return
        finally:
            line.hang_up()
            if self._lines.get(run) is line:
                del self._lines[run]
            self._announce()
