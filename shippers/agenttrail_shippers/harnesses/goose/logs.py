"""Goose's database of sessions.

Keys: a session is its `id`, which is a date and a counter, and so is scoped to its database. A call is its `id`, and a
response its row in `usage_ledger`. Anything else is its row's `message_id` with its time and text, since Goose gives
the rows new numbers whenever it compacts or copies a session.
"""

import os
import re
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from agenttrail.errors import AgenttrailError
from agenttrail_shippers.harnesses.goose import HARNESS
from agenttrail_shippers.harnesses.goose.conversation import session_scope
from agenttrail_shippers.harnesses.goose.tables import SessionTables, database_name
from agenttrail_shippers.tables import Tables, TableSource, borrowed

_DATABASE = "sessions.db"
_INNER_FOLDERS = ("sessions", "data/sessions")


class Goose(TableSource):
    name = HARNESS.name
    version = 1
    pattern = re.compile(re.escape(_DATABASE))
    program = HARNESS.command

    def _usual(self) -> list[Path]:
        folders = [self.machine.data_folders(self.name)[0]]
        if sys.platform == "darwin":
            folders.append(self.machine.home / "Library/Application Support/Block/goose")
        return [folder / "sessions" / _DATABASE for folder in folders]

    def roots(self, projects: Collection[str]) -> list[Path]:
        found = self._usual()
        if self.machine.environ.get("GOOSE_PATH_ROOT"):
            found = [self.machine.folder("GOOSE_PATH_ROOT", Path()) / "data/sessions" / _DATABASE]
        extra = self.extra_roots(*_INNER_FOLDERS)
        return [*found, *(place / _DATABASE if os.path.isdir(place) else place for place in extra)]

    def _is_usual(self, database: Path) -> bool:
        return os.path.realpath(database) in map(os.path.realpath, self._usual())

    def scope(self, session_id: str) -> str:
        database, name = self.roots(())[0], ""
        if not self._is_usual(database):
            with suppress(OSError, AgenttrailError), borrowed(database) as db:
                name = database_name(db)
        return session_scope(self.machine.host, name)

    def tables(self, database: Path) -> Tables:
        return SessionTables(self._is_usual(database))
