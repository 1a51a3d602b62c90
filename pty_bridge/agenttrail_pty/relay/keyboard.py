"""Tell when a person types, and whether the program waits for it. What is typed is never kept."""

import fcntl
import os
import re
import select
import struct
import termios
from tty import LFLAG

from agenttrail_pty.spool import layout

# What a terminal sends by itself: focus, answers to the program's queries, and the mouse's movement and wheel.
_REPORTS = (
    rb"(?:\x1b(?:\[(?:[IO]|[?>=][\d;]*(?:[cnuRS]|\$y)|[\d;]+(?:[Rnt]|\$y)|<(?:3[2-9]|[4-9]\d|\d{3});\d+;\d+[Mm])"
    rb"|[\]P_][^\x07\x1b]*(?:\x07|\x1b\\)))+"
)
# The kernel's functions in which a thread sleeps for something other than a terminal.
_OTHER_WAITS = (b"nanosleep", b"do_wait", b"pipe_", b"futex", b"sigsuspend", b"sigtimedwait", b"pause", b"partner")
_EPOLL_WAITS = (b"ep_poll", b"do_epoll_wait")
_EPOLL = "anon_inode:[eventpoll]"
_MOST_THREADS = 64
_MOST_FILES = 128


def is_typing(data: bytes) -> bool:
    """Say whether these bytes from a terminal come from a key, a paste or a click."""
    return bool(data) and not (len(data) > 2 and data[0] == 0x1B and re.fullmatch(_REPORTS, data))


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read(4096)


def _may_watch(process: str, terminal: str) -> bool:
    """Say whether the event loop of the process with this folder may be watching the terminal."""
    if len(numbers := os.listdir(f"{process}/fd")) > _MOST_FILES:
        return True
    files = {number: os.readlink(f"{process}/fd/{number}") for number in numbers}
    for loop in (number for number, name in files.items() if name == _EPOLL):
        with open(f"{process}/fdinfo/{loop}") as details:
            watched = [line.split()[1] for line in details if line.startswith("tfd:")]
        if any(files.get(number, terminal) in (terminal, "/dev/tty") for number in watched):
            return True
    return False


class InputProbe:
    """Looks at the program's terminal from the outside."""

    def __init__(self, master: int, path: str, monitor: int) -> None:
        """`path` names the program's end of the PTY, and `monitor` is the process above the program."""
        self._master, self._path, self._monitor = master, path, monitor

    def mode(self) -> bytes:
        """Return one of the modes of an `INPUT` entry, or nothing if the terminal has gone."""
        try:
            flags = termios.tcgetattr(self._master)[LFLAG]
        except termios.error:
            return b""
        return layout.KEYS if not flags & termios.ICANON else layout.LINES if flags & termios.ECHO else layout.HIDDEN

    def _open(self) -> int:
        return os.open(self._path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)

    def unread_bytes(self) -> int:
        """Return how much input the program has yet to read. A line that has no end yet does not count."""
        try:
            with open(self._open(), "rb", buffering=0) as terminal:
                select.select([terminal], [], [], 0)  # Linux then hands on what is still on its way.
                return int(struct.unpack("i", fcntl.ioctl(terminal, termios.FIONREAD, bytes(4)))[0])
        except OSError:  # The program has claimed the terminal for itself.
            return 0

    def take_back(self, size: int) -> bool:
        """If just this much input is unread, read it in the program's stead, and return whether we got all of it."""
        try:
            with open(self._open(), "rb", buffering=0) as terminal:
                return self.unread_bytes() == size and len(os.read(terminal.fileno(), size)) == size
        except OSError:  # The program was first.
            return False

    def discard_open_line(self) -> None:
        """Where the terminal gathers lines, drop one that has no end yet. No count of unread input includes it."""
        if self.mode() == layout.LINES:
            with open(self._open(), "rb", buffering=0) as terminal:
                termios.tcflush(terminal, termios.TCIFLUSH)

    def look(self, has_typed: bool) -> bytes:
        """Return the payload of an `INPUT` entry, or nothing if the terminal has gone."""
        if not (mode := self.mode()):
            return b""
        try:
            if self._is_being_read():
                return mode + layout.BLOCKED
            # A full-screen program always listens, so its threads are worth a look only after a key.
            if (mode != layout.KEYS or has_typed) and self._all_are_busy(mode):
                return mode + layout.BUSY
        except OSError:  # A process has just ended, or the system does not tell.
            pass
        return mode + layout.UNKNOWN

    def _is_being_read(self) -> bool:
        """Linux lets one process at a time read a terminal, and turns away even a read of no bytes meanwhile."""
        if os.uname().sysname != "Linux":
            return False
        terminal = self._open()
        try:
            os.read(terminal, 0)
        except BlockingIOError:
            return True
        finally:
            os.close(terminal)
        return False

    def _may_listen(self, process: str, thread: str, mode: bytes) -> bool:
        """A thread in `poll` may. So may any event loop in raw mode, where a server may read in its client's stead."""
        if not _read(f"{process}/task/{thread}/stat").rpartition(b") ")[2].startswith(b"S"):
            return False
        waits_in = _read(f"{process}/task/{thread}/wchan")
        if mode != layout.KEYS and waits_in.startswith(_EPOLL_WAITS):
            return _may_watch(process, self._path)
        return not any(name in waits_in for name in _OTHER_WAITS)

    def _all_are_busy(self, mode: bytes) -> bool:
        """Say whether every thread of the program runs or waits for something else."""
        processes, seen = _read(f"/proc/{self._monitor}/task/{self._monitor}/children").split(), 0
        while processes:
            process = f"/proc/{int(processes.pop())}"
            for thread in os.listdir(f"{process}/task"):
                seen += 1
                if seen > _MOST_THREADS or self._may_listen(process, thread, mode):
                    return False
                processes += _read(f"{process}/task/{thread}/children").split()
        return True
