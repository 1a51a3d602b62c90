"""Deliver one spool: its lines and frames, and the events that link it to sessions.

A segment is deleted only after the collector has all of it. After a crash the current segment is played again,
which gives the same records with the same numbers, and the collector keeps one of each.

While output is waiting, it goes in large batches, and each is played while the collector stores the one before.
"""

import shlex
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from agenttrail.cleaning import clean
from agenttrail.event_data import EventData
from agenttrail.events import Kind, Session, Status, TimelineEvent
from agenttrail.ids import digest
from agenttrail.sending.sink import TerminalSink
from agenttrail.terminal import HARNESS, TerminalRecord
from agenttrail_pty.delivery.actions import ActionSender
from agenttrail_pty.delivery.exit_status import outcome_of
from agenttrail_pty.delivery.linking import Link, Linker
from agenttrail_pty.delivery.observations import Observation, observation_event
from agenttrail_pty.screen.playback import Playback, SavedPlayback
from agenttrail_pty.spool.layout import ACTION, HEAD, RULES
from agenttrail_pty.spool.notes import CHECKPOINT, LINKS, read_note, write_note
from agenttrail_pty.spool.reader import SpoolReader
from agenttrail_shippers.source import Machine, Source

_READ_BYTES = 2**16
# A batch ends with the read that reaches either of these.
_BATCH_BYTES = 384 * 2**10
_BATCH_RECORDS = 5000
_LAST_SEQ = 10**9  # An event with this `seq` comes after any others that have the same time.
Sources = Callable[[Machine], Sequence[Source]]


class Checkpoint(msgspec.Struct, omit_defaults=True):
    """The stored state at the start of a segment."""

    segment: int
    playback: SavedPlayback | None = None
    rules: int | None = None  # None if the segment must be played by the rules of 0.1.0.


class _Batch(NamedTuple):
    records: list[TerminalRecord]
    checkpoint: Checkpoint | None  # It is saved once the collector has the records.


class SavedLink(msgspec.Struct):
    """A `Link` as it is stored. Its source is found again by the session's harness."""

    session: Session
    since: float
    began_at: float
    path: str


class SavedLinks(msgspec.Struct):
    links: list[SavedLink] = []
    by_process: bool = False


