"""A worker: it reads the logs that it is lent, in that order, and sends their events a parcel at a time.

It writes no file, so it can be killed at any moment. It ends as soon as the shipper's end of the socket closes.
"""

import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from multiprocessing.connection import Connection
from queue import Queue, SimpleQueue

from agenttrail.concurrency.worker_process import connection_to_owner
from agenttrail_shippers.logs.portions import Portion, open_reader, prepare_for_batches, read_portion
from agenttrail_shippers.source import Source
from agenttrail_shippers.workers.messages import Loan, Orders, Parcel

_PARCELS_AHEAD = 2  # Reading waits when this many are ready, besides the one that is being sent.
_LEAST_PORTIONS_SHARE = 4  # A portion may fill this part of a parcel though less is left, since each has a cost.


class _Worker:
    def __init__(self, shipper: Connection, budget: int) -> None:
        self._shipper, self._budget = shipper, budget
        self._sources: dict[str, Source] = {}
        self._loans: SimpleQueue[Loan] = SimpleQueue()
        self._recalled: set[str] = set()
        self._outbox: Queue[bytes] = Queue(_PARCELS_AHEAD)
        self._parcel, self._room = Parcel([], []), budget

    def receive_orders(self) -> None:
        while True:
            orders: Orders = self._shipper.recv()
            self._sources.update((source.name, source) for source in orders.sources)
            self._recalled.update(orders.recalled)
            for loan in orders.loans:
                self._loans.put(loan)

    def send_parcels(self) -> None:
        while True:
            self._shipper.send_bytes(self._outbox.get())

    def _post(self) -> None:
        self._outbox.put(pickle.dumps(self._parcel, pickle.HIGHEST_PROTOCOL))
        self._parcel, self._room = Parcel([], []), self._budget

    def _portions(self, loan: Loan) -> Iterator[Portion]:
        """Stop short of the end where the reader asks for a pause, which only the shipper can give it."""
        source = self._sources[loan.source]
        source.read_index()
        with closing(open_reader(source, loan.path, loan.saved)) as reader:
            while not reader.done and loan.path not in self._recalled:
                portion = read_portion(loan.path, reader, max(self._room, self._budget // _LEAST_PORTIONS_SHARE))
                if portion.resume_at is not None:
                    return
                yield portion

    def _read(self, loan: Loan) -> None:
        try:
            for portion in self._portions(loan):
                self._parcel.portions.append(portion)
                self._room -= portion.spent
                if portion.is_last:
                    return
                if self._room <= 0:
                    self._post()
        except Exception:  # The shipper will meet the same error, and is the one to report it.
            pass
        self._parcel.returned.append(loan.path)

    def read_loans(self) -> None:
        self._post()
        while True:
            self._read(self._loans.get())
            if self._room <= 0 or self._loans.empty():
                self._post()


def _exit_after(task: Callable[[], None]) -> None:
    try:
        task()
    finally:
        os._exit(1)


def main() -> None:
    prepare_for_batches()
    worker = _Worker(connection_to_owner(), budget=int(sys.argv[1]))
    for task in (worker.receive_orders, worker.send_parcels):
        threading.Thread(target=_exit_after, args=(task,)).start()
    _exit_after(worker.read_loans)


if __name__ == "__main__":
    main()
