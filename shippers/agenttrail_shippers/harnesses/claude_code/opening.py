"""Find where a transcript's own records begin.

A fork's file opens with a copy of its origin's history under the fork's own session id. Only some of the copies
are marked, and how depends on the way it was forked:

- `/branch` puts `forkedFrom` on every copy.
- `--fork-session` puts `requestSessionId` on copied replies, and gives copied prompts a `promptId` that differs
  from their `turnPromptId`.
- In print mode, every copy is older than the `queue-operation` that opens the file. In the TUI, the last
  `file-history-snapshot` before the copies names the fork's own first prompt.
- A file cannot compact itself before it has any history, so an opening `compact_boundary` is a copy.

Records that prove nothing either way are held until one does. The origin's file is never needed.
"""

from typing import NamedTuple, TypedDict

from agenttrail.times import parse_time
from agenttrail_shippers.harnesses.claude_code.inputs import user_row
from agenttrail_shippers.values import Record, mapping, text

_MOST_HELD = 50
_CONVERSATION = ("user", "assistant", "system", "attachment")


class _Snapshot(NamedTuple):
    """A `file-history-snapshot` record. It is saved as a list."""

    prompt_id: object
    ts: float


class OpeningState(TypedDict, total=False):
    held: list[Record]  # The records that may be the session's own.
    began: bool  # A record of the conversation has been seen.
    over: bool  # The session's own records have begun.
    copying: bool  # A copy has been seen, so this is a fork.
    origin: str  # The id of the session that it was copied from.
    all_marked: bool  # Every copy says that it is one.
    launched: float  # The time of the `queue-operation` that opens the file.
    snapshot: _Snapshot


class Opening:
    """Works on `state`, which starts empty."""

    def __init__(self, state: OpeningState) -> None:
        self._state = state
        self._held: list[Record] = state.setdefault("held", [])

    @property
    def over(self) -> bool:
        return bool(self._state.get("over"))

    @property
    def is_fork(self) -> bool:
        return bool(self._state.get("copying"))

    @property
    def origin(self) -> str | None:
        return self._state.get("origin")

    @property
    def _snapshot(self) -> _Snapshot | None:
        return self._state.get("snapshot")

    def _is_copy(self, record: Record, ts: float, prompt: bool) -> bool:
        state = self._state
        origin = text(mapping(record.get("forkedFrom")).get("sessionId")) or text(record.get("requestSessionId"))
        if origin and origin != record.get("sessionId"):
            state["origin"], state["all_marked"] = origin, "forkedFrom" in record
            return True
        if record.get("turnPromptId") and record.get("promptId"):
            return bool(record["turnPromptId"] != record["promptId"])
        if record.get("subtype") == "compact_boundary" and not state.get("began"):
            return True
        snapshot = self._snapshot
        if prompt and snapshot and record.get("uuid") != snapshot.prompt_id:
            return ts < snapshot.ts
        return ts < state.get("launched", 0) and (prompt or self.is_fork or record["type"] == "assistant")

    def _is_own(self, record: Record, prompt: bool) -> bool:
        """Given a record that is not a copy, say whether it begins the session's own work."""
        state, kind = self._state, record["type"]
        if record.get("subtype") == "compact_boundary":
            return True
        if not self.is_fork or state.get("all_marked") or "launched" in state:
            return prompt or (kind == "assistant" and mapping(record.get("message")).get("model") != "<synthetic>")
        own_prompt_id = self._snapshot.prompt_id if self._snapshot else ""
        first_prompt = record.get("turnPromptId") or record.get("uuid") == own_prompt_id
        return bool(prompt and first_prompt) or (kind == "assistant" and "origin" in state and "requestRef" in record)

    def admit(self, record: Record) -> list[Record]:
        """Return the session's own records, in order, once this one shows where they begin."""
        state, kind = self._state, record.get("type")
        ts = parse_time(record.get("timestamp") or mapping(record.get("snapshot")).get("timestamp")) or 0
        if kind == "api-request":  # Never copied.
            return self._begin(record, from_last_input=True)
        if kind not in _CONVERSATION:
            if ts and not state.get("began") and kind == "queue-operation":
                state.setdefault("launched", ts)
            elif ts and not state.get("began") and kind == "file-history-snapshot":
                state["snapshot"] = _Snapshot(record.get("messageId"), ts)
            return [record]
        row = user_row(record) if kind == "user" else None
        if kind == "attachment" or row == "hidden":
            return []
        copy = self._is_copy(record, ts, row == "prompt")
        state["began"] = True
        if copy:
            state["copying"] = True
            self._held.clear()
        elif self._is_own(record, row == "prompt"):
            return self._begin(record, from_last_input=row != "prompt")
        elif (row != "results" and kind != "assistant") or not self.is_fork:
            self._held.append(record)
            del self._held[:-_MOST_HELD]
        return []

    def _begin(self, record: Record, from_last_input: bool) -> list[Record]:
        held = self._held[:]
        if self.is_fork and not self._state.get("all_marked") and "launched" not in self._state:
            # These may be the end of the copy. Only the input that led to this record is surely ours.
            inputs = [at for at, each in enumerate(held) if user_row(each) in ("prompt", "command")]
            held = held[inputs[-1] :] if inputs and from_last_input else []
        self._held.clear()
        self._state["over"] = True
        return [*held, record]
