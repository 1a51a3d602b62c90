"""Take prompt and output text out of what is exported, and keep what another collector needs to agree with us."""

from dataclasses import replace

from agenttrail.event_data import KEYS
from agenttrail.events import TEXT_NOT_SENT, TimelineEvent
from agenttrail.ids import digest
from agenttrail_collector.sessions.loops import FailureHasher


def _data_without_text(event: TimelineEvent) -> dict[str, object]:
    """Keep numbers, and the declared keys that hold no text. A value of another type than declared might hold some."""
    textless = {name for name, value in event.typed_data.items() if value is not None and KEYS[name].holds_no_text}
    return {name: value for name, value in event.data.items() if name in textless or isinstance(value, int | float)}


def without_text(event: TimelineEvent, salt: str, hasher: FailureHasher) -> TimelineEvent:
    """Replace each text by a mark. Equal texts get equal marks, so that copies still match and a loop still shows.

    The salt keeps anyone from finding a text by computing the marks of guesses.
    """

    def mark(text: str) -> str:
        return f"[withheld {digest(salt, text, size=4)}]"

    failure = hasher.digest(event) if event.kind == "tool_result" else None
    return replace(
        event,
        detail=event.detail if event.detail in ("", TEXT_NOT_SENT) else mark(event.detail),
        body=failure and mark(failure),
        data=_data_without_text(event),
    )
