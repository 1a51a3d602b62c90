"""Ask the relay's gate, which alone writes to the program."""

import socket
from itertools import count
from typing import Literal

import msgspec

from agenttrail_pty.spool.notes import ActionRecord

_READ_BYTES = 2**12

_Op = Literal["secret", "look", "write", "take_back", "record"]


class RunEnded(Exception):
    """The relay has closed the gate."""


class GateSilent(Exception):
    """The relay has not replied in time. It is suspended, or its own terminal takes no output."""


class GateState(msgspec.Struct):
    id: int
    result: str
    inputs: int  # How often a person has typed or a device has written.
    input_at: float  # The uptime of the last of those.
    mode: str  # One of the modes in `spool/layout.py`.
    pastes: bool  # The program has asked for bracketed paste.
    unread: bool  # The program has yet to read a device's last keys.


class GateClient:
    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._numbers, self._received = connection, count(), b""
        self._unanswered: int | None = None

    def _reply_to(self, number: int) -> GateState:
        self._unanswered = number
        while b"\n" not in self._received:
            if not (data := self._connection.recv(_READ_BYTES)):
                raise RunEnded
            self._received += data
        line, _, self._received = self._received.partition(b"\n")
        self._unanswered = None
        return msgspec.json.decode(line, type=GateState)

    def ask(self, op: _Op, within_s: float | None, **fields: object) -> GateState:
        """No request is sent while an earlier one waits, so none can pile up behind a relay that is suspended."""
        self._connection.settimeout(within_s)
        try:
            if self._unanswered is not None:
                self._reply_to(self._unanswered)
            number = next(self._numbers)
            self._connection.sendall(msgspec.json.encode({"id": number, "op": op, **fields}) + b"\n")
            return self._reply_to(number)
        except TimeoutError:
            raise GateSilent from None
        except OSError:
            raise RunEnded from None

    def write(
        self, keys: str, seen: tuple[int, int], inputs: int, deadline: float, record: ActionRecord, within_s: float
    ) -> GateState:
        """`seen` is the place in the spool up to which the screen was read, and `inputs` the count at the time."""
        return self.ask("write", within_s, keys=keys, seen=seen, inputs=inputs, deadline=deadline, record=record)
