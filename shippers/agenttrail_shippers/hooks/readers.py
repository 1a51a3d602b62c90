"""Find the function that turns a hook's payload into events."""

from collections.abc import Callable, Iterable

from agenttrail.events import TimelineEvent
from agenttrail_shippers.harnesses import all_harnesses
from agenttrail_shippers.source import Machine
from agenttrail_shippers.values import Record

# It takes the payload, its time, the machine, and a small JSON object in which to keep state for later hooks.
HookReader = Callable[[Record, float, Machine, Record], Iterable[TimelineEvent]]


def reader_for(name: str, payload: Record) -> HookReader:
    """Return the reader of the harness with that name, or with no name, of the one whose payload it is.

    Raises:
        LookupError: No harness takes it.
    """
    declared = [(harness, harness.hooks) for harness in all_harnesses() if harness.hooks]
    for harness, hooks in sorted(declared, key=lambda pair: pair[1].is_default):
        if harness.name == name if name else hooks.is_default or (hooks.recognises and hooks.recognises(payload)):
            reader: HookReader = harness.load(hooks.reader)
            return reader
    raise LookupError(f"No harness named {name!r} has hooks.")
