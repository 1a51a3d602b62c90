"""agent-events: an append-only SQLite table of session starts, ends and errors.

Its schema is not public. The default columns come from queries that its author published in 2026, and have not
been tried on a real database; the config can name others.

Keys: an event is its rowid with its time. A session is the id in its rows. Rows with none are paired in
order, for each agent and backend, and take an id from the first of them.
"""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from agenttrail_shippers.harnesses.agent_events import HARNESS
from agenttrail_shippers.harnesses.agent_events.rows import Rows
from agenttrail_shippers.harnesses.agent_events.table import TableReader
from agenttrail_shippers.source import Machine, Reader, Source
from agenttrail_shippers.values import Record

if TYPE_CHECKING:  # The bridge's companion loads every source, and stays small by not importing pydantic.
    from agenttrail.settings import Settings
    from agenttrail_shippers.harnesses.agent_events.settings import Columns

_USUAL_PLACE = "state/coordination/events.db"


class AgentEvents(Source):
    name = HARNESS.name
    version = 2
    pattern = re.compile(r"events\.db")
    depth = 0
    written_by_an_agent = False

    def __init__(self, machine: Machine, extra: Sequence[Path], columns: "Columns") -> None:
        super().__init__(machine, extra)
        self._columns = columns

    @classmethod
    def configured(cls, machine: Machine, settings: "Settings") -> Self:
        return cls(machine, cls.configured_folders(machine, settings), getattr(settings, HARNESS.key))

    @property
    def revision(self) -> str:
        return f"{super().revision} {self._columns}"

    def roots(self, projects: Collection[str]) -> list[Path]:
        workspaces = [self.machine.cwd, *map(Path, filter(os.path.isabs, projects))]
        for path in self.extra:  # The database, its folder, or a workspace.
            if os.path.isdir(path) and not os.path.exists(path / "events.db"):
                workspaces.append(path)
        named = [path / "events.db" if os.path.isdir(path) else path for path in self.extra if path not in workspaces]
        return [*(workspace / _USUAL_PLACE for workspace in workspaces), *named]

    def companions(self, path: str) -> list[str]:
        return [f"{path}-wal"]

    def open(self, path: str, saved: Record | None) -> Reader:
        workspace = path.removesuffix(f"/{_USUAL_PLACE}") if path.endswith(_USUAL_PLACE) else None
        return TableReader(
            path, self._columns, saved, lambda state: Rows(self.machine, {"workspace": workspace}, state)
        )
