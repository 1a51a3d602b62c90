"""Deliver the spool of one ACP connection.

A segment is deleted only after the collector has its events. After a crash the current segment is read again,
which gives the same events with the same ids.
"""

import os
import time

import msgspec
import psutil

from agenttrail.cleaning import clean
from agenttrail.event_data import EventData
from agenttrail.events import Session, TimelineEvent
from agenttrail.ids import digest
from agenttrail.sending.sink import Sink
from agenttrail_pty.delivery.exit_status import outcome_of
from agenttrail_pty.relay.acp_relay import FROM_EDITOR, PROTOCOL
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.notes import CHECKPOINT, read_note, write_note
from agenttrail_pty.spool.reader import Entry, SpoolReader
from agenttrail_shippers.acp.connection import Connection
from agenttrail_shippers.processes.holders import newest_child
from agenttrail_shippers.source import Machine
from agenttrail_shippers.values import Record

_SILENT_AFTER_S = 60
_STEP_BYTES = 2**18


class AcpCheckpoint(msgspec.Struct):
    """The stored state at the start of a segment."""

    segment: int = 0
    offset: int = 0  # How many bytes both sides had written before that segment.
    connection: Record | None = None


def _newest_process_start() -> float:
    """Return when the latest process below the relay, which is our parent, started."""
    try:
        return newest_child([psutil.Process(os.getppid())])
    except psutil.Error:
        return 0


def is_acp(reader: SpoolReader) -> bool:
    return reader.header.protocol == PROTOCOL


class AcpSender:
    def __init__(self, reader: SpoolReader, machine: Machine) -> None:
        self.spool, self._locator = reader, machine.locator()
        checkpoint = read_note(reader.folder / CHECKPOINT, AcpCheckpoint) or AcpCheckpoint()
        self._connection = Connection(machine, msgspec.structs.asdict(reader.header), checkpoint.connection)
        self._offset = checkpoint.offset
        reader.move_to(checkpoint.segment)
        self._unsent: list[TimelineEvent] = []
        self._alive_since: dict[str, float] = {}
        self._ended = self.done = False

    def _play(self, entry: Entry) -> None:
        if entry.kind == layout.START:
            offset = entry.segment_start().offset
            if offset > self._offset:
                self._connection.missed(offset - self._offset)
            self._offset = offset
        elif entry.kind == layout.EXIT:
            self._close(entry.ts, entry.exit_status())
        elif entry.kind in (FROM_EDITOR, layout.PIPED_OUT):
            self._offset += len(entry.payload)
            self._connection.feed("editor" if entry.kind == FROM_EDITOR else "agent", entry.ts, entry.payload)

    def _close(self, ts: float, status: int | None) -> None:
        outcome = outcome_of(status)
        self._connection.close(ts, outcome.detail, outcome.data, asked_to_stop=outcome.status == "cancelled")
        self._ended = True

    def _read(self) -> bool:
        relay_alive, next_segment = self.spool.relay_alive, self.spool.next_segment()
        entries = list(self.spool.entries(_STEP_BYTES))
        for entry in entries:
            self._play(entry)
        if not entries and next_segment is not None:
            write_note(
                self.spool.folder / CHECKPOINT, AcpCheckpoint(next_segment, self._offset, self._connection.save())
            )
            self.spool.move_to(next_segment)
        elif not entries and not relay_alive:
            self._close(0, None)
        self._unsent = self._connection.take()
        self._locator.locate(self._unsent)
        return bool(entries) or next_segment is not None

    def step(self, sink: Sink) -> bool:
        """Deliver a little, and return whether more may be waiting. Once `done`, the spool can be deleted.

        Raises:
            AgenttrailError: Nothing was lost; step again later.
        """
        more = bool(self._unsent) or (not self._ended and self._read())
        if self._unsent:
            sink.send(self._unsent)
            self._unsent = []
        self.done = self._ended
        return more and not self.done

    def heartbeat(self, sink: Sink, now: float) -> None:
        """Report that each silent session's agent is alive, so that a long wait or build is not taken for its end."""
        until = max(now, time.time())  # The collector's clock may have taken a step that the recording's has not.
        silent = [each.state for each in self._connection.sessions if until >= each.state.latest + _SILENT_AFTER_S]
        events = []
        for state in silent:
            session, child_at = Session(**state.about), _newest_process_start()
            key = digest("state", session.key, state.latest, child_at)  # While these stay, one event is extended.
            since, data = self._alive_since.get(key, now), EventData(process="alive", until=until, child_at=child_at)
            event = TimelineEvent(session, key, since, "state", route="acp", detail="Its process is alive", data=data)
            clean(event)
            events.append(event)
        self._alive_since = {event.id: event.ts for event in events}
        if events:
            sink.send(events)
