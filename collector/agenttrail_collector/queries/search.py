"""Search events and terminal lines, a block of texts at a time."""

import heapq
import json
from collections.abc import Collection, Iterator, Sequence
from itertools import repeat
from operator import itemgetter
from typing import NamedTuple

from agenttrail.times import LATEST, microseconds
from agenttrail_collector.database.block_search import Block, BlockSearch
from agenttrail_collector.database.matching import Query, searchable
from agenttrail_collector.queries.events import KEPT, EventQueries, Position, among
from agenttrail_collector.queries.excerpts import excerpt
from agenttrail_collector.queries.facets import sessions_with
from agenttrail_collector.queries.labels import Remainder
from agenttrail_collector.queries.rows import HitRow, line_hit
from agenttrail_collector.queries.search_filter import SearchFilter
from agenttrail_collector.sessions.rows import SessionRow
from agenttrail_collector.terminals import line_rows
from agenttrail_collector.terminals.recordings import Clip

_AMONG = "number IN (SELECT value FROM json_each(?))"
LINE = "terminal_line"


class _Match(NamedTuple):
    position: Position
    session: int
    owner: int
    number: int


class _Events:
    """The events of these kinds that match."""

    def __init__(self, view: EventQueries, query: Query, kinds: Sequence[str] = ()) -> None:
        self._view, self._query, self._kinds = view, query, list(kinds)
        self._of_kind = f"kind != 'usage' AND kind IN ({', '.join('?' * len(kinds))})" if kinds else "kind != 'usage'"
        self.blocks = BlockSearch(view.codec.texts, query)

    def _is_kept(self, session: int) -> bool:
        select = f"SELECT 1 FROM {KEPT} AND number = ?"
        return bool(self._view.db.execute(select, (self._view.floor, session)).fetchone())

    def _wanted_in(self, block: Block) -> set[int]:
        select = f"SELECT number FROM events WHERE session = ? AND ts BETWEEN ? AND ? AND {self._of_kind}"
        rows = self._view.db.execute(select, (block.owner, block.oldest, block.newest, *self._kinds))
        return {number for (number,) in rows}

    def matches(self, block: Block) -> list[_Match]:
        wanted = self._wanted_in(block) if self._kinds else None
        if wanted == set() or not (numbers := self.blocks.matches(block, wanted)) or not self._is_kept(block.owner):
            return []
        select = f"SELECT ts, seq, id, number FROM events WHERE {_AMONG} AND {self._of_kind}"
        rows, session = self._view.db.execute(select, (json.dumps(numbers), *self._kinds)), block.owner
        return [_Match((ts_us, seq, id_, session), session, session, number) for ts_us, seq, id_, number in rows]

    def occur_in(self, session: int) -> bool:
        select = f"SELECT 1 FROM events WHERE number = ? AND {self._of_kind}"
        return any(
            self._view.db.execute(select, (number, *self._kinds)).fetchone()
            for block in self.blocks.of_owner(session)
            for read in (self.blocks.first_matches, self.blocks.matches)
            for number in read(block)
        )

    def row(self, match: _Match) -> HitRow:
        row = self._view.numbered(match.session, match.number)
        return {**row, "excerpt": excerpt(self._query, searchable(row["tool"], row["detail"], row["body"]))}


