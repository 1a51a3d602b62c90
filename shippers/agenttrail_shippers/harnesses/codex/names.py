"""The names of threads. Codex appends every thread's to one file, in which the last line for a thread wins."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agenttrail.times import parse_time
from agenttrail_shippers.values import json_object, text

FILE_NAME = "session_index.jsonl"


class Name(NamedTuple):
    title: str
    given_at: float | None


def _signature(path: Path) -> tuple[int, ...]:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_ino, status.st_size, status.st_mtime_ns
    return ()


class Names:
    def __init__(self, paths: Iterable[Path]) -> None:
        self._signatures: dict[Path, tuple[int, ...]] = dict.fromkeys(paths, ())
        self.by_thread: dict[str, Name] = {}

    def refresh(self) -> bool:
        """Read the files again if one has changed, and return whether a name has."""
        signatures = {path: _signature(path) for path in self._signatures}
        if signatures == self._signatures:
            return False
        before, self._signatures, self.by_thread = self.by_thread, signatures, {}
        for path in filter(os.path.isfile, signatures):
            with suppress(OSError), open(path, "rb") as file:
                for entry in map(json_object, file):
                    if title := text(entry.get("thread_name")).strip():
                        self.by_thread[text(entry.get("id"))] = Name(title, parse_time(entry.get("updated_at")))
        return self.by_thread != before
