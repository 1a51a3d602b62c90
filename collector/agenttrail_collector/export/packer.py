"""Choose what goes into the next request of each lane. What happened in the last five minutes is live."""

from collections.abc import Iterator

from agenttrail.times import microseconds
from agenttrail_collector.export.builder import LIVE_S, Batch
from agenttrail_collector.export.reader import Stored, StoredEvent, StoredRecord
from agenttrail_collector.export.wire import MAX_BYTES

_HISTORY_SETTLES_S = 5  # The states of a session that is half read would be wrong.
# Besides their text.
_EVENT_BYTES = 900
_LINE_BYTES = 150
_MOST_HELD = 500
_MOST_VISITS = 20


class Packer:
    def __init__(self, batch: Batch) -> None:
        self._batch, self._view, self._ledger = batch, batch.view, batch.ledger
        self._room = MAX_BYTES * 3 // 4
        self.unfinished = False  # More is ready now.

    def live(self) -> None:
        view, ledger = self._view, self._ledger
        moment = microseconds(view.now - LIVE_S)
        for feed in self._batch.feeds:
            after, last = ledger.cursor(feed), view.last(feed)
            if last > after:
                through = self._take(feed, view.between(feed, after, last, ">=", moment))[0] or last
                if passed := view.count(feed, after, through, moment):
                    ledger.put_off(feed, after, through, moment, passed)
                ledger.move(feed, through)
        if due := ledger.release(view.now, _MOST_HELD):
            self.unfinished = True
            for feed in self._batch.feeds:
                for stored in view.numbered(feed, (number for table, number in due if table == feed)):
                    self._add(stored)
        if (revision := ledger.cursor("sessions")) != view.queries.revision:
            for key, root_key, active_at in view.changed_sessions(revision):
                for each in {key, root_key}:
                    self._plan_visit(each, active_at)
            ledger.move("sessions", view.queries.revision)
        self._visit(live=True)

    def history(self) -> None:
        while self._room > 0 and (stretch := self._ledger.first_range()):
            stopped_at, count = self._take(stretch.feed, self._view.between(*stretch[1:4], "<", stretch.before))
            self._ledger.shorten(stretch, stopped_at or stretch.last, count)
        if self._room > 0:
            self._visit(live=False)

    def _take(self, feed: str, rows: Iterator[Stored]) -> tuple[int | None, int]:
        """Add rows until the request is full. Return the number of the one that filled it, and how many went in."""
        count = 0
        for count, stored in enumerate(rows, 1):
            if wait_s := self._batch.wait_s(stored):
                self._room -= _LINE_BYTES
                self._ledger.hold(feed, stored.number, self._view.now + wait_s)
            else:
                self._add(stored)
            if self._room <= 0:
                self.unfinished = True
                return stored.number, count
        return None, count

    def _add(self, stored: Stored) -> None:
        batch = self._batch
        try:
            if isinstance(stored, StoredRecord):
                self._room -= _LINE_BYTES + len(stored.record.text)
                batch.add_record(stored)
            elif not isinstance(stored, StoredEvent):
                batch.add_bookmark(stored.bookmark)
            else:
                self._room -= _EVENT_BYTES + len(stored.event.body or "")
                batch.add_event(stored)
                if stand_in := stored.event.typed_data["replaces"]:
                    self._plan_visit(stand_in, self._view.now)
        except (ValueError, TypeError, LookupError):
            batch.dropped["refused"] += 1

    def _plan_visit(self, key: str, active_at: float) -> None:
        live = active_at >= self._view.now - LIVE_S
        self._ledger.plan_visit(key, self._view.now + (self._batch.visit_delay_s if live else _HISTORY_SETTLES_S), live)

    def _visit(self, live: bool) -> None:
        due = self._ledger.due_visits(self._view.now, live, _MOST_VISITS)
        self.unfinished |= len(due) == _MOST_VISITS
        for key, memory in due:
            known, again = self._view.session(key), None
            try:
                again = known and self._batch.visit(known, memory)
            except (ValueError, TypeError, LookupError):
                self._batch.dropped["refused"] += 1
            self._ledger.visited(key, memory, again)
