"""gptme-sessions' `session-records.jsonl`, as written by 0.1.0: one summary of a finished run per line.

Keys: a record's own `session_id` is not the harness's, and keys only its event. The session is the one that
`trajectory_path` names, whether or not its log is there; with no path, the record is a session of its own.
"""

import re
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, Self, cast

from agenttrail.event_data import EventData
from agenttrail.events import Tokens
from agenttrail.times import parse_time
from agenttrail_shippers.harnesses.codex.logs import thread_id
from agenttrail_shippers.harnesses.gptme.conversation import bare_model
from agenttrail_shippers.harnesses.gptme.logs import Gptme, scope_of
from agenttrail_shippers.harnesses.gptme_sessions import HARNESS
from agenttrail_shippers.jsonl import JsonlSource
from agenttrail_shippers.parser import Parser, State
from agenttrail_shippers.source import Machine
from agenttrail_shippers.values import Record, count, number, text

if TYPE_CHECKING:
    from agenttrail.settings import Settings

_TOKEN_FIELDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")
_LABELS = ("outcome", "category", "run_type", "trigger", "failure_reason")


def _tokens(record: Record, harness: str) -> Tokens | None:
    if all(record.get(name) is None for name in _TOKEN_FIELDS):
        return None
    used = Tokens(*(count(record.get(name)) for name in _TOKEN_FIELDS))
    return used._replace(input=used.input - used.cache_read - used.cache_write) if harness == "codex" else used


class Records(Parser[State]):
    state_type = State

    def _identity(self, record: Record) -> tuple[str, str, str]:
        """Return the harness, id and scope that the session's own log would give."""
        path, harness = PurePosixPath(text(record.get("trajectory_path"))), text(record.get("harness"))
        if path.name.startswith("rollout-"):
            return "codex", thread_id(path.name), ""
        if path.name == "conversation.jsonl" or (path.name and harness == "gptme" and not path.suffix):
            folder = path.parent if path.name == "conversation.jsonl" else path
            return "gptme", folder.name, scope_of(self.machine, str(folder), self.context["extra"])
        if path.name and harness == "claude-code":
            return harness, path.stem.removeprefix("agent-"), ""
        session_id = text(record.get("session_id"))
        return harness or "unknown", session_id, self.machine.scope(session_id)

    def handle(self, record: Record) -> None:
        harness, session_id, scope = self._identity(record)
        duration, ended = number(record.get("duration_seconds")), parse_time(record.get("end_time"))
        started = parse_time(record.get("start_time")) or parse_time(record.get("timestamp"))
        if not ended and started:  # Whole seconds are cut short, so the next one is surely past the last event.
            ended = started + (duration or 0) + 1
        if not session_id or not ended:
            self.skip("record with no session or no time")
            return
        self.state.about = {}
        self.describe(
            harness=harness, id=session_id, scope=scope, project=self.machine.expand(text(record.get("project")))
        )
        labels = {name: label for name in _LABELS if (label := text(record.get(name)))}
        exit_code, model = count(record.get("exit_code")), bare_model(text(record.get("model")))
        detail = f"Outcome: {labels.get('outcome', 'unknown')}" + (f", exit code {exit_code}" if exit_code else "")
        self.emit(
            "session_end",
            ("record", text(record.get("session_id")) or ended),
            ts=ended,
            route="record",
            status="error" if exit_code or labels.get("outcome") == "failed" else "ok",
            detail=detail,
            body=text(record.get("error")),
            duration_s=duration,
            model=None if model == "unknown" else model,
            tokens=_tokens(record, harness),
            data=cast(EventData, labels) | {"exit_code": record.get("exit_code")},  # Not all labels are declared.
        )


class GptmeSessions(JsonlSource):
    name = HARNESS.name
    version = 2
    pattern = re.compile(r"session-records\.jsonl")
    depth = 0
    written_by_an_agent = False

    def __init__(self, machine: Machine, extra: Sequence[Path], conversations: Gptme) -> None:
        super().__init__(machine, extra)
        self._conversations = conversations

    @classmethod
    def configured(cls, machine: Machine, settings: "Settings") -> Self:
        return cls(machine, cls.configured_folders(machine, settings), Gptme.configured(machine, settings))

    def context(self, path: str, previous: Record) -> Record:
        return {"extra": self._conversations.other_roots()}

    def roots(self, projects: Collection[str]) -> list[Path]:
        usual = [
            self.machine.folder("GPTME_SESSIONS_DIR", data) for data in self.machine.data_folders("gptme-sessions")
        ]
        return [*usual, *self.extra]

    def parser(self, path: str) -> type[Parser[Any]]:
        return Records
