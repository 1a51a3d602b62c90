"""How far each log has been delivered. Losing this file costs only a second reading."""

import json
import socket
from collections.abc import Iterable
from contextlib import closing
from copy import copy
from pathlib import Path
from typing import NamedTuple

import msgspec
import zstandard

from agenttrail.database import empty_the_wal, explained, open_database, rebuild, transaction
from agenttrail_shippers.values import Record

FILE_NAME = "checkpoints.db"
LOCAL = "local"  # The target of this data folder's own store.
MIGRATIONS = [
    [
        "CREATE TABLE machine (id INTEGER PRIMARY KEY CHECK (id = 1), host TEXT NOT NULL)",
        """CREATE TABLE checkpoints (
            target TEXT NOT NULL,     -- 'local', or a collector's URL
            path BLOB NOT NULL,
            keep_from REAL NOT NULL,  -- the row goes when the retention floor passes this
            summary TEXT NOT NULL,    -- JSON
            position TEXT NOT NULL,   -- JSON, the reader's own
            UNIQUE (target, path)
        )""",
        # The logs whose processes were reported alive, so that their end is reported even after a restart.
        "CREATE TABLE watched (target TEXT NOT NULL, path BLOB NOT NULL, UNIQUE (target, path))",
    ],
    [],  # From format 2 on, a position may be a blob of zstd.
    ["CREATE TABLE forgotten (root_key TEXT PRIMARY KEY) WITHOUT ROWID"],
]


class Checkpoint(msgspec.Struct):
    """The `summary` column."""

    revision: str = msgspec.field(name="holds_for")  # The destination's identity and the source's version.
    signature: str | None = None  # The log's, at the start of the last pass, if that pass finished.
    size: int = 0
    active_at: float = 0  # The collector keeps the log's session at least until the retention floor passes this.
    modified_at: float = 0
    skipped: dict[str, int] = {}
    projects: list[str] = []
    family: str | None = None  # The key of the root session of all its events so far. It is empty if they have several.

    def note_families(self, root_keys: set[str]) -> None:
        if known := root_keys if self.family is None else root_keys | {self.family}:
            self.family = min(known) if len(known) == 1 else ""

    @property
    def keep_from(self) -> float:
        return max(self.active_at, self.modified_at)


class CheckpointUpdate(NamedTuple):
    path: str
    checkpoint: Checkpoint
    position: Record | None  # The reader's own.


def _decode(summary: str) -> Checkpoint:
    """A project's path may not be valid Unicode, which `json` can carry and `msgspec.json` cannot."""
    return msgspec.convert(json.loads(summary), Checkpoint)


def machine_name(home: Path) -> str:
    """Return this machine's name as first seen. It enters session keys, and laptops and containers change theirs."""
    with closing(open_database(home / FILE_NAME, MIGRATIONS)) as db, transaction(db):
        db.execute("INSERT OR IGNORE INTO machine VALUES (1, ?)", (socket.gethostname(),))
        return str(db.execute("SELECT host FROM machine").fetchone()[0])


def _unpacked(position: str | bytes) -> bytes:
    return zstandard.decompress(position) if isinstance(position, bytes) else position.encode()


def forget(home: Path, root_key: str, session_ids: Iterable[str]) -> None:
    """Read a family's logs no more. Drop each position that names one of its sessions, since it can hold their text."""
    names = [json.dumps(each).encode() for each in session_ids]
    with closing(open_database(home / FILE_NAME, MIGRATIONS)) as db, transaction(db):
        db.execute("INSERT OR IGNORE INTO forgotten VALUES (?)", (root_key,))
        theirs = [
            (row,)
            for row, summary, stored in db.execute("SELECT rowid, summary, position FROM checkpoints")
            for position in [_unpacked(stored)]
            if _decode(summary).family == root_key or any(name in position for name in names)
        ]
        db.executemany("UPDATE checkpoints SET position = 'null' WHERE rowid = ?", theirs)
    rebuild(home / FILE_NAME)


def _key(path: str) -> bytes:
    return path.encode(errors="surrogateescape")


class Checkpoints:
    """The checkpoints for one target. All are in `by_path`, but a reader's position is fetched only by `load`."""

    def __init__(self, home: Path, target: str, keeps_positions: bool = True) -> None:
        self._keeps_positions = keeps_positions
        self._db, self._target = open_database(home / FILE_NAME, MIGRATIONS), target
        self._db.execute("PRAGMA synchronous = NORMAL")
        with explained(self._db):
            rows = self._db.execute("SELECT path, summary FROM checkpoints WHERE target = ?", (target,))
            self.by_path = {path.decode(errors="surrogateescape"): _decode(row) for path, row in rows}

    def load(self, path: str) -> CheckpointUpdate | None:
        """Return the latest checkpoint and position, which another process may have written."""
        query = "SELECT summary, position FROM checkpoints WHERE target = ? AND path = ?"
        with explained(self._db):
            row = self._db.execute(query, (self._target, _key(path))).fetchone()
        if not row:
            return None
        summary, position = row
        position = json.loads(_unpacked(position))
        return CheckpointUpdate(path, _decode(summary), position) if position is not None else None

    def is_forgotten(self, checkpoint: Checkpoint) -> bool:
        """Say whether this log is of a session that the local store has forgotten."""
        with explained(self._db):
            select = "SELECT 1 FROM forgotten WHERE root_key = ? AND ? = ?"
            return bool(self._db.execute(select, (checkpoint.family, self._target, LOCAL)).fetchone())

    def save(self, updates: Iterable[CheckpointUpdate]) -> None:
        saved = {}
        with transaction(self._db):
            for path, checkpoint, position in updates:
                summary = json.dumps(msgspec.to_builtins(checkpoint))
                is_kept = self._keeps_positions and not self.is_forgotten(checkpoint)
                packed = zstandard.compress(json.dumps(position if is_kept else None).encode(), level=1)
                row = (self._target, _key(path), checkpoint.keep_from, summary, packed)
                self._db.execute("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?)", row)
                saved[path] = copy(checkpoint)
        self.by_path |= saved

    def forget_before(self, floor: float) -> None:
        kept = {path: each for path, each in self.by_path.items() if each.keep_from >= floor}
        if len(kept) < len(self.by_path):
            with transaction(self._db):
                self._db.execute("DELETE FROM checkpoints WHERE target = ? AND keep_from < ?", (self._target, floor))
                self._db.execute(
                    "DELETE FROM watched WHERE (target, path) NOT IN (SELECT target, path FROM checkpoints)"
                )
            self.by_path = kept
            empty_the_wal(self._db.path)

    def watched(self) -> set[str]:
        with explained(self._db):
            rows = self._db.execute("SELECT path FROM watched WHERE target = ?", (self._target,)).fetchall()
        return {path.decode(errors="surrogateescape") for (path,) in rows}

    def save_watched(self, paths: Iterable[str], watched: bool) -> None:
        change = (
            "INSERT OR IGNORE INTO watched VALUES (?, ?)"
            if watched
            else "DELETE FROM watched WHERE (target, path) = (?, ?)"
        )
        with transaction(self._db):
            self._db.executemany(change, ((self._target, _key(path)) for path in paths))

    def close(self) -> None:
        self._db.close()
