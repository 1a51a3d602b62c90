"""The plain-text forms that tool inputs, plans and starts take, whichever harness they come from."""

import json
from collections.abc import Iterable
from typing import Any

from agenttrail.event_data import EventData, PlanStep
from agenttrail.redaction import MASK, names_a_secret
from agenttrail_shippers.values import Record, items, json_object, mapping, mappings, text

_PATHS = ("file_path", "filePath", "path", "dir_path")
_HEADLINES = ("command", "cmd", "code", *_PATHS, "pattern", "query", "url", "subject", "description")
_BRIEFS = ("task", "instructions", "question")
_STARTS = {"subagent": "Subagent started", "fork": "Session forked"}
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
    for name in _HEADLINES + _BRIEFS:
        if name in arguments and (value := text(arguments[name])):
            return value
    return questions_text(arguments.get("questions")) if "questions" in arguments else ""


def questions_text(questions: object) -> str:
    """Join the questions of one call. A model may give their list as JSON inside a string."""
    listed = json_object(f'{{"list": {questions}}}').get("list") if isinstance(questions, str) else questions
    worded = (
        text(each) or text(mapping(each).get("question") or mapping(each).get("prompt")) for each in items(listed)
    )
    return " ".join(filter(None, worded))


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
