"""Find which session, in a harness's own log, a recording shows.

The best evidence is a process of ours that holds the log or names it. Codex's TUI gives none, because one daemon
writes every terminal's log. Then a session is ours if its prompts and replies were on our screen when they were
logged. If two sessions fit equally well, neither is taken.
"""

import glob
import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace

import psutil

from agenttrail.errors import AgenttrailError
from agenttrail.events import Session
from agenttrail_pty.spool.notes import Header
from agenttrail_shippers.logs.discovery import Log, survey, survey_pause
from agenttrail_shippers.processes.holders import UNREADABLE, written_files
from agenttrail_shippers.source import Machine, Source
from agenttrail_shippers.values import Record

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_OPENING = 40
_ENOUGH_CHARACTERS = 10
_APPEARS_WITHIN_S = 3
_RIVALS_SHOW_WITHIN_S = 1.5
_MEMORY_S = 60
_GLANCE_S = 0.3
_READ_BYTES = 2**20


@dataclass(frozen=True)
class Link:
    session: Session
    since: float  # When its clip of the recording begins.
    began_at: float  # The session's first event.
    source: Source | None = None
    path: str = ""


@dataclass
class _Candidate:
    log: Log
    read: str = ""  # The log's signature when it was last read.
    position: Record | None = None
    session: Session | None = None
    began_at: float = 0
    said: list[tuple[float, str]] = field(default_factory=list)

    def catch_up(self, since: float, wanted: Callable[[Session], bool], ahead_s: float) -> None:
        """Read on for as long as the session is unknown or `wanted`. Times are kept by the recording's clock."""
        if (self.session and not wanted(self.session)) or not self.log.refresh() or self.log.signature == self.read:
            return
        with suppress(OSError, AgenttrailError), closing(self.log.source.open(self.log.path, self.position)) as reader:
            while not reader.done and (not self.session or wanted(self.session)):
                for event in reader.read(_READ_BYTES if self.session else 2**14)[0]:
                    ts = event.ts + (ahead_s if event.ts <= time.time() else 0)  # A later one is from before the step.
                    self.session, self.began_at = event.session, self.began_at or ts
                    if event.kind in ("prompt", "message") and "sender" not in event.data and ts >= since:
                        self.said.append((ts, _essence(event.detail)[:_OPENING]))
            self.position, self.read = reader.save(), self.log.signature


def _essence(text: str) -> str:
    """Drop what Markdown and wrapping change."""
    return _NOT_ALPHANUMERIC.sub("", text).lower()


def _listed_children(pid: int) -> list[int]:
    found: list[int] = []
    for path in glob.glob(f"/proc/{pid}/task/*/children"):
        with suppress(OSError), open(path) as file:
            found += map(int, file.read().split())
    return found


def _children_below(relay: int) -> Callable[[int], list[int]]:
    """Return a way to list the children of the relay and of its descendants.

    Where the kernel does not list them, psutil reads every process there is, so that is done once for all of them.
    """
    if os.path.exists("/proc/thread-self/children"):
        return _listed_children
    snapshot: dict[int, list[int]] = {}
    for process in psutil.Process(relay).children(recursive=True):
        with suppress(*UNREADABLE):
            snapshot.setdefault(process.ppid(), []).append(process.pid)
    return lambda pid: snapshot.get(pid, [])


def _generations(relay: int) -> Iterator[list[int]]:
    """Yield the program, then its children, and so on. Daemons, which have left its session, are not its own."""
    children = _children_below(relay)
    generation = [each for monitor in children(relay) if monitor != os.getpid() for each in children(monitor)]
    while generation:
        yield generation
        parents, generation = generation, []
        for parent in parents:
            for child in children(parent):
                with suppress(OSError):
                    generation += [child] if os.getsid(child) == os.getsid(parent) else []


