"""What `setup` asks of a harness: where its settings files are, and what it would make of each.

Each hook and setting has the first release that is known to take it safely, and is written only from that release on.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import msgspec

from agenttrail_shippers.values import Record

Release = tuple[int, ...]  # The empty tuple is an unknown release, and counts as older than any other.

SEND_TOKEN = re.compile(r"agt_send_[0-9a-f]+")
OWN_TELEMETRY = "It has telemetry settings of its own ({}), so they stay and ours are not added."


class Target(NamedTuple):
    """Where the harnesses are to report."""

    launcher: str  # Runs `agenttrail hook`.
    url: str
    token: str
    refusal: str = ""  # Why no telemetry may go to the URL. Hooks go through the spool, and are safe all the same.


class Additions(msgspec.Struct, omit_defaults=True):
    """What `setup` added to one file, so that a later run can take out that alone. It is stored in `setup.json`."""

    values: Record | None = None  # The telemetry settings. None if the editor keeps no record of them.
    containers: list[list[str]] = msgspec.field(default_factory=list, name="made")  # The keys to each object or list.
    is_new_file: bool = msgspec.field(default=False, name="created")
    is_new_folder: bool = msgspec.field(default=False, name="created_folder")  # The one that the file is in.

    def __bool__(self) -> bool:
        return self != Additions()


@dataclass
class Plan:
    """What a settings file should become."""

    text: str
    added: Additions = field(default_factory=Additions)
    note: str = ""
    left_out: list[str] = field(default_factory=list)  # What the release is too old for.
    owns_file: bool = False  # The file is all ours, so it goes when nothing is left in it.


class Editor(Protocol):
    """Works on the text of one settings file, and never touches the file. `added` is from its last `Plan`."""

    def plan(
        self, before: str, added: Additions, target: Target | None, environ: Mapping[str, str], release: Release
    ) -> Plan:
        """Take out what is ours, and with a `target` put it in afresh. Raises ValueError for a file it cannot edit."""

    def has_hooks(self, content: str) -> bool:
        """Say whether these settings call our hook."""

    def hook_faults(self, content: str) -> list[str]:
        """Say what is wrong with our hooks in these settings, whatever the release."""

    def harms(self, content: str, added: Additions, release: Release) -> list[str]:
        """Name what of ours in these settings the release is too old for, and what comes of it."""

    def telemetry_url(self, content: str, added: Additions) -> str:
        """Return where the telemetry goes, if that is still as `setup` wrote it."""


class LoggedVersion(NamedTuple):
    version: str  # Empty for an old release whose number the log does not give.
    log: Path


class Setup(NamedTuple):
    folder_variable: str  # The variable that moves the harness's folder.
    default_folder: str  # Where that is otherwise, from the home folder.
    files: Mapping[str, Editor]  # By the path from that folder.
    # For `doctor`: given a file that has our hooks and its text, what the user should know of them, if anything.
    hooks_remark: Callable[[Path, str], str] | None = None
    # Given a file's path, why it is to be written only for a user who names the harness, if there is a reason.
    objection: Callable[[Path], str] | None = None
    # The rest tell its releases. Where any release takes the same settings, they are left out and none is looked for.
    package: str = ""  # Its name on npm.
    logged_versions: Callable[[Path, float], Iterable[LoggedVersion]] | None = None  # In its logs since a time.
    version_prefix: str = ""  # A pattern for what `--version` may print before the number.
    version_environment: Mapping[str, str] = {}  # Variables that keep `--version` from doing anything else.
