"""The plain-text forms that tool inputs, plans, diffs and starts take, whichever harness they come from."""

import json
import re
from collections.abc import Iterable
from difflib import unified_diff
from typing import Any

from agenttrail.event_data import EventData, PlanStep
from agenttrail.redaction import MASK, names_a_secret
from agenttrail_shippers.values import Record, mappings, text

_PATHS = ("file_path", "filePath", "path", "dir_path")
_HEADLINES = ("command", "cmd", "code", *_PATHS, "pattern", "query", "url", "subject", "description")
_BRIEFS = ("task", "instructions", "question")
_STARTS = {"subagent": "Subagent started", "fork": "Session forked"}
_MARKS = {"completed": "x", "in_progress": ">"}
_MOST_LINES_COMPARED = 2000
_CONTEXT_LINES = 3
_LINE_NUMBER = re.compile(r"(?<=[-+])\d+")


def arguments_text(arguments: Record) -> str:
    """Write one argument a line, unescaped, so that search and masking see the real text."""
    lines = []
    for name, value in arguments.items():
        shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        shown = MASK if names_a_secret(name, value) else shown
        lines.append(f"{name}:\n{shown}" if "\n" in shown else f"{name}: {shown}")
    return "\n".join(lines)


def headline(arguments: Record) -> str:
    """Return the argument that best says what a call does, if there is one."""
    for name in _HEADLINES + _BRIEFS:
        if name in arguments and (value := text(arguments[name])):
            return value
    return ""


def start_detail(relation: str | None) -> str:
    return _STARTS.get(relation or "", "Session started")


def content_text(content: object) -> str:
    """Flatten a string or a list of content blocks. A block that is not text leaves its type in brackets."""
    if isinstance(content, str):
        return content
    parts = (
        text(block["text"]) if "text" in block else f"[{text(block.get('tool_name') or block.get('type'))}]"
        for block in mappings(content)
    )
    return "\n".join(parts)


def plan_fields(steps: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Return the fields of a plan event, given each step's text and status."""
    listed = [PlanStep(text=step, status=status or "pending") for step, status in steps]
    done = sum(step["status"] == "completed" for step in listed)
    current = next((f": {step['text']}" for step in listed if step["status"] == "in_progress"), "")
    return {
        "detail": f"{done} of {len(listed)} done{current}",
        "body": "\n".join(f"[{_MARKS.get(step['status'], ' ')}] {step['text']}" for step in listed),
        "data": EventData(steps=listed),
    }


def prefixed(sign: str, content: str) -> str:
    return "\n".join(sign + line for line in content.removesuffix("\n").split("\n")) if content else ""


def _equal_lines(one: list[str], other: list[str]) -> int:
    """Return how many lines both begin with."""
    differences = (index for index, (left, right) in enumerate(zip(one, other, strict=False)) if left != right)
    return next(differences, min(len(one), len(other)))


def hunks_between(old: str, new: str) -> str:
    """Return the hunks that turn one text into the other."""
    before, after = old.splitlines(), new.splitlines()
    # Comparing can take quadratic time, so the lines that both begin and end with are set aside first.
    head = max(0, _equal_lines(before, after) - _CONTEXT_LINES)
    tail = max(0, _equal_lines(before[head:][::-1], after[head:][::-1]) - 2 * _CONTEXT_LINES)
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    if max(len(before), len(after)) > _MOST_LINES_COMPARED:
        return "\n".join([*(f"-{line}" for line in before), *(f"+{line}" for line in after)])
    return "\n".join(
        _LINE_NUMBER.sub(lambda number: str(int(number[0]) + head), line) if line.startswith("@@") else line
        for line in list(unified_diff(before, after, lineterm=""))[2:]
    )


def hunks_of(patch: str) -> str:
    """Return one file's unified diff without its headers."""
    _, found, rest = f"\n{patch}".partition("\n@@")
    return f"@@{rest}" if found else ""


def diff_fields(path: str, hunks: str) -> dict[str, Any]:
    """Return the fields of a diff event, given one file's hunks in unified form."""
    signs = [line[:1] for line in hunks.split("\n")]
    added, removed = signs.count("+"), signs.count("-")
    return {
        "detail": f"{path} +{added} -{removed}",
        "body": hunks.removesuffix("\n"),
        "data": EventData(path=path, added=added, removed=removed),
    }
