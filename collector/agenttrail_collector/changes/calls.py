"""Read the shell script of a call, and how it ended, from events in any harness's words."""

import json
import re
import shlex
from contextlib import suppress
from functools import lru_cache
from typing import Literal, NamedTuple

from agenttrail.cleaning import one_line
from agenttrail.events import TimelineEvent
from agenttrail_collector.changes.shell import Script

_LONGEST_SCRIPT = 50_000
_MOST_LINES = 200
_ARGUMENT = re.compile(r"[A-Za-z_]\w*:(?: |$)", re.MULTILINE)
_SCRIPT_ARGUMENT = re.compile(r"^(?:commands?|cmd):(?: (.*)|\n((?s:.*)))", re.MULTILINE)
_SHELL_TOOL = re.compile(r"(?i)bash|shell|terminal|command|^(?:sh|cmd|run|execute)$")
_SENT_AWAY = re.compile(r"^\w*background: true$|^mode: async$", re.MULTILINE)
_STILL_RUNNING = re.compile(r"(?i)\b(?:running in|moved to)(?: the)? background|\bstill running\b")
# It was refused, not found or stopped, so its failure is not the program's own verdict.
_NOT_RUN = re.compile(
    r"(?im)<tool_use_error>|\bhook\b.{0,40}(?:error|block)|command timed out|^exit code:? (?:12[4-7]|13[07]|143)$"
    r"|: (?:command )?not found$|no module named \w+$|missing script|no rule to make target"
)
_NOT_RUN_CODES = (124, 125, 126, 127, 130, 137, 143)
_NOTICE_CHARACTERS = 400


class Ending(NamedTuple):
    exit: Literal["success", "failure", "running", "refused", "unknown"]
    output: str = ""
    has_exit_code: bool = False


def may_mention(call: TimelineEvent, words: re.Pattern[str]) -> bool:
    """Rule out most calls at little cost, before their scripts are read."""
    if call.kind == "command" and not call.detail.endswith("…"):
        return bool(words.search(call.detail))
    body = call.body or call.detail
    is_shell = _is_shell_tool(call.tool) or call.kind == "command" or body.startswith(("command", "cmd", "{"))
    return is_shell and bool(words.search(body, 0, _LONGEST_SCRIPT))


@lru_cache(maxsize=256)
def _is_shell_tool(tool: str | None) -> bool:
    return bool(_SHELL_TOOL.search(tool or ""))


def script_text(call: TimelineEvent) -> str:
    """Return the script that a `tool_call` or a `command` ran, or nothing if it ran none."""
    body = (call.body or call.detail)[:_LONGEST_SCRIPT]
    if call.kind == "command":
        return _typed(call).removeprefix("!") if call.tool or body.startswith("!") else ""
    if body.startswith("{"):
        return _from_json(body)
    if not _ARGUMENT.match(body):
        return body if _is_shell_tool(call.tool) else ""
    found = _SCRIPT_ARGUMENT.search(body)
    if not found or not (_is_shell_tool(call.tool) or not found.start()):
        return ""
    if found[1] is not None:
        return _from_json(found[1]) or found[1] if found[1].startswith('["') else found[1]
    lines = found[2].split("\n")
    while lines and _ARGUMENT.match(lines[-1]):
        lines.pop()
    return "\n".join(lines)


def _from_json(text: str) -> str:
    """Read `{"command": …}`, a list of scripts, or a list of one command's words."""
    with suppress(ValueError, TypeError, RecursionError):
        value = json.loads(text)
        value = value.get("command") or value.get("cmd") if isinstance(value, dict) else value
        if isinstance(value, list):
            return "\n".join(value) if len(value) == 1 or " " in value[0] else shlex.join(value)
        return value if isinstance(value, str) else ""
    return ""


def _typed(command: TimelineEvent) -> str:
    """A `command` has its output in the same text as its script, whose start is the detail."""
    lines = (command.body or "")[:_LONGEST_SCRIPT].split("\n", _MOST_LINES)
    typed = ""
    for line in lines[:_MOST_LINES]:
        typed += f"{line}\n"
        if one_line(typed) == command.detail and (not command.detail.endswith("…") or Script(typed).is_whole):
            return typed.removesuffix("\n")
    return command.detail


def ending(call: TimelineEvent, result: TimelineEvent | None) -> Ending:
    """A `command` is its own result."""
    if result is None or result.status == "pending":
        return Ending("running")
    output, data = result.body or result.detail, result.typed_data
    output = output.removeprefix(_typed(call)) if result is call else output
    notices, code = f"{output[:_NOTICE_CHARACTERS]}\n{output[-_NOTICE_CHARACTERS:]}", data["exit_code"]
    if result.status == "denied":
        return Ending("refused")
    if result.status == "cancelled" or code in _NOT_RUN_CODES or data["unfinished"]:
        return Ending("unknown", output)
    if code or result.status == "error":
        return Ending("unknown" if _NOT_RUN.search(notices) else "failure", output, code is not None)
    goes_on = _SENT_AWAY.search(call.body or "") or (code is None and _STILL_RUNNING.search(notices))
    is_unreported = code is None and result is call and not call.tool  # A person's own command may have no status.
    return Ending("unknown" if goes_on or is_unreported else "success", output, code is not None)
