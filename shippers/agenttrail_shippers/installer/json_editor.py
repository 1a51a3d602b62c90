"""Keep our hooks and telemetry in a JSON settings file, and leave every other character as it is."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from agenttrail_shippers.installer import jsonc
from agenttrail_shippers.installer.json_hooks import JsonHooks, ensure_container, load_object, without_empty
from agenttrail_shippers.installer.plan import OWN_TELEMETRY, SEND_TOKEN, Additions, Plan, Release, Target
from agenttrail_shippers.values import Record, mapping, text


@dataclass(frozen=True, kw_only=True)
class JsonEditor(JsonHooks):
    """An `Editor` for settings with a `hooks` object, and one other object for telemetry."""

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
        source, settings = load_object(before)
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

    def harms(self, content: str, added: Additions, release: Release) -> list[str]:
        settings, harms = mapping(jsonc.load(content)), super().harms(content, added, release)
        ours = self._our_values(settings, self._claimed(settings, added, release))
        if release < self.telemetry_since and self.token_key in ours:
            harms.append(f"our telemetry settings: {self.telemetry_harm}")
        return harms

    def telemetry_url(self, content: str, added: Additions) -> str:
        return text(self._our_values(mapping(jsonc.load(content)), added).get(self.url_key))

    def _claimed(self, settings: Record, added: Additions, release: Release) -> Additions:
        added, recognised = super()._claimed(settings, added, release), self._recognised(settings)
        if release < self.telemetry_since and added.values and recognised.values:
            token = {self.token_key: recognised.values[self.token_key]}
            added = replace(added, values=added.values | token)
        return added

    def _recognised(self, settings: Record) -> Additions:
        """With the data folder's record gone, the send-only token shows whose the telemetry settings are."""
        section, values = mapping(settings.get(self.section)), {}
        if SEND_TOKEN.search(json.dumps(section.get(self.token_key))):
            destination = {key: section.get(key) for key in (self.url_key, self.token_key)}
            values = self.telemetry(Target("", "", "")) | destination
        return Additions(values, super()._recognised(settings).containers + ([[self.section]] if values else []))

    def _our_values(self, settings: Record, added: Additions) -> Record:
        section = mapping(settings.get(self.section))
        return {key: ours for key, ours in (added.values or {}).items() if ours == section.get(key, ...)}

    def _ours(self, settings: Record, added: Additions) -> object:
        return self._as_installed(settings), self._our_values(settings, added)

    def _without_ours(self, source: str, added: Additions) -> str:
        source = self._without_hooks(source)
        for key in self._our_values(jsonc.load(source), added):
            source = jsonc.remove(source, (self.section, key))
        return without_empty(source, added.containers)

    def _own_telemetry_key(self, settings: Record, environ: Mapping[str, str]) -> str | None:
        names = (*mapping(settings.get(self.section)), *settings, *filter(str.isupper, environ))
        return next(filter(self.own_telemetry.fullmatch, names), None)

    def _add_telemetry(self, plan: Plan, target: Target) -> None:
        section, wanted = mapping(jsonc.load(plan.text).get(self.section)), self.telemetry(target)
        ensure_container(plan, [self.section], {})
        plan.added.values = {key: value for key, value in wanted.items() if key not in section}
        for key, value in plan.added.values.items():
            plan.text = jsonc.add(plan.text, (self.section,), key, value)
