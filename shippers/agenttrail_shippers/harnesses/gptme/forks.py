"""Recognise a conversation that `/fork` copied.

gptme copies the whole folder and marks nothing. Two conversations that open with the same messages, to the
microsecond, share that history, and it belongs to the folder that was made first.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agenttrail_shippers.jsonl import LONG_LINE, first_record
from agenttrail_shippers.values import json_object, text


class _Message(NamedTuple):
    role: object
    timestamp: object
    content: object


def _age(path: str) -> tuple[int, str]:
    """A copy keeps modification times, but every file in it is changed later than the original's oldest."""
    return min(entry.stat(follow_symlinks=False).st_ctime_ns for entry in os.scandir(os.path.dirname(path))), path


def _messages(path: str) -> Iterator[_Message]:
    with open(path, "rb") as file:
        while line := file.readline(LONG_LINE):
            if message := json_object(line):
                yield _Message(message.get("role"), message.get("timestamp"), message.get("content"))


def _shared(one: str, other: str) -> int:
    """Count the opening messages that both have, if a person's is among them."""
    roles = []
    for ours, theirs in zip(_messages(one), _messages(other), strict=False):
        if ours != theirs:
            break
        roles.append(ours.role)
    return len(roles) if "user" in roles else 0


class Forks:
    def __init__(self) -> None:
        self._openings: dict[str, str] = {}

    def _opening(self, path: str) -> str:
        if not self._openings.get(path):
            self._openings[path] = text(first_record(path).get("timestamp"))
        return self._openings[path]

    def origin_of(self, path: str, roots: Iterable[Path]) -> tuple[int, str | None]:
        """Return how many messages this conversation copied, and the name of the one that it copied them from."""
        found: list[tuple[int, str]] = []
        for root in filter(os.path.isdir, map(os.path.realpath, roots)) if self._opening(path) else ():
            for entry in os.scandir(root):
                other = os.path.join(entry.path, os.path.basename(path))
                with suppress(OSError):
                    twin = other != path and not entry.is_symlink() and self._opening(other) == self._opening(path)
                    if twin and _age(other) < _age(path) and (shared := _shared(path, other)):
                        found.append((shared, entry.name))
        return max(found, default=(0, None))
