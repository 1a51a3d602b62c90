"""The settings files that `setup` edits, and its record of what it added to them."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from agenttrail.errors import AgenttrailError
from agenttrail_shippers.descriptor import Harness
from agenttrail_shippers.harnesses import all_harnesses
from agenttrail_shippers.installer.plan import Additions, Editor, Setup
from agenttrail_shippers.source import Machine
from agenttrail_shippers.values import json_object, mapping

RECORD_FILE = "setup.json"
_RECORD_FORMAT = 1
BOM = "\ufeff"
_MAX_BYTES = 2**20


class SettingsFile(NamedTuple):
    harness: Harness
    setup: Setup
    folder: Path  # The harness's folder, which its variable may have moved.
    name: str  # The path from that folder.

    @property
    def path(self) -> Path:
        return self.folder / self.name

    @property
    def editor(self) -> Editor:
        return self.setup.files[self.name]


def settings_files() -> list[SettingsFile]:
    machine, files = Machine("", Path.home(), Path.cwd(), os.environ), []
    for harness in all_harnesses():
        if harness.setup:
            setup: Setup = harness.load(harness.setup)
            folder = machine.folder(setup.folder_variable, machine.home / setup.default_folder)
            files += [SettingsFile(harness, setup, folder, name) for name in setup.files]
    return files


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


def read_record(home: Path) -> dict[str, Additions]:
    """Return what `setup` added, by the path of each file. An entry that is damaged counts as missing."""
    path = home / RECORD_FILE
    record = json_object(path.read_bytes()) if path.exists() else {}
    if record.get("format", _RECORD_FORMAT) != _RECORD_FORMAT:
        raise AgenttrailError(f"{path} was written by a newer release. Upgrade agenttrail.")
    files = {}
    for file, added in mapping(record.get("files")).items():
        with suppress(msgspec.ValidationError):
            files[file] = msgspec.convert(added, Additions)
    return files


def record_text(files: dict[str, Additions]) -> str:
    return json.dumps({"format": _RECORD_FORMAT, "files": msgspec.to_builtins(files)})
