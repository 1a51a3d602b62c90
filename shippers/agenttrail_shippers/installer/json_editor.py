"""What `setup` would make of each harness's settings. Nothing here touches a file.

Each hook and setting has the first release that is known to take it safely, and is written only from that release on.
"""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agenttrail_shippers.harnesses.claude_code.hooks import HOOKS as CLAUDE_CODE_HOOKS
from agenttrail_shippers.harnesses.gemini_cli.hooks import HOOKS as GEMINI_CLI_HOOKS
from agenttrail_shippers.installer import hook_command, jsonc
from agenttrail_shippers.installer.releases import Release
from agenttrail_shippers.values import Record, items, mapping, text

SEND_TOKEN = re.compile(r"agt_send_[0-9a-f]+")
_KEPT = "It has telemetry settings of its own ({}), so they stay and ours are not added."


class Target(NamedTuple):
    """Where the harnesses are to report."""

    launcher: str  # Runs `agenttrail hook`.
    url: str
    token: str
    refusal: str = ""  # Why no telemetry may go to the URL. Hooks go through the spool, and are safe all the same.


@dataclass
class Plan:
    text: str
    added: Record = field(default_factory=dict)  # What a later run must know to take out ours alone.
    note: str = ""
    left_out: list[str] = field(default_factory=list)  # What the release is too old for.


