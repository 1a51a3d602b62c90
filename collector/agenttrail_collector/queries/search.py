"""Search events and terminal lines. The search index narrows them down, and their text decides."""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agenttrail.cleaning import one_line
from agenttrail_collector.database.event_codec import unpack_body
from agenttrail_collector.database.matching import Query, searchable
from agenttrail_collector.database.search_index import EVENT_INDEX, expression
from agenttrail_collector.queries.events import KEPT, EventQueries, Position, among
from agenttrail_collector.queries.rows import HitRow, SessionRow, line_hit
from agenttrail_collector.terminals.recordings import Clip

LINE = "terminal_line"


class Scope(NamedTuple):
    """What to search. Both times are included."""

    kinds: Sequence[str] = ()  # Of events, or `LINE`. None given means all.
    since: float | None = None
    until: float | None = None

    def holds(self, kind: str, ts: float) -> bool:
        return (not self.kinds or kind in self.kinds) and (self.since or 0) <= ts <= (self.until or ts)


EVERYTHING = Scope()


class _Terminal(NamedTuple):
    session: int
    clip: Clip


class _Hit(NamedTuple):
    position: Position
    row: HitRow


class Search:
    def __init__(self, view: EventQueries, text: str) -> None:
        self._view, self._query = view, Query.parse(text)

    def sessions(self, rows: dict[int, SessionRow]) -> set[int]:
        """Return the sessions in which each term is in the labels, or else in one and the same event or line."""
        names = ("title", "session_id", "harness", "agent", "ticket", "project", "host", "state", "outcome", "category")
        labels = {
            number: " ".join([*(str(row.get(name) or "") for name in names), *row["models"]])
            for number, row in rows.items()
        }
        by_terms: dict[tuple[str, ...], set[int]] = {}  # The terms that a session's labels leave for its events.
        for number, label in labels.items():
            by_terms.setdefault(self._query.missing_from(label), set()).add(number)
        found = by_terms.pop((), set())
        for terms, sessions in by_terms.items():
            found |= self._holding(Query(terms), sessions)
        return found

    def _holding(self, query: Query, sessions: set[int]) -> set[int]:
        found = set()
        condition, parameters = EVENT_INDEX.candidates(self._view.db, expression(query))
        candidates = f"SELECT session, number FROM events INDEXED BY events_by_session WHERE {condition}"
        for session, number in self._view.db.execute(f"{candidates} {among('session', [*sessions])}", parameters):
            if session not in found:
                tool, detail, body = self._view.db.execute(
                    "SELECT tool, detail, body FROM events WHERE number = ?", (number,)
                ).fetchone()
                if query.matches(searchable(tool, detail, unpack_body(body))):
                    found.add(session)
        for terminal in self._terminals([*sessions - found]) if sessions - found else ():
            if terminal.session not in found and next(self._line_hits(query, [terminal], None), None):
                found.add(terminal.session)
        return found

    def hits(
        self, sessions: Sequence[int], before: Position | None, scope: Scope = EVERYTHING
    ) -> Iterator[tuple[Position, HitRow]]:
        query = self._query
        hits = self._event_hits(query, sessions, before), self._line_hits(query, self._terminals(sessions), before)
        merged = heapq.merge(*hits, key=lambda hit: hit.position, reverse=True)
        return (hit for hit in merged if scope.holds(hit.row["kind"], hit.position[0] / 1e6))

    def _event_hits(self, query: Query, sessions: Sequence[int], before: Position | None) -> Iterator[_Hit]:
        condition, parameters = EVENT_INDEX.candidates(self._view.db, expression(query))
        conditions = [condition, "kind != 'usage'"]
        for position, row in self._view.in_time_order(sessions, conditions, parameters, before, newest_first=True):
            if query.matches(content := searchable(row["tool"], row["detail"], row["body"])):
                yield _Hit(position, {**row, "excerpt": one_line(query.excerpt(content))})

    def _terminals(self, sessions: Sequence[int]) -> list[_Terminal]:
        linked = f"""SELECT key, number FROM {KEPT} AND key IN (SELECT session_key FROM links)
            {among("number", sessions)}"""
        numbers = dict(self._view.db.execute(linked, (self._view.floor,)))
        clips = self._view.recordings.clips()
        return [_Terminal(numbers[each.session_key], each) for each in clips if each.session_key in numbers]

    def _line_hits(self, query: Query, terminals: list[_Terminal], before: Position | None) -> Iterator[_Hit]:
        by_recording: dict[int, list[_Terminal]] = {}
        for terminal in terminals:
            by_recording.setdefault(terminal.clip.number, []).append(terminal)
        until_us, *_ = before or (None,)
        lines = self._view.recordings.candidates(expression(query), [each.clip for each in terminals], until_us)
        for recording, seq, ts_us, text in lines:
            for number, clip in by_recording[recording] if query.matches(text) else ():
                # A line has no id, and its recording's number is negated so as to differ from any session's.
                position, ts = (ts_us, seq, "", -recording), ts_us / 1e6
                if clip.holds(ts) and ts >= clip.floor and (not before or position < before):
                    session, excerpt = self._view.session(number), one_line(query.excerpt(text))
                    yield _Hit(position, line_hit(session, clip.recording, seq, ts, text, excerpt))
