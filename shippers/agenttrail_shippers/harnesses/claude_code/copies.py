"""Notice the signs that a record was copied from another session's transcript.

Forks, `/branch`, sessions sent to the background and some helpers open with another transcript's records, under their
own session id. The store finds those by comparing logs. These signs only help it to tell which log was the first:

- `/branch` puts `forkedFrom` on every copy, and newer releases put the origin's id on replies as `requestSessionId`.
- A fork writes its `queue-operation`, or the snapshots of all its prompts, before the copies, which are older.
- A session that is sent to the background puts `sessionKind` on every record, and copies no bookkeeping.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from agenttrail.times import parse_time
from agenttrail_shippers.values import Record, mapping, text

_DATED_BOOKKEEPING = ("queue-operation", "file-history-snapshot")
_SLACK_S = 1  # A prompt's own snapshot is a little newer than the prompt.


def origin_of(record: Record) -> str:
    """Return the id of the session that the record says it was copied from, if any."""
    if "forkedFrom" not in record and "requestSessionId" not in record:
        return ""
    origin = text(mapping(record.get("forkedFrom")).get("sessionId")) or text(record.get("requestSessionId"))
    return "" if origin == record.get("sessionId") else origin


class _Latest(NamedTuple):
    """The latest event of a kind. It is saved as a list."""

    ts: float
    record: str
    rank: int


@dataclass
class CopySigns:
    opened_at: float = 0  # The file was not written before this.
    has_input: bool = False  # A `user` record has been seen, so the file's opening is over.
    has_bookkeeping: bool = False
    latest: dict[str, _Latest] = field(default_factory=dict)

    def rank_in_time(self, kind: str, ts: float, record: str) -> int:
        """Return how many earlier events of this kind have the same time, as all the copies of release 1.0 do."""
        last = self.latest.get(kind)
        rank = last.rank + (record != last.record) if last and last.ts == ts else 0
        self.latest[kind] = _Latest(ts, record, rank)
        return rank

    def note(self, record: Record) -> None:
        kind = record.get("type")
        if kind == "user":
            self.has_input = True
        elif kind in _DATED_BOOKKEEPING:
            self.has_bookkeeping = True
            if not self.has_input:
                written = record.get("timestamp") or mapping(record.get("snapshot")).get("timestamp")
                self.opened_at = max(self.opened_at, parse_time(written) or 0)

    def is_from_a_fork(self, record: Record, ts: float) -> bool:
        return ts < self.opened_at - _SLACK_S or bool(origin_of(record))

    def is_from_a_handover(self, record: Record) -> bool:
        return record.get("sessionKind") == "bg" and not self.has_bookkeeping
