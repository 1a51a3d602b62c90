"""Read what a code-mode script asks of its tools. Only literal arguments are found: the script is never run."""

import re
from functools import lru_cache

from agenttrail_shippers.values import json_object, text

_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\]|\\.)*+`"""
_TOOL = re.compile(r"\btools\.(\w+)\(")
_COMMAND = re.compile(rf"""\bcmd["']?\s*:\s*({_STRING})""", re.DOTALL)
_STEP = re.compile(rf"""\b(step|status)["']?\s*:\s*({_STRING})""", re.DOTALL)


def _value(literal: str) -> str:
    if "\\" not in literal:
        return literal[1:-1]
    return text(json_object(f'{{"value": {literal}}}').get("value")) or literal[1:-1]


@lru_cache(maxsize=1)  # Each script is asked for its commands, its plan and its summary.
def _calls(script: str) -> list[tuple[str, str]]:
    """Return each tool's name, with the text from there to the next call."""
    parts = _TOOL.split(script)
    return list(zip(parts[1::2], parts[2::2], strict=True))


def commands(script: str) -> list[str]:
    found = (_COMMAND.search(rest) for tool, rest in _calls(script) if tool == "exec_command")
    return [_value(match[1]) for match in found if match]


def summary(script: str) -> str:
    """Return the script's commands and the names of its other tools, in order."""
    return "; ".join(_value(match[1]) if (match := _COMMAND.search(rest)) else tool for tool, rest in _calls(script))


def plan(script: str) -> list[tuple[str, str]]:
    """Return the steps of the script's last plan update, which leaves no record of its own."""
    updates = [rest for tool, rest in _calls(script) if tool == "update_plan"]
    fields = _STEP.findall(updates[-1]) if updates else []
    steps, statuses = ([_value(literal) for key, literal in fields if key == name] for name in ("step", "status"))
    return list(zip(steps, statuses, strict=False))
