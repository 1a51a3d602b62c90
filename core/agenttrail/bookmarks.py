"""A moment of a session that a person marked. It travels over OTLP with the events, but is not one."""

from dataclasses import dataclass

from agenttrail.cleaning import safe_line, safe_text
from agenttrail.events import Session

MAX_LABEL = 200


@dataclass(frozen=True)
class Bookmark:
    """When two copies have one id, the later `changed_at` wins. A deleted one is kept so that it cannot come back."""

    session: Session
    id: str
    ts: float
    label: str
    changed_at: float
    event_id: str | None = None
    deleted: bool = False


def clean_label(text: str) -> str:
    return safe_line(safe_text(text), MAX_LABEL)
