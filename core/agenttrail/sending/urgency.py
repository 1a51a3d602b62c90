"""Let the threads on the way to a viewer run ahead of those that can wait.

Each call of SQLite, RE2 or zstd hands Python's interpreter lock to any other busy thread, and must then wait to get it
back. A commit makes thousands of such calls, so it takes several times as long beside an exporter as it does alone.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_WAIT_S = 0.1
_LEAST_SHARE = 0.4  # Of the time, for a thread that gives way, however much urgent work there is.


class _Own(threading.local):
    is_urgent = False
    runs_until = 0.0


_own = _Own()
_changed = threading.Condition()
_urgent_threads: set[int] = set()


@contextmanager
def urgent() -> Iterator[None]:
    if _own.is_urgent:
        yield
        return
    _own.is_urgent = True
    _urgent_threads.add(threading.get_ident())
    try:
        yield
    finally:
        _own.is_urgent = False
        with _changed:
            _urgent_threads.remove(threading.get_ident())
            _changed.notify_all()


def give_way() -> None:
    """Wait a little for the urgent work of other threads to end. Call it between small pieces of work."""
    if _urgent_threads and not _own.is_urgent and (began := time.monotonic()) >= _own.runs_until:
        with _changed:
            is_clear = _changed.wait_for(lambda: not _urgent_threads, _LONGEST_WAIT_S)
        if not is_clear:
            _own.runs_until = began + _LONGEST_WAIT_S / (1 - _LEAST_SHARE)
