"""Search events and terminal lines. The index of words narrows them down, and their text decides."""

import heapq
from collections.abc import Iterator, Sequence

from agenttrail.cleaning import one_line
from agenttrail_collector.database.event_codec import unpack_body
from agenttrail_collector.database.search_index import EVENT_INDEX, Query, searchable
from agenttrail_collector.queries.events import KEPT, EventQueries, Position, among
from agenttrail_collector.queries.rows import HitRow, SessionRow, line_hit
from agenttrail_collector.terminals.recordings import Clip


class Search:
    def __init__(self, view: EventQueries, text: str) -> None:
        self._view, self._query = view, Query.parse(text)

    def sessions(self, rows: dict[int, SessionRow]) -> set[int]:
        """Return those whose labels and one event or terminal line hold every term between them."""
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
        condition, parameters = EVENT_INDEX.candidates(self._view.db, query.expression())
        candidates = f"SELECT session, number FROM events INDEXED BY events_by_session WHERE {condition}"
        for session, number in self._view.db.execute(f"{candidates} {among('session', [*sessions])}", parameters):
            if session not in found:
                tool, detail, body = self._view.db.execute(
                    "SELECT tool, detail, body FROM events WHERE number = ?", (number,)
                ).fetchone()
                if query.matches(searchable(tool, detail, unpack_body(body))):
                    found.add(session)
        for number, clip in self._terminals([*sessions - found]) if sessions - found else ():
            if number not in found and next(self._line_hits(query, [(number, clip)], None), None):
                found.add(number)
        return found

    def hits(self, sessions: Sequence[int], before: Position | None) -> Iterator[tuple[Position, HitRow]]:
        query = self._query
        hits = self._event_hits(query, sessions, before), self._line_hits(query, self._terminals(sessions), before)
        return heapq.merge(*hits, key=lambda hit: hit[0], reverse=True)

    def _event_hits(
        self, query: Query, sessions: Sequence[int], before: Position | None
    ) -> Iterator[tuple[Position, HitRow]]:
        condition, parameters = EVENT_INDEX.candidates(self._view.db, query.expression())
        for position, row in self._view.in_time_order(
            sessions, [condition, "kind != 'usage'"], parameters, before, True
        ):
            if query.matches(content := searchable(row["tool"], row["detail"], row["body"])):
                yield position, {**row, "excerpt": one_line(query.excerpt(content))}

    def _terminals(self, sessions: Sequence[int]) -> list[tuple[int, Clip]]:
        linked = (
            f"SELECT key, number FROM {KEPT} AND key IN (SELECT session_key FROM links) {among('number', sessions)}"
        )
        numbers = dict(self._view.db.execute(linked, (self._view.floor,)))
        return [
            (numbers[each.session_key], each) for each in self._view.recordings.clips() if each.session_key in numbers
        ]

    def _line_hits(
        self, query: Query, terminals: list[tuple[int, Clip]], before: Position | None
    ) -> Iterator[tuple[Position, HitRow]]:
        by_recording: dict[int, list[tuple[int, Clip]]] = {}
        for pair in terminals:
            by_recording.setdefault(pair[1].number, []).append(pair)
        for recording, seq, ts, text in self._view.recordings.candidates(
            query.expression(), [each for _, each in terminals], before and before[0]
        ):
            for number, clip in by_recording[recording] if query.matches(text) else ():
                position = (ts, seq, "", -recording)
                if clip.holds(ts / 1e6) and ts / 1e6 >= clip.floor and (not before or position < before):
                    session, excerpt = self._view.session(number), one_line(query.excerpt(text))
                    yield position, line_hit(session, clip.recording, seq, ts / 1e6, text, excerpt)
