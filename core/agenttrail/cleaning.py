"""Make an event safe to send and store: valid Unicode, bounded sizes and no secrets.

Cleaning a clean event changes nothing, so the shipper and the collector can both do it.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

from agenttrail.events import Session, TimelineEvent, Tokens
from agenttrail.redaction import MASK, mask, mask_each, names_a_secret
from agenttrail.times import microseconds

MAX_BODY = 1_000_000
MAX_DETAIL = 200
MAX_NAME = 1000
MAX_COUNT = 10**10
_BODY_TAIL = 20_000
_MAX_ITEMS = 200
_MAX_DEPTH = 4
_CONTROLS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x00-\x08\x0e-\x1f\x7f-\x9f]")
_BIDIRECTIONAL = re.compile(r"[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_CONTROL_BYTES = bytes([*range(0x20), *range(0x7F, 0xA0)])
# Colours, cursor moves and modes, and the choice of a character set, with which `tput` ends a colour.
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[@-~]|\x1b\([0B]")


def repair(text: str) -> str:
    """Replace lone surrogates, which JSON can hold and UTF-8 cannot."""
    try:
        if not text.isascii():
            text.encode("utf-16")
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def safe_text(text: str) -> str:
    """Mask secrets. A terminal's codes are dropped first, because one can split a secret or hide a word's start."""
    if "\x1b" in text:
        text = _TERMINAL_CODES.sub("", text)
    return mask(text if text.isascii() else repair(text))


def safe_texts(lines: Sequence[str]) -> list[str]:
    """Do as `safe_text` does to each line, and much sooner if they are many."""
    together = "".join(lines)
    if "\x1b" in together:
        lines = [_TERMINAL_CODES.sub("", line) if "\x1b" in line else line for line in lines]
    return mask_each(lines if repair(together) is together else [*map(repair, lines)])


def has_controls(text: str) -> bool:
    """Say whether the text has any control character. It is quick on a long text."""
    encoded = text.encode("latin-1", "ignore")
    return len(encoded.translate(None, _CONTROL_BYTES)) < len(encoded)


def printable(text: str) -> str:
    """Drop what a terminal would act on."""
    return _CONTROLS.sub("", text)


def in_written_order(masked: str) -> str:
    """A bidirectional control can make a command read as another, so its name is put in its place."""
    if masked.isascii() or (joined := _BIDIRECTIONAL.sub("", masked)) == masked:
        return masked
    if (without_secret := safe_text(joined)) != joined:  # The control had split a secret.
        return without_secret
    return _BIDIRECTIONAL.sub(lambda control: f"⟨U+{ord(control[0]):04X}⟩", masked)


def one_line(text: str, limit: int = MAX_DETAIL) -> str:
    """Return the start of a text that is already masked, on one line and without control characters."""
    line = text[: limit + 1]
    if not line.isprintable() or "  " in line or line != line.strip():
        enough = limit + limit // 4  # That much nearly always fills the line.
        line = " ".join(text[:enough].split())
        if (len(line) <= limit and len(text) > enough) or not line.isprintable():
            line = " ".join(text.lstrip()[: limit * 3].split())
            line = line if line.isprintable() else " ".join(printable(line).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def safe_line(masked: str, limit: int = MAX_DETAIL) -> str:
    """Do as `one_line` does and mask again, because joining lines can bring a name and its secret together."""
    line = one_line(masked, limit)
    again = line if line == masked else mask(line)
    return line if again == line else one_line(again, limit)


@lru_cache(maxsize=2048)
def _short_name(text: str) -> str:
    return safe_text(text if text.isprintable() else printable(text))[:MAX_NAME]


def name(text: str) -> str:
    """Clean an id, a path or a label."""
    return _short_name(text) if len(text) <= MAX_NAME else safe_line(safe_text(text), MAX_NAME)


@lru_cache(maxsize=256)
def clean_session(session: Session) -> Session:
    texts: dict[str, Any] = {
        key: name(value) for key in session.__dataclass_fields__ if (value := getattr(session, key))
    }
    return replace(session, **texts)


def _bounded(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        return name(value)
    if isinstance(value, (int, float)):
        return value if abs(value) < 2**53 else None  # The comparison is false for NaN too.
    if depth >= _MAX_DEPTH:
        return None
    if isinstance(value, dict):
        bounded = {}
        for key, item in islice(value.items(), _MAX_ITEMS):
            if (
                item is not None
                and (safe := MASK if names_a_secret(key, item) else _bounded(item, depth + 1)) is not None
            ):
                bounded[name(key)] = safe
        return bounded
    return [_bounded(item, depth + 1) for item in value[:_MAX_ITEMS]] if isinstance(value, (list, tuple)) else None


def _amount(value: float, digits: int, most: float) -> float | None:
    return round(float(value), digits) if 0 <= value <= most else None  # The comparison is false for NaN too.


def set_times(event: TimelineEvent, ts: float, duration_s: float | None) -> None:
    """Give an event the clean form of this time and duration."""
    event.ts = microseconds(ts) / 1_000_000
    event.duration_s = None if duration_s is None else _amount(duration_s, 6, 10**8)


def clean(event: TimelineEvent) -> bool:
    """Clean the event in place, and return whether its body was cut. An empty detail is filled from the body."""
    clean_data(event)
    return clean_fields(event)


def clean_data(event: TimelineEvent) -> None:
    if event.data:
        event.data = _bounded(event.data)


def clean_fields(event: TimelineEvent) -> bool:
    """Do as `clean` does, to all but the event's `data`."""
    body = safe_text(event.body) if event.body else ""
    if cut := len(body) > MAX_BODY:
        head = MAX_BODY - _BODY_TAIL - 100
        body = f"{body[:head]}\n[cut: {len(body) - head - _BODY_TAIL} characters]\n{body[-_BODY_TAIL:]}"
    event.body = body or None
    if event.detail or body:
        event.detail = safe_line(safe_text(event.detail) if event.detail else body)
    event.session = clean_session(event.session)
    set_times(event, event.ts, event.duration_s)
    if event.cost_usd is not None:
        event.cost_usd = _amount(event.cost_usd, 9, 10**5)
    event.tool = (event.tool and name(event.tool)) or None
    event.model = (event.model and name(event.model)) or None
    event.turn_id = (event.turn_id and name(event.turn_id)) or None
    event.call_id = (event.call_id and name(event.call_id)) or None
    if event.tokens and (min(event.tokens) < 0 or max(event.tokens) > MAX_COUNT):
        event.tokens = Tokens(*(min(max(count, 0), MAX_COUNT) for count in event.tokens))
    return cut
