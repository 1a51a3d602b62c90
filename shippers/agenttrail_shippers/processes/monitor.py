"""Report on the processes behind this machine's sessions: alive, busy in a child, asking, or gone.

Processes are searched only when a log with none changes. A session whose process is never found gets no event.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from agenttrail.cleaning import clean
from agenttrail.errors import AgenttrailError
from agenttrail.event_data import EventData
from agenttrail.events import Session, TimelineEvent
from agenttrail.ids import digest
from agenttrail.sending.sink import Sink
from agenttrail_shippers.logs.discovery import Log, survey_pause
from agenttrail_shippers.logs.shipper import Shipper
from agenttrail_shippers.processes import holders
from agenttrail_shippers.processes.notes import ProcessNote

BEAT_S = 4 * 60  # How often a process is reported alive while its log is silent.
_SEARCH_SHARE = 0.02  # Of one core.
_SEARCH_AGAIN_S = 10  # For a log whose process was not found.
_FRESH_S = 60
_ANSWERED_BEFORE_S = 0.001
_IDLE_AFTER_S = 0.5  # An agent may be idle for an instant before it takes a prompt that was queued.
_AFTER_THE_LOG_S = 0.05  # A file's time is coarser than its events'.


class _Heartbeat(NamedTuple):
    """The last `alive` event: its time, and the two times whose change calls for a new one."""

    ts: float
    log_modified_at: float
    child_at: float


@dataclass
class _Watch:
    """A session whose processes are being watched."""

    session: Session
    processes: holders.Holders = field(default_factory=list)
    announced: bool = False
    waiting: bool | None = False  # None if an earlier run may have reported either.
    waiting_since: float = 0
    idle_since: float = 0
    heartbeat_at: float = 0
    heartbeat: _Heartbeat | None = None


class ProcessWatcher:
    def __init__(self, shipper: Shipper, sink: Sink, clock: Callable[[], float] = time.time) -> None:
        self._shipper, self._sink, self._clock = shipper, sink, clock
        self._watched_before_restart = shipper.checkpoints.watched()
        self._watches: dict[str, _Watch] = {}
        self._sessions: dict[str, Session] = {}
        self._signatures: dict[str, str] = {}  # Each log's signature when it was last considered.
        self._searched: set[str] = set()
        self._unsent: list[tuple[str, TimelineEvent]] = []
        self._searched_at, self._search_at, self._pause_s = 0.0, 0.0, 0.0
        self._notes: dict[str, list[ProcessNote]] | None = None

    def _session(self, log: Log) -> Session | None:
        """Return the log's session, unless it is a subagent's, which has no process of its own."""
        if log.path not in self._sessions:
            with suppress(OSError, AgenttrailError), closing(log.source.open(log.path, None)) as reader:
                while not reader.done and log.path not in self._sessions:
                    events, _ = reader.read(2**14)
                    if events:
                        self._sessions[log.path] = events[0].session
        session = self._sessions.get(log.path)
        return session if session and session.relation != "subagent" else None

    def _all_notes(self) -> dict[str, list[ProcessNote]]:
        if self._notes is None:
            self._notes = {}
            for source in self._shipper.sources:
                for note in source.notes():
                    self._notes.setdefault(note.log_name, []).append(note)
        return self._notes

    def _notes_on(self, log: Log) -> list[ProcessNote]:
        return self._all_notes().get(os.path.basename(log.path), [])

    def _adopt(self, log: Log, processes: holders.Holders) -> None:
        if session := self._session(log):
            watch = self._watches.setdefault(log.path, _Watch(session))
            watch.processes = processes
            if log.path in self._watched_before_restart:
                watch.waiting = None
                self._watched_before_restart.remove(log.path)

    def _consider_logs(self, now: float) -> None:
        logs = self._shipper.survey.logs
        for path, log in logs.items():
            if self._signatures.get(path) != log.signature and path not in self._watches:
                processes = holders.noted(self._notes_on(log))
                if processes or path in self._watched_before_restart:
                    self._adopt(log, processes)
                elif log.modified_at > now - _FRESH_S and self._session(log):
                    pause = max(self._pause_s, _SEARCH_AGAIN_S if path in self._searched else 0)
                    self._search_at = min(self._search_at, self._searched_at + pause)
                    self._searched.add(path)
            elif self._signatures.get(path) != log.signature and log.source.program:
                # It may have been found by its folder, before its process had written a note.
                self._watches[path].processes = holders.noted(self._notes_on(log)) or self._watches[path].processes
        self._signatures = {path: log.signature for path, log in logs.items()}

    def _find_holders(self) -> dict[str, holders.Holders]:
        survey = self._shipper.survey
        sources = {each: survey.logs[path].source for path, watch in self._watches.items() for each in watch.processes}
        return holders.search(survey, self._session, sources)

    def held_logs(self) -> set[str]:
        """Return the logs that a living process is known to write. Those found by name may be rows of a database."""
        logs = self._shipper.survey.logs
        return {path for path in self._watches if path in logs and not logs[path].source.program}

    def _search(self, now: float) -> None:
        survey, began = self._shipper.survey, time.thread_time()
        found = self._find_holders()
        for path in survey.logs.keys() & (found.keys() | self._watches.keys()):
            log, others = survey.logs[path], found.get(path, [])
            if log.source.program and self._notes_on(log) and self._have_another_session(log, others):
                others = []  # They only share a folder with its own process.
            if processes := holders.noted(self._notes_on(log)) or others:
                self._adopt(log, processes)
        self._searched_at, self._search_at = now, float("inf")
        self._pause_s = survey_pause(time.thread_time() - began, _SEARCH_SHARE, least_s=0)
        self._searched &= survey.logs.keys()
        self._sessions = {path: session for path, session in self._sessions.items() if path in survey.logs}

    def _event(self, watch: _Watch, ts: float, detail: str, data: EventData) -> TimelineEvent:
        key = digest("process", ts, sorted((name, value) for name, value in data.items() if name != "until"))
        event = TimelineEvent(watch.session, key, ts, "state", route="process", seq=10**9, detail=detail, data=data)
        clean(event)
        return event

    def _alive(self, log: Log, watch: _Watch, now: float) -> TimelineEvent:
        """While nothing changes, one event is sent again with a later `until`."""
        started_at = min(each.create_time() for each in watch.processes)
        child_at = holders.newest_child(watch.processes)
        if not watch.heartbeat or watch.heartbeat.log_modified_at != log.modified_at:
            written_at = min(now, max(log.modified_at + _AFTER_THE_LOG_S, started_at))
            watch.heartbeat = _Heartbeat(written_at, log.modified_at, child_at)
        elif watch.heartbeat.child_at != child_at:
            watch.heartbeat = _Heartbeat(now, log.modified_at, child_at)
        watch.heartbeat_at, watch.announced = now, True
        data = EventData(process="alive", started_at=started_at, child_at=child_at, until=now)
        if pane := holders.pane_of(watch.processes, self._notes_on(log)):
            data["pane"] = pane
        return self._event(watch, watch.heartbeat.ts, "Its process is alive", data)

    def _still_holds(self, log: Log, watch: _Watch) -> bool:
        if log.source.program:
            return bool(holders.noted(self._notes_on(log))) or log.path in self._find_holders()
        return bool(self._notes_on(log)) or any(holders.holds(each, log) for each in watch.processes)

    def _have_another_session(self, log: Log, processes: holders.Holders) -> bool:
        pids = {each.pid for each in processes}
        if any(note.pid in pids for note in self._notes_on(log)):
            return False
        return any(note.pid in pids for notes in self._all_notes().values() for note in notes)

    def _is_delivered(self, log: Log) -> bool:
        checkpoint = self._shipper.checkpoints.by_path.get(log.path)
        return not log.refresh() or (checkpoint is not None and checkpoint.signature == log.signature)

    def _check(self, log: Log, watch: _Watch, now: float) -> Iterator[TimelineEvent]:
        heartbeat_due = not watch.announced or now >= max(watch.heartbeat_at, log.modified_at) + BEAT_S
        if not watch.processes:
            if self._is_delivered(log):  # Or a turn that ended well would look cut short.
                del self._watches[log.path]
                ts = now if watch.announced else log.modified_at + _AFTER_THE_LOG_S
                if watch.announced or watch.waiting is None:
                    yield self._event(watch, ts, "Its process has exited", {"process": "gone"})
        elif self._have_another_session(log, watch.processes) or (heartbeat_due and not self._still_holds(log, watch)):
            if not any(map(holders.is_alive, watch.processes)):
                return  # The next poll finds it gone.
            del self._watches[log.path]
            if watch.announced:
                yield self._event(watch, now, "Its process has closed this session", {"process": "left"})
        else:
            if heartbeat_due:
                yield self._alive(log, watch, now)
            pids = {each.pid for each in watch.processes}
            notes = [note for note in self._notes_on(log) if note.pid in pids]
            note = max(notes, key=lambda note: (note.waiting, note.changed_at), default=None)
            if note and note.waiting and watch.waiting and note.changed_at > watch.waiting_since + _ANSWERED_BEFORE_S:
                watch.waiting = False  # One question was answered, and the next was asked, between two polls.
                answered_at = note.changed_at - _ANSWERED_BEFORE_S
                yield self._event(watch, answered_at, "It no longer waits", {"waiting": False, "by": "process"})
            if note and note.waiting != watch.waiting:
                watch.waiting, watch.waiting_since = note.waiting, note.changed_at
                detail = "It says that it waits for you" if note.waiting else "It no longer waits"
                yield self._event(watch, note.changed_at, detail, {"waiting": note.waiting, "by": "process"})
            if note and note.is_idle and watch.idle_since < note.changed_at <= now - _IDLE_AFTER_S:
                watch.idle_since = note.changed_at
                yield self._event(watch, note.changed_at, "It says that it is idle", {"idle": True})

    def poll(self, logs_changed: bool) -> None:
        """Look at the watched processes, and send what is new.

        Raises:
            AgenttrailError: Nothing was lost; poll again.
        """
        now, logs, self._notes = self._clock(), self._shipper.survey.logs, None
        # A process that was found in the last poll is believed only if it still holds its log in this one.
        settled = {path: watch for path, watch in self._watches.items() if path in logs}
        self._watches = dict(settled)
        for watch in settled.values():
            if watch.processes:
                watch.processes = list(filter(holders.is_alive, watch.processes))
                self._search_at = self._search_at if watch.processes else 0  # Another may have taken over.
        if logs_changed:
            self._consider_logs(now)
        if now >= self._search_at:
            self._search(now)
        for path, watch in settled.items():
            with suppress(*holders.UNREADABLE):  # The next poll looks again.
                self._unsent += [(path, event) for event in self._check(logs[path], watch, now)]
        if self._unsent:
            paths, checkpoints = {path for path, _ in self._unsent}, self._shipper.checkpoints
            checkpoints.save_watched(paths & self._watches.keys(), True)
            self._sink.send([event for _, event in self._unsent])
            checkpoints.save_watched(paths - self._watches.keys(), False)
            self._unsent = []