class Sender:
    def __init__(self, spool: SpoolReader, machine: Machine, sources: Sources) -> None:
        self.spool, self._header, self._machine = spool, spool.header, machine
        saved = read_note(spool.folder / LINKS, SavedLinks) or SavedLinks()
        checkpoint = read_note(spool.folder / CHECKPOINT, Checkpoint)
        by_name = {source.name: source for source in sources(machine)}
        links = [
            Link(each.session, each.since, each.began_at, by_name.get(each.session.harness), each.path)
            for each in saved.links
        ]
        self.linker = Linker(self._header, machine, sources, links)
        self.linker.by_process = saved.by_process
        self._playback = Playback(self._header.id, checkpoint.playback if checkpoint else None, self._on_frame)
        # 0.1.0 may have delivered a part of the current segment, which is the first if there is no checkpoint.
        self._begin(checkpoint.segment if checkpoint else 0, legacy=(checkpoint or self._header).rules is None)
        spool.delete_before(spool.segment)
        self._unsent: deque[_Batch] = deque()
        self._observations: list[Observation] = []
        # The recording's own session stands for the program until a link replaces it.
        self.own_session = Session(HARNESS, self._header.id, project=self._header.cwd, host=machine.host)
        self.pane: dict[str, str] | None = None  # Known only to the process beside the run.
        self._actions = ActionSender(spool.folder, self.own_session)
        self._links_saved, self._events_sent = len(links), 0
        self._links_sent = -1  # Even with no links, the start has yet to be sent.
        self._ended = self._early_end_sent = self.done = False
        self.sent_output = False  # The last step sent lines or frames.
        self.batch_bytes = _BATCH_BYTES
        self.caught_up = False  # The last step took all that the spool held.

    def _begin(self, segment: int, legacy: bool) -> None:
        self.spool.read_from(segment)
        self._playback.begin_segment(segment, legacy)
        self._legacy = legacy

    def _on_frame(self, ts: float, text: str) -> None:
        self.linker.compare_screens(ts)
        self.linker.add_frame(ts, text)

    def save_links(self) -> None:
        """Save any new links in the spool, for a process that takes over."""
        if len(self.linker.links) > self._links_saved:
            links = [SavedLink(each.session, each.since, each.began_at, each.path) for each in self.linker.links]
            write_note(self.spool.folder / LINKS, SavedLinks(links, self.linker.by_process))
            self._links_saved = len(links)

    def _event(
        self, session: Session, kind: Kind, ts: float, detail: str, data: EventData, status: Status = "ok"
    ) -> TimelineEvent:
        key = digest(kind, self._header.id, data.get("since", data.get("until")))
        event = TimelineEvent(session, key, ts, kind, status, "terminal")
        event.seq, event.detail, event.data = 0 if kind == "session_start" else _LAST_SEQ, detail, data
        clean(event)
        if session is self.own_session:
            self._machine.locator().locate([event])
        return event

    def _linked_session(self, link: Link) -> Session:
        """Its own log keeps its repository and branch up to date."""
        return replace(link.session, agent=None, ticket=None, host=self._machine.host, repository=None, branch=None)

    def _linked_at(self, ts: float) -> Session | None:
        """Return the session that the terminal showed at that time, or else the first that it showed."""
        links = [link for link in self.linker.links if link.since <= ts] or self.linker.links[:1]
        return self._linked_session(links[-1]) if links else None

    def _observation_event(self, change: Observation) -> TimelineEvent:
        shown = [self._linked_session(link) for link in self.linker.links if link.since <= change.ts]
        return observation_event(change, self._header.id, shown[-1] if shown else self.own_session, _LAST_SEQ)

    def _events(self) -> Iterator[TimelineEvent]:
        """Yield all of the recording's events so far. Later calls only add to the end."""
        header, event = self._header, self._event
        labels = EventData(recording=header.id, agent=header.agent or None, ticket=header.ticket or None)
        labels["pane"] = self.pane
        session = own = self.own_session
        program, *arguments = header.command
        at, title = header.started_at, shlex.join([Path(program).name, *arguments])
        yield event(session, "session_start", at, f"Started {title}", labels | {"since": at, "title": title})
        for link in self.linker.links:
            at = max(link.since, link.began_at)
            if session is not own:
                yield event(session, "session_end", at, "Its terminal went on to another session", {"until": at})
            session = self._linked_session(link)
            data = labels | EventData(since=link.since, replaces=own.key)
            yield event(session, "config", at, "Its terminal is recorded", data)
        if self._ended:
            yield self._end_event(session, max(at, self._playback.now), self._playback.exit_status)

    def _end_event(self, session: Session, ts: float, exit_status: int | None) -> TimelineEvent:
        status, detail, data = outcome_of(exit_status)
        return self._event(session, "session_end", ts, detail, EventData(recording=self._header.id) | data, status)

    def _early_end_event(self) -> TimelineEvent:
        """Return the end of a run whose output is still being delivered. The end is sent again after that output.

        If sessions are linked by the screen, the waiting output may yet show the terminal going on to another one.
        In that case the end goes to the recording's own session, which is enough to end the recording.
        """
        (ts, status), links = self.spool.ending(), self.linker.links
        if links and self.linker.by_process:
            link = links[-1]
            return self._end_event(self._linked_session(link), max(ts, link.since, link.began_at), status)
        return self._end_event(self.own_session, max(ts, self._header.started_at), status)

    def _begin_next(self, number: int) -> Checkpoint:
        self._playback.end_segment()
        legacy = self._legacy and not self.spool.segment  # Segment 0 is the empty one before the first.
        checkpoint = Checkpoint(number, self._playback.save(), None if legacy else RULES)
        self._begin(number, legacy)
        return checkpoint

    def _read(self) -> bool:
        """Play a batch from the spool, and return whether there was any."""
        playback, relay_alive, next_segment = self._playback, self.spool.relay_alive, self.spool.next_segment()
        records: list[TerminalRecord] = []
        played, checkpoint = 0, None
        while played < self.batch_bytes and len(records) < _BATCH_RECORDS:
            entries = list(self.spool.entries(_READ_BYTES))
            for entry in entries:
                playback.play(entry)
                if entry.kind == ACTION:
                    self._actions.take(entry)
            size = sum(HEAD.size + len(entry.payload) for entry in entries)
            played += size
            records += playback.take()
            if size < _READ_BYTES:
                if next_segment is None or checkpoint:
                    break
                checkpoint = self._begin_next(next_segment)
                next_segment = self.spool.next_segment()
        self.caught_up = next_segment is None and played < _READ_BYTES // 2
        found_more = bool(played or checkpoint)
        if not found_more and (playback.exit_status is not None or not relay_alive):
            playback.finish()
            self._ended = True
        self.linker.ask_hooks()
        self.linker.compare_screens(playback.now, last_chance=self._ended)
        self._unsent.append(_Batch(records + playback.take(), checkpoint))
        self._observations += [*playback.questions.take(), *playback.retries.take()]
        self.save_links()
        return found_more

    def _send_batch(self, sink: TerminalSink) -> None:
        records, checkpoint = self._unsent[0]
        if records and len(self._unsent) == 1 and not (self.caught_up or self._ended):
            with ThreadPoolExecutor(1, "terminal-sending") as thread:
                sending = thread.submit(sink.send_terminal, records)
                self._read()
            sending.result()
        elif records:
            sink.send_terminal(records)
        if checkpoint:
            write_note(self.spool.folder / CHECKPOINT, checkpoint)
            self.spool.delete_before(checkpoint.segment)
        self._unsent.popleft()

    def step(self, sink: TerminalSink) -> bool:
        """Deliver a little, and return whether more may be waiting. Once `done`, the spool can be deleted.

        Raises:
            AgenttrailError: Nothing was lost; step again later.
        """
        more = bool(self._unsent) or self._ended or self._read()
        events = list(self._events()) if self._ended or self._links_sent < len(self.linker.links) else []
        new_events = events[self._events_sent : -1 if self._ended else None]
        if new_events:
            # An open question or retry is sent again, since it may have gone to the session that was linked before.
            self._observations += filter(None, [self._playback.questions.open, self._playback.retries.open])
            sink.send(new_events)
            self._links_sent, self._events_sent = len(self.linker.links), self._events_sent + len(new_events)
        has_backlog = not (self._ended or self.caught_up)
        if has_backlog and not self._early_end_sent and not self.spool.relay_alive:
            sink.send([self._early_end_event()])
            self._early_end_sent = True
        if self._observations:
            sink.send([self._observation_event(each) for each in dict.fromkeys(self._observations)])
            self._observations = []
        self._actions.send(sink, self._linked_at)
        self.sent_output = bool(self._unsent and self._unsent[0].records)
        had_ended = self._ended  # Reading ahead may find the end, which then waits for the next step.
        if self._unsent:
            self._send_batch(sink)
        if had_ended and not self._unsent:
            sink.send(events[-1:])
            self.done = True
        return more and not self.done

    def heartbeat(self, sink: TerminalSink, now: float) -> None:
        sink.send_terminal([TerminalRecord(self._header.id, 0, now, "terminal_alive", "")])
