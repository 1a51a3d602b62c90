import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agenttrail_collector.database import changes
from support.exports import exporter
from support.harnesses.logs import START, event
from support.stack.receivers import Loki
from support.world import PATIENCE_S, eventually, run_async


def test_a_quiet_task_looks_again_after_a_write_or_while_unfinished_and_ends_with_the_rest(world, monkeypatch):
    monkeypatch.setattr(changes, "QUIET_S", 3600)
    monkeypatch.setattr(changes, "_GAP_S", 0)
    monkeypatch.setattr(changes._Poller, "_run", lambda *_: None)  # It would report once at its start.
    stop, unfinished, asked = threading.Event(), [True, True], []

    def is_unfinished():
        asked.append(answer := bool(unfinished and unfinished.pop()))
        return answer

    with world.store() as store, ThreadPoolExecutor() as pool:
        try:
            looks = pool.submit(list, store.changes.follow(stop, is_unfinished))
            eventually(lambda: len(asked) == 3)
            store.send([event("prompt")])
            eventually(lambda: len(asked) == 4)
        finally:
            stop.set()

    assert (len(looks.result()), asked) == (4, [True, True, False, False])


def pollers():
    return [each for each in threading.enumerate() if each.name == "store poller"]


def test_what_another_process_writes_wakes_a_thread_too(world):
    changed, stop = threading.Event(), threading.Event()
    with world.store() as store, world.store() as other, store.changes.waking_thread(changed, stop, poll_s=0.01):
        eventually(changed.is_set)  # The poller's first report.
        changed.clear()
        other.send([event("prompt")])
        try:
            assert changed.wait(PATIENCE_S)
        finally:
            stop.set()


@pytest.mark.parametrize(("writer", "poll_s"), [("this process", 3600), ("another process", 0.01)])
def test_a_write_wakes_a_task(world, writer, poll_s):
    async def follow(store, writing):
        changed = asyncio.Event()
        with store.changes.waking_task(changed, poll_s):
            await asyncio.wait_for(changed.wait(), PATIENCE_S)  # The poller's first report.
            changed.clear()
            await asyncio.to_thread(writing.send, [event("prompt")])
            return await asyncio.wait_for(changed.wait(), PATIENCE_S)

    with world.store() as store, world.store() as other:
        assert run_async(follow(store, store if writer == "this process" else other))


def test_the_poller_does_not_report_a_write_of_this_process_again(world):
    changed, stop = threading.Event(), threading.Event()
    with world.store() as store, world.store() as other, store.changes.waking_thread(changed, stop, poll_s=3600):
        eventually(changed.is_set)
        found = []
        for at, writing in enumerate([store, other]):
            writing.send([event("prompt", at)])
            found.append(store.changes._poller.note_commits())
        stop.set()

    assert found == [False, True]


def test_one_thread_polls_as_often_as_the_most_eager_follower_asks_and_none_without_followers(world):
    stop, before, seen = threading.Event(), len(pollers()), []
    with world.store() as store:
        feed = store.changes
        with feed.waking_thread(threading.Event(), stop, poll_s=60):
            with feed.waking_thread(threading.Event(), stop, poll_s=30):
                seen.append((len(pollers()) - before, feed._poller.interval_s))
            seen.append((len(pollers()) - before, feed._poller.interval_s))
        stop.set()

    assert (seen, len(pollers())) == ([(1, 30), (1, 60)], before)


def test_an_exporter_wakes_for_a_write_and_for_a_copy_that_it_held_back(world, monkeypatch):
    monkeypatch.setattr("agenttrail_collector.export.exporter.QUIET_S", 3600)
    monkeypatch.setattr("agenttrail_collector.export.builder._COPY_WAIT_S", 0.1)
    stop, world.now = threading.Event(), START
    with Loki(clock=lambda: world.now) as loki, exporter(world, "loki", loki.url) as each, ThreadPoolExecutor() as pool:
        pool.submit(each.run, stop)
        try:
            eventually(lambda: each._last_step_worked)
            each._store.send([event("error"), event("prompt", route="hook")])
            eventually(lambda: loki.of("event"))
            world.now += 1
            eventually(lambda: len(loki.of("event")) == 2)
        finally:
            stop.set()

    assert [entry.metadata["event"] for entry in loki.of("event")] == ["error", "prompt"]
