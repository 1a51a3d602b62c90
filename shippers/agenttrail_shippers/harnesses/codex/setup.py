"""What `setup` writes into Codex's `config.toml` and `hooks.json`."""

import tomllib
from collections.abc import Iterator
from pathlib import Path

from agenttrail_shippers.harnesses.codex import HARNESS
from agenttrail_shippers.installer import jsonc
from agenttrail_shippers.installer.files import BOM, read_settings
from agenttrail_shippers.installer.json_hooks import JsonHooks, our_hooks
from agenttrail_shippers.installer.plan import LoggedVersion, Setup
from agenttrail_shippers.installer.releases import recent_files
from agenttrail_shippers.installer.toml_editor import TomlEditor
from agenttrail_shippers.jsonl import first_record
from agenttrail_shippers.values import mapping, nested, text

_LOGS_PATH = "/v1/logs"
_WILL_ASK = "Codex will ask at its next start whether you trust this hook, and does not run it until you do."


def _logged_versions(folder: Path, since: float) -> Iterator[LoggedVersion]:
    for path in recent_files(folder, "sessions/**/rollout-*.jsonl", since):
        if version := text(mapping(first_record(str(path)).get("payload")).get("cli_version")):
            yield LoggedVersion(version, path)


def _trust_remark(path: Path, content: str) -> str:
    """Codex notes in its config each hook that the user has trusted, by its file and its place there."""
    try:
        config = tomllib.loads((read_settings(path.with_name("config.toml")) or "").removeprefix(BOM))
    except (OSError, ValueError):
        return ""
    places = {f":permission_request:{hook.group_at}:{hook.hook_at}" for hook in our_hooks(jsonc.load(content))}
    keys = {f"{file}{place}" for file in (path, path.parent.resolve() / path.name) for place in places}
    noted = [mapping(nested(config, ("hooks", "state", key))) for key in keys]
    if False in (nested(config, ("features", "hooks")), *(each.get("enabled") for each in noted)):
        return "It is switched off in Codex's config.toml, so permission prompts are seen only under `run`."
    return "" if any(each.get("trusted_hash") for each in noted) else f"It is not trusted yet. {_WILL_ASK}"


# Any release takes the hook safely: one that came before it ignores the file, or the event.
_HOOKS = JsonHooks(
    harness=HARNESS.name,
    hooks={"PermissionRequest": ()},
    background_since=(0, 148, 0),  # An older release shows its dialog only once the hook has ended.
    timeout_s=5,
    note=_WILL_ASK,
)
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
    files={"config.toml": _CONFIG, "hooks.json": _HOOKS},
    hooks_remark=_trust_remark,
    package="@openai/codex",
    logged_versions=_logged_versions,
    version_prefix="codex(?:-cli)? ",
)
