import threading
from concurrent.futures import ThreadPoolExecutor

from agenttrail_collector.merging import keep_merging
from support.logs import event
from support.world import eventually


def test_segments_are_merged_between_writes_and_search_finds_the_same(world):
    def segments():
        with store.readers.view() as db:
            return db.execute("SELECT count(DISTINCT segid) FROM words_idx").fetchone()[0]

    stop = threading.Event()
    with world.store() as store, ThreadPoolExecutor() as pool:
        for at in range(20):
            store.send([event("prompt", at, body=f"needle {at}")])
        before, merging = segments(), pool.submit(keep_merging, store, stop)
        try:
            eventually(lambda: segments() == 1)
            for at in range(20, 40):
                store.send([event("prompt", at, body=f"needle {at}")])
            eventually(lambda: segments() < 16)
        finally:
            stop.set()
            store.wakeups.ring()
        merging.result()

    assert (before, len(world.search("needle"))) == (20, 40)
