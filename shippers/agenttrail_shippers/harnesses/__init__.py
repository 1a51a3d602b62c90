"""One module or package for each source. A `Source` defined in one is found without being listed anywhere."""

import importlib
import inspect
import pkgutil
from functools import cache
from typing import TYPE_CHECKING

from agenttrail_shippers.source import Machine, Source

if TYPE_CHECKING:  # The bridge's companion stays small by not importing pydantic.
    from agenttrail.settings import Settings


@cache
def _source_types() -> list[type[Source]]:
    modules = (importlib.import_module(each.name) for each in pkgutil.walk_packages(__path__, f"{__name__}."))
    found = [
        each
        for module in modules
        for _, each in inspect.getmembers(module, inspect.isclass)
        if issubclass(each, Source) and each.__module__ == module.__name__ and not inspect.isabstract(each)
    ]
    return sorted(found, key=lambda each: not each.written_by_an_agent)


def agent_sources(machine: Machine) -> list[Source]:
    """Return the sources that an agent itself writes, in their usual places."""
    return [each(machine) for each in _source_types() if each.written_by_an_agent]


def all_sources(machine: Machine, settings: "Settings") -> list[Source]:
    return [each.configured(machine, settings) for each in _source_types()]
