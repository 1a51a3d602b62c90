"""The harnesses that `setup` knows, where their settings are, and its record of what it added to them."""

import os
from pathlib import Path
from typing import NamedTuple

from agenttrail.errors import AgenttrailError
from agenttrail_shippers.installer import releases
from agenttrail_shippers.installer.json_editor import CLAUDE_CODE, GEMINI_CLI, CodexSettings, JsonSettings
from agenttrail_shippers.installer.releases import Program
from agenttrail_shippers.source import Machine
from agenttrail_shippers.values import Record, json_object, mapping

RECORD_FILE = "setup.json"
RECORD_FORMAT = 1
BOM = "\ufeff"
_MAX_BYTES = 2**20


class Harness(NamedTuple):
    settings: JsonSettings | CodexSettings
    program: Program
    folder: Path  # The one that its variable names.
    file: str  # Its settings, below that folder.

    @property
    def path(self) -> Path:
        return self.folder / self.file


def known_harnesses() -> dict[str, Harness]:
    machine = Machine("", home := Path.home(), Path.cwd(), os.environ)
    claude = Program(
        "Claude Code", "claude", "@anthropic-ai/claude-code", "CLAUDE_CONFIG_DIR", releases.claude_code_logs
    )
    codex = Program("Codex", "codex", "@openai/codex", "CODEX_HOME", releases.codex_logs)
    gemini = Program("Gemini CLI", "gemini", "@google/gemini-cli", "GEMINI_CLI_HOME", releases.gemini_cli_logs)
    known = (
        Harness(CLAUDE_CODE, claude, machine.folder(claude.folder_variable, home / ".claude"), "settings.json"),
        Harness(CodexSettings(), codex, machine.folder(codex.folder_variable, home / ".codex"), "config.toml"),
        Harness(GEMINI_CLI, gemini, machine.folder(gemini.folder_variable, home), ".gemini/settings.json"),
    )
    return {each.settings.harness: each for each in known}


def read_settings(path: Path) -> str | None:
    """Return None if there is no file. Raises ValueError for one that cannot be a harness's settings."""
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except FileNotFoundError:
        return None
    if len(content) > _MAX_BYTES:
        raise ValueError("it is larger than 1 MiB")
    if b"\0" in content:
        raise ValueError("it is not UTF-8 text")
    return content.decode(errors="surrogateescape")


def read_record(home: Path) -> Record:
    """Return what `setup` added, by the path of each file."""
    path = home / RECORD_FILE
    record = json_object(path.read_bytes()) if path.exists() else {}
    if record.get("format", RECORD_FORMAT) != RECORD_FORMAT:
        raise AgenttrailError(f"{path} was written by a newer release. Upgrade agenttrail.")
    return mapping(record.get("files"))
