"""Find the processes that write logs: by a harness's own notes, by open files, or by name and folder."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import psutil

from agenttrail.events import Session
from agenttrail_shippers.logs.discovery import Log, Survey
from agenttrail_shippers.processes.notes import ProcessNote
from agenttrail_shippers.processes.panes import pane_in
from agenttrail_shippers.source import Source

Holders = list[psutil.Process]
# What looking at one process can raise. On macOS, psutil lets the last three through from its system calls.
UNREADABLE = (psutil.Error, OSError, RuntimeError, SystemError)
_INSTALLED_IN = frozenset(("bin", "bundle", "dist", "node_modules"))
_CLOCK_SLACK_S = 2
_NOTED_WITHIN_S = 120  # Of a process's start.


def is_alive(process: psutil.Process) -> bool:
    """A process that cannot be looked at is not known to have ended."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except UNREADABLE:
        return True


def written_files(process: psutil.Process) -> list[str]:
    """Where the system does not say how a file is open, it may only be being read."""
    return [each.path for each in process.open_files() if getattr(each, "mode", "") != "r"]


def newest_child(holders: Holders) -> float:
    """Return when the latest of their living descendants started, or 0."""
    starts = [0.0]
    for holder in holders:
        with suppress(*UNREADABLE):
            starts += [each.create_time() for each in holder.children(True) if each not in holders and is_alive(each)]
    return max(starts)


def noted(notes: Iterable[ProcessNote]) -> Holders:
    """Return the processes that wrote these notes. A pid may have been used again, or be a container's."""
    found = []
    for note in notes:
        with suppress(*UNREADABLE):
            process = psutil.Process(note.pid)
            delay = (note.started_at or note.changed_at) - process.create_time()
            if delay >= -_CLOCK_SLACK_S and (delay <= _NOTED_WITHIN_S or not note.started_at) and is_alive(process):
                found.append(process)
    return found


def holds(process: psutil.Process, log: Log) -> bool:
    """Say whether a process that held the log still does. One that cannot be looked at is not known to have left."""
    try:
        return log.path in log.source.logs_of(process.pid, process.create_time(), written_files(process))
    except psutil.NoSuchProcess:
        return False
    except UNREADABLE:
        return True


def _is_installed(script: str) -> bool:
    """Tell a harness's script from a person's own that has its name and an extension."""
    *folders, name = script.split("/")
    return "." not in name.lstrip(".") or not _INSTALLED_IN.isdisjoint(folders)


def _programs(process: psutil.Process) -> set[str]:
    """Return the names that a process goes by. An interpreter may come first, with its options."""
    try:
        words = [word for word in process.cmdline() if not word.startswith("-")][:2]
    except UNREADABLE:
        words = [process.name()]
    if words and not re.match(r"node|bun|deno|python", os.path.basename(words[0]), re.IGNORECASE):
        words = words[:1]
    words[1:] = filter(_is_installed, words[1:])
    return {os.path.basename(word).lstrip(".").partition(".")[0] for word in words}


def _is_daemon(process: psutil.Process, source: Source) -> bool:
    return bool(source.daemon_option) and source.daemon_option in process.cmdline()


def is_daemon_of(leader: int, command: str) -> bool:
    """Say whether this Unix session is that of a harness's own program, which has left its terminal."""
    with suppress(*UNREADABLE):
        process = psutil.Process(leader)
        return command in _programs(process) and process.terminal() is None
    return False


def pane_of(holders: Holders, notes: Sequence[ProcessNote]) -> dict[str, str] | None:
    """Return the pane that the processes agree on. One with no terminal may be a daemon that serves every terminal."""
    by_pid, panes = {note.pid: note for note in notes}, []
    for holder in holders:
        note = by_pid.get(holder.pid)
        pane = {"tmux": note.tmux_pane} if note and note.tmux_pane else None
        with suppress(*UNREADABLE):
            if note or holder.terminal():
                found = pane_in(holder.environ())
                pane = found if not pane or (found and found.get("tmux") == pane["tmux"]) else pane
        panes.append(pane)
    return panes[0] if panes and all(each == panes[0] for each in panes) else None


