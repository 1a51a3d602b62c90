import threading
from concurrent.futures import ThreadPoolExecutor

from agenttrail_collector.database import changes
from support.exports import exporter
from support.harnesses.logs import START, event
from support.stack.receivers import Loki
from support.world import PATIENCE_S, eventually


def test_a_quiet_task_looks_again_after_a_write_or_while_unfinished_and_ends_with_the_rest(world, monkeypatch):
    monkeypatch.setattr(changes, "QUIET_S", 3600)
    monkeypatch.setattr(changes, "_GAP_S", 0)
    stop, unfinished, asked = threading.Event(), [True, True], []

    def is_unfinished():
        asked.append(answer := bool(unfinished and unfinished.pop()))
        return answer

    with world.store() as store, ThreadPoolExecutor() as pool:
        try:
            looks = pool.submit(list, store.wakeups.looks(stop, is_unfinished))
            eventually(lambda: len(asked) == 3)
            store.send([event("prompt")])
            eventually(lambda: len(asked) == 4)
        finally:
            stop.set()
            store.wakeups.watch(store.path, stop)

    assert (len(looks.result()), asked) == (4, [True, True, False, False])


def test_what_another_process_writes_rings_too(world, monkeypatch):
    monkeypatch.setattr(changes, "_POLL_S", 0.01)
    stop = threading.Event()
    with world.store() as store, world.store() as other, ThreadPoolExecutor() as pool:
        alarm = store.wakeups.alarm()
        pool.submit(store.wakeups.watch, store.path, stop)
        try:
            eventually(alarm.is_set)  # Its first look.
            alarm.clear()
            other.send([event("prompt")])
            assert alarm.wait(PATIENCE_S)
        finally:
            stop.set()


def test_an_exporter_wakes_for_a_write_and_for_a_copy_that_it_held_back(world, monkeypatch):
    monkeypatch.setattr("agenttrail_collector.export.exporter.QUIET_S", 3600)
    monkeypatch.setattr("agenttrail_collector.export.batch._COPY_WAIT_S", 0.1)
    stop, world.now = threading.Event(), START
    with Loki(clock=lambda: world.now) as loki, exporter(world, "loki", loki.url) as each, ThreadPoolExecutor() as pool:
        pool.submit(each.run, stop)
        try:
            eventually(lambda: each._is_reached)
            each._store.send([event("error"), event("prompt", route="hook")])
            eventually(lambda: loki.of("event"))
            world.now += 1
            eventually(lambda: len(loki.of("event")) == 2)
        finally:
            stop.set()
            each.wake.set()

    assert [entry.metadata["event"] for entry in loki.of("event")] == ["error", "prompt"]
