"""Turn one session's events into entries, in time order. A call takes in its permission, its result and its diffs."""

import re
from collections.abc import Iterable, Mapping

from agenttrail.event_data import read_data
from agenttrail.pairing import CALL, QUESTION
from agenttrail_collector.queries.rows import EventRow
from agenttrail_viewer.session_file.document import Block, Entry, Form, Section
from agenttrail_viewer.session_file.wording import duration, masked, masked_line

_CALL_PARTS = (*CALL, *QUESTION)
_ARGUMENT_NAME = re.compile(r"\A\w+: ")
_TROUBLES = {"error": "failed", "denied": "denied", "cancelled": "cancelled"}
_SENDERS = {"parent": "Task", "agent": "From another agent", "harness": "From the harness"}
_NOTES = {
    "turn_end": "Turn ended",
    "session_end": "Session ended",
    "error": "Error",
    "compaction": "Compaction",
    "state": "Waited for permission",
    "plan": "Plan",
    "command": "Command",
    "config": "Settings",
    "diff": "Edit",
}
_BODY_NAMES = {"compaction": "Summary", "plan": "Plan", "diff": "Diff", "command": "Command"}
_BODY_FORMS: dict[str, Form] = {"compaction": "markdown", "diff": "diff"}


def _blocks(form: Form, stored: str | None, name: str = "") -> list[Block]:
    text = masked(stored).strip("\n")
    return [Block(form, text, name)] if text.strip() else []


def _text(event: EventRow) -> str:
    return event["body"] or masked_line(event["detail"])


def _measures(event: EventRow) -> list[str]:
    data = read_data(event["data"])
    before, after = data["tokens_before"], data["tokens_after"]
    measures = (
        data["exit_code"] and f"exit status {data['exit_code']}",
        data["retried"] and "retried",
        before and f"{before:,} tokens before",
        after and f"{after:,} tokens after",
        event["duration_s"] and duration(event["duration_s"]),
    )
    return [each for each in measures if isinstance(each, str)]


def _body(event: EventRow) -> list[Block]:
    """Return what a note says beyond its line. A diff and a plan also make sense without that line."""
    kind = event["kind"]
    name = _BODY_NAMES.get(kind, "Details")
    if action := read_data(event["data"])["action"]:
        name = "Question" if action == "answer" else "Message"
    if kind == "diff":
        name = masked_line(event["detail"]) or name
    return _blocks(_BODY_FORMS.get(kind, "code"), event["body"], name)


def _spoken(event: EventRow) -> Entry:
    sender = read_data(event["data"])["sender"]
    if event["kind"] == "thought":
        return Entry("thought", "Thinking", blocks=_blocks("markdown", _text(event), "Thinking"))
    if event["kind"] == "message" and not sender:
        return Entry("reply", "Reply", blocks=_blocks("markdown", _text(event)))
    label = _SENDERS.get(sender, "Input") if sender else "Prompt"
    if sender in (None, "parent"):
        return Entry("prompt", label, blocks=_blocks("words", _text(event)))
    return Entry("note", label, blocks=_blocks("words", _text(event), "Message"))


def _note(event: EventRow) -> Entry:
    kind = event["kind"]
    line = masked_line(read_data(event["data"])["about"] if kind == "state" else event["detail"])
    blocks = [block for block in _body(event) if block.text != line]
    says_more = (kind, event["status"]) != ("turn_end", "ok") and not any(line == block.name for block in blocks)
    remarks = [line] if line and says_more else []
    label = "From a paired device" if read_data(event["data"])["device"] else _NOTES[kind]
    return Entry("note", label, remarks=[*remarks, *_measures(event)], blocks=blocks)


def _is_told(event: EventRow) -> bool:
    """The heading has the start and the sums of usage. Of the observations, only a question is part of the story."""
    if event["kind"] == "state":
        return bool(read_data(event["data"])["waiting"])
    return event["kind"] not in ("session_start", "usage")


