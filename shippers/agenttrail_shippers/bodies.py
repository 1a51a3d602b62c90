"""The plain-text forms that tool inputs, plans and diffs take, whichever harness they come from."""

import json
from collections.abc import Iterable
from typing import Any

from agenttrail.event_data import EventData, PlanStep
from agenttrail.redaction import MASK, names_a_secret
from agenttrail_shippers.values import Record, mappings, text

_PATHS = ("file_path", "filePath", "path", "dir_path")
_HEADLINES = ("command", "cmd", "code", *_PATHS, "pattern", "query", "url", "subject", "description")
_MARKS = {"completed": "x", "in_progress": ">"}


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
    return next((value for name in _HEADLINES if (value := text(arguments.get(name)))), "")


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
