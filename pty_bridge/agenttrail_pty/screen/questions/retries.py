"""Follow the banner with which an agent says that it is retrying a request to its model."""

import re
from typing import NamedTuple

from agenttrail_pty.screen.countdowns import seconds_in
from agenttrail_pty.screen.lines import ScreenLine
from agenttrail_pty.screen.questions.dialects import RETRY_MARK
from agenttrail_pty.screen.questions.input_box import input_box_on
from agenttrail_pty.screen.questions.view import View, summarise

_GONE_AFTER_S = 3  # The banner may be away while an attempt is made.
_COUNTDOWN_SLACK_S = 2
_FOOT_LINES = 20
_MOST_DIGITS = 9
_BETWEEN_CHANGES_S = 0.001
_COUNTDOWN_LINES = 6
_COUNTDOWN = re.compile(
    r"\W*+(?P<cause>.*?\b(?:[45]\d\d|rate.?limit|overloaded|api error)\b.*?)\W+retrying in (?P<wait>[\w. ]+)"
    r"(?:\W+attempt #?(?P<attempt>\d+)(?:/(?P<most>\d+))?)?",
    re.IGNORECASE,
)
_LONGEST_LINE = 400
_STATUS = re.compile(r"(?:^|status:? |\()([45]\d\d)\b")
_MESSAGE_IN_JSON = re.compile(r"\{.*?\"message\": ?\"([^\"]*).*|\{.*")


class Retry(NamedTuple):
    cause: str
    http_status: int | None
    attempt: int | None
    max_attempts: int | None
    wait_s: float | None


class RetryChange(NamedTuple):
    """An attempt was announced, or the banner went."""

    ts: float
    retry: Retry | None

    @property
    def next_at(self) -> float | None:
        return self.ts + self.retry.wait_s if self.retry and self.retry.wait_s is not None else None


class SavedRetry(NamedTuple):
    open: RetryChange | None = None
    hidden_at: float | None = None
    countdown: ScreenLine | None = None  # The line that may be any program's countdown, as the last frame had it.


def _number(digits: str | None) -> int | None:
    return int(digits) if digits and len(digits) < _MOST_DIGITS else None


def _retry_of(found: re.Match[str], usual_cause: str = "") -> Retry:
    parts = found.groupdict()
    cause = summarise(parts.get("cause") or usual_cause)
    cause = _MESSAGE_IN_JSON.sub(lambda body: body[1] or "", cause).strip(" .")
    status = _STATUS.search(cause)
    attempts = _number(parts.get("attempt")), _number(parts.get("most"))
    return Retry(cause, int(status[1]) if status else None, *attempts, seconds_in(parts.get("wait") or ""))


def retry_on(view: View) -> Retry | None:
    """Only a banner beside the input box of a turn counts, since a reply or a tool's output may quote one."""
    if not RETRY_MARK.search("\n".join([line.text for line in view.lines[-_FOOT_LINES:]])):
        return None
    box = input_box_on(view)
    for banner in box.controls.retry_banners if box and box.is_in_turn else ():
        if box and (found := re.search(banner.pattern, box.surroundings, re.MULTILINE)):
            return _retry_of(found, banner.cause)
    return None


def _tells_more(new: RetryChange, old: RetryChange) -> bool:
    """A tick of the countdown tells nothing. A banner may be drawn before its cause or its wait is filled in."""
    if not (new.retry and old.retry) or new.retry.attempt != old.retry.attempt:
        return True
    is_later = (new.next_at or 0) > (old.next_at or 0) + _COUNTDOWN_SLACK_S
    # A countdown that stands still would seem to put the attempt off again and again.
    is_later = is_later and (new.retry.wait_s or 0) > (old.retry.wait_s or 0)
    return is_later or bool(new.retry.cause and not old.retry.cause)


class RetryTracker:
    def __init__(self, saved: SavedRetry | None = None) -> None:
        self.open, self._hidden_at, self._countdown = saved or SavedRetry()
        self._changes: list[RetryChange] = []

    def save(self) -> SavedRetry:
        return SavedRetry(self.open, self._hidden_at, self._countdown)

    def take(self) -> list[RetryChange]:
        changes, self._changes = self._changes, []
        return changes

    def _tick(self, view: View) -> Retry | None:
        """In any program, a countdown counts each time that it changes in its place. A quoted one stands still."""
        before = self._countdown
        self._countdown = line = next(
            (each for each in view.lines[-_COUNTDOWN_LINES:] if "etrying in" in each.text), None
        )
        has_ticked = before and line and before.row == line.row and before.text != line.text
        found = _COUNTDOWN.match(line.text[:_LONGEST_LINE]) if line and has_ticked else None
        return _retry_of(found) if found else None

    def update(self, ts: float, view: View) -> None:
        banner, tick = retry_on(view), self._tick(view)
        if not (retry := banner or tick):
            self._hidden_at = (self._hidden_at or ts) if self.open else None
            return
        self._hidden_at, change = None if banner else ts, RetryChange(ts, retry)
        if not self.open or _tells_more(change, self.open):
            self.open = change
            self._changes.append(change)

    def settle(self, now: float) -> None:
        if self._hidden_at and now >= self._hidden_at + _GONE_AFTER_S:
            # It must not share the time, and so the id, of the change before it.
            earliest = self.open.ts + _BETWEEN_CHANGES_S if self.open else 0
            self._changes.append(RetryChange(max(self._hidden_at, earliest), None))
            self.open = self._hidden_at = None
