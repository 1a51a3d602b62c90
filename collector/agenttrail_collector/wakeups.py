"""Wake the tasks that follow the store when this process writes to it, so that an idle collector seldom stirs."""

import threading
from collections.abc import Callable, Iterator

QUIET_S = 5  # A task then looks all the same: for what time alone has changed, and what other processes wrote.
_GAP_S = 0.5


class Wakeups:
    def __init__(self) -> None:
        self._alarms: list[threading.Event] = []

    def alarm(self) -> threading.Event:
        """Return an event that each `ring` sets."""
        self._alarms.append(alarm := threading.Event())
        return alarm

    def ring(self) -> None:
        for alarm in self._alarms:
            alarm.set()

    def ring_at_the_end(self, stop: threading.Event) -> None:
        stop.wait()
        self.ring()

    def looks(self, stop: threading.Event, is_unfinished: Callable[[], object]) -> Iterator[None]:
        """Yield each time that a task should look at the store, twice a second at most."""
        written = self.alarm()
        while not stop.is_set():
            yield
            if not stop.wait(_GAP_S) and not is_unfinished():
                written.wait(QUIET_S - _GAP_S)
            written.clear()
