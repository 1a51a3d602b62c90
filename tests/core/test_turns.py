from concurrent.futures import ThreadPoolExecutor

from agenttrail.concurrency import turns
from agenttrail.concurrency.turns import in_turn
from support.world import eventually


def note(notes, name):
    with in_turn(), in_turn():
        notes.append(name)


def test_threads_work_in_the_order_in_which_they_asked(monkeypatch):
    monkeypatch.setattr(turns, "_LONGEST_WAIT_S", 600)
    monkeypatch.setattr(turns, "_queue", [])
    notes = []

    with ThreadPoolExecutor(5) as pool:
        with in_turn():
            for name in range(5):
                pool.submit(note, notes, name)
                eventually(lambda: len(turns._queue) == name + 2)  # noqa: B023 (called at once)
            notes.append("first")
        note(notes, "again")

    assert notes == ["first", 0, 1, 2, 3, 4, "again"]


def test_a_turn_that_never_ends_stops_nobody(monkeypatch):
    monkeypatch.setattr(turns, "_LONGEST_WAIT_S", 0.01)
    notes = []

    with ThreadPoolExecutor(1) as pool, in_turn():
        pool.submit(note, notes, "went ahead").result(timeout=60)

    assert notes == ["went ahead"]
