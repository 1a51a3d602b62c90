"""The small process between the relay and the program. It starts the program, signals it and reports on it.

In a PTY it leads the new session. The kernel ignores Ctrl-Z for a process group with no parent in its session,
so a program that led the session itself could never be suspended.

Without a PTY, all three share a process group. The monitor then sees which signals went to the whole group,
as Ctrl-C does, so that the program does not get them a second time from the relay.
"""

import errno
import fcntl
import os
import select
import signal
import struct
import termios

FORWARDED = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
)
STATUS = struct.Struct("i")  # A wait status.
_TO_THE_GROUP = (signal.SIGHUP, signal.SIGTSTP, signal.SIGCONT)


def _execute(command: list[str], environment: dict[str, str], mask: set[int | signal.Signals]) -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
        signal.signal(number, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    try:
        try:
            os.execvpe(command[0], command, environment)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            os.execve("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *command], environment)  # A script with no `#!`.
    except (OSError, ValueError) as error:
        missing = not isinstance(error, OSError) or isinstance(error, FileNotFoundError)
        os.write(2, os.fsencode(f"agenttrail: {command[0]}: {'command not found' if missing else error}\n"))
        os._exit(127 if missing else 126)


def _send(child: int, number: int, own_group: bool) -> None:
    if not own_group and number in signal.sigpending():
        signal.sigwait([number])  # It reached us, so it reached the program too.
    elif own_group and number in _TO_THE_GROUP:
        os.killpg(child, number)
    else:
        os.kill(child, number)


def monitor(
    command: list[str],
    environment: dict[str, str],
    mask: set[int | signal.Signals],
    streams: dict[int, int],
    terminal: int | None,
    signal_pipe: int,
    status_pipe: int,
) -> None:
    """Start the program and stay until it ends. Call this in a fresh fork, with `FORWARDED` blocked.

    `streams` maps the program's descriptors to ours. The relay writes to `signal_pipe` the signals to send, a byte
    each, and reads a `STATUS` from `status_pipe` whenever the program stops or ends.
    """
    if terminal is not None:
        os.setsid()
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
    wakeup, wakeup_writer = os.pipe()
    os.set_blocking(wakeup_writer, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wakeup_writer, warn_on_full_buffer=False)
    if not (child := os.fork()):
        if terminal is not None:
            os.setpgid(0, 0)
            os.tcsetpgrp(terminal, os.getpid())
        for target, source in streams.items():
            os.dup2(source, target)
        _execute(command, environment, mask)
    for descriptor in {0, 1, 2, *streams.values()} - {terminal}:  # A pipe must close when the program closes it.
        os.close(descriptor)
    relay, watched = os.getppid(), [wakeup, signal_pipe]
    while True:
        pid, status = os.waitpid(child, os.WNOHANG | os.WUNTRACED | os.WCONTINUED)
        if pid and os.WIFCONTINUED(status):
            if signal_pipe in watched:
                os.kill(relay, signal.SIGCONT)  # Someone else may have continued the program alone.
        elif pid:
            if terminal is not None and not os.WIFSTOPPED(status) and os.isatty(terminal):
                os.tcsetpgrp(terminal, os.getpid())  # Otherwise our exit would hang up what it left running.
            if signal_pipe in watched:
                os.write(status_pipe, STATUS.pack(status))
            if not os.WIFSTOPPED(status):
                return
        else:
            for ready in select.select(watched, [], [])[0]:
                numbers = os.read(ready, 64)
                if ready == signal_pipe and not numbers:  # The relay was killed.
                    watched, numbers = [wakeup], bytes([signal.SIGHUP, signal.SIGCONT])
                for number in numbers if ready == signal_pipe else b"":
                    _send(child, number, own_group=terminal is not None)
