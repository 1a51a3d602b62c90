"""Name each event in a way that survives copying, and tell which records a fork or a subagent took over.

A copy is stamped anew and may leave out records, such as a subagent's tool calls. But a turn keeps its id, and the
id holds its true time. So an event's fact is its turn and its content, and the store keeps each fact once.

A thread can start hundreds of subagents that each replay all of it. Its own log is always read along with theirs, so
while that log exists, the turns that are older than a subagent are not reported again.
"""

from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from agenttrail.events import Kind, TimelineEvent
from agenttrail.ids import digest, digest_number
from agenttrail.pairing import as_logged
from agenttrail.times import parse_time
from agenttrail_shippers.harnesses.codex import records
from agenttrail_shippers.parser import Parser, State
from agenttrail_shippers.values import Record, count, number, text

TURN_STARTS = ("task_started", "turn_started")
_COPY_PAUSE_S = 1
_CONTENTS_IN_A_RUN = 32


class _Run(NamedTuple):
    """A turn's events of one kind are taken in runs, so that the state stays small. It is saved as a list."""

    number: int
    contents: list[int]  # A hash of each event's.


@dataclass
class HistoryState(State):
    timed: bool = True  # The records have times of their own.
    records: int = 0
    created_at: float = 0
    written_at: float = 0  # The stamp on the record in hand. `ts` differs from it in a copy.
    own_from_ordinal: int = 0
    may_copy: bool = False  # It has another thread's history, and no turn of its own has been seen.
    copied_turn_at: float = 0  # When the turn that is being copied really began.
    copied_seq: int = 0  # Copies are numbered apart, so that hiding them leaves no gap among the thread's own events.
    delegated_since: float | None = None  # From then on, the turns in this history are a subagent's.
    place: str = ""  # Names the turn in every log that has it.
    place_is_an_id: bool = False  # If not, it is a digest of the first thread's id and of the turns and inputs since.
    contents: dict[str, _Run] = field(default_factory=dict)  # By kind. They tell apart the events that say the same.


H = TypeVar("H", bound=HistoryState)


class History(Parser[H], Generic[H]):
    shares_history = True

    def begin_history(self, meta: Record, thread: str, ts: float) -> None:
        state, origin = self.state, text(meta.get("forked_from_id"))
        state.created_at = records.created_at(thread) or ts
        state.own_from_ordinal = count(meta.get("subagent_history_start_ordinal"))
        state.copied = bool(state.own_from_ordinal or (origin and meta.get("history_base") is None))
        state.place, spawn = origin if origin and state.copied else thread, records.spawn(meta)
        state.may_copy = state.copied or bool(spawn)
        self._note_thread(meta)
        if count(spawn.get("depth")) > 1:
            state.delegated_since = records.created_at(text(spawn.get("parent_thread_id"))) or state.delegated_since

    def _note_thread(self, meta: Record) -> None:
        if records.lineage(meta).get("relation") == "subagent":
            self.state.delegated_since = records.created_at(text(meta.get("id")))

    def locate(self, record: Record, payload: Record) -> None:
        """Set the time of the record in hand, and whether it is a copy."""
        state, previous = self.state, self.state.written_at
        state.ts = state.written_at = parse_time(record.get("timestamp")) or previous
        if record.get("type") == "session_meta" and state.about:
            if text(payload.get("id")) not in ("", state.about["id"]):  # Ancestors follow in order, the oldest last.
                state.copied = state.may_copy = True
                state.place = state.place if state.turn else payload["id"]
                self._note_thread(payload)
        elif state.may_copy:
            state.copied = self._is_copy(record, payload, state.ts - previous)
        if self._is_restamped() and state.copied_turn_at:
            state.ts = state.copied_turn_at

    def _is_copy(self, record: Record, payload: Record, pause_s: float) -> bool:
        state = self.state
        # Codex's migration sets this ordinal to the file's length, so a lower one proves nothing.
        is_own = 0 < state.own_from_ordinal <= (number(record.get("ordinal")) or 0)
        opens_a_turn = record.get("type") == "turn_context" or payload.get("type") in TURN_STARTS
        if not is_own and opens_a_turn and (began := records.created_at(text(payload.get("turn_id")))):
            is_own, state.copied_turn_at = began >= state.created_at, began
        elif payload.get("type") in TURN_STARTS and state.copied_turn_at and self._is_restamped():
            is_own |= pause_s >= _COPY_PAUSE_S
        if is_own:
            state.may_copy = False
            return False
        if state.copied_turn_at:
            return True
        # With no times in the ids, a copy either kept its old stamps or was written in one burst.
        return state.copied and (state.ts < state.created_at or pause_s < _COPY_PAUSE_S)

    def _is_restamped(self) -> bool:
        return self.state.copied and self.state.written_at >= self.state.created_at

    def is_left_to_parent(self) -> bool:
        return bool(self.state.copied and self.state.copied_turn_at and self.context.get("has_parent_log"))

    def is_delegated(self) -> bool:
        """Return whether the input in hand came from another agent, in the thread that first had it."""
        state = self.state
        if state.copied:
            return state.delegated_since is not None and state.ts >= state.delegated_since
        return state.about.get("relation") == "subagent"

    def moment(self) -> float:
        """Return what tells the record in hand from others, for the key of an event that has no id."""
        return self.state.ts if self.state.timed and not self.state.copied else self.state.records

    def enter_turn(self, logged_id: str) -> None:
        state = self.state
        if logged_id != state.place:
            state.place_is_an_id, state.contents = records.is_uuid(logged_id), {}
            state.place = logged_id if state.place_is_an_id else digest(state.place, logged_id)

    def enter_input(self, content: str) -> None:
        if not self.state.place_is_an_id:
            self.state.place, self.state.contents = digest(self.state.place, content), {}

    def fact(self, event: TimelineEvent, key: object) -> object:
        state = self.state
        if event.kind in ("turn_end", "error"):
            return state.place
        # The suffix of a reused call id depends on earlier turns, which a copy may not have.
        said = as_logged(event.call_id) if event.call_id else event.tokens or event.detail
        content, run = digest_number(said), state.contents.get(event.kind) or _Run(0, [])
        state.contents[event.kind] = run if len(run.contents) < _CONTENTS_IN_A_RUN else _Run(run.number + 1, [])
        number, contents = state.contents[event.kind]
        contents.append(content)
        return state.place, number, content, contents.count(content)

    def emit(self, kind: Kind, key: object, **fields: Any) -> None:
        state = self.state
        if not state.copied:
            super().emit(kind, key, **fields)
        elif kind != "config" and not self.is_left_to_parent():  # The store would not know settings for a copy.
            if self._is_restamped():
                fields["duration_s"] = None
            own_seq, state.seq = state.seq, state.copied_seq
            super().emit(kind, key, **fields)
            state.seq, state.copied_seq = own_seq, state.seq
