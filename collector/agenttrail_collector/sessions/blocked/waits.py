"""The questions that are open in a session, and where one wait for a person ends and the next begins.

One question has up to three witnesses: the harness's own events by any route, its process note, and its screen. They
report it a moment apart, in any order. So a wait goes on as witnesses join it, and a new one begins when a witness that
has seen this wait's question reports another.
"""

from typing import TypeVar

import msgspec

from agenttrail.events import TimelineEvent
from agenttrail.pairing import as_logged, may_answer
from agenttrail_collector.sessions.blocked.words import call_in_words

T = TypeVar("T")

NO_CALL = ""  # Stands for the id of a call that was not named.
_HARNESS = ""  # The witness whose reports are calls and requests. The others are observers, which have names.
_ASKS = "Asks: "
_MOST_OPEN = 16  # Of each kind. It bounds the size of a snapshot.
_WITNESSES_WITHIN_S = 1  # How far apart the reports of one change may be.
_SAME_RESPONSE_S = 5  # What the model says this soon after a question may have been said with it.


def put_bounded(open_ones: dict[str, T], key: str, value: T) -> None:
    """Add an entry, and forget the oldest if there are too many."""
    open_ones[key] = value
    if len(open_ones) > _MOST_OPEN:
        del open_ones[next(iter(open_ones))]


def description(event: TimelineEvent) -> str:
    return f"{event.tool}: {event.detail}" if event.tool and event.detail else event.tool or event.detail


def _subject(event: TimelineEvent) -> str:
    """Return what the event's data says is to be approved, or else what it says is asked."""
    data = event.typed_data
    return data["about"] or (f"{_ASKS}{data['asks']}" if data["asks"] else "")


def _approval(described: str) -> str:
    tool, separator, detail = described.partition(": ")
    is_named = separator and not tool.startswith(("{", "["))
    words = ": ".join(filter(None, (tool, call_in_words(detail)))) if is_named else call_in_words(described)
    return f"Approve {words or 'a call'}"


class Waits(msgspec.Struct, omit_defaults=True):
    """The part of a session's state machine that follows its questions. The stored names and defaults are fixed."""

    asks: dict[str, str] = {}  # The subject of each open call that does nothing but ask, by call id.
    requests: dict[str, str] = {}  # That of each open permission request, by call id.
    questions: dict[str, str] = {}  # That of each question that an observer sees, by observer.
    witnesses: list[str] = []  # Those that have seen the present wait's question.
    waiting_since: float = 0  # When the present wait began.
    answered_at: float = 0  # When an observer last saw a question go.

    @property
    def is_asking(self) -> bool:
        return bool(self.asks or self.requests or self.questions)

    def _join(self, witness: str, ts: float) -> None:
        """Take note that a witness, which saw no question a moment ago, sees one."""
        if witness in self.witnesses or not self.is_asking:
            self.witnesses, self.waiting_since = [], ts
        self.witnesses.append(witness)

    def open_question(self, event: TimelineEvent) -> None:
        """Take a request for permission, or a call that asks."""
        if not (self.asks or self.requests):
            self._join(_HARNESS, event.ts)
        call_id, subject = event.call_id or NO_CALL, _subject(event)
        if event.kind == "tool_call":
            put_bounded(self.asks, call_id, subject)
        else:
            put_bounded(self.requests, call_id, subject or ("" if event.typed_data["waiting"] else description(event)))

    def _close(self, call_id: str, ts: float, is_over: bool) -> None:
        """A harness puts its questions one at a time, so when the first is answered the next begins a wait."""
        names = {call_id, as_logged(call_id)}
        was_first = next((each for each in (*self.requests, *self.asks) if each), None) in names
        for name in names:
            self.requests.pop(name, None)
            if is_over:
                self.asks.pop(name, None)
        remaining = {*self.requests, *self.asks} - {NO_CALL}
        if was_first and remaining and not remaining & names:
            self.witnesses, self.waiting_since = [_HARNESS], ts

    def close_call(self, result: TimelineEvent) -> None:
        """A call that has its result no longer waits, even if no decision was reported."""
        if self.asks or self.requests:
            self.requests.pop(NO_CALL, None)
            self._close(result.call_id or NO_CALL, result.ts, is_over=True)

    def close_request(self, decision: TimelineEvent) -> None:
        """A decision with no wait may be an automatic one, so it closes only the request for its own call."""
        call_id, has_waited = decision.call_id or NO_CALL, decision.duration_s is not None
        if call_id not in self.requests and has_waited:
            call_id = next((each for each in self.requests if may_answer(decision.call_id, each)), call_id)
        self._close(call_id, decision.ts, is_over=has_waited)

    def note_reply(self, event: TimelineEvent) -> None:
        """The model has spoken, so it no longer waits for an answer whose result was never reported."""
        self.requests.pop(NO_CALL, None)
        if event.ts >= self.waiting_since + _SAME_RESPONSE_S and not event.typed_data["sender"]:
            self.asks = {}

    def see_question(self, observer: str, event: TimelineEvent) -> None:
        if observer not in self.questions:
            if self.asks and observer in self.witnesses:  # One call may put several questions, a page for each.
                self.witnesses.remove(observer)
            self._join(observer, event.ts)
        put_bounded(self.questions, observer, _subject(event))

    def see_it_go(self, observer: str, ts: float) -> bool:
        """Return whether this wait's question has gone, and not one before it or none at all."""
        if self.questions.pop(observer, None) is None:
            return False
        if observer not in self.witnesses and ts < self.waiting_since + _WITNESSES_WITHIN_S:
            return False
        # No harness reports every answer to a request. A call that only asks has its result at once.
        self.requests, self.answered_at = {}, ts
        return True

    def waiting_reason(self, running_calls: list[str]) -> str:
        """A request for one call is put before another call's question. A screen says least about a permission."""
        for_others = [subject for call_id, subject in self.requests.items() if call_id and call_id not in self.asks]
        reported = [*for_others, *self.asks.values(), *self.requests.values()]
        seen = sorted(self.questions.values(), key=lambda subject: subject.startswith(_ASKS))
        if not self.asks and not any(subject and not subject.startswith(_ASKS) for subject in seen):
            reported += running_calls
        subject = next(filter(None, (*reported, *seen)), None)
        if not subject:
            return "It waits for an answer in its terminal"
        return subject if subject.startswith(_ASKS) else _approval(subject)
