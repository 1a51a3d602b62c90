"""Keep out of the store what a person has had it forget. The tables hold only digests: of sessions, and of facts.

A forgotten session's later events still count in the totals. Another log's copies of its events are left out too.
"""

import json
import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from agenttrail.events import TimelineEvent
from agenttrail.settings import Price
from agenttrail.terminal import TerminalRecord
from agenttrail.times import LATEST, microseconds
from agenttrail_collector.spending.bookkeeping import count_without_storing
from agenttrail_collector.store.copies import aliases
from agenttrail_collector.terminals.recording_store import write_links

_GIVEN = "(SELECT value FROM json_each(?))"
_SHOWINGS = f"""SELECT number, id, session_key, since, lead(since) OVER in_order, row_number() OVER in_order
    FROM recordings JOIN links ON recording = number WHERE id IN {_GIVEN}
    AND (NOT own OR NOT EXISTS (SELECT 1 FROM links WHERE recording = number AND NOT own))
    WINDOW in_order AS (PARTITION BY number ORDER BY since)"""


class Span(NamedTuple):
    """The part of a recording that showed a forgotten session. Its times are in microseconds."""

    number: int
    recording: str
    since: int
    before: int


def is_any(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM forgotten").fetchone())


def among(db: sqlite3.Connection, keys: Collection[str]) -> set[str]:
    return {key for (key,) in db.execute(f"SELECT key FROM forgotten WHERE key IN {_GIVEN}", [json.dumps([*keys])])}


def spans(db: sqlite3.Connection, recordings: Collection[str]) -> Iterator[Span]:
    showings = db.execute(_SHOWINGS, [json.dumps([*recordings])]).fetchall()
    gone = among(db, {key for _, _, key, *_ in showings})
    for number, recording, key, since, until, place in showings:
        if key in gone:
            yield Span(number, recording, microseconds(since) if place > 1 else 0, microseconds(until or LATEST))


def other_events(
    db: sqlite3.Connection, events: Sequence[TimelineEvent], prices: Mapping[str, Price]
) -> list[TimelineEvent]:
    """Count what forgotten sessions spent, note which terminals show them, and return the rest."""
    gone = among(db, {key for event in events for key in (event.session.key, event.session.root_key)})
    events = aliases.resolved(db, events)
    facts = json.dumps([event.fact for event in events if event.fact])
    copies = {fact for (fact,) in db.execute(f"SELECT fact FROM forgotten_facts WHERE fact IN {_GIVEN}", [facts])}
    theirs, others = [], []
    for event in events:
        if event.session.key in gone or event.session.root_key in gone:
            theirs.append(replace(event, data={**event.data, "title": ""}))
        elif event.fact not in copies:
            others.append(event)
    count_without_storing(db, theirs, prices)
    list(write_links(db, theirs))
    return others


def other_records(db: sqlite3.Connection, records: Sequence[TerminalRecord]) -> Sequence[TerminalRecord]:
    for span in spans(db, {record.recording for record in records}):
        records = [
            record
            for record in records
            if record.recording != span.recording or not span.since <= microseconds(record.ts) < span.before
        ]
    return records
