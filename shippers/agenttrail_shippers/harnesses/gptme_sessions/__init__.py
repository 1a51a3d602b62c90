"""gptme-sessions, a tool that keeps a summary of each finished run of other harnesses."""

from agenttrail_shippers.descriptor import Harness

HARNESS = Harness(name="gptme-sessions", title="gptme-sessions", logs="logs:GptmeSessions")
