"""Merge the search indexes' segments a little at a time.

Each commit adds a segment. Left to itself, an index merges a whole level inside some later commit. After an import
that level holds large segments, and a live line would wait for them all.
"""

import sqlite3
import threading
from contextlib import suppress
from functools import partial

from agenttrail.errors import Unavailable
from agenttrail_collector.store.writer import Store

_INDEXES = ("words", "line_words")
_PAGES_A_STEP = 16
_GAP_S = 0.3
_LONGEST_WAIT_S = 60
_ROWS_WRITTEN = "SELECT total(seq) FROM sqlite_sequence WHERE name IN ('events', 'lines')"


def merge_some(index: str, pages: int, db: sqlite3.Connection) -> bool:
    """Return whether there was anything to merge."""
    before = db.total_changes
    db.execute(f"INSERT INTO {index} ({index}, rank) VALUES ('merge', ?)", (pages,))
    return db.total_changes - before >= 2


def catch_up(store: Store, stop: threading.Event) -> None:
    """Other writers get at least half of the time. It gives way to another process, which could hold up a stop."""
    for index in _INDEXES:
        for took_s in store.in_steps(partial(merge_some, index, _PAGES_A_STEP), wait=False):
            if stop.wait(took_s):
                return


def keep_merging(store: Store, stop: threading.Event) -> None:
    written, merged_up_to = store.wakeups.alarm(), None
    while not stop.is_set():
        with suppress(Unavailable, sqlite3.Error):  # Ingest reports a store that is out of order.
            with store.readers.view() as db:
                rows = db.execute(_ROWS_WRITTEN).fetchall()
            if rows != merged_up_to:  # Or its own transactions would keep it awake.
                catch_up(store, stop)
                merged_up_to = rows
        if not stop.wait(_GAP_S):
            written.wait(_LONGEST_WAIT_S)
        written.clear()
