"""Lay out a session of release 3's store: a snapshot of its history, and a journal of what has happened since.

Vibe deletes all but the last two snapshots and their journals. The history and the total of tokens last. How an earlier
turn ended, when an approval came, which model was used first and what each model used do not, so they are remembered
once they are seen.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from agenttrail_shippers.documents import Contents, Documents
from agenttrail_shippers.harnesses.mistral_vibe import early_files, models
from agenttrail_shippers.parser import remember
from agenttrail_shippers.values import Record, items, mapping, mappings, nested, number, text

FOLDER = "unified"
POINTER = "CURRENT"  # The file that names the latest snapshot.
# The types of the records that are made here.
TURN = "turn"
STANDING = "standing"
_PLAIN_NAME = re.compile(r"\w+")
_IMPORTED = "imported-"  # It begins the id of a message that came from another session.


def journal_sizes(folder: str) -> str:
    with suppress(OSError), os.scandir(os.path.join(folder, "journal")) as journals:
        return ",".join(sorted(str(journal.stat().st_size) for journal in journals))
    return ""


def _latest_turn(snapshot: object) -> Record:
    """A turn that is over gets the session's `total` of tokens at that time."""
    turn = mapping(nested(snapshot, ("latestTurn",)))
    return turn | {"total": turn.get("completedAt") and nested(snapshot, ("session", "tokenUsage"))}


@dataclass
class _Projection:
    """The session as Vibe would show it."""

    entries: dict[str, Record] = field(default_factory=dict)
    callbacks: dict[str, Record] = field(default_factory=dict)  # Questions to a person, by the entry they are about.
    turns: dict[str, Record] = field(default_factory=dict)  # Those whose status is still on disk.
    session: Record = field(default_factory=dict)
    latest_turn: str = ""

    def add_entries(self, entries: object) -> None:
        self.entries |= {text(entry.get("id")): entry for entry in mappings(entries)}

    def set_snapshot(self, snapshot: Record) -> None:
        self.session, turn = mapping(snapshot.get("session")), _latest_turn(snapshot)
        self.latest_turn = text(turn.get("id"))
        self.turns[self.latest_turn] = turn
        self.add_entries(nested(snapshot, ("history", "entries")))

    def add_callback(self, callback: Record) -> None:
        self.callbacks[text(nested(callback, ("routing", "relatedEntryId")))] = callback

    def apply(self, operation: Record) -> bool:
        """Return whether the operation is a known one."""
        name = operation.get("op")
        if name in ("append_entry", "replace_entry"):
            self.add_entries([operation.get("entry")])
        elif name == "remove_entry":
            self.entries.pop(text(operation.get("id")), None)
        elif name == "set_history_entries":
            self.entries = {}
            self.add_entries(operation.get("entries"))
        elif name == "set_envelope":
            self.set_snapshot(mapping(operation.get("state")))
        else:
            return False
        return True

    def replay(self, record: Record, left_out: list[str]) -> None:
        """Take a journal's record. Those of other types repeat these, or are for Vibe's own recovery."""
        kind, payload = record.get("type"), mapping(record.get("payload"))
        if kind == "projection_delta":
            unknown = [each for each in mappings(payload.get("delta")) if not self.apply(each)]
            left_out += ["unknown operation in a journal"] * len(unknown)
        elif kind == "projection_advanced":
            self.entries = {}
            self.set_snapshot(mapping(payload.get("snapshot")))
        elif kind == "callback_registered":
            self.add_callback(payload)
        elif kind == "callback_resolved":
            for callback in reversed(self.callbacks.values()):
                if callback.get("callback_id") == payload.get("callback_id") and callback.get("result") is None:
                    callback.update(payload)
                    break


def _earlier_turns(folder: Path, generation: str) -> dict[str, Record]:
    """Return the finished turns that the older snapshots name."""
    paths = sorted(path for path in folder.glob("generations/*/projection-state.json") if path.parent.name < generation)
    turns = (_latest_turn(nested(Documents().read(path), ("snapshot",))) for path in paths)
    return {text(turn.get("id")): turn for turn in turns if turn.get("completedAt")}


def _project(folder: Path, generation: str, runtime: Record, documents: Documents) -> _Projection | None:
    """Return None if a part is missing. Vibe may just have replaced the snapshot, which brings another pass."""
    manifest = mapping(documents.read(folder / "generations" / generation / "manifest.json"))
    snapshot = nested(documents.read(folder / "generations" / generation / "projection-state.json"), ("snapshot",))
    if not (manifest and runtime and mapping(snapshot)):
        return None
    projection = _Projection(turns=_earlier_turns(folder, generation))
    for name in map(text, items(nested(manifest, ("projection_state", "chunks")))):
        if not _PLAIN_NAME.fullmatch(name) or (chunk := documents.read(folder / f"chunks/{name}.json")) is None:
            documents.left_out.append("part of a session's history that is missing")
        else:
            projection.add_entries(chunk)
    projection.set_snapshot(snapshot)
    for callback in mappings(runtime.get("callbacks")):
        projection.add_callback(callback)
    journal = Path(text(nested(manifest, ("recovery_journal_segment", "path")))).stem
    for record in documents.read_lines(folder / f"journal/{journal}.jsonl") if _PLAIN_NAME.fullmatch(journal) else ():
        projection.replay(record, documents.left_out)
    return projection


