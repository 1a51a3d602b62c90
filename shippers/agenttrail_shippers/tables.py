"""Read another program's SQLite file, whose rows change in place, without disturbing its writers.

Each session in the file is a log of its own, at `DATABASE/SESSION`. A harness says which sessions there are and lays
one out as records. The saved position is after the last record that can no longer change, and those after it are read
each time. The known gap: rows that are written and deleted again between two reads are not seen.
"""

import os
import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from agenttrail.errors import AgenttrailError
from agenttrail.events import TimelineEvent
from agenttrail.ids import digest
from agenttrail_shippers.parser import Parser, S, masked
from agenttrail_shippers.source import Machine, Reader, Source, Stamp
from agenttrail_shippers.values import Record

_COMMIT_SHOWS_WITHIN_S = 2  # The WAL is written before its commit can be seen.
_NEXT_ROW_WITHIN_S = 0.2


def _as_text(value: object) -> object:
    """Any column can hold a blob, which JSON cannot."""
    return value.decode(errors="replace") if isinstance(value, bytes) else value


@contextmanager
def borrowed(path: Path) -> Iterator[sqlite3.Connection]:
    """Connect for one short read, so that no snapshot is held open against the writers' checkpoints."""
    with path.open("rb") as file:
        in_wal_mode = file.read(19)[18:] == b"\x02"
    # With no writer there is no WAL, and even a read-only connection would create one.
    options = "immutable=1" if in_wal_mode and not Path(f"{path}-wal").exists() else "mode=ro"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{options}", uri=True, timeout=0.2)) as db:
            db.text_factory = _as_text
            db.row_factory = lambda _, row: tuple(map(_as_text, row))
            yield db
    except sqlite3.Error as error:
        raise AgenttrailError(str(error)) from error


def named_rows(found: sqlite3.Cursor) -> list[Record]:
    names = [name for name, *_ in found.description]
    return [dict(zip(names, row, strict=True)) for row in found]


class SessionRow(NamedTuple):
    parent: str | None
    updated_at: float
    title: str


class Cursor(NamedTuple):
    """A place among a session's rows. It is saved as a list."""

    order: int = -1  # The value by which the rows are sorted.
    id: str = ""
    beside: int = -1  # The place in a second table, if one is read along with the first.


class Entry(NamedTuple):
    record: Record
    size: int  # About how many bytes it took to read.
    cursor: Cursor | None = None  # Set if neither this record nor an earlier one can still change.
    is_early: bool = False  # It is the last, but the harness may be about to write a row that changes its meaning.


class Rows(NamedTuple):
    """A session as of one moment."""

    context: Record
    entries: Iterable[Entry]  # A list is kept until it is used up. Anything else is asked for again at each read.
    starts_over: bool = False  # The cursor's row is gone, so these are all the entries.


class SessionParser(Parser[S]):
    @abstractmethod
    def announce(self) -> None:
        """Report what the session's own row says at present. It is called after each read, and no state is saved."""


class Tables(ABC):
    """The queries for one database of a harness."""

    parser: type[SessionParser[Any]]

    @abstractmethod
    def check(self, db: sqlite3.Connection) -> None:
        """Run the queries that need a session, so that SQLite says which table or column is missing."""

    @abstractmethod
    def sessions(self, db: sqlite3.Connection) -> Mapping[str, SessionRow]: ...

    @abstractmethod
    def latest(self, db: sqlite3.Connection, session: str) -> Stamp:
        """Return the stamp of the session's rows that can still change. It is asked for after any write to the file."""

    @abstractmethod
    def rows(self, db: sqlite3.Connection, session: str, after: Cursor) -> Rows | None:
        """Return the session's entries after the cursor, or None if the session is gone."""


class Index:
    """A database's sessions, looked up again only when its files have changed. `Probe` reports what goes wrong."""

    def __init__(self, path: Path, tables: Tables) -> None:
        self.path, self.tables = path, tables
        self._files: list[tuple[int, int, float]] | None = None
        self._sessions: dict[str, SessionRow] = {}
        self._stamps: dict[str, Stamp] = {}
        self._checked_at = 0.0

    def _changed_files(self) -> bool:
        files = []
        for path in (self.path, f"{self.path}-wal"):
            with suppress(OSError):
                status = os.stat(path)
                files.append((status.st_ino, status.st_size, status.st_ctime))
        now, sure_at = time.time(), max((at for *_, at in files), default=0) + _COMMIT_SHOWS_WITHIN_S
        if files == self._files and (self._checked_at >= sure_at or now < self._checked_at + 0.1):
            return False
        self._files, self._checked_at = files, now
        return True

    def sessions(self) -> dict[str, SessionRow]:
        if self._changed_files():
            self._stamps = {}
            try:
                with borrowed(self.path) as db:
                    self._sessions = {
                        name: row
                        for name, row in self.tables.sessions(db).items()
                        if isinstance(name, str) and name and "/" not in name and "\0" not in name
                    }
            except (OSError, AgenttrailError):
                self._files = None
        return self._sessions

    def lineage(self, session: str) -> list[str]:
        """Return the session, its parent, and so on up to its root."""
        sessions, line = self._sessions or self.sessions(), [session]
        while (row := sessions.get(line[-1])) and row.parent and row.parent not in line:
            line.append(row.parent)
        return line

    def stamp(self, session: str) -> Stamp | None:
        if (row := self.sessions().get(session)) and session not in self._stamps:
            with suppress(OSError, AgenttrailError), borrowed(self.path) as db:
                latest = self.tables.latest(db, session)
                signature = digest(row, self.lineage(session), latest.signature)
                self._stamps[session] = Stamp(max(row.updated_at, latest.modified_at), signature)
        return self._stamps.get(session)

    @contextmanager
    def rows(self, session: str, after: Cursor) -> Iterator[Rows | None]:
        """The context also gets the `lineage`."""
        lineage = self.lineage(session)
        with borrowed(self.path) as db:
            db.execute("BEGIN")  # All tables are read as of one moment.
            rows = self.tables.rows(db, session, after)
            yield rows and rows._replace(context=rows.context | {"lineage": lineage})


