"""Read OpenCode's `session`, `message` and `part` tables, whose rows change in place while a turn runs."""

import os
import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from agenttrail.errors import AgenttrailError
from agenttrail.events import TimelineEvent
from agenttrail.ids import digest
from agenttrail_shippers.databases import borrowed
from agenttrail_shippers.harnesses.opencode.messages import Messages
from agenttrail_shippers.parser import masked
from agenttrail_shippers.source import Machine, Stamp
from agenttrail_shippers.values import Record, json_object, mapping, seconds, text

_COMMIT_SHOWS_WITHIN_S = 2  # The WAL is written before its commit can be seen.
_SESSION = "SELECT id, parent_id, directory, title, version, time_created FROM session WHERE id = ?"
_MESSAGES = """SELECT time_created, id, data FROM message WHERE session_id = ? AND (time_created, id) > (?, ?)
    ORDER BY time_created, id"""
_PARTS = "SELECT id, time_created, data FROM part WHERE message_id = ? ORDER BY id"
# Only the latest messages still change. A part's length tells apart two changes in one millisecond.
_LATEST = """SELECT latest.id, latest.time_updated, count(part.id), max(part.time_updated), total(length(part.data))
    FROM (SELECT id, time_updated FROM message WHERE session_id = ? ORDER BY time_created DESC, id DESC LIMIT 8) latest
    LEFT JOIN part ON message_id = latest.id GROUP BY 1 ORDER BY 1"""


class _SessionRow(NamedTuple):
    parent: str | None
    updated_at: float
    title: str


class _MessageKey(NamedTuple):
    """Messages are read in this order. It is saved as a list."""

    created_ms: int
    id: str


class _Position(msgspec.Struct):
    """What a reader saves in a checkpoint."""

    after: _MessageKey = _MessageKey(-1, "")
    state: Record | None = None  # The parser's.


class Index:
    """A database's sessions, looked up again only when its files have changed. `Probe` reports what goes wrong."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._files: list[tuple[int, int, float]] | None = None
        self._sessions: dict[str, _SessionRow] = {}
        self._stamps: dict[str, Stamp] = {}
        self._checked_at = 0.0

    def _changed_files(self) -> bool:
        files = []
        for path in (self._path, f"{self._path}-wal"):
            with suppress(OSError):
                status = os.stat(path)
                files.append((status.st_ino, status.st_size, status.st_ctime))
        now, sure_at = time.time(), max((at for *_, at in files), default=0) + _COMMIT_SHOWS_WITHIN_S
        if files == self._files and (self._checked_at >= sure_at or now < self._checked_at + 0.1):
            return False
        self._files, self._checked_at = files, now
        return True

    def sessions(self) -> dict[str, _SessionRow]:
        if self._changed_files():
            self._stamps = {}
            try:
                with borrowed(self._path) as db:
                    rows = db.execute("SELECT id, parent_id, time_updated, title FROM session").fetchall()
                self._sessions = {
                    name: _SessionRow(parent, seconds(at) or 0, title)
                    for name, parent, at, title in rows
                    if isinstance(name, str) and name and "/" not in name and "\0" not in name
                }
            except (OSError, AgenttrailError):
                self._files = None
        return self._sessions

    def root_of(self, session: str) -> str:
        sessions, line = self._sessions or self.sessions(), [session]
        while (row := sessions.get(line[-1])) and row.parent and row.parent not in line:
            line.append(row.parent)
        return line[-1]

    def stamp(self, session: str) -> Stamp | None:
        if (row := self.sessions().get(session)) and session not in self._stamps:
            with suppress(OSError, AgenttrailError), borrowed(self._path) as db:
                latest = db.execute(_LATEST, (session,)).fetchall()
                times = (seconds(at) or 0 for _, message_at, _, part_at, _ in latest for at in (message_at, part_at))
                self._stamps[session] = Stamp(max([row.updated_at, *times]), digest(row, latest))
        return self._stamps.get(session)


class _Pass:
    done = False
    position = 0
    resume_at: float | None = None

    def close(self) -> None:
        """Nothing stays open between reads."""


class Probe(_Pass):
    """The reader of the database as a whole. It has no events of its own, and fails if its sessions cannot be read."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self, budget: int) -> tuple[list[TimelineEvent], int]:
        with borrowed(self._path) as db:
            is_new = not db.execute("SELECT 1 FROM sqlite_master").fetchone()  # OpenCode is about to make its tables.
            for query in () if is_new else (_SESSION, _MESSAGES, _PARTS, _LATEST):
                db.execute(query, [""] * query.count("?"))
        self.done = True
        return [], 0

    def skipped(self) -> dict[str, int]:
        return {}

    def save(self) -> Record:
        return {}


class SessionReader(_Pass):
    """The saved position is after the last message that can no longer change. Those after it are read each time."""

    def __init__(self, machine: Machine, path: Path, session: str, root: str, saved: Record | None) -> None:
        self._machine, self._path, self._session, self._root = machine, path, session, root
        self._saved = msgspec.convert(saved or {}, _Position)
        self._skipped: dict[str, int] = {}

    def read(self, budget: int) -> tuple[list[TimelineEvent], int]:
        with borrowed(self._path) as db:
            db.execute("BEGIN")  # A message and its parts are read as of one moment.
            found = db.execute(_SESSION, (self._session,))
            if not (row := found.fetchone()):
                self.done = True
                return [], 0
            context = {column: value for (column, *_), value in zip(found.description, row, strict=True)}
            parser = Messages(self._machine, context | {"root_id": self._root}, self._saved.state)
            spent = self._read(db, parser, budget)
        parser.announce()
        self._skipped = parser.skipped()
        return parser.take(), spent

    def _read(self, db: sqlite3.Connection, parser: Messages, budget: int) -> int:
        found = db.execute(_MESSAGES, (self._session, *self._saved.after))
        rows = [(created, name, json_object(data)) for created, name, data in found]
        roles = [message.get("role") for _, _, message in rows]
        last_reply = max((index for index, role in enumerate(roles) if role == "assistant"), default=-1)
        spent, settled = 0, True
        for index, (created, name, message) in enumerate(rows):
            parts = []
            for part, at, data in db.execute(_PARTS, (name,)):
                parts.append(json_object(data) | {"id": part, "created": at})
                spent += len(text(data))
            over = index < last_reply or "completed" in mapping(message.get("time"))
            parser.feed(message | {"id": name, "parts": parts, "over": over})
            savable = isinstance(created, int) and isinstance(name, str) and masked(name) == name
            if settled := settled and over and savable:
                self._saved = _Position(_MessageKey(created, name), parser.save())
                if spent >= budget:
                    return spent
        self.done = True
        return spent

    def skipped(self) -> dict[str, int]:
        return self._skipped

    def save(self) -> Record:
        saved: Record = msgspec.to_builtins(self._saved)
        return saved
