"""Open one of our own SQLite files: private, in WAL mode, and at the current format version.

A file that something else changed while it was closed is checked whole before it is written to. Other damage is found
when its page is read, and that connection then writes no more.
"""

import errno
import fcntl
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from agenttrail.errors import AgenttrailError, Unavailable
from agenttrail.sending.backoff import Backoff

_BUSY_TIMEOUT_S = 30
_IF_MOVED = {
    "store.db": "the logs that still exist will be read again, but recordings and bookmarks stay in the old file",
    "checkpoints.db": "the logs will be read again, and nothing is lost",
}
_IF_A_LEDGER_IS_MOVED = "its endpoint will be sent all that is stored, also what it already has"
# A migration is either statements, or a step that is repeated until it returns that nothing is left. Each step is
# committed, so after a crash the next start goes on from there.
Migration = Sequence[str] | Callable[[sqlite3.Connection], int]
Progress = Callable[[int, int], None]  # It takes how much is done, and the total.


def no_progress(done: int, total: int) -> None:
    pass


def private_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_uid == os.geteuid():
            folder.chmod(0o700)
    except OSError as error:
        raise AgenttrailError(
            f"Cannot use {folder} as the data folder: {error.strerror}. Set AGENTTRAIL_HOME to one you can write to."
        ) from error


def _move_aside(path: Path) -> str:
    return f"move it aside, with any -wal and -shm file: {_IF_MOVED.get(path.name, _IF_A_LEDGER_IS_MOVED)}"


def _is_damage(error: Exception) -> bool:
    return type(error) is sqlite3.DatabaseError  # Every other cause has a subclass.


def is_full(error: Exception) -> bool:
    """SQLite calls it an I/O error when there is no room for the WAL's index."""
    code = getattr(error, "sqlite_errorcode", None)
    if code in (sqlite3.SQLITE_IOERR_SHMSIZE, sqlite3.SQLITE_FULL):
        return True
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)


def failure(path: Path, error: Exception, action: str) -> Unavailable:
    """Say why a file in the data folder could not be used, and what to do about it."""
    if _is_damage(error):
        return Unavailable(f"{path} is damaged ({error}). Stop agenttrail and {_move_aside(path)}.")
    if is_full(error):
        return Unavailable(f"Cannot write to {path}: the disk is full. Free some space on it.")
    return Unavailable(f"Cannot {action} {path}: {getattr(error, 'strerror', None) or error}.")


class Database(sqlite3.Connection):
    path: Path
    damage: Exception | None = None

    @property
    def _stamp_file(self) -> Path:
        return Path(f"{self.path}-closed")

    def _stamp(self) -> bytes:
        """Return what identifies the file's present content. It is saved on closing, and compared on opening."""
        found = self.path.stat()
        return b"%d %d %d" % (found.st_ino, found.st_size, found.st_mtime_ns)

    def _is_in_use(self) -> bool:
        return os.path.exists(f"{self.path}-wal")

    def is_unchanged(self) -> bool:
        """Say whether only we have written the file since it was last checked.

        Call this before the first statement, which creates the WAL and so makes the file look in use.
        """
        with suppress(OSError):
            return self._is_in_use() or self._stamp_file.read_bytes() == self._stamp()
        return False

    def close(self) -> None:
        super().close()
        with suppress(OSError):  # Without the stamp, the file is merely checked at the next start.
            if self.damage:
                self._stamp_file.unlink()
            elif not self.is_unchanged():
                self._stamp_file.touch(mode=0o600)
                self._stamp_file.write_bytes(self._stamp())


@contextmanager
def explained(db: Database, action: str = "read") -> Iterator[None]:
    """Raise `Unavailable`, with advice, for a locked, full or failing disk or a damaged file."""
    if db.damage:
        raise failure(db.path, db.damage, action)
    try:
        yield
    except sqlite3.DatabaseError as error:
        db.damage = error if _is_damage(error) else None
        raise failure(db.path, error, action) from error


@contextmanager
def transaction(db: Database, wait: bool = True) -> Iterator[None]:
    """Commit all or nothing, or raise `Unavailable`. Without `wait`, it raises at once if the file is locked."""
    with explained(db, "write to"):
        with ExitStack() as afterwards:
            if not wait:
                db.execute("PRAGMA busy_timeout = 0")
                afterwards.callback(db.execute, f"PRAGMA busy_timeout = {_BUSY_TIMEOUT_S * 1000}")
            db.execute("BEGIN IMMEDIATE")
        with db:
            yield


