"""What the values in pi's entries mean."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath

from agenttrail.events import Status, Tokens
from agenttrail_shippers import diffs
from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.values import Record, count, mapping, mappings, number, text

SESSION_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_(?P<id>.+)")
_EXIT_CODE = re.compile(r"Command exited with code (-?\d{1,10})\s*\Z")
_ABORTED = ("Command aborted", "Operation aborted", "Skipped due to queued user message.")
_HTTP_STATUS = re.compile(r"(?:[\w ]{0,40}\()?([45]\d\d)\b")
_TRANSIENT = re.compile(
    r"\b(?:429|50[0234])\b|overloaded|rate.?limit|too many requests|service.?unavailable"
    r"|(?:server|internal|connection).?error",
    re.IGNORECASE,
)
_NUMBERED_LINE = re.compile(r"^([-+ ]) *\d+ ?", re.MULTILINE)
_SKILL = re.compile(r'<skill name="([^"]+)" location="')
_RANDOM_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4")
_TAIL = 100


def id_in_name(path: str) -> str:
    """Return the id in the name of a session's file or folder, or nothing. The path may be from another system."""
    found = SESSION_NAME.fullmatch(PureWindowsPath(path).name.removesuffix(".jsonl"))
    return found["id"] if found else ""


def has_lasting_ids(session_id: str) -> bool:
    """The releases that wrote format 1 gave every session a random UUID. Later ones give it one that holds the time."""
    return not _RANDOM_UUID.match(session_id)


def model(response: Record) -> str:
    return text(response.get("responseModel")) or text(response.get("model"))


def tokens(usage: Record) -> Tokens:
    return Tokens(*(count(usage.get(name)) for name in ("input", "output", "cacheRead", "cacheWrite", "cacheWrite1h")))


def cost(usage: Record) -> float | None:
    """pi writes zero for a model whose price it does not know."""
    return number(mapping(usage.get("cost")).get("total")) or None


def http_status(error: str) -> int | None:
    found = _HTTP_STATUS.match(error)
    return int(found[1]) if found else None


def is_transient(error: str) -> bool:
    """Say whether pi tries a request again after that error."""
    return bool(_TRANSIENT.search(error))


def skill_command(prompt: str) -> str:
    """Return what the person typed, if pi replaced it with a skill's text."""
    found = _SKILL.match(prompt)
    return f"/skill:{found[1]} {prompt.partition('</skill>')[2].strip()}".strip() if found else ""


def outcome(result: Record, output: str) -> tuple[Status, int | None]:
    """Return a result's status, and its command's exit code."""
    if not result.get("isError"):
        return "ok", 0 if result.get("toolName") == "bash" else None
    if output.endswith(_ABORTED):
        return "cancelled", None
    found = _EXIT_CODE.search(output[-_TAIL:])
    return "error", int(found[1]) if found else None


def edit(path: str, details: Record) -> Edit | None:
    """Older releases have only a form for the screen, with a number on each line."""
    shown = _NUMBERED_LINE.sub(r"\1", text(details.get("diff")))
    return diffs.unified(path, text(details.get("patch"))) or (Edit(path, shown) if shown else None)


def todo_steps(details: Record) -> list[tuple[str, str]]:
    """Return the list that pi's example extension keeps."""
    todos = mappings(details.get("todos"))
    return [(text(todo.get("text")), "completed" if todo.get("done") else "pending") for todo in todos]


def _subagent_runs(details: Record) -> Iterator[Record]:
    for holder in (details, *mappings(details.get("completions"))):
        yield from mappings(holder.get("results"))


def has_logged_subagents(details: Record) -> bool:
    """Say whether the subagents that a tool ran wrote logs of their own, which then hold their usage."""
    return any(run.get("sessionFile") for run in _subagent_runs(details))


def unlogged_responses(details: Record) -> list[Record]:
    """Return the responses of the subagents whose only record is this tool's result."""
    runs = (run for run in _subagent_runs(details) if not run.get("sessionFile"))
    return [each for run in runs for each in mappings(run.get("messages")) if each.get("role") == "assistant"]
