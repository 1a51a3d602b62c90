"""Tell Claude Code's own helpers from other subagents, and find a subagent that is logged in its parent's file.

Release 1.0 gives a subagent no file and no id. Its records are a chain, marked `isSidechain`, whose
first has no parent and holds the `prompt` of the call that started it.
"""

import re
from collections.abc import Mapping

from agenttrail_shippers.harnesses.claude_code.inputs import user_text
from agenttrail_shippers.values import Record, text

# A helper's id is `a`, its job and a random part. `aside_question` is not here, since a person asked it with `/btw`.
_HELPER_ID = re.compile(r"a([a-z_-]+)-[0-9a-f]+")
_JOBS = {
    "agent_summary": "Progress summary",
    "auto_dream": "Memory upkeep",
    "away_summary": "Recap",
    "compact": "Compaction",
    "extract_memories": "Memory upkeep",
    "magic_docs": "Documentation upkeep",
    "narration": "Narration",
    "prompt_suggestion": "Prompt suggestion",
    "reactive-compact": "Compaction",
    "rename": "Session name",
    "session_memory": "Memory upkeep",
    "speculation": "Work ahead of a prompt",
}


def helper_job(agent_id: str, first: Record) -> str:
    """Return what a helper is for, or nothing if the model or a person started this subagent."""
    if first.get("type") == "user" and user_text(first) == "Warmup":
        return "Warmup"
    named = _HELPER_ID.fullmatch(agent_id)
    return _JOBS.get(named[1], "") if named else ""


def chain_of(record: Record, last_records: Mapping[str, str]) -> str:
    """Return the id of the record's subagent, given the `uuid` of each open subagent's last record."""
    if named := text(record.get("agentId")):
        return named
    if not (parent := record.get("parentUuid")) or not last_records:
        return text(record["uuid"])
    # A record may follow one that is not in the log. Chains are written whole, so it belongs to the newest.
    return next((agent for agent, last in last_records.items() if last == parent), [*last_records][-1])
