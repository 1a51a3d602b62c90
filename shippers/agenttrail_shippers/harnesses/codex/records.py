"""What the fields and output texts of single Codex records mean."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from agenttrail.events import Status, Tokens
from agenttrail_shippers import diffs
from agenttrail_shippers.bodies import content_text
from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.values import Record, count, items, json_object, mapping, mappings, nested, number, text

_UUID7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# The command that some releases put first can have many lines, and can itself say anything.
_HEADER = re.compile(
    r"(?:Command: (?s:.*?)\n(?=Chunk ID: |Wall time: |Exit code: -?\d+\nWall time: ))?"
    r"(?P<facts>(?:Chunk ID|Wall time|Exit code|Process|Original token|Total output|Script)[^\n]*\n"
    r"(?:[A-Z][^\n]*\n){0,12}?)Output:\n?"
)
_REQUEST_HEADING = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
_HELPER_THREADS = ("guardian_review", "memory_consolidation")
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,9})", re.MULTILINE)
_INTERRUPTION = re.compile(r"(?:Wall time: [\d.]+ seconds\n)?aborted")  # Only a shell tool's has the time.
_REFUSAL = re.compile(
    r"(?:exec command |patch )?rejected|approval policy is \w+; reject|\w+ failed[^\n]*rejected by user"
)
# Codex's own words when it could not run a call. A command's output always has a header, so it never matches.
_FAILURE = re.compile(
    r"\w+ (?:verification )?failed\b|failed (?:to|in) |unable to |unsupported (?:custom tool )?call"
    r"|(?:execution|tool call) error|err(?:or)?: |collab \w+ failed"
)
_PATCH_COMMAND = re.compile(r"""\s*(?:cd ['"]?(?P<folder>[^'"&\n]+?)['"]? && )?apply_?patch (?P<quote>')?""")


def created_at(uuid: str) -> float | None:
    """Return the time inside a version 7 UUID, which thread and turn ids are."""
    match = _UUID7.match(uuid)
    return int(match[1] + match[2], 16) / 1000 if match else None


def is_uuid(value: str) -> bool:
    return bool(_UUID.fullmatch(value))


def spawn(meta: Record) -> Record:
    """Return how the model started this thread, or nothing if it did not."""
    return mapping(nested(meta, ("source", "subagent", "thread_spawn")))


def is_helper(meta: Record) -> bool:
    """Return whether Codex started the thread for its own ends, as it does its approval reviewer."""
    source = mapping(meta.get("source"))
    is_unasked = source.get("subagent") not in (None, "review") and not spawn(meta)
    return is_unasked or "internal" in source or meta.get("thread_source") in _HELPER_THREADS


def lineage(meta: Record) -> dict[str, str]:
    """Return the `Session` fields that link a thread to the one it came from."""
    parent = text(meta.get("parent_thread_id")) or text(spawn(meta).get("parent_thread_id"))
    if parent or is_helper(meta) or "subagent" in mapping(meta.get("source")):
        top = text(meta.get("session_id"))
        root = top if top and top != meta.get("id") else parent
        return {"relation": "subagent", "parent_id": parent or root, "root_id": root}
    origin = text(meta.get("forked_from_id"))
    return {"relation": "fork", "parent_id": origin} if origin else {}


def request(prompt: str) -> str:
    """Return what the person typed, if an editor or the desktop app put its context first. Otherwise return nothing."""
    *context, typed = _REQUEST_HEADING.split(prompt)
    return typed.strip() if context else ""


def service_tier(logged: object) -> str | None:
    """Return the API's name for a tier, or None for the standard one."""
    tier = text(logged).lower()
    return None if tier in ("", "default", "auto", "standard") else "priority" if tier == "fast" else tier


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


def changed_files(changes: object) -> Iterator[Edit]:
    """Take those of a `FileChange` or `patch_apply_end`. A file that was overwritten is logged as added."""
    for path, value in mapping(changes).items():
        change = mapping(value)
        if change.get("type") == "delete":
            yield diffs.deleted(path, text(change["content"]) if "content" in change else None)
        elif "unified_diff" not in change:
            yield diffs.written(path, text(change.get("content")), is_new=True)
        else:
            hunks, moved_to = text(change["unified_diff"]).partition("\n\nMoved to: ")[0], text(change.get("move_path"))
            yield Edit(moved_to, hunks, renamed_from=path) if moved_to else Edit(path, hunks)


def patch_in(tool: str, source: str, arguments: Record) -> list[Edit]:
    """Return what a call asks of `apply_patch`, which a shell command can do too, in any folder."""
    given = text(arguments.get("input") or arguments.get("command") or arguments.get("cmd")) if arguments else source
    if not (started := _PATCH_COMMAND.match(given)) and "apply_patch" not in tool:
        return []
    folder = posixpath.join(text(arguments.get("workdir")), started["folder"] or "" if started else "")
    if started and started["quote"]:
        given = given.replace("'\"'\"'", "'")
    return [
        edit._replace(
            path=posixpath.join(folder, edit.path),
            renamed_from=edit.renamed_from and posixpath.join(folder, edit.renamed_from),
        )
        for edit in diffs.patched(given)
    ]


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
        result = Output("", running=" running with " in header["facts"])
        if code := _EXIT_CODE.search(header["facts"]):
            result.exit_code = int(code[1])
        if header["facts"].startswith("Script"):
            parts = list(_without_commands(parts, result.commands))
            result.status = "error" if header["facts"].startswith("Script failed") else "ok"
        result.text = "\n".join(filter(None, parts))
    elif "exit_code" in mapping((wrapped := json_object(parts[0])).get("metadata")):
        result = Output(text(wrapped.get("output")), exit_code=count(wrapped["metadata"]["exit_code"]))
        result.duration_s = number(wrapped["metadata"].get("duration_seconds"))
    else:
        result = Output("\n".join(parts))
        if _INTERRUPTION.match(result.text):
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
