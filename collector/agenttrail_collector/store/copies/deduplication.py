"""Find the events that two routes report under different ids, so that the store keeps one of each.

A pair is joined under the better route's id, and `data.copies` names the ids that it took in, so a copy that is sent
again finds its place. A pair is never parted again. Sessions that only a log reports cost one look-up a batch.
"""

import json
import sqlite3
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, get_args

from agenttrail.event_data import EventData, MatchRule, Trait, read_match_rule
from agenttrail.events import LANES, RANK, TEXT_NOT_SENT, Kind, Session, TimelineEvent, merge
from agenttrail.ids import digest
from agenttrail.pairing import CALL, QUESTION
from agenttrail.redaction import MASK
from agenttrail.times import EARLIEST, LATEST, microseconds
from agenttrail_collector.database.event_codec import COLUMNS, EventCodec
from agenttrail_collector.database.session_codec import unpack_session
from agenttrail_collector.sessions.summary import UNMATCHED

# Events of these kinds are so rare that a match may be any time away.
_RARE = ("prompt", "compaction", "error", "session_end")
_MOVE_WITH_THEIR_CALL = (CALL.closes, *QUESTION)
_LONGEST_GAP_S = 3600
_FILLER_GAP_S = 30
_NEIGHBOURS = 100  # On each side in time. It bounds the work done for each copy.
_MOST_READ = 4 * _NEIGHBOURS  # Of any route, on each side in time of an event that arrived.
_HAS_MATCH = """data LIKE '%"match"%'"""


class EventKey(NamedTuple):
    session_key: str
    id: str


class Retired(NamedTuple):
    """A stored event that has to be taken out."""

    event: TimelineEvent
    successor: EventKey | None  # The event that it became, if any.


class _Candidate(NamedTuple):
    """Two events that could be one. The likeliest sorts first."""

    texts_differ: bool
    gap_s: float
    copy: EventKey
    other: EventKey


def key_of(event: TimelineEvent) -> EventKey:
    return EventKey(event.session.key, event.id)


def _call_key(session_key: str, kind: Kind, call_id: str | None) -> EventKey:
    """Return the key of a call, or of its result or permission, whose ids all come from the call's."""
    return EventKey(session_key, digest(kind, call_id))


def _rule(event: TimelineEvent) -> MatchRule:
    return read_match_rule(event.data)


def _copies(event: TimelineEvent) -> dict[str, str]:
    return event.typed_data["copies"] or {}


def _trait(event: TimelineEvent, name: Trait) -> object:
    if name == "retried":
        return bool(event.typed_data[name])
    if name == "tokens":  # Not every route tells apart the tokens that are cached for an hour.
        return event.tokens and event.tokens._replace(cache_write_1h=0)
    value = getattr(event, name)
    return None if value == TEXT_NOT_SENT else value


def _agree(ours: object, theirs: object) -> bool:
    if ours == theirs or None in (ours, theirs) or "" in (ours, theirs):
        return True
    if not (isinstance(ours, str) and isinstance(theirs, str)):
        return False
    # Two releases can mask one text differently, so texts need only agree up to the first mask.
    return any(
        MASK in one and other.startswith(one.partition(MASK)[0]) for one, other in ((ours, theirs), (theirs, ours))
    )


def _can_pair(copy: TimelineEvent, other: TimelineEvent) -> bool:
    rule, routes = _rule(copy), {copy.route, *_copies(copy)}
    if (traits := rule["on"]) is None:
        return False
    if (within_s := rule["within_s"]) is None:
        within_s = LATEST if copy.kind in _RARE else _LONGEST_GAP_S
    in_subagent = rule["subagents"] and other.session.root_key == copy.session.key
    return bool(
        abs(copy.ts - other.ts) <= within_s
        and (other.session.key == copy.session.key or in_subagent)
        and RANK[other.route] <= RANK["hook"]
        and routes.isdisjoint({other.route, *_copies(other)})
        and rule["filler"] == _rule(other)["filler"]
        and all(_agree(_trait(copy, name), _trait(other, name)) for name in get_args(Trait) if name in traits)
    )


