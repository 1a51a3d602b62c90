"""The limits of a subscription, as a harness last reported them in a session."""

from collections.abc import Iterable
from typing import Annotated

import msgspec
from typing_extensions import TypedDict

from agenttrail.times import LATEST, iso

_MOST_LIMITS = 8
_USUAL_MINUTES = 300  # How long a limit is believed if it gives neither its reset nor its period.


class Limit(msgspec.Struct, omit_defaults=True):
    """The names of its fields are stored."""

    used_percent: Annotated[float, msgspec.Meta(ge=0)]
    window_minutes: Annotated[int, msgspec.Meta(gt=0, le=10**6)] | None = None
    resets_at: Annotated[float, msgspec.Meta(ge=0, lt=LATEST)] | None = None
    name: str | None = None
    reported_at: float = 0

    @property
    def current_until(self) -> float:
        return self.resets_at or self.reported_at + 60 * (self.window_minutes or _USUAL_MINUTES)


class LimitRow(TypedDict):
    name: str | None
    used_percent: float
    window_minutes: int | None
    resets_at: str | None
    reported_at: str


def limits_in(reported: Iterable[object] | None, ts: float) -> tuple[Limit, ...]:
    """Read an event's `limits`, and leave out those that make no sense."""
    limits = []
    for each in reported or ():
        try:
            limits.append(msgspec.structs.replace(msgspec.convert(each, Limit), reported_at=ts))
        except msgspec.ValidationError:
            continue
    return tuple(limits[:_MOST_LIMITS])


def current_limits(limits: Iterable[Limit], now: float) -> list[LimitRow]:
    return [
        {
            "name": limit.name,
            "used_percent": limit.used_percent,
            "window_minutes": limit.window_minutes,
            "resets_at": iso(limit.resets_at) if limit.resets_at else None,
            "reported_at": iso(limit.reported_at),
        }
        for limit in limits
        if now < limit.current_until
    ]
