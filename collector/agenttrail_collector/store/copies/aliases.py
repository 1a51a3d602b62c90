"""Give one fact to the events that have one alias.

Some copies of a record keep its time and get a new id, and others keep its id and get a new time. No single number
names it in both, so a parser makes the fact from the one and the alias from the other. The first fact is kept.
"""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import replace

from agenttrail.events import TimelineEvent


def resolved(db: sqlite3.Connection, events: Sequence[TimelineEvent]) -> Sequence[TimelineEvent]:
    """Return the events with the facts that their aliases stand for, and without the aliases."""
    if not (named := [(each.alias, each.fact, each.session.key) for each in events if each.alias and each.fact]):
        return events
    db.executemany("INSERT OR IGNORE INTO aliases VALUES (?, ?, ?)", named)
    select = "SELECT alias, fact FROM aliases WHERE alias IN (SELECT value FROM json_each(?))"
    facts = dict(db.execute(select, (json.dumps([alias for alias, *_ in named]),)))
    return [replace(each, fact=facts.get(each.alias), alias=None) if each.alias else each for each in events]
