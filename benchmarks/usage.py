"""Run a command quietly, and print the wall seconds, CPU seconds and peak MiB of all its processes together.

This process adopts any that the command leaves behind, and waits for them too. The memory is the largest sum of the
living processes' own peaks, so a page that two of them share counts twice. Linux starts a child's peak at its parent's,
so the parent must be a process as small as this one.
"""

import ctypes
import os
import resource
import signal
import sys
import time
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_SAMPLE_EVERY_S = 0.05


def _status(pid: int, name: str) -> int:
    """Return a number from a process's status, or 0 if it has ended."""
    with suppress(OSError, IndexError), open(f"/proc/{pid}/status", errors="replace") as status:
        return int(status.read().partition(f"\n{name}:")[2].split()[0])
    return 0


class Descendants:
    def __init__(self) -> None:
        self._parents: dict[int, int] = {}

    def _is_one(self, pid: int) -> bool:
        parent = self._parents.get(pid)
        return parent is not None and (parent == os.getpid() or self._is_one(parent))

    def peak_kib(self) -> int:
        living = {int(name) for name in os.listdir("/proc") if name.isdigit()}
        known = {pid: parent for pid, parent in self._parents.items() if parent in living}  # An orphan has a new one.
        self._parents = {pid: known.get(pid) or _status(pid, "PPid") for pid in living}
        return sum(_status(pid, "VmHWM") for pid in living if self._is_one(pid))


def main(command: list[str]) -> int:
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise SystemExit("Cannot adopt the command's processes.")
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    descendants, peak_kib, statuses = Descendants(), 0, {}
    began, quiet = time.perf_counter(), [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    first = os.posix_spawn(command[0], command, os.environ, file_actions=quiet, setsigmask=[])
    with suppress(ChildProcessError):  # None is left.
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid:
                statuses[pid] = status
            elif not signal.sigtimedwait([signal.SIGCHLD], _SAMPLE_EVERY_S):
                peak_kib = max(peak_kib, descendants.peak_kib())
    wall_s, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(wall_s, used.ru_utime + used.ru_stime, max(peak_kib, used.ru_maxrss) / 2**10)
    return os.waitstatus_to_exitcode(statuses[first])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
