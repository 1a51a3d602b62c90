"""How a running collector tells the other commands on its data folder where it listens."""

import fcntl
import json
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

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


class RunningCollector(NamedTuple):
    listen: str
    port: int
    secret: str  # With which it proves who it is. Release 0.1.0 wrote none.

    @property
    def url(self) -> str:
        return url_from_here(self.listen, self.port)


def _read(path: Path) -> RunningCollector | None:
    """Return the address in the file, if its lock shows that the collector is still there."""
    with suppress(OSError, ValueError), path.open() as file:
        if is_locked(file):
            address = json.load(file)
            return RunningCollector(address["listen"], address["port"], address.get("secret", ""))
        if file.read():  # Left by a crash. An empty one is about to be locked.
            path.unlink()
    return None


@contextmanager
def announce(home: Path, listen: str, port: int) -> Iterator[str]:
    """Give the secret of this run of the collector."""
    path, secret = home / _PATTERN.replace("*", str(time.time_ns())), secrets.token_hex(24)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        print(json.dumps({"format": 1, "listen": listen, "port": port, "secret": secret}), file=file, flush=True)
        try:
            yield secret
        finally:
            path.unlink(missing_ok=True)


def running_collectors(home: Path) -> Iterator[RunningCollector]:
    return filter(None, map(_read, sorted(home.glob(_PATTERN))))


def running_collector(home: Path) -> RunningCollector | None:
    """Return the collector that has run the longest."""
    return next(running_collectors(home), None)
