"""Find which session, in a harness's own log, a recording shows.

The best evidence is a process of ours that holds the log or names it, or a hook that fired in our terminal, which
tells before there is a log. A harness gives none if one daemon writes every terminal's log. Then a session is ours if
its prompts and replies were on our screen when they were logged. If two sessions fit equally well, neither is taken.
"""

import glob
import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import psutil

from agenttrail.errors import AgenttrailError
from agenttrail.events import Session
from agenttrail_pty.spool.clock import Clock
from agenttrail_pty.spool.notes import Header
from agenttrail_shippers.hooks.terminals import RunsTerminal, Tenant
from agenttrail_shippers.logs.discovery import Log, survey, survey_pause
from agenttrail_shippers.processes.holders import UNREADABLE, written_files
from agenttrail_shippers.source import Machine, Source
from agenttrail_shippers.values import Record

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_PREFIX_CHARACTERS = 40  # How much of each message is looked for on the screen.
_ENOUGH_CHARACTERS = 10  # The least score that links a session.
_APPEARS_WITHIN_S = 3  # A message should be on the screen this soon after it was logged.
_WAIT_FOR_RIVALS_S = 1.5  # Another session that fits as well would have shown itself within this time.
_REMEMBER_S = 60  # How long screens and messages are kept for comparing.
_SAMPLE_S = 0.3  # Screens are kept, and compared, at most this often.
_READ_BYTES = 2**20
_NOTED_WITHIN_S = 30  # Of a session's first hook.
_CLOSED_WITHIN_S = 2  # A log may still be written to for this long after its terminal has gone on to another session.


@dataclass(frozen=True)
class Link:
    session: Session
    since: float  # When its clip of the recording begins.
    began_at: float  # The time of the session's first event.
    source: Source | None = None
    path: str = ""  # Empty until its log is found.


class _TimedText(NamedTuple):
    ts: float
    text: str


@dataclass
class _Candidate:
    """A log whose session the recording may show."""

    log: Log
    signature: str = ""  # The log's signature when it was last read.
    position: Record | None = None
    session: Session | None = None
    began_at: float = 0
    messages: list[_TimedText] = field(default_factory=list)  # The start of each recent prompt and reply.

    def catch_up(self, since: float, wanted: Callable[[Session], bool], ahead_s: float) -> None:
        """Read on while the session is unknown or `wanted`. `ahead_s` converts its times to the recording's clock."""
        if self.session and not wanted(self.session):
            return
        if not self.log.refresh() or self.log.signature == self.signature:
            return
        with suppress(OSError, AgenttrailError), closing(self.log.source.open(self.log.path, self.position)) as reader:
            while not reader.done and (not self.session or wanted(self.session)):
                events, _ = reader.read(_READ_BYTES if self.session else 2**14)
                for event in events:
                    if self.session and event.session.relation == "subagent":  # It may share its parent's log.
                        continue
                    # An event in the future was logged before the wall clock stepped back, so its time is right.
                    ts = event.ts + (ahead_s if event.ts <= time.time() else 0)
                    self.session, self.began_at = event.session, self.began_at or ts
                    if event.kind in ("prompt", "message") and event.typed_data["sender"] is None and ts >= since:
                        self.messages.append(_TimedText(ts, _normalised(event.detail)[:_PREFIX_CHARACTERS]))
            self.position, self.signature = reader.save(), self.log.signature


class _Match(NamedTuple):
    """How well a session's messages agree with what the screen showed."""

    candidate: _Candidate
    session: Session
    score: int  # The characters of its messages that were shown, less those that should have been and were not.
    first_shown_at: float
    last_shown_at: float


def _normalised(text: str) -> str:
    """Keep only letters and digits, since the rendering of Markdown and wrapping change the rest."""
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


def terminal_leader(relay: int) -> int | None:
    """Return the relay's monitor, once it leads the Unix session of the program's terminal."""
    with suppress(*UNREADABLE):
        return next((each for each in _children_below(relay)(relay) if os.getpid() != each == os.getsid(each)), None)
    return None


