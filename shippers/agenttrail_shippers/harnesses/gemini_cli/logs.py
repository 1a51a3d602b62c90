"""Gemini CLI's chats, as written by 0.72.0.

Keys: a session is the header's `sessionId`. A call, its result, its diff and a refusal are `toolCalls[].id`, which
OTLP's spans have as `gen_ai.tool.call_id`. A prompt, reply, response, error or compaction is its message's `id`, a
thought that and its place, and a turn its prompt's `id`. Hooks and OTLP never name a message's id.
"""

import os
import re
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenttrail.events import TimelineEvent
from agenttrail_shippers.harnesses.gemini_cli import HARNESS
from agenttrail_shippers.harnesses.gemini_cli.chat import Chat
from agenttrail_shippers.jsonl import JsonlReader, JsonlSource
from agenttrail_shippers.parser import Parser
from agenttrail_shippers.source import Reader
from agenttrail_shippers.values import Record

_CALLS_FOLLOW_WITHIN_S = 0.1
_ID_IN_NAME = 8


def _parent_id(path: str) -> str:
    """Return a subagent's parent, which only its folder names, or nothing for a session's own log."""
    folder = Path(path).parent
    return folder.name if folder.parent.name == "chats" and folder.name != "chats" else ""


def _chats_folder(path: str) -> Path:
    return Path(path).parents[1 if _parent_id(path) else 0]


class _ChatReader(JsonlReader):
    """Nothing marks a turn's end. A reply's calls are written just after it, so a reply that stays last ends it."""

    def read(self, budget: int) -> tuple[list[TimelineEvent], int]:
        events, spent = super().read(budget)
        state, status = self._parser.state, os.fstat(self._file.fileno())
        ends_in_a_reply = self.done and state.turn_open and state.answered and not self._unfinished
        if not ends_in_a_reply or status.st_size != self.position:
            self.resume_at = None
            return events, spent
        if self.resume_at is None:
            age = max(0, time.time() - status.st_mtime)
            self.resume_at = time.monotonic() + _CALLS_FOLLOW_WITHIN_S - age
        if time.monotonic() >= self.resume_at:
            self.resume_at = None
            self._parser.end_turn(ts=state.latest)
        return events + self._parser.take(), spent


class GeminiCli(JsonlSource):
    name = HARNESS.name
    version = 1
    pattern = re.compile(r"(?:[^/]+/)?chats/(?:session-[^/]+|[^/]+/[^/]+)\.jsonl")
    depth = 3
    program = HARNESS.command

    def roots(self, projects: Collection[str]) -> list[Path]:
        home = self.machine.folder("GEMINI_CLI_HOME", self.machine.home)
        return [home / ".gemini/tmp", *self.extra_roots(".gemini/tmp", "tmp")]

    def companions(self, path: str) -> list[str]:
        return [str(_chats_folder(path).with_name(".project_root"))]

    def family(self, path: str) -> str:
        """A session's file is named after the opening of its id, and its subagents' folder after the whole."""
        return str(_chats_folder(path) / (_parent_id(path)[:_ID_IN_NAME] or Path(path).stem[-_ID_IN_NAME:]))

    def context(self, path: str, previous: Record) -> Record:
        project = ""
        with suppress(OSError):
            project = Path(self.companions(path)[0]).read_text(encoding="utf-8-sig", errors="replace").strip()
        return {"project": project, "parent": _parent_id(path)}

    def parser(self, path: str) -> type[Parser[Any]]:
        return Chat

    def open(self, path: str, saved: Record | None) -> Reader:
        return _ChatReader(self, path, saved)
