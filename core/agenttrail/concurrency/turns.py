"""Let the threads on the way to a viewer work one after another, in the order in which they asked.

Each call of SQLite, RE2 or zstd hands Python's interpreter lock to any other busy thread, and must then wait to get it
back. A commit makes thousands of such calls, so threads that work at once take far longer than they do in turns.

A turn guards nothing. A thread that has waited too long for one, as behind a locked store, goes ahead without it.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_WAIT_S = 0.3

_changed = threading.Condition()
_queue: list[int] = []  # Of threads. The first has the turn.


@contextmanager
def in_turn() -> Iterator[None]:
    if (thread := threading.get_ident()) in _queue:
        yield
        return
    try:
        with _changed:
            _queue.append(thread)
            _changed.wait_for(lambda: _queue[0] == thread, _LONGEST_WAIT_S)
        yield
    finally:
        with _changed:
            _queue.remove(thread)
            _changed.notify_all()
