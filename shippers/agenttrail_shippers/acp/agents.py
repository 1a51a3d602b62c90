"""Which harness an ACP agent is, and how what it says there relates to its own log."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from agenttrail_shippers.harnesses import all_harnesses
from agenttrail_shippers.values import nested, number


class Agent(NamedTuple):
    """A harness with some of its `AcpTraits`. It is saved as a list, so its fields keep their order."""

    harness: str
    shares_call_ids: bool = False
    names_provider: bool = False
    titles_by_tool: bool = False
    tool_in_call_id: bool = False
    unique_ids: bool = False

    @property
    def logs_requests(self) -> bool:
        """Whether its own log shows a request for permission too."""
        return self.harness in _LOG_REQUESTS


_AGENTS = {
    harness.command: Agent(harness.name, *(getattr(harness.acp, trait) for trait in Agent._fields[1:]))
    for harness in all_harnesses()
    if harness.acp
}
_TRAITS = [harness.acp for harness in all_harnesses() if harness.acp]
_LOG_REQUESTS = {harness.name for harness in all_harnesses() if harness.coverage and harness.coverage.approvals is True}
_LAUNCHER = re.compile(r"(?:bunx?|deno|env|node|npx|pipx|pnpm|python[\d.]*|uvx?|dlx|exec|run|-.*|\w+=.*)")


def identify(name: str, command: Sequence[str]) -> Agent:
    """Go by the name that the agent gave, or else by its program's."""
    programs = (PurePath(word).stem for word in command if not _LAUNCHER.fullmatch(PurePath(word).name))
    words = re.findall(r"[^\W_]+", (name or next(programs, "")).rpartition("/")[2].lower())
    return next((_AGENTS[word] for word in words if word in _AGENTS), Agent("-".join(words)[:60] or "acp"))


# These go by the traits of every harness, because an adapter may wrap a harness under a name of its own.


def _from_meta(call: Mapping[str, object], places: Iterable[tuple[str, ...]]) -> object:
    return next(filter(None, (nested(call.get("_meta"), place) for place in places if place)), None)


def tool_name_in_meta(call: Mapping[str, object]) -> object:
    return _from_meta(call, (traits.tool_name_in_meta for traits in _TRAITS))


def is_by_subagent(call: Mapping[str, object]) -> bool:
    return bool(_from_meta(call, (traits.parent_call_in_meta for traits in _TRAITS)))


def exit_code_of(call: Mapping[str, object]) -> int | None:
    codes = (number(nested(call, traits.exit_code_in_call)) for traits in _TRAITS)
    return next((int(code) for code in codes if code is not None), None)


def is_failure(reply: str) -> bool:
    """Say whether the reply of a turn that the agent itself cancelled is the report of a failure."""
    return any(traits.failure_prefix and reply.startswith(traits.failure_prefix) for traits in _TRAITS)
