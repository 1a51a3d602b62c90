"""Times and durations. Inside the program a time is Unix seconds, exact to the microsecond."""

import re
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

from agenttrail.errors import AgenttrailError

EARLIEST, LATEST = 946_684_800, 4_102_444_800  # The years 2000 and 2100.
_UNITS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(w|weeks?|d|days?|h|hours?|m|min|minutes?|s|seconds?)")


def microseconds(ts: float) -> int:
    return round(ts * 1_000_000)


@lru_cache(maxsize=1024)  # Live rows are asked for again and again.
def iso(ts: float) -> str:
    """Return the time in UTC, to the millisecond, so that sorting the text sorts the times."""
    return datetime.fromtimestamp(ts, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def parse_time(value: object, zone: tzinfo | None = None) -> float | None:
    """Read an ISO 8601 time, or return None. One with no offset is in `zone`, by default the local one."""
    if not isinstance(value, str):
        return None
    try:
        moment = datetime.fromisoformat(value)
        ts = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    except (ValueError, OverflowError):
        return None
    return ts if EARLIEST <= ts < LATEST else None


def parse_duration(text: str) -> float:
    match = _DURATION.fullmatch(text.strip().lower())
    if not match or not float(match[1]):
        raise ValueError(f"{text!r} is not a length of time; write a number above zero and a unit, as in 36h or 7d")
    return float(match[1]) * _UNITS[match[2][0]]


def parse_moment(text: str | None, now: float) -> float | None:
    """Read either a time or how long ago it was."""
    try:
        return (parse_time(text) or max(EARLIEST, now - parse_duration(text))) if text else None
    except ValueError:
        raise AgenttrailError(f"{text!r} is neither a time, as in 2026-12-31T09:00, nor an age, as in 2h.") from None


def format_duration(seconds: float) -> str:
    """Return the form that `parse_duration` reads, in the largest unit up to days that divides it."""
    unit = next((unit for unit in "dhm" if seconds % _UNITS[unit] == 0), "s")
    return f"{seconds / _UNITS[unit]:g}{unit}"
