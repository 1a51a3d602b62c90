"""What `plugin.js` passes on, as heard in OpenCode 1.1.65 to 1.19.5.

Each payload stands alone and has the plugin's time, because hooks that start together may finish in any order. Calls
have the log's ids. The start and end of a turn serve only a session whose log is not read.
"""

from collections.abc import Iterator

from agenttrail.copies import copy_of, filler
from agenttrail.event_data import EventData
from agenttrail.events import TEXT_NOT_SENT, Session, TimelineEvent
from agenttrail_shippers.event_builder import EventBuilder, required, whole_number
from agenttrail_shippers.harnesses.opencode import HARNESS
from agenttrail_shippers.source import Machine
from agenttrail_shippers.values import Record, items, seconds, text

_ABORTED = "MessageAbortedError"


def _session(harness: str, payload: Record, machine: Machine) -> Session:
    related: Record = {}
    if ancestors := [each for each in items(payload.get("ancestors")) if text(each)]:
        related = {"relation": "subagent", "parent_id": ancestors[0], "root_id": ancestors[-1]}
    return Session(
        harness,
        required(payload, "session_id"),
        project=text(payload.get("cwd")) or None,
        host=machine.host,
        agent=machine.agent,
        ticket=machine.ticket,
        **related,
    )


def _permission(builder: EventBuilder, payload: Record) -> TimelineEvent:
    """The key is the request's own id, since one call may ask twice: for a folder, and then for its command."""
    key, reply = required(payload, "id"), text(payload.get("reply"))
    call: Record = {"call_id": text(payload.get("call_id")) or None, "tool": text(payload.get("permission"))}
    if not reply:
        return builder.event("permission_request", key, status="pending", detail=text(payload.get("subject")), **call)
    call["duration_s"] = max(0, builder.ts - (seconds(payload.get("asked_at")) or builder.ts))
    if reply == "reject":  # The log has a refusal too, and no approval.
        data = copy_of("status", within_s=5)
        return builder.event("permission_decision", key, status="denied", detail="Denied", data=data, **call)
    return builder.event("permission_decision", key, detail="Approved", data=EventData(source=reply), **call)


def _question(builder: EventBuilder, payload: Record, is_open: bool) -> TimelineEvent:
    """It is an observation: the call that asks is in the log, and a question may also come with no call."""
    asks = " ".join(" ".join(map(text, items(payload.get("questions")))).split())
    detail, data = (
        "It asks a question" if is_open else "It no longer asks",
        EventData(waiting=is_open, asks=asks or None),
    )
    return builder.event("state", (required(payload, "id"), is_open), detail=detail, data=data)


def _retry(builder: EventBuilder, payload: Record) -> TimelineEvent:
    attempt, cause = whole_number(payload.get("attempt")), text(payload.get("message"))
    data = EventData(retried=True, attempt=attempt or None, retry_at=seconds(payload.get("next")))
    return builder.event("error", builder.ts, status="error", body=cause, data=data | copy_of("retried", within_s=0.5))


def _turn_end(builder: EventBuilder, payload: Record) -> TimelineEvent:
    if not (error := text(payload.get("error"))):
        return builder.event("turn_end", builder.ts, detail="Turn finished", data=filler())
    status, reason = ("cancelled", "Interrupted") if error == _ABORTED else ("error", text(payload.get("message")))
    return builder.event("turn_end", builder.ts, status=status, detail=reason or error, data=filler())


def read_hook(
    payload: Record, ts: float, machine: Machine, state: Record, harness: str = HARNESS.name
) -> Iterator[TimelineEvent]:
    builder = EventBuilder(_session(harness, payload, machine), "hook", seconds(payload.get("at")) or ts)
    match hook := payload.get("hook_event_name"):
        case "permission.asked" | "permission.replied":
            yield _permission(builder, payload)
        case "question.asked" | "question.replied" | "question.rejected":
            yield _question(builder, payload, is_open=hook == "question.asked")
        case "retry":
            yield _retry(builder, payload)
        case "busy":
            yield builder.event("prompt", builder.ts, detail=TEXT_NOT_SENT, data=filler())
        case "idle":
            yield _turn_end(builder, payload)