@dataclass(frozen=True)
class JsonSettings:
    harness: str
    hooks: Mapping[str, Release]
    section: str  # The object that holds the telemetry settings.
    telemetry: Callable[[Target], Record]
    addressed: tuple[str, str]  # Its keys that hold the URL and the token.
    theirs: re.Pattern[str]  # A key or a variable that shows that its telemetry is spoken for.
    telemetry_since: Release
    telemetry_harm: str  # What an older release does with it.

    def plan(
        self, before: str, added: Record, target: Target | None, environ: Mapping[str, str], release: Release
    ) -> Plan:
        """Take out what is ours, and with a `target` put it in afresh. Raises ValueError for a file it cannot edit."""
        source = before if before.strip() else "{}\n"
        settings = jsonc.load(source)
        if not isinstance(settings, dict):
            raise ValueError("it is not a JSON object")
        added = self._claimed(settings, added, release) if target else added or self._recognised(settings)
        values, takes_telemetry = mapping(added.get("values")), release >= self.telemetry_since
        intact = self._our_values(settings, added).keys() >= {*self.addressed}
        kept: Record = {}
        if target and not intact and self._taken(settings, {}):
            # Telemetry that the user has since pointed elsewhere stays until `--undo`, but for a token that does harm.
            kept = {key: value for key, value in values.items() if takes_telemetry or key != self.addressed[1]}
        going = {key: value for key, value in values.items() if key not in kept}
        plan = Plan(self._without_ours(source, added | {"values": going}), {"values": kept})
        if not target:
            return Plan(before if plan.text == source else plan.text)
        self._add_hooks(plan, target, release)
        if taken := not intact and self._taken(jsonc.load(plan.text), environ):
            plan.note = _KEPT.format(taken)
        elif not takes_telemetry:
            plan.left_out.append("telemetry")
        elif not target.refusal:
            self._add_telemetry(plan, target)
        if self._ours(jsonc.load(plan.text), plan.added) == self._ours(settings, added):
            plan.text, plan.added = before, added
        return plan

    def hook_faults(self, content: str) -> list[str]:
        """Say what is wrong with our hooks in these settings, whatever the release."""
        hooks = self._our_commands(mapping(jsonc.load(content)))
        installed = [found for _, command in hooks if (found := hook_command.recognise(command))]
        faults = [
            f"its hooks run {program}, which is no longer there"
            for program in sorted({each.program for each in installed})
            if os.path.isabs(program) and not os.access(program, os.X_OK)
        ]
        if not all(each.guarded for each in installed):
            faults.append("its hooks fail when agenttrail is moved or removed, and that can block the agent")
        if "PermissionRequest" in dict(hooks):
            faults.append("its PermissionRequest hook can make Claude Code deny calls under remote control")
        return faults

    def harms(self, content: str, added: Record, release: Release) -> list[str]:
        """Name what of ours in these settings the release is too old for, and what comes of it."""
        settings, harms = mapping(jsonc.load(content)), []
        if unknown := ", ".join(self._unknown_hooks(settings, release)):
            harms.append(f"the hooks {unknown}: it then ignores the whole file, with its deny rules")
        ours = self._our_values(settings, self._claimed(settings, added, release))
        if release < self.telemetry_since and self.addressed[1] in ours:
            harms.append(f"our telemetry settings: {self.telemetry_harm}")
        return harms

    def telemetry_url(self, content: str, added: Record) -> str:
        """Return where the telemetry goes, if that is still as `setup` wrote it."""
        return text(self._our_values(mapping(jsonc.load(content)), added).get(self.addressed[0]))

    def _unknown_hooks(self, settings: Record, release: Release) -> list[str]:
        return sorted({event for event, _, _ in self._our_hooks(settings) if release < self.hooks.get(event, ())})

    def _claimed(self, settings: Record, added: Record, release: Release) -> Record:
        """Return what is ours. Where it does harm, that includes what another data folder's `setup` has written."""
        recognised = self._recognised(settings)
        added = added or recognised
        if release < self.telemetry_since and added.get("values") and recognised["values"]:
            token = self.addressed[1]
            added = added | {"values": mapping(added["values"]) | {token: recognised["values"][token]}}
        made = items(added.get("made"))
        # Even an empty list under an unknown name makes Claude Code ignore the file.
        unknown = [["hooks", event] for event in self._unknown_hooks(settings, release) if ["hooks", event] not in made]
        return added | {"made": made + unknown}

    def _recognised(self, settings: Record) -> Record:
        """With the data folder's record gone, the send-only token shows whose the telemetry settings are."""
        section, values = mapping(settings.get(self.section)), {}
        if SEND_TOKEN.search(json.dumps(section.get(self.addressed[1]))):
            values = self.telemetry(Target("", "", "")) | {key: section.get(key) for key in self.addressed}
        made = [["hooks", event] for event, _, _ in self._our_hooks(settings)]
        made = ([["hooks"], *made] if made else []) + ([[self.section]] if values else [])
        return {"values": values, "made": made}

    def _our_hooks(self, settings: Record) -> Iterator[tuple[str, int, int]]:
        for event, groups in mapping(settings.get("hooks")).items():
            for group_at, group in enumerate(items(groups)):
                for hook_at, hook in enumerate(items(mapping(group).get("hooks"))):
                    if hook_command.recognise(text(mapping(hook).get("command"))):
                        yield event, group_at, hook_at

    def _our_values(self, settings: Record, added: Record) -> Record:
        section = mapping(settings.get(self.section))
        return {key: ours for key, ours in mapping(added.get("values")).items() if ours == section.get(key, ...)}

    def _our_commands(self, settings: Record) -> list[tuple[str, str]]:
        found = self._our_hooks(settings)
        return sorted((event, settings["hooks"][event][group]["hooks"][at]["command"]) for event, group, at in found)

    def _ours(self, settings: Record, added: Record) -> object:
        return self._our_commands(settings), self._our_values(settings, added)

    def _without_ours(self, source: str, added: Record) -> str:
        settings = jsonc.load(source)
        for event, group, at in reversed(list(self._our_hooks(settings))):
            members = settings["hooks"][event][group]["hooks"]
            del members[at]
            source = jsonc.remove(source, ("hooks", event, group, "hooks", at) if members else ("hooks", event, group))
        for key in self._our_values(settings, added):
            source = jsonc.remove(source, (self.section, key))
        for place in reversed(items(added.get("made"))):
            if _at(jsonc.load(source), place) in ({}, []):
                source = jsonc.remove(source, place)
        return source

    def _add_hooks(self, plan: Plan, target: Target, release: Release) -> None:
        _make(plan, ["hooks"], {})
        group = {"hooks": [{"type": "command", "command": hook_command.command(target.launcher, self.harness)}]}
        for event, since in self.hooks.items():
            if release < since:
                plan.left_out.append(event)
                continue
            _make(plan, ["hooks", event], [])
            plan.text = jsonc.add(plan.text, ("hooks", event), None, group)

    def _taken(self, settings: Record, environ: Mapping[str, str]) -> str | None:
        names = (*mapping(settings.get(self.section)), *settings, *filter(str.isupper, environ))
        return next(filter(self.theirs.fullmatch, names), None)

    def _add_telemetry(self, plan: Plan, target: Target) -> None:
        section, wanted = mapping(jsonc.load(plan.text).get(self.section)), self.telemetry(target)
        _make(plan, [self.section], {})
        plan.added["values"] = {key: value for key, value in wanted.items() if key not in section}
        for key, value in plan.added["values"].items():
            plan.text = jsonc.add(plan.text, (self.section,), key, value)


def _at(settings: Any, place: list[str]) -> Any:
    for key in place:
        settings = mapping(settings).get(key, ...)
    return settings


def _make(plan: Plan, place: list[str], empty: object) -> None:
    found = _at(jsonc.load(plan.text), place)
    if found is ...:
        plan.text = jsonc.add(plan.text, place[:-1], place[-1], empty)
        plan.added.setdefault("made", []).append(place)
    elif type(found) is not type(empty):
        raise ValueError(f"{'.'.join(place)} is not {'an object' if empty == {} else 'a list'}")


