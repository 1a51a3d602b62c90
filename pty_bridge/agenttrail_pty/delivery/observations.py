"""Turn what a screen shows about questions and retries into events of the kind `state`."""

from agenttrail.cleaning import clean
from agenttrail.event_data import EventData
from agenttrail.events import Session, TimelineEvent
from agenttrail.ids import digest
from agenttrail_pty.screen.questions.retries import RetryChange
from agenttrail_pty.screen.questions.tracker import QuestionChange

Observation = QuestionChange | RetryChange


def _described(change: Observation) -> tuple[str, EventData]:
    if isinstance(change, QuestionChange):
        if change.subject is None:
            return "The question has left its screen", EventData(waiting=False)
        data = EventData(waiting=True, about=change.subject or None, asks=change.asks or None)
        return "Its screen asks a question", data
    if not (retry := change.retry):
        return "Its screen no longer shows a retry", EventData(retrying=False)
    return "Its screen shows a retry", EventData(
        retrying=True,
        cause=retry.cause or None,
        http_status=retry.http_status,
        attempt=retry.attempt,
        max_attempts=retry.max_attempts,
        retry_at=change.next_at,
    )


def observation_event(change: Observation, recording: str, session: Session, seq: int) -> TimelineEvent:
    key = digest("question" if isinstance(change, QuestionChange) else "retry", recording, change.ts)
    detail, data = _described(change)
    event = TimelineEvent(session, key, change.ts, "state", route="terminal", detail=detail)
    event.seq, event.data = seq, data | EventData(by="screen")
    clean(event)
    return event
