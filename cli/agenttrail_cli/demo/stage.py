"""The clock and the terminal of a simulated agent.

The clock may start in the past. It then runs as fast as it can until it reaches the present, so that the demo has
something to show from its first second.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from agenttrail.control.messages import ActionKind, OfferedQuestion
from agenttrail.events import Session
from agenttrail_cli.demo.desk import SimulatedDesk, Taken
from agenttrail_collector.store.writer import Store
from agenttrail_pty.control.channel import Channel
from agenttrail_pty.delivery.linking import Link
from agenttrail_pty.delivery.sender import Sender
from agenttrail_pty.relay.gate import new_secret
from agenttrail_pty.spool.layout import PIPED_OUT
from agenttrail_pty.spool.reader import Entry, SpoolReader
from agenttrail_pty.spool.writer import SpoolWriter
from agenttrail_shippers.harnesses import agent_sources
from agenttrail_shippers.source import Machine

HOST = "simulation"
_SCREEN = (80, 22)
_HEARTBEAT_S = 10
_LOOKS_FOR_STOP_S = 0.5
_SETTLES_S = 4  # A screen that has stood still for this long has nothing more to deliver.


class FrameRate(NamedTuple):
    """The seconds between two frames."""

    live_s: float
    past_s: float


SMOOTH = FrameRate(0.125, 2)


class Stopped(Exception):
    pass


class Interrupted(Exception):
    """A device has interrupted the turn."""


class _RetimedReader(SpoolReader):
    """Dates entries by the simulated clock. The spool is read before each move of that clock, so `now` is right."""

    now = 0.0

    def entries(self, budget: int) -> Iterator[Entry]:
        return (entry._replace(ts=self.now) for entry in super().entries(budget))


class _Terminal:
    """A real spool, delivered by the real sender, and a real channel to the collector."""

    def __init__(self, machine: Machine, store: Store, session: Session, number: int, now: float) -> None:
        header: dict[str, object] = {"command": ["simulated-agent"], "cwd": session.project, "started_at": now}
        secret, suffix = new_secret()
        self.spool = SpoolWriter(str(machine.home), header | {"ticket": f"DEMO-{number}"}, _SCREEN, id_suffix=suffix)
        reader = _RetimedReader.claim(Path(self.spool.path))
        assert reader, "Nothing else reads this folder."
        self._reader, self._sender, self._beat_at = reader, Sender(reader, machine, agent_sources), now
        self._sender.linker.links.append(Link(session, now, now))
        self._sender.linker.by_process, self._sender.pane = True, {"tmux": f"%{number}"}
        self.desk, self._store, self._is_over = SimulatedDesk(self.spool.id, session.key), store, False
        self._channel = Channel(store.path.parent, self.spool.id, secret, self.desk)

    def connect(self, stop: threading.Event) -> None:
        self._connection = threading.Thread(target=self._channel.run, args=[lambda: self._is_over or stop.is_set()])
        self._connection.daemon = True
        self._connection.start()

    def offer(self, action: ActionKind | None, question: OfferedQuestion | None) -> Taken | None:
        if taken := self.desk.show(action, question):
            self.spool.action({"record": msgspec.to_builtins(taken.record), "ago_s": 0})
        self._channel.wake()
        return taken

    def disconnect(self) -> None:
        self._is_over = True
        self._channel.wake()
        self._connection.join()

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
        self.disconnect()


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

    def open_terminal(self, machine: Machine, session: Session, number: int) -> None:
        """`number` is that of its ticket and of its pane."""
        self._terminal = _Terminal(machine, self.store, session, number, self.now)
        self._terminal.connect(self._stop)

    def close_terminal(self, status: int = 0) -> None:
        if self._terminal:
            self._terminal.exit(self.now, status)
        self._terminal = None

    def show(self, text: str) -> None:
        if self._terminal:
            self._terminal.spool.output(PIPED_OUT, text.encode())

    def _offer(self, action: ActionKind | None, question: OfferedQuestion | None = None) -> Taken | None:
        return self._terminal.offer(action, question) if self._terminal else None

    def _sleep_until(self, moment: float) -> bool:
        """Return early if a device acts, and say whether one has."""
        has_taken = self._terminal.desk.has_taken if self._terminal else threading.Event()
        while not self._stop.is_set():
            if has_taken.wait(min(_LOOKS_FOR_STOP_S, max(0, moment - time.time()))) or time.time() >= moment:
                self.now = max(self.now, min(moment, time.time()))
                return has_taken.is_set()
        if self._terminal:
            self._terminal.disconnect()
        raise Stopped

    def _pass(self, seconds: float, every_s: float) -> Iterator[None]:
        end = self.now + seconds * self._pace
        while self.now < end:
            yield
            step = end - self.now
            if self._terminal:
                self._terminal.deliver(self.now)
                is_live = self.now > time.time() - self._rate.past_s
                step = max(every_s, self._rate.live_s if is_live else self._rate.past_s)
            if self._sleep_until(min(end, self.now + step)):
                return

    def _stand_still(self, seconds: float) -> None:
        for span_s, every_s in ((min(seconds, _SETTLES_S), 1), (seconds - _SETTLES_S, _HEARTBEAT_S)):
            for _ in self._pass(span_s, every_s):
                pass

    def _check_interruption(self) -> None:
        if self._terminal and self._terminal.desk.has_taken.is_set():
            self._offer(None)
            raise Interrupted

    def begin_turn(self) -> None:
        """From here on a device can interrupt, and whatever lets time pass may raise `Interrupted`."""
        self._offer("interrupt")

    def end_turn(self) -> None:
        self._offer(None)

    def frames(self, seconds: float) -> Iterator[None]:
        """Let time pass, and yield whenever the screen could be drawn anew."""
        yield from self._pass(seconds, 0)
        self._check_interruption()

    def wait(self, seconds: float) -> None:
        self._stand_still(seconds)
        self._check_interruption()

    def wait_for_answer(self, text: str, options: Sequence[str], seconds: float) -> int | None:
        """Return the option that a device chose within that time, if any did."""
        if self._offer("answer", OfferedQuestion(text, [*options], False, False, False)):
            self._offer(None)
            raise Interrupted
        self._stand_still(seconds)
        taken = self._offer("interrupt")
        if taken and self._terminal:
            self._terminal.spool.typed()
        return taken.option if taken else None

    def wait_for_reply(self, seconds: float) -> str | None:
        self._offer("reply")
        self._stand_still(seconds)
        taken = self._offer(None)
        return taken.record.body if taken else None
