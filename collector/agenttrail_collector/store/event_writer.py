"""Write one batch of events inside the store's transaction, with their sessions' summaries."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple

from agenttrail.events import PLACE_FIELDS, Session, TimelineEvent, merge
from agenttrail.settings import Price
from agenttrail_collector.changes import tracking
from agenttrail_collector.database import withdrawn
from agenttrail_collector.database.event_codec import COLUMNS, EventCodec, NewRow, has_text
from agenttrail_collector.database.session_codec import pack_session
from agenttrail_collector.sessions import places, snapshots
from agenttrail_collector.sessions.loops import FailureHasher
from agenttrail_collector.sessions.prices import price
from agenttrail_collector.sessions.summary import StoredSession, Summary, pack_summary, stored_session
from agenttrail_collector.spending import bookkeeping
from agenttrail_collector.store import mending, turn_ends
from agenttrail_collector.store.copies import aliases, forks, repeated_history, short_ids
from agenttrail_collector.store.copies.deduplication import EventKey, Retired, deduplicate, key_of

_INSERT_FAMILY = """INSERT INTO families SELECT root_key, max(max(sessions.active_at, coalesce(seen_at, 0))), ?
    FROM sessions LEFT JOIN links ON session_key = key LEFT JOIN recordings ON recordings.number = recording
    WHERE root_key = ? GROUP BY 1"""
# The fields of a session that these routes may overwrite. They only fill in the others. Other routes overwrite all.
_MAY_OVERWRITE = {"otlp": ("agent", "ticket"), "hook": ("agent", "ticket"), "record": ()}
_SESSION_FIELDS = [each.name for each in fields(Session) if each.name not in PLACE_FIELDS]
_ANY_SESSION = Session("", "")


class Change(NamedTuple):
    """An event as it is now stored, and what it replaces. Prices are in billionths of a US dollar."""

    event: TimelineEvent
    price: int | None
    old: TimelineEvent | None = None
    old_price: int | None = None


class _Row(NamedTuple):
    """An event as it was stored."""

    number: int
    event: TimelineEvent
    price: int | None
    first_id: str


def _described(session: Session, events: Sequence[TimelineEvent]) -> Session:
    """Return the session with what the events say about it."""
    for reported, route in dict.fromkeys((event.session, event.route) for event in events):
        may_overwrite = _MAY_OVERWRITE.get(route)
        updates = {
            name: value
            for name in _SESSION_FIELDS
            if (value := getattr(reported, name))
            and (may_overwrite is None or name in may_overwrite or not getattr(session, name))
        }
        session = replace(session, **updates)
    return session


@dataclass
class EventWriter:
    db: sqlite3.Connection
    revision: int  # The one that the store will have, if anything changes.
    now: float
    prices: Mapping[str, Price]
    failure_hasher: FailureHasher
    changes: list[Change] = field(default_factory=list)
    _moved: dict[EventKey, _Row] = field(default_factory=dict)  # The retired events, by the event that each became.
    _removed: dict[int, list[int]] = field(default_factory=dict)  # By session: the events whose texts are still to go.
    _spent: dict[int, list[bookkeeping.Tally]] = field(default_factory=dict)  # By session, until it is saved.

    def __post_init__(self) -> None:
        self._codec = EventCodec(self.db)

    def write(self, events: Sequence[TimelineEvent]) -> bool:
        """Return whether anything changed."""
        events, misplaced = short_ids.join(self.db, aliases.resolved(self.db, events))
        for key, ids in misplaced.items():
            if (stored := stored_session(self.db, key)) and self._withdraw(stored, ids, are_mistakes=True):
                self._save(stored, stored.session)
        batch = deduplicate(self.db, events)
        self._retire(batch.retired)
        last_number = self._last_number()
        by_session: dict[str, list[TimelineEvent]] = {}
        read_until: dict[str, float] = {}  # By family, because a parser may find that an event was a subagent's.
        for event in batch.events:
            by_session.setdefault(event.session.key, []).append(event)
            if event.edition:
                read_until[event.session.root_key] = max(event.ts, read_until.get(event.session.root_key, 0))
        changed = [
            self._write_session(members, read_until.get(members[0].session.root_key)) for members in by_session.values()
        ]
        if any(changed):
            self._count_once(repeated_history.decide(self.db, last_number))
        self._remove_texts()
        return any(changed) or bool(batch.retired)

    def decide_more(self) -> None:
        """Take the next step in choosing among copies, after a write that left too many to go through at once."""
        self._count_once(repeated_history.decide_more(self.db))
        self._remove_texts()

    def _remove_texts(self) -> None:
        for session_number, numbers in self._removed.items():
            self._codec.texts.remove(session_number, numbers)

    def _last_number(self) -> int:
        select = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'events'"
        return int(self.db.execute(select).fetchone()[0])

    def _stored(self, session_number: int) -> StoredSession:
        (key,) = self.db.execute("SELECT key FROM sessions WHERE number = ?", (session_number,)).fetchone()
        stored = stored_session(self.db, key)
        assert stored, "its key was just read"
        return stored

    def _count_once(self, verdict: repeated_history.Verdict) -> None:
        """Withdraw the events that repeat another session's, and bring back those that turned out to be the first."""
        select = f"SELECT {COLUMNS} FROM events WHERE session = ? AND id = ?"
        bodies: dict[int, dict[str, str | None]] = {number: {} for number in verdict.sessions}
        for claim, shown in verdict.to_show.items():
            row = self.db.execute(select, (shown.session, shown.id)).fetchone()
            bodies[claim.session][claim.id] = self._codec.unpack(_ANY_SESSION, row).body
        losers: dict[int, list[str]] = {number: [] for number in verdict.sessions}
        for claim in verdict.to_withdraw:
            losers[claim.session].append(claim.id)
        lost: list[_Row] = []
        sessions = [self._stored(number) for number in sorted(verdict.sessions)]
        for stored in sessions:
            number, session, summary, _ = stored
            lost += self._withdraw(stored, losers[number])
            returning = withdrawn.with_ids(self.db, number, session, bodies[number])
            if winners := [replace(row.event, body=bodies[number][row.event.id]) for row in returning]:
                self._write_events(number, summary, winners)
        for stored in sessions:  # A session's origin is known only once all the events are in their places.
            number, session, summary, _ = stored
            if opening := list(forks.redated(self.db, number, session)):
                self._write_events(number, summary, opening, overwrite=True)
            forks.hide_if_copied_whole(self.db, number, session)
            if losers[number] or bodies[number] or opening:
                self._save(stored, session)
        if lost:
            self._report_once(lost)

    def _report_once(self, lost: Sequence[_Row]) -> None:
        """Leave withdrawn events out of the changes. An event that took a stored one's place replaces it there."""
        gone = {key_of(row.event) for row in lost}
        new = {key_of(change.event) for change in self.changes if not change.old}
        stood_in = {row.event.fact: row for row in lost if key_of(row.event) not in new}
        self.changes = [
            change._replace(old=row.event, old_price=row.price) if (row := stood_in.get(change.event.fact)) else change
            for change in self.changes
            if key_of(change.event) not in gone
        ]

    def _withdraw(self, stored: StoredSession, ids: Sequence[str], are_mistakes: bool = False) -> list[_Row]:
        rows = self._rows(stored.number, stored.session, ids) if ids else []
        for row in rows:
            self._remove(stored.number, stored.summary, row)
            event = replace(row.event, fact=None) if are_mistakes else row.event
            withdrawn.add(self.db, stored.number, event, row.price, row.first_id)
        return rows

    def _bring_back(self, session_number: int, arrived: dict[str, TimelineEvent], session: Session) -> dict[str, _Row]:
        """Merge what arrived for withdrawn events with them, and return those rows. Only a log can bring one back."""
        rows = {}
        for row in withdrawn.with_ids(self.db, session_number, session, arrived):
            event = arrived.pop(row.event.id)
            if mending.is_newer(event, row.event) or (event.route == "log" and row.event.fact):
                arrived[event.id], rows[event.id] = merge(row.event, event), _Row(*row)
                withdrawn.remove(self.db, row)
        return rows

    def _rows(self, session_number: int, session: Session, ids: Iterable[str]) -> list[_Row]:
        query = f"""SELECT number, price, coalesce(first_id, id), {COLUMNS} FROM events
            WHERE session = ? AND id IN (SELECT value FROM json_each(?))"""
        rows = self.db.execute(query, (session_number, json.dumps([*ids])))
        return [_Row(number, self._codec.unpack(session, row), cost, first_id) for number, cost, first_id, *row in rows]

    def _tally(self, session_number: int, summary: Summary, change: bookkeeping.Tally) -> None:
        summary.tally(*change)
        if change[0].tokens:
            self._spent.setdefault(session_number, []).append(change)

    def _remove(self, session_number: int, summary: Summary, row: _Row) -> None:
        self._tally(session_number, summary, (row.event, row.price, -1))
        self.db.execute("DELETE FROM events WHERE number = ?", (row.number,))
        if has_text(row.event):
            self._removed.setdefault(session_number, []).append(row.number)

    def _retire(self, retired: Sequence[Retired]) -> None:
        by_session: dict[str, dict[str, EventKey | None]] = {}
        for event, successor in retired:
            by_session.setdefault(event.session.key, {})[event.id] = successor
        for key, successors in by_session.items():
            stored = stored_session(self.db, key)
            assert stored, "a retired event was read from its session"
            for row in self._rows(stored.number, stored.session, successors):
                self._remove(stored.number, stored.summary, row)
                if successor := successors[row.event.id]:
                    self._moved[successor] = row
            self._save(stored, stored.session)

    def _new_session(self, reported: Session) -> StoredSession:
        (number,) = self.db.execute("SELECT coalesce(max(number), 0) + 1 FROM sessions").fetchone()
        return StoredSession(number, reported.identity, Summary())

    def _save(self, stored: StoredSession, session: Session) -> None:
        """Save a session's summary after its events have changed, and its description as `session`."""
        db, number, summary = self.db, stored.number, stored.summary
        has_worked = tracking.update(db, self._codec, number, summary.tallied())
        if db.execute("SELECT 1 FROM events WHERE session = ?", (number,)).fetchone():
            summary.refresh(db, number, session, self.failure_hasher)
        else:
            snapshots.forget(db, number)
        session = summary.named(session)
        turn_ends.update(db, self._codec, number, session, self.now - summary.active_at, self.now)
        bookkeeping.count_session(db, session, summary, self._spent.pop(number, ()))
        keys = (number, session.key, session.root_key, session.id)
        contents = (self.revision, summary.active_at, pack_session(session), pack_summary(summary))
        db.execute("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*keys, *contents))
        self._update_families({stored.session.root_key, session.root_key})
        for each in {stored.session, session} if has_worked or session != stored.session else ():
            tracking.outdate_ancestors(db, each, self.revision)

    def _update_families(self, root_keys: Iterable[str]) -> None:
        for root_key in root_keys:
            self.db.execute("DELETE FROM families WHERE root_key = ?", (root_key,))
            self.db.execute(_INSERT_FAMILY, (self.now, root_key))

    def _place_subagents(self, root: Session) -> None:
        select = "SELECT key FROM sessions WHERE root_key = ? AND json_extract(about, '$.repository') IS NULL"
        for (key,) in self.db.execute(select, (root.key,)).fetchall():
            if subagent := stored_session(self.db, key):
                self._save(subagent, places.inherited(subagent.session, root))

    def _write_session(self, events: Sequence[TimelineEvent], read_until: float | None) -> bool:
        """Write the events of one session, and return whether anything changed."""
        db, reported = self.db, events[0].session
        stored = stored_session(db, reported.key) or self._new_session(reported)
        number, summary = stored.number, stored.summary
        session = places.placed(summary.named(_described(stored.session, events)), summary, events)
        if session.root_id and not session.repository and (root := stored_session(db, session.root_key)):
            session = places.inherited(session, root.session)
        changed = self._write_events(number, summary, events) or session != stored.session
        mistakes = mending.left_behind(db, number, read_until) if read_until else []
        if changed or mistakes:
            self._withdraw(stored, mistakes, are_mistakes=True)
            self._save(stored, session)
        else:
            self._update_families([session.root_key])
        if session.repository and not (stored.session.repository or session.root_id):
            self._place_subagents(session)
        stand_ins = {key for event in events if event.data and (key := event.typed_data["replaces"])} - {session.key}
        db.executemany("INSERT OR IGNORE INTO replaced VALUES (?, ?)", ((key, session.key) for key in stand_ins))
        return changed or bool(mistakes)

    def _write_events(
        self, session_number: int, summary: Summary, events: Sequence[TimelineEvent], overwrite: bool = False
    ) -> bool:
        """An event that changes is removed and inserted again, so that it gets a new number."""
        arrived: dict[str, TimelineEvent] = {}
        for event in events:
            arrived[event.id] = merge(arrived[event.id], event) if event.id in arrived else event
        moved = self._moved
        replaced = {event.id: moved[key_of(event)] for event in events if key_of(event) in moved} if moved else {}
        replaced |= self._bring_back(session_number, arrived, events[0].session) if summary.active_at else {}
        for old in self._rows(session_number, events[0].session, arrived) if summary.active_at else ():
            new = arrived[old.event.id]
            if new.kind == "session_start" and mending.is_newer(new, old.event):
                mending.begin(self.db, session_number, new, old.event)
            new = arrived[new.id] = new if overwrite else merge(old.event, forks.as_dated_before(new, old.event))
            if replace(new, session=old.event.session) == old.event and price(new, self.prices) == old.price:
                del arrived[new.id]
            else:
                replaced[new.id] = old
                self._remove(session_number, summary, old)
        rows = []
        for number, event in enumerate(arrived.values(), self._last_number() + 1):
            cost, was = price(event, self.prices), replaced.get(event.id)
            self._tally(session_number, summary, (event, cost, 1))
            self.changes.append(Change(event, cost, was.event, was.price) if was else Change(event, cost))
            first_id = was.first_id if was and was.first_id != event.id else None
            rows.append(NewRow(number, event, cost, first_id))
        self._codec.insert(session_number, rows)
        return bool(rows)
