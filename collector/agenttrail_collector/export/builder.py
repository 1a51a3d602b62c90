"""Rows of the store on their way into requests. A subclass knows one kind of destination."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from agenttrail.bookmarks import Bookmark
from agenttrail.events import TimelineEvent, Tokens
from agenttrail_collector.export.ledger import Ledger, Parcel
from agenttrail_collector.export.reader import Feed, Stored, StoredEvent, StoredRecord, View
from agenttrail_collector.export.withholding import without_text
from agenttrail_collector.sessions.prices import BILLION
from agenttrail_collector.sessions.summary import Recorded, StoredSession, counted_tokens

Memory = dict[str, Any]  # What a visit to a session leaves for the next.

LIVE_S = 300
# For a better one.
_COPY_WAIT_S = 3
_OLD_COPY_WAIT_S = 60
_FUTURE_S = 540  # Loki takes 10 minutes.
_NOTHING = [*Tokens(), 0]


def spending(event: TimelineEvent, price: int | None) -> list[int] | None:
    """Return the tokens and then the price that the event adds to its session's row."""
    return [*tokens, price or 0] if (tokens := counted_tokens(event)) else None


def _spending_event(event: TimelineEvent, spent: Sequence[int] | None) -> TimelineEvent:
    if spent is None:
        return replace(event, tokens=None, cost_usd=None)
    return replace(event, tokens=Tokens(*spent[:-1]), cost_usd=spent[-1] / BILLION if spent[-1] else None)


class Batch(ABC):
    feeds: ClassVar[Sequence[Feed]]
    path: ClassVar[str]  # Where its first kind of request goes.
    gather_s: ClassVar[float] = 0.05  # The least time between two looks at the store, so that changes gather.
    visit_delay_s: ClassVar[float] = 0.25  # From a change in a live session to the visit that it causes.

    def __init__(self, view: View, ledger: Ledger, with_text: bool) -> None:
        self.view, self.ledger, self.with_text = view, ledger, with_text
        self.dropped: Counter[str] = Counter()

    def wait_s(self, stored: Stored) -> float:
        """Return how long to hold a row back."""
        return 0

    @abstractmethod
    def add_event(self, stored: StoredEvent) -> None: ...

    def add_record(self, stored: StoredRecord) -> None:
        raise NotImplementedError

    def add_bookmark(self, bookmark: Bookmark) -> None:
        raise NotImplementedError

    @abstractmethod
    def visit(self, known: StoredSession, memory: Memory) -> float | None:
        """Add what follows from a session as a whole. Return when to come back even if it does not change."""

    @abstractmethod
    def parcels(self) -> Iterator[Parcel]: ...

    def shown(self, event: TimelineEvent) -> TimelineEvent:
        return event if self.with_text else without_text(event, self.view.store_id, self.view.failure_hasher)

    def label(self, bookmark: Bookmark) -> str:
        """A label starts as the opening of its event's text."""
        return bookmark.label if self.with_text else "Bookmark"


class OnceBatch(Batch):
    """For a destination that cannot change what it has: each event goes once, and later spending as a difference."""

    def wait_s(self, stored: Stored) -> float:
        ahead_s = stored[1].ts - self.view.now  # As when its host's clock is fast.
        if _FUTURE_S < ahead_s < self.view.queries.retention_s:
            return ahead_s
        if not isinstance(stored, StoredEvent) or stored.event.kind in ("permission_request", "state"):
            return 0
        if stored.event.is_copy and ahead_s < -LIVE_S:  # As at a start, when hooks are read before their logs.
            return _OLD_COPY_WAIT_S
        return _COPY_WAIT_S if stored.event.route in ("acp", "otlp", "hook", "record") else 0

    def _is_in_time(self, ts: float) -> bool:
        return self.view.floor <= ts <= self.view.now + _FUTURE_S

    def admits(self, ts: float) -> bool:
        """Return whether the destination would take something of this time, and count it if not."""
        if self._is_in_time(ts):
            return True
        kept_then = ts >= self.ledger.fact("caught_up_at") - self.view.queries.retention_s
        self.dropped["future" if ts > self.view.now else "expired" if kept_then else "too_old"] += 1
        return False

    @abstractmethod
    def write(self, event: TimelineEvent, rank_in_time: int = 0, corrects: TimelineEvent | None = None) -> None:
        """Add an event that was not sent before, or a difference to the spending of one that was."""

    def changed(self, event: TimelineEvent) -> None:
        """Take note of a change to an event that was sent, other than in its spending."""

    def add_event(self, stored: StoredEvent) -> None:
        event, key = stored.event, stored.event.session.key
        known = self.view.session(key)
        if not known or known.replaced or not self.admits(event.ts):
            return
        spent = spending(event, stored.price)
        if event.kind == "usage":  # Its span's id comes from this one, and a difference must find that span.
            event = replace(event, id=stored.first_id)
            root = event.session.root_key
            if event.id != stored.event.id and root != key and (first_home := self.view.session(root)):
                # Telemetry names only the top session, so the copy may have been counted there.
                self._recount(replace(event, session=first_home.session, turn_id=None), stored, _NOTHING)
        if self.ledger.first_time(key, stored.first_id):
            spent = spent and self.ledger.swap_spent(key, stored.first_id, spent)
            self.write(_spending_event(self.shown(event), spent), stored.rank_in_time)
        elif event.kind == "usage":
            self._recount(event, stored, spent or _NOTHING)
        else:
            self.changed(self.shown(event))

    def _recount(self, event: TimelineEvent, stored: StoredEvent, spent: Sequence[int]) -> None:
        if any(more := self.ledger.swap_spent(event.session.key, event.id, spent)):
            difference = replace(event, id=f"{event.id}+{stored.number}", duration_s=None, body=None, data={})
            difference.detail = "A change to this response's count"
            self.write(_spending_event(difference, more), stored.rank_in_time, event)

    def visit(self, known: StoredSession, memory: Memory) -> float | None:
        """Make the session's sums right where they do not come from its responses."""
        summary, key = known.summary, known.session.key
        recorded = Recorded() if known.replaced or summary.has_log else summary.recorded
        wanted = dict.fromkeys(self.ledger.spenders(key) if known.replaced else (), _NOTHING)
        ts = recorded.ts or memory.get("recorded_at") or summary.active_at
        if recorded.ts or "recorded_at" in memory:
            memory["recorded_at"] = ts
            wanted[""] = [*(recorded.tokens or Tokens()), recorded.price or 0]
        if self._is_in_time(ts):
            differences = [self.ledger.swap_spent(key, own, spent) for own, spent in wanted.items()]
            if any(more := [sum(amounts) for amounts in zip(*differences, strict=True)]):
                model = memory.setdefault("model", next(iter(summary.models()), None))
                detail = (
                    "Spending that another tool recorded" if recorded.ts else "Spending that is now counted elsewhere"
                )
                event = TimelineEvent(
                    known.session, f"sum+{self.view.queries.revision}", ts, "usage", detail=detail, model=model
                )
                self.write(_spending_event(event, more))
        return None
