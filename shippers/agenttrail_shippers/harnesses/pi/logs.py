"""pi's sessions, in formats 1 to 3, as written by 0.27.9 and 1.11.0.

Keys: a session is its header's `id`, a call its `id`, and a turn its first prompt's key. Anything else is its entry's
time with what it says. Only a prompt's key has its entry's `id` too, and not in a log that may be from format 1: that
has none, and pi makes them up when it opens such a log.
"""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from agenttrail_shippers.documents import Documents
from agenttrail_shippers.harnesses.pi import HARNESS
from agenttrail_shippers.harnesses.pi.entries import Entries
from agenttrail_shippers.harnesses.pi.records import SESSION_NAME, id_in_name
from agenttrail_shippers.jsonl import JsonlSource, SettlingReader, first_record
from agenttrail_shippers.parser import Parser
from agenttrail_shippers.source import Reader
from agenttrail_shippers.values import Record, mapping, text


def _ancestors(path: str) -> list[Path]:
    """Return the folders, outermost first, that are named after a session and so hold its subagents' logs."""
    return [folder for folder in reversed(Path(path).parents) if SESSION_NAME.fullmatch(folder.name)]


def _id_of(folder: Path) -> str:
    return text(first_record(f"{folder}.jsonl").get("id")) or id_in_name(folder.name)


class _EntriesReader(SettlingReader):
    """Newer releases note at once that they will try a failed request again, so a failure waits for that note."""

    follows_within_s = 0.3
    _parser: Entries

    def is_unsettled(self) -> bool:
        return self._parser.state.failure is not None and self._parser.state.turn_open

    def settle(self) -> None:
        self._parser.settle()


class Pi(JsonlSource):
    name = HARNESS.name
    version = 1
    keeps_history = True
    # An extension keeps a second record of each subagent, in another format, in `subagent-artifacts`.
    pattern = re.compile(r"(?!(?:.*/)?subagent-artifacts/).+\.jsonl")
    side_files = re.compile(r"(?:.*/)?subagent-artifacts/.*|.*\.json")
    depth = 8
    program = HARNESS.command

    def roots(self, projects: Collection[str]) -> list[Path]:
        home = self.machine.folder("PI_CODING_AGENT_DIR", self.machine.home / ".pi/agent")
        usual = home / "sessions"
        moved = self.machine.folder("PI_CODING_AGENT_SESSION_DIR", usual)
        return [usual, moved, *self._named_in_settings(home, projects), *self.extra_roots("agent/sessions", "sessions")]

    def _named_in_settings(self, home: Path, projects: Collection[str]) -> list[Path]:
        """A relative `sessionDir` is in each project."""
        try:
            named = text(mapping(Documents().read(home / "settings.json")).get("sessionDir"))
        except OSError:
            return []
        folder = Path(self.machine.expand(named))
        if not folder.parts or "\0" in named:
            return []
        if folder.is_absolute():
            return [folder]
        return [Path(project, folder) for project in projects if os.path.isdir(Path(project, folder))]

    def family(self, path: str) -> str:
        return str(next(iter(_ancestors(path)), path)).removesuffix(".jsonl")

    def context(self, path: str, previous: Record) -> Record:
        context = {"id": id_in_name(path)}
        if ancestors := _ancestors(path):
            context |= {"root": _id_of(ancestors[0]), "parent": _id_of(ancestors[-1])}
        return context

    def parser(self, path: str) -> type[Parser[Any]]:
        return Entries

    def open(self, path: str, saved: Record | None) -> Reader:
        return _EntriesReader(self, path, saved)
