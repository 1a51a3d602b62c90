"""Recognise the lines that count down to a retry, and the durations in them."""

import re

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION = re.compile(
    r"\b(\d{1,9}(?:\.\d{1,9})?) ?(?:(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:ours?)?|(d)(?:ays?)?)\b"
)
_COUNTDOWN = re.compile(r"\b(?:(?:retry(?:ing)?|again) in ~?\d|reconnecting\W{1,4}\d|attempt #?\d)", re.IGNORECASE)
_NOT_WORDS = re.compile(r"\bin\b(?: ~?[\d:.]+)?|[\W_]+")


def seconds_in(text: str) -> float | None:
    """Return the length of a duration such as `1m 5s` or `4 seconds`."""
    parts = [float(amount) * _UNITS["".join(units)] for amount, *units in _DURATION.findall(text)]
    return sum(parts) if parts else None


def without_durations(text: str) -> str:
    return _DURATION.sub("", text)


def countdown_key(text: str) -> str | None:
    """Return what all the ticks of one countdown have in common, or None if the line is no countdown."""
    return _NOT_WORDS.sub("", without_durations(text)) if _COUNTDOWN.search(text) else None
