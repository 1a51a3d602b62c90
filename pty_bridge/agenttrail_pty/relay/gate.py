"""The relay's end of the control channel: the last check before a device's keys are written, and the write.

Only `run --control` imports this. The companion verifies signatures and reads the screen, and asks over a socket pair,
a line of JSON at a time. Unlike a pipe, a socket cannot be opened through /proc. Nothing here waits for the companion,
and whatever it does wrong ends its connection and nothing else.
"""

import json
import os
import select
import socket
import termios
from collections.abc import Callable
from typing import Any

from agenttrail.control.runs import id_suffix
from agenttrail_pty.relay.keyboard import InputProbe
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.clock import uptime
from agenttrail_pty.spool.writer import SpoolWriter

_LONGEST_REQUEST_BYTES = 2**18
_READ_BYTES = 2**16
_SECRET_BYTES = 32


def new_secret() -> tuple[str, str]:
    """Return a run's secret, and the end of its recording's id."""
    secret = os.urandom(_SECRET_BYTES).hex()
    return secret, id_suffix(secret)


class Gate:
    def __init__(self, secret: str, spool: SpoolWriter, on_write: Callable[[], None]) -> None:
        self._secret, self._spool, self._on_write = secret, spool, on_write
        self.probe: InputProbe | None = None
        self._socket: socket.socket | None = None
        self._received = b""
        self._inputs = 0  # How often a person has typed or a device has written. A write names the count that it saw.
        self._input_at = 0.0
        self._last_keys = 0  # The length of a device's last write, while no other input has followed it.
        self._unwritten = 0  # How much of that write the terminal has yet to take from the relay.
        # What to record if the companion says no more about the action, and when it was written.
        self._record: dict[str, Any] | None = None
        self._written_at = 0.0

    def descriptors(self) -> list[int]:
        return [self._socket.fileno()] if self._socket else []

    def connect(self) -> int:
        """Return the descriptor for a new companion."""
        self.disconnect()
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        return theirs.detach()

    def disconnect(self) -> None:
        self._write_record()
        if self._socket:
            self._socket.close()
        self._socket, self._received = None, b""

    def passed_on(self, size: int, is_typing: bool) -> None:
        """The relay has written this much to the program: the rest of our keys, or else what the terminal sent."""
        if self._unwritten:
            self._unwritten -= size
            return
        self._last_keys = 0
        if is_typing:
            self._inputs, self._input_at = self._inputs + 1, uptime()

    def serve(self, master: int, sources: list[int], has_keys: bool, pastes: bool) -> bytes:
        """Answer one request, and return any keys that the terminal had no room for.

        Nothing is written while one of `sources` can be read, or while the relay `has_keys` to pass on.
        """
        rest = b""
        try:
            if not (self._socket and (line := self._next_line(self._socket))):
                return rest
            request = json.loads(line)
            if request["op"] == "write":
                keys = request["keys"].encode()
                if request["record"]["showing"] != (self._record or {}).get("showing"):
                    self._write_record()
                if not (result := self._objection(request, sources, has_keys)):
                    result, rest = self._write(master, keys, request["record"])
            else:
                result = self._do(request)
            reply = json.dumps({"id": request["id"], "result": result, **self._state(pastes)}).encode() + b"\n"
            if self._socket.send(reply) < len(reply):
                self.disconnect()
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            self.disconnect()
        return rest

    def _next_line(self, connection: socket.socket) -> bytes:
        """The companion waits for each reply, so a second line is a fault."""
        try:
            data = connection.recv(_READ_BYTES)
        except BlockingIOError:
            return b""
        line, end, more = (self._received + data).partition(b"\n")
        if not data or more or len(line) > _LONGEST_REQUEST_BYTES:
            raise ConnectionError
        self._received = b"" if end else line
        return line if end else b""

    def _state(self, pastes: bool) -> dict[str, object]:
        return {
            "inputs": self._inputs,
            "input_at": self._input_at,
            "mode": self.probe.mode().decode() if self.probe else "",
            "pastes": pastes,
            "unread": bool(self._unwritten or (self._last_keys and self.probe and self.probe.unread_bytes())),
        }

    def _objection(self, request: dict[str, Any], sources: list[int], has_keys: bool) -> str:
        """Return why the keys may not be written now, or nothing. The terminal is looked at last."""
        if request["inputs"] != self._inputs:
            return "typed"
        if not self.probe:
            return "blind"
        if self.probe.mode() == layout.HIDDEN:
            return "hidden"
        if has_keys or self.probe.unread_bytes():
            return "unread"
        if self._spool.has_lost_output:
            return "lost"
        if tuple(request["seen"]) < self._spool.screen_place:
            return "busy"
        if not uptime() < request["deadline"]:
            return "late"
        return "busy" if select.select(sources, [], [], 0)[0] else ""

    def _write(self, master: int, keys: bytes, record: dict[str, Any]) -> tuple[str, bytes]:
        try:
            if self.probe and not self._record:  # An action's first keys must not join what was typed ahead.
                self.probe.discard_open_line()
        except (OSError, termios.error):
            return "blind", b""
        try:
            rest = keys[os.write(master, keys) :]
        except BlockingIOError:
            return "unread", b""
        self._inputs, self._last_keys, self._unwritten = self._inputs + 1, len(keys), len(rest)
        self._input_at = self._written_at = uptime()
        self._record = record
        self._on_write()
        return "written", rest

    def _do(self, request: dict[str, Any]) -> str:
        if request["op"] == "secret":
            return self._secret
        if request["op"] == "record":
            self._write_record()
        elif request["op"] == "take_back" and self._last_keys and self.probe and self.probe.take_back(self._last_keys):
            self._last_keys, self._record = 0, request["record"]
            return "taken"
        return ""

    def _write_record(self) -> None:
        if self._record:
            self._spool.action({"record": self._record, "ago_s": uptime() - self._written_at})
        self._record = None
