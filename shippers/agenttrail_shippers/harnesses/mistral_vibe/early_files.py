"""Lay out a session of the releases before 3: one JSON file, or from release 2 a `meta.json` and a `messages.jsonl`.

Messages have no times. Each is dated by the save in which it was first seen, and those that were there before the first
reading are dated at the session's start, but for the last.
"""

from bisect import bisect_right
from glob import escape
from pathlib import Path
from typing import NamedTuple

from agenttrail.times import parse_time
from agenttrail_shippers.documents import Contents, Documents
from agenttrail_shippers.parser import recall
from agenttrail_shippers.values import Record, count, mapping, mappings, nested, number, text

STANDING = "standing"  # The role of the last record, which is made here.
_SHORT_ID = 8


class Totals(NamedTuple):
    """What Vibe counted in one run. It is saved as a list."""

    steps: int = 0  # Prompts and responses.
    prompt: int = 0  # It includes `cached`.
    completion: int = 0
    cached: int = 0
    nanodollars: int = 0

    def plus(self, other: "Totals", sign: int = 1) -> "Totals":
        return Totals(*(max(0, ours + sign * theirs) for ours, theirs in zip(self, other, strict=True)))


class _Save(NamedTuple):
    """It is saved as a list."""

    messages: int
    ts: float


def logs_of(root: Path, session_id: str) -> list[Path]:
    return sorted(root.glob(f"*_{escape(session_id[:_SHORT_ID])}/meta.json"))


def _totals(meta: Record) -> Totals:
    stats = mapping(meta.get("stats"))
    names = ("steps", "session_prompt_tokens", "session_completion_tokens", "session_cached_tokens")
    steps, prompt, completion, cached = (count(stats.get(name)) for name in names)
    return Totals(steps, prompt, completion, cached, round((number(stats.get("session_cost")) or 0) * 1e9))


def _model(meta: Record) -> str:
    """Return the name that was sent to the API. The settings name the model by an alias."""
    config = mapping(meta.get("config") or meta.get("agent_config"))
    alias, models = text(config.get("active_model")), config.get("models")
    listed = mappings(models) or mappings([*mapping(models).values()])
    return next((text(each.get("name")) for each in listed if each.get("alias") == alias), alias)


def _carried_over(path: Path, meta: Record, messages: list[Record]) -> Totals:
    """Return the part of the totals that is the parent's.

    After a compaction or a rewind, a new session goes on with its parent's totals. A fork starts from zero. The steps
    tell which it was: they are either about the session's own messages, or those and the parent's steps.
    """
    parent_id = text(meta.get("parent_session_id"))
    for found in logs_of(path.parent.parent, parent_id) if parent_id.replace("-", "").isalnum() else ():
        if (parent := mapping(Documents().read(found))).get("session_id") == parent_id:
            copied = {
                text(each.get("message_id")) for each in Documents().read_lines(found.with_name("messages.jsonl"))
            }
            own = sum(each.get("role") != "tool" and text(each.get("message_id")) not in copied for each in messages)
            ours, theirs = _totals(meta), _totals(parent)
            if ours.prompt >= theirs.prompt and ours.steps - own >= theirs.steps / 2 - 1:
                return theirs
    return Totals()


def _has_restarted(totals: Totals, last: Totals, new_steps: int) -> bool:
    """A resumed run may already have overtaken the last one. Its steps are then those of the new messages alone."""
    has_fallen = totals.steps < last.steps or totals.prompt < last.prompt
    return has_fallen or (totals.steps == new_steps and last.steps > 1)


def _own_totals(path: Path, meta: Record, messages: list[Record], memory: Record) -> Totals:
    """Some releases count from zero again when a session is resumed, so what was seen before that is added."""
    totals, last = _totals(meta), recall(memory, "last", Totals)
    earlier, carried = recall(memory, "earlier", Totals) or Totals(), recall(memory, "carried", Totals)
    carried = carried or _carried_over(path, meta, messages)
    steps = sum(each.get("role") != "tool" for each in messages)
    if last and _has_restarted(totals, last, steps - (recall(memory, "steps", int) or steps)):
        earlier = earlier.plus(last)
    memory.update(last=totals, earlier=earlier, carried=carried, steps=steps)
    return totals.plus(earlier).plus(carried, -1)


def _saves(meta: Record, started_at: float, total: int, memory: Record) -> list[_Save]:
    saves = recall(memory, "saves", list[_Save]) or [_Save(total - 1, started_at)]
    if saves[-1].messages != total:  # There are fewer after a rewind.
        saves = [each for each in saves if each.messages < total]
        saves.append(_Save(total, parse_time(meta.get("end_time")) or started_at))
    memory["saves"] = saves
    return saves


def contents(path: Path, documents: Documents) -> Contents | None:
    if not (meta := mapping(documents.read(path))):
        return None
    if path.name == "meta.json":  # It is saved after the messages, and says how many of them it knows of.
        messages = documents.read_lines(path.with_name("messages.jsonl"))[: count(meta.get("total_messages")) or None]
    else:
        meta, messages = mapping(meta.get("metadata")), mappings(meta.get("messages"))
    messages = [each for each in messages if each.get("role") != "system"]
    started_at, session_id = parse_time(meta.get("start_time")) or 0, text(meta.get("session_id"))
    saves = _saves(meta, started_at, len(messages), documents.memory)
    holder = Documents().read(path.parents[2] / "meta.json") if path.parent.parent.name == "agents" else None
    spawns = [each for each in mappings(mapping(holder).get("child_sessions")) if each.get("session_id") == session_id]
    calls = (call for message in messages for call in mappings(message.get("tool_calls")))
    context = {
        "id": session_id,
        "project": text(nested(meta, ("environment", "working_directory"))),
        "branch": text(meta.get("git_branch")),
        "started_at": started_at,
        "parent": text(mapping(holder).get("session_id") or meta.get("parent_session_id")),
        "is_subagent": path.parent.parent.name == "agents",
        "spawn_call_id": text(spawns[0].get("tool_call_id")) if spawns else "",
        "first_call_id": text(next(calls, {}).get("id")),
    }
    records = [
        message | {"place": place, "ts": saves[bisect_right(saves, place, key=lambda save: save.messages)].ts}
        for place, message in enumerate(messages)
    ]
    standing = {
        "role": STANDING,
        "model": _model(meta),
        "title": text(meta.get("title")) if meta.get("title_source") == "manual" else "",
        "context_tokens": count(mapping(meta.get("stats")).get("context_tokens")),
        "totals": _own_totals(path, meta, messages, documents.memory) if meta.get("stats") else None,
    }
    return Contents(context, [*records, standing])
