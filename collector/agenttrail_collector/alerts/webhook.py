"""Post each notice to a webhook, in the form that Slack takes.

A notice is marked as posted before it goes, and unmarked only if it surely did not arrive, so none is posted twice.
A collector that forwards a session posts its notices itself, so the next one does not post them to the same URL.
The URL is a secret, and is never logged.
"""

import html
import logging
import threading
from contextlib import closing, suppress
from typing import Any

from agenttrail.errors import Unavailable
from agenttrail.ids import digest
from agenttrail.sending.backoff import Backoff
from agenttrail.sending.client import http_client
from agenttrail.sending.replies import Rules, Verdict, exchange
from agenttrail_collector.alerts.attention import NEWS_FOR_S, Need, needs
from agenttrail_collector.database.event_codec import COLUMNS, without_text
from agenttrail_collector.queries.sessions import Queries, viewing
from agenttrail_collector.store.writer import Store

logger = logging.getLogger(__name__)

_TIMEOUT_S = 10
_FIRST_RETRY_S = 2
_LONGEST_RETRY_S = 60
_RULES = Rules(may_send_twice=False, accepts_web_page=True, longest_retry_after_s=_LONGEST_RETRY_S)
_FIELDS = ("key", "session_id", "harness", "agent", "ticket", "host", "state", "state_since")


def webhook_id(url: str) -> str:
    """Return a name for the webhook that does not give its URL away."""
    return digest("webhook", url, size=8)


def _as_text(text: str) -> str:
    """Keep it from becoming a link's label or a mention. Slack's look-alikes act on a bare `@channel`."""
    return html.escape(text, quote=False).replace("@", "@\N{ZERO WIDTH SPACE}")


def message(need: Need, base_url: str, with_text: bool) -> dict[str, Any]:
    labels = ", ".join(filter(None, (need["harness"], need["ticket"], need["host"])))
    reason = need["state_reason"] if with_text else ""
    verb = "has" if need["state"] in ("failed", "stalled") else "is"
    summary = f"{need['agent']} ({labels}) {verb} {need['state']}{reason and ': '}{reason}"
    link = f"{base_url}/sessions/{need['key']}"
    return {
        "text": f"{_as_text(summary)}\n{link}",
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "session": {name: need.get(name) for name in _FIELDS} | {"state_reason": reason or None, "url": link},
    }


class Webhook:
    def __init__(self, store: Store, url: str, base_url: str, with_text: bool) -> None:
        self._store, self._url, self._base_url, self._with_text = store, url, base_url, with_text
        self._client = http_client(url, _TIMEOUT_S)
        self._backoff = Backoff(_FIRST_RETRY_S, _LONGEST_RETRY_S)
        self._retry_at = 0.0

    def _mark(self, notice: int | None, unposted: bool) -> bool:
        with self._store.writing() as db:
            update = "UPDATE notices SET unposted = ?1 WHERE number = ?2 AND unposted != ?1"
            return bool(db.execute(update, (unposted, notice)).rowcount)

    def _is_posted_by_forwarder(self, queries: Queries, need: Need) -> bool:
        """The newest event decides, since a machine can change where it sends in the middle of a session."""
        select = f"""SELECT session, {COLUMNS} FROM events
            WHERE session = (SELECT number FROM sessions WHERE key = ?) ORDER BY ts DESC, seq DESC LIMIT 1"""
        newest = (
            without_text(queries.session(number), row) for number, *row in queries.db.execute(select, [need["key"]])
        )
        return any(webhook_id(self._url) in (event.typed_data["webhooks"] or ()) for event in newest)

    def _post(self, need: Need) -> bool:
        """Post a notice, and return False if it is to be tried again."""
        reply = exchange(self._client, "POST", self._url, _RULES, json=message(need, self._base_url, self._with_text))
        if reply.verdict is Verdict.ACCEPTED:
            return True
        retrying = reply.verdict is Verdict.LATER
        if not (retrying and self._backoff.failures):
            cause = type(reply.error).__name__ if reply.error else f"status {reply.status}"
            outcome = "It will be tried again." if retrying else "Check webhook_url."
            logger.warning("The webhook did not confirm a notice (%s). %s", cause, outcome)
        if retrying:
            self._retry_at = self._store.clock() + self._backoff.failed(reply.retry_after_s)
        return not retrying

    def poll(self) -> None:
        """Post the notices whose states still hold."""
        now = self._store.clock()
        if now < self._retry_at:
            return
        with viewing(self._store.readers, now) as queries:
            select = "SELECT number FROM notices WHERE unposted AND since >= ?"
            unposted = {number for (number,) in queries.db.execute(select, (now - 2 * NEWS_FOR_S,))}
            due = [need for need in needs(queries, now) if need["notice"] in unposted] if unposted else []
            theirs = [need for need in due if self._is_posted_by_forwarder(queries, need)]
        for need in due:
            if self._mark(need["notice"], unposted=False) and need not in theirs and not self._post(need):
                self._mark(need["notice"], unposted=True)
                return
        self._backoff.succeeded()

    def run(self, stop: threading.Event) -> None:
        with closing(self):
            for _ in self._store.changes.follow(stop, lambda: self._backoff.failures):
                with suppress(Unavailable):  # Ingest reports a store that is out of order.
                    self.poll()

    def close(self) -> None:
        self._client.close()
