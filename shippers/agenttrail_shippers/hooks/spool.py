"""The hooks' spool: one private file for each payload, named by its time and size.

A harness waits for this module, so it imports only what Python has loaded anyway, and does not parse the payload.
A file is a line of fields with NUL between them (format, time, source, agent, ticket), and then
the payload as it came. Where the hook fired follows the format, after tabs, in a part that 0.1.0 does not read.

A full disk has no block for a line that counts a loss. So each spool keeps a file that holds no data, and whose length
is the number of payloads that could not be written.
"""

import fcntl
import os
import sys
import time

from agenttrail.home import data_folder
from agenttrail.sending.remote import folder_sends_hooks_away, url_variable
from agenttrail_shippers.processes.panes import pane_in

FORMAT = 1
FOLDER = "hooks"
SUFFIX = ".hook"
LOCK = "sender.lock"
DROPPED = "dropped"
MAX_PAYLOAD_BYTES = 16 * 2**20
CAP_BYTES = 128 * 2**20
CAP_FILES = 10_000
FULL = "a hook's payload left a full spool"
TOO_LARGE = "a hook's payload was over 16 MiB"
UNWRITTEN = "a hook's payload could not be written, as on a full disk"
_LONG_LISTING_BYTES = 2**16  # The size of a folder that has, or has had, one or two thousand files.
_UNWRITTEN_COUNTER = "unwritten"

Origin = tuple[int, dict[str, str]]  # The leader of the agent's Unix session or 0, and the agent's pane.


def folder_for(home: str, url: str | None) -> str:
    """Agents that were given different collectors share a data folder, but not a spool."""
    name = f"to-{int.from_bytes(os.fsencode(url.strip().rstrip('/'))) % (2**61 - 1):x}" if url else ""
    return os.path.join(home, FOLDER, name).rstrip("/")


def waiting(folder: str) -> list[str]:
    """Return the payloads' names, oldest first."""
    try:
        return sorted(name for name in os.listdir(folder) if name.endswith(SUFFIX))
    except OSError:
        return []


def size_of(name: str) -> int:
    size = name.removesuffix(SUFFIX).rpartition("-")[2]
    return int(size) if size.isdecimal() else 0


def write_private(path: str, content: bytes, flag: int = os.O_TRUNC) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | flag, 0o600), "wb") as file:
        file.write(content)


def _open_counter(folder: str) -> int:
    return os.open(os.path.join(folder, _UNWRITTEN_COUNTER), os.O_WRONLY | os.O_CREAT, 0o600)


def unwritten(folder: str) -> int:
    try:
        return os.stat(os.path.join(folder, _UNWRITTEN_COUNTER)).st_size
    except OSError:
        return 0


def add_unwritten(folder: str, change: int) -> None:
    counter = _open_counter(folder)
    try:
        fcntl.flock(counter, fcntl.LOCK_EX)
        os.ftruncate(counter, max(0, os.fstat(counter).st_size + change))
    finally:
        os.close(counter)


def count_drop(folder: str, reason: str) -> None:
    try:
        write_private(os.path.join(folder, DROPPED), f"{reason}\n".encode(), os.O_APPEND)
    except OSError:
        add_unwritten(folder, 1)


