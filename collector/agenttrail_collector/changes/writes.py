"""The table `writes`: a row for each edit that was applied, and the files that a list of such rows comes to.

A path is stored as it was logged, and is placed when it is read, since a session's checkout may be learnt later.
"""

import json
import posixpath
import re
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from agenttrail.events import Session, TimelineEvent
from agenttrail.times import microseconds

Change = Literal["created", "modified", "deleted", "renamed"]
COLUMNS = "ts, seq, id, session, path, renamed_from, repository, checkout, change, added, removed"
_SUMS = "max(ts) AS ts, seq, id, session, path, renamed_from, repository, checkout, change, sum(added), sum(removed)"
_DRIVE = re.compile(r"[A-Za-z]:[\\/]")


class Place(NamedTuple):
    """Where a file is. Two writes with one `origin` and `path` are to the same file, in whichever worktree."""

    origin: str  # Its repository, or without one its host and the session's folder, or else only its host.
    path: str
    is_outside: bool


class Write(NamedTuple):
    ts_us: int
    seq: int
    id: str
    session: int
    path: str
    renamed_from: str | None
    repository: str | None  # These two are missing if the sender did not find them, and the session's then hold.
    checkout: str | None
    change: Change
    added: int
    removed: int

    def place(self, session: Session) -> Place:
        return _place(self.path, session.project, *self.home(session), session.host)

    def former_place(self, session: Session) -> Place | None:
        return self._replace(path=self.renamed_from).place(session) if self.renamed_from else None

    def home(self, session: Session) -> tuple[str | None, str | None]:
        """Return the repository and the checkout that the file is likely to be in."""
        return (self.repository, self.checkout) if self.checkout else (session.repository, session.checkout)


def normal(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/") if _DRIVE.match(path) else path)


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "~/")) or bool(_DRIVE.match(path))


def absolute(path: str, folder: str | None) -> str:
    return normal(path if is_absolute(path) or not folder else f"{folder}/{path}")


def name_of(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


@lru_cache(maxsize=4096)
def _place(path: str, folder: str | None, repository: str | None, checkout: str | None, host: str | None) -> Place:
    path, root = absolute(path, folder or checkout), normal(checkout or folder or "/").rstrip("/")
    if root and path.startswith(f"{root}/"):
        return Place(repository or f"{host}:{root}", path[len(root) + 1 :], False)
    is_unplaced = not is_absolute(path) and not path.startswith("../")
    return Place(repository or f"{host}:", path, False) if is_unplaced else Place(f"{host}:", path, True)


def update(
    db: sqlite3.Connection, session: int, added: Sequence[TimelineEvent], removed: Sequence[TimelineEvent]
) -> bool:
    """Return whether a row changed."""
    gone = [(session, event.id) for event in removed if event.kind == "diff"]
    rows = [row for event in added if event.kind == "diff" and (row := _row(session, event))]
    if gone:
        db.executemany("DELETE FROM writes WHERE session = ? AND id = ?", gone)
    if rows:
        db.executemany(f"REPLACE INTO writes ({COLUMNS}, name, former_name) VALUES (?{', ?' * 12})", rows)
    return bool(gone or rows)


def _row(session: int, diff: TimelineEvent) -> tuple[object, ...] | None:
    data = diff.typed_data
    if diff.status != "ok" or not (path := data["real_path"] or data["path"]):
        return None
    former = data["renamed_from"]
    change: Change = data["change"] if data["change"] in ("created", "deleted") else "renamed" if former else "modified"
    counts = max(0, data["added"] or 0), max(0, data["removed"] or 0)
    where = path, former, data["repository"], data["checkout"]
    write = Write(microseconds(diff.ts), diff.seq, diff.id, session, *where, change, *counts)
    return *write, name_of(path), former and name_of(former)


def of_sessions(db: sqlite3.Connection, numbers: Sequence[int], summed: bool = False) -> list[Write]:
    """Return their writes in time order. If `summed`, a session's like writes to a path are one, at the last's time."""
    select = f"""SELECT {_SUMS if summed else COLUMNS} FROM writes WHERE session IN (SELECT value FROM json_each(?))
        {"GROUP BY session, path, renamed_from, checkout" if summed else ""} ORDER BY ts, seq, id"""
    return [*map(Write._make, db.execute(select, [json.dumps(numbers)]))]


def first_at(db: sqlite3.Connection, summed: Write) -> int:
    """Return the time, in microseconds, of the first of the writes that were summed."""
    select = "SELECT min(ts) FROM writes WHERE name = ? AND session = ? AND path = ?"
    return int(db.execute(select, (name_of(summed.path), summed.session, summed.path)).fetchone()[0])


def by_file(writes: Iterable[Write], sessions: Mapping[int, Session]) -> dict[Place, list[Write]]:
    """Group writes that are in time order. A renamed file keeps its past, unless its old name is written again."""
    placed = [(write.place(sessions[write.session]), write) for write in writes]
    last_at = {place: at for at, (place, _) in enumerate(placed)}
    files: dict[Place, list[Write]] = {}
    for at, (place, write) in enumerate(placed):
        former = write.former_place(sessions[write.session])
        if former and former in files and last_at[former] < at:
            files[place] = sorted(files.pop(former) + files.get(place, []))
        files.setdefault(place, []).append(write)
    return files
