"""Turn rows of the store into requests. Each kind of target has a subclass."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from msgspec import UNSET

from agenttrail.bookmarks import Bookmark
from agenttrail.event_data import EventData
from agenttrail.events import TimelineEvent, Tokens
from agenttrail.otlp.attributes import CONTEXT_ATTRIBUTES
from agenttrail_collector.export.ledger import Ledger
from agenttrail_collector.export.ledger_types import SessionProgress, Spending
from agenttrail_collector.export.reader import StoredEvent, StoredRecord, StoredRow, StoreReader
from agenttrail_collector.export.timing.log_wait import BESIDE_A_LOG, URGENT, event_wait_s
from agenttrail_collector.export.wire import Request
from agenttrail_collector.export.withholding import without_text
from agenttrail_collector.sessions.context_size import size_after
from agenttrail_collector.sessions.prices import BILLION, rate_terms
from agenttrail_collector.sessions.summary import Recorded, StoredSession, counted_tokens
from agenttrail_collector.store.copies.short_ids import unscoped

LIVE_S = 300
_COPY_WAIT_S = 3  # An event from a lesser route waits at least this long for a better copy of it.
_OLD_COPY_WAIT_S = 60
_FUTURE_S = 540  # Loki accepts entries that are up to 10 minutes ahead.
_SESSION_ITEM = ""  # The ledger's id for the spending that is recorded for a session as a whole.


def spending_of(event: TimelineEvent, price: int | None) -> Spending | None:
    """Return what the event adds to its session's sums."""
    return Spending(tokens, price or 0) if (tokens := counted_tokens(event)) else None


def _with_spending(event: TimelineEvent, spending: Spending | None) -> TimelineEvent:
    if spending is None:
        return replace(event, tokens=None, cost_usd=None)
    return replace(event, tokens=spending.tokens, cost_usd=spending.price / BILLION if spending.price else None)


class RequestBuilder(ABC):
    """Collects the rows for one round of requests."""

    def __init__(self, reader: StoreReader, ledger: Ledger, with_text: bool, target_ids: tuple[str, ...]) -> None:
        self.reader, self.ledger, self.with_text = reader, ledger, with_text
        self.target_ids = target_ids  # Of the URLs to which this collector sends notices.
        self.dropped: Counter[str] = Counter()

    def hold_s(self, row: StoredRow) -> float:
        """Return how long to hold a row back."""
        return 0

    def further_hold_s(self, row: StoredRow) -> float:
        """Return how much longer to hold a row whose time has come."""
        return 0

    @abstractmethod
    def add_event(self, row: StoredEvent) -> None: ...

    def add_record(self, row: StoredRecord) -> None:
        raise NotImplementedError

    def add_bookmark(self, bookmark: Bookmark) -> None:
        raise NotImplementedError

    @abstractmethod
    def add_session(self, stored: StoredSession, progress: SessionProgress) -> float | None:
        """Add what follows from a session as a whole. Return when to do so again if it has not changed."""

    def add_heartbeats(self, forwarded_at: dict[str, float]) -> None:
        raise NotImplementedError

    @abstractmethod
    def requests(self) -> Iterator[Request]: ...

    def redacted(self, event: TimelineEvent) -> TimelineEvent:
        return event if self.with_text else without_text(event, self.reader.store_id, self.reader.failure_hasher)

    def label(self, bookmark: Bookmark) -> str:
        """A label counts as text, because by default it is the beginning of its event's text."""
        return bookmark.label if self.with_text else "Bookmark"


