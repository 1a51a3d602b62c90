"""Turn what paired devices wrote into events.

The first reply to an agent is written before its session exists. So an action that could go only to the recording's
own session is kept in the spool, and is sent again to the session that replaces that one.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from agenttrail.cleaning import clean
from agenttrail.event_data import EventData
from agenttrail.events import Session, Status, TimelineEvent
from agenttrail.ids import digest
from agenttrail.sending.sink import TerminalSink
from agenttrail_pty.spool.notes import UNLINKED_ACTIONS, ActionRecord, read_note, write_note
from agenttrail_pty.spool.reader import Entry

_MOST_KEPT = 50  # A program that no log ever names can be answered without end.


class _Timed(msgspec.Struct):
    ts: float
    record: ActionRecord


class _Unlinked(msgspec.Struct):
    """The stored form of `UNLINKED_ACTIONS`."""

    actions: list[_Timed] = []


def _event(session: Session, action: _Timed) -> TimelineEvent:
    record = action.record
    status: Status = "error" if record.is_partial else "ok"
    event = TimelineEvent(session, digest("action", record.showing), action.ts, "command", status, "terminal")
    event.detail, event.body = record.detail, record.body
    event.data = EventData(device=record.device, action=record.action, note=True)
    clean(event)
    return event


class ActionSender:
    def __init__(self, folder: Path, own_session: Session) -> None:
        self._path, self._own_session = folder / UNLINKED_ACTIONS, own_session
        self._unlinked = (read_note(self._path, _Unlinked) or _Unlinked()).actions
        self._unsent: list[_Timed] = []

    def take(self, entry: Entry) -> None:
        with suppress(msgspec.DecodeError):  # A damaged entry costs only itself.
            action = entry.action()
            self._unsent.append(_Timed(entry.ts - action.ago_s, action.record))

    def send(self, sink: TerminalSink, linked_at: Callable[[float], Session | None]) -> None:
        """`linked_at` gives the session that the terminal showed at a time, or else the first that it showed."""
        due = self._unsent + (self._unlinked if self._unlinked and linked_at(0) else [])
        if not due:
            return
        sink.send([_event(linked_at(each.ts) or self._own_session, each) for each in due])
        self._unlinked, self._unsent = [] if linked_at(0) else (self._unlinked + due)[-_MOST_KEPT:], []
        write_note(self._path, _Unlinked(self._unlinked))
