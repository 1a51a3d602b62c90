"""Retention over a long run, in one process with the shipper, the receiver and the exporters."""

import gc
import os
import random
import sys
from contextlib import ExitStack, closing
from functools import cache

import pytest

from agenttrail import redaction
from agenttrail.settings import Endpoint
from agenttrail_collector.export.exporter import Exporter
from agenttrail_collector.server.metrics import Metrics
from agenttrail_collector.store.retention import expire, purge, retire
from support.exports import KINDS, drain
from support.harnesses.logs import DAY, START, Claude, event
from support.harnesses.signals import Hooks
from support.stack.receivers import Receiver
from support.terminals.programs import Recording


class Drain(Receiver):
    def take(self, path, content_type, body):
        self.requests.clear()
        return 200, ""


def prose(rng, words):
    return rng.randbytes(words * 4).hex(" ", 4)


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def blocks_in_use():
    """Count Python's allocations, without those of the caches that have a bound and take longer than this to fill."""
    cached = type(cache(len))
    for each in gc.get_objects():
        if type(each) is cached and each.cache_parameters()["maxsize"] and each.__module__.startswith("agenttrail"):
            each.cache_clear()
    redaction._clean_hashes.clear()
    gc.collect()
    return sys.getallocatedblocks()


def work_a_day(world, store, day, rng, sessions=4):
    at = day * DAY
    for number in range(sessions):
        log = Claude(world.home, f"{day}-{number}").user(at, f"day{day}x")
        for call in range(10):
            log.call(at + call, f"c{call}", "Bash", {"command": prose(rng, 5)})
            log.result(at + call + 0.5, f"c{call}", prose(rng, 200))
        os.utime(log.reply(at + 20, "Done.").path, (START + at, START + at))
    Recording(store, f"terminal-{day}", at).screen(at, "Go").lines(at, *(prose(rng, 8) for _ in range(100))).end(at)
    Hooks("claude-code", f"hooked-{day}").fire(at, "UserPromptSubmit", prompt="Go").send(world)


@pytest.mark.soak
def test_a_month_stays_flat_in_disk_and_memory(world):
    world.settings, rng, days, blocks = {"retention": "3d"}, random.Random(1), [], []
    with ExitStack() as held:
        store, url = held.enter_context(world.store()), held.enter_context(Drain()).url
        shipper = held.enter_context(world.shipper(store))
        names = ("loki", "tempo", "forward")
        exporters = [
            held.enter_context(closing(Exporter(name, KINDS[name], Endpoint(url=url), store))) for name in names
        ]
        store.observer = Metrics(store, exporters).observe
        for day in range(30):
            world.now = START + day * DAY + 60
            work_a_day(world, store, day, rng)
            shipper.sync()
            for _ in range(2):
                expire(store)
                for each in exporters:
                    drain(each)
                world.now += 3600
            days.append((size_of(world.data), size_of(world.data / "exports")))
            if day in (9, 29):
                blocks.append(blocks_in_use())
        assert all(each.sent > 30 * 40 and each.backlog().records == 0 for each in exporters)

    disk, ledgers = zip(*days, strict=True)
    assert max(disk[20:]) < 1.1 * max(disk[5:15])
    assert max(ledgers[20:]) < 1.1 * max(ledgers[5:15])
    assert blocks[1] - blocks[0] < 1500  # One for each event would be 3,000.
    assert (len(world.sessions()), world.search("day29x"), world.search("day20x")) == (18, ["day29x"] * 4, [])
    assert b"day20x" not in world.stored_text()


def test_a_large_session_goes_in_small_steps_and_can_be_resumed_in_the_middle_of_them(world, monkeypatch):
    monkeypatch.setattr("agenttrail_collector.store.retention._ROWS_AT_A_TIME", 30)
    rng = random.Random(1)
    old = [event("tool_result", at, body=f"zanzibar {prose(rng, 4000)}") for at in range(120)]
    with world.store() as store:
        expire(store)
        empty = size_of(world.data)
        store.send(old)
        before = size_of(world.data)
        world.let_pass(8 * DAY)
        assert retire(store) == 1
        left = []
        for step, _ in enumerate(purge(store)):
            with store.writing() as db:
                left += db.execute("SELECT count(*) FROM events WHERE kind = 'tool_result'").fetchone()
            store.send([event("prompt", 8 * DAY + step, body="Resumed")])

        assert left[:4] == [90, 60, 30, 0]
        assert (world.session("s", "prompts"), world.search("zanzibar")) == ((len(left),), [])
        assert size_of(world.data) - empty < (before - empty) / 20  # While the store is still open.
        assert b"zanzibar" not in world.stored_text()
