"""In a search of sessions, a session's labels can stand for any term. The other terms are left for its events."""

from typing import NamedTuple

from agenttrail_collector.database.matching import Query
from agenttrail_collector.sessions.rows import SessionRow

_LABELS = ("session_id", "harness", "agent", "ticket", "project", "host", "state", "outcome", "category")


class Remainder(NamedTuple):
    """What is left of a search. A title mostly quotes a prompt, so the terms in it are worth looking for too."""

    whole: Query
    beyond_labels: Query
    beyond_title: Query

    @classmethod
    def of(cls, query: Query, row: SessionRow) -> "Remainder":
        labels = "\n".join([*(str(row.get(name) or "") for name in _LABELS), *row["models"]])
        beyond_labels = query.left_by(labels)
        return cls(query, beyond_labels, beyond_labels.left_by(row["title"] or ""))

    def searches(self) -> list[str]:
        """Return what to try in turn for the session's hits."""
        left = dict.fromkeys(each.typed for each in (self.beyond_labels, self.beyond_title) if each.terms)
        return [*left] or [self.whole.typed]
