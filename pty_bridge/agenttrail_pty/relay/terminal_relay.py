"""Run a program and copy its output, unchanged, to where it would have gone and to a recorder.

With a terminal on both stdin and stdout, the program gets a PTY of its own. Otherwise it keeps our stdin and our
terminal, and only its outputs pass through us: through a pipe, or a PTY if they were going to a terminal.
What is typed goes to the program and nowhere else. Nothing else is written to it, unless the recorder has a gate.
"""

import fcntl
import os
import resource
import select
import signal
import struct
import termios
import time
from tty import CC, IFLAG, LFLAG, OFLAG
from typing import TYPE_CHECKING, Any, NamedTuple

from agenttrail_pty.relay.keyboard import InputProbe, is_typing
from agenttrail_pty.relay.modes import Modes
from agenttrail_pty.relay.monitor import FORWARDED, STATUS, monitor
from agenttrail_pty.spool import layout

if TYPE_CHECKING:  # A run without control never loads it.
    from agenttrail_pty.relay.gate import Gate

_READ_BYTES = 2**16
_BURST_BYTES = 2**10  # After a read of this size, more is probably waiting.
_DEFAULT_SIZE = (120, 30)
_BACKGROUND_POLL_S = 0.1
_MOST_DRAINED_BYTES = 2**21  # This is more than any pipe holds.


class Recorder:
    """The relay reports what happens to this. No method may block or raise. The base class records nothing."""

    gate: "Gate | None" = None

    def started(self) -> None: ...

    def output(self, kind: bytes, data: bytes) -> None: ...

    def resize(self, size: tuple[int, int]) -> None: ...

    def watch(self, probe: InputProbe) -> None:
        """The program has a PTY of its own, at which the probe can look."""

    def typed(self) -> None:
        """A person has typed something for the program."""

    def reaped(self, pid: int) -> None:
        """A child of the relay has ended, and its status has been collected."""

    def run_due(self) -> float | None:
        """Do what is due, and return the seconds until more will be, or None if nothing is planned."""
        return None

    def descriptors(self) -> list[int]:
        """Return the descriptors that a fork must close."""
        return []


class _Output(NamedTuple):
    target: int  # The descriptor to which it is copied.
    kind: bytes  # Its kind of entry in the spool.


def _window(descriptor: int) -> bytes:
    return fcntl.ioctl(descriptor, termios.TIOCGWINSZ, bytes(8))


def screen_size() -> tuple[int, int]:
    """Return the columns and rows of our terminal, or a usual size if there is none."""
    for descriptor in (1, 2):
        if os.isatty(descriptor):
            rows, columns = struct.unpack("HH", _window(descriptor)[:4])
            return (columns, rows) if columns and rows else _DEFAULT_SIZE
    return _DEFAULT_SIZE


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def read_some(descriptor: int) -> bytes | None:
    """Return what is there, which may be nothing, or None at the end."""
    try:
        return os.read(descriptor, _READ_BYTES) or None
    except BlockingIOError:
        return b""
    except OSError:  # How a PTY ends.
        return None