class _Pass:
    done = False
    position = 0
    resume_at: float | None = None

    def close(self) -> None:
        """Nothing stays open between reads."""


class Probe(_Pass):
    """The reader of the database as a whole. It has no events of its own, and fails if its sessions cannot be read."""

    def __init__(self, index: Index) -> None:
        self._index = index

    def read(self, budget: int) -> tuple[list[TimelineEvent], int]:
        with borrowed(self._index.path) as db:
            if db.execute("SELECT 1 FROM sqlite_master").fetchone():  # Or the harness is about to make its tables.
                self._index.tables.check(db)
        self.done = True
        return [], 0

    def skipped(self) -> dict[str, int]:
        return {}

    def save(self) -> Record:
        return {}


class _Position(msgspec.Struct):
    """What a reader saves in a checkpoint."""

    after: Cursor = Cursor()
    state: Record | None = None  # The parser's.


class SessionReader(_Pass):
    def __init__(
        self,
        machine: Machine,
        parser: type[SessionParser[Any]],
        rows: Callable[[Cursor], AbstractContextManager[Rows | None]],
        saved: Record | None,
    ) -> None:
        self._machine, self._parser, self._rows = machine, parser, rows
        self._saved = msgspec.convert(saved or {}, _Position)
        msgspec.convert(self._saved.state or {}, parser.state_type)  # The shipper starts over if this refuses it.
        self._skipped: dict[str, int] = {}
        self._left: Rows | None = None  # What the last read left of a list of entries.
        self._has_waited = False

    def read(self, budget: int) -> tuple[list[TimelineEvent], int]:
        left, self._left, self.resume_at = self._left, None, None
        if left:
            return self._read(left, budget)
        with self._rows(self._saved.after) as rows:
            self.done = rows is None
            return self._read(rows, budget) if rows else ([], 0)

    def _read(self, rows: Rows, budget: int) -> tuple[list[TimelineEvent], int]:
        if rows.starts_over:
            self._saved = _Position()
        parser = self._parser(self._machine, rows.context, self._saved.state)
        spent, settled_at, unsettled = 0, None, []
        for taken, entry in enumerate(rows.entries, 1):
            spent += entry.size
            unsettled.append(entry)
            if entry.cursor and masked(entry.cursor.id) == entry.cursor.id:
                for each in unsettled:
                    parser.feed(each.record)
                settled_at, unsettled = entry.cursor, []
                if spent >= budget:
                    self._left = Rows(rows.context, rows.entries[taken:]) if isinstance(rows.entries, list) else None
                    break
        else:
            self.done = True
        if settled_at:
            self._saved = _Position(settled_at, parser.save())
        for entry in unsettled:
            if entry.is_early and not self._has_waited:
                self.done, self._has_waited, self.resume_at = False, True, time.monotonic() + _NEXT_ROW_WITHIN_S
                break
            parser.feed(entry.record)
        parser.announce()
        self._skipped = parser.skipped()
        return parser.take(), spent

    def skipped(self) -> dict[str, int]:
        return self._skipped

    def save(self) -> Record:
        saved: Record = msgspec.to_builtins(self._saved)
        return saved


class TableSource(Source):
    """Its `roots` are the databases themselves, since their folders may hold much else."""

    depth = 0

    def __init__(self, machine: Machine, extra: Sequence[Path] = ()) -> None:
        super().__init__(machine, extra)
        self._indexes: dict[str, Index] = {}

    @abstractmethod
    def tables(self, database: Path) -> Tables: ...

    def index(self, database: str) -> Index:
        if database not in self._indexes:
            self._indexes[database] = Index(Path(database), self.tables(Path(database)))
        return self._indexes[database]

    def companions(self, path: str) -> list[str]:
        return [f"{path}-wal"]

    def inner_logs(self, path: str) -> Mapping[str, float]:
        if not os.path.isfile(path):
            return {}
        return {f"{path}/{session}": row.updated_at for session, row in self.index(path).sessions().items()}

    def stamp(self, path: str) -> Stamp | None:
        database, session = os.path.split(path)
        return self.index(database).stamp(session) if os.path.isfile(database) else None

    def family(self, path: str) -> str:
        database, session = os.path.split(path)
        return f"{database}/{self.index(database).lineage(session)[-1]}" if os.path.isfile(database) else path

    def open(self, path: str, saved: Record | None) -> Reader:
        database, session = os.path.split(path)
        if not os.path.isfile(database):
            return Probe(self.index(path))
        index = self.index(database)
        return SessionReader(self.machine, index.tables.parser, partial(index.rows, session), saved)