class _Lines:
    """The terminal lines that match, and that show one of these sessions, or any."""

    def __init__(self, view: EventQueries, query: Query, sessions: Collection[int]) -> None:
        self._view, self._query, self._sessions = view, query, frozenset(sessions)
        self._clips: dict[int, list[tuple[int, Clip]]] = {}
        self.blocks = BlockSearch(view.recordings.texts, query)

    def recordings(self) -> list[int] | None:
        """Return those that show the sessions, or None if any will do."""
        if not self._sessions:
            return None
        select = f"SELECT DISTINCT recording FROM sessions JOIN links ON session_key = key WHERE {_AMONG}"
        return [number for (number,) in self._view.db.execute(select, [json.dumps([*self._sessions])])]

    def clips(self, recording: int) -> list[tuple[int, Clip]]:
        """Return the recording's clips that are wanted, each after the number of its session."""
        if recording not in self._clips:
            view, select = self._view, f"SELECT number FROM {KEPT} AND key = ?"
            self._clips[recording] = [
                (session, clip)
                for clip in view.recordings.clips("number = ?", [recording])
                for (session,) in view.db.execute(select, (view.floor, clip.session_key))
                if not self._sessions or session in self._sessions
            ]
        return self._clips[recording]

    def matches(self, block: Block) -> list[_Match]:
        if not (numbers := self.blocks.matches(block)):
            return []
        rows = line_rows.numbered(self._view.db, numbers)
        # A line has no id, and its recording's number is negated so as to differ from any session's.
        return [
            _Match((ts_us, seq, "", -block.owner), session, block.owner, number)
            for number, _, seq, ts_us in rows
            for session, clip in self.clips(block.owner)
            if clip.holds(ts_us / 1e6) and ts_us / 1e6 >= clip.floor
        ]

    def row(self, match: _Match) -> HitRow:
        (ts_us, seq, *_), text = match.position, self._view.recordings.texts.get(match.owner, match.number)
        (_, clip), *_ = self.clips(match.owner)
        session = self._view.session(match.session)
        return line_hit(session, clip.recording, seq, ts_us / 1e6, text, excerpt(self._query, text))


class Search:
    def __init__(self, view: EventQueries, text: str) -> None:
        self._view, self._query = view, Query.parse(text)

    def sessions(self, rows: dict[int, SessionRow]) -> dict[int, SessionRow]:
        """Keep the sessions in which each term is in the labels, or else in one and the same event or line."""
        remainders = {number: Remainder.of(self._query, row) for number, row in rows.items()}
        by_query: dict[Query, set[int]] = {}
        for number, remainder in remainders.items():
            by_query.setdefault(remainder.beyond_title, set()).add(number)
        found = by_query.pop(Query(()), set())
        for query, sessions in by_query.items():
            found |= self._holding(query, sessions)
        return {number: {**rows[number], "searches": remainders[number].searches()} for number in found}

    def _holding(self, query: Query, sessions: set[int]) -> set[int]:
        events = _Events(self._view, query)
        found = set(filter(events.occur_in, sessions))
        lines = _Lines(self._view, query, sessions - found)
        for recording in lines.recordings() or ():
            wanted = {session for session, _ in lines.clips(recording)}
            for block in lines.blocks.of_owner(recording):
                if wanted <= found:
                    break
                found.update(match.session for match in lines.matches(block))
        return found

    def hits(
        self, sessions: Sequence[int], before: Position | None, wanted: SearchFilter
    ) -> Iterator[tuple[Position, HitRow]]:
        """Yield the hits, newest first. One is given out once no block that is left can hold a newer one."""
        if passing := sessions_with({"harness": wanted.harnesses, **wanted.places}):
            select, parameters = passing
            found = self._view.db.execute(f"{select} {among('number', sessions)}", parameters)
            if not (sessions := [number for (number,) in found]):
                return
        since_us = microseconds(wanted.since or 0)
        until_us = microseconds(LATEST if wanted.until is None else wanted.until)
        times = since_us, min(until_us, before[0]) if before else until_us
        events = _Events(self._view, self._query, [kind for kind in wanted.kinds if kind != LINE])
        lines = _Lines(self._view, self._query, sessions)
        streams: list[Iterator[tuple[Block, _Events | _Lines]]] = []
        if set(wanted.kinds) != {LINE}:
            streams.append(zip(events.blocks.newest_first(sessions or None, *times), repeat(events)))
        if not wanted.kinds or LINE in wanted.kinds:
            streams.append(zip(lines.blocks.newest_first(lines.recordings(), *times), repeat(lines)))
        waiting: list[tuple[_Match, _Events | _Lines]] = []  # The newest is last.

        def newer_than(ts_us: int) -> Iterator[tuple[Position, HitRow]]:
            while waiting and waiting[-1][0].position[0] > ts_us:
                match, source = waiting.pop()
                yield match.position, source.row(match)

        for block, source in heapq.merge(*streams, key=lambda each: each[0].newest, reverse=True):
            yield from newer_than(block.newest)
            if matches := source.matches(block):
                waiting += [
                    (match, source)
                    for match in matches
                    if since_us <= match.position[0] <= until_us and (not before or match.position < before)
                ]
                waiting.sort(key=itemgetter(0))
        yield from newer_than(-1)
