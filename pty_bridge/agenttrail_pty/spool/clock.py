"""A recording's clock. It follows the wall clock, but never stands still, goes back, or follows a brief step forward.

Lines settle, questions close and frames are replayed by this time, so it has to keep running whatever is done to the
wall clock. After a step back it runs a little slowly, until the wall clock has caught up.
"""

import time

STEP_S = 2  # A smaller disagreement between two clocks is not a step.
_STEP_LASTS_S = 60  # A step forward is followed once it has lasted for this long.
_RATE_WHILE_AHEAD = 0.9
# Both count the time that the machine was suspended: the first on Linux, the second on macOS.
_UPTIME = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def uptime() -> float:
    """Return the seconds on a clock that all this machine's processes share, and that nobody can set."""
    return time.clock_gettime(_UPTIME)


class Clock:
    def __init__(self, start: tuple[float, float] | None = None) -> None:
        """`start` is a wall time and the uptime at that moment. Two processes with the same one keep the same time."""
        self.start = start or (time.time(), time.clock_gettime(_UPTIME))
        self._now, self._uptime = self.start
        self._wall, self._booted_at = self._now, self._now - self._uptime
        self._step: tuple[float, float] | None = None  # The wall clock and the uptime when a step forward was seen.

    def _step_has_lasted(self, wall: float, uptime: float) -> bool:
        wall_then, uptime_then = self._step or (wall, uptime)
        if abs((wall - wall_then) - (uptime - uptime_then)) > STEP_S:  # It has been stepped again.
            wall_then, uptime_then = wall, uptime
        self._step = wall_then, uptime_then
        return uptime - uptime_then >= _STEP_LASTS_S

    def now(self) -> float:
        wall, uptime = time.time(), time.clock_gettime(_UPTIME)
        passed, self._uptime = max(0, uptime - self._uptime), uptime
        if wall > self._now + passed + STEP_S and not self._step_has_lasted(wall, uptime):
            self._now += passed
        else:
            self._now, self._step = max(wall, self._now + passed * _RATE_WHILE_AHEAD), None
        self._wall, self._booted_at = wall, max(self._booted_at, self._now - uptime)
        return self._now

    def ahead_s(self) -> float:
        """Return how far this clock is ahead of the wall clock."""
        return self.now() - self._wall

    def latest(self) -> float:
        """Return the latest time that a collector's clock may show, whether or not it was stepped along with ours."""
        return max(self.now(), time.time(), self._booted_at + self._uptime)
