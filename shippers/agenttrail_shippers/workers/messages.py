"""What a shipper and a worker send each other. Both run the same code, over a socket that only they hold."""

from dataclasses import fields
from itertools import starmap
from operator import attrgetter
from typing import Any, NamedTuple

from agenttrail.events import TimelineEvent
from agenttrail_shippers.logs.portions import Portion
from agenttrail_shippers.source import Source
from agenttrail_shippers.values import Record

_values = attrgetter(*(each.name for each in fields(TimelineEvent)))


class Loan(NamedTuple):
    """A log that the worker is to read to its end."""

    source: str
    path: str
    saved: Record | None


class Orders(NamedTuple):
    sources: list[Source]  # Each is sent once, with the first loan that names it.
    loans: list[Loan]
    recalled: list[str]  # The paths of earlier loans that are no longer wanted.


class Parcel(NamedTuple):
    """One step's worth of reading. A worker's first is empty, and says that it is ready."""

    portions: list[Portion]
    returned: list[str]  # The paths of the logs that the shipper must go on with itself.

    def __reduce__(self) -> tuple[Any, ...]:
        """Events travel as tuples, which pickle several times as quickly."""
        rows = [list(map(_values, each.events)) for each in self.portions]
        return _unpacked, ([each._replace(events=[]) for each in self.portions], rows, self.returned)


def _unpacked(portions: list[Portion], rows: list[list[tuple[Any, ...]]], returned: list[str]) -> Parcel:
    for portion, values in zip(portions, rows, strict=True):
        portion.events.extend(starmap(TimelineEvent, values))
    return Parcel(portions, returned)
