"""Cline's session folders, as written by 3.0.76. Each transcript in one is a log.

Keys: a session is its `sessionId`, and a call, its result and a refusal are the `tool_use` block's `id`. A prompt,
reply, response or error is its message's `id`, a thought that and its place, and a turn its prompt's `id`.
"""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenttrail.times import parse_time
from agenttrail_shippers.documents import Contents, Documents, DocumentSource
from agenttrail_shippers.harnesses.cline import HARNESS, records
from agenttrail_shippers.harnesses.cline.transcript import Transcript
from agenttrail_shippers.parser import Parser
from agenttrail_shippers.processes.notes import ProcessNote
from agenttrail_shippers.reused_ids import ReusedIds
from agenttrail_shippers.source import Machine
from agenttrail_shippers.values import Record, count, items, mapping, mappings, nested, seconds, text

_ENDING = ".messages.json"
_OPEN = ("running", "pending", "idle")
_COMPACTIONS = ("compaction_summary", "compaction")


def _beside(path: str, ending: str) -> str:
    """Return one of the files of the top session, which are named after its folder."""
    folder = os.path.dirname(path)
    return os.path.join(folder, os.path.basename(folder) + ending)


def _time(message: object) -> float | None:
    return seconds(mapping(message).get("ts"))


def _older(messages: list[Any], than: float) -> int:
    """Return how many messages there are up to the last one that is older than that time."""
    return max((place for place, each in enumerate(messages, 1) if (_time(each) or than) < than), default=0)


def _spawn_call(parent: Record, brief: Record) -> str:
    """Nothing names the call that started a subagent, so it is the latest one that gave this task."""
    found, call_ids, task = "", ReusedIds(), records.words(brief)
    for message in mappings(parent.get("messages")):
        if (_time(message) or 0) > (_time(brief) or float("inf")):
            break
        for place, call in enumerate(records.blocks(message, "tool_use")):
            call_id = call_ids.new(text(call.get("id")), text(message.get("id")), place)
            if (given := text(records.arguments_of(call).get("task"))) and task.endswith(given):
                found = call_id
    return found


def _compactions(document: Record) -> list[Record]:
    """The file holds the context as it was after the latest compaction, with a mark on its first message."""
    return [
        {"message": message, "written_at": parse_time(document.get("updated_at"))}
        for message in mappings(document.get("messages"))
        if nested(message, ("metadata", "kind")) in _COMPACTIONS
    ]


def _follow_approval(status: object, changed_at: float, messages: list[Any], documents: Documents) -> Record:
    """Only the manifest's status of the moment shows a request, so its end is known from having seen it open."""
    memory = documents.memory
    replies = (each for each in reversed(mappings(messages)) if each.get("role") == "assistant")
    response = text(next(replies, {}).get("id"))
    if status == "pending" and memory.get("response") != response:
        memory.clear()
        memory["response"] = response
    elif status == "pending" and memory.pop("answered_at", None):
        memory["again_at"] = changed_at
    elif status != "pending" and memory and "answered_at" not in memory:
        documents.wait_after(changed_at)  # A refusal is written just after the status changes.
        memory["answered_at"] = changed_at
    return dict(memory)