class Relay:
    def __init__(self) -> None:
        self._recorder, self._modes = Recorder(), Modes()
        self._outputs: dict[int, _Output] = {}  # By the descriptor from which we read it.
        self._streams: dict[int, int] = {}  # What the program gets as its descriptors 0, 1 and 2.
        self._master: int | None = None  # Our end of the program's own PTY, if it has one.
        self._cooked: list[Any] | None = None  # Our terminal's settings, while we have it raw.
        self._typed, self._keyboard_open = b"", True
        self._typed_signals: set[int] = set()  # The signals that keys have sent to the program.
        self.write_error: str | None = None  # Why output was lost, unless its reader simply left.
        for descriptor in (0, 1, 2):  # If one is closed, a descriptor of ours would take its number.
            try:
                os.fstat(descriptor)
            except OSError:
                os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
        self._terminals = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]
        interactive = os.isatty(0) and os.isatty(1)
        self._open_channel(1, interactive)
        if interactive:
            self._master, self._streams[0] = next(iter(self._outputs)), self._streams[1]
        if os.path.sameopenfile(1, 2) or (interactive and os.isatty(2)):  # One channel keeps their order.
            self._streams[2] = self._streams[1]
        else:
            self._open_channel(2, False)

    def _open_channel(self, target: int, interactive: bool) -> None:
        """Open the PTY or pipe that the program writes to in place of `target`."""
        if target in self._terminals:
            ours, theirs = os.openpty()
            settings = termios.tcgetattr(target)
            if not interactive:  # The real terminal still translates newlines.
                settings[OFLAG] &= ~termios.OPOST
            termios.tcsetattr(theirs, termios.TCSANOW, settings)
            fcntl.ioctl(theirs, termios.TIOCSWINSZ, _window(target))
        else:
            ours, theirs = os.pipe()
        os.set_blocking(ours, False)
        kind = layout.TERMINAL if interactive else layout.PIPED_OUT if target == 1 else layout.PIPED_ERR
        self._outputs[ours], self._streams[target] = _Output(target, kind), theirs

    @property
    def has_own_terminal(self) -> bool:
        return self._master is not None

    def run(self, command: list[str], environment: dict[str, str], recorder: Recorder) -> int:
        """Return the exit status, or minus the signal that ended the program."""
        self._recorder = recorder
        their_signal_pipe, self._signal_pipe = os.pipe()
        status_pipe, their_status_pipe = os.pipe()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, FORWARDED)
        self._take_terminal()
        if not (monitor_pid := os.fork()):
            try:
                for descriptor in (self._signal_pipe, status_pipe, *self._outputs, *self._recorder.descriptors()):
                    os.close(descriptor)
                terminal = None if self._master is None else self._streams[0]
                monitor(command, environment, mask, self._streams, terminal, their_signal_pipe, their_status_pipe)
            finally:
                os._exit(0)
        try:
            self._offer_probe(monitor_pid)
            for descriptor in {their_signal_pipe, their_status_pipe, *self._streams.values()}:
                os.close(descriptor)
            self._release_stdin()
            wakeup = self._handle_signals()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            self._recorder.started()
            status = self._copy(wakeup, status_pipe)
            self._drain()
            if self._terminals:
                self._write(self._terminals[0], self._modes.undo())
        finally:
            self._give_back_terminal()
        for number in self._typed_signals & {-status, status - 128}:  # A script that called us must stop too.
            signal.signal(number, signal.SIG_IGN)
            os.kill(0, number)
        return status

    def _offer_probe(self, monitor_pid: int) -> None:
        try:
            if self._master is not None:
                self._recorder.watch(InputProbe(self._master, os.ttyname(self._streams[0]), monitor_pid))
        except OSError:  # The PTY has no name in this container.
            pass

    def _note_signal_keys(self, master: int) -> None:
        settings = termios.tcgetattr(master)
        keys = {signal.SIGINT: termios.VINTR, signal.SIGQUIT: termios.VQUIT} if settings[LFLAG] & termios.ISIG else {}
        self._typed_signals |= {number for number, key in keys.items() if settings[CC][key] in self._typed}

    def _release_stdin(self) -> None:
        """Close our copy of stdin, so that whoever writes to it sees the pipe break when the program closes it."""
        if self._master is None:
            null = os.open(os.devnull, os.O_RDONLY)
            os.dup2(null, 0)
            os.close(null)

    def _signal_program(self, number: int, frame: object = None) -> None:
        try:  # noqa: SIM105 (contextlib is slow to import)
            os.write(self._signal_pipe, bytes([number]))
        except OSError:  # The program has ended.
            pass

    def _handle_signals(self) -> int:
        """Forward signals at once, even while a write blocks. Return a descriptor to read the others from."""
        wakeup, wakeup_writer = os.pipe()
        os.set_blocking(wakeup_writer, False)
        signal.set_wakeup_fd(wakeup_writer, warn_on_full_buffer=False)
        for number in (*FORWARDED, *([] if self._master is None else [signal.SIGTSTP])):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._signal_program)
        for number in (signal.SIGCHLD, signal.SIGWINCH, signal.SIGCONT):
            signal.signal(number, lambda *_: None)
        self._resize()
        return wakeup

    def _take_terminal(self) -> None:
        """Make our terminal raw, unless we are a background job."""
        if self._master is None or not self._keyboard_open:
            return
        try:
            if os.tcgetpgrp(0) != os.getpgrp():
                self._cooked = None
                return
        except OSError:  # It is not our controlling terminal, so there are no jobs.
            pass
        try:
            settings = termios.tcgetattr(0)
            self._cooked = self._cooked or termios.tcgetattr(0)
            settings[IFLAG] &= ~(
                termios.BRKINT | termios.ICRNL | termios.IGNCR | termios.INLCR | termios.ISTRIP | termios.IXON
            )
            settings[OFLAG] &= ~termios.OPOST
            settings[LFLAG] &= ~(termios.ECHO | termios.ECHONL | termios.ICANON | termios.IEXTEN | termios.ISIG)
            settings[CC][termios.VMIN], settings[CC][termios.VTIME] = 1, 0
            termios.tcsetattr(0, termios.TCSANOW, settings)
        except termios.error:  # The terminal has gone.
            self._keyboard_open = False

    def _give_back_terminal(self) -> None:
        cooked, self._cooked = self._cooked, None
        try:
            if cooked:
                termios.tcsetattr(0, termios.TCSANOW, cooked)
        except termios.error:
            self._keyboard_open = False

    def _resize(self) -> None:
        try:
            for source, (target, _) in self._outputs.items():
                if target in self._terminals and _window(source) != _window(target):
                    fcntl.ioctl(source, termios.TIOCSWINSZ, _window(target))
                    if self._master is None:  # The program may have asked before we had passed the size on.
                        self._signal_program(signal.SIGWINCH)
            self._recorder.resize(screen_size())
        except OSError:  # The terminal has gone.
            return

    def _stop_with_program(self, number: int) -> None:
        """Stop as the program did, so that the shell gets its prompt back, and continue it when we are continued."""
        for source in list(self._outputs):
            self._pass_on(source)
        self._give_back_terminal()
        if number == signal.SIGSTOP:
            os.kill(os.getpid(), number)
        else:
            handler = signal.signal(number, signal.SIG_DFL)
            os.kill(os.getpid() if self._master is None else 0, number)
            signal.signal(number, handler)
        self._take_terminal()
        self._resize()
        self._signal_program(signal.SIGCONT)

    def _copy(self, wakeup: int, status_pipe: int) -> int:
        while True:
            timeout, master = self._recorder.run_due(), self._master if self._master in self._outputs else None
            if (
                master is not None and self._keyboard_open and not self._cooked
            ):  # `fg` sends no signal to a running job.
                self._take_terminal()
                self._resize()
                timeout = min(timeout or _BACKGROUND_POLL_S, _BACKGROUND_POLL_S)
            keyboard = [0] if master is not None and self._cooked and self._keyboard_open and not self._typed else []
            pending = [master] if master is not None and self._typed else []
            gate = self._recorder.gate
            requests = gate.descriptors() if gate and master is not None else []
            readable, writable, _ = select.select(
                [wakeup, status_pipe, *self._outputs, *keyboard, *requests], pending, [], timeout
            )
            for ready in readable:
                if ready in self._outputs:
                    self._pass_on(ready)
                elif ready == wakeup:
                    self._on_signals(os.read(wakeup, 256))
                elif ready == 0:
                    typed = read_some(0)
                    self._typed, self._keyboard_open = typed or b"", typed is not None
            if self._typed and master in self._outputs and (writable or 0 in readable):
                try:
                    self._note_signal_keys(master)
                    self._pass_keys(master)
                except (OSError, termios.error):  # The program is not reading yet.
                    time.sleep(0.001)
            if gate and requests and requests[0] in readable and master in self._outputs:
                sources = [*self._outputs, status_pipe, *keyboard]
                self._typed += gate.serve(master, sources, bool(self._typed), self._modes.pastes)
            if status_pipe in readable:
                report = os.read(status_pipe, STATUS.size)
                status = STATUS.unpack(report)[0] if report else signal.SIGKILL
                if not os.WIFSTOPPED(status):
                    return os.waitstatus_to_exitcode(status)
                self._stop_with_program(os.WSTOPSIG(status))

    def _pass_keys(self, master: int) -> None:
        size, by_person = os.write(master, self._typed), is_typing(self._typed)
        self._typed = self._typed[size:]
        if by_person:
            self._recorder.typed()
        if self._recorder.gate:
            self._recorder.gate.passed_on(size, by_person)

    def _on_signals(self, numbers: bytes) -> None:
        if signal.SIGCONT in numbers:
            self._take_terminal()
        if signal.SIGCONT in numbers or signal.SIGWINCH in numbers:
            self._resize()
        try:
            while pid := os.waitpid(-1, os.WNOHANG)[0]:  # As PID 1 we inherit every orphan.
                self._recorder.reaped(pid)
        except ChildProcessError:
            return

    def _write(self, target: int, data: bytes) -> bool:
        try:
            write_all(target, data)
        except OSError as error:
            if target not in self._terminals and not isinstance(error, ConnectionError):
                self.write_error = error.strerror
            return False
        return True

    def _pass_on(self, source: int) -> int:
        """Copy what one output has, and return how much that was. Close it if it has ended or its reader has left."""
        (target, kind), data = self._outputs[source], read_some(source)
        if data:
            delivered, more = self._write(target, data), data
            while (
                delivered
                and len(more) >= _BURST_BYTES
                and len(data) < _READ_BYTES
                and (more := read_some(source) or b"")
            ):
                delivered, data = self._write(target, more), data + more  # A PTY gives only 4 kB at a time.
            self._recorder.output(kind, data)
            if target in self._terminals:
                self._modes.feed(data)
        if data is None and source == self._master:  # Closing it would hang up on a program that is still there.
            del self._outputs[source]
        elif data is None or (data and not delivered):
            del self._outputs[source]
            os.close(source)
        return len(data or b"")

    def _drain(self) -> None:
        for source in list(self._outputs):
            left = _MOST_DRAINED_BYTES
            while left > 0 and source in self._outputs and (size := self._pass_on(source)):
                left -= size

    def hand_over(self) -> None:
        """If the program left something running that holds its output, keep copying that from a fork, unrecorded."""
        self._drain()
        if not self._outputs or os.fork():
            return
        try:
            for descriptor in self._recorder.descriptors():
                os.close(descriptor)
            self._recorder = Recorder()
            while self._outputs:
                for ready in select.select([*self._outputs], [], [])[0]:
                    self._pass_on(ready)
        finally:
            os._exit(0)


def exit_as(status: int) -> None:
    """End this process the way that the program ended."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
        os.kill(os.getpid(), -status)
    os._exit(status if status >= 0 else 128 - status)  # PID 1 survives its own signals.
