"""Find every source's logs, and tell those within retention from those that are too old."""

import os
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

from agenttrail.cleaning import name
from agenttrail.sending.sink import FolderReport
from agenttrail_shippers.logs.absent import AbsentSource
from agenttrail_shippers.logs.dating import last_written_at
from agenttrail_shippers.logs.unread import why_not_read
from agenttrail_shippers.source import Source

_SURVEY_SHARE = 0.003  # Of one core.
_folder_name = lru_cache(maxsize=4096)(name)  # Masking is slow, and each survey has the same folders.


@dataclass(slots=True)
class Log:
    source: Source
    path: str
    family_active_at: float = 0  # Set for an old log that is kept for the sake of a newer relative.
    size: int = 0
    modified_at: float = 0
    signature: str = ""
    companions: Sequence[str] = ()
    changed_file: str = ""  # The latest in a companion that is a folder, whose own status shows no edit in place.

    def refresh(self, own: os.stat_result | None = None) -> bool:
        """Update the signature, and return whether the log is still there. `own` is its status, if that is at hand."""
        if stamp := self.source.stamp(self.path):
            self.modified_at, self.signature = stamp
            return True
        marks, self.companions = [], self.source.companions(self.path)
        for path in filter(None, (self.path, *self.companions, self.changed_file)):
            try:
                status = own if own and path == self.path else os.stat(path)
            except OSError:
                if path == self.path:
                    return False
                continue
            if path == self.path:
                self.size, self.modified_at = status.st_size, status.st_mtime
                marks.append(str(status.st_ctime_ns))  # A rewrite can keep the size and set the old time back.
            else:
                self.modified_at = max(self.modified_at, status.st_mtime)
            marks.append(f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}")
        self.signature = " ".join(filter(None, (*marks, self.source.index_entry(self.path))))
        return True


class UnreadFile(NamedTuple):
    source: str
    reason: str
    path: str


@dataclass
class Survey:
    """What one search of all the sources' folders found."""

    logs: dict[str, Log] = field(default_factory=dict)
    roots: list[tuple[Source, str]] = field(default_factory=list)  # The folders that exist, links resolved.
    folders: list[FolderReport] = field(default_factory=list)
    folder_of: dict[str, FolderReport] = field(default_factory=dict)  # By a log's path.
    old_files: dict[str, float] = field(default_factory=dict)  # The date of each that is too old to read, by path.
    problems: list[str] = field(default_factory=list)
    unread: list[UnreadFile] = field(default_factory=list)  # They look like logs, but no source takes them.
    databases: set[str] = field(default_factory=set)  # Their sessions are counted as logs, so they themselves are not.

    def match(self, path: str) -> Log | None:
        """Return the log at a path that a file event named, if a source would take it."""
        for source, root in self.roots:
            if path.startswith(root + "/") and source.pattern.fullmatch(path, len(root) + 1):
                return Log(source, path)
        holder = self.logs.get(os.path.dirname(path))
        return Log(holder.source, path) if holder else None

    def should_give_a_session(self, log: Log) -> bool:
        if log.path in self.databases or os.path.dirname(log.path) in self.logs:
            return False  # A database gives its sessions through its rows, and a row is not a file.
        roots = (f"{root}/" for source, root in self.roots if source is log.source)
        return not any(log.source.is_side_file(log.path[len(root) :]) for root in roots if log.path.startswith(root))

    def folders_given(self, active_at: Mapping[str, float], floor: float) -> list[FolderReport]:
        """Return the folders, with the logs that are too old counted by the time of their records.

        `active_at` has, by path, the time of the latest record of each log that has been read.
        """
        old = {path: at for path, at in active_at.items() if at < floor and path in self.folder_of}
        counted = {id(folder): copy(folder) for folder in self.folders}
        for path, modified_at in self.old_files.items():
            if path not in self.logs:  # It may have been written to since the survey.
                counted[id(self.folder_of[path])].count_too_old(last_written_at(path, modified_at))
        for source in {self.logs[path].source for path in old}:
            own = {path: at for path, at in active_at.items() if self.logs[path].source is source}
            own_old = {path: at for path, at in own.items() if path in old}
            recent = {path: at for path, at in own.items() if at >= floor}
            relatives = dict(source.relatives(recent, own_old)) if recent else {}
            for path in own_old.keys() - relatives.keys():
                counted[id(self.folder_of[path])].count_too_old(old[path])
        return list(counted.values())

    def woken_by(self, changed: Collection[str]) -> set[str]:
        """Return the logs that have one of these files as a companion, or in a companion that is a folder."""
        others = [path for path in changed if path not in self.logs]
        inside = {str(folder): path for path in others for folder in PurePath(path).parents}
        places = {*others, *inside}
        woken = [log for log in self.logs.values() if not places.isdisjoint(log.companions)] if others else []
        for log in woken:
            log.changed_file = next((inside[each] for each in log.companions if each in inside), log.changed_file)
        return {log.path for log in woken}


