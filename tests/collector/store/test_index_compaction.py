import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from agenttrail_collector.store import index_compaction
from support.harnesses.logs import event
from support.terminals.programs import Recording
from support.world import PATIENCE_S, eventually


def segments(store, index="words"):
    with store.readers.view() as db:
        return db.execute(f"SELECT count(DISTINCT segid) FROM {index}_idx").fetchone()[0]


def write_needles(store, times):
    for at in times:
        store.send([event("prompt", at, body=f"needle {at}")])


@contextmanager
def compacting(store):
    stop = threading.Event()
    task = (pool := ThreadPoolExecutor()).submit(index_compaction.keep_compacting, store, stop)
    try:
        yield
    finally:
        stop.set()
        pool.shutdown(wait=False)
    task.result(PATIENCE_S)


def test_segments_are_merged_between_writes_and_search_finds_the_same(world):
    with world.store() as store:
        write_needles(store, range(20))
        before = segments(store)
        with compacting(store):
            eventually(lambda: segments(store) == 1)
            write_needles(store, range(20, 40))
            eventually(lambda: segments(store) < 16)

    assert (before, len(world.search("needle"))) == (20, 40)


def test_a_collector_merges_the_index_of_terminal_lines_too(world):
    with world.store() as store:
        world.serve("collect", "--retention", "36500d")
        recording = Recording(store)
        for at in range(20):
            recording.lines(at, f"needle {at}")

        eventually(lambda: 0 < segments(store, "line_words") < 16)


def test_a_process_that_holds_the_store_does_not_keep_compaction_from_stopping(world, monkeypatch):
    monkeypatch.setattr("agenttrail.database._BUSY_TIMEOUT_S", 3600)
    tried, catch_up = threading.Event(), index_compaction.catch_up
    with world.store() as store, world.store() as other:
        write_needles(other, range(20))
        monkeypatch.setattr(
            index_compaction, "catch_up", lambda store, _: tried.set() or catch_up(store, threading.Event())
        )
        with other.writing(), compacting(store):
            assert tried.wait(PATIENCE_S)

        with store.writing() as db:  # Its other writers still wait.
            assert db.execute("PRAGMA busy_timeout").fetchone() == (3_600_000,)
