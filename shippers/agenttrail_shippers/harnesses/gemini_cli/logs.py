"""Gemini CLI's chats, as written by 0.72.0: journals, and the single documents of earlier releases.

Keys: a session is the header's `sessionId`. A call, its result, its diff and a refusal are `toolCalls[].id`, which
OTLP's spans have as `gen_ai.tool.call_id`. A prompt, reply, response, error or compaction is its message's `id`, a
thought that and its place, and a turn its prompt's `id`. Hooks and OTLP never name a message's id.
A newer release leaves a document behind when it converts or moves it. The keys are the same, so it counts once.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenttrail.events import TimelineEvent
from agenttrail_shippers.documents import Contents, DocumentReader, Documents, DocumentSource
from agenttrail_shippers.harnesses.gemini_cli import HARNESS
from agenttrail_shippers.harnesses.gemini_cli.chat import Chat
from agenttrail_shippers.harnesses.gemini_cli.projects import project_of
from agenttrail_shippers.jsonl import JsonlSource, SettlingReader
from agenttrail_shippers.parser import Parser
from agenttrail_shippers.source import Reader
from agenttrail_shippers.values import Record, items, mapping, text

_ID_IN_NAME = 8


def _parent_id(path: str) -> str:
    """Return a subagent's parent, which only its folder names, or nothing for a session's own log."""
    folder = Path(path).parent
    return folder.name if folder.parent.name == "chats" and folder.name != "chats" else ""


def _chats_folder(path: str) -> Path:
    return Path(path).parents[1 if _parent_id(path) else 0]


def _has_namesake(path: str) -> bool:
    """Say whether another chat has this one's session id, as a subagent's had before they got folders."""
    stem = Path(path).stem
    with suppress(OSError):
        stems = {each.stem for each in Path(path).parent.iterdir()}
        return any(other != stem and other.endswith(stem[-_ID_IN_NAME:]) for other in stems)
    return False


class _ChatReader(SettlingReader):
    """Nothing marks a turn's end. A reply's calls are written just after it, so a reply that stays last ends it."""

    def is_unsettled(self) -> bool:
        return bool(self._parser.state.turn_open and self._parser.state.answered)

    def settle(self) -> None:
        self._parser.end_turn(ts=self._parser.state.latest)


class _OldChatReader(DocumentReader):
    """Its events have the edition of the journal that may continue the chat, so that neither removes the other's."""

    def read(self, budget: int) -> tuple[list[TimelineEvent], int]:
        events, spent = super().read(budget)
        for event in events:
            event.edition = self._source.version
        return events, spent


class GeminiCli(JsonlSource, DocumentSource):
    name = HARNESS.name
    version = 2
    keeps_history = True
    pattern = re.compile(r"(?:[^/]+/)?chats/(?:session-[^/]+|[^/]+/[^/]+)\.jsonl?")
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
        return {"project": project, "parent": _parent_id(path), "id": "", "is_document": False}

    def contents(self, path: str, documents: Documents) -> Contents | None:
        if (document := documents.read(path)) is None:
            return None
        chat, context = mapping(document), self.context(path, {}) | {"is_document": True}
        messages = items(chat.get("messages"))
        if not context["project"]:
            home = _chats_folder(path).parent.parent.parent
            context["project"] = documents.memory["project"] = text(documents.memory.get("project")) or project_of(
                text(chat.get("projectHash")), home, messages
            )
        if chat.get("kind") == "subagent" and not context["parent"] and _has_namesake(path):
            context |= {"parent": text(chat.get("sessionId")), "id": Path(path).stem}
        header = {"sessionId": chat.get("sessionId"), "startTime": chat.get("startTime")}
        return Contents(context, [header, *messages, {"$set": {"summary": chat.get("summary")}}])

    def parser(self, path: str) -> type[Parser[Any]]:
        return Chat

    def open(self, path: str, saved: Record | None) -> Reader:
        return (_OldChatReader if path.endswith(".json") else _ChatReader)(self, path, saved)
