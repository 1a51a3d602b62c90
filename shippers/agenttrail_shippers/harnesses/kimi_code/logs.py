"""Kimi Code's wire logs, in protocols 1.0 to 1.5, as written by 0.10.0, 0.28.0 and 2.1.0.

Keys: a session is its folder's name, and a subagent its own folder's name below that session. A prompt and its turn
are the `promptId`, a call its `toolCallId`, a reply its `uuid` and a response its step's `uuid` with its time. Where a
record has no id, the key is its time and its place among the records of that time.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenttrail.times import parse_time
from agenttrail_shippers.documents import Documents
from agenttrail_shippers.harnesses.kimi_code import HARNESS
from agenttrail_shippers.harnesses.kimi_code.wire import Wire
from agenttrail_shippers.jsonl import JsonlSource
from agenttrail_shippers.parser import LEFT_OUT, Parser
from agenttrail_shippers.values import Record, json_object, mapping, nested, seconds, text


def _session_folder(path: str) -> Path:
    return Path(path).parents[2]


def _indexed_project(session: Path) -> str:
    """Early releases name a session's project only in the index of all sessions."""
    name = session.name.encode(errors="replace")
    with suppress(OSError, IndexError), open(session.parents[2] / "session_index.jsonl", "rb") as index:
        return next((text(json_object(line).get("workDir")) for line in index if name in line), "")
    return ""


def _described(state: Record, agent: str) -> Record:
    """Return what a session's state.json says about one of its agents."""
    about = mapping(nested(state, ("agents", agent)))
    is_named = state.get("isCustomTitle") or state.get("titleKind") in ("custom", "generated")
    origin, created = text(state.get("forkedFrom")), state.get("createdAt")
    return {
        "described": True,
        "project": text(state.get("cwd") or state.get("workDir")),
        "title": text(state.get("title")) if is_named and agent == "main" else "",
        "forked_from": origin,
        "forked_at": (origin and (seconds(created) or parse_time(created))) or 0,
        "parent": text(nested(about, ("labels", "parentAgentId")) or about.get("parentAgentId")),
    }


class KimiCode(JsonlSource):
    name = HARNESS.name
    version = 1
    keeps_history = True
    pattern = re.compile(r"(?:[^/]+/){1,2}agents/[^/]+/wire\.jsonl")
    depth = 4
    program = "kimi-code"  # It gives its process this title.

    def roots(self, projects: Collection[str]) -> list[Path]:
        home = self.machine.folder("KIMI_CODE_HOME", self.machine.home / ".kimi-code")
        return [home / "sessions", *self.extra_roots("sessions")]

    def companions(self, path: str) -> list[str]:
        return [str(_session_folder(path) / "state.json")]

    def family(self, path: str) -> str:
        return str(_session_folder(path))

    def context(self, path: str, previous: Record) -> Record:
        folder, agent, documents = _session_folder(path), Path(path).parent.name, Documents()
        context: Record = {"session": folder.name, "agent": agent}
        try:
            state = mapping(documents.read(folder / "state.json"))
        except OSError as error:
            state, documents.left_out = {}, [str(error.strerror)]
        # While a fork is being made, its folder may have a copy of the origin's file.
        if state and state.get("id", folder.name) == folder.name:
            context |= _described(state, agent)
        elif previous.get("described"):
            return {name: value for name, value in previous.items() if name != "begun"}
        elif documents.left_out:
            context[LEFT_OUT] = f"a session's state.json: {documents.left_out[0]}"
        context["project"] = context.get("project") or previous.get("project") or _indexed_project(folder)
        return context

    def parser(self, path: str) -> type[Parser[Any]]:
        return Wire
