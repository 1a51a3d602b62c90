"""Choose what goes into the next request of each lane. What happened in the last five minutes is live."""

from collections.abc import Iterator
from typing import NamedTuple

from agenttrail.times import microseconds
from agenttrail_collector.export.builder import LIVE_S, RequestBuilder
from agenttrail_collector.export.reader import StoredBookmark, StoredRecord, StoredRow
from agenttrail_collector.export.targets import TargetKind
from agenttrail_collector.export.wire import MAX_BYTES

_HISTORY_SETTLES_S = 5  # A session from history waits this long, because its states are wrong while it is half read.
_EVENT_OVERHEAD_BYTES = 900
_LINE_OVERHEAD_BYTES = 150
_MOST_HELD_ROWS = 500
_MOST_SESSIONS = 20
_PROMPT_SESSIONS = 10
_LONGEST_SESSION_DELAY_S = 8
_BAD_RECORD = (ValueError, TypeError, LookupError)


class _Taken(NamedTuple):
    rows: int
    filled_at: int | None  # The number of the row that filled the request, if one did.


class Packer:
    def __init__(self, kind: TargetKind, builder: RequestBuilder) -> None:
        self._kind = kind
        self._builder = builder
        self._reader = builder.reader
        self._ledger = builder.ledger
        self._room_bytes = MAX_BYTES * 3 // 4
        self.unfinished = False  # More is ready now.

    def pack_live(self) -> None:
        self._take_new_rows()
        self._take_held_rows()
        self._schedule_changed_sessions()
        self._take_due_sessions(live=True)

    def pack_history(self) -> None:
        while self._room_bytes > 0 and (backlog := self._ledger.first_backlog()):
            rows = self._reader.rows_between(backlog.table, backlog.after, backlog.last, "<", backlog.before_us)
            taken = self._take(backlog.table, rows)
            self._ledger.shorten_backlog(backlog, taken.filled_at or backlog.last, taken.rows)
        if self._room_bytes > 0:
            self._take_due_sessions(live=False)

    def _take_new_rows(self) -> None:
        """Take the live rows after each cursor, and leave the older ones among them for the history lane."""
        reader, ledger = self._reader, self._ledger
        live_from_us = microseconds(reader.now - LIVE_S)
        for table in self._kind.tables:
            after, last = ledger.cursor(table), reader.latest_cursor(table)
            if last > after:
                through = (
                    self._take(table, reader.rows_between(table, after, last, ">=", live_from_us)).filled_at or last
                )
                if older := reader.count_before(table, after, through, live_from_us):
                    ledger.add_backlog(table, after, through, live_from_us, older)
                ledger.move_cursor(table, through)

    def _take_held_rows(self) -> None:
        if due := self._ledger.release(self._reader.now, _MOST_HELD_ROWS):
            self.unfinished = True
            for table in self._kind.tables:
                for row in self._reader.rows_numbered(table, (each.number for each in due if each.table == table)):
                    if hold_s := self._builder.further_hold_s(row):
                        self._ledger.hold(table, row.number, self._reader.now + hold_s)
                    else:
                        self._add(row)

    def _take(self, table: str, rows: Iterator[StoredRow]) -> _Taken:
        """Add rows, or hold them back, until the request is full."""
        count = 0
        for count, row in enumerate(rows, 1):
            if hold_s := self._builder.hold_s(row):
                self._room_bytes -= _LINE_OVERHEAD_BYTES
                self._ledger.hold(table, row.number, self._reader.now + hold_s)
            else:
                self._add(row)
            if self._room_bytes <= 0:
                self.unfinished = True
                return _Taken(count, row.number)
        return _Taken(count, None)

    def _add(self, row: StoredRow) -> None:
        builder = self._builder
        try:
            if isinstance(row, StoredRecord):
                self._room_bytes -= _LINE_OVERHEAD_BYTES + len(row.record.text)
                builder.add_record(row)
            elif isinstance(row, StoredBookmark):
                builder.add_bookmark(row.bookmark)
            else:
                self._room_bytes -= _EVENT_OVERHEAD_BYTES + len(row.event.body or "")
                builder.add_event(row)
                if replaced_key := row.event.typed_data["replaces"]:
                    self._schedule_session(replaced_key, self._reader.now)
        except _BAD_RECORD:
            builder.dropped["refused"] += 1

    def _schedule_changed_sessions(self) -> None:
        revision = self._reader.queries.revision
        if (after := self._ledger.cursor("sessions")) != revision:
            changed = self._reader.changed_sessions(after)
            live = sum(each.family_active_at >= self._reader.now - LIVE_S for each in changed)
            for each in changed:
                for key in {each.key, each.root_key}:
                    self._schedule_session(key, each.family_active_at, live)
            self._ledger.move_cursor("sessions", revision)

    def _schedule_session(self, key: str, active_at: float, among: int = 1) -> None:
        """`among` is how many live sessions have changed together. Many wait longer, so that their changes gather."""
        now = self._reader.now
        live = active_at >= now - LIVE_S
        delay_s = min(_LONGEST_SESSION_DELAY_S, self._kind.session_delay_s * max(1, among / _PROMPT_SESSIONS))
        self._ledger.schedule_session(key, now + (delay_s if live else _HISTORY_SETTLES_S), live)

    def _take_due_sessions(self, live: bool) -> None:
        due = self._ledger.due_sessions(self._reader.now, live, _MOST_SESSIONS)
        self.unfinished |= len(due) == _MOST_SESSIONS
        for key, progress in due.items():
            stored, due_again = self._reader.session(key), None
            try:
                due_again = self._builder.add_session(stored, progress) if stored else None
            except _BAD_RECORD:
                self._builder.dropped["refused"] += 1
            self._ledger.save_session(key, progress, due_again)
