"""Follow the banner with which an agent says that it is retrying a request to its model."""

import re
from typing import NamedTuple

from agenttrail_pty.screen.countdowns import seconds_in
from agenttrail_pty.screen.questions.input_box import input_box_on
from agenttrail_pty.screen.questions.view import View, summarise

_GONE_AFTER_S = 3  # The banner may be away while an attempt is made.
_COUNTDOWN_SLACK_S = 2
_FOOT_LINES = 20
_MAY_BE_SHOWN = re.compile(r"ttempt|econnecting")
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


def _number(digits: str | None) -> int | None:
    return int(digits) if digits else None


def retry_on(view: View) -> Retry | None:
    """Only a banner beside the input box of a turn counts, since a reply or a tool's output may quote one."""
    if not _MAY_BE_SHOWN.search("".join([line.text for line in view.lines[-_FOOT_LINES:]])):
        return None
    box = input_box_on(view)
    for banner in box.controls.retry_banners if box and box.is_in_turn else ():
        if box and (found := re.search(banner.pattern, box.surroundings, re.MULTILINE)):
            parts = found.groupdict()
            cause = summarise(parts.get("cause") or banner.cause)
            cause = _MESSAGE_IN_JSON.sub(lambda body: body[1] or "", cause).strip(" .")
            status = _STATUS.search(cause)
            attempts = _number(parts.get("attempt")), _number(parts.get("most"))
            return Retry(cause, int(status[1]) if status else None, *attempts, seconds_in(parts.get("wait") or ""))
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
        self.open, self._hidden_at = saved or SavedRetry()
        self._changes: list[RetryChange] = []

    def save(self) -> SavedRetry:
        return SavedRetry(self.open, self._hidden_at)

    def take(self) -> list[RetryChange]:
        changes, self._changes = self._changes, []
        return changes

    def update(self, ts: float, view: View) -> None:
        if not (retry := retry_on(view)):
            self._hidden_at = (self._hidden_at or ts) if self.open else None
            return
        self._hidden_at, change = None, RetryChange(ts, retry)
        if not self.open or _tells_more(change, self.open):
            self.open = change
            self._changes.append(change)

    def settle(self, now: float) -> None:
        if self._hidden_at and now >= self._hidden_at + _GONE_AFTER_S:
            self._changes.append(RetryChange(self._hidden_at, None))
            self.open = self._hidden_at = None
