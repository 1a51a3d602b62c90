"""How far each log has been delivered. Losing this file costs only a second reading."""

import json
import socket
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from agenttrail.database import empty_the_wal, explained, open_database, transaction
from agenttrail_shippers.values import Record

FILE_NAME = "checkpoints.db"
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
    ]
]


@dataclass
class Checkpoint:
    holds_for: str  # The destination's identity and the source's version.
    signature: str | None = None  # Of the files when a pass that finished began.
    size: int = 0
    active_at: float = 0  # The collector keeps the log's session at least until the floor passes this.
    modified_at: float = 0
    skipped: dict[str, int] = field(default_factory=dict)
    projects: list[str] = field(default_factory=list)


def machine_name(home: Path) -> str:
    """Return this machine's name as first seen. It enters session keys, and laptops and containers change theirs."""
    with closing(open_database(home / FILE_NAME, MIGRATIONS)) as db, transaction(db):
        db.execute("INSERT OR IGNORE INTO machine VALUES (1, ?)", (socket.gethostname(),))
        return str(db.execute("SELECT host FROM machine").fetchone()[0])


def _key(path: str) -> bytes:
    return path.encode(errors="surrogateescape")


class Checkpoints:
    """The checkpoints for one target. Their summaries are in `known`; a position is fetched when it is needed."""

    def __init__(self, home: Path, target: str) -> None:
        self._db, self._target = open_database(home / FILE_NAME, MIGRATIONS), target
        self._db.execute("PRAGMA synchronous = NORMAL")
        with explained(self._db):
            rows = self._db.execute("SELECT path, summary FROM checkpoints WHERE target = ?", (target,))
            self.known = {path.decode(errors="surrogateescape"): Checkpoint(**json.loads(row)) for path, row in rows}

    def load(self, path: str) -> tuple[Checkpoint, Record] | None:
        """Return the latest checkpoint and position, which another process may have written."""
        query = "SELECT summary, position FROM checkpoints WHERE target = ? AND path = ?"
        with explained(self._db):
            row = self._db.execute(query, (self._target, _key(path))).fetchone()
        return (Checkpoint(**json.loads(row[0])), json.loads(row[1])) if row else None

    def save(self, reached: Iterable[tuple[str, Checkpoint, Record]]) -> None:
        saved = {}
        with transaction(self._db):
            for path, checkpoint, position in reached:
                keep_from = max(checkpoint.active_at, checkpoint.modified_at)
                row = (self._target, _key(path), keep_from, json.dumps(vars(checkpoint)), json.dumps(position))
                self._db.execute("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?)", row)
                saved[path] = replace(checkpoint)
        self.known |= saved

    def forget_before(self, floor: float) -> None:
        kept = {path: each for path, each in self.known.items() if max(each.active_at, each.modified_at) >= floor}
        if len(kept) < len(self.known):
            with transaction(self._db):
                self._db.execute("DELETE FROM checkpoints WHERE target = ? AND keep_from < ?", (self._target, floor))
                self._db.execute(
                    "DELETE FROM watched WHERE (target, path) NOT IN (SELECT target, path FROM checkpoints)"
                )
            self.known = kept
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
