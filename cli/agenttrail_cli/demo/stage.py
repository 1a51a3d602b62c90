"""The clock and the terminal of a simulated agent.

The clock may start in the past. It then runs as fast as it can until it reaches the present, so that the demo has
something to show from its first second.
"""

import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from agenttrail.events import Session
from agenttrail_collector.store.writer import Store
from agenttrail_pty.delivery.linking import Link
from agenttrail_pty.delivery.sender import Sender
from agenttrail_pty.spool.layout import PIPED_OUT
from agenttrail_pty.spool.reader import Entry, SpoolReader
from agenttrail_pty.spool.writer import SpoolWriter
from agenttrail_shippers.harnesses import agent_sources
from agenttrail_shippers.source import Machine

HOST = "simulation"
_SCREEN = (80, 22)
_HEARTBEAT_S = 10
_SETTLES_S = 4  # A screen that has stood still for this long has nothing more to deliver.


class FrameRate(NamedTuple):
    """The seconds between two frames."""

    live_s: float
    past_s: float


SMOOTH = FrameRate(0.125, 2)


class Stopped(Exception):
    pass


class _RetimedReader(SpoolReader):
    """Dates entries by the simulated clock. The spool is read before each move of that clock, so `now` is right."""

    now = 0.0

    def entries(self, budget: int) -> Iterator[Entry]:
        return (entry._replace(ts=self.now) for entry in super().entries(budget))


class _Terminal:
    """A real spool, delivered by the real sender."""

    def __init__(self, machine: Machine, store: Store, session: Session, ticket: str, now: float) -> None:
        header: dict[str, object] = {"command": ["simulated-agent"], "cwd": session.project, "ticket": ticket}
        self.spool, self._store = SpoolWriter(str(machine.home), header | {"started_at": now}, _SCREEN), store
        reader = _RetimedReader.claim(Path(self.spool.path))
        assert reader, "Nothing else reads this folder."
        self._reader, self._sender, self._beat_at = reader, Sender(reader, machine, agent_sources), now
        self._sender.linker.links.append(Link(session, now, now))
        self._sender.linker.by_process = True

    def deliver(self, now: float) -> None:
        self._reader.now = now
        self.spool.tick()
        while self._sender.step(self._store):
            pass
        if now >= self._beat_at:
            self._beat_at = now + _HEARTBEAT_S
            self._sender.heartbeat(self._store, now)

    def exit(self, now: float, status: int) -> None:
        self._reader.now = now
        self.spool.finish(status)
        while not self._sender.done:
            self._sender.step(self._store)
        self._reader.delete()
        self._reader.close()


class Stage:
    def __init__(
        self, store: Store, stop: threading.Event, now: float, pace: float = 1, rate: FrameRate = SMOOTH
    ) -> None:
        """Everything takes `pace` times as long as its story says."""
        self.store, self.now, self._stop, self._pace = store, now, stop, pace
        self._rate = rate
        self._terminal: _Terminal | None = None

    @property
    def has_terminal(self) -> bool:
        return self._terminal is not None

    def open_terminal(self, machine: Machine, session: Session, ticket: str) -> None:
        self._terminal = _Terminal(machine, self.store, session, ticket, self.now)

    def close_terminal(self, status: int = 0) -> None:
        if self._terminal:
            self._terminal.exit(self.now, status)
        self._terminal = None

    def show(self, text: str) -> None:
        if self._terminal:
            self._terminal.spool.output(PIPED_OUT, text.encode())

    def frames(self, seconds: float, every_s: float = 0) -> Iterator[None]:
        """Let time pass, and yield whenever the screen could be drawn anew."""
        end = self.now + seconds * self._pace
        while self.now < end:
            yield
            step = end - self.now
            if self._terminal:
                self._terminal.deliver(self.now)
                is_live = self.now > time.time() - self._rate.past_s
                step = max(every_s, self._rate.live_s if is_live else self._rate.past_s)
            self.now = min(end, self.now + step)
            if self._stop.wait(max(0, self.now - time.time())):
                raise Stopped

    def wait(self, seconds: float) -> None:
        for span_s, every_s in ((min(seconds, _SETTLES_S), 1), (seconds - _SETTLES_S, _HEARTBEAT_S)):
            for _ in self.frames(span_s, every_s):
                pass
