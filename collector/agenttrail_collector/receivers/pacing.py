"""Tell terminals how long to pause between requests, so that hundreds of them cost little more than dozens.

A request costs far more than the frames in it. The advice only spaces requests out: every frame is still sent.
"""

import time
from collections.abc import Callable, Collection, Iterable

from agenttrail.terminal import TerminalRecord

_UNPACED = 12  # This many terminals may print at once without being asked to pause.
_REQUESTS_A_SECOND = 450
_LONGEST_PAUSE_S = 0.5
_UNWATCHED_FACTOR = 4
_LONGEST_UNWATCHED_PAUSE_S = 0.3  # Its lines and questions still arrive within a second.
_BUSY_FOR_S = 2
_LEAST_COMMIT_GAP_S = 0.02
_LONGEST_COMMIT_GAP_S = 0.085


class Pace:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._printed_at: dict[str, float] = {}  # It is replaced whole, so threads share it without a lock.
        self._noted_at = float("-inf")
        self.watched: Collection[str] = ()  # The recordings that some viewer is showing live.

    def note(self, records: Iterable[TerminalRecord]) -> None:
        now, printing = self._clock(), {each.recording for each in records if each.kind != "terminal_alive"}
        busy = {name: at for name, at in self._printed_at.items() if at > now - _BUSY_FOR_S}
        self._printed_at, self._noted_at = busy | dict.fromkeys(printing, now), now

    @property
    def pause_s(self) -> float:
        busy = len(self._printed_at) if self._clock() < self._noted_at + _BUSY_FOR_S else 0
        return min(_LONGEST_PAUSE_S, max(0, busy - _UNPACED) / _REQUESTS_A_SECOND)

    def pause_for(self, records: Iterable[TerminalRecord]) -> float:
        """Return the pause for the sender of these. A terminal that nobody watches leaves more time to the others."""
        pause_s, recordings = self.pause_s, {each.recording for each in records}
        if not recordings or not recordings.isdisjoint(self.watched):
            return pause_s
        return max(pause_s, min(_LONGEST_UNWATCHED_PAUSE_S, _UNWATCHED_FACTOR * pause_s))

    def commit_gap_s(self) -> float:
        """Return the least time between two commits of terminals' output."""
        return min(_LONGEST_COMMIT_GAP_S, max(_LEAST_COMMIT_GAP_S, self.pause_s))