def _candidates(events: Iterable[TimelineEvent]) -> list[_Candidate]:
    """Return the copies and events that could be one, likeliest first: with the same text, then nearest in time."""
    by_kind: dict[str, list[TimelineEvent]] = {}
    for event in sorted(events, key=lambda event: event.ts):
        by_kind.setdefault(event.kind, []).append(event)
    found = []
    for members in by_kind.values():
        routes = {event.route for event in members}
        others = {route: [event for event in members if event.route != route] for route in routes}
        for copy in (event for event in members if _rule(event)["on"] is not None):
            at = bisect_left(others[copy.route], copy.ts, key=lambda event: event.ts)
            found += [
                _Candidate(other.detail != copy.detail, abs(other.ts - copy.ts), key_of(copy), key_of(other))
                for other in others[copy.route][max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS]
                if _can_pair(copy, other)
            ]
    return sorted(found)


def _successors(fillers: Sequence[TimelineEvent], logged: Sequence[TimelineEvent]) -> dict[EventKey, EventKey]:
    """Return the log's event that each filler stood for, so that an exporter that sent the one leaves out the other."""
    shared_ids = {each.id for each in fillers} & {each.id for each in logged}  # These need no successor.
    by_kind: dict[str, list[TimelineEvent]] = {}
    for event in sorted(logged, key=lambda event: event.ts):
        if event.id not in shared_ids:
            by_kind.setdefault(event.kind, []).append(event)
    candidates = []
    for filler in (each for each in fillers if each.id not in shared_ids):
        others = by_kind.get(filler.kind, [])
        at = bisect_left(others, filler.ts, key=lambda event: event.ts)
        for other in others[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS]:
            if (gap_s := abs(other.ts - filler.ts)) <= _FILLER_GAP_S:
                texts_differ = not _agree(_trait(filler, "detail"), _trait(other, "detail"))
                # Each route has its own words for a call, but a reply with other words is another reply.
                if not (texts_differ and filler.kind in LANES["conversation"]):
                    candidates.append(_Candidate(texts_differ, gap_s, key_of(filler), key_of(other)))
    successors: dict[EventKey, EventKey] = {}
    taken = set()
    for candidate in sorted(candidates):
        if candidate.copy not in successors and candidate.other not in taken:
            successors[candidate.copy] = candidate.other
            taken.add(candidate.other)
    return successors


def _renamed(event: TimelineEvent, session: Session, event_id: str, call_id: str | None) -> TimelineEvent:
    """Return a report under another identity, with its former id in `copies`."""
    copies = _copies(event) | {event.route: _copies(event).get(event.route, event.id)}
    copies = {route: each for route, each in copies.items() if each != event_id}
    return replace(
        event, session=session, id=event_id, call_id=call_id, data={**event.data, **EventData(copies=copies)}
    )


@dataclass
class Deduplicated:
    events: list[TimelineEvent] = field(default_factory=list)  # To be merged into the store.
    retired: list[Retired] = field(default_factory=list)  # To be taken out first.