def _add_call(entry: Entry, event: EventRow) -> None:
    entry.gist = masked_line(event["detail"])
    given = masked(event["body"]).strip("\n")
    if given and entry.gist not in (given, _ARGUMENT_NAME.sub("", given)):
        entry.blocks.insert(0, Block("code", given, "Input", is_aside=bool(entry.gist)))


def _add_decision(entry: Entry, event: EventRow) -> None:
    source, waited_s = masked_line(read_data(event["data"])["source"]), event["duration_s"]
    answer = "given" if event["status"] == "ok" else _TROUBLES.get(event["status"], "pending")
    how = (source and f" ({source})") + (f" after {duration(waited_s)}" if waited_s else "")
    entry.remarks.append(f"permission {answer}{how}")
    if event["status"] != "ok":
        entry.blocks += _blocks("words", event["body"], "Answer")


def _add_part(entry: Entry, event: EventRow) -> None:
    if event["kind"] == CALL.opens:
        _add_call(entry, event)
    elif event["kind"] == CALL.closes:
        entry.remarks += _measures(event)
        entry.blocks += _blocks("code", _text(event), "Output")
    elif event["kind"] == QUESTION.opens:
        entry.remarks.append("permission asked")
        entry.gist = entry.gist or masked_line(event["detail"])
    elif event["kind"] == QUESTION.closes:
        _add_decision(entry, event)
    else:
        entry.blocks += _body(event) or _blocks("code", _text(event), _NOTES[event["kind"]])


def _call(events: list[EventRow], subagents: Mapping[str, list[Section]]) -> Entry:
    tool = next((event["tool"] for event in events if event["tool"]), None)
    kinds = {event["kind"] for event in events}
    entry = Entry("call", masked_line(tool) or ("Call" if kinds & set(CALL) else "Permission"), events[0]["ts"])
    for event in events:
        _add_part(entry, event)
        entry.trouble = entry.trouble or _TROUBLES.get(event["status"], "")
        for name in (event["call_id"], read_data(event["data"])["child_session_id"]):
            entry.leads_to += [each for each in subagents.get(name or "", ()) if each not in entry.leads_to]
    if CALL.opens in kinds and CALL.closes not in kinds and not entry.trouble:
        entry.remarks.append("no result")
    return entry


def _grouped(events: Iterable[EventRow]) -> list[list[EventRow]]:
    """Gather each call's events. One that names no call belongs to its tool's latest, unless that has ended."""
    groups: list[list[EventRow]] = []
    by_id: dict[str, list[EventRow]] = {}
    by_tool: dict[str | None, list[EventRow]] = {}
    for event in filter(_is_told, events):
        kind, call_id = event["kind"], event["call_id"]
        if kind not in _CALL_PARTS:
            group = by_id.get(call_id or "") if kind in ("diff", "plan", "command") else None
        else:
            group = by_id.get(call_id) if call_id else by_tool.get(event["tool"])
            ruling_out = (kind,) if call_id else (kind, CALL.closes)
            group = None if group and any(each["kind"] in ruling_out for each in group) else group
        if group is None:
            groups.append(group := [])
        group.append(event)
        if kind in _CALL_PARTS:
            by_tool[event["tool"]] = group
            if call_id:
                by_id[call_id] = group
    return groups


def entries_of(events: Iterable[EventRow], subagents: Mapping[str, list[Section]]) -> list[Entry]:
    """`subagents` has their sections by the id of the call that started them, and by their own ids."""
    entries = []
    for group in _grouped(events):
        first = group[0]
        if first["kind"] in _CALL_PARTS:
            entries.append(_call(group, subagents))
        else:
            entry = _note(first) if first["kind"] in _NOTES else _spoken(first)
            entry.ts, entry.trouble = first["ts"], _TROUBLES.get(first["status"], "")
            entries.append(entry)
    return entries
