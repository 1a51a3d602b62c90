"""Post each notice to a webhook, in the form that Slack takes.

A notice is marked as posted before it goes, and unmarked only if it surely did not arrive, so none is posted twice.
The URL is a secret, and is never logged.
"""

import html
import logging
import threading
from contextlib import closing, suppress
from typing import Any

import httpx2

from agenttrail.errors import Unavailable
from agenttrail.sending.address import is_loopback
from agenttrail_collector.alerts.attention import NEWS_FOR_S, Need, needs
from agenttrail_collector.queries.sessions import viewing
from agenttrail_collector.store.writer import Store

logger = logging.getLogger(__name__)

_RETRY_S = 2
_LONGEST_RETRY_S = 60
_NEVER_ARRIVED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
_FIELDS = ("key", "session_id", "harness", "agent", "ticket", "host", "state", "state_since")


def _as_text(text: str) -> str:
    """Keep it from becoming a link's label or a mention. Slack's look-alikes act on a bare `@channel`."""
    return html.escape(text, quote=False).replace("@", "@\N{ZERO WIDTH SPACE}")


def message(need: Need, base_url: str, with_text: bool) -> dict[str, Any]:
    about = ", ".join(filter(None, (need["harness"], need["ticket"], need["host"])))
    reason = need["state_reason"] if with_text else ""
    verb = "has" if need["state"] in ("failed", "stalled") else "is"
    said = f"{need['agent']} ({about}) {verb} {need['state']}{reason and ': '}{reason}"
    link = f"{base_url}/sessions/{need['key']}"
    return {
        "text": f"{_as_text(said)}\n{link}",
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "session": {name: need.get(name) for name in _FIELDS} | {"state_reason": reason or None, "url": link},
    }


class Webhook:
    def __init__(self, store: Store, url: str, base_url: str, with_text: bool) -> None:
        self._store, self._url, self._base_url, self._with_text = store, url, base_url, with_text
        self._client = httpx2.Client(timeout=httpx2.Timeout(10, connect=5), trust_env=not is_loopback(url))
        self._retry_at = self._delay = 0.0

    def _mark(self, notice: int | None, unposted: bool) -> bool:
        with self._store.writing() as db:
            update = "UPDATE notices SET unposted = ?1 WHERE number = ?2 AND unposted != ?1"
            return bool(db.execute(update, (unposted, notice)).rowcount)

    def _post(self, need: Need) -> bool:
        """Return whether it is done with, and not to be tried again."""
        try:
            response = self._client.post(self._url, json=message(need, self._base_url, self._with_text))
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            trouble, again, wait = type(error).__name__, isinstance(error, _NEVER_ARRIVED), ""
        else:
            if response.is_success:
                return True
            trouble, wait = f"status {response.status_code}", response.headers.get("Retry-After", "")
            again = response.status_code in (408, 429) or response.is_server_error
        if not (again and self._delay):
            outcome = "It will be tried again." if again else "Check webhook_url."
            logger.warning("The webhook did not confirm a notice (%s). %s", trouble, outcome)
        if again:
            asked = int(wait[:9]) if wait.isdecimal() else 0
            self._delay = min(_LONGEST_RETRY_S, max(_RETRY_S, self._delay * 2, asked))
            self._retry_at = self._store.clock() + self._delay
        return not again

    def poll(self) -> None:
        """Post the notices whose states still hold."""
        now = self._store.clock()
        if now < self._retry_at:
            return
        with viewing(self._store.readers, now) as queries:
            select = "SELECT number FROM notices WHERE unposted AND since >= ?"
            unposted = {number for (number,) in queries.db.execute(select, (now - 2 * NEWS_FOR_S,))}
            due = [need for need in needs(queries, now) if need["notice"] in unposted] if unposted else []
        for need in due:
            if self._mark(need["notice"], unposted=False) and not self._post(need):
                self._mark(need["notice"], unposted=True)
                return
        self._delay = 0

    def run(self, stop: threading.Event) -> None:
        with closing(self):
            for _ in self._store.wakeups.looks(stop, lambda: self._delay):
                with suppress(Unavailable):  # Ingest reports a store that is out of order.
                    self.poll()

    def close(self) -> None:
        self._client.close()
