"""Any program that follows OpenTelemetry's GenAI semantic conventions. The name is for one that gives none."""

from agenttrail_shippers.descriptor import Harness, Telemetry

HARNESS = Harness(name="genai", title="GenAI spans", telemetry=Telemetry("telemetry:translator", is_generic=True))
