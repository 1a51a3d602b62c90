"""Read the new rows of an agent-events table without disturbing its writers."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from agenttrail.errors import AgenttrailError
from agenttrail.events import TimelineEvent
from agenttrail.ids import digest
from agenttrail_shippers.parser import Parser
from agenttrail_shippers.tables import borrowed
from agenttrail_shippers.values import Record

if TYPE_CHECKING:
    from agenttrail_shippers.harnesses.agent_events.settings import Columns

_ADVICE = "Name the right ones under [agent_events] in config.toml"
_USUAL_NAMES = {
    "session": ("session_id", "session"),
    "agent": ("agent", "agent_id", "agent_name"),
    "message": ("content", "message"),
}
_ROW_BYTES = 200


class _LastRow(NamedTuple):
    rowid: int
    digest: str


class _Position(msgspec.Struct):
    """What a reader saves in a checkpoint."""

    rowid: int = 0
    row_digest: str | None = msgspec.field(default=None, name="row")  # None until a row has been read.
    state: Record | None = None  # The parser's.


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _columns(db: sqlite3.Connection, wanted: "Columns") -> dict[str, str]:
    """Return the column for each role that the table has one for."""
    found = [name for (name,) in db.execute("SELECT name FROM pragma_table_xinfo(?)", (wanted.table,))]
    if not found:
        tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        raise AgenttrailError(
            f"it has no table {wanted.table!r}. Tables found: {', '.join(tables) or 'none'}. {_ADVICE}"
        )
    named = {role: getattr(wanted, f"{role}_column") for role in ("type", "time", "data", *_USUAL_NAMES)}
    present = {name.lower() for name in found}
    if missing := [name for name in named.values() if name and name.lower() not in present]:
        raise AgenttrailError(
            f"table {wanted.table!r} has no column {', '.join(missing)}. Columns found: {', '.join(found)}. {_ADVICE}"
        )
    for role, names in _USUAL_NAMES.items():
        named[role] = named[role] or next((name for name in names if name in present), None)
    return {role: name for role, name in named.items() if name}


class TableReader:
    def __init__(
        self,
        path: str,
        wanted: "Columns",
        saved: Record | None,
        parser: Callable[[Record | None], Parser[Any]],
    ) -> None:
        self._path, self._wanted, self._make_parser = Path(path), wanted, parser
        start = msgspec.convert(saved or {}, _Position)
        self._last = _LastRow(start.rowid, start.row_digest) if start.row_digest else None
        self._parser = parser(start.state)
        self.done = False
        self.resume_at: float | None = None
        self.position = 0

    def read(self, budget: int) -> tuple[list[TimelineEvent], int]:
        with borrowed(self._path) as db:
            spent = self._read(db, budget)
        return self._parser.take(), spent

    def _read(self, db: sqlite3.Connection, budget: int) -> int:
        columns, spent = _columns(db, self._wanted), 0
        select = f"SELECT rowid, {', '.join(map(_quoted, columns.values()))} FROM {_quoted(self._wanted.table)}"
        last = self._last
        if last and digest(db.execute(f"{select} WHERE rowid = ?", (last.rowid,)).fetchone()) != last.digest:
            self._last, self._parser = None, self._make_parser(None)  # The table was replaced.
        after = self._last.rowid if self._last else -(2**63)
        for row in db.execute(f"{select} WHERE rowid > ? ORDER BY rowid", (after,)):
            record = dict(zip(("rowid", *columns), row, strict=True))
            self._last = _LastRow(record["rowid"], digest(row))
            self._parser.feed(record)
            spent += _ROW_BYTES + sum(len(value) for value in row if isinstance(value, str | bytes))
            if spent >= budget:
                return spent
        self.done = True
        return spent

    def skipped(self) -> dict[str, int]:
        return self._parser.skipped()

    def save(self) -> Record:
        rowid, row_digest = self._last or (0, None)
        saved: Record = msgspec.to_builtins(_Position(rowid, row_digest, self._parser.save()))
        return saved

    def close(self) -> None:
        """Nothing stays open between reads."""
