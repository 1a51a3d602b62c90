"""Join a subagent whose id is scoped to its family to what was stored under its id alone, as release 0.1.0 did.

The stored session keeps its key, and so its bookmarks and the events of other routes. If two parents' subagents
shared it, it stays with the parent that it names, and gives up the other's events as they are reported again.
"""

import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from agenttrail.events import Session, TimelineEvent


class Joined(NamedTuple):
    events: Sequence[TimelineEvent]
    misplaced: dict[str, list[str]]  # By a stored session's key: the ids of events that are another subagent's.


def unscoped(session: Session) -> Session:
    return replace(session, family_scope=None)


def join(db: sqlite3.Connection, events: Sequence[TimelineEvent]) -> Joined:
    select, roots = "SELECT root_key FROM sessions WHERE key = ?", {}
    for session in {event.session for event in events if event.session.family_scope}:
        if row := db.execute(select, (unscoped(session).key,)).fetchone():
            roots[session] = unscoped(session), row[0]
    if not roots:
        return Joined(events, {})
    joined, misplaced = [], dict[str, list[str]]()
    for event in events:
        stored, root_key = roots.get(event.session, (None, None))
        if stored and root_key != stored.root_key and event.kind != "session_start":
            misplaced.setdefault(stored.key, []).append(event.id)
        joined.append(replace(event, session=stored) if stored and root_key == stored.root_key else event)
    return Joined(joined, misplaced)
