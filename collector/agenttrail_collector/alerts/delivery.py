"""Deliver the notices to one target. Each target has a thread and a queue of its own, so none waits for another.

A notice leaves the queue before it goes, and is put back only if it surely did not arrive, so none arrives twice.
A collector that forwards a session delivers its notices itself, so the next one does not send them to the same URL.
A target's URL is a secret, and is never logged.
"""

import logging
import threading
from contextlib import closing, suppress
from typing import NamedTuple, Protocol

from agenttrail.errors import Unavailable
from agenttrail.ids import digest
from agenttrail.sending.backoff import Backoff
from agenttrail_collector.alerts.attention import News, news
from agenttrail_collector.alerts.messages import Message, message
from agenttrail_collector.database.event_codec import COLUMNS, without_text
from agenttrail_collector.queries.sessions import Queries, viewing
from agenttrail_collector.sessions.unread import NEWS_FOR_S
from agenttrail_collector.store.writer import Store

logger = logging.getLogger(__name__)

LONGEST_RETRY_S = 60
_FIRST_RETRY_S = 2
_QUEUED = "SELECT notice FROM undelivered JOIN notices ON number = notice WHERE target = ? AND since >= ?"


class Failure(NamedTuple):
    cause: str  # It holds no part of the URL.
    may_retry: bool  # The notice surely did not arrive, and may later.
    retry_after_s: float = 0


class Target(Protocol):
    queue: str  # Its name in the table `undelivered`.
    url_id: str
    title: str  # Begins a sentence for a person.
    setting: str

    def send(self, message: Message) -> Failure | None: ...

    def close(self) -> None: ...


def url_id(url: str) -> str:
    """Return a name for a target that does not give its URL away."""
    return digest("webhook", url, size=8)


class Courier:
    def __init__(self, store: Store, target: Target, base_url: str, with_text: bool) -> None:
        self._store, self._target, self._base_url, self._with_text = store, target, base_url, with_text
        self._backoff = Backoff(_FIRST_RETRY_S, LONGEST_RETRY_S)
        self._retry_at = 0.0

    def _change_queue(self, statement: str, notice: int | None) -> bool:
        with self._store.writing() as db:
            return bool(db.execute(statement, (self._target.queue, notice)).rowcount)

    def _is_sent_by_forwarder(self, queries: Queries, due: News) -> bool:
        """The newest event decides, since a machine can change where it sends in the middle of a session."""
        select = f"""SELECT session, {COLUMNS} FROM events
            WHERE session = (SELECT number FROM sessions WHERE key = ?) ORDER BY ts DESC, seq DESC LIMIT 1"""
        rows = queries.db.execute(select, [due.row["key"]])
        newest = (without_text(queries.session(number), row) for number, *row in rows)
        return any(self._target.url_id in (event.typed_data["webhooks"] or ()) for event in newest)

    def _send(self, due: News) -> bool:
        """Send a notice, and return False if it is to be tried again."""
        target = self._target
        if not (failure := target.send(message(due, self._base_url, self._with_text))):
            return True
        if not (failure.may_retry and self._backoff.failures):
            outcome = "It will be tried again." if failure.may_retry else f"Check {target.setting}."
            logger.warning("%s did not confirm a notice (%s). %s", target.title, failure.cause, outcome)
        if failure.may_retry:
            self._retry_at = self._store.clock() + self._backoff.failed(failure.retry_after_s)
        return not failure.may_retry

    def poll(self) -> None:
        """Send the notices whose news still holds."""
        now = self._store.clock()
        if now < self._retry_at:
            return
        with viewing(self._store.readers, now) as queries:
            queued = {number for (number,) in queries.db.execute(_QUEUED, (self._target.queue, now - 2 * NEWS_FOR_S))}
            due = [each for each in news(queries, now) if each.notice in queued] if queued else []
            theirs = [each for each in due if self._is_sent_by_forwarder(queries, each)]
        for each in due:
            is_taken = self._change_queue("DELETE FROM undelivered WHERE target = ? AND notice = ?", each.notice)
            if is_taken and each not in theirs and not self._send(each):
                self._change_queue("INSERT INTO undelivered VALUES (?, ?)", each.notice)
                return
        self._backoff.succeeded()

    def run(self, stop: threading.Event) -> None:
        with closing(self._target):
            for _ in self._store.changes.follow(stop, lambda: self._backoff.failures):
                with suppress(Unavailable):  # Ingest reports a store that is out of order.
                    self.poll()
