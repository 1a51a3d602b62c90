"""Codex's `PermissionRequest` hook, as fired by 0.124.0 to 0.177.4. Its rollout and its telemetry tell the rest.

The payload names no call, and the hook also fires before an automatic review, when nobody waits. The end of the rollout
settles both. No hook fires for the answer: the telemetry has it at once, and the rollout with the call's result.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from agenttrail.events import Session, TimelineEvent
from agenttrail.times import parse_time
from agenttrail_shippers.bodies import headline
from agenttrail_shippers.event_builder import EventBuilder, input_fields, required
from agenttrail_shippers.harnesses.codex import HARNESS, records
from agenttrail_shippers.source import Machine
from agenttrail_shippers.values import Record, json_object, mapping, text

_BLOCK_BYTES = 2**20
_MOST_BLOCKS = 64
_MARKS = (b'"call_id"', b'"approval_policy"')  # A line with neither is not worth parsing.
_SCRIPT_TOOLS = ("exec", "wait")
_RUNS_AT_ONCE = "Promise."
_STARTS_WITHIN_S = 1  # A hook in the background starts after its request is made.
_AFTER_S = 0.001


class _Call(NamedTuple):
    id: str
    tool: str
    source: str  # Its arguments, or its script.


@dataclass
class _Turn:
    """What a rollout says of the turn that was under way at some time."""

    is_reviewed: bool = False  # Another model decides on its requests, and no person.
    open_calls: list[_Call] = field(default_factory=list)  # Oldest first.
    changed_at: float = 0  # When the last call began or ended.


def _lines_from_the_end(path: str) -> Iterator[bytes]:
    with suppress(OSError), open(path, "rb") as log:
        end, rest = os.fstat(log.fileno()).st_size, b""
        for start in range(end // _BLOCK_BYTES * _BLOCK_BYTES, -1, -_BLOCK_BYTES)[:_MOST_BLOCKS]:
            lines = (os.pread(log.fileno(), min(_BLOCK_BYTES, end - start), start) + rest).split(b"\n")
            rest = lines.pop(0) if start else b""
            yield from reversed(lines)


def _is_reviewed(settings: Record) -> bool:
    """Under the policy `untrusted`, a person is asked whoever the reviewer is."""
    return text(settings.get("approvals_reviewer")) not in ("", "user") and settings["approval_policy"] != "untrusted"


def _turn_at(path: str, ts: float) -> _Turn:
    """The hook may be delivered long after it fired, so later records are passed over."""
    turn, answered, has_settings = _Turn(), set(), False
    for line in _lines_from_the_end(path) if os.path.isfile(path) else ():
        record = json_object(line) if any(mark in line for mark in _MARKS) else {}
        if not (at := parse_time(record.get("timestamp"))) or at > ts:
            continue
        item = mapping(record.get("payload"))
        if not has_settings and "approval_policy" in (settings := mapping(item.get("thread_settings")) or item):
            turn.is_reviewed, has_settings = _is_reviewed(settings), True
        if record.get("type") == "turn_context":
            break
        if record.get("type") == "response_item" and (call_id := text(item.get("call_id"))):
            turn.changed_at = max(turn.changed_at, at)
            if text(item.get("type")).endswith("_output"):
                answered.add(call_id)
            elif call_id not in answered:
                source = text(item.get("input")) or text(item.get("arguments"))
                turn.open_calls.insert(0, _Call(call_id, text(item.get("name")), source))
    return turn


def _command_of(call: _Call) -> str:
    arguments = json_object(call.source)
    return records.command_text(arguments.get("cmd") or arguments.get("command")) or headline(arguments) or call.source


def _asking_call(turn: _Turn, command: str) -> _Call | None:
    """Return None for a tool that a script runs, whose answer names no call of the rollout.

    A script that runs its tools at once may have more requests after the first answer, so it waits until its result.
    """
    matching = [call for call in turn.open_calls if _command_of(call) == command] or turn.open_calls
    call = matching[0] if len(matching) == 1 else None
    return None if call and call.tool in _SCRIPT_TOOLS and _RUNS_AT_ONCE not in call.source else call


def _session(payload: Record, machine: Machine) -> Session:
    """It takes no name or ticket from the variables, since one daemon serves all terminals with those of the first."""
    root, related = required(payload, "session_id"), Record()
    if (thread := text(payload.get("agent_id")) or root) != root:
        related = {"relation": "subagent", "parent_id": root, "root_id": root}
    return Session(HARNESS.name, thread, project=text(payload.get("cwd")) or None, host=machine.host, **related)


def read_hook(payload: Record, ts: float, machine: Machine, state: Record) -> Iterator[TimelineEvent]:
    if payload.get("hook_event_name") != "PermissionRequest":
        return
    builder = EventBuilder(_session(payload, machine), "hook", ts, text(payload.get("turn_id")) or None)
    tool, arguments = required(payload, "tool_name"), mapping(payload.get("tool_input"))
    turn = _turn_at(text(payload.get("transcript_path")), ts)
    was_just_now = turn.changed_at > ts - _STARTS_WITHIN_S
    if turn.is_reviewed or (was_just_now and not turn.open_calls):  # In the latter case it has been answered already.
        return
    fields, call = input_fields(arguments), _asking_call(turn, headline(arguments))
    if edits := records.patch_in(tool, text(arguments.get("command")), {}):
        fields["detail"] = "; ".join(edit.path for edit in edits)
    if call:
        fields["call_id"], tool = call.id, tool if call.tool in _SCRIPT_TOOLS else call.tool
    # It is dated back to its call, so that an answer that came at once, as from another hook, still follows it.
    asked_at = turn.changed_at + _AFTER_S if call and was_just_now else ts
    yield builder.event("permission_request", ts, ts=asked_at, status="pending", tool=tool, **fields)
