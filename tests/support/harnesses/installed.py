"""Stand-ins for agents on PATH, and the settings that release 0.1.0's `setup` wrote for them."""

import json
import os
from pathlib import Path

from support.world import USUAL_PORT

PATHS = {"claude-code": ".claude/settings.json", "codex": ".codex/config.toml", "gemini-cli": ".gemini/settings.json"}
PROGRAMS = {"claude-code": "claude", "codex": "codex", "gemini-cli": "gemini", "opencode": "opencode", "kilo": "kilo"}
NEWEST = {"claude-code": "2.1.358", "codex": "0.177.4", "gemini-cli": "0.72.0"}
_ANSWERS = {"claude-code": "{} (Claude Code)", "codex": "codex-cli {}", "gemini-cli": "{}"}

_URL = f"http://127.0.0.1:{USUAL_PORT}"
_TOKEN = "agt_send_0123abcd"
_FIRST_HOOKS = {
    "claude-code": "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse PostToolUseFailure "
    "PostCompact SubagentStart SubagentStop Stop StopFailure SessionEnd",
    "gemini-cli": "SessionStart BeforeAgent BeforeTool Notification AfterTool AfterAgent SessionEnd",
}
_FIRST_TELEMETRY = {
    "claude-code": (
        "env",
        {
            "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
            "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
            "OTEL_LOGS_EXPORTER": "otlp",
            "OTEL_TRACES_EXPORTER": "otlp",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
            "OTEL_EXPORTER_OTLP_ENDPOINT": _URL,
            "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer {_TOKEN}",
        },
    ),
    "gemini-cli": (
        "telemetry",
        {
            "enabled": True,
            "target": "local",
            "otlpProtocol": "http",
            "otlpEndpoint": _URL,
            "otlpHeaders": {"Authorization": f"Bearer {_TOKEN}"},
            "logPrompts": False,
        },
    ),
}
FIRST_CODEX_TABLE = f"""
# Added by `agenttrail setup`.
[otel.exporter.otlp-http]
endpoint = "{_URL}/v1/logs"
protocol = "binary"
headers = {{ Authorization = "Bearer {_TOKEN}" }}
"""


def without_agents(path, scratch):
    """Return a PATH without agents. A folder that holds one is replaced by links to its other programs."""
    folders = path.split(os.pathsep)
    for at, folder in enumerate(folders):
        if any(os.path.exists(os.path.join(folder, name)) for name in PROGRAMS.values()):
            folders[at] = str(scratch / str(at))
            os.mkdir(folders[at])
            for name in set(os.listdir(folder)) - set(PROGRAMS.values()):
                Path(folders[at], name).symlink_to(os.path.abspath(os.path.join(folder, name)))
    return os.pathsep.join(folders)


def script(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{source}\n")
    path.chmod(0o755)
    return path


def install(folder, harness, version):
    return script(folder / PROGRAMS[harness], f"echo '{_ANSWERS[harness].format(version)}'")


def set_up_as_the_first_release_did(world, harness, program):
    """Add to the harness's settings, which must exist, and to the data folder's record."""
    path, added = world.home / PATHS[harness], {}
    if harness == "codex":
        path.write_text(path.read_text() + FIRST_CODEX_TABLE)
    else:
        settings, (section, values) = json.loads(path.read_text()), _FIRST_TELEMETRY[harness]
        added = {"values": values, "made": [[name] for name in ("hooks", section) if name not in settings]}
        hooks = settings.setdefault("hooks", {})
        for event in _FIRST_HOOKS[harness].split():
            added["made"] += [] if event in hooks else [["hooks", event]]
            hook = {"type": "command", "command": f"{program} hook {harness}"}
            hooks.setdefault(event, []).append({"hooks": [hook]})
        settings.setdefault(section, {}).update(values)
        path.write_text(json.dumps(settings))
    world.data.mkdir(0o700, exist_ok=True)
    (world.data / "setup.json").write_text(json.dumps({"format": 1, "files": {str(path): added}}))
