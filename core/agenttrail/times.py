"""Times and durations. Inside the program a time is Unix seconds, exact to the microsecond."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache

from agenttrail.errors import AgenttrailError

EARLIEST = 946_684_800  # The start of 2000.
LATEST = 4_102_444_800  # The start of 2100.
DAY_S = 86_400
FOREVER_S = 100 * 365 * DAY_S  # It reaches back before EARLIEST, and unlike infinity it can be written in JSON.
QUARTER_HOUR_S = 900
_SPELLINGS = {
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hrs hour hours",
    DAY_S: "d day days",
    7 * DAY_S: "w wk wks week weeks",
    30 * DAY_S: "mo mos month months",
    365 * DAY_S: "y yr yrs year years",
}
_UNITS = {name: seconds for seconds, names in _SPELLINGS.items() for name in names.split()}
_DURATION = re.compile(rf"(\d{{1,12}}(?:\.\d+)?)\s*({'|'.join(_UNITS)})")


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


def foreign_offset(local: object, written_at: float | None) -> int | None:
    """Return the UTC offset of a local time that was written at a known moment, unless it is this machine's.

    Two times that are not about a whole number of quarter hours apart tell nothing, and give None too.
    """
    as_utc = parse_time(local, UTC)
    if not (written_at and as_utc) or datetime.fromisoformat(str(local)).tzinfo:
        return None
    offset = round((as_utc - written_at) / QUARTER_HOUR_S) * QUARTER_HOUR_S
    plausible = abs(as_utc - written_at - offset) < 60 and -12 * 3600 <= offset <= 14 * 3600
    return offset if plausible and as_utc - offset != parse_time(local) else None


def parse_duration(text: str) -> float:
    match = _DURATION.fullmatch(text.strip().lower())
    if not match or not float(match[1]):
        raise ValueError(f"{text!r} is not a length of time; write a number above zero and a unit, as in 36h or 7d")
    return float(match[1]) * _UNITS[match[2]]


def parse_retention(text: str) -> float:
    """Read how long to keep data. A bare `m` is refused, because reading months as minutes would delete it."""
    typed = text.strip().lower()
    if typed == "forever":
        return FOREVER_S
    if (match := _DURATION.fullmatch(typed)) and match[2] == "m":
        raise ValueError(f"{text!r} could be minutes or months; write {match[1]}min or {match[1]}mo")
    try:
        return min(FOREVER_S, parse_duration(text))
    except ValueError:
        raise ValueError(
            f"{text!r} is not a length of time; write a number above zero and a unit, as in 36h, 7d or 6mo, or forever"
        ) from None


def parse_moment(text: str | None, now: float) -> float | None:
    """Read a time, or an age such as 2h, and return the time."""
    try:
        return (parse_time(text) or max(EARLIEST, now - parse_duration(text))) if text else None
    except ValueError:
        raise AgenttrailError(f"{text!r} is neither a time, as in 2026-12-31T09:00, nor an age, as in 2h.") from None


def day_start(day: date, zone: tzinfo | None = None) -> float:
    """Where a change of clock skips or repeats midnight, this is still the day's first moment."""
    return datetime.combine(day, time(), zone).timestamp()


def parse_until(text: str | None, now: float) -> float | None:
    """Read the end of a range, as `parse_moment` does. A date alone takes in the whole of that day."""
    if text and parse_time(text):
        with suppress(ValueError):
            return day_start(date.fromisoformat(text) + timedelta(days=1)) - 1e-6
    return parse_moment(text, now)


def check_range(since: float | None, until: float | None) -> None:
    if since is not None and until is not None and until < since:
        raise AgenttrailError(f"The range ends before it starts: `since` is {iso(since)} and `until` is {iso(until)}.")


def format_duration(seconds: float) -> str:
    """Return the form that `parse_retention` reads, in the largest unit up to days that divides it."""
    if seconds >= FOREVER_S:
        return "forever"
    unit = next((unit for unit in ("d", "h", "min") if seconds % _UNITS[unit] == 0), "s")
    return f"{seconds / _UNITS[unit]:.12g}{unit}"


def kept_for(retention_s: float) -> str:
    """Return "for 7d" or "forever", to follow the word "kept" in a message."""
    return format_duration(retention_s) if retention_s >= FOREVER_S else f"for {format_duration(retention_s)}"
