"""Make stored text fit to hand on, and put times and amounts into words."""

import re
from collections.abc import Iterable, Iterator

from agenttrail.cleaning import in_written_order, one_line, printable, safe_line, safe_text

_LONGEST_LINE = 1000
_LINE_BREAKS = re.compile(r"\r\n?|[\x0b\x0c]")
_CUT_WORD = re.compile(r"(?<=\s)\S+…$")


def masked(stored: str | None) -> str:
    """Mask a text by this release's rules, which an earlier one did not have, and take out all controls."""
    return in_written_order(safe_text(printable(safe_text(_LINE_BREAKS.sub("\n", stored or "")))))


def masked_line(stored: str | None) -> str:
    """A line that was cut when it was stored loses its last word, which may be too little of a secret to be known."""
    return safe_line(masked(_CUT_WORD.sub("…", one_line(stored or "", _LONGEST_LINE))), _LONGEST_LINE)


def moment(ts: str) -> str:
    return f"{ts[:10]} {ts[11:19]} UTC"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(*parts: str | None) -> str:
    return " · ".join(dict.fromkeys(filter(None, parts)))


def clocks(times: Iterable[str]) -> Iterator[str]:
    """Yield each one's time of day, with its date where that is not the one before's."""
    day = None
    for ts in times:
        yield ts[11:19] if day in (None, ts[:10]) else f"{ts[:10]} {ts[11:19]}"
        day = ts[:10]
