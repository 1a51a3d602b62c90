"""What the fields of Copilot CLI's records mean."""

import re
from collections.abc import Iterator

from agenttrail.events import Status, Tokens
from agenttrail_shippers import diffs
from agenttrail_shippers.bodies import arguments_text, headline
from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.values import Record, count, json_object, mapping, mappings, nested, number, text

# Bookkeeping, the vendor's prompts, and copies of what other records say.
_IGNORED = re.compile(
    r"""(model|hook|skill|mcp|external_tool|tool_search|human_response)\..+
    |system\.message|subagent\.(configured|deselected)|assistant\.(fusion_.+|intent|usage)
    |permission\.(carriedForward|messageAuthorization.*|assentDetected|contextualAuthorization)
    |session\.(fusion_.+|canvas\..+|schedule_.+|auto_mode_resolved|autopilot_objective_changed|binary_asset
        |compaction_start|completion_receipt|context_changed|context_cleared|handoff|mode_notice_delivered
        |model_deselected|permission_recovery|plan_changed|remote_steerable_changed|request_body_compression_disabled
        |session_limits_changed|truncation|usage_checkpoint|workspace_file_changed)""",
    re.VERBOSE,
)
_EXIT_CODE = re.compile(r"\n?<[^<>\n]{0,80}with exit code (-?\d{1,9})>\s*\Z")
_SHELLS = ("bash", "powershell", "local_shell")
_EDITORS = ("edit", "create", "apply_patch", "str_replace", "insert")
_FILE_HEADER = re.compile(r"^diff --git a/(.+?) b/(.*)", re.MULTILINE)
_PATCHED_FILE = re.compile(r"^\*\*\* \w+ File: (.+)", re.MULTILINE)
_FAILURES: dict[str, Status] = {"denied": "denied", "rejected": "denied", "interrupted": "cancelled"}
_ORIGIN = re.compile(r"Forked from .*?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})", re.DOTALL)


def is_ignored(kind: str) -> bool:
    return bool(_IGNORED.fullmatch(kind))


def origin(notice: str) -> str | None:
    """Return the id of the session that a fork's notice says it came from."""
    found = _ORIGIN.match(notice)
    return found[1] if found else None


def tokens(usage: Record) -> Tokens | None:
    """The log's input includes both cache counts. A compaction in an older release has shorter names for them."""
    given, output = usage.get("inputTokens", usage.get("input")), usage.get("outputTokens", usage.get("output"))
    if given is None and output is None:
        return None
    read, written = count(usage.get("cacheReadTokens", usage.get("cachedInput"))), count(usage.get("cacheWriteTokens"))
    return Tokens(max(0, count(given) - read - written), count(output), read, written)


def prompt_text(message: Record) -> str:
    """An attachment leaves its name in brackets."""
    names = (text(each.get("displayName") or each.get("type")) for each in mappings(message.get("attachments")))
    return "\n".join(filter(None, [text(message.get("content")), *(f"[{name}]" for name in names)]))


def arguments(call: Record) -> Record:
    """A tool such as `apply_patch` takes free text."""
    given = call.get("arguments")
    return (json_object(given) or {"input": given}) if isinstance(given, str) else mapping(given)


def call_fields(given: Record) -> Record:
    patched = ", ".join(_PATCHED_FILE.findall(text(given.get("input"))))
    asked = text(given.get("question") or given.get("message"))
    return {"detail": headline(given) or patched or asked, "body": arguments_text(given)}


def edits_files(tool: str, given: Record) -> bool:
    """Viewing a file gives a diff too, so the tool has to tell."""
    return (text(given.get("command")) if tool == "str_replace_editor" else tool) in _EDITORS


def outcome(tool: str, result: Record) -> tuple[Status, str, int | None]:
    """Return a call's status, output and exit code. The log counts a command that failed as a success."""
    error, content = result.get("error"), result.get("result")
    output = text(nested(error, ["message"]) or error) or text(nested(content, ["content"]) or content)
    code = number(nested(result, ("shellExecution", "exitCode")))
    if tool in _SHELLS and (trailer := _EXIT_CODE.search(output, max(0, len(output) - 200))):
        output, code = output[: trailer.start()], int(trailer[1])
    exit_code = None if code is None else int(code)
    if result.get("success") is False:
        return _FAILURES.get(text(nested(error, ["code"])), "error"), output, exit_code
    return "error" if exit_code else "ok", output, exit_code


def edits(result: Record) -> Iterator[Edit]:
    _, *pieces = _FILE_HEADER.split(text(nested(result, ("result", "detailedContent"))))
    paths = ([path if path[1:2] == ":" else f"/{path}" for path in pieces[side::3]] for side in (0, 1))
    for before, after, patch in zip(*paths, pieces[2::3], strict=True):
        edit = diffs.unified(after, patch.rstrip("\n")) or Edit(after, "")
        # The empty text after a file's last line feed is shown as a line of its own.
        edit = edit._replace(hunks=re.sub(r"\n[-+ ]\Z", "", edit.hunks))
        if after == "/dev/null":
            yield edit._replace(path=before, change="deleted")
        elif before not in (after, "/dev/null"):
            yield edit._replace(renamed_from=before)
        elif edit.hunks or edit.change:
            yield edit


def decision(kind: str) -> tuple[Status, str]:
    if kind.startswith("approved"):
        return "ok", "Approved"
    return ("cancelled", "Cancelled") if kind == "cancelled" else ("denied", "Denied")
