"""Claude Code's transcripts, as written by 2.0.76 and 2.1.358.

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

from agenttrail_shippers.harnesses.claude_code import HARNESS
from agenttrail_shippers.harnesses.claude_code.notes import read_notes
from agenttrail_shippers.harnesses.claude_code.side_calls import SideCalls
from agenttrail_shippers.harnesses.claude_code.transcript import Transcript
from agenttrail_shippers.jsonl import JsonlSource, first_record
from agenttrail_shippers.parser import LEFT_OUT, Parser
from agenttrail_shippers.process_notes import ProcessNote
from agenttrail_shippers.values import Record, json_object, text

_CLOCK_SLACK_S = 2
_META_FIELDS = ("parentAgentId", "toolUseId", "agentType", "description")


def _is_subagent(path: str) -> bool:
    return path.startswith("agent-", path.rfind("/") + 1)


class ClaudeCode(JsonlSource):
    name = HARNESS.name
    version = 3
    pattern = re.compile(
        r"(?:[^/]+/)?(?!history\.jsonl)[^/]+\.jsonl|(?:.*/)?subagents/(?:.*/)?(?:agent-[^/]+\.jsonl|calls\.jsonl\.record)"
    )
    depth = 8

    def roots(self, projects: Collection[str]) -> list[Path]:
        home = self.machine.folder("CLAUDE_CONFIG_DIR", self.machine.home / ".claude")
        return [home / "projects", *self.extra_roots("projects")]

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
        projects = self.roots(())[0]
        with suppress(OSError):
            note = projects.with_name("sessions") / f"{pid}.json"
            session = text(json_object(note.read_bytes()).get("sessionId"))
            if session and note.stat().st_mtime >= started_at - _CLOCK_SLACK_S:  # Or an earlier process left it.
                return [os.path.realpath(path) for path in projects.glob(f"*/{glob.escape(session)}.jsonl")]
        return super().logs_of(pid, started_at, open_files)

    def notes(self) -> list[ProcessNote]:
        return read_notes(self.roots(())[0].with_name("sessions"))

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
