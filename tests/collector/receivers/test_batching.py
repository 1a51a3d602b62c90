"""Light requests share commits, and each is answered only after its own."""

import asyncio
import sqlite3
import threading

import pytest

from agenttrail.errors import Unavailable
from agenttrail.otlp.decoding import Decoded
from agenttrail_collector.receivers.batching import Batcher
from support.world import PATIENCE_S, run_async


def stored_while_a_commit_is_under_way(names, size=1):
    """Return each attempt to commit, and each request's error. `!` is not stored, `?` not decoded, `#` finds a lock."""
    attempts, began, go_on = [], threading.Event(), threading.Event()

    def commit(batch):
        began.set()
        go_on.wait(PATIENCE_S)
        attempts.append("".join(name for each in batch for name in each.refused))
        if "!" in attempts[-1]:
            raise ValueError
        if "#" in attempts[-1]:
            raise Unavailable("It is locked.") from sqlite3.OperationalError()

    def decoder(name):
        return lambda: {}[name] if name == "?" else Decoded(refused={name: 1})

    async def send():
        batcher = Batcher(commit, lambda: 0)
        first = batcher.store(decoder("a"), size)
        await asyncio.to_thread(began.wait, PATIENCE_S)
        answers = [first, *(batcher.store(decoder(name), size) for name in names)]
        await asyncio.sleep(0)
        assert not any(each.done() for each in answers)
        go_on.set()
        await asyncio.wait(answers)
        return [each.exception() and type(each.exception()) for each in answers[1:]]

    errors = run_async(send())
    return attempts, errors


@pytest.mark.parametrize(
    ("names", "attempts", "errors"),
    [
        ("bc", ["a", "bc"], [None, None]),
        ("b!c", ["a", "b!c", "b", "!", "c"], [None, ValueError, None]),
        ("b?c", ["a", "bc"], [None, KeyError, None]),
        ("b#", ["a", "b#"], [Unavailable, Unavailable]),
    ],
)
def test_those_that_wait_share_a_commit_and_a_bad_one_fails_alone(names, attempts, errors):
    assert stored_while_a_commit_is_under_way(names) == (attempts, errors)


def test_a_batch_is_of_bounded_size():
    assert stored_while_a_commit_is_under_way("bcd", size=2**19) == (["a", "bc", "d"], [None] * 3)
