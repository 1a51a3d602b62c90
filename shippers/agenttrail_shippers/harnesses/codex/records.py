"""What the fields and output texts of single Codex records mean."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from agenttrail.events import Status, Tokens
from agenttrail_shippers.bodies import content_text, prefixed
from agenttrail_shippers.values import Record, count, items, json_object, mapping, mappings, number, text

_UUID7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7")
_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process|Original token|Total output|Script)[^\n]*\n)+Output:\n?"
)
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,9})", re.MULTILINE)
_REFUSAL = re.compile(
    r"(?:exec command |patch )?rejected|approval policy is \w+; reject|\w+ failed[^\n]*rejected by user"
)
# Codex's own words when it could not run a call. A command's output always has a header, so it never matches.
_FAILURE = re.compile(
    r"\w+ (?:verification )?failed\b|failed (?:to|in) |unable to |unsupported (?:custom tool )?call"
    r"|(?:execution|tool call) error|err(?:or)?: |collab \w+ failed"
)
_PATCH_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.*)\n", re.MULTILINE)


def created_at(uuid: str) -> float | None:
    """Return the time inside a version 7 UUID, which thread and turn ids are."""
    match = _UUID7.match(uuid)
    return int(match[1] + match[2], 16) / 1000 if match else None


def lineage(meta: Record) -> dict[str, str]:
    """Return the `Session` fields that link a thread to the one it came from."""
    spawn = mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))
    if parent := text(meta.get("parent_thread_id")) or text(spawn.get("parent_thread_id")):
        top = text(meta.get("session_id"))
        return {
            "relation": "subagent",
            "parent_id": parent,
            "root_id": top if top and top != meta.get("id") else parent,
        }
    origin = text(meta.get("forked_from_id"))
    return {"relation": "fork", "parent_id": origin} if origin else {}


def tokens(usage: Record) -> Tokens:
    read, written = count(usage.get("cached_input_tokens")), count(usage.get("cache_write_input_tokens"))
    return Tokens(count(usage.get("input_tokens")) - read - written, count(usage.get("output_tokens")), read, written)


def command_text(command: object) -> str:
    """Return a command as a person would type it, without the shell that wraps it."""
    words = [text(word) for word in items(command)]
    if len(words) == 3 and words[1] in ("-c", "-lc"):
        return words[2]
    return shlex.join(words) or text(command)


def error_text(error: Record) -> str:
    message = text(error.get("message"))
    return text(mapping(json_object(message).get("error")).get("message")) or message or "The turn failed"


def changed_files(changes: object) -> Iterator[tuple[str, str]]:
    """Yield each file's path and hunks from a `FileChange` or `patch_apply_end`."""
    for path, value in mapping(changes).items():
        change = mapping(value)
        sign = "-" if change.get("type") == "delete" else "+"
        yield path, text(change.get("unified_diff")) or prefixed(sign, text(change.get("content")))


def patched_files(patch: str) -> Iterator[tuple[str, str]]:
    """Yield each file's path and hunks from the text given to `apply_patch`."""
    parts = _PATCH_FILE.split(patch)
    for path, hunks in zip(parts[1::2], parts[2::2], strict=True):
        yield path, hunks.partition("*** End Patch")[0]


@dataclass
class Output:
    """A call's output, with the wrapping of each release taken off."""

    text: str
    status: Status = "ok"
    exit_code: int | None = None
    duration_s: float | None = None
    running: bool = False  # The command or script goes on in the background.
    commands: list[Record] = field(default_factory=list)  # The results of finished commands that a script printed.


def read_output(output: object) -> Output:
    if isinstance(output, dict):
        return Output(content_text(output.get("content")), "error" if output.get("success") is False else "ok")
    parts = [content_text([part]) for part in mappings(output)] or [text(output)]
    if header := _HEADER.match(parts[0]):
        parts[0] = parts[0][header.end() :]
        result = Output("", running=" running with " in header[0])
        if code := _EXIT_CODE.search(header[0]):
            result.exit_code = int(code[1])
        if header[0].startswith("Script"):
            parts = list(_without_commands(parts, result.commands))
            result.status = "error" if header[0].startswith("Script failed") else "ok"
        result.text = "\n".join(filter(None, parts))
    elif "exit_code" in mapping((wrapped := json_object(parts[0])).get("metadata")):
        result = Output(text(wrapped.get("output")), exit_code=count(wrapped["metadata"]["exit_code"]))
        result.duration_s = number(wrapped["metadata"].get("duration_seconds"))
    else:
        result = Output("\n".join(parts))
        if result.text.startswith("aborted"):
            result.status = "cancelled"
        elif _REFUSAL.match(result.text):
            result.status = "denied"
        elif _FAILURE.match(result.text):
            result.status = "error"
    if result.exit_code or any(command["exit_code"] for command in result.commands):
        result.status = "error"
    return result


def _without_commands(parts: list[str], commands: list[Record]) -> Iterator[str]:
    for part in parts:
        printed = json_object(part) if part.startswith("{") else {}
        if number(printed.get("exit_code")) is not None and "output" in printed:
            commands.append(printed)
        elif part != "{}":
            yield text(printed["output"]) if "chunk_id" in printed and "output" in printed else part