CLAUDE_CODE = JsonSettings(
    "claude-code",
    CLAUDE_CODE_HOOKS,
    "env",
    lambda target: {
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_EXPORTER_OTLP_ENDPOINT": target.url,
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer {target.token}",
    },
    ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_HEADERS"),
    re.compile(r"OTEL_EXPORTER_\w+|OTEL_\w+_EXPORTER|CLAUDE_CODE_ENABLE_TELEMETRY|otelHeadersHelper"),
    telemetry_since=(2, 1, 128),
    telemetry_harm="it hands them, with the token, to every command that it runs",
)
GEMINI_CLI = JsonSettings(
    "gemini-cli",
    GEMINI_CLI_HOOKS,
    "telemetry",
    lambda target: {
        "enabled": True,
        "target": "local",
        "otlpProtocol": "http",
        "otlpEndpoint": target.url,
        "otlpHeaders": {"Authorization": f"Bearer {target.token}"},
        "logPrompts": False,  # They would leave unmasked. The log and the hooks have them.
    },
    ("otlpEndpoint", "otlpHeaders"),
    re.compile(r"enabled|target|outfile|otlp\w+|GEMINI_TELEMETRY_(?!LOG_PROMPTS)\w+|OTEL_EXPORTER_OTLP_ENDPOINT"),
    telemetry_since=(0, 65, 0),  # It brought `otlpHeaders`. 0.22.4 exits at that key, and 0.61.0 prints an error.
    telemetry_harm="it calls the file invalid, and some releases then refuse to start",
)


class CodexSettings:
    """One table at the end of `config.toml`. Codex may write more after it, so no comment marks its end."""

    harness = "codex"
    # Until this release it also posts its traces to the URL for logs. In 0.77.0 and 0.80.0 they hold the API key.
    _SINCE = (0, 129, 0)
    _HARM = "it sends its traces along, which in some releases hold every variable, with the API key"
    _COMMENT = "# Added by `agenttrail setup`."
    _HEADER = "[otel.exporter.otlp-http]"
    _TABLE = re.compile(
        rf"(?:\r?\n)?{re.escape(_COMMENT)}\r?\n{re.escape(_HEADER)}(?:\r?\n(?:endpoint|protocol|headers) = [^\r\n]*)*"
        r"(?:\r?\n)?"
    )

    def hook_faults(self, content: str) -> list[str]:
        """Codex is not hooked."""
        return []

    def harms(self, content: str, added: Record, release: Release) -> list[str]:
        return (
            [f"our telemetry settings: {self._HARM}"] if release < self._SINCE and self._TABLE.search(content) else []
        )

    def telemetry_url(self, content: str, added: Record) -> str:
        table = tomllib.loads(ours[0]) if (ours := self._TABLE.search(content)) else {}
        return text(_at(table, ["otel", "exporter", "otlp-http", "endpoint"])).removesuffix("/v1/logs")

    def plan(
        self, before: str, added: Record, target: Target | None, environ: Mapping[str, str], release: Release
    ) -> Plan:
        settings, bare = tomllib.loads(before), before
        if ours := self._TABLE.search(before):
            head, rest = before[: ours.start()], before[ours.end() :]
            bare = head + ("\n" if rest and head and not head.endswith("\n") else "") + rest
            if _beside_exporter(tomllib.loads(bare)) != _beside_exporter(settings):
                raise ValueError(f"{self._HEADER} has been added to by hand")
        if not target or target.refusal:
            return Plan(bare)
        if "exporter" in mapping(tomllib.loads(bare).get("otel")):
            return Plan(before, note=_KEPT.format("otel.exporter"))
        if release < self._SINCE:
            return Plan(bare, left_out=["telemetry"])
        lines = (
            self._COMMENT,
            self._HEADER,
            f"endpoint = {json.dumps(f'{target.url}/v1/logs')}",
            'protocol = "binary"',
            f'headers = {{ Authorization = "Bearer {target.token}" }}',
        )
        newline = "\r\n" if "\r\n" in before else "\n"
        after = bare + (newline if bare else "") + newline.join(lines) + newline
        try:
            return Plan(before if tomllib.loads(after) == settings else after)
        except tomllib.TOMLDecodeError:  # An inline table cannot be added to.
            return Plan(before, note=_KEPT.format("otel"))


def _beside_exporter(settings: Record) -> Record:
    return settings | {
        "otel": {key: value for key, value in mapping(settings.get("otel")).items() if key != "exporter"}
    }
