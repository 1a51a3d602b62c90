"""How a running collector tells the other commands on its data folder where it listens."""

import fcntl
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec

from agenttrail.locks import is_locked

LOOPBACK = ("127.0.0.1", "localhost", "::1")
EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # Each with the loopback address that it includes.
_PATTERN = "server-*.json"


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def url_from_here(host: str, port: int) -> str:
    return f"http://{host_and_port(EVERYWHERE.get(host, host), port)}"


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in LOOPBACK


class Address(NamedTuple):
    """Where a collector listens. Port 0 is picked when it starts."""

    listen: str
    port: int

    @property
    def url(self) -> str:
        return url_from_here(self.listen, self.port)


class RunningCollector(msgspec.Struct, kw_only=True, frozen=True):
    """The stored form of a `server-*.json` file, which the collector keeps locked for as long as it runs."""

    format: int = 1
    listen: str
    port: int
    secret: str = ""  # The collector proves with this who it is. Release 0.1.0 wrote none.

    @property
    def address(self) -> Address:
        return Address(self.listen, self.port)


def _read(path: Path) -> RunningCollector | None:
    """Return what the file says, if its lock shows that the collector is still there."""
    with suppress(OSError, ValueError, msgspec.DecodeError), path.open() as file:
        if is_locked(file):
            return msgspec.json.decode(file.read(), type=RunningCollector)
        if file.read():  # A crash left this file behind. An empty one is new, and is about to be locked.
            path.unlink()
    return None


@contextmanager
def announce(home: Path, listen: str, port: int) -> Iterator[str]:
    """Publish the address for as long as the block runs, and give it the secret of this run of the collector."""
    path, secret = home / _PATTERN.replace("*", str(time.time_ns())), secrets.token_hex(24)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        running = RunningCollector(listen=listen, port=port, secret=secret)
        print(msgspec.json.encode(running).decode(), file=file, flush=True)
        try:
            yield secret
        finally:
            path.unlink(missing_ok=True)


def running_collectors(home: Path) -> Iterator[RunningCollector]:
    return filter(None, map(_read, sorted(home.glob(_PATTERN))))


def running_collector(home: Path) -> RunningCollector | None:
    """Return the collector that has run the longest."""
    return next(running_collectors(home), None)
