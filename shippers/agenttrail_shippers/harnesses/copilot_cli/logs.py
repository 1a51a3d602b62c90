"""GitHub Copilot CLI's session events, as written by 1.0.30, 1.0.70 and 1.0.102.

Keys: a session is its `sessionId`. A subagent is its `agentId`, else the id of the call that started it. A call is its
`toolCallId`, and anything else its record's `id`. A fork repeats its origin's records with the same ids and times.
"""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import yaml

from agenttrail_shippers.harnesses.copilot_cli import HARNESS
from agenttrail_shippers.harnesses.copilot_cli.session import SessionEvents
from agenttrail_shippers.jsonl import JsonlSource
from agenttrail_shippers.parser import LEFT_OUT, Parser
from agenttrail_shippers.values import Record, text

_LOG = "events.jsonl"
_MOST_WORKSPACE_BYTES = 2**16


def _workspace(path: str) -> Record | None:
    """Return what `workspace.yaml` holds, with every value as text, or None if it is not a YAML mapping."""
    with open(path, "rb") as file:
        try:
            found = yaml.load(file.read(_MOST_WORKSPACE_BYTES), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError):
            return None
    return found if isinstance(found, dict) else None


class CopilotCli(JsonlSource):
    name = HARNESS.name
    version = 1
    pattern = re.compile(r"[^/]+/events\.jsonl|[^/]+\.jsonl")  # Early releases gave a session no folder.
    side_files = re.compile(r"[^/]+/(?!events\.).+")
    depth = 1
    holder_names = (HARNESS.command,)

    def roots(self, projects: Collection[str]) -> list[Path]:
        home = self.machine.folder("COPILOT_HOME", self.machine.home / ".copilot")
        return [home / "session-state", *self.extra_roots("session-state")]

    def companions(self, path: str) -> list[str]:
        folder, name = os.path.split(path)
        return [os.path.join(folder, "workspace.yaml")] if name == _LOG else []

    def logs_of(self, pid: int, started_at: float, open_files: Sequence[str]) -> list[str]:
        """Copilot keeps no log open, but it holds some other file in that folder, and leaves its lock there."""
        beside = sorted({os.path.join(os.path.dirname(path), _LOG) for path in open_files})
        logs = super().logs_of(pid, started_at, beside)
        return [path for path in logs if os.path.exists(path.removesuffix(_LOG) + f"inuse.{pid}.lock")]

    def context(self, path: str, previous: Record) -> Record:
        if not (companions := self.companions(path)):
            return {"id": Path(path).stem}
        context = {"id": Path(path).parent.name}
        try:
            workspace = _workspace(companions[0])
        except FileNotFoundError:
            return context
        if workspace is None:
            return context | {LEFT_OUT: "a session's workspace.yaml is not a YAML mapping"}
        title = text(workspace.get("name")) or text(workspace.get("summary"))
        return context | {"title": title, "cwd": text(workspace.get("cwd"))}

    def parser(self, path: str) -> type[Parser[Any]]:
        return SessionEvents