def _outcome(turn: Record) -> Record:
    error = mapping(turn.get("error"))
    return {
        "status": turn.get("status"),
        "at": turn.get("completedAt"),
        "reason": text(error.get("message") or turn.get("reason") or turn.get("stopReason")),
        "http_status": nested(error, ("details", "httpStatus")),
        "model": text(nested(error, ("details", "model"))),
    }


def _inferred_outcome(last: Record) -> Record:
    is_reply = last.get("role") == "assistant" and nested(last, ("outcome", "type")) != "discarded"
    return {"status": "completed" if is_reply else "unknown", "at": last.get("updatedAt")}


def _question(entry: Record, callback: Record, folder: Path, answered_at: Record) -> Record:
    """Return what was asked about an entry. An answer has no time, so it is dated when it is first seen."""
    key, is_open = text(entry.get("id")), callback.get("result") is None and callback.get("state") != "failed"
    is_running = entry.get("generationStatus") != "completed"
    if is_open:
        remember(answered_at, key, None)
    elif answered_at.get(key) is None and (is_running or key in answered_at):
        written_at = max((path.stat().st_mtime for path in folder.glob("journal/*")), default=0)
        remember(answered_at, key, round(written_at * 1000) if is_running else entry.get("updatedAt"))
    return {
        "asked_at": nested(callback, ("routing", "createdAt")),
        "is_open": is_open,
        "decision": nested(callback, ("result", "output", "decision", "type")),
        "failed": callback.get("state") == "failed",
        "answered_at": answered_at.get(key),
    }


def _records(projection: _Projection, folder: Path, memory: Record) -> list[Record]:
    """Return the entries, each with its question, and after each turn's last entry a record of how the turn ended."""
    outcomes, answered_at = mapping(memory.get("outcomes")), mapping(memory.get("answered_at"))
    memory.update(outcomes=outcomes, answered_at=answered_at)
    for turn_id, turn in projection.turns.items():
        if turn.get("completedAt") and (turn.get("status") != "completed" or turn.get("stopReason")):
            remember(outcomes, turn_id, _outcome(turn))
    last_of = {text(entry.get("turnId")): entry for entry in projection.entries.values()}
    latest = projection.turns[projection.latest_turn]
    records = []
    for key, entry in projection.entries.items():
        callback, turn_id = projection.callbacks.get(key), text(entry.get("turnId"))
        records.append(entry | {"question": _question(entry, callback, folder, answered_at)} if callback else entry)
        is_over = turn_id != projection.latest_turn or latest.get("completedAt")
        if turn_id and last_of[turn_id] is entry and is_over:
            inferred = _inferred_outcome(entry) | ({"status": "completed"} if turn_id == projection.latest_turn else {})
            records.append({"type": TURN, "id": turn_id} | mapping(outcomes.get(turn_id) or inferred))
    if projection.latest_turn in outcomes.keys() - last_of.keys():  # Vibe itself began a turn, which failed at once.
        records.append({"type": TURN, "id": projection.latest_turn} | mapping(outcomes[projection.latest_turn]))
    return records


def _is_elsewhere(origin: str, folder: Path) -> bool:
    """Say whether the session that a fork's messages came from is on disk. They have new ids and times in the fork."""
    return bool(_PLAIN_NAME.fullmatch(origin.replace("-", ""))) and bool(
        (folder.parent / origin / POINTER).exists() or early_files.logs_of(folder.parent.parent, origin)
    )


def _model(folder: Path, parent: str, documents: Documents) -> str:
    """Return the latest turn's model. A subagent does not log its own, and by default has its parent's."""
    if not _PLAIN_NAME.fullmatch(parent.replace("-", "")):
        return text(nested(documents.read(folder / "meta.json"), ("config", "model_name")))
    if not documents.memory.get("model"):
        documents.memory["model"] = _model(folder.parent / parent, "", Documents())
    return text(documents.memory["model"])


def contents(path: Path, documents: Documents) -> Contents | None:
    folder, memory = path.parent, documents.memory
    if not _PLAIN_NAME.fullmatch(generation := text(nested(documents.read(path), ("generation",)))):
        return None
    runtime = mapping(documents.read(folder / "generations" / generation / "runtime-state.json"))
    if not (projection := _project(folder, generation, runtime, documents)):
        return None
    session, about = projection.session, mapping(runtime.get("session_metadata"))
    is_subagent = nested(runtime, ("identity", "kind")) == "subagent"
    parent = text(session.get("parentSessionId") or nested(runtime, ("import_provenance", "source", "session_id")))
    model, records = _model(folder, parent if is_subagent else "", documents), _records(projection, folder, memory)
    if not any(record.get("kind") == "model_change" for record in records):
        memory["first_model"] = model
    if memory.get("origin_seen") or about.get("external_import") or (parent and _is_elsewhere(parent, folder)):
        memory["origin_seen"] = True
        records = [record for record in records if not text(record.get("id")).startswith(_IMPORTED)]
    context = {
        "id": text(session.get("id")) or folder.name,
        "project": text(about.get("origin_cwd") or about.get("cwd")),
        "created_at": number(session.get("createdAt")),
        "parent": parent,
        "is_subagent": is_subagent,
        "spawn_key": text(about.get("subagent_spawn_key")),
        "first_model": text(memory.get("first_model")),
    }
    standing = {"type": STANDING, "model": model, "title": session.get("title"), "usage": session.get("tokenUsage")}
    standing["context_tokens"] = nested(session, ("contextUsage", "totalTokens"))
    standing["earlier_tokens"] = models.earlier_tokens(projection.entries.values(), projection.turns, memory)
    return Contents(context, [*records, standing])
