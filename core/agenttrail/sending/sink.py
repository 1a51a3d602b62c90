"""The seam between a shipper and the collector, whether they share a process or not."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Protocol

from agenttrail.events import TimelineEvent
from agenttrail.terminal import TerminalRecord
from agenttrail.times import DAY_S

_REACH_STEP_S = 30 * DAY_S


@dataclass(frozen=True)
class StoreInfo:
    """The store behind a sink. Checkpoints hold for one `identity`, and when it changes everything is read again."""

    identity: str
    retention_s: float


@dataclass
class FolderReport:
    """One place that a shipper searched."""

    source: str
    path: str
    exists: bool
    files: int = 0
    too_old: int = 0
    newest_too_old: float | None = None
    oldest_too_old: float | None = None

    def count_too_old(self, active_at: float) -> None:
        self.too_old += 1
        self.newest_too_old = max(active_at, self.newest_too_old or active_at)
        self.oldest_too_old = min(active_at, self.oldest_too_old or active_at)


def reach_s(folders: Iterable[FolderReport], now: float) -> float | None:
    """Return a length of time that reaches back to every log that was too old, with at least a day to spare."""
    # A shipper of release 0.1.0 reports only the newest.
    times = [each.oldest_too_old or each.newest_too_old or 0 for each in folders if each.too_old]
    if not times:
        return None
    age_s = now - min(now, max(0, min(times)))  # A report from the network may hold any number.
    return ceil((age_s + DAY_S) / _REACH_STEP_S) * _REACH_STEP_S


@dataclass
class Skipped:
    """Records left out or cut, for one reason, with one of the files that they are in."""

    source: str
    reason: str
    count: int
    example: str
    whole_files: bool = False  # It counts files that give no session, and not records.


@dataclass
class ShipperReport:
    host: str
    folders: list[FolderReport] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    bytes_total: int = 0
    bytes_done: int = 0


class Sink(Protocol):
    """Each method raises `Unavailable` when the same call may succeed later."""

    def store_info(self) -> StoreInfo: ...

    def send(self, events: Sequence[TimelineEvent]) -> dict[str, int]:
        """Store clean events durably, and return how many were refused for good, by reason. Resending is harmless."""

    def report(self, report: ShipperReport) -> None:
        """Tell the collector where this shipper looked and what it skipped."""


class TerminalSink(Sink, Protocol):
    def send_terminal(self, records: Sequence[TerminalRecord]) -> None:
        """Store masked records durably. Resending is harmless."""
