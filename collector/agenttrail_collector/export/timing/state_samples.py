"""When to send Loki a session's state: at each change, and at each whole minute while it lasts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agenttrail_collector.sessions.state import Phase

_REPEAT_S = 60
_REPEATED_FOR_S = {"ended": 0, "failed": 1800, "lost": 1800}


class Sample(NamedTuple):
    ts: float
    phase: Phase


def is_repeated(phase: Phase, now: float) -> bool:
    return now < phase.since + _REPEATED_FOR_S.get(phase.state, float("inf"))


def samples(phases: Sequence[Phase], after: float, until: float) -> Iterator[Sample]:
    for index, phase in enumerate(phases):
        if after < phase.since <= until:
            yield Sample(phase.since, phase)
        ends_at = phases[index + 1].since if index + 1 < len(phases) else float("inf")
        minute = (max(phase.since, after) // _REPEAT_S + 1) * _REPEAT_S
        while minute <= until and minute < ends_at and is_repeated(phase, minute):
            yield Sample(minute, phase)
            minute += _REPEAT_S
