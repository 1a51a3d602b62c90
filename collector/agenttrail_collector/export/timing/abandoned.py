"""Find the turns, calls and questions that nothing closed, and make the events that would have.

A span is sent when it ends, so without these a killed session would leave its calls with no parent.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from agenttrail.events import Kind, Status, TimelineEvent
from agenttrail.pairing import CALL, QUESTION, TURN, TURN_WORK, Pair, may_answer
from agenttrail_collector.export.reader import EventHead, StoreReader
from agenttrail_collector.export.timing.log_wait import BESIDE_A_LOG, log_wait_s
from agenttrail_collector.sessions.summary import StoredSession

ABANDONED_AFTER_S = 300  # Some calls are answered after their turn has ended.
_RESPONSE_PARTS: tuple[Kind, ...] = ("message", "thought", "usage")
# Any of these needs its turn's span as a parent. Other kinds only prolong a turn that exists.
_NEED_A_TURN: tuple[Kind, ...] = (*TURN_WORK, TURN.closes, "error", "usage")


@dataclass
class _Turn:
    first: EventHead
    last_us: int = 0
    ended: bool = False
    replied: bool = False  # The model's reply is the last thing in it.
    calls: dict[str, EventHead] = field(default_factory=dict)


class _Unclosed(NamedTuple):
    pair: Pair
    opening: EventHead
    ended_us: int
    status: Status


class Closings(NamedTuple):
    events: list[TimelineEvent]
    closed_before_us: int  # Nothing that began before this microsecond is still open.
    due_again: float | None  # When more may count as abandoned.


class _Pairing:
    """A session's events, sorted into turns, calls and questions."""

    def __init__(self, heads: Sequence[EventHead]) -> None:
        self._heads = heads
        self._closed_calls = {head.call_id for head in heads if head.kind == CALL.closes}
        self._open_questions: list[EventHead] = []
        self.turns: dict[str | None, _Turn] = {}  # The events that name no turn are under None.
        self.latest_turn_id: str | None = None
        for head in heads:
            self._add(head)

    def _add(self, head: EventHead) -> None:
        if head.kind == QUESTION.opens:
            self._open_questions.append(head)
        elif head.kind == QUESTION.closes:
            self._open_questions = [each for each in self._open_questions if not may_answer(head.call_id, each.call_id)]
        if head.kind in _NEED_A_TURN:
            turn = self.turns.setdefault(head.turn_id, _Turn(head))
            turn.ended |= head.kind == TURN.closes
            turn.replied = head.kind == "message" or (turn.replied and head.kind in _RESPONSE_PARTS)
            if head.kind == CALL.opens and head.call_id:
                turn.calls[head.call_id] = head
            self.latest_turn_id = head.turn_id or self.latest_turn_id
        if head.turn_id in self.turns:
            self.turns[head.turn_id].last_us = head.ts_us

    def unclosed_in(self, turn_id: str | None) -> Iterator[_Unclosed]:
        turn = self.turns[turn_id]
        for call_id, call in turn.calls.items():
            if call_id not in self._closed_calls:
                yield _Unclosed(CALL, call, turn.last_us, "cancelled")
        for question in self._open_questions:
            if question.turn_id == turn_id:
                later = (head.ts_us for head in self._heads if head.ts_us > question.ts_us and head.kind != "usage")
                yield _Unclosed(QUESTION, question, next(later, question.ts_us + 1), "pending")
        if turn_id and not turn.ended:
            yield _Unclosed(TURN, turn.first, turn.last_us, "ok" if turn.replied else "cancelled")


def _closing_event(reader: StoreReader, session_number: int, unclosed: _Unclosed) -> TimelineEvent:
    opening = unclosed.opening
    [stored] = reader.events("session = ? AND id = ?", session_number, opening.id)
    return replace(
        stored.event,
        id=f"{opening.id}+closed",
        kind=unclosed.pair.closes,
        status=unclosed.status,
        ts=unclosed.ended_us / 1e6,
        duration_s=(unclosed.ended_us - opening.ts_us) / 1e6,
        tool=None if unclosed.pair is TURN else stored.event.tool,
        data={},
        tokens=None,
        cost_usd=None,
    )


def closings(reader: StoreReader, stored: StoredSession, since_us: int, in_a_turn: bool) -> Closings:
    """Close what is left open in each turn since that time that has been silent for long enough."""
    latest = reader.latest_event(stored, ("log", *BESIDE_A_LOG))
    if latest and (wait_s := log_wait_s(reader, latest)):  # The log may yet close it.
        return Closings([], since_us, reader.now + wait_s)
    heads = reader.event_heads(stored.number, since_us)
    pairing = _Pairing(heads)
    events, open_since_us, deadlines = [], [], []
    for turn_id, turn in pairing.turns.items():
        is_running = in_a_turn and not turn.ended and turn_id in (pairing.latest_turn_id, None)
        deadline = max(turn.last_us / 1e6, reader.now if is_running else 0) + ABANDONED_AFTER_S
        if deadline > reader.now:
            open_since_us.append(turn.first.ts_us)
            deadlines.append(deadline)
        else:
            events += [_closing_event(reader, stored.number, each) for each in pairing.unclosed_in(turn_id)]
    closed_before_us = min(open_since_us, default=heads[-1].ts_us + 1 if heads else since_us)
    return Closings(events, closed_before_us, min(deadlines, default=None))
