"""The memory allowed for requests' bodies in flight, on a clock of our own."""

import gzip
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agenttrail.errors import Unavailable
from agenttrail_collector.receivers.bodies import SLOW_S, TIERS, Body, MemoryBudget
from support.world import run_async

SMALL = TIERS[0]


def filled(room, *chunks, encoding="identity"):
    async def fill():
        for chunk in chunks:
            await body.add(chunk)

    body = Body(room, encoding)
    run_async(fill())
    return body


def crowd(room):
    return [filled(room, bytes(SMALL.largest)) for _ in range(SMALL.total // SMALL.largest)]


def test_a_slow_sender_loses_its_room_only_when_another_needs_it():
    now = [0]
    room = MemoryBudget(lambda: now[0])
    arrived, slowest, slow, *_ = crowd(room)
    arrived.finish()
    with pytest.raises(Unavailable):
        filled(room, b"early")
    now[0] += SLOW_S

    assert filled(room, b"late").finish() == b"late"
    assert [len(each.content) for each in (arrived, slowest, slow)] == [SMALL.largest, 0, SMALL.largest]
    assert len(slow.finish()) == SMALL.largest
    with pytest.raises(Unavailable):
        run_async(slowest.add(b"more"))
    with pytest.raises(Unavailable):
        slowest.finish()


def test_a_body_that_grows_or_is_closed_gives_its_room_back():
    growing, closed, *_ = crowd(room := MemoryBudget(lambda: 0))
    run_async(growing.add(b"x"))
    closed.close()

    assert [len(filled(room, bytes(SMALL.largest)).finish()) for _ in range(2)] == [SMALL.largest] * 2
    with pytest.raises(Unavailable):
        filled(room, b"x")


@settings(max_examples=30)
@given(st.lists(st.sampled_from([0, 1, 2**18, 2**19 + 1]), max_size=3), st.sampled_from([1, 7, 2**20]))
def test_gzip_streams_are_inflated_wherever_the_chunks_end(sizes, step):
    wire = b"".join(gzip.compress(b"a" * size) + bytes(size % 2) for size in sizes)
    chunks = [wire[at : at + step] for at in range(0, len(wire), step)]

    assert filled(MemoryBudget(), *chunks, b"", encoding="gzip").finish() == b"a" * sum(sizes)


def test_a_gzip_stream_that_is_cut_short_is_damage():
    with pytest.raises(zlib.error):
        filled(MemoryBudget(), gzip.compress(b"whole")[:-1], encoding="gzip").finish()
