"""Tell apart the calls or responses that share an id, as they do with some models and relays.

The first use of an id keeps it, so that hooks and telemetry name the same thing. A later use gets a suffix that comes
from its place in the log, so reading that place again gives the same id.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from agenttrail.ids import digest_number
from agenttrail.pairing import REUSED

_MOST_RECENT = 64
_MOST_STEMS = 256
_RANDOM = re.compile(r"[A-Za-z0-9]{12}")
_DIGITS = "0123456789"


class _Uses(NamedTuple):
    """It is saved as a list. Places and responses are digests."""

    first_place: int | None  # None if the first use has been forgotten.
    response: int
    open: list[str]  # The suffixes of that response's uses that have no result. The last one stays.


def _stem_and_count(logged_id: str) -> tuple[str, int]:
    stem = logged_id.rstrip(_DIGITS)
    return stem, int(logged_id[len(stem) :][-9:] or 0)


@dataclass
class ReusedIds:
    recent: dict[str, _Uses] = field(default_factory=dict)
    # An id such as `Bash:7` can come again much later, so each stem keeps the highest count that has left `recent`.
    counted: dict[str, int] = field(default_factory=dict)

    def new(self, logged_id: str, response: object, place: object = "") -> str:
        """Return the id of its own for a use in that response. `place` tells apart several uses in one response."""
        at = digest_number(response, place)
        in_response = at if place == "" else digest_number(response, "")
        if uses := self.recent.pop(logged_id, None):
            first_place, still_open = uses.first_place, uses.open if uses.response == in_response else []
        else:
            first_place, still_open = None if self._was_counted(logged_id) else at, []
        suffix = "" if at == first_place else f"{REUSED}{at:x}"
        self.recent[logged_id] = _Uses(
            first_place, in_response, still_open if suffix in still_open else [*still_open, suffix]
        )
        if len(self.recent) > _MOST_RECENT:
            self._forget(next(iter(self.recent)))
        return logged_id + suffix

    def current(self, logged_id: str) -> str:
        """Return the id of the use that a later record means: the first of the latest response that has no result."""
        uses = self.recent.get(logged_id)
        return logged_id + uses.open[0] if uses and uses.open else logged_id

    def answered(self, logged_id: str) -> str:
        """Do as `current` does, for the record that holds the result."""
        own_id = self.current(logged_id)
        if (uses := self.recent.get(logged_id)) and len(uses.open) > 1:
            del uses.open[0]
        return own_id

    def _was_counted(self, logged_id: str) -> bool:
        if not self.counted:
            return False
        stem, count = _stem_and_count(logged_id)
        return count <= self.counted.get(stem, -1)

    def _forget(self, logged_id: str) -> None:
        del self.recent[logged_id]
        if not _RANDOM.search(logged_id):
            stem, count = _stem_and_count(logged_id)
            self.counted[stem] = max(count, self.counted.pop(stem, 0))
            if len(self.counted) > _MOST_STEMS:
                del self.counted[next(iter(self.counted))]
