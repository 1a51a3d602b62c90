"""Claude Code's transcripts, as written by 1.0.108, 2.0.76 and 2.1.358.

Keys: a session is its `sessionId`, and a subagent its `agentId`. A response is its `requestId`, else its
`message.id`. A call is its `tool_use.id`, a turn its `promptId`, and anything else its record's `uuid`.
"""

import glob
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenttrail_shippers.harnesses.claude_code import HARNESS, homes
from agenttrail_shippers.harnesses.claude_code.notes import read_notes
from agenttrail_shippers.harnesses.claude_code.side_calls import SideCalls
from agenttrail_shippers.harnesses.claude_code.transcript import Transcript
from agenttrail_shippers.jsonl import JsonlSource, first_record
from agenttrail_shippers.parser import LEFT_OUT, Parser
from agenttrail_shippers.processes.notes import ProcessNote
from agenttrail_shippers.source import Machine
from agenttrail_shippers.values import Record, json_object, text

_CLOCK_SLACK_S = 2
_AUDIT = re.compile(rf"({homes.DESKTOP_SESSION})audit\.jsonl")
_META_FIELDS = ("parentAgentId", "toolUseId", "agentType", "description")


def _is_subagent(path: str) -> bool:
    return path.startswith("agent-", path.rfind("/") + 1)


class ClaudeCode(JsonlSource):
    name = HARNESS.name
    version = 3
    keeps_history = True
    pattern = re.compile(
        rf"(?:{homes.DESKTOP_SESSION}\.claude/projects/)?"
        r"(?:[^/]+/)?(?!history\.jsonl)[^/]+\.jsonl|(?:.*/)?subagents/(?:.*/)?(?:agent-[^/]+\.jsonl|calls\.jsonl\.record)"
    )
    side_files = re.compile(
        r"(?:.*/)?(?:(?:history|journal)\.jsonl|calls\.jsonl\.record|(?:sessions-index|bridge-pointer|[^/]+\.meta)\.json"
        r"|(?:memory|tool-results|workflows/scripts)/.*)"
    )
    depth = 12

    def __init__(self, machine: Machine, extra: Sequence[Path] = ()) -> None:
        super().__init__(machine, extra)
        self._own_homes = homes.own_homes(machine)
        self._desktop_folders = homes.desktop_folders(machine)
        self._desktop_homes: set[Path] = set()  # Those in which the last search saw a process's note.

    def roots(self, projects: Collection[str]) -> list[Path]:
        own = (home / "projects" for home in self._own_homes)
        return [*own, *self._desktop_folders, *self.extra_roots("projects")]

    def may_hold_logs(self, folder: str) -> bool:
        if homes.is_desktop_home(folder):
            self._desktop_homes.discard(home := Path(folder))
            if read_notes(home / "sessions"):
                self._desktop_homes.add(home)
        return homes.may_hold_logs(folder)

    def is_side_file(self, below: str) -> bool:
        """Claude Desktop's `audit.jsonl` repeats the transcript beside it, with counts that are not final."""
        if session := _AUDIT.fullmatch(below):
            return any((folder / session[1] / ".claude/projects").is_dir() for folder in self._desktop_folders)
        return super().is_side_file(below)

    def companions(self, path: str) -> list[str]:
        return [path.removesuffix(".jsonl") + ".meta.json"] if _is_subagent(path) else []

    def family(self, path: str) -> str:
        if _is_subagent(path) and "/subagents/" not in path:  # The layout of 2.0.
            return os.path.join(os.path.dirname(path), text(first_record(path).get("sessionId")))
        return path.partition("/subagents/")[0].removesuffix(".jsonl")

    def relatives(self, recent: Mapping[str, float], old: Mapping[str, float]) -> Iterable[tuple[str, float]]:
        active = {self.family(path): at for path, at in sorted(recent.items(), key=lambda item: item[1])}
        folders = set(map(os.path.dirname, active))
        for path in old:
            nearby = os.path.dirname(path.partition("/subagents/")[0]) in folders
            if nearby and (family := self.family(path)) in active:
                yield path, active[family]

    def logs_of(self, pid: int, started_at: float, open_files: Sequence[str]) -> list[str]:
        """Claude Code keeps no log open, but notes each process's session. `/clear` changes the note."""
        for home in (*self._own_homes, *self._desktop_homes):
            with suppress(OSError):
                note = home / "sessions" / f"{pid}.json"
                session = text(json_object(note.read_bytes()).get("sessionId"))
                if session and note.stat().st_mtime >= started_at - _CLOCK_SLACK_S:  # Or an earlier process left it.
                    return [os.path.realpath(path) for path in home.glob(f"projects/*/{glob.escape(session)}.jsonl")]
        return super().logs_of(pid, started_at, open_files)

    def notes(self) -> list[ProcessNote]:
        return [note for home in (*self._own_homes, *self._desktop_homes) for note in read_notes(home / "sessions")]

    def context(self, path: str, previous: Record) -> Record:
        if not _is_subagent(path):
            return {}
        try:
            content = Path(self.companions(path)[0]).read_bytes()
        except FileNotFoundError:
            content = b""
        agent, meta = Path(path).stem.removeprefix("agent-"), json_object(content)
        context = {"agentId": agent, "flat": "/subagents/" not in path}
        if not meta and content.strip() not in (b"", b"{}"):
            context[LEFT_OUT] = "a subagent's .meta.json is not one JSON object"
        return context | {key: text(meta.get(key)) for key in _META_FIELDS}

    def parser(self, path: str) -> type[Parser[Any]]:
        return SideCalls if path.endswith(".record") else Transcript
