"""Which harness an ACP agent is, and how what it says there relates to its own log."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple


class Agent(NamedTuple):
    harness: str
    shares_call_ids: bool = False  # Its log names each call as ACP does.
    names_provider: bool = False  # A model is `provider/model`, and its log has only the latter.
    titles_by_tool: bool = False  # A call's first title is its tool's name.
    tool_in_call_id: bool = False  # As in `TOOL__NUMBER`.
    unique_ids: bool = False  # Its sessions' ids are unique across machines even if they are not UUIDs.


_KNOWN = {
    "claude": Agent("claude-code", shares_call_ids=True, unique_ids=True),
    "codex": Agent("codex", unique_ids=True),
    "gemini": Agent("gemini-cli", shares_call_ids=True, tool_in_call_id=True, unique_ids=True),
    "gptme": Agent("gptme", names_provider=True),
    "opencode": Agent("opencode", shares_call_ids=True, names_provider=True, titles_by_tool=True, unique_ids=True),
}
_LAUNCHER = re.compile(r"(?:bunx?|deno|env|node|npx|pipx|pnpm|python[\d.]*|uvx?|dlx|exec|run|-.*|\w+=.*)")


def identify(name: str, command: Sequence[str]) -> Agent:
    """Go by the name that the agent gave, or else by its program's."""
    programs = (PurePath(word).stem for word in command if not _LAUNCHER.fullmatch(PurePath(word).name))
    words = re.findall(r"[^\W_]+", (name or next(programs, "")).rpartition("/")[2].lower())
    return next((_KNOWN[word] for word in words if word in _KNOWN), Agent("-".join(words)[:60] or "acp"))
