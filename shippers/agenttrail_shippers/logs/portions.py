"""Take one portion of a log from its reader. The shipper and its workers both read this way."""

import gc
from typing import NamedTuple

import msgspec

from agenttrail.events import TimelineEvent, merge
from agenttrail_shippers.source import Reader, Source
from agenttrail_shippers.values import Record

# This is more than a batch holds, so that the garbage collector does not search each batch for cycles in vain.
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000
_LARGER_THAN_A_BATCH = 8 * 2**20


class Portion(NamedTuple):
    """What one read gave, and where it left the reader."""

    path: str
    events: list[TimelineEvent]  # Each is there once.
    spent: int  # In bytes.
    position: int
    done: bool
    resume_at: float | None
    skipped: dict[str, int]
    saved: Record

    @property
    def is_last(self) -> bool:
        return self.done and self.resume_at is None


def prepare_for_batches() -> None:
    """Tune the memory of a process that does little else than read a history."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    bytes(
        _LARGER_THAN_A_BATCH
    )  # Once glibc has freed such a block, it keeps smaller ones and need not fetch them again.


def open_reader(source: Source, path: str, saved: Record | None) -> Reader:
    try:
        return source.open(path, saved)
    except msgspec.ValidationError:  # The saved position is damaged, and reading a log again is always safe.
        return source.open(path, None)


def read_portion(path: str, reader: Reader, budget: int) -> Portion:
    reports, spent = reader.read(budget)
    events: dict[tuple[str, str], TimelineEvent] = {}
    for event in reports:
        key = event.session.key, event.id
        events[key] = merge(events[key], event) if key in events else event
    return Portion(
        path, [*events.values()], spent, reader.position, reader.done, reader.resume_at, reader.skipped(), reader.save()
    )
