"""Keep what the rows of the sessions at work are made from, so that a list reads only those that have changed.

Whatever changes a source raises the revision of a session in its family, or takes a session out of that family.
"""

import json
import sqlite3
from collections.abc import Sequence

from agenttrail_collector.sessions.rows import RowSource, row_sources

_MOST_KNOWN = 1000
_VERSIONS = """SELECT json_group_array(json_array(number,
        (SELECT count(*) || ' ' || max(revision) FROM sessions AS kin WHERE kin.root_key = sessions.root_key)))
    FROM sessions WHERE number IN (SELECT value FROM json_each(?))"""


class KnownSources:
    """It serves views of what one store has committed, on any threads."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[str, RowSource]] = {}  # It is replaced whole, so threads need no lock.

    def of(self, db: sqlite3.Connection, numbers: Sequence[int]) -> dict[int, RowSource]:
        if len(numbers) > _MOST_KNOWN:
            return row_sources(db, numbers)
        known = self._known
        versions: dict[int, str] = dict(json.loads(db.execute(_VERSIONS, [json.dumps(numbers)]).fetchone()[0]))
        if changed := [each for each, version in versions.items() if each not in known or known[each][0] != version]:
            if len(known.keys() | changed) > _MOST_KNOWN:
                known = {number: known[number] for number in known.keys() & versions.keys()}
            read = row_sources(db, changed)
            self._known = known = known | {number: (versions[number], source) for number, source in read.items()}
        return {number: known[number][1] for number in versions}
