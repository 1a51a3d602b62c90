"""What `setup` writes into Claude Code's `settings.json`."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from agenttrail.times import parse_time
from agenttrail_shippers.harnesses.claude_code import HARNESS
from agenttrail_shippers.installer.json_editor import JsonEditor
from agenttrail_shippers.installer.plan import LoggedVersion, Release, Setup
from agenttrail_shippers.installer.releases import recent_files
from agenttrail_shippers.values import Record, json_object, text

# Each hook to install, with the first release whose package was seen to list it. Before 2.1.101, one unknown name makes
# Claude Code ignore the whole settings file. The first four came with hooks themselves, and earlier releases skip them.
_HOOKS: dict[str, Release] = {
    "PreToolUse": (),
    "PostToolUse": (),
    "Notification": (),
    "Stop": (),
    "SubagentStop": (1, 0, 41),
    "UserPromptSubmit": (1, 0, 53),
    "SessionStart": (1, 0, 62),
    "SessionEnd": (1, 0, 85),
    "SubagentStart": (2, 0, 44),
    "PostToolUseFailure": (2, 0, 56),
    "PostCompact": (2, 1, 76),
    "StopFailure": (2, 1, 78),
}
_WINDOWS_BYTES = (2**13, 2**17, 2**22)  # How much of a log's end is tried, until it holds a record with a version.


def _outermost_versioned(log: BinaryIO, last: bool) -> Record:
    size = os.fstat(log.fileno()).st_size
    for window in _WINDOWS_BYTES:
        log.seek(max(0, size - window) if last else 0)
        lines = log.read(window).split(b"\n")
        for line in reversed(lines) if last else lines:
            if b'"version"' in line and text((record := json_object(line)).get("version")):
                return record
        if window >= size:
            break
    return {}


def _logged_versions(folder: Path, since: float) -> Iterator[LoggedVersion]:
    """Another release may resume a session, so both ends of a log count. Its start counts only if that is recent."""
    for path in recent_files(folder, "projects/*/*.jsonl", since):
        with suppress(OSError), path.open("rb") as log:
            first, last = _outermost_versioned(log, last=False), _outermost_versioned(log, last=True)
            if last:
                yield LoggedVersion(last["version"], path)
            if first and (parse_time(first.get("timestamp")) or since) >= since:
                yield LoggedVersion(first["version"], path)


_SETTINGS = JsonEditor(
    harness=HARNESS.name,
    hooks=_HOOKS,
    unknown_hook_harm="it then ignores the whole file, with its deny rules",
    withdrawn_hooks={"PermissionRequest": "can make Claude Code deny calls under remote control"},
    section="env",
    telemetry=lambda target: {
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_EXPORTER_OTLP_ENDPOINT": target.url,
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer {target.token}",
    },
    url_key="OTEL_EXPORTER_OTLP_ENDPOINT",
    token_key="OTEL_EXPORTER_OTLP_HEADERS",
    own_telemetry=re.compile(r"OTEL_EXPORTER_\w+|OTEL_\w+_EXPORTER|CLAUDE_CODE_ENABLE_TELEMETRY|otelHeadersHelper"),
    telemetry_since=(2, 1, 128),
    telemetry_harm="it hands them, with the token, to every command that it runs",
)
SETUP = Setup(
    folder_variable="CLAUDE_CONFIG_DIR",
    default_folder=".claude",
    files={"settings.json": _SETTINGS},
    package="@anthropic-ai/claude-code",
    logged_versions=_logged_versions,
    version_environment={"DISABLE_AUTOUPDATER": "1"},
)