class _File(NamedTuple):
    path: str  # With links to folders resolved.
    status: os.stat_result
    why_not_read: str  # It is empty for a log.


def _walk(source: Source, root: str, visited: set[str], problems: list[str]) -> Iterator[_File]:
    """Yield each log, and each other file that looks like one."""
    pending = [(root, "")]
    while pending:
        folder, below = pending.pop()
        if folder in visited:
            continue
        visited.add(folder)
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                problems.append(f"Cannot list {folder}: {error.strerror}.")
            continue
        for entry in entries:
            try:
                if entry.is_dir():
                    if below.count("/") < source.depth and source.may_hold_logs(entry.path):
                        path = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
                        pending.append((path, f"{below}{entry.name}/"))
                    continue
                is_log = source.pattern.fullmatch(below + entry.name)
                reason = "" if is_log else why_not_read(source, below + entry.name)
                if (is_log or reason) and stat.S_ISREG((status := entry.stat()).st_mode):
                    yield _File(entry.path, status, reason)
            except FileNotFoundError:
                continue
            except OSError as error:
                problems.append(f"Cannot read {entry.path}: {error.strerror}.")


def survey(sources: Sequence[Source], projects: Collection[str], floor: float) -> Survey:
    result = Survey()
    for source in sources:
        if isinstance(source, AbsentSource):
            result.folders += [FolderReport(source.name, _folder_name(str(each)), False) for each in source.roots(())]
            continue
        source.read_index()
        visited: set[str] = set()
        found: dict[str, tuple[FolderReport, float]] = {}
        statuses: dict[str, os.stat_result] = {}
        for root, given in {os.path.realpath(root): root for root in source.roots(projects)}.items():
            folder = FolderReport(source.name, _folder_name(str(given)), os.path.exists(root))
            result.folders.append(folder)
            if os.path.isdir(root):
                result.roots.append((source, root))
                for path, status, reason in _walk(source, root, visited, result.problems):
                    if not reason:
                        found[path], statuses[path] = (folder, status.st_mtime), status
                    elif status.st_size and status.st_mtime >= floor:
                        result.unread.append(UnreadFile(source.name, reason, path))
            elif os.path.isfile(root) and (single := Log(source, root)).refresh():
                found[root] = folder, single.modified_at
                if single.modified_at >= floor and (inner := source.inner_logs(root)):
                    found |= {path: (folder, at) for path, at in inner.items()}
                    result.databases.add(root)
        recent = {path: at for path, (_, at) in found.items() if at >= floor}
        old = {path: at for path, (_, at) in found.items() if at < floor}
        relatives = dict(source.relatives(recent, old)) if recent and old else {}
        for path, (folder, at) in found.items():
            folder.files += path not in result.databases
            result.folder_of[path] = folder
            if path in recent or path in relatives:
                if (log := Log(source, path, relatives.get(path, 0))).refresh(statuses.get(path)):
                    result.logs[path] = log
            elif path in statuses:
                result.old_files[path] = at
            else:  # A database, or a session in one, which has its own time.
                folder.count_too_old(at)
    if result.unread:  # One source's folder may hold another's logs, and a log's companions are read with it.
        used = {path for log in result.logs.values() for path in (log.path, *log.companions)}
        result.unread = sorted(each for each in result.unread if each.path not in used)
    return result


def survey_pause(cost_s: float, share: float = _SURVEY_SHARE, least_s: float = 1, most_s: float = 30) -> float:
    """Return how long to wait after a survey of that cost, so that surveys take that share of a core."""
    return min(most_s, max(least_s, cost_s / share))
