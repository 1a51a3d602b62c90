"""The relay's recorder: it writes the spool, and keeps alive the process that sends it."""

import os
import select
import signal
import time

from agenttrail.sending.backoff import Backoff
from agenttrail_pty.relay.terminal_relay import Recorder
from agenttrail_pty.spool.writer import SpoolWriter

DRAIN_S = 5  # How long the end of a run waits for delivery to a remote collector.
_RING_EVERY_S = 0.02
_FIRST_RESTART_S = 0.2
_LAST_RESTART_S = 30
_SENDER_NICENESS = 10


class Recording(Recorder):
    """The sender's stdin is a doorbell: a byte says that the spool has grown, and its end that we are gone.

    Its stdout is a pipe on which it writes nothing, whose end tells us that it is gone.
    """

    def __init__(self, spool: SpoolWriter, sender: list[str]) -> None:
        self._spool, self._command = spool, sender
        self._pid = self._bell = self._alive = -1
        self._rung_at = 0.0
        self._restarts = Backoff(_FIRST_RESTART_S, _LAST_RESTART_S)
        self._restart_at: float | None = None

    def descriptors(self) -> list[int]:
        return [each for each in (self._spool.lock, self._bell, self._alive) if each >= 0]

    def started(self) -> None:
        self._restart_at, theirs = None, []
        try:
            bell, self._bell = os.pipe()
            theirs.append(bell)
            self._alive, alive = os.pipe()
            theirs.append(alive)
            os.set_blocking(self._bell, False)
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # Until it has left our group.
            try:
                self._pid = os.fork()
                if not self._pid:
                    self._become_sender(bell, alive)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        except OSError:
            self.reaped(self._pid)
        for descriptor in theirs:
            os.close(descriptor)

    def _become_sender(self, bell: int, alive: int) -> None:
        try:
            os.setsid()
            os.nice(_SENDER_NICENESS)
            for target, source in enumerate((bell, alive, os.open(os.devnull, os.O_WRONLY))):
                os.dup2(source, target)
            os.closerange(3, max(map(int, os.listdir("/dev/fd"))) + 1)
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):  # It ends by itself, soon after us.
                signal.signal(number, signal.SIG_IGN)
            os.execv(self._command[0], self._command)
        finally:
            os._exit(1)

    def reaped(self, pid: int) -> None:
        if pid == self._pid:
            for descriptor in {self._bell, self._alive} - {-1}:
                os.close(descriptor)
            self._pid = self._bell = self._alive = -1
            self._restart_at = time.monotonic() + self._restarts.failed()

    def _ring(self) -> None:
        self._rung_at = time.monotonic()
        try:  # noqa: SIM105 (contextlib is slow to import)
            os.write(self._bell, b".")
        except OSError:  # It is busy, or gone.
            pass

    def output(self, kind: bytes, data: bytes) -> None:
        self._spool.output(kind, data)
        if time.monotonic() >= self._rung_at + _RING_EVERY_S:
            self._ring()

    def resize(self, size: tuple[int, int]) -> None:
        self._spool.resize(size)

    def attend(self) -> float | None:
        now = time.monotonic()
        if self._spool.tick_at is not None and now >= self._spool.tick_at:
            self._spool.tick()
            self._ring()
        if self._restart_at is not None and now >= self._restart_at:
            self.started()
        due = [at for at in (self._spool.tick_at, self._restart_at) if at is not None]
        return max(0, min(due) - now) if due else None

    def finish(self, status: int, wait_s: float) -> bool:
        """Close the spool, wait that long at most for the sender, and return whether all was delivered."""
        self._spool.finish(status)
        self._spool.lock = -1
        deadline = time.monotonic() + wait_s
        for _ in range(2):  # The first sender may be dying as we look.
            if self._pid < 0 or select.select([self._alive], [], [], 0)[0]:
                self.reaped(self._pid)
                self.started()
            self._ring()
            if self._alive >= 0:
                select.select([self._alive], [], [], max(0, deadline - time.monotonic()))
            if not os.path.exists(self._spool.path):
                return True
        return False
