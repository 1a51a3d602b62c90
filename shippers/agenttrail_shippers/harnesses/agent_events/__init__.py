"""agent-events, a tool that keeps a table of other harnesses' starts, ends and errors."""

from agenttrail_shippers.descriptor import Harness

HARNESS = Harness(name="agent-events", title="agent-events", logs="logs:AgentEvents", settings="settings:Columns")
