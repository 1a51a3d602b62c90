import threading
from concurrent.futures import ThreadPoolExecutor

from agenttrail_collector import wakeups
from support.logs import event
from support.world import eventually


def test_a_quiet_task_looks_again_after_a_write_or_while_unfinished_and_ends_with_the_rest(world, monkeypatch):
    monkeypatch.setattr(wakeups, "QUIET_S", 3600)
    monkeypatch.setattr(wakeups, "_GAP_S", 0)
    stop, unfinished, asked = threading.Event(), [True, True], []

    def is_unfinished():
        asked.append(answer := bool(unfinished and unfinished.pop()))
        return answer

    with world.store() as store, ThreadPoolExecutor() as pool:
        pool.submit(store.wakeups.ring_at_the_end, stop)
        try:
            looks = pool.submit(list, store.wakeups.looks(stop, is_unfinished))
            eventually(lambda: len(asked) == 3)
            store.send([event("prompt")])
            eventually(lambda: len(asked) == 4)
        finally:
            stop.set()

    assert (len(looks.result()), asked) == (4, [True, True, False, False])
