"""gptme-sessions, a tool that keeps a summary of each finished run of other harnesses."""

from agenttrail_shippers.descriptor import Harness

HARNESS = Harness(
    name="gptme-sessions",
    title="gptme-sessions",
    places=("~/.local/share/gptme-sessions", "~/Library/Application Support/gptme-sessions"),
    variables=("GPTME_SESSIONS_DIR", "XDG_DATA_HOME"),
    logs="logs:GptmeSessions",
)
