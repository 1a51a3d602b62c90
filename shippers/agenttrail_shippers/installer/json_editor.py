"""Keep our hooks and telemetry in a JSON settings file, and leave every other character as it is."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from agenttrail_shippers.installer import hook_command, jsonc
from agenttrail_shippers.installer.plan import OWN_TELEMETRY, SEND_TOKEN, Additions, Plan, Release, Target
from agenttrail_shippers.values import Record, items, mapping, nested, text


@dataclass(frozen=True, kw_only=True)
class JsonEditor:
    """An `Editor` for settings with a `hooks` object, and one other object for telemetry."""

    harness: str
    hooks: Mapping[str, Release]  # The events to hook, each with the first release that takes it safely.
    unknown_hook_harm: str = "it does not know them"  # What an older release does with one.
    withdrawn_hooks: Mapping[str, str] = field(default_factory=dict)  # Those of an earlier `setup`, with their harm.
    section: str  # The object that holds the telemetry settings.
    telemetry: Callable[[Target], Record]
    url_key: str
    token_key: str
    own_telemetry: re.Pattern[str]  # A key or a variable that shows that the user has set telemetry up.
    telemetry_since: Release
    telemetry_harm: str  # What an older release does with it.

    def plan(
        self, before: str, added: Additions, target: Target | None, environ: Mapping[str, str], release: Release
    ) -> Plan:
        source = before if before.strip() else "{}\n"
        settings = jsonc.load(source)
        if not isinstance(settings, dict):
            raise ValueError("it is not a JSON object")
        added = self._claimed(settings, added, release) if target else added or self._recognised(settings)
        values, takes_telemetry = (added.values or {}), release >= self.telemetry_since
        intact = self._our_values(settings, added).keys() >= {self.url_key, self.token_key}
        kept: Record = {}
        if target and not intact and self._own_telemetry_key(settings, {}):
            # Telemetry that the user has since pointed elsewhere stays until `--undo`, except a harmful token.
            kept = {key: value for key, value in values.items() if takes_telemetry or key != self.token_key}
        removed = {key: value for key, value in values.items() if key not in kept}
        plan = Plan(self._without_ours(source, replace(added, values=removed)), Additions(kept))
        if not target:
            return Plan(before if plan.text == source else plan.text)
        self._add_hooks(plan, target, release)
        if users_key := not intact and self._own_telemetry_key(jsonc.load(plan.text), environ):
            plan.note = OWN_TELEMETRY.format(users_key)
        elif not takes_telemetry:
            plan.left_out.append("telemetry")
        elif not target.refusal:
            self._add_telemetry(plan, target)
        if self._ours(jsonc.load(plan.text), plan.added) == self._ours(settings, added):
            plan.text, plan.added = before, added
        return plan

    def hook_faults(self, content: str) -> list[str]:
        hooks = self._our_commands(mapping(jsonc.load(content)))
        installed = [found for _, command in hooks if (found := hook_command.recognise(command))]
        faults = [
            f"its hooks run {program}, which is no longer there"
            for program in sorted({each.program for each in installed})
            if os.path.isabs(program) and not os.access(program, os.X_OK)
        ]
        if not all(each.guarded for each in installed):
            faults.append("its hooks fail when agenttrail is moved or removed, and that can block the agent")
        faults += [f"its {event} hook {harm}" for event, harm in self.withdrawn_hooks.items() if event in dict(hooks)]
        return faults

    def harms(self, content: str, added: Additions, release: Release) -> list[str]:
        settings, harms = mapping(jsonc.load(content)), []
        if unknown := ", ".join(self._unknown_hooks(settings, release)):
            harms.append(f"the hooks {unknown}: {self.unknown_hook_harm}")
        ours = self._our_values(settings, self._claimed(settings, added, release))
        if release < self.telemetry_since and self.token_key in ours:
            harms.append(f"our telemetry settings: {self.telemetry_harm}")
        return harms

    def telemetry_url(self, content: str, added: Additions) -> str:
        return text(self._our_values(mapping(jsonc.load(content)), added).get(self.url_key))

    def _unknown_hooks(self, settings: Record, release: Release) -> list[str]:
        return sorted({event for event, _, _ in self._our_hooks(settings) if release < self.hooks.get(event, ())})

    def _claimed(self, settings: Record, added: Additions, release: Release) -> Additions:
        """Return what is ours. Where it does harm, that includes what another data folder's `setup` has written."""
        recognised = self._recognised(settings)
        added = added or recognised
        if release < self.telemetry_since and added.values and recognised.values:
            token = {self.token_key: recognised.values[self.token_key]}
            added = replace(added, values=added.values | token)
        # Even an empty list under an unknown name can make a harness ignore the file.
        unknown = [["hooks", event] for event in self._unknown_hooks(settings, release)]
        return replace(added, containers=added.containers + [keys for keys in unknown if keys not in added.containers])

    def _recognised(self, settings: Record) -> Additions:
        """With the data folder's record gone, the send-only token shows whose the telemetry settings are."""
        section, values = mapping(settings.get(self.section)), {}
        if SEND_TOKEN.search(json.dumps(section.get(self.token_key))):
            destination = {key: section.get(key) for key in (self.url_key, self.token_key)}
            values = self.telemetry(Target("", "", "")) | destination
        made = [["hooks", event] for event, _, _ in self._our_hooks(settings)]
        made = ([["hooks"], *made] if made else []) + ([[self.section]] if values else [])
        return Additions(values, made)

    def _our_hooks(self, settings: Record) -> Iterator[tuple[str, int, int]]:
        for event, groups in mapping(settings.get("hooks")).items():
            for group_at, group in enumerate(items(groups)):
                for hook_at, hook in enumerate(items(mapping(group).get("hooks"))):
                    if hook_command.recognise(text(mapping(hook).get("command"))):
                        yield event, group_at, hook_at

    def _our_values(self, settings: Record, added: Additions) -> Record:
        section = mapping(settings.get(self.section))
        return {key: ours for key, ours in (added.values or {}).items() if ours == section.get(key, ...)}

    def _our_commands(self, settings: Record) -> list[tuple[str, str]]:
        found = self._our_hooks(settings)
        return sorted((event, settings["hooks"][event][group]["hooks"][at]["command"]) for event, group, at in found)

    def _ours(self, settings: Record, added: Additions) -> object:
        return self._our_commands(settings), self._our_values(settings, added)

    def _without_ours(self, source: str, added: Additions) -> str:
        settings = jsonc.load(source)
        for event, group, at in reversed(list(self._our_hooks(settings))):
            members = settings["hooks"][event][group]["hooks"]
            del members[at]
            source = jsonc.remove(source, ("hooks", event, group, "hooks", at) if members else ("hooks", event, group))
        for key in self._our_values(settings, added):
            source = jsonc.remove(source, (self.section, key))
        for place in reversed(added.containers):
            if nested(jsonc.load(source), place) in ({}, []):
                source = jsonc.remove(source, place)
        return source

    def _add_hooks(self, plan: Plan, target: Target, release: Release) -> None:
        _ensure_container(plan, ["hooks"], {})
        group = {"hooks": [{"type": "command", "command": hook_command.command(target.launcher, self.harness)}]}
        for event, since in self.hooks.items():
            if release < since:
                plan.left_out.append(event)
                continue
            _ensure_container(plan, ["hooks", event], [])
            plan.text = jsonc.add(plan.text, ("hooks", event), None, group)

    def _own_telemetry_key(self, settings: Record, environ: Mapping[str, str]) -> str | None:
        names = (*mapping(settings.get(self.section)), *settings, *filter(str.isupper, environ))
        return next(filter(self.own_telemetry.fullmatch, names), None)

    def _add_telemetry(self, plan: Plan, target: Target) -> None:
        section, wanted = mapping(jsonc.load(plan.text).get(self.section)), self.telemetry(target)
        _ensure_container(plan, [self.section], {})
        plan.added.values = {key: value for key, value in wanted.items() if key not in section}
        for key, value in plan.added.values.items():
            plan.text = jsonc.add(plan.text, (self.section,), key, value)


def _ensure_container(plan: Plan, place: list[str], empty: object) -> None:
    found = nested(jsonc.load(plan.text), place, missing=...)
    if found is ...:
        plan.text = jsonc.add(plan.text, place[:-1], place[-1], empty)
        plan.added.containers.append(place)
    elif type(found) is not type(empty):
        raise ValueError(f"{'.'.join(place)} is not {'an object' if empty == {} else 'a list'}")
