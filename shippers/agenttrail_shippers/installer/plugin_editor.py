"""Keep a plugin of ours: a script that is a file to itself, and passes what it hears to our hook."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources.abc import Traversable

from agenttrail_shippers.installer import hook_command
from agenttrail_shippers.installer.plan import Additions, Plan, Release, Target

_FIRST_LINE = "// Written by `agenttrail setup`"
_COMMAND = re.compile(r'^const COMMAND = (".*");?\r?$', re.MULTILINE)


@dataclass(frozen=True)
class PluginEditor:
    """An `Editor`. The script begins with `_FIRST_LINE`, and has a line in which it names the command to run."""

    harness: str
    script: Traversable
    note: str  # What the user is told when it is added.

    def plan(
        self, before: str, added: Additions, target: Target | None, environ: Mapping[str, str], release: Release
    ) -> Plan:
        is_ours = self.has_hooks(before)
        if not target:
            return Plan("", owns_file=True) if is_ours else Plan(before)
        if before.strip() and not is_ours:
            raise ValueError("it was not written by `setup`")
        line = f"const COMMAND = {json.dumps(hook_command.command(target.launcher, self.harness))};"
        script = _COMMAND.sub(lambda _: line, self.script.read_text(encoding="utf-8"))
        return Plan(script, note="" if is_ours else self.note, owns_file=True)

    def has_hooks(self, content: str) -> bool:
        return content.startswith(_FIRST_LINE)

    def hook_faults(self, content: str) -> list[str]:
        return hook_command.faults(map(json.loads, _COMMAND.findall(content))) if self.has_hooks(content) else []

    def harms(self, content: str, added: Additions, release: Release) -> list[str]:
        """A release that does not know a plugin's events never sends them."""
        return []

    def telemetry_url(self, content: str, added: Additions) -> str:
        return ""