def check_whole(db: sqlite3.Connection) -> None:
    """Read every page, and raise `sqlite3.DatabaseError` if one is damaged."""
    if (found := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(found.splitlines()[-1])


def _enable_wal(db: sqlite3.Connection) -> None:
    """Retry, because SQLite does not wait for this lock and two commands may start together."""
    deadline, backoff = time.monotonic() + _BUSY_TIMEOUT_S, Backoff(0.01, 0.01)
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(backoff.failed())
        else:
            return


@contextmanager
def _one_process_at_a_time(folder: Path) -> Iterator[None]:
    """A long migration leaves no gap in which another process would get SQLite's own lock before it gave up."""
    with ExitStack() as afterwards:
        afterwards.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _migrate_some(db: Database, migrations: Sequence[Migration]) -> int:
    """Go as far as one transaction should, and return how much is left of a migration in steps."""
    with transaction(db):
        for version in range(db.execute("PRAGMA user_version").fetchone()[0], len(migrations)):
            if not callable(migration := migrations[version]):
                for statement in migration:
                    db.execute(statement)
            elif left := migration(db):
                return left
            db.execute(f"PRAGMA user_version = {version + 1}")
    return 0


def _prepare(db: Database, migrations: Sequence[Migration], progress: Progress) -> None:
    unchanged = db.is_unchanged()
    found: int = db.execute("PRAGMA user_version").fetchone()[0]
    if found > len(migrations):
        raise AgenttrailError(
            f"{db.path} uses format {found}, but this release reads up to {len(migrations)}. "
            f"Upgrade agenttrail, or {_move_aside(db.path)}."
        )
    if 0 < found < len(migrations):
        progress(0, 1)  # The first step can be long, and so can the wait for another process that has begun.
    if not found:
        db.execute("PRAGMA auto_vacuum = INCREMENTAL")
    elif not unchanged:
        check_whole(db)
    _enable_wal(db)
    db.execute("PRAGMA journal_size_limit = 16777216")
    if found < len(migrations):
        with _one_process_at_a_time(db.path.parent):
            most_left = 0
            while left := _migrate_some(db, migrations):
                most_left = max(most_left, left)
                progress(most_left - left, most_left)


def open_database(path: Path, migrations: Sequence[Migration], progress: Progress = no_progress) -> Database:
    """Open or create the file. Format N is what the first N migrations make."""
    private_folder(path.parent)
    try:
        if not path.exists():  # Closing any descriptor of an open database would drop this process's locks on it.
            path.touch(mode=0o600)
        db = Database(path, timeout=_BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False)
        db.path = path
        with ExitStack() as on_failure:
            on_failure.callback(sqlite3.Connection.close, db)  # This skips our `close`, which would save a stamp.
            _prepare(db, migrations, progress)
            on_failure.pop_all()
    except (OSError, sqlite3.DatabaseError) as error:
        raise failure(path, error, "open") from error
    return db


def free_pages(db: sqlite3.Connection, most: int) -> bool:
    """Give up to this many unused pages back to the disk, and return whether more are left."""
    unused: int = db.execute("PRAGMA freelist_count").fetchone()[0]
    for _ in range(min(most, unused)):  # Python steps a statement with no columns once, which frees one page.
        db.execute("PRAGMA incremental_vacuum(1)").fetchall()
    return unused > most


def rebuild(path: Path) -> None:
    """Write the open file anew. Only that leaves no trace of what was deleted, and other writers wait meanwhile."""
    address = f"{path.absolute().as_uri()}?mode=rw"
    try:
        with closing(sqlite3.connect(address, timeout=_BUSY_TIMEOUT_S, isolation_level=None, uri=True)) as db:
            db.execute("VACUUM")
            backoff, deadline = Backoff(0.05, 0.05), time.monotonic() + _BUSY_TIMEOUT_S
            db.execute("PRAGMA busy_timeout = 100")  # Writers wait for as long as this waits for readers.
            while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise Unavailable(f"What was deleted stays in {path}-wal until another program stops reading it.")
                time.sleep(backoff.failed())
    except sqlite3.DatabaseError as error:
        raise failure(path, error, "wipe what was deleted from") from error


def empty_the_wal(path: Path) -> None:
    """Shrink the open file and wipe what was deleted, which nothing else does.

    It gives up at once if the file is busy, because writers would have to wait for as long as it did.
    """
    address = f"{path.absolute().as_uri()}?mode=rw"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, timeout=0, uri=True)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
