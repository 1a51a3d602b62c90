"""Choose how the collector's threads share the interpreter.

Usually they hand over often: a query gives the interpreter up at each row, and during an import it would wait the
default 5 ms to get it back. While many terminals print, the handovers themselves are the cost, above all between
processors, where the interpreter idles until the next thread wakes. So then they are rarer, and on one processor.
"""

import os
import sys
import threading
from contextlib import suppress

import psutil

from agenttrail_collector.database.changes import Wakeups
from agenttrail_collector.receivers.pacing import Pace

_USUAL_TURN_S = 0.0005
_CROWDED_TURN_S = 0.005


def _confine(processors: set[int]) -> None:
    if sys.platform == "linux":
        for thread in threading.enumerate():
            with suppress(OSError):  # It has just ended.
                os.sched_setaffinity(thread.native_id or 0, processors)


def keep_tuning(pace: Pace, wakeups: Wakeups, stop: threading.Event) -> None:
    if sys.platform == "linux":
        allowed = os.sched_getaffinity(0)
    chosen: set[int] | None = None
    for _ in wakeups.looks(stop, lambda: pace.pause_s):
        crowded = pace.pause_s > 0
        sys.setswitchinterval(_CROWDED_TURN_S if crowded else _USUAL_TURN_S)
        if sys.platform == "linux" and (crowded or chosen):
            chosen = (chosen or {psutil.Process().cpu_num()}) if crowded else None
            _confine(chosen or allowed)
