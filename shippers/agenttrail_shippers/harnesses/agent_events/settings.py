"""The table `[agent_events]` of `config.toml`."""

from agenttrail.settings import Section


class Columns(Section):
    table: str = "events"
    type_column: str = "event_type"
    time_column: str = "timestamp"
    data_column: str = "data"
    session_column: str | None = None
    agent_column: str | None = None
    message_column: str | None = None
