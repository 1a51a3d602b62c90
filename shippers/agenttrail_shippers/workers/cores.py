"""Count the cores that this process may use."""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")


def usable_cores(cgroup: Path = _CGROUP) -> int:
    """A container often sees all the machine's cores, and is held to fewer by a quota."""
    cores = os.cpu_count() or 1
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):  # Without a quota the file is missing, or begins with `max`.
        quota, period = map(int, (cgroup / "cpu.max").read_text().split())
        return min(cores, math.ceil(quota / period))
    return cores
