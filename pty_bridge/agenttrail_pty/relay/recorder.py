"""The relay's recorder: it writes the spool, and keeps alive the companion, the process that delivers the spool."""

import os
import select
import signal
import time

from agenttrail.sending.backoff import Backoff
from agenttrail_pty.relay.keyboard import InputProbe
from agenttrail_pty.relay.terminal_relay import Recorder
from agenttrail_pty.spool.layout import BUSY
from agenttrail_pty.spool.writer import SpoolWriter

CONTROL_FLAG = "--control"  # It tells the companion that `GATE_DESCRIPTOR` leads to the gate.
GATE_DESCRIPTOR = 3
DRAIN_S = 5  # How long the end of a run waits for delivery to a remote collector.
_WAKE_EVERY_S = 0.02
_FIRST_RESTART_S = 0.2
_LONGEST_RESTART_S = 30
_COMPANION_NICENESS = 10
# The terminal is looked at after this long a pause in output and keys, and again each time the pause has doubled.
_FIRST_LOOK_S = 0.2
_LAST_LOOK_S = 3  # After this, only a program that was busy is looked at again, since it may yet begin to read.


class SpoolRecorder(Recorder):
    """Two pipes join us to the companion.

    The wake pipe is its stdin: a byte says that the spool has grown, and the pipe's end says that we have gone. The
    exit pipe is its stdout: it writes nothing there, and the pipe's end tells us that it has gone. Under
    `--control`, a socket joins it to the gate as well.
    """

    def __init__(self, spool: SpoolWriter, companion: list[str], secret: str | None = None) -> None:
        """Only a run under `--control` has a secret. The companion's last argument is the spool."""
        self._spool, self._command, self.path = spool, companion, spool.path
        if secret:
            from agenttrail_pty.relay.gate import Gate

            self.gate = Gate(secret, spool, self.typed)
        self._pid = self._wake_pipe = self._exit_pipe = -1
        self._woken_at = 0.0
        self._restarts = Backoff(_FIRST_RESTART_S, _LONGEST_RESTART_S)
        self._restart_at: float | None = None
        self._probe: InputProbe | None = None
        self._input_state = b""  # What was noted in the present pause.
        self._paused_at = 0.0
        self._typed_at = -_LAST_LOOK_S * 2.0
        self._look_at: float | None = None

    def descriptors(self) -> list[int]:
        own = [each for each in (self._spool.lock, self._wake_pipe, self._exit_pipe) if each >= 0]
        return own + (self.gate.descriptors() if self.gate else [])

    def started(self) -> None:
        self._restart_at, theirs = None, []
        try:
            their_stdin, self._wake_pipe = os.pipe()
            theirs.append(their_stdin)
            self._exit_pipe, their_stdout = os.pipe()
            theirs.append(their_stdout)
            os.set_blocking(self._wake_pipe, False)
            if self.gate:
                theirs.append(self.gate.connect())
            # Signals to our process group must not reach the child before it has left the group.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            try:
                self._pid = os.fork()
                if not self._pid:
                    self._become_companion(*theirs)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        except OSError:
            self.reaped(self._pid)
        for descriptor in theirs:
            os.close(descriptor)

    def _become_companion(self, their_stdin: int, their_stdout: int, their_gate: int | None = None) -> None:
        try:
            os.setsid()
            if their_gate is None:  # On a busy machine, a click must not wait for the agents' builds.
                os.nice(_COMPANION_NICENESS)
            for target, source in enumerate((their_stdin, their_stdout, os.open(os.devnull, os.O_WRONLY))):
                os.dup2(source, target)
            command, first_unwanted = self._command, GATE_DESCRIPTOR
            if their_gate is not None:
                os.set_inheritable(os.dup2(their_gate, GATE_DESCRIPTOR), True)
                command, first_unwanted = [*command[:-1], CONTROL_FLAG, command[-1]], GATE_DESCRIPTOR + 1
            os.closerange(first_unwanted, max(map(int, os.listdir("/dev/fd"))) + 1)
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):  # It ends by itself, soon after us.
                signal.signal(number, signal.SIG_IGN)
            os.execv(command[0], command)
        finally:
            os._exit(1)

    def reaped(self, pid: int) -> None:
        if pid == self._pid:
            for descriptor in {self._wake_pipe, self._exit_pipe} - {-1}:
                os.close(descriptor)
            self._pid = self._wake_pipe = self._exit_pipe = -1
            self._restart_at = time.monotonic() + self._restarts.failed()
            if self.gate:
                self.gate.disconnect()

    def _wake(self) -> None:
        self._woken_at = time.monotonic()
        try:  # noqa: SIM105 (contextlib is slow to import)
            os.write(self._wake_pipe, b".")
        except OSError:  # It is busy, or gone.
            pass

    def output(self, kind: bytes, data: bytes) -> None:
        self._spool.output(kind, data)
        self._begin_pause()
        if time.monotonic() >= self._woken_at + _WAKE_EVERY_S:
            self._wake()

    def watch(self, probe: InputProbe) -> None:
        self._probe = probe
        if self.gate:
            self.gate.probe = probe

    def typed(self) -> None:
        self._spool.typed()
        self._begin_pause()
        self._typed_at = self._paused_at

    def _begin_pause(self) -> None:
        self._paused_at, self._input_state = time.monotonic(), b""
        self._look_at = self._paused_at + _FIRST_LOOK_S

    def _look(self, probe: InputProbe, now: float) -> None:
        """Note how the program takes input, unless that is already noted for this pause."""
        state, pause = probe.look(has_typed=self._paused_at < self._typed_at + _LAST_LOOK_S), now - self._paused_at
        if state and state != self._input_state:
            self._spool.input_state(state)
            self._input_state = state
            self._wake()
        self._look_at = now + min(pause, _LAST_LOOK_S) if pause < _LAST_LOOK_S or state.endswith(BUSY) else None

    def resize(self, size: tuple[int, int]) -> None:
        self._spool.resize(size)

    def run_due(self) -> float | None:
        now = time.monotonic()
        if self._spool.tick_at is not None and now >= self._spool.tick_at:
            self._spool.tick()
            self._wake()
        if self._restart_at is not None and now >= self._restart_at:
            self.started()
        if self._look_at is not None and now >= self._look_at:
            self._look_at = None
            if self._probe:
                self._look(self._probe, now)
        due = [at for at in (self._spool.tick_at, self._restart_at, self._look_at) if at is not None]
        return max(0, min(due) - now) if due else None

    def finish(self, status: int, wait_s: float) -> bool:
        """Close the spool, wait that long at most for the companion, and return whether all was delivered."""
        if self.gate:
            self.gate.disconnect()
            self.gate = None
        self._spool.finish(status)
        self._spool.lock = -1
        deadline = time.monotonic() + wait_s
        for _ in range(2):  # The first companion may be dying just as we check.
            if self._pid < 0 or select.select([self._exit_pipe], [], [], 0)[0]:
                self.reaped(self._pid)
                self.started()
            self._wake()
            if self._exit_pipe >= 0:
                select.select([self._exit_pipe], [], [], max(0, deadline - time.monotonic()))
            if not os.path.exists(self._spool.path):
                return True
        return False
