"""gptme's conversations, as written by 0.35.1.

Keys: a session is its folder's name, scoped to the host. Messages have no id, so a message is its role and its
timestamp, which has microseconds. A call is its own id in the native format, else its place in its message.
"""

import os
import re
import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from agenttrail.times import foreign_offset, parse_time
from agenttrail_shippers.harnesses.gptme import HARNESS
from agenttrail_shippers.harnesses.gptme.conversation import Conversation
from agenttrail_shippers.harnesses.gptme.forks import Forks
from agenttrail_shippers.jsonl import JsonlSource, first_record
from agenttrail_shippers.parser import LEFT_OUT, Parser
from agenttrail_shippers.source import Machine
from agenttrail_shippers.values import Record, items, mapping, text


def _chat_config(path: str) -> Record:
    try:
        return mapping(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")).get("chat"))
    except OSError:
        return {}
    except (ValueError, RecursionError):  # It may be half written; its next change brings us back.
        return {LEFT_OUT: "a conversation's config.toml is not TOML in UTF-8"}


def _foreign_offset(events_path: str) -> int | None:
    """Return the UTC offset that the conversation was written in, unless it is this machine's.

    Messages have local times with no offset. `events.jsonl` has the same messages beside a UTC time.
    """
    event = first_record(events_path)
    payload = mapping(event.get("payload"))
    message = mapping(payload.get("message") or next(reversed(items(payload.get("messages"))), None))
    return foreign_offset(message.get("timestamp"), parse_time(event.get("ts")))


def scope_of(machine: Machine, folder: str, other_roots: Collection[str]) -> str:
    """Return a conversation's scope. Its name is unique only within one folder of logs on one host."""
    scope, root = machine.scope(os.path.basename(folder)), os.path.realpath(os.path.dirname(folder))
    return f"{scope}:{root}" if scope and root in other_roots else scope


class Gptme(JsonlSource):
    name = HARNESS.name
    version = 2
    pattern = re.compile(r"(?:[^/]+/)?conversation\.jsonl")
    side_files = re.compile(r"[^/]+/(?!conversation\.)[^/]+")
    depth = 1

    def __init__(self, machine: Machine, extra: Sequence[Path] = ()) -> None:
        super().__init__(machine, extra)
        self._forks = Forks()

    def roots(self, projects: Collection[str]) -> list[Path]:
        usual = [self.machine.folder("GPTME_LOGS_HOME", data / "logs") for data in self.machine.data_folders("gptme")]
        return [*usual, *self.extra_roots("logs")]

    def other_roots(self) -> list[str]:
        """Return the configured folders that are not the usual one under another name."""
        usual, *others = map(os.path.realpath, self.roots(()))
        return [root for root in others if root != usual]

    def logs_of(self, pid: int, started_at: float, open_files: Sequence[str]) -> list[str]:
        """gptme holds a lock file in its conversation's folder."""
        logs = [
            path.removesuffix(".lock") + "conversation.jsonl" if path.endswith("/.lock") else path
            for path in open_files
        ]
        return super().logs_of(pid, started_at, logs)

    def companions(self, path: str) -> list[str]:
        return [os.path.join(os.path.dirname(path), name) for name in ("config.toml", "events.jsonl")]

    def context(self, path: str, previous: Record) -> Record:
        config_path, events_path = self.companions(path)
        chat, (copied, origin) = _chat_config(config_path), self._forks.origin_of(path, self.roots(()))
        if previous and (previous["copied"] >= copied or (previous["begun"] and not previous["copied"])):
            # Events that were reported stay as they are, even if the other conversation has changed or gone since.
            copied, origin = previous["copied"], previous["origin"]
        return {
            "id": Path(path).parent.name,
            "scope": scope_of(self.machine, os.path.dirname(path), self.other_roots()),
            "title": text(chat.get("name")),
            "workspace": self.machine.expand(text(chat.get("workspace"))),
            "model": text(chat.get("model")),
            "tools": [text(tool) for tool in items(chat.get("tools"))],
            "tool_format": text(chat.get("tool_format")),
            "utc_offset": _foreign_offset(events_path),
            "origin": origin,
            "copied": copied,
            LEFT_OUT: text(chat.get(LEFT_OUT)),
        }

    def parser(self, path: str) -> type[Parser[Any]]:
        return Conversation