class AppendOnlyBuilder(RequestBuilder):
    """For a target that cannot update. Each event is sent once, and a change to its spending as a further event."""

    def hold_s(self, row: StoredRow) -> float:
        ahead_s = row.ts - self.reader.now
        if _FUTURE_S < ahead_s < self.reader.queries.retention_s:  # Its host's clock is fast.
            return ahead_s
        if not isinstance(row, StoredEvent) or row.event.kind in URGENT:
            return 0
        # After a start, old hooks are read well before their logs, and forks before their origins.
        if (row.event.is_copy and ahead_s < -LIVE_S) or row.event.typed_data["copied"]:
            return _OLD_COPY_WAIT_S
        return _COPY_WAIT_S if row.event.route in (*BESIDE_A_LOG, "record") else 0

    def further_hold_s(self, row: StoredRow) -> float:
        return event_wait_s(self.reader, row.event) if isinstance(row, StoredEvent) else 0

    def _is_in_time(self, ts: float) -> bool:
        return self.reader.expired_before <= ts <= self.reader.now + _FUTURE_S

    def admits(self, ts: float) -> bool:
        """Return whether the target would take a record of this time, and count it as dropped if not."""
        if self._is_in_time(ts):
            return True
        if ts > self.reader.now:
            self.dropped["future"] += 1
        elif ts >= self.ledger.facts().caught_up_at - self.reader.queries.retention_s:
            self.dropped["expired"] += 1  # It was within retention when the exporter last had nothing to send.
        else:
            self.dropped["too_old"] += 1
        return False

    @abstractmethod
    def write(self, event: TimelineEvent, rank_in_time: int = 0, corrects: TimelineEvent | None = None) -> None:
        """Add an event that was not sent before, or a difference to the spending of one that was."""

    def changed(self, event: TimelineEvent) -> None:
        """Take note of a change to an event that was sent, other than in its spending."""

    def add_event(self, row: StoredEvent) -> None:
        event, key = row.event, row.event.session.key
        stored = self.reader.session(key)
        if not stored or stored.replaced or not self.admits(event.ts):
            return
        spending, event = spending_of(event, row.price), self._with_context(event, stored)
        if event.kind == "usage":
            # Its span's id is derived from the event's, and a later correction has to name that span.
            event = replace(event, id=row.first_id)
        in_root = self._as_sent_in_root(event, row.first_id)
        if self.ledger.mark_sent(key, row.first_id) and not in_root and not self._was_sent_as_a_copy(event):
            if spending is not None:
                spending = self.ledger.update_spending(key, row.first_id, spending)
            self.write(_with_spending(self.redacted(event), spending), row.rank_in_time)
        elif event.kind == "usage":
            if in_root:
                self._correct(in_root, Spending(), row.number, row.rank_in_time, in_root)
            self._correct(event, spending or Spending(), row.number, row.rank_in_time, in_root or event)
        else:
            self.changed(self.redacted(event))

    def _with_context(self, event: TimelineEvent, stored: StoredSession) -> TimelineEvent:
        """State the size of the context on an event that tells it, since a query could not work that out."""
        if not (size := size_after(event, stored.summary.reports)):
            return event
        context = EventData(context_tokens=size)
        if event.model and (window := self.reader.window(stored, event.model)):
            context["context_window"] = window
        return replace(event, data={**context, **event.data})

    def _as_sent_in_root(self, event: TimelineEvent, first_id: str) -> TimelineEvent | None:
        """Some routes name only the top session, so a subagent's event may have been sent there before it moved."""
        root_key = event.session.root_key
        if root_key == event.session.key or not self.ledger.was_sent(root_key, first_id):
            return None
        root = self.reader.session(root_key)
        if not root or self.reader.has_event_first_stored_as(root, first_id):  # That is another event with this id.
            return None
        return replace(event, session=root.session, turn_id=None)

    def _was_sent_as_a_copy(self, event: TimelineEvent) -> bool:
        """A fork's copy may have been sent before its origin was read. A response's can be taken back, and no other."""
        if event.kind == "usage":
            return False
        copies = self.reader.withdrawn_copies(event)
        if event.session.family_scope:  # Release 0.1.0 sent it under its id alone.
            copies.append((unscoped(event.session).key, event.id))
        return any(self.ledger.was_sent(key, first_id) for key, first_id in copies)

    def _take_back(self, stored: StoredSession, progress: SessionProgress) -> None:
        for number, event, _, first_id in self.reader.withdrawn_responses(stored, progress.withdrawn_through):
            progress.withdrawn_through = max(number, progress.withdrawn_through)
            if self.ledger.was_sent(stored.session.key, first_id) and self._is_in_time(event.ts):
                as_sent = replace(event, id=first_id)
                self._correct(as_sent, Spending(), f"w{number}", 0, as_sent)

    def _correct(
        self, event: TimelineEvent, spending: Spending, change: object, rank_in_time: int, as_sent: TimelineEvent
    ) -> None:
        """Send the difference between that spending and what was sent. `change` makes the new event's id unique."""
        if difference := self.ledger.update_spending(event.session.key, event.id, spending):
            correction = replace(event, id=f"{event.id}+{change}", duration_s=None, body=None, data=rate_terms(event))
            if spending:
                correction.data = {
                    **correction.data,
                    **{k: v for k, v in event.data.items() if k in CONTEXT_ATTRIBUTES},
                }
            correction.detail = "A change to this response's count"
            self.write(_with_spending(correction, difference), rank_in_time, as_sent)

    def add_session(self, stored: StoredSession, progress: SessionProgress) -> float | None:
        """Correct the session's sums where they do not come from its responses."""
        self._take_back(stored, progress)
        summary, key = stored.summary, stored.session.key
        recorded = Recorded() if stored.replaced or summary.has_log else summary.recorded
        wanted = dict.fromkeys(self.ledger.items_with_spending(key) if stored.replaced else (), Spending())
        ts = recorded.ts or progress.spending_ts or summary.active_at
        if recorded.ts or progress.spending_ts is not None:
            progress.spending_ts = ts
            wanted[_SESSION_ITEM] = Spending(Tokens(*recorded.tokens or ()), recorded.price or 0)
        if not self._is_in_time(ts):
            return None
        differences = (self.ledger.update_spending(key, item, spending) for item, spending in wanted.items())
        if difference := sum(differences, Spending()):
            if progress.spending_model is UNSET:
                progress.spending_model = next(iter(summary.models()), None)
            detail = "Spending that another tool recorded" if recorded.ts else "Spending that is now counted elsewhere"
            event_id = f"sum+{self.reader.queries.revision}"
            event = TimelineEvent(stored.session, event_id, ts, "usage", detail=detail, model=progress.spending_model)
            self.write(_with_spending(event, difference))
        return None
