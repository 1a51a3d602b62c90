"""OpenCode's own OpenTelemetry, as sent by 1.19.5: its inner workings, with no prompts and no token counts."""

from collections.abc import Iterable

from agenttrail.events import TimelineEvent
from agenttrail.otlp.native import NativeRecord, NativeRequest
from agenttrail_shippers.harnesses.opencode.messages import HARNESS


def opencode_telemetry(record: NativeRecord, request: NativeRequest) -> Iterable[TimelineEvent] | None:
    """Take it and keep nothing. As GenAI spans, its calls could count a second time beside the database's."""
    return () if record.service == HARNESS else None
