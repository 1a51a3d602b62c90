"""A busy exporter hands its packing to a worker, and the endpoint cannot tell."""

import psutil
import pytest

from agenttrail_collector.export.packing import lanes
from support.exports import drain, exporter
from support.harnesses.logs import event
from support.stack.receivers import Loki
from support.world import eventually

pytestmark = pytest.mark.soak


def workers():
    return [
        each for each in psutil.Process().children() if "agenttrail_collector.export.packing.worker" in each.cmdline()
    ]


def store_errors(world, times):
    with world.store() as store:
        store.send([event("error", at, status="error", body="private") for at in times])


@pytest.fixture
def busy(world, monkeypatch):
    """An exporter without text whose worker is ready, and its endpoint."""
    monkeypatch.setattr(lanes, "_OWN_SHARE", 0)
    monkeypatch.setattr(lanes, "_EXCESS_WORTH_A_WORKER_S", 0)
    with (
        Loki(clock=lambda: world.now) as loki,
        exporter(world, "loki", loki.url, with_text=False) as each,
        each._lanes.using_a_worker(),
    ):
        eventually(lambda: (each.step(), each._lanes._is_worker_ready)[1])
        yield each, loki
    assert (loki.problems, workers()) == ([], [])


def received(loki):
    return sorted(each.metadata["event_id"] for each in loki.of("event"))


def test_a_worker_packs_each_record_once_and_on_the_same_terms(world, busy, monkeypatch):
    each, loki = busy
    monkeypatch.delattr(lanes, "Packer")
    store_errors(world, range(2000))

    drain(each)

    assert received(loki) == sorted(f"error-{at}" for at in range(2000))
    assert not any("private" in entry.line for entry in loki.entries)


def test_a_worker_that_is_killed_costs_no_record(world, busy):
    each, loki = busy
    store_errors(world, range(2000))
    each.step()
    [worker] = workers()

    worker.kill()
    drain(each)

    assert received(loki) == sorted(f"error-{at}" for at in range(2000))


def test_a_worker_ends_when_the_work_is_little_again(busy, monkeypatch):
    each, _ = busy
    assert len(workers()) == 1
    monkeypatch.setattr(lanes, "_OWN_SHARE", 1000)

    eventually(lambda: (each.step(), not workers())[1])
