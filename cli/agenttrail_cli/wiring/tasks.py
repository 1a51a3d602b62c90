"""Run long-lived tasks side by side until a signal or a failure stops them."""

import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

Task = Callable[[threading.Event], None]


def stop_on_signals() -> threading.Event:
    """Return an event that Ctrl-C or SIGTERM sets. A second signal ends the process at once."""
    stop = threading.Event()

    def handle(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        threading.Thread(target=stop.set).start()  # The interrupted code may hold the event's lock.

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop


def run_together(tasks: Sequence[Task], stop: threading.Event) -> None:
    """Run each task on a thread. When one ends the others are stopped, and its error is raised."""
    with ThreadPoolExecutor(len(tasks)) as pool:
        futures = [pool.submit(task, stop) for task in tasks]
        for future in futures:
            future.add_done_callback(lambda _: stop.set())
        stop.wait()
    for future in futures:
        future.result()
