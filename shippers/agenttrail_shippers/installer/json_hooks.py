"""Keep our hooks in a JSON settings file, and leave every other character as it is."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from agenttrail_shippers.installer import hook_command, jsonc
from agenttrail_shippers.installer.plan import Additions, Plan, Release, Target
from agenttrail_shippers.values import Record, items, mapping, nested, text


class OurHook(NamedTuple):
    event: str
    group_at: int  # Its group's place in the event's list.
    hook_at: int  # Its own place in that group.
    command: str
    in_background: bool


def our_hooks(settings: Record) -> Iterator[OurHook]:
    for event, groups in mapping(settings.get("hooks")).items():
        for group_at, group in enumerate(items(groups)):
            for hook_at, hook in enumerate(map(mapping, items(mapping(group).get("hooks")))):
                if hook_command.recognise(command := text(hook.get("command"))):
                    yield OurHook(event, group_at, hook_at, command, hook.get("async") is True)


def ensure_container(plan: Plan, place: list[str], empty: object) -> None:
    found = nested(jsonc.load(plan.text), place, missing=...)
    if found is ...:
        plan.text = jsonc.add(plan.text, place[:-1], place[-1], empty)
        plan.added.containers.append(place)
    elif type(found) is not type(empty):
        raise ValueError(f"{'.'.join(place)} is not {'an object' if empty == {} else 'a list'}")


def without_empty(source: str, containers: list[list[str]]) -> str:
    for place in reversed(containers):
        if nested(jsonc.load(source), place) in ({}, []):
            source = jsonc.remove(source, place)
    return source


def load_object(before: str) -> tuple[str, Record]:
    """Return the text to edit, and what it says."""
    source = before if before.strip() else "{}\n"
    if not isinstance(settings := jsonc.load(source), dict):
        raise ValueError("it is not a JSON object")
    return source, settings


@dataclass(frozen=True, kw_only=True)
class JsonHooks:
    """An `Editor` for settings with a `hooks` object."""

    harness: str
    hooks: Mapping[str, Release]  # The events to hook, each with the first release that takes it safely.
    unknown_hook_harm: str = "it does not know them"  # What an older release does with one.
    withdrawn_hooks: Mapping[str, str] = field(default_factory=dict)  # Those of an earlier `setup`, with their harm.
    background_since: Release | None = None  # From this release on, they run while the harness goes on.
    timeout_s: int | None = None
    note: str = ""  # What the user is told when they are added or changed.

    def plan(
        self, before: str, added: Additions, target: Target | None, environ: Mapping[str, str], release: Release
    ) -> Plan:
        source, settings = load_object(before)
        added = self._claimed(settings, added, release) if target else added or self._recognised(settings)
        plan = Plan(without_empty(self._without_hooks(source), added.containers), note=self.note)
        if not target:
            return Plan(before if plan.text == source else plan.text)
        self._add_hooks(plan, target, release)
        if self._as_installed(jsonc.load(plan.text)) == self._as_installed(settings):
            return Plan(before, added, left_out=plan.left_out)
        return plan

    def has_hooks(self, content: str) -> bool:
        return any(our_hooks(mapping(jsonc.load(content))))

    def hook_faults(self, content: str) -> list[str]:
        hooks = list(our_hooks(mapping(jsonc.load(content))))
        events = {hook.event for hook in hooks}
        withdrawn = [f"its {event} hook {harm}" for event, harm in self.withdrawn_hooks.items() if event in events]
        return hook_command.faults(hook.command for hook in hooks) + withdrawn

    def harms(self, content: str, added: Additions, release: Release) -> list[str]:
        settings, harms = mapping(jsonc.load(content)), []
        if unknown := ", ".join(self._unknown_hooks(settings, release)):
            harms.append(f"the hooks {unknown}: {self.unknown_hook_harm}")
        if release < (self.background_since or ()) and any(hook.in_background for hook in our_hooks(settings)):
            harms.append("hooks that run in the background: it skips them, with a warning")
        return harms

    def telemetry_url(self, content: str, added: Additions) -> str:
        return ""

    def _unknown_hooks(self, settings: Record, release: Release) -> list[str]:
        return sorted({hook.event for hook in our_hooks(settings) if release < self.hooks.get(hook.event, ())})

    def _claimed(self, settings: Record, added: Additions, release: Release) -> Additions:
        """Return what is ours. Where it does harm, that includes what another data folder's `setup` has written."""
        added = added or self._recognised(settings)
        # Even an empty list under an unknown name can make a harness ignore the file.
        unknown = [["hooks", event] for event in self._unknown_hooks(settings, release)]
        return replace(added, containers=added.containers + [keys for keys in unknown if keys not in added.containers])

    def _recognised(self, settings: Record) -> Additions:
        """Say what was added, when the data folder's record is gone."""
        made = [["hooks", hook.event] for hook in our_hooks(settings)]
        return Additions(containers=[["hooks"], *made] if made else [])

    def _as_installed(self, settings: Record) -> list[tuple[str, str, bool]]:
        """Return what decides whether the hooks need a change. Any other key that the user gave them stays."""
        is_ours_to_set = self.background_since is not None
        return sorted((hook.event, hook.command, is_ours_to_set and hook.in_background) for hook in our_hooks(settings))

    def _without_hooks(self, source: str) -> str:
        settings = jsonc.load(source)
        for hook in reversed(list(our_hooks(settings))):
            members, group = settings["hooks"][hook.event][hook.group_at]["hooks"], ("hooks", hook.event, hook.group_at)
            del members[hook.hook_at]
            source = jsonc.remove(source, (*group, "hooks", hook.hook_at) if members else group)
        return source

    def _add_hooks(self, plan: Plan, target: Target, release: Release) -> None:
        ensure_container(plan, ["hooks"], {})
        hook: Record = {"type": "command", "command": hook_command.command(target.launcher, self.harness)}
        if self.timeout_s:
            hook["timeout"] = self.timeout_s
        if self.background_since is not None and release >= self.background_since:
            hook["async"] = True
        for event, since in self.hooks.items():
            if release < since:
                plan.left_out.append(event)
                continue
            ensure_container(plan, ["hooks", event], [])
            plan.text = jsonc.add(plan.text, ("hooks", event), None, {"hooks": [hook]})
