"""What `setup` writes into Codex's `config.toml`."""

from collections.abc import Iterator
from pathlib import Path

from agenttrail_shippers.installer.plan import LoggedVersion, Setup
from agenttrail_shippers.installer.releases import recent_files
from agenttrail_shippers.installer.toml_editor import TomlEditor
from agenttrail_shippers.jsonl import first_record
from agenttrail_shippers.values import mapping, text

_LOGS_PATH = "/v1/logs"


def _logged_versions(folder: Path, since: float) -> Iterator[LoggedVersion]:
    for path in recent_files(folder, "sessions/**/rollout-*.jsonl", since):
        if version := text(mapping(first_record(str(path)).get("payload")).get("cli_version")):
            yield LoggedVersion(version, path)


_CONFIG = TomlEditor(
    table=("otel", "exporter", "otlp-http"),
    telemetry=lambda target: {
        "endpoint": target.url + _LOGS_PATH,
        "protocol": "binary",
        "headers": {"Authorization": f"Bearer {target.token}"},
    },
    url_key="endpoint",
    url_path=_LOGS_PATH,
    # Until this release it also posts its traces to the URL for logs. In 0.77.0 and 0.80.0 they hold the API key.
    telemetry_since=(0, 129, 0),
    telemetry_harm="it sends its traces along, which in some releases hold every variable, with the API key",
)
SETUP = Setup(
    folder_variable="CODEX_HOME",
    default_folder=".codex",
    files={"config.toml": _CONFIG},
    package="@openai/codex",
    logged_versions=_logged_versions,
    version_prefix="codex(?:-cli)? ",
)
