"""What the fields of Cline's messages and calls mean."""

import re
from typing import NamedTuple

from agenttrail.events import Status, Tokens
from agenttrail_shippers import diffs
from agenttrail_shippers.bodies import arguments_text, content_text, headline
from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.values import Record, count, items, json_object, mapping, mappings, text

_WRAPPING = re.compile(r"</?user_(?:input|command)\b[^<>]{0,200}>|<mode_notice>[^<]{0,200}</mode_notice>")
_MODE = re.compile(r'<user_input mode="(\w+)"')
_EXIT_CODE = re.compile(r"Command exited with code (-?\d{1,9})")

_REFUSALS = ("rejected by the user", "denied by user")
_INTERRUPTION = "Command was aborted"
_LISTS = ("commands", "files", "file_paths", "queries", "requests")


class Outcome(NamedTuple):
    status: Status
    output: str
    exit_code: int | None = None


def blocks(message: Record, kind: str) -> list[Record]:
    content = message.get("content")
    if isinstance(content, str):
        return [{"text": content}] if kind == "text" else []
    return [block for block in mappings(content) if block.get("type") == kind]


def words(message: Record) -> str:
    return "\n".join(text(block.get("text")) for block in blocks(message, "text"))


def typed(message: Record) -> str:
    """Return a user's message without its wrapping. An attachment leaves its type in brackets."""
    attached = [f"[{kind}]" for kind in ("image", "file", "media") for _ in blocks(message, kind)]
    return "\n".join([_WRAPPING.sub("", words(message)).strip(), *attached]).strip()


def mode(message: Record) -> str:
    """Return the mode in which a person wrote the message, or nothing if it came from elsewhere."""
    found = _MODE.match(words(message))
    return found[1] if found else ""


def is_brief(message: Record) -> bool:
    """Say whether a subagent's message is a task from its parent, and no result or reminder."""
    return message.get("role") == "user" and not message.get("metadata") and not blocks(message, "tool_result")


def tokens(metrics: Record) -> Tokens:
    """The log's input includes both cache counts."""
    read, written = count(metrics.get("cacheReadTokens")), count(metrics.get("cacheWriteTokens"))
    output = count(metrics.get("outputTokens"))
    return Tokens(max(0, count(metrics.get("inputTokens")) - read - written), output, read, written)


def arguments_of(call: Record) -> Record:
    given = call.get("input")
    return given if isinstance(given, dict) else {"input": given} if given else {}


def summary(arguments: Record) -> str:
    """Return what a call does. Most tools take a list of commands, files or queries."""
    listed = next((items(arguments[name]) or [arguments[name]] for name in _LISTS if arguments.get(name)), [])
    parts = "; ".join(filter(None, (text(each) or headline(mapping(each)) for each in listed)))
    return parts or headline(arguments)


def edits(tool: str, arguments: Record) -> list[Edit]:
    """Return what a call asks for."""
    if tool == "editor" and (edit := diffs.requested(arguments)):
        return [edit if arguments.get("insert_line") is None else edit._replace(change=None)]
    return [*diffs.patched(text(arguments.get("input")))] if tool == "apply_patch" else []


def _output(part: Record) -> str:
    result = part.get("result") or part.get("text")
    said = content_text(result) or (arguments_text(result) if isinstance(result, dict) else "")
    error = text(part.get("error"))
    if "query" in part or said or error:
        return said if error in said else f"{said}\n{error}".strip()
    return content_text([part]) if "type" in part else arguments_text(part)


def outcome(result: Record) -> Outcome:
    """A result is a list with a part for each command or file, or one such part as JSON text, or plain text."""
    content = result.get("content")
    parts = mappings(content) or list(filter(None, [mapping(content) or json_object(content)]))
    output = "\n".join(map(_output, parts)) if parts else text(content)
    failed = [part for part in parts if part.get("success") is False or part.get("finishReason") == "error"]
    errors = "\n".join(text(part.get("error")) for part in failed)
    if result.get("is_error") and any(refusal in output for refusal in _REFUSALS):
        return Outcome("denied", output)
    if _INTERRUPTION in errors or any(part.get("finishReason") == "aborted" for part in parts):
        return Outcome("cancelled", output)
    if failed or result.get("is_error"):
        code = _EXIT_CODE.search(errors)
        return Outcome("error", output, int(code[1]) if code else None)
    return Outcome("ok", output)
