"""What the fields of single Claude Code records mean."""

import re

from agenttrail.events import Status
from agenttrail_shippers import diffs
from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.harnesses.claude_code import HARNESS
from agenttrail_shippers.values import Record, count, items, mapping, mappings, nested, text

CLOSED = "Claude Code closed it"
# The types of records that are bookkeeping, or copies of what other records say.
IGNORED = frozenset(
    """agent-color agent-name agent-setting api-request-blob api-request-route api-request-shape
    artifact-autoreact-ledger artifact-comment-monitor atis-latch attribution-snapshot bridge-session checkpoint
    content-replacement continued-in declined-call dev-mods ended-by-model file-history-delta file-history-snapshot
    fork-context-ref frame-link history-suppression isolation-latch last-prompt marble-origami-commit
    marble-origami-reset marble-origami-snapshot memory-mode mode observer-ref progress queue-operation
    relocated repl-mode session-owner speculation-accept summary tag task-summary tools-used
    worktree-state""".split()  # noqa: SIM905
)
# The subtypes of `system` records that only tell the person something. Release 1.0 gives these no subtype.
NOTICES = frozenset(
    """agents_killed api_metrics away_summary bridge_status file_snapshot informational memory_recall memory_saved
    microcompact_boundary model_consent_fallback model_fallback model_refusal_fallback model_refusal_no_fallback
    permission_retry scheduled_task_fire stop_hook_summary""".split()  # noqa: SIM905
) | {None}

EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_LONG_ID = re.compile("[0-9a-f]{12}")
_REFUSAL = re.compile(
    r"The user doesn't want to proceed with this tool use|Claude requested permissions to"
    r"|Permission (?:to use .* has been|for this (?:action|tool use) (?:was|has been)) denied"
)
_INTERRUPTION = re.compile(
    r"(?:Exit code \d+\n|<tool_use_error>)?(?:\[Request interrupted by user|Interrupted by user"
    r"|The user doesn't want to take this action right now|Sibling tool call errored|Cancelled: parallel tool call)"
)
_ENDS_INTERRUPTED = ("[Request interrupted by user]", "[Request interrupted by user for tool use]")


def family_scope(session_id: str, agent_id: str) -> str | None:
    """Older releases give subagents ids that are so short that two parents can have the same."""
    return session_id if agent_id and not _LONG_ID.search(agent_id) else None


def identity(session_id: str, agent_id: str) -> Record:
    """Return the `Session` fields of a hook or of telemetry, which name a subagent beside its top session."""
    lineage = {"relation": "subagent", "parent_id": session_id, "root_id": session_id} if agent_id else {}
    return {
        "harness": HARNESS.name,
        "id": agent_id or session_id,
        "family_scope": family_scope(session_id, agent_id),
    } | lineage


def compacted(trigger: object) -> str:
    return f"Context compacted ({text(trigger) or 'auto'})"


def error_line(error: Record) -> str:
    """Release 2.0 has no line for people, only the API's answer."""
    if line := text(error.get("formatted") or error.get("message")):
        return line
    message = text(nested(error, ("error", "error", "message")))
    return f"{error.get('status', '')} {message}" if message else f"API error {error.get('status', '')}"


def result_status(record: Record, block: Record, output: str) -> Status:
    """Tell a refusal from an interruption, which can have the same text, and both from a failure."""
    if not block.get("is_error"):
        return "ok"
    denial = record.get("toolDenialKind")
    marked = record.get("toolCallEnded") or mapping(record.get("toolUseResult")).get("interrupted")
    if (
        marked
        or denial in ("cancelled", "interrupted")
        or _INTERRUPTION.match(output)
        or output.endswith(_ENDS_INTERRUPTED)
    ):
        return "cancelled"
    rejected = mapping(record.get("permissionDecision")).get("decision") == "reject"
    return "denied" if rejected or denial or record.get("toolDenialBeforeRun") or _REFUSAL.match(output) else "error"


def applied(result: Record) -> Edit | None:
    """Return what an edit's `toolUseResult` says that it did."""
    if "notebook_path" in result:
        return None if result.get("error") else _cell_edit(result)
    if "structuredPatch" not in result and result.get("type") != "create":
        return None
    path = text(result.get("filePath"))
    if result.get("type") == "create":
        return diffs.written(path, text(result.get("content")), is_new=True)
    lines = []
    for hunk in mappings(result.get("structuredPatch")):
        old, old_size, new, new_size = (
            count(hunk.get(key)) for key in ("oldStart", "oldLines", "newStart", "newLines")
        )
        lines += [f"@@ -{old},{old_size} +{new},{new_size} @@", *map(text, items(hunk.get("lines")))]
    if not lines and result.get("type") == "update" and result.get("originalFile") is None:  # It was too large.
        return diffs.written(path, text(result.get("content")))
    return diffs.unified(path, "\n".join(lines), is_new=result.get("oldString") == "")


def asked_for(arguments: Record) -> Edit | None:
    """Return what a call to one of `EDIT_TOOLS` asks for. A subagent's log has no other record of it."""
    return _cell_edit(arguments) if "notebook_path" in arguments else diffs.requested(arguments)


def _cell_edit(edit: Record) -> Edit:
    """The lines are those of the cell, and not of the notebook's JSON."""
    path, mode = text(edit["notebook_path"]), edit.get("edit_mode")
    sources = edit.get("old_source"), None if mode == "delete" else edit.get("new_source")
    old, new = (text(source).removesuffix("\n") + "\n" if source else "" for source in sources)
    made = diffs.replaced(path, [(old, new)]) or Edit(path, "")
    return made._replace(partial=mode != "insert" and "old_source" not in edit)
