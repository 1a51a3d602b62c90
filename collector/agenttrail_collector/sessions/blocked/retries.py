"""A run of failed requests to the model, and when it has lasted long enough to need a person.

One failure and then silence is no such run, because the next attempt may be a slow success. It stalls a session only if
something shows that the retries go on past the minute: a later one, the time of the next, or a screen that says so.
"""

import time

import msgspec

from agenttrail.events import TimelineEvent
from agenttrail_collector.sessions.blocked.words import error_in_words
from agenttrail_collector.sessions.sleeps import Sleeps

STALLS_AFTER_S: float = 60
RETRYING = "Retrying"  # How the reason begins.
_BACKOFF = 2  # A harness that does not say how long it waits is taken to double its pause.
_LONGEST_PAUSE_S = 7 * 24 * 3600


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{max(1, round(seconds))} s"
    return f"{round(seconds / 60)} minutes" if seconds < 7200 else f"{round(seconds / 3600)} hours"


class Retries(msgspec.Struct, omit_defaults=True):
    """The stored names and the defaults are fixed."""

    since: float
    latest_at: float = 0
    cause: str = ""
    attempt: int = 0
    max_attempts: int = 0
    next_at: float = 0
    pause_s: float = 0  # The wait that ends at `next_at`.
    stalls_at: float = 0  # Set once, when it is known that they go on for long enough.
    is_shown: bool = False  # A screen shows them, and will say when it no longer does.
    is_reported: bool = False  # The harness's own events tell of them too.

    def take(self, event: TimelineEvent, sleeps: Sleeps) -> None:
        """Take a retried error, or an observation that the harness retries."""
        data, ts, is_error = event.typed_data, event.ts, event.kind == "error"
        due_at, retry_at = sleeps.after(self.since, STALLS_AFTER_S), data["retry_at"] or 0
        if ts <= retry_at <= ts + _LONGEST_PAUSE_S:
            self.next_at, self.pause_s = retry_at, retry_at - ts
            self.attempt, self.max_attempts = data["attempt"] or 0, data["max_attempts"] or 0
        elif self.next_at <= ts + 1:  # Otherwise another route has said more about the same failure.
            self.next_at, self.pause_s = 0, 0
            self.attempt, self.max_attempts = data["attempt"] or 0, data["max_attempts"] or self.max_attempts
        guessed_pause_s = _BACKOFF * (ts - self.latest_at) if is_error and self.latest_at else 0
        if not self.stalls_at and (self.next_at or ts + guessed_pause_s) >= due_at:
            self.stalls_at = due_at if self.is_shown else max(due_at, ts)
        cause = error_in_words(event.detail if is_error else data["cause"] or "", data["http_status"])
        self.latest_at, self.cause = ts, cause or self.cause
        self.is_shown = self.is_shown or event.route == "terminal"
        self.is_reported = self.is_reported or event.route != "terminal"

    def leave_screen(self, ts: float, sleeps: Sleeps) -> None:
        """The screen no longer shows them. A stall that it has shown goes on, if other events tell of it too."""
        if (stalls_at := self.deadline(sleeps)) and stalls_at <= ts:
            self.stalls_at = stalls_at
        self.is_shown = False

    def deadline(self, sleeps: Sleeps) -> float | None:
        """Return from when the session is stalled, if nothing else happens."""
        return self.stalls_at or (sleeps.after(self.since, STALLS_AFTER_S) if self.is_shown else None)

    def reason(self) -> str:
        said = f"{RETRYING} after: {self.cause}" if self.cause else f"{RETRYING} a request to the model"
        count = f"{self.attempt} of {self.max_attempts}" if self.max_attempts else str(self.attempt)
        if self.next_at:
            which = f" ({count})" if self.attempt else ""
            clock = time.strftime("%H:%M:%S", time.gmtime(self.next_at))
            return f"{said.rstrip('.')}. Next attempt{which} after {_duration(self.pause_s)}, at {clock} UTC"
        return f"{said.rstrip('.')}. Attempt {count}" if self.attempt else said
