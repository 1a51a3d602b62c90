"""Bound the bytes of the requests that are in flight, over HTTP and gRPC together.

A body is charged for the bytes that have arrived, after decompression, so neither a declared length nor a slow sender
takes room that it does not use. Bodies of each size have room of their own, so small ones never wait for large ones.
"""

import asyncio
import ctypes
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from agenttrail.errors import AgenttrailError, Unavailable
from agenttrail_collector.receivers.limits import MAX_REQUEST_BYTES, size_limit_message


class Tier(NamedTuple):
    """A class of bodies by size, with a budget of its own."""

    largest: int  # The size of one body.
    total: int  # The size of all the bodies in the tier together.


TIERS = (Tier(2**16, 8 * 2**20), Tier(2 * 2**20, 32 * 2**20), Tier(MAX_REQUEST_BYTES, 80 * 2**20))
SLOW_S = 5  # A body that has been arriving for this long loses its room to any other that needs it.
WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}
_PIECE_BYTES = 2**18
_M_MMAP_THRESHOLD = -3  # From glibc's malloc.h.
_MAPPED_FROM_BYTES = 2**20
_NO_ROOM = "The collector has no room for this request while it works on others. Try again shortly."


class _Charge(NamedTuple):
    tier: Tier
    size: int


class TooLarge(AgenttrailError):
    """The request is past a limit. Its sender should split it."""


@cache
def _return_freed_blocks_to_system() -> None:
    """Once it has seen large blocks, glibc keeps the freed ones for each thread, which adds up to over 100 MB."""
    if sys.platform == "linux":
        with suppress(AttributeError):  # Another C library.
            ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _MAPPED_FROM_BYTES)


class MemoryBudget:
    """Counts the bytes that the bodies in each tier hold, and evicts a slow one when another needs its room."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.RLock()
        self._used = dict.fromkeys(TIERS, 0)
        self._held: dict[Body, _Charge] = {}
        self._arriving: dict[Body, float] = {}  # When each began to arrive, the oldest first.

    def admit(self, body: "Body") -> None:
        with self._lock:
            self._arriving[body] = self._clock()

    def _uncharge(self, body: "Body") -> None:
        tier, size = self._held.pop(body, _Charge(TIERS[0], 0))
        self._used[tier] -= size

    def _slowest(self, tier: Tier) -> "Body | None":
        slow = (body for body, since in self._arriving.items() if self._clock() >= since + SLOW_S)
        return next((body for body in slow if body in self._held and self._held[body].tier == tier), None)

    def append(self, body: "Body", piece: bytes) -> None:
        """A body that does not fit gives up its room at once, so one of several that compete always gets through."""
        with self._lock:
            size = len(body.content) + len(piece)
            tier = next(each for each in TIERS if size <= each.largest)
            if tier == TIERS[-1]:
                _return_freed_blocks_to_system()
            self._uncharge(body)
            while body in self._arriving and self._used[tier] + size > tier.total:
                self.release(self._slowest(tier) or body)
            if body not in self._arriving:
                raise Unavailable(_NO_ROOM)
            body.content += piece
            self._held[body] = _Charge(tier, size)
            self._used[tier] += size

    def mark_complete(self, body: "Body") -> None:
        """The body has arrived, and keeps its room until it is released."""
        with self._lock:
            if self._arriving.pop(body, None) is None:
                raise Unavailable(_NO_ROOM)

    def release(self, body: "Body") -> None:
        with self._lock:
            self._uncharge(body)
            self._arriving.pop(body, None)
            body.content = bytearray()


class Body:
    """One request's bytes. Close it once they are dealt with.

    Its methods raise TooLarge, Unavailable if there is no room, and zlib.error.
    """

    def __init__(self, budget: MemoryBudget, encoding: str = "identity") -> None:
        self.content = bytearray()
        self._budget = budget
        self._window_bits = WINDOW_BITS.get(encoding)
        self._inflater: zlib._Decompress | None = None  # Set while a compressed stream is under way.
        budget.admit(self)

    def _inflated(self, chunk: bytes, window_bits: int) -> Iterator[bytes]:
        """gzip allows several streams in a row, with zeros after each."""
        while self._inflater or (chunk := chunk.lstrip(b"\0")):
            inflater = self._inflater or zlib.decompressobj(window_bits)
            piece = inflater.decompress(chunk, _PIECE_BYTES)
            self._inflater, chunk = (
                (None, inflater.unused_data) if inflater.eof else (inflater, inflater.unconsumed_tail)
            )
            yield piece
            if not chunk and len(piece) < _PIECE_BYTES:
                return

    async def add(self, chunk: bytes) -> None:
        for count, piece in enumerate(self._inflated(chunk, self._window_bits) if self._window_bits else [chunk]):
            if len(self.content) + len(piece) > MAX_REQUEST_BYTES:
                raise TooLarge(size_limit_message(MAX_REQUEST_BYTES))
            self._budget.append(self, piece)
            if count:
                await asyncio.sleep(0)  # A few bytes can take long to inflate, and other requests share this thread.

    def finish(self) -> bytearray:
        self._budget.mark_complete(self)
        if self._inflater:
            raise zlib.error("The compressed stream was cut short.")
        return self.content

    def close(self) -> None:
        self._budget.release(self)