class Linker:
    def __init__(
        self, header: Header, machine: Machine, sources: Callable[[Machine], Sequence[Source]], links: list[Link]
    ) -> None:
        self._header, self._machine, self._sources, self.links = header, machine, sources, links
        self._usual = sources(machine)
        self._arguments = _essence("".join(header.command))
        self._candidates: dict[str, _Candidate] = {}
        self._screens: deque[tuple[float, str]] = deque()
        self._unseen: tuple[float, str] | None = None
        self._survey_at = self._judged_at = 0.0
        self.by_process = False
        self.ahead_s = 0.0  # How far the recording's clock is ahead of the wall clock, by which logs are dated.

    def _link(self, candidate: _Candidate, session: Session, at: float) -> None:
        if not self.links or self.links[-1].session.key != session.key:
            after = self.links[-1].since if self.links else self._header.started_at
            since = after if not self.links else candidate.began_at if candidate.began_at > after else at
            self.links.append(Link(session, since, candidate.began_at, candidate.log.source, candidate.log.path))

    def _sources_of(self, process: psutil.Process) -> Sequence[Source]:
        """A wrapper may have moved the harness's home."""
        try:
            environ = process.environ()
        except UNREADABLE:
            return self._usual
        return self._sources(replace(self._machine, environ=environ))

    def _held_by(self, pid: int) -> Iterator[Log]:
        with suppress(*UNREADABLE):
            files = written_files(process := psutil.Process(pid))
            for source in self._sources_of(process):
                yield from (Log(source, path) for path in source.logs_of(pid, process.create_time(), files))

    def ask_processes(self, relay: int) -> None:
        """Link to the session of the outermost process that has one: an agent may itself run agents."""
        with suppress(*UNREADABLE):
            for generation in _generations(relay):
                held = [
                    self._candidates.setdefault(log.path, _Candidate(log))
                    for each in generation
                    for log in self._held_by(each)
                ]
                for candidate in held:
                    candidate.catch_up(float("inf"), lambda session: False, self.ahead_s)
                own = [
                    (each, each.session)
                    for each in held
                    if each.session and each.session.relation != "subagent" and each.log.refresh()
                ]
                if own:
                    self._link(*max(own, key=lambda pair: pair[0].log.modified_at), time.time() + self.ahead_s)
                if held:
                    self.by_process = True
                    return

    def watch(self, ts: float, text: str) -> None:
        """Take a frame's text. A few a second are kept."""
        if self.by_process:
            return
        if self._unseen and (not self._screens or ts - self._screens[-1][0] >= _GLANCE_S):
            self._screens.append((self._unseen[0], _essence(self._unseen[1])))
            while len(self._screens) > 1 and self._screens[1][0] < ts - _MEMORY_S:
                self._screens.popleft()
        self._unseen = ts, text

    def _nearby(self, session: Session) -> bool:
        folder, cwd = session.project or "", self._header.cwd
        return session.relation != "subagent" and (
            not folder or f"{folder}/".startswith(f"{cwd}/") or folder in self._header.command
        )

    def _look_around(self, last_chance: bool) -> None:
        started_at = self._header.started_at - 1
        if last_chance or time.monotonic() >= self._survey_at:
            began = time.thread_time()
            for path, log in survey(self._usual, (), started_at - max(0, self.ahead_s)).logs.items():
                self._candidates.setdefault(path, _Candidate(log))
            self._survey_at = time.monotonic() + survey_pause(time.thread_time() - began, least_s=0)
        for candidate in self._candidates.values():
            candidate.catch_up(started_at, self._nearby, self.ahead_s)

    def _was_shown(self, ts: float, opening: str, screens: list[tuple[float, str]]) -> bool:
        first = max((index for index, (at, _) in enumerate(screens) if at <= ts), default=0)
        return opening in self._arguments or any(
            opening in text for at, text in screens[first:] if at <= ts + _APPEARS_WITHIN_S
        )

    def compare_screens(self, now: float, last_chance: bool = False) -> None:
        """Link by what was shown up to `now`, which is the recording's time."""
        if self.by_process or not (last_chance or now >= self._judged_at + _GLANCE_S):
            return
        self._judged_at = now
        self._look_around(last_chance)
        screens = [*self._screens, *([(self._unseen[0], _essence(self._unseen[1]))] if self._unseen else [])]
        scores = []
        for candidate in self._candidates.values():
            if not (session := candidate.session) or not self._nearby(session):
                continue
            candidate.said = [each for each in candidate.said if each[0] > now - _MEMORY_S]
            said = [(ts, len(text), self._was_shown(ts, text, screens)) for ts, text in candidate.said if ts <= now]
            score = sum(
                size if shown else -size
                for ts, size, shown in said
                if shown or last_chance or ts < now - _APPEARS_WITHIN_S
            )
            score += _OPENING if said and not self.links and session.id in self._header.command else 0
            if shown_at := [ts for ts, size, shown in said if shown or score >= _OPENING]:
                scores.append((score, shown_at[0], shown_at[-1], candidate, session))
        newest = max((each[2] for each in scores if each[0] >= _ENOUGH_CHARACTERS), default=0)
        rivals = sorted((each for each in scores if each[2] >= newest - _APPEARS_WITHIN_S), key=lambda each: -each[0])
        if newest and (len(rivals) == 1 or rivals[0][0] > rivals[1][0]):
            _, first_shown, _, candidate, session = rivals[0]
            if last_chance or now >= first_shown + _RIVALS_SHOW_WITHIN_S:
                self._link(candidate, session, first_shown)