def take_lock(folder: str) -> int | None:
    """Return a descriptor that makes its holder the folder's one deliverer, unless there is another."""
    lock = os.open(os.path.join(folder, LOCK), os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        return None
    return lock


def make_folder(home: str, folder: str) -> None:
    for each in (home, os.path.join(home, FOLDER), folder):
        os.makedirs(each, 0o700, exist_ok=True)
    os.close(_open_counter(folder))  # It is made while there is room.


def _trim(folder: str) -> None:
    names = waiting(folder)
    excess = sum(map(size_of, names)) - CAP_BYTES
    for gone, name in enumerate(names):
        if excess <= 0 and len(names) - gone <= CAP_FILES:
            return
        excess -= size_of(name)
        try:
            os.unlink(os.path.join(folder, name))
        except FileNotFoundError:  # It was delivered just now.
            continue
        count_drop(folder, FULL)


def _leave_harness(kept: int = 2) -> None:
    """Call this in a child. The harness waits until every copy of its pipes is closed."""
    os.setsid()
    for descriptor in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    os.closerange(3, kept)
    os.closerange(kept + 1, 1024)


def _keep_within_caps(folder: str) -> None:
    """Listing thousands of files takes half as long as the rest of a hook, so then a child does it."""
    if os.stat(folder).st_size < _LONG_LISTING_BYTES:
        _trim(folder)
    elif not os.fork():
        try:
            _leave_harness()
            _trim(folder)
        finally:
            os._exit(0)


def _start_sender(home: str, folder: str) -> None:
    if (lock := take_lock(folder)) is None:
        return
    if os.fork():
        os.close(lock)
        return
    try:
        os.set_inheritable(lock, True)
        _leave_harness(kept=lock)
        os.chdir("/")
        os.execv(sys.executable, [sys.executable, "-P", "-m", "agenttrail_shippers.hooks.sender", home, str(lock)])
    finally:
        os._exit(0)


def _usable_folder() -> tuple[str, str]:
    """A container's user may have no home, and needs none to reach a remote collector."""
    home, url = data_folder(), url_variable()
    try:
        make_folder(home, folder_for(home, url))
    except OSError:
        home = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"agenttrail-{os.geteuid()}")
        if not url:
            raise
        os.makedirs(home, 0o700, exist_ok=True)
        if (found := os.lstat(home)).st_uid != os.geteuid() or found.st_mode & 0o077:
            raise
        make_folder(home, folder_for(home, url))
    return home, folder_for(home, url)


def _agents_leader() -> int:
    """A harness may start a hook, or the hook's shell, in a Unix session of its own."""
    try:
        leader, parent = os.getsid(0), os.getppid()
        if leader == os.getpid():
            return os.getsid(parent)
        if leader == parent and sys.platform == "linux":
            with open(f"/proc/{parent}/stat", "rb") as file:
                name, _, status = file.read().rpartition(b")")
            if name.endswith(b"sh"):
                return os.getsid(int(status.split()[1]))
    except (OSError, IndexError, ValueError):
        return 0
    return leader


def _origin_fields() -> list[str]:
    pane = pane_in(os.environ) or {}
    return [str(_agents_leader()), *(f"{name}={value}".replace("\t", "?") for name, value in pane.items())]


def origin_of(first_field: str) -> Origin:
    _, leader, *pane = [*first_field.split("\t"), ""]
    return int(leader or 0), dict(each.split("=", 1) for each in pane if each)


def _write_payload(folder: str, source: str, payload: bytes, now_ns: int) -> None:
    names = (os.environ.get(f"AGENTTRAIL_{name}", "") for name in ("AGENT", "TICKET"))
    first = "\t".join((str(FORMAT), *_origin_fields()))
    header = os.fsencode("\0".join((first, str(now_ns), source, *names)).replace("\n", " "))
    path = os.path.join(folder, f"{now_ns:020}-{os.getpid()}-{len(payload)}")
    try:
        write_private(path, header + b"\n" + payload)
        os.rename(path, path + SUFFIX)
    except OSError:
        os.unlink(path)
        raise


def put(source: str, payload: bytes, now_ns: int | None = None) -> None:
    """Spool a payload for the reader that `source` names, and see that something delivers it, or count it as lost.

    Raises:
        OSError: It could not even be counted, or no child could be started.
    """
    folder = folder_for(data_folder(), None)  # This counts the loss if a remote collector's spool cannot be made.
    try:
        home, folder = _usable_folder()
        if len(payload) > MAX_PAYLOAD_BYTES:
            count_drop(folder, TOO_LARGE)
            return
        _write_payload(folder, source, payload, now_ns or time.time_ns())
    except OSError:
        add_unwritten(folder, 1)
        return
    _keep_within_caps(folder)
    # A needless sender would hold the lock, and keep the local collector from the spool.
    if url_variable() or folder_sends_hooks_away(home):
        _start_sender(home, folder)


def hook(source: str = "") -> None:
    """Spool standard input. Whatever happens, print nothing and exit with 0: anything else steers the agent."""
    try:
        now_ns = time.time_ns()
        if not sys.stdin.isatty() and (payload := sys.stdin.buffer.read(MAX_PAYLOAD_BYTES + 1)):
            while sys.stdin.buffer.read(2**20):  # The harness would take a closed pipe for a failure.
                pass
            put(source, payload, now_ns)
    finally:
        os._exit(0)
