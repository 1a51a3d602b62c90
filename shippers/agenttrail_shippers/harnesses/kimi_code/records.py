"""What the values in Kimi Code's records mean."""

import re

from agenttrail.events import Tokens
from agenttrail_shippers.values import Record, count, mappings, text

_IGNORED_FAMILIES = (
    "agent",  # These repeat the conversation, usage included.
    "cron",
    "file_history",
    "full_compaction",
    "goal",
    "human",
    "interruptionReminder",
    "mcp",
    "micro_compaction",
    "plugin",
    "prompt",
    "runtime",
    "staleGuard",
    "subagent",
    "swarm_mode",
    "task",
    "token_counting",
    "tools",
    "tower_mode",
)
_IGNORED_TYPES = (
    "metadata",
    "forked",
    "context.undone",
    "context.update_token_count",
    "llm.tools_snapshot",
    "plan.revision",
    "turn.step.interrupted",
)
_SHELL_TAG = re.compile(r"</?bash-(?:input|stdout|stderr)>")


def is_ignored(kind: str) -> bool:
    return kind in _IGNORED_TYPES or kind.partition(".")[0] in _IGNORED_FAMILIES


def tokens(usage: Record) -> Tokens:
    return Tokens(
        *(count(usage.get(name)) for name in ("inputOther", "output", "inputCacheRead", "inputCacheCreation"))
    )


def slash_command(origin: Record) -> str:
    """Return what the person typed, if the input is the text of a skill or of a plugin's command."""
    if origin.get("trigger") != "user-slash":
        return ""
    name = text(origin.get("skillName") or origin.get("commandName"))
    return f"/{name} {text(origin.get('skillArgs') or origin.get('commandArgs'))}".strip()


def without_git_context(brief: str) -> str:
    return brief.partition("</git-context>")[2].strip() if brief.startswith("<git-context") else ""


def shell_text(content: str) -> str:
    return "\n".join(filter(None, (part.strip() for part in _SHELL_TAG.split(content))))


def todo_steps(todos: object) -> list[tuple[str, str]]:
    steps = ((text(todo.get("title")), text(todo.get("status"))) for todo in mappings(todos))
    return [(title, "completed" if status == "done" else status) for title, status in steps]
