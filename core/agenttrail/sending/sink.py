"""The seam between a shipper and the collector, whether they share a process or not."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from agenttrail.events import TimelineEvent
from agenttrail.terminal import TerminalRecord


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
