"""OpenCode's own OpenTelemetry, as sent by 1.19.5: its inner workings, with no prompts and no token counts."""

from collections.abc import Iterable
from pathlib import Path

from agenttrail.events import TimelineEvent
from agenttrail.otlp.native import NativeRecord, NativeRequest, Translator
from agenttrail_shippers.harnesses.opencode import HARNESS


def _translate(record: NativeRecord, request: NativeRequest) -> Iterable[TimelineEvent] | None:
    """Take it and keep nothing. As GenAI spans, its calls could count a second time beside the database's."""
    return () if record.service == HARNESS.name else None


def translator(home: Path) -> Translator:
    return _translate
