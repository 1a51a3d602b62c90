"""Qwen Code's chats, as written by 0.24.4.

Keys: a session is its `sessionId`, and a subagent its `agentId` below that session. A call is its `functionCall.id`,
and anything else its record's `uuid`. A fork repeats its origin's records with the same ids and times.
"""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from agenttrail_shippers.harnesses.qwen_code import HARNESS
from agenttrail_shippers.harnesses.qwen_code.chat import Chat
from agenttrail_shippers.harnesses.qwen_code.subagent import Subagent
from agenttrail_shippers.jsonl import JsonlSource
from agenttrail_shippers.parser import LEFT_OUT, Parser
from agenttrail_shippers.values import Record, json_object, text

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

    def roots(self, projects: Collection[str]) -> list[Path]:
        home = self.machine.folder("QWEN_HOME", self.machine.home / ".qwen")
        return [self.machine.folder("QWEN_RUNTIME_DIR", home) / "projects", *self.extra_roots("projects")]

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
