"""OpenHands' conversations. Each is a folder, with a file for each event and a `base_state.json` that is rewritten.

Keys: a session is the `id` in its base state. A call is the `id` of its action, which is unique even if the model's own
id is not. A response's tokens are their place in the base state's lists. Anything else is its event's `id`.
"""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import UUID

from agenttrail.times import foreign_offset
from agenttrail_shippers.bodies import content_text
from agenttrail_shippers.documents import Contents, Documents, DocumentSource
from agenttrail_shippers.harnesses.openhands import HARNESS
from agenttrail_shippers.harnesses.openhands.conversation import BASE_STATE, Conversation
from agenttrail_shippers.harnesses.openhands.responses import Response, bare_model, opened_at, responses_in
from agenttrail_shippers.parser import Parser, remember
from agenttrail_shippers.source import Machine
from agenttrail_shippers.values import Record, mapping, nested, text

_EVENT_FILE = re.compile(r"event-(\d{1,18})-.+\.json")
_SUBAGENTS = "subagents"
_OPENING = slice(1, 6)  # The events after the system prompt, among which the first response is looked for.
_MOST_SEARCHED = 2000  # Of a parent's latest events, for the call that started a subagent.


def _event_files(folder: Path) -> list[Path]:
    try:
        names = os.listdir(folder / "events")
    except FileNotFoundError:
        return []
    numbered = sorted((int(match[1]), name) for name in names if (match := _EVENT_FILE.fullmatch(name)))
    return [folder / "events" / name for _, name in numbered]


def _event(path: Path) -> Record:
    return mapping(Documents().read(path))


def _id_of(folder: Path) -> str:
    """A conversation's folder is its id without the dashes."""
    with suppress(ValueError):
        return str(UUID(folder.name))
    return folder.name


def _ancestors(folder: Path) -> list[Path]:
    """Return the folders of a subagent's parent, of that one's parent, and so on."""
    is_subagent = folder.parent.name == _SUBAGENTS
    return [folder.parent.parent, *_ancestors(folder.parent.parent)] if is_subagent else []


def _utc_offset(files: Sequence[Path], responses: Sequence[Response]) -> int | None:
    """Return the offset that the conversation was written in, unless it is this machine's.

    Events have local times. A response's cost has a Unix time, and until one is saved a file's own time has to do.
    """
    priced_at = {each["id"]: each["at"] for each in reversed(responses) if each["at"]}
    for path in files[_OPENING] if priced_at else ():
        if at := priced_at.get(text((event := _event(path)).get("llm_response_id"))):
            return foreign_offset(event.get("timestamp"), at)
    return foreign_offset(_event(files[0]).get("timestamp"), files[0].stat().st_mtime) if files else None


def _spawn_call(parent: Path, files: Sequence[Path]) -> Record:
    """Return the parent's latest action from before the subagent that holds the subagent's brief."""
    opening = next((event for path in files[:2] if (event := _event(path)).get("kind") == "MessageEvent"), {})
    brief, given_at = content_text(nested(opening, ("llm_message", "content"))), text(opening.get("timestamp"))
    for path in reversed(_event_files(parent)[-_MOST_SEARCHED:]) if brief else ():
        action = mapping((event := _event(path)).get("action"))
        briefs = [action.get("prompt"), *mapping(action.get("tasks")).values()]
        if brief in briefs and text(event.get("timestamp")) <= given_at:
            return {"spawn_call_id": text(event.get("id")), "title": text(action.get("description"))}
    return {}


class OpenHands(DocumentSource):
    name = HARNESS.name
    version = 1
    pattern = re.compile(rf"(?:[^/]+/(?:{_SUBAGENTS}/[^/]+/)*)?base_state\.json")
    depth = 5
    program = HARNESS.command
    unsettled = 2  # The base state, and an event whose file may not be whole yet.

    def __init__(self, machine: Machine, extra: Sequence[Path] = ()) -> None:
        super().__init__(machine, extra)
        self._spawn_calls: dict[str, Record] = {}  # By subagent's log. Finding one opens many files.

    def roots(self, projects: Collection[str]) -> list[Path]:
        home = self.machine.folder("OPENHANDS_PERSISTENCE_DIR", self.machine.home / ".openhands")
        usual = self.machine.folder("OPENHANDS_CONVERSATIONS_DIR", home / "conversations")
        return [usual, *self.extra_roots("conversations")]

    def may_hold_logs(self, folder: str) -> bool:
        return os.path.basename(folder) not in ("events", "observations")

    def companions(self, path: str) -> list[str]:
        return [os.path.join(os.path.dirname(path), "events")]

    def family(self, path: str) -> str:
        folder = Path(path).parent
        return str([folder, *_ancestors(folder)][-1])

    def _lineage(self, path: str, files: Sequence[Path]) -> Record:
        if not (ancestors := _ancestors(Path(path).parent)):
            return {}
        call = self._spawn_calls.get(path) or _spawn_call(ancestors[0], files)
        remember(self._spawn_calls, path, call)
        return {"parent_id": _id_of(ancestors[0]), "root_id": _id_of(ancestors[-1]), **call}

    def contents(self, path: str, documents: Documents) -> Contents:
        # A kill can leave the base state empty, and the events are then read without it.
        base, folder = mapping(documents.read(path)), Path(path).parent
        files = _event_files(folder)
        responses = responses_in(base, documents.memory, subagents_have_logs=(folder / _SUBAGENTS).is_dir())
        context = {
            "id": text(base.get("id")) or _id_of(folder),
            "project": text(nested(base, ("workspace", "working_dir"))),
            "utc_offset": _utc_offset(files, responses),
            **self._lineage(path, files),
        }
        standing = {
            "kind": BASE_STATE,
            "status": base.get("execution_status"),
            "saved_at": os.stat(path).st_mtime,
            "opened_at": opened_at(base),
            "model": bare_model(nested(base, ("agent", "llm", "model"))),
            "title": text(nested(base, ("tags", "title"))),
            "responses": responses,
        }
        return Contents(context, [*files, standing])

    def parser(self, path: str) -> type[Parser[Any]]:
        return Conversation
