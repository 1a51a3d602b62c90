"""What `setup` writes into Gemini CLI's `settings.json`."""

import re
from collections.abc import Iterator
from pathlib import Path

from agenttrail_shippers.harnesses.gemini_cli import HARNESS
from agenttrail_shippers.installer.json_editor import JsonEditor
from agenttrail_shippers.installer.plan import LoggedVersion, Setup
from agenttrail_shippers.installer.releases import recent_files

# Any release takes these safely: one that came before its hooks ignores them.
_HOOKS = ("SessionStart", "BeforeAgent", "BeforeTool", "Notification", "AfterTool", "AfterAgent", "SessionEnd")


def _logged_versions(folder: Path, since: float) -> Iterator[LoggedVersion]:
    """Its logs name no release, but only old ones write a chat as one JSON document."""
    return (LoggedVersion("", path) for path in recent_files(folder, ".gemini/tmp/*/chats/session-*.json", since))


_SETTINGS = JsonEditor(
    harness=HARNESS.name,
    hooks=dict.fromkeys(_HOOKS, ()),
    section="telemetry",
    telemetry=lambda target: {
        "enabled": True,
        "target": "local",
        "otlpProtocol": "http",
        "otlpEndpoint": target.url,
        "otlpHeaders": {"Authorization": f"Bearer {target.token}"},
        "logPrompts": False,  # They would leave unmasked. The log and the hooks have them.
    },
    url_key="otlpEndpoint",
    token_key="otlpHeaders",
    own_telemetry=re.compile(
        r"enabled|target|outfile|otlp\w+|GEMINI_TELEMETRY_(?!LOG_PROMPTS)\w+|OTEL_EXPORTER_OTLP_ENDPOINT"
    ),
    telemetry_since=(0, 65, 0),  # It brought `otlpHeaders`. 0.22.4 exits at that key, and 0.61.0 prints an error.
    telemetry_harm="it calls the file invalid, and some releases then refuse to start",
)
SETUP = Setup(
    folder_variable="GEMINI_CLI_HOME",
    default_folder="",
    files={".gemini/settings.json": _SETTINGS},
    package="@google/gemini-cli",
    logged_versions=_logged_versions,
)
