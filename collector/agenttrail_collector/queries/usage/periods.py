"""Days, weeks and months in the reader's zone. A zone of None is this process's own."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta, tzinfo
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from agenttrail.errors import AgenttrailError
from agenttrail.times import EARLIEST, LATEST, day_start, iso, microseconds, parse_moment, parse_time

Period = Literal["day", "week", "month"]
BarPeriod = Literal["hour", "day", "week", "month"]
_HOUR_US = 3600 * 10**6
_LONGEST_DAYS = {"day": 1, "week": 7, "month": 31}
_OFFSET_STEP = timedelta(minutes=15)


class Span(NamedTuple):
    """One period. An hour is named by its start, a day by its date, a week by its Monday's, and a month as 2026-12."""

    name: str
    since_us: int
    before_us: int


def parse_zone(name: str | None) -> tzinfo | None:
    if not name:
        return None
    with suppress(ValueError, OSError, ZoneInfoNotFoundError):
        return ZoneInfo(name)
    with suppress(ValueError):
        offset = datetime.strptime(name.replace(" ", "+"), "%z")  # In an address, a bare plus means a space.
        if not (offset.utcoffset() or timedelta()) % _OFFSET_STEP:
            return offset.tzinfo
    raise AgenttrailError(f"{name!r} is not a time zone. Give a name, as in Asia/Kolkata, or an offset, as in +05:30.")


def _start_us(day: date, zone: tzinfo | None) -> int:
    return microseconds(day_start(day, zone))


def _first_day(period: Period, day: date) -> date:
    return day - timedelta(days={"day": 0, "week": day.weekday(), "month": day.day - 1}[period])


def spans(period: BarPeriod, since_us: int, before_us: int, zone: tzinfo | None) -> Iterator[Span]:
    """Yield periods that cover the range, in order."""
    if period == "hour":
        for _, midnight_us, end_us in spans("day", since_us, before_us, zone):
            for start_us in range(midnight_us, end_us, _HOUR_US):
                yield Span(iso(start_us / 10**6), start_us, min(start_us + _HOUR_US, end_us))
        return
    day = _first_day(period, datetime.fromtimestamp(since_us // 10**6, zone).date())
    start_us = _start_us(day, zone)
    while start_us < before_us:
        following = _first_day(period, day + timedelta(days=_LONGEST_DAYS[period]))
        end_us = _start_us(following, zone)
        yield Span(f"{day:%Y-%m}" if period == "month" else day.isoformat(), start_us, end_us)
        day, start_us = following, end_us


def parse_bound(text: str | None, now: float, zone: tzinfo | None, is_end: bool) -> int:
    """Read a date, a time or an age. Return the range's first microsecond, or for an end its last."""
    if not text:
        return microseconds(LATEST if is_end else EARLIEST)
    try:
        day = date.fromisoformat(text)
    except ValueError:
        return microseconds(parse_time(text, zone) or parse_moment(text, now) or 0)
    day = min(max(day, date.fromtimestamp(EARLIEST)), date.fromtimestamp(LATEST))
    return _start_us(day + timedelta(days=1), zone) - 1 if is_end else _start_us(day, zone)