def _is_ours(process: psutil.Process) -> bool:
    return process.pid != os.getpid() and os.getuid() in (0, process.uids().real)


def _may_hold(process: psutil.Process, sources: Iterable[Source], roots: tuple[str, ...]) -> bool:
    """Listing a process's open files is slow, so sift the processes first."""
    if not os.path.isdir(folder := f"/proc/{process.pid}/fd"):
        return not _programs(process).isdisjoint(name for each in sources for name in (each.name, *each.holder_names))
    for name in os.listdir(folder):
        with suppress(OSError):
            if os.readlink(f"{folder}/{name}").startswith(roots):
                return True
    return False


def _by_folder(
    logs: Sequence[Log], processes: Holders, session_of: Callable[[Log], Session | None]
) -> Iterator[tuple[str, Holders]]:
    """Which of a folder's processes has which session is not known, so each session is given them all."""
    folders: dict[str, Holders] = {}
    for process in processes:
        with suppress(*UNREADABLE):
            folders.setdefault(process.cwd(), []).append(process)
    for folder, members in folders.items():
        with suppress(*UNREADABLE):
            pids, since = {each.pid for each in members}, min(each.create_time() for each in members)
            outermost = sum(each.ppid() not in pids for each in members)
            here = [
                log
                for log in sorted(logs, key=lambda log: -log.modified_at)
                if log.modified_at >= since
                and (session := session_of(log))
                and session.project
                and os.path.realpath(session.project) == folder
            ]
            for log in here[:outermost]:
                yield log.path, [each for each in members if each.create_time() <= log.modified_at]


def search(
    survey: Survey, session_of: Callable[[Log], Session | None], known_sources: Mapping[psutil.Process, Source]
) -> dict[str, Holders]:
    """Look through this user's processes, and return those of each log. `known_sources` has those found before."""
    sources = dict.fromkeys(log.source for log in survey.logs.values())
    roots, found = tuple(root for _, root in survey.roots), dict[str, Holders]()
    by_name: dict[Source, Holders] = {source: [] for source in sources if source.program}
    for pid in psutil.pids() if sources else ():
        with suppress(*UNREADABLE):
            process = psutil.Process(pid)
            if not _is_ours(process):
                continue
            programs = _programs(process) if by_name else set()
            for source, processes in by_name.items():
                is_its_own = source.program in programs or known_sources.get(process) is source
                processes += [process] if is_its_own and not _is_daemon(process, source) else []
            if _may_hold(process, sources, roots):
                files = written_files(process)
                for source in sources.keys() - by_name.keys():
                    for path in source.logs_of(pid, process.create_time(), files):
                        found.setdefault(path, []).append(process)
    for source, processes in by_name.items():
        found |= _by_folder([log for log in survey.logs.values() if log.source is source], processes, session_of)
    return found


class OpenLogs:
    """Finds the logs that harnesses hold open, cheaply enough to be asked every few seconds."""

    def __init__(self) -> None:
        self._sources: dict[str, Source] = {}
        self._harnesses: dict[psutil.Process, Source] = {}
        self._seen_once: set[int] = set()
        self._seen_twice: set[int] = set()

    def _scan_new_processes(self) -> None:
        """Each is looked at in two passes, since the first may come before it has started its program."""
        pids = set(psutil.pids())
        for pid in pids - self._seen_twice:
            with suppress(*UNREADABLE):
                if _is_ours(process := psutil.Process(pid)):
                    for name in _programs(process) & self._sources.keys():
                        self._harnesses[process] = self._sources[name]
        self._seen_once, self._seen_twice = pids, pids & self._seen_once

    def find(self, sources: Sequence[Source]) -> set[str]:
        by_name = {name: each for each in sources if not each.program for name in (each.name, *each.holder_names)}
        if by_name != self._sources:  # A harness has been installed, and may be running already.
            self._sources, self._harnesses, self._seen_twice = by_name, {}, set()
        self._scan_new_processes()
        self._harnesses = {process: source for process, source in self._harnesses.items() if is_alive(process)}
        paths: set[str] = set()
        for process, source in self._harnesses.items():
            with suppress(*UNREADABLE):
                paths.update(source.logs_of(process.pid, process.create_time(), written_files(process)))
        return paths
