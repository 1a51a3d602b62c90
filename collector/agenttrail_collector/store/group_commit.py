"""Let callers that arrive during one commit share the next, so that many small writes cost little more than one."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")
_LEAST_GAP_S = 0.02


@dataclass(eq=False)
class _Write(Generic[T]):
    items: Sequence[T]
    committed: bool = False


class GroupCommit(Generic[T]):
    def __init__(self, commit: Callable[[Sequence[T]], None]) -> None:
        self._commit, self._changed = commit, threading.Condition()
        self._waiting: list[_Write[T]] = []
        self._busy, self._began_at = False, float("-inf")

    def write(self, items: Sequence[T]) -> None:
        """Return once these are committed. If a group fails, each member tries alone and gets its own error."""
        write = _Write(items)
        with self._changed:
            self._waiting.append(write)
            self._changed.wait_for(lambda: write.committed or not self._busy)
            # The first caller to find no commit under way makes the next one, for all who are waiting.
            group = self._waiting if write in self._waiting else []
            if group:
                self._busy = True
                self._changed.wait(self._began_at + _LEAST_GAP_S - time.monotonic())  # Others join meanwhile.
                self._waiting, self._began_at = [], time.monotonic()
        if group:
            try:
                with suppress(Exception):
                    self._commit([item for each in group for item in each.items])
                    for each in group:
                        each.committed = True
            finally:
                with self._changed:
                    self._busy = False
                    self._changed.notify_all()
        if not write.committed:
            self._commit(items)
