"""Mistral Vibe's sessions, in the store of release 3 and in the two forms before it.

Keys: a session is its id, and its tokens are one event, since only their total lasts. In the store, anything else is
its history entry's `id`. Before that it is its message's `message_id`, or with none its place and its text.
"""

import os
import re
import tomllib
from collections.abc import Collection, Sequence
from glob import escape
from pathlib import Path
from typing import Any

from agenttrail_shippers.documents import Contents, Documents, DocumentSource
from agenttrail_shippers.harnesses.mistral_vibe import HARNESS, early_files, store
from agenttrail_shippers.harnesses.mistral_vibe.early_messages import Messages
from agenttrail_shippers.harnesses.mistral_vibe.history import History
from agenttrail_shippers.parser import Parser
from agenttrail_shippers.values import nested, text

_LOCK = re.compile(r"(?P<root>.+)/active/(?P<id>[\w-]+)\.lock")
_WITHOUT_LOGS = ("plugins", "active", "journal", "generations", "chunks")
_STARTED = r"[^/]+_\d{8}_\d{6}_[^/]+"  # A prefix, the time at which the session started, and how its id begins.


def _is_in_store(path: str) -> bool:
    return os.path.basename(path) == store.POINTER


class MistralVibe(DocumentSource):
    name = HARNESS.name
    version = 1
    pattern = re.compile(
        rf"{store.FOLDER}/[^/]+/{store.POINTER}|{_STARTED}(?:\.json|(?:/agents/{_STARTED})?/meta\.json)"
    )
    depth = 3
    holder_names = ("vibe", "vibe-acp", "vibe-app-server")

    def _configured_folder(self, home: Path) -> list[Path]:
        try:
            config = tomllib.loads((home / "config.toml").read_text(encoding="utf-8-sig"))
        except (OSError, ValueError, RecursionError):
            return []
        folder = Path(self.machine.expand(text(nested(config, ("session_logging", "save_dir")))))
        return [folder] if folder.is_absolute() and "\0" not in str(folder) else []

    def roots(self, projects: Collection[str]) -> list[Path]:
        home = self.machine.folder("VIBE_HOME", self.machine.home / ".vibe")
        return [home / "logs/session", *self._configured_folder(home), *self.extra_roots("logs/session")]

    def may_hold_logs(self, folder: str) -> bool:
        return os.path.basename(folder) not in _WITHOUT_LOGS

    def companions(self, path: str) -> list[str]:
        folder, name = os.path.split(path)
        if _is_in_store(path):
            return [os.path.join(folder, "journal"), os.path.join(folder, "meta.json")]
        return [os.path.join(folder, "messages.jsonl")] if name == "meta.json" else []

    def index_entry(self, path: str) -> str:
        """A journal grows without a change to its folder, so the sizes of the journals join the log's signature."""
        return store.journal_sizes(os.path.dirname(path)) if _is_in_store(path) else ""

    def family(self, path: str) -> str:
        folder = Path(path).parent
        if folder.parent.name == "agents":
            return str(folder.parent.parent / "meta.json")
        return path

    def logs_of(self, pid: int, started_at: float, open_files: Sequence[str]) -> list[str]:
        """Vibe holds a lock that is named after the session."""
        logs: list[Path] = []
        for lock in filter(None, map(_LOCK.fullmatch, open_files)):
            root = Path(lock["root"])
            logs += root.glob(f"{store.FOLDER}/{escape(lock['id'])}/{store.POINTER}")
            logs += early_files.logs_of(root, lock["id"])
        return super().logs_of(pid, started_at, [*map(str, logs)]) if logs else []

    def contents(self, path: str, documents: Documents) -> Contents | None:
        return (store.contents if _is_in_store(path) else early_files.contents)(Path(path), documents)

    def parser(self, path: str) -> type[Parser[Any]]:
        return History if _is_in_store(path) else Messages
