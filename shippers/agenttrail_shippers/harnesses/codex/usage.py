"""Count each model response once, from its usage record or else from the `token_count` events, which repeat."""

from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from agenttrail.event_data import EventData, ReportedLimit
from agenttrail.events import Tokens
from agenttrail_shippers.harnesses.codex import limits, records
from agenttrail_shippers.harnesses.codex.calls import Calls, CallsState
from agenttrail_shippers.reused_ids import ReusedIds
from agenttrail_shippers.values import Record, count, mapping, text

_MOST_TOTALS = 8
_MOST_OTHER_LIMITS = 6


class _Response(NamedTuple):
    """It is saved as a list."""

    started_at: float
    output_at: float  # Of its latest output.


@dataclass
class UsageState(CallsState):
    model: str | None = None
    service_tier: str | None = None
    asked_at: float = 0  # When the model last got input.
    response: _Response | None = None  # The one whose usage is still to come.
    web_searches: int = 0  # In that response.
    response_ids: ReusedIds = field(default_factory=ReusedIds)
    last_record: str = ""  # The key of the latest usage record.
    recorded: list[int] | None = None  # Its tokens.
    recorded_in: str | None = None  # Its turn.
    totals: list[int] | None = None
    earlier_totals: list[list[int]] = field(default_factory=list)
    totals_were_reset: bool = False
    inherits_totals: bool = False
    window: int | None = None
    was_compacted: bool = False  # Since the last response.
    limits: list[ReportedLimit] = field(default_factory=list)


U = TypeVar("U", bound=UsageState)


class Usage(Calls[U], Generic[U]):
    def note_output(self, item: Record) -> None:
        """Take an item that the model wrote."""
        state = self.state
        state.response = _Response(self._response_start(), state.ts)
        if item.get("type") == "web_search_call":  # Opening a page and finding text in it are not billed.
            state.web_searches += mapping(item.get("action")).get("type", "search") == "search"

    def usage_record(self, record: Record) -> None:
        state, tokens = self.state, records.tokens(record["usage"])
        key: object = self.moment()
        if logged_id := text(record.get("response_id")):
            key = state.response_ids.new(logged_id, (tokens, record.get("turn_id"), record.get("thread_token_usage")))
            if key == state.last_record and not state.response:
                return
        state.last_record, state.recorded, state.recorded_in = str(key), list(tokens), state.turn
        self._usage(key, tokens, text(record.get("model")), state.ts)

    def token_count(self, event: Record) -> None:
        state, info = self.state, mapping(event.get("info"))
        total, last = (mapping(info.get(name)) for name in ("total_token_usage", "last_token_usage"))
        self._limits(mapping(event.get("rate_limits")))
        if not total and not last:  # A process that has had no response yet writes this.
            state.totals_were_reset = True
            return
        state.window = count(info.get("model_context_window")) or None
        if state.was_compacted and (left := count(last.get("total_tokens"))) and not any(records.tokens(last)):
            state.was_compacted, data = False, EventData(context_tokens=left)  # It is Codex's own estimate.
            self.emit("config", ("context", self.moment()), detail=f"context: {left:,} tokens", data=data)
        previous, totals = state.totals, list(records.tokens(total or last))
        tokens = records.tokens(last) if last else _increase(previous, totals)
        is_new = self._is_new(totals, list(tokens), may_repeat=not total) and not self._is_recorded(tokens)
        if totals != previous:
            state.earlier_totals = [*state.earlier_totals[1 - _MOST_TOTALS :], totals]
        state.totals, state.totals_were_reset = totals, False
        if is_new and any(tokens):  # The event is written after the tools ran, so its own time is late.
            ended_at = state.response.output_at if state.response else state.ts
            self._usage((self.moment(), totals), tokens, text(info.get("model")), ended_at)

    def _limits(self, reported: Record) -> None:
        """Each report is about one allowance. A turn keeps only its last, and that is no activity of its own."""
        state = self.state
        if not reported or state.copied or not (new := limits.read_limits(reported, state.ts)):
            return
        others = [each for each in state.limits if each["name"] != new[0]["name"]][-_MOST_OTHER_LIMITS:]
        current = sorted([*others, *new], key=lambda each: each["name"] or "")
        if not limits.are_alike(state.limits, current):
            state.limits = current
            detail = "limits used: " + ", ".join(f"{each['used_percent']:g}%" for each in current)
            self.emit("config", ("limits", state.turn), ts=state.latest, detail=detail, data=EventData(limits=current))

    def _is_new(self, totals: list[int], tokens: list[int], may_repeat: bool) -> bool:
        """Return whether a `token_count` reports a response that no earlier one did."""
        state = self.state
        if totals == state.totals:
            return bool(state.response) and (state.totals_were_reset or may_repeat)
        if state.response:
            return True
        if state.totals is None:  # A fork may first repeat its origin's last count.
            return not state.inherits_totals and not (state.copied and totals != tokens)
        # Two processes that have one thread open each repeat their own total.
        return totals == tokens or totals not in state.earlier_totals

    def _is_recorded(self, tokens: Tokens) -> bool:
        """An older release, which writes no usage records, can add turns to a newer one's thread."""
        state = self.state
        if state.recorded is None:
            return False
        return state.recorded_in == state.turn or not state.response or state.recorded == list(tokens)

    def _response_start(self) -> float:
        return self.state.response.started_at if self.state.response else self.state.asked_at

    def _usage(self, key: object, tokens: Tokens, model: str, ts: float) -> None:
        state, started = self.state, self._response_start()
        data = EventData(service_tier=state.service_tier, web_searches=state.web_searches or None)
        data = (data if any(data.values()) else {}) | self.window_data(state.window, model or state.model)
        state.response, state.web_searches, state.was_compacted = None, 0, False
        duration = ts - started if started else None
        self.emit("usage", key, ts=ts, model=model or state.model, tokens=tokens, duration_s=duration, data=data)


def _increase(previous: list[int] | None, totals: list[int]) -> Tokens:
    """A total that fell has started again from zero."""
    rises = [now - before for now, before in zip(totals, previous or totals, strict=True)]
    return Tokens(*(rises if previous and min(rises) >= 0 else totals))
