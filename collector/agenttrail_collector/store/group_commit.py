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
class _Share(Generic[T]):
    items: Sequence[T]
    written: bool = False


class GroupCommit(Generic[T]):
    def __init__(self, commit: Callable[[Sequence[T]], None]) -> None:
        self._commit, self._changed = commit, threading.Condition()
        self._waiting: list[_Share[T]] = []
        self._busy, self._began_at = False, float("-inf")

    def write(self, items: Sequence[T]) -> None:
        """Return once these are committed. If a group fails, each member tries alone and gets its own error."""
        own = _Share(items)
        with self._changed:
            self._waiting.append(own)
            self._changed.wait_for(lambda: own.written or not self._busy)
            if group := self._waiting if own in self._waiting else []:
                self._busy = True
                self._changed.wait(self._began_at + _LEAST_GAP_S - time.monotonic())  # Others join meanwhile.
                self._waiting, self._began_at = [], time.monotonic()
        if group:
            try:
                with suppress(Exception):
                    self._commit([item for each in group for item in each.items])
                    for each in group:
                        each.written = True
            finally:
                with self._changed:
                    self._busy = False
                    self._changed.notify_all()
        if not own.written:
            self._commit(items)
