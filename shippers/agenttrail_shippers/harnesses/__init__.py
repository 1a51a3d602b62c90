"""One folder for each harness. Its `__init__.py` has a descriptor, `HARNESS`, which is found without being listed."""

import importlib
import pkgutil
import warnings
from functools import cache
from typing import TYPE_CHECKING

from agenttrail_shippers.descriptor import Harness

if TYPE_CHECKING:  # Reading the descriptors must not import the code that they refer to.
    from pathlib import Path

    from agenttrail.otlp.native import Translator
    from agenttrail.settings import Settings
    from agenttrail_shippers.source import Machine, Source


@cache
def all_harnesses() -> tuple[Harness, ...]:
    """Return the descriptors, in the order of their folders' names."""
    found = []
    for folder in pkgutil.iter_modules(__path__, f"{__name__}."):
        if harness := getattr(importlib.import_module(folder.name), "HARNESS", None):
            found.append(harness)
        else:
            warnings.warn(f"{folder.name} has no HARNESS, and is left out. See docs/adding-a-harness.md.", stacklevel=1)
    return tuple(found)


def example_command() -> str:
    return next(harness.command for harness in all_harnesses() if harness.is_example)


def volatile_labels() -> list[str]:
    return [label for harness in all_harnesses() for label in harness.volatile_labels]


def _source(harness: Harness, machine: "Machine", settings: "Settings | None") -> "Source":
    """Return the harness's source, or a stand-in for it while there is no sign of the harness."""
    from agenttrail_shippers.logs.absent import AbsentSource, usual_places

    def load() -> "Source":
        source: type[Source] = harness.load(harness.logs)
        return source.configured(machine, settings) if settings else source(machine)

    places = usual_places(harness, machine)
    if not places or (settings and getattr(settings.folders, harness.key)):
        return load()
    return AbsentSource(harness, machine, places, load).installed()


def agent_sources(machine: "Machine") -> "list[Source]":
    """Return the sources that an agent itself writes, in their usual places."""
    # A descriptor need not name its command, so one with no places is asked through its source.
    harnesses = [each for each in all_harnesses() if each.logs and (each.command or not each.places)]
    agents = [each for each in harnesses if each.command or each.load(each.logs).written_by_an_agent]
    return [_source(harness, machine, None) for harness in agents]


def session_scope(name: str, machine: "Machine", session_id: str) -> str:
    """Return the scope of a session of that harness, so that what another route reports joins its log."""
    harness = next((each for each in all_harnesses() if each.name == name and each.logs), None)
    return (_source(harness, machine, None) if harness else machine).scope(session_id)


def all_sources(machine: "Machine", settings: "Settings") -> "list[Source]":
    sources = [_source(harness, machine, settings) for harness in all_harnesses() if harness.logs]
    return sorted(sources, key=lambda source: not source.written_by_an_agent)


def translators(home: "Path") -> "list[Translator]":
    """Return a new translator for each harness's telemetry, in the order in which they are offered a record."""
    declared = [(harness, harness.telemetry) for harness in all_harnesses() if harness.telemetry]
    declared.sort(key=lambda pair: pair[1].is_generic)
    return [harness.load(telemetry.translator)(home) for harness, telemetry in declared]