class _Family:
    """Deduplicates one batch's events for a root session and its subagents."""

    def __init__(self, db: sqlite3.Connection, root_key: str, events: Sequence[TimelineEvent]) -> None:
        self._db, self._codec = db, EventCodec(db)
        self._retired: list[Retired] = []
        self._arrived: dict[EventKey, TimelineEvent] = {}
        for event in events:
            self._add(event)
        query = "SELECT number, about FROM sessions WHERE root_key = ? OR key IN (SELECT value FROM json_each(?))"
        rows = db.execute(query, (root_key, json.dumps([*{key.session_key for key in self._arrived}])))
        self._sessions = {number: unpack_session(description) for number, description in rows}
        self._numbers = {session.key: number for number, session in self._sessions.items()}

    def _add(self, event: TimelineEvent) -> None:
        key = key_of(event)
        self._arrived[key] = merge(self._arrived[key], event) if key in self._arrived else event

    def _select(self, where: str, *values: object) -> list[TimelineEvent]:
        query = f"SELECT session, {COLUMNS} FROM events WHERE session IN (SELECT value FROM json_each(?)) AND {where}"
        rows = self._db.execute(query, (json.dumps([*self._sessions]), *values))
        return [self._codec.unpack(self._sessions[number], row) for number, *row in rows]

    def _around(self, times: Sequence[float], where: str, *values: object) -> list[TimelineEvent]:
        """Like `_select`, but leave out the events that are not among the nearest to any of these times."""
        query = f"SELECT ts, number FROM events WHERE session IN (SELECT value FROM json_each(?)) AND {where}"
        places = sorted(self._db.execute(query, (json.dumps([*self._sessions]), *values)))
        positions = {bisect_left(places, (microseconds(ts),)) for ts in times}
        near = {number for at in positions for _, number in places[max(0, at - _MOST_READ) : at + _MOST_READ]}
        query = f"SELECT session, {COLUMNS} FROM events WHERE number IN (SELECT value FROM json_each(?))"
        rows = self._db.execute(f"{query} ORDER BY session, ts, seq", [json.dumps([*near])])
        return [self._codec.unpack(self._sessions[number], row) for number, *row in rows]

    def _stored(self, key: EventKey) -> TimelineEvent | None:
        query, number = (
            f"SELECT {COLUMNS} FROM events WHERE session = ? AND id = ?",
            self._numbers.get(key.session_key, 0),
        )
        row = self._db.execute(query, (number, key.id)).fetchone()
        return self._codec.unpack(self._sessions[number], row) if row else None

    def _merged(self, key: EventKey) -> TimelineEvent | None:
        stored, arrived = self._stored(key), self._arrived.get(key)
        return merge(stored, arrived) if stored and arrived else stored or arrived

    def _move(self, key: EventKey, session: Session, event_id: str, call_id: str | None) -> None:
        """Put what is stored and what arrived under `key` under another identity."""
        if key == (new_key := EventKey(session.key, event_id)):
            return
        if stored := self._stored(key):
            self._retired.append(Retired(stored, new_key))
        for event in filter(None, (stored, self._arrived.pop(key, None))):
            self._add(_renamed(event, session, event_id, call_id))

    def _join(self, lesser: EventKey, better: TimelineEvent, call_id: str | None) -> None:
        self._move(lesser, better.session, better.id, better.call_id or call_id)
        if better.kind == CALL.opens and call_id:
            self._move_with_call(lesser.session_key, call_id, better)

    def _move_with_call(self, session_key: str, call_id: str, call: TimelineEvent) -> None:
        for kind in _MOVE_WITH_THEIR_CALL if call.call_id else ():
            self._move(_call_key(session_key, kind, call_id), call.session, digest(kind, call.call_id), call.call_id)

    def _nearby(self) -> dict[EventKey, TimelineEvent]:
        """Return the events, as they would be stored, that could pair with those that arrived."""
        found: dict[EventKey, TimelineEvent] = {}
        for kind in {event.kind for event in self._arrived.values()}:
            times = [event.ts for event in self._arrived.values() if event.kind == kind]
            span = (EARLIEST, LATEST) if kind in _RARE else (min(times) - _LONGEST_GAP_S, max(times) + _LONGEST_GAP_S)
            has_copy = any(event.is_copy for event in self._arrived.values() if event.kind == kind)
            where = f"kind = ? AND ts BETWEEN ? AND ? {'' if has_copy else f'AND {_HAS_MATCH}'}"
            found |= {key_of(event): event for event in self._around(times, where, kind, *map(microseconds, span))}
        for key, event in self._arrived.items():
            stored = found.get(key) or self._stored(key)
            found[key] = merge(stored, event) if stored else event
        return found

    def _rejoin(self, nearby: dict[EventKey, TimelineEvent]) -> None:
        """Join the copies that an event already names: they were sent again, or another collector matched them."""
        for holder in list(nearby.values()):
            for copy_id in map(str, _copies(holder).values()):
                keys = {EventKey(holder.session.key, copy_id), EventKey(holder.session.root_key, copy_id)}
                for key in keys - {key_of(holder)}:
                    if key in nearby and nearby[key].is_copy:
                        self._join(key, holder, nearby.pop(key).call_id)

    def _follow_matched_calls(self) -> None:
        """Move a result or a permission whose call was joined to another in an earlier batch."""
        for event in [each for each in self._arrived.values() if _rule(each)["follows_call"]]:
            call = _call_key(event.session.key, CALL.opens, event.call_id)
            if event.call_id and call not in self._arrived and not self._stored(call):
                where = "kind = 'tool_call' AND ts > ? AND data LIKE ? LIMIT 1"
                for holder in self._select(where, microseconds(event.ts - 24 * _LONGEST_GAP_S), f'%"{call.id}"%'):
                    self._move_with_call(event.session.key, event.call_id, holder)

    def _date_late_requests(self) -> None:
        """A hook is dated when it runs, which can be after its call's result. Such a request gets its call's time."""
        ends = [each for each in self._arrived.values() if each.kind in (QUESTION.opens, CALL.closes)]
        for session_key, call_id in {(each.session.key, each.call_id) for each in ends if each.call_id}:
            key = _call_key(session_key, QUESTION.opens, call_id)
            if (request := self._merged(key)) and request.route == "hook":
                call, result = (self._merged(_call_key(session_key, kind, call_id)) for kind in CALL)
                if call and result and call.ts <= result.ts < request.ts:
                    if stored := self._stored(key):
                        self._retired.append(Retired(stored, key))
                    self._arrived[key] = replace(request, ts=call.ts, seq=call.seq)

    def _drop_fillers(self) -> None:
        """Fillers stand in for a log, so they go once the log's start of the session is there."""
        for session_key in {key.session_key for key in self._arrived}:
            start = EventKey(session_key, digest("session_start", ""))
            stored, arrived = self._stored(start), self._arrived.get(start)
            had_log, has_log = (bool(event and event.route == "log") for event in (stored, arrived))
            if has_log and not had_log:
                copies = self._select(f"session = ? AND {_HAS_MATCH}", self._numbers.get(session_key, 0))
                fillers = [event for event in copies if _rule(event)["filler"]]
                successors = _successors(fillers, [each for each in self._arrived.values() if each.route == "log"])
                self._retired += [Retired(event, successors.get(key_of(event))) for event in fillers]
            if has_log or had_log:
                for key in [key for key, event in self._arrived.items() if _rule(event)["filler"]]:
                    if key.session_key == session_key:
                        del self._arrived[key]

    def deduplicate(self) -> Deduplicated:
        self._drop_fillers()
        self._follow_matched_calls()
        nearby = self._nearby()
        self._rejoin(nearby)
        became: dict[EventKey, EventKey] = {}

        def latest_key(key: EventKey) -> EventKey:
            """An event may have been joined to another, and that to a third."""
            joined = became.get(key, key)
            return became.get(joined, joined)

        for candidate in _candidates(nearby.values()):
            keys = latest_key(candidate.copy), latest_key(candidate.other)
            better, lesser = sorted((nearby[key] for key in keys), key=lambda event: RANK[event.route])
            if _can_pair(lesser, better) or _can_pair(better, lesser):  # Either may have been joined since.
                self._join(key_of(lesser), better, lesser.call_id)
                nearby[key_of(better)] = merge(better, _renamed(lesser, better.session, better.id, better.call_id))
                became[key_of(lesser)] = key_of(better)
        self._date_late_requests()
        return Deduplicated(list(self._arrived.values()), self._retired)


def deduplicate(db: sqlite3.Connection, events: Sequence[TimelineEvent]) -> Deduplicated:
    # Telemetry may not know that a session is a subagent, or whose, so the best route that names a root decides.
    named = [event for event in events if event.session.root_id and event.session.root_key != event.session.key]
    roots = {each.session.key: each.session.root_key for each in sorted(named, key=lambda each: -RANK[each.route])}
    families: dict[str, list[TimelineEvent]] = {}
    for event in events:
        families.setdefault(roots.get(event.session.key, event.session.key), []).append(event)
    query = f"""SELECT key FROM sessions WHERE key IN (SELECT value FROM json_each(?))
        AND json_extract(summary, '$.counts.{UNMATCHED}') > 0"""
    result = Deduplicated()
    for root_key, members in families.items():
        keys = json.dumps([root_key, *{event.session.key for event in members}])
        if any(event.is_copy for event in members if event.data) or db.execute(query, (keys,)).fetchone():
            family = _Family(db, root_key, members).deduplicate()
            result.events += family.events
            result.retired += family.retired
        else:
            result.events += members
    return result
