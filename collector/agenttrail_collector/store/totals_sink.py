"""A sink for logs that are older than the retention. It counts what they spent, and keeps nothing else of them."""

from collections.abc import Sequence

from agenttrail.events import TimelineEvent
from agenttrail.sending.sink import ShipperReport, StoreInfo
from agenttrail_collector.spending.bookkeeping import count_without_storing
from agenttrail_collector.store.writer import Store


class TotalsSink:
    def __init__(self, store: Store) -> None:
        self._store = store

    def store_info(self) -> StoreInfo:
        with self._store.readers.view() as db:
            (totals_s,) = db.execute("SELECT totals_s FROM store").fetchone()
        return StoreInfo(f"{self._store.store_info().identity}.{totals_s:.0f}", totals_s)

    def send(self, events: Sequence[TimelineEvent]) -> dict[str, int]:
        with self._store.writing() as db:
            changes = db.total_changes
            count_without_storing(db, events, self._store.prices)
            if db.total_changes != changes:
                db.execute("UPDATE store SET revision = revision + 1")  # An open page shows it at once.
        return {}

    def report(self, report: ShipperReport) -> None:
        """The shipper of the recent logs reports on the same folders."""
