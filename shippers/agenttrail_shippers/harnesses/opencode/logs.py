"""OpenCode's database, and the JSON store that it had before.

Keys: a session is its `id`, and a call its `callID`. A prompt, response, error or compaction is its message's `id`,
a reply or thought its part's, and a turn its prompt's. The move from the store to the database keeps these, so a
session that is in both counts once. The database also has tables of credentials, which are never read.
"""

import os
import re
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

from agenttrail_shippers.harnesses.opencode import HARNESS
from agenttrail_shippers.harnesses.opencode.json_store import StoredSession
from agenttrail_shippers.harnesses.opencode.messages import Messages
from agenttrail_shippers.harnesses.opencode.tables import MessageTables
from agenttrail_shippers.source import Reader, Stamp
from agenttrail_shippers.tables import SessionReader, Tables, TableSource
from agenttrail_shippers.values import Record

_STORE = "storage/session"


def _stored(path: str) -> StoredSession | None:
    return StoredSession(path) if path.endswith(".json") and os.path.isdir(os.path.dirname(path)) else None


class OpenCode(TableSource):
    """It also serves a harness that is built on OpenCode, whose folder and databases go by its own `name`."""

    name = HARNESS.name
    version = 2
    pattern = re.compile(r"[^/]+/[^/]+\.json")  # Of the JSON store. Each database is a root of its own.
    depth = 1
    program = HARNESS.command
    database_variable = "OPENCODE_DB"

    def _in_folder(self, folder: Path) -> list[Path]:
        """The folder itself also holds a git repository for each project. A release channel has its own database."""
        channels = {path for name in (self.name, HARNESS.name) for path in folder.glob(f"{name}-*.db")}
        store = [folder / _STORE] if os.path.isdir(folder / _STORE) else []
        return [folder / f"{self.name}.db", *sorted(channels), *store]

    def roots(self, projects: Collection[str]) -> list[Path]:
        usual = self.machine.data_folders(self.name)[0]
        named = self.machine.environ.get(self.database_variable, "")
        found = [usual / self.machine.expand(named)] if named not in ("", ":memory:") else []
        for place in (usual, *self.extra):
            found += self._in_folder(place) if place is usual or os.path.isdir(place) else [place]
        return found

    def tables(self, database: Path) -> Tables:
        return MessageTables(self.name)

    def inner_logs(self, path: str) -> Mapping[str, float]:
        return {} if _stored(path) else super().inner_logs(path)

    def stamp(self, path: str) -> Stamp | None:
        return stored.stamp() if (stored := _stored(path)) else super().stamp(path)

    def family(self, path: str) -> str:
        return stored.lineage()[-1] if (stored := _stored(path)) else super().family(path)

    def open(self, path: str, saved: Record | None) -> Reader:
        if not (stored := _stored(path)):
            return super().open(path, saved)
        known, database = {"harness": self.name}, os.path.realpath(stored.storage.parent / f"{self.name}.db")
        if moved := self.index(database).sessions().get(stored.id):  # Only the database has its later titles.
            known["title"] = moved.title
        return SessionReader(self.machine, Messages, partial(stored.rows, known), saved)
