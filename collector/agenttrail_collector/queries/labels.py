"""In a search of sessions, a session's labels can stand for any term. The other terms are left for its events."""

from operator import itemgetter
from typing import NamedTuple

from agenttrail_collector.database.matching import Query
from agenttrail_collector.queries.facets import PLACES
from agenttrail_collector.sessions.rows import SessionRow

_labels = itemgetter("session_id", "harness", "agent", "ticket", "project", *PLACES, "state", "outcome", "category")


class Remainder(NamedTuple):
    """What is left of a search. A title mostly quotes a prompt, so the terms in it are worth looking for too."""

    whole: Query
    beyond_labels: Query
    beyond_title: Query

    @classmethod
    def of(cls, query: Query, row: SessionRow) -> "Remainder":
        labels = "\n".join([*filter(None, _labels(row)), *row["models"]])
        beyond_title = query.left_by(f"{row['title'] or ''}\n{labels}")
        return cls(query, query if beyond_title == query else query.left_by(labels), beyond_title)

    def searches(self) -> list[str]:
        """Return what to try in turn for the session's hits."""
        left = dict.fromkeys(each.typed for each in (self.beyond_labels, self.beyond_title) if each.terms)
        return [*left] or [self.whole.typed]
