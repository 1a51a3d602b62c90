"""Tell terminals how long to pause between requests, so that fifty of them cost little more than a dozen.

A request costs far more than the frames in it. The advice only spaces requests out: every frame is still sent.
"""

import threading
import time
from collections.abc import Callable, Iterable

from agenttrail.terminal import TerminalRecord

_UNPACED = 12  # This many terminals may print at once without being asked to pause.
_REQUESTS_A_SECOND = 95
_LONGEST_PAUSE_S = 0.4
_BUSY_FOR_S = 2


class Pace:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._printed_at: dict[str, float] = {}

    def _busy(self) -> dict[str, float]:
        since = self._clock() - _BUSY_FOR_S
        return {name: at for name, at in self._printed_at.items() if at > since}

    def note(self, records: Iterable[TerminalRecord]) -> None:
        printing = {each.recording for each in records if each.kind != "terminal_alive"}
        with self._lock:
            self._printed_at = self._busy() | dict.fromkeys(printing, self._clock())

    @property
    def pause_s(self) -> float:
        return min(_LONGEST_PAUSE_S, max(0, len(self._busy()) - _UNPACED) / _REQUESTS_A_SECOND)
