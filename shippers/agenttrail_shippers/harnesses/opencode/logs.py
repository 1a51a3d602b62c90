"""OpenCode's database, as written by 1.19.5. Each session in it is a log of its own, at `DATABASE/SESSION`.

Keys: a session is its `id`, and a call its `callID`. A prompt, response, error or compaction is its message's `id`,
a reply or thought its part's, and a turn its prompt's. The file also has tables of credentials, which are never read.
"""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from agenttrail_shippers.harnesses.opencode import HARNESS
from agenttrail_shippers.harnesses.opencode.tables import Index, Probe, SessionReader
from agenttrail_shippers.source import Machine, Reader, Source, Stamp
from agenttrail_shippers.values import Record


class OpenCode(Source):
    name = HARNESS.name
    version = 1
    pattern = re.compile(r"opencode(?:-[^/]+)?\.db")  # A release channel has a database of its own.
    depth = 0
    program = HARNESS.command

    def __init__(self, machine: Machine, extra: Sequence[Path] = ()) -> None:
        super().__init__(machine, extra)
        self._indexes: dict[str, Index] = {}

    def roots(self, projects: Collection[str]) -> list[Path]:
        """Return databases, not their folder, which also holds a git repository for each project."""
        usual = self.machine.data_folders("opencode")[0]
        named = self.machine.environ.get("OPENCODE_DB", "")
        found = [usual / self.machine.expand(named)] if named not in ("", ":memory:") else []
        for place in (usual, *self.extra):
            if place is usual or os.path.isdir(place):
                found += [place / "opencode.db", *sorted(place.glob("opencode-*.db"))]
            else:
                found.append(place)
        return found

    def companions(self, path: str) -> list[str]:
        return [f"{path}-wal"]

    def _index(self, database: str) -> Index:
        return self._indexes.setdefault(database, Index(Path(database)))

    def inner_logs(self, path: str) -> Mapping[str, float]:
        if not os.path.isfile(path):
            return {}
        return {f"{path}/{session}": row.updated_at for session, row in self._index(path).sessions().items()}

    def stamp(self, path: str) -> Stamp | None:
        database, session = os.path.split(path)
        return self._index(database).stamp(session) if os.path.isfile(database) else None

    def family(self, path: str) -> str:
        database, session = os.path.split(path)
        return f"{database}/{self._index(database).root_of(session)}" if os.path.isfile(database) else path

    def open(self, path: str, saved: Record | None) -> Reader:
        database, session = os.path.split(path)
        if not os.path.isfile(database):
            return Probe(Path(path))
        return SessionReader(self.machine, Path(database), session, self._index(database).root_of(session), saved)
