"""What the shipper asks of a source: where its logs are, and how to read one."""

import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

from agenttrail.events import TimelineEvent
from agenttrail.repositories.locator import Locator
from agenttrail_shippers.processes.notes import ProcessNote
from agenttrail_shippers.values import Record

if TYPE_CHECKING:
    from agenttrail.settings import Settings

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass(frozen=True)
class Machine:
    """Where the logs are, and the names that its owner gave to every session on it."""

    host: str
    home: Path
    cwd: Path
    environ: Mapping[str, str] = field(default_factory=dict)
    agent: str | None = None
    ticket: str | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"environ": dict(self.environ)}  # `os.environ` cannot be pickled.

    def expand(self, path: str) -> str:
        return f"{self.home}{path[1:]}" if path == "~" or path.startswith("~/") else path

    def folder(self, variable: str, default: Path) -> Path:
        value = self.environ.get(variable)
        return self.cwd / self.expand(value) if value else default

    def data_folders(self, application: str) -> list[Path]:
        """Return where a Python program keeps its data: the XDG folder, and on macOS the native one too."""
        folders = [self.folder("XDG_DATA_HOME", self.home / ".local/share") / application]
        if sys.platform == "darwin":
            folders.append(self.home / "Library/Application Support" / application)
        return folders

    def locator(self, projects: Iterable[str] = ()) -> Locator:
        return Locator(self.host, self.home, self.environ, projects)

    def scope(self, session_id: str) -> str:
        """Return the scope of an id that a person or a word list may have chosen."""
        return "" if _UUID.fullmatch(session_id) else self.host


class Stamp(NamedTuple):
    """Takes the place of `os.stat` for a log that is not a file."""

    modified_at: float
    signature: str  # Changes whenever the log does.


class Reader(Protocol):
    """One pass over a log, from a saved position to its present end."""

    done: bool
    position: int  # Bytes of the file behind us, for the progress bar.
    # A reader must not wait, since all logs share a thread. One that is done, but could tell more after a pause, sets
    # this to a time of `time.monotonic`. The shipper keeps it open, and calls `read` again then.
    resume_at: float | None

    def read(self, budget: int) -> tuple[list[TimelineEvent], int]:
        """Return the clean events of about `budget` more bytes, and the bytes spent.

        Raises:
            OSError, AgenttrailError: The log cannot be read now.
        """

    def skipped(self) -> dict[str, int]:
        """Return what was left out of the whole log so far, by reason."""

    def save(self) -> Record:
        """Return JSON from which a later reader continues after the events returned so far."""

    def close(self) -> None: ...


class Source(ABC):
    name: str
    version: int  # Raise it when the same log would give other events: every log is then read again.
    pattern: re.Pattern[str]  # Matches a log's path below a root.
    # Matches the other files that the harness keeps there. Any other that looks like a log is counted as unread.
    side_files: re.Pattern[str] | None = None
    depth: int  # How many folders deep a log can be.
    program = ""  # If set, a process of this name that runs in a session's folder is taken for its own.
    holder_names: tuple[str, ...] = ()  # Besides `name`, those of the processes that may hold a log or its lock open.
    daemon_option = ""  # With this option the program outlives its sessions, so its name and folder tell nothing.
    written_by_an_agent = True  # Then `run` links terminals to its sessions. False for another tool's summaries.
    can_be_copied = False  # A pickled copy may read its history in a worker, where all that it learns is lost.

    def __init__(self, machine: Machine, extra: Sequence[Path] = ()) -> None:
        self.machine, self.extra = machine, extra

    @classmethod
    def configured(cls, machine: Machine, settings: "Settings") -> Self:
        return cls(machine, cls.configured_folders(machine, settings))

    @classmethod
    def configured_folders(cls, machine: Machine, settings: "Settings") -> list[Path]:
        paths = getattr(settings.folders, cls.name.replace("-", "_"), [])
        return [settings.home / machine.expand(str(path)) for path in paths]

    @property
    def revision(self) -> str:
        """Changes when the same log would give other events, so that it is read again."""
        return f"{self.name} {self.version}"

    def installed(self) -> "Source":
        """Return the source to use from now on. Only the stand-in for an absent harness ever returns another."""
        return self

    @abstractmethod
    def roots(self, projects: Collection[str]) -> list[Path]:
        """Return the folders to search, or single logs. `projects` are the folders of the sessions seen."""

    @abstractmethod
    def open(self, path: str, saved: Record | None) -> Reader: ...

    def scope(self, session_id: str) -> str:
        """Return the scope that the log will give a session which the harness begins in this environment."""
        return self.machine.scope(session_id)

    def companions(self, path: str) -> list[str]:
        """Return other files on which the log's events depend."""
        return []

    def may_hold_logs(self, folder: str) -> bool:
        """Say whether a search should enter this folder below a root."""
        return True

    def is_side_file(self, below: str) -> bool:
        return bool(self.side_files and self.side_files.fullmatch(below))

    def read_index(self) -> bool:
        """Catch up with any file in which the harness describes all its logs, and return whether that had changed.

        It is called before each search and several times a second, so it must do nothing if the file is as it was.
        """
        return False

    def index_entry(self, path: str) -> str:
        """Return a digest of what that file says of this log. When it changes, the log's reader is opened."""
        return ""

    def inner_logs(self, path: str) -> Mapping[str, float]:
        """If a file holds many sessions, return a path just below it for each, and about when that was modified."""
        return {}

    def stamp(self, path: str) -> Stamp | None:
        """Return the stamp of one of `inner_logs`, or None if the path is not one."""
        return None

    def relatives(self, recent: Mapping[str, float], old: Mapping[str, float]) -> Iterable[tuple[str, float]]:
        """Given logs' modification times, yield each old one whose family is still active, and since when."""
        active = {self.family(path): at for path, at in sorted(recent.items(), key=lambda item: item[1])}
        return ((path, active[family]) for path in old if (family := self.family(path)) in active)

    def family(self, path: str) -> str:
        """Return what a session's log and its subagents' logs have in common."""
        return path

    def logs_of(self, pid: int, started_at: float, open_files: Sequence[str]) -> list[str]:
        """Return the logs that this process is writing."""
        roots = [os.path.realpath(root) + "/" for root in self.roots(())]
        return [
            path
            for path in open_files
            for root in roots
            if path.startswith(root) and self.pattern.fullmatch(path, len(root))
        ]

    def notes(self) -> list[ProcessNote]:
        """Return what the harness has noted about its running processes."""
        return []

    def extra_roots(self, *inner: str) -> list[Path]:
        """Return the configured folders. One may be a harness's home, whose logs are in its `inner` folders."""
        roots = []
        for folder in self.extra:
            roots += [folder / name for name in inner if os.path.isdir(folder / name)] or [folder]
        return roots
