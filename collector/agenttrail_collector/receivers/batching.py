"""Store light requests in batches, on one thread, so that many small ones cost little more than one.

The requests that arrive during one commit share the next. Each is answered only after its commit, and one that cannot
be stored fails alone.
"""

import asyncio
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from agenttrail.concurrency.turns import in_turn
from agenttrail.otlp.decoding import Decoded

# A batch is closed once it has reached either of these.
_MOST_RECORDS = 5000
_MOST_BYTES = 2**20


@dataclass(eq=False)
class _Request:
    decode: Callable[[], Decoded | None]
    size: int
    answer: asyncio.Future[Decoded | None]
    decoded: Decoded | None = None
    error: Exception | None = None


def _answer(requests: Sequence[_Request]) -> None:
    for each in requests:
        if each.answer.cancelled():
            continue
        if each.error:
            each.answer.set_exception(each.error)
        else:
            each.answer.set_result(each.decoded)


class Batcher:
    def __init__(self, commit: Callable[[Sequence[Decoded]], None], gap_s: Callable[[], float]) -> None:
        """`gap_s` gives the least time from a batch that has terminal records to the next batch."""
        self._commit, self._gap_s = commit, gap_s
        self._thread, self._lock = ThreadPoolExecutor(1, "otlp-batches"), threading.Lock()
        self._waiting: deque[_Request] = deque()
        self._is_working = False

    def store(self, decode: Callable[[], Decoded | None], size: int) -> asyncio.Future[Decoded | None]:
        """Return what `decode` gives, once that is committed. It gives None for a request that is not light."""
        request = _Request(decode, size, asyncio.get_running_loop().create_future())
        with self._lock:
            self._waiting.append(request)
            if not self._is_working:
                self._thread.submit(self._work)
                self._is_working = True
        return request.answer

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._is_working = False
                    return
            with in_turn():
                began, batch = time.monotonic(), self._decode_batch()
                self._store([each for each in batch if each.decoded])
            for loop in {each.answer.get_loop() for each in batch}:  # HTTP and gRPC each have their own.
                with suppress(RuntimeError):  # The loop has just closed.
                    loop.call_soon_threadsafe(_answer, [each for each in batch if each.answer.get_loop() is loop])
            if any(each.decoded and each.decoded.terminal for each in batch):
                time.sleep(max(0, began + self._gap_s() - time.monotonic()))

    def _decode_batch(self) -> list[_Request]:
        batch, records, size = [], 0, 0
        while self._waiting and records < _MOST_RECORDS and size < _MOST_BYTES:
            batch.append(request := self._waiting.popleft())
            try:
                request.decoded = decoded = request.decode()
            except Exception as error:
                request.error = error
            else:
                records += len(decoded.events) + len(decoded.terminal) + len(decoded.bookmarks) if decoded else 0
                size += request.size
        return batch

    def _store(self, requests: Sequence[_Request]) -> None:
        try:
            self._commit([each.decoded for each in requests if each.decoded])
        except Exception as error:
            # A store that is locked or full is no one request's fault, and each try could wait long for the lock.
            if len(requests) == 1 or isinstance(error.__cause__, sqlite3.OperationalError):
                for each in requests:
                    each.error = error
            else:
                for each in requests:
                    self._store([each])
