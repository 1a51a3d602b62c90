"""What the fields of single Claude Code records mean."""

import re
from typing import Literal

from agenttrail.events import Status, Tokens
from agenttrail_shippers.bodies import content_text, prefixed
from agenttrail_shippers.harnesses.claude_code import HARNESS
from agenttrail_shippers.values import Record, count, items, mapping, mappings, text

CLOSED = "Claude Code closed it"
UserRow = Literal["results", "hidden", "summary", "interruption", "command", "output", "notification", "prompt"]

_OPENINGS: tuple[tuple[tuple[str, ...], UserRow], ...] = (
    (("[Request interrupted by user",), "interruption"),
    (("<command-name>", "<command-message>", "<bash-input>"), "command"),
    (("<local-command-stdout>", "<local-command-stderr>", "<bash-stdout>", "<bash-stderr>"), "output"),
    (("<local-command-",), "hidden"),
    (("<task-notification>", "<teammate-message"), "notification"),
)
_OUTPUT_TAGS = re.compile(r"</?(?:local-command|bash)-std(?:out|err)>")
_REFUSAL = ("The user doesn't want to proceed with this tool use", "Claude requested permissions to")


def identity(session_id: str, agent_id: str) -> Record:
    """Return the `Session` fields of a hook or of telemetry, which name a subagent beside its top session."""
    lineage = {"relation": "subagent", "parent_id": session_id, "root_id": session_id} if agent_id else {}
    return {"harness": HARNESS.name, "id": agent_id or session_id} | lineage


def compacted(trigger: object) -> str:
    return f"Context compacted ({text(trigger) or 'auto'})"


def user_text(record: Record) -> str:
    return content_text(mapping(record.get("message")).get("content") or record.get("content"))


def results_in(record: Record) -> list[Record]:
    blocks = mappings(mapping(record.get("message")).get("content"))
    return [block for block in blocks if block.get("type") == "tool_result"]


def user_row(record: Record) -> UserRow:
    """Say what a `user` record is. Most are not prompts."""
    if results_in(record):
        return "results"
    if record.get("isCompactSummary"):
        return "summary"
    if record.get("isMeta"):
        return "hidden"
    if record.get("promptSource") == "typed":
        return "prompt"
    content = user_text(record).lstrip()
    default: UserRow = "notification" if record.get("promptSource") == "system" else "prompt"
    return next((row for openings, row in _OPENINGS if content.startswith(openings)), default)


def _tagged(content: str, tag: str) -> str:
    return content.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def command_line(content: str) -> str:
    """Return a slash command or a shell escape as it was typed."""
    if shell := _tagged(content, "bash-input"):
        return f"!{shell}"
    return f"{_tagged(content, 'command-name')} {_tagged(content, 'command-args')}".strip()


def command_output(content: str) -> str:
    return _OUTPUT_TAGS.sub("\n", content).strip()


def tokens(usage: Record) -> Tokens:
    return Tokens(
        count(usage.get("input_tokens")),
        count(usage.get("output_tokens")),
        count(usage.get("cache_read_input_tokens")),
        count(usage.get("cache_creation_input_tokens")),
        count(mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens")),
    )


def result_status(record: Record, block: Record, output: str) -> Status:
    """Tell a refusal from an interruption, which have the same text, and both from a failure."""
    if not block.get("is_error"):
        return "ok"
    if record.get("toolCallEnded") or output.startswith("[Request interrupted by user"):
        return "cancelled"
    rejected = mapping(record.get("permissionDecision")).get("decision") == "reject"
    return "denied" if rejected or record.get("toolDenialBeforeRun") or output.startswith(_REFUSAL) else "error"


def hunks(result: Record) -> str:
    """Return the unified hunks of an edit's `toolUseResult`, or nothing if it changed no file."""
    if result.get("type") == "create":
        return prefixed("+", text(result.get("content")))
    lines = []
    for hunk in mappings(result.get("structuredPatch")):
        old, old_size, new, new_size = (
            count(hunk.get(key)) for key in ("oldStart", "oldLines", "newStart", "newLines")
        )
        lines += [f"@@ -{old},{old_size} +{new},{new_size} @@", *map(text, items(hunk.get("lines")))]
    return "\n".join(lines)
