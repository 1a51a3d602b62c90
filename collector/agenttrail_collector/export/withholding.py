"""Take prompt and output text out of what is exported, and keep what another collector needs to agree with us."""

from dataclasses import replace

from agenttrail.copies import COPIES, MATCH
from agenttrail.events import TEXT_NOT_SENT, TimelineEvent
from agenttrail.ids import digest
from agenttrail_collector.sessions.loops import failure_of

# The texts in `data` that are ids, or names from a short list.
_NAMES = {"agent", "by", "category", "child_session_id", "forked_from", "model", "outcome", "process", "recording"}
_NAMES |= {"replaces", "sender", "ticket", "version"}


def _is_kept(key: str, value: object) -> bool:
    if isinstance(value, dict):
        return key in (MATCH, COPIES)
    return key in _NAMES if isinstance(value, str) else isinstance(value, int | float)


def without_text(event: TimelineEvent, salt: str) -> TimelineEvent:
    """Equal texts get equal marks, so that copies still match and a loop still shows.

    The salt keeps a mark from being looked up.
    """

    def mark(text: str) -> str:
        return f"[withheld {digest(salt, text, size=4)}]"

    failure = failure_of(event) if event.kind == "tool_result" else None
    return replace(
        event,
        detail=event.detail if event.detail in ("", TEXT_NOT_SENT) else mark(event.detail),
        body=failure and mark(failure),
        data={key: value for key, value in event.data.items() if _is_kept(key, value)},
    )