def _generations(relay: int) -> Iterator[list[int]]:
    """Yield the program, then its children, and so on. Daemons, which have left its Unix session, are left out."""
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
        self._default_sources = sources(machine)
        self._arguments = _normalised("".join(header.command))
        self._candidates: dict[str, _Candidate] = {}
        self._screens: deque[_TimedText] = deque()
        self._last_frame: _TimedText | None = None  # Most frames are never kept, so it is not normalised yet.
        self._survey_at = self._compared_at = 0.0
        self.by_process = False  # A process has named a session, so screens need not be compared.
        self.clock: Clock | None = None  # The recording's, if this is its own companion.
        self.terminal: RunsTerminal | None = None
        self._tenant_since = 0.0
        self._program: list[int] = []  # The process that `run` started.

    @property
    def ahead_s(self) -> float:
        """How far the recording's clock is ahead of the wall clock, which dates logs and may step at any moment."""
        return round(self.clock.ahead_s(), 2) if self.clock else 0

    def _link(self, session: Session, began_at: float, at: float, log: Log | None) -> None:
        source, path = (log.source, log.path) if log else (None, "")
        if not self.links or self.links[-1].session.key != session.key:
            since = self._header.started_at
            if self.links:  # A new session is shown from its first event, and a resumed one from when it was noticed.
                since = began_at if began_at > self.links[-1].since else at
            self.links.append(Link(session, since, began_at, source, path))
        elif log and not self.links[-1].path:
            self.links[-1] = replace(self.links[-1], source=source, path=path)

    def _is_noted(self, tenant: Tenant) -> bool:
        """A hook that cannot tell its terminal, as on macOS, may name the session in a note of our program's."""
        if tenant.since < time.time() - _NOTED_WITHIN_S:
            return False
        sources = (source.installed() for source in self._default_sources if source.name == tenant.session.harness)
        notes = (note for source in sources for note in source.notes())
        return any(note.pid in self._program and note.log_name.startswith(f"{tenant.session.id}.") for note in notes)

    def ask_hooks(self, by_notes: bool = False) -> None:
        """Link to the session whose hooks fire in our terminal. An earlier terminal may have had our leader's id."""
        after = max(
            self._tenant_since, (self.links[-1].since if self.links else self._header.started_at) - self.ahead_s
        )
        if self.terminal and (tenant := self.terminal.tenant(after, lambda each: by_notes and self._is_noted(each))):
            self._tenant_since, at = tenant.since, tenant.since + self.ahead_s
            self._link(tenant.session, at, at, None)
            self.by_process = True

    def _is_left_behind(self, session: Session, log: Log) -> bool:
        """A process may name its old session for a moment after a hook has named the new one."""
        is_another = bool(self.links) and self.links[-1].session.key != session.key and not self.links[-1].path
        return is_another and log.modified_at < self._tenant_since + _CLOSED_WITHIN_S

    def find_log(self, last_chance: bool) -> None:
        """Look for the log of a session that only its hooks have named."""
        if self.links and not self.links[-1].path:
            self._read_candidates(last_chance)
            for each in self._candidates.values():
                if each.session and each.session.key == self.links[-1].session.key:
                    self._link(each.session, each.began_at, each.began_at, each.log)

    def _sources_of(self, process: psutil.Process) -> Sequence[Source]:
        """Return the sources as this process sees them, since a wrapper script may have moved the harness's home."""
        try:
            environ: Mapping[str, str] = process.environ()
        except UNREADABLE:
            environ = self._machine.environ
        return self._sources(replace(self._machine, environ=environ))

    def _held_by(self, pid: int) -> Iterator[Log]:
        with suppress(*UNREADABLE):
            files = written_files(process := psutil.Process(pid))
            for source in self._sources_of(process):
                yield from (Log(source, path) for path in source.logs_of(pid, process.create_time(), files))

    def ask_processes(self, relay: int) -> None:
        """Link to the session of the outermost process that has one: an agent may itself run agents."""
        self.ask_hooks(by_notes=True)
        with suppress(*UNREADABLE):
            for generation in _generations(relay):
                self._program = self._program or generation
                held = [
                    self._candidates.setdefault(log.path, _Candidate(log))
                    for each in generation
                    for log in self._held_by(each)
                ]
                for candidate in held:
                    candidate.catch_up(float("inf"), lambda session: False, self.ahead_s)
                own = [
                    each for each in held if each.session and each.session.relation != "subagent" and each.log.refresh()
                ]
                latest = max(own, key=lambda each: each.log.modified_at, default=None)
                if latest and latest.session and not self._is_left_behind(latest.session, latest.log):
                    self._link(latest.session, latest.began_at, time.time() + self.ahead_s, latest.log)
                if held:
                    self.by_process = True
                    return

    def add_frame(self, ts: float, text: str) -> None:
        """Take a frame's text. A few a second are kept."""
        if self.by_process:
            return
        if self._last_frame and (not self._screens or ts - self._screens[-1].ts >= _SAMPLE_S):
            self._screens.append(_TimedText(self._last_frame.ts, _normalised(self._last_frame.text)))
            while len(self._screens) > 1 and self._screens[1].ts < ts - _REMEMBER_S:
                self._screens.popleft()
        self._last_frame = _TimedText(ts, text)

    def _could_be_ours(self, session: Session) -> bool:
        folder, cwd = session.project or "", self._header.cwd
        return session.relation != "subagent" and (
            not folder or f"{folder}/".startswith(f"{cwd}/") or folder in self._header.command
        )

    def _read_candidates(self, last_chance: bool) -> None:
        """Once a process has named the session, a log is read only until it says whose it is."""
        wanted = (lambda session: False) if self.by_process else self._could_be_ours
        started_at = self._header.started_at - 1
        if last_chance or time.monotonic() >= self._survey_at:
            self._default_sources = [source.installed() for source in self._default_sources]
            began = time.thread_time()  # Importing a source is done once, and must not lengthen the pause.
            for path, log in survey(self._default_sources, (), started_at - max(0, self.ahead_s)).logs.items():
                self._candidates.setdefault(path, _Candidate(log))
            self._survey_at = time.monotonic() + survey_pause(time.thread_time() - began, least_s=0)
        for candidate in self._candidates.values():
            candidate.catch_up(started_at, wanted, self.ahead_s)

    def _was_shown(self, message: _TimedText, screens: list[_TimedText]) -> bool:
        first = max((index for index, screen in enumerate(screens) if screen.ts <= message.ts), default=0)
        return message.text in self._arguments or any(
            message.text in screen.text for screen in screens[first:] if screen.ts <= message.ts + _APPEARS_WITHIN_S
        )

    def _match(self, candidate: _Candidate, screens: list[_TimedText], now: float, last_chance: bool) -> _Match | None:
        if not (session := candidate.session) or not self._could_be_ours(session):
            return None
        candidate.messages = [each for each in candidate.messages if each.ts > now - _REMEMBER_S]
        checked = [(each, self._was_shown(each, screens)) for each in candidate.messages if each.ts <= now]
        score = sum(
            len(message.text) if shown else -len(message.text)
            for message, shown in checked
            if shown or last_chance or message.ts < now - _APPEARS_WITHIN_S
        )
        if checked and not self.links and session.id in self._header.command:  # The command resumes this session.
            score += _PREFIX_CHARACTERS
        shown_at = [message.ts for message, shown in checked if shown or score >= _PREFIX_CHARACTERS]
        return _Match(candidate, session, score, shown_at[0], shown_at[-1]) if shown_at else None

    def compare_screens(self, now: float, last_chance: bool = False) -> None:
        """Link by what was shown up to `now`, on the recording's clock. `last_chance` says that no more will come."""
        if self.by_process or not (last_chance or now >= self._compared_at + _SAMPLE_S):
            return
        self._compared_at = now
        self._read_candidates(last_chance)
        screens = list(self._screens)
        if self._last_frame:
            screens.append(_TimedText(self._last_frame.ts, _normalised(self._last_frame.text)))
        found = (self._match(candidate, screens, now, last_chance) for candidate in self._candidates.values())
        matches = [each for each in found if each]
        newest = max((each.last_shown_at for each in matches if each.score >= _ENOUGH_CHARACTERS), default=0)
        if not newest:
            return
        recent = (each for each in matches if each.last_shown_at >= newest - _APPEARS_WITHIN_S)
        best, *rivals = sorted(recent, key=lambda each: -each.score)
        is_clear = all(best.score > rival.score for rival in rivals)
        if is_clear and (last_chance or now >= best.first_shown_at + _WAIT_FOR_RIVALS_S):
            self._link(best.session, best.candidate.began_at, best.first_shown_at, best.candidate.log)
