"""Compact the search indexes, by merging their segments a little at a time.

Each commit adds a segment. Left to itself, an index merges a whole level inside some later commit. After an import
that level holds large segments, and a live line would wait for them all.
"""

import sqlite3
import threading
from contextlib import suppress
from functools import partial

from agenttrail.errors import Unavailable
from agenttrail_collector.database.changes import latest_cursor
from agenttrail_collector.database.search_index import EVENT_INDEX, LINE_INDEX
from agenttrail_collector.store.writer import Store

_INDEXES = (EVENT_INDEX, LINE_INDEX)
_PAGES_A_STEP = 16
_GAP_S = 0.3
_QUIET_S = 60


def catch_up(store: Store, stop: threading.Event) -> None:
    """Other writers get at least half of the time. It does not wait for another process, which could hold up a stop."""
    for index in _INDEXES:
        for took_s in store.in_steps(partial(index.compact, pages=_PAGES_A_STEP), wait=False):
            if stop.wait(took_s):
                return


def keep_compacting(store: Store, stop: threading.Event) -> None:
    compacted_through = None
    for _ in store.changes.follow(stop, gap_s=_GAP_S, quiet_s=_QUIET_S):
        with suppress(Unavailable, sqlite3.Error):  # Ingest reports a store that is out of order.
            with store.readers.view() as db:
                cursors = [latest_cursor(db, index.table) for index in _INDEXES]
            if cursors != compacted_through:  # Its own transactions wake it too, and must not cause more.
                catch_up(store, stop)
                compacted_through = cursors
