"""The names that this machine has had. A Mac's name changes with its network, and a program keeps its first one."""

import socket
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from agenttrail_shippers.logs.checkpoints import machine_name
from agenttrail_shippers.source import Machine

FILE_NAME = "hostnames"


class Hostnames:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._names: set[str] = set()
        with suppress(OSError):
            self._names.update((home / FILE_NAME).read_text("utf-8", "replace").splitlines())
        self._note_present_name()

    def _note_present_name(self) -> None:
        if (name := socket.gethostname()) not in self._names:
            self._names.add(name)
            with suppress(OSError), (self._home / FILE_NAME).open("a", encoding="utf-8", errors="replace") as file:
                file.write(f"{name}\n")

    @cached_property
    def _saved_name(self) -> str:
        return machine_name(self._home)

    def scope_of(self, host: str, session_id: str) -> str:
        """Return the scope that the session has in its log. This machine's shipper goes by its saved name."""
        self._note_present_name()
        return Machine(self._saved_name if host in self._names else host, self._home, self._home).scope(session_id)
