"""Give the collector what it needs to take in OTLP."""

from agenttrail.otlp.native import Translator
from agenttrail_collector.receivers.pipeline import Receiver
from agenttrail_collector.store.writer import Store
from agenttrail_shippers.harnesses.claude_code.telemetry import ClaudeCodeTelemetry
from agenttrail_shippers.harnesses.codex.telemetry import CodexTelemetry
from agenttrail_shippers.harnesses.gemini_cli.telemetry import gemini_cli_telemetry
from agenttrail_shippers.harnesses.genai.telemetry import GenAiSpans
from agenttrail_shippers.harnesses.gptme.telemetry import GptmeTelemetry
from agenttrail_shippers.harnesses.opencode.telemetry import opencode_telemetry
from agenttrail_shippers.hostnames import Hostnames


def receiver_for(store: Store) -> Receiver:
    # The first that knows a record takes it, so the harnesses' own come before any that is generic.
    translators: list[Translator] = [
        ClaudeCodeTelemetry(),
        CodexTelemetry(),
        gemini_cli_telemetry,
        GptmeTelemetry(Hostnames(store.path.parent).scope_of),
        opencode_telemetry,
        GenAiSpans(),
    ]
    return Receiver(store, translators)
