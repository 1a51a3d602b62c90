"""Qwen Code's chats, as written by 0.24.4.

Keys: a session is its `sessionId`, and a subagent its `agentId` below that session. A call is its `functionCall.id`,
and anything else its record's `uuid`. A fork repeats its origin's records with the same ids and times.
"""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from agenttrail_shippers.harnesses.qwen_code import HARNESS
from agenttrail_shippers.harnesses.qwen_code.chat import Chat
from agenttrail_shippers.harnesses.qwen_code.notes import open_chats
from agenttrail_shippers.harnesses.qwen_code.subagent import Subagent
from agenttrail_shippers.jsonl import JsonlSource
from agenttrail_shippers.parser import LEFT_OUT, Parser
from agenttrail_shippers.processes.notes import ProcessNote
from agenttrail_shippers.values import Record, json_object, text

_CLOCK_SLACK_S = 2
_META_FIELDS = ("parentAgentId", "toolUseId", "agentType", "description", "status", "lastUpdatedAt", "lastError")
_SUBAGENT = re.compile(r"(?P<project>.*)/subagents/(?P<session>[^/]+)/agent-[^/]+\.jsonl")
_CHAT = re.compile(r"(?P<project>.*?)/chats/(?:archive/)?(?P<session>[^/]+)\.jsonl")


class QwenCode(JsonlSource):
    name = HARNESS.name
    version = 1
    pattern = re.compile(r"[^/]+/(?:chats/(?:archive/)?[^/.]+|subagents/[^/]+/agent-[^/]+)\.jsonl")
    side_files = re.compile(r"[^/]+/(?:(?!chats/|subagents/).+|chats/(?:archive/)?[^/.]+\.\w+\.jsonl?|.+\.stream)")
    depth = 3
    keeps_history = True
    program = HARNESS.command  # A run with `-p` leaves no note.

    def _home(self) -> Path:
        return self.machine.folder("QWEN_HOME", self.machine.home / ".qwen")

    def _projects(self) -> Path:
        return self.machine.folder("QWEN_RUNTIME_DIR", self._home()) / "projects"

    def roots(self, projects: Collection[str]) -> list[Path]:
        return [self._projects(), *self.extra_roots("projects")]

    def notes(self) -> list[ProcessNote]:
        return [chat.note for chat in open_chats(self._home(), self._projects())]

    def logs_of(self, pid: int, started_at: float, open_files: Sequence[str]) -> list[str]:
        """Qwen Code keeps no log open. A note that is older than the process is that of an earlier one."""
        return [
            os.path.realpath(path)
            for path, note in open_chats(self._home(), self._projects())
            if note.pid == pid and note.changed_at >= started_at - _CLOCK_SLACK_S
        ]

    def companions(self, path: str) -> list[str]:
        return [path.removesuffix(".jsonl") + ".meta.json"] if _SUBAGENT.fullmatch(path) else []

    def family(self, path: str) -> str:
        found = _SUBAGENT.fullmatch(path) or _CHAT.fullmatch(path)
        return f"{found['project']}/{found['session']}" if found else path

    def context(self, path: str, previous: Record) -> Record:
        if not (companions := self.companions(path)):
            return {}
        try:
            content = Path(companions[0]).read_bytes()
        except FileNotFoundError:
            content = b""
        meta = json_object(content)
        context = {name: text(meta.get(name)) for name in _META_FIELDS}
        if not meta and content.strip() not in (b"", b"{}"):
            context[LEFT_OUT] = "a subagent's .meta.json is not one JSON object"
        return context

    def parser(self, path: str) -> type[Parser[Any]]:
        return Subagent if _SUBAGENT.fullmatch(path) else Chat