class Cline(DocumentSource):
    name = HARNESS.name
    version = 1
    pattern = re.compile(r"[^/]+/[^/]+\.messages\.json")
    side_files = re.compile(r"[^/]+\.json|[^/]+/(?:[^/]*hooks\.jsonl|[^/]+(?<!\.messages)\.json)")
    depth = 1
    program = HARNESS.command
    daemon_option = "--cline-hub-daemon"
    can_be_copied = False  # Reading a log is what gives its note.

    def __init__(self, machine: Machine, extra: Sequence[Path] = ()) -> None:
        super().__init__(machine, extra)
        self._notes: dict[str, ProcessNote] = {}

    def roots(self, projects: Collection[str]) -> list[Path]:
        folder = self.machine.folder
        data = folder("CLINE_DATA_DIR", folder("CLINE_DIR", self.machine.home / ".cline") / "data")
        return [folder("CLINE_SESSION_DATA_DIR", data / "sessions"), *self.extra_roots("data/sessions", "sessions")]

    def companions(self, path: str) -> list[str]:
        is_top = path == _beside(path, _ENDING)
        return [_beside(path, ".json"), _beside(path, ".compaction.json")] if is_top else []

    def family(self, path: str) -> str:
        return os.path.dirname(path)

    def notes(self) -> list[ProcessNote]:
        return list(self._notes.values())

    def parser(self, path: str) -> type[Parser[Any]]:
        return Transcript

    def _note_process(self, path: str, manifest: Record) -> None:
        """A resumed session keeps the pid of its first run, so its process is found by its name."""
        self._notes.pop(path, None)
        started_at = parse_time(manifest.get("started_at"))
        if manifest.get("status") in _OPEN and started_at and 0 < (pid := count(manifest.get("pid"))) < 2**31:
            self._notes[path] = ProcessNote(pid, os.path.basename(path), None, started_at, waiting=False)

    def contents(self, path: str, documents: Documents) -> Contents | None:
        # The manifest is read first, so that its status is never ahead of the messages.
        manifest, changed_at = mapping(documents.read(_beside(path, ".json"))), 0.0
        with suppress(OSError):
            changed_at = os.path.getmtime(_beside(path, ".json"))
        if (document := documents.read(path)) is None:
            return None
        transcript = {"messages": document} if isinstance(document, list) else mapping(document)
        messages, top = items(transcript.get("messages")), Path(path).parent.name
        context: Record = {"id": top, "parent": "", "origin": "", "spawn_call": "", "imported": 0, "copied": 0}
        context["project"] = text(manifest.get("cwd") or manifest.get("workspace_root"))
        context["version"] = text(nested(transcript, ("origin", "version")))
        context["branch"] = text(nested(manifest, ("metadata", "git", "branch")))
        first_at = next(filter(None, map(_time, messages)), None) or parse_time(transcript.get("updated_at"))
        last: Record = {"manifest": {}, "changed_at": changed_at, "approval": {}, "compactions": []}
        if path != _beside(path, _ENDING):
            context |= _subagent(path, transcript, documents)
            context["started_at"] = starts_at = context.pop("briefed_at") or first_at or 0
        else:
            self._note_process(path, manifest)
            metadata = mapping(manifest.get("metadata"))
            context["started_at"] = started_at = parse_time(manifest.get("started_at")) or first_at or 0
            context["origin"] = text(nested(metadata, ("fork", "forkedFromSessionId")))
            context["copied"] = _older(messages, started_at)
            if imported_at := parse_time(nested(metadata, ("importedFrom", "importedAt"))):
                context["imported"] = _older(messages, imported_at)
            starts_at = started_at if context["origin"] else min(started_at, first_at or started_at)
            last["manifest"] = manifest
            last["approval"] = _follow_approval(manifest.get("status"), changed_at, messages, documents)
            last["compactions"] = _compactions(mapping(documents.read(_beside(path, ".compaction.json"))))
        if len(messages) <= context["imported"] and (context["parent"] or messages):
            return Contents(context, messages)  # There is nothing of its own to show.
        return Contents(context, [{"starts_at": starts_at}, *messages, last])


def _subagent(path: str, transcript: Record, documents: Documents) -> Record:
    """Each task of a teammate has a file of its own, which may begin with the messages of its earlier ones."""
    top, messages = Path(path).parent.name, items(transcript.get("messages"))
    own_id = text(transcript.get("sessionId"))
    if own_id in ("", top):
        own_id = f"{top}__{Path(path).name.removesuffix(_ENDING)}"
    briefs = [place for place, each in enumerate(messages) if records.is_brief(mapping(each))]
    copied = briefs[-1] if briefs and transcript.get("agent") == "teammate" else 0
    brief = mapping(messages[copied]) if messages else {}
    spawn_call = _spawn_call(mapping(documents.read(_beside(path, _ENDING))), brief) if brief else ""
    return {"id": own_id, "parent": top, "spawn_call": spawn_call, "copied": copied, "briefed_at": _time(brief)}
